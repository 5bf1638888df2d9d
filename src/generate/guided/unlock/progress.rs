//! How far the solver has come with one tool: its attempts, and the next chains to try.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use arbitrary::Unstructured;

use super::attempt::{Attempt, ClosestCall, Repair, Situation};
use super::blame::Blame;
use super::clues::complaint_of;
use super::documented::Documented;
use super::{members, setups, values};
use crate::case::Step;
use crate::generate::choices::Choose;
use crate::generate::guided::chain::Chain;
use crate::generate::guided::chain_form::{as_chain, without_step};
use crate::generate::guided::graft::with_one_of;
use crate::generate::guided::knowledge::Knowledge;
use crate::generate::guided::known_tool::{KnownTool, Refusal};
use crate::generate::guided::marks::{MARK, new_number, unmarked_text, unmarked_value};
use crate::generate::guided::sequences::writer;

const MOST_ATTEMPTS: usize = 16;
const MOST_REMEMBERED: usize = 4096;
/// So many calls share one set-up, unless a case of the tool takes longer than [`SLOW_CASE`].
const CALLS_PER_CASE: usize = 4;
const SLOW_CASE: Duration = Duration::from_secs(1);
/// A tool is promising for so many cases after its answer changed, and for so many in all.
const PATIENCE: u32 = 16;
const MOST_PROMISING_CASES: u32 = 48;
/// Unless they have taken so long, so that slow tools leave time for the rest.
const LONGEST_PROMISE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Progress {
    pub attempts: Vec<Attempt>,
    /// The first call with the most arguments through, and its score for that.
    pub closest: Option<(usize, ClosestCall)>,
    /// Digests of the chains that were played, and of the answers that were seen.
    tried: HashSet<u64>,
    answers: HashSet<u64>,
    /// It has worked once, and has yet to work again with other marks.
    unproved: Option<Vec<Step>>,
    /// While the recipe is being shortened: the steps before this index are yet to be left out.
    shortening: Option<usize>,
    had_recipe: bool,
    cases: u32,
    fruitless: u32,
    /// How many tools worked at its last case.
    working: usize,
    cost: Duration,
    is_slow: bool,
    /// Whether its last case got past an argument.
    pub has_advanced: bool,
}

/// One case: a set-up, and then calls of one tool.
pub struct Try {
    /// Marked, to be played.
    pub steps: Vec<Step>,
    pub(super) tool: usize,
    pub(super) purpose: Purpose,
    /// The chain that ends in each call.
    pub(super) chains: Vec<Vec<Step>>,
    pub(super) setup_length: usize,
    /// Whether the errors so far tell nothing, so that only coverage can show progress.
    pub is_blind: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Of the attempt with this index, if of any.
    Repair(Option<usize>),
    /// A stored recipe is taken as it is.
    Proof {
        is_stored: bool,
    },
    Shortening,
}

fn digest(steps: &[Step]) -> u64 {
    let mut hasher = DefaultHasher::new();
    let payloads = steps.iter().filter_map(Step::payload);
    payloads.for_each(|payload| payload.to_string().hash(&mut hasher));
    hasher.finish()
}

impl Progress {
    /// The least goes first. One tool that gets through shows the way to the others.
    pub fn place_in_line(&self, known: &KnownTool, working: usize) -> (bool, bool, Duration) {
        let factor = if setups::is_maker(known) { 1 } else { 2 };
        let used = self.cost + Duration::from_millis(self.cases.into());
        (
            !self.is_promising(known, working),
            !self.has_advanced,
            used * factor,
        )
    }

    /// Takes in what the search has learned meanwhile: more working tools, and this one's first refusal.
    pub fn catch_up(&mut self, known: &KnownTool, working: usize) {
        if self.working != working {
            self.working = working;
            self.fruitless = self.fruitless.min(PATIENCE - 4);
        }
        if let Some((call, refusal)) = known.first_refusal.as_ref() {
            let chain = vec![call.clone()];
            self.tried.insert(digest(&chain));
            self.add_attempt(&chain, refusal, None, false);
        }
    }

    pub fn count_case(&mut self) {
        self.cases += 1;
        self.fruitless += 1;
    }

    pub fn charge(&mut self, cost: Duration) {
        self.cost += cost;
        self.is_slow = cost > SLOW_CASE;
    }

    pub fn furthest(&self) -> Option<&Attempt> {
        let all = self.attempts.iter().rev();
        all.max_by(|a, b| a.promise.total_cmp(&b.promise))
    }

    pub fn is_promising(&self, known: &KnownTool, working: usize) -> bool {
        let has_hope = self.fruitless < PATIENCE || self.working != working;
        let is_locked = known.recipe.is_none() && !self.had_recipe && !known.tool.needs_task;
        self.unproved.is_some()
            || self.shortening.is_some()
            || (is_locked
                && has_hope
                && self.cases < MOST_PROMISING_CASES
                && (self.cost < LONGEST_PROMISE || self.fruitless < 3))
    }

    /// A chain that may be the recipe, or a shorter one.
    pub fn next_check(
        &mut self,
        known: &KnownTool,
        stored: &dyn Fn(&str) -> Option<Vec<Step>>,
    ) -> Option<(Purpose, Vec<Step>)> {
        if let Some(recipe) = &known.recipe {
            let (left_out, shorter) = self.next_shorter(recipe)?;
            self.shortening = Some(left_out);
            return Some((Purpose::Shortening, shorter));
        }
        self.shortening = None;
        let proof = |is_stored| move |chain| (Purpose::Proof { is_stored }, chain);
        let is_new = |chain: &Vec<Step>| !self.tried.contains(&digest(chain));
        let of_others = || stored(&known.tool.name).filter(is_new).map(proof(true));
        let of_search = || known.chains.iter().find(|chain| is_new(chain)).cloned();
        let own = self.unproved.take().map(proof(false));
        own.or_else(of_others)
            .or_else(|| of_search().map(proof(false)))
    }

    /// The index of a step to leave out of `recipe`, and the chain without it.
    fn next_shorter(&self, recipe: &[Step]) -> Option<(usize, Vec<Step>)> {
        (0..self.shortening?).rev().find_map(|left_out| {
            let shorter = without_step(recipe, left_out)?;
            (!self.tried.contains(&digest(&shorter))).then_some((left_out, shorter))
        })
    }

    pub fn begin(
        &mut self,
        knowledge: &Knowledge,
        (tool, purpose): (usize, Purpose),
        chains: Vec<Vec<Step>>,
        u: &mut Unstructured,
    ) -> Option<Try> {
        if self.tried.len() > MOST_REMEMBERED {
            self.tried.clear();
        }
        self.tried.extend(chains.iter().map(|chain| digest(chain)));
        // The set-up goes by the names that any of the calls needs.
        let (_, setup) = chains.first()?.split_last()?;
        let named = |(index, step): (usize, &Step)| Step {
            name: chains
                .iter()
                .find_map(|chain| chain.get(index)?.name.clone()),
            ..step.clone()
        };
        let calls = chains.iter().filter_map(|chain| chain.last().cloned());
        let steps: Vec<_> = setup.iter().enumerate().map(named).chain(calls).collect();
        Some(Try {
            steps: knowledge.marked(&steps, &new_number(u)),
            setup_length: setup.len(),
            is_blind: matches!(purpose, Purpose::Repair(_))
                && !self.attempts.iter().any(|one| one.blame.is_telling()),
            tool,
            purpose,
            chains,
        })
    }

    /// The likeliest repair that has not been tried, and the next few that have the same set-up.
    pub fn repairs(
        &mut self,
        knowledge: &Knowledge,
        known: &KnownTool,
        documented: &Documented,
    ) -> Option<(Option<usize>, Vec<Vec<Step>>)> {
        loop {
            let worth = |attempt: &Attempt| {
                let left = attempt
                    .last_weight
                    .map_or(1.0, |weight| (weight / 8.0).min(1.0));
                attempt.promise * left / f64::from(1 + attempt.turns).sqrt()
            };
            let all = self.attempts.iter_mut().enumerate().rev();
            let (index, attempt) = all
                .filter(|(_, attempt)| attempt.exhausted_at != Some(self.working))
                .max_by(|a, b| worth(a.1).total_cmp(&worth(b.1)))?;
            attempt.turns += 1;
            let situation = Situation {
                knowledge,
                known,
                attempt,
            };
            let mut repairs = values::repairs(&situation, documented);
            repairs.extend(members::repairs(&situation));
            repairs.extend(setups::repairs(&situation));
            repairs.sort_by(|a, b| b.weight.total_cmp(&a.weight));
            let most = if self.is_slow { 1 } else { CALLS_PER_CASE };
            let (chains, weight) = first_untried(&situation, repairs, &self.tried, most);
            attempt.last_weight = Some(weight);
            if !chains.is_empty() {
                return Some((Some(index), chains));
            }
            attempt.exhausted_at = Some(self.working);
        }
    }

    /// For what no clue leads to: a random argument, a random call before it, or a recipe that may work again.
    pub fn random_chains(
        &self,
        knowledge: &Knowledge,
        known: &KnownTool,
        stored: &dyn Fn(&str) -> Option<Vec<Step>>,
        u: &mut Unstructured,
    ) -> (Option<usize>, Vec<Vec<Step>>) {
        let index = u.below(self.attempts.len());
        if let Some(recipe) = stored(&known.tool.name).filter(|_| u.percent(20)) {
            return (None, vec![recipe]);
        } else if let Some(attempt) = self.attempts.get(index).filter(|_| u.percent(60)) {
            let vary = |_| {
                let random = known.tool.arguments.valid(u);
                let call = with_one_of(&attempt.call, &random, u);
                as_chain(attempt.setup.iter().chain([&call]))
            };
            let count = if self.is_slow { 1 } else { CALLS_PER_CASE };
            return (Some(index), (0..count).filter_map(vary).collect());
        }
        let mut chain = Chain::new(knowledge, u);
        let has_refused = !self.attempts.is_empty();
        if let Some(before) = writer(knowledge, u).filter(|_| has_refused && u.percent(80)) {
            let call = chain.prepare(before, u);
            chain.push(call);
        }
        chain.push(chain.call(known, u));
        (None, as_chain(&chain.steps).into_iter().collect())
    }

    /// Keeps a refused chain if its answer is new, or if it `has_gone_further` all the same.
    pub fn add_attempt(
        &mut self,
        chain: &[Step],
        refusal: &Refusal,
        parent: Option<usize>,
        has_gone_further: bool,
    ) -> bool {
        let Some((call, setup)) = chain.split_last() else {
            return false;
        };
        let blame = Blame::of(call, &refusal.params, &refusal.message);
        let refused: Vec<_> = blame.refused().map(|one| one.pointer.clone()).collect();
        let mut hasher = DefaultHasher::new();
        (refusal.shape, &refused).hash(&mut hasher);
        let is_new = self.answers.len() < MOST_REMEMBERED && self.answers.insert(hasher.finish());
        if !is_new && !has_gone_further {
            return false;
        }
        let (mut passed, mut promise) = (Vec::new(), 1.0);
        if let Some(parent) = parent.and_then(|index| self.attempts.get(index)) {
            let before: Vec<_> = parent.blame.refused().map(|one| &one.pointer).collect();
            let is_back = |one: &String| parent.passed.contains(one) && !before.contains(&one);
            let is_changed = |one: &String| {
                let [old, new] = [&parent.call, call].map(|step| step.payload()?.pointer(one));
                old != new && old.is_some() && !before.contains(&one)
            };
            let is_same = refused.iter().eq(before.iter().copied());
            let offers = |message: &str| complaint_of(message) != message;
            promise = parent.promise
                * match () {
                    () if !is_new => 1.1,
                    () if !refused.is_empty() && refused.iter().all(is_back) => 0.4,
                    // From a complaint about the state to one about the form of a value.
                    () if offers(&refusal.message) && !offers(&parent.message) && is_same => 0.5,
                    () if is_same => 1.3,
                    // The change may have broken what had got through.
                    () if !refused.is_empty() && refused.iter().all(is_changed) => 0.6,
                    () => 2.5,
                };
            let is_through = |one: &&String| !refused.contains(one);
            let all = parent
                .passed
                .iter()
                .chain(before.into_iter().filter(is_through));
            passed = all.cloned().collect();
            passed.sort();
            passed.dedup();
        }
        self.fruitless *= u32::from(!is_new);
        let is_setback = refused.iter().any(|one| passed.contains(one));
        // An answer that blames nothing may be about any argument.
        let through = match () {
            () if is_setback => 0,
            () if refused.is_empty() => passed.len().min(1),
            () => 2 * passed.len(),
        };
        let attempt = Attempt {
            setup: setup.into(),
            call: call.clone(),
            sent: unmarked_value(refusal.params["arguments"].clone()),
            message: unmarked_text(&refusal.message),
            blame,
            passed,
            promise: promise.min(1e9),
            turns: 0,
            last_weight: None,
            exhausted_at: None,
        };
        if self
            .closest
            .as_ref()
            .is_none_or(|(most, _)| through > *most)
        {
            self.closest = Some((through, attempt.closest_call()));
        }
        self.attempts.push(attempt);
        is_new
    }

    /// The first stays, as a way back from a lead that comes to nothing.
    pub fn drop_weakest_attempts(&mut self) {
        while self.attempts.len() > MOST_ATTEMPTS {
            let promise = |index: &usize| self.attempts[*index].promise;
            let weakest = (1..self.attempts.len()).min_by(|a, b| promise(a).total_cmp(&promise(b)));
            self.attempts.remove(weakest.unwrap_or(0));
        }
    }

    /// Moves a chain that worked one step on: to its proof, its shortening, or its use.
    pub fn take_result(
        &mut self,
        known: &mut KnownTool,
        purpose: Purpose,
        working: Option<Vec<Step>>,
    ) -> Option<(Vec<Step>, bool)> {
        match (purpose, working) {
            (Purpose::Repair(_), working)
                if !working.as_deref().is_some_and(makes_its_own_state) =>
            {
                self.unproved.clone_from(&working);
                return Some((working?, false));
            }
            (Purpose::Repair(_) | Purpose::Proof { .. }, working) => {
                let (recipe, is_stored) = (working?, purpose == Purpose::Proof { is_stored: true });
                self.shortening = Some(if is_stored { 0 } else { recipe.len() - 1 });
                self.had_recipe = true;
                known.adopt(recipe);
            }
            (Purpose::Shortening, working) => working.into_iter().for_each(|one| known.adopt(one)),
        }
        let recipe = known.recipe.clone()?;
        let is_final = self.next_shorter(&recipe).is_none();
        self.shortening = self.shortening.filter(|_| !is_final);
        Some((recipe, is_final))
    }
}

/// Whether its set-up has names that are new in each case, so that no earlier case can have helped it.
fn makes_its_own_state(chain: &[Step]) -> bool {
    let first = chain
        .first()
        .filter(|_| chain.len() > 1)
        .and_then(Step::payload);
    first.is_some_and(|params| params["arguments"].to_string().contains(MARK))
}

/// With the weight of the first.
fn first_untried(
    situation: &Situation,
    repairs: Vec<Repair>,
    tried: &HashSet<u64>,
    most: usize,
) -> (Vec<Vec<Step>>, f64) {
    let (mut chains, mut first) = (Vec::<Vec<Step>>::new(), None::<(u64, f64)>);
    for repair in repairs {
        let setup = repair.setup.as_ref().unwrap_or(&situation.attempt.setup);
        match first {
            Some((_, weight)) if chains.len() >= most || repair.weight < weight / 3.0 => break,
            Some((of_setup, _)) if of_setup != digest(setup) => continue,
            _ => {}
        }
        // A fact refers to its step by the name that a chain gives it.
        let named = Chain::of(situation.knowledge, setup);
        let is_new = |chain: &Vec<Step>| !tried.contains(&digest(chain)) && !chains.contains(chain);
        let chain = as_chain(named.steps.iter().chain([&repair.call])).filter(is_new);
        if let Some(chain) = chain.filter(|_| named.allows(&repair.call)) {
            first.get_or_insert((digest(setup), repair.weight));
            chains.push(chain);
        }
    }
    (chains, first.map_or(0.0, |(_, weight)| weight))
}
