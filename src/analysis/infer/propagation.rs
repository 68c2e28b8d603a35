//! How a fault in one entity shows in another, and so which signals are only symptoms.

use std::collections::BTreeMap;

use super::{Candidate, WeightedSignal};
use crate::{
    analysis::{
        detect::Detections,
        signal::{Signal, SignalKind, TIMESTAMP_TOLERANCE},
        stats::ramp,
        topology::EntityIndex,
    },
    domain::{Aspect, EntityKind, FaultType},
    packs::technology,
};

/// How the entity of a possible cause is related to the entity of a symptom.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Relation {
    Dependency,
    Caller,
    /// Both are in a call graph, with no path between them.
    Unrelated,
    /// The call graph lacks at least one of them.
    Unknown,
}

pub struct Propagation<'a> {
    found: &'a Detections,
    candidates: &'a [Candidate],
    /// For each candidate.
    dependencies: Vec<BTreeMap<EntityIndex, EntityIndex>>,
}

impl<'a> Propagation<'a> {
    /// `candidates` are in descending order of strength.
    pub fn new(found: &'a Detections, candidates: &'a [Candidate]) -> Self {
        let find =
            |candidate: &Candidate| found.topology.find_transitive_dependencies(candidate.entity);
        Self { found, candidates, dependencies: candidates.iter().map(find).collect() }
    }

    fn get_relation(&self, cause: usize, victim: usize) -> Relation {
        let [cause_entity, victim_entity] =
            [cause, victim].map(|index| self.candidates[index].entity);
        let is_dependency = self.dependencies[victim].contains_key(&cause_entity);
        let is_caller = self.dependencies[cause].contains_key(&victim_entity);
        let topology = &self.found.topology;
        match (is_dependency, is_caller) {
            // In a cycle, only the stronger explains the weaker.
            (true, true) if cause > victim => Relation::Caller,
            (true, _) => Relation::Dependency,
            (false, true) => Relation::Caller,
            _ if topology.is_mapped(cause_entity) && topology.is_mapped(victim_entity) => {
                Relation::Unrelated
            }
            _ => Relation::Unknown,
        }
    }

    /// Returns how far the signals of candidate `cause` explain `effect` of candidate `victim`.
    pub fn explain(&self, cause: usize, victim: usize, effect: &WeightedSignal) -> f64 {
        let relation = self.get_relation(cause, victim);
        let effect = &self.found.signals[effect.index];
        let ratios = self.candidates[cause].signals.iter().map(|weighted| {
            let signal = &self.found.signals[weighted.index];
            let transfer = match relation {
                _ if effect.kind == SignalKind::Backlog => get_consumer_transfer(signal, relation),
                Relation::Dependency => self.get_upward_transfer(signal, effect),
                Relation::Caller => get_downward_transfer(signal, effect),
                Relation::Unrelated => 0.0,
                Relation::Unknown => {
                    let upward = self.infer_dependency(signal, effect)
                        * self.get_upward_transfer(signal, effect);
                    upward.max(
                        self.infer_dependency(effect, signal)
                            * get_downward_transfer(signal, effect),
                    )
                }
            };
            transfer
                * get_order_factor(signal, effect)
                * ramp(signal.get_certainty() * weighted.alignment, 0.1, 0.6)
        });
        ratios.fold(0.0, f64::max)
    }

    /// Returns how far `cause`, in a dependency, explains `effect`.
    fn get_upward_transfer(&self, cause: &Signal, effect: &Signal) -> f64 {
        use SignalKind::*;
        let is_slow = cause.aspect == Aspect::Latency;
        let is_pool = effect.fault_type == Some(FaultType::POOL_EXHAUSTED);
        let transfer = match (cause.kind, effect.kind) {
            (Warning | Surge | Probe | Alert | Backlog, _) => 0.0,
            (Unclassified, _)
                if cause.is_falling()
                    && cause.fault_type.is_none()
                    && !effect.is_falling()
                    && effect.kind == Unclassified =>
            {
                0.0
            }
            (Silence, OutboundFailure | Probe) => 0.7,
            (Silence, _) => 0.0,
            (_, Probe | Alert | OutboundFailure) => 1.0,
            // Requests that wait hold connections, threads and memory.
            (_, KnownError | Saturation) if is_pool => {
                if cause.aspect == Aspect::Errors && cause.kind != KnownError { 0.2 } else { 0.9 }
            }
            (_, Memory) if is_slow => 0.5,
            (_, SelfTime) if is_slow => 0.3,
            (
                _,
                Down | Cpu | Memory | Saturation | KnownError | NetworkDelay | SelfTime | Surge
                | Backlog,
            ) => 0.0,
            (Down | KnownError, _) => 1.0,
            (Unclassified, Unclassified) => 0.9,
            (Cpu | Memory | Saturation, Unclassified) => 0.6,
            (Unclassified, _) => 0.5,
            (Cpu | Memory | Saturation, _) | (_, Unclassified | Warning | Silence) => 0.8,
            _ if is_slow == (effect.aspect == Aspect::Latency) => 1.0,
            // Slow calls time out, and failed calls are retried.
            _ if is_slow => 0.8,
            _ => 0.5,
        };
        let is_host =
            self.found.topology.get(cause.entity).kind == EntityKind::Node && cause.kind != Down;
        transfer * get_size_factor(cause, effect) * if is_host { 0.6 } else { 1.0 }
    }

    /// With no call graph, returns the probability that the entity of `effect` depends on that of
    /// `cause`, from their roles and from how their signals move together.
    fn infer_dependency(&self, cause: &Signal, effect: &Signal) -> f64 {
        use SignalKind::*;
        let [callee, caller] = [cause, effect].map(|signal| self.found.topology.get(signal.entity));
        let get_latency = |signal: &Signal| self.found.baseline_latency.get(&signal.entity);
        // A caller's latency includes its callee's.
        let latency_ratio =
            get_latency(effect).zip(get_latency(cause)).map(|(caller, callee)| caller / callee);
        let is_second_hand = effect.kind == ReportedFailure || caller.kind == EntityKind::External;
        match (callee.kind, caller.kind) {
            _ if effect.kind == Probe => 1.0,
            // An address or a backend's name may be another name of the entity that is down.
            _ if cause.kind == Down && is_second_hand => 0.9,
            (_, EntityKind::Database | EntityKind::External | EntityKind::Node) => 0.0,
            (EntityKind::Node, _) => {
                if cause.kind == Down {
                    0.8
                } else {
                    0.3
                }
            }
            _ if technology::is_proxy(&callee.name) && !technology::is_proxy(&caller.name) => 0.0,
            (EntityKind::Database | EntityKind::External, _) => 0.85,
            _ if technology::is_proxy(&caller.name) => 0.9,
            _ if cause.kind == Down => 0.85,
            _ if latency_ratio.is_some_and(|ratio| ratio >= 1.5) => 0.85,
            _ if cause.kind.is_resource() || cause.kind == KnownError => 0.6,
            _ if latency_ratio.is_some_and(|ratio| ratio <= 1.0 / 1.5) => 0.0,
            // Only the origin of an error has more to log than a status.
            _ if cause.kind == ErrorLog && matches!(effect.kind, Errors | OutboundFailure) => 0.7,
            _ if cause.kind == effect.kind && cause.magnitude > effect.magnitude => 0.6,
            _ => 0.0,
        }
    }
}

/// Returns how far `cause`, in a caller, explains `effect`.
fn get_downward_transfer(cause: &Signal, effect: &Signal) -> f64 {
    use SignalKind::*;
    let lead = effect.onset.zip(cause.onset).map(|(effect, cause)| effect - cause);
    match (cause.kind, effect.kind) {
        (kind, Silence) if kind.is_impact() || matches!(kind, SkippedStep | Silence) => 0.9,
        (Unclassified, Unclassified) if cause.is_symptom() && effect.is_falling() => 0.8,
        (Surge, Surge) => 0.9 * ramp(cause.magnitude / effect.magnitude, 0.3, 0.7),
        (Surge, Cpu | Latency | SelfTime | Saturation | Unclassified | NetworkDelay) => {
            0.6 * ramp(cause.magnitude, 0.7, 1.5)
        }
        // A caller that leaks connections exhausts its database.
        (Saturation | Unclassified, _)
            if cause.peer == Some(effect.entity)
                && (lead > Some(TIMESTAMP_TOLERANCE * 3) || cause.is_gradual) =>
        {
            0.9
        }
        // A caller on a slow link is slow to send its requests, which its callees count.
        (Latency, Latency) if is_echo(effect, cause) && !cause.is_tail_only => 0.9,
        _ => 0.0,
    }
}

/// A backlog is explained by a consumer that has stopped or slowed, whoever calls whom.
fn get_consumer_transfer(cause: &Signal, relation: Relation) -> f64 {
    use SignalKind::*;
    let is_stalled =
        matches!(cause.kind, Down | Silence | Latency | SelfTime | ErrorLog | KnownError | Surge);
    if is_stalled && relation != Relation::Unrelated { 0.8 } else { 0.0 }
}

/// Whether only the tail of `callee` rose, and by far less than `caller` did.
fn is_echo(callee: &Signal, caller: &Signal) -> bool {
    let added = callee.added_seconds.zip(caller.added_seconds);
    callee.is_tail_only && added.is_some_and(|(callee, caller)| 3.0 * callee < caller)
}

/// A cause must be large enough to account for its effect.
fn get_size_factor(cause: &Signal, effect: &Signal) -> f64 {
    let magnitude_ratio = cause.magnitude / effect.magnitude;
    match cause.added_seconds.zip(effect.added_seconds).map(|(cause, effect)| cause / effect) {
        Some(ratio) if cause.is_tail_only => ramp(ratio, 0.2, 0.4),
        // One request may call the slow service many times, and then both grow by the same factor.
        Some(ratio) => {
            ramp(ratio, 0.05, 0.3).max(ramp(magnitude_ratio, 0.5, 0.9) * ramp(ratio, 0.01, 0.1))
        }
        None if [cause.kind, effect.kind].contains(&SignalKind::Unclassified) => {
            ramp(magnitude_ratio, 0.4, 0.9)
        }
        None => ramp(cause.magnitude / effect.magnitude.min(2.0), 0.2, 0.7),
    }
}

/// A cause does not begin long after its effect.
fn get_order_factor(cause: &Signal, effect: &Signal) -> f64 {
    let lag = cause.onset.zip(effect.onset).map(|(cause, effect)| cause - effect);
    let tolerance = TIMESTAMP_TOLERANCE * 3 + cause.resolution + effect.resolution;
    // Nor does a state that held all along explain a change.
    if lag > Some(tolerance) || cause.onset.is_none() && effect.onset.is_some() {
        0.15
    } else {
        1.0
    }
}
