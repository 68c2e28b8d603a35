//! Time series, and what a metrics source knows about them.

use serde::{Deserialize, Serialize};

use super::{Labels, Timestamp};

/// Stored as `[milliseconds, "value"]`: JSON numbers have no NaN or infinity.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "(i64, String)", into = "(i64, String)")]
pub struct Point {
    pub at: Timestamp,
    pub value: f64,
}

impl From<Point> for (i64, String) {
    fn from(point: Point) -> Self {
        (point.at.timestamp_millis(), format!("{:?}", point.value))
    }
}

impl TryFrom<(i64, String)> for Point {
    type Error = String;

    fn try_from((millis, value): (i64, String)) -> Result<Self, String> {
        Ok(Self {
            at: Timestamp::from_timestamp_millis(millis)
                .ok_or("a sample's time is out of range")?,
            value: value.parse().map_err(|_| format!("`{value}` is not a number"))?,
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// `__name__` is among them when the query kept it.
    pub labels: Labels,
    pub points: Vec<Point>,
}

/// The labels that all of these series have alike.
pub fn shared_labels(all: &[Series]) -> Labels {
    let mut shared = all.first().map(|series| series.labels.clone()).unwrap_or_default();
    shared.retain(|name, value| all.iter().all(|series| series.labels.get(name) == Some(value)));
    shared
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct MetricData {
    pub series: Vec<Series>,
    /// How many the query returned; evidence may keep fewer.
    pub total_series: usize,
}

impl From<Vec<Series>> for MetricData {
    fn from(series: Vec<Series>) -> Self {
        Self { total_series: series.len(), series }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MetricKind {
    Counter,
    Gauge,
    Histogram,
    Summary,
    #[default]
    Unknown,
}

/// A name that can be queried, so a histogram gives three: `_bucket`, `_sum` and `_count`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct MetricInfo {
    pub name: String,
    pub kind: MetricKind,
    pub help: String,
    /// Its label names, where the source could learn them cheaply.
    pub labels: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub name: String,
    pub expression: String,
    /// False for a recording rule.
    pub alerting: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub labels: Labels,
    pub up: bool,
    #[serde(default, deserialize_with = "deserialize_null_as_empty")]
    pub last_error: String,
}

fn deserialize_null_as_empty<'de, D: serde::Deserializer<'de>>(
    input: D,
) -> Result<String, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

crate::redact_fields!(Series: labels);
crate::redact_fields!(MetricData: series);
crate::redact_fields!(MetricInfo: name, help, labels);
crate::redact_fields!(Rule: name, expression);
crate::redact_fields!(Target: labels, last_error);
