//! What the release check could not do, and why.

use std::fmt;

use super::place::Place;
use crate::protocol::revision::Revision;
use crate::text::{clip, counted};

/// Each `command` is quoted for a shell.
#[derive(Clone, Debug, PartialEq)]
pub enum ReleaseGap {
    NotBuilt {
        command: String,
    },
    BuildFailed,
    /// What kept a file of the candidate from being read.
    FileUnread(String),
    RevisionUntried(Revision),
    NoTestCommand,
    NoRegenerateCommand,
    NoFrameLimit,
    NoFailingCall,
    NoInstallCommand {
        command: String,
    },
    PublishedInstallUntried {
        command: String,
        place: Place,
    },
    /// The reason.
    InstallInDoubt(String),
    CheckoutNotHidden,
    NoSource,
    NoDocs,
    NoMetadata,
    /// What kept a file of the source or the docs from being read.
    ParityFileUnread(String),
    NotInSource {
        items: Vec<String>,
        /// Where the source computes a name, which may be one of theirs.
        computed_at: Vec<Place>,
    },
    NotInDocs(Vec<String>),
    NotListed(Vec<String>),
}

impl ReleaseGap {
    /// Whether a parity finding of an earlier check could go unseen for it.
    pub fn hides_mismatches(&self) -> bool {
        matches!(
            self,
            Self::BuildFailed
                | Self::FileUnread(_)
                | Self::PublishedInstallUntried { .. }
                | Self::NoSource
                | Self::NoDocs
                | Self::ParityFileUnread(_)
        )
    }
}

impl fmt::Display for ReleaseGap {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotBuilt { command } => write!(
                out,
                "The build: the server was started as it was; --build {command} would build it first"
            ),
            Self::BuildFailed => write!(out, "Everything after the build, which failed"),
            Self::FileUnread(problem) => {
                write!(out, "A file of the candidate was not read: {problem}")
            }
            Self::RevisionUntried(revision) => {
                write!(out, "Revision {revision} could not be tried")
            }
            Self::NoTestCommand => write!(
                out,
                "The repository's own tests: no command was given with --test"
            ),
            Self::NoRegenerateCommand => write!(
                out,
                "Whether derived files are fresh: no command was given with --regenerate"
            ),
            Self::NoFrameLimit => write!(
                out,
                "Frames at and over the size limit: none was given with --frame-limit"
            ),
            Self::NoFailingCall => write!(
                out,
                "A call that causes an internal error: none is set as failing-call under [qa]"
            ),
            Self::NoInstallCommand { command } => write!(
                out,
                "The install smoke test: no install command was given; --install {command} would run it"
            ),
            Self::PublishedInstallUntried { command, place } => write!(
                out,
                "The install command at {place} is unverified; --install {command} would run it"
            ),
            Self::InstallInDoubt(reason) => {
                write!(out, "The install is not fully verified: {reason}")
            }
            Self::CheckoutNotHidden => write!(
                out,
                "With no sandbox, the checkout was not hidden from the installed server"
            ),
            Self::NoSource => write!(
                out,
                "Parity with the source: none was found; name it with --source"
            ),
            Self::NoDocs => write!(
                out,
                "Parity with the docs: none were found; name them with --docs"
            ),
            Self::NoMetadata => write!(
                out,
                "Parity with metadata: no file lists tools, resources or prompts; name one with --metadata"
            ),
            Self::ParityFileUnread(problem) => {
                write!(out, "Parity with a file that was not read: {problem}")
            }
            Self::NotInDocs(items) => write!(
                out,
                "No list in the docs could be matched with {}",
                listed(items)
            ),
            Self::NotListed(items) => write!(
                out,
                "Not listed in this run, but perhaps with other settings or another client: {}",
                listed(items)
            ),
            Self::NotInSource { items, computed_at } => {
                let places: Vec<_> = computed_at.iter().take(3).map(Place::to_string).collect();
                let lead = if places.is_empty() {
                    ""
                } else {
                    "; a name is computed at "
                };
                write!(
                    out,
                    "The registration of {} was not found in the source{lead}{}",
                    listed(items),
                    places.join(", ")
                )
            }
        }
    }
}

fn listed(items: &[String]) -> String {
    let names = clip(&items.join(", "), 200);
    format!("{} ({names})", counted(items.len(), "item"))
}
