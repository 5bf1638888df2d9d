//! `report.md`. Its headings, their order and its table columns are the standard's.

use super::checks::Release;
use super::finding::ReportedFinding;
use super::markup::{block, code, prose, table};
use super::model::Report;
use super::{comparison, course, properties};
use crate::feedback::FileCoverage;
use crate::text::clip;

const LONGEST_TITLE_IN_ROW: usize = 100;

pub fn render(report: &Report) -> String {
    let mut lines = vec![
        "# MCP Release QA".to_owned(),
        String::new(),
        format!("Candidate: {}", prose(&report.candidate)),
        format!("Transport: {}", report.transport),
        format!("Verdict: {}", report.verdict),
        format!("Reason: {}", prose(&report.reason)),
    ];
    let sections = [
        ("Commands and results", commands(report)),
        ("Session transcript", session(report)),
        ("Parity", parity(report)),
        ("Findings", findings(report)),
        (
            "Missing evidence",
            report
                .missing_evidence
                .iter()
                .map(|gap| format!("- {}", prose(gap)))
                .collect(),
        ),
        ("Throughput", throughput(report)),
    ];
    for (heading, body) in sections {
        lines.extend([String::new(), format!("## {heading}")]);
        lines.extend(body);
    }
    lines.join("\n") + "\n"
}

fn commands(report: &Report) -> Vec<String> {
    let result = format!("exit status {}, {}", report.exit_status, report.verdict);
    let mut lines = vec![format!(
        "- {} — {result} (seed {})",
        code(&report.command),
        report.seed
    )];
    let output = report
        .session
        .start_output
        .iter()
        .flat_map(|output| output.lines());
    lines.extend(output.map(|line| format!("  - {}", code(line))));
    lines.extend(
        report
            .session
            .start_advice
            .iter()
            .map(|advice| format!("  - {}", prose(advice))),
    );
    let facts = report.release.iter().flat_map(Release::lines);
    let remarks = facts.chain(report.gate_remarks());
    lines.extend(remarks.map(|remark| format!("  - {}", prose(&remark))));
    for run in &report.commands {
        lines.push(format!(
            "- {} — {}: {}",
            code(&run.command),
            run.purpose,
            prose(&run.result)
        ));
        lines.extend(run.output.lines().map(|line| format!("  - {}", code(line))));
    }
    lines
}

fn parity(report: &Report) -> Vec<String> {
    let rows = report
        .parity
        .iter()
        .cloned()
        .map(|mut row| row.cells_mut().map(|cell| prose(cell)).into());
    table(
        &[
            "Identifier",
            "Source",
            "Runtime",
            "Metadata",
            "Docs",
            "Result",
        ],
        rows.collect(),
    )
}

fn session(report: &Report) -> Vec<String> {
    let session = &report.session;
    let in_prose = |items: &[String]| items.iter().map(|item| prose(item)).collect::<Vec<_>>();
    let calls = session
        .calls
        .iter()
        .map(|call| format!("{} → {}", code(&call.sent), code(&call.got)))
        .collect();
    let parts = [
        ("initialize", in_prose(&session.initialize)),
        ("discovery", in_prose(&session.discovery)),
        ("representative calls", calls),
        ("negative paths", in_prose(&session.negative_paths)),
    ];
    let mut lines = Vec::new();
    for (label, items) in parts {
        match &items[..] {
            [] => lines.push(format!("- {label}: none")),
            [only] => lines.push(format!("- {label}: {only}")),
            _ => lines.extend(
                [format!("- {label}:")]
                    .into_iter()
                    .chain(items.iter().map(|item| format!("  - {item}"))),
            ),
        }
    }
    lines
}

fn findings(report: &Report) -> Vec<String> {
    let row = |finding: &ReportedFinding| {
        vec![
            finding.severity.to_string(),
            summary(finding),
            prose(finding.impact),
            prose(finding.fix),
        ]
    };
    let table_of = |findings: &[ReportedFinding]| {
        table(
            &["Severity", "Evidence", "Impact", "Narrowest fix"],
            findings.iter().map(row).collect(),
        )
    };
    let (own, of_sdk) = report.findings_apart();
    let mut lines = table_of(own);
    if let Some(sdk) = of_sdk.first().and_then(ReportedFinding::faulty_sdk) {
        let lead = format!("In {}, and not in the server's own code:", prose(&sdk));
        lines.extend([String::new(), lead, String::new()]);
        lines.extend(table_of(of_sdk));
    }
    if !report.findings.is_empty() {
        lines.extend([String::new(), "The evidence in full:".into()]);
    }
    lines.extend(report.findings.iter().flat_map(evidence));
    if let Some(compared) = &report.comparison {
        lines.extend(comparison::markdown(compared, report, usize::MAX));
    }
    if !report.notes.is_empty() {
        lines.extend([
            String::new(),
            "Notes, which never change the verdict:".into(),
        ]);
    }
    lines.extend(
        report
            .notes
            .iter()
            .map(|note| format!("- {} ({})", prose(&note.title), code(&note.check))),
    );
    if let Some(clients) = &report.clients {
        lines.extend([
            String::new(),
            format!("{}.", clients.list_cost()),
            String::new(),
        ]);
        let rows = clients
            .rows()
            .into_iter()
            .map(|row| row.map(|cell| prose(&cell)).into());
        lines.extend(table(&["Client", "Would lose"], rows.collect()));
    }
    if !report.properties.is_empty() {
        let rows = properties::rows(&report.properties).into_iter();
        let rows = rows.map(|row| row.map(|cell| prose(&cell)).into());
        lines.push(String::new());
        lines.extend(table(&["Property", "Result", "For"], rows.collect()));
    }
    lines.extend(rule_results(report));
    lines
}

fn rule_results(report: &Report) -> [String; 2] {
    let rules = &report.rules;
    let lists = [
        ("failed", &rules.failed),
        ("passed", &rules.passed),
        ("broken only in a way that is a note", &rules.noted),
        (
            "held so far, with probes left to send",
            &rules.partly_tested,
        ),
        ("could not be tested", &rules.not_tested),
        ("did not apply", &rules.not_applicable),
    ];
    let present = lists.into_iter().filter(|(_, ids)| !ids.is_empty());
    let counts: Vec<_> = present
        .map(|(label, ids)| format!("{} {label}", ids.len()))
        .collect();
    let line = format!(
        "Rules: {}. `report.json` lists them, and `shakedown rules ID` explains one.",
        counts.join("; ")
    );
    [String::new(), line]
}

/// The cell in the table.
fn summary(finding: &ReportedFinding) -> String {
    let title = prose(&clip(finding.title.trim(), LONGEST_TITLE_IN_ROW));
    let mut names = vec![code(&finding.id)];
    names.extend(
        finding
            .location
            .iter()
            .map(|place| code(&place.to_string())),
    );
    names.extend(finding.accepted.iter().map(|_| "accepted".into()));
    names.extend(finding.is_in_base().then(|| "already in the base".into()));
    format!("{title} ({})", names.join(", "))
}

/// An item of a list. Being indented, none of the server's lines can pass for a heading or a verdict.
fn evidence(finding: &ReportedFinding) -> Vec<String> {
    let names = [finding.id.as_str()]
        .into_iter()
        .chain(finding.rule)
        .map(code);
    let title = format!(
        "- **{}** ({})",
        prose(finding.title.trim()),
        Vec::from_iter(names).join(", ")
    );
    let mut parts = Vec::new();
    parts.extend(
        finding
            .accepted
            .iter()
            .map(|reason| format!("Accepted: {}", prose(reason))),
    );
    if let Some(place) = &finding.location {
        let mark = finding.mark_of_place();
        parts.push(match finding.source_line() {
            Some((line, text)) => {
                let place = format!("{}:{line}", place.file);
                format!("At {}{mark}: {}", code(&place), code(text))
            }
            None => format!("At {}{mark}", code(&place.to_string())),
        });
    }
    parts.extend((finding.affected()).map(|tools| format!("Shown by {}", prose(&tools))));
    if let Some(reproduction) = finding.reproduction() {
        parts.push(format!("Smallest input, {}:", prose(&reproduction)));
        parts.push(block("json", &finding.step_lines.join("\n")));
    }
    parts.push(block(
        "text",
        &finding.evidence_text().replace('\t', "    "),
    ));
    parts.extend(finding.replay.as_deref().map(code));
    let body = parts
        .iter()
        .flat_map(|part| std::iter::once("").chain(part.lines()));
    let indented = body.map(|line| format!("  {line}").trim_end().to_owned());
    [String::new(), title].into_iter().chain(indented).collect()
}

fn throughput(report: &Report) -> Vec<String> {
    let (stats, latency) = (&report.stats, &report.stats.latency_ms);
    let mut lines = vec![
        format!("- Search: {}", stats.summary()),
        format!(
            "- Latency: median {} ms, 90% {} ms, 99% {} ms, longest {} ms",
            latency.p50, latency.p90, latency.p99, latency.max
        ),
        format!(
            "- Confirming and shrinking: {} requests in {:.1} s",
            stats.triage_requests, stats.triage_seconds
        ),
    ];
    lines.extend(
        report
            .campaign
            .iter()
            .map(|campaign| format!("- Layout: {}", campaign.summary())),
    );
    lines.extend(coverage(report));
    let rows = stats.tools.iter().map(|(name, tool)| {
        vec![
            code(name),
            tool.calls.to_string(),
            tool.succeeded.to_string(),
            tool.lines_reached().unwrap_or_default(),
        ]
    });
    if !stats.tools.is_empty() {
        lines.push(String::new());
        lines.extend(table(
            &["Tool", "Calls", "Succeeded", "Lines of its handler"],
            rows.collect(),
        ));
    }
    let errors = stats.tools.iter().flat_map(|(name, tool)| {
        let errors = tool.errors.iter();
        errors.map(|error| vec![code(name), code(&error.text), error.count.to_string()])
    });
    let errors: Vec<_> = errors.collect();
    if !errors.is_empty() {
        lines.push(String::new());
        lines.extend(table(&["Tool", "Error", "Count"], errors));
    }
    let endpoints = stats.tools.iter().flat_map(|(name, tool)| {
        (tool.upstream.iter()).map(|endpoint| vec![code(name), code(endpoint)])
    });
    let endpoints: Vec<_> = endpoints.collect();
    if !endpoints.is_empty() {
        lines.push(String::new());
        lines.extend(table(&["Tool", "Upstream call"], endpoints));
    }
    lines.extend(
        report
            .benchmark
            .iter()
            .flat_map(|figures| figures.markdown()),
    );
    lines
}

fn coverage(report: &Report) -> Vec<String> {
    let Some(coverage) = &report.coverage else {
        return Vec::new();
    };
    let mut lines = vec![format!(
        "- Coverage: {} {} (probe: {})",
        coverage.reached,
        prose(&coverage.unit),
        prose(&coverage.probe)
    )];
    let moments = course::milestones(&report.timeline);
    let moments: Vec<_> = moments
        .iter()
        .map(|(seconds, reached)| format!("{reached} at {seconds:.1} s"))
        .collect();
    lines.extend(
        (moments.len() > 1).then(|| format!("- Coverage over time: {}", moments.join(", "))),
    );
    let row = |file: &FileCoverage| {
        let reachable = file
            .reachable
            .map_or("unknown".into(), |count| count.to_string());
        vec![code(&file.path), file.reached.to_string(), reachable]
    };
    if !coverage.files.is_empty() {
        lines.push(String::new());
        lines.extend(table(
            &["Least reached file", "Reached", "Of"],
            coverage.files.iter().map(row).collect(),
        ));
    }
    lines
}
