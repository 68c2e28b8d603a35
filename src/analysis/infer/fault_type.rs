//! Which fault types a candidate's signals indicate.

use std::collections::BTreeMap;

use super::{
    Candidate,
    model::{Feature, Features},
};
use crate::{
    analysis::{
        detect::Detections,
        signal::{Signal, SignalKind},
    },
    domain::{Aspect, EntityKind, FaultType},
};

/// A signal that another entity explains still says this much about the fault type.
const EXPLAINED_RESIDUE: f64 = 0.3;

/// Returns each fault type that some signal indicates, and `unknown`, with its features.
pub fn list_fault_types(found: &Detections, candidate: &Candidate) -> Vec<(FaultType, Features)> {
    let signals =
        || candidate.signals.iter().map(|weighted| (weighted, &found.signals[weighted.index]));
    let has = |test: &dyn Fn(&Signal) -> bool| {
        signals().any(|(weighted, signal)| weighted.strength > 0.5 && test(signal))
    };
    // Time measured inside the process rules out the network as the place where it was lost.
    let is_slow_inside = has(&|signal| signal.kind == SignalKind::SelfTime || signal.is_in_process);
    let is_idle_wait = found.cpu_measured.contains(&candidate.entity)
        && !is_slow_inside
        && candidate.trigger.is_none()
        && !has(&|signal| signal.kind.is_resource());
    let slow = match found.topology.get(candidate.entity).kind {
        EntityKind::Database => FaultType::SLOW_QUERY,
        _ => FaultType::SLOW,
    };
    // A process that is short of CPU is slow in every way.
    let is_starved = signals().any(|(weighted, signal)| {
        signal.kind == SignalKind::Cpu && weighted.strength > 0.3 && signal.magnitude > 1.2
    });
    let has_type = |fault_type: &FaultType| {
        signals().any(|(weighted, signal)| {
            weighted.strength > 0.3 && signal.fault_type.as_ref() == Some(fault_type)
        })
    };
    let down =
        [FaultType::CRASH, FaultType::HANG].into_iter().find(has_type).unwrap_or(FaultType::DOWN);
    let is_consumer = found.signals.iter().any(|signal| {
        signal.kind == SignalKind::Backlog && candidate.victims.contains_key(&signal.entity)
    });
    let mut types =
        BTreeMap::from([(FaultType::UNKNOWN, Features::from([(Feature::TypeUnknownBias, 1.0)]))]);
    for (weighted, signal) in signals() {
        use SignalKind::*;
        let specific = signal.fault_type.clone().filter(FaultType::is_specific);
        let (fault_type, feature) = match (signal.kind, specific) {
            (OutboundFailure | Warning | Probe | Alert | Silence, _) => continue,
            (Cpu, _) => (FaultType::CPU, Feature::TypeResource),
            (Memory, _) => (FaultType::MEMORY_GROWTH, Feature::TypeResource),
            (Backlog, _) => (FaultType::BACKLOG, Feature::TypeResource),
            (Surge | Latency | SelfTime, None) if is_consumer => {
                (FaultType::BACKLOG, Feature::TypeResource)
            }
            (NetworkDelay | Latency | SelfTime, None) if is_starved => {
                (FaultType::CPU, Feature::TypeSlow)
            }
            (Surge, _) => (FaultType::SURGE, Feature::TypeSurge),
            (Saturation | Unclassified, Some(specific)) => (specific, Feature::TypeResource),
            (Down, Some(specific)) if specific == FaultType::CRASH => (specific, Feature::TypeDown),
            (_, Some(specific)) => (specific, Feature::TypeRule),
            (Saturation | Unclassified, None) => continue,
            (Down, None) => (down.clone(), Feature::TypeDown),
            (ReportedFailure, None) if signal.aspect == Aspect::Availability => {
                (down.clone(), Feature::TypeDown)
            }
            (NetworkDelay, None) => (FaultType::NETWORK_DELAY, Feature::TypeNetwork),
            (Latency, None) if is_idle_wait => (FaultType::NETWORK_DELAY, Feature::TypeSlow),
            _ if signal.aspect == Aspect::Latency => (slow.clone(), Feature::TypeSlow),
            // A failed request says less than an exception: timeouts and outages fail requests too.
            (Errors, None) => (FaultType::ERRORS, Feature::TypeStatus),
            _ => (FaultType::ERRORS, Feature::TypeErrors),
        };
        let strength = weighted.strength * (1.0 - (1.0 - EXPLAINED_RESIDUE) * weighted.explained);
        let value = types.entry(fault_type).or_default().entry(feature).or_default();
        *value = strength.max(*value);
    }
    types.into_iter().collect()
}
