//! What every kind of source implements.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

use crate::{
    config::SourceConfig,
    domain::{Capability, Data, Failure, FailureKind, LogLine, Request, Span, Timestamp},
    mask::Masker,
};

/// A back end only reads. Deadlines, the breaker, the limit on calls in flight, masking and
/// digests are applied around it.
#[async_trait]
pub trait Backend: Send + Sync {
    fn capabilities(&self) -> Vec<Capability>;

    /// The cheapest call that shows it can be read. Returns what it found, for `doctor`.
    async fn probe(&self) -> Result<String, Failure>;

    /// For `doctor`: what is amiss though the probe passes, each with its fix.
    async fn shortcomings(&self) -> Vec<String> {
        Vec::new()
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure>;

    /// Up to `limit` raw log events of the request's window and scope, for `capture`.
    async fn dump_logs(&self, _request: &Request, _limit: usize) -> Result<Dump<LogLine>, Failure> {
        Err(Failure::bad_query("this source holds no logs"))
    }

    /// The raw spans that a `Traces` query would summarise, for `capture`.
    async fn dump_spans(&self, _request: &Request) -> Result<Dump<Span>, Failure> {
        Err(Failure::bad_query("this source holds no traces"))
    }

    /// The tools behind [`Capability::External`], as last learnt from the server.
    fn external_tools(&self) -> Vec<ExternalTool> {
        Vec::new()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    pub data: Data,
    /// Reasons why part of the answer may be missing. Each becomes a blind spot.
    pub gaps: Vec<String>,
    /// How it was read, and hints for an empty result.
    pub notes: Vec<String>,
    /// The newest datum that the source holds up to the window's end, whatever the query matched.
    /// An old one marks the source stale.
    pub newest: Option<Timestamp>,
}

impl From<Data> for Reading {
    fn from(data: Data) -> Self {
        Self { data, gaps: Vec::new(), notes: Vec::new(), newest: None }
    }
}

/// Raw, unmasked telemetry.
#[derive(Debug, Clone, PartialEq)]
pub struct Dump<T> {
    pub items: Vec<T>,
    pub gaps: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ExternalTool {
    pub name: String,
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: serde_json::Value,
}

/// Runs a back end's blocking or heavy work off the async threads.
pub(super) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|_| Failure::unavailable("sentinel failed while reading the answer"))
}

/// The call's result, or a timeout at the deadline.
pub async fn within<T>(
    deadline: Duration,
    call: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    tokio::time::timeout(deadline, call).await.unwrap_or_else(|_| Err(describe_timeout(deadline)))
}

pub(super) fn describe_timeout(timeout: Duration) -> Failure {
    let reason = format!("no answer in {}", humantime::format_duration(timeout));
    Failure::new(FailureKind::Timeout, reason)
}

/// The `kind` of a `[[source]]`, and how to build it. Building does no network I/O.
pub type Kind = (&'static str, fn(&SourceConfig, &Masker) -> anyhow::Result<Arc<dyn Backend>>);
