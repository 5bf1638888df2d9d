//! How much a verdict rests on.

use std::fmt;

use serde::Serialize;

use crate::campaign::Outcome;
use crate::check::WorkingCall;
use crate::text::counted;

#[derive(Serialize)]
pub struct Basis {
    pub requests: u64,
    pub tools: usize,
    /// Those that the user's flags, or the lack of a sandbox, kept from being called.
    pub tools_left_out: usize,
    /// Those with a call that succeeded again when it was replayed.
    pub tools_working: usize,
    /// Those of them whose call got an API's answer that was learned from the server.
    pub tools_on_learned_answers: usize,
    /// Nothing for a run with no first pass, as a release check is.
    pub first_pass_percent: Option<u64>,
    /// Nothing unless a probe counts lines.
    pub lines_reached: Option<u64>,
    pub lines_reachable: Option<u64>,
}

impl Basis {
    pub fn new(outcome: &Outcome) -> Self {
        let tools = || outcome.tools.values();
        let files = outcome
            .coverage
            .as_ref()
            .filter(|coverage| coverage.unit == "lines");
        let files = files
            .map(|coverage| &coverage.files)
            .filter(|files| !files.is_empty());
        Self {
            requests: outcome.stats.requests,
            tools: tools().count(),
            tools_left_out: tools()
                .filter(|tool| tool.left_out.is_some() && !tool.is_unusable && !tool.is_working())
                .count(),
            tools_working: tools().filter(|tool| tool.is_working()).count(),
            tools_on_learned_answers: tools()
                .filter(|tool| tool.is_working())
                .filter(|tool| {
                    tool.working_call
                        .iter()
                        .any(WorkingCall::rests_on_learned_answer)
                })
                .count(),
            first_pass_percent: outcome.first_pass.percent(),
            lines_reached: files.map(|files| files.iter().map(|file| file.reached).sum()),
            lines_reachable: files.and_then(|files| files.iter().map(|file| file.reachable).sum()),
        }
    }
}

impl fmt::Display for Basis {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut parts = vec![counted(self.requests, "request")];
        if self.tools > 0 {
            let notes = [
                (self.tools_on_learned_answers, "on learned answers"),
                (self.tools_left_out, "left out"),
            ];
            let notes = notes.iter().filter(|(count, _)| *count > 0);
            let notes = notes.map(|(count, what)| format!(" ({count} {what})"));
            parts.push(format!(
                "{} of {} working{}",
                self.tools_working,
                counted(self.tools, "tool"),
                String::from_iter(notes)
            ));
        }
        parts.extend(
            self.first_pass_percent
                .map(|done| format!("{done}% of the first pass")),
        );
        parts.extend(
            self.lines_reached
                .map(|reached| match self.lines_reachable {
                    Some(all) => format!("{reached} of {} reached", counted(all, "line")),
                    None => format!("{} reached", counted(reached, "line")),
                }),
        );
        out.write_str(&parts.join(", "))
    }
}
