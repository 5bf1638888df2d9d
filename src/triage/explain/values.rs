//! Examines the values in a step: does another one fail too, and where does a number or a size begin to?

use serde_json::Value;

use super::examiner::{Examined, Examiner, MOST_PARTS, edited};
use crate::case::shorthand::{self, Shorthand};
use crate::case::{Case, Step};
use crate::protocol::json::child_pointer;
use crate::text::clip;

const MOST_OTHERS: usize = 3;

/// A place in the payload of one of the flat steps.
pub struct Position {
    pub step: usize,
    pub pointer: String,
}

impl Examiner<'_> {
    pub(super) fn examine_value(&mut self, position: &Position, value: &Value) -> Examined<()> {
        let members: Vec<_> = match value {
            _ if self.parts.len() >= MOST_PARTS => return Ok(()),
            Value::Object(members) if Shorthand::of(value).is_none() => members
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
            self.examine_leaf(position, value)?;
        }
        members.into_iter().try_for_each(|(name, member)| {
            let pointer = child_pointer(&position.pointer, &name);
            self.examine_value(
                &Position {
                    pointer,
                    ..*position
                },
                member,
            )
        })
    }

    fn examine_leaf(&mut self, position: &Position, value: &Value) -> Examined<()> {
        let case = &self.reproducer.case;
        let with = |other: Value| replaced(case, position, other);
        let path = position
            .pointer
            .strip_prefix("/arguments/")
            .unwrap_or(&position.pointer);
        let name = match path.trim_start_matches('/') {
            "" => "the payload".into(),
            path => path.replace('/', "."),
        };
        let part = format!("{}{name} = {}", self.label(position.step), shown(value));
        let others = self.others(position, value);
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
    ) -> Examined<()> {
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
            (None, Some(high))
                if least.is_none_or(|least| least > number) && high.fails == number =>
            {
                format!("passes with {}, and the schema allows no less", high.passes)
            }
            (None, Some(high)) => {
                format!("fails up to {}; passes with {}", high.fails, high.passes)
            }
            (None, None) => match (least, most) {
                (Some(least), Some(most)) => {
                    let ends = [least, most].map(|end| end.to_string());
                    format!(
                        "fails with {} too",
                        ends[usize::from(least == most)..].join(" and with ")
                    )
                }
                _ => return Ok(()),
            },
        };
        let threshold = below.or(above);
        self.note(part, threshold.is_some(), detail, threshold);
        Ok(())
    }

    /// Small values to put in place of `value`: the schema's own first.
    fn others(&self, position: &Position, value: &Value) -> Vec<Value> {
        let step = self.reproducer.case.flat_steps().nth(position.step);
        let call = step.and_then(Step::tool_call);
        let generator = call.and_then(|(tool, _)| self.era.generator(tool));
        let examples = generator
            .into_iter()
            .flat_map(|made| [made.plausible(), made.boundaries()].concat());
        let within = position
            .pointer
            .strip_prefix("/arguments")
            .unwrap_or_default();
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
                && shorthand::weight(&other) < 200
                && !others.contains(&other)
            {
                others.push(other);
            }
        }
        others
    }
}

fn replaced(case: &Case, position: &Position, value: Value) -> Case {
    edited(case, position.step, |step| {
        if let Some(place) = step
            .payload_mut()
            .and_then(|payload| payload.pointer_mut(&position.pointer))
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
    match (Shorthand::of(value), value) {
        (Some(Shorthand::Repeat { unit, times }), _) => Some(match unit.as_str() {
            Some(text) if text.chars().count() == 1 => ("character", times),
            _ => ("item", times),
        }),
        (Some(Shorthand::Nest { depth, .. }), _) => Some(("level", depth)),
        (None, Value::String(text)) => Some(("character", text.chars().count())),
        (None, Value::Array(items)) => Some(("item", items.len())),
        _ => None,
    }
}

fn resized(value: &Value, size: usize) -> Value {
    match (Shorthand::of(value), value) {
        (Some(Shorthand::Repeat { unit, .. }), _) => shorthand::repeat(unit.clone(), size),
        (Some(Shorthand::Nest { objects, .. }), _) => shorthand::nest(objects, size.max(1)),
        (_, Value::Array(items)) => items.iter().take(size).cloned().collect(),
        _ => "a".repeat(size).into(),
    }
}
