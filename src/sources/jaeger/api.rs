//! Jaeger's two query APIs: the one that its own UI used up to 2.20, and v3.

use std::{collections::HashMap, sync::Arc};

use chrono::SecondsFormat;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    domain::{Failure, FailureKind, Span, SpanId, Timestamp, TraceId, Window},
    http::{Client, Reply},
    sources::{
        off_thread,
        otlp::{self, Batch},
    },
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Version {
    Old,
    V3,
}

pub struct Found {
    pub batches: Vec<Batch>,
    pub gaps: Vec<String>,
}

#[derive(Deserialize)]
struct Envelope<T> {
    /// Required, though it may be null: its absence means that this is not Jaeger.
    #[serde(deserialize_with = "Option::deserialize", alias = "services")]
    #[serde(bound = "T: Deserialize<'de>")]
    data: Option<Vec<T>>,
    errors: Option<Vec<Problem>>,
}

#[derive(Deserialize)]
struct Problem {
    msg: String,
}

impl Version {
    /// It also serves as the health probe, so it does not queue.
    pub async fn services(self, client: &Client) -> Result<Vec<String>, Failure> {
        let path = if self == Self::Old { "api/services" } else { "api/v3/services" };
        let reply = client.get(path).probe().send().await?;
        if self == Self::V3 && reply.body.trim_ascii() == b"{}" {
            return Ok(Vec::new());
        }
        Ok(reply.json::<Envelope<String>>()?.data.unwrap_or_default())
    }

    /// Up to `limit` traces that pass through the service.
    pub async fn search(
        self,
        client: &Client,
        service: &str,
        window: Window,
        limit: usize,
    ) -> Result<Found, Failure> {
        let micros = |at: Timestamp| at.timestamp_micros().to_string();
        let spelt = |at: Timestamp| at.to_rfc3339_opts(SecondsFormat::Micros, true);
        let call = match self {
            Self::Old => client.get("api/traces").query(&[
                ("service", service.to_owned()),
                ("start", micros(window.start)),
                ("end", micros(window.end)),
                ("limit", limit.to_string()),
            ]),
            Self::V3 => client.get("api/v3/traces").query(&[
                ("query.service_name", service.to_owned()),
                ("query.start_time_min", spelt(window.start)),
                ("query.start_time_max", spelt(window.end)),
                ("query.search_depth", limit.to_string()),
                // Its name in Jaeger 1.
                ("query.num_traces", limit.to_string()),
            ]),
        };
        let reply = call.reply().await?;
        let parse = move || match (self, reply.gap()) {
            (_, Some(gap)) => Ok(Found { batches: Vec::new(), gaps: vec![gap] }),
            (Self::Old, None) => from_old(&reply.success()?),
            (Self::V3, None) => from_v3(reply),
        };
        off_thread(parse).await?
    }
}

/// The services, by whichever API the server has.
pub async fn discover(client: &Client) -> Result<(Version, Vec<String>), Failure> {
    match Version::Old.services(client).await {
        Ok(services) => Ok((Version::Old, services)),
        Err(failure) if failure.kind == FailureKind::Unavailable => {
            Ok((Version::V3, Version::V3.services(client).await.map_err(|_| failure)?))
        }
        Err(failure) => Err(failure),
    }
}

/// One JSON document, or several in a row.
fn from_v3(reply: Reply) -> Result<Found, Failure> {
    #[derive(Deserialize)]
    struct Chunk<'a> {
        #[serde(borrow)]
        result: Option<&'a RawValue>,
        error: Option<Value>,
    }
    let mut found = Found { batches: Vec::new(), gaps: Vec::new() };
    if reply.status == http::StatusCode::NOT_FOUND {
        return Ok(found);
    }
    let reply = reply.success()?;
    for chunk in serde_json::Deserializer::from_slice(&reply.body).into_iter::<Chunk>() {
        let Chunk { result, error } = chunk.map_err(|error| reply.foreign(&error))?;
        if let Some(result) = result.map(RawValue::get).filter(|result| *result != "{}") {
            let batches = otlp::parse_spans(result.as_bytes());
            found.batches.extend(batches.map_err(|error| reply.foreign(&error))?);
        }
        found.gaps.extend(error.map(|error| format!("Jaeger reported {}", error["message"])));
    }
    Ok(found)
}

#[derive(Deserialize)]
struct Trace {
    spans: Vec<OldSpan>,
    processes: HashMap<String, Process>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Process {
    service_name: Arc<str>,
    tags: Option<Vec<Tag>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OldSpan {
    #[serde(flatten)]
    ids: Ids,
    #[serde(rename = "processID")]
    process: String,
    operation_name: Arc<str>,
    references: Option<Vec<Ids>>,
    /// In microseconds, as is `duration`.
    start_time: i64,
    duration: i64,
    tags: Option<Vec<Tag>>,
}

#[derive(Deserialize)]
struct Ids {
    #[serde(rename = "traceID")]
    trace: String,
    #[serde(rename = "spanID")]
    span: String,
}

#[derive(Deserialize)]
struct Tag {
    key: String,
    #[serde(default)]
    value: Value,
}

fn tag<'a>(tags: &'a Option<Vec<Tag>>, key: &str) -> &'a Value {
    tags.iter().flatten().find(|tag| tag.key == key).map_or(&Value::Null, |tag| &tag.value)
}

fn from_old(reply: &Reply) -> Result<Found, Failure> {
    let Envelope::<Trace> { data, errors } = reply.json()?;
    let mut batches = Vec::new();
    for trace in data.iter().flatten() {
        for (id, process) in &trace.processes {
            let own = trace.spans.iter().filter(|span| span.process == *id);
            batches.push(Batch {
                scope: otlp::scope_labels(|key| tag(&process.tags, key).as_str()),
                spans: own.filter_map(|span| span.convert(&process.service_name)).collect(),
            });
        }
    }
    let gaps = errors.into_iter().flatten().map(|it| format!("Jaeger reported: {}", it.msg));
    Ok(Found { batches, gaps: gaps.take(1).collect() })
}

impl OldSpan {
    fn convert(&self, service: &Arc<str>) -> Option<Span> {
        let span_id = |ids: &Ids| u64::from_str_radix(&ids.span, 16).ok().map(SpanId);
        let tag = |key: &str| tag(&self.tags, key);
        let outgoing = tag("span.kind") == "client" || tag("span.kind") == "producer";
        let peer = otlp::resolve_peer(|key| match tag(key) {
            Value::String(text) if outgoing => Some(text.clone()),
            Value::Number(number) if outgoing => Some(number.to_string()),
            _ => None,
        });
        let mut references = self.references.iter().flatten();
        Some(Span {
            trace: TraceId(u128::from_str_radix(&self.ids.trace, 16).ok()?),
            id: span_id(&self.ids)?,
            parent: references.find(|it| it.trace == self.ids.trace).and_then(span_id),
            service: service.clone(),
            name: self.operation_name.clone(),
            peer: peer.map(Arc::from),
            start_unix_nanos: self.start_time.checked_mul(1000)?,
            end_unix_nanos: self.start_time.checked_add(self.duration)?.checked_mul(1000)?,
            failed: *tag("error") == true
                || tag("error") == "true"
                || tag("otel.status_code") == "ERROR",
        })
    }
}
