//! Why a run could not do its job.

use std::io;

use crate::corpus::CorpusError;
use crate::exec::Halt;
use crate::exec::survey::Refusal;

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Halt(#[from] Halt),
    #[error(transparent)]
    Corpus(#[from] CorpusError),
    #[error("cannot set up the session driver: {0}")]
    Driver(#[from] io::Error),
    #[error("{}", .0.reason)]
    NoSession(Refusal),
    #[error("{0}")]
    Property(String),
    #[error(
        "the base and the working tree speak no revision of the protocol in common, so they cannot be compared; name a later base"
    )]
    NoSharedRevision,
    #[error("a job panicked, which is a bug in Shakedown; please report it with the lines above")]
    Panicked,
}
