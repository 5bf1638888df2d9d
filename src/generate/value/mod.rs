//! Makes JSON values from a schema: valid ones, and near misses that break one constraint.
//!
//! `expand` multiplies out the combinators, `planner` compiles the result into a `plan`, `build`
//! makes values from that, and `survey` puts boundaries and misses at each place in a value.
//! Construction does the work, but the validator has the last word on every value.

mod bias;
mod build;
mod context;
mod draft;
mod expand;
mod formats;
mod guesses;
mod hints;
mod hosts;
mod mutate;
mod names;
mod numbers;
mod plan;
mod planner;
mod regex;
mod safety;
mod scalar;
mod strings;
mod survey;

use arbitrary::Unstructured;
use serde_json::Value;

pub use self::regex::match_of;
use crate::generate::choices::Entropy;
use crate::schema::Schema;
use bias::Bias;
use build::BuildStyle;
pub use guesses::likely_text;
pub use hints::Hints;
pub use hosts::names_real_host;
use mutate::Mutator;
pub use names::{is_among, words_of};
use plan::WHOLE;
pub use safety::is_harmless_as;
use safety::{StringRole, Trust};
pub use strings::text_for;
pub use survey::NearMiss;
use survey::Survey;

/// Random values tried for a first valid one, when the constructed ones fail.
const SEARCH_TRIES: usize = 500;
const SEARCH_STEPS: usize = 1_000_000;
const DRAW_TRIES: usize = 6;

/// Why there is nothing to generate.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GenerateError {
    /// The schema is unsatisfiable, or its values are beyond our limits.
    #[error(
        "found no valid value: the schema contradicts itself, or its smallest value is too big \
         or too hard to find; check its required parts, or give a valid example"
    )]
    NoValidValue,
    /// The values that we found all name real hosts.
    #[error(
        "found no valid value without a real host, and those are never sent; \
         let the schema allow a loopback address or a name under .invalid"
    )]
    OnlyRealHosts,
}

/// Makes values for a schema that has at least one valid value.
pub struct Generator {
    survey: Survey,
    simplest: Value,
}

impl Generator {
    /// Plans `schema` and finds a first valid value, within a fixed number of steps.
    pub fn new(schema: &Schema, hints: &Hints) -> Result<Generator, GenerateError> {
        let survey = Survey::new(schema, hints);
        match find_simplest(&survey) {
            Some(simplest) => Ok(Generator { survey, simplest }),
            None if survey.plan.dropped_hosts => Err(GenerateError::OnlyRealHosts),
            None => Err(GenerateError::NoValidValue),
        }
    }

    /// The schema that the values are for.
    pub fn schema(&self) -> &Schema {
        &self.survey.schema
    }

    /// The smallest valid value: required members only, empty strings, zeros, first options.
    pub fn simplest(&self) -> Value {
        self.simplest.clone()
    }

    /// A few valid values that a real tool is most likely to succeed with, best first.
    pub fn plausible(&self) -> Vec<Value> {
        let styles = [
            (0, false),
            (1, false),
            (0, true),
            (2, false),
            (1, true),
            (3, false),
        ];
        let built = styles.into_iter().filter_map(|(rank, full)| {
            self.survey
                .fixed(BuildStyle::Likely { rank, full }, |builder| {
                    builder.value(WHOLE)
                })
        });
        let given = self.survey.plan.slots[WHOLE].given.iter().cloned();
        let mut values = Vec::new();
        for value in given.chain(built).chain([self.simplest()]) {
            if !values.contains(&value) && self.survey.is_valid(&value) {
                values.push(value);
            }
        }
        values
    }

    /// Valid values at every bound, option and branch, most valuable first. At most 2,000.
    pub fn boundaries(&self) -> Vec<Value> {
        let first = self
            .plausible()
            .into_iter()
            .take(1)
            .chain([self.simplest()]);
        self.survey.boundaries(first.collect())
    }

    /// A near miss for each constraint that can be broken alone, then a few more. At most 2,000.
    pub fn near_misses(&self) -> Vec<NearMiss> {
        self.survey.near_misses()
    }

    /// A random valid value, whatever bytes `u` has or lacks.
    pub fn valid(&self, u: &mut Unstructured) -> Value {
        for _ in 0..DRAW_TRIES {
            if u.is_empty() {
                break;
            }
            let style = BuildStyle::Random(Bias::draw(u));
            let value = self.survey.builder(u, style).value(WHOLE);
            if let Some(value) = value.filter(|value| self.survey.is_valid(value)) {
                return value;
            }
        }
        self.simplest()
    }

    /// A random near miss, or `None` if a few tries find none.
    pub fn near_miss(&self, u: &mut Unstructured) -> Option<NearMiss> {
        self.survey.near_miss(u)
    }

    /// A valid value that differs from `value` in one part, or failing that any valid value.
    pub fn mutate(&self, value: &Value, u: &mut Unstructured) -> Value {
        // The value may come from a reply or a file, so its hosts are not trusted.
        let start = match safety::is_hostless(value, StringRole::Text) {
            true => Some(value.clone()),
            false => safety::defused(value, StringRole::Text, Trust::User),
        };
        let changed = (0..DRAW_TRIES).find_map(|_| {
            let mut changed = start.clone()?;
            Mutator {
                survey: &self.survey,
                u,
            }
            .change(WHOLE, &mut changed, 0)?;
            (changed != *value && self.survey.is_valid(&changed)).then_some(changed)
        });
        changed.unwrap_or_else(|| self.valid(u))
    }
}

fn find_simplest(survey: &Survey) -> Option<Value> {
    let whole = &survey.plan.slots[WHOLE];
    let mut shapes: Vec<_> = whole.live.iter().map(|at| &whole.shapes[*at]).collect();
    shapes.sort_by_key(|shape| shape.cost);
    let mut entropy = Entropy::new(0);
    let mut steps = 0;
    for attempt in 0..SEARCH_TRIES {
        let value = entropy.draw(|u| {
            let mut dry = Unstructured::new(&[]);
            let shape = shapes.get(attempt);
            let bias = Bias::draw(u);
            let mut builder = match shape {
                Some(_) => survey.builder(&mut dry, BuildStyle::Simplest),
                None => survey.builder(u, BuildStyle::Random(bias)),
            };
            let value = match shape {
                Some(shape) => builder.shaped(shape),
                None => builder.value(WHOLE),
            };
            steps += builder.steps;
            value
        });
        if value.as_ref().is_some_and(|value| survey.is_valid(value)) {
            return value;
        }
        if steps > SEARCH_STEPS {
            break;
        }
    }
    whole
        .given
        .iter()
        .find(|value| survey.is_valid(value))
        .cloned()
}

/// Makes invalid values for any schema, even one that has no valid value.
pub struct InvalidValues(Survey);

impl InvalidValues {
    /// Plans `schema`, within a fixed number of steps.
    pub fn new(schema: &Schema, hints: &Hints) -> InvalidValues {
        InvalidValues(Survey::new(schema, hints))
    }

    /// The same list as [`Generator::near_misses`].
    pub fn near_misses(&self) -> Vec<NearMiss> {
        self.0.near_misses()
    }

    /// A random near miss, or `None` if a few tries find none.
    pub fn near_miss(&self, u: &mut Unstructured) -> Option<NearMiss> {
        self.0.near_miss(u)
    }

    /// A random value that breaks one constraint or several, or `None` if a few tries find none.
    pub fn any(&self, u: &mut Unstructured) -> Option<Value> {
        self.0.invalid(u)
    }
}

#[cfg(test)]
mod tests;
