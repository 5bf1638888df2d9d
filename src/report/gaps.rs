//! Missing evidence: what did not run is listed, never passed.

use std::cmp::Reverse;

use serde_json::Value;

use super::checks::Checks;
use crate::campaign::Outcome;
use crate::campaign::outcome::ToolTally;
use crate::campaign::tool_errors::without_input;
use crate::finding::Gap;

/// Past this many, tools with no successful call are only counted.
const MOST_TOOLS_NAMED: usize = 200;

pub fn of(outcome: &Outcome, checks: &Checks) -> Vec<Gap> {
    let mut gaps = checks.gaps.clone();
    gaps.extend(outcome.refusal.is_some().then_some(Gap::NoSession));
    gaps.extend(outcome.was_interrupted.then_some(Gap::Interrupted));
    let unconfirmed = outcome.findings.iter().filter(|one| !one.has_reproduced());
    gaps.extend(unconfirmed.map(|sighting| Gap::Unconfirmed {
        title: sighting.violation.title.clone(),
        id: sighting.id.clone(),
        tries: sighting.reproduced.of,
    }));
    gaps.extend(super::properties::gaps(outcome));
    gaps.extend(outcome.comparison.iter().flat_map(super::comparison::gaps));
    let (undescribed, others): (Vec<_>, Vec<_>) =
        (outcome.tools.iter()).partition(|(_, tally)| tally.upstream.has_had_only_failures());
    let names: Vec<_> = undescribed
        .into_iter()
        .map(|(name, _)| name.clone())
        .collect();
    gaps.extend((!names.is_empty()).then_some(Gap::UpstreamUndescribed(names)));
    let mut idle = others.into_iter().filter(|(_, tally)| !tally.is_working());
    let mut groups: Vec<(Idleness, Vec<_>)> = Vec::new();
    for (tool, tally) in idle.by_ref().take(MOST_TOOLS_NAMED) {
        let cause = Idleness::of(tool, tally);
        match groups.iter_mut().find(|(known, _)| *known == cause) {
            Some((_, members)) => members.push((tool, tally)),
            None => groups.push((cause, vec![(tool, tally)])),
        }
    }
    groups.sort_by_key(|(_, members)| Reverse(members.len()));
    gaps.extend(
        groups
            .into_iter()
            .map(|(cause, members)| cause.gap(&members)),
    );
    if let more @ 1.. = idle.count() {
        gaps.push(Gap::MoreIdleTools(more));
    }
    gaps.extend(outcome.gaps.iter().cloned());
    // What decides the verdict comes first. The user knows of the last, which must not crowd out the rest.
    gaps.sort_by_key(|gap| match gap {
        Gap::Unconfirmed { .. }
        | Gap::DifferencesUnsettled(_)
        | Gap::EndedEarly { .. }
        | Gap::PropertyUntested(..) => 0,
        Gap::ToolsLeftOut { .. } => 2,
        _ if gap.is_work_left() => 3,
        Gap::ShellTextWithheld => 4,
        _ => 1,
    });
    if checks.release.is_none() {
        gaps.extend([Gap::ParityNotChecked, Gap::InstallNotChecked]);
    }
    gaps
}

/// Nothing for one that works.
pub fn of_tool(name: &String, tally: &ToolTally) -> Option<Gap> {
    match () {
        () if tally.upstream.has_had_only_failures() => {
            Some(Gap::UpstreamUndescribed(vec![name.clone()]))
        }
        () if tally.is_working() => None,
        () => Some(Idleness::of(name, tally).gap(&[(name, tally)])),
    }
}

/// Why a tool had no successful call. Tools with the same cause are one entry.
#[derive(PartialEq)]
enum Idleness {
    LeftOut(String),
    /// The answer, less the tool's name and what it was sent.
    Refused(String),
    NotRepeated,
    NotReached,
}

impl Idleness {
    fn of(tool: &str, tally: &ToolTally) -> Self {
        match (&tally.left_out, answer_of(tally)) {
            (Some(reason), _) => Self::LeftOut(reason.clone()),
            _ if tally.succeeded > 0 => Self::NotRepeated,
            (_, Some(answer)) => {
                let sent = tally
                    .closest_call
                    .as_ref()
                    .map_or(&Value::Null, |call| &call.arguments);
                Self::Refused(without_input(&answer.replacen(tool, "", 1), sent))
            }
            _ => Self::NotReached,
        }
    }

    fn gap(self, members: &[(&String, &ToolTally)]) -> Gap {
        let tools = members.iter().map(|(tool, _)| tool.to_string()).collect();
        match self {
            Self::LeftOut(reason) => Gap::ToolsLeftOut { tools, reason },
            Self::NotRepeated => Gap::ToolsNotRepeated(tools),
            Self::NotReached => Gap::ToolsNotReached(tools),
            Self::Refused(_) => {
                let (first, tally) = members[0];
                let closest = tally.closest_call.as_ref();
                Gap::ToolsNeverSucceeded {
                    tools,
                    calls: members.iter().map(|(_, tally)| tally.calls).sum(),
                    answer: answer_of(tally).cloned().unwrap_or_default(),
                    refused: closest.map(|call| call.refused.clone()).unwrap_or_default(),
                    example: closest.and_then(|call| example_line(first, &call.arguments)),
                }
            }
        }
    }
}

/// To the call that got furthest. Nothing if no valid call was made.
fn answer_of(tally: &ToolTally) -> Option<&String> {
    let first = tally.first_refusal.as_ref()?;
    Some(
        tally
            .closest_call
            .as_ref()
            .map_or(first, |call| &call.answer),
    )
}

/// Nothing for arguments that TOML cannot hold, such as a null.
fn example_line(tool: &str, arguments: &Value) -> Option<String> {
    let inline = toml::Value::try_from(serde_json::json!({ tool: [arguments] })).ok()?;
    let inline = inline.to_string();
    Some(inline.strip_prefix("{ ")?.strip_suffix(" }")?.into())
}
