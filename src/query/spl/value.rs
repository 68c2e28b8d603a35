//! Every value is text. This is what it may be read as.

use crate::domain::{Level, clip};

pub(super) const LONGEST_CELL: usize = 2000;

pub fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// A duration with its unit, such as `250ms`.
pub(super) fn seconds(text: &str) -> Option<f64> {
    const UNITS: [(&str, f64); 7] = [
        ("ns", 1e-9),
        ("us", 1e-6),
        ("µs", 1e-6),
        ("ms", 1e-3),
        ("s", 1.0),
        ("m", 60.0),
        ("h", 3600.0),
    ];
    // Go writes `1m30s`.
    let compound = || {
        let (minutes, rest) = text.strip_suffix('s')?.split_once('m')?;
        let (hours, minutes) = minutes.split_once('h').unwrap_or(("0", minutes));
        Some(number(hours)? * 3600.0 + number(minutes)? * 60.0 + number(rest)?)
    };
    let simple = |(unit, scale): &(&str, f64)| Some(number(text.strip_suffix(unit)?)? * scale);
    UNITS.iter().find_map(simple).or_else(compound)
}

/// A value as it sorts: numbers, durations, levels by gravity, then text.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cell {
    Number(i64),
    Duration(i64),
    Level(Level),
    Text(String),
}

impl Cell {
    pub fn of(text: &str) -> Self {
        // The bits of a float, turned so that they order as it does.
        let ordered = |number: f64| match number.to_bits() as i64 {
            bits @ ..0 => bits ^ i64::MAX,
            bits => bits,
        };
        let level = Level::KNOWN.into_iter().find(|level| level.word() == text).map(Self::Level);
        level
            .or_else(|| number(text).map(ordered).map(Self::Number))
            .or_else(|| seconds(text).map(ordered).map(Self::Duration))
            .unwrap_or_else(|| Self::Text(clip(text, LONGEST_CELL).into_owned()))
    }
}
