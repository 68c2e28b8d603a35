//! Circuit breakers and injected faults.

mod breaker;
mod chaos;

use std::sync::{Arc, Mutex, PoisonError};

pub use breaker::{Breaker, Permit};
use tokio::sync::watch;

use crate::{
    config::Limits,
    domain::{Capability, Component, Status},
    journal::Journal,
};

/// Every breaker of one engine, in order of registration.
#[derive(Clone)]
pub struct Board {
    journal: Journal,
    limits: Limits,
    breakers: Arc<Mutex<Vec<Breaker>>>,
    changed: watch::Sender<()>,
}

impl Board {
    pub fn new(journal: Journal, limits: Limits) -> Self {
        Self { journal, limits, breakers: Arc::default(), changed: watch::Sender::new(()) }
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub fn register(&self, component: Component, capabilities: Vec<Capability>) -> Breaker {
        let breaker = Breaker::new(self, component, capabilities);
        self.breakers.lock().unwrap_or_else(PoisonError::into_inner).push(breaker.clone());
        breaker
    }

    pub fn breakers(&self) -> Vec<Breaker> {
        self.breakers.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn snapshot(&self) -> Vec<Status> {
        self.breakers().iter().map(Breaker::status).collect()
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }
}
