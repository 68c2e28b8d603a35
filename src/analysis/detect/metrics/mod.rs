//! Signals in metrics.

mod baseline;
mod movement;
mod scale;

use std::collections::{BTreeMap, HashMap};

pub use movement::MetricAnalysis;
use movement::Movement;

use super::{Detections, MIN_STEADY_SAMPLES};
use crate::{
    analysis::{
        change_point::get_median_step,
        input::{AnalysisInput, CollectedObservation, ObservationId, Purpose},
        measure::{Measure, has_word},
        naming::{first_label, is_inbound},
        plan::{Formula, MetricQuerySpec, SeriesOwner},
        signal::{ExclusionReason, Fact, FactContent, Signal, SignalKind, TIMESTAMP_TOLERANCE},
        stats::{median, ramp},
        topology::{EdgeKind, EntityIndex},
    },
    domain::{Aspect, EntityKind, FaultType, MetricData, Observation, Scope, Series, Timestamp},
};

/// A change confined to more replicas or routes than this is not worth listing.
const MAX_DETAILS: usize = 3;
/// The relevance of a single process restart, a draining backlog or a recurrent spike.
const ROUTINE_RELEVANCE: f64 = 0.3;

pub struct MetricContext<'a> {
    input: &'a AnalysisInput,
    scope: Scope,
    by_metric: HashMap<&'a str, &'a MetricData>,
    /// The newest sample of any result.
    newest: Option<Timestamp>,
}

impl<'a> MetricContext<'a> {
    pub fn new(
        input: &'a AnalysisInput,
        surveys: &[(ObservationId, &'a CollectedObservation)],
    ) -> Self {
        let results = surveys.iter().filter_map(|(_, collected)| collected.get_metrics());
        let timed = results
            .clone()
            .filter(|(spec, ..)| !spec.is_topology())
            .flat_map(|(_, data, _)| &data.series);
        let newest = timed.filter_map(|series| Some(series.points.last()?.at)).max();
        let by_metric = results.map(|(spec, data, _)| (spec.metric.as_str(), data)).collect();
        Self { input, scope: input.home(), by_metric, newest }
    }
}

/// One query's result.
struct ResultDetector<'a> {
    context: &'a MetricContext<'a>,
    id: ObservationId,
    observation: &'a Observation,
    spec: &'a MetricQuerySpec,
    data: &'a MetricData,
    analysis: &'a MetricAnalysis,
    /// The newest sample of any series.
    newest: Option<Timestamp>,
}

/// One series, with the entity that its signals belong to.
struct OwnedSeries<'a> {
    index: usize,
    series: &'a Series,
    /// The finite values.
    values: Vec<f64>,
    entity: EntityIndex,
    peer: Option<EntityIndex>,
    kind: SignalKind,
}

pub fn detect(context: &MetricContext, id: ObservationId, found: &mut Detections) {
    let Some(detector) = ResultDetector::new(context, id) else { return };
    let owned: Vec<_> = (0..detector.data.series.len())
        .filter_map(|index| detector.resolve(index, found))
        .collect();
    if detector.spec.is_topology() {
        return;
    }
    let first_new = found.signals.len();
    // A success rate of zero for every service is a broken export, and not an outage.
    let is_blank = |owned: &OwnedSeries| owned.values.iter().all(|value| *value == 0.0);
    let blank_count = owned.iter().filter(|owned| is_blank(owned)).count();
    let is_broken = detector.spec.measure == Measure::Success && blank_count >= 5;
    for series in owned.iter().filter(|owned| !(is_broken && is_blank(owned))) {
        detector.detect_series(series, found);
    }
    detector.record_traffic(&owned, found);
    if detector.spec.measure == Measure::Latency && detector.spec.formula == Formula::Level {
        compare_percentiles(&owned, &mut found.signals[first_new..]);
    }
}

impl<'a> ResultDetector<'a> {
    fn new(context: &'a MetricContext<'a>, id: ObservationId) -> Option<Self> {
        let collected = context.input.seen(id);
        let (spec, data, analysis) = collected.get_metrics()?;
        let last_times = data.series.iter().filter_map(|series| Some(series.points.last()?.at));
        let (observation, newest) = (&*collected.observation, last_times.max());
        Some(Self { context, id, observation, spec, data, analysis, newest })
    }

    /// Adds the entities and the edge of series `index` to the topology.
    fn resolve(&self, index: usize, found: &mut Detections) -> Option<OwnedSeries<'a>> {
        let series = &self.data.series[index];
        let SeriesOwner { entity, peer, is_probe } = (self.spec.resolve_owner(&series.labels))
            .filter(|_| self.context.scope.admits(&series.labels))?;
        let owner = found.topology.insert(entity);
        let peer = peer.map(|peer| found.topology.insert(peer));
        if let Some(peer) = peer {
            let is_placement = self.spec.formula == Formula::Placement;
            found.topology.add_edge(
                owner,
                peer,
                if is_placement { EdgeKind::RunsOn } else { EdgeKind::Calls },
            );
        }
        let kind = if is_probe {
            SignalKind::Probe
        } else {
            // A sidecar's calls to its own application are that application's requests.
            self.get_signal_kind(peer.is_some() || is_inbound(&series.labels))
        };
        // A pool's label may name the dependency that its connections go to.
        let find_named =
            |value: &String| found.topology.find_by_name(value).filter(|named| *named != owner);
        let peer = peer.or_else(|| find_named(series.labels.get("pool")?));
        // What a caller measures of its calls is the callee's behaviour.
        let (entity, peer) = match (kind, peer) {
            (SignalKind::Latency | SignalKind::Errors, Some(callee)) => (callee, Some(owner)),
            _ => (owner, peer),
        };
        let values = series.points.iter().map(|point| point.value);
        let values = values.filter(|value| value.is_finite()).collect();
        Some(OwnedSeries { index, series, values, entity, peer, kind })
    }

    fn get_signal_kind(&self, has_peer: bool) -> SignalKind {
        let MetricQuerySpec { metric, measure, formula, semantics, .. } = self.spec;
        let fault_type = semantics.fault_type.as_ref();
        let has_limit = matches!(formula, Formula::Usage { .. } | Formula::Taken { .. });
        match measure {
            Measure::Up | Measure::Restarts => SignalKind::Down,
            _ if matches!(formula, Formula::RefusedShare { .. }) => SignalKind::Warning,
            _ if fault_type == Some(&FaultType::BACKLOG) => SignalKind::Backlog,
            _ if fault_type == Some(&FaultType::CPU) => SignalKind::Cpu,
            _ if fault_type == Some(&FaultType::MEMORY_GROWTH) => SignalKind::Memory,
            _ if fault_type == Some(&FaultType::SURGE) => SignalKind::Surge,
            _ if fault_type.is_some_and(FaultType::is_specific)
                && (semantics.is_known || has_limit) =>
            {
                SignalKind::Saturation
            }
            // With no label for the callee, a client's metric says only that some dependency fails.
            Measure::Errors | Measure::Success | Measure::Latency
                if !has_peer && has_word(metric, "client outbound upstream") =>
            {
                SignalKind::OutboundFailure
            }
            Measure::Errors | Measure::Success => SignalKind::Errors,
            Measure::Latency => SignalKind::Latency,
            Measure::Cpu => SignalKind::Cpu,
            Measure::Memory => SignalKind::Memory,
            Measure::Traffic => SignalKind::Surge,
            Measure::Pressure if has_word(metric, "throttl*") => SignalKind::Cpu,
            Measure::Pressure if has_word(metric, "queue* lag backlog") => SignalKind::Backlog,
            _ if has_limit => SignalKind::Saturation,
            _ => SignalKind::Unclassified,
        }
    }

    fn build_signal(&self, owned: &OwnedSeries, content: FactContent) -> Signal {
        let fact = Fact { observation: self.id, items: vec![owned.index], content };
        let signal = Signal::new(owned.entity, owned.kind, fact);
        Signal {
            peer: owned.peer,
            fault_type: (self.spec.semantics.fault_type.clone())
                .filter(|_| owned.kind != SignalKind::OutboundFailure),
            aspect: if self.spec.measure == Measure::Latency {
                Aspect::Latency
            } else {
                signal.aspect
            },
            ..signal
        }
    }

    fn detect_series(&self, owned: &OwnedSeries, found: &mut Detections) {
        self.record_coverage(owned, found);
        if self.detect_absence(owned, found) {
            return;
        }
        let mut is_moving = false;
        for movement in &self.analysis.movements[owned.index] {
            is_moving |= movement.change.end.is_none() && movement.change.significance > 0.3;
            match self.find_seasonal_fact(owned, movement) {
                Some(fact) => found.add_exclusion(owned.entity, ExclusionReason::Seasonal, fact),
                None => found.signals.extend(self.build_movement_signal(owned, movement)),
            }
        }
        if !is_moving {
            self.detect_level(owned, found);
        }
    }

    fn build_movement_signal(&self, owned: &OwnedSeries, movement: &Movement) -> Option<Signal> {
        let Movement { change, is_rising, has_appeared, is_recurrent } = movement.clone();
        let content = FactContent::MetricChange { change: change.clone(), is_rising, has_appeared };
        let step = get_median_step(&owned.series.points);
        let mut signal = self.build_signal(owned, content).with_change(&change, step);
        let scale = &self.analysis.scale;
        signal.added_seconds = scale.unit_seconds.map(|unit| unit * (change.after - change.before));
        signal.is_in_process = owned.kind == SignalKind::Latency
            && owned.peer.is_none()
            && self.spec.formula != Formula::Level;
        // A failure counter disappears when its process restarts.
        let last =
            owned.series.points.iter().rfind(|point| point.value.is_finite()).map(|point| point.at);
        let disappearance = last.filter(|last| {
            self.spec.measure != Measure::Up
                && self.observation.request.window.end - *last
                    > (step * 4).max(TIMESTAMP_TOLERANCE / 2)
                && self.context.newest > Some(*last + step * 3)
        });
        signal.end = signal.end.or(disappearance.map(|last| last + step)).filter(|_| !is_recurrent);
        signal.is_exhausted =
            owned.values.last().is_some_and(|value| scale.is_past_threshold(*value));
        match owned.kind {
            SignalKind::Surge if !is_rising => {
                (signal.kind, signal.aspect) = (SignalKind::Silence, Aspect::Availability);
                signal.fault_type = None;
            }
            // Bytes on the wire also rise with a backup or a restart.
            SignalKind::Surge if !self.counts_requests() || change.before == 0.0 => {
                signal.relevance = ROUTINE_RELEVANCE
            }
            // A client's timing with no callee includes long polls and idle connections.
            SignalKind::OutboundFailure if signal.aspect == Aspect::Latency => {
                signal.relevance = ROUTINE_RELEVANCE
            }
            // A fall, or a rise from zero, in a metric of unknown meaning has no scale.
            SignalKind::Unclassified
                if !self.spec.semantics.is_known && (!is_rising || change.before == 0.0) =>
            {
                signal.relevance = 0.6;
            }
            // Far from its limit, a resource harms nothing yet.
            SignalKind::Cpu | SignalKind::Memory | SignalKind::Saturation
                if !signal.is_gradual && scale.has_headroom(change.after) =>
            {
                signal.relevance = 0.5;
            }
            SignalKind::Backlog if is_draining(&owned.values) => {
                signal.relevance = ROUTINE_RELEVANCE
            }
            SignalKind::Down if self.spec.formula == Formula::Restarted => {
                // The count stays up for as long as its range, and a deploy restarts a process once.
                let mut steps = owned.series.points.array_windows();
                let last_restart = steps.rfind(|[a, b]| b.value > a.value);
                let settled = last_restart.map(|[_, point]| point.at + TIMESTAMP_TOLERANCE / 2);
                signal.end = settled.filter(|time| Some(*time) <= self.newest).or(signal.end);
                if owned.values.iter().all(|value| *value < 2.0) {
                    (signal.relevance, signal.fault_type) = (ROUTINE_RELEVANCE / 2.0, None);
                }
            }
            SignalKind::Down
                if self.has_requested_replicas(owned.series) && change.end.is_none() =>
            {
                signal.fault_type = Some(FaultType::SCALED_TO_ZERO);
                return (change.after == 0.0).then_some(signal);
            }
            // The missing replicas count like a ratio of failed requests.
            SignalKind::Down
                if let Some(requested) = self.find_requested_replicas(owned.series)
                    && change.after < baseline::MIN_READY_RATIO * requested =>
            {
                signal.magnitude =
                    signal.magnitude.max((100.0 * (1.0 - change.after / requested)).ln());
            }
            _ => {}
        }
        let is_failure =
            matches!(signal.kind, SignalKind::Down | SignalKind::Errors | SignalKind::Probe);
        if !is_failure && change.precedent_count >= 3 && change.magnitude < 2.0 {
            signal.relevance *= ROUTINE_RELEVANCE;
        }
        Some(signal)
    }

    fn counts_requests(&self) -> bool {
        self.spec.measure == Measure::Traffic
            && !has_word(&self.spec.metric, "network net bytes packets")
    }

    fn record_traffic(&self, owned: &[OwnedSeries], found: &mut Detections) {
        if !self.counts_requests() || self.spec.detail.is_some() {
            return;
        }
        let mut rates = BTreeMap::<EntityIndex, f64>::new();
        for series in owned {
            *rates.entry(series.peer.unwrap_or(series.entity)).or_default() +=
                median(&series.values);
        }
        let highest = rates.values().copied().fold(f64::MIN_POSITIVE, f64::max);
        for (entity, rate) in rates {
            found.traffic_ratio.entry(entity).or_insert(rate / highest);
        }
    }
}

/// A stalled consumer's backlog holds or grows, while a batch's peaks and is then worked off.
fn is_draining(values: &[f64]) -> bool {
    const MAX_RETAINED: f64 = 0.97;
    let peak = crate::analysis::stats::best(0..values.len(), |index| values[*index]);
    let fall = &values[peak.unwrap_or_default()..];
    fall.len() >= MIN_STEADY_SAMPLES && {
        let quarters = Vec::from_iter(fall.rchunks_exact(fall.len() / 4).map(median));
        quarters.array_windows().all(|[later, earlier]| *later < MAX_RETAINED * earlier)
    }
}

/// A percentile that moves alone rests on a few requests.
fn compare_percentiles(owned: &[OwnedSeries], signals: &mut [Signal]) {
    let mut by_entity = BTreeMap::<EntityIndex, Vec<&OwnedSeries>>::new();
    owned.iter().for_each(|series| by_entity.entry(series.entity).or_default().push(series));
    let mut by_series = HashMap::<usize, Vec<Signal>>::new();
    for signal in signals.iter() {
        by_series.entry(signal.fact.items[0]).or_default().push(signal.clone());
    }
    for signal in signals {
        let siblings = &by_entity[&signal.entity];
        // How far `series` moved during the episode of `signal`, from 0 to 1.
        let get_agreement = |series: &&OwnedSeries| {
            let others = by_series.get(&series.index).into_iter().flatten();
            let concurrent = others.filter(|other| other.overlaps(signal));
            concurrent
                .map(|other| {
                    ramp(other.significance, 0.0, 0.5)
                        * ramp(other.magnitude / signal.magnitude, 0.1, 0.3)
                })
                .fold(0.0, f64::max)
        };
        let is_central = |series: &&&OwnedSeries| {
            let statistic = first_label(
                &series.series.labels,
                &["quantile", "percentile", "statistic", "stat"],
            );
            statistic.is_some_and(|name| ["0.5", "50", "p50", "median"].contains(&name))
        };
        let agreement = siblings.iter().map(get_agreement).sum::<f64>() / siblings.len() as f64;
        let central_agreement =
            siblings.iter().filter(is_central).map(get_agreement).reduce(f64::max);
        signal.is_tail_only = central_agreement.is_some_and(|agreement| agreement < 0.5);
        signal.relevance *= 0.6 + 0.4 * agreement;
    }
}

/// Finds the replicas, versions or routes that moved where the others did not.
pub fn detect_details(context: &MetricContext, found: &mut Detections) {
    let details = context.input.all().filter(|(_, collected)| collected.purpose == Purpose::Detail);
    for detector in details.filter_map(|(id, _)| ResultDetector::new(context, id)) {
        // A replica that was replaced before the onset is not a healthy one.
        let is_live =
            |series: &&Series| series.points.last().map(|point| point.at) == detector.newest;
        let live_count = detector.data.series.iter().filter(is_live).count();
        let mut moved = Vec::new();
        for (index, movements) in detector.analysis.movements.iter().enumerate() {
            let is_current = |movement: &&Movement| {
                movement.change.end.is_none() && movement.change.significance > 0.3
            };
            if let Some(movement) = movements.iter().find(is_current)
                && let Some(owned) = detector.resolve(index, found)
                && let Some(signal) = detector.build_movement_signal(&owned, movement)
            {
                moved.push((signal.entity, signal.fact));
            }
        }
        if moved.len() <= MAX_DETAILS && moved.len() < live_count {
            found.details.extend(moved);
        }
    }
}

/// A volume's signals are its workload's: `data-kafka-0` belongs to `kafka`.
pub fn assign_volumes(found: &mut Detections) {
    let topology = &found.topology;
    for signal in &mut found.signals {
        let volume = topology.get(signal.entity);
        if volume.kind == EntityKind::Volume {
            let padded_name = format!("-{}-", volume.name);
            let owners = topology.iter().filter(|(_, entity)| {
                entity.kind != EntityKind::Volume
                    && padded_name.contains(&format!("-{}-", entity.name))
            });
            let owner = owners.max_by_key(|(_, entity)| entity.name.len());
            signal.entity = owner.map_or(signal.entity, |(index, _)| index);
        }
    }
}
