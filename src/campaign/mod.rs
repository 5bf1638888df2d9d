//! A fuzzing run: survey the server, replay the corpus, search, and triage what turns up.

pub mod bench;
pub mod board;
mod coverage;
pub mod dialogue;
pub mod era;
mod experiment;
mod findings;
mod guide;
mod history;
pub mod insight;
pub mod lab;
pub mod night;
pub mod outcome;
pub mod past;
mod pool;
mod redact;
pub mod replay;
mod schedule;
mod search;
mod settings;
mod steer;
mod triage;
mod witness;

use std::io;
use std::path::PathBuf;

pub use outcome::Outcome;
pub use redact::Redactor;
pub use settings::{Amendment, Budget, Settings, Setup, ToolFilter};
pub use triage::joined;

use crate::case::Step;
use crate::case::transcript::Transcript;
use crate::corpus::{self, CorpusError, Reproducer};
use crate::session::{Halt, Interrupt, survey};
use era::Era;
use lab::Lab;
use outcome::Finding;

/// What a run tells its listener as it goes.
pub enum Event<'a> {
    /// The run has turned to other work.
    Stage(&'a str),
    /// What the server offers, before any case is played.
    Surveyed(&'a [Era]),
    /// The figures so far, a few times a second.
    Progress(&'a Outcome),
    Found(&'a Finding),
    /// A case of the search or the checklist, with nothing in it redacted.
    Played(&'a Transcript),
    /// An input that reached something new, and so is worth storing and sharing.
    Kept(&'a crate::case::Case),
}

/// The stage of a run that is searching.
pub const FUZZING: &str = "fuzzing";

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
    #[error("a job panicked, which is a bug in Shakedown; please report it with the lines above")]
    Panicked,
}

/// Where a run gets its cases.
#[derive(Clone, Copy)]
pub enum Plan<'a> {
    /// From every source, until the budget is spent.
    Search,
    /// From the release check's fixed list, whatever the budget.
    Checklist { failing_call: Option<&'a Step> },
    /// From a benchmark, until it has its figures.
    Bench(&'a bench::Bench),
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
    let saved = match plan {
        Plan::Bench(_) => Vec::new(),
        _ => corpus::read_if_any(&settings.corpus)?,
    };
    let mut outcome = lead(plan, saved, settings, interrupt, listener)?;
    let unsaved = outcome
        .findings
        .iter()
        .filter(|finding| !finding.reproducer.exists());
    outcome.gaps.extend(unsaved.map(|finding| {
        format!(
            "{} could not be written: the disk is full",
            finding.reproducer.display()
        )
    }));
    Ok(outcome)
}

/// Surveys the server, replays `saved`, and follows `plan`.
fn lead(
    plan: Plan,
    saved: Vec<(PathBuf, Reproducer)>,
    settings: &Settings,
    interrupt: Interrupt,
    listener: &mut dyn FnMut(Event),
) -> Result<Outcome, Error> {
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
    let prepare = |catalog| Era::new(catalog, &settings.setup, &settings.hints);
    let eras: Vec<_> = catalogs.into_iter().map(prepare).collect();
    listener(Event::Surveyed(&eras));
    search_of(settings, lab, eras, listener).run(saved, plan)
}

/// Searches a server that another job has surveyed.
fn join(
    eras: Vec<Era>,
    settings: &Settings,
    interrupt: Interrupt,
    listener: &mut dyn FnMut(Event),
) -> Result<Outcome, Error> {
    let lab = Lab::new(&settings.setup, interrupt)?;
    search_of(settings, lab, eras, listener).run(Vec::new(), Plan::Search)
}

fn search_of<'a>(
    settings: &'a Settings,
    mut lab: Lab,
    eras: Vec<Era>,
    listener: &'a mut dyn FnMut(Event),
) -> search::Search<'a> {
    lab.driver.keep_spare(true);
    search::Search::new(settings, lab, eras, listener)
}
