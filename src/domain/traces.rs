//! Spans as sources give them, and the summary that evidence keeps.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Labels, Point, Series, Table, Timestamp};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TraceId(pub u128);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SpanId(pub u64);

#[derive(Debug, Clone, PartialEq)]
pub struct Span {
    pub trace: TraceId,
    pub id: SpanId,
    pub parent: Option<SpanId>,
    pub service: Arc<str>,
    pub name: Arc<str>,
    /// Whom a client span called, where its attributes say: a database sends no spans of its own.
    pub peer: Option<Arc<str>>,
    pub start_unix_nanos: i64,
    pub end_unix_nanos: i64,
    pub failed: bool,
}

/// The requests that began in one slice of time. Times are medians, in seconds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TraceSlice {
    pub at: Timestamp,
    pub calls: u32,
    pub failed: u32,
    /// Failures that no failed call to another service lies beneath.
    pub failed_here: u32,
    pub duration: f64,
    /// Of an operation, the time not spent waiting on another service. Of a call, the time that
    /// the caller waited and the callee did not work, where both recorded it.
    pub own: Option<f64>,
}

/// Work that an operation does on the way: an inner span, or a call to another service.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TraceStep {
    pub name: String,
    pub callee: Option<String>,
    /// How many requests took this step, for each of the operation's slices.
    pub taken: Vec<u32>,
}

/// One way into a service.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TracedOperation {
    pub service: String,
    pub name: String,
    pub slices: Vec<TraceSlice>,
    pub steps: Vec<TraceStep>,
}

/// The calls of one service to another, as the caller saw them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TracedCall {
    pub caller: String,
    pub callee: String,
    pub slices: Vec<TraceSlice>,
}

/// Operations and calls come in order of how far they changed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TraceSummary {
    pub total_spans: usize,
    pub services: Vec<String>,
    pub operations: Vec<TracedOperation>,
    pub calls: Vec<TracedCall>,
    /// The same in a few figures each, before and after its change.
    pub overview: Table,
}

impl TraceSummary {
    pub fn is_empty(&self) -> bool {
        self.total_spans == 0
    }

    /// Keeps the most telling half.
    pub fn halve(&mut self) {
        self.operations.truncate(self.operations.len() / 2);
        self.calls.truncate(self.calls.len() / 2);
        self.overview.rows.truncate(self.overview.rows.len() / 2);
        if self.operations.is_empty() {
            self.services.truncate(self.services.len() / 2);
        }
    }

    /// The summary as a table, for the screen, the postmortem and the claim check.
    pub fn table(&self) -> Table {
        self.overview.clone()
    }

    /// Every timing and share over time, as if it were a metric.
    pub fn series(&self) -> Vec<Series> {
        let mut all = Vec::new();
        for operation in &self.operations {
            let labels = [("service", &*operation.service), ("operation", &*operation.name)];
            all.extend(measures(&operation.slices, &labels, "own_time_seconds"));
        }
        for call in &self.calls {
            let labels = [("client", &*call.caller), ("server", &*call.callee)];
            all.extend(measures(&call.slices, &labels, "network_gap_seconds"));
        }
        all.retain(|series| !series.points.is_empty());
        all
    }
}

impl TraceSlice {
    pub fn points(slices: &[Self], value: impl Fn(&Self) -> Option<f64>) -> Vec<Point> {
        slices.iter().filter_map(|it| Some(Point { at: it.at, value: value(it)? })).collect()
    }
}

fn measures(slices: &[TraceSlice], labels: &[(&str, &str)], own: &str) -> [Series; 3] {
    let series = |name: &str, value: fn(&TraceSlice) -> Option<f64>| {
        let named = labels.iter().copied().chain([("__name__", name)]);
        let labels: Labels = BTreeMap::from_iter(named.map(|(k, v)| (k.to_owned(), v.to_owned())));
        Series { labels, points: TraceSlice::points(slices, value) }
    };
    [
        series("duration_seconds", |slice| Some(slice.duration)),
        series(own, |slice| slice.own),
        series("error_ratio", |slice| {
            Some(f64::from(slice.failed) / f64::from(slice.calls.max(1)))
        }),
    ]
}

crate::redact_fields!(TraceStep: name, callee);
crate::redact_fields!(TracedOperation: service, name, steps);
crate::redact_fields!(TracedCall: caller, callee);
crate::redact_fields!(TraceSummary: services, operations, calls, overview);
