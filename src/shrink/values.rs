//! Passes over the values inside a step.

use std::ops::Range;

use serde_json::{Value, json};

use super::search::{least, thin_out};
use super::shrinker::Shrinker;
use crate::case::shorthand::{self, Shorthand};
use crate::case::{Action, Case, Step, programs, upstream};
use crate::generate::value::names_real_host;
use crate::protocol::json::child_pointer;

/// A run of one character this long is written as a shorthand.
const LONG_RUN: usize = 48;
/// Up to this length, each character is simplified on its own.
const SHORT_TEXT: usize = 16;

pub fn simplify_payloads(shrinker: &mut Shrinker) {
    for index in shrinker.distinct_steps() {
        let Some(step) = shrinker.step(index).filter(|step| step.payload().is_some()) else {
            continue;
        };
        let generator = step
            .tool_call()
            .and_then(|(tool, _)| (shrinker.generators)(tool));
        let simplest = generator.map_or(
            Value::Null,
            |generator| json!({"arguments": generator.simplest()}),
        );
        // Another name would call another tool, perhaps one that the user ruled out.
        let fixed: &[&str] = match step.action {
            Action::Request { .. } => &["/name"],
            _ => &["/jsonrpc", "/method", "/params/name"],
        };
        StepPayload {
            shrinker,
            index,
            simplest,
            fixed,
        }
        .simplify("");
    }
}

/// The payload of one step, addressed by JSON pointers.
struct StepPayload<'s, 'a> {
    shrinker: &'s mut Shrinker<'a>,
    index: usize,
    /// The payload with the simplest arguments that the schema allows.
    simplest: Value,
    fixed: &'static [&'static str],
}

impl StepPayload<'_, '_> {
    fn get(&self, pointer: &str) -> Option<&Value> {
        self.shrinker.step(self.index)?.payload()?.pointer(pointer)
    }

    fn edit(&mut self, pointer: &str, change: impl FnOnce(&mut Value)) -> bool {
        let change = |step: &mut Step| {
            _ = step
                .payload_mut()
                .and_then(|payload| payload.pointer_mut(pointer))
                .map(change)
        };
        self.shrinker.attempt_step(self.index, change)
    }

    fn set(&mut self, pointer: &str, value: impl Into<Value>) -> bool {
        let value = value.into();
        self.edit(pointer, |old| *old = value)
    }

    fn simplify(&mut self, pointer: &str) {
        let Some(value) = self
            .get(pointer)
            .filter(|_| !self.shrinker.is_stopped)
            .cloned()
        else {
            return;
        };
        if self.fixed.contains(&pointer) && value.is_string() {
            return;
        }
        if let Some(simplest) = self
            .simplest
            .pointer(pointer)
            .filter(|_| !pointer.is_empty())
            .cloned()
            && (simplest == value || self.set(pointer, shorthand::literal(simplest)))
        {
            return;
        }
        match (Shorthand::of(&value), &value) {
            (Some(shorthand), _) => self.simplify_shorthand(pointer, &shorthand),
            (_, Value::Object(members)) => {
                let mut names: Vec<_> = members.keys().cloned().collect();
                thin_out(names.len(), |range| {
                    let gone = &names[range.clone()];
                    let drop_them = |value: &mut Value| {
                        _ = value
                            .as_object_mut()
                            .map(|members| members.retain(|name, _| !gone.contains(name)))
                    };
                    self.edit(pointer, drop_them) && names.drain(range).count() > 0
                });
                names
                    .iter()
                    .for_each(|name| self.simplify(&child_pointer(pointer, name)));
            }
            (_, Value::Array(items)) => self.simplify_items(pointer, items.len()),
            (_, Value::String(text)) => self.simplify_text(pointer, text),
            (_, Value::Number(_)) => self.simplify_number(pointer, &value),
            (_, Value::Bool(true)) => _ = self.set(pointer, false),
            _ => {}
        }
    }

    fn simplify_shorthand(&mut self, pointer: &str, shorthand: &Shorthand) {
        match shorthand {
            Shorthand::Repeat { unit, times } => {
                least(*times as u128, |times| {
                    self.set(&format!("{pointer}/times"), times as u64)
                });
                if !unit.is_string() {
                    self.simplify(&format!("{pointer}/$repeat"));
                }
            }
            Shorthand::Nest { depth, .. } => {
                self.set(&format!("{pointer}/$nest"), "array");
                least(*depth as u128, |depth| {
                    depth > 0 && self.set(&format!("{pointer}/depth"), depth as u64)
                });
            }
            Shorthand::Join(parts) if parts.iter().any(is_indivisible) => return,
            Shorthand::Join(parts) => self.simplify_items(&format!("{pointer}/$join"), parts.len()),
            Shorthand::Literal(_) => self.simplify(&format!("{pointer}/$literal")),
            _ => {}
        }
        // A shorthand that has become small reads better written out.
        let small = self.get(pointer).filter(|value| {
            matches!(
                Shorthand::of(value),
                Some(Shorthand::Repeat { .. } | Shorthand::Nest { .. })
            )
        });
        if let Some(plain) = small
            .filter(|value| shorthand::weight(value) < SHORT_TEXT)
            .and_then(shorthand::expand)
        {
            self.set(pointer, plain);
        }
    }

    fn simplify_items(&mut self, pointer: &str, length: usize) {
        let drain = |range: Range<usize>| {
            |value: &mut Value| _ = value.as_array_mut().map(|items| items.drain(range).count())
        };
        thin_out(length, |range| self.edit(pointer, drain(range)));
        let items = self
            .get(pointer)
            .and_then(Value::as_array)
            .cloned()
            .unwrap_or_default();
        if items.len() > 3 && items.iter().all(Value::is_number) {
            self.set(pointer, vec![0; items.len()]);
        }
        (0..items.len()).for_each(|index| self.simplify(&format!("{pointer}/{index}")));
    }

    fn simplify_text(&mut self, pointer: &str, original: &str) {
        let mut letters: Vec<char> = original.chars().collect();
        // Cutting "host.invalid" short must not leave the name of a real host.
        let was_harmless = !names_real_host(original);
        let mut offer = |letters: &mut Vec<char>, new: Vec<char>| {
            let text = String::from_iter(&new);
            let is_taken = !(was_harmless && names_real_host(&text)) && self.set(pointer, text);
            if is_taken {
                *letters = new;
            }
            is_taken
        };
        // In a probe of a request, or a statement that writes, every letter counts.
        let is_probe = upstream::has_canary(&original.into()) || original.contains(programs::TABLE);
        if offer(&mut letters, Vec::new()) || is_probe {
            return;
        }
        let filler = vec!['a'; letters.len()];
        if letters == filler || offer(&mut letters, filler) {
            return least(letters.len() as u128, |length| {
                offer(&mut letters, vec!['a'; length as usize])
            });
        }
        thin_out(letters.len(), |range| {
            let rest = [&letters[..range.start], &letters[range.end..]].concat();
            offer(&mut letters, rest)
        });
        let plain = letters
            .iter()
            .map(|letter| plainest_like(*letter))
            .collect();
        offer(&mut letters, plain);
        for at in 0..letters.len().min(SHORT_TEXT) {
            let mut changed = letters.clone();
            changed[at] = if letters[at].is_ascii_alphanumeric() {
                continue;
            } else {
                'a'
            };
            offer(&mut letters, changed);
        }
    }

    fn simplify_number(&mut self, pointer: &str, value: &Value) {
        let number = value.as_f64().unwrap_or(0.0);
        if self.set(pointer, 0) || *value == 0 {
            return;
        }
        let sign = if number < 0.0 && !self.set(pointer, signed(1, number.abs())) {
            -1
        } else {
            1
        };
        let is_whole = number.fract() == 0.0
            || [number.abs().floor(), number.abs().ceil()]
                .into_iter()
                .any(|whole| self.set(pointer, signed(sign, whole)));
        let Some(current) = self.get(pointer).cloned() else {
            return;
        };
        let size = current.as_f64().unwrap_or(0.0).abs();
        if !is_whole {
            let rounded = |digits: i32| (size * 10_f64.powi(digits)).round() / 10_f64.powi(digits);
            let mut tidier = [0.5, rounded(1), rounded(3)]
                .into_iter()
                .take_while(|tidy| *tidy != size);
            tidier.any(|tidy| self.set(pointer, signed(sign, tidy)));
            return;
        }
        let exact = current
            .as_number()
            .and_then(|number| number.as_i128())
            .map(i128::unsigned_abs);
        if size < 1e30 || self.set(pointer, signed(sign, 1e20)) {
            least(exact.unwrap_or(size.min(1e20) as u128), |size| {
                self.set(pointer, whole(sign, size))
            });
        } else {
            let power = |exponent: u128| format!("1e{exponent}").parse().unwrap_or(size);
            least(size.log10() as u128 + 1, |exponent| {
                power(exponent) < size && self.set(pointer, signed(sign, power(exponent)))
            });
        }
    }
}

/// A probe that lost its canary could point at something real. A short run that stalls a pattern is
/// kept whole, as one cut to the limit would not stall a faster machine.
fn is_indivisible(part: &Value) -> bool {
    (part.is_string() && upstream::has_canary(part))
        || matches!(
            Shorthand::of(part),
            Some(
                Shorthand::Canary(_)
                    | Shorthand::Root(_)
                    | Shorthand::Sample(_)
                    | Shorthand::Repeat { times: ..=64, .. }
            )
        )
}

fn plainest_like(letter: char) -> char {
    match letter {
        '0'..='9' => '0',
        'A'..='Z' => 'A',
        'a'..='z' => 'a',
        _ => letter,
    }
}

fn whole(sign: i8, size: u128) -> Value {
    let exact = i128::try_from(size)
        .ok()
        .and_then(|size| serde_json::Number::from_i128(i128::from(sign) * size));
    exact.map_or_else(|| json!(f64::from(sign) * size as f64), Value::Number)
}

fn signed(sign: i8, size: f64) -> Value {
    if size.fract() == 0.0 && size < 9e15 {
        whole(sign, size as u128)
    } else {
        json!(f64::from(sign) * size)
    }
}

/// Writes long runs of one character, and long arrays of one item, as shorthands. The bytes stay the same.
pub fn fold_runs(case: &mut Case) {
    fn fold(value: &mut Value) {
        match value {
            Value::String(text) if text.len() >= LONG_RUN => {
                let mut letters = text.chars();
                if let Some(first) = letters
                    .next()
                    .filter(|first| letters.all(|letter| letter == *first))
                {
                    *value = shorthand::repeat(first.to_string(), text.chars().count());
                }
            }
            Value::Array(items)
                if items.len() >= SHORT_TEXT
                    && !items[0].is_string()
                    && items.iter().all(|item| *item == items[0]) =>
            {
                *value = shorthand::repeat(items[0].clone(), items.len());
            }
            Value::Array(items) => items.iter_mut().for_each(fold),
            Value::Object(members) if !members.keys().any(|name| name.starts_with('$')) => {
                members.values_mut().for_each(fold)
            }
            _ => {}
        }
    }
    let steps = case
        .flat_steps_mut()
        .filter(|step| !matches!(step.action, Action::Raw(_)));
    steps.filter_map(Step::payload_mut).for_each(fold);
}
