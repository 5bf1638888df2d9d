//! The shorter forms that a finding has in JSON, beside the full one of `report.json`.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};

use super::finding::ReportedFinding;
use super::model::Report;
use crate::text::clip;

const LONGEST_EVIDENCE: usize = 600;

/// Declares a wrapper that serializes only these fields, in this order.
macro_rules! view {
    ($(#[$doc:meta])* $name:ident: $($field:ident),*) => {
        $(#[$doc])*
        pub struct $name<'a>(pub &'a ReportedFinding);

        impl Serialize for $name<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let mut map = serializer.serialize_map(None)?;
                $(map.serialize_entry(stringify!($field), &self.0.$field)?;)*
                map.end()
            }
        }
    };
}

view! {
    /// What `triage --json` prints.
    TriageJson: id, status, kind, severity, title, check, evidence, origin, sdk, location, transcript, frame,
        insight, reproduced, reproducer, accepted, remark
}

view! {
    /// An entry of `absent` in `report.json`.
    AbsentJson: id, status, kind, severity, title, reproducer, remark
}

pub(super) fn absent<S: Serializer>(
    findings: &[ReportedFinding],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(findings.iter().map(AbsentJson))
}

/// What `--json` prints for a finding: enough to fix it, and to check the fix.
pub fn brief(finding: &ReportedFinding) -> Value {
    let lines = finding.steps.iter().filter_map(Value::as_str);
    let mut steps = Vec::from_iter(lines.filter_map(|line| line.parse::<Value>().ok()));
    steps.retain(|step| step.get("expect").is_none());
    for step in steps.iter_mut().filter_map(Value::as_object_mut) {
        // The evidence has the answer that matters.
        step.shift_remove("upstream");
    }
    json!({
        "id": finding.id,
        "status": finding.status,
        "severity": finding.severity,
        "fails_gate": finding.fails_gate,
        "in_base": finding.in_base,
        "origin": finding.origin,
        "title": finding.title,
        "location": finding.location,
        "location_is_registration": finding.location_is_registration,
        "steps": steps,
        "evidence": clip(&finding.remark.clone().unwrap_or_else(|| finding.evidence_text()), LONGEST_EVIDENCE),
        "fix": finding.fix,
        "replay": finding.replay,
    })
}

/// What `--json` prints for a run. With no verdict, an empty list could be taken for a pass.
pub fn brief_report(report: &Report) -> Value {
    json!({
        "verdict": report.verdict,
        "exit_status": report.exit_status,
        "reason": report.reason,
        "findings": Vec::from_iter(report.findings.iter().map(brief)),
        "missing_evidence": report.own_gaps,
        "start_output": report.session.start_output,
        "start_advice": report.session.start_advice,
    })
}
