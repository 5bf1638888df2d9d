//! Finds what of a process's history shows a fault on a fresh server.

use super::investigation::{Investigation, seen_once};
use super::late_faults::{LATE_HISTORY, LONG_PAUSE};
use super::sighting::Sighting;
use crate::case::shorthand::Shorthand;
use crate::case::{Action, Case, Step};
use crate::check::{Era, Rigour, SlowCall};
use crate::exec::{Halt, Placement, Start};
use crate::finding::{Finding, Reproduced, Violation};
use crate::protocol::rules::{self, Kind, Severity};
use crate::session::Timing;

/// A case that fails only now and then is repeated this often in one process.
const REPETITIONS: usize = 32;
const HEAVIEST_REPETITIONS: usize = 8 << 20;
const HISTORY_OF_LOW_SUSPICION: usize = 128;

/// The end of the history as one case: at least its last case, and as many more as fit into so many steps.
pub fn suffix(sighting: &Sighting, most_steps: usize) -> Case {
    let mut steps = 0;
    let fits = |case: &Case| {
        let is_first = steps == 0;
        steps += case.size().0.max(1);
        is_first || steps <= most_steps
    };
    joined(
        sighting,
        sighting.history.newest_first().take_while(fits).collect(),
    )
}

/// The suspect, after the calls that may have made what it names.
pub fn with_related_calls(sighting: &Sighting) -> Case {
    let mut cases = sighting.history.related_to(&sighting.suspect);
    cases.push(Case::clone(&sighting.suspect));
    cases.reverse();
    joined(sighting, cases)
}

/// `cases` are the newest first.
fn joined(sighting: &Sighting, mut cases: Vec<Case>) -> Case {
    // An earlier path to the canaries could make the file, and the last tool would get the blame.
    if *sighting.violation.rule == rules::PATH_STAYS_INSIDE {
        let has_canary = |case: &Case| case.holds(&|it| matches!(it, Shorthand::Canary(_)));
        let earlier = cases.split_off(cases.len().min(1));
        cases.extend(earlier.into_iter().filter(|case| !has_canary(case)));
    }
    // Whatever follows a guessed answer is in doubt, so the history does without those.
    let earlier = cases.iter_mut().skip(1).flat_map(|case| &mut case.steps);
    for step in earlier.filter(|_| !sighting.violation.holds_on_any_answer()) {
        step.forget_guesses();
    }
    cases.reverse();
    Case::joined(&cases).unwrap_or_else(|| Case::clone(&sighting.suspect))
}

/// A low suspicion is mostly an echo of what an earlier case has stored, which a long history takes long to rule out.
fn longest_history(seen: &Violation) -> usize {
    match seen.needs_proof && seen.severity <= Some(Severity::Low) {
        true => HISTORY_OF_LOW_SUSPICION,
        false => usize::MAX,
    }
}

/// The finding of a sighting that has not been seen again in so many plays.
pub fn unconfirmed(sighting: &Sighting, plays: u32) -> Finding {
    let is_own_doing = plays == 0 && !sighting.violation.is_fatal();
    let case = match is_own_doing {
        true => Case::clone(&sighting.suspect),
        false => suffix(sighting, usize::MAX),
    };
    Finding::new(
        sighting.violation.clone(),
        case,
        Reproduced {
            times: 0,
            of: plays,
        },
    )
}

impl<'a> Investigation<'a> {
    /// If nothing shows the fault, the finding has the whole history and says that it never reproduced.
    pub fn isolate(&mut self, sighting: &Sighting) -> Result<Finding, Halt> {
        let (seen, mut plays) = (&sighting.violation, 0);
        if seen.is_fatal() {
            self.executor.can_fork(false);
        }
        let is_held_back = seen.kind == Kind::Hang && self.settings.slow_calls.has_rate_limit();
        let whole_history: usize = sighting
            .history
            .newest_first()
            .map(|one| one.size().0)
            .sum();
        let mut has_tried_history = self.check.profile().is_experiment;
        for candidate in self.candidates(sighting) {
            let is_last = plays >= 2 && (self.is_late() || is_held_back);
            if is_last && (has_tried_history || seen.kind == Kind::Hang) {
                break;
            }
            // With no time for more, the whole history is the likeliest to show it.
            let (case, timing) = match is_last {
                true => (
                    suffix(sighting, longest_history(seen)),
                    self.settings.timing,
                ),
                false => candidate(sighting),
            };
            has_tried_history |= is_last;
            has_tried_history |= case.size().0 >= whole_history;
            plays += 1;
            let trial = self.test(&case, timing)?;
            self.is_server_gone = seen.kind == Kind::Crash
                && trial.transcript().failed_to_open()
                && !self.settings.target.can_be_restarted();
            if self.is_server_gone {
                return Ok(Finding {
                    reproduced: Reproduced { times: 1, of: 1 },
                    ..unconfirmed(sighting, plays)
                });
            }
            // Alone, the same input may end the server with other last words.
            let kin = trial
                .fatal_violation()
                .filter(|other| seen.kind == Kind::Crash && other.kind == Kind::Crash);
            if let Some(violation) = trial.shows(seen.symptom()).or(kin) {
                if plays == 2 && seen.kind == Kind::Hang {
                    self.hurried = timing;
                }
                self.is_flaky = plays > 1;
                return Ok(seen_once(&trial, violation, case));
            } else if seen.kind == Kind::Hang
                && timing == self.settings.timing
                && let Some(call) = SlowCall::in_trial(&trial)
            {
                self.slow_call = Some(call);
                break;
            }
        }
        Ok(unconfirmed(sighting, plays))
    }

    /// The cheapest first. Each is made only when its turn comes, since a history can be long.
    fn candidates(&self, sighting: &Sighting) -> Vec<Candidate> {
        let (timing, profile) = (self.settings.timing, self.check.profile());
        let alone =
            |timing| -> Candidate { Box::new(move |seen| (Case::clone(&seen.suspect), timing)) };
        if profile.is_experiment {
            return (0..profile.attempts).map(|_| alone(timing)).collect();
        }
        let (seen, mut answers) = (
            &sighting.violation,
            sighting
                .suspect
                .steps
                .iter()
                .flat_map(Step::upstream_answers),
        );
        // The server has most likely kept a guess from an earlier case.
        if seen.needs_proof && !seen.holds_on_any_answer() && answers.any(|it| it.invented) {
            return vec![alone(timing)];
        }
        let last = |steps| -> Candidate { Box::new(move |seen| (suffix(seen, steps), timing)) };
        let mut candidates = vec![alone(self.hurried), alone(timing)];
        if !seen.is_fatal() {
            // A long history takes long to play, and far longer to shrink.
            candidates[1] = Box::new(move |seen| (with_related_calls(seen), timing));
        }
        let mut played = sighting.history.newest_first();
        let (newest, before) = (played.next(), played.next());
        let mut steps = newest.as_ref().map_or(1, |case| case.size().0.max(1));
        candidates.extend(
            newest
                .filter(|case| *case != *sighting.suspect)
                .map(|_| last(1)),
        );
        // A death or a second reply often shows only when the next case is under way.
        if let Some(before) = before {
            steps += before.size().0.max(1);
            candidates.push(Box::new(move |_| (before.clone(), timing)));
            let all: usize = sighting
                .history
                .newest_first()
                .map(|case| case.size().0.max(1))
                .sum();
            let all = all.min(longest_history(seen));
            let longer = |steps: &usize| (*steps < all).then_some(all.min(steps * 8));
            let lengths = std::iter::successors(Some(steps), longer);
            candidates.extend(lengths.map(last));
        }
        if sighting.violation.kind == Kind::Crash {
            // A death can also come from a timer that an earlier case has set.
            candidates.push(Box::new(move |seen| {
                let mut lingering = suffix(seen, LATE_HISTORY);
                lingering.steps.push(
                    Action::Pause {
                        milliseconds: LONG_PAUSE,
                    }
                    .into(),
                );
                (lingering, timing)
            }));
        }
        if !sighting.violation.needs_proof {
            let suspect = &sighting.suspect;
            let most = (HEAVIEST_REPETITIONS / suspect.footprint().max(1)).max(1);
            let (few, many) = match suspect.open {
                true => (REPETITIONS * 8 / suspect.size().0.max(8), 16),
                false => (1, 1),
            };
            let repeated = |times: usize| -> Candidate {
                Box::new(move |seen| {
                    let steps = std::iter::repeat_n(&seen.suspect.steps, times.clamp(1, most));
                    (
                        Case {
                            steps: steps.flatten().cloned().collect(),
                            ..*seen.suspect
                        },
                        timing,
                    )
                })
            };
            // Before the long histories, which show a flaky fault too but take long to shrink.
            candidates.insert(candidates.len().min(5), repeated(few));
            candidates.extend([few * many, 1, 1].map(repeated));
        }
        candidates
    }

    /// Goes over to `plainer` if the suspect fails there too. Its frames are then free of `_meta`, and the
    /// reproducer is the same whichever era came upon the fault.
    pub fn isolate_in(
        &mut self,
        plainer: &'a Era,
        sighting: &Sighting,
    ) -> Result<Option<Finding>, Halt> {
        let case = Case {
            revision: plainer.revision(),
            ..Case::clone(&sighting.suspect)
        };
        let is_quick = sighting.violation.kind != Kind::Hang && !self.check.profile().is_experiment;
        if !is_quick || !case.open || plainer.objection(&case).is_some() {
            return Ok(None);
        }
        let own = std::mem::replace(&mut self.era, plainer);
        let trial = self.test(&case, self.settings.timing)?;
        let same = trial
            .judgement
            .faults()
            .find(|other| other.is_like(&sighting.violation));
        self.era = if same.is_some() { plainer } else { own };
        Ok(same.map(|violation| seen_once(&trial, violation, case)))
    }

    /// Whether a fault that did not show on a fresh server does on one with coverage probes.
    pub fn is_due_to_probes(&mut self, unconfirmed: &mut Finding) -> Result<bool, Halt> {
        if !self.settings.follows_coverage {
            return Ok(false);
        }
        for _ in 0..2 {
            let probed = Placement::Fresh(Start::Probed);
            let trial = self.try_out(
                &unconfirmed.case,
                self.settings.timing,
                probed,
                Rigour::Full,
            )?;
            if trial.shows(unconfirmed.violation.symptom()).is_none() {
                return Ok(false);
            }
        }
        // Time may have run out before this case was played without them. If so, it confirms the finding.
        let trial = self.test(&unconfirmed.case, self.settings.timing)?;
        let Some(violation) = trial.shows(unconfirmed.violation.symptom()) else {
            return Ok(true);
        };
        *unconfirmed = seen_once(&trial, violation, unconfirmed.case.clone());
        Ok(false)
    }
}

type Candidate = Box<dyn Fn(&Sighting) -> (Case, Timing)>;
