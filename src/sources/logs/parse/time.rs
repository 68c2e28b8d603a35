//! The usual spellings of a timestamp.

use std::{fmt, str::FromStr};

use chrono::{
    DateTime, Datelike, FixedOffset, Local, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta,
    TimeZone, Timelike,
    format::{Parsed, StrftimeItems},
};
use chrono_tz::Tz;

use crate::domain::Timestamp;

/// Where a time that names no zone was written.
#[derive(Debug, Clone, Copy, Default)]
pub enum Zone {
    #[default]
    Machine,
    Named(Tz),
    Fixed(FixedOffset),
}

impl Zone {
    pub const UTC: Self = Self::Named(Tz::UTC);

    fn offset(self, local: NaiveDateTime) -> FixedOffset {
        fn of(zone: impl TimeZone, local: NaiveDateTime) -> FixedOffset {
            let offset = zone.offset_from_local_datetime(&local).earliest();
            offset.unwrap_or_else(|| zone.offset_from_utc_datetime(&local)).fix()
        }
        match self {
            Self::Machine => of(Local, local),
            Self::Named(zone) => of(zone, local),
            Self::Fixed(offset) => offset,
        }
    }

    pub fn describe(self, at: Timestamp) -> impl fmt::Display {
        match self {
            Self::Machine => format!("this machine's zone (UTC{})", self.offset(at.naive_utc())),
            Self::Named(zone) => zone.to_string(),
            Self::Fixed(offset) => format!("UTC{offset}"),
        }
    }
}

impl FromStr for Zone {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        name.parse().map(Self::Named).or_else(|_| name.parse().map(Self::Fixed)).map_err(|_| {
            format!("unknown time zone `{name}`; write it like `UTC`, `Europe/Berlin` or `+05:30`")
        })
    }
}

/// What a timestamp left for the reader to assume.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Assumed {
    #[default]
    Nothing,
    Zone,
    DateAndZone,
}

#[derive(Debug, Clone, Copy)]
pub struct Stamp {
    pub at: Timestamp,
    pub assumed: Assumed,
}

pub struct Clock {
    zone: Zone,
    /// A missing year or date, and the order of day and month, are those nearest to this.
    near: Timestamp,
    /// The offset of the local hour last seen: looking one up costs more than a whole line.
    cached: Option<(NaiveDate, u32, FixedOffset)>,
}

impl Clock {
    pub fn new(zone: Zone, near: Timestamp) -> Self {
        Self { zone, near, cached: None }
    }

    /// The value of a time field.
    pub fn value(&mut self, text: &str) -> Option<Stamp> {
        self.leading(text).map(|(stamp, _)| stamp)
    }

    /// Parses the `time` group of a log format. `time_format` is in `strftime` syntax.
    pub fn parse_with_format(
        &mut self,
        text: &str,
        time_format: Option<&str>,
        is_utc: bool,
    ) -> Option<Stamp> {
        if is_utc {
            let stamp =
                Self::new(Zone::UTC, self.near).parse_with_format(text, time_format, false)?;
            return Some(Stamp { assumed: Assumed::Nothing, ..stamp });
        }
        let Some(time_format) = time_format else { return self.value(text) };
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, text, StrftimeItems::new(time_format)).ok()?;
        if let Ok(at) = parsed.to_datetime() {
            return Some(Stamp { at: at.to_utc(), assumed: Assumed::Nothing });
        }
        let date = parsed
            .to_naive_date()
            .ok()
            .or_else(|| self.yearless(parsed.month()?, parsed.day()?))?;
        self.local(date.and_time(parsed.to_naive_time().ok()?))
    }

    /// `20060102T150405Z`, `20060102150405`, `060102 150405` or `060102 15:04:05`. Any number could
    /// be one, so the date must be within a year of `near`, or have a separator after it.
    fn parse_compact(&mut self, cursor: &mut Cursor) -> Option<Stamp> {
        let digit_count = cursor.0.iter().take(18).take_while(|byte| byte.is_ascii_digit()).count();
        let year = match digit_count {
            6 => 2000 + cursor.number(2, 2)?,
            8 | 14 | 17 => cursor.number(4, 4).filter(|year| (1990..2100).contains(year))?,
            _ => return None,
        };
        let date = date(year, cursor.number(2, 2)?, cursor.number(2, 2)?)?;
        if digit_count <= 8 {
            cursor.one_of(b"T _-:")?;
            cursor.one_of(b" ");
        } else if (date - self.near.date_naive()).num_days().abs() > 366 {
            return None;
        }
        let time = cursor.attempt(Cursor::time).or_else(|| {
            let [hour, minute, second] = [(); 3].map(|()| cursor.number(2, 2));
            let nanoseconds = match digit_count {
                17 => cursor.number(3, 3)? * 1_000_000,
                _ => cursor.nanoseconds(b".,"),
            };
            NaiveTime::from_hms_nano_opt(hour?, minute?, second?, nanoseconds)
        })?;
        let offset = cursor.attempt(Cursor::offset);
        cursor.at_break().then_some(())?;
        self.apply_offset(date.and_time(time), offset)
    }

    fn apply_offset(&mut self, local: NaiveDateTime, offset: Option<FixedOffset>) -> Option<Stamp> {
        let Some(offset) = offset else { return self.local(local) };
        Some(Stamp { at: local.checked_sub_offset(offset)?.and_utc(), assumed: Assumed::Nothing })
    }

    /// The timestamp that `text` begins with, and its length.
    pub fn leading(&mut self, text: &str) -> Option<(Stamp, usize)> {
        let mut cursor = Cursor(text.as_bytes());
        text.as_bytes().first().filter(|first| matches!(first, b'0'..=b'9' | b'@'..=b'Z'))?;
        let stamp = cursor
            .attempt(|cursor| self.written(cursor))
            .or_else(|| cursor.attempt(Cursor::epoch))
            .or_else(|| cursor.attempt(|cursor| self.parse_compact(cursor)))
            .or_else(|| cursor.attempt(|cursor| self.time_of_day(cursor)))?;
        Some((stamp, text.len() - cursor.0.len()))
    }

    /// klog's `0102 15:04:05.000000`, after the letter of the level. glog and CockroachDB add a year.
    pub fn klog(&mut self, text: &str) -> Option<(Stamp, usize)> {
        let mut cursor = Cursor(text.as_bytes());
        if let Some(stamp) = cursor.attempt(|cursor| self.parse_compact(cursor)) {
            return Some((stamp, text.len() - cursor.0.len()));
        }
        let date = self.yearless(cursor.number(2, 2)?, cursor.number(2, 2)?)?;
        cursor.one_of(b" ")?;
        let stamp = self.local(date.and_time(cursor.time()?))?;
        Some((stamp, text.len() - cursor.0.len()))
    }

    fn written(&mut self, cursor: &mut Cursor) -> Option<Stamp> {
        let (mut weekday, mut is_guess) = (None, false);
        let mut date = cursor.attempt(Cursor::year_first).or_else(|| {
            weekday = cursor.attempt(Cursor::weekday);
            cursor
                .attempt(|cursor| self.month_first(cursor))
                .or_else(|| cursor.attempt(Cursor::day_first))
                .or_else(|| {
                    cursor.attempt(|cursor| self.ambiguous(cursor)).inspect(|_| is_guess = true)
                })
        })?;
        cursor.attempt(|cursor| {
            cursor.word(&[" -", ",", " @"]).filter(|_| cursor.0.starts_with(b" "))
        });
        cursor.one_of(b"T _:-")?;
        // MariaDB pads the hour with a space, and Erlang doubles the colon.
        cursor.one_of(b" :");
        let time = cursor.time()?;
        let offset = cursor.attempt(Cursor::offset);
        // `date` and Apache put the year last.
        if let Some(dated) = cursor.attempt(|cursor| {
            weekday.and_then(|_| cursor.one_of(b" "))?;
            let year = cursor.number(4, 4).filter(|year| (1990..2100).contains(year))?;
            date.with_year(year as i32).filter(|_| cursor.at_break())
        }) {
            date = dated;
        }
        let local = date.and_time(time);
        match offset {
            None if is_guess => Some(Stamp { assumed: Assumed::DateAndZone, ..self.local(local)? }),
            _ => self.apply_offset(local, offset),
        }
    }

    /// `Jan  2` or `Jan 2, 2006`.
    fn month_first(&self, cursor: &mut Cursor) -> Option<NaiveDate> {
        let month = cursor.month()?;
        cursor.one_of(b" ")?;
        cursor.one_of(b" ");
        let day = cursor.number(1, 2)?;
        let year = cursor.attempt(|cursor| {
            cursor.one_of(b",");
            cursor.one_of(b" ")?;
            cursor.number(4, 4)
        });
        year.map_or_else(|| self.yearless(month, day), |year| date(year, month, day))
    }

    /// `01/02/2006`, `02.01.2006`, `06/01/02` or Android's `01-02`.
    fn ambiguous(&self, cursor: &mut Cursor) -> Option<NaiveDate> {
        let first = cursor.number(1, 2)?;
        let mark = cursor.one_of(b"/.-")?;
        let second = cursor.number(1, 2)?;
        if cursor.one_of(&[mark]).is_none() {
            return self.yearless(first, second).filter(|_| mark == b'-');
        }
        let third = cursor.number(2, 4)?;
        let year = if third < 100 { third + 2000 } else { third };
        [date(year, first, second), date(year, second, first), date(first + 2000, second, third)]
            .into_iter()
            .flatten()
            .min_by_key(|date| (*date - self.near.date_naive()).abs())
    }

    fn yearless(&self, month: u32, day: u32) -> Option<NaiveDate> {
        let near = self.near.date_naive();
        let years = [near.year() + 1, near.year(), near.year() - 1];
        let mut dates =
            years.into_iter().filter_map(|year| NaiveDate::from_ymd_opt(year, month, day));
        dates.find(|date| (*date - near).num_days() < 60)
    }

    fn time_of_day(&mut self, cursor: &mut Cursor) -> Option<Stamp> {
        let time = cursor.attempt(Cursor::time).or_else(|| cursor.parse_kitchen_time())?;
        cursor.0.first().is_none_or(|next| b" ]\t|".contains(next)).then_some(())?;
        let today = self.local(self.near.date_naive().and_time(time))?.at;
        let days = [1, 0, -1, -2].into_iter();
        let at = days
            .filter_map(|days| today.checked_add_signed(TimeDelta::days(days)))
            .find(|at| *at - self.near < TimeDelta::hours(6))?;
        Some(Stamp { at, assumed: Assumed::DateAndZone })
    }

    fn local(&mut self, local: NaiveDateTime) -> Option<Stamp> {
        let offset = match self.cached {
            Some((date, hour, offset)) if (date, hour) == (local.date(), local.hour()) => offset,
            _ => self.cached.insert((local.date(), local.hour(), self.zone.offset(local))).2,
        };
        Some(Stamp { at: local.checked_sub_offset(offset)?.and_utc(), assumed: Assumed::Zone })
    }
}

fn date(year: u32, month: u32, day: u32) -> Option<NaiveDate> {
    NaiveDate::from_ymd_opt(year as i32, month, day)
}

#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    /// Moves on only if `read` succeeds.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        read(&mut ahead).inspect(|_| *self = ahead)
    }

    #[inline(always)]
    #[allow(
        clippy::manual_contains,
        reason = "`contains` calls `memchr`, which is slower for so few"
    )]
    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (first, rest) =
            self.0.split_first().filter(|(first, _)| bytes.iter().any(|byte| byte == *first))?;
        self.0 = rest;
        Some(*first)
    }

    fn word(&mut self, words: &[&str]) -> Option<usize> {
        let index = words.iter().position(|word| self.0.starts_with(word.as_bytes()))?;
        self.0 = &self.0[words[index].len()..];
        Some(index)
    }

    fn digits(&mut self, most: usize) -> (u64, usize) {
        let (mut value, mut length) = (0, 0);
        while let Some(digit @ b'0'..=b'9') = self.0.get(length).filter(|_| length < most) {
            value = value * 10 + u64::from(digit - b'0');
            length += 1;
        }
        self.0 = &self.0[length..];
        (value, length)
    }

    fn number(&mut self, fewest: usize, most: usize) -> Option<u32> {
        let (value, length) = self.digits(most);
        (length >= fewest).then_some(value as u32)
    }

    fn nanoseconds(&mut self, marks: &[u8]) -> u32 {
        let fraction = self.attempt(|cursor| {
            cursor.one_of(marks)?;
            let (value, length) = cursor.digits(9);
            cursor.digits(9);
            (length > 0).then(|| value as u32 * 10_u32.pow(9 - length as u32))
        });
        fraction.unwrap_or(0)
    }

    fn month(&mut self) -> Option<u32> {
        const MONTHS: [&str; 12] =
            ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
        const ENDINGS: [&str; 12] =
            ["uary", "ruary", "ch", "il", "", "e", "y", "ust", "tember", "ober", "ember", "ember"];
        let (name, rest) =
            self.0.split_at_checked(3).filter(|(name, _)| name[0].is_ascii_uppercase())?;
        let index = MONTHS.iter().position(|month| month.as_bytes().eq_ignore_ascii_case(name))?;
        self.0 = rest.strip_prefix(ENDINGS[index].as_bytes()).unwrap_or(rest);
        Some(index as u32 + 1)
    }

    fn weekday(&mut self) -> Option<u8> {
        self.word(&["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])?;
        self.one_of(b",");
        self.one_of(b" ")
    }

    /// `2006-01-02`, `2006/01/02` or `20060102`.
    fn year_first(&mut self) -> Option<NaiveDate> {
        let year = self.number(4, 4).filter(|year| *year >= 1970)?;
        let mark = self.one_of(b"-/.");
        let min_digits = if mark.is_some() { 1 } else { 2 };
        let month = self.number(min_digits, 2)?;
        (self.one_of(b"-/.") == mark).then_some(())?;
        date(year, month, self.number(min_digits, 2)?)
    }

    /// `02/Jan/2006` or `2 Jan 2006`.
    fn day_first(&mut self) -> Option<NaiveDate> {
        let day = self.number(1, 2)?;
        let mark = self.one_of(b"/ -")?;
        let month = self.month()?;
        self.one_of(&[mark])?;
        date(self.number(4, 4)?, month, day)
    }

    fn time(&mut self) -> Option<NaiveTime> {
        let hour = self.number(1, 2)?;
        self.one_of(b":")?;
        let minute = self.number(2, 2)?;
        self.one_of(b":")?;
        let (second, nanoseconds) = (self.number(2, 2)?, self.nanoseconds(b".,:"));
        let half =
            self.attempt(|cursor| cursor.word(&[" AM", " PM"]).filter(|_| cursor.at_break()));
        let hour = half.map_or(hour, |half| hour % 12 + 12 * half as u32);
        NaiveTime::from_hms_nano_opt(hour, minute, second.min(59), nanoseconds)
    }

    /// Go's `time.Kitchen`, as in `3:04PM`: the default of zerolog's console writer.
    fn parse_kitchen_time(&mut self) -> Option<NaiveTime> {
        let hour = self.number(1, 2)?;
        self.one_of(b":")?;
        let minute = self.number(2, 2)?;
        NaiveTime::from_hms_opt(hour % 12 + 12 * self.word(&["AM", "PM"])? as u32, minute, 0)
    }

    fn offset(&mut self) -> Option<FixedOffset> {
        // Only abbreviations with one meaning: CST and IST have several.
        const NAMES: [&str; 13] = [
            "Z", "UTC", "GMT", "CEST", "CET", "EEST", "EET", "EST", "EDT", "PST", "PDT", "MDT",
            "JST",
        ];
        const HOURS: [i32; 13] = [0, 0, 0, 2, 1, 3, 2, -5, -4, -8, -7, -6, 9];
        let spaced = self.one_of(b" ").is_some();
        let named = self.word(&NAMES).map(|index| HOURS[index] * 3600);
        let numeric = self.attempt(|cursor| {
            let sign = if cursor.one_of(b"+-")? == b'-' { -1 } else { 1 };
            let hours = cursor.number(2, 2).filter(|hours| *hours <= 14)?;
            let minutes = cursor.attempt(|cursor| {
                cursor.one_of(b":");
                cursor.number(2, 2)
            });
            // Go prints the name after the number.
            cursor.attempt(|cursor| cursor.one_of(b" ").and_then(|_| cursor.word(&NAMES[1..])));
            let minutes = minutes.or((!spaced || sign > 0).then_some(0))?;
            Some(sign * (hours * 3600 + minutes * 60) as i32)
        });
        FixedOffset::east_opt(numeric.or(named).filter(|_| self.at_break())?)
    }

    /// Seconds since 1970, or thousandths, millionths or billionths of them.
    fn epoch(&mut self) -> Option<Stamp> {
        if self.one_of(b"@").is_some() {
            return self.parse_tai64n();
        }
        // zap's console encoder writes `1.136214245e+09`.
        if let [b'1' | b'2', b'.', ..] = self.0 {
            let length = self.0.iter().take(24).position(|byte| *byte == b'e')?;
            let (number, rest) = self.0.split_at(length);
            self.0 = rest.strip_prefix(b"e+09")?;
            let seconds = str::from_utf8(number).ok()?.parse::<f64>().ok()?;
            let at = DateTime::from_timestamp_micros((seconds * 1e15).round() as i64)?;
            return Some(Stamp { at, assumed: Assumed::Nothing });
        }
        let (value, length) = self.digits(19);
        let unit = matches!(length, 10 | 13 | 16 | 19).then(|| 10_u64.pow(19 - length as u32))?;
        let fraction = u64::from(self.nanoseconds(b".")) * unit / 1_000_000_000;
        let nanoseconds = i64::try_from(value * unit + fraction).ok()?;
        let at = DateTime::from_timestamp_nanos(nanoseconds);
        (self.at_break() && (2001..2050).contains(&at.year()))
            .then_some(Stamp { at, assumed: Assumed::Nothing })
    }

    /// As daemontools, runit and s6 write it: 2^62 + 10 is the start of 1970.
    fn parse_tai64n(&mut self) -> Option<Stamp> {
        let (digits, rest) = self.0.split_at_checked(24)?;
        let value = u128::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
        let seconds = u32::try_from((value >> 32).checked_sub((1 << 62) + 10)?).ok()?;
        self.0 = rest;
        let at = DateTime::from_timestamp(seconds.into(), value as u32)?;
        Some(Stamp { at, assumed: Assumed::Nothing })
    }

    fn at_break(&self) -> bool {
        !self.0.first().is_some_and(u8::is_ascii_alphanumeric)
    }
}
