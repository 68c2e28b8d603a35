//! The supervisor's view of the model's steps.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepFault {
    Looping,
    Drift,
    LowConfidence,
    IncoherentTools,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StepScore {
    pub step: u32,
    /// From 0, sound, to 1.
    pub score: f64,
    pub faults: Vec<StepFault>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intervention {
    Reprompt,
    RollBack,
    Split,
    Halt,
}

impl fmt::Display for StepFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Looping => "looping",
            Self::Drift => "drift from the question",
            Self::LowConfidence => "low confidence",
            Self::IncoherentTools => "incoherent tool use",
        })
    }
}
