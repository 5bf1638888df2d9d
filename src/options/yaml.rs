//! Reads YAML as JSON, within a bound on what its aliases expand to.
//!
//! The parser limits how often aliases are followed, but not how large their targets are.

use std::cell::Cell;
use std::fmt;

use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};
use serde_json::{Map, Value};

/// A text counts as its bytes, and every value as this many more.
const SIZE_OF_VALUE: usize = 16;
/// So aliases can add about a million values to those that are written out.
const SPARE_SIZE: usize = 16 << 20;
/// A description with no aliases comes to about twice its length.
const SIZE_FOR_EACH_BYTE: usize = 4;

pub fn parse(text: &str) -> Result<Value, yaml_serde::Error> {
    let left = Cell::new(SPARE_SIZE + SIZE_FOR_EACH_BYTE * text.len());
    Bounded(&left).deserialize(yaml_serde::Deserializer::from_str(text))
}

/// Builds a value, and takes its size from what is left.
#[derive(Clone, Copy)]
struct Bounded<'a>(&'a Cell<usize>);

impl Bounded<'_> {
    fn take<E: Error>(self, size: usize) -> Result<(), E> {
        let left = self.0.get().checked_sub(size);
        let left = left
            .ok_or_else(|| E::custom("the document is too large once its aliases are expanded"))?;
        self.0.set(left);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Bounded<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.take(SIZE_OF_VALUE)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident $kind:ty),*) => {
        $(fn $visit<E>(self, scalar: $kind) -> Result<Value, E> {
            Ok(scalar.into())
        })*
    };
}

impl<'de> Visitor<'de> for Bounded<'_> {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a value that JSON can hold")
    }

    scalars!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_f64 f64);

    fn visit_i128<E>(self, number: i128) -> Result<Value, E> {
        Ok((number as f64).into())
    }

    fn visit_u128<E>(self, number: u128) -> Result<Value, E> {
        Ok((number as f64).into())
    }

    /// A value with a tag, which JSON has no place for.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Value, A::Error> {
        tagged.variant::<String>()?.1.newtype_variant_seed(self)
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        self.take(text.len()).map(|()| text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| list.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(name) = entries.next_key::<String>()? {
            self.take(SIZE_OF_VALUE + name.len())?;
            members.insert(name, entries.next_value_seed(self)?);
        }
        // A merge key names one mapping or several. What is written out wins, and then the earlier.
        let merged = match members.shift_remove("<<") {
            Some(Value::Array(all)) => all,
            one => Vec::from_iter(one),
        };
        for (name, value) in merged.iter().filter_map(Value::as_object).flatten() {
            members.entry(name).or_insert_with(|| value.clone());
        }
        Ok(members.into())
    }
}
