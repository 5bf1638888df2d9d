//! Watches what the search's process holds and, when that grows, finds the case behind it.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use super::search::Search;
use super::sink::{Provenance, Sink};
use super::work::{Stage, Turn, Work};
use crate::case::Case;
use crate::case::effects::{Resource, Usage};
use crate::check::growth::{Growth, control_for, repeat};
use crate::check::{Rigour, Runner, Trial};
use crate::exec::{Halt, Placement, ProcessState};
use crate::finding::{Cause, Finding};

const USAGE_PERIOD: Duration = Duration::from_millis(250);
/// The growth, over all processes so far, that is first looked into. It doubles each time.
const FIRST_ALARM: [f64; 3] = [(2 << 20) as f64, 24.0, 8.0];
/// These take 126 MiB in all. More than that may be native memory, which no heap shows.
const ALARMS_OF_GARBAGE: i32 = 6;
const FEWEST_CASES: usize = 32;
const MOST_RECENT_CASES: usize = 2000;
const TIME_FOR_WEIGHING: Duration = Duration::from_millis(1000);
const TIME_FOR_SUSPECTS: Duration = Duration::from_secs(3);
const MOST_FINDINGS_PER_RESOURCE: usize = 3;
const REPEATS_OF_INPUT: u64 = 12;

#[derive(Default)]
pub struct GrowthWatch {
    /// By era.
    samples: [Option<UsageSample>; 2],
    /// By resource, since it was last looked into; and how often it has been.
    growth: [f64; 3],
    alarms: [i32; 3],
    /// What has gone to triage, and so is either reported or cleared.
    tried: HashSet<(Resource, String)>,
    /// How many of the pool's inputs have been weighed, so that the next time goes on from there.
    weighed: usize,
    /// Measurements would keep a seed from sending the same cases, so with a count they come last.
    waits_for_the_end: bool,
    /// Whether a rise in memory is a suspicion only if the live heap rises too.
    screens_by_heap: bool,
}

struct UsageSample {
    process: u64,
    position: usize,
    at: Duration,
    /// Nothing while the process is warming up.
    usage: Option<Usage>,
}

/// What a case is about: its last tool, or its last method.
fn topic(case: &Case) -> String {
    let names = case
        .flat_steps()
        .filter_map(|step| step.tool_call().map(|(tool, _)| tool).or(step.method()));
    names.last().unwrap_or_default().into()
}

/// Plays each case so many `times` on the running `process`, for a while, and gives what each added.
fn weigh(
    runner: &mut Runner,
    (growth, process): (Growth, &ProcessState),
    cases: impl Iterator<Item = Case>,
    times: u64,
) -> Result<Vec<(f64, Case)>, Halt> {
    let end = runner.executor.totals().cost + TIME_FOR_WEIGHING;
    let (mut before, mut rises) = (growth.amount(process), Vec::new());
    for case in cases {
        if runner.executor.totals().cost > end
            || repeat(runner, &case, (times, TIME_FOR_WEIGHING))?.is_none()
        {
            break;
        }
        let now = growth.amount(process);
        let both = now.zip(std::mem::replace(&mut before, now));
        rises.push((both.map_or(0.0, |(now, then)| now - then), case));
    }
    Ok(rises)
}

/// The last few cases that added something, of the topics that added the most in all.
fn by_topic(rises: Vec<(f64, Case)>) -> impl Iterator<Item = Case> {
    let mut topics: BTreeMap<String, (f64, Vec<Case>)> = BTreeMap::new();
    for (rise, case) in rises {
        let (total, risers) = topics.entry(topic(&case)).or_default();
        *total += rise;
        risers.extend((rise > 0.0).then_some(case));
    }
    largest_first(topics.into_values().collect())
        .flat_map(|risers| risers.into_iter().rev().take(3))
}

fn largest_first<T>(mut rises: Vec<(f64, T)>) -> impl Iterator<Item = T> {
    rises.retain(|(rise, _)| *rise > 0.0);
    rises.sort_by(|a, b| b.0.total_cmp(&a.0));
    rises.into_iter().map(|(_, riser)| riser)
}

impl GrowthWatch {
    pub fn new(waits_for_the_end: bool) -> Self {
        Self {
            waits_for_the_end,
            ..Self::default()
        }
    }

    fn sample(&mut self, search: &Search) {
        let (process, at) = (search.process(), search.spent());
        let last = self.samples[search.era]
            .take_if(|last| last.process != process.number || at >= last.at + USAGE_PERIOD);
        if self.samples[search.era].is_some() {
            return;
        }
        let last = last.filter(|last| last.process == process.number);
        let usage = process
            .view
            .as_ref()
            .filter(|_| last.is_some())
            .and_then(|view| view.usage());
        if let Some((now, last)) = usage.zip(last) {
            let was_light = process.history.was_light_since(last.position);
            for resource in Resource::ALL
                .into_iter()
                .filter(|one| was_light || *one != Resource::Memory)
            {
                let (rise, growth) = (
                    last.usage
                        .map_or(0.0, |then| now[resource] - then[resource]),
                    &mut self.growth[resource as usize],
                );
                *growth = (*growth + rise).max(0.0);
            }
        }
        let position = process.history.position();
        self.samples[search.era] = Some(UsageSample {
            process: process.number,
            position,
            at,
            usage,
        });
    }

    fn alarming(&self) -> Option<Resource> {
        Resource::ALL.into_iter().find(|resource| {
            let at = *resource as usize;
            self.growth[at] >= FIRST_ALARM[at] * 2_f64.powi(self.alarms[at])
        })
    }

    /// Looks for the case behind growth that has passed its alarm, and hands it to triage.
    fn look_into(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        let process = search.process().clone();
        let is_warm = process.is_alive && process.history.position() >= FEWEST_CASES;
        let Some(resource) = self.alarming().filter(|_| is_warm) else {
            return Ok(Turn::Idle);
        };
        self.growth[resource as usize] = 0.0;
        self.alarms[resource as usize] += 1;
        let is_its = |found: &Finding| found.violation.symptom().cause == Cause::Growth(resource);
        let is_by_every_request =
            |found: &Finding| is_its(found) && found.case == control_for(&found.case);
        if search.sink.count_findings(&is_by_every_request) > 0
            || search.sink.count_findings(&is_its) >= MOST_FINDINGS_PER_RESOURCE
        {
            return Ok(Turn::Idle);
        }
        // Weighing would slow a Python process for good, and its counted references leave little garbage.
        let has_collector =
            (search.feedback.coverage.as_ref()).is_some_and(|one| !one.may_be_python());
        self.screens_by_heap = has_collector && self.alarms[resource as usize] <= ALARMS_OF_GARBAGE;
        let pool = search.feedback.pool.inputs();
        let inputs = pool
            .iter()
            .cycle()
            .skip(self.weighed % pool.len().max(1))
            .take(pool.len());
        let inputs = inputs
            .map(|input| search.case(input.steps.clone()))
            .collect();
        // The search's process is past its warm-up, so it is the one to ask.
        let sink = search.sink;
        let find = |runner: &mut Runner| {
            self.find_grower(runner, sink, (Growth::of(resource), &process), inputs)
        };
        if let Some((case, verdict)) = search.with_runner(Placement::Search, Rigour::Quick, find)? {
            self.tried.insert((resource, topic(&case)));
            search.sink.record(&verdict, Provenance::Verdict(&case));
        }
        self.samples[search.era] = None;
        Ok(Turn::Worked)
    }

    fn find_grower(
        &mut self,
        runner: &mut Runner,
        sink: &dyn Sink,
        subject: (Growth, &ProcessState),
        inputs: Vec<Case>,
    ) -> Result<Option<(Case, Trial)>, Halt> {
        let (growth, process) = subject;
        let is_open = |case: &Case| {
            case.is_repeatable()
                && !sink.is_barred(case)
                && !self.tried.contains(&(growth.resource, topic(case)))
        };
        // A turn is many calls of one tool, so a few of each stand for them all.
        let mut recent = process.history.since(0, 8 * MOST_RECENT_CASES);
        let mut seen = BTreeMap::<String, usize>::new();
        recent.reverse();
        let rank = |case: Case| {
            (
                *seen
                    .entry(topic(&case))
                    .and_modify(|count| *count += 1)
                    .or_default(),
                case,
            )
        };
        let mut recent: Vec<_> = recent.into_iter().filter(is_open).map(rank).collect();
        recent.sort_by_key(|(rank, _)| *rank);
        let recent = weigh(
            runner,
            subject,
            recent
                .into_iter()
                .take(MOST_RECENT_CASES)
                .map(|(_, case)| case),
            1,
        )?;
        // A leak on a rare path is seldom among the last cases, but its code has an input in the pool.
        let inputs = weigh(
            runner,
            subject,
            inputs.into_iter().filter(is_open),
            REPEATS_OF_INPUT,
        )?;
        self.weighed += inputs.len();
        let least = Some(control_for(&Case::new(runner.era.revision(), []))).filter(is_open);
        let suspects = least
            .into_iter()
            .chain(largest_first(inputs).take(3))
            .chain(by_topic(recent));
        let end = runner.executor.totals().cost + TIME_FOR_SUSPECTS;
        for case in suspects.take(16) {
            if runner.executor.totals().cost > end {
                break;
            }
            if let Some((curve, mut trial)) = growth.follow(runner, process, &case)?
                && !(self.screens_by_heap && growth.is_only_garbage(runner, process, &case)?)
            {
                trial.judgement = curve.judge(None, &runner.era.oracle, trial.transcript());
                return Ok(Some((case, trial)));
            }
        }
        Ok(None)
    }
}

impl Stage for GrowthWatch {
    fn work(&self) -> Work {
        match self.alarming() {
            Some(resource) if !self.waits_for_the_end => Work::GrowthSuspects {
                is_early: self.alarms[resource as usize] == 0,
            },
            _ => Work::Watching,
        }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        if let Work::GrowthSuspects { .. } = self.work() {
            return self.look_into(search);
        }
        self.sample(search);
        Ok(Turn::Idle)
    }

    fn finish(&mut self, search: &mut Search) -> Result<(), Halt> {
        self.look_into(search).map(drop)
    }
}
