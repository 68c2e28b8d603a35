//! Renders a [`MetricQuerySpec`] as PromQL.

use super::{Formula, MetricQuerySpec, QueryResolution, Storage, grouping::WORKLOAD_LABEL};
use crate::{
    analysis::{
        measure::Measure,
        naming::{POD_PATTERN, normalize_name},
    },
    domain::{Query, Scope},
    packs::metrics::{Aggregation, OutcomeRule},
    query::promql::{METRIC_NAME, format_label, quote, scoped},
};

/// The shortest range over which restarts and similar events are counted.
const EVENT_RANGE_SECONDS: u32 = 301;
const TOPOLOGY_RANGE_SECONDS: u32 = 1800;
/// A start time is derived from the boot time, which clock adjustments move by less than this.
const START_TIME_TOLERANCE_SECONDS: u32 = 5;

pub fn format_labels(names: &[String]) -> String {
    Vec::from_iter(names.iter().map(|name| format_label(name))).join(", ")
}

pub fn format_matcher(label: &str, operator: &str, value: &str) -> String {
    format!("{}{operator}{}", format_label(label), quote(value))
}

pub fn format_selector(metric: &str, mut matchers: Vec<String>) -> String {
    if normalize_name(metric) != metric {
        matchers.push(format_matcher(METRIC_NAME, "=", metric));
        return format!("{{{}}}", matchers.join(","));
    }
    if matchers.is_empty() {
        metric.to_owned()
    } else {
        format!("{metric}{{{}}}", matchers.join(","))
    }
}

/// Returns the alternation of the patterns that are set, which also matches a missing label.
fn join_patterns(patterns: &[&Option<String>]) -> String {
    patterns.iter().copied().flatten().map(|pattern| format!("|{pattern}")).collect()
}

fn format_failed_matcher(label: &str, rule: &OutcomeRule) -> String {
    match &rule.failed {
        Some(failed) => format_matcher(label, "=~", failed),
        None => format_matcher(label, "!~", &join_patterns(&[&rule.succeeded, &rule.refused])),
    }
}

/// The ranges of one rendering.
#[derive(Clone, Copy)]
pub(super) struct Ranges {
    pub step_seconds: u32,
    pub rate_seconds: u32,
    pub offset_seconds: u32,
}

impl Ranges {
    /// A range includes its left edge before Prometheus 3 and not since. The lengths of these two
    /// select the same samples in both.
    fn format_step(self) -> String {
        self.format_range(&format!("{}ms", u64::from(self.step_seconds) * 1000 - 1))
    }

    fn format_rate(self, min_seconds: u32) -> String {
        self.format_range(&format!("{}s", min_seconds.max(self.rate_seconds + 1)))
    }

    fn format_range(self, length: &str) -> String {
        match self.offset_seconds {
            0 => format!("[{length}]"),
            offset => format!("[{length}] offset {offset}s"),
        }
    }
}

impl MetricQuerySpec {
    pub fn query(&self, resolution: QueryResolution) -> Query {
        let QueryResolution { step_seconds, rate_seconds, .. } = resolution;
        let promql = self.render(Ranges { step_seconds, rate_seconds, offset_seconds: 0 });
        if self.is_topology() {
            Query::MetricsNow { promql }
        } else {
            Query::Metrics { promql, step_seconds: Some(step_seconds) }
        }
    }

    /// Returns the selector of all its series; for a classic histogram, of the counts.
    pub fn series(&self) -> String {
        self.select_counts(None)
    }

    pub(super) fn render(&self, ranges: Ranges) -> String {
        let all = self.series();
        let rate = |selector: &str| format!("rate({selector}{})", ranges.format_rate(0));
        let level = self.sum_replica(format!("avg_over_time({all}{})", ranges.format_step()));
        let events = format!("{all}{}", ranges.format_rate(EVENT_RANGE_SECONDS));
        let divide = |numerator: &str, aggregation: &str, denominator: &str| {
            let join = format_labels(&self.join);
            // A limit of 0 means that there is none.
            format!(
                "{numerator} / on ({join}) group_left () ({aggregation} by ({join}) ({denominator}) > 0)"
            )
        };
        // `or` counts a series once, however many of its labels match.
        let share = |matchers: Vec<String>| {
            let parts =
                matchers.into_iter().map(|matcher| rate(&self.select_counts(Some(matcher))));
            let (part, total) =
                (self.count(&Vec::from_iter(parts).join(" or ")), self.count(&rate(&all)));
            format!("({part} or 0 * {total}) / {total}")
        };
        let worst = self.get_aggregation();
        match &self.formula {
            Formula::Level => self.aggregate(worst, &level),
            Formula::Rate if self.storage == Storage::NativeHistogram => self.count(&rate(&all)),
            Formula::Rate => self.aggregate(worst, &self.sum_replica(rate(&all))),
            Formula::Increase => self.aggregate("sum", &format!("increase({events})")),
            Formula::Mean => {
                let sums = self.aggregate("sum", &rate(&self.select("_sum", None)));
                format!("{sums} / {}", self.count(&rate(&all)))
            }
            Formula::NativeMean => {
                format!("histogram_sum({}) / {}", self.aggregate("sum", &rate(&all)), self.count(&rate(&all)))
            }
            Formula::Tail => {
                let buckets = self.group_also_by("le").aggregate("sum", &rate(&self.select("", None)));
                format!("histogram_quantile(0.95, {buckets})")
            }
            Formula::FailedShare { .. } => {
                share(self.outcomes.iter().map(|(label, rule)| format_failed_matcher(label, rule)).collect())
            }
            Formula::RefusedShare { .. } => {
                let refused = self.outcomes.iter().filter_map(|(label, rule)| {
                    Some(format_matcher(label, "=~", rule.refused.as_ref()?))
                });
                share(refused.collect())
            }
            Formula::UnknownShare { label } => {
                let rule = self.outcomes.iter().find(|(known, _)| known == label);
                let known = rule.map(|(_, rule)| join_patterns(&[&rule.succeeded, &rule.refused, &rule.failed]));
                let unknown = self.select_counts(Some(format_matcher(label, "!~", &known.unwrap_or_default())));
                let part = self.group_also_by(label).count(&rate(&unknown));
                format!("{part} / ignoring ({}) group_left () {}", format_label(label), self.count(&rate(&all)))
            }
            Formula::Usage { limit } => self.aggregate("max", &divide(&level, "max", limit)),
            Formula::Taken { limit } => format!("1 - {}", self.aggregate("min", &divide(&level, "max", limit))),
            Formula::Part { of } => {
                self.aggregate("max", &divide(&self.sum_replica(rate(&all)), "sum", &rate(of)))
            }
            Formula::Busy => format!("1 - {}", self.aggregate("avg", &rate(&all))),
            Formula::Valid => format!("{} > bool time()", self.aggregate("min", &all)),
            Formula::Restarted => self.aggregate(
                "sum",
                &format!("max_over_time({events}) - min_over_time({events}) > bool {START_TIME_TOLERANCE_SECONDS}"),
            ),
            Formula::Graph | Formula::Placement => {
                let range = ranges.format_rate(TOPOLOGY_RANGE_SECONDS);
                self.aggregate("count", &format!("count_over_time({all}{range})"))
            }
        }
    }

    /// Returns the aggregation across replicas. Counts add up; otherwise the worst replica is kept.
    fn get_aggregation(&self) -> &'static str {
        match (self.aggregation, self.measure) {
            (Some(Aggregation::Max), _) => "max",
            (Some(Aggregation::Min), _) => "min",
            (Some(Aggregation::Sum), _) => "sum",
            (Some(Aggregation::Avg), _) => "avg",
            (None, Measure::Cpu | Measure::Pressure) => "max",
            _ if self.formula == Formula::Rate => "sum",
            (None, Measure::Up | Measure::Traffic | Measure::Errors) if !self.is_share() => "sum",
            (None, Measure::Up | Measure::Success | Measure::Headroom) => "min",
            _ => "max",
        }
    }

    fn select(&self, suffix: &str, matcher: Option<String>) -> String {
        let matchers = self.matchers.iter().cloned().chain(matcher).collect();
        format_selector(&format!("{}{suffix}", self.metric), matchers)
    }

    fn select_counts(&self, matcher: Option<String>) -> String {
        match self.storage {
            Storage::SumAndCount => self.select("_count", matcher),
            Storage::BucketsOnly => {
                let matchers = matcher.into_iter().chain([format_matcher("le", "=", "+Inf")]);
                self.select("", Some(Vec::from_iter(matchers).join(",")))
            }
            Storage::Scalar | Storage::NativeHistogram => self.select("", matcher),
        }
    }

    /// Sums request rates by owner.
    fn count(&self, rates: &str) -> String {
        let sum = self.aggregate("sum", rates);
        if self.storage == Storage::NativeHistogram {
            format!("histogram_count({sum})")
        } else {
            sum
        }
    }

    fn sum_replica(&self, expression: String) -> String {
        if self.sum_over.is_empty() {
            return expression;
        }
        format!("sum without ({}) ({expression})", format_labels(&self.sum_over))
    }

    fn group_also_by(&self, label: &str) -> Self {
        let mut spec = self.clone();
        spec.grouping.add([label.to_owned()]);
        spec
    }

    fn aggregate(&self, aggregation: &str, expression: &str) -> String {
        // The pattern matches no empty value, so a missing label overwrites nothing.
        let derive_workload = |inner: String, pod: &String| {
            format!(
                r#"label_replace({inner}, "{WORKLOAD_LABEL}", "$1$2$3", {}, "{POD_PATTERN}")"#,
                quote(pod)
            )
        };
        let inner =
            self.grouping.pod_labels.iter().rev().fold(expression.to_owned(), derive_workload);
        format!("{aggregation} by ({}) ({inner})", format_labels(&self.grouping.by))
    }
}

/// Returns the bytes that `term` adds to a union once a source has applied `scope` to it. A server's
/// limit on a query's length applies to that text.
pub fn measure_scoped_term(term: &str, scope: &Scope) -> usize {
    scoped(term, scope).map_or(term.len(), |text| text.len()) + " or ".len()
}
