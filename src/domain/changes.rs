//! Deploys and other things that happened to a service.

use serde::{Deserialize, Serialize};

use super::{Labels, Timestamp};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Deploy,
    Config,
    Scale,
    Commit,
    /// The platform reports it broken: a crash loop, an OOM kill, a failed image pull.
    Failure,
    #[serde(other)]
    Other,
}

/// Stored as the signal name of a change in remembered incidents, so the wording is fixed.
impl std::fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Deploy => "a deploy",
            Self::Config => "a configuration change",
            Self::Scale => "a scaling change",
            Self::Commit => "a commit",
            Self::Failure => "a failure",
            Self::Other => "an event",
        })
    }
}

impl ChangeKind {
    pub fn is_revertible(self) -> bool {
        matches!(self, Self::Deploy | Self::Config | Self::Commit)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub at: Timestamp,
    pub kind: ChangeKind,
    pub service: Option<String>,
    pub summary: String,
    #[serde(default)]
    pub labels: Labels,
}

crate::redact_fields!(Change: service, summary, labels);
