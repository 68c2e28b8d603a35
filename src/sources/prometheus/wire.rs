//! The API's bodies, read straight into series: a large result never becomes a JSON tree.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use crate::{
    domain::{Failure, Labels, Point, Series, Timestamp},
    http::Reply,
};

/// Data, with the reasons why some may be missing and the server's advice.
#[derive(Debug, Default)]
pub struct Answer<T> {
    pub data: T,
    pub gaps: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<T> {
    status: String,
    data: Option<T>,
    error_type: Option<String>,
    warnings: Option<Vec<String>>,
    infos: Option<Vec<String>>,
    #[serde(default)]
    is_partial: bool,
}

const MAX_REMARKS: usize = 3;

pub fn open<'a, T: Deserialize<'a>>(reply: &'a Reply) -> Result<Answer<Option<T>>, Failure> {
    if !reply.status.is_success() {
        return Err(failure(reply));
    }
    let envelope: Envelope<T> = reply.json()?;
    if envelope.status != "success" {
        return Err(failure(reply));
    }

    // Thanos passes on PromQL's advisory annotations as warnings.
    let (advice, warnings): (Vec<_>, Vec<_>) = envelope
        .warnings
        .into_iter()
        .flatten()
        .partition(|warning| warning.starts_with("PromQL info:"));
    let warnings = warnings.iter().take(MAX_REMARKS);
    let mut gaps: Vec<_> =
        warnings.map(|warning| format!("the server warned: {warning}")).collect();
    gaps.extend(envelope.is_partial.then(|| "some storage nodes did not answer".to_owned()));
    let mut notes: Vec<_> = envelope.infos.into_iter().flatten().chain(advice).collect();
    // An aggregation such as `max` drops native histograms, and says so only here.
    gaps.extend(notes.iter().find(|note| note.contains("ignored histogram")).cloned());
    notes.truncate(MAX_REMARKS);
    Ok(Answer { data: envelope.data, gaps, notes })
}

/// A costly query's timeout comes as a 503, and is no outage.
fn failure(reply: &Reply) -> Failure {
    let kind = reply.json::<Envelope<IgnoredAny>>().ok().and_then(|body| body.error_type);
    match kind.as_deref() {
        Some("timeout" | "canceled") => {
            Failure::bad_query(format!("{}; narrow the query or its window", reply.message()))
        }
        Some("bad_data" | "execution") => Failure::bad_query(reply.message()),
        _ => reply.failure(),
    }
}

#[derive(Deserialize)]
#[serde(try_from = "(f64, &str)")]
struct Sample(Point);

impl TryFrom<(f64, &str)> for Sample {
    type Error = &'static str;

    fn try_from((seconds, value): (f64, &str)) -> Result<Self, Self::Error> {
        let at = Timestamp::from_timestamp_millis((seconds * 1000.0).round() as i64);
        Ok(Self(Point {
            at: at.ok_or("a sample's time is out of range")?,
            value: value.parse().map_err(|_| "a sample is not a number")?,
        }))
    }
}

#[derive(Deserialize)]
struct Entry {
    #[serde(default)]
    metric: Labels,
    value: Option<Sample>,
    #[serde(default)]
    values: Vec<Sample>,
    #[serde(alias = "histograms")]
    histogram: Option<IgnoredAny>,
}

/// The result of `query` or `query_range`.
pub fn series(reply: &Reply) -> Result<Answer<Vec<Series>>, Failure> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Outcome<'a> {
        result_type: &'a str,
        #[serde(borrow)]
        result: Option<&'a RawValue>,
    }
    if let Some(gap) = reply.gap().filter(|_| reply.status.is_success()) {
        let entries = leading_elements(&reply.body, b"\"result\":[");
        return Ok(gathered(entries, vec![gap], Vec::new()));
    }
    let Answer { data, gaps, notes } = open::<Outcome>(reply)?;
    let outcome = data.ok_or_else(|| reply.foreign(&"it has no `data`"))?;
    let result = outcome.result.map_or("[]", RawValue::get);
    let entries = match outcome.result_type {
        "string" => return Err(Failure::bad_query("the query gives a string, not numbers")),
        "scalar" => serde_json::from_str(result).map(|value| {
            vec![Entry { metric: Labels::new(), value, values: Vec::new(), histogram: None }]
        }),
        _ => serde_json::from_str(result),
    };
    Ok(gathered(entries.map_err(|error| reply.foreign(&error))?, gaps, notes))
}

fn gathered(entries: Vec<Entry>, mut gaps: Vec<String>, notes: Vec<String>) -> Answer<Vec<Series>> {
    if entries.iter().any(|entry| entry.histogram.is_some()) {
        let advice = "wrap them in histogram_quantile, histogram_sum or histogram_count";
        gaps.push(format!("native histograms were left out; {advice}"));
    }
    let series = entries.into_iter().map(|entry| {
        let mut points: Vec<_> = entry.values.into_iter().map(|sample| sample.0).collect();
        points.extend(entry.value.map(|sample| sample.0));
        points.shrink_to_fit();
        Series { labels: entry.metric, points }
    });
    Answer { data: series.filter(|series| !series.points.is_empty()).collect(), gaps, notes }
}

/// The whole elements of the array that follows `opening`, in a body that may stop anywhere.
pub fn leading_elements<'a, T: Deserialize<'a>>(body: &'a [u8], opening: &[u8]) -> Vec<T> {
    let start = memchr::memmem::find(body, opening).map(|at| at + opening.len());
    let mut rest = start.and_then(|start| body.get(start..)).unwrap_or_default();
    let mut elements = Vec::new();
    loop {
        let mut stream = serde_json::Deserializer::from_slice(rest).into_iter();
        let Some(Ok(element)) = stream.next() else { return elements };
        elements.push(element);
        let after = rest.get(stream.byte_offset()..).unwrap_or_default().trim_ascii_start();
        rest = after.strip_prefix(b",").unwrap_or_default();
    }
}
