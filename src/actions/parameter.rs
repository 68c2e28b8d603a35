//! The typed, constrained parameters of an action.

use std::{sync::LazyLock, time::Duration};

use regex::Regex;
use serde::{Deserialize, Deserializer, de::Error};

const MAX_VALUE_BYTES: usize = 253;

/// Nothing in it means anything to a shell, a path or an option parser.
static NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^[A-Za-z0-9][A-Za-z0-9_.:-]*$").expect("a valid pattern"));

#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Parameter {
    Choice {
        values: Vec<String>,
        default: Option<String>,
    },
    /// With no pattern, a plain name.
    String {
        pattern: Option<Pattern>,
        default: Option<String>,
    },
    Integer {
        min: u64,
        max: u64,
        default: Option<u64>,
    },
    Duration {
        #[serde(with = "humantime_serde")]
        max: Duration,
        default: Option<String>,
    },
}

/// Matches the whole value.
#[derive(Debug, Clone)]
pub struct Pattern(Regex);

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let pattern = String::deserialize(deserializer)?;
        Regex::new(&pattern)
            .and_then(|_| Regex::new(&format!("^(?:{pattern})$")))
            .map(Self)
            .map_err(D::Error::custom)
    }
}

impl Parameter {
    pub fn default(&self) -> Option<String> {
        match self {
            Self::Integer { default, .. } => default.map(|number| number.to_string()),
            Self::Choice { default, .. }
            | Self::String { default, .. }
            | Self::Duration { default, .. } => default.clone(),
        }
    }

    pub fn accepts(&self, value: &str) -> bool {
        // Whatever the user's pattern allows, a value never passes for an option or hides a line.
        let harmless = !value.is_empty()
            && value.len() <= MAX_VALUE_BYTES
            && !value.starts_with('-')
            && !value.contains(|c: char| c.is_control() || crate::domain::is_terminal_control(c));
        match self {
            Self::Choice { values, .. } => values.iter().any(|allowed| allowed == value),
            Self::String { pattern: Some(Pattern(pattern)), .. } => {
                harmless && pattern.is_match(value)
            }
            Self::String { pattern: None, .. } => harmless && NAME.is_match(value),
            // `010` is eight to some programs.
            Self::Integer { min, max, .. } => value
                .parse::<u64>()
                .is_ok_and(|number| (*min..=*max).contains(&number) && number.to_string() == value),
            Self::Duration { max, .. } => {
                NAME.is_match(value)
                    && humantime::parse_duration(value)
                        .is_ok_and(|span| !span.is_zero() && span <= *max)
            }
        }
    }

    /// What it accepts, in words.
    pub fn describe(&self) -> String {
        match self {
            Self::Choice { values, .. } => format!("one of {}", values.join(", ")),
            Self::String { pattern: Some(Pattern(pattern)), .. } => {
                format!("text that matches {pattern}")
            }
            Self::String { pattern: None, .. } => "a name of letters, digits and _.:-".to_owned(),
            Self::Integer { min, max, .. } => format!("a whole number from {min} to {max}"),
            Self::Duration { max, .. } => {
                format!("a duration up to {}", humantime::format_duration(*max))
            }
        }
    }
}
