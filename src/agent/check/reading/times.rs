//! Times of day and dates, in any zone.

use std::sync::LazyLock;

use chrono::{Local, NaiveDate, NaiveTime, Offset, TimeDelta, TimeZone};
use regex::Regex;

use super::amounts::pattern;
use crate::domain::Timestamp;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stamp {
    pub date: Option<NaiveDate>,
    pub time: Option<NaiveTime>,
    pub has_seconds: bool,
    /// Minutes east of UTC, when the text names a zone.
    pub zone: Option<i64>,
}

const ZONES: [(&str, i64); 21] = [
    ("Z", 0),
    ("UTC", 0),
    ("GMT", 0),
    ("BST", 60),
    ("CET", 60),
    ("CEST", 120),
    ("EET", 120),
    ("EEST", 180),
    ("IST", 330),
    ("SGT", 480),
    ("JST", 540),
    ("AEST", 600),
    ("AEDT", 660),
    ("EST", -300),
    ("EDT", -240),
    ("CST", -360),
    ("CDT", -300),
    ("MST", -420),
    ("MDT", -360),
    ("PST", -480),
    ("PDT", -420),
];

static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:T| |, | at )?([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:\.[0-9]+)?)?(?: ?([apAP])(?:\.[mM]\.|[mM](?-u:\b)))?",
    )
});
static ZONE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^ ?([A-Z]{1,4}(?-u:\b))?(?:([-+])([0-9]{1,2})(?::?([0-9]{2}))?)?"));

/// The time at the start of `text`, and its length.
pub fn read(text: &str) -> Option<(Stamp, usize)> {
    let date = text.get(..10).and_then(|day| NaiveDate::parse_from_str(day, "%Y-%m-%d").ok());
    let mut stamp = Stamp { date, time: None, has_seconds: false, zone: None };
    let mut end = if date.is_some() { 10 } else { 0 };
    let Some(clock) = CLOCK.captures(&text[end..]) else { return date.map(|_| (stamp, end)) };
    let part = |at: usize| clock.get(at).and_then(|found| found.as_str().parse::<u32>().ok());
    let hour = match clock.get(4).map(|half| half.as_str()) {
        Some("p" | "P") => part(1)? % 12 + 12,
        Some(_) => part(1)? % 12,
        None => part(1)?,
    };
    stamp.time = Some(NaiveTime::from_hms_opt(hour, part(2)?, part(3).unwrap_or(0))?);
    stamp.has_seconds = part(3).is_some();
    end += clock[0].len();
    if let Some((zone, length)) = zone(&text[end..], date.is_some()) {
        (stamp.zone, end) = (Some(zone), end + length);
    }
    Some((stamp, end))
}

fn zone(text: &str, dated: bool) -> Option<(i64, usize)> {
    let found = ZONE.captures(text)?;
    let named = match found.get(1) {
        Some(name) => Some(ZONES.iter().find(|zone| zone.0 == name.as_str())?.1),
        None => None,
    };
    let part = |at: usize| found.get(at).and_then(|part| part.as_str().parse().ok()).unwrap_or(0);
    let minutes: i64 = part(3) * 60 + part(4);
    match found.get(2).map(|sign| sign.as_str()) {
        Some("+") => Some((minutes, found[0].len())),
        // `03:10-03:20` is a range.
        Some(_) if named.is_some() || dated => Some((-minutes, found[0].len())),
        _ => Some((named?, found.get(1)?.end())),
    }
}

impl Stamp {
    /// The instants that it may mean. With no zone that is UTC, or the user's own clock.
    pub fn instants(&self, near: Timestamp) -> Vec<Timestamp> {
        let local = || Local.offset_from_utc_datetime(&near.naive_utc()).fix().local_minus_utc();
        let mut zones = self.zone.map_or_else(|| vec![0, i64::from(local() / 60)], |one| vec![one]);
        zones.dedup();
        let instant = |zone: i64| {
            let zone = TimeDelta::minutes(zone);
            let today = near.checked_add_signed(zone)?.date_naive();
            let days = match self.date {
                Some(date) => vec![date],
                None => vec![today, today.pred_opt()?, today.succ_opt()?],
            };
            let time = self.time.unwrap_or(near.checked_add_signed(zone)?.time());
            days.into_iter()
                .filter_map(|day| day.and_time(time).and_utc().checked_sub_signed(zone))
                .min_by_key(|at| (*at - near).abs())
        };
        zones.into_iter().filter_map(instant).collect()
    }

    /// Whether this is a fair way to write `at`, which is itself known to within `slack`.
    pub fn names(&self, at: Timestamp, slack: TimeDelta) -> bool {
        let (early, late) = if self.has_seconds { (-1, 1) } else { (-30, 59) };
        self.instants(at).into_iter().any(|written| {
            let off = at - written;
            off >= TimeDelta::seconds(early) - slack && off <= TimeDelta::seconds(late) + slack
        })
    }
}
