//! One fair queue: the stage that has cost the least for its share goes next.
//!
//! So a slow tool, or one that keeps ending the server, gets its part of the time and no more.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::weights;
use crate::exec::{Halt, MODELLED_CASE};
use crate::finding::Gap;
use crate::source::CodeChange;
use crate::stage::{Search, Stage, Turn, Work};

/// How long a stage that cannot work is left alone.
const REST: Duration = Duration::from_millis(20);
/// The first pass waits so long for one stage. A slow tool then goes on with its share.
const LONGEST_FIRST_PASS_OF_STAGE: Duration = Duration::from_secs(2);
const LONGEST_FIRST_PASS_FOR_ALL: Duration = Duration::from_secs(60);
/// Every turn costs something, or one that plays nothing would never end on a modelled clock.
const LEAST_COST: Duration = MODELLED_CASE.checked_div(20).unwrap();
const AFTER_FIRST_PASS: u8 = u8::MAX;

/// How many of the stages that have a part in the first pass are through with it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct FirstPass {
    pub done: u64,
    pub of: u64,
}

impl FirstPass {
    pub fn percent(self) -> Option<u64> {
        self.done.saturating_mul(100).checked_div(self.of)
    }
}

fn is_due_in_first_pass(work: Work) -> bool {
    let weight = weights::of(work);
    weight.pass.is_some_and(|pass| pass < weights::SECOND_PASS) && weight.gap.is_some()
}

struct Account<'s> {
    stage: &'s mut dyn Stage,
    /// Nothing once it is done.
    work: Option<Work>,
    has_first_pass: bool,
    cost: Duration,
    /// Its cost in nanoseconds, divided by its shares at the time.
    used: u64,
}

pub struct Scheduler<'s> {
    accounts: Vec<Account<'s>>,
    /// The place in the first pass, what is used, and the index.
    ready: BinaryHeap<Reverse<(u8, u64, usize)>>,
    /// When each wakes, its index, and whether it may keep what it has not used meanwhile.
    resting: BinaryHeap<Reverse<(Duration, usize, bool)>>,
    /// How many stages do each kind of work.
    members: HashMap<Work, usize>,
    /// What the stage that is furthest behind has used.
    level: u64,
    cost: Duration,
    /// A short budget has to leave something for the other stages.
    longest_first_pass: Duration,
    /// What has gone before other work. A tool that starts to work late has its first pass again.
    first_pass_cost: Duration,
    /// It is, once no stage has any of it left. A tool or an endpoint that is found later does not undo that.
    is_first_pass_over: bool,
    change: CodeChange,
}

impl<'s> Scheduler<'s> {
    pub fn new(
        stages: impl IntoIterator<Item = &'s mut dyn Stage>,
        longest_first_pass: Duration,
        change: CodeChange,
    ) -> Self {
        let mut scheduler = Self {
            accounts: Vec::new(),
            ready: BinaryHeap::new(),
            resting: BinaryHeap::new(),
            members: HashMap::new(),
            level: 0,
            cost: Duration::ZERO,
            longest_first_pass,
            first_pass_cost: Duration::ZERO,
            is_first_pass_over: false,
            change,
        };
        for (index, stage) in stages.into_iter().enumerate() {
            let work = Some(stage.work());
            scheduler.accounts.push(Account {
                stage,
                work: None,
                has_first_pass: false,
                cost: Duration::ZERO,
                used: 0,
            });
            scheduler.assign(index, work);
            scheduler.enqueue(index);
        }
        scheduler
    }

    /// What would be missing if the search ended now.
    pub fn gaps(&self) -> Vec<Gap> {
        let is_open = |gap: &Gap| {
            self.members
                .keys()
                .any(|work| weights::of(*work).gap.as_ref() == Some(gap))
        };
        [
            Gap::AnswersLeft,
            Gap::CanariesLeft,
            Gap::BoundariesLeft,
            Gap::PropertiesLeft,
        ]
        .into_iter()
        .filter(is_open)
        .collect()
    }

    /// Whether the first pass still goes before triage.
    pub fn is_in_first_pass(&self) -> bool {
        !self.is_first_pass_over && self.cost < self.time_for_first_pass()
    }

    /// Most of the budget is for a change, if there is one.
    fn time_for_first_pass(&self) -> Duration {
        self.longest_first_pass / if self.change.has_tools() { 4 } else { 1 }
    }

    pub fn first_pass(&self) -> FirstPass {
        let stages = || {
            self.accounts
                .iter()
                .filter(|account| account.has_first_pass)
        };
        FirstPass {
            done: stages()
                .filter(|it| self.is_first_pass_over || !it.work.is_some_and(is_due_in_first_pass))
                .count() as u64,
            of: stages().count() as u64,
        }
    }

    /// Gives one stage a turn, and says whether any was left. With `only_due`, it is one that closes a gap.
    pub fn run_turn(&mut self, search: &mut Search, only_due: bool) -> Result<bool, Halt> {
        let Some(index) = self.choose(search, only_due) else {
            return Ok(false);
        };
        let (before, share, pass) = (search.spent(), self.share_of(index), self.pass_of(index));
        let account = &mut self.accounts[index];
        let turn = account.stage.run(search)?;
        let cost = search.spent().saturating_sub(before).max(LEAST_COST);
        account.cost += cost;
        account.used = account
            .used
            .saturating_add((cost.as_nanos() as f64 / share) as u64);
        self.cost += cost;
        if pass != AFTER_FIRST_PASS {
            self.first_pass_cost += cost;
        }
        let work = (turn != Turn::Done).then(|| account.stage.work());
        self.assign(index, work);
        // Time spent in the first pass does not count against a stage's share.
        if pass != self.pass_of(index) {
            self.accounts[index].used = self.level;
        }
        self.is_first_pass_over |= !self.members.keys().copied().any(is_due_in_first_pass);
        match turn {
            Turn::Worked => self.enqueue(index),
            Turn::Idle => self.resting.push(Reverse((self.cost + REST, index, false))),
            Turn::Done => {}
        }
        Ok(true)
    }

    pub fn finish(&mut self, search: &mut Search) -> Result<(), Halt> {
        self.accounts
            .iter_mut()
            .try_for_each(|account| account.stage.finish(search))
    }

    fn choose(&mut self, search: &mut Search, only_due: bool) -> Option<usize> {
        loop {
            while let Some(&Reverse((when, index, keeps_credit))) = self.resting.peek()
                && (when <= self.cost || self.ready.is_empty())
            {
                self.resting.pop();
                self.cost = self.cost.max(when);
                let account = &mut self.accounts[index];
                account.used = account.used.max(if keeps_credit { 0 } else { self.level });
                self.enqueue(index);
            }
            let Reverse((pass, used, index)) = self.ready.pop()?;
            let work = self.accounts[index].work?;
            let weight = weights::of(work);
            if pass != self.pass_of(index) {
                self.accounts[index].used = self.level;
                self.enqueue(index);
                continue;
            } else if pass != AFTER_FIRST_PASS {
                return Some(index);
            } else if only_due && weight.gap.is_none() && !weight.follows_other_work {
                continue;
            }
            self.level = self.level.max(used);
            if weight.starts > 0 && !only_due && !self.ready.is_empty() {
                let start = search.quickest_start();
                let price = search.executor.start_cost(start) * weight.starts;
                if used + (price.as_nanos() as f64 / self.share_of(index)) as u64 > self.level {
                    self.resting.push(Reverse((self.cost + REST, index, true)));
                    continue;
                }
            }
            return Some(index);
        }
    }

    fn assign(&mut self, index: usize, work: Option<Work>) {
        let old = std::mem::replace(&mut self.accounts[index].work, work);
        if old == work {
            return;
        }
        work.inspect(|work| *self.members.entry(*work).or_default() += 1);
        old.inspect(|old| *self.members.entry(*old).or_default() -= 1);
        self.members.retain(|_, count| *count > 0);
        self.accounts[index].has_first_pass |= work.is_some_and(is_due_in_first_pass);
    }

    fn enqueue(&mut self, index: usize) {
        self.ready.push(Reverse((
            self.pass_of(index),
            self.accounts[index].used,
            index,
        )));
    }

    fn pass_of(&self, index: usize) -> u8 {
        let Account { work, cost, .. } = &self.accounts[index];
        let allowance = match work.is_some_and(|work| weights::of(work).is_for_all_tools) {
            // Getting tools to work comes first, but a tool that stays locked must not hold back the rest.
            true if *work == Some(Work::FirstUnlocking) => {
                LONGEST_FIRST_PASS_FOR_ALL.min(self.longest_first_pass / 4)
            }
            true => LONGEST_FIRST_PASS_FOR_ALL.min(self.longest_first_pass / 3 * 2),
            false if *work == Some(Work::InferredProperties) => {
                LONGEST_FIRST_PASS_FOR_ALL.min(self.longest_first_pass / 8)
            }
            false => LONGEST_FIRST_PASS_OF_STAGE,
        };
        let has_time = *cost < allowance && self.first_pass_cost < self.time_for_first_pass();
        work.and_then(|work| weights::of(work).pass)
            .filter(|_| has_time)
            .unwrap_or(AFTER_FIRST_PASS)
    }

    fn share_of(&self, index: usize) -> f64 {
        let Some(work) = self.accounts[index].work else {
            return 1.0;
        };
        let (weight, tool) = (weights::of(work), self.accounts[index].stage.tool());
        if let Some(count) = tool.and_then(|tool| self.change.count_with(tool)) {
            return weight.share * weights::FOCUS / count as f64;
        }
        weight.share
            / if weight.is_divided {
                self.members[&work] as f64
            } else {
                1.0
            }
    }
}
