//! Plays the cases of inferred properties, each with values that are new to the server.

use serde_json::Value;

use crate::case::Step;
use crate::case::property::{Proof, PropertyOutcome, Scope};
use crate::check::Trial;
use crate::exec::{Halt, Placement};
use crate::generate::claim::Claim;
use crate::generate::guided::{Knowledge, MARK};
use crate::settings::Isolation;
use crate::stage::search::Search;

/// In a mark, these digits stand for those of the play.
const ANY_PLAY: &str = "0000";

/// The digits of the mark with this index, which is below 100.
pub fn number(index: usize) -> String {
    format!("{ANY_PLAY}{index:02}")
}

/// A value that can be followed through replies. No mark is a part of another.
pub fn mark(index: usize) -> String {
    format!("{MARK}{}", number(index))
}

/// What all marks of a play start with.
pub fn start_of_marks() -> String {
    format!("{MARK}{ANY_PLAY}")
}

/// The search's own process holds whatever thousands of calls have left there.
pub fn clean_placement(search: &mut Search) -> Placement {
    match search.settings.isolation() {
        Isolation::Full => Placement::Reuse(search.quickest_start()),
        _ => Placement::Search,
    }
}

pub fn arguments_of(step: &Step) -> &Value {
    step.tool_call().map_or(&Value::Null, |call| call.1)
}

pub fn tool_of(step: &Step) -> &str {
    step.handler().or(step.method()).unwrap_or_default()
}

/// `call` with an argument set, or with no value left out.
pub fn with_argument(call: &Step, name: &str, value: impl Into<Option<Value>>) -> Step {
    let mut call = call.clone();
    if let Some(all) = call
        .payload_mut()
        .and_then(|it| it["arguments"].as_object_mut())
    {
        match value.into() {
            Some(value) => all.insert(name.into(), value),
            None => all.shift_remove(name),
        };
    }
    call
}

pub struct Prover<'s, 'a> {
    pub search: &'s mut Search<'a>,
    placement: Placement,
    plays: &'s mut u32,
}

/// Steps that have been played, for questions about them.
pub struct Played {
    pub trial: Trial,
    scope: Scope,
    marks: String,
}

impl Played {
    /// False too if it cannot be told.
    pub fn is_true(&self, expression: &str) -> bool {
        let expression = expression.replace(&start_of_marks(), &self.marks);
        self.scope.is_true(&expression).unwrap_or(false)
    }

    pub fn value_of(&self, expression: &str) -> Value {
        self.scope.value_of(expression).unwrap_or_default()
    }
}

impl<'s, 'a> Prover<'s, 'a> {
    pub fn new(search: &'s mut Search<'a>, placement: Placement, plays: &'s mut u32) -> Self {
        Self {
            search,
            placement,
            plays,
        }
    }

    pub fn knowledge(&self) -> &Knowledge {
        &self.search.feedback.knowledge
    }

    pub fn play(&mut self, steps: &[Step]) -> Result<Option<Played>, Halt> {
        *self.plays += 1;
        let marks = format!("{MARK}{}", 1000 + *self.plays % 9000);
        let text = serde_json::to_string(steps).unwrap_or_default();
        let Ok(steps) = serde_json::from_str(&text.replace(&start_of_marks(), &marks)) else {
            return Ok(None);
        };
        let trial = self
            .search
            .evaluate(self.search.case(steps), self.placement)?;
        Ok(trial.map(|trial| Played {
            scope: Scope::of(&trial.execution.case, trial.transcript()),
            trial,
            marks,
        }))
    }

    /// Whether the claim holds, and nothing if the case does not tell. A breach is reported.
    pub fn test(&mut self, steps: Vec<Step>, claim: Claim) -> Result<Option<bool>, Halt> {
        if self.search.settings.skipped_properties.has(&claim.0) {
            return Ok(None);
        }
        let played = self.play(&claim.after(steps))?;
        Ok(played.and_then(|played| match played.trial.outcome()? {
            PropertyOutcome::Held => Some(true),
            outcome => outcome.is_broken().then_some(false),
        }))
    }

    /// The same, where a breach may be lawful, and so is not reported.
    pub fn ask(&mut self, steps: Vec<Step>, claim: Claim) -> Result<Option<bool>, Halt> {
        self.test(steps, claim.proof(Proof::None))
    }
}
