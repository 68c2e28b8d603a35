//! Builds specs for a metric that no pack lists, from its type and the words of its name.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Catalog, Formula, Metric, MetricQuerySpec, Storage,
    grouping::{FACET_LABELS, select_labels},
    known::list_shared_labels,
    spec::SpecBuilder,
};
use crate::{
    analysis::{
        measure::{Measure, has_word},
        naming::words,
    },
    domain::{FaultType, MetricInfo, MetricKind},
    packs::metrics::Priority,
};

const LIMIT_WORDS: &str = "max maximum limit capacity size quota";
const USED_WORDS: &str =
    "in use inuse used usage active open current busy depth length connections";
const REQUEST_WORDS: &str = "http https grpc rpc api request* req reqs calls server client service";
/// The first entry with a word in the name gives the fault type of a resource metric.
const FAULT_TYPE_WORDS: [(&str, &str); 11] = [
    ("network.packet_loss", "retrans* packetloss"),
    ("resource.file_descriptors", "fd fds descriptor*"),
    ("resource.disk_io", "io ios iops iowait await svctm blkio"),
    ("resource.cpu", "cpu*"),
    ("resource.memory_growth", "mem memory heap rss swap"),
    ("database.lock_contention", "lock locks deadlock*"),
    ("database.replication_lag", "replication"),
    ("resource.pool_exhausted", "pool"),
    ("load.queue_backlog", "backlog lag queue queued"),
    ("resource.disk_full", "space inodes fs filesystem"),
    ("resource.disk_io", "disk"),
];
const LIMIT_USAGE_THRESHOLD: f64 = 0.95;
const MIN_LIMIT_USAGE_EFFECT: f64 = 0.1;

/// Limit gauges, by the words that they share with the gauge that they limit.
pub(super) type Limits<'a> = BTreeMap<BTreeSet<String>, &'a MetricInfo>;

pub(super) fn index_limits<'a>(catalog: &Catalog<'a>) -> Limits<'a> {
    let is_limit = |info: &&&MetricInfo| {
        has_word(&info.name, LIMIT_WORDS) && Measure::of(&info.name) != Measure::Latency
    };
    catalog.values().filter(is_limit).map(|info| (list_quantity_words(&info.name), *info)).collect()
}

/// Returns `db` and `pool` for both `db_pool_in_use` and `db_pool_max`.
fn list_quantity_words(name: &str) -> BTreeSet<String> {
    let is_qualifier = |word: &String| {
        LIMIT_WORDS.split(' ').chain(USED_WORDS.split(' ')).any(|qualifier| qualifier == word)
    };
    words(name).into_iter().filter(|word| !is_qualifier(word)).collect()
}

/// Whether `name` holds a timestamp or build information, and no measurement.
pub(super) fn is_metadata(name: &str) -> bool {
    name.ends_with("_created")
        || name.ends_with("_time_seconds") && has_word(name, "start boot last")
        || has_word(name, "info timestamp uptime version expiry")
}

pub(super) fn build_specs(
    builder: &SpecBuilder<'_>,
    catalog: &Catalog<'_>,
    limits: &Limits<'_>,
) -> Vec<MetricQuerySpec> {
    let Metric { name, storage, info } = builder.metric;
    let mut specs = match storage {
        Storage::Scalar => build_scalar_specs(builder, catalog, limits),
        _ => build_histogram_specs(builder),
    };
    for spec in &mut specs {
        let is_request_signal =
            matches!(spec.measure, Measure::Errors | Measure::Latency | Measure::Success)
                && has_word(name, REQUEST_WORDS);
        spec.priority = match spec.formula {
            _ if is_request_signal => Priority::Golden,
            Formula::FailedShare { .. } | Formula::Usage { .. } => Priority::Saturation,
            Formula::UnknownShare { .. } if has_word(name, REQUEST_WORDS) => Priority::Saturation,
            _ => Priority::Background,
        };
        if matches!(
            spec.measure,
            Measure::Cpu | Measure::Memory | Measure::Pressure | Measure::Headroom
        ) {
            let entry = FAULT_TYPE_WORDS.iter().find(|(_, words)| has_word(name, words));
            spec.semantics.fault_type =
                entry.map(|(fault_type, _)| FaultType::from_static(fault_type));
        }
        spec.grouping.add(
            select_labels(&info.labels, &FACET_LABELS)
                .into_iter()
                .filter(|label| {
                    // A failure's `reason` is absent from the successes, so it would split the ratio.
                    spec.outcomes.is_empty() || matches!(label.as_str(), "pool" | "queue")
                })
                .collect::<Vec<_>>(),
        );
    }
    specs
}

fn build_histogram_specs(builder: &SpecBuilder<'_>) -> Vec<MetricQuerySpec> {
    let name = builder.metric.name;
    let measure = match Measure::of(name) {
        Measure::Traffic | Measure::Other if has_word(name, "seconds milliseconds ms") => {
            Measure::Latency
        }
        Measure::Traffic => Measure::Other,
        measure => measure,
    };
    let mut specs = vec![builder.build_mean(measure, None)];
    if measure == Measure::Latency {
        specs.extend(builder.build_outcome_specs(None));
        specs.push(builder.build(Measure::Traffic, Formula::Rate, None));
    }
    specs
}

fn build_scalar_specs(
    builder: &SpecBuilder<'_>,
    catalog: &Catalog<'_>,
    limits: &Limits<'_>,
) -> Vec<MetricQuerySpec> {
    let Metric { name, info, .. } = builder.metric;
    let build = |measure, formula| builder.build(measure, formula, None);
    let build_counter_specs = |measure| {
        builder
            .build_outcome_specs(None)
            .into_iter()
            .chain([build(measure, Formula::Rate)])
            .collect()
    };
    let is_counter = match info.kind {
        MetricKind::Counter => true,
        MetricKind::Gauge => false,
        _ => name.ends_with("_total"),
    };
    match Measure::of(name) {
        Measure::Restarts if info.kind != MetricKind::Gauge || name.ends_with("_total") => {
            vec![build(Measure::Restarts, Formula::Increase)]
        }
        Measure::Success | Measure::Headroom | Measure::Up if is_counter => {
            build_counter_specs(Measure::Traffic)
        }
        measure @ (Measure::Traffic | Measure::Other) if is_counter => build_counter_specs(measure),
        Measure::Latency if is_counter => vec![build(Measure::Pressure, Formula::Rate)],
        measure if is_counter => vec![build(measure, Formula::Rate)],
        Measure::Latency => vec![builder.build_mean(Measure::Latency, None)],
        measure => {
            let limit = limits.get(&list_quantity_words(name));
            if limit.is_some_and(|limit| limit.name == name) {
                return vec![build(Measure::Other, Formula::Level)];
            }
            // Beside a count of those in use, this is the pool's size, which is usually its limit.
            let is_size = catalog.contains_key(format!("{name}_active").as_str());
            let usage = limit.filter(|_| measure != Measure::Headroom && !is_size).map(|limit| {
                let measure = if measure == Measure::Memory { measure } else { Measure::Pressure };
                let selector = super::promql::format_selector(&limit.name, Vec::new());
                let mut spec = build(measure, Formula::Usage { limit: selector });
                spec.join = list_shared_labels(info, limit);
                spec.semantics.min_effect = Some(MIN_LIMIT_USAGE_EFFECT);
                // Idle connections at the limit are no shortage.
                let has_states = info.labels.iter().any(|label| label == "state");
                spec.semantics.threshold = (!has_states).then_some(LIMIT_USAGE_THRESHOLD);
                spec
            });
            usage.into_iter().chain([build(measure, Formula::Level)]).collect()
        }
    }
}
