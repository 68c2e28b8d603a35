//! The instants at which a range query is evaluated.

use crate::domain::{Failure, Timestamp, Window};

/// Prometheus's own limit.
const MAX_STEPS: i64 = 11_000;

/// A round number of seconds that divides the window into at most 240 steps.
pub fn default_step(window: Window) -> u32 {
    const ROUND: [u32; 11] = [5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];
    let least = u32::try_from(window.length().num_seconds().unsigned_abs().div_ceil(240));
    let least = least.unwrap_or(u32::MAX);
    ROUND.into_iter().find(|step| *step >= least).unwrap_or(least)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Grid {
    pub(super) first_millis: i64,
    pub(super) step_millis: i64,
    pub(super) len: usize,
}

impl Grid {
    /// Counted back from the window's end, so that the last point is the incident's "now".
    pub fn over(window: Window, step_seconds: Option<u32>) -> Result<Self, Failure> {
        let step_millis =
            i64::from(step_seconds.unwrap_or_else(|| default_step(window)).max(1)) * 1000;
        let steps = window.length().num_milliseconds().max(0) / step_millis;
        if steps > MAX_STEPS {
            return Err(Failure::bad_query(format!(
                "the window holds {steps} steps, and the limit is {MAX_STEPS}; use a larger step"
            )));
        }
        let first_millis = window.end.timestamp_millis() - steps * step_millis;
        Ok(Self { first_millis, step_millis, len: steps as usize + 1 })
    }

    pub(super) fn single(at: Timestamp) -> Self {
        Self { first_millis: at.timestamp_millis(), step_millis: 1000, len: 1 }
    }

    pub fn start(&self) -> Timestamp {
        timestamp(self.first_millis)
    }

    pub fn step_seconds(&self) -> i64 {
        self.step_millis / 1000
    }

    pub(super) fn last_millis(&self) -> i64 {
        self.first_millis + (self.len as i64 - 1) * self.step_millis
    }

    pub(super) fn instants(self) -> impl Iterator<Item = i64> {
        (0..self.len as i64).map(move |index| self.first_millis + index * self.step_millis)
    }
}

pub(super) fn timestamp(millis: i64) -> Timestamp {
    Timestamp::from_timestamp_millis(millis).unwrap_or_default()
}
