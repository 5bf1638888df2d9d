//! A fuzzing run: survey the server, replay the corpus, search, and triage what turns up.

#[allow(dead_code)]
pub mod board;
pub mod dialogue;
pub mod era;
mod findings;
pub mod lab;
pub mod outcome;
pub mod past;
mod redact;
pub mod replay;
mod schedule;
mod search;
mod settings;
mod steer;
mod triage;

use std::io;

pub use outcome::Outcome;
pub use redact::Redactor;
pub use settings::{Amendment, Budget, Settings, Setup, ToolFilter};
pub use triage::joined;

use crate::case::Step;
use crate::case::transcript::Transcript;
use crate::corpus::{self, CorpusError};
use crate::session::{Halt, Interrupt, survey};
use lab::Lab;
use outcome::Finding;

/// What a run tells its listener as it goes.
pub enum Event<'a> {
    /// The run has turned to other work.
    Stage(&'a str),
    /// The figures so far, a few times a second.
    Progress(&'a Outcome),
    Found(&'a Finding),
    /// A case of the search or the checklist, with nothing in it redacted.
    Played(&'a Transcript),
    /// An input that reached something new, and so is worth storing and sharing.
    #[allow(dead_code)]
    Kept(&'a crate::case::Case),
}

/// Why a run could not do its job.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Halt(#[from] Halt),
    #[error(transparent)]
    Corpus(#[from] CorpusError),
    #[error("cannot set up the session driver: {0}")]
    Driver(#[from] io::Error),
    #[error("{}", .0.reason)]
    NoSession(survey::Refusal),
}

/// Where a run gets its cases.
#[derive(Clone, Copy)]
pub enum Plan<'a> {
    /// From every source, until the budget is spent.
    Search,
    /// From the release check's fixed list, whatever the budget.
    Checklist { failing_call: Option<&'a Step> },
}

/// Fuzzes the server until the budget is spent. An interrupt ends it early, with all it has found.
pub fn run(
    settings: &Settings,
    interrupt: Interrupt,
    listener: &mut dyn FnMut(Event),
) -> Result<Outcome, Error> {
    follow(Plan::Search, settings, interrupt, listener)
}

/// As [`run`], with the cases of `plan`.
pub fn follow(
    plan: Plan,
    settings: &Settings,
    interrupt: Interrupt,
    listener: &mut dyn FnMut(Event),
) -> Result<Outcome, Error> {
    let saved = if settings.corpus.exists() {
        corpus::read_all(&settings.corpus)?
    } else {
        Vec::new()
    };
    let mut lab = Lab::new(&settings.setup, interrupt)?;
    listener(Event::Stage("starting the server"));
    let catalogs = match survey::survey(&mut lab.driver, settings.setup.timing, settings.protocol)?
    {
        Ok(catalogs) => catalogs,
        Err(refusal) if refusal.is_other_revision && settings.protocol.is_some() => {
            return Err(Error::NoSession(lab.redactor.refusal(refusal)));
        }
        Err(refusal) => {
            return Ok(Outcome {
                refusal: Some(lab.redactor.refusal(refusal)),
                ..Outcome::default()
            });
        }
    };
    lab.driver.keep_spare(true);
    search::Search::new(settings, lab, catalogs, listener).run(saved, plan)
}
