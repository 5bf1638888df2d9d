//! A benchmark of a server: which case to play next, and what the cases so far have shown.
//!
//! It runs as a campaign, so a fault that the load sets off is confirmed, shrunk and reported. Only
//! the wait for replies is timed, never the making or judging of a case.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use super::search::Search;
use super::work::{Stage, Turn, Work};
use crate::case::transcript::{Purpose, Transcript};
use crate::case::{Action, Step, shorthand};
use crate::check::Era;
use crate::exec::{Halt, Placement, Start};

/// What to measure.
pub struct Grid {
    pub starts: usize,
    /// Shared among all the rows.
    pub time: Duration,
    pub concurrencies: Vec<usize>,
    pub frame_sizes: Vec<usize>,
}

/// One request under one load.
pub struct Row {
    pub request: Step,
    pub concurrency: usize,
    pub frame_bytes: usize,
    pub calls: u64,
    pub succeeded: u64,
    pub answered: u64,
    /// How long a reply was outstanding.
    pub busy: Duration,
    /// In microseconds.
    pub latency: Histogram<u64>,
}

/// What has been measured.
#[derive(Default)]
pub struct Figures {
    pub starts: Vec<Duration>,
    pub rows: Vec<Row>,
    /// Rows and tools that the time did not reach.
    pub unreached: usize,
}

pub struct Bench {
    grid: Grid,
    figures: Figures,
    phase: BenchPhase,
    deadline: Option<Instant>,
    /// The requests that are known to succeed.
    working: Vec<Step>,
}

enum BenchPhase {
    Starting {
        tried: usize,
    },
    /// Looks for arguments that work, which also warms the server up.
    Rehearsing {
        next_tool: usize,
        /// Calls of one tool. The first is being tried.
        untried: VecDeque<Step>,
    },
    Loading {
        waiting: VecDeque<Row>,
        /// When the last of the figures' rows has had its share of the time.
        until: Option<Instant>,
    },
}

impl Stage for Bench {
    fn work(&self) -> Work {
        Work::FixedList
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        let Some(steps) = self.next(search.era()) else {
            return Ok(Turn::Done);
        };
        let placement = match steps.is_empty() {
            true => Placement::Fresh(Start::Plain),
            false => Placement::Reuse(Start::Plain),
        };
        if let Some(trial) = search.evaluate(search.case(steps), placement)? {
            self.observe(&trial.execution.transcript);
        }
        Ok(Turn::Worked)
    }
}

impl Bench {
    pub fn new(grid: Grid) -> Self {
        Self {
            grid,
            figures: Figures::default(),
            phase: BenchPhase::Starting { tried: 0 },
            deadline: None,
            working: Vec::new(),
        }
    }

    pub fn into_figures(self) -> Figures {
        self.figures
    }

    /// A case with no steps stands for the start of a fresh server.
    fn next(&mut self, era: &Era) -> Option<Vec<Step>> {
        let now = Instant::now();
        let left = (self.deadline).map_or(self.grid.time, |end| end.saturating_duration_since(now));
        match &mut self.phase {
            BenchPhase::Starting { tried } if *tried < self.grid.starts => {
                *tried += 1;
                return Some(Vec::new());
            }
            BenchPhase::Starting { .. } => {
                let cheapest = Step::request(era.oracle.catalog.revision.cheapest_method(), None);
                self.deadline = Some(now + self.grid.time);
                self.phase = BenchPhase::Rehearsing {
                    next_tool: 0,
                    untried: [cheapest.clone()].into(),
                };
                return Some(vec![cheapest]);
            }
            BenchPhase::Rehearsing { next_tool, untried } => {
                untried.pop_front();
                let has_time = *next_tool == 0 || left > self.grid.time / 2;
                if let Some(tool) = era
                    .callable
                    .get(*next_tool)
                    .filter(|_| untried.is_empty() && has_time)
                {
                    let plausible = tool.arguments.plausible().into_iter();
                    untried.extend(
                        plausible.map(|one| Step::call(&tool.name, shorthand::literal(one))),
                    );
                    *next_tool += 1;
                }
                if let Some(step) = untried.front() {
                    return Some(vec![step.clone()]);
                }
                self.figures.unreached += era.callable.len() - *next_tool;
                self.phase = BenchPhase::Loading {
                    waiting: self.rows(),
                    until: None,
                };
            }
            BenchPhase::Loading { waiting, until } => {
                if until.is_none_or(|until| now >= until) {
                    if left.is_zero() {
                        self.figures.unreached += waiting.len();
                        return None;
                    }
                    *until = Some(now + left.div_f64(waiting.len().max(1) as f64));
                    self.figures.rows.push(waiting.pop_front()?);
                }
                return self.figures.rows.last().map(|row| vec![row.group()]);
            }
        }
        self.next(era)
    }

    /// Every request under the lightest load comes first, in case the time runs out.
    fn rows(&self) -> VecDeque<Row> {
        let crowds = self.grid.concurrencies.iter().map(|count| (*count, None));
        let sizes = self.grid.frame_sizes.iter().map(|size| (1, Some(*size)));
        let rows = crowds.chain(sizes).flat_map(|(concurrency, size)| {
            self.working.iter().map(move |request| Row {
                request: request.clone().delivered(|how| how.pad_to = size),
                concurrency,
                frame_bytes: size.unwrap_or(0),
                calls: 0,
                succeeded: 0,
                answered: 0,
                busy: Duration::ZERO,
                latency: Histogram::new(2).expect("two significant digits are allowed"),
            })
        });
        rows.collect()
    }

    fn observe(&mut self, transcript: &Transcript) {
        let mut answered = transcript.answered();
        match &mut self.phase {
            BenchPhase::Starting { .. } => {
                let opening = answered.find(|(sent, _)| sent.purpose == Purpose::Opening);
                self.figures
                    .starts
                    .extend(opening.map(|(sent, _)| sent.waited));
            }
            BenchPhase::Rehearsing { untried, .. } => {
                if answered.any(|(sent, _)| sent.step().is_some() && transcript.has_worked(sent)) {
                    self.working.extend(untried.pop_front());
                    untried.clear();
                }
            }
            BenchPhase::Loading { until, .. } => {
                if let Some(row) = self.figures.rows.last_mut() {
                    row.add(transcript);
                }
                // A load that ends the server would only be measuring restarts.
                *until = until.filter(|_| transcript.ending.is_none());
            }
        }
    }
}

impl Row {
    fn group(&self) -> Step {
        match self.concurrency {
            1 => self.request.clone(),
            count => Action::Together(vec![self.request.clone(); count]).into(),
        }
    }

    fn add(&mut self, transcript: &Transcript) {
        let mut longest = Duration::ZERO;
        for sent in transcript
            .exchanges
            .iter()
            .filter(|sent| sent.step().is_some())
        {
            self.calls += 1;
            self.frame_bytes = sent.size;
            longest = longest.max(sent.waited);
            if sent.reply.is_some() {
                self.answered += 1;
                self.succeeded += u64::from(transcript.has_worked(sent));
                // An auto-sized histogram takes any value.
                let _ = self.latency.record(sent.waited.as_micros() as u64);
            }
        }
        self.busy += longest;
    }
}
