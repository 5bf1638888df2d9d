//! From one sighting to a small case that shows the fault on a fresh server.

use std::time::{Duration, Instant};

use super::era::Era;
use super::lab::Lab;
use crate::case::{Action, Case};
use crate::corpus::Reproduced;
use crate::oracle::Sign;
use crate::protocol::rules::Kind;
use crate::session::{Halt, Timing};
use crate::shrink;

/// While a case is being cut down, no reply gets less time than this.
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(200);
/// Plays of the final case; more if one of them passes. A hang gets fewer, as each is a long wait.
const FINAL_PLAYS: u32 = 3;
const FINAL_PLAYS_OF_HANG: u32 = 1;
const FLAKY_PLAYS: u32 = 10;
/// A case that fails only now and then is repeated this often in one process.
const REPETITIONS: usize = 32;
/// How far back the cause of a late death is sought.
const LATE_HISTORY: usize = 4096;

/// A fault, with a case that shows it.
#[derive(Clone)]
pub struct Exhibit {
    pub case: Case,
    pub sign: Sign,
    pub reproduced: Reproduced,
}

pub struct Triage<'a> {
    lab: &'a mut Lab,
    era: &'a Era,
    /// Shorter waits for the tries along the way. The final plays always get the user's.
    hurried: Timing,
    deadline: Instant,
}

impl<'a> Triage<'a> {
    /// `usual_latency` is the longest that this server takes to answer, as far as is known.
    pub fn new(lab: &'a mut Lab, era: &'a Era, usual_latency: Duration) -> Self {
        let reply = (usual_latency * 4)
            .max(SHORTEST_TIMEOUT)
            .min(lab.timing.reply);
        let hurried = Timing {
            reply,
            patience: reply,
            ..lab.timing
        };
        Self {
            deadline: Instant::now() + lab.shrink_time,
            lab,
            era,
            hurried,
        }
    }

    pub fn lab(&self) -> &Lab {
        self.lab
    }

    /// Finds what of a process's history, which ends with the sighting, shows the fault on a fresh server.
    /// If nothing does, the exhibit has the whole history and says that it never reproduced.
    pub fn isolate(&mut self, sighting: &Sign, history: &[Case]) -> Result<Exhibit, Halt> {
        let suffix = |count: usize| joined(&history[history.len().saturating_sub(count)..]);
        let last = suffix(1);
        let mut candidates = vec![
            (last.clone(), self.hurried),
            (last.clone(), self.lab.timing),
        ];
        // A death or a second reply often shows only when the next case is under way.
        candidates.extend(
            history
                .iter()
                .nth_back(1)
                .map(|before| (before.clone(), self.lab.timing)),
        );
        let lengths = std::iter::successors(Some(2), |count| {
            Some(count * 8).filter(|_| *count < history.len())
        });
        candidates.extend(
            lengths
                .filter(|_| history.len() > 1)
                .map(|count| (suffix(count), self.lab.timing)),
        );
        if sighting.kind == Kind::Crash {
            // A death can also come from a timer that an earlier case has set.
            let mut lingering = suffix(LATE_HISTORY);
            lingering.steps.push(
                Action::Pause {
                    milliseconds: 1500.0,
                }
                .into(),
            );
            candidates.push((lingering, self.lab.timing));
        }
        if !sighting.needs_proof {
            let repeated = joined(&vec![last.clone(); if last.open { REPETITIONS } else { 1 }]);
            candidates.extend([repeated, last.clone(), last].map(|case| (case, self.lab.timing)));
        }
        let mut plays = 0;
        for (case, timing) in candidates {
            if plays >= 2 && Instant::now() > self.deadline {
                break;
            }
            plays += 1;
            let trial = self.lab.play_alone(self.era, &case, timing)?;
            // Alone, the same input may end the server with other last words.
            let kin = trial
                .fatal_sign()
                .filter(|sign| sighting.kind == Kind::Crash && sign.kind == Kind::Crash);
            if let Some(sign) = trial.shows(&sighting.symptom).or(kin) {
                if plays == 2 {
                    self.hurried = timing;
                }
                return Ok(Exhibit {
                    case,
                    sign: sign.clone(),
                    reproduced: Reproduced { times: 1, of: 1 },
                });
            }
        }
        Ok(Exhibit {
            case: joined(history),
            sign: sighting.clone(),
            reproduced: Reproduced {
                times: 0,
                of: plays,
            },
        })
    }

    /// Shrinks the case, and counts how often the result fails on a fresh server.
    pub fn minimize(&mut self, exhibit: Exhibit) -> Result<Exhibit, Halt> {
        // Hurried waits and a kept process save most of the time, but can mislead: then start over without.
        let tries = exhibit.reproduced.tries_needed();
        if tries == 1 {
            let small = self.shrink(&exhibit, self.hurried, exhibit.case.steps.len() <= 8, 1)?;
            let measured = self.measure(Exhibit {
                case: small,
                ..exhibit.clone()
            })?;
            if measured.reproduced.times > 0 {
                return Ok(measured);
            }
        }
        let exhibit = self.measure(exhibit)?;
        if exhibit.reproduced.times == 0 {
            // It did fail once, when it was isolated.
            return Ok(Exhibit {
                reproduced: Reproduced {
                    times: 1,
                    of: exhibit.reproduced.of + 1,
                },
                ..exhibit
            });
        }
        self.deadline = self.deadline.max(Instant::now() + self.lab.shrink_time / 2);
        let small = self.shrink(
            &exhibit,
            self.lab.timing,
            false,
            exhibit.reproduced.tries_needed(),
        )?;
        let measured = self.measure(Exhibit {
            case: small,
            ..exhibit.clone()
        })?;
        Ok(if measured.reproduced.times > 0 {
            measured
        } else {
            exhibit
        })
    }

    fn shrink(
        &mut self,
        exhibit: &Exhibit,
        timing: Timing,
        keeps_process: bool,
        tries: u32,
    ) -> Result<Case, Halt> {
        let (lab, era, deadline) = (&mut *self.lab, self.era, self.deadline);
        // Lingering is for faults that show late; one that is in a reply needs none.
        let timing = if exhibit.sign.is_fatal() || exhibit.sign.needs_proof {
            timing.thorough()
        } else {
            timing
        };
        let mut halt = None;
        let mut still_fails = |case: &Case| {
            for _ in 0..tries {
                if Instant::now() > deadline {
                    return None;
                }
                if !keeps_process || exhibit.sign.needs_proof || exhibit.sign.step.is_none() {
                    lab.driver.reset();
                }
                let trial = lab
                    .play(era, case, timing)
                    .map_err(|error| halt = Some(error))
                    .ok()?;
                if trial
                    .shows(&exhibit.sign.symptom)
                    .is_some_and(|sign| sign.severity >= exhibit.sign.severity)
                {
                    return Some(true);
                }
            }
            Some(false)
        };
        let small = shrink::shrink(
            exhibit.case.clone(),
            &|tool| era.generator(tool),
            &mut still_fails,
        );
        halt.map_or(Ok(small), Err)
    }

    fn measure(&mut self, mut exhibit: Exhibit) -> Result<Exhibit, Halt> {
        let is_hang = exhibit.sign.kind == Kind::Hang;
        let mut count = Reproduced::default();
        loop {
            let trial = self
                .lab
                .play_alone(self.era, &exhibit.case, self.lab.timing)?;
            count.of += 1;
            if let Some(sign) = trial.shows(&exhibit.sign.symptom).cloned() {
                (exhibit.sign, count.times) = (sign, count.times + 1);
            }
            let enough = match (count.times, is_hang) {
                (0, _) => FINAL_PLAYS,
                (times, true) if times == count.of => FINAL_PLAYS_OF_HANG,
                (times, false) if times == count.of => FINAL_PLAYS,
                _ => FLAKY_PLAYS,
            };
            if count.of >= enough {
                return Ok(Exhibit {
                    reproduced: count,
                    ..exhibit
                });
            }
        }
    }
}

/// Cases that one process saw in turn, as one case.
pub fn joined(cases: &[Case]) -> Case {
    let steps = cases
        .iter()
        .flat_map(|case| case.steps.iter().cloned())
        .collect();
    Case {
        steps,
        ..cases[0].clone()
    }
}
