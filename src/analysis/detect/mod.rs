//! Detectors: they turn each observation into typed signals, and build the topology on the way.

mod events;
mod logs;
mod metrics;
mod traces;

use std::collections::{BTreeMap, BTreeSet};

pub use metrics::MetricAnalysis;

use super::{
    input::AnalysisInput,
    signal::{ChangeEvent, Exclusion, ExclusionReason, Fact, Signal},
    topology::{EdgeKind, EntityIndex, Topology},
};
use crate::domain::{Aspect, Data, Lesson, Timestamp};

/// A typical duration from which a complaint of slowness cannot be dismissed.
const SLOW_SECONDS: f64 = 1.0;
/// No healthy service lets this ratio of its requests fail.
const FAILING_RATIO: f64 = 0.05;
/// A series needs this many samples to be called steady.
const MIN_STEADY_SAMPLES: usize = 5;

/// Everything that the detectors found.
#[derive(Debug, Default)]
pub struct Detections {
    pub topology: Topology,
    pub signals: Vec<Signal>,
    pub exclusions: Vec<Exclusion>,
    pub changes: Vec<ChangeEvent>,
    /// Latency that was high all through the data. It matters only if slowness is the complaint.
    pub slow_baselines: Vec<Signal>,
    /// Replicas, versions or routes to which an entity's change is confined.
    pub details: Vec<(EntityIndex, Fact)>,
    /// That the page is firing, where a source says so.
    pub page: Option<Fact>,
    /// What was read and understood of each entity.
    pub coverage: BTreeMap<EntityIndex, BTreeSet<Aspect>>,
    /// Each entity's baseline latency, in seconds.
    pub baseline_latency: BTreeMap<EntityIndex, f64>,
    /// Each entity's request rate, as a ratio of the busiest entity's in the same metric.
    pub traffic_ratio: BTreeMap<EntityIndex, f64>,
    /// Entities whose CPU use was read.
    pub cpu_measured: BTreeSet<EntityIndex>,
    /// Nodes that were drained, jobs that finished and workloads that were scaled to zero.
    pub retired: BTreeSet<EntityIndex>,
    /// The oldest sample, line or span of any series that is long enough to show a change.
    pub baseline_start: Option<Timestamp>,
}

impl Detections {
    fn add_coverage(&mut self, entity: EntityIndex, aspect: Aspect) {
        self.coverage.entry(entity).or_default().insert(aspect);
    }

    fn add_exclusion(&mut self, entity: EntityIndex, reason: ExclusionReason, fact: Fact) {
        self.exclusions.push(Exclusion { entity: Some(entity), reason, fact });
    }

    fn extend_baseline(&mut self, start: Timestamp) {
        self.baseline_start = Some(self.baseline_start.map_or(start, |known| known.min(start)));
    }

    pub fn covers(&self, entity: EntityIndex, aspect: Aspect) -> bool {
        self.coverage.get(&entity).is_some_and(|aspects| aspects.contains(&aspect))
    }
}

/// Sources are read in this order, so that later ones find the names and addresses of earlier ones.
fn get_read_order(data: &Data) -> u8 {
    match data {
        Data::Targets(_) => 0,
        Data::Metrics(_) => 1,
        Data::Traces(_) => 2,
        Data::Patterns(_) => 3,
        _ => 4,
    }
}

pub fn detect(input: &AnalysisInput) -> Detections {
    let mut found = Detections::default();
    let mut surveys: Vec<_> = input.surveys().collect();
    surveys.sort_by_key(|(_, collected)| get_read_order(&collected.observation.data));
    let context = metrics::MetricContext::new(input, &surveys);
    for &(id, collected) in &surveys {
        match &collected.observation.data {
            Data::Targets(targets) => events::detect_targets(input, id, targets, &mut found),
            Data::Metrics(_) => metrics::detect(&context, id, &mut found),
            Data::Traces(summary) => traces::detect(input, id, summary, &mut found),
            Data::Patterns(logs) => logs::detect(&surveys, id, logs, &mut found),
            Data::Alerts(alerts) => events::detect_alerts(input, id, alerts, &mut found),
            Data::Changes(changes) => events::detect_changes(input, id, changes, &mut found),
            _ => {}
        }
    }
    metrics::detect_details(&context, &mut found);
    metrics::assign_volumes(&mut found);
    for lesson in &input.lessons {
        if let Lesson::Dependency { caller, callee } = lesson {
            let [caller, callee] =
                [caller, callee].map(|name| found.topology.insert_workload(name));
            found.topology.add_edge(caller, callee, EdgeKind::Calls);
        }
    }
    found
}
