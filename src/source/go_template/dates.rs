//! Sprig's dates and durations. The local time zone is UTC, as in Argo CD's container.

use std::rc::Rc;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, Zoned};

use super::functions::Arity::Exactly;
use super::functions::Function;
use super::numbers::saturating_parse;
use super::unicode::split_while;
use super::value::{Integer, Value};
use super::{Result, date_layout, unsupported};

pub const READS_THE_CLOCK: &str = "its result depends on the clock, so wavedeck cannot agree with Argo CD on it";

const SECOND: u64 = 1_000_000_000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;
/// What Go's `time.Time{}` is, in Unix seconds.
const YEAR_ONE: i64 = -62_135_596_800;

pub const FUNCTIONS: &[Function] = &[
    ("date", Exactly(2), |a| format(a.text(0)?, &a.any(1), "Local")),
    ("dateInZone date_in_zone", Exactly(3), |a| format(a.text(0)?, &a.any(1), a.text(2)?)),
    ("htmlDate", Exactly(1), |a| format("2006-01-02", &a.any(0), "Local")),
    ("htmlDateInZone", Exactly(2), |a| format("2006-01-02", &a.any(0), a.text(1)?)),
    ("toDate", Exactly(2), |a| match date_layout::parse(a.text(1)?, a.text(0)?)? {
        Some(parsed) => Ok(time(parsed)),
        None => Ok(time(unix(YEAR_ONE)?.to_zoned(TimeZone::UTC))),
    }),
    ("mustToDate", Exactly(2), |a| {
        Ok(time(date_layout::parse(a.text(1)?, a.text(0)?)?.ok_or("the text does not fit the layout")?))
    }),
    ("dateModify date_modify", Exactly(2), |a| later(a.time(1)?, parse_duration(a.text(0)?).unwrap_or(0))),
    ("mustDateModify must_date_modify", Exactly(2), |a| {
        later(a.time(1)?, parse_duration(a.text(0)?).ok_or("invalid duration")?)
    }),
    ("unixEpoch", Exactly(1), |a| Ok(unix_seconds(a.time(0)?).to_string().into())),
    ("duration", Exactly(1), |a| {
        let seconds = match a.any(0) {
            Value::Text(text) => saturating_parse(&text),
            Value::Int(seconds, Integer::Int64) => seconds,
            _ => 0,
        };
        duration(seconds)
    }),
    ("durationRound", Exactly(1), |a| match a.any(0) {
        Value::Text(text) => Ok(rounded(parse_duration(&text).unwrap_or(0))),
        Value::Int(nanoseconds, Integer::Int64) => Ok(rounded(nanoseconds)),
        Value::Time(_) => Err(READS_THE_CLOCK.into()),
        _ => Ok(rounded(0)),
    }),
];

/// The first argument is the receiver.
pub const METHODS: &[Function] = &[
    ("Format", Exactly(2), |a| Ok(date_layout::format(a.time(0)?, a.text(1)?).into())),
    ("String", Exactly(1), |a| Ok(a.any(0).to_string().into())),
    ("UTC", Exactly(1), |a| Ok(time(a.time(0)?.with_time_zone(TimeZone::UTC)))),
    ("Unix", Exactly(1), |a| Ok(Value::int64(unix_seconds(a.time(0)?)))),
    ("Year", Exactly(1), |a| Ok(Value::int(a.time(0)?.year().into()))),
    ("Day", Exactly(1), |a| Ok(Value::int(a.time(0)?.day().into()))),
    ("Hour", Exactly(1), |a| Ok(Value::int(a.time(0)?.hour().into()))),
    ("Minute", Exactly(1), |a| Ok(Value::int(a.time(0)?.minute().into()))),
    ("Second", Exactly(1), |a| Ok(Value::int(a.time(0)?.second().into()))),
    ("Before", Exactly(2), |a| Ok((a.time(0)? < a.time(1)?).into())),
    ("After", Exactly(2), |a| Ok((a.time(0)? > a.time(1)?).into())),
];

fn time(time: Zoned) -> Value {
    Value::Time(Rc::new(time))
}

fn unix(seconds: i64) -> Result<Timestamp> {
    Timestamp::from_second(seconds).or_else(|_| unsupported("a time this far out"))
}

fn unix_seconds(time: &Zoned) -> i64 {
    time.timestamp().as_nanosecond().div_euclid(SECOND.into()) as i64
}

fn later(start: &Zoned, nanoseconds: i64) -> Result<Value> {
    start.checked_add(SignedDuration::from_nanos(nanoseconds)).map(time).or_else(|_| unsupported("a time this far out"))
}

fn format(layout: &str, time: &Value, zone: &str) -> Result<Value> {
    let instant = match time {
        Value::Time(time) => time.timestamp(),
        Value::Int(seconds, Integer::Int | Integer::Int64) => unix(*seconds)?,
        other => return Err(format!("Sprig takes {} to mean now: {READS_THE_CLOCK}", other.type_name())),
    };
    let zone = match zone {
        "" | "UTC" | "Local" => TimeZone::UTC,
        // Sprig falls back to UTC, but Argo CD may know a zone that this machine lacks.
        name => (TimeZone::get(name).ok().filter(|zone| zone.iana_name() == Some(name)))
            .ok_or_else(|| format!("this machine does not know the time zone {name:?}"))?,
    };
    Ok(date_layout::format(&instant.to_zoned(zone), layout).into())
}

/// Go's `time.ParseDuration`, in nanoseconds.
fn parse_duration(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    let mut total: i64 = 0;
    if rest == "0" {
        return Some(0);
    }
    loop {
        let (number, after) = split_while(rest, |c| c.is_ascii_digit() || c == '.');
        let (unit, after) = split_while(after, |c| !c.is_ascii_digit() && c != '.');
        let unit = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => MINUTE,
            "h" => HOUR,
            _ => return None,
        };
        number.parse::<f64>().ok()?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let fraction = fraction.get(..18).unwrap_or(fraction);
        let digits = |text: &str| format!("0{text}").parse::<i64>().ok();
        let part = digits(fraction)? as f64 * (unit as f64 / 10_u64.pow(fraction.len() as u32) as f64);
        total = total.checked_add(digits(whole)?.checked_mul(unit as i64)?)?.checked_add(part as i64)?;
        if after.is_empty() {
            return Some(if text.starts_with('-') { -total } else { total });
        }
        rest = after;
    }
}

fn duration(seconds: i64) -> Result<Value> {
    let (sign, size) = (if seconds < 0 { "-" } else { "" }, seconds.unsigned_abs());
    Ok(Value::from(match (size / 3600, size / 60 % 60, size % 60) {
        _ if seconds.checked_mul(SECOND as i64).is_none() => return unsupported("a duration that overflows in Go"),
        (0, 0, seconds) => format!("{sign}{seconds}s"),
        (0, minutes, seconds) => format!("{sign}{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{sign}{hours}h{minutes}m{seconds}s"),
    }))
}

/// In the largest unit that it exceeds, and without a sign.
fn rounded(nanoseconds: i64) -> Value {
    let size = nanoseconds.unsigned_abs();
    let units = [(365 * DAY, "y"), (30 * DAY, "mo"), (DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s")];
    units
        .iter()
        .find(|(unit, _)| size > *unit)
        .map_or("0s".into(), |(unit, name)| format!("{}{name}", size / unit).into())
}
