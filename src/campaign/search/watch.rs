//! Watches the running server from outside for writes and growth, cheaply, and names suspects.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Search;
use crate::campaign::experiment::growth::{self, control_for};
use crate::campaign::experiment::{Experiment, Rigour};
use crate::campaign::guide::Strategy;
use crate::campaign::history::History;
use crate::campaign::{Error, Event, FUZZING, joined};
use crate::case::effects::{Resource, Usage};
use crate::case::recipe::Recipe;
use crate::case::{Action, Case};
use crate::oracle::writes::{Promise, is_housekeeping};
use crate::protocol::revision::Revision;
use crate::protocol::rules;
use crate::target::Annex;
use crate::target::layer::Snapshot;

const CASES_PER_GLANCE: usize = 256;
const MOST_SUSPECTS: usize = 1024;
const CASES_PER_AUDIT: usize = 256;
const USAGE_PERIOD: Duration = Duration::from_millis(250);
/// The growth, over all processes so far, that is first looked into. It doubles each time.
const FIRST_ALARM: [f64; 3] = [(2 << 20) as f64, 24.0, 8.0];
const TIME_FOR_MEASURING: Duration = Duration::from_millis(1500);
const TIME_FOR_SUSPECTS: Duration = Duration::from_secs(4);
const MOST_FINDINGS_PER_RESOURCE: usize = 3;

#[derive(Default)]
pub struct Watch {
    annex: Option<Arc<Annex>>,
    layer: Snapshot,
    /// How many cases of the history came before the last glance at the layer, and before the last usage.
    glanced: usize,
    measured: usize,
    suspects: Vec<Case>,
    usage: Option<Usage>,
    measured_at: Option<Instant>,
    growth: [f64; 3],
    alarms: [i32; 3],
    /// What has been tried in earnest, and so is either reported or cleared.
    tried: HashSet<(Resource, String)>,
}

impl Watch {
    /// Calls that were made while files changed, as one case.
    pub fn take_suspects(&mut self, revision: Revision) -> Option<Case> {
        let suspects = self
            .suspects
            .split_off(self.suspects.len().saturating_sub(CASES_PER_AUDIT));
        (!suspects.is_empty()).then(|| Case {
            revision,
            ..joined(&suspects)
        })
    }
}

/// Whether `case` can be played over and over in one session.
fn is_repeatable(case: &Case) -> bool {
    let stays = |action: &Action| {
        !matches!(
            action,
            Action::Close | Action::Reconnect | Action::Request { id: Some(_), .. }
        )
    };
    case.open
        && case.size().0 <= 8
        && case.size().1 < 4096
        && case.flat_steps().all(|step| stays(&step.action))
        && !case.holds(&|recipe| matches!(recipe, Recipe::Canary(_)))
}

/// What a case is about: its last tool, or its last method.
fn topic(case: &Case) -> String {
    let names = case
        .flat_steps()
        .filter_map(|step| step.tool_call().map(|(tool, _)| tool).or(step.method()));
    names.last().unwrap_or_default().into()
}

impl Search<'_> {
    /// Called after each case of the history.
    pub(super) fn keep_watch(&mut self) {
        let Some(annex) = self.lab.annex() else {
            return;
        };
        let watch = &mut self.watch;
        if !watch
            .annex
            .as_ref()
            .is_some_and(|known| Arc::ptr_eq(known, annex))
        {
            (watch.annex, watch.layer) = (Some(annex.clone()), Snapshot::default());
            (watch.usage, watch.measured_at) = (None, Some(Instant::now()));
        }
        if watch
            .measured_at
            .is_some_and(|at| at.elapsed() > USAGE_PERIOD)
        {
            let usage = annex.usage();
            let was_light = self.history.was_light_since(watch.measured);
            for resource in Resource::ALL
                .into_iter()
                .filter(|one| was_light || *one != Resource::Memory)
            {
                let rise = usage
                    .zip(watch.usage)
                    .map_or(0.0, |(now, then)| now[resource] - then[resource]);
                watch.growth[resource as usize] = (watch.growth[resource as usize] + rise).max(0.0);
            }
            (watch.usage, watch.measured_at, watch.measured) =
                (usage, Some(Instant::now()), self.history.len());
        }
        if self.history.len() >= watch.glanced + CASES_PER_GLANCE {
            self.glance_at_layer(self.history.len());
        }
    }

    /// Starts the history anew, after a last look at what the old one wrote.
    pub(super) fn end_history(&mut self) {
        // A case that ended the server would end an audit too.
        let survived = self
            .history
            .len()
            .saturating_sub(usize::from(!self.lab.driver.is_running()));
        self.glance_at_layer(survived);
        self.history = History::default();
        (self.watch.glanced, self.watch.measured, self.watch.annex) = (0, 0, None);
    }

    fn glance_at_layer(&mut self, end: usize) {
        let watch = &mut self.watch;
        let start = std::mem::replace(&mut watch.glanced, end);
        let Some((annex, count)) = watch.annex.as_ref().zip(end.checked_sub(start)) else {
            return;
        };
        let tops = self.lab.folders.tops();
        let layer = Snapshot::glance(annex, &|path| is_housekeeping(path, &tops));
        if layer == watch.layer {
            return;
        }
        watch.layer = layer;
        let oracle = &self.eras[0].oracle;
        let is_reported = |tool: &str| {
            let symptom = format!("{} {tool}", rules::TOOL_ANNOTATIONS_ARE_HINTS.id);
            self.outcome
                .findings
                .iter()
                .any(|finding| finding.sign.symptom == symptom)
        };
        let is_suspect = |case: &Case| {
            let tools = || {
                case.steps
                    .iter()
                    .map(|step| step.tool_call().map(|(tool, _)| tool))
            };
            tools()
                .flatten()
                .any(|tool| Promise::of(oracle, tool).is_some())
                && tools().all(|tool| tool.is_some_and(|tool| !is_reported(tool)))
                && is_repeatable(case)
        };
        watch
            .suspects
            .extend(self.history.since(start).take(count).filter(is_suspect));
        watch
            .suspects
            .drain(..watch.suspects.len().saturating_sub(MOST_SUSPECTS));
    }

    /// At the end of the search: follows up what is still under suspicion.
    pub(super) fn look_last(&mut self, era: usize) -> Result<(), Error> {
        if self.settings.budget.cases.is_some() {
            self.look_into_growth(era)?;
        }
        self.end_history();
        let is_first = self.guide.turns_of(Strategy::Audits) == 0;
        if is_first {
            self.go_deeper(Strategy::Audits, era)?;
        }
        Ok(())
    }

    /// Looks for the case behind growth that has passed its alarm, and has that proved on a fresh server.
    pub(super) fn look_into_growth(&mut self, era: usize) -> Result<(), Error> {
        let watch = &self.watch;
        let is_alarming = |resource: &Resource| {
            let at = *resource as usize;
            watch.growth[at] >= FIRST_ALARM[at] * 2_f64.powi(watch.alarms[at])
        };
        let resource = Resource::ALL.into_iter().find(is_alarming);
        let Some(resource) =
            resource.filter(|_| self.lab.driver.is_running() && self.history.len() >= 32)
        else {
            return Ok(());
        };
        self.watch.growth[resource as usize] = 0.0;
        self.watch.alarms[resource as usize] += 1;
        let symptom = format!("{} {}", rules::GROWTH_BOUNDED.id, resource.name());
        let found: Vec<_> = self
            .outcome
            .findings
            .iter()
            .filter(|one| one.sign.symptom == symptom)
            .collect();
        let is_every_request = found.iter().any(|one| one.case == control_for(&one.case));
        if is_every_request || found.len() >= MOST_FINDINGS_PER_RESOURCE {
            return Ok(());
        }
        (self.listener)(Event::Stage(&format!(
            "looking into the growth of {}",
            resource.name()
        )));
        let suspect = self.find_grower(resource, era)?;
        self.end_history();
        self.lab.driver.reset();
        if let Some(case) = suspect {
            self.watch.tried.insert((resource, topic(&case)));
            self.experiment(Experiment::Growth(resource), &case, era)?;
        }
        (self.listener)(Event::Stage(FUZZING));
        Ok(())
    }

    /// The running server is past its warm-up, so it is the one to ask.
    fn find_grower(&mut self, resource: Resource, era: usize) -> Result<Option<Case>, Error> {
        let (lab, era) = (&mut self.lab, &self.eras[era]);
        let is_untried = |case: &Case| !self.watch.tried.contains(&(resource, topic(case)));
        let recent = self
            .history
            .since(0)
            .rev()
            .filter(is_repeatable)
            .filter(is_untried);
        // By topic: how much its cases added in all, and those that added something.
        let mut rises: HashMap<String, (f64, Vec<Case>)> = HashMap::new();
        let amount =
            |lab: &crate::campaign::lab::Lab| lab.annex()?.usage().map(|usage| usage[resource]);
        let (start, mut before) = (Instant::now(), amount(lab));
        for case in recent.take(2000) {
            if start.elapsed() > TIME_FOR_MEASURING || !lab.driver.would_continue(&case) {
                break;
            }
            lab.play(era, &case, lab.timing)?;
            let now = amount(lab);
            let rise = now
                .zip(std::mem::replace(&mut before, now))
                .map_or(0.0, |(now, then)| now - then);
            let (total, risers) = rises.entry(topic(&case)).or_default();
            *total += rise;
            risers.extend((rise > 0.0).then_some(case));
        }
        let mut ranked: Vec<_> = rises
            .into_values()
            .filter(|(total, _)| *total > 0.0)
            .collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let least = control_for(&Case::new(era.oracle.catalog.revision, []));
        let risers = ranked
            .iter()
            .flat_map(|(_, risers)| risers.iter().rev().take(3));
        let start = Instant::now();
        for case in [&least]
            .into_iter()
            .filter(|case| is_untried(case))
            .chain(risers)
            .take(16)
        {
            if start.elapsed() > TIME_FOR_SUSPECTS {
                break;
            }
            if growth::follow(lab, era, case, resource, Rigour::Quick)?.is_some() {
                return Ok(Some(case.clone()));
            }
        }
        Ok(None)
    }
}
