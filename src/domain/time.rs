//! Instants and windows.

use std::fmt;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

pub type Timestamp = DateTime<Utc>;

/// A stretch of incident time, both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub start: Timestamp,
    pub end: Timestamp,
}

impl Window {
    pub fn ending(end: Timestamp, length: TimeDelta) -> Self {
        let start = end.checked_sub_signed(length).unwrap_or(Timestamp::MIN_UTC);
        Self { start, end }
    }

    pub fn length(&self) -> TimeDelta {
        self.end - self.start
    }

    pub fn contains(&self, at: Timestamp) -> bool {
        (self.start..=self.end).contains(&at)
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const DATED: &str = "%Y-%m-%d %H:%M:%S";
        let same_day = self.start.date_naive() == self.end.date_naive();
        let end = self.end.format(if same_day { "%H:%M:%S" } else { DATED });
        write!(f, "{} to {end} UTC", self.start.format(DATED))
    }
}

/// `03:14:07 UTC`, as reports spell a time.
pub fn clock(at: Timestamp) -> String {
    at.format("%H:%M:%S UTC").to_string()
}

/// A span in its two largest units: `45s`, `10m 5s`, `3h 20m`.
pub fn spell_duration(span: TimeDelta) -> String {
    let total = span.num_seconds().abs();
    let ((large, large_unit), (small, small_unit)) = match total {
        0..60 => return format!("{total}s"),
        60..3600 => ((total / 60, 'm'), (total % 60, 's')),
        3600..86_400 => ((total / 3600, 'h'), (total % 3600 / 60, 'm')),
        _ => ((total / 86_400, 'd'), (total % 86_400 / 3600, 'h')),
    };
    match small {
        0 => format!("{large}{large_unit}"),
        _ => format!("{large}{large_unit} {small}{small_unit}"),
    }
}
