//! Plays a suspected break on fresh servers of both versions, and shrinks it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::claims::{self, CALL, ChangedDefault};
use super::defaults::variants;
use crate::case::activity::ReadKind;
use crate::case::property::{Outline, PlayedStep, Proof, PropertyOutcome};
use crate::case::{Case, Step};
use crate::check::Era;
use crate::error::RunError;
use crate::exec::{Execution, Executor, Halt, Mode, Placement, ServerExecutor, Start};
use crate::finding::{Finding, Reproduced, SourceLine};
use crate::oracle::difference::{Difference, Differs, Versions, has_guess};
use crate::protocol::rules::Kind;
use crate::settings::Settings;
use crate::shrink;
use crate::triage::base::Base;
use crate::triage::identity;
use crate::triage::investigation::seen_once;

/// In steps: how much of what the servers had been sent is tried before a case that shows nothing alone.
const HISTORIES: [usize; 3] = [0, 24, 400];
/// On a server that starts sooner, the last proof is played so many times.
const SLOW_START: Duration = Duration::from_millis(400);
const FINAL_PLAYS: u32 = 3;
const OLD: usize = 0;
const NEW: usize = 1;

/// A difference that the kept processes have shown.
pub struct Suspect {
    pub difference: Difference,
    /// It ends with the step that differs.
    pub case: Case,
    /// The earlier cases of those processes that may have changed their data.
    pub history: Vec<Arc<Case>>,
}

pub struct BreakProver<'a> {
    /// Each pair has the base's first.
    eras: [&'a Era; 2],
    executors: [ServerExecutor; 2],
    settings: &'a Settings,
    blamed: BTreeSet<ChangedDefault>,
}

impl<'a> BreakProver<'a> {
    /// `executor` is of the working tree.
    pub fn new(
        base: &'a Base,
        eras: [&'a Era; 2],
        (executor, settings): (ServerExecutor, &'a Settings),
    ) -> Result<Self, RunError> {
        Ok(Self {
            eras,
            executors: [base.executor()?, executor],
            settings,
            blamed: BTreeSet::new(),
        })
    }

    fn versions(&self) -> Versions<'a> {
        Versions {
            old: &self.eras[OLD].oracle,
            new: &self.eras[NEW].oracle,
        }
    }

    /// `shrink_time` is for a case that has shown the difference again.
    pub fn prove(
        &mut self,
        suspect: &Suspect,
        shrink_time: Duration,
    ) -> Result<Option<Finding>, Halt> {
        let (wanted, mut tried) = (&suspect.difference, 0);
        if !wanted.what.is_break() && self.open_variants(&suspect.case).next().is_none() {
            return Ok(None);
        }
        for length in HISTORIES {
            let case = with_history(suspect, length);
            let is_new = std::mem::replace(&mut tried, case.steps.len()) < tried;
            // Servers that have been sent nothing that lasts need no restart.
            if !is_new || !self.shows(&case, wanted, suspect.history.is_empty(), true)? {
                continue;
            }
            let default = self.default_behind(&case, wanted)?;
            if !wanted.what.is_break() && default.is_none() {
                return Ok(None);
            }
            let deadline = Instant::now() + shrink_time;
            let small = self.shrink(&case, wanted, deadline)?;
            let is_partly_shrunk = Instant::now() > deadline;
            let mut found = None;
            if small != case {
                let default = self.default_behind(&small, wanted)?;
                found = self.conclude(small, (wanted, default))?;
            }
            if found.is_none() {
                found = self.conclude(case, (wanted, default))?;
            }
            return Ok(found.map(|it| Finding {
                is_partly_shrunk,
                ..it
            }));
        }
        Ok(None)
    }

    /// `case` ends in a claim. The finding, if that holds of the base and not of the working tree.
    pub fn prove_claim(&mut self, case: Case, is_stateless: bool) -> Result<Option<Finding>, Halt> {
        let is_quick = self.executors[NEW].start_cost(Start::Plain) < SLOW_START;
        let (plays, mut finding) = (if is_quick { FINAL_PLAYS } else { 1 }, None);
        for _ in 0..plays {
            let start = self.quickest_start(OLD, &case);
            let placements = match is_stateless {
                true => [Placement::Reuse(start), Placement::Reuse(Start::Plain)],
                false => [Placement::Fresh(start), Placement::Fresh(Start::Plain)],
            };
            let old = self.eras[OLD].judge(self.play(OLD, &case, placements[OLD])?);
            if old.outcome() != Some(&PropertyOutcome::Held) {
                return Ok(None);
            }
            let new = self.eras[NEW].judge(self.play(NEW, &case, placements[NEW])?);
            let Some(violation) = new.judgement.faults().find(|it| it.kind == Kind::Breaking)
            else {
                return Ok(None);
            };
            finding = Some(seen_once(&new, violation, case.clone()));
        }
        Ok(finding.map(|mut finding| {
            finding.reproduced = Reproduced {
                times: plays,
                of: plays,
            };
            // With an earlier step to blame, the last is only where it shows.
            finding.violation.tool = case
                .main_tool()
                .map(String::from)
                .filter(|_| case.last_tool().is_some() || is_stateless);
            finding.tools = Default::default();
            finding.tools.add(&finding.violation);
            let hunk = (case.main_tool()).and_then(|tool| self.settings.change.only_hunk_of(tool));
            finding.violation.location = hunk.map(|hunk| SourceLine {
                file: hunk.file.clone(),
                line: hunk.lines.start as usize,
                text: String::new(),
            });
            identity::name(&mut finding, self.eras[NEW], &self.settings.redactor());
            finding
        }))
    }

    fn play(
        &mut self,
        version: usize,
        case: &Case,
        placement: Placement,
    ) -> Result<Execution, Halt> {
        let mode = Mode::new(placement, self.settings.timing);
        self.executors[version].run(&Arc::new(case.clone()), mode)
    }

    fn quickest_start(&mut self, version: usize, case: &Case) -> Start {
        // A fork gets no sample files.
        match !case.has_sample() && self.executors[version].can_fork(true) {
            true => Start::Fork,
            false => Start::Plain,
        }
    }

    fn play_quickly(
        &mut self,
        version: usize,
        case: &Case,
        may_reuse: bool,
    ) -> Result<Execution, Halt> {
        let start = self.quickest_start(version, case);
        let placement = match may_reuse && start != Start::Fork {
            true => Placement::Reuse(start),
            false => Placement::Fresh(start),
        };
        self.play(version, case, placement)
    }

    /// Whether the last step differs so. The base's second run comes last, so that a clock cannot pass for a change.
    fn shows(
        &mut self,
        case: &Case,
        wanted: &Difference,
        may_reuse: bool,
        runs_base_twice: bool,
    ) -> Result<bool, Halt> {
        let (versions, last) = (self.versions(), case.steps.len().saturating_sub(1));
        let old = self.play_quickly(OLD, case, may_reuse)?.transcript;
        let new = self.play_quickly(NEW, case, may_reuse)?.transcript;
        let is_there = |again| {
            let mut all = versions
                .compare(case, [&old, &new, again])
                .differences
                .into_iter();
            all.any(|(step, it)| step == last && it == *wanted)
        };
        Ok(is_there(&old)
            && (!runs_base_twice || is_there(&self.play_quickly(OLD, case, may_reuse)?.transcript)))
    }

    fn shrink(
        &mut self,
        case: &Case,
        wanted: &Difference,
        deadline: Instant,
    ) -> Result<Case, Halt> {
        let (era, mut halt, mut is_alone) = (self.eras[OLD], None, case.steps.len() == 1);
        let mut still_shows = |smaller: &Case| {
            (Instant::now() < deadline).then_some(())?;
            if smaller.steps.last().and_then(Step::handler) != Some(&wanted.handler) {
                return Some(false);
            }
            let shows = self.shows(smaller, wanted, is_alone, false);
            let shows = shows.map_err(|error| halt = Some(error)).ok()?;
            is_alone |= shows && smaller.steps.len() == 1;
            Some(shows)
        };
        let small = shrink::shrink(case.clone(), &|tool| era.generator(tool), &mut still_shows);
        // A step that reaches no API needs none of its answers.
        let mut bare = small.clone();
        (bare.steps.iter_mut()).for_each(|step| step.delivery.upstream = None);
        let is_enough = bare != small && still_shows(&bare) == Some(true);
        halt.map_or(Ok(if is_enough { bare } else { small }), Err)
    }

    fn open_variants(&self, case: &Case) -> impl Iterator<Item = super::defaults::Variant> + use<> {
        let mut all = variants(self.versions(), case);
        all.retain(|it| !self.blamed.contains(&it.default));
        all.into_iter()
    }

    /// The argument which, once it is written out, makes both versions do what the base does without it.
    fn default_behind(
        &mut self,
        case: &Case,
        wanted: &Difference,
    ) -> Result<Option<ChangedDefault>, Halt> {
        let Differs::Value(path) = &wanted.what else {
            return Ok(None);
        };
        let (variants, is_alone) = (self.open_variants(case), case.steps.len() == 1);
        let mut values = |version, case: &Case| {
            let execution = self.play_quickly(version, case, is_alone)?;
            let last = PlayedStep::at(case.steps.len() - 1, &execution.transcript);
            Ok::<_, Halt>(
                last.filter(|it| it.ok)
                    .map(|it| Outline::of(&it).values_at(path).to_vec()),
            )
        };
        let before = values(OLD, case)?;
        for variant in variants.filter(|_| before.is_some()) {
            if values(NEW, &variant.case)? == before && values(OLD, &variant.case)? == before {
                return Ok(Some(variant.default));
            }
        }
        Ok(None)
    }

    fn conclude(
        &mut self,
        mut case: Case,
        (wanted, default): (&Difference, Option<ChangedDefault>),
    ) -> Result<Option<Finding>, Halt> {
        let last = case.steps.len().saturating_sub(1);
        let old = self.play_quickly(OLD, &case, false)?.transcript;
        let claim = case
            .steps
            .last()
            .zip(PlayedStep::at(last, &old))
            .and_then(|(step, before)| {
                claims::of_difference(
                    (wanted, default.as_ref()),
                    (step, &before),
                    &self.settings.redactor(),
                )
            });
        let Some(mut claim) = claim else {
            return Ok(None);
        };
        let is_of_reply = matches!(wanted.what, Differs::Lost(_) | Differs::Retyped { .. });
        let is_in_doubt = is_of_reply
            && has_guess(last, &old)
            && !self
                .members_missed(NEW, &case)?
                .is_subset(&self.members_missed(OLD, &case)?);
        if is_in_doubt {
            claim = claim.proof(Proof::Suspicion);
        }
        for (index, step) in case.steps.iter_mut().enumerate() {
            if index == last {
                step.name = Some(CALL.into());
            } else if PlayedStep::at(index, &old).is_some_and(|it| !it.ok) {
                claim = claim.may_fail(step.name.get_or_insert(format!("refused{index}")));
            }
        }
        let mut causes = Vec::new();
        if matches!(&wanted.what, Differs::Refused(reason) if reason.starts_with('"')) {
            let trial =
                self.eras[NEW].judge(self.play(NEW, &case, Placement::Fresh(Start::Probed))?);
            let own = trial.judgement.faults().filter(|it| it.step == Some(last));
            causes.extend(own.map(|it| it.symptom().clone()));
        }
        case.steps = claim.after(case.steps);
        let mut finding = self.prove_claim(case, false)?;
        if let Some(finding) = finding.as_mut().filter(|_| is_in_doubt) {
            let words = "the API's answer, which was learned from the base, has all that the working tree reads";
            finding.violation.evidence.push("assumes", words);
        }
        self.blamed.extend(default.filter(|_| finding.is_some()));
        Ok(finding.map(|it| Finding { causes, ..it }))
    }

    /// What a version looks for in the answers of the last step, and does not find there.
    fn members_missed(&mut self, version: usize, case: &Case) -> Result<BTreeSet<String>, Halt> {
        let mut case = case.clone();
        let mut bodies = Vec::new();
        if let Some(answers) = (case.steps.last_mut()).and_then(|it| it.delivery.upstream.as_mut())
        {
            for answer in Arc::make_mut(answers) {
                answer.mark = Some(bodies.len());
                bodies.push(answer.json.clone().unwrap_or_default());
            }
        }
        let traced = self.play(version, &case, Placement::Reuse(Start::Reading))?;
        let reads = traced.activities.iter().filter_map(|it| it.read.as_ref());
        let missed = reads.filter(|read| {
            let step_into = |part: &'_ Value, step: &Value| match step.as_str() {
                Some(name) => part.get(name).cloned(),
                None => part.get(0).cloned(),
            };
            let body = bodies.get(read.answer).cloned();
            matches!(read.kind, ReadKind::Member | ReadKind::Optional)
                && body.is_some_and(|body| {
                    read.path
                        .iter()
                        .try_fold(body, |part, step| step_into(&part, step))
                        .is_none()
                })
        });
        Ok(missed
            .map(|read| Value::from(read.path.clone()).to_string())
            .collect())
    }
}

/// The suspect's case, after as many of the latest cases as fit into so many steps.
fn with_history(suspect: &Suspect, most_steps: usize) -> Case {
    let mut count = 0;
    let latest = suspect.history.iter().rev().take_while(|case| {
        count += case.steps.len();
        count <= most_steps
    });
    let mut cases = Vec::from_iter(
        [&suspect.case]
            .into_iter()
            .chain(latest.map(|it| &**it))
            .cloned(),
    );
    cases.reverse();
    Case::joined(&cases).unwrap_or_else(|| suspect.case.clone())
}
