//! What is odd but lawful, as the report has it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::checks::Checks;
use super::finding::ReportedFinding;
use crate::campaign::Outcome;
use crate::campaign::outcome::Note;
use crate::finding::{Cause, Evidence};
use crate::protocol::rules::Rule;
use crate::secrets::Redactor;
use crate::text::counted;

#[derive(Serialize)]
pub struct ReportedNote {
    pub rule: Option<&'static str>,
    pub check: String,
    pub title: String,
    pub evidence: String,
    pub sightings: u64,
}

impl From<&ReportedFinding> for ReportedNote {
    fn from(finding: &ReportedFinding) -> Self {
        Self {
            rule: finding.rule,
            check: finding.check().into(),
            title: finding.title.clone(),
            evidence: finding.evidence_text(),
            sightings: finding.sightings,
        }
    }
}

/// Those of the campaign, then those of the release check.
pub fn all(outcome: &Outcome, checks: &Checks, redactor: &Redactor) -> Vec<ReportedNote> {
    let masked = |rule: &'static Rule, title: &str, evidence: &Evidence, sightings| ReportedNote {
        rule: rule.cited(),
        check: rule.id.into(),
        title: redactor.text(title),
        evidence: evidence.masked(redactor).to_string(),
        sightings,
    };
    let seen = alike_but_for_tool(outcome).into_iter().map(|group| {
        let (seen, others) = (&group[0].0.violation, &group[1..]);
        let (mut title, mut evidence) = (seen.title.clone(), seen.evidence.clone());
        if !others.is_empty() {
            title += &format!("; so too for {}", counted(others.len(), "more tool"));
            evidence.push(
                "also",
                Vec::from_iter(others.iter().flat_map(|(_, tool)| *tool)).join(", "),
            );
        }
        masked(
            seen.rule,
            &title,
            &evidence,
            group.iter().map(|(note, _)| note.sightings).sum(),
        )
    });
    let harmless = checks
        .mismatches
        .iter()
        .filter(|one| one.severity.is_none());
    seen.chain(harmless.map(|one| masked(one.rule, &one.title, &one.evidence, 1)))
        .collect()
}

/// The notes in groups, each with the tool that its cause names.
fn alike_but_for_tool(outcome: &Outcome) -> Vec<Vec<(&Note, Option<&str>)>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    // A short wait is a note, and a long one may have made a finding of it.
    let is_found =
        |symptom| (outcome.findings.iter()).any(|one| one.violation.symptom() == symptom);
    for (symptom, note) in outcome.notes.iter().filter(|note| !is_found(note.0)) {
        let mut words: Vec<_> = match &symptom.cause {
            Cause::Named(cause) => cause.split(' ').collect(),
            _ => Vec::new(),
        };
        let place = words
            .iter()
            .position(|word| outcome.tools.contains_key(*word));
        let tool = place.map(|place| words.remove(place));
        let alone = tool.is_none().then_some(symptom);
        groups
            .entry((&symptom.check, words, alone))
            .or_default()
            .push((note, tool));
    }
    groups.into_values().collect()
}
