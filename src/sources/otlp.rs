//! OTLP/JSON spans, as scenario files and Jaeger give them.

use std::{borrow::Cow, collections::BTreeMap, fmt, sync::Arc};

use foldhash::HashSet;
use serde::{Deserialize, Deserializer, de};
use serde_json::{Value, json};

use crate::analysis::naming::{is_anonymous_host, resolve_address};
use crate::domain::{Labels, Span, SpanId, TraceId};

const SERVICE_NAME: &str = "service.name";
const PEER_SERVICE: &str = "peer.service";
const KIND_CLIENT: u8 = 3;
const KIND_PRODUCER: u8 = 4;
const STATUS_ERROR: u8 = 2;

/// Returns the other end of an outgoing call from its span's attributes: a name where there is one,
/// and else an address.
pub fn resolve_peer(get_attribute: impl Fn(&str) -> Option<String>) -> Option<String> {
    let find = |keys: &[&str]| keys.iter().find_map(|key| get_attribute(key));
    let host = find(&["server.address", "net.peer.name"]);
    let by_address = || {
        let address = host.clone().or_else(|| find(&["url.full", "http.url"]))?;
        Some(resolve_address(&address, find(&["server.port", "net.peer.port"]).as_deref()).name)
    };
    (get_attribute(PEER_SERVICE).or_else(|| host.clone().filter(|host| !is_anonymous_host(host))))
        .or_else(|| find(&["db.system.name", "db.system", "db.namespace", "db.name"]))
        .or_else(by_address)
}

/// The spans of one resource.
#[derive(Debug, Clone, PartialEq)]
pub struct Batch {
    /// The resource's environment, cluster and namespace, named as metrics name them.
    pub scope: Labels,
    pub spans: Vec<Span>,
}

/// One export request: `{"resourceSpans": [...]}`.
pub fn parse_spans(json: &[u8]) -> serde_json::Result<Vec<Batch>> {
    let request: ExportRequest<'_> = serde_json::from_slice(json)?;
    let mut names = HashSet::<Arc<str>>::default();
    let mut shared = |name: &str| {
        names.get(name).cloned().unwrap_or_else(|| {
            let name = Arc::<str>::from(name);
            names.insert(name.clone());
            name
        })
    };
    let batches = request.resource_spans.into_iter().map(|group| {
        let service = shared(
            attribute(&group.resource.attributes, SERVICE_NAME).unwrap_or("unknown_service"),
        );
        let spans = group.scope_spans.into_iter().flat_map(|scope| scope.spans).map(|span| Span {
            trace: TraceId(span.trace_id.0),
            id: SpanId(span.span_id.0 as u64),
            parent: Some(SpanId(span.parent_span_id.0 as u64)).filter(|parent| parent.0 != 0),
            service: service.clone(),
            name: shared(&span.name),
            peer: span.peer().map(|peer| shared(&peer)),
            start_unix_nanos: span.start_time_unix_nano.0,
            end_unix_nanos: span.end_time_unix_nano.0,
            failed: is_variant(&span.status.code, STATUS_ERROR, "STATUS_CODE_ERROR"),
        });
        Batch {
            spans: spans.collect(),
            scope: scope_labels(|key| attribute(&group.resource.attributes, key)),
        }
    });
    Ok(batches.collect())
}

/// One export request that holds these spans, on one line.
pub fn write_spans(spans: &[Span]) -> String {
    let mut by_service = BTreeMap::<&str, Vec<Value>>::new();
    for span in spans {
        let mut written = json!({
            "traceId": format!("{:032x}", span.trace.0),
            "spanId": format!("{:016x}", span.id.0),
            "name": span.name,
            "startTimeUnixNano": span.start_unix_nanos.to_string(),
            "endTimeUnixNano": span.end_unix_nanos.to_string(),
        });
        if let Some(parent) = span.parent {
            written["parentSpanId"] = format!("{:016x}", parent.0).into();
        }
        if let Some(peer) = &span.peer {
            written["kind"] = KIND_CLIENT.into();
            written["attributes"] = json!([{"key": PEER_SERVICE, "value": {"stringValue": peer}}]);
        }
        if span.failed {
            written["status"] = json!({"code": STATUS_ERROR});
        }
        by_service.entry(&span.service).or_default().push(written);
    }
    let resources = by_service.into_iter().map(|(service, spans)| {
        let attributes = json!([{"key": SERVICE_NAME, "value": {"stringValue": service}}]);
        json!({"resource": {"attributes": attributes}, "scopeSpans": [{"spans": spans}]})
    });
    json!({"resourceSpans": Vec::from_iter(resources)}).to_string()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExportRequest<'a> {
    #[serde(borrow, alias = "batches")]
    resource_spans: Vec<ResourceSpans<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResourceSpans<'a> {
    #[serde(borrow, default)]
    resource: Resource<'a>,
    #[serde(borrow, default, alias = "instrumentationLibrarySpans")]
    scope_spans: Vec<ScopeSpans<'a>>,
}

#[derive(Deserialize, Default)]
struct Resource<'a> {
    #[serde(borrow, default)]
    attributes: Vec<Attribute<'a>>,
}

/// The environment, cluster and namespace among a resource's attributes.
pub fn scope_labels<'a>(attribute: impl Fn(&str) -> Option<&'a str>) -> Labels {
    const ENVIRONMENT: &[&str] = &["env", "environment", "deployment_environment"];
    const NAMES: [(&str, &[&str]); 5] = [
        ("deployment.environment", ENVIRONMENT),
        ("deployment.environment.name", ENVIRONMENT),
        ("k8s.cluster.name", &["cluster", "k8s_cluster_name"]),
        ("k8s.namespace.name", &["namespace", "k8s_namespace_name"]),
        ("cloud.region", &["region"]),
    ];
    let found = NAMES.iter().filter_map(|(key, labels)| Some((attribute(key)?, labels)));
    found
        .flat_map(|(value, labels)| labels.iter().map(|it| (it.to_string(), value.to_owned())))
        .collect()
}

#[derive(Deserialize)]
struct Attribute<'a> {
    #[serde(borrow)]
    key: Cow<'a, str>,
    #[serde(borrow, default)]
    value: AttributeValue<'a>,
}

fn attribute<'a>(attributes: &'a [Attribute<'_>], key: &str) -> Option<&'a str> {
    Some(&*attributes.iter().find(|it| it.key == key)?.value.string_value)
        .filter(|it| !it.is_empty())
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase")]
struct AttributeValue<'a> {
    #[serde(borrow, default)]
    string_value: Cow<'a, str>,
    /// A number, or a string of digits.
    #[serde(borrow, default)]
    int_value: Option<&'a serde_json::value::RawValue>,
}

#[derive(Deserialize)]
struct ScopeSpans<'a> {
    #[serde(borrow, default)]
    spans: Vec<RawSpan<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawSpan<'a> {
    trace_id: Id,
    span_id: Id,
    #[serde(default)]
    parent_span_id: Id,
    #[serde(borrow, default)]
    name: Cow<'a, str>,
    start_time_unix_nano: Nanos,
    end_time_unix_nano: Nanos,
    #[serde(default)]
    status: Status,
    /// A number, or its name.
    #[serde(default)]
    kind: Value,
    #[serde(borrow, default)]
    attributes: Vec<Attribute<'a>>,
}

impl RawSpan<'_> {
    /// What an outgoing call names as its other end.
    fn peer(&self) -> Option<String> {
        let is_outgoing = is_variant(&self.kind, KIND_CLIENT, "SPAN_KIND_CLIENT")
            || is_variant(&self.kind, KIND_PRODUCER, "SPAN_KIND_PRODUCER");
        let get_attribute = |key: &str| {
            let number =
                || self.attributes.iter().find(|found| found.key == key)?.value.int_value.as_ref();
            let text = attribute(&self.attributes, key);
            Some(text.or_else(|| Some(number()?.get().trim_matches('"')))?.to_owned())
        };
        is_outgoing.then(|| resolve_peer(get_attribute))?
    }
}

#[derive(Deserialize, Default)]
struct Status {
    /// A number, or its name.
    #[serde(default)]
    code: Value,
}

/// Protobuf's JSON gives an enum by name or by number, and a number may be quoted or end in `.0`.
fn is_variant(value: &Value, number: u8, name: &str) -> bool {
    value == name || value.as_f64().or_else(|| value.as_str()?.parse().ok()) == Some(number.into())
}

/// Hexadecimal, or empty for none.
#[derive(Default)]
struct Id(u128);

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Integer { radix: 16 }).map(Self)
    }
}

/// A decimal string or a number.
struct Nanos(i64);

impl<'de> Deserialize<'de> for Nanos {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let nanos = deserializer.deserialize_any(Integer { radix: 10 })?;
        i64::try_from(nanos).map(Self).map_err(de::Error::custom)
    }
}

struct Integer {
    radix: u32,
}

impl de::Visitor<'_> for Integer {
    type Value = u128;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a number in base {}", self.radix)
    }

    fn visit_u64<E>(self, number: u64) -> Result<u128, E> {
        Ok(number.into())
    }

    fn visit_unit<E>(self) -> Result<u128, E> {
        Ok(0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<u128, E> {
        if text.is_empty() {
            return Ok(0);
        }
        u128::from_str_radix(text, self.radix)
            .map_err(|_| E::invalid_value(de::Unexpected::Other("other text"), &self))
    }
}
