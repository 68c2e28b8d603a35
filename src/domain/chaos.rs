//! Faults that a user injects into this process.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// Every call is refused.
    Kill,
    /// No call is ever answered.
    Hang,
    /// Every call is answered late.
    Slow,
    /// Calls are refused for a few seconds, then answered for a few.
    Flap,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        [Self::Kill, Self::Hang, Self::Slow, Self::Flap]
            .into_iter()
            .find(|fault| fault.to_string() == text)
            .ok_or_else(|| format!("`{text}` is not a fault; use kill, hang, slow or flap"))
    }
}
