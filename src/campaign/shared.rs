//! The one account of a running campaign: what its jobs report, on top of what it had before a resume.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::combine;
use super::inputs::InputExchange;
use super::outcome::Outcome;
use crate::corpus::recipes::RecipeBook;
use crate::corpus::{self, CorpusError, Reproducer};
use crate::finding::{Finding, Gap, Reproduced};
use crate::interrupt::Interrupt;
use crate::settings::Settings;
use crate::triage::identity::is_same_bug;
use crate::triage::{Base, Store, TriageQueue};

pub struct Campaign<'a> {
    /// Its budget is what is left after a resume.
    pub settings: &'a Settings,
    pub(super) interrupt: Interrupt,
    pub(super) queue: TriageQueue<'a>,
    pub(super) inputs: InputExchange,
    pub(super) recipes: RecipeBook,
    pub(super) saved: Vec<(PathBuf, Reproducer)>,
    pub(super) resumes: u64,
    jobs: Vec<Mutex<JobProgress>>,
    earlier: Mutex<Outcome>,
    spent_earlier: Duration,
    /// The ids that the corpus held when the campaign first began.
    known: HashSet<String>,
}

/// What one job has to show so far.
#[derive(Default)]
pub(super) struct JobProgress {
    /// It has no findings, and only the first job's has the catalogs.
    pub figures: Outcome,
    /// How much of its time is gone. Nothing until it has begun.
    pub spent: Option<Duration>,
    /// What it is doing, unless that is searching.
    pub activity: Option<&'static str>,
}

/// Where a resumed campaign takes up.
#[derive(Default)]
pub struct Earlier {
    pub outcome: Outcome,
    pub spent: Duration,
    pub known: Vec<String>,
    /// Each time draws other cases.
    pub resumes: u64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Campaign<'a> {
    pub fn open(
        (settings, base): (&'a Settings, Option<&'a Base>),
        interrupt: Interrupt,
        earlier: Option<Earlier>,
    ) -> Result<Self, CorpusError> {
        let (is_resumed, mut earlier) = (earlier.is_some(), earlier.unwrap_or_default());
        let mut store = Store {
            folder: settings.corpus.clone(),
            redactor: settings.redactor(),
            inherited: HashSet::new(),
        };
        // If there is still no room, it is tried again with each checkpoint.
        earlier
            .outcome
            .findings
            .iter_mut()
            .for_each(|finding| _ = store.save_at_last(finding));
        if let Some(file) = &settings.learned_api_file {
            corpus::learned_api::load(file, &settings.learned_api)?;
        }
        corpus::sweep(&settings.corpus);
        let saved = match settings.replays_corpus {
            true => corpus::read_if_any(&settings.corpus)?,
            false => Vec::new(),
        };
        store
            .inherited
            .extend(saved.iter().map(|(path, _)| path.clone()));
        let finished = saved
            .iter()
            .filter(|(path, _)| !is_resumed && !corpus::is_draft(path));
        let ids =
            finished.filter_map(|(_, reproducer)| Some(reproducer.finding.as_ref()?.id.clone()));
        Ok(Self {
            known: earlier.known.into_iter().chain(ids).collect(),
            settings,
            interrupt,
            queue: TriageQueue::new(settings, base, store),
            inputs: InputExchange::default(),
            recipes: RecipeBook::open(settings.recipes.as_deref(), settings.redactor())?,
            saved,
            resumes: earlier.resumes,
            jobs: std::iter::repeat_with(Mutex::default)
                .take(settings.jobs)
                .collect(),
            earlier: earlier.outcome.into(),
            spent_earlier: earlier.spent,
        })
    }

    pub(super) fn progress(&self, job: usize) -> MutexGuard<'_, JobProgress> {
        lock(&self.jobs[job])
    }

    /// What is going on other than searching.
    pub fn activities(&self) -> Vec<String> {
        let jobs = self
            .jobs
            .iter()
            .filter_map(|job| lock(job).activity)
            .map(String::from);
        let titles = self.queue.in_progress().into_iter();
        jobs.chain(titles.map(|title| format!("confirming and shrinking: {title}")))
            .collect()
    }

    pub fn known(&self) -> Vec<String> {
        let mut known: Vec<_> = self.known.iter().cloned().collect();
        known.sort_unstable();
        known
    }

    pub fn is_known(&self, finding: &Finding) -> bool {
        finding.ids().any(|id| self.known.contains(id))
    }

    /// Whether it has ended at a finding, or at an error.
    pub fn is_stopped(&self) -> bool {
        self.queue.is_stopped()
    }

    /// How much of the time budget the job that is furthest behind has used.
    pub fn spent(&self) -> Duration {
        self.spent_earlier
            + self
                .jobs
                .iter()
                .filter_map(|job| lock(job).spent)
                .min()
                .unwrap_or_default()
    }

    /// Writes the reproducers that a full disk kept out.
    pub fn save_the_unsaved(&self) -> Result<(), CorpusError> {
        let save = |findings: &mut [Finding]| {
            findings
                .iter_mut()
                .try_for_each(|one| self.queue.store.save_at_last(one))
        };
        self.queue.with_findings(save)?;
        save(&mut lock(&self.earlier).findings)
    }

    /// With no catalogs and no findings.
    pub fn figures(&self) -> Outcome {
        let jobs: Vec<_> = self.jobs.iter().map(lock).collect();
        let mut now = combine::side_by_side(jobs.iter().map(|job| &job.figures));
        if let Some(comparison) = &mut now.comparison {
            let redactor = &self.queue.store.redactor;
            comparison.note_reach(&self.settings.change, now.coverage.as_ref(), redactor);
        }
        drop(jobs);
        let triage = self.queue.totals();
        now.stats.triaged += triage.cost;
        now.stats.triage_requests += triage.sent;
        now.stats.starts += triage.starts;
        self.queue
            .gaps()
            .into_iter()
            .for_each(|gap| now.add_gap(gap));
        for call in self.queue.slow_calls() {
            now.add_note(&call.note);
            // Triage has replayed it on a fresh server. Once more would take as long again.
            if let Some((tool, working)) = call.success
                && let Some(tally) = now.tools.get_mut(&tool)
            {
                (tally.calls, tally.succeeded) = (tally.calls + 1, tally.succeeded + 1);
                tally.offer_working_call(working);
            }
        }
        if self.interrupt.is_by_deadline() {
            now.add_gap(Gap::DeadlineReached);
        }
        now.was_interrupted = self.interrupt.is_raised() && !self.interrupt.is_by_deadline();
        combine::in_turn(&lock(&self.earlier), &now)
    }

    /// Looks at those of this start, then at those from before it that no replay has shown to be gone.
    pub fn each_finding(&self, mut look: impl FnMut(&Finding)) {
        let past = lock(&self.jobs[0]).figures.past.clone();
        let earlier = lock(&self.earlier);
        self.queue.with_findings(|findings| {
            findings.iter().for_each(&mut look);
            let is_carried_over = |old: &&Finding| {
                let Reproduced { times, of } = old.reproduced;
                let is_gone = times >= of && past.iter().any(|past| past.recorded.id == old.id);
                // A draft that is no longer there has been shrunk.
                let is_replaced =
                    corpus::is_draft(&old.reproducer) && old.is_saved && !old.reproducer.exists();
                !is_gone && !is_replaced && findings.iter().all(|new| !is_same_bug(new, old))
            };
            earlier
                .findings
                .iter()
                .filter(is_carried_over)
                .for_each(look);
        });
    }

    pub fn outcome(&self) -> Outcome {
        let mut outcome = self.figures();
        self.each_finding(|finding| outcome.findings.push(finding.clone()));
        outcome.catalogs = lock(&self.jobs[0]).figures.catalogs.clone();
        let earlier = lock(&self.earlier);
        if outcome.catalogs.is_empty() {
            outcome.catalogs.clone_from(&earlier.catalogs);
        }
        let of_this_start = self.queue.with_findings(|findings| findings.len());
        for finding in outcome.findings.iter_mut().take(of_this_start) {
            if let Some(old) = earlier.findings.iter().find(|old| old.id == finding.id) {
                finding.absorb(old);
            }
        }
        // What this campaign found is new, though a resume replays it from the corpus.
        let findings = &outcome.findings;
        outcome.past.retain(|past| {
            self.known.contains(&past.recorded.id)
                || findings.iter().all(|one| one.id != past.recorded.id)
        });
        outcome
    }
}
