//! What a comparison with a base adds to a report.

use std::collections::BTreeSet;

use super::finding::ReportedFinding;
use super::markup::{code, prose, table};
use super::model::Report;
use super::standing::Status;
use super::unreached::ranges;
use crate::campaign::comparison::Comparison;
use crate::finding::Gap;
use crate::protocol::rules::Kind;
use crate::text::{clip, counted};

const LONGEST_LINE: usize = 400;

pub fn gaps(comparison: &Comparison) -> Vec<Gap> {
    let (unsettled, uncompared) = (
        Vec::from_iter(comparison.unsettled.iter().cloned()),
        comparison.uncompared(),
    );
    let lines = comparison
        .unreached
        .iter()
        .flatten()
        .map(|it| it.1.len())
        .sum();
    let files = comparison.unloaded.len();
    let all = [
        (!unsettled.is_empty()).then_some(Gap::DifferencesUnsettled(unsettled)),
        (!uncompared.is_empty()).then_some(Gap::ToolsNotCompared(uncompared)),
        (lines + files > 0).then_some(Gap::ChangeNotReached(lines, files)),
    ];
    all.into_iter().flatten().collect()
}

/// Those that this change has brought in.
pub fn breaks(report: &Report) -> impl Iterator<Item = &ReportedFinding> {
    (report.findings.iter()).filter(|it| it.kind == Kind::Breaking && it.in_base == Some(false))
}

/// In one sentence.
pub fn remark(comparison: &Comparison, report: &Report) -> String {
    let count = |in_base| {
        report
            .findings
            .iter()
            .filter(|it| it.in_base == Some(in_base))
            .count()
    };
    let (breaks, tools) = (breaks(report).count(), comparison.calls.len());
    format!(
        "Against {}: {}, {} brought in by this change, {} already in the base; {} compared, of {} of {}",
        comparison.base,
        counted(breaks, "break"),
        counted(count(false) - breaks, "other finding"),
        count(true),
        counted(comparison.calls.values().sum::<u64>(), "call"),
        tools - comparison.uncompared().len(),
        counted(tools, "tool"),
    )
}

/// What became of the changed code, and of the reproducers that it has outdated.
pub fn sentences(comparison: &Comparison, report: &Report) -> Vec<String> {
    let names = |all: &BTreeSet<String>| Vec::from_iter(all.iter().cloned()).join(", ");
    let mut all = Vec::new();
    if !comparison.focus.is_empty() {
        all.push(format!(
            "Most of the budget went to the changed tools: {}",
            names(&comparison.focus)
        ));
    }
    for (file, lines) in comparison.unreached.iter().flatten() {
        all.push(format!(
            "Changed, and never reached: {file}:{}",
            ranges(lines.iter().copied())
        ));
    }
    if !comparison.unloaded.is_empty() {
        all.push(format!(
            "Changed, and never loaded: {}",
            names(&comparison.unloaded)
        ));
    }
    for stale in report.absent.iter().filter(|it| it.status == Status::Stale) {
        let reason = stale.remark.as_deref().unwrap_or_default();
        all.push(format!(
            "The reproducer of {} is stale, so update or delete it: {reason}",
            stale.id
        ));
    }
    all
}

/// With at most so many lines in each part.
pub fn markdown(comparison: &Comparison, report: &Report, most: usize) -> Vec<String> {
    let all = sentences(comparison, report);
    let mut lines = Vec::from_iter((!all.is_empty()).then(String::new));
    lines.extend(
        all.iter()
            .take(most)
            .map(|it| format!("- {}", prose(&clip(it, LONGEST_LINE)))),
    );
    if !comparison.changes.is_empty() {
        let rows = comparison.changes.iter().take(most).map(|it| {
            let call = it.call.as_deref().map(code).unwrap_or_default();
            vec![
                code(&it.subject),
                prose(&it.part),
                code(&it.before),
                code(&it.now),
                call,
            ]
        });
        let lead = format!(
            "{}, which fail no job:",
            counted(comparison.changes.len(), "other change")
        );
        lines.extend([String::new(), lead, String::new()]);
        lines.extend(table(
            &["Of", "What", "The base", "Now", "Shown by"],
            rows.collect(),
        ));
    }
    lines
}
