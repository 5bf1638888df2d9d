//! The comparison with a base: one thread searches for differences, and another proves those that are breaks.

use std::collections::{BTreeSet, VecDeque};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use super::budget::SearchTime;
use super::comparison::Comparison;
use super::mirror::Mirror;
use super::shared::Campaign;
use crate::case::Case;
use crate::check::Era;
use crate::error::RunError;
use crate::exec::{Halt, ServerExecutor, Start};
use crate::protocol::catalog::Listing;
use crate::protocol::rules;
use crate::schedule::Scheduler;
use crate::stage::{self, Search, Sink};
use crate::triage::Base;
use crate::triage::breaks::{BreakProver, Suspect, gone_items};

/// Processes that hold data are replaced after so many times their start, and no sooner than this.
const LIFE_IN_STARTS: u32 = 15;
const SHORTEST_LIFE: Duration = Duration::from_secs(3);
/// A break gets this part of the time for shrinking, and less once the search is over.
const SHARE_OF_SHRINK_TIME: (u32, u32) = (3, 10);

/// A suspect, and whether it must be settled before the run ends.
type Lead = (Suspect, bool);

/// The base, and an era that both versions speak: the base's first.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    base: &'a Base,
    eras: [&'a Era; 2],
}

impl Campaign<'_> {
    /// Lists what the two versions declare otherwise. Nothing if there is no base.
    pub(super) fn pair_with<'e>(&'e self, eras: &'e [Era]) -> Result<Option<Pair<'e>>, RunError> {
        let Some(base) = self.queue.base else {
            return Ok(None);
        };
        let mut shared = (base.eras.iter())
            .filter_map(|old| Some([old, eras.iter().find(|new| new.covers(old.revision()))?]));
        let eras @ [old, new] = shared.next().ok_or(RunError::NoSharedRevision)?;
        let tools = old.callable.iter().map(|tool| (tool.name.clone(), 0));
        let mut comparison = Comparison {
            base: base.name.clone(),
            calls: tools
                .filter(|it| new.oracle.schemas.contains_key(&it.0))
                .collect(),
            ..Comparison::default()
        };
        let (catalogs, redactor) = (
            eras.map(|era| &era.oracle.catalog),
            self.settings.redactor(),
        );
        comparison.note_lists(catalogs, &self.settings.change, &redactor);
        self.progress(0).figures.comparison = Some(comparison);
        Ok(Some(Pair { base, eras }))
    }

    /// Of the working tree, with no probes.
    fn plain_executor(&self) -> Result<ServerExecutor, RunError> {
        let mut settings = self.settings.clone();
        settings.follows_coverage = false;
        Ok(ServerExecutor::new(&settings, self.interrupt.clone())?)
    }

    pub(super) fn seek_differences(
        &self,
        pair: Pair,
        time: SearchTime,
        leads: Sender<Lead>,
    ) -> Result<(), RunError> {
        let (settings, eras) = (&pair.base.settings, std::slice::from_ref(pair.eras[0]));
        let executors = [self.plain_executor()?, pair.base.executor()?];
        let (mut mirror, mut executor) = (
            Mirror::new(self, pair.eras, executors, leads),
            pair.base.executor()?,
        );
        mirror.until = time.end();
        let mut search = Search::new(&mut executor, &mirror, settings, eras, self.settings.seed);
        search.until = mirror.until;
        // Calls that are in flight together may be taken in any order.
        search.feedback.batch_sizes.clear();
        // Its processes have no probe to say so, and it must not wait for the working tree to learn an API's answers.
        search.feedback.is_watched = true;
        let mut stages = stage::stages_of_base(settings, eras);
        let stages = stages.iter_mut().map(|stage| &mut **stage as _);
        let mut scheduler =
            Scheduler::new(stages, time.longest_first_pass(), settings.change.clone());
        let (mut born, mut ended) = (Instant::now(), Ok(true));
        while matches!(ended, Ok(true)) && mirror.room() > 0 && !self.interrupt.is_raised() {
            let now = Instant::now();
            let only_due = time.is_in_extra_time(now);
            if mirror.until.is_some_and(|until| now >= until)
                || (only_due && scheduler.gaps().is_empty())
            {
                break;
            }
            let life = SHORTEST_LIFE.max(search.executor.start_cost(Start::Plain) * LIFE_IN_STARTS);
            if now > born + life && mirror.has_state() {
                born = now;
                search.executor.release();
            }
            ended = (scheduler.run_turn(&mut search, only_due))
                .and_then(|goes_on| search.collect_overdue(false).map(|()| goes_on));
        }
        match ended.err().or(mirror.halt.take()) {
            None | Some(Halt::BudgetSpent) => Ok(()),
            Some(halt) => Err(halt.into()),
        }
    }

    /// Goes on until the search is over, and every lead that could fail the run is settled.
    pub(super) fn prove_breaks(&self, pair: Pair, leads: Receiver<Lead>) -> Result<(), RunError> {
        let [old, new] = pair.eras;
        let mut prover = BreakProver::new(
            pair.base,
            pair.eras,
            (self.plain_executor()?, self.settings),
        )?;
        let note_open = |handlers: &mut dyn Iterator<Item = &String>| {
            let (redactor, figures) = (self.settings.redactor(), &mut self.progress(0).figures);
            figures.comparison.get_or_insert_default().unsettled =
                handlers.map(|it| redactor.text(it)).collect();
        };
        let gone = gone_items(&old.oracle.catalog, &new.oracle.catalog);
        note_open(&mut gone.iter().map(|it| &it.0));
        for (_, steps) in gone.iter().filter(|it| !old.is_forbidden(&it.0)) {
            if let Some(finding) = prover.prove_claim(Case::new(old.revision(), &**steps), true)? {
                self.queue.adopt(finding, new)?;
            }
        }
        if old.oracle.catalog.complete.contains(&Listing::TOOLS) {
            self.progress(0)
                .figures
                .tested
                .insert(rules::STILL_LISTED.id);
        }
        let (mut waiting, mut proved, mut is_over) =
            (VecDeque::<Lead>::new(), BTreeSet::new(), false);
        while !self.is_stopped() {
            waiting.extend(leads.try_iter());
            waiting.retain(|(suspect, is_urgent)| {
                !proved.contains(&suspect.difference) && (*is_urgent || !is_over)
            });
            note_open(
                &mut waiting
                    .iter()
                    .filter(|it| it.1)
                    .map(|it| &it.0.difference.handler),
            );
            let next = waiting.iter().position(|it| it.1).unwrap_or(0);
            let Some((suspect, _)) = waiting.remove(next) else {
                match leads.recv() {
                    Ok(lead) => waiting.push_back(lead),
                    Err(_) => break,
                }
                continue;
            };
            let share = if is_over {
                SHARE_OF_SHRINK_TIME.1
            } else {
                SHARE_OF_SHRINK_TIME.0
            };
            if let Some(finding) = prover.prove(&suspect, self.settings.shrink_time / share)? {
                self.queue.adopt(finding, new)?;
                proved.insert(suspect.difference);
            }
            match leads.try_recv() {
                Ok(lead) => waiting.push_back(lead),
                Err(error) => is_over = error == std::sync::mpsc::TryRecvError::Disconnected,
            }
        }
        Ok(())
    }
}
