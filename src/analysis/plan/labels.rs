//! Queries that learn about labels: those of a metric, and the values that a scope drops.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    MetricQuerySpec,
    grouping::{FACET_LABELS, REPLICA_LABELS, ROUTE_LABELS},
    promql::{format_matcher, format_selector},
    spec::is_outcome_label,
};
use crate::{
    analysis::naming::{
        CALL_LABELS, EXPORTED_LABELS, NAMESPACE_LABELS, NODE_LABELS, OBJECT_LABELS, PEER_LABELS,
        POD_LABELS, PORT_LABELS, SERVICE_LABELS, VOLUME_LABEL, normalize_name,
    },
    domain::{Data, MetricInfo, Query, Scope},
    packs::{get_packs, metrics::Ownership},
    query::promql::{METRIC_NAME, format_label, format_one_of},
};

/// Returns the outcome labels that packs list.
fn list_outcome_labels() -> BTreeSet<&'static str> {
    let rules = get_packs().iter().flat_map(|pack| &pack.outcome);
    rules.flat_map(|rule| &rule.labels).map(String::as_str).collect()
}

fn is_ownership_label(label: &str) -> bool {
    let has_label = |owner: &Ownership| {
        [
            &owner.labels,
            &owner.namespace_labels,
            &owner.address_labels,
            &owner.peer_namespace_labels,
        ]
        .into_iter()
        .chain(&owner.peer_labels)
        .any(|names| names.iter().any(|name| name == label))
    };
    get_packs().iter().any(|pack| {
        pack.metric_family.iter().any(|family| has_label(&family.owner))
            || pack.metric.iter().filter_map(|rule| rule.owner.as_ref()).any(has_label)
    })
}

/// Returns how much the planner needs to know which metrics have `label`, where 0 is most. Returns
/// None for a label that it does not use.
pub fn rank_label(label: &str) -> Option<u8> {
    let name = &*normalize_name(label);
    let is_in = |lists: &[&[&str]]| lists.iter().any(|list| list.contains(&name));
    let is_owner = is_in(&[
        &SERVICE_LABELS,
        &EXPORTED_LABELS,
        &OBJECT_LABELS,
        &POD_LABELS,
        &NODE_LABELS,
        &NAMESPACE_LABELS,
        &["job", "container", VOLUME_LABEL],
    ]);
    let is_call = CALL_LABELS.iter().any(|(caller, callee)| [*caller, *callee].contains(&name));
    if is_owner || Scope::is_environment_label(name) || list_outcome_labels().contains(name) {
        Some(0)
    } else if is_call || is_in(&[&PEER_LABELS, &PORT_LABELS]) || is_ownership_label(name) {
        Some(1)
    } else if is_in(&[
        &FACET_LABELS,
        &ROUTE_LABELS,
        &REPLICA_LABELS,
        &["version", "resourcequota", "exported_node"],
    ]) {
        Some(2)
    } else {
        is_outcome_label(name).then_some(3)
    }
}

/// Returns a query for sample series of those of `specs` whose label names are unknown.
pub fn build_label_query(specs: &[MetricQuerySpec]) -> Option<Query> {
    let mut names = BTreeSet::new();
    for spec in specs.iter().filter(|spec| spec.labels.is_empty()) {
        names.insert(spec.get_series_name());
        names.extend(
            spec.get_denominator()
                .and_then(|selector| selector.split('{').next())
                .map(str::to_owned),
        );
    }
    // A series of a failure may have a label that the others lack.
    let by =
        Vec::from_iter([METRIC_NAME].into_iter().chain(list_outcome_labels()).map(format_label));
    let selector = format_matcher(METRIC_NAME, "=~", &format_one_of(&names));
    (!names.is_empty()).then(|| Query::MetricsNow {
        promql: format!("topk by ({}) (3, {{{selector}}})", by.join(", ")),
    })
}

/// Adds the label names of `samples`, the answer to [`build_label_query`], to `catalog`.
pub fn add_sampled_labels(catalog: &mut [MetricInfo], samples: &Data) {
    let Data::Metrics(samples) = samples else { return };
    let mut labels_by_metric: BTreeMap<&str, BTreeSet<&String>> = BTreeMap::new();
    for labels in samples.series.iter().map(|series| &series.labels) {
        let Some(metric) = labels.get(METRIC_NAME) else { continue };
        labels_by_metric
            .entry(metric)
            .or_default()
            .extend(labels.keys().filter(|name| *name != METRIC_NAME));
    }
    for info in catalog {
        if let Some(labels) = labels_by_metric.remove(info.name.as_str()) {
            info.labels = labels.into_iter().cloned().collect();
        }
    }
}

/// Returns a query that counts the series of `metrics` outside `scope`, by label value. It must
/// be sent with no scope.
pub fn build_out_of_scope_query(metrics: &[String], scope: &Scope) -> Option<Query> {
    let mut terms = Vec::new();
    for (label, values) in scope.list_filters() {
        let pattern = format!("{}|", format_one_of(values));
        let dropped = metrics
            .iter()
            .map(|metric| format_selector(metric, vec![format_matcher(&label, "!~", &pattern)]));
        terms.push(format!(
            "count by ({}) ({})",
            format_label(&label),
            Vec::from_iter(dropped).join(" or ")
        ));
    }
    (!terms.is_empty()).then(|| Query::MetricsNow { promql: terms.join(" or ") })
}
