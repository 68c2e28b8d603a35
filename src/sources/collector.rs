//! Turns requests into evidence. Everything that reads telemetry goes through here.

use std::sync::Arc;

use chrono::Utc;
use futures::future::join_all;
use tokio_util::task::AbortOnDropHandle;

use super::{Connection, ExternalTool, Reading, source::Source};
use crate::{
    analysis::{digest::digest, trim},
    domain::{
        Activity, ActivityResult, Capability, Data, Evidence, Failure, Masked, Observation,
        Outcome, Request, SourceName, clock, spell_duration,
    },
    health::Board,
    journal::Journal,
};

#[derive(Clone)]
pub struct Collector {
    board: Board,
    sources: Arc<[Arc<Source>]>,
    _monitors: Arc<[AbortOnDropHandle<()>]>,
}

impl Collector {
    /// Starts a health monitor for each source, which lasts as long as the collector.
    pub fn new(board: &Board, connections: Vec<Connection>) -> Self {
        let sources: Arc<[_]> =
            connections.into_iter().map(|one| Arc::new(Source::new(one, board))).collect();
        let monitor = |source: &Arc<Source>| {
            AbortOnDropHandle::new(tokio::spawn(Arc::clone(source).monitor()))
        };
        Self { board: board.clone(), _monitors: sources.iter().map(monitor).collect(), sources }
    }

    pub fn board(&self) -> &Board {
        &self.board
    }

    pub fn journal(&self) -> &Journal {
        self.board.journal()
    }

    pub fn is_empty(&self) -> bool {
        self.sources.is_empty()
    }

    /// Every source with this capability, up or down.
    pub fn sources(&self, capability: Capability) -> Vec<SourceName> {
        self.with(capability).map(|source| source.connection.name.clone()).collect()
    }

    /// Those that can be read right now.
    pub fn usable(&self, capability: Capability) -> Vec<SourceName> {
        let usable =
            self.with(capability).filter(|source| source.breaker.status().health.is_usable());
        usable.map(|source| source.connection.name.clone()).collect()
    }

    pub fn external_tools(&self, source: &SourceName) -> Vec<ExternalTool> {
        self.find(source)
            .map(|source| source.connection.backend.external_tools())
            .unwrap_or_default()
    }

    /// Reads and records.
    pub async fn gather(&self, source: &SourceName, request: Request) -> Arc<Evidence> {
        self.record(self.observe(source, request).await)
    }

    /// Reads and records, from every source that has the query's capability.
    pub async fn gather_all(&self, request: &Request) -> Vec<Arc<Evidence>> {
        let sources =
            request.query.capability().map(|needed| self.sources(needed)).unwrap_or_default();
        join_all(sources.iter().map(|source| self.gather(source, request.clone()))).await
    }

    /// Reads without making evidence, and keeps all of the data. Record any result that is not
    /// whole, or it will be missing from the blind spots.
    ///
    /// It returns as soon as the source's breaker opens. The call goes on to its deadline, and a
    /// late result is recorded.
    pub async fn observe(&self, name: &SourceName, request: Request) -> Masked<Observation> {
        let Some(source) = self.find(name).cloned() else {
            return self.describe(
                name,
                request,
                Err(Failure::bad_query(format!("no source is named `{name}`"))),
            );
        };
        let activity = self
            .journal()
            .begin(Activity::Query { source: name.clone(), query: request.query.to_string() });
        let mut call = AbortOnDropHandle::new(tokio::spawn({
            let (source, request) = (Arc::clone(&source), request.clone());
            async move { source.read(&request).await }
        }));
        let result = tokio::select! {
            biased;
            ended = &mut call => ended.unwrap_or_else(|_| Err(Failure::unavailable("sentinel failed while reading the answer"))),
            failure = source.breaker.opened() => {
                let (collector, name, request) = (self.clone(), name.clone(), request.clone());
                tokio::spawn(async move {
                    if let Ok(Ok(late)) = call.await {
                        collector.record(collector.describe(&name, request, Ok(late)));
                    }
                });
                Err(failure)
            }
        };
        activity.end(result.as_ref().err().map(ActivityResult::failed).unwrap_or_default());
        self.describe(name, request, result)
    }

    /// Digests it, cuts it to the size that evidence may have, and gives it an id.
    pub fn record(&self, observation: Masked<Observation>) -> Arc<Evidence> {
        let digest = digest(&observation);
        self.journal().add_evidence(observation.rearranged(trim::to_fit), digest)
    }

    /// What a source answered, as an observation.
    pub fn describe(
        &self,
        name: &SourceName,
        request: Request,
        result: Result<Reading, Failure>,
    ) -> Masked<Observation> {
        let (outcome, reading) = match result {
            Err(failure) => (Outcome::Failed(failure), Data::None.into()),
            Ok(reading) if !reading.gaps.is_empty() => {
                (Outcome::Partial(reading.gaps.join("; ")), reading)
            }
            Ok(reading) if reading.data.is_empty() => (Outcome::Empty, reading),
            Ok(reading) => (Outcome::Complete, reading),
        };
        let stale_since = self.find(name).zip(reading.newest).and_then(|(source, newest)| {
            let lag = request.window.end - newest;
            let stale = lag.to_std().is_ok_and(|lag| lag > source.stale_after());
            // A look at yesterday says nothing about how fresh the source is now.
            if self
                .journal()
                .read(|state| state.window().is_none_or(|now| request.window.end >= now.end))
            {
                let reason = || {
                    format!(
                        "its newest data is from {}, {} behind",
                        clock(newest),
                        spell_duration(lag)
                    )
                };
                source.breaker.set_stale(stale.then(reason));
            }
            stale.then_some(newest)
        });
        let observation = Observation {
            source: name.clone(),
            request,
            outcome,
            data: reading.data,
            notes: reading.notes,
            stale_since,
            taken_at: Utc::now(),
        };
        Masked::new(observation, self.journal().masker())
    }

    fn find(&self, name: &SourceName) -> Option<&Arc<Source>> {
        self.sources.iter().find(|source| source.connection.name == *name)
    }

    fn with(&self, capability: Capability) -> impl Iterator<Item = &Arc<Source>> {
        self.sources.iter().filter(move |source| source.capabilities.contains(&capability))
    }
}
