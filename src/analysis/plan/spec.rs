//! One query to a metrics source, and what its result means.

use std::sync::{Arc, LazyLock};

use super::{
    Inventory, Metric, SeriesOwner, Storage,
    grouping::{Grouping, REPLICA_LABELS, ROUTE_LABELS, WORKLOAD_LABEL, select_labels},
    promql::format_matcher,
};
use crate::{
    analysis::{
        measure::{Measure, has_word},
        naming::{first_label, normalize_name, resolve_series_owner},
    },
    domain::{EntityId, EntityKind, FaultType, Labels, MetricKind},
    packs::metrics::{
        Aggregation, MetricFamily, OutcomeRule, OwnerKind, Ownership, Priority, find_outcome_rule,
    },
    query::promql::format_one_of,
};

/// The smallest change of a ratio of requests that matters.
const MIN_RATIO_EFFECT: f64 = 0.01;
const MIN_OUTCOME_MIX_EFFECT: f64 = 0.05;
const MIN_LATENCY_EFFECT_SECONDS: f64 = 0.005;

#[derive(Debug, Clone, PartialEq)]
pub enum Formula {
    /// A gauge, at its worst replica.
    Level,
    Rate,
    Increase,
    /// `_sum` over `_count`: far cheaper than a quantile, and a caller's mean holds its callees'.
    Mean,
    NativeMean,
    /// The 95th percentile of a histogram that has only buckets.
    Tail,
    /// The ratio of requests that any outcome label marks as failed; 0 if none does. `status` is
    /// the first such label.
    FailedShare {
        status: String,
    },
    /// The ratio of requests answered with a 4xx or its gRPC equivalent.
    RefusedShare {
        status: String,
    },
    /// The ratio of requests with each value of `label` whose meaning no pack knows.
    UnknownShare {
        label: String,
    },
    /// The rate of one counter divided by that of another.
    Part {
        of: String,
    },
    /// The amount used divided by its limit, at the worst replica.
    Usage {
        limit: String,
    },
    /// The same, computed from the amount left.
    Taken {
        limit: String,
    },
    /// The fraction of time not idle.
    Busy,
    /// 1 until the timestamp that the gauge holds, such as a certificate's expiry.
    Valid,
    /// The number of processes whose start time changed recently.
    Restarted,
    /// Who calls whom.
    Graph,
    /// Which workload runs on which node.
    Placement,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct MetricSemantics {
    /// A noun phrase for the query's result, such as "open file descriptors".
    pub description: Option<String>,
    /// What a change in the measure's bad direction indicates in the owner. None for a symptom.
    pub fault_type: Option<FaultType>,
    /// The smallest change that matters, in the result's unit.
    pub min_effect: Option<f64>,
    /// The value past which, in the measure's bad direction, the state is bad with no baseline.
    pub threshold: Option<f64>,
    /// Whether it comes from a pack and not from the words of the name.
    pub is_known: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct MetricQuerySpec {
    /// A classic histogram's name has no suffix.
    pub metric: String,
    pub measure: Measure,
    pub formula: Formula,
    pub semantics: MetricSemantics,
    pub priority: Priority,
    /// The label that splits an owner's series by route or replica.
    pub detail: Option<String>,
    pub(super) storage: Storage,
    pub(super) matchers: Vec<String>,
    /// The metric's label names.
    pub(super) labels: Vec<String>,
    pub(super) grouping: Grouping,
    /// The labels that match a series with its denominator.
    pub(super) join: Vec<String>,
    pub(super) sum_over: Vec<String>,
    /// Whether a pack's filter selects only some of the metric's series.
    pub(super) is_filtered: bool,
    pub(super) aggregation: Option<Aggregation>,
    pub(super) outcomes: Vec<(String, &'static OutcomeRule)>,
    ownership: &'static Ownership,
    inventory: Arc<Inventory>,
}

/// Creates the specs of one metric.
pub(super) struct SpecBuilder<'a> {
    pub metric: Metric<'a>,
    pub family: Option<&'static MetricFamily>,
    pub inventory: &'a Arc<Inventory>,
}

impl SpecBuilder<'_> {
    /// `ownership` replaces the family's.
    pub fn build(
        &self,
        measure: Measure,
        formula: Formula,
        ownership: Option<&'static Ownership>,
    ) -> MetricQuerySpec {
        static DEFAULT_OWNERSHIP: LazyLock<Ownership> = LazyLock::new(Ownership::default);
        let Metric { name, storage, info } = self.metric;
        let ownership =
            ownership.or(self.family.map(|family| &family.owner)).unwrap_or(&DEFAULT_OWNERSHIP);
        // An export may keep a counter's name for a value that is already its rate.
        let is_gauge = info.kind == MetricKind::Gauge && storage == Storage::Scalar;
        let formula = if is_gauge && formula == Formula::Rate { Formula::Level } else { formula };
        let mut matchers = Vec::new();
        let exporter_jobs = &self.inventory.exporter_jobs;
        if ownership.kind == OwnerKind::Process && !exporter_jobs.is_empty() {
            matchers.push(format_matcher("job", "!~", &format_one_of(exporter_jobs)));
        }
        // cAdvisor also reports the sandbox as `POD`, and the whole pod with no `container`.
        if name.starts_with("container_") && info.labels.iter().any(|label| label == "container") {
            matchers.push(format_matcher("container", "!~", "POD|"));
        }
        MetricQuerySpec {
            metric: name.to_owned(),
            measure,
            formula,
            semantics: MetricSemantics::default(),
            priority: Priority::Background,
            detail: None,
            storage,
            matchers,
            labels: info.labels.clone(),
            grouping: Grouping::new(&info.labels, ownership),
            join: Vec::new(),
            sum_over: Vec::new(),
            is_filtered: false,
            aggregation: None,
            outcomes: Vec::new(),
            ownership,
            inventory: Arc::clone(self.inventory),
        }
    }

    /// Returns the specs for the outcomes of a request counter: its error ratio, and the ratios of
    /// the outcomes that no pack knows.
    pub fn build_outcome_specs(
        &self,
        ownership: Option<&'static Ownership>,
    ) -> Vec<MetricQuerySpec> {
        let name = normalize_name(self.metric.name);
        let (mut outcomes, mut unknown_labels) = (Vec::new(), Vec::new());
        for label in &self.metric.info.labels {
            match find_outcome_rule(&name, &normalize_name(label)) {
                Some(rule) => outcomes.push((label.clone(), rule)),
                None if is_outcome_label(label) => unknown_labels.push(label.clone()),
                None => {}
            }
        }
        if outcomes.iter().any(|(_, rule)| !rule.fallback) {
            outcomes.retain(|(_, rule)| !rule.fallback);
        }
        if !outcomes.is_empty() {
            let is_open = |rule: &OutcomeRule| rule.failed.is_some() && rule.succeeded.is_some();
            let open = outcomes.iter().filter(|(_, rule)| is_open(rule));
            unknown_labels = open.map(|(label, _)| label.clone()).collect();
        }
        let failed = outcomes.first().map(|(status, _)| {
            (Measure::Errors, Formula::FailedShare { status: status.clone() }, MIN_RATIO_EFFECT)
        });
        let unknown = unknown_labels
            .into_iter()
            .take(2)
            .map(|label| (Measure::Other, Formula::UnknownShare { label }, MIN_OUTCOME_MIX_EFFECT));
        let build = |(measure, formula, min_effect)| {
            let mut spec = self.build(measure, formula, ownership);
            spec.outcomes.clone_from(&outcomes);
            spec.semantics.min_effect = Some(min_effect);
            spec
        };
        failed.into_iter().chain(unknown).map(build).collect()
    }

    /// Returns the spec for the typical value of a histogram or summary.
    pub fn build_mean(
        &self,
        measure: Measure,
        ownership: Option<&'static Ownership>,
    ) -> MetricQuerySpec {
        let formula = match self.metric.storage {
            Storage::NativeHistogram => Formula::NativeMean,
            Storage::BucketsOnly => Formula::Tail,
            Storage::SumAndCount => Formula::Mean,
            Storage::Scalar => Formula::Level,
        };
        let mut spec = self.build(measure, formula, ownership);
        let units_per_second = [("seconds", 1.0), ("milliseconds ms", 1e3)]
            .into_iter()
            .find(|(unit, _)| measure == Measure::Latency && has_word(&spec.metric, unit));
        spec.semantics.min_effect =
            units_per_second.map(|(_, scale)| MIN_LATENCY_EFFECT_SECONDS * scale);
        spec
    }
}

/// Whether the name of `label` suggests that it holds a request's result.
pub fn is_outcome_label(label: &str) -> bool {
    has_word(
        label,
        "status code result outcome error err success succeeded ok failed verdict disposition rc",
    )
}

impl MetricQuerySpec {
    /// Returns the owner of one series of the result, or None if it measures only an exporter.
    pub fn resolve_owner(&self, labels: &Labels) -> Option<SeriesOwner> {
        if self.ownership.kind == OwnerKind::Process && self.inventory.is_exporter_target(labels) {
            return None;
        }
        let mut owner = resolve_series_owner(labels, self.ownership)?;
        self.inventory.complete_entity(&mut owner.entity, labels);
        if self.formula == Formula::Placement {
            let node = first_label(labels, &["exported_node", "node"])?;
            owner.peer = Some(EntityId::new(EntityKind::Node, node));
        }
        Some(owner)
    }

    /// Whether its values are shares of a whole.
    pub fn is_share(&self) -> bool {
        use Formula::*;
        matches!(
            self.formula,
            FailedShare { .. }
                | RefusedShare { .. }
                | UnknownShare { .. }
                | Part { .. }
                | Usage { .. }
                | Taken { .. }
                | Busy
        ) || self.measure == Measure::Success
            || (self.formula == Level && has_word(&self.metric, "percent* pct ratio util utili*"))
    }

    /// Whether its result is topology, read at one instant.
    pub fn is_topology(&self) -> bool {
        matches!(self.formula, Formula::Graph | Formula::Placement)
    }

    /// Whether it needs two samples of a counter in each range.
    pub fn is_rate(&self) -> bool {
        use Formula::*;
        !matches!(
            self.formula,
            Level | Usage { .. } | Taken { .. } | Valid | Restarted | Graph | Placement
        )
    }

    /// Whether its result is empty when no series of the metric has certain label values.
    pub fn is_selective(&self) -> bool {
        self.is_filtered
            || self.ownership.kind == OwnerKind::Process
            || matches!(self.formula, Formula::UnknownShare { .. } | Formula::Part { .. })
    }

    /// Returns the name of its series; for a classic histogram, of the counts.
    pub fn get_series_name(&self) -> String {
        let suffix = if self.storage == Storage::SumAndCount { "_count" } else { "" };
        format!("{}{suffix}", self.metric)
    }

    pub(super) fn get_denominator(&self) -> Option<&str> {
        match &self.formula {
            Formula::Usage { limit: selector }
            | Formula::Taken { limit: selector }
            | Formula::Part { of: selector } => Some(selector),
            _ => None,
        }
    }

    /// For an error ratio, returns the spec for the ratio of refused requests.
    pub fn refusals(&self) -> Option<Self> {
        let Formula::FailedShare { .. } = self.formula else { return None };
        let (status, _) = self.outcomes.iter().find(|(_, rule)| rule.refused.is_some())?;
        let mut spec =
            Self { formula: Formula::RefusedShare { status: status.clone() }, ..self.clone() };
        spec.semantics.description = (self.semantics.description.as_ref())
            .map(|description| description.replace("error ratio", "rejection ratio"));
        spec.semantics.fault_type = None;
        spec.semantics.threshold = None;
        Some(spec)
    }

    /// Returns this spec split by replica, and split by route.
    pub fn split_by_details(&self) -> Vec<Self> {
        let routes = [&ROUTE_LABELS[..], &["version"]].concat();
        let details = [&REPLICA_LABELS[..], &routes].into_iter().filter_map(|names| {
            select_labels(&self.labels, names)
                .into_iter()
                .find(|label| !self.grouping.by.contains(label))
        });
        let split = |detail: String| {
            let mut spec = Self { detail: Some(detail.clone()), ..self.clone() };
            spec.grouping.add([detail]);
            spec
        };
        details.map(split).collect()
    }

    /// Returns this spec restricted to the label values of the result series in `selected`.
    pub fn restrict_to(mut self, selected: &[&Labels]) -> Self {
        for name in &self.grouping.by {
            let values: Option<Vec<_>> = selected.iter().map(|labels| labels.get(name)).collect();
            let Some(mut values) = values else { continue };
            values.sort_unstable();
            values.dedup();
            self.matchers.extend(match (&self.grouping.pod_labels[..], &values[..]) {
                ([pod], _) if name == WORKLOAD_LABEL => {
                    Some(format_matcher(pod, "=~", &format!("({})(-.+)?", format_one_of(values))))
                }
                ([_, ..], _) if name == WORKLOAD_LABEL => None,
                (_, [value]) => Some(format_matcher(name, "=", value)),
                _ => Some(format_matcher(name, "=~", &format_one_of(values))),
            });
        }
        self
    }

    /// Returns the specs for one series of the result alone, split by replica and by route.
    pub fn closer(&self, series: &Labels) -> Vec<Self> {
        self.clone().restrict_to(&[series]).split_by_details()
    }
}
