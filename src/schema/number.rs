//! Arithmetic on JSON numbers that says when floating point makes the answer disputable.

use std::cmp::Ordering;

use serde_json::Number;

/// Up to here every integer is a distinct `f64`.
pub const EXACT_LIMIT: f64 = 9_007_199_254_740_992.0;

/// The nearest `f64`.
pub fn to_f64(number: &Number) -> f64 {
    number.as_f64().unwrap_or_default()
}

/// `float` as a JSON number, written without a fraction where it has none.
pub fn from_f64(float: f64) -> Option<Number> {
    if float.fract() == 0.0 && float.abs() <= EXACT_LIMIT {
        Some(Number::from(float as i64))
    } else {
        Number::from_f64(float)
    }
}

/// The order of two numbers, or `None` where only exact arithmetic could tell them apart.
pub fn compare(left: &Number, right: &Number) -> Option<Ordering> {
    match to_f64(left).partial_cmp(&to_f64(right))? {
        Ordering::Equal if left != right && to_f64(left).abs() >= EXACT_LIMIT => None,
        order => Some(order),
    }
}

/// A number as it is written: `units` divided by ten to the power `places`.
#[derive(Clone, Copy)]
pub struct Decimal {
    pub units: i128,
    pub places: u32,
}

impl Decimal {
    /// `None` for a number with too many digits.
    pub fn of(number: &Number) -> Option<Decimal> {
        if let Some(units) = number.as_i128() {
            return Some(Decimal { units, places: 0 });
        }
        let text = to_f64(number).to_string();
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        Some(Decimal {
            units: format!("{whole}{fraction}").parse().ok()?,
            places: u32::try_from(fraction.len()).ok()?,
        })
    }

    /// The units of this number when it is written with at least its own `places`.
    pub fn units_at(self, places: u32) -> Option<i128> {
        let scale = 10i128.checked_pow(places.checked_sub(self.places)?)?;
        self.units.checked_mul(scale)
    }

    /// The nearest JSON number.
    pub fn to_number(self) -> Option<Number> {
        match self.places {
            0 => Number::from_i128(self.units).or_else(|| from_f64(self.units as f64)),
            places => from_f64(format!("{}e-{places}", self.units).parse().ok()?),
        }
    }
}

/// Whether `value` is a multiple of `divisor`, if decimal and floating-point division agree.
pub fn is_multiple(value: &Number, divisor: &Number) -> Option<bool> {
    let quotient = to_f64(value) / to_f64(divisor);
    if to_f64(value) == 0.0 {
        return Some(true);
    }
    if to_f64(value).abs() > EXACT_LIMIT || quotient.abs() > EXACT_LIMIT {
        return None;
    }
    let (value, divisor) = (Decimal::of(value)?, Decimal::of(divisor)?);
    let places = value.places.max(divisor.places);
    let exact = value
        .units_at(places)?
        .checked_rem(divisor.units_at(places)?)?
        == 0;
    let distance = (quotient - quotient.round()).abs();
    let agreed = if exact {
        distance == 0.0
    } else {
        places == 0 || distance > 0.01
    };
    agreed.then_some(exact)
}
