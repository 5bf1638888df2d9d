//! Which properties were put to the test, and how each fared.

use serde::Serialize;

use crate::campaign::Outcome;
use crate::campaign::property_tally::PropertyTally;
use crate::finding::{Cause, Finding, Gap};
use crate::protocol::rules;
use crate::secrets::Redactor;
use crate::text::counted;

#[derive(Serialize)]
pub struct ReportedProperty {
    /// The user's name for it, or the id of its rule.
    pub name: String,
    /// Set for an inferred one.
    pub tool: Option<String>,
    pub result: PropertyResult,
    /// In how many it held.
    pub cases: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PropertyResult {
    Held,
    Broken,
    /// A case broke it, and no finding came of that.
    Unsettled,
    Untested,
}

impl std::fmt::Display for PropertyResult {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

fn result_of(tally: &PropertyTally, outcome: &Outcome) -> PropertyResult {
    let is_its = |finding: &Finding| {
        let (rule, cause) = (finding.violation.rule, &finding.violation.symptom().cause);
        let is_named = |name: &String| *cause == Cause::named(name);
        match &tally.tool {
            Some(tool) => {
                rule.id == tally.name && (is_named(tool) || finding.tools.0.contains_key(tool))
            }
            None => *rule == rules::OWN_PROPERTY_HOLDS && is_named(&tally.name),
        }
    };
    match () {
        () if outcome
            .findings
            .iter()
            .any(|it| it.has_reproduced() && is_its(it)) =>
        {
            PropertyResult::Broken
        }
        () if tally.broken > 0 => PropertyResult::Unsettled,
        () if tally.held > 0 => PropertyResult::Held,
        () => PropertyResult::Untested,
    }
}

pub fn all(outcome: &Outcome, redactor: &Redactor) -> Vec<ReportedProperty> {
    let reported = |tally: &PropertyTally| {
        let PropertyTally { name, tool, .. } = tally.masked(redactor);
        ReportedProperty {
            name,
            tool,
            result: result_of(tally, outcome),
            cases: tally.held,
        }
    };
    outcome.properties.values().map(reported).collect()
}

fn own(outcome: &Outcome) -> impl Iterator<Item = &PropertyTally> {
    outcome.properties.values().filter(|it| it.tool.is_none())
}

pub fn gaps(outcome: &Outcome) -> impl Iterator<Item = Gap> {
    own(outcome).filter_map(|tally| {
        let (name, result) = (tally.name.clone(), result_of(tally, outcome));
        Some(match (result, tally.mistake.clone()) {
            (PropertyResult::Untested, Some(mistake)) => Gap::PropertyUntested(name, mistake),
            (_, Some(mistake)) => Gap::PropertyMistaken(name, mistake),
            (PropertyResult::Untested, _) => {
                let reason = tally.obstacle.as_deref().unwrap_or("the run ended first");
                Gap::PropertyUntested(name, reason.into())
            }
            (PropertyResult::Unsettled, _) => Gap::PropertyUnsettled(name),
            _ => return None,
        })
    })
}

/// The name of one of the user's that has held in no case, though they have not ruled its tools out.
pub fn never_held(outcome: &Outcome) -> Option<&str> {
    let is_open = |it: &&PropertyTally| {
        it.held == 0 && !it.is_left_out && result_of(it, outcome) != PropertyResult::Broken
    };
    own(outcome).find(is_open).map(|tally| &*tally.name)
}

/// A row for each property and result: the name, the result, and the cases or the tools.
pub fn rows(all: &[ReportedProperty]) -> Vec<[String; 3]> {
    let mut rows = Vec::<[String; 3]>::new();
    for one in all {
        let (name, result) = (one.name.clone(), one.result.to_string());
        match (
            &one.tool,
            rows.iter_mut().find(|it| it[0] == name && it[1] == result),
        ) {
            (Some(tool), Some(row)) => row[2] += &format!(", {tool}"),
            (Some(tool), None) => rows.push([name, result, tool.clone()]),
            (None, _) => rows.push([
                name,
                result,
                format!("yours; held in {}", counted(one.cases, "case")),
            ]),
        }
    }
    rows
}
