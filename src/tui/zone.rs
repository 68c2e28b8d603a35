//! Times and spans as the screen spells them.

use std::sync::LazyLock;

use chrono::{Local, NaiveDate, NaiveTime, TimeDelta};
use regex::{Captures, Regex};

use crate::domain::{Timestamp, Window, spell_duration};

static IN_UTC: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        "(?:([0-9]{4}-[0-9]{2}-[0-9]{2}) )?([0-9]{2}:[0-9]{2}(?::[0-9]{2})?) UTC([+-][0-9])?",
    )
    .expect("a valid pattern")
});

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Zone {
    #[default]
    Utc,
    Local,
}

impl Zone {
    pub fn format(self, at: Timestamp, format: &str) -> String {
        match self {
            Self::Utc => at.format(format).to_string(),
            Self::Local => at.with_timezone(&Local).format(format).to_string(),
        }
    }

    pub fn time(self, at: Timestamp) -> String {
        self.format(at, "%H:%M:%S")
    }

    /// Its name at that time of year: `UTC`, `UTC+02:00`.
    pub fn name(self, at: Timestamp) -> String {
        format!("UTC{}", self.format(at, "%:z").replace("+00:00", ""))
    }

    /// The text with its UTC times in this zone. One with no date is the latest up to `now`.
    pub fn localise(self, text: &str, now: Timestamp) -> String {
        let respell = |found: &Captures| {
            let time: NaiveTime = found[2].parse().ok().filter(|_| found.get(3).is_none())?;
            let clock = if found[2].len() > 5 { "%H:%M:%S" } else { "%H:%M" };
            let (day, format) = match found.get(1) {
                Some(day) => (day.as_str().parse::<NaiveDate>().ok()?, format!("%Y-%m-%d {clock}")),
                None if time > now.time() => (now.date_naive().pred_opt()?, clock.to_owned()),
                None => (now.date_naive(), clock.to_owned()),
            };
            let at = day.and_time(time).and_utc();
            Some(format!("{} {}", self.format(at, &format), self.name(at)))
        };
        let or_same = |found: &Captures| respell(found).unwrap_or_else(|| found[0].to_owned());
        IN_UTC.replace_all(text, or_same).into_owned()
    }

    pub fn window(self, window: Window) -> String {
        let day = |at| self.format(at, "%Y-%m-%d ");
        let (first, last) = (day(window.start), day(window.end));
        let last = if last == first { "" } else { &last };
        let (start, end) = (self.time(window.start), self.time(window.end));
        format!("{first}{start} to {last}{end} {}", self.name(window.end))
    }
}

/// In whole minutes, so that an idle screen is not redrawn each second.
pub fn age(since: Timestamp, now: Timestamp) -> String {
    match (now - since).num_minutes() {
        ..=0 => "<1m".to_owned(),
        minutes => spell_duration(TimeDelta::minutes(minutes)),
    }
}

pub fn elapsed(span: TimeDelta) -> String {
    match span.num_milliseconds() {
        ..=0 => "<1ms".to_owned(),
        millis @ ..1000 => format!("{millis}ms"),
        millis @ ..60_000 => format!("{:.1}s", millis as f64 / 1000.0),
        _ => spell_duration(span),
    }
}
