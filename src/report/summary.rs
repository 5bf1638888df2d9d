//! `summary.md`: one screen for a CI job's page, with what is new first.

use super::comparison;
use super::finding::ReportedFinding;
use super::markup::{code, prose, table};
use super::model::Report;
use crate::text::clip;

/// With these, the page stays under the 1 MiB that GitHub takes from a step.
const MOST_FINDINGS: usize = 50;
const MOST_LINES: usize = 20;
const LONGEST_LINE: usize = 400;
const LONGEST_CELL: usize = 120;

pub fn render(report: &Report) -> String {
    let short = |text: &str| prose(&clip(text, LONGEST_LINE));
    let mut lines = vec![
        format!("## Shakedown: {}", report.headline()),
        String::new(),
    ];
    for finding in comparison::breaks(report).take(MOST_LINES) {
        let excuse = finding.excuse().map(|it| format!(" ({})", short(&it)));
        lines.push(format!(
            "- **Breaks:** {}{}",
            short(&finding.title),
            excuse.unwrap_or_default()
        ));
    }
    lines.extend(comparison::breaks(report).next().map(|_| String::new()));
    lines.extend([
        format!(
            "Exit status {}: {}.",
            report.exit_status,
            short(&report.reason)
        ),
        String::new(),
        format!(
            "- {}, with seed {}",
            code(&clip(&report.command, LONGEST_LINE)),
            report.seed
        ),
        format!("- {}", report.stats.summary()),
    ]);
    let remarks = report.gate_remarks();
    lines.extend(
        remarks
            .iter()
            .take(MOST_LINES)
            .map(|remark| format!("- {}", short(remark))),
    );
    let mut findings: Vec<_> = report.findings.iter().collect();
    findings.sort_by_key(|finding| (!finding.fails_gate, finding.accepted.is_some()));
    let row = |finding: &&ReportedFinding| {
        let standing = match finding.excuse() {
            Some(excuse) => short(&excuse),
            None if finding.fails_gate => "**fails the job**".into(),
            None => "below the threshold".into(),
        };
        let place = finding.place();
        let whereabouts = place.iter().chain(finding.sent_lines().last());
        let whereabouts: Vec<_> = whereabouts
            .map(|text| code(&clip(text, LONGEST_CELL)))
            .collect();
        vec![
            standing,
            finding.severity.to_string(),
            prose(&clip(&finding.title, LONGEST_CELL)),
            code(&clip(&finding.id, 80)),
            whereabouts.join("<br>"),
        ]
    };
    let shown = findings.iter().take(MOST_FINDINGS);
    let (own, of_sdk): (Vec<&&ReportedFinding>, Vec<_>) =
        shown.partition(|one| one.faulty_sdk().is_none());
    for group in [own, of_sdk].into_iter().filter(|group| !group.is_empty()) {
        if let Some(sdk) = group[0].faulty_sdk() {
            lines.extend([String::new(), format!("### In {}", short(&sdk))]);
        }
        lines.push(String::new());
        lines.extend(table(
            &["Status", "Severity", "Finding", "Id", "Where"],
            group.into_iter().map(row).collect(),
        ));
    }
    if findings.len() > MOST_FINDINGS {
        lines.extend([
            String::new(),
            format!(
                "And {} more in `report.md`.",
                findings.len() - MOST_FINDINGS
            ),
        ]);
    }
    if let Some(replay) = findings.iter().find_map(|finding| finding.replay.as_ref()) {
        let line = format!("To replay the first: {}", code(&clip(replay, LONGEST_LINE)));
        lines.extend([String::new(), line]);
    }
    if let Some(compared) = &report.comparison {
        lines.extend(comparison::markdown(compared, report, MOST_LINES));
    }
    let gaps = &report.missing_evidence;
    if !gaps.is_empty() {
        lines.extend([
            String::new(),
            format!("### Missing evidence ({})", gaps.len()),
            String::new(),
        ]);
        lines.extend(
            gaps.iter()
                .take(MOST_LINES)
                .map(|gap| format!("- {}", short(gap))),
        );
    }
    lines.join("\n") + "\n"
}
