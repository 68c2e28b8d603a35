//! Recorded samples, held in memory.

use std::collections::{BTreeMap, BTreeSet};

use promql_parser::{
    label::{METRIC_NAME, Matcher},
    parser::VectorSelector,
};

use super::{
    Grid,
    eval::Evaluator,
    grid::timestamp,
    scope::apply_scope,
    syntax::{name_of, parse},
};
use crate::domain::{Failure, Labels, MetricInfo, MetricKind, Scope, Series, Timestamp};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sample {
    pub millis: i64,
    pub value: f64,
}

/// The series of one name. Their labels include it, and their samples are in order of time.
type Metric = BTreeMap<Labels, Vec<Sample>>;

#[derive(Debug, Default)]
pub struct Recording {
    metrics: BTreeMap<String, Metric>,
    /// Type and help, by the name of the family.
    families: BTreeMap<String, (MetricKind, String)>,
}

impl Recording {
    /// Samples may come in any order. Of two at one time, the first stands.
    pub fn add(&mut self, mut labels: Labels, mut samples: Vec<Sample>) {
        labels.retain(|_, value| !value.is_empty());
        let name = labels.get(METRIC_NAME).cloned().unwrap_or_default();
        let kept = self.metrics.entry(name).or_default().entry(labels).or_default();
        samples.splice(..0, kept.drain(..));
        samples.sort_by_key(|sample| sample.millis);
        samples.dedup_by_key(|sample| sample.millis);
        samples.shrink_to_fit();
        *kept = samples;
    }

    /// The type and help of a family, to be filled in.
    pub fn family(&mut self, name: &str) -> &mut (MetricKind, String) {
        self.families.entry(name.to_owned()).or_default()
    }

    /// The family that a metric belongs to, with its type and help.
    pub fn family_of(&self, name: &str) -> Option<(&String, &(MetricKind, String))> {
        let suffixes = ["", "_total", "_bucket", "_sum", "_count", "_info"];
        suffixes.iter().find_map(|suffix| self.families.get_key_value(name.strip_suffix(suffix)?))
    }

    /// Every series, by name and then by labels.
    pub fn series(&self) -> impl Iterator<Item = (&Labels, &Vec<Sample>)> {
        self.metrics.values().flatten()
    }

    /// What Prometheus's `query_range` would answer.
    pub fn range(&self, promql: &str, scope: &Scope, grid: Grid) -> Result<Vec<Series>, Failure> {
        let mut expr = parse(promql)?;
        apply_scope(&mut expr, scope)?;
        Evaluator::new(self).range(&expr, grid)
    }

    /// What Prometheus's `query` would answer. A bare range selector gives the raw samples.
    pub fn instant(
        &self,
        promql: &str,
        scope: &Scope,
        at: Timestamp,
    ) -> Result<Vec<Series>, Failure> {
        let mut expr = parse(promql)?;
        apply_scope(&mut expr, scope)?;
        Evaluator::new(self).instant(&expr, at)
    }

    /// Every metric that has a series in the scope, with its label names.
    pub fn catalog(&self, scope: &Scope) -> Vec<MetricInfo> {
        let describe = |(name, metric): (&String, &Metric)| {
            let in_scope = metric.keys().filter(|labels| scope.admits(labels));
            let mut labels: BTreeSet<_> = in_scope.flat_map(Labels::keys).collect();
            labels.take(&METRIC_NAME.to_owned())?;
            let (kind, help) =
                self.family_of(name).map(|(_, about)| about.clone()).unwrap_or_default();
            let labels = labels.into_iter().cloned().collect();
            Some(MetricInfo { name: name.clone(), kind, help, labels })
        };
        self.metrics.iter().filter_map(describe).collect()
    }

    /// Returns the names of the metrics that have a series of the service `name`.
    pub fn list_owned_names(&self, name: &str) -> Vec<String> {
        let selectors =
            super::build_owner_selectors(name).into_iter().flat_map(|text| super::selectors(&text));
        let series = selectors.flat_map(|selector| self.select(&selector));
        series.filter_map(|(labels, _)| labels.get(METRIC_NAME).cloned()).collect()
    }

    /// Notes for a query that found nothing.
    pub fn hints(&self, promql: &str, scope: &Scope) -> Vec<String> {
        let named = super::metric_names(promql);
        let metrics = named.iter().filter_map(|name| self.metrics.get(name));
        let series: Vec<_> = metrics.flat_map(|metric| metric.keys().cloned()).collect();
        super::empty_hints(promql, scope, &Vec::from_iter(self.metrics.keys()), &series)
    }

    /// The time of the newest sample up to `end`, unless the next was not yet overdue: data that
    /// is sampled every ten minutes is not stale after six.
    pub fn overdue_since(&self, end: Timestamp) -> Option<Timestamp> {
        let end = end.timestamp_millis();
        let latest = |samples: &Vec<Sample>| {
            let seen = &samples[..samples.partition_point(|sample| sample.millis <= end)];
            let last = seen.last()?.millis;
            let gaps = seen.array_windows().rev().take(5).map(|[a, b]| b.millis - a.millis);
            Some((last, gaps.min().unwrap_or(0)))
        };
        let all = self.series().map(|(_, samples)| samples);
        let (newest, interval) = all.filter_map(latest).max()?;
        (end - newest > 2 * interval).then(|| timestamp(newest))
    }

    pub(super) fn select(&self, selector: &VectorSelector) -> Vec<(&Labels, &[Sample])> {
        let matchers = &selector.matchers.matchers;
        let on_name = |name: &str| {
            matchers.iter().filter(|it| it.name == METRIC_NAME).all(|it| it.is_match(name))
        };
        let metrics: Vec<_> = match name_of(selector) {
            Some(name) => self.metrics.get(name).into_iter().collect(),
            None => self.metrics.iter().filter(|(name, _)| on_name(name)).map(|it| it.1).collect(),
        };
        let holds = |matcher: &Matcher, labels: &Labels| {
            matcher.is_match(labels.get(&matcher.name).map_or("", String::as_str))
        };
        let series = metrics.into_iter().flatten();
        series
            .filter(|(labels, _)| matchers.iter().all(|matcher| holds(matcher, labels)))
            .map(|(labels, samples)| (labels, samples.as_slice()))
            .collect()
    }
}
