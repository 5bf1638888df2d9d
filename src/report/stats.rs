//! The figures of a run, rounded for a report.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::benchmark::Latency;
use super::checks::Checks;
use super::gaps;
use crate::campaign::Outcome;
use crate::campaign::tool_errors::ErrorCount;
use crate::check::WorkingCall;
use crate::feedback::HandlerCoverage;
use crate::secrets::Redactor;
use crate::text::counted;

/// For each tool.
const SHOWN_ERRORS: usize = 5;

#[derive(Serialize)]
pub struct ReportedStats {
    pub requests: u64,
    pub seconds: f64,
    pub requests_per_second: f64,
    pub cases: u64,
    pub latency_ms: Latency,
    pub restarts: u64,
    pub triage_requests: u64,
    pub triage_seconds: f64,
    pub tools: BTreeMap<String, ToolStats>,
}

#[derive(Serialize)]
pub struct ToolStats {
    pub calls: u64,
    /// Zero for a tool that does not work, whatever it answered now and then.
    pub succeeded: u64,
    pub working_call: Option<WorkingCall>,
    /// Why it does not work, and what to do.
    pub problem: Option<String>,
    pub errors: Vec<ErrorCount>,
    pub upstream: BTreeSet<String>,
    pub lines: Option<HandlerCoverage>,
    pub read_only: bool,
}

impl ToolStats {
    /// Such as "7 of 9". Nothing for a handler of one line, whose work is done elsewhere.
    pub fn lines_reached(&self) -> Option<String> {
        let HandlerCoverage {
            reached, missed, ..
        } = self.lines.as_ref()?;
        let all = reached + missed.len();
        (all > 1).then(|| format!("{reached} of {all}"))
    }
}

impl ReportedStats {
    pub fn new(outcome: &Outcome, checks: &Checks, redactor: &Redactor) -> Self {
        let stats = &outcome.stats;
        let jobs = checks.campaign.as_ref().map_or(1, |layout| layout.jobs);
        let rounded = |number: f64| (number * 1000.0).round() / 1000.0;
        let latency = |share| rounded(stats.latency_at(share).as_secs_f64() * 1000.0);
        let tools = outcome.tools.iter().map(|(name, tally)| {
            let mut errors = tally
                .errors
                .masked(|text| redactor.text(text))
                .commonest_first();
            errors.truncate(SHOWN_ERRORS);
            let working_call = tally.working_call.as_ref().filter(|_| tally.is_working());
            (
                redactor.text(name),
                ToolStats {
                    calls: tally.calls,
                    succeeded: working_call.map_or(0, |_| tally.succeeded),
                    working_call: working_call.map(|call| call.masked(redactor)),
                    problem: gaps::of_tool(name, tally).map(|it| redactor.text(&it.to_string())),
                    errors,
                    upstream: tally.upstream.masked(|text| redactor.text(text)).endpoints,
                    lines: checks.handlers.get(name).map(|handler| HandlerCoverage {
                        file: redactor.text(&handler.file),
                        ..handler.clone()
                    }),
                    read_only: is_read_only(outcome, name),
                },
            )
        });
        Self {
            requests: stats.requests,
            seconds: rounded(stats.searched.as_secs_f64()),
            requests_per_second: stats.rate().round(),
            cases: stats.cases,
            latency_ms: Latency {
                p50: latency(0.5),
                p90: latency(0.9),
                p99: latency(0.99),
                max: latency(1.0),
            },
            restarts: stats.starts.saturating_sub(jobs as u64),
            triage_requests: stats.triage_requests,
            triage_seconds: rounded(stats.triaged.as_secs_f64()),
            tools: tools.collect(),
        }
    }

    pub fn summary(&self) -> String {
        let (requests, restarts) = (
            counted(self.requests, "request"),
            counted(self.restarts, "restart"),
        );
        format!(
            "{requests} in {:.1} s ({:.0} a second), {restarts}",
            self.seconds, self.requests_per_second
        )
    }
}

/// Whether every list that has the tool marks it so.
fn is_read_only(outcome: &Outcome, name: &str) -> bool {
    let listed = outcome.catalogs.iter().flat_map(|catalog| &catalog.tools);
    let marks = listed
        .filter(|tool| tool.name == name)
        .map(|tool| tool.is_read_only());
    marks.min().unwrap_or(false)
}
