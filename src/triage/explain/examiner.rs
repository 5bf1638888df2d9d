//! Changes one part of a reproducer, plays it again, and notes what that showed.

use std::time::Instant;

use crate::case::{Case, Step, shorthand};
use crate::check::Era;
use crate::corpus::Reproducer;
use crate::exec::{Executor, Halt};
use crate::finding::Symptom;
use crate::finding::insight::{Clue, Threshold};
use crate::settings::Settings;
use crate::text::counted;
use crate::triage::replay;

pub const MOST_PARTS: usize = 24;

/// Why an examination ended early.
pub enum Stop {
    OutOfTime,
    Halt(Halt),
}

pub type Examined<T> = Result<T, Stop>;

pub struct Examiner<'a> {
    pub executor: &'a mut dyn Executor,
    pub settings: &'a Settings,
    pub era: &'a Era,
    pub reproducer: &'a Reproducer,
    pub symptom: &'a Symptom,
    pub deadline: Instant,
    pub parts: Vec<Clue>,
}

impl Examiner<'_> {
    /// Bisects between `fails` and the first of `stops` that passes.
    pub fn bound(
        &mut self,
        unit: &str,
        mut fails: i128,
        stops: impl IntoIterator<Item = i128>,
        with: &dyn Fn(i128) -> Case,
    ) -> Examined<Option<Threshold>> {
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
    pub fn fails(&mut self, case: &Case) -> Examined<Option<bool>> {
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
        let (trial, _) =
            replay::afresh(self.executor, self.settings, self.era, &changed).map_err(Stop::Halt)?;
        let has_opened = !trial.execution.transcript.failed_to_open();
        Ok(has_opened.then(|| trial.shows(self.symptom).is_some()))
    }

    pub fn keeps_validity(&self, case: &Case) -> bool {
        let is_invalid = |step: &&Step| {
            let check = |(tool, arguments)| {
                Some(
                    !self
                        .era
                        .generator(tool)?
                        .schema()
                        .is_valid(&shorthand::expand(arguments)?),
                )
            };
            step.tool_call().and_then(check).unwrap_or(false)
        };
        let invalid = |case: &Case| case.flat_steps().filter(is_invalid).count();
        invalid(case) <= invalid(&self.reproducer.case)
    }

    pub fn label(&self, step: usize) -> String {
        match self.reproducer.case.flat_steps().count() {
            1 => String::new(),
            _ => format!("step {}: ", step + 1),
        }
    }

    pub fn note(
        &mut self,
        part: String,
        matters: bool,
        detail: String,
        threshold: Option<Threshold>,
    ) {
        self.parts.push(Clue {
            part,
            matters,
            detail,
            threshold,
        });
    }

    pub fn note_size(&mut self, part: String, threshold: Option<Threshold>) {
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

pub fn edited(case: &Case, index: usize, change: impl FnOnce(&mut Step)) -> Case {
    let mut case = case.clone();
    if let Some(step) = case.flat_steps_mut().nth(index) {
        change(step);
    }
    case
}
