//! The steps that end in a success of a tool, with its result.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::trial::Trial;
use crate::case::transcript::Exchange;
use crate::case::{Case, Step};
use crate::protocol::revision::Revision;
use crate::protocol::rules;
use crate::secrets::Redactor;
use crate::text;

/// With its set-up. Of a longer case, only the call itself is kept.
const MOST_STEPS: usize = 8;
/// How much of a result is kept: characters of a text, items of a list or an object, and levels.
const LONGEST_TEXT: usize = 400;
const MOST_ITEMS: usize = 8;
const MOST_LEVELS: usize = 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkingCall {
    pub steps: Vec<Step>,
    /// The result of the last step, shortened.
    pub reply: Value,
}

impl WorkingCall {
    /// Nothing unless `sent` is a valid call of a tool, alone in its step, that worked.
    pub fn of(trial: &Trial, sent: &Exchange) -> Option<Self> {
        let (transcript, case) = (trial.transcript(), &trial.execution.case);
        let result = transcript.working_reply(sent)?.success()?;
        let at = sent.step().filter(|_| sent.sequel_of.is_none())?;
        case.steps.get(at)?.tool_call()?;
        let has_invalid_arguments = trial
            .judgement
            .tested
            .contains(&&rules::TOOL_INPUT_VALIDATED);
        if !case.open || has_invalid_arguments {
            return None;
        }
        let is_needed = |index: &usize| {
            let mut all = transcript.exchanges.iter();
            all.any(|one| one.step() == Some(*index) && transcript.has_worked(one))
        };
        let first = if at < MOST_STEPS { 0 } else { at };
        let kept = (first..=at).filter(is_needed);
        Some(Self {
            steps: kept.map(|index| case.steps[index].clone()).collect(),
            reply: shortened(result, MOST_LEVELS),
        })
    }

    /// The last of `tool` in `trial`.
    pub fn last_in(trial: &Trial, tool: &str) -> Option<Self> {
        let all = trial.transcript().exchanges.iter().rev();
        all.filter(|sent| sent.tool() == Some(tool))
            .find_map(|sent| Self::of(trial, sent))
    }

    pub fn has_success_of_api(&self) -> bool {
        let mut answers = self.steps.iter().flat_map(Step::upstream_answers);
        answers.any(|answer| answer.is_success())
    }

    pub fn rests_on_learned_answer(&self) -> bool {
        let mut answers = self.steps.iter().flat_map(Step::upstream_answers);
        answers.any(|answer| answer.invented || answer.learned.is_some())
    }

    /// For output.
    pub fn masked(&self, redactor: &Redactor) -> Self {
        let case = Case::new(Revision::NEWEST_HANDSHAKE, self.steps.clone());
        let reply = redactor.text(&self.reply.to_string());
        Self {
            steps: redactor.case(case).steps,
            // A secret that is a number leaves no JSON behind.
            reply: (reply.parse()).unwrap_or_else(
                |_| serde_json::json!({"content": [{"type": "text", "text": reply}]}),
            ),
        }
    }
}

fn shortened(value: &Value, levels: usize) -> Value {
    let room = if levels == 0 { 0 } else { MOST_ITEMS };
    let inner = |value| shortened(value, levels.saturating_sub(1));
    match value {
        Value::String(text) => text::clip(text, LONGEST_TEXT).into(),
        Value::Array(items) => items.iter().take(room).map(inner).collect(),
        Value::Object(members) => (members.iter().take(room))
            .map(|(name, value)| (text::clip(name, LONGEST_TEXT), inner(value)))
            .collect(),
        other => other.clone(),
    }
}
