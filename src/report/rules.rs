//! How each rule of the registry fared.

use serde::Serialize;

use super::checks::Checks;
use super::finding::ReportedFinding;
use super::note::ReportedNote;
use crate::campaign::Outcome;
use crate::finding::Gap;
use crate::protocol::rules::{self, Kind, Rule, Trait};

/// Ids of rules. Each rule is in one list.
#[derive(Default, Serialize)]
pub struct RuleResults {
    pub failed: Vec<&'static str>,
    /// Sent all its probes, and never broken.
    pub passed: Vec<&'static str>,
    /// Broken, but only in a way that is a note.
    pub noted: Vec<&'static str>,
    /// Never broken, in a run that ended with probes left to send.
    pub partly_tested: Vec<&'static str>,
    /// It applies, but nothing that the server did in this run could have broken it.
    pub not_tested: Vec<&'static str>,
    /// Of another revision, transport or capability.
    pub not_applicable: Vec<&'static str>,
}

impl RuleResults {
    pub fn new(
        outcome: &Outcome,
        checks: &Checks,
        findings: &[ReportedFinding],
        notes: &[ReportedNote],
    ) -> Self {
        let has_probes_left = |rule: &Rule| {
            let gap = match rule.kind {
                _ if rule.is(Trait::Inferred) => Gap::PropertiesLeft,
                Kind::Escape => Gap::CanariesLeft,
                _ => Gap::BoundariesLeft,
            };
            outcome.was_interrupted
                || checks.is_cut_short
                || outcome.gaps.contains(&gap)
                || outcome.gaps.contains(&Gap::AnswersLeft)
        };
        let is_in_doubt = |rule| {
            let mut all = outcome.findings.iter();
            all.any(|one| one.violation.rule == rule && !one.has_reproduced())
        };
        let mut results = Self::default();
        for rule in rules::all().filter(|rule| rule.kind != Kind::Parity) {
            let applies = outcome.catalogs.is_empty()
                || outcome
                    .catalogs
                    .iter()
                    .any(|catalog| rules::applies(rule, catalog));
            let list = match () {
                _ if findings.iter().any(|finding| finding.check() == rule.id) => {
                    &mut results.failed
                }
                _ if rule.kind == Kind::Breaking && outcome.comparison.is_none() => {
                    &mut results.not_applicable
                }
                _ if !applies => &mut results.not_applicable,
                _ if notes.iter().any(|note| note.check == rule.id) => &mut results.noted,
                _ if !outcome.tested.contains(rule.id) => &mut results.not_tested,
                _ if has_probes_left(rule) || is_in_doubt(rule) => &mut results.partly_tested,
                _ => &mut results.passed,
            };
            list.push(rule.id);
        }
        results
    }
}
