//! The verdict of a run, and its exit status.

use std::fmt;

use serde::Serialize;

use super::basis::Basis;
use super::checks::Checks;
use super::finding::ReportedFinding;
use super::gate::Gate;
use crate::campaign::Outcome;
use crate::finding::{Finding, Gap};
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
    let unfinished = unfinished(outcome, checks);
    let trouble = unfinished
        .map(String::from)
        .or_else(|| lack_of_evidence(outcome, gate, basis));
    let status = match () {
        _ if findings.iter().any(|finding| finding.fails_gate) => u8::from(!gate.expects_findings),
        _ if trouble.is_some() => TROUBLE,
        _ => 0,
    };
    let serious = findings
        .iter()
        .filter(|finding| finding.severity > Severity::Low)
        .count();
    let has_caveats = findings
        .iter()
        .any(|finding| matches!(finding.kind, Kind::Contract | Kind::Parity));
    let (verdict, mut reason) = match trouble {
        Some(trouble) if serious == 0 || status == TROUBLE => (Verdict::Fail, trouble),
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
    if unfinished.is_none() {
        reason.extend(shortfall(outcome, checks).map(|words| format!("; {words}")));
    }
    (verdict, status, reason)
}

/// In what way the run is unfinished. One that its deadline or `--fail-fast` has ended did as it was told.
pub fn unfinished(outcome: &Outcome, checks: &Checks) -> Option<&'static str> {
    let has_untried_sighting = outcome.findings.iter().any(|one| one.reproduced.of == 0);
    Some(match &checks.campaign {
        Some(campaign) if campaign.running => {
            "the run is unfinished: it was still going when this was written"
        }
        Some(campaign) if campaign.shards.len() < campaign.shard_count && checks.is_merged => {
            "the run is unfinished: shards are missing"
        }
        _ if outcome.was_interrupted => "the run is unfinished: it was interrupted",
        _ if !has_untried_sighting => return None,
        _ if outcome.gaps.contains(&Gap::DeadlineReached) => {
            "the run is unfinished: there was no time to confirm a fault that it saw; raise --deadline"
        }
        _ => {
            "the run is unfinished: there was no time to confirm a fault that it saw; raise --shrink-time"
        }
    })
}

/// Why the run proves too little for a PASS.
fn lack_of_evidence(outcome: &Outcome, gate: &Gate, basis: &Basis) -> Option<String> {
    let callable = basis.tools - basis.tools_left_out;
    let is_open_question = |seen: &Finding| {
        !seen.has_reproduced() && gate.fails(seen.ids(), seen.violation.rule.id, seen.severity())
    };
    let comparison = outcome.comparison.as_ref();
    let (shared, uncompared) =
        comparison.map_or((0, 0), |it| (it.calls.len(), it.uncompared().len()));
    let has_ended_early = |gap: &Gap| matches!(gap, Gap::EndedEarly { .. });
    Some(match () {
        () if outcome.findings.iter().any(is_open_question) => {
            "a fault was seen in the search, and not again on a fresh server; see Missing evidence"
                .into()
        }
        () if comparison.is_some_and(|it| !it.unsettled.is_empty()) => {
            "a difference from the base was neither proved nor ruled out; see Missing evidence"
                .into()
        }
        () if outcome.gaps.iter().any(has_ended_early) => {
            "the run was cut short, as the server stopped opening sessions".into()
        }
        () if outcome.gaps.contains(&Gap::TOOLS_NOT_LISTED) => {
            "tools/list failed, so tools are untested".into()
        }
        () if basis.tools > 0 && basis.tools_working == 0 => {
            "no tool had a successful call, so the run proves nothing; see Missing evidence".into()
        }
        () if outcome.stats.cases == 0 => "the run ended before its first case".into(),
        () if gate.is_too_few(basis.tools_working, callable) => format!(
            "only {} of {} worked, and --min-working asks for {}; see Missing evidence",
            basis.tools_working,
            counted(callable, "tool"),
            gate.min_working
        ),
        () if gate.is_too_few(shared - uncompared, shared) => format!(
            "only {} of {} could be compared with the base, and --min-working asks for {}; see Missing evidence",
            shared - uncompared,
            counted(shared, "tool"),
            gate.min_working
        ),
        () => {
            let name = super::properties::never_held(outcome)?;
            format!("the property \"{name}\" was never put to the test; see Missing evidence")
        }
    })
}

/// That the run was cut short, which changes no verdict, and what to raise.
fn shortfall(outcome: &Outcome, checks: &Checks) -> Option<&'static str> {
    Some(match () {
        () if checks.is_cut_short && !outcome.findings.is_empty() => return None,
        () if outcome.gaps.contains(&Gap::DeadlineReached) => {
            "the run was cut short by its deadline, so raise --deadline"
        }
        () if outcome.gaps.iter().any(Gap::is_work_left) => {
            "the run was cut short before it had tried every planned input, so raise --time or --cases"
        }
        () => return None,
    })
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}
