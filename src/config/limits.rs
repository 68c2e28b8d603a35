//! Deadlines and budgets: the `[limits]` table.

use std::time::Duration;

use serde::{Deserialize, Deserializer, de::Error};

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// How far back a live investigation first looks.
    #[serde(deserialize_with = "span")]
    pub window: Duration,
    /// How long the model waits for the sweep.
    #[serde(with = "humantime_serde")]
    pub sweep_head_start: Duration,
    /// Queries that one sweep may send to one metrics source.
    pub sweep_queries: usize,
    #[serde(deserialize_with = "span")]
    pub source_call: Duration,
    #[serde(deserialize_with = "span")]
    pub log_search: Duration,
    /// A call silent for this long gets a health probe, which has as long again to answer.
    #[serde(deserialize_with = "span")]
    pub probe: Duration,
    /// The first wait before an open breaker probes; it doubles, up to eight times this.
    #[serde(deserialize_with = "span")]
    pub breaker_cooldown: Duration,
    /// A source whose newest data is older than this is stale.
    #[serde(deserialize_with = "span")]
    pub stale_after: Duration,
    #[serde(deserialize_with = "span")]
    pub model_call: Duration,
    pub steps: u32,
    #[serde(deserialize_with = "span")]
    pub run: Duration,
    #[serde(deserialize_with = "span")]
    pub watch_interval: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            window: Duration::from_hours(1),
            sweep_head_start: Duration::from_secs(3),
            sweep_queries: 90,
            source_call: Duration::from_secs(10),
            log_search: Duration::from_secs(30),
            probe: Duration::from_secs(2),
            breaker_cooldown: Duration::from_secs(2),
            stale_after: Duration::from_mins(5),
            model_call: Duration::from_mins(5),
            steps: 12,
            run: Duration::from_mins(10),
            watch_interval: Duration::from_secs(30),
        }
    }
}

/// With a zero a loop would spin, and with eons a clock would overflow.
fn span<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    const TEN_YEARS: Duration = Duration::from_hours(3653 * 24);
    match humantime_serde::deserialize(deserializer)? {
        Duration::ZERO => Err(D::Error::custom("this duration must be above zero")),
        span => Ok(TEN_YEARS.min(span)),
    }
}
