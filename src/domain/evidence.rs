//! What a source answered, and the immutable record of it.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::{
    Alert, Change, EvidenceId, LogData, LogPatterns, Masked, MetricData, MetricInfo, PastIncident,
    Redact, Redactor, Request, Rule, Runbook, SourceName, Table, Target, Timestamp, TraceSummary,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Data {
    /// The call failed.
    None,
    Metrics(MetricData),
    Catalog(Vec<MetricInfo>),
    Rules(Vec<Rule>),
    Targets(Vec<Target>),
    Logs(LogData),
    Table(Table),
    Patterns(LogPatterns),
    Alerts(Vec<Alert>),
    Traces(TraceSummary),
    Changes(Vec<Change>),
    Runbooks(Vec<Runbook>),
    Text(String),
    /// Past incidents: history, which says nothing about now.
    Recalled(Vec<PastIncident>),
}

impl Data {
    pub fn is_empty(&self) -> bool {
        match self {
            Self::None => true,
            Self::Metrics(data) => data.series.is_empty(),
            Self::Catalog(items) => items.is_empty(),
            Self::Rules(items) => items.is_empty(),
            Self::Targets(items) => items.is_empty(),
            Self::Logs(data) => data.is_empty(),
            Self::Table(table) => table.rows.is_empty(),
            Self::Patterns(data) => data.patterns.is_empty(),
            Self::Alerts(items) => items.is_empty(),
            Self::Traces(summary) => summary.is_empty(),
            Self::Changes(items) => items.is_empty(),
            Self::Runbooks(items) => items.is_empty(),
            Self::Text(text) => text.is_empty(),
            Self::Recalled(items) => items.is_empty(),
        }
    }
}

impl Redact for Data {
    fn redact(&mut self, with: &dyn Redactor) {
        match self {
            Self::None => {}
            Self::Metrics(data) => data.redact(with),
            Self::Catalog(items) => items.redact(with),
            Self::Rules(items) => items.redact(with),
            Self::Targets(items) => items.redact(with),
            Self::Logs(data) => data.redact(with),
            Self::Table(table) => table.redact(with),
            Self::Patterns(data) => data.redact(with),
            Self::Alerts(items) => items.redact(with),
            Self::Traces(summary) => summary.redact(with),
            Self::Changes(items) => items.redact(with),
            Self::Runbooks(items) => items.redact(with),
            Self::Text(text) => text.redact(with),
            Self::Recalled(items) => items.redact(with),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The query is wrong, unsupported or too costly. The source itself is well.
    BadQuery,
    /// The source refused the credential. That is no outage, but nothing can be read.
    Refused,
    /// No connection, a server error, or an answer that is not this service's.
    Unavailable,
    Timeout,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}")]
pub struct Failure {
    pub kind: FailureKind,
    pub reason: String,
}

impl Failure {
    pub fn new(kind: FailureKind, reason: impl ToString) -> Self {
        Self { kind, reason: reason.to_string() }
    }

    pub fn bad_query(reason: impl ToString) -> Self {
        Self::new(FailureKind::BadQuery, reason)
    }

    pub fn unavailable(reason: impl ToString) -> Self {
        Self::new(FailureKind::Unavailable, reason)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Complete,
    /// Some of the answer is missing, for this reason. The data may be empty.
    Partial(String),
    Empty,
    Failed(Failure),
}

impl Outcome {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Complete => "complete",
            Self::Partial(_) => "partial",
            Self::Empty => "empty",
            Self::Failed(_) => "failed",
        }
    }

    /// The failure, if it was the source's and not the query's.
    pub fn outage(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) if failure.kind != FailureKind::BadQuery => Some(failure),
            _ => None,
        }
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Partial(reason) | Self::Failed(Failure { reason, .. }) => Some(reason),
            Self::Complete | Self::Empty => None,
        }
    }
}

impl Redact for Outcome {
    fn redact(&mut self, with: &dyn Redactor) {
        if let Self::Partial(reason) | Self::Failed(Failure { reason, .. }) = self {
            reason.redact(with);
        }
    }
}

/// One answer of one source, before it is numbered.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub source: SourceName,
    pub request: Request,
    pub outcome: Outcome,
    pub data: Data,
    /// How it was read: the time zone assumed, the query sent, near names for an empty result.
    pub notes: Vec<String>,
    /// Set when the source is stale: it holds nothing newer than this.
    pub stale_since: Option<Timestamp>,
    /// By the wall clock.
    pub taken_at: Timestamp,
}

crate::redact_fields!(Observation: request, outcome, data, notes);

impl Observation {
    /// Whether the source showed the whole window, so that an absence means something.
    pub fn is_whole(&self) -> bool {
        matches!(self.outcome, Outcome::Complete | Outcome::Empty) && self.stale_since.is_none()
    }
}

/// An observation with its id. The model sees the digest; the screen and the checker use the data.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub id: EvidenceId,
    pub digest: String,
    observation: Observation,
}

crate::redact_fields!(Evidence: digest, observation);

impl Evidence {
    pub fn new(id: EvidenceId, observation: Masked<Observation>, digest: String) -> Self {
        Self { id, digest, observation: observation.into_inner() }
    }
}

impl Deref for Evidence {
    type Target = Observation;

    fn deref(&self) -> &Observation {
        &self.observation
    }
}
