//! The inputs that reached something new, and the mutation of them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use arbitrary::Unstructured;
use serde_json::Value;

use crate::case::shorthand::Shorthand;
use crate::case::{Action, Case, Delivery, Step};
use crate::generate::choices::Choose;
use crate::generate::guided::Knowledge;
use crate::generate::guided::sweep::{self, Dictionary, Sweep};

const MOST_INPUTS: usize = 2048;
const MOST_STEPS: usize = 12;
const HEAVIEST_INPUT: usize = 4096;
const MOST_OPENINGS: usize = 256;
/// A sweep keeps the turn for this many cases.
const STINT: u64 = 16;
/// What a stint costs a sweep. One whose input a sweep made is getting somewhere, one of a tool's
/// plausible call has the dictionary to get through, and the rest go by how rare their find was.
const PRICE_IF_SWEPT: u64 = 1;
const PRICE_OF_OPENING: u64 = 3;
const PRICES: std::ops::RangeInclusive<u64> = 2..=40;
const MOST_REMEMBERED: usize = 512;

#[derive(Default)]
pub struct Pool {
    inputs: Vec<Case>,
    kept: usize,
    /// Each with the price of its stints. The one that has paid the least goes next, so a new input gets
    /// all the attention at first.
    sweeps: Vec<Option<(Sweep, u64)>>,
    queue: BinaryHeap<Reverse<(u64, Reverse<usize>)>>,
    is_open: bool,
    /// By tool, the constants of cases in which its call may not have been the last, which alone is swept.
    unswept: BTreeMap<String, Vec<Value>>,
    /// The last cases of sweeps, as hashes.
    swept: VecDeque<u64>,
    kept_at: u64,
    stint: u64,
}

/// Whether `case` is a few ordinary requests with arguments to change.
pub fn is_worth_keeping(case: &Case) -> bool {
    let is_ordinary = |step: &Step| {
        let takes_arguments =
            |method: &str| ["tools/call", "prompts/get", "resources/read"].contains(&method);
        matches!(&step.action, Action::Request { method, id: None, .. } if takes_arguments(method))
            && step.delivery == Delivery::default()
    };
    let is_odd = |shorthand: &Shorthand| !shorthand.is_ordinary();
    case.open
        && (1..=MOST_STEPS).contains(&case.steps.len())
        && case.steps.iter().all(is_ordinary)
        && case.size().1 <= HEAVIEST_INPUT
        && !case.holds(&is_odd)
        && !case.has_program_canary()
        && !case.has_request_canary()
}

fn fingerprint(steps: &[Step]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(steps.last().map(Step::payload))
}

impl Pool {
    /// `nearby` are the constants on the lines that `case` was the first to reach, after so many `cases`.
    pub fn add(&mut self, case: &Case, nearby: Vec<Value>, cases: u64, knowledge: &Knowledge) {
        self.open(knowledge);
        if case.steps.len() > 1
            && !nearby.is_empty()
            && !self.swept.contains(&fingerprint(&case.steps))
        {
            for tool in case.tools_called() {
                self.unswept
                    .entry(tool)
                    .or_default()
                    .extend(nearby.iter().cloned());
            }
        }
        let earlier = self.sweeps.iter().flatten().map(|(sweep, _)| sweep.steps());
        let earlier = earlier.chain(self.inputs.iter().map(|input| &input.steps[..]));
        let sweep = Sweep::new(case.steps.clone(), nearby, earlier);
        let gap = cases - std::mem::replace(&mut self.kept_at, cases);
        let price = match self.swept.contains(&fingerprint(&case.steps)) {
            true => PRICE_IF_SWEPT,
            false => (400 / gap.max(1)).clamp(*PRICES.start(), *PRICES.end()),
        };
        if self.queue.len() < MOST_INPUTS && sweep::is_promising(&case.steps, knowledge) {
            self.enqueue(sweep, price);
        }
        match self.inputs.len() < MOST_INPUTS {
            true => self.inputs.push(case.clone()),
            false => self.inputs[self.kept % MOST_INPUTS] = case.clone(),
        }
        self.kept += 1;
    }

    pub fn inputs(&self) -> &[Case] {
        &self.inputs
    }

    fn open(&mut self, knowledge: &Knowledge) {
        if !std::mem::replace(&mut self.is_open, true) {
            for steps in sweep::openings(knowledge).take(MOST_OPENINGS) {
                self.enqueue(
                    Sweep::new(steps, Vec::new(), std::iter::empty()),
                    PRICE_OF_OPENING,
                );
            }
        }
    }

    /// A tool that needs a set-up gets to its deeper lines only in a case that works.
    fn enqueue_working_calls(&mut self, knowledge: &Knowledge) {
        let is_working = |tool: &String, _: &mut _| knowledge.has_working_call(tool);
        for (tool, nearby) in Vec::from_iter(self.unswept.extract_if(.., is_working)) {
            let steps = knowledge.working_steps(&tool).filter(|it| it.len() > 1);
            let sweep = steps.and_then(|steps| Sweep::new(steps, nearby, std::iter::empty()));
            self.enqueue(sweep, PRICE_OF_OPENING);
        }
    }

    fn enqueue(&mut self, sweep: Option<Sweep>, price: u64) {
        if let Some(sweep) = sweep {
            self.queue.push(Reverse((0, Reverse(self.sweeps.len()))));
            self.sweeps.push(Some((sweep, price)));
        }
    }

    /// The next case of a sweep, until all are over.
    pub fn sweep(&mut self, knowledge: &Knowledge, dictionary: &Dictionary) -> Option<Vec<Step>> {
        self.open(knowledge);
        self.enqueue_working_calls(knowledge);
        loop {
            let Reverse((turns, Reverse(index))) = self.queue.pop()?;
            let (sweep, price) = self.sweeps[index].as_mut()?;
            let Some(steps) = sweep.next(knowledge, dictionary) else {
                self.sweeps[index] = None;
                continue;
            };
            self.stint = (self.stint + 1) % STINT;
            let charge = if self.stint == 0 { *price } else { 0 };
            self.swept.truncate(MOST_REMEMBERED);
            self.swept.push_front(fingerprint(&steps));
            self.queue.push(Reverse((turns + charge, Reverse(index))));
            return Some(steps);
        }
    }

    /// A random mutation of an input, more often of a late one.
    pub fn mutate(
        &self,
        knowledge: &Knowledge,
        dictionary: &Dictionary,
        u: &mut Unstructured,
    ) -> Option<Vec<Step>> {
        let count = self.inputs.len();
        let input = self.inputs.get(u.below(count).max(u.below(count)))?;
        Some(sweep::mutate(&input.steps, knowledge, dictionary, u))
    }
}
