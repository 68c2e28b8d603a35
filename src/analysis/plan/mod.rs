//! Plans the queries for a metrics source from its catalog.

mod grouping;
mod inferred;
mod inventory;
mod known;
mod labels;
mod promql;
mod resolution;
mod screen;
mod spec;

use std::{collections::BTreeMap, sync::Arc};

pub use grouping::FACET_LABELS;
pub use inventory::Inventory;
pub use labels::{add_sampled_labels, build_label_query, build_out_of_scope_query, rank_label};
pub use resolution::{QueryResolution, build_interval_queries, find_rate_seconds};
pub use screen::{Screen, ScreenedChanges};
pub use spec::{Formula, MetricQuerySpec, MetricSemantics};

pub use super::naming::SeriesOwner;
use super::{
    measure::{Measure, has_word},
    naming::{mentions, normalize_name},
};
use crate::{
    domain::{MetricInfo, MetricKind},
    packs::metrics::{Priority, UnlistedPolicy, find_metric_family, find_metric_rules},
};

pub const NODE_CONDITION: &str = "kube_node_status_condition";

pub fn is_grpc(metric: &str, label: &str) -> bool {
    has_word(metric, "grpc") || has_word(label, "grpc")
}

/// Returns the gauge of desired replicas for a gauge of ready replicas.
pub fn wanted_by(metric: &str) -> Option<&'static str> {
    match metric {
        "kube_deployment_status_replicas_available" => Some("kube_deployment_spec_replicas"),
        "kube_statefulset_status_replicas_ready" => Some("kube_statefulset_replicas"),
        _ => None,
    }
}

/// Whether a namespace scope keeps all series of `metric`.
pub fn is_shared_metric(metric: &str) -> bool {
    find_metric_family(&normalize_name(metric)).is_some_and(|family| family.shared)
}

/// What raises a metric above the priority that its name gives it.
#[derive(Debug, Default)]
pub struct Interest {
    /// The expressions of the firing alerts, and the question.
    pub texts: Vec<String>,
    /// Metrics to read whatever the budget.
    pub required: Vec<String>,
}

impl Interest {
    fn mentions(&self, stem: &str) -> bool {
        let is_mentioned = |text: &String| {
            text.contains(stem)
                && ["", "_bucket", "_sum", "_count"]
                    .iter()
                    .any(|suffix| mentions(text, &format!("{stem}{suffix}")))
        };
        self.requires(stem) || self.texts.iter().any(is_mentioned)
    }

    pub fn requires(&self, metric: &str) -> bool {
        let stem = strip_histogram_suffix(metric);
        self.required.iter().any(|required| strip_histogram_suffix(required) == stem)
    }
}

/// Returns a histogram's or summary's name without `_bucket`, `_sum` or `_count`.
fn strip_histogram_suffix(name: &str) -> &str {
    ["_bucket", "_sum", "_count"]
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(name)
}

/// How a metric is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Storage {
    Scalar,
    /// A classic histogram or a summary.
    SumAndCount,
    BucketsOnly,
    NativeHistogram,
}

/// One metric, with the series names of a histogram folded into one.
#[derive(Debug, Clone, Copy)]
struct Metric<'a> {
    name: &'a str,
    storage: Storage,
    /// The entry that holds its type and label names.
    info: &'a MetricInfo,
}

type Catalog<'a> = BTreeMap<&'a str, &'a MetricInfo>;

/// Returns None for an entry that another entry of the same histogram represents.
fn classify_entry<'a>(info: &'a MetricInfo, catalog: &Catalog<'a>) -> Option<Metric<'a>> {
    let (name, stem) = (info.name.as_str(), strip_histogram_suffix(&info.name));
    let has_suffix = |suffix: &str| catalog.contains_key(format!("{stem}{suffix}").as_str());
    if has_suffix("_sum") && has_suffix("_count") {
        let metric = Metric { name: stem, storage: Storage::SumAndCount, info };
        return name.ends_with("_count").then_some(metric);
    }
    let storage = match info.kind {
        _ if name.ends_with("_bucket") => Storage::BucketsOnly,
        MetricKind::Histogram if name == stem => Storage::NativeHistogram,
        _ => Storage::Scalar,
    };
    Some(Metric { name, storage, info })
}

/// Returns every query worth sending, in descending order of value.
pub fn plan_queries(
    catalog: &[MetricInfo],
    interest: &Interest,
    inventory: &Arc<Inventory>,
) -> Vec<MetricQuerySpec> {
    let catalog: Catalog<'_> = catalog.iter().map(|info| (info.name.as_str(), info)).collect();
    let limits = inferred::index_limits(&catalog);
    let mut ranked = Vec::new();
    let mut counts: BTreeMap<(Priority, bool, Measure), usize> = BTreeMap::new();
    for metric in catalog.values().filter_map(|info| classify_entry(info, &catalog)) {
        let stem = match metric.storage {
            Storage::BucketsOnly => strip_histogram_suffix(metric.name),
            _ => metric.name,
        };
        let normalized = normalize_name(stem);
        let family = find_metric_family(&normalized);
        let policy = family.map(|family| family.unlisted).unwrap_or_default();
        let is_mentioned = interest.mentions(stem);
        let builder = spec::SpecBuilder { metric, family, inventory };
        let rules = find_metric_rules(&normalized);
        let mut specs: Vec<_> =
            rules.iter().flat_map(|rule| known::build_specs(&builder, rule, &catalog)).collect();
        let is_ignored = policy == UnlistedPolicy::Ignore || inferred::is_metadata(stem);
        if specs.is_empty() && (is_mentioned || !is_ignored) {
            specs = inferred::build_specs(&builder, &catalog, &limits);
            if policy != UnlistedPolicy::Infer {
                specs.iter_mut().for_each(|spec| spec.priority = Priority::Background);
            }
        }
        for mut spec in specs {
            if is_mentioned {
                spec.priority = Priority::Golden;
            }
            // Round robin keeps many metrics of one measure from displacing the other measures.
            let is_inferred = !spec.semantics.is_known;
            let round = counts.entry((spec.priority, is_inferred, spec.measure)).or_default();
            *round += if spec.measure == Measure::Other { 4 } else { 1 };
            let relevance = (!interest.requires(stem), !is_mentioned);
            let urgency = (spec.priority, !spec.needs_direct_query());
            ranked.push(((relevance, urgency, *round, is_inferred, spec.measure), spec));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, spec)| spec).collect()
}
