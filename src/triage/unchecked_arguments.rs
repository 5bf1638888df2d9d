//! Whether an exception comes only of arguments that break the tool's schema. All such have one cause.

use serde_json::{Value, json};

use crate::case::shorthand::is_plain;
use crate::check::{self, Era, Runner};
use crate::exec::{Executor, Halt, Placement, Start};
use crate::finding::{Finding, SharedCause};
use crate::oracle::tool_input::is_unchecked;
use crate::protocol::rules;
use crate::settings::Settings;

/// Gives the finding that cause if its exception is gone once the arguments are made valid.
pub fn weigh(
    finding: &mut Finding,
    executor: &mut dyn Executor,
    settings: &Settings,
    era: &Era,
) -> Result<(), Halt> {
    let (violation, mut case) = (&finding.violation, finding.case.clone());
    let is_exception = *violation.rule == rules::EXCEPTION_EXPECTED;
    let step = violation.step.filter(|_| is_exception);
    let Some(step) = step.and_then(|index| case.steps.get_mut(index)) else {
        return Ok(());
    };
    let repaired = (step.tool_call()).and_then(|(tool, given)| made_valid(tool, given, era));
    let Some((params, repaired)) = step.payload_mut().zip(repaired) else {
        return Ok(());
    };
    params["arguments"] = repaired;
    let mut runner = Runner::new(executor, era, settings.timing);
    runner.placement = Placement::Reuse(Start::Plain);
    let trial = check::showing(violation.symptom(), settings).run(&mut runner, &case)?;
    if trial.shows(violation.symptom()).is_none() {
        finding.shared_cause = Some(SharedCause::UncheckedArguments);
        let cause = "the arguments break inputSchema, and nothing checks them before the tool runs";
        finding.violation.evidence.push("cause", cause);
    }
    Ok(())
}

/// `given`, with the simplest value for each argument that is missing or wrong. Nothing if a validator might let it pass.
fn made_valid(tool: &str, given: &Value, era: &Era) -> Option<Value> {
    let generator = era.generator(tool)?;
    let (schema, mut valid) = (generator.schema(), generator.simplest());
    let given = if given.is_null() { &json!({}) } else { given };
    if !is_plain(given) || (given.is_object() && !is_unchecked(schema, given)) {
        return None;
    }
    for (name, value) in given.as_object().into_iter().flatten() {
        let mut with_it = valid.clone();
        with_it.as_object_mut()?.insert(name.clone(), value.clone());
        if schema.is_valid(&with_it) {
            valid = with_it;
        }
    }
    Some(valid)
}
