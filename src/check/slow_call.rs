//! A call that was answered after the timeout, or that is busy trying an API again.

use super::trial::Trial;
use super::working_call::WorkingCall;
use crate::finding::Violation;
use crate::protocol::rules;

#[derive(Clone)]
pub struct SlowCall {
    pub note: Violation,
    /// With its tool, if it worked.
    pub success: Option<(String, WorkingCall)>,
}

impl SlowCall {
    pub fn in_trial(trial: &Trial) -> Option<Self> {
        let mut all = trial.judgement.violations.iter();
        let is_of_slowness = |one: &&Violation| {
            [&rules::SILENT_TIMING, &rules::UPSTREAM_RETRIES_END].contains(&one.rule)
                && one.severity.is_none()
        };
        let success = |tool: &str| Some((tool.into(), WorkingCall::last_in(trial, tool)?));
        Some(Self {
            note: all.find(is_of_slowness)?.clone(),
            success: trial.execution.case.last_tool().and_then(success),
        })
    }
}
