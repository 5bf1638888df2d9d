//! Whether an argument that reaches no request changes anything.

use serde_json::{Value, json};

use super::Wrapper;
use crate::case::Step;
use crate::case::property::Proof;
use crate::exec::Halt;
use crate::generate::claim::Claim;
use crate::generate::guided::{KnownTool, MARK, is_path, is_reader};
use crate::protocol::rules;
use crate::stage::properties::pages::is_limit;
use crate::stage::properties::prover::{Played, Prover, arguments_of, mark, with_argument};
use crate::stage::properties::roles::{ends_in, has_word, wording};

const MOST_VALUES: usize = 3;

wording!(
    is_conditional,
    r"when|if|unless|requires?|only (for|used|applies|with|valid|in|on)|for \w+ only|\w+s only|ignored|unused|deprecated|reserved|no effect|alias|same as|instead of|alternative\w*|compatib\w*"
);

impl Wrapper {
    /// `likely` is a value for the argument, and `played` a working call.
    pub(super) fn effect(
        &self,
        prover: &mut Prover,
        name: &str,
        likely: &Value,
        played: &Played,
    ) -> Result<(), Halt> {
        let knowledge = prover.knowledge();
        let Some(known) = knowledge
            .of(self.tool())
            .filter(|known| may_judge_effect(known, name))
        else {
            return Ok(());
        };
        let values = values_of(known, name, likely).into_iter();
        let is_allowed = |it: &Option<Value>| {
            knowledge.allows_after(&self.set_up, &with_argument(&self.least, name, it.clone()))
        };
        let values = Vec::from_iter(values.filter(is_allowed).take(MOST_VALUES + 1));
        let is_filter = likely.is_string() && !has_word(name, &OF_PRESENTATION);
        // A filter that is applied to one page of the API's answer loses what the other pages hold.
        let query = played.value_of("call.requests[-1].url");
        let mut parameters = query.as_str().unwrap_or_default().split(['?', '&']).skip(1);
        // A request that lacks a required text is only a lookup on the way to the list.
        let is_sent = |(other, value): (&String, &Value)| {
            let text = value
                .as_str()
                .filter(|_| other != name && known.requires(other));
            // A word is the same however the text is encoded.
            let words = text
                .unwrap_or_default()
                .split(|it: char| !it.is_ascii_alphanumeric());
            let word = words.max_by_key(|word| word.len()).unwrap_or_default();
            played.is_true(&format!("sends(call, '{word}')"))
        };
        let is_cut = is_filter
            && is_reader(known)
            && (arguments_of(&self.full).as_object()).is_some_and(|all| all.iter().all(is_sent))
            && parameters.any(|it| is_limit(it.split('=').next().unwrap_or(it)));
        let has_data = !is_reader(known) || played.is_true(&format!("shows(call, '{MARK}')"));
        let has_modes = known.arguments().any(|(other, _)| {
            other != name && ends_in(other, &MODES) && !known.choices_of(other).is_empty()
        });
        let proof = match is_filter && (is_cut || has_data) && !has_modes {
            true => Proof::Suspicion,
            false => Proof::Hint,
        };
        let case = |calls: &[&Step]| {
            let (mut steps, mut differences) = (Vec::new(), Vec::new());
            for (call, group) in calls.iter().zip(["a", "b", "c"]) {
                for (index, value) in values.iter().enumerate() {
                    steps.push(
                        with_argument(call, name, value.clone()).named(&format!("{group}{index}")),
                    );
                    let compared =
                        ["requests", "text"]
                            .into_iter()
                            .take(if is_cut { 1 } else { 2 });
                    differences.extend(
                        compared
                            .filter(|_| index > 0)
                            .map(|it| format!("{group}{index}.{it} != {group}0.{it}")),
                    );
                }
            }
            let deed = match is_cut {
                true => format!(
                    "does not pass {name} on to the API, of whose answer it asks for only a part"
                ),
                false => {
                    format!("makes the same request, and gives the same reply, whatever {name} is")
                }
            };
            let claim = Claim::new(
                &rules::ARGUMENT_HAS_EFFECT,
                self.tool(),
                &deed,
                differences.join(" or "),
            )
            .given("a0.requests")
            .about(name)
            .evidence(
                "'a request that differs'",
                "a1.requests | map(attribute='url') | list",
            );
            // The other setting of a switch may be refused, or need an answer that is not known.
            let switched = (0..values.len()).filter(|_| calls.len() > 2);
            let claim = switched.fold(claim, |claim, index| claim.may_fail(&format!("c{index}")));
            (self.steps(steps), claim.proof(proof))
        };
        let (steps, claim) = case(&[&self.least]);
        // It may count only beside another argument, only without one, or with a switch set otherwise.
        let switched = switched(known, &self.full, name);
        let count = match () {
            () if switched != self.full => 3,
            () => 1 + usize::from(self.least != self.full),
        };
        let all = case(&[&self.least, &self.full, &switched][..count]);
        if values.len() > 1 && prover.ask(steps, claim)? == Some(false) {
            prover.test(all.0, all.1)?;
        }
        Ok(())
    }
}

/// `call`, with the booleans other than `kept` turned over, and with no choice that it can do without.
fn switched(known: &KnownTool, call: &Step, kept: &str) -> Step {
    let others = arguments_of(call).as_object().into_iter().flatten();
    let others = others.filter(|(name, _)| *name != kept);
    others.fold(call.clone(), |call, (name, value)| match value {
        Value::Bool(is_on) => with_argument(&call, name, Value::from(!is_on)),
        _ if known.requires(name) || known.choices_of(name).is_empty() => call,
        _ => with_argument(&call, name, None),
    })
}

/// What these do shows only with the right data, which the stand-in may not have given.
const OF_PRESENTATION: [&str; 15] = [
    "sort",
    "order",
    "direction",
    "format",
    "detail",
    "field",
    "include",
    "exclude",
    "output",
    "view",
    "mode",
    "level",
    "style",
    "verbosity",
    "unit",
];
/// With such an argument, one tool is several, and most of its other arguments are for only one of them.
const MODES: [&str; 7] = [
    "action",
    "operation",
    "method",
    "mode",
    "type",
    "command",
    "kind",
];

fn may_judge_effect(known: &KnownTool, name: &str) -> bool {
    let local = [
        "timeout",
        "retry",
        "retries",
        "cache",
        "verbose",
        "debug",
        "confirm",
        "reason",
        "intent",
        "rationale",
        "explanation",
        "context",
        "thought",
    ];
    !has_word(name, &local) && !is_path(name) && !has_condition(known.description_of(name))
}

fn has_condition(description: &str) -> bool {
    let mut clauses = description.split(['.', ',', ';', ':', '(', ')', '-', '—']);
    is_conditional(description) || clauses.any(|clause| clause.trim_end().ends_with(" only"))
}

/// Nothing leaves the argument out.
fn values_of(known: &KnownTool, name: &str, likely: &Value) -> Vec<Option<Value>> {
    let choices = known.choices_of(name).iter().rev().cloned();
    let others = match likely {
        Value::Bool(_) => vec![json!(true), json!(false)],
        Value::Number(_) => vec![json!(1), json!(2), likely.clone()],
        Value::Array(_) if choices.len() > 0 => choices.map(|it| json!([it])).collect(),
        _ if choices.len() > 0 => choices.collect(),
        _ if *likely == MARK => vec![mark(0).into(), mark(1).into()],
        _ => Vec::from_iter(
            known
                .plausible()
                .iter()
                .filter_map(|it| it.get(name).cloned()),
        ),
    };
    let is_empty = |value: &Value| [json!(null), json!(""), json!([]), json!({})].contains(value);
    let mut all = Vec::from_iter((!known.requires(name)).then_some(None));
    let default = known
        .arguments()
        .find(|it| it.0 == name)
        .map(|it| &it.1["default"]);
    for value in others
        .into_iter()
        .filter(|it| !is_empty(it) && Some(it) != default)
    {
        all.extend((!all.contains(&Some(value.clone()))).then_some(Some(value)));
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_is_a_condition_at_the_end_of_a_clause() {
        assert!(has_condition("The next page. Hosted only — others count."));
        assert!(has_condition("The region (enterprise only)."));
        assert!(!has_condition("Return only parcels of this sender."));
    }
}
