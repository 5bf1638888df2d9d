//! `campaign.json`: all that it takes to resume a run, or to merge it with others on another machine.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::outcome::Outcome;
use super::shared::Earlier;
use super::stored::StoredOutcome;
use crate::corpus::{self, CorpusError};
use crate::feedback::HandlerCoverage;
use crate::finding::Gap;
use crate::secrets::Redactor;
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
    /// By tool.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub handlers: BTreeMap<String, HandlerCoverage>,
    /// What was ruled out before the search began.
    pub gaps: Vec<Gap>,
    /// The ids that the corpus held at the first start.
    pub known: Vec<String>,
    pub resumes: u64,
    pub spent_ms: u64,
    pub finished: bool,
    /// Whether it stopped at a finding.
    pub cut_short: bool,
}

#[derive(Serialize, Deserialize)]
struct StateFile {
    format: u64,
    about: About,
    tally: StoredOutcome,
}

pub fn write(
    folder: &Path,
    about: &About,
    outcome: &Outcome,
    redactor: &Redactor,
) -> Result<(), CorpusError> {
    let path = folder.join(FILE_NAME);
    let form = StateFile {
        format: FORMAT_VERSION,
        about: about.clone(),
        tally: StoredOutcome::new(outcome, redactor),
    };
    let text = serde_json::to_string(&form).map_err(|error| CorpusError::Format {
        path: path.clone(),
        problem: error.to_string(),
    })?;
    corpus::write_atomically(&path, &(text + "\n"))
}

pub fn read(path: &Path) -> Result<(About, Outcome), CorpusError> {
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
            let form: StateFile = serde_json::from_str(&text).map_err(damaged)?;
            Ok((form.about, form.tally.into_outcome()?))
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

/// All that makes two commands the same: the flags, the server's command, the settings file, the shard and the commit.
pub type Identity<'a> = (&'a str, &'a [String], Option<&'a str>, usize, &'a str);

/// The key that is written, and the one that the first release wrote. That is made of `Debug` output,
/// which Rust may change, so it is only ever read.
pub fn keys_of(identity: Identity) -> [String; 2] {
    let forms = [
        serde_json::json!(identity).to_string(),
        format!("{identity:?}"),
    ];
    forms.map(|form| hex::encode(&Sha256::digest(form)[..8]))
}

impl About {
    /// Takes up where `earlier` left off.
    pub fn resume(&mut self, earlier: Self, mut outcome: Outcome, corpus: &Path) -> Earlier {
        (self.seed, self.spent_ms) = (earlier.seed, earlier.spent_ms);
        self.resumes = earlier.resumes + u64::from(outcome.stats.cases > 0);
        for finding in &mut outcome.findings {
            // A state file must not be able to direct a write elsewhere.
            let path = &mut finding.reproducer;
            *path = corpus
                .join(path.file_name().unwrap_or_default())
                .with_extension("json");
        }
        Earlier {
            outcome,
            resumes: self.resumes,
            spent: Duration::from_millis(earlier.spent_ms),
            known: earlier.known,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_campaign_of_the_first_release_is_still_known_by_its_key() {
        let server = "python3 warehouse.py --fix label --fix locate --fix weigh";
        let command = format!("shakedown fuzz --seed 1 --time 1s --max-frame 128KiB -- {server}");
        let words: Vec<_> = server.split(' ').map(String::from).collect();
        let keys = keys_of((
            &command,
            &words,
            None,
            0,
            "unknown (the working folder has no git commit)",
        ));
        assert_eq!(keys, ["42c88b4ec0caab8c", "50a7739a30c00172"]);
    }
}
