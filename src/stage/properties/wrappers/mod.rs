//! What becomes of the arguments of a tool that calls an API, and what it says when its write is refused.

mod effect;

use serde_json::{Map, Value};

use super::prover::{Played, Prover, arguments_of, mark, tool_of, with_argument};
use super::record::NEW;
use super::roles::{self, ends_in, wording};
use super::texts::{KEPT_DIGITS, LONG_NUMBER};
use crate::case::Step;
use crate::case::answer::Answer;
use crate::case::property::quoted;
use crate::exec::Halt;
use crate::feedback::Route;
use crate::generate::claim::Claim;
use crate::generate::guided::{MARK, is_reader, stems};
use crate::protocol::rules;
use crate::stage::upstream_play::with_answer;

const MOST_ARGUMENTS: usize = 60;
const MOST_IDS: usize = 3;
/// Clients do not try again after it, and unlike a 404 it never means that the work is done.
const REFUSAL: u16 = 403;

wording!(
    speaks_of_long_ids,
    r"snowflake|digits|64[ -]?bits?|u?int64|bigint"
);
wording!(
    is_aside,
    r"analytics|telemetry|track\w*|events?|logs?|metrics?|notif\w*|\w*hooks?|audit|usage|token|oauth2?|graphql"
);

struct Wrapper {
    set_up: Vec<Step>,
    /// A call that works, and the same with as many arguments as it still works with.
    least: Step,
    full: Step,
}

/// Says whether the tool has worked.
pub fn examine(prover: &mut Prover, tool: &str) -> Result<bool, Halt> {
    let knowledge = prover.knowledge();
    let Some((known, mut set_up)) = knowledge.of(tool).zip(knowledge.working_steps(tool)) else {
        return Ok(false);
    };
    let Some(least) = set_up.pop().map(|call| call.named("call")) else {
        return Ok(false);
    };
    let fullest = known
        .plausible()
        .iter()
        .filter_map(Value::as_object)
        .rev()
        .max_by_key(|it| it.len());
    let mut all = fullest.cloned().unwrap_or_default();
    all.extend(
        arguments_of(&least)
            .as_object()
            .cloned()
            .unwrap_or_default(),
    );
    let marked = |(index, (name, value)): (usize, (&String, &Value))| {
        let call = with_argument(&least, name, Value::from(mark(index)));
        // The call that works may be a random one.
        let is_any_text =
            value.is_string() && fullest.is_some_and(|it| it.get(name) == Some(&MARK.into()));
        let is_free = (*value == MARK || is_any_text) && knowledge.allows_after(&set_up, &call);
        (
            name.clone(),
            if is_free {
                mark(index).into()
            } else {
                value.clone()
            },
        )
    };
    let wanted = Vec::from_iter(all.iter().take(MOST_ARGUMENTS).enumerate().map(marked));
    let mut wrapper = Wrapper {
        set_up,
        full: least.clone(),
        least,
    };
    let mut played = None;
    wrapper.add_arguments(prover, &wanted, &mut played)?;
    let Some(played) = played else {
        return Ok(false);
    };
    wrapper.refused_write(prover)?;
    wrapper.arrival(prover, &wrapper.full, &played)?;
    for (name, value) in &all {
        if arguments_of(&wrapper.full).get(name).is_some()
            && !has_arrived(&played, &wrapper.full, name)
        {
            wrapper.effect(prover, name, value, &played)?;
        }
    }
    Ok(true)
}

/// Whether a request or the reply has the argument's value, or a request its name.
fn has_arrived(played: &Played, call: &Step, name: &str) -> bool {
    let Some(value) = arguments_of(call).get(name) else {
        return false;
    };
    let has_name = format!("sends(call, {})", quoted(name));
    let is_marked = value
        .as_str()
        .is_some_and(|it| it.starts_with(MARK) && it != MARK);
    let has_value = format!(
        "sends(call, {0}) or shows(call, {0})",
        quoted(value.clone())
    );
    played.is_true(if is_marked { &has_value } else { &has_name })
}

impl Wrapper {
    fn tool(&self) -> &str {
        tool_of(&self.least)
    }

    fn steps(&self, calls: impl IntoIterator<Item = Step>) -> Vec<Step> {
        self.set_up.iter().cloned().chain(calls).collect()
    }

    /// Adds them to the full call, or if that is refused each half. `last` is the play of that call.
    fn add_arguments(
        &mut self,
        prover: &mut Prover,
        wanted: &[(String, Value)],
        last: &mut Option<Played>,
    ) -> Result<(), Halt> {
        let call = (wanted.iter()).fold(self.full.clone(), |call, (name, value)| {
            with_argument(&call, name, value.clone())
        });
        let played = prover.play(&self.steps([call.clone()]))?;
        if let Some(played) = played.filter(|it| it.is_true("call.ok and call.requests")) {
            (self.full, *last) = (call, Some(played));
        } else if wanted.len() > 1 {
            let (first, second) = wanted.split_at(wanted.len() / 2);
            self.add_arguments(prover, first, last)?;
            self.add_arguments(prover, second, last)?;
        }
        Ok(())
    }

    fn routes<'p>(&self, prover: &'p Prover) -> Vec<&'p Route> {
        let all = prover.search.feedback.upstream.routes.iter();
        all.filter(|route| route.handler == self.tool()).collect()
    }

    fn refused_write(&self, prover: &mut Prover) -> Result<(), Halt> {
        let (knowledge, upstream) = (prover.knowledge(), &prover.search.feedback.upstream);
        let Some(known) = knowledge.of(self.tool()).filter(|known| !is_reader(known)) else {
            return Ok(());
        };
        let nouns = roles::nouns(knowledge, known);
        // A tool may go on when a side effect fails.
        let is_its_work = |route: &&Route| match route.to.split_once(' ') {
            Some(("DELETE", _)) => roles::deletes(known),
            Some(("POST" | "PUT" | "PATCH", path)) => {
                stems(path).iter().any(|word| nouns.contains(&&**word))
                    && (!is_aside(path) || is_aside(&known.words.join(" ")))
            }
            _ => false,
        };
        let Some(route) = self.routes(prover).into_iter().find(is_its_work) else {
            return Ok(());
        };
        let mut steps = with_answer(
            upstream,
            route,
            route.steps.clone(),
            Answer::failure(REFUSAL),
        );
        steps
            .last_mut()
            .into_iter()
            .for_each(|call| call.name = Some("call".into()));
        let writes = "call.requests | rejectattr('method', 'eq', 'GET') | map(attribute='status') | unique | list";
        let deed = "reports success after the API has refused its write";
        let claim = Claim::new(
            &rules::REFUSED_WRITE_REPORTED,
            self.tool(),
            deed,
            "not claims_success(call)",
        )
        .given(format!("{writes} == [{REFUSAL}]"))
        .may_fail("call")
        .evidence("'an error'", "call.text");
        prover.test(steps, claim).map(drop)
    }

    /// `call` has been played as `played`.
    fn arrival(&self, prover: &mut Prover, call: &Step, played: &Played) -> Result<(), Halt> {
        let all = Vec::from_iter(arguments_of(call).as_object().into_iter().flatten());
        let is_in_url = |value: &Value| {
            value
                .as_str()
                .is_some_and(|it| it.starts_with(MARK) && it != MARK)
                && played.is_true(&format!("url_has(call, {})", quoted(value.clone())))
        };
        let spaced = |call: &Step, (name, value): (&String, &Value)| {
            let text = format!("{} {}", value.as_str().unwrap_or_default(), mark(NEW));
            with_argument(call, name, Value::from(text))
        };
        let encoded_once = |name: &str| {
            let (deed, end) = (format!("percent-encodes {name} twice"), mark(NEW));
            Claim::new(
                &rules::ARGUMENT_ENCODED_ONCE,
                self.tool(),
                &deed,
                format!("not url_has(call, '%20{end}')"),
            )
            .given(format!("url_has(call, '{end}')"))
            .may_fail("call")
            .about(name)
            .evidence(
                "'%20 or + for the space'",
                "call.requests | map(attribute='url') | list",
            )
        };
        let texts = Vec::from_iter(all.iter().copied().filter(|it| is_in_url(it.1)));
        let together = texts
            .iter()
            .fold(call.clone(), |call, it| spaced(&call, *it));
        if !texts.is_empty() && prover.ask(self.steps([together]), encoded_once(""))? == Some(false)
        {
            for text in texts {
                prover.test(
                    self.steps([spaced(&self.least, text)]),
                    encoded_once(text.0),
                )?;
            }
        }
        let ids = all
            .iter()
            .filter(|(name, value)| value.is_string() && ends_in(name, &["id", "number"]));
        for (name, _) in ids.take(MOST_IDS) {
            self.long_id(prover, name)?;
        }
        self.names(prover, call, played)
    }

    fn long_id(&self, prover: &mut Prover, name: &str) -> Result<(), Halt> {
        let call = with_argument(&self.least, name, Value::from(LONG_NUMBER.to_string()));
        let knowledge = prover.knowledge();
        let Some(known) = knowledge
            .of(self.tool())
            .filter(|_| knowledge.allows_after(&self.set_up, &call))
        else {
            return Ok(());
        };
        // The ids of most APIs are far smaller, so the tool has to say that these are not.
        let has_pattern = known
            .arguments()
            .any(|it| it.0 == name && it.1["pattern"].as_str().is_some_and(|it| it.contains('{')));
        let is_certain = has_pattern || speaks_of_long_ids(known.description_of(name));
        let deed = format!("rounds a long {name} on its way to the API");
        let claim = Claim::new(
            &rules::ARGUMENT_NOT_ROUNDED,
            self.tool(),
            &deed,
            format!("sends(call, '{LONG_NUMBER}')"),
        )
        .given(format!("sends(call, '{KEPT_DIGITS}')"))
        .may_fail("call")
        .about(name)
        .certain_if(is_certain)
        .evidence(
            LONG_NUMBER.to_string(),
            "call.requests[-1].url ~ ' ' ~ call.requests[-1].body",
        );
        prover.test(self.steps([call]), claim).map(drop)
    }

    fn names(&self, prover: &mut Prover, call: &Step, played: &Played) -> Result<(), Halt> {
        let ([request], description) = (
            &played.trial.transcript().upstream[..],
            &prover.search.settings.description,
        ) else {
            return Ok(());
        };
        let operation = request
            .request
            .as_ref()
            .and_then(|it| description.find(&it.method, it.path()));
        let Some(known) = operation
            .and_then(|(operation, _)| operation.request_names())
            .map(quoted)
        else {
            return Ok(());
        };
        let mut claims = Vec::new();
        for name in arguments_of(call)
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
        {
            let found = format!(
                "parameter_with(call.requests[0], call.arguments[{}])",
                quoted(&**name)
            );
            let (given, holds) = (
                format!("call.requests and {found} is not none"),
                format!("{found} in {known}"),
            );
            let deed = format!("sends {name} under a name that the API's description lacks");
            let (is_sent, is_known) = (played.is_true(&given), played.is_true(&holds));
            let claim = Claim::new(&rules::ARGUMENT_NAME_KNOWN, self.tool(), &deed, holds);
            let claim = claim
                .given(given)
                .may_fail("call")
                .about(name)
                .evidence(&known, found);
            claims.extend(is_sent.then_some((is_known, claim)));
        }
        // One case is enough to record that the property has held.
        claims.sort_by_key(|it| it.0);
        let count = claims.iter().filter(|it| !it.0).count().max(1);
        let mut wanted = claims.into_iter().take(count);
        wanted.try_for_each(|(_, claim)| prover.test(self.steps([call.clone()]), claim).map(drop))
    }
}
