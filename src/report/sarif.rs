//! `report.sarif`: the findings in SARIF 2.1.0, in the subset that GitHub code scanning reads.

use std::path::{self, Path};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::finding::ReportedFinding;
use super::model::Report;
use crate::protocol::rules::{Rule, Severity};
use crate::text::one_line;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const UNSAFE_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

/// `folder` is the report's own: a result with no other place points there, as GitHub needs one.
pub fn render(report: &Report, folder: &Path) -> Value {
    let mut rules: Vec<_> = report
        .findings
        .iter()
        .filter_map(ReportedFinding::entry)
        .collect();
    rules.sort_by_key(|rule| rule.id);
    rules.dedup();
    let gaps = report.missing_evidence.iter().map(|gap| ("warning", gap));
    let has_trouble =
        report.exit_status != 0 && report.findings.iter().all(|finding| !finding.fails_gate);
    let trouble = (has_trouble || report.unfinished).then_some(("error", &report.reason));
    // GitHub ignores suppressions, and would keep an accepted finding open.
    let open = report
        .findings
        .iter()
        .filter(|finding| finding.accepted.is_none());
    let notices = trouble
        .into_iter()
        .chain(gaps)
        .map(|(level, text)| json!({"level": level, "message": message(&one_line(text))}));
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "Shakedown",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": rules.into_iter().map(descriptor).collect::<Value>(),
            }},
            "invocations": [{
                "commandLine": one_line(&report.command),
                "exitCode": report.exit_status,
                "executionSuccessful": trouble.is_none(),
                "toolExecutionNotifications": notices.collect::<Value>(),
            }],
            "results": open.map(|finding| result(finding, folder)).collect::<Value>(),
            "properties": {"verdict": report.verdict, "basis": report.basis, "seed": report.seed},
        }],
    })
}

fn descriptor(rule: &Rule) -> Value {
    json!({
        "id": rule.id,
        "shortDescription": message(rule.summary),
        "fullDescription": message(rule.impact),
        "help": message(rule.fix),
        "properties": {"tags": ["mcp", rule.kind]},
    })
}

fn result(finding: &ReportedFinding, folder: &Path) -> Value {
    let (file, line) = match (&finding.location, &finding.reproducer) {
        (Some(place), _) => (place.file.clone().into(), place.line),
        (None, Some(reproducer)) => (reproducer.into(), 1),
        (None, None) => (folder.join("report.md"), 1),
    };
    json!({
        "ruleId": finding.check,
        "level": match finding.severity {
            Severity::Low => "warning",
            Severity::Medium | Severity::High | Severity::Critical => "error",
        },
        "message": message(&format!("{}\n{}", one_line(&finding.title), finding.details())),
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri(&file)}, "region": {"startLine": line}}}],
        // GitHub's upload adds `primaryLocationLineHash`, and warns if it finds another value there.
        "partialFingerprints": {"shakedownId/v1": finding.id},
        "properties": {"kind": finding.kind, "severity": finding.severity, "origin": finding.origin, "sdk": finding.sdk},
    })
}

/// Braces would be placeholders, and `[a](b)` a link.
fn message(text: &str) -> Value {
    let mut text = text.replace('{', "{{").replace('}', "}}");
    if text.contains("](") {
        text = text
            .replace('\\', "\\\\")
            .replace('[', "\\[")
            .replace(']', "\\]");
    }
    json!({"text": text})
}

/// From the top of the repository, which is how code scanning finds the file.
fn uri(file: &Path) -> String {
    let whole = path::absolute(file).unwrap_or_else(|_| file.into());
    let here = std::env::current_dir().unwrap_or_default();
    let top = here
        .ancestors()
        .find(|folder| folder.join(".git").exists())
        .unwrap_or(&here);
    let (scheme, path) = whole
        .strip_prefix(top)
        .map_or(("file://", &*whole), |relative| ("", relative));
    format!(
        "{scheme}{}",
        utf8_percent_encode(&path.to_string_lossy(), UNSAFE_IN_PATH)
    )
}
