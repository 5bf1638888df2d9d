//! A fault that has been through triage.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::affected_tools::AffectedTools;
use super::dialogue::Line;
use super::insight::Insight;
use super::origin::{Sdk, SourceLine};
use super::signature::Symptom;
use super::violation::Violation;
use crate::case::Case;
use crate::protocol::rules::Severity;
use crate::secrets::Redactor;

/// One fault, with a case that shows it.
#[derive(Clone, Debug)]
pub struct Finding {
    /// Stable across runs. Empty until triage has done with the case.
    pub id: String,
    /// The id that the first release gave it, if that is another. Baselines may have either.
    pub former_id: Option<String>,
    /// Those that other releases, or other tools with the same cause, gave it. A baseline may name these too.
    pub other_ids: BTreeSet<String>,
    pub tools: AffectedTools,
    /// Set by triage, for a fault that other tools may share though their symptoms differ.
    pub shared_cause: Option<SharedCause>,
    pub violation: Violation,
    /// Set if the fault is an SDK's, and it is known which.
    pub sdk: Option<Sdk>,
    pub case: Case,
    pub reproduced: Reproduced,
    /// What was said when its case last failed.
    pub dialogue: Vec<Line>,
    /// How often the search ran into it.
    pub sightings: u64,
    pub insight: Option<Insight>,
    /// The `--frame-limit` that the failure depends on.
    pub frame_limit: Option<usize>,
    /// A digest of the schemas of each tool that it calls.
    pub schemas: BTreeMap<String, String>,
    /// Its file, which a full disk may have kept from being written.
    pub reproducer: PathBuf,
    pub is_saved: bool,
    /// Whether the time for shrinking ran out.
    pub is_partly_shrunk: bool,
    /// Whether the version that the run compares with has it too.
    pub is_in_base: bool,
    /// For a break, the faults that its call shows too. A finding of one of them stands for it.
    pub causes: Vec<Symptom>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SharedCause {
    Line(SourceLine),
    /// With no probe to find its line, the requests to one API are taken to be built alike.
    Requests,
    /// The server keeps its paths in no folder.
    NoFolder,
    /// Nothing checks a call's arguments against the tool's schema.
    UncheckedArguments,
}

/// How often a case failed on a fresh server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reproduced {
    pub times: u32,
    pub of: u32,
}

impl Finding {
    pub fn new(violation: Violation, case: Case, reproduced: Reproduced) -> Self {
        let mut tools = AffectedTools::default();
        tools.add(&violation);
        Self {
            id: String::new(),
            former_id: None,
            other_ids: BTreeSet::new(),
            tools,
            shared_cause: None,
            violation,
            sdk: None,
            case,
            reproduced,
            dialogue: Vec::new(),
            sightings: 1,
            insight: None,
            frame_limit: None,
            schemas: BTreeMap::new(),
            reproducer: PathBuf::new(),
            is_saved: false,
            is_partly_shrunk: false,
            is_in_base: false,
            causes: Vec::new(),
        }
    }

    /// Its own first.
    pub fn ids(&self) -> impl Iterator<Item = &str> + Clone {
        let all = [&self.id].into_iter().chain(&self.former_id);
        all.chain(&self.other_ids).map(String::as_str)
    }

    /// Takes in another finding of the same cause.
    pub fn absorb(&mut self, other: &Self) {
        let new: Vec<_> = other
            .ids()
            .filter(|id| self.ids().all(|own| own != *id))
            .collect();
        self.other_ids.extend(new.into_iter().map(String::from));
        self.tools.merge(&other.tools);
        self.sightings += other.sightings;
    }

    pub fn severity(&self) -> Severity {
        self.violation.severity.unwrap_or(Severity::Low)
    }

    /// Whether it has ever failed on a fresh server.
    pub fn has_reproduced(&self) -> bool {
        self.reproduced.times > 0
    }

    /// For output. Nothing is judged or compared in this form.
    pub fn masked(&self, redactor: &Redactor) -> Self {
        Self {
            violation: self.violation.masked(redactor),
            tools: self.tools.masked(redactor),
            case: redactor.case(self.case.clone()),
            dialogue: self
                .dialogue
                .iter()
                .map(|line| line.masked(redactor))
                .collect(),
            insight: self
                .insight
                .as_ref()
                .map(|insight| insight.masked(redactor)),
            ..self.clone()
        }
    }
}

impl Reproduced {
    /// How many plays it takes to see the failure again with a chance of 99.9%, within reason.
    pub fn tries_needed(self) -> u32 {
        match self {
            Self { times, of } if times >= of => 1,
            Self { times: 0, .. } => 3,
            Self { times, of } => {
                // A rate from a few plays may be well above the true one.
                let rate = f64::from(times) / f64::from(of) * 0.7;
                (0.001_f64.ln() / (1.0 - rate).ln()).ceil().min(80.0) as u32
            }
        }
    }
}
