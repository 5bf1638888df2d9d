//! Passes over what the APIs answer. A success only shrinks to another that its description allows.

use serde_json::json;

use super::shrinker::{Shrinker, Test};
use crate::case::Case;
use crate::case::answer::{Answer, reason};
use crate::generate::upstream::Description;
use crate::generate::upstream::successes::{Change, changed_at, pointers};

pub fn shrink_answers(case: Case, description: &Description, test: Test) -> Case {
    let mut test = |case: &Case| test(case);
    let mut shrinker = Shrinker::new(case, &|_| None, &mut test);
    for step in shrinker.distinct_steps() {
        let mut all = answers_of(&shrinker, step).iter();
        if all.any(|one| one.invented) {
            // Mostly the fault is in the request, and any answer will do.
            let plain = Answer::of_status(404).with_json(json!({"message": reason(404)}));
            shrinker.attempt_step(step, |step| {
                step.delivery.upstream = Some([plain.clone()].into())
            });
        }
        let count = answers_of(&shrinker, step).len();
        for index in (0..count).rev() {
            if !replace(&mut shrinker, (step, index), None) {
                simplify(&mut shrinker, (step, index), description);
            }
        }
    }
    shrinker.best
}

fn answers_of<'s>(shrinker: &'s Shrinker, step: usize) -> &'s [Answer] {
    let answers = shrinker
        .step(step)
        .and_then(|step| step.delivery.upstream.as_deref());
    answers.unwrap_or_default()
}

fn replace(shrinker: &mut Shrinker, (step, index): (usize, usize), new: Option<Answer>) -> bool {
    let mut all = answers_of(shrinker, step).to_vec();
    all.splice(index..=index, new);
    shrinker.attempt_step(step, |step| {
        step.delivery.upstream = (!all.is_empty()).then(|| all.into())
    })
}

fn simplify(shrinker: &mut Shrinker, place: (usize, usize), description: &Description) {
    let body = &answers_of(shrinker, place.0)[place.1].json;
    let places: Vec<_> = body.iter().flat_map(pointers).collect();
    let mut attempt = |change: &dyn Fn(Answer) -> Option<Answer>| {
        let old = answers_of(shrinker, place.0)[place.1].clone();
        let new = change(old.clone()).filter(|new| *new != old);
        new.is_some() && replace(shrinker, place, new)
    };
    attempt(&|answer| {
        Some(Answer {
            delay_ms: None,
            ..answer
        })
    });
    attempt(&|answer| {
        let is_ours = answer.status() >= 400 && answer.json.as_ref()?.get("detail").is_some();
        let message = json!({"message": reason(answer.status())});
        is_ours.then(|| answer.with_json(message))
    });
    // What is optional mostly goes all at once, which spares a try for each member.
    let without = |answer: Answer, places: &[String]| {
        places.iter().rev().fold(answer, |answer, place| {
            let changes = [Change::Absent, Change::Emptied].into_iter();
            let bodies =
                changes.filter_map(|change| changed_at(answer.json.as_ref()?, place, change));
            let mut smaller = bodies.map(|body| answer.clone().with_json(body));
            smaller
                .find(|smaller| description.allows(smaller))
                .unwrap_or_else(|| answer.clone())
        })
    };
    thin_out_places(&places, &mut |some| {
        attempt(&|answer| Some(without(answer, some)))
    });
}

/// Offers `removes` all of `places`, and where that fails, each half.
fn thin_out_places(places: &[String], removes: &mut dyn FnMut(&[String]) -> bool) {
    if !removes(places) && places.len() > 1 {
        let (first, second) = places.split_at(places.len() / 2);
        thin_out_places(first, removes);
        thin_out_places(second, removes);
    }
}
