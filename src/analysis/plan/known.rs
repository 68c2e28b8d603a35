//! Builds the specs that a pack's `[[metric]]` rule describes.

use super::{
    Catalog, Formula, Metric, MetricQuerySpec, Storage, grouping::select_labels, spec::SpecBuilder,
};
use crate::{
    analysis::{measure::Measure, naming::normalize_name},
    domain::{MetricInfo, MetricKind, Scope},
    packs::metrics::{FormulaKind, MetricRule, Priority},
};

/// Returns no spec if the catalog lacks the rule's denominator.
pub(super) fn build_specs(
    builder: &SpecBuilder<'_>,
    rule: &'static MetricRule,
    catalog: &Catalog<'_>,
) -> Vec<MetricQuerySpec> {
    let Metric { storage, info, .. } = builder.metric;
    // Remote write carries no types, so only the rule shows that a bare name is a histogram.
    let is_native = matches!(rule.formula, FormulaKind::Mean | FormulaKind::Durations)
        && storage == Storage::Scalar
        && info.kind == MetricKind::Unknown
        && !info.name.ends_with("_count")
        && !info.labels.iter().any(|label| label == "quantile");
    let storage = if is_native { Storage::NativeHistogram } else { storage };
    let builder = SpecBuilder { metric: Metric { storage, ..builder.metric }, ..*builder };
    let mut specs = match rule.formula {
        FormulaKind::Requests | FormulaKind::Durations => build_request_specs(&builder, rule),
        _ => Vec::from_iter(build_single_spec(&builder, rule, catalog)),
    };
    for spec in &mut specs {
        spec.semantics.is_known = true;
        spec.matchers.extend(rule.filter.clone());
        spec.is_filtered = rule.filter.is_some();
        let dotted = select_labels(&info.labels, &rule.by);
        // A catalog may list only some of a metric's labels.
        let is_unlisted =
            |name: &&String| !dotted.iter().any(|label| normalize_name(label) == **name);
        spec.grouping.add(rule.by.iter().filter(is_unlisted).chain(&dotted).cloned());
        if spec.formula == Formula::Level {
            spec.grouping.add(select_labels(&info.labels, &["quantile"]));
        }
    }
    specs
}

fn build_request_specs(
    builder: &SpecBuilder<'_>,
    rule: &'static MetricRule,
) -> Vec<MetricQuerySpec> {
    let ownership = rule.owner.as_ref();
    let mut specs = Vec::new();
    let is_histogram = builder.metric.storage != Storage::Scalar;
    if is_histogram || rule.formula == FormulaKind::Requests {
        specs.extend(builder.build_outcome_specs(ownership));
        specs.push(builder.build(Measure::Traffic, Formula::Rate, ownership));
    }
    if rule.formula == FormulaKind::Durations {
        specs.push(builder.build_mean(Measure::Latency, ownership));
    }
    for spec in &mut specs {
        let (quantity, min_priority) = match spec.measure {
            Measure::Errors => ("error ratio", Priority::Golden),
            Measure::Latency => ("latency", Priority::Golden),
            Measure::Traffic => ("rate", Priority::Saturation),
            _ => ("outcome ratio", Priority::Saturation),
        };
        spec.priority = rule.priority.max(min_priority);
        spec.semantics.description = Some(format!("{} {quantity}", rule.description));
        spec.semantics.fault_type =
            rule.fault_type.clone().filter(|_| spec.measure == Measure::Errors);
    }
    specs
}

fn build_single_spec(
    builder: &SpecBuilder<'_>,
    rule: &'static MetricRule,
    catalog: &Catalog<'_>,
) -> Option<MetricQuerySpec> {
    let denominator = rule
        .of
        .iter()
        .find_map(|selector| Some((selector.clone(), *catalog.get(selector.split('{').next()?)?)));
    let get_selector = || denominator.as_ref().map(|(selector, _)| selector.clone());
    let ownership = rule.owner.as_ref();
    let build = |formula| builder.build(rule.measure, formula, ownership);
    let mut spec = match rule.formula {
        FormulaKind::Level => build(Formula::Level),
        FormulaKind::Rate | FormulaKind::Requests => build(Formula::Rate),
        FormulaKind::Increase => build(Formula::Increase),
        FormulaKind::Mean | FormulaKind::Durations => builder.build_mean(rule.measure, ownership),
        FormulaKind::Usage => build(Formula::Usage { limit: get_selector()? }),
        FormulaKind::Taken => build(Formula::Taken { limit: get_selector()? }),
        FormulaKind::Part => build(Formula::Part { of: get_selector()? }),
        FormulaKind::Busy => build(Formula::Busy),
        FormulaKind::Valid => build(Formula::Valid),
        FormulaKind::Restarted => build(Formula::Restarted),
        FormulaKind::Graph => build(Formula::Graph),
        FormulaKind::Placement => build(Formula::Placement),
    };
    if let Some((_, denominator)) = denominator {
        spec.join = list_shared_labels(builder.metric.info, denominator);
        spec.join.retain(|label| !rule.sum_over.contains(label));
        if !rule.join.is_empty() {
            spec.join.retain(|label| Scope::is_environment_label(label));
        }
        spec.join.extend(rule.join.iter().chain(&rule.by).cloned());
        spec.join.sort_unstable();
        spec.join.dedup();
    }
    spec.priority = rule.priority;
    spec.sum_over.clone_from(&rule.sum_over);
    spec.aggregation = rule.aggregate;
    spec.semantics.description = Some(rule.description.clone());
    spec.semantics.fault_type.clone_from(&rule.fault_type);
    spec.semantics.min_effect = rule.min_effect.or(spec.semantics.min_effect);
    spec.semantics.threshold = rule.threshold;
    Some(spec)
}

/// Returns the labels that both metrics have, or a scrape target's if either's are unknown.
pub(super) fn list_shared_labels(first: &MetricInfo, second: &MetricInfo) -> Vec<String> {
    if first.labels.is_empty() || second.labels.is_empty() {
        return vec!["instance".to_owned(), "job".to_owned()];
    }
    first.labels.iter().filter(|label| second.labels.contains(label)).cloned().collect()
}
