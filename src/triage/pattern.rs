//! Learns which cases set off a known crash or hang, so that the search can spend its time elsewhere.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::case::{Case, shorthand};
use crate::protocol::json::child_pointer;

/// Of the cases that look doomed, one in this many is played anyway, in case the look deceives.
const PLAYED_ONE_IN: u32 = 16;

/// Facts about a case, each a short text such as `/arguments/limit is negative`.
pub type Traits = BTreeSet<String>;

/// What every case that set off one fault had in common.
pub struct FatalPattern {
    /// The tool that its smallest case calls last.
    pub tool: Option<String>,
    traits: Traits,
    /// The traits of the simplest call of the same tool: they say nothing about the fault.
    trivial: Traits,
    /// Whether the simplest call sets the fault off.
    is_set_off_by_any: bool,
    hits: u32,
    misses: u32,
    skipped: u32,
}

impl FatalPattern {
    pub fn new(smallest: &Case, simplest: Option<&Case>) -> Self {
        let (traits, trivial) = (traits(smallest), simplest.map(traits).unwrap_or_default());
        Self {
            tool: smallest.last_tool().map(String::from),
            is_set_off_by_any: traits.is_subset(&trivial),
            traits,
            trivial,
            hits: 0,
            misses: 0,
            skipped: 0,
        }
    }

    /// Takes in another case that set the fault off.
    pub fn learn(&mut self, case: &Traits) {
        self.traits.retain(|one| case.contains(one));
        self.hits += 1;
    }

    /// Takes in a case that did not.
    pub fn unlearn(&mut self, case: &Traits) {
        self.misses += u32::from(self.traits.is_subset(case));
    }

    /// Whether the fault could be what went off in this case.
    pub fn explains(&self, case: &Traits) -> bool {
        let mut telling = self.traits.difference(&self.trivial).peekable();
        self.is_set_off_by_any
            || (telling.peek().is_some() && telling.all(|one| case.contains(one)))
    }

    pub fn dooms(&self, case: &Traits) -> bool {
        !self.traits.is_empty() && self.misses < self.hits && self.traits.is_subset(case)
    }

    pub fn advises_skipping(&mut self, case: &Traits) -> bool {
        if !self.dooms(case) {
            return false;
        }
        self.skipped += 1;
        !self.skipped.is_multiple_of(PLAYED_ONE_IN)
    }
}

pub fn traits(case: &Case) -> Traits {
    let mut traits = Traits::new();
    traits.extend((!case.open).then(|| "unopened".to_owned()));
    for step in case.flat_steps().take(64) {
        let doublings = step.weight().saturating_sub(1).max(1).ilog2();
        traits.extend((12..=doublings).map(|power| format!("over 2^{power} bytes")));
        traits.extend(step.method().map(|method| format!("method {method}")));
        step.payload()
            .inspect(|payload| add(payload, "", &mut traits));
    }
    traits
}

fn add(value: &Value, pointer: &str, traits: &mut Traits) {
    let mut note =
        |holds: bool, what: &str| traits.extend(holds.then(|| format!("{pointer} {what}")));
    match value {
        Value::String(text) => {
            note(
                text.len() < 64,
                &format!("is {:?}", crate::text::clip(text, 64)),
            );
            note(text.len() >= 256, "is long");
            note(text.contains('\0'), "has a NUL");
            note(text.contains(char::is_control), "has a control character");
            note(!text.is_ascii(), "is not ASCII");
            note(
                text.chars().any(|letter| letter > '\u{ffff}'),
                "has an astral character",
            );
        }
        Value::Number(number) => {
            let size = number.as_f64().unwrap_or(0.0);
            note(true, &format!("is {size}"));
            note(size < 0.0, "is negative");
            note(size.fract() != 0.0, "has a fraction");
            [8, 16, 31, 53, 63].into_iter().for_each(|power| {
                note(
                    size.abs() >= 2_f64.powi(power),
                    &format!("reaches 2^{power}"),
                )
            });
        }
        Value::Array(items) => {
            note(true, &format!("has {} items", items.len()));
            items
                .iter()
                .take(16)
                .for_each(|item| add(item, &format!("{pointer}/*"), traits));
        }
        Value::Object(_) if shorthand::Shorthand::of(value).is_some() => {
            note(true, "is a shorthand")
        }
        Value::Object(members) => {
            note(
                true,
                &format!("has members {:?}", members.keys().collect::<BTreeSet<_>>()),
            );
            members
                .iter()
                .take(64)
                .for_each(|(name, member)| add(member, &child_pointer(pointer, name), traits));
        }
        _ => note(true, &format!("is {value}")),
    }
}
