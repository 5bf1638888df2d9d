//! The verdict of a run, and its exit status.

use std::fmt;

use serde::Serialize;

use super::basis::Basis;
use super::checks::Checks;
use super::finding::ReportedFinding;
use super::gate::Gate;
use crate::campaign::Outcome;
use crate::protocol::rules::{Kind, Severity};
use crate::text::counted;

/// The exit status when Shakedown could not do its job.
pub const TROUBLE: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Verdict {
    #[serde(rename = "PASS")]
    Pass,
    #[serde(rename = "PASS WITH CAVEATS")]
    Caveats,
    #[serde(rename = "FAIL")]
    Fail,
}

/// The verdict, the exit status, and the reason for the verdict.
pub fn judge(
    outcome: &Outcome,
    checks: &Checks,
    findings: &[ReportedFinding],
    (gate, basis): (&Gate, &Basis),
) -> (Verdict, u8, String) {
    if let Some(run) = checks.commands.iter().find(|run| run.failed) {
        return (
            Verdict::Fail,
            1,
            format!("the {} command ended with {}", run.purpose, run.result),
        );
    }
    if let Some(refusal) = &outcome.refusal {
        return (
            Verdict::Fail,
            1,
            format!("no session could be opened: {}", refusal.reason),
        );
    }
    let has_idle_tools =
        !outcome.tools.is_empty() && outcome.tools.values().all(|tool| tool.succeeded == 0);
    let unfinished = unfinished(outcome, checks);
    let trouble = match () {
        _ if unfinished.is_some() => unfinished,
        _ if has_idle_tools => {
            Some("no tool had a successful call, so the run proves nothing; see Missing evidence")
        }
        _ if outcome.stats.cases == 0 => Some("the run ended before its first case"),
        _ => None,
    };
    let status = match () {
        _ if findings.iter().any(|finding| finding.fails_gate) => u8::from(!gate.expects_findings),
        _ if trouble.is_some() || gate.lacks_working_tools(basis) => TROUBLE,
        _ => 0,
    };
    let serious = findings
        .iter()
        .filter(|finding| finding.severity > Severity::Low)
        .count();
    let has_caveats = findings
        .iter()
        .any(|finding| matches!(finding.kind, Kind::Contract | Kind::Parity));
    let (verdict, reason) = match trouble {
        Some(trouble) if serious == 0 || status == TROUBLE => (Verdict::Fail, trouble.into()),
        _ if serious > 0 => {
            let rest = unfinished
                .map(|words| format!(", and {words}"))
                .unwrap_or_default();
            (
                Verdict::Fail,
                format!("{} above low{rest}", counted(serious, "finding")),
            )
        }
        _ if has_caveats => (
            Verdict::Caveats,
            "what the server publishes differs harmlessly from what it does".into(),
        ),
        _ => (Verdict::Pass, "no finding above low".into()),
    };
    (verdict, status, reason)
}

/// In what way the run is unfinished. One that its deadline or `--fail-fast` has ended did as it was told.
pub fn unfinished(outcome: &Outcome, checks: &Checks) -> Option<&'static str> {
    match &checks.campaign {
        Some(campaign) if campaign.running => {
            Some("the run is unfinished: it was still going when this was written")
        }
        Some(campaign) if campaign.shards.len() < campaign.shard_count && checks.is_merged => {
            Some("the run is unfinished: shards are missing")
        }
        _ => outcome
            .was_interrupted
            .then_some("the run is unfinished: it was interrupted"),
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}
