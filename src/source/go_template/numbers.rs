//! Sprig's arithmetic. Most of it takes any value, and counts as 0 what is no number.

use std::num::IntErrorKind;

use num_bigint::BigInt;

use super::arguments::Arguments;
use super::budget::{STEP, fits};
use super::functions::Arity::{AtLeast, Exactly};
use super::functions::Function;
use super::strings::strings;
use super::value::{Element, Value};
use super::{Result, strconv, unsupported};

pub const FUNCTIONS: &[Function] = &[
    ("int", Exactly(1), |a| Ok(Value::int(to_int(&a.any(0))))),
    ("int64", Exactly(1), |a| Ok(Value::int64(to_int(&a.any(0))))),
    ("float64", Exactly(1), |a| Ok(to_float(&a.any(0))?.into())),
    ("atoi", Exactly(1), |a| Ok(Value::int(saturating_parse(a.text(0)?)))),
    ("toDecimal", Exactly(1), |a| Ok(Value::int64(i64::from_str_radix(&a.any(0).to_string(), 8).unwrap_or(0)))),
    ("add1", Exactly(1), |a| Ok(Value::int64(to_int(&a.any(0)).wrapping_add(1)))),
    ("add", AtLeast(0), |a| integers(a, |x, y| Some(x.wrapping_add(y)))),
    ("sub", Exactly(2), |a| integers(a, |x, y| Some(x.wrapping_sub(y)))),
    ("mul", AtLeast(1), |a| integers(a, |x, y| Some(x.wrapping_mul(y)))),
    ("div", Exactly(2), |a| integers(a, |x, y| (y != 0).then(|| x.wrapping_div(y)))),
    ("mod", Exactly(2), |a| integers(a, |x, y| (y != 0).then(|| x.wrapping_rem(y)))),
    ("max biggest", AtLeast(1), |a| integers(a, |x, y| Some(x.max(y)))),
    ("min", AtLeast(1), |a| integers(a, |x, y| Some(x.min(y)))),
    ("add1f", Exactly(1), |a| decimals(&[a.any(0), Value::int(1)], Decimal::plus)),
    ("addf", AtLeast(0), |a| decimals(&a.rest(0), Decimal::plus)),
    ("subf", AtLeast(1), |a| decimals(&a.rest(0), |x, y| x.plus(Decimal { digits: -y.digits, ..y }))),
    ("mulf", AtLeast(1), |a| decimals(&a.rest(0), Decimal::times)),
    ("divf", AtLeast(1), |a| decimals(&a.rest(0), Decimal::over)),
    ("maxf", AtLeast(1), |a| Ok(finite(&a.rest(0))?.into_iter().max_by(f64::total_cmp).unwrap_or(0.0).into())),
    ("minf", AtLeast(1), |a| Ok(finite(&a.rest(0))?.into_iter().min_by(f64::total_cmp).unwrap_or(0.0).into())),
    ("ceil", Exactly(1), |a| Ok(to_float(&a.any(0))?.ceil().into())),
    ("floor", Exactly(1), |a| Ok(to_float(&a.any(0))?.floor().into())),
    ("round", AtLeast(2), round),
    ("until", Exactly(1), |a| steps(0, a.int(0)?, a.int(0)?.signum())),
    ("untilStep", Exactly(3), |a| steps(a.int(0)?, a.int(1)?, a.int(2)?)),
    ("seq", AtLeast(0), seq),
];

pub fn to_int(value: &Value) -> i64 {
    match value {
        Value::Int(number, _) => *number,
        Value::Float(number) if number.abs() < i64::MAX as f64 => *number as i64,
        // Go leaves this to the processor, and x86-64 gives the lowest integer.
        Value::Float(_) => i64::MIN,
        Value::Bool(flag) => (*flag).into(),
        Value::Text(text) => {
            let whole = text.trim_end_matches('0').strip_suffix('.').filter(|_| text.ends_with('0')).unwrap_or(text);
            strconv::parse_int(whole).and_then(|number| number.try_into().ok()).unwrap_or(0)
        }
        _ => 0,
    }
}

fn to_float(value: &Value) -> Result<f64> {
    match value {
        Value::Float(number) => Ok(*number),
        Value::Text(text) => match text.to_ascii_lowercase().as_str() {
            "nan" => Ok(f64::NAN),
            "inf" | "+inf" | "infinity" | "+infinity" => Ok(f64::INFINITY),
            "-inf" | "-infinity" => Ok(f64::NEG_INFINITY),
            text if text.trim_start_matches(['+', '-']).starts_with("0x") && text.contains('p') => {
                unsupported("hexadecimal floating-point numbers")
            }
            text => Ok(strconv::parse_decimal(text).unwrap_or(0.0)),
        },
        other => Ok(to_int(other) as f64),
    }
}

/// `strconv.Atoi` with its error ignored.
pub fn saturating_parse(text: &str) -> i64 {
    text.parse().unwrap_or_else(|error: std::num::ParseIntError| match error.kind() {
        IntErrorKind::PosOverflow => i64::MAX,
        IntErrorKind::NegOverflow => i64::MIN,
        _ => 0,
    })
}

fn integers(arguments: &Arguments, combine: fn(i64, i64) -> Option<i64>) -> Result<Value> {
    let result = arguments.rest(1).iter().map(to_int).try_fold(to_int(&arguments.any(0)), combine);
    result.map(Value::int64).ok_or_else(|| "integer divide by zero".into())
}

fn finite(values: &[Value]) -> Result<Vec<f64>> {
    let numbers = values.iter().map(to_float).collect::<Result<Vec<_>>>()?;
    if numbers.iter().all(|number| number.is_finite()) { Ok(numbers) } else { Err("a number is not finite".into()) }
}

/// Sprig calculates in decimal, so that 0.1 and 0.2 make 0.3.
struct Decimal {
    digits: BigInt,
    exponent: i64,
}

impl Decimal {
    const DIVISION_PLACES: i64 = 16;

    fn of(number: f64) -> Self {
        let (digits, exponent) = strconv::scientific(number, None);
        let places = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
        Self { digits: digits.replace('.', "").parse().unwrap_or_default(), exponent: exponent - places }
    }

    /// The digits for an exponent that is no higher than its own.
    fn digits_at(&self, exponent: i64) -> BigInt {
        &self.digits * BigInt::from(10).pow((self.exponent - exponent).try_into().unwrap_or(0))
    }

    fn plus(self, other: Self) -> Option<Self> {
        let exponent = self.exponent.min(other.exponent);
        Some(Self { digits: self.digits_at(exponent) + other.digits_at(exponent), exponent })
    }

    fn times(self, other: Self) -> Option<Self> {
        Some(Self { digits: self.digits * other.digits, exponent: self.exponent + other.exponent })
    }

    /// A half rounds away from zero.
    fn over(mut self, other: Self) -> Option<Self> {
        self.exponent += Self::DIVISION_PLACES;
        let exponent = self.exponent.min(other.exponent);
        let halves = (self.digits_at(exponent) * 2_u8).checked_div(&other.digits_at(exponent))?;
        Some(Self { digits: &halves - &halves / 2_u8, exponent: -Self::DIVISION_PLACES })
    }
}

fn decimals(values: &[Value], combine: fn(Decimal, Decimal) -> Option<Decimal>) -> Result<Value> {
    if values.len() > 100 {
        return unsupported("more than 100 numbers in one calculation");
    }
    let mut numbers = finite(values)?.into_iter().map(Decimal::of);
    let first = numbers.next().unwrap_or(Decimal::of(0.0));
    let Decimal { digits, exponent } = numbers.try_fold(first, combine).ok_or("decimal division by 0")?;
    Ok(Value::Float(format!("{digits}e{exponent}").parse().unwrap_or_default()))
}

/// `round NUMBER PLACES [THRESHOLD]`. A negative number always goes down.
fn round(arguments: &Arguments) -> Result<Value> {
    let threshold = arguments.rest_as(2, Arguments::float)?.first().copied().unwrap_or(0.5);
    let places = arguments.int(1)?;
    // Beyond this, a power of ten is inexact and depends on how it is calculated.
    if !(-22..=22).contains(&places) {
        return unsupported("rounding to more than 22 places");
    }
    let power = 10_u128.pow(places.unsigned_abs() as u32) as f64;
    let scale = if places < 0 { power.recip() } else { power };
    let scaled = scale * to_float(&arguments.any(0))?;
    Ok((if scaled.fract() >= threshold { scaled.ceil() } else { scaled.floor() } / scale).into())
}

/// `stop` is left out. A step that leads away from it gives nothing.
fn steps(start: i64, stop: i64, step: i64) -> Result<Value> {
    let is_towards = step != 0 && (stop < start) == (step < 0);
    let count = if is_towards { start.abs_diff(stop).div_ceil(step.unsigned_abs()) } else { 0 };
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    fits(count, STEP)?;
    let numbers = std::iter::successors(Some(start), |number| number.checked_add(step));
    Ok(Value::list(Element::Int, numbers.take(count).map(Value::int)))
}

fn seq(arguments: &Arguments) -> Result<Value> {
    let (start, step, end) = match arguments.rest_as(0, Arguments::int)?[..] {
        [end] => (1, None, end),
        [start, end] => (start, None, end),
        [start, step, end] => (start, Some(step), end),
        _ => return Ok("".into()),
    };
    let direction = if end < start { -1 } else { 1 };
    Ok(strings(&steps(start, end.wrapping_add(direction), step.unwrap_or(direction))?).join(" ").into())
}
