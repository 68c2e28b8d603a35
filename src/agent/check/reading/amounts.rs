//! Numbers as people write them: with separators, units and rounding.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dimension {
    Plain,
    Seconds,
    Bytes,
    /// 5% is 0.05.
    Fraction,
    Cores,
    /// `3x`.
    Times,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Amount {
    pub number: f64,
    /// How far the truth may be from `number`, going by the digits that were written.
    pub rounding: f64,
    /// Each way to read the unit, with its size in the base unit. `MB` may be 10⁶ or 2²⁰ bytes.
    pub units: Vec<(Dimension, f64)>,
    /// The period of a rate, in seconds.
    pub per: Option<f64>,
}

impl Amount {
    pub fn exactly(number: f64, dimension: Dimension) -> Self {
        Self { number, rounding: 0.0, units: vec![(dimension, 1.0)], per: None }
    }

    pub fn is(&self, dimension: Dimension) -> bool {
        self.size_in(dimension).is_some()
    }

    pub fn is_bare(&self) -> bool {
        self.units == [(Dimension::Plain, 1.0)] && self.per.is_none()
    }

    pub fn size_in(&self, dimension: Dimension) -> Option<f64> {
        self.units.iter().find(|unit| unit.0 == dimension).map(|unit| unit.1)
    }

    /// In the base unit, by the likeliest reading.
    pub fn value(&self) -> f64 {
        self.number * self.units.first().map_or(1.0, |unit| unit.1) / self.per.unwrap_or(1.0)
    }
}

pub(super) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant")
}

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?",
    )
});

/// `req/s`, `errors per minute`, `a second`.
static PER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?: ?[a-zA-Z]+)?(?: ?/ ?| per | an? )(s|sec|second|m|min|minute|h|hr|hour)(?-u:\b)")
});

/// The amount at the start of `text`, and its length. `5xx` and `10.0.0.1` are no amounts.
pub fn read(text: &str) -> Option<(Amount, usize)> {
    let digits = NUMBER.find(text)?.as_str();
    let number: f64 = digits.replace(',', "").parse().ok()?;
    let mut amount =
        Amount { rounding: rounding(digits, number), ..Amount::exactly(number, Dimension::Plain) };
    let mut end = digits.len();
    let gap = text[end..].chars().next().filter(|c| matches!(c, ' ' | '-' | '\u{a0}' | '\u{202f}'));
    let start = end + gap.map_or(0, char::len_utf8);
    let rest = &text[start..];
    let word = match rest.chars().next() {
        Some(sign @ ('%' | '×')) => &rest[..sign.len_utf8()],
        _ => rest.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default(),
    };
    if let Some(units) = unit(word) {
        (amount.units, end) = (units, start + word.len());
    } else if let Some(period) = period_of_rate(word) {
        (amount.per, end) = (Some(period), start + word.len());
    }
    let mut after = text[end..].chars();
    match (after.next(), after.next()) {
        // The second part of `1h30m` is read next.
        (Some('0'..='9'), _) if amount.is(Dimension::Seconds) => {}
        (Some(c), _) if c.is_alphanumeric() || c == '_' => return None,
        (Some('.'), Some('0'..='9')) => return None,
        _ => {}
    }
    if let Some(found) = PER.captures(&text[end..]) {
        amount.per = unit(&found[1]).and_then(|units| Some(units.first()?.1));
        // A counted noun stays in the text, since it says what was counted.
        if found[0].trim_start().starts_with(['/']) || found[0].starts_with(" per ") {
            end += found[0].len();
        }
    }
    Some((amount, end))
}

/// Half of the last digit, but `1` does not stand for 1.49. Trailing zeros may be rounding too.
fn rounding(digits: &str, number: f64) -> f64 {
    let (mantissa, exponent) = digits.split_once(['e', 'E']).unwrap_or((digits, "0"));
    let half = |place: i32| 0.5 * 10f64.powi(place + exponent.parse().unwrap_or(0));
    let zeros = mantissa.bytes().rev().filter(|&b| b != b',').take_while(|&b| b == b'0').count();
    let last_digit = match mantissa.split_once('.') {
        Some((_, decimals)) => half(-(decimals.len() as i32)),
        None => half(zeros as i32).min(number * 0.05).max(half(0)),
    };
    if number == 0.0 { last_digit } else { last_digit.min(number * 0.25) }
}

fn period_of_rate(word: &str) -> Option<f64> {
    match word.to_lowercase().as_str() {
        "rps" | "qps" | "tps" | "iops" => Some(1.0),
        "rpm" | "qpm" => Some(60.0),
        _ => None,
    }
}

pub fn unit(word: &str) -> Option<Vec<(Dimension, f64)>> {
    use Dimension::*;
    let bytes = |power: i32| vec![(Bytes, 1024f64.powi(power)), (Bytes, 1000f64.powi(power))];
    let binary = |power: i32| vec![(Bytes, 1024f64.powi(power))];
    Some(match word {
        "m" => vec![(Seconds, 60.0), (Cores, 1e-3)],
        "M" => [vec![(Plain, 1e6)], bytes(2)].concat(),
        "G" => [vec![(Plain, 1e9)], bytes(3)].concat(),
        "B" => vec![(Bytes, 1.0)],
        _ => match word.to_lowercase().as_str() {
            "%" | "percent" | "pct" | "percentage" | "pp" => vec![(Fraction, 0.01)],
            "x" | "×" | "fold" => vec![(Times, 1.0)],
            "k" | "thousand" => vec![(Plain, 1e3)],
            "million" => vec![(Plain, 1e6)],
            "billion" => vec![(Plain, 1e9)],
            "ns" | "nanoseconds" => vec![(Seconds, 1e-9)],
            "us" | "µs" | "μs" | "microseconds" => vec![(Seconds, 1e-6)],
            "ms" | "msec" | "millis" | "millisecond" | "milliseconds" => vec![(Seconds, 1e-3)],
            "s" | "sec" | "secs" | "second" | "seconds" => vec![(Seconds, 1.0)],
            "min" | "mins" | "minute" | "minutes" => vec![(Seconds, 60.0)],
            "h" | "hr" | "hrs" | "hour" | "hours" => vec![(Seconds, 3600.0)],
            "d" | "day" | "days" => vec![(Seconds, 86_400.0)],
            "byte" | "bytes" => vec![(Bytes, 1.0)],
            "kb" | "kilobytes" => bytes(1),
            "mb" | "megabytes" => bytes(2),
            "gb" | "gigabytes" => bytes(3),
            "tb" | "terabytes" => bytes(4),
            "ki" | "kib" => binary(1),
            "mi" | "mib" => binary(2),
            "gi" | "gib" => binary(3),
            "ti" | "tib" => binary(4),
            "core" | "cores" | "vcpu" | "vcpus" => vec![(Cores, 1.0)],
            "millicores" | "mcores" => vec![(Cores, 1e-3)],
            _ => return None,
        },
    })
}

/// The digits that a number word stands for.
pub fn spelt(word: &str) -> Option<&'static str> {
    Some(match word {
        "zero" => "0",
        "two" => "2",
        "three" => "3",
        "four" => "4",
        "five" => "5",
        "six" => "6",
        "seven" => "7",
        "eight" => "8",
        "nine" => "9",
        "ten" => "10",
        "eleven" => "11",
        "twelve" => "12",
        "fifteen" => "15",
        "twenty" => "20",
        "thirty" => "30",
        "forty" => "40",
        "fifty" => "50",
        "twice" => "2x",
        _ => return None,
    })
}
