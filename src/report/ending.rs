//! The end of a run, on one screen: the verdict, what it rests on, and the user's findings.

use std::path::Path;

use console::{Term, style, truncate_str};

use super::finding::ReportedFinding;
use super::model::Report;
use super::terminal::{say, say_indented, styled};
use super::verdict::Verdict;
use crate::text::{counted, one_line};

/// Rows and columns of a log, which has no size of its own.
const LOG_SIZE: (u16, u16) = (48, 160);
const SMALLEST_SIZE: (u16, u16) = (24, 60);
/// For the next prompt, and for a last word of the verb.
const SPARE_ROWS: usize = 2;
const SHOWN_GAPS: usize = 3;
const SHOWN_STEPS: usize = 2;

pub fn print(report: &Report, out: &Path) {
    print_failed_commands(report);
    let (rows, columns) = Term::stdout().size_checked().unwrap_or(LOG_SIZE);
    let rows = usize::from(rows.max(SMALLEST_SIZE.0));
    let columns = usize::from(columns.max(SMALLEST_SIZE.1));
    let (head, foot) = (head(report), foot(report, out, columns));
    let taken = head.iter().chain(&foot).map(|line| {
        let width = console::measure_text_width(line);
        width.div_ceil(columns).max(1)
    });
    let room = rows.saturating_sub(taken.sum::<usize>() + SPARE_ROWS);
    let findings = findings(report.findings_apart().0, room, columns);
    head.into_iter().chain(findings).chain(foot).for_each(say);
}

/// Word for word, since they are the run's whole result.
fn print_failed_commands(report: &Report) {
    if let Some(output) = &report.session.start_output {
        say("\nThe server wrote:");
        say_indented(output);
    }
    let advice = report.session.start_advice.iter();
    advice.for_each(|advice| say(one_line(advice)));
    for run in report.commands.iter().filter(|run| run.failed) {
        say(one_line(&format!("{}: {}", run.command, run.result)));
        say_indented(&run.output);
    }
}

fn head(report: &Report) -> Vec<String> {
    let headline = style(report.headline());
    let verdict = match report.verdict {
        Verdict::Pass => headline.green(),
        Verdict::Fail if !report.passes_by_gate() => headline.red(),
        Verdict::Caveats | Verdict::Fail => headline.yellow(),
    };
    let verdict = format!("{}: {}", verdict.bold(), one_line(&report.short_reason));
    let mut lines = vec![String::new(), verdict];
    if !report.revisions.is_empty() {
        lines.push(format!("It rests on {}", report.basis));
    }
    lines.extend(report.gate_remarks().iter().map(|remark| one_line(remark)));
    lines
}

/// The worst are shown in full, as far as `room` goes. The next get a line each, and the rest a count.
fn findings(all: &[ReportedFinding], room: usize, columns: usize) -> Vec<String> {
    let mut all: Vec<_> = all.iter().collect();
    all.sort_by_key(|finding| finding.excuse().is_some());
    let mut lines = Vec::from_iter((!all.is_empty()).then(String::new));
    let mut is_short = false;
    for (index, finding) in all.iter().enumerate() {
        let (left, details) = (all.len() - index, details(finding, columns));
        if index > 0 && left > 1 && lines.len() + 2 > room {
            lines.push(format!("and {left} more, in the report"));
            break;
        }
        lines.push(heading(finding, columns));
        // Up to a third of the room is kept for the headings to come.
        is_short |= index > 0 && lines.len() + details.len() + (left - 1).min(room / 3) > room;
        lines.extend(details.into_iter().filter(|_| !is_short));
    }
    lines
}

fn heading(finding: &ReportedFinding, columns: usize) -> String {
    let reproduced = finding.reproduced.map(|count| (count.times, count.of));
    let doubt = match reproduced {
        _ if finding.accepted.is_some() => ", accepted".into(),
        _ if finding.is_in_base() => ", already in the base".into(),
        Some((times, of)) if times < of => format!(", {times} of {of} times"),
        _ => String::new(),
    };
    let aside = one_line(&format!("({}{doubt})", finding.id));
    let room = columns.saturating_sub(finding.severity.to_string().len() + aside.len() + 2);
    let title = style(fitted(&finding.title, room.max(1))).bold();
    format!("{} {title} {aside}", styled(finding.severity).bold())
}

fn details(finding: &ReportedFinding, columns: usize) -> Vec<String> {
    if finding.excuse().is_some() {
        return Vec::new();
    }
    let place = finding.location.as_ref().map(|place| {
        // A long path must not push the line of source off the screen.
        let name = Path::new(&place.file)
            .file_name()
            .filter(|_| place.file.len() > columns / 3);
        let file = name.map_or(place.file.as_str().into(), |name| name.to_string_lossy());
        let mark = finding.mark_of_place();
        match finding.source_line() {
            Some((line, source)) => format!("{file}:{line}{mark}: {source}"),
            None => format!("{file}:{}{mark}", place.line),
        }
    });
    // What was expected and what came says more than the expression.
    let steps = Vec::from_iter(finding.sent_lines().cloned());
    let has_claim = steps.len() < finding.step_lines.len();
    let mut shown = steps[steps.len().saturating_sub(SHOWN_STEPS)..].to_vec();
    if steps.len() > SHOWN_STEPS {
        shown[0].insert_str(0, "… ");
    } else if steps.is_empty() {
        shown.extend(
            finding
                .evidence_text()
                .lines()
                .take(SHOWN_STEPS)
                .map(String::from),
        );
    }
    let evidence = finding.evidence_text();
    let is_outcome = |line: &&str| {
        ["expected:", "the base:", "but "]
            .iter()
            .any(|it| line.starts_with(it))
    };
    let outcome = evidence.lines().filter(is_outcome).filter(|_| has_claim);
    shown.extend(outcome.map(String::from));
    let affected = finding.affected().map(|tools| format!("shown by {tools}"));
    let lines = place.into_iter().chain(shown).chain(affected);
    lines
        .map(|line| format!("    {}", fitted(&line, columns - 4)))
        .collect()
}

fn foot(report: &Report, out: &Path, columns: usize) -> Vec<String> {
    let mut lines = vec![String::new()];
    if !report.revisions.is_empty() {
        let gaps = &report.own_gaps;
        lines.extend((!gaps.is_empty()).then(|| style("Missing evidence").bold().to_string()));
        let shown = gaps.iter().take(SHOWN_GAPS);
        lines.extend(shown.map(|gap| format!("  - {}", fitted(gap, 2 * columns - 4))));
        lines.extend(counts(report));
        let (revisions, figures) = (report.revisions.join(" and "), report.stats.summary());
        lines.push(format!("{figures}; {revisions}; seed {}", report.seed));
    }
    let path = one_line(&out.join("report.md").to_string_lossy());
    lines.push(format!("Report: {path}, and report.html beside it"));
    if report
        .findings
        .iter()
        .any(|finding| finding.reproducer.is_some())
    {
        lines.push("One finding in full: shakedown triage show ID".into());
    }
    lines
}

/// What only the report lists.
fn counts(report: &Report) -> Option<String> {
    let mut parts = Vec::new();
    if let all @ [worst, ..] = report.findings_apart().1 {
        let (count, sdk) = (counted(all.len(), "finding"), worst.faulty_sdk()?);
        parts.push(format!("{count} in {sdk} ({} at worst)", worst.severity));
    }
    let clients = report
        .clients
        .as_ref()
        .map_or(0, |all| all.count_with_losses());
    let others = [
        (
            report.own_gaps.len().saturating_sub(SHOWN_GAPS),
            "more gap",
            "",
        ),
        (
            report.comparison.as_ref().map_or(0, |it| it.changes.len()),
            "other change",
            "",
        ),
        (report.notes.len(), "note", ""),
        (clients, "client", " that would lose something"),
    ];
    let present = others.into_iter().filter(|(count, ..)| *count > 0);
    parts.extend(present.map(|(count, noun, rest)| counted(count, noun) + rest));
    (!parts.is_empty()).then(|| one_line(&format!("Also in the report: {}", parts.join("; "))))
}

fn fitted(text: &str, columns: usize) -> String {
    truncate_str(&one_line(text), columns, "…").into_owned()
}
