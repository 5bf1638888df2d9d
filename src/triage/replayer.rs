//! A server at hand for the verbs that work on saved reproducers.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use super::investigation::Investigation;
use super::past::{self, Past};
use super::{explain, identity, replay};
use crate::case::transcript::Transcript;
use crate::check::Era;
use crate::corpus::Reproducer;
use crate::error::RunError;
use crate::exec::survey::{self, Opening};
use crate::exec::{Executor, ServerExecutor};
use crate::finding::dialogue::{self, Line};
use crate::finding::insight::Insight;
use crate::finding::{Finding, Reproduced, Violation};
use crate::interrupt::Interrupt;
use crate::protocol::catalog::Catalog;
use crate::protocol::revision::Revision;
use crate::protocol::rules::Kind;
use crate::secrets::Redactor;
use crate::settings::Settings;

/// What playing a reproducer showed.
pub enum Replayed {
    /// The recorded failure happened, or the server crashed or hung in another way.
    Fails {
        violation: Box<Violation>,
        is_recorded: bool,
    },
    /// These other things were seen.
    Passes(Vec<Violation>),
    /// It did not fail, which says nothing, for this reason.
    Stale(String),
    /// It was not played, for this reason.
    Skipped(String),
}

impl Replayed {
    /// For output.
    pub fn masked(&self, redactor: &Redactor) -> Self {
        match self {
            Self::Fails {
                violation,
                is_recorded,
            } => Self::Fails {
                violation: violation.masked(redactor).into(),
                is_recorded: *is_recorded,
            },
            Self::Passes(others) => {
                Self::Passes(others.iter().map(|one| one.masked(redactor)).collect())
            }
            Self::Stale(reason) => Self::Stale(redactor.text(reason)),
            Self::Skipped(reason) => Self::Skipped(redactor.text(reason)),
        }
    }
}

pub struct Replayer {
    executor: ServerExecutor,
    settings: Settings,
    interrupt: Interrupt,
    eras: HashMap<Revision, Era>,
}

impl Replayer {
    pub fn new(mut settings: Settings, interrupt: Interrupt) -> Result<Self, RunError> {
        settings.follows_coverage = false;
        Ok(Self {
            executor: ServerExecutor::new(&settings, interrupt.clone())?,
            settings,
            interrupt,
            eras: HashMap::new(),
        })
    }

    pub fn redactor(&self) -> Redactor {
        self.settings.redactor()
    }

    pub fn replay(&mut self, reproducer: &Reproducer) -> Result<Replayed, RunError> {
        let (executor, settings, era) = self.prepare(reproducer.case.revision)?;
        if let Some(objection) = replay::objection(reproducer, settings, era) {
            return Ok(Replayed::Skipped(objection));
        }
        let (trial, _) = replay::afresh(executor, settings, era, reproducer)?;
        if let Some(reason) = replay::blindness(&trial, reproducer, settings) {
            return Ok(Replayed::Skipped(reason));
        }
        Ok(match replay::failure(&trial, reproducer, settings) {
            Some(violation) => Replayed::Fails {
                is_recorded: replay::recorded_failure(&trial, reproducer, settings).is_some(),
                violation: violation.clone().into(),
            },
            None => match past::change_since(reproducer, &era.oracle.catalog) {
                Some(change) => Replayed::Stale(change),
                None => Replayed::Passes(trial.judgement.faults().cloned().collect()),
            },
        })
    }

    /// The ids that a baseline may know the recorded finding by, which has just shown as `violation`.
    pub fn other_ids(&self, reproducer: &Reproducer, violation: &Violation) -> Vec<String> {
        let known = reproducer
            .finding
            .as_ref()
            .zip(self.eras.get(&reproducer.case.revision));
        let Some((recorded, era)) = known else {
            return Vec::new();
        };
        let mut finding = Finding::new(
            violation.clone(),
            reproducer.case.clone(),
            recorded.reproduced,
        );
        identity::name_as_recorded(&mut finding, recorded, era, &self.redactor());
        finding.ids().map(String::from).collect()
    }

    /// The reproducer with its case shrunk for `violation`, which a replay of it has just shown.
    pub fn minimize(
        &mut self,
        reproducer: &Reproducer,
        violation: Violation,
    ) -> Result<Reproducer, RunError> {
        let (executor, settings, era) = self.prepare(reproducer.case.revision)?;
        let recorded = reproducer.finding.as_ref();
        let recorded = recorded.filter(|recorded| recorded.symptom.fits(violation.symptom()));
        let reproduced = recorded.map_or(Reproduced { times: 1, of: 1 }, |recorded| {
            recorded.reproduced
        });
        let era = replay::era_for(era, reproducer);
        let mut investigation =
            Investigation::new(executor, settings, &era, &violation, Duration::ZERO);
        // It was asked for, so a low one gets all the time too.
        investigation.allowance = settings.shrink_time;
        investigation.deadline = Instant::now() + settings.shrink_time;
        let mut small =
            investigation.minimize(Finding::new(violation, reproducer.case.clone(), reproduced))?;
        investigation.identify(&mut small);
        // Baselines and bug reports know the finding by the id that it was saved under.
        small.id = recorded.map_or(small.id, |recorded| recorded.id.clone());
        Ok(Reproducer::of(&small, &settings.redactor()))
    }

    /// Nothing, unless the recorded failure happens.
    pub fn witness<T>(
        &mut self,
        reproducer: &Reproducer,
        look: impl FnOnce(&Transcript, &Violation) -> T,
    ) -> Result<Option<T>, RunError> {
        let (executor, settings, era) = self.prepare(reproducer.case.revision)?;
        if era.objection(&reproducer.case).is_some() {
            return Ok(None);
        }
        let (trial, _) = replay::afresh(executor, settings, era, reproducer)?;
        let failure = replay::recorded_failure(&trial, reproducer, settings);
        Ok(failure.map(|violation| look(trial.transcript(), violation)))
    }

    /// The exchange, and which parts of the input matter, if the recorded failure still happens.
    pub fn explain(
        &mut self,
        reproducer: &Reproducer,
        deadline: Instant,
    ) -> Result<Option<(Vec<Line>, Insight)>, RunError> {
        let look = |transcript: &Transcript, seen: &Violation| {
            (dialogue::of(transcript), seen.symptom().clone())
        };
        let Some((said, symptom)) = self.witness(reproducer, look)? else {
            return Ok(None);
        };
        let (executor, settings, era) = self.prepare(reproducer.case.revision)?;
        let insight = explain::examine(executor, settings, era, (reproducer, &symptom), deadline)?;
        Ok(Some((said, insight)))
    }

    /// Adds to each finding which parts of its input matter, as far as the time goes.
    pub fn explain_all(&mut self, findings: &mut [Finding], deadline: Instant) {
        let wait = self.settings.timing.reply + self.settings.timing.patient().patience;
        // The least that one play takes, beyond a start of the server.
        let cost = |finding: &Finding| match finding.violation.kind {
            Kind::Hang | Kind::Resource => wait,
            _ => Duration::ZERO,
        };
        let mut findings: Vec<_> = findings
            .iter_mut()
            // With no base at hand, nothing says which part of a break matters.
            .filter(|one| one.has_reproduced() && one.violation.kind != Kind::Breaking)
            .collect();
        findings.sort_by_key(|finding| {
            (
                cost(finding),
                Reverse(finding.severity()),
                finding.case.size(),
            )
        });
        for finding in findings {
            if Instant::now() + cost(finding) * 4 > deadline {
                break;
            }
            match self.explain(&Reproducer::of(finding, &Redactor::default()), deadline) {
                Ok(explained) => finding.insight = explained.map(|(_, insight)| insight),
                Err(_) => break,
            }
        }
    }

    pub fn catalog(&mut self, revision: Revision) -> Result<Catalog, RunError> {
        Ok(self.prepare(revision)?.2.oracle.catalog.clone())
    }

    /// How the reproducer stands against the tools that the server lists now.
    pub fn past_of(
        &mut self,
        path: &Path,
        reproducer: &Reproducer,
    ) -> Result<Option<Past>, RunError> {
        Ok(Past::of(
            path,
            reproducer,
            &self.prepare(reproducer.case.revision)?.2.oracle.catalog,
        ))
    }

    /// Reads the server's lists in `revision`, once: its schemas may have changed since the case was saved.
    fn prepare(
        &mut self,
        revision: Revision,
    ) -> Result<(&mut ServerExecutor, &Settings, &Era), RunError> {
        if !self.eras.contains_key(&revision) {
            let mut open =
                |revision| survey::open(&mut self.executor, self.settings.timing, revision);
            let dual_era = revision.is_stateless()
                && matches!(open(Revision::NEWEST_HANDSHAKE)?, Opening::Open(..));
            let catalog = match open(revision)? {
                Opening::Open(catalog, _) => Catalog {
                    dual_era,
                    ..*catalog
                },
                Opening::Failed(refusal) => return Err(RunError::NoSession(refusal)),
            };
            self.executor.release();
            self.eras
                .insert(revision, Era::new(catalog, &self.settings, &self.interrupt));
        }
        Ok((&mut self.executor, &self.settings, &self.eras[&revision]))
    }
}
