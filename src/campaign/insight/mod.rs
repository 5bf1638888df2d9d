//! Works out which parts of a reproducer matter, by changing one at a time and playing it again.

mod values;

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::Error;
use super::dialogue::Line;
use super::era::Era;
use super::lab::Lab;
use super::replay::{self, Replayer};
use crate::case::recipe;
use crate::case::{Case, Step};
use crate::corpus::Reproducer;
use crate::session::Halt;
use crate::text::counted;
use values::Spot;

/// Of a longer case, the number of steps is what gets examined, and the last step.
const MOST_STEPS: usize = 6;
const MOST_PARTS: usize = 24;

/// What a finding depends on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Insight {
    pub parts: Vec<Clue>,
    /// False if the time ran out before every part was examined.
    pub complete: bool,
}

/// What changing one part of the input showed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Clue {
    /// Such as `guests = 0` or `step 2`.
    pub part: String,
    pub matters: bool,
    pub detail: String,
    pub threshold: Option<Threshold>,
}

/// Two neighbouring amounts, of which one fails and the other does not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Threshold {
    /// `value`, `character`, `item`, `level`, `byte` or `step`.
    pub unit: String,
    pub fails: i128,
    pub passes: i128,
}

/// Why an examination ended early.
enum Stop {
    OutOfTime,
    Halt(Halt),
}

type Found<T> = Result<T, Stop>;

/// The exchange and the insight, if the recorded failure still happens.
pub fn examine(
    replayer: &mut Replayer,
    reproducer: &Reproducer,
    deadline: Instant,
) -> Result<Option<(Vec<Line>, Insight)>, Error> {
    let (lab, era) = replayer.prepare(reproducer.case.revision)?;
    let (Some(recorded), None) = (&reproducer.finding, era.objection(&reproducer.case)) else {
        return Ok(None);
    };
    lab.driver.keep_spare(true);
    let (trial, _) = replay::play(lab, era, reproducer)?;
    let Some(sign) = trial.shows(&recorded.symptom) else {
        return Ok(None);
    };
    let dialogue = lab.dialogue_of(sign);
    let mut examiner = Examiner {
        lab,
        era,
        reproducer,
        symptom: &recorded.symptom,
        deadline,
        parts: Vec::new(),
    };
    let complete = match examiner.examine() {
        Ok(()) => examiner.parts.len() < MOST_PARTS,
        Err(Stop::OutOfTime) => false,
        Err(Stop::Halt(halt)) => return Err(halt.into()),
    };
    let mut parts = examiner.parts;
    for text in parts
        .iter_mut()
        .flat_map(|clue| [&mut clue.part, &mut clue.detail])
    {
        *text = lab.redactor.text(text);
    }
    Ok(Some((dialogue, Insight { parts, complete })))
}

struct Examiner<'a> {
    lab: &'a mut Lab,
    era: &'a mut Era,
    reproducer: &'a Reproducer,
    symptom: &'a str,
    deadline: Instant,
    parts: Vec<Clue>,
}

impl Examiner<'_> {
    fn examine(&mut self) -> Found<()> {
        let case = &self.reproducer.case;
        let length = case.steps.len();
        if length > MOST_STEPS {
            let last = |count: i128| Case {
                steps: case.steps[length - count as usize..].to_vec(),
                ..case.clone()
            };
            let threshold = self.bound("step", length as i128, [1], &last)?;
            self.note_size(counted(length, "step"), threshold);
        }
        for index in (0..length).filter(|_| (2..=MOST_STEPS).contains(&length)) {
            let mut without = case.clone();
            without.steps.remove(index);
            let matters = self.fails(&without)? == Some(false);
            let detail = if matters {
                "passes without it"
            } else {
                "fails without it too"
            };
            self.note(format!("step {}", index + 1), matters, detail.into(), None);
        }
        let steps: Vec<_> = case.flat_steps().enumerate().collect();
        let first = if steps.len() > MOST_STEPS {
            steps.len() - 1
        } else {
            0
        };
        steps[first..]
            .iter()
            .try_for_each(|(index, step)| self.examine_step(*index, step))
    }

    fn examine_step(&mut self, index: usize, step: &Step) -> Found<()> {
        let case = &self.reproducer.case;
        let label = self.label(index);
        if let Some(size) = step.delivery.pad_to {
            let padded = |size: i128| {
                edited(case, index, |step| {
                    step.delivery.pad_to = Some(size as usize)
                })
            };
            let threshold = self.bound("byte", size as i128, [0], &padded)?;
            self.note_size(
                format!("{label}the frame's size, {}", counted(size, "byte")),
                threshold,
            );
        }
        if !step.delivery.split_at.is_empty() {
            let whole = edited(case, index, |step| step.delivery.split_at.clear());
            let matters = self.fails(&whole)? == Some(false);
            let detail = if matters {
                "passes in one write"
            } else {
                "fails in one write too"
            };
            self.note(
                format!("{label}the split into writes"),
                matters,
                detail.into(),
                None,
            );
        }
        let pointer = if step.tool_call().is_some() {
            "/arguments"
        } else {
            ""
        };
        match step.payload().and_then(|payload| payload.pointer(pointer)) {
            Some(value) => self.examine_value(
                &Spot {
                    step: index,
                    pointer: pointer.into(),
                },
                value,
            ),
            None => Ok(()),
        }
    }

    /// Bisects between `fails` and the first of `stops` that passes.
    fn bound(
        &mut self,
        unit: &str,
        mut fails: i128,
        stops: impl IntoIterator<Item = i128>,
        with: &dyn Fn(i128) -> Case,
    ) -> Found<Option<Threshold>> {
        let mut stops = stops.into_iter().peekable();
        let Some(direction) = stops.peek().map(|stop| (stop - fails).signum()) else {
            return Ok(None);
        };
        // A shrunk case mostly stands right at its threshold.
        let mut passing = None;
        for stop in [fails + direction].into_iter().chain(stops) {
            if self.fails(&with(stop))? == Some(false) {
                passing = Some(stop);
                break;
            }
        }
        let Some(mut passes) = passing else {
            return Ok(None);
        };
        while fails.abs_diff(passes) > 1 {
            let middle = fails.midpoint(passes);
            match self.fails(&with(middle))? {
                Some(true) => fails = middle,
                Some(false) => passes = middle,
                None => break,
            }
        }
        let unit = unit.into();
        Ok(Some(Threshold {
            unit,
            fails,
            passes,
        }))
    }

    /// Nothing for a case that would prove nothing: valid arguments made invalid never reach the fault.
    fn fails(&mut self, case: &Case) -> Found<Option<bool>> {
        if *case == self.reproducer.case {
            return Ok(Some(true));
        }
        if !self.keeps_validity(case) || self.era.objection(case).is_some() {
            return Ok(None);
        }
        if Instant::now() > self.deadline {
            return Err(Stop::OutOfTime);
        }
        let changed = Reproducer {
            case: case.clone(),
            ..self.reproducer.clone()
        };
        let (trial, _) = replay::play(self.lab, self.era, &changed).map_err(Stop::Halt)?;
        Ok((!trial.transcript.failed_to_open()).then(|| trial.shows(self.symptom).is_some()))
    }

    fn keeps_validity(&self, case: &Case) -> bool {
        let is_invalid = |step: &&Step| {
            let check = |(tool, arguments)| {
                Some(
                    !self
                        .era
                        .generator(tool)?
                        .schema()
                        .is_valid(&recipe::expand(arguments)?),
                )
            };
            step.tool_call().and_then(check).unwrap_or(false)
        };
        let invalid = |case: &Case| case.flat_steps().filter(is_invalid).count();
        invalid(case) <= invalid(&self.reproducer.case)
    }

    fn label(&self, step: usize) -> String {
        match self.reproducer.case.flat_steps().count() {
            1 => String::new(),
            _ => format!("step {}: ", step + 1),
        }
    }

    fn note(&mut self, part: String, matters: bool, detail: String, threshold: Option<Threshold>) {
        self.parts.push(Clue {
            part,
            matters,
            detail,
            threshold,
        });
    }

    fn note_size(&mut self, part: String, threshold: Option<Threshold>) {
        let detail = match &threshold {
            Some(Threshold {
                unit,
                fails,
                passes,
            }) => {
                format!(
                    "fails from {} up; passes with {passes}",
                    counted(fails, unit)
                )
            }
            None => "fails when smaller too".into(),
        };
        self.note(part, threshold.is_some(), detail, threshold);
    }
}

fn edited(case: &Case, index: usize, change: impl FnOnce(&mut Step)) -> Case {
    let mut case = case.clone();
    if let Some(step) = case.flat_steps_mut().nth(index) {
        change(step);
    }
    case
}
