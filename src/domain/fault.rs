//! The classification of a fault.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Serialize};

/// `group.type`, such as `database.lock_contention`, or `unknown`. Packs define the valid values.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FaultType(Cow<'static, str>);

impl FaultType {
    pub const UNKNOWN: Self = Self::from_static("unknown");
    pub const ERRORS: Self = Self::from_static("application.errors");
    pub const SLOW: Self = Self::from_static("application.slow");
    pub const CRASH: Self = Self::from_static("application.crash");
    pub const HANG: Self = Self::from_static("application.hang");
    pub const DOWN: Self = Self::from_static("process.down");
    pub const CPU: Self = Self::from_static("resource.cpu");
    pub const MEMORY_GROWTH: Self = Self::from_static("resource.memory_growth");
    pub const NETWORK_DELAY: Self = Self::from_static("network.delay");
    pub const WRONG_ADDRESS: Self = Self::from_static("config.wrong_address");
    pub const SCALED_TO_ZERO: Self = Self::from_static("config.scaled_to_zero");
    pub const SURGE: Self = Self::from_static("load.surge");
    pub const BACKLOG: Self = Self::from_static("load.queue_backlog");
    pub const POOL_EXHAUSTED: Self = Self::from_static("resource.pool_exhausted");
    pub const SLOW_QUERY: Self = Self::from_static("database.slow_query");

    pub const fn from_static(name: &'static str) -> Self {
        Self(Cow::Borrowed(name))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it names a mechanism, and not only that something is down, failing or slow.
    pub fn is_specific(&self) -> bool {
        ![Self::UNKNOWN, Self::DOWN, Self::ERRORS, Self::SLOW].contains(self)
    }

    pub fn is_unknown(&self) -> bool {
        *self == Self::UNKNOWN
    }
}

impl Default for FaultType {
    fn default() -> Self {
        Self::UNKNOWN
    }
}

impl From<String> for FaultType {
    fn from(name: String) -> Self {
        Self(Cow::Owned(name))
    }
}

impl fmt::Display for FaultType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
