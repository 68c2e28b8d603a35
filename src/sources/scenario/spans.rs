//! Recorded spans, packed: there may be millions.

use std::sync::Arc;

use anyhow::{Context, Result};
use foldhash::HashMap;

use super::{
    census::{self, SPANS, Size},
    folder::DataFile,
    recorded::Contents,
};
use crate::{
    analysis::traces::summarize,
    domain::{Capability, Data, Failure, Labels, Query, Request, Span, SpanId, Timestamp, TraceId},
    sources::{
        Reading,
        otlp::{Batch, parse_spans},
    },
};

/// What many spans have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Shape {
    scope: Arc<Labels>,
    service: Arc<str>,
    name: Arc<str>,
    peer: Option<Arc<str>>,
    failed: bool,
}

struct Row {
    /// As bytes, since a `u128` would pad the row.
    trace: [u8; 16],
    id: SpanId,
    /// Zero for none, as in OTLP.
    parent: SpanId,
    start_unix_nanos: i64,
    end_unix_nanos: i64,
    shape: u32,
    /// Of two copies of a span, the first in the files stands.
    order: u32,
}

const _: () = assert!(size_of::<Row>() == 56);

impl Row {
    fn start(&self) -> Timestamp {
        Timestamp::from_timestamp_nanos(self.start_unix_nanos)
    }
}

pub(super) struct Spans {
    /// The spans of a trace lie together.
    rows: Vec<Row>,
    shapes: Vec<Shape>,
}

#[derive(Default)]
struct Packer {
    rows: Vec<Row>,
    shapes: HashMap<Shape, u32>,
    scopes: foldhash::HashSet<Arc<Labels>>,
}

impl Packer {
    fn add(&mut self, Batch { scope, spans }: Batch, size: Size) -> Result<()> {
        SPANS.admit(self.rows.len() + spans.len(), size)?;
        let scope = self.scopes.get(&scope).cloned().unwrap_or_else(|| Arc::new(scope));
        self.scopes.insert(scope.clone());
        for span in spans {
            let Span { service, name, peer, failed, .. } = span;
            let shape = Shape { scope: scope.clone(), service, name, peer, failed };
            let unused = self.shapes.len() as u32;
            self.rows.push(Row {
                trace: span.trace.0.to_ne_bytes(),
                id: span.id,
                parent: span.parent.unwrap_or(SpanId(0)),
                start_unix_nanos: span.start_unix_nanos,
                end_unix_nanos: span.end_unix_nanos,
                shape: *self.shapes.entry(shape).or_insert(unused),
                order: self.rows.len() as u32,
            });
        }
        Ok(())
    }

    fn finish(mut self) -> Spans {
        // A stable sort would copy half of the rows.
        self.rows.sort_unstable_by_key(|row| (u128::from_ne_bytes(row.trace), row.order));
        let mut shapes = Vec::from_iter(self.shapes);
        shapes.sort_unstable_by_key(|(_, place)| *place);
        Spans { rows: self.rows, shapes: shapes.into_iter().map(|(shape, _)| shape).collect() }
    }
}

impl Spans {
    /// Of each trace, the spans that began in the request's window and belong to its scope.
    fn traces<'a>(&'a self, request: &'a Request) -> impl Iterator<Item = Vec<Span>> + Clone + 'a {
        let unpack = move |row: &Row| {
            let Shape { scope, service, name, peer, failed } = &self.shapes[row.shape as usize];
            (request.window.contains(row.start()) && request.scope.admits(scope)).then(|| Span {
                trace: TraceId(u128::from_ne_bytes(row.trace)),
                id: row.id,
                parent: Some(row.parent).filter(|parent| parent.0 != 0),
                service: service.clone(),
                name: name.clone(),
                peer: peer.clone(),
                start_unix_nanos: row.start_unix_nanos,
                end_unix_nanos: row.end_unix_nanos,
                failed: *failed,
            })
        };
        let traces = self.rows.chunk_by(|a, b| a.trace == b.trace);
        traces.map(move |rows| rows.iter().filter_map(unpack).collect())
    }
}

impl Contents for Spans {
    const CAPABILITY: Capability = Capability::Traces;

    fn load(files: &[DataFile]) -> Result<Self> {
        let read = |size| {
            let mut packer = Packer::default();
            for file in files {
                file.each_line(|line| {
                    let batches = parse_spans(line.as_bytes())
                        .context("expected one OTLP/JSON export request a line")?;
                    batches.into_iter().try_for_each(|batch| packer.add(batch, size))
                })?;
            }
            Ok(packer.finish())
        };
        census::load(read, || census::of_spans(files))
    }

    fn answer(&self, request: &Request) -> Result<Reading, Failure> {
        let Query::Traces { service } = &request.query else {
            return Err(Failure::bad_query("this source holds only traces"));
        };
        let summary = summarize(self.traces(request), request.window, service.as_deref());
        let newest = self.rows.iter().map(Row::start).filter(|at| *at <= request.window.end).max();
        Ok(Reading { newest, ..Data::Traces(summary).into() })
    }

    fn spans(&self, request: &Request) -> Vec<Span> {
        self.traces(request).flatten().collect()
    }
}
