//! One back end behind its breaker: deadlines, health probes and the limit on calls in flight.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::{Mutex, Semaphore};

use super::{Backend, Reading, within};
use crate::{
    config::Limits,
    domain::{Capability, Component, Failure, FailureKind, Request, SourceName},
    health::{Board, Breaker, Permit},
};

const CALLS_IN_FLIGHT: usize = 4;
/// How many probe deadlines pass between the probes of a healthy source.
const IDLE_PROBES: u32 = 8;

/// A back end with its name, before it has a breaker.
#[derive(Clone)]
pub struct Connection {
    pub name: SourceName,
    pub backend: Arc<dyn Backend>,
    pub timeout: Option<Duration>,
    pub stale_after: Option<Duration>,
    /// Calls wait for this, so that the demo is slow enough to interfere with.
    pub not_before: Option<Instant>,
}

impl Connection {
    pub fn new(name: SourceName, backend: Arc<dyn Backend>) -> Self {
        Self { name, backend, timeout: None, stale_after: None, not_before: None }
    }
}

pub(super) struct Source {
    pub connection: Connection,
    pub capabilities: Vec<Capability>,
    pub breaker: Breaker,
    limits: Limits,
    slots: Semaphore,
    /// When the last probe ended. Holding it keeps probes to one at a time.
    probed: Mutex<Option<Instant>>,
}

impl Source {
    pub fn new(connection: Connection, board: &Board) -> Self {
        let capabilities = connection.backend.capabilities();
        Self {
            breaker: board
                .register(Component::Source(connection.name.clone()), capabilities.clone()),
            capabilities,
            connection,
            limits: board.limits().clone(),
            slots: Semaphore::new(CALLS_IN_FLIGHT),
            probed: Mutex::new(None),
        }
    }

    pub fn stale_after(&self) -> Duration {
        self.connection.stale_after.unwrap_or(self.limits.stale_after)
    }

    /// One call. A failure has opened the breaker by the time it returns, if a probe bears it out.
    pub async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        if let Some(start) = self.connection.not_before {
            tokio::time::sleep_until(start.into()).await;
        }
        let _slot = self.slots.acquire().await.map_err(Failure::unavailable)?;
        let permit = self.breaker.admit()?;
        let deadline = self.connection.timeout.unwrap_or(match request.query.capability() {
            Some(Capability::Logs) => self.limits.log_search,
            _ => self.limits.source_call,
        });
        let result = tokio::select! {
            result = self.within(deadline, self.connection.backend.read(request)) => result,
            never = self.probe_while_waiting() => match never {},
        };
        match &result {
            Ok(_) => permit.succeeded(),
            Err(failure) if failure.kind == FailureKind::BadQuery => {}
            Err(failure) => self.judge(permit, failure).await,
        }
        result
    }

    async fn judge(&self, permit: Permit, failure: &Failure) {
        if !permit.is_probe() {
            self.probe().await;
        }
        // With a live probe, a timeout means a costly query and a refusal a forbidden one.
        if permit.is_probe() || failure.kind == FailureKind::Unavailable {
            permit.failed(failure);
        }
    }

    async fn probe_while_waiting(&self) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(self.limits.probe).await;
            self.probe().await;
        }
    }

    /// Probes at the start, then whenever the breaker asks.
    pub async fn monitor(self: Arc<Self>) {
        loop {
            self.probe().await;
            self.breaker.probe_due(self.limits.probe * IDLE_PROBES).await;
        }
    }

    async fn probe(&self) {
        let asked = Instant::now();
        let mut probed = self.probed.lock().await;
        if probed.is_some_and(|ended| ended > asked) {
            return;
        }
        let Ok(permit) = self.breaker.admit() else { return };
        let started = Instant::now();
        let call = async { self.breaker.under_chaos(self.connection.backend.probe()).await? };
        // A login may take as long as a query, which is also what `doctor` allows it.
        let setup_timeout = self.connection.timeout.unwrap_or(self.limits.source_call);
        let result = crate::http::timeout_excluding_setup(self.limits.probe, setup_timeout, call);
        match result.await.unwrap_or_else(|elapsed| Err(super::backend::describe_timeout(elapsed)))
        {
            Err(failure) => permit.tripped(&failure, Duration::ZERO),
            Ok(_) if permit.is_probe() => permit.succeeded(),
            // A passing probe must not wipe out a run of failed queries.
            Ok(_) => self.breaker.set_latency(started.elapsed()),
        }
        *probed = Some(Instant::now());
    }

    async fn within<T>(
        &self,
        deadline: Duration,
        call: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        within(deadline, async { self.breaker.under_chaos(call).await? }).await
    }
}
