//! Go's time layouts, which spell out how `Mon Jan 2 15:04:05 MST 2006` would look.

use jiff::Zoned;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

use super::unicode::split_while;
use super::{Result, unsupported};

const MONTHS: &str = "January February March April May June July August September October November December";
const DAYS: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday";

/// One that starts with another comes before it.
const FIELDS: &str = "January Jan Monday Mon MST 2006 002 01 02 03 04 05 06 15 1 2 __2 _2 3 4 5 PM pm \
                      -07:00:00 -070000 -07:00 -0700 -07 Z07:00:00 Z070000 Z07:00 Z0700 Z07";

#[derive(Clone, Copy)]
enum Piece<'a> {
    Literal(char),
    Field(&'a str),
    /// `.000` has so many digits, and `.999` has at most so many.
    Fraction {
        mark: char,
        digits: usize,
        is_trimmed: bool,
    },
}

fn pieces(mut layout: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let field = FIELDS.split(' ').find_map(|field| Some((field, layout.strip_prefix(field)?)));
        let field = field.filter(|(field, rest)| match *field {
            "Jan" | "Mon" => !rest.starts_with(|c: char| c.is_ascii_lowercase()),
            "_2" => !rest.starts_with("006"),
            _ => true,
        });
        let mut characters = layout.chars();
        let first = characters.next()?;
        let (run, after) = split_while(characters.as_str(), |c| c.is_ascii_digit());
        let is_all = |digit: char| !run.is_empty() && run.chars().all(|c| c == digit);
        let (piece, rest) = match field {
            Some((field, rest)) => (Piece::Field(field), rest),
            None if ".,".contains(first) && (is_all('0') || is_all('9')) => {
                (Piece::Fraction { mark: first, digits: run.len(), is_trimmed: is_all('9') }, after)
            }
            None => (Piece::Literal(first), characters.as_str()),
        };
        layout = rest;
        Some(piece)
    })
}

pub fn format(time: &Zoned, layout: &str) -> String {
    let written = |piece| match piece {
        Piece::Literal(c) => c.into(),
        Piece::Field(field) => format_field(time, field),
        Piece::Fraction { mark, digits, is_trimmed } => {
            let text = format!(
                "{mark}{}",
                format!("{:09}", time.subsec_nanosecond()).chars().take(digits).collect::<String>()
            );
            if is_trimmed { text.trim_end_matches('0').trim_end_matches(mark).to_owned() } else { text }
        }
    };
    pieces(layout).map(written).collect()
}

fn format_field(time: &Zoned, field: &str) -> String {
    let directive = match field {
        "January" => "%B",
        "Jan" => "%b",
        "Monday" => "%A",
        "Mon" => "%a",
        "2006" => return format!("{}{:04}", if time.year() < 0 { "-" } else { "" }, time.year().unsigned_abs()),
        "06" => return format!("{:02}", time.year().max(0) % 100),
        "01" => "%m",
        "1" => "%-m",
        "02" => "%d",
        "_2" => "%e",
        "2" => "%-d",
        "002" => "%j",
        "__2" => "%_j",
        "15" => "%H",
        "03" => "%I",
        "3" => "%-I",
        "04" => "%M",
        "4" => "%-M",
        "05" => "%S",
        "5" => "%-S",
        "PM" => "%p",
        "pm" => "%P",
        "MST" if time.time_zone().iana_name().is_some() => "%Z",
        _ => return format_offset(time.offset().seconds(), if field == "MST" { "-0700" } else { field }),
    };
    jiff::fmt::strtime::format(directive, time).unwrap_or_default()
}

fn format_offset(seconds: i32, field: &str) -> String {
    if seconds == 0 && field.starts_with('Z') {
        return "Z".into();
    }
    let size = seconds.unsigned_abs();
    let parts = [size / 3600, size / 60 % 60, size % 60].map(|part| format!("{part:02}"));
    let parts: Vec<String> = parts.into_iter().take(field.matches(char::is_numeric).count() / 2).collect();
    format!("{}{}", if seconds <= -60 { '-' } else { '+' }, parts.join(if field.contains(':') { ":" } else { "" }))
}

/// None if Go rejects the text too. A time without a zone is in UTC, as Argo CD's container is.
pub fn parse(text: &str, layout: &str) -> Result<Option<Zoned>> {
    let is_left_out = |piece| matches!(piece, Piece::Field("002" | "__2"));
    if pieces(layout).any(is_left_out) {
        return unsupported("reading a day of the year");
    }
    let mut reader = Reader::new(text);
    let civil = reader.read(layout);
    if reader.has_zone_name {
        return unsupported("reading the name of a time zone other than UTC");
    }
    let Some(civil) = civil else { return Ok(None) };
    let zone =
        if reader.offset == 0 { Ok(TimeZone::UTC) } else { Offset::from_seconds(reader.offset).map(TimeZone::fixed) };
    zone.and_then(|zone| civil.to_zoned(zone)).map(Some).or_else(|_| unsupported("a time this far out"))
}

pub fn is_match(text: &str, layout: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit()) && Reader::new(text).read(layout).is_some()
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    year: i32,
    month: i32,
    day: i32,
    hour: i32,
    minute: i32,
    second: i32,
    nanosecond: i32,
    is_afternoon: Option<bool>,
    offset: i32,
    has_zone_name: bool,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Self {
        Self { rest: text, month: 1, day: 1, ..Self::default() }
    }

    fn read(&mut self, layout: &str) -> Option<DateTime> {
        let mut pieces = pieces(layout).peekable();
        while let Some(piece) = pieces.next() {
            match piece {
                Piece::Literal(' ') => {
                    while pieces.next_if(|piece| matches!(piece, Piece::Literal(' '))).is_some() {}
                    (self.rest.is_empty() || self.take(" ")).then_some(())?;
                    self.rest = self.rest.trim_start_matches(' ');
                }
                Piece::Literal(c) => self.rest = self.rest.strip_prefix(c)?,
                Piece::Fraction { is_trimmed: true, .. } => _ = self.fraction(1, usize::MAX),
                Piece::Fraction { digits, .. } => self.fraction(digits, digits)?,
                Piece::Field(field) => {
                    self.field(field)?;
                    // Seconds may have a fraction that the layout does not mention.
                    if matches!(field, "5" | "05") && !matches!(pieces.peek(), Some(Piece::Fraction { .. })) {
                        self.fraction(1, usize::MAX);
                    }
                }
            }
        }
        let hour = match (self.is_afternoon, self.hour) {
            (Some(true), hour @ ..12) => hour + 12,
            (Some(false), 12) => 0,
            (_, hour) => hour,
        };
        let [month, day, hour, minute, second] =
            [self.month, self.day, hour, self.minute, self.second].map(|n| n as i8);
        DateTime::new(self.year as i16, month, day, hour, minute, second, self.nanosecond)
            .ok()
            .filter(|_| self.rest.is_empty())
    }

    fn take(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).inspect(|rest| self.rest = rest).is_some()
    }

    fn digits(&mut self, least: usize, most: usize) -> Option<&'a str> {
        let count = self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.rest.split_at_checked(count).filter(|_| count >= least)?;
        self.rest = rest;
        Some(digits)
    }

    fn number(&mut self, least: usize, most: usize) -> Option<i32> {
        self.digits(least, most)?.parse().ok()
    }

    fn fraction(&mut self, least: usize, most: usize) -> Option<()> {
        self.rest = self.rest.strip_prefix(['.', ',']).filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))?;
        self.nanosecond = format!("{:0<9.9}", self.digits(least, most)?).parse().ok()?;
        Some(())
    }

    /// Which of `names` comes next, counting from 1.
    fn name(&mut self, names: &str, is_short: bool) -> Option<i32> {
        names.split(' ').zip(1..).find_map(|(name, number)| {
            let name = if is_short { name.get(..3)? } else { name };
            self.rest = self.rest.split_at_checked(name.len()).filter(|(start, _)| start.eq_ignore_ascii_case(name))?.1;
            Some(number)
        })
    }

    fn field(&mut self, field: &str) -> Option<()> {
        let least = if field.starts_with('0') { 2 } else { 1 };
        match field {
            "2006" => self.year = self.number(4, 4)?,
            "06" => self.year = self.number(2, 2).map(|year| year + if year >= 69 { 1900 } else { 2000 })?,
            "January" | "Jan" => self.month = self.name(MONTHS, field == "Jan")?,
            "Monday" | "Mon" => _ = self.name(DAYS, field == "Mon")?,
            "01" | "1" => self.month = self.number(least, 2)?,
            "02" | "2" | "_2" => {
                self.take(if field == "_2" { " " } else { "" });
                self.day = self.number(least, 2)?;
            }
            "15" => self.hour = self.number(1, 2)?,
            "03" | "3" => self.hour = self.number(least, 2).filter(|hour| *hour <= 12)?,
            "04" | "4" => self.minute = self.number(least, 2)?,
            "05" | "5" => self.second = self.number(least, 2)?,
            "PM" | "pm" => {
                let morning = if field == "PM" { "AM" } else { "am" };
                self.is_afternoon = Some([morning, field].into_iter().find(|half| self.take(half))? == field);
            }
            "MST" => {
                self.has_zone_name = !self.take("UTC") || self.offset != 0;
            }
            _ if field.starts_with('Z') && self.take("Z") => self.offset = 0,
            _ => self.offset = self.offset(field)?,
        }
        Some(())
    }

    fn offset(&mut self, field: &str) -> Option<i32> {
        let (_, sign) = [("+", 1), ("-", -1)].into_iter().find(|(mark, _)| self.take(mark))?;
        let mut seconds = self.number(2, 2).filter(|hours| *hours <= 24)? * 3600;
        for unit in [60, 1].into_iter().take(field.matches("00").count()) {
            (!field.contains(':') || self.take(":")).then_some(())?;
            seconds += self.number(2, 2).filter(|count| *count <= 60)? * unit;
        }
        Some(sign * seconds)
    }
}
