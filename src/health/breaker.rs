//! One breaker. failsafe counts failures and times the open state; this adds what it lacks:
//! a state that can be read, one probe at a time, and outcomes that prove nothing.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use chrono::Utc;
use failsafe::{
    StateMachine,
    failure_policy::{ConsecutiveFailures, consecutive_failures},
};
use tokio::sync::{Notify, watch};

use super::{Board, chaos::Chaos};
use crate::{
    domain::{Capability, Component, EventKind, Failure, FailureKind, Fault, Health, Status},
    journal::Journal,
};

const FAILURES_TO_OPEN: u32 = 3;
const LONGEST_BACKOFF: u32 = 8;

#[derive(Clone)]
pub struct Breaker(Arc<Shared>);

struct Shared {
    machine: StateMachine<ConsecutiveFailures<Backoff>, ()>,
    /// Set by [`Backoff`] when failsafe opens, which it otherwise keeps to itself.
    opened_for: Arc<Mutex<Option<Duration>>>,
    state: watch::Sender<State>,
    chaos: Chaos,
    nudge: Notify,
    slow_after: Duration,
    first_wait: Duration,
    journal: Journal,
    board_changed: watch::Sender<()>,
}

struct State {
    status: Status,
    open: Option<Open>,
    slow: bool,
    stale: Option<String>,
}

struct Open {
    failure: Failure,
    until: Instant,
    probing: bool,
}

#[derive(Clone, Debug)]
struct Backoff {
    next: Duration,
    longest: Duration,
    opened_for: Arc<Mutex<Option<Duration>>>,
}

impl Iterator for Backoff {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        let wait = self.next;
        self.next = self.longest.min(wait * 2);
        *self.opened_for.lock().unwrap_or_else(PoisonError::into_inner) = Some(wait);
        Some(wait)
    }
}

impl Breaker {
    pub(super) fn new(board: &Board, component: Component, capabilities: Vec<Capability>) -> Self {
        let opened_for = Arc::default();
        let first = board.limits.breaker_cooldown;
        let backoff = Backoff {
            next: first,
            longest: first * LONGEST_BACKOFF,
            opened_for: Arc::clone(&opened_for),
        };
        // A model that takes seconds is not slow.
        let slow_after = match component {
            Component::Source(_) => board.limits.probe.mul_f64(0.7),
            Component::Provider(_) => board.limits.probe * 10,
        };
        let status = Status {
            component,
            capabilities,
            health: Health::Ok,
            reason: None,
            latency_ms: None,
            next_probe: None,
            injected: None,
        };
        Self(Arc::new(Shared {
            machine: StateMachine::new(consecutive_failures(FAILURES_TO_OPEN, backoff), ()),
            opened_for,
            state: watch::Sender::new(State { status, open: None, slow: false, stale: None }),
            chaos: Chaos::new(board.limits.probe),
            nudge: Notify::new(),
            slow_after,
            first_wait: first,
            journal: board.journal.clone(),
            board_changed: board.changed.clone(),
        }))
    }

    pub fn status(&self) -> Status {
        self.0.state.borrow().status.clone()
    }

    /// Lets a call through while closed. While open, lets one through as the probe once it is due.
    pub fn admit(&self) -> Result<Permit, Failure> {
        self.update(|state| {
            let probe = match &mut state.open {
                None => false,
                Some(open) if open.probing || Instant::now() < open.until => {
                    return Err(open.failure.clone());
                }
                Some(open) => {
                    open.probing = true;
                    // Moves failsafe to half-open, so that a failed probe lengthens the wait.
                    self.0.machine.is_call_permitted();
                    true
                }
            };
            Ok(Permit { breaker: self.clone(), probe, started: Instant::now() })
        })
    }

    /// Runs a call, or one wait of a stream, under whatever fault is injected.
    pub async fn under_chaos<T>(&self, call: impl Future<Output = T>) -> Result<T, Failure> {
        self.0.chaos.around(call).await
    }

    /// Injects or lifts a fault, and asks for a probe at once so that the change shows.
    pub fn inject(&self, fault: Option<Fault>) {
        self.0.chaos.set(fault);
        self.update(|state| {
            state.status.injected = fault;
            if let Some(open) = &mut state.open {
                open.until = Instant::now();
            }
        });
        self.0.nudge.notify_one();
    }

    pub fn set_latency(&self, latency: Duration) {
        self.update(|state| {
            state.slow = latency > self.0.slow_after;
            state.status.latency_ms = Some(latency.as_millis() as u64);
        });
    }

    pub fn set_stale(&self, reason: Option<String>) {
        self.update(|state| state.stale = reason);
    }

    /// Resolves when the breaker is open, with the failure that opened it.
    pub async fn opened(&self) -> Failure {
        let mut states = self.0.state.subscribe();
        loop {
            if let Some(open) = &states.borrow_and_update().open {
                return open.failure.clone();
            }
            let _ = states.changed().await;
        }
    }

    /// Resolves when a health probe is due: after the cooldown while open, else after `idle`.
    pub async fn probe_due(&self, idle: Duration) {
        let idle_until = Instant::now() + idle;
        let mut states = self.0.state.subscribe();
        loop {
            let due = match &states.borrow_and_update().open {
                Some(open) if open.probing => Instant::now() + idle,
                Some(open) => open.until,
                None => idle_until,
            };
            tokio::select! {
                () = tokio::time::sleep_until(due.into()) => return,
                () = self.0.nudge.notified() => return,
                _ = states.changed() => {}
            }
        }
    }

    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut outcome = None;
        let mut event = None;
        let changed = self.0.state.send_if_modified(|state| {
            let before = state.status.clone();
            outcome = Some(change(state));
            state.describe(&self.0.journal);
            // Each failed probe of a long outage is no news.
            let news = |status: &Status| {
                (status.injected, status.health.is_usable().then_some(status.health))
            };
            event = (news(&before) != news(&state.status)).then(|| state.status.clone());
            before != state.status
        });
        if let Some(status) = event {
            self.0.journal.emit(EventKind::HealthChanged(status));
        }
        if changed {
            self.0.board_changed.send_replace(());
        }
        outcome.expect("the closure ran")
    }
}

impl State {
    fn describe(&mut self, journal: &Journal) {
        let (health, reason) = match (&self.open, &self.stale) {
            (Some(open), _) => {
                let health = match open.failure.kind {
                    _ if open.probing => Health::Probing,
                    FailureKind::Refused => Health::Refused,
                    _ => Health::Down,
                };
                (health, Some(journal.masker().mask(&open.failure.reason)))
            }
            (None, Some(stale)) => (Health::Stale, Some(stale.clone())),
            (None, None) => (if self.slow { Health::Slow } else { Health::Ok }, None),
        };
        self.status.health = health;
        self.status.reason = reason;
        self.status.next_probe = self.open.as_ref().filter(|open| !open.probing).map(|open| {
            let due = Utc::now() + open.until.saturating_duration_since(Instant::now());
            // The two clocks drift by microseconds; that is no change.
            self.status
                .next_probe
                .filter(|known| (*known - due).num_milliseconds().abs() < 5)
                .unwrap_or(due)
        });
    }
}

/// Leave to make one call. Dropping it records nothing: a bad query says nothing about health.
pub struct Permit {
    breaker: Breaker,
    probe: bool,
    started: Instant,
}

impl Permit {
    /// Whether this is the one call that an open breaker lets through.
    pub fn is_probe(&self) -> bool {
        self.probe
    }

    pub fn succeeded(self) {
        let latency = self.started.elapsed();
        self.succeeded_in(latency);
    }

    pub fn succeeded_in(mut self, latency: Duration) {
        let probe = std::mem::take(&mut self.probe);
        let shared = &self.breaker.0;
        self.breaker.update(|state| {
            if probe {
                shared.machine.reset();
                state.open = None;
            }
            if state.open.is_none() {
                shared.machine.on_success();
            }
        });
        self.breaker.set_latency(latency);
    }

    /// One failure; three in a row, or a failed probe, open the breaker.
    pub fn failed(self, failure: &Failure) {
        self.count(1, failure, Duration::ZERO);
    }

    /// Opens the breaker now, for `cooldown` if that is longer than its own wait.
    pub fn tripped(self, failure: &Failure, cooldown: Duration) {
        self.count(FAILURES_TO_OPEN, failure, cooldown);
    }

    fn count(mut self, failures: u32, failure: &Failure, cooldown: Duration) {
        let probe = std::mem::take(&mut self.probe);
        let shared = &self.breaker.0;
        self.breaker.update(|state| {
            if state.open.is_some() && !probe {
                return;
            }
            let wait = (0..failures).find_map(|_| {
                shared.machine.on_error();
                shared.opened_for.lock().unwrap_or_else(PoisonError::into_inner).take()
            });
            // A probe brought forward by `inject` finds failsafe still open, and gets no new wait.
            if let Some(wait) = wait.or(probe.then_some(shared.first_wait)) {
                let until = Instant::now() + wait.max(cooldown.min(Duration::from_hours(24)));
                state.open = Some(Open { failure: failure.clone(), until, probing: false });
            }
        });
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if self.probe {
            let wait = self.breaker.0.first_wait;
            self.breaker.update(|state| {
                if let Some(open) = &mut state.open {
                    open.probing = false;
                    open.until = Instant::now() + wait;
                }
            });
        }
    }
}
