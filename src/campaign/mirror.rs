//! Takes each case of a search of the base, plays it on the working tree and on the base again, and compares.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::comparison::{Comparison, ListedChange};
use super::shared::Campaign;
use crate::case::Case;
use crate::case::property::{Outline, PlayedStep};
use crate::case::transcript::Transcript;
use crate::check::{Era, Trial};
use crate::exec::{Executor, Halt, Mode, Placement, ServerExecutor};
use crate::oracle::difference::{Difference, Differs, REQUESTS, Versions, shown_path};
use crate::protocol::rules;
use crate::stage::{Provenance, Sink};
use crate::text::clip;
use crate::triage::breaks::{Suspect, has_changed_default};

/// A difference that fresh servers have not shown may show after another history.
const MOST_TRIES: u32 = 3;
const PAUSE_BETWEEN_TRIES: Duration = Duration::from_secs(1);
/// Its words may hold a part of the input that was not told from the rest.
const MOST_REASONS_OF_TOOL: usize = 5;
const MOST_VALUES_OF_TOOL: usize = 3;
const LONGEST_HISTORY: usize = 400;
const HEAVIEST_CASE: usize = 16 << 10;

pub struct Mirror<'a> {
    campaign: &'a Campaign<'a>,
    /// The base's first.
    eras: [&'a Era; 2],
    /// With whether it must be settled before the run ends.
    suspects: Sender<(Suspect, bool)>,
    state: RefCell<MirrorState>,
    cases_left: Cell<u64>,
    next_input: Cell<usize>,
    pub until: Option<Instant>,
    pub halt: RefCell<Option<Halt>>,
}

struct MirrorState {
    /// Of the working tree, and of the base's second run.
    executors: [ServerExecutor; 2],
    /// The number of the base's process that they keep step with.
    process: u64,
    history: Vec<Arc<Case>>,
    has_diverged: bool,
    tries: BTreeMap<Difference, (u32, Instant)>,
    noise: BTreeSet<Difference>,
}

impl<'a> Mirror<'a> {
    pub fn new(
        campaign: &'a Campaign<'a>,
        eras: [&'a Era; 2],
        executors: [ServerExecutor; 2],
        suspects: Sender<(Suspect, bool)>,
    ) -> Self {
        let state = MirrorState {
            executors,
            process: 0,
            history: Vec::new(),
            has_diverged: false,
            tries: BTreeMap::new(),
            noise: BTreeSet::new(),
        };
        Self {
            campaign,
            eras,
            suspects,
            state: state.into(),
            cases_left: campaign.settings.budget.cases.unwrap_or(u64::MAX).into(),
            next_input: Cell::default(),
            until: None,
            halt: RefCell::default(),
        }
    }

    fn versions(&self) -> Versions<'a> {
        Versions {
            old: &self.eras[0].oracle,
            new: &self.eras[1].oracle,
        }
    }

    fn with_comparison(&self, change: impl FnOnce(&mut Comparison)) {
        change(
            self.campaign
                .progress(0)
                .figures
                .comparison
                .get_or_insert_default(),
        );
    }

    fn follow(&self, trial: &Trial) -> Result<(), Halt> {
        let (state, case) = (&mut *self.state.borrow_mut(), &trial.execution.case);
        if std::mem::replace(&mut state.process, trial.execution.process.number) != state.process {
            state.executors.iter_mut().for_each(Executor::release);
            (state.history, state.has_diverged) = (Vec::new(), false);
        }
        let mode = Mode {
            until: self.until,
            ..Mode::new(Placement::Search, self.campaign.settings.timing)
        };
        let (old, new) = (trial.transcript(), state.executors[0].run(case, mode)?);
        let again = state.executors[1].run(case, mode)?.transcript;
        let compared = self
            .versions()
            .compare(case, [old, &new.transcript, &again]);
        let redactor = self.campaign.settings.redactor();
        self.with_comparison(|comparison| {
            for tool in compared
                .served
                .iter()
                .filter_map(|it| case.steps[*it].handler())
            {
                (comparison.calls.get_mut(tool).into_iter()).for_each(|count| *count += 1);
            }
            for noise in compared
                .noise
                .iter()
                .filter(|it| state.noise.insert(Difference::clone(it)))
            {
                let (subject, part) = (&noise.handler, part_of(&noise.what));
                (comparison.changes)
                    .retain(|it| it.call.is_none() || (&it.subject, &it.part) != (subject, &part));
            }
        });
        for (index, difference) in &compared.differences {
            let shown = Case::new(case.revision, &case.steps[..=*index]);
            if !difference.what.is_break()
                && !state.has_diverged
                && !state.noise.contains(difference)
            {
                let mut change =
                    changed_value(difference, *index, [old, &new.transcript], &redactor);
                change.call = Some(clip(&redactor.text(&without_answers(&shown)), 300));
                self.with_comparison(|comparison| {
                    let own = comparison
                        .changes
                        .iter()
                        .filter(|it| it.subject == change.subject);
                    if own.filter(|it| it.call.is_some()).count() < MOST_VALUES_OF_TOOL {
                        comparison.add_change(change);
                    }
                });
            }
            self.suspect(state, difference, shown);
        }
        let may_write = |index: &usize| {
            let tool = case.steps[*index].tool_call().map(|call| call.0);
            let mut tools = self.eras[0].callable.iter();
            tools.any(|it| Some(&*it.name) == tool && !it.is_read_only)
                && old.upstream.iter().all(|call| call.step != *index)
        };
        state.has_diverged |= compared.has_diverged;
        if !compared.has_diverged
            && compared.served.iter().any(may_write)
            && case.size().1 < HEAVIEST_CASE
        {
            state
                .history
                .drain(..state.history.len().saturating_sub(LONGEST_HISTORY));
            state.history.push(case.clone());
        }
        if new.transcript.ending.is_some() {
            // Its data is gone, so the others have to start over too.
            state.has_diverged = true;
            let mut trial = self.eras[1].judge(new);
            trial.judgement.violations.retain(|it| it.is_fatal());
            self.campaign
                .queue
                .report(&trial, None, Duration::ZERO, self.until);
        }
        if !compared.served.is_empty() {
            let tested = [
                &rules::STILL_SERVED,
                &rules::STILL_IN_REPLY,
                &rules::STILL_SAME_DEFAULT,
            ];
            (self.campaign.progress(0).figures.tested).extend(tested.map(|rule| rule.id));
        }
        Ok(())
    }

    fn suspect(&self, state: &mut MirrorState, difference: &Difference, case: Case) {
        let is_urgent = match difference.what.is_break() {
            true => Some(true),
            false => has_changed_default(self.versions(), &case),
        };
        let is_refusal = |it: &Difference| {
            matches!(it.what, Differs::Refused(_)) && it.handler == difference.handler
        };
        let has_room = match state.tries.get(difference) {
            Some((tries, last)) => {
                is_urgent == Some(true)
                    && *tries < MOST_TRIES
                    && last.elapsed() > PAUSE_BETWEEN_TRIES
            }
            None => {
                !is_refusal(difference)
                    || state.tries.keys().filter(|it| is_refusal(it)).count() < MOST_REASONS_OF_TOOL
            }
        };
        let Some(is_urgent) = is_urgent.filter(|_| has_room) else {
            return;
        };
        let tries = state.tries.get(difference).map_or(0, |it| it.0);
        // After a divergence most differences only follow from that, so they use up no try.
        let tries = tries + u32::from(!state.has_diverged || tries + 1 < MOST_TRIES);
        state
            .tries
            .insert(difference.clone(), (tries, Instant::now()));
        let suspect = Suspect {
            difference: difference.clone(),
            case,
            history: state.history.clone(),
        };
        // The prover has only gone if the run is stopping.
        let _ = self.suspects.send((suspect, is_urgent));
    }

    /// Whether the processes may hold data that would hide a difference, or make one up.
    pub fn has_state(&self) -> bool {
        let state = self.state.borrow();
        state.has_diverged || !state.history.is_empty()
    }
}

fn part_of(what: &Differs) -> String {
    match what.path().unwrap_or_default() {
        path if path.starts_with(REQUESTS) => shown_path(path).into(),
        path => format!("{} of its reply", shown_path(path)),
    }
}

fn changed_value(
    difference: &Difference,
    index: usize,
    transcripts: [&Transcript; 2],
    redactor: &crate::secrets::Redactor,
) -> ListedChange {
    let values = transcripts.map(|transcript| {
        let outline = Outline::of(&PlayedStep::at(index, transcript).unwrap_or_default());
        match outline.values_at(difference.what.path().unwrap_or_default()) {
            [Value::Array(length)] => format!("{} items", length[0]).into(),
            [only] => only.clone(),
            several => Value::from(several),
        }
    });
    ListedChange::new(
        &difference.handler,
        &part_of(&difference.what),
        values.each_ref(),
        redactor,
    )
}

/// The last step, as a reproducer has it.
fn without_answers(case: &Case) -> String {
    let last = case.steps.last().cloned();
    String::from_iter(last.map(|step| step.delivered(|how| how.upstream = None).to_line()))
}

impl Sink for Mirror<'_> {
    fn room(&self) -> u64 {
        match self.campaign.is_stopped() || self.halt.borrow().is_some() {
            true => 0,
            false => self.cases_left.get(),
        }
    }

    fn record(&self, trial: &Trial, provenance: Provenance) {
        let (case, process) = (&trial.execution.case, &trial.execution.process);
        if !matches!(provenance, Provenance::Case) {
            return;
        }
        self.cases_left.set(self.cases_left.get().saturating_sub(1));
        let is_in_order = case.flat_steps().count() == case.steps.len();
        if process.is_of_search && process.is_alive && is_in_order {
            self.halt.replace(self.follow(trial).err());
        }
    }

    /// A call of a tool that is gone would only set the versions apart.
    fn is_barred(&self, case: &Case) -> bool {
        let (is_listed, [old, new]) = (
            |era: &Era, tool| era.oracle.schemas.contains_key(tool),
            self.eras,
        );
        (case.tools_called().iter()).any(|tool| is_listed(old, tool) && !is_listed(new, tool))
            || case.flat_steps().count() > case.steps.len()
    }

    fn looks_doomed(&self, case: &Case) -> bool {
        self.campaign.queue.looks_doomed(case)
    }

    fn advises_skipping(&self, _: &Case) -> bool {
        true
    }

    /// Those that reach new code in the working tree are the likeliest to show what it does otherwise.
    fn take_shared_input(&self) -> Option<Case> {
        let mut position = self.next_input.get();
        let input = self.campaign.inputs.take(Some(usize::MAX), &mut position);
        self.next_input.set(position);
        input
    }

    fn stored_recipe(&self, tool: &str) -> Option<Case> {
        self.campaign.recipes.of(tool)
    }
}
