//! `campaign.json`: all that it takes to resume a run, or to merge it with others on another machine.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ledger::Earlier;
use super::stored::StoredTally;
use super::tally::Tally;
use crate::campaign::Redactor;
use crate::corpus::{self, CorpusError};
use crate::text_file::FileError;

pub const FILE_NAME: &str = "campaign.json";
const FORMAT_VERSION: u64 = 1;

/// What a campaign is, and how far it has come.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct About {
    /// A digest of all that makes two commands the same.
    pub key: String,
    pub command: String,
    /// The flags that name the server.
    pub target: String,
    pub candidate: String,
    pub transport: String,
    pub sandboxed: bool,
    pub seed: u64,
    pub jobs: usize,
    /// Its number, from 1, and how many there are.
    pub shard: (usize, usize),
    pub inputs: String,
    /// The file and line at which the source registers each tool.
    pub tool_places: BTreeMap<String, (String, usize)>,
    /// What was ruled out before the search began.
    pub gaps: Vec<String>,
    /// The ids that the corpus held at the first start.
    pub known: Vec<String>,
    pub resumes: u64,
    pub spent_ms: u64,
    pub finished: bool,
    /// Whether it stopped at a finding.
    pub cut_short: bool,
}

#[derive(Serialize, Deserialize)]
struct Form {
    format: u64,
    about: About,
    tally: StoredTally,
}

pub fn write(
    folder: &Path,
    about: &About,
    tally: &Tally,
    redactor: &Redactor,
) -> Result<(), CorpusError> {
    let path = folder.join(FILE_NAME);
    let form = Form {
        format: FORMAT_VERSION,
        about: about.clone(),
        tally: StoredTally::new(tally, redactor),
    };
    let text = serde_json::to_string(&form).map_err(|error| CorpusError::Format {
        path: path.clone(),
        problem: error.to_string(),
    })?;
    corpus::write_atomically(&path, &(text + "\n"))
}

pub fn read(path: &Path) -> Result<(About, Tally), CorpusError> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u64,
    }
    let bytes = fs::read(path).map_err(|cause| FileError::Unreadable {
        path: path.into(),
        cause,
    })?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let damaged =
        |error: serde_json::Error| format!("this is not the state of a campaign ({error})");
    let parse = || match serde_json::from_str(&text).map_err(damaged)? {
        Versioned {
            format: FORMAT_VERSION,
        } => {
            let form: Form = serde_json::from_str(&text).map_err(damaged)?;
            Ok((form.about, form.tally.into_tally()?))
        }
        Versioned { format } => Err(format!(
            "it has format {format}, and this version reads {FORMAT_VERSION}; upgrade Shakedown"
        )),
    };
    parse().map_err(|problem| CorpusError::Format {
        path: path.into(),
        problem,
    })
}

impl About {
    /// Takes up where `earlier` left off.
    pub fn resume(&mut self, earlier: Self, mut tally: Tally, corpus: &Path) -> Earlier {
        (self.seed, self.spent_ms) = (earlier.seed, earlier.spent_ms);
        self.resumes = earlier.resumes + u64::from(tally.figures.stats.cases > 0);
        for found in &mut tally.findings {
            // A state file must not be able to direct a write elsewhere.
            let path = &mut found.finding.reproducer;
            *path = corpus
                .join(path.file_name().unwrap_or_default())
                .with_extension("json");
        }
        Earlier {
            tally,
            spent: Duration::from_millis(earlier.spent_ms),
            known: earlier.known,
        }
    }
}
