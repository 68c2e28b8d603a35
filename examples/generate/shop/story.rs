//! What happens in one scenario. Times are minutes from its end, so they are negative.

use sentinel::domain::{ChangeKind, Level};

use super::run::Run;

pub struct Story {
    pub name: &'static str,
    pub title: &'static str,
    pub question: &'static str,
    pub now: &'static str,
    pub cause: Option<&'static str>,
    /// A deploy replaces the service's pods, and a failure restarts its container.
    pub changes: &'static [(f64, ChangeKind, &'static str, &'static str)],
    /// Lines that a service logs once.
    pub lines: &'static [(f64, &'static str, Level, &'static str)],
    /// What befalls a call to this service at this time, given a roll between 0 and 1.
    pub call: fn(&str, f64, f64) -> Effect,
    /// Changes the gauges before each scrape, and logs what recurs.
    pub tick: fn(&mut Run, f64),
    /// The p95 latency in seconds above which `checkout` pages.
    pub latency_objective: f64,
}

/// A quiet hour, for the stories to start from.
pub const QUIET: Story = Story {
    name: "",
    title: "",
    question: "",
    now: "",
    cause: None,
    changes: &[],
    lines: &[],
    call: |_, _, _| Effect::None,
    tick: |_, _| {},
    latency_objective: 1.0,
};

#[derive(Clone, Copy)]
pub enum Effect {
    None,
    /// It takes this many milliseconds longer.
    Slow(f64),
    /// The service logs this and answers 500.
    Throws(&'static str),
    /// After this many milliseconds the caller gives up with this error. No handler ran.
    Unanswered(f64, &'static str),
}

/// From 0 at `start` to 1 at `end`, and level outside.
pub fn ramp(minute: f64, start: f64, end: f64) -> f64 {
    ((minute - start) / (end - start)).clamp(0.0, 1.0)
}
