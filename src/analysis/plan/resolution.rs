//! The sampling interval of a source and of each of its metrics.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::{MetricQuerySpec, promql::measure_scoped_term};
use crate::{
    domain::{Data, Query, Scope, Window},
    query::{MAX_QUERY_BYTES, promql::quote},
};

/// The range over which samples are counted, for a source and for one metric.
const SOURCE_RANGE_SECONDS: f64 = 900.0;
const METRIC_RANGE_SECONDS: f64 = 600.0;
const DEFAULT_INTERVAL_SECONDS: f64 = 15.0;
/// A rate's range holds this many intervals, so that one lost sample leaves two.
const INTERVALS_PER_RATE: f64 = 3.0;
const METRICS_PER_QUERY: usize = 30;
const SELECTOR_LABEL: &str = "selector";

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct QueryResolution {
    /// Between the points of a result. Never finer than the samples, or each would count twice.
    pub step_seconds: u32,
    /// The range of a `rate`.
    pub rate_seconds: u32,
    /// Whether the source holds samples from before the window.
    pub has_history: bool,
    /// The part of the window that it has samples for.
    pub window: Window,
}

impl QueryResolution {
    /// A range that holds two samples of nearly any metric.
    pub const WIDE_RATE_SECONDS: u32 = 300;

    /// Returns the query that counts the samples of `selector` over time.
    pub fn build_query(selector: &str, window: Window) -> Query {
        Query::Metrics {
            promql: format!("quantile(0.5, count_over_time({selector}[{SOURCE_RANGE_SECONDS}s]))"),
            step_seconds: Some(compute_count_step(window).num_seconds() as u32),
        }
    }

    /// `answer` answers [`Self::build_query`]. A result series has at most `max_points` points.
    pub fn new(answer: &Data, window: Window, max_points: u32) -> Self {
        let counts = match answer {
            Data::Metrics(data) => data.series.first().map_or(&[][..], |series| &series.points),
            _ => &[],
        };
        let first = counts.first();
        let start = first.map_or(window.start, |point| {
            (point.at - compute_count_step(window)).max(window.start)
        });
        let earliest_max = counts.iter().rev().max_by(|a, b| a.value.total_cmp(&b.value));
        let interval = round_interval(match first.zip(earliest_max) {
            // The count is still growing, because the samples began inside the window.
            Some((first, max)) if first.value * 1.2 < max.value => {
                let growth = (max.at - first.at).as_seconds_f64() / (max.value - first.value);
                growth.min(SOURCE_RANGE_SECONDS / max.value)
            }
            Some((only, _)) if counts.len() == 1 => {
                compute_count_step(window).as_seconds_f64() / only.value
            }
            Some((_, max)) => SOURCE_RANGE_SECONDS / max.value,
            None => DEFAULT_INTERVAL_SECONDS,
        });
        let covered = (window.end - start).as_seconds_f64();
        let step = interval * (covered / f64::from(max_points) / interval).ceil().max(1.0);
        Self {
            step_seconds: step as u32,
            rate_seconds: step.max(INTERVALS_PER_RATE * interval) as u32,
            has_history: start == window.start
                && first.is_some_and(|point| point.value * interval > 600.0),
            window: Window { start, ..window },
        }
    }
}

/// Returns queries that count the samples of each rate's metric in its slowest job.
pub fn build_interval_queries(
    specs: &[MetricQuerySpec],
    resolution: QueryResolution,
    scope: &Scope,
) -> Vec<Query> {
    let selectors: BTreeSet<_> =
        specs.iter().filter(|spec| spec.is_rate()).map(MetricQuerySpec::series).collect();
    // A series younger than the range would look slower than it is.
    let render = |selector: &String| {
        let range = METRIC_RANGE_SECONDS;
        let counts =
            format!("count_over_time({selector}[{range}s]) and {selector} offset {range}s");
        format!(
            r#"label_replace(min(max by (job, exported_job) ({counts})), "{SELECTOR_LABEL}", {}, "", "")"#,
            quote(&selector.replace('$', "$$"))
        )
    };
    let (mut queries, mut last_bytes) = (Vec::<Vec<String>>::new(), 0);
    for term in selectors.iter().map(render) {
        let term_bytes = measure_scoped_term(&term, scope);
        last_bytes += term_bytes;
        match queries.last_mut() {
            Some(terms) if terms.len() < METRICS_PER_QUERY && last_bytes <= MAX_QUERY_BYTES => {
                terms.push(term)
            }
            _ => {
                last_bytes = term_bytes;
                queries.push(vec![term]);
            }
        }
    }
    let step_seconds =
        u32::try_from(resolution.window.length().num_seconds() / 2).ok().map(|step| step.max(1));
    queries
        .into_iter()
        .map(|terms| Query::Metrics { promql: terms.join(" or "), step_seconds })
        .collect()
}

/// Returns the rate range that `spec` needs, if `answer` to an interval query covers its metric.
pub fn find_rate_seconds(spec: &MetricQuerySpec, answer: &Data) -> Option<u32> {
    let (Data::Metrics(data), selector) = (answer, spec.series()) else { return None };
    let series =
        data.series.iter().find(|series| series.labels.get(SELECTOR_LABEL) == Some(&selector))?;
    // An outage lowers the count for a while.
    let count = series.points.iter().map(|point| point.value).reduce(f64::max)?;
    Some((INTERVALS_PER_RATE * round_interval(METRIC_RANGE_SECONDS / count)) as u32)
}

fn compute_count_step(window: Window) -> TimeDelta {
    TimeDelta::seconds((window.length().num_seconds() / 120).clamp(1, 86_400))
}

/// Returns the commonly configured interval nearest to `seconds`.
fn round_interval(seconds: f64) -> f64 {
    let intervals = [1.0, 2.0, 5.0, 10.0, 15.0, 20.0, 30.0, 60.0, 120.0, 300.0, 600.0, 900.0];
    let measure_distance = |interval: &f64| (interval / seconds).ln().abs();
    let nearest =
        intervals.into_iter().min_by(|a, b| measure_distance(a).total_cmp(&measure_distance(b)));
    nearest.unwrap_or(DEFAULT_INTERVAL_SECONDS)
}
