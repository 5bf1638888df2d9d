//! Which findings fail the job. A baseline and a threshold change the exit status, never the verdict.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::checks::Checks;
use super::finding::ReportedFinding;
use super::note::ReportedNote;
use super::standing::Status;
use crate::campaign::Outcome;
use crate::finding::Gap;
use crate::protocol::rules::{Kind, Severity};
use crate::text::counted;

#[derive(Clone, Serialize)]
pub struct Gate {
    /// The least severity that fails.
    pub fail_on: Severity,
    /// The least share of the tools that must work. Unlike the rest, it also decides the verdict.
    pub min_working: Percent,
    /// As the demo does, whose job is to fail.
    #[serde(skip)]
    pub expects_findings: bool,
    pub baseline: Option<String>,
    #[serde(skip)]
    pub accepted: Vec<Accepted>,
    /// Accepted findings that this run could have shown, and did not.
    pub gone: Vec<Accepted>,
    /// These do change the verdict, so the report lists them.
    pub overrides: Vec<Override>,
}

/// An entry of the baseline.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Accepted {
    pub id: String,
    pub reason: Reason,
}

#[derive(Clone, Serialize)]
pub struct Override {
    pub check: &'static str,
    /// None turns the rule's findings into notes.
    pub severity: Option<Severity>,
    pub reason: Reason,
}

/// Written as `50%`.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub struct Percent(usize);

impl TryFrom<String> for Percent {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let number = text
            .strip_suffix('%')
            .and_then(|number| number.trim().parse().ok());
        let share = number.filter(|number| *number <= 100);
        share
            .map(Self)
            .ok_or("this is no share; write one from 0% to 100%, such as 50%")
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}%", self.0)
    }
}

/// Why an exception was made. It is never blank.
#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub struct Reason(pub String);

impl TryFrom<String> for Reason {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.trim() {
            "" => Err("the reason is blank; say why, for whoever reads this next"),
            reason => Ok(Self(reason.into())),
        }
    }
}

impl Default for Gate {
    fn default() -> Self {
        Self {
            fail_on: Self::DEFAULT_FAIL_ON,
            min_working: Self::DEFAULT_MIN_WORKING,
            expects_findings: false,
            baseline: None,
            accepted: Vec::new(),
            gone: Vec::new(),
            overrides: Vec::new(),
        }
    }
}

impl Gate {
    pub const DEFAULT_FAIL_ON: Severity = Severity::Medium;
    pub const DEFAULT_MIN_WORKING: Percent = Percent(50);

    fn severity(&self, check: &str, usual: Severity) -> Option<Severity> {
        let changed = self.overrides.iter().find(|changed| changed.check == check);
        changed.map_or(Some(usual), |changed| changed.severity)
    }

    fn reason_for<'a>(&self, mut ids: impl Iterator<Item = &'a str>) -> Option<&Reason> {
        let entry = ids.find_map(|id| self.accepted.iter().find(|entry| entry.id == id));
        Some(&entry?.reason)
    }

    /// `ids` are all that a baseline may know the finding by.
    pub fn fails<'a>(
        &self,
        ids: impl Iterator<Item = &'a str>,
        check: &str,
        usual: Severity,
    ) -> bool {
        self.reason_for(ids).is_none() && self.severity(check, usual) >= Some(self.fail_on)
    }

    /// Whether so many working tools are too small a part of `all`.
    pub(super) fn is_too_few(&self, working: usize, all: usize) -> bool {
        ((working * 100).checked_div(all)).is_some_and(|share| share < self.min_working.0)
    }

    /// Marks each finding, and moves those of rules that are overridden to notes.
    pub(super) fn apply(&self, findings: &mut Vec<ReportedFinding>, notes: &mut Vec<ReportedNote>) {
        findings.retain_mut(|finding| {
            finding.fails_gate = !finding.is_in_base()
                && self.fails(finding.ids(), finding.check(), finding.severity);
            finding.accepted = self
                .reason_for(finding.ids())
                .map(|reason| reason.0.clone());
            let severity = self.severity(finding.check(), finding.severity);
            match severity {
                Some(severity) => finding.severity = severity,
                None => notes.push(ReportedNote::from(&*finding)),
            }
            severity.is_some()
        });
    }

    /// An entry is gone if its reproducer passes. With none, the run must have tried all that could show it.
    pub(super) fn note_what_is_gone(
        &mut self,
        findings: &[ReportedFinding],
        absent: &[ReportedFinding],
        outcome: &Outcome,
        checks: &Checks,
    ) {
        let is_faulty = |name: &String| findings.iter().any(|one| one.tools.contains(name));
        let is_untried = |gap: &Gap| gap.is_work_left() || matches!(gap, Gap::NotReplayed { .. });
        let has_searched_all = checks.release.is_none()
            && (outcome.tools.iter()).all(|(name, tool)| tool.is_working() || is_faulty(name))
            && !outcome.gaps.iter().any(is_untried);
        let hides_mismatches =
            |gap: &Gap| matches!(gap, Gap::Release(gap) if gap.hides_mismatches());
        let has_compared_all =
            checks.release.is_some() && !checks.gaps.iter().any(hides_mismatches);
        let is_gone =
            |Accepted { id, .. }: &&Accepted| match absent.iter().find(|one| one.id == *id) {
                _ if findings.iter().any(|finding| finding.has_id(id)) => false,
                Some(replayed) => matches!(replayed.status, Status::Fixed | Status::Stale),
                None if id.starts_with(&format!("{}-", Kind::Parity)) => has_compared_all,
                None => has_searched_all,
            };
        self.gone = self.accepted.iter().filter(is_gone).cloned().collect();
    }

    pub(super) fn remarks(&self, findings: &[ReportedFinding]) -> Vec<String> {
        let mut remarks = Vec::new();
        let count = |is_counted: fn(&ReportedFinding) -> bool| {
            findings
                .iter()
                .filter(|finding| is_counted(finding))
                .count()
        };
        if self.baseline.is_some() || self.fail_on != Self::DEFAULT_FAIL_ON {
            let accepted = count(|finding| finding.accepted.is_some());
            let baseline = self
                .baseline
                .iter()
                .map(|file| format!("; {accepted} accepted in {file}"));
            remarks.push(format!(
                "Gate: {} of severity {} or more{}",
                counted(count(|finding| finding.fails_gate), "new finding"),
                self.fail_on,
                baseline.collect::<String>()
            ));
        }
        remarks.extend(self.gone.iter().map(|Accepted { id, reason }| {
            format!("Accepted finding {id} is gone from this run; if it is fixed, take it out of the baseline ({})", reason.0)
        }));
        remarks.extend(self.overrides.iter().map(
            |Override {
                 check,
                 severity,
                 reason,
             }| {
                let severity = severity.map_or("a note".into(), |severity| severity.to_string());
                format!("Rule {check} counts as {severity}: {}", reason.0)
            },
        ));
        remarks
    }
}
