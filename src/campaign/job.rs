//! One search's link to its campaign: it counts what is played, and hands faults to triage.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use super::property_tally::PropertyTally;
use super::shared::Campaign;
use super::successes::FirstSuccesses;
use crate::case::{Action, Case, Step};
use crate::check::{Trial, WorkingCall};
use crate::finding::{Finding, Gap};
use crate::generate::guided::unlock::ClosestCall;
use crate::protocol::rules::{self, Rule, Trait};
use crate::settings::Part;
use crate::stage::{Provenance, Sink};

pub struct Job<'a> {
    pub campaign: &'a Campaign<'a>,
    pub index: usize,
    pub search_ends: Cell<Option<Instant>>,
    pub first_successes: RefCell<FirstSuccesses>,
    cases_left: Cell<u64>,
    next_input: Cell<usize>,
    /// Rules compare by address, which is far quicker than by id.
    tested: RefCell<Vec<&'static Rule>>,
}

impl<'a> Job<'a> {
    pub fn new(campaign: &'a Campaign<'a>, index: usize) -> Self {
        let own = Part {
            index,
            count: campaign.settings.jobs,
        };
        let cases = campaign.settings.budget.cases;
        Self {
            campaign,
            index,
            search_ends: Cell::default(),
            first_successes: RefCell::default(),
            cases_left: cases.map_or(u64::MAX, |cases| own.share_of(cases)).into(),
            next_input: Cell::default(),
            tested: RefCell::default(),
        }
    }

    pub fn among_jobs(&self) -> Part {
        Part {
            index: self.index,
            count: self.campaign.settings.jobs,
        }
    }

    pub fn add_gap(&self, gap: Gap) {
        self.campaign.progress(self.index).figures.add_gap(gap);
    }

    /// With no sandbox, those that are proved to run an argument: even a plain word could be a command to them.
    pub fn barred_handlers(&self) -> Vec<String> {
        if self.campaign.settings.target.is_sandboxed() {
            return Vec::new();
        }
        let is_proof = |finding: &&Finding| {
            finding.violation.rule.is(Trait::Injection) && finding.has_reproduced()
        };
        self.campaign.queue.with_findings(|findings| {
            let steps = findings.iter().filter(is_proof).flat_map(|proof| {
                // One call may store what a later one runs.
                let calls = proof.case.flat_steps();
                calls.skip_while(|step| {
                    step.payload()
                        .is_none_or(|sent| !sent.to_string().contains("canary"))
                })
            });
            steps.filter_map(Step::handler).map(String::from).collect()
        })
    }

    /// The longest that the server takes to answer, as far as is known.
    fn usual_latency(&self, trial: &Trial) -> Duration {
        let transcript = trial.transcript();
        let is_timed = transcript.starts == 0 && trial.execution.case.batched_calls().is_none();
        let answered = transcript
            .answered()
            .filter(|(sent, _)| sent.step().is_some() && is_timed);
        let usual = self
            .campaign
            .progress(self.index)
            .figures
            .stats
            .latency_at(0.99);
        answered
            .map(|(sent, _)| sent.waited)
            .fold(usual, Duration::max)
    }
}

impl Sink for Job<'_> {
    fn room(&self) -> u64 {
        if self.campaign.is_stopped() {
            0
        } else {
            self.cases_left.get()
        }
    }

    fn record(&self, trial: &Trial, provenance: Provenance) {
        let mut progress = self.campaign.progress(self.index);
        let (figures, mut tested, mut subject) =
            (&mut progress.figures, self.tested.borrow_mut(), None);
        let in_batch = trial.execution.case.batched_calls().map(<[_]>::len);
        let is_invalid = trial
            .judgement
            .tested
            .contains(&&rules::TOOL_INPUT_VALIDATED);
        match provenance {
            Provenance::Case => {
                let count = in_batch.unwrap_or(1) as u64;
                figures.stats.cases += count;
                self.cases_left
                    .set(self.cases_left.get().saturating_sub(count));
                figures.tally(&trial.execution, is_invalid);
            }
            Provenance::Incidental => figures.tally(&trial.execution, is_invalid),
            Provenance::Verdict(case) => subject = Some(case),
        }
        if subject.is_none() {
            (self.first_successes.borrow_mut()).take_in(trial, &mut figures.tools);
        }
        if trial.transcript().failed_to_open() && matches!(provenance, Provenance::Case) {
            let can_be_restarted = self.campaign.settings.target.can_be_restarted();
            figures.add_gap(Gap::EndedEarly { can_be_restarted });
            self.cases_left.set(0);
        }
        for (index, outcome) in &trial.judgement.properties {
            let step = trial.execution.case.steps.get(*index);
            if let Some(Action::Expect(expectation)) = step.map(|step| &step.action)
                && let Some(tally) = PropertyTally::of(expectation, outcome)
                && matches!(provenance, Provenance::Case)
            {
                figures.add_property(&tally);
            }
        }
        for rule in &trial.judgement.tested {
            if !tested.contains(rule) {
                tested.push(rule);
                figures.tested.insert(rule.id);
            }
        }
        // In a batch a reply is late for having waited its turn.
        let notes = trial
            .judgement
            .violations
            .iter()
            .filter(|one| one.severity.is_none() && in_batch.is_none());
        notes.for_each(|note| figures.add_note(note));
        drop(progress);
        let latency = trial
            .judgement
            .faults()
            .next()
            .map(|_| self.usual_latency(trial));
        self.campaign.queue.report(
            trial,
            subject,
            latency.unwrap_or_default(),
            self.search_ends.get(),
        );
    }

    fn is_barred(&self, case: &Case) -> bool {
        self.barred_handlers().iter().any(|barred| {
            case.tools_called().contains(barred)
                || case.flat_steps().any(|step| step.method() == Some(barred))
        })
    }

    fn looks_doomed(&self, case: &Case) -> bool {
        self.campaign.queue.looks_doomed(case)
    }

    fn advises_skipping(&self, case: &Case) -> bool {
        self.campaign.queue.advises_skipping(case)
    }

    fn count_findings(&self, is_counted: &dyn Fn(&Finding) -> bool) -> usize {
        self.campaign
            .queue
            .with_findings(|findings| findings.iter().filter(|one| is_counted(one)).count())
    }

    fn note_activity(&self, activity: Option<&'static str>) {
        self.campaign.progress(self.index).activity = activity;
    }

    fn take_shared_input(&self) -> Option<Case> {
        let mut position = self.next_input.get();
        let input = self.campaign.inputs.take(Some(self.index), &mut position);
        self.next_input.set(position);
        input
    }

    fn stored_recipe(&self, tool: &str) -> Option<Case> {
        self.campaign.recipes.of(tool)
    }

    fn offer_recipe(&self, tool: &str, recipe: Case, is_final: bool) {
        // What one run or job stored would keep a seed from repeating itself.
        if !self.campaign.settings.has_modelled_clock() {
            self.campaign.recipes.offer(tool, recipe, is_final);
        }
    }

    fn note_recipe_play(&self, tool: &str, trial: &Trial) {
        let mut progress = self.campaign.progress(self.index);
        if let Some(tally) = progress.figures.tools.get_mut(tool)
            && let Some(call) = WorkingCall::last_in(trial, tool)
            && tally.is_working()
            && tally.would_work_with(&call)
        {
            tally.working_call = Some(call);
        }
    }

    fn note_closest_call(&self, tool: &str, call: ClosestCall) {
        let mut progress = self.campaign.progress(self.index);
        if let Some(tally) = progress.figures.tools.get_mut(tool) {
            tally.closest_call = Some(call);
        }
    }
}
