//! Screening: a few coarse queries that find which metrics, routes and replicas changed.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Formula, MetricQuerySpec, QueryResolution, Storage,
    promql::{Ranges, format_labels, format_matcher, measure_scoped_term},
};
use crate::{
    analysis::measure::Measure,
    domain::{Data, Labels, Query, Scope, Series, Window},
    packs::metrics::Priority,
    query::{
        MAX_QUERY_BYTES,
        promql::{METRIC_NAME, format_one_of},
    },
};

/// Labels that identify a replica. They change on every rollout, so screening aggregates them.
const REPLICA_IDENTITY_LABELS: &str =
    "instance, pod, node, id, name, uid, image, exported_instance, exported_pod, k8s_pod_name";
/// The window is cut into this many steps. Each of the later half is compared with the step half a
/// window before it.
const STEP_COUNT: u32 = 8;
/// The smallest factor of change that a screen reports.
const MIN_CHANGE_FACTOR: f64 = 1.3;
/// Added to both values, so that a change from 0 has a finite factor.
const EPSILON: f64 = 0.001;
/// The number of series reported for each metric at each step.
const SERIES_PER_METRIC: usize = 3;
/// A query holds each pattern three times, and six under a namespace scope.
const MAX_PATTERN_BYTES: usize = MAX_QUERY_BYTES / 9;
/// Patterns are shortened to prefixes until they fit this many queries.
const TARGET_QUERY_COUNT: usize = 2;
/// Bounds the time that one query takes.
const MAX_NAMES_PER_QUERY: usize = 4000;
const COUNTER_SUFFIXES: [&str; 3] = ["_total", "_sum", "_count"];

/// A route or replica is reported when its value is this many times its owner's.
const MIN_OUTLIER_FACTOR: f64 = 2.0;
const MIN_OUTLIER_ERROR_RATIO: f64 = 0.1;
const MIN_OUTLIER_SLOWDOWN: f64 = 3.0;
const MAX_OUTLIER_COUNT: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SeriesType {
    Gauge,
    Counter,
}

impl SeriesType {
    const ALL: [Self; 2] = [Self::Gauge, Self::Counter];

    /// Returns the label that holds a metric's name, which functions drop from `__name__`.
    fn get_name_label(self) -> &'static str {
        match self {
            Self::Gauge => "screened_gauge",
            Self::Counter => "screened_counter",
        }
    }

    /// Whether the suffix of `name` shows this type, which a prefix pattern relies on.
    fn is_implied_by(self, name: &str) -> bool {
        COUNTER_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) == (self == Self::Counter)
    }
}

/// One screening request.
#[derive(Debug, Clone, PartialEq)]
pub struct Screen {
    pub query: Query,
    pub window: Window,
    /// The series names that it screens.
    names: BTreeSet<(String, SeriesType)>,
}

/// A series that changed.
#[derive(Debug, Clone, PartialEq)]
pub struct ScreenedChange {
    pub labels: Labels,
    /// At least 1, for a rise and for a fall.
    pub factor: f64,
}

/// The changes that screens found, by series name.
#[derive(Debug, Default)]
pub struct ScreenedChanges(BTreeMap<String, Vec<ScreenedChange>>);

impl ScreenedChanges {
    /// Adds the answer to `screen`.
    pub fn add(&mut self, screen: &Screen, data: &Data) {
        let Data::Metrics(data) = data else { return };
        for series in &data.series {
            for series_type in SeriesType::ALL {
                let mut labels = series.labels.clone();
                let Some(name) = labels.remove(series_type.get_name_label()) else { continue };
                // A prefix pattern also matches names that were not asked for.
                if screen.names.contains(&(name.clone(), series_type)) {
                    let factor = find_max_value(series).exp();
                    self.0.entry(name).or_default().push(ScreenedChange { labels, factor });
                }
            }
        }
    }

    pub fn list(&self, spec: &MetricQuerySpec) -> Vec<&ScreenedChange> {
        let names = spec.list_screened_names();
        names.iter().filter_map(|(name, _)| self.0.get(name)).flatten().collect()
    }

    /// Returns the largest factor by which a series of `spec` changed, or 1.
    pub fn get_max_factor(&self, spec: &MetricQuerySpec) -> f64 {
        self.list(spec).iter().map(|change| change.factor).fold(1.0, f64::max)
    }
}

fn find_max_value(series: &Series) -> f64 {
    series.points.iter().map(|point| point.value).fold(0.0, f64::max)
}

/// Returns the ranges of a screening query, and the part of the window in which it is evaluated.
fn compute_screen_ranges(resolution: QueryResolution) -> (Ranges, Window) {
    let length = u32::try_from(resolution.window.length().num_seconds()).unwrap_or(u32::MAX);
    let step_seconds = (length / STEP_COUNT).max(1);
    let ranges = Ranges {
        step_seconds,
        rate_seconds: step_seconds.max(resolution.rate_seconds),
        offset_seconds: step_seconds * STEP_COUNT / 2,
    };
    let evaluated = chrono::TimeDelta::seconds((step_seconds * (STEP_COUNT / 2 - 1)).into());
    (ranges, Window::ending(resolution.window.end, evaluated))
}

/// An alternation of name patterns, and the names that it stands for.
#[derive(Default)]
struct NameGroup<'a> {
    patterns: Vec<String>,
    names: Vec<&'a str>,
}

impl NameGroup<'_> {
    fn count_bytes(&self) -> usize {
        self.patterns.iter().map(|pattern| pattern.len() + 1).sum()
    }
}

/// Replaces the names that share their first `word_count` words with one prefix pattern.
fn compress_names<'a>(
    names: &[&'a str],
    word_count: usize,
    series_type: SeriesType,
) -> Vec<NameGroup<'a>> {
    let mut names_by_prefix: BTreeMap<(&str, bool), Vec<&str>> = BTreeMap::new();
    for name in names {
        let separator = name.match_indices(['_', '.']).nth(word_count - 1);
        let key = match separator.filter(|_| series_type.is_implied_by(name)) {
            Some((index, _)) => (&name[..=index], true),
            None => (*name, false),
        };
        names_by_prefix.entry(key).or_default().push(name);
    }
    let tail = match series_type {
        SeriesType::Gauge => ".*",
        SeriesType::Counter => ".*(total|sum|count)",
    };
    let create_group = |((prefix, _), names): ((&str, bool), Vec<&'a str>)| {
        let pattern = match names[..] {
            [name] => format_one_of([name]),
            _ => format!("{}{tail}", format_one_of([prefix])),
        };
        NameGroup { patterns: vec![pattern], names }
    };
    names_by_prefix.into_iter().map(create_group).collect()
}

/// Packs `names` into as few groups as fit one query each.
fn group_names<'a>(names: &[&'a str], series_type: SeriesType) -> Vec<NameGroup<'a>> {
    let mut parts = Vec::new();
    for word_count in [usize::MAX, 4, 3, 2, 1] {
        parts = compress_names(names, word_count, series_type);
        if parts.iter().map(NameGroup::count_bytes).sum::<usize>()
            <= TARGET_QUERY_COUNT * MAX_PATTERN_BYTES
        {
            break;
        }
    }
    let mut groups: Vec<NameGroup<'_>> = Vec::new();
    for part in parts {
        let has_room = |group: &&mut NameGroup<'_>| {
            group.count_bytes() + part.count_bytes() <= MAX_PATTERN_BYTES
                && group.names.len() + part.names.len() <= MAX_NAMES_PER_QUERY
        };
        match groups.last_mut().filter(has_room) {
            Some(group) => {
                group.patterns.extend(part.patterns);
                group.names.extend(part.names);
            }
            None => groups.push(part),
        }
    }
    groups
}

/// Renders the absolute logarithm of each series' change, for the series that changed most.
fn render_change(group: &NameGroup<'_>, series_type: SeriesType, ranges: Ranges) -> String {
    let mut matchers = vec![format_matcher(METRIC_NAME, "=~", &group.patterns.join("|"))];
    if series_type == SeriesType::Gauge && group.patterns.len() < group.names.len() {
        matchers.push(format_matcher(METRIC_NAME, "!~", ".+_(bucket|total|sum|count)"));
    }
    let name_label = series_type.get_name_label();
    let render_value = |offset: &str| {
        let select = |offset: &str| {
            let matchers = matchers.join(",");
            format!(
                r#"label_replace({{{matchers}}}{offset}, "{name_label}", "$1", "{METRIC_NAME}", "(.+)")"#
            )
        };
        match series_type {
            SeriesType::Gauge => {
                format!("max without ({REPLICA_IDENTITY_LABELS}) ({})", select(offset))
            }
            SeriesType::Counter => {
                let (range, step) = (ranges.rate_seconds, (ranges.rate_seconds / 5).max(1));
                format!(
                    "sum without ({REPLICA_IDENTITY_LABELS}) (rate({}[{range}s:{step}s]{offset}))",
                    select("")
                )
            }
        }
    };
    let (recent, earlier) =
        (render_value(""), render_value(&format!(" offset {}s", ranges.offset_seconds)));
    format!(
        "topk by ({name_label}) ({SERIES_PER_METRIC}, abs(ln((abs({recent}) + {EPSILON}) / (abs({earlier} or 0 * {recent}) + {EPSILON}))) > {:.2})",
        MIN_CHANGE_FACTOR.ln()
    )
}

impl Screen {
    /// Returns the requests that screen the metrics of `specs`.
    pub fn plan<'a>(
        specs: impl IntoIterator<Item = &'a MetricQuerySpec>,
        resolution: QueryResolution,
        scope: &Scope,
    ) -> Vec<Self> {
        let names: BTreeSet<_> =
            specs.into_iter().flat_map(MetricQuerySpec::list_screened_names).collect();
        let (ranges, window) = compute_screen_ranges(resolution);
        let (mut screens, mut last_bytes) = (Vec::<Self>::new(), 0);
        // The selector of gauges by prefix excludes counters' suffixes, so a gauge with one goes apart.
        let classes =
            [(SeriesType::Counter, false), (SeriesType::Gauge, false), (SeriesType::Gauge, true)];
        for (series_type, is_apart) in classes {
            let of_type = names.iter().filter(|(name, other)| {
                *other == series_type
                    && is_apart == (*other == SeriesType::Gauge && !other.is_implied_by(name))
            });
            for group in
                group_names(&Vec::from_iter(of_type.map(|(name, _)| name.as_str())), series_type)
            {
                let term = render_change(&group, series_type, ranges);
                let names = group.names.iter().map(|name| ((*name).to_owned(), series_type));
                let term_bytes = measure_scoped_term(&term, scope);
                match screens.last_mut() {
                    Some(Self {
                        query: Query::Metrics { promql, .. }, names: screened, ..
                    }) if last_bytes + term_bytes <= MAX_QUERY_BYTES
                        && screened.len() + group.names.len() <= MAX_NAMES_PER_QUERY =>
                    {
                        *promql = format!("{promql} or {term}");
                        screened.extend(names);
                        last_bytes += term_bytes;
                    }
                    _ => {
                        last_bytes = term_bytes;
                        screens.push(Self {
                            query: Query::Metrics {
                                promql: term,
                                step_seconds: Some(ranges.step_seconds),
                            },
                            window,
                            names: names.collect(),
                        });
                    }
                }
            }
        }
        screens
    }

    pub fn covers(&self, spec: &MetricQuerySpec) -> bool {
        spec.list_screened_names().iter().any(|name| self.names.contains(name))
    }
}

impl MetricQuerySpec {
    /// Returns the series names in which a change shows that this spec is worth its query.
    fn list_screened_names(&self) -> Vec<(String, SeriesType)> {
        let series_type = if self.is_rate() { SeriesType::Counter } else { SeriesType::Gauge };
        let suffixes: &[&str] = match (&self.formula, self.storage) {
            (Formula::Mean, _) => &["_sum"],
            (_, Storage::SumAndCount) => &["_count"],
            (_, Storage::Scalar) if !self.is_topology() => &[""],
            _ => &[],
        };
        suffixes.iter().map(|suffix| (format!("{}{suffix}", self.metric), series_type)).collect()
    }

    /// Whether a screen can stand in for its query. It cannot for topology, for a native histogram
    /// or for a histogram that has only buckets.
    pub fn is_screenable(&self) -> bool {
        !self.list_screened_names().is_empty()
    }

    /// Whether a steady value can be bad, so that a screen that finds no change does not clear it.
    pub fn needs_direct_query(&self) -> bool {
        match self.priority {
            Priority::Golden => true,
            Priority::Saturation => self.semantics.threshold.is_some(),
            Priority::Background => false,
        }
    }

    /// For an error ratio or a latency that is split by a detail, returns the request that finds
    /// the routes or replicas that became much worse than their owner as a whole.
    pub fn plan_outlier_screen(
        &self,
        whole: &Self,
        resolution: QueryResolution,
    ) -> (Query, Window) {
        let (ranges, window) = compute_screen_ranges(resolution);
        let recent = Ranges { offset_seconds: 0, ..ranges };
        let outliers = format!(
            "({}) > on ({}) group_left () {MIN_OUTLIER_FACTOR} * ({})",
            self.render(recent),
            format_labels(&whole.grouping.by),
            whole.render(recent)
        );
        let earlier = self.render(ranges);
        let changed = match self.measure {
            Measure::Latency => format!("({outliers}) > {MIN_OUTLIER_SLOWDOWN} * ({earlier})"),
            _ => format!(
                "({outliers}) > {MIN_OUTLIER_ERROR_RATIO} unless ({earlier}) > {MIN_OUTLIER_ERROR_RATIO}"
            ),
        };
        let promql = format!("topk({MAX_OUTLIER_COUNT}, {changed})");
        (Query::Metrics { promql, step_seconds: Some(ranges.step_seconds) }, window)
    }

    /// Returns this spec restricted to the worst series of an outlier screen's answer, if it has any.
    pub fn restrict_to_outliers(self, answer: &Data) -> Option<Self> {
        let Data::Metrics(data) = answer else { return None };
        let min_value = self.semantics.min_effect.unwrap_or(0.0);
        let mut outliers: Vec<_> =
            data.series.iter().filter(|series| find_max_value(series) > min_value).collect();
        outliers.sort_by(|a, b| find_max_value(b).total_cmp(&find_max_value(a)));
        let selected: Vec<_> =
            outliers.iter().take(MAX_OUTLIER_COUNT).map(|series| &series.labels).collect();
        (!selected.is_empty()).then(|| self.restrict_to(&selected))
    }
}
