//! The sightings that wait for triage, harm first, and the findings that have come of them.
//!
//! All the jobs of a run share one. Whoever has an executor to spare works it off.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::attribution::Attribution;
use super::base::Base;
use super::buckets::{Buckets, MOST_TRIAGES};
use super::conclusion::{Conclusion, investigate};
use super::locate::confirm_quickly;
use super::sighting::{Draft, Sighting};
use super::store::Store;
use super::{identity, own_folder};
use crate::case::Case;
use crate::check::{Era, MANY_TOOLS, SlowCall, Trial};
use crate::corpus::{self, CorpusError};
use crate::error::RunError;
use crate::exec::{Executor, History, Totals};
use crate::finding::{Finding, Gap, SharedCause, Symptom, Violation};
use crate::protocol::rules::{Kind, Severity};
use crate::settings::Settings;

pub struct TriageQueue<'a> {
    settings: &'a Settings,
    pub base: Option<&'a Base>,
    pub store: Store,
    pub(super) attribution: Attribution,
    state: Mutex<QueueState>,
    changed: Condvar,
}

#[derive(Default)]
struct QueueState {
    buckets: Buckets,
    waiting: Vec<Sighting>,
    in_progress: Vec<Violation>,
    gaps: Vec<Gap>,
    slow_calls: Vec<SlowCall>,
    /// Its cost is the time that has gone by.
    totals: Totals,
    /// A probe watches this server, so what its other processes report of exceptions is known already.
    is_watched: bool,
    /// By index, the jobs in their first pass. A low finding fails no run, so its starts wait for those.
    hurried_jobs: HashSet<usize>,
    /// So does shrinking on a server with many tools, whose first pass needs every core.
    defers_shrinking: bool,
    /// No more sightings will come.
    is_closed: bool,
    /// The run has ended at a finding, or at an error.
    is_stopped: bool,
}

impl QueueState {
    /// One that may be a repeat of another waits until that has been shrunk and located.
    fn is_free(&self, sighting: &Sighting) -> bool {
        let drafts =
            (self.waiting.iter()).filter(|it| it.draft.is_some() && sighting.draft.is_none());
        let mut others = self
            .in_progress
            .iter()
            .chain(drafts.map(|it| &it.violation));
        let is_low = sighting.violation.severity <= Some(Severity::Low);
        let can_wait = is_low || (self.defers_shrinking && sighting.draft.is_some());
        (!can_wait || self.is_closed || self.hurried_jobs.is_empty())
            && others.all(|other| !may_share_cause(other, &sighting.violation))
    }
}

/// Which sightings one executor takes on.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// Those that are waiting now.
    Waiting,
    /// The others go on until the queue is closed.
    All,
    /// Each is a long wait, which must not hold up the rest.
    Hangs,
    AllButHangs,
}

impl Scope {
    fn has(self, sighting: &Sighting) -> bool {
        match self {
            Self::Waiting | Self::All => true,
            Self::Hangs | Self::AllButHangs => {
                (sighting.violation.kind == Kind::Hang) == (self == Self::Hangs)
            }
        }
    }
}

impl<'a> TriageQueue<'a> {
    pub fn new(settings: &'a Settings, base: Option<&'a Base>, store: Store) -> Self {
        Self {
            settings,
            base,
            store,
            attribution: Attribution::default(),
            state: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, QueueState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn with_findings<T>(&self, look: impl FnOnce(&mut [Finding]) -> T) -> T {
        look(&mut self.lock().buckets.findings)
    }

    pub fn totals(&self) -> Totals {
        self.lock().totals
    }

    pub fn gaps(&self) -> Vec<Gap> {
        self.lock().gaps.clone()
    }

    pub fn slow_calls(&self) -> Vec<SlowCall> {
        self.lock().slow_calls.clone()
    }

    /// The titles of what is being confirmed and shrunk.
    pub fn in_progress(&self) -> Vec<String> {
        self.lock()
            .in_progress
            .iter()
            .map(|one| one.title.clone())
            .collect()
    }

    pub fn looks_doomed(&self, case: &Case) -> bool {
        self.lock().buckets.looks_doomed(case)
    }

    pub fn advises_skipping(&self, case: &Case) -> bool {
        self.lock().buckets.advises_skipping(case)
    }

    pub fn note_first_pass(&self, job: usize, is_in_it: bool) {
        if is_in_it {
            self.lock().hurried_jobs.insert(job);
        } else if self.lock().hurried_jobs.remove(&job) {
            self.changed.notify_all();
        }
    }

    pub fn close(&self) {
        self.lock().is_closed = true;
        self.changed.notify_all();
    }

    /// Drops what is waiting. What is being shrunk is finished.
    pub fn stop(&self) {
        self.lock().is_stopped = true;
        self.changed.notify_all();
    }

    pub fn is_stopped(&self) -> bool {
        self.lock().is_stopped
    }

    /// Counts each fault of `trial` towards its finding, or has it wait for triage.
    /// If the trial is an experiment's verdict, `subject` is the case of that.
    pub fn report(
        &self,
        trial: &Trial,
        subject: Option<&Case>,
        usual_latency: Duration,
        search_ends: Option<Instant>,
    ) {
        let (execution, mut state) = (&trial.execution, self.lock());
        if trial.fatal_violation().is_none() {
            state.buckets.note_harmless(&execution.case);
        }
        if !state.is_watched && execution.is_watched {
            state.is_watched = true;
            state
                .waiting
                .retain(|one| !one.violation.is_reported_exception());
        }
        for violation in trial.judgement.faults() {
            let is_slow = violation.kind == Kind::Hang
                && self.settings.slow_calls.explain(&execution.transcript);
            if is_slow || (state.is_watched && violation.is_reported_exception()) {
                continue;
            }
            let of_batch = execution.case.batched_calls().and_then(|calls| {
                let first = execution
                    .transcript
                    .unanswered_members()
                    .next()
                    .unwrap_or(0);
                Some(execution.case.alone(calls.get(first)?))
            });
            let suspect = subject
                .cloned()
                .or(of_batch)
                .map_or_else(|| execution.case.clone(), Into::into);
            if !state.buckets.needs_triage(violation, &suspect) {
                continue;
            }
            let all = state
                .waiting
                .iter()
                .map(|one| &one.violation)
                .chain(&state.in_progress);
            // Another crash of the same tool may be another bug, which the first finding will tell.
            let room = if violation.is_fatal() {
                MOST_TRIAGES as usize
            } else {
                1
            };
            if all.filter(|other| other.is_like(violation)).count() >= room {
                state.buckets.note_repeat(violation, &suspect);
                continue;
            }
            state.waiting.push(Sighting {
                violation: violation.clone(),
                suspect,
                history: execution.process.history.clone(),
                usual_latency,
                search_ends,
                draft: None,
            });
            self.changed.notify_all();
        }
    }

    /// Takes in a break, or a finding of the corpus that still fails. A draft is yet to be shrunk.
    pub fn adopt(&self, mut finding: Finding, era: &Era) -> Result<(), CorpusError> {
        let (violation, suspect) = (finding.violation.clone(), finding.case.clone());
        if !corpus::is_draft(&finding.reproducer) {
            // A break that is yet to be saved has just been proved against the base.
            if finding.is_saved {
                self.try_on_base(&mut finding);
            }
            return self.enter(&mut self.lock(), &violation, &suspect, finding, era);
        }
        self.lock().waiting.push(Sighting {
            violation,
            suspect: suspect.into(),
            history: History::default(),
            usual_latency: Duration::ZERO,
            search_ends: None,
            draft: Some(Draft {
                finding,
                is_flaky: false,
            }),
        });
        Ok(())
    }

    /// Triages sightings until none of its `scope` is left. Says whether any was real.
    pub fn work_off(
        &self,
        executor: &mut dyn Executor,
        eras: &[Era],
        scope: Scope,
    ) -> Result<bool, RunError> {
        let mut has_found = false;
        self.lock().defers_shrinking =
            self.settings.stops_at.is_none() && eras[0].callable.len() >= MANY_TOOLS;
        while let Some(sighting) = self.take(scope) {
            let _claim = Claim(self, sighting.violation.symptom());
            let era = eras
                .iter()
                .find(|era| era.covers(sighting.suspect.revision))
                .unwrap_or(&eras[0]);
            let (began, before) = (executor.now(), executor.totals());
            let mut conclusion = match self.as_repeat(&sighting, executor, era) {
                Some(finding) => Conclusion::Repeat(finding.into()),
                None => investigate(
                    executor,
                    (self.settings, &self.store),
                    (era, &eras[0]),
                    &sighting,
                    &|| self.has_more_urgent_work(scope),
                )?,
            };
            if let Conclusion::Found(finding) = &mut conclusion {
                self.attribution.attribute(finding, executor, self.settings);
                self.try_on_base(finding);
            }
            let mut state = self.lock();
            state.totals.cost += executor.now() - began;
            state.totals.sent += executor.totals().sent - before.sent;
            state.totals.starts += executor.totals().starts - before.starts;
            match conclusion {
                Conclusion::Found(finding) => {
                    has_found = true;
                    self.enter(
                        &mut state,
                        &sighting.violation,
                        &sighting.suspect,
                        *finding,
                        era,
                    )?
                }
                Conclusion::Repeat(repeat) => {
                    let twin = state.buckets.twin_of(&sighting.violation, &repeat, era);
                    if let Some(index) = twin {
                        state.buckets.findings[index].absorb(&repeat);
                        (state.buckets).link(&sighting.violation, &sighting.suspect, index, era);
                    }
                }
                Conclusion::Draft(draft) => state.waiting.push(Sighting {
                    violation: sighting.violation.clone(),
                    suspect: draft.finding.case.clone().into(),
                    history: History::default(),
                    draft: Some(*draft),
                    ..sighting
                }),
                Conclusion::Nothing(gap) => {
                    state.gaps.extend(gap);
                    state.buckets.dismiss(&sighting.violation);
                }
                Conclusion::Slow(call) => {
                    state.slow_calls.push(*call);
                    state
                        .waiting
                        .retain(|one| !one.violation.is_like(&sighting.violation));
                    state.buckets.dismiss(&sighting.violation);
                }
            }
        }
        Ok(has_found)
    }

    /// For the end of a run: one bug is one finding, and an exception says more than the refusal that it causes.
    pub fn drop_explained_breaks(&self) {
        let findings = &mut self.lock().buckets.findings;
        let is_new =
            |it: &&Finding| it.has_reproduced() && !it.is_in_base && it.severity() > Severity::Low;
        let faults = Vec::from_iter(
            findings
                .iter()
                .filter(is_new)
                .map(|it| it.violation.symptom().clone()),
        );
        let explained = findings.extract_if(.., |it| {
            it.causes.iter().any(|cause| faults.contains(cause))
        });
        explained.for_each(|it| self.store.remove(&it.reproducer));
    }

    fn try_on_base(&self, finding: &mut Finding) {
        finding.is_in_base =
            finding.has_reproduced() && self.base.is_some_and(|it| it.shows(finding));
    }

    /// The finding of `sighting`, if its cause is that of one which is shrunk already.
    fn as_repeat(
        &self,
        sighting: &Sighting,
        executor: &mut dyn Executor,
        era: &Era,
    ) -> Option<Finding> {
        let rule = sighting.violation.rule;
        let is_kin = |known: &Finding| known.violation.rule == rule && known.shared_cause.is_some();
        if sighting.draft.is_some() || !self.with_findings(|all| all.iter().any(is_kin)) {
            return None;
        }
        let has_no_folder =
            |known: &Finding| is_kin(known) && known.shared_cause == Some(SharedCause::NoFolder);
        let is_likely_free = self.with_findings(|all| all.iter().any(has_no_folder));
        let free =
            is_likely_free.then(|| own_folder::as_repeat(sighting, executor, self.settings, era));
        let mut repeat = match free.flatten() {
            Some(repeat) => repeat,
            None => confirm_quickly(sighting, executor, self.settings, era).ok()??,
        };
        identity::name(&mut repeat, era, &self.store.redactor);
        let is_same = |known: &Finding| {
            is_kin(known)
                && known.severity() >= repeat.severity()
                && identity::is_same_bug(known, &repeat)
        };
        self.with_findings(|all| all.iter().any(is_same))
            .then_some(repeat)
    }

    /// Whether a first pass, or a sighting that would fail the run, goes before shrinking.
    fn has_more_urgent_work(&self, scope: Scope) -> bool {
        let (state, least) = (self.lock(), Some(Severity::Medium));
        if state.defers_shrinking && !state.hurried_jobs.is_empty() && !state.is_closed {
            return true;
        }
        // A run that stops at its first finding wants that soon.
        self.settings.stops_at.is_none()
            && state.waiting.iter().any(|one| {
                one.draft.is_none()
                    && one.violation.severity >= least
                    && scope.has(one)
                    && state.is_free(one)
            })
    }

    /// The next sighting that no finding explains. Those above low are all confirmed before any is shrunk.
    fn take(&self, scope: Scope) -> Option<Sighting> {
        let mut state = self.lock();
        while !state.is_stopped {
            let place = |one: &Sighting| {
                let (severity, findings) = (one.violation.severity, &state.buckets.findings);
                let kin = findings
                    .iter()
                    .filter(|it| it.violation.rule == one.violation.rule);
                let is_low = severity <= Some(Severity::Low);
                (is_low, one.draft.is_some(), Reverse(severity), kin.count())
            };
            let free = state.waiting.iter().enumerate();
            let free = free.filter(|(_, one)| scope.has(one) && state.is_free(one));
            if let Some((index, _)) = free.min_by_key(|(_, one)| place(one)) {
                let sighting = state.waiting.remove(index);
                let buckets = &mut state.buckets;
                if sighting.draft.is_some()
                    || (!buckets.is_late_repeat(&sighting)
                        && buckets.needs_triage(&sighting.violation, &sighting.suspect))
                {
                    state.in_progress.push(sighting.violation.clone());
                    return Some(sighting);
                }
            } else if scope == Scope::Waiting
                || (state.is_closed && !state.waiting.iter().any(|one| scope.has(one)))
            {
                break;
            } else {
                state = self
                    .changed
                    .wait(state)
                    .unwrap_or_else(PoisonError::into_inner);
            }
        }
        None
    }

    /// Adds a finding unless it is known, and saves it unless it is saved as it is.
    fn enter(
        &self,
        state: &mut QueueState,
        sighting: &Violation,
        suspect: &Case,
        mut finding: Finding,
        era: &Era,
    ) -> Result<(), CorpusError> {
        identity::keep_apart(&mut finding, &state.buckets.findings);
        let twin = state.buckets.twin_of(sighting, &finding, era);
        let findings = &mut state.buckets.findings;
        if let Some(known) = twin.map(|twin| &mut findings[twin]) {
            // One line can raise an error about the input, and a worse one.
            let rank = |it: &Finding| {
                let is_finished = !(it.is_partly_shrunk && it.violation.is_fatal());
                (it.has_reproduced(), it.severity(), is_finished)
            };
            let is_better = finding.has_reproduced() && rank(&finding) > rank(known);
            let loser = if is_better {
                &known.reproducer
            } else {
                &finding.reproducer
            };
            if known.reproducer != finding.reproducer {
                self.store.remove(loser);
            }
            if is_better {
                finding.absorb(known);
            } else {
                known.absorb(&finding);
                state
                    .buckets
                    .link(sighting, suspect, twin.unwrap_or_default(), era);
                return Ok(());
            }
        }
        if !finding.is_saved {
            self.store.save(&mut finding)?;
        }
        state.is_stopped |= self.settings.stops_at.as_ref().is_some_and(|stops_at| {
            finding.has_reproduced() && !finding.is_in_base && stops_at(&finding)
        });
        let index = twin.unwrap_or(findings.len());
        findings.splice(index..index + usize::from(twin.is_some()), [finding]);
        state.buckets.link(sighting, suspect, index, era);
        Ok(())
    }
}

fn may_share_cause(one: &Violation, other: &Violation) -> bool {
    one.symptom() == other.symptom() || (one.rule == other.rule && one.rule.effect.is_some())
}

/// Lets others at a symptom again however its triage ends, a panic included.
struct Claim<'q, 'a>(&'q TriageQueue<'a>, &'q Symptom);

impl Drop for Claim<'_, '_> {
    fn drop(&mut self) {
        self.0
            .lock()
            .in_progress
            .retain(|other| other.symptom() != self.1);
        self.0.changed.notify_all();
    }
}
