//! Notes what the sweep asks of each source, and what it is told.

use std::sync::{
    Arc, Mutex, MutexGuard, PoisonError,
    atomic::{AtomicBool, Ordering},
};

use async_trait::async_trait;

use crate::{
    domain::{
        Capability, Evidence, Failure, Investigation, Observation, Outcome, Query, Request,
        SourceName,
    },
    sources::{Backend, Collector, Connection, Reading, scenario::replay::reading_of},
};

type Exchange = (SourceName, Request, Result<Reading, Failure>);

#[derive(Clone, Default)]
pub(super) struct Tape {
    exchanges: Arc<Mutex<Vec<Exchange>>>,
    answered: Arc<AtomicBool>,
}

struct Tap {
    connection: Connection,
    tape: Tape,
    /// What the source showed then, of things that it keeps no history of.
    remembered: Vec<Arc<Evidence>>,
}

pub(super) fn tap(
    connections: &[Connection],
    investigation: &Investigation,
) -> (Vec<Connection>, Tape) {
    let tape = Tape::default();
    let tapped = connections.iter().map(|connection| {
        let is_fleeting = |evidence: &&Arc<Evidence>| {
            evidence.source == connection.name
                && matches!(evidence.request.query, Query::Alerts | Query::Targets | Query::Changes)
                && !matches!(evidence.outcome, Outcome::Failed(_))
        };
        let remembered =
            investigation.current_evidence().iter().filter(is_fleeting).cloned().collect();
        let backend =
            Arc::new(Tap { connection: connection.clone(), tape: tape.clone(), remembered });
        Connection { backend, ..connection.clone() }
    });
    (tapped.collect(), tape)
}

impl Tape {
    fn exchanges(&self) -> MutexGuard<'_, Vec<Exchange>> {
        self.exchanges.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a source itself gave telemetry, apart from what was remembered of it.
    pub fn was_answered(&self) -> bool {
        self.answered.load(Ordering::SeqCst)
    }

    /// Masked, in the order in which they were asked.
    pub fn observations(&self, collector: &Collector) -> Vec<Observation> {
        let describe =
            |(source, request, result)| collector.describe(&source, request, result).into_inner();
        std::mem::take(&mut *self.exchanges()).into_iter().map(describe).collect()
    }
}

#[async_trait]
impl Backend for Tap {
    fn capabilities(&self) -> Vec<Capability> {
        self.connection.backend.capabilities()
    }

    /// A source that has gone since can still give what it showed then.
    async fn probe(&self) -> Result<String, Failure> {
        match self.capabilities().len() {
            1 if !self.remembered.is_empty() => Ok(String::new()),
            _ => self.connection.backend.probe().await,
        }
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        // A call that passes its deadline is dropped, and leaves this.
        let unanswered = Err(Failure::unavailable("it did not answer when it was captured"));
        let place = {
            let mut exchanges = self.tape.exchanges();
            exchanges.push((self.connection.name.clone(), request.clone(), unanswered));
            exchanges.len() - 1
        };
        let result = match self.remembered.iter().find(|it| it.request == *request) {
            Some(evidence) => reading_of(evidence),
            None => self.connection.backend.read(request).await.inspect(|_| {
                self.tape.answered.fetch_or(request.query.is_telemetry(), Ordering::SeqCst);
            }),
        };
        if let Some(exchange) = self.tape.exchanges().get_mut(place) {
            exchange.2.clone_from(&result);
        }
        result
    }
}
