//! proptest strategies for the values of a JSON Schema.

use std::sync::Arc;

use arbitrary::Unstructured;
use proptest::strategy::{SBoxedStrategy, Strategy};
use serde_json::Value;

use super::Error;
use super::tree::{Domain, Drawn};
use crate::case::{Case, Step, shorthand};
use crate::generate::choices::Choose;
use crate::generate::value::{Generator, Hints, InvalidValues};
use crate::protocol::revision::Revision;
use crate::schema::Schema;

/// How often a value comes from the ordered list, where every bound and constraint has its entry.
const LISTED_PERCENT: u8 = 33;

/// Values that satisfy `schema`, leaning on its bounds. They stay valid as they shrink.
///
/// # Errors
///
/// If the schema is invalid, refers to another document, or has no value that can be found.
pub fn valid_values(schema: &Value) -> Result<SBoxedStrategy<Value>, Error> {
    let schema = Schema::compile_or_draft7(schema).map_err(Error::new)?;
    let generator = Generator::new(&schema, &Hints::default()).map_err(Error::new)?;
    let values = ValueDomain {
        listed: generator.boundaries(),
        generator: Some(generator),
        invalid: None,
        schema,
    };
    Ok(Drawn(Arc::new(values)).sboxed())
}

/// Values that break exactly one constraint of `schema`. They break the same keyword as they shrink.
///
/// # Errors
///
/// If the schema is invalid, refers to another document, or has no constraint that can be broken alone.
pub fn near_misses(schema: &Value) -> Result<SBoxedStrategy<Value>, Error> {
    let schema = Schema::compile_or_draft7(schema).map_err(Error::new)?;
    let invalid = InvalidValues::new(&schema, &Hints::default());
    let misses = invalid.near_misses().into_iter();
    let listed: Vec<_> = misses.map(|miss| miss.value).collect();
    if listed.is_empty() {
        return Err(Error::new(
            "found no near miss: the schema has no constraint that can be broken alone",
        ));
    }
    let values = ValueDomain {
        listed,
        generator: Generator::new(&schema, &Hints::default()).ok(),
        invalid: Some(invalid),
        schema,
    };
    Ok(Drawn(Arc::new(values)).sboxed())
}

/// Each value travels as the arguments of a call, which is what the shrinker knows how to simplify.
struct ValueDomain {
    schema: Schema,
    listed: Vec<Value>,
    generator: Option<Generator>,
    /// Set if the values are near misses.
    invalid: Option<InvalidValues>,
}

impl ValueDomain {
    /// The keywords that the value in `case` breaks, if it holds a value whose verdict is certain.
    fn broken(&self, case: &Case) -> Option<Vec<String>> {
        let value = carried(case)?;
        self.schema.undisputed_verdict(&value)?;
        let violations = self.schema.violations(&value).into_iter();
        Some(violations.map(|violation| violation.keyword).collect())
    }
}

fn carried(case: &Case) -> Option<Value> {
    shorthand::expand(case.steps.first()?.payload()?.get("arguments")?)
}

impl Domain for ValueDomain {
    type Value = Value;

    fn draw(&self, u: &mut Unstructured) -> Case {
        let random = match (&self.invalid, &self.generator) {
            _ if u.percent(LISTED_PERCENT) => None,
            (Some(invalid), _) => invalid.near_miss(u).map(|miss| miss.value),
            (None, generator) => generator.as_ref().map(|generator| generator.valid(u)),
        };
        let value = random.or_else(|| u.pick(&self.listed).cloned());
        let call = Step::call("", shorthand::literal(value.unwrap_or_default()));
        Case::new(Revision::STATELESS, [call])
    }

    fn generator(&self, _: &Case, _: &str) -> Option<&Generator> {
        self.generator.as_ref()
    }

    fn admits(&self, original: &Case, candidate: &Case) -> bool {
        let broken = self.broken(candidate);
        broken.is_some() && broken == self.broken(original)
    }

    fn value(&self, case: &Case) -> Value {
        carried(case).unwrap_or_default()
    }
}
