//! Works out which parts of a reproducer matter, by changing one at a time and playing it again.

use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Error;
use super::dialogue::Line;
use super::era::Era;
use super::lab::Lab;
use super::replay::{self, Replayer};
use crate::case::recipe::{self, Recipe};
use crate::case::{Case, Step};
use crate::corpus::Reproducer;
use crate::protocol::json::child_pointer;
use crate::session::Halt;
use crate::text::{clip, counted};

/// Of a longer case, the number of steps is what gets examined, and the last step.
const MOST_STEPS: usize = 6;
const MOST_PARTS: usize = 24;
const MOST_OTHERS: usize = 3;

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
    let Some(recorded) = &reproducer.finding else {
        return Ok(None);
    };
    if era.objection(&reproducer.case).is_some() {
        return Ok(None);
    }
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

/// A place in the payload of one of the flat steps.
struct Spot {
    step: usize,
    pointer: String,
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

    fn examine_value(&mut self, spot: &Spot, value: &Value) -> Found<()> {
        let members: Vec<_> = match value {
            _ if self.parts.len() >= MOST_PARTS => return Ok(()),
            Value::Object(members) if Recipe::of(value).is_none() => members
                .iter()
                .map(|(name, member)| (name.clone(), member))
                .collect(),
            Value::Array(items) if items.len() <= 2 => items
                .iter()
                .enumerate()
                .map(|(at, item)| (at.to_string(), item))
                .collect(),
            _ => Vec::new(),
        };
        if members.is_empty() || value.is_array() {
            self.examine_leaf(spot, value)?;
        }
        members.into_iter().try_for_each(|(name, member)| {
            let pointer = child_pointer(&spot.pointer, &name);
            self.examine_value(&Spot { pointer, ..*spot }, member)
        })
    }

    fn examine_leaf(&mut self, spot: &Spot, value: &Value) -> Found<()> {
        let case = &self.reproducer.case;
        let with = |other: Value| replaced(case, spot, other);
        let path = spot
            .pointer
            .strip_prefix("/arguments/")
            .unwrap_or(&spot.pointer);
        let name = match path.trim_start_matches('/') {
            "" => "the payload".into(),
            path => path.replace('/', "."),
        };
        let part = format!("{}{name} = {}", self.label(spot.step), shown(value));
        let others = self.others(spot, value);
        if let Some(number) = whole(value) {
            let with_number = |number: i128| with(serde_json::to_value(number).unwrap_or_default());
            return self.examine_number(part, number, &others, &with_number);
        }
        if let Some((unit, size)) = size_of(value).filter(|(_, size)| *size > 1) {
            let with_size = |size: i128| with(resized(value, size as usize));
            // A text whose letters are to blame passes as a plain one of the same length.
            let plain = value.as_str().map(|_| with("a".repeat(size).into()));
            let is_plain_enough = plain.map_or(Ok(Some(true)), |plain| self.fails(&plain))?;
            if is_plain_enough == Some(true)
                && let Some(threshold) =
                    self.bound(unit, size as i128, [0, 1, size as i128 / 2], &with_size)?
            {
                self.note_size(part, Some(threshold));
                return Ok(());
            }
        }
        let mut failing = Vec::new();
        for other in others {
            match self.fails(&with(other.clone()))? {
                Some(true) => failing.push(shown(&other)),
                Some(false) => {
                    self.note(part, true, format!("passes with {}", shown(&other)), None);
                    return Ok(());
                }
                None => {}
            }
            if failing.len() == MOST_OTHERS {
                break;
            }
        }
        if !failing.is_empty() {
            self.note(
                part,
                false,
                format!("fails with {} too", failing.join(", ")),
                None,
            );
        }
        Ok(())
    }

    fn examine_number(
        &mut self,
        part: String,
        number: i128,
        others: &[Value],
        with: &dyn Fn(i128) -> Case,
    ) -> Found<()> {
        let mut far: Vec<_> = others
            .iter()
            .filter_map(whole)
            .chain([number - 1, number + 1])
            .collect();
        far.retain(|other| self.keeps_validity(&with(*other)));
        let (least, most) = (far.iter().copied().min(), far.iter().copied().max());
        // Zero first: a fault of large numbers often has a twin among the very negative ones.
        let towards = |end: Option<i128>, sign: i128| {
            let stops = [0, 1].into_iter().chain(end);
            stops.filter(move |stop| (stop - number).signum() == sign)
        };
        let below = self.bound("value", number, towards(least, -1), with)?;
        let above = self.bound("value", number, towards(most, 1), with)?;
        let detail = match (&below, &above) {
            (Some(low), Some(high)) if low.fails == high.fails => {
                format!("passes with {} and with {}", low.passes, high.passes)
            }
            (Some(low), Some(high)) => format!(
                "fails from {} to {}; passes with {} and with {}",
                low.fails, high.fails, low.passes, high.passes
            ),
            (Some(low), None) => format!("fails from {} up; passes with {}", low.fails, low.passes),
            (None, Some(high)) => {
                format!("fails up to {}; passes with {}", high.fails, high.passes)
            }
            (None, None) => match (least, most) {
                (Some(least), Some(most)) => {
                    format!(
                        "fails with {} and with {} too",
                        least.min(number),
                        most.max(number)
                    )
                }
                _ => return Ok(()),
            },
        };
        let threshold = below.or(above);
        self.note(part, threshold.is_some(), detail, threshold);
        Ok(())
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

    /// Small values to put in place of `value`: the schema's own first.
    fn others(&self, spot: &Spot, value: &Value) -> Vec<Value> {
        let step = self.reproducer.case.flat_steps().nth(spot.step);
        let call = step.and_then(Step::tool_call);
        let generator = call.and_then(|(tool, _)| self.era.generator(tool));
        let examples = generator
            .into_iter()
            .flat_map(|made| [made.plausible(), made.boundaries()].concat());
        let within = spot.pointer.strip_prefix("/arguments").unwrap_or_default();
        let plain: Vec<Value> = match value {
            Value::Bool(flag) => vec![(!flag).into()],
            Value::Number(_) => vec![1.into(), 2.into(), 100.into()],
            Value::Array(_) => vec![Value::Array(Vec::new())],
            _ => vec!["a".into(), "other".into()],
        };
        let mut others = Vec::new();
        for other in examples
            .filter_map(|example| example.pointer(within).cloned())
            .chain(plain)
        {
            let is_like = value.is_number() == other.is_number() || generator.is_some();
            if is_like
                && other != *value
                && recipe::weight(&other) < 200
                && !others.contains(&other)
            {
                others.push(other);
            }
        }
        others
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

fn replaced(case: &Case, spot: &Spot, value: Value) -> Case {
    edited(case, spot.step, |step| {
        if let Some(place) = step
            .payload_mut()
            .and_then(|payload| payload.pointer_mut(&spot.pointer))
        {
            *place = value;
        }
    })
}

fn whole(value: &Value) -> Option<i128> {
    value.as_number()?.as_i128()
}

fn shown(value: &Value) -> String {
    clip(&value.to_string(), 60)
}

fn size_of(value: &Value) -> Option<(&'static str, usize)> {
    match (Recipe::of(value), value) {
        (Some(Recipe::Repeat { unit, times }), _) => Some(match unit.as_str() {
            Some(text) if text.chars().count() == 1 => ("character", times),
            _ => ("item", times),
        }),
        (Some(Recipe::Nest { depth, .. }), _) => Some(("level", depth)),
        (None, Value::String(text)) => Some(("character", text.chars().count())),
        (None, Value::Array(items)) => Some(("item", items.len())),
        _ => None,
    }
}

fn resized(value: &Value, size: usize) -> Value {
    match (Recipe::of(value), value) {
        (Some(Recipe::Repeat { unit, .. }), _) => recipe::repeat(unit.clone(), size),
        (Some(Recipe::Nest { objects, .. }), _) => recipe::nest(objects, size.max(1)),
        (_, Value::Array(items)) => items.iter().take(size).cloned().collect(),
        _ => "a".repeat(size).into(),
    }
}
