//! Adds up what the probes tell across processes, and says when a case has reached something new.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::case::transcript::{Exchange, Received, Transcript};
use crate::exec::ProcessState;
use crate::generate::guided::shape_of;
use crate::generate::guided::sweep::Dictionary;
use crate::generate::value::match_of;
use crate::secrets::Redactor;
use crate::server::coverage::{Probe, ProbeReader, ProbeRecord};

/// A costly reading covers at most so many cases, or those of so much time.
const LARGEST_BATCH: usize = 4096;
const LONGEST_BATCH: Duration = Duration::from_millis(250);
const MOST_PLACES: usize = 1 << 20;
const MOST_FILES: usize = 5000;
/// A tool with more shapes than this is making its replies up from the input.
const MOST_SHAPES_PER_SUBJECT: u32 = 48;

#[derive(Default)]
pub struct Coverage {
    pub dictionary: Dictionary,
    /// Tells the secrets among the server's constants.
    redactor: Redactor,
    /// By era.
    cursors: [Option<Cursor>; 2],
    /// How many cases a costly reading should cover.
    batch: usize,
    probe: Option<Probe>,
    places: HashSet<u64>,
    /// Whether some file is counted by its places, and so has no lines.
    counts_blocks: bool,
    /// Lines, blocks or edges.
    reached: u64,
    files: BTreeMap<String, FileCoverage>,
    shapes: HashSet<u64>,
    shapes_by_subject: HashMap<u64, u32>,
}

/// The probes of one process, and how far they have been read.
struct Cursor {
    reader: ProbeReader,
    process: u64,
    /// In the process's history, and on the clock of costs.
    position: usize,
    read_at: Duration,
}

/// How much of the server the search reached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CoverageSummary {
    /// `python`, `node`, `afl` or `replies`.
    pub probe: String,
    /// What the probe counts, in the plural: `lines`, `blocks`, `edges` or `reply shapes`.
    pub unit: String,
    pub reached: u64,
    /// The least reached first. Empty for a probe that knows no files.
    pub files: Vec<FileCoverage>,
}

/// How much of one source file the search reached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileCoverage {
    pub path: String,
    pub reached: u64,
    pub reachable: Option<u64>,
    /// Whether each line of code was reached. Empty once it has been stored.
    #[serde(skip)]
    pub lines: Arc<BTreeMap<u64, bool>>,
}

/// How much of the function that handles a tool the search reached.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HandlerCoverage {
    pub file: String,
    pub reached: usize,
    /// The numbers of its other lines of code.
    pub missed: Vec<u64>,
}

impl CoverageSummary {
    /// Adds what another search has reached. Where lines are not known, the better of the two stands for both.
    pub fn merge(&mut self, other: &Self) {
        let worse = match other.reached > self.reached {
            true => &std::mem::replace(self, other.clone()),
            false => other,
        };
        for theirs in worse.files.iter().filter(|it| !it.lines.is_empty()) {
            let Some(ours) = self.files.iter_mut().find(|it| it.path == theirs.path) else {
                continue;
            };
            for (line, _) in theirs.lines.iter().filter(|(_, is_reached)| **is_reached) {
                if ours.lines.get(line) == Some(&false) {
                    Arc::make_mut(&mut ours.lines).insert(*line, true);
                    (ours.reached, self.reached) = (ours.reached + 1, self.reached + 1);
                }
            }
        }
    }
}

impl FileCoverage {
    /// Nothing if no line of code is known there.
    pub fn of_handler(&self, file: String, lines: RangeInclusive<u64>) -> Option<HandlerCoverage> {
        let inside = self.lines.iter().filter(|(line, _)| lines.contains(line));
        let (reached, missed): (Vec<_>, Vec<_>) = inside.partition(|(_, is_reached)| **is_reached);
        (reached.len() + missed.len() > 0).then(|| HandlerCoverage {
            file,
            reached: reached.len(),
            missed: missed.into_iter().map(|(line, _)| *line).collect(),
        })
    }
}

/// Places that were not known before.
pub struct News {
    /// One of the cases from this position of the history on reached them.
    pub since: usize,
    records: Vec<ProbeRecord>,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn key(record: &ProbeRecord) -> u64 {
    match record {
        ProbeRecord::Place {
            path, line, detail, ..
        } => hash((path, line, detail)),
        ProbeRecord::Edge(index) => *index as u64,
        _ => 0,
    }
}

impl Coverage {
    pub fn new(redactor: Redactor) -> Self {
        Self {
            redactor,
            ..Self::default()
        }
    }

    /// Inputs are stored, so none is made of a secret. A pattern gives way to a text that it matches.
    fn usable(&self, mut words: Vec<Value>) -> Vec<Value> {
        words.retain(|word| {
            word.as_str()
                .is_none_or(|word| !self.redactor.is_secret(word))
        });
        for word in &mut words {
            if let Some(text) = word.as_str().and_then(match_of) {
                *word = text.into();
            }
        }
        words
    }

    /// Whether a probe sees the server's code.
    pub fn sees_code(&self) -> bool {
        self.reached > 0
    }

    /// False once another runtime's probe has been seen.
    pub fn may_be_python(&self) -> bool {
        !self.sees_code() || self.probe == Some(Probe::Python)
    }

    /// Where no probe sees the code: whether a reply has a new shape, which then is the news.
    pub fn has_new_reply(&mut self, transcript: &Transcript) -> bool {
        !self.sees_code() && self.has_new_shape(transcript)
    }

    /// Whether enough has been played for a reading to be worth its cost.
    pub fn is_due(&self, era: usize, process: &ProcessState, now: Duration) -> bool {
        let cursor = self.cursors[era].as_ref();
        cursor
            .filter(|cursor| cursor.process == process.number)
            .is_none_or(|cursor| {
                let unread = process.history.position() - cursor.position;
                !cursor.reader.is_costly()
                    || unread >= self.batch
                    || now > cursor.read_at + LONGEST_BATCH
            })
    }

    /// What the search's process in this era has reached since the last reading.
    pub fn read(&mut self, era: usize, process: &ProcessState, now: Duration) -> Option<News> {
        let view = process.view.as_ref().filter(|view| view.is_probed)?;
        let cursor = self.cursors[era]
            .take()
            .filter(|cursor| cursor.process == process.number);
        let mut cursor = cursor.unwrap_or_else(|| {
            let reader = ProbeReader::attach(view.clone());
            if !self.sees_code() {
                self.dictionary.add(self.usable(reader.words_of_program()));
            }
            Cursor {
                reader,
                process: process.number,
                position: 0,
                read_at: now,
            }
        });
        // A process that has ended leaves its log, and nothing that can be asked.
        let is_readable = process.is_alive || !cursor.reader.is_costly();
        let told = if is_readable {
            cursor.reader.read()
        } else {
            Vec::new()
        };
        let since = std::mem::replace(&mut cursor.position, process.history.position());
        cursor.read_at = now;
        self.cursors[era] = Some(cursor);

        let mut records = Vec::new();
        for record in told {
            match record {
                ProbeRecord::Started(probe) if !self.sees_code() => self.probe = Some(probe),
                ProbeRecord::File {
                    path,
                    lines,
                    blocks,
                    words,
                } if self.files.len() < MOST_FILES && !self.files.contains_key(&path) => {
                    self.redactor.learned().note_source(Path::new(&path));
                    self.dictionary.add(self.usable(words));
                    self.counts_blocks |= blocks.is_some();
                    let file = FileCoverage {
                        path: path.clone(),
                        reached: 0,
                        reachable: blocks.or(Some(lines.len() as u64)),
                        lines: Arc::new(lines.into_iter().map(|line| (line, false)).collect()),
                    };
                    self.files.insert(path, file);
                }
                ProbeRecord::Started(_) | ProbeRecord::File { .. } => {}
                _ if self.places.len() >= MOST_PLACES || self.places.contains(&key(&record)) => {}
                _ => records.push(record),
            }
        }
        self.batch = match records.is_empty() {
            true => LARGEST_BATCH.min(self.batch * 2 + 1),
            false => self.batch / 4,
        };
        (!records.is_empty()).then_some(News { since, records })
    }

    /// Lets the last reading's places be news again, so that smaller batches can show who reached them.
    pub fn take_back(&mut self, era: usize) {
        self.cursors[era]
            .iter_mut()
            .for_each(|cursor| cursor.reader.take_back());
    }

    /// Whether all of `news` has been accepted since.
    pub fn knows(&self, news: &News) -> bool {
        news.records
            .iter()
            .all(|record| self.places.contains(&key(record)))
    }

    /// Counts `news` as known, and gives the constants of its lines.
    pub fn accept(&mut self, news: News) -> Vec<Value> {
        let mut nearby = Vec::new();
        for record in news.records {
            if !self.places.insert(key(&record)) {
                continue;
            }
            let ProbeRecord::Place {
                path,
                line,
                detail,
                words,
                ..
            } = record
            else {
                self.reached += 1;
                continue;
            };
            nearby.extend(self.usable(words));
            let is_counted = |file: &&mut FileCoverage| {
                detail.is_empty() || (self.counts_blocks && file.lines.is_empty())
            };
            if let Some(file) = self.files.get_mut(&path).filter(is_counted) {
                if detail.is_empty() {
                    Arc::make_mut(&mut file.lines).insert(line, true);
                }
                file.reached += 1;
                self.reached += 1;
            }
        }
        nearby
    }

    fn has_new_shape(&mut self, transcript: &Transcript) -> bool {
        let mut has_new = false;
        for (sent, reply) in transcript
            .answered()
            .filter(|(sent, _)| sent.step().is_some() && sent.is_owed())
        {
            let subject = hash((sent.method(), sent.tool()));
            let shape = hash((subject, shape(sent, reply)));
            if self.shapes.contains(&shape) || self.shapes.len() >= MOST_PLACES / 16 {
                continue;
            }
            let count = self.shapes_by_subject.entry(subject).or_default();
            if *count < MOST_SHAPES_PER_SUBJECT {
                *count += 1;
                has_new |= self.shapes.insert(shape);
            }
        }
        has_new
    }

    pub fn reached(&self) -> u64 {
        if self.sees_code() {
            self.reached
        } else {
            self.shapes.len() as u64
        }
    }

    pub fn summary(&self) -> CoverageSummary {
        let (probe, unit) = match self.probe.filter(|_| self.sees_code()) {
            Some(Probe::Python) => ("python", "lines"),
            Some(Probe::Node) if self.counts_blocks => ("node", "blocks"),
            Some(Probe::Node) => ("node", "lines"),
            Some(Probe::Afl) => ("afl", "edges"),
            None => ("replies", "reply shapes"),
        };
        let has_code = |file: &&FileCoverage| file.reachable > Some(0);
        let mut files: Vec<_> = self.files.values().filter(has_code).cloned().collect();
        let share = |file: &FileCoverage| file.reached as f64 / file.reachable.unwrap_or(1) as f64;
        files.sort_by(|a, b| share(a).total_cmp(&share(b)));
        CoverageSummary {
            probe: probe.into(),
            unit: unit.into(),
            reached: self.reached(),
            files,
        }
    }
}

/// How a reply ended, the members of its structured content, and its own words.
fn shape(sent: &Exchange, reply: &Received) -> u64 {
    let members = reply.message["result"]["structuredContent"].as_object();
    let members = members.into_iter().flatten().take(16);
    let kinds = members.map(|(name, value)| hash((name, std::mem::discriminant(value))));
    let outcome = (reply.error_code(), reply.success().is_some());
    hash((
        outcome,
        kinds.fold(0, u64::wrapping_add),
        shape_of(reply.gist(), sent),
    ))
}
