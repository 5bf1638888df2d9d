//! The version that a run compares with, and whether a fault is in that too.

use super::{identity, replay};
use crate::check::Era;
use crate::corpus::Reproducer;
use crate::error::RunError;
use crate::exec::ServerExecutor;
use crate::exec::survey;
use crate::finding::{Finding, Violation};
use crate::interrupt::Interrupt;
use crate::secrets::Redactor;
use crate::server::coverage::{ProbeReader, ProbeRecord};
use crate::settings::Settings;

pub struct Base {
    /// For the report, such as `main (1a2b3c4)`.
    pub name: String,
    pub settings: Settings,
    pub eras: Vec<Era>,
    /// The source files that it loads as it starts. Empty if no probe sees its code.
    pub files: Vec<String>,
    interrupt: Interrupt,
}

impl Base {
    /// Starts it, and reads its lists.
    pub fn open(
        name: String,
        mut settings: Settings,
        interrupt: Interrupt,
    ) -> Result<Self, RunError> {
        let mut executor = ServerExecutor::new(&settings, interrupt.clone())?;
        let survey =
            survey::survey(&mut executor, settings.protocol)?.map_err(RunError::NoSession)?;
        let view = survey.openings[0].process.view.clone();
        let records = view
            .filter(|it| it.is_probed)
            .map(|it| ProbeReader::attach(it).read());
        let files = records
            .into_iter()
            .flatten()
            .filter_map(|record| match record {
                ProbeRecord::File { path, .. } => Some(path),
                _ => None,
            });
        settings.follows_coverage = false;
        let catalogs = survey.catalogs.into_iter();
        Ok(Self {
            eras: catalogs
                .map(|it| Era::new(it, &settings, &interrupt))
                .collect(),
            files: files.collect(),
            name,
            settings,
            interrupt,
        })
    }

    pub fn executor(&self) -> Result<ServerExecutor, RunError> {
        Ok(ServerExecutor::new(&self.settings, self.interrupt.clone())?)
    }

    /// Whether the finding's case gives the same fault here. If that cannot be told, it does not.
    pub fn shows(&self, finding: &Finding) -> bool {
        let era = self
            .eras
            .iter()
            .find(|era| era.covers(finding.case.revision));
        let (Some(era), Ok(mut executor)) = (era, self.executor()) else {
            return false;
        };
        let (seen, settings) = (&finding.violation, &self.settings);
        let reproducer = Reproducer::of(finding, &Redactor::default());
        // An edit may have moved the line, or changed its text.
        let is_same = |other: &Violation| {
            let mut twin = Finding::new(other.clone(), finding.case.clone(), finding.reproduced);
            identity::name(&mut twin, era, &settings.redactor());
            other.rule == seen.rule
                && (other.symptom() == seen.symptom()
                    || other.title == seen.title
                    || finding.ids().any(|id| id == twin.id))
        };
        let played = replay::afresh(&mut executor, settings, era, &reproducer);
        played.is_ok_and(|(trial, _)| trial.judgement.faults().any(is_same))
    }
}
