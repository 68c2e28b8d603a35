//! The investigation's own trace, sent to an OpenTelemetry collector as OTLP/JSON. Spans follow
//! the GenAI conventions and carry no content: no question, query, answer or error text.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    config::Section,
    domain::{Activity, ActivityResult, Event, EventKind, Failure, Investigation, Seq, Timestamp},
    http::{Client, Service},
    journal::Journal,
    mask::Masker,
};

const QUEUED_SPANS: usize = 4096;
const BATCH_INTERVAL: Duration = Duration::from_secs(2);
const SEND_DEADLINE: Duration = Duration::from_secs(3);
const LAST_SEND_DEADLINE: Duration = Duration::from_millis(500);
const KIND_INTERNAL: u8 = 1;
const KIND_CLIENT: u8 = 3;
const STATUS_ERROR: u8 = 2;

/// The `[otlp]` table.
pub struct Destination {
    client: Client,
    service_name: String,
}

impl Destination {
    pub fn new(settings: &Section, masker: &Masker) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Settings {
            service_name: Option<String>,
        }
        let (client, rest) = Client::new(settings, Service::default(), masker)?;
        let named = rest.parse::<Settings>()?.service_name;
        Ok(Self { client, service_name: named.unwrap_or_else(|| "sentinel".to_owned()) })
    }

    /// With no spans, it only shows that the collector listens.
    pub async fn send(&self, spans: &[Value]) -> Result<(), Failure> {
        let resource = attributes(vec![
            ("service.name", self.service_name.as_str().into()),
            ("service.version", env!("CARGO_PKG_VERSION").into()),
        ]);
        let body = json!({"resourceSpans": [{
            "resource": {"attributes": resource},
            "scopeSpans": [{"scope": {"name": "sentinel"}, "spans": spans}],
        }]});
        let path = if self.client.url().path().ends_with("/v1/traces") { "" } else { "v1/traces" };
        let reply = self.client.post(path).json(&body).send().await?;
        // A collector that rejects some or all of the spans still answers 200.
        let partial = &reply.json::<Value>().unwrap_or_default()["partialSuccess"];
        let rejected = &partial["rejectedSpans"];
        match rejected.as_u64().or_else(|| rejected.as_str()?.parse().ok()) {
            Some(count @ 1..) => Err(Failure::bad_query(format!(
                "the OTLP collector rejected {count} spans: {}",
                partial["errorMessage"].as_str().unwrap_or("it gave no reason")
            ))),
            _ => Ok(()),
        }
    }
}

/// Watches the journal and sends its activities as spans, off the investigation's path.
pub struct Exporter {
    /// Ends with the collector's last rejection.
    sender: AbortOnDropHandle<Option<Failure>>,
    masker: Masker,
    closing: CancellationToken,
    failing: Arc<AtomicBool>,
}

impl Exporter {
    pub fn start(settings: &Section, journal: &Journal) -> Result<Self> {
        let destination = Destination::new(settings, journal.masker())?;
        let (queue, spans) = mpsc::channel(QUEUED_SPANS);
        let mut run = None;
        journal.add_sink(Box::new(move |investigation, event| {
            if let Some(span) = follow(&mut run, investigation, event) {
                // A full queue drops spans and holds nothing up.
                let _ = queue.try_send(span);
            }
        }));
        let (closing, failing) = (CancellationToken::new(), Arc::default());
        let sending = send_batches(destination, spans, closing.clone(), Arc::clone(&failing));
        Ok(Self {
            sender: AbortOnDropHandle::new(tokio::spawn(sending)),
            masker: journal.masker().clone(),
            closing,
            failing,
        })
    }

    /// Sends what is left, within a short deadline. A collector known to be dead is not waited for.
    pub async fn finish(self) {
        self.closing.cancel();
        if !self.failing.load(Ordering::Relaxed)
            && let Ok(Ok(Some(rejection))) =
                tokio::time::timeout(LAST_SEND_DEADLINE, self.sender).await
        {
            eprintln!("sentinel: {}", self.masker.mask(&rejection.reason));
        }
    }
}

async fn send_batches(
    destination: Destination,
    mut queue: mpsc::Receiver<Value>,
    closing: CancellationToken,
    failing: Arc<AtomicBool>,
) -> Option<Failure> {
    // The first request is empty: it opens the connection, and finds a dead collector early.
    let (mut is_first, mut rejection) = (true, None);
    loop {
        let is_last = closing.is_cancelled();
        let batch: Vec<_> = std::iter::from_fn(|| queue.try_recv().ok()).collect();
        if std::mem::take(&mut is_first) || !batch.is_empty() {
            let sent = tokio::time::timeout(SEND_DEADLINE, destination.send(&batch)).await;
            let is_reachable = match sent {
                Ok(Err(failure)) if failure.kind == crate::domain::FailureKind::BadQuery => {
                    rejection = Some(failure);
                    true
                }
                sent => matches!(sent, Ok(Ok(()))),
            };
            failing.store(!is_reachable, Ordering::Relaxed);
        }
        if is_last {
            return rejection;
        }
        let _ = tokio::time::timeout(BATCH_INTERVAL, closing.cancelled()).await;
    }
}

/// One question, which is one trace.
struct Run {
    trace_id: String,
    root_id: String,
    started: Timestamp,
    open: HashMap<Seq, (Timestamp, Activity)>,
}

struct Span {
    name: String,
    kind: u8,
    attributes: Vec<(&'static str, Value)>,
    error: Option<&'static str>,
}

/// The span that this event ends, if any.
fn follow(run: &mut Option<Run>, investigation: &Investigation, event: &Event) -> Option<Value> {
    match &event.kind {
        EventKind::Asked(_) => {
            let trace_id = format!("{:032x}", fastrand::u128(1..));
            let (root_id, open) = (span_id(), HashMap::new());
            *run = Some(Run { trace_id, root_id, started: event.at, open });
            None
        }
        EventKind::Began(activity) => {
            run.as_mut()?.open.insert(event.seq, (event.at, activity.clone()));
            None
        }
        EventKind::Ended { began, result } => {
            let run = run.as_mut()?;
            let (started, activity) = run.open.remove(began)?;
            let mut span = run.encode(describe(activity, result), &span_id(), started, event.at);
            span["parentSpanId"] = run.root_id.as_str().into();
            Some(span)
        }
        EventKind::Reported(_) | EventKind::Interrupted => {
            let run = run.take()?;
            let span = Span {
                name: "invoke_agent sentinel".to_owned(),
                kind: KIND_INTERNAL,
                attributes: vec![
                    ("gen_ai.operation.name", "invoke_agent".into()),
                    ("gen_ai.agent.name", "sentinel".into()),
                    ("gen_ai.conversation.id", json!(investigation.id)),
                ],
                error: (event.kind == EventKind::Interrupted).then_some("interrupted"),
            };
            Some(run.encode(span, &run.root_id, run.started, event.at))
        }
        _ => None,
    }
}

fn describe(activity: Activity, result: &ActivityResult) -> Span {
    let (name, kind, mut attributes) = match activity {
        Activity::Sweep => ("sweep".to_owned(), KIND_INTERNAL, Vec::new()),
        Activity::Check => ("check_claims".to_owned(), KIND_INTERNAL, Vec::new()),
        Activity::Query { source, .. } => {
            (format!("query {source}"), KIND_CLIENT, vec![("sentinel.source", json!(source))])
        }
        Activity::Model { provider, model, step, .. } => (
            format!("chat {model}"),
            KIND_CLIENT,
            vec![
                ("gen_ai.operation.name", "chat".into()),
                ("gen_ai.provider.name", json!(provider)),
                ("gen_ai.request.model", model.into()),
                ("sentinel.step", step.into()),
            ],
        ),
        Activity::Tool { name, .. } => {
            // The model wrote the name, and may have put anything there.
            let plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
            let name = if name.len() <= 64 && name.chars().all(plain) { &name } else { "unknown" };
            let attributes = vec![
                ("gen_ai.operation.name", "execute_tool".into()),
                ("gen_ai.tool.name", name.into()),
            ];
            (format!("execute_tool {name}"), KIND_INTERNAL, attributes)
        }
    };
    if let Some(usage) = result.usage.filter(|usage| !usage.estimated) {
        attributes.push(("gen_ai.usage.input_tokens", usage.input_tokens.into()));
        attributes.push(("gen_ai.usage.output_tokens", usage.output_tokens.into()));
    }
    Span { name, kind, attributes, error: result.error.as_ref().map(|_| "_OTHER") }
}

impl Run {
    fn encode(&self, mut span: Span, id: &str, start: Timestamp, end: Timestamp) -> Value {
        let nanos = |at: Timestamp| at.timestamp_nanos_opt().unwrap_or_default().to_string();
        span.attributes.extend(span.error.map(|error| ("error.type", error.into())));
        json!({
            "traceId": self.trace_id,
            "spanId": id,
            "name": span.name,
            "kind": span.kind,
            "startTimeUnixNano": nanos(start),
            "endTimeUnixNano": nanos(end),
            "attributes": attributes(span.attributes),
            "status": {"code": span.error.map_or(0, |_| STATUS_ERROR)},
        })
    }
}

fn span_id() -> String {
    format!("{:016x}", fastrand::u64(1..))
}

fn attributes(pairs: Vec<(&str, Value)>) -> Value {
    let typed = pairs.into_iter().filter_map(|(key, value)| match value {
        Value::Number(number) => {
            Some(json!({"key": key, "value": {"intValue": number.to_string()}}))
        }
        Value::String(text) => Some(json!({"key": key, "value": {"stringValue": text}})),
        _ => None,
    });
    typed.collect()
}
