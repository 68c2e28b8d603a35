//! The state of each source and provider.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Fault, ProviderName, SourceName, Timestamp};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Capability {
    Metrics,
    Logs,
    Alerts,
    Traces,
    Changes,
    Runbooks,
    /// Tools of an MCP server.
    External,
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    Slow,
    /// It answers, but its newest data is old.
    Stale,
    Down,
    /// It is up, but refuses the credential.
    Refused,
    Probing,
}

impl Health {
    pub fn is_usable(self) -> bool {
        matches!(self, Self::Ok | Self::Slow | Self::Stale)
    }
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Something behind a breaker.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Component {
    Source(SourceName),
    Provider(ProviderName),
}

impl Component {
    pub fn name(&self) -> &str {
        match self {
            Self::Source(name) => name.as_str(),
            Self::Provider(name) => name.as_str(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub component: Component,
    /// Empty for a provider.
    pub capabilities: Vec<Capability>,
    pub health: Health,
    /// Why it is not `ok`.
    pub reason: Option<String>,
    /// Of the last call that it answered; none before the first.
    pub latency_ms: Option<u64>,
    pub next_probe: Option<Timestamp>,
    pub injected: Option<Fault>,
}

crate::redact_fields!(Status: reason);
