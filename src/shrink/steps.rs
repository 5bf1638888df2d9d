//! Passes over whole steps: drop them, unwrap them, or swap them for the plainest of their kind.

use serde_json::{Value, json};

use super::search::{least, thin_out};
use super::shrinker::Shrinker;
use crate::case::shorthand::{self, Shorthand};
use crate::case::{Action, Delivery, Step};
use crate::protocol::json::walk;
use crate::protocol::messages::INVENTED;

pub fn drop_steps(shrinker: &mut Shrinker) {
    thin_out(shrinker.best.steps.len(), |range| {
        shrinker.attempt(|case| drop(case.steps.drain(range)))
    });
    for index in (0..shrinker.best.steps.len()).rev() {
        let Action::Together(members) = shrinker.best.steps[index].action.clone() else {
            continue;
        };
        if shrinker.attempt(|case| drop(case.steps.splice(index..=index, members.clone()))) {
            thin_out(members.len(), |range| {
                shrinker
                    .attempt(|case| drop(case.steps.drain(index + range.start..index + range.end)))
            });
            continue;
        }
        shrinker.attempt(|case| case.steps[index].delivery = Delivery::default());
        thin_out(members.len(), |range| {
            shrinker.attempt(|case| {
                if let Action::Together(members) = &mut case.steps[index].action {
                    members.drain(range);
                }
            })
        });
    }
    let opens_itself = shrinker
        .best
        .flat_steps()
        .any(|step| step.method() == Some("initialize"));
    if !opens_itself {
        shrinker.attempt(|case| case.open = true);
    }
}

pub fn simplify_steps(shrinker: &mut Shrinker) {
    for index in shrinker.distinct_steps() {
        let Some(step) = shrinker.step(index).cloned() else {
            return;
        };
        plainer_steps(&step, shrinker)
            .into_iter()
            .any(|plainer| shrinker.attempt_step(index, |step| *step = plainer));
        let simplifications: [fn(&mut Step); 7] = [
            |step| step.delivery.split_at.clear(),
            |step| step.delivery.split_at.truncate(1),
            |step| step.delivery.pad_to = None,
            |step| step.delivery.in_previous_session = false,
            |step| step.delivery.without_newline = false,
            |step| step.delivery.without_meta = false,
            |step| match &mut step.action {
                Action::Request { id, .. } if id.is_some() => *id = None,
                Action::Request { params, .. } | Action::Notify { params, .. }
                    if *params == Some(json!({})) =>
                {
                    *params = None
                }
                _ => {}
            },
        ];
        for simplify in simplifications {
            shrinker.attempt_step(index, simplify);
        }
        if let Some(size) = shrinker.step(index).and_then(|step| step.delivery.pad_to) {
            least(size as u128, |size| {
                shrinker.attempt_step(index, |step| step.delivery.pad_to = Some(size as usize))
            });
        }
    }
}

/// Steps that keep one trait of `step` and lose the rest, so that one fault always ends as one case.
fn plainer_steps(step: &Step, shrinker: &Shrinker) -> Vec<Step> {
    let cheapest = Step::request(shrinker.best.revision.cheapest_method(), None);
    let mut plainer = Vec::new();
    if step.weight() > 4096 && step.delivery.pad_to.is_none() {
        plainer.push(
            cheapest
                .clone()
                .delivered(|how| how.pad_to = Some(step.weight())),
        );
    }
    match &step.action {
        Action::Request { id, method, .. } => {
            let with_details = |plain: Step| Step {
                delivery: step.delivery.clone(),
                name: step.name.clone(),
                ..plain
            };
            if id.is_some() || step.delivery != Delivery::default() {
                plainer.push(with_details(
                    id.clone()
                        .map_or(cheapest.clone(), |id| cheapest.with_id(id)),
                ));
            }
            if method.contains(INVENTED) {
                plainer.push(with_details(Step::request(INVENTED, None)));
            }
        }
        Action::Raw(_) | Action::Message(_) => plainer.extend(
            [Step::raw("{"), Step::message(json!(0))]
                .into_iter()
                .take_while(|one| one != step),
        ),
        _ => {}
    }
    walk(
        step.payload().unwrap_or(&Value::Null),
        &mut |part| match Shorthand::of(part) {
            Some(Shorthand::Nest { depth, .. }) => {
                plainer.push(Step::message(shorthand::nest(false, depth)))
            }
            Some(Shorthand::Hex(_)) => plainer.push(Step::raw(shorthand::hex(b"\xff"))),
            _ => {}
        },
    );
    plainer
}
