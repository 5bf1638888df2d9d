//! Shares the effort among the sources of cases.
//!
//! The source that has cost the least for its share goes next. So a slow tool, or one that keeps
//! crashing the server, gets its part of the time and no more.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::board::Part;
use super::lab::Trial;
use super::steer::Traits;
use crate::case::Case;
use crate::generate::Source;
use crate::generate::choices::{Choose, Entropy};

/// What a restart is taken to cost where it is not measured, in microseconds.
pub const MODELLED_START: f64 = 3e5;
/// A source that still has boundaries to try is charged this much less, so they come first.
const BOUNDARY_DISCOUNT: f64 = 40.0;
/// One whose random cases go in volleys needs few turns of its own.
const VOLLEYED_DISCOUNT: f64 = 0.1;
const BOUNDARY_MEMORY: usize = 16 << 20;
/// For each source, and for all together.
const KEPT_SUCCESSES: usize = 32;
const ALL_KEPT_SUCCESSES: usize = 4096;
/// Past so many successes of a source, only one in so many is kept.
const MANY_SUCCESSES: usize = 1024;
const KEPT_ONE_IN: usize = 8;
const MUTATION_PERCENT: u8 = 25;
/// An arm joins the volleys after so many plain turns in a row, and twice as many each time it drops out.
const PLAIN_TURNS: u32 = 4;
/// A call that takes so many microseconds gains nothing from company.
const SLOWEST_PACE: f64 = 10e3;
const HEAVIEST_SHOT: usize = 4 << 10;

struct Arm {
    source: Box<dyn Source>,
    /// The next few boundaries. All of them, for a thousand tools, would take gigabytes.
    boundaries: VecDeque<Case>,
    /// Where the rest of them start, if there are more.
    resume_at: Option<usize>,
    successes: Vec<Case>,
    success_count: usize,
    /// What a random case of it costs, in microseconds.
    pace: f64,
    plain_turns: u32,
    needed_plain_turns: u32,
    is_in_volleys: bool,
}

impl Arm {
    fn has_boundaries(&self) -> bool {
        !self.boundaries.is_empty() || self.resume_at.is_some()
    }

    fn random(&self, entropy: &mut Entropy) -> Case {
        entropy.draw(|u| {
            match u
                .pick(&self.successes)
                .filter(|_| u.percent(MUTATION_PERCENT))
            {
                Some(succeeded) => self.source.mutate(succeeded, u),
                None => self.source.random(u),
            }
        })
    }

    fn charge(&self, cost: f64, discount: f64) -> u64 {
        (cost * 100.0 / self.source.share() / discount).ceil() as u64
    }

    fn suits_volleys(&self) -> bool {
        self.source.makes_single_calls()
            && self.plain_turns >= self.needed_plain_turns
            && self.pace < SLOWEST_PACE
    }

    /// Makes the boundaries anew if those at hand are used up, and keeps about `room` bytes of them.
    fn restock(&mut self, part: &Part, mut room: usize) {
        let Some(start) = self.resume_at.take_if(|_| self.boundaries.is_empty()) else {
            return;
        };
        let all = part.boundaries(self.source.boundaries());
        for (index, case) in all.into_iter().enumerate().skip(start) {
            if room == 0 {
                self.resume_at = Some(index);
                break;
            }
            room = room.saturating_sub(case.footprint());
            self.boundaries.push_back(case);
        }
    }
}

/// Whether a case of a tool's arm is one small call.
pub fn suits_a_volley(case: &Case) -> bool {
    let (steps, weight) = case.size();
    steps == 1 && weight <= HEAVIEST_SHOT
}

/// The right to play one case. It is handed back with what the case cost.
pub struct Turn {
    pub case: Case,
    arm: usize,
    spent: u64,
    pub is_boundary: bool,
}

/// A call for a volley.
pub struct Shot {
    pub case: Case,
    /// What it should cost, in microseconds.
    pub pace: f64,
    pub traits: Traits,
    pub arm: usize,
    pub is_boundary: bool,
}

pub struct Schedule {
    arms: Vec<Arm>,
    /// What each arm has cost for its share, and its index.
    queue: BinaryHeap<Reverse<(u64, usize)>>,
    /// The same for the arms that are in the volleys.
    volley_queue: BinaryHeap<Reverse<(u64, usize)>>,
    has_volleys: bool,
    entropy: Entropy,
    with_boundaries: usize,
    /// How often a turn is random although boundaries are left.
    early_random_percent: u8,
    part: Part,
}

impl Schedule {
    pub fn new(sources: Vec<Box<dyn Source>>, seed: u64) -> Self {
        let arm = |source| Arm {
            source,
            boundaries: VecDeque::new(),
            resume_at: Some(0),
            successes: Vec::new(),
            success_count: 0,
            pace: 0.0,
            plain_turns: 0,
            needed_plain_turns: PLAIN_TURNS,
            is_in_volleys: false,
        };
        let arms: Vec<_> = sources.into_iter().map(arm).collect();
        let start = |(index, arm): (usize, &Arm)| {
            let cost = if arm.source.takes_restarts() {
                MODELLED_START
            } else {
                0.0
            };
            Reverse((arm.charge(cost, BOUNDARY_DISCOUNT), index))
        };
        let queue = arms.iter().enumerate().map(start).collect();
        Self {
            with_boundaries: arms.len(),
            arms,
            queue,
            volley_queue: BinaryHeap::new(),
            has_volleys: false,
            entropy: Entropy::new(seed),
            early_random_percent: 0,
            part: Part::default(),
        }
    }

    /// Gives half of the turns to random cases from the start, if `is_brief`.
    pub fn brief_if(mut self, is_brief: bool) -> Self {
        self.early_random_percent = if is_brief { 50 } else { 0 };
        self
    }

    /// Leaves the other parts' boundaries to other jobs.
    pub fn taking(self, part: Part) -> Self {
        Self { part, ..self }
    }

    pub fn has_boundaries(&self) -> bool {
        self.with_boundaries > 0
    }

    pub fn next(&mut self) -> Option<Turn> {
        let Reverse((spent, index)) = self.queue.pop()?;
        let room = BOUNDARY_MEMORY / self.arms.len();
        let arm = &mut self.arms[index];
        let had_boundaries = arm.has_boundaries();
        arm.restock(&self.part, room);
        let percent = self.early_random_percent;
        let is_random = percent > 0 && self.entropy.draw(|u| u.percent(percent));
        let boundary = if is_random {
            None
        } else {
            arm.boundaries.pop_front()
        };
        self.with_boundaries -= usize::from(had_boundaries && !arm.has_boundaries());
        let is_boundary = boundary.is_some();
        let case = boundary.unwrap_or_else(|| arm.random(&mut self.entropy));
        Some(Turn {
            case,
            arm: index,
            spent,
            is_boundary,
        })
    }

    /// Ends a turn that cost so many microseconds. A case that succeeded is kept for mutation.
    pub fn settle(&mut self, turn: Turn, cost: f64, trial: Option<&Trial>) {
        let discount = match turn.is_boundary {
            true if self.early_random_percent == 0 => BOUNDARY_DISCOUNT,
            false if self.has_volleys && self.arms[turn.arm].is_in_volleys => VOLLEYED_DISCOUNT,
            _ => 1.0,
        };
        let charge = self.arms[turn.arm].charge(cost, discount);
        self.queue.push(Reverse((
            turn.spent.saturating_add(charge.max(1)),
            turn.arm,
        )));
        let Some(trial) = trial else { return };
        if trial.transcript.starts == 0 && (!turn.is_boundary || suits_a_volley(&turn.case)) {
            self.time(turn.arm, cost, trial.transcript.is_plain());
        }
        if trial.has_succeeded() {
            self.keep(turn.arm, &turn.case);
        }
    }

    pub fn keep(&mut self, arm: usize, succeeded: &Case) {
        let kept = (ALL_KEPT_SUCCESSES / self.arms.len()).clamp(1, KEPT_SUCCESSES);
        let arm = &mut self.arms[arm];
        arm.success_count += 1;
        let is_wanted =
            arm.success_count < MANY_SUCCESSES || arm.success_count.is_multiple_of(KEPT_ONE_IN);
        if !is_wanted || succeeded.size().1 >= 4096 {
            return;
        }
        if arm.successes.len() >= kept {
            arm.successes.remove(0);
        }
        arm.successes.push(succeeded.clone());
    }

    /// Takes in how a random case went when it was played alone.
    pub fn time(&mut self, index: usize, cost: f64, is_plain: bool) {
        let arm = &mut self.arms[index];
        if !is_plain {
            let setback = 1 + u32::from(arm.suits_volleys());
            (arm.plain_turns, arm.needed_plain_turns) =
                (0, arm.needed_plain_turns.saturating_mul(setback));
            return;
        }
        arm.plain_turns = arm.plain_turns.saturating_add(1);
        arm.pace += (cost - arm.pace) / f64::from(arm.plain_turns.min(64));
        if arm.suits_volleys() && !std::mem::replace(&mut arm.is_in_volleys, true) {
            let least = self
                .volley_queue
                .peek()
                .map_or(0, |Reverse((spent, _))| *spent);
            self.volley_queue.push(Reverse((least, index)));
        }
    }

    /// Takes back calls that were not played, or not judged.
    pub fn unload(&mut self, shots: impl IntoIterator<Item = Shot>) {
        for shot in shots.into_iter().filter(|shot| shot.is_boundary) {
            let arm = &mut self.arms[shot.arm];
            self.with_boundaries += usize::from(!arm.has_boundaries());
            arm.boundaries.push_back(shot.case);
        }
    }

    /// A call of the tool that has had the least time in volleys.
    pub fn next_shot(&mut self) -> Option<Shot> {
        loop {
            let Reverse((spent, index)) = self.volley_queue.pop()?;
            let arm = &mut self.arms[index];
            arm.is_in_volleys = arm.suits_volleys();
            if arm.is_in_volleys {
                self.volley_queue
                    .push(Reverse((spent + arm.pace.ceil() as u64, index)));
                self.has_volleys = true;
                // An arm's last boundary is left for its own turn, which counts the arms that have some.
                let has_one = arm.boundaries.len() > 1 && suits_a_volley(&arm.boundaries[0]);
                let boundary = has_one.then(|| arm.boundaries.pop_front()).flatten();
                return Some(Shot {
                    is_boundary: boundary.is_some(),
                    case: boundary.unwrap_or_else(|| arm.random(&mut self.entropy)),
                    pace: arm.pace,
                    traits: Traits::new(),
                    arm: index,
                });
            }
        }
    }
}
