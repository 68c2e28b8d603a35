//! Packs, the query planner, scope and the metrics sweep.

mod exporters;
mod ownership;
mod packs;
mod planning;
mod scope;
mod servers;
mod sweep;

use std::{fmt::Write, sync::Arc};

use chrono::TimeDelta;
use sentinel::{
    analysis::plan::{
        Interest, Inventory, MetricQuerySpec, QueryResolution, SeriesOwner, plan_queries,
    },
    domain::{Data, Labels, Query, Scope, Series, Timestamp, Window},
    query::promql::{Grid, Recording, Sample},
};

use crate::support::User;

const END: i64 = 1_741_080_600;
const FAULT_SECONDS: i64 = 600;

fn get_window() -> Window {
    Window::ending(Timestamp::from_timestamp(END, 0).unwrap(), TimeDelta::hours(1))
}

/// Parses `a=b c=d`.
fn parse_labels(text: &str) -> Labels {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// An hour of series, each with one value before the fault and one during it.
#[derive(Default)]
struct History {
    series: Vec<(String, Labels, Vec<Sample>)>,
}

impl History {
    fn add(
        &mut self,
        series: &str,
        interval: usize,
        mut get_value: impl FnMut(bool) -> f64,
    ) -> &mut Self {
        let (name, labels) = series.split_once(' ').unwrap_or((series, ""));
        let times = (END - 3600..=END).step_by(interval);
        let samples = times.map(|time| Sample {
            millis: time * 1000,
            value: get_value(time > END - FAULT_SECONDS),
        });
        self.series.push((name.to_owned(), parse_labels(labels), samples.collect()));
        self
    }

    /// `series` is a name and labels, such as `up job=cart`.
    fn add_gauge(&mut self, series: &str, normal: f64, faulty: f64) -> &mut Self {
        self.add(series, 30, |is_faulty| if is_faulty { faulty } else { normal })
    }

    /// The values are rates per second.
    fn add_counter(&mut self, series: &str, normal: f64, faulty: f64) -> &mut Self {
        self.add_counter_every(30, series, normal, faulty)
    }

    fn add_counter_every(
        &mut self,
        interval: usize,
        series: &str,
        normal: f64,
        faulty: f64,
    ) -> &mut Self {
        let mut total = 0.0;
        self.add(series, interval, |is_faulty| {
            total += interval as f64 * if is_faulty { faulty } else { normal };
            total
        })
    }

    fn build_recording(&self) -> Recording {
        let mut recording = Recording::default();
        for (name, labels, samples) in &self.series {
            let mut labels = labels.clone();
            labels.insert("__name__".to_owned(), name.clone());
            recording.add(labels, samples.clone());
        }
        recording
    }

    fn format_open_metrics(&self) -> String {
        let mut text = String::new();
        for (name, labels, samples) in &self.series {
            let labels =
                Vec::from_iter(labels.iter().map(|(name, value)| format!("{name}={value:?}")))
                    .join(",");
            for Sample { millis, value } in samples {
                writeln!(text, "{name}{{{labels}}} {value} {}", millis / 1000).unwrap();
            }
        }
        text + "# EOF\n"
    }

    /// Writes it as a scenario, and returns the directory.
    fn write_scenario(&self, user: &User) -> String {
        user.write("incident/metrics/all.om", self.format_open_metrics());
        let now = get_window().end.to_rfc3339();
        let manifest =
            format!("title = 'test'\nquestion = 'What is wrong?'\nnow = '{now}'\nsince = '1h'\n");
        user.write("incident/scenario.toml", manifest)
            .parent()
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned()
    }

    /// Plans and evaluates every query, and returns the series that have an owner.
    fn evaluate_plan(&self) -> Vec<OwnedSeries> {
        let recording = self.build_recording();
        let evaluate = |query| evaluate_query(&recording, &query, &Scope::default());
        let markers = Data::Metrics(evaluate(Inventory::build_query(get_window())).into());
        let inventory = Arc::new(Inventory::new(&markers, &Data::None));
        let resolution = QueryResolution {
            step_seconds: 30,
            rate_seconds: 90,
            has_history: false,
            window: get_window(),
        };
        let mut results = Vec::new();
        for spec in
            plan_queries(&recording.catalog(&Scope::default()), &Interest::default(), &inventory)
        {
            for series in evaluate(spec.query(resolution)) {
                let last_value = series.points.last().unwrap().value;
                results.extend(spec.resolve_owner(&series.labels).map(|owner| OwnedSeries {
                    spec: spec.clone(),
                    owner,
                    last_value,
                }));
            }
        }
        results
    }
}

fn evaluate_query(recording: &Recording, query: &Query, scope: &Scope) -> Vec<Series> {
    let result = match query {
        Query::Metrics { promql, step_seconds } => {
            recording.range(promql, scope, Grid::over(get_window(), *step_seconds).unwrap())
        }
        Query::MetricsNow { promql } => recording.instant(promql, scope, get_window().end),
        other => panic!("not PromQL: {other}"),
    };
    result.unwrap_or_else(|failure| panic!("{query}: {failure}"))
}

#[derive(Debug)]
struct OwnedSeries {
    spec: MetricQuerySpec,
    owner: SeriesOwner,
    last_value: f64,
}

/// Returns the only series with this description whose owner is `name`.
#[track_caller]
fn find_series<'a>(results: &'a [OwnedSeries], description: &str, name: &str) -> &'a OwnedSeries {
    let is_match = |result: &&OwnedSeries| {
        result.spec.semantics.description.as_deref() == Some(description)
            && result.owner.entity.name == name
    };
    let matches: Vec<_> = results.iter().filter(is_match).collect();
    let summary = results
        .iter()
        .map(|result| (&result.spec.semantics.description, &result.owner.entity.name));
    assert_eq!(matches.len(), 1, "{description} of {name} in {:?}", Vec::from_iter(summary));
    matches[0]
}

#[track_caller]
fn assert_close(actual: f64, expected: f64) {
    assert!((actual - expected).abs() < 1e-6, "{actual} is not {expected}");
}
