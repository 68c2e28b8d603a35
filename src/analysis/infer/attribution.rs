//! Rules that need several signals at once: which end of a failing call is at fault, which change
//! was the trigger, and which absences are intended.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::incident::decay;
use crate::{
    analysis::{
        detect::Detections,
        question::Question,
        signal::{
            ChangeEvent, ExclusionReason, FactContent, Signal, SignalKind, TIMESTAMP_TOLERANCE,
        },
        stats::best,
        topology::EntityIndex,
    },
    domain::{Aspect, ChangeKind, EntityKind, FaultType},
};

/// The delays, in seconds, after which a change is half as likely to be the trigger.
const TRIGGER_HALF_LIFE: f64 = 180.0;
const GRADUAL_TRIGGER_HALF_LIFE: f64 = 900.0;
/// The relevance of a report that the reported entity's own telemetry contradicts.
const CONTRADICTED_RELEVANCE: f64 = 0.25;
/// An entity with this ratio of the paged one's requests can account for any of its symptoms.
const AMPLE_TRAFFIC_RATIO: f64 = 0.25;
/// A latency rise of this much counts in full, whatever its ratio to the baseline.
const NOTICEABLE_SECONDS: f64 = 0.05;

/// Returns the change most likely to have triggered `signal`, with that likelihood.
pub fn find_trigger<'a>(found: &'a Detections, signal: &Signal) -> Option<(&'a ChangeEvent, f64)> {
    let onset = signal.onset?;
    let changes = found.changes.iter().filter(|change| change.entity == Some(signal.entity));
    let earlier = changes.filter(|change| {
        change.time <= onset + signal.resolution.min(TIMESTAMP_TOLERANCE) + TimeDelta::seconds(10)
    });
    let weighted = earlier.filter(|change| !is_repair(found, change, signal)).map(|change| {
        let half_life = match signal.is_gradual || signal.kind.is_resource() {
            true => GRADUAL_TRIGGER_HALF_LIFE,
            false => TRIGGER_HALF_LIFE,
        };
        // An autoscaler follows a fault as often as a person causes one.
        let prior = if change.kind.is_revertible() {
            1.0
        } else if change.kind == ChangeKind::Scale {
            0.4
        } else {
            0.2
        };
        (change, prior * decay(onset - change.time - signal.resolution, half_life))
    });
    best(weighted, |(_, likelihood)| *likelihood)
}

/// Whether `change` ended an earlier episode, which recovered before `signal` began.
fn is_repair(found: &Detections, change: &ChangeEvent, signal: &Signal) -> bool {
    let is_soon_after = signal
        .onset
        .is_some_and(|onset| onset - change.time <= signal.resolution + TimeDelta::seconds(15));
    found.signals.iter().any(|earlier| {
        (!is_soon_after
            || earlier.entity == signal.entity
                && matches!(earlier.kind, SignalKind::Down | SignalKind::KnownError))
            && earlier.kind.is_impact()
            && earlier.get_strength() > 0.7
            && earlier.onset.is_some_and(|onset| onset < change.time - TIMESTAMP_TOLERANCE / 3)
            && earlier.end.is_some_and(|end| {
                signal.onset.is_some_and(|onset| end <= onset + earlier.resolution)
                    && (end - change.time).abs() <= TIMESTAMP_TOLERANCE / 2 + earlier.resolution
            })
    })
}

pub fn apply_rules(found: &mut Detections) {
    excuse_retired(found);
    blame_changed_callers(found);
    let steady: BTreeSet<_> = (found.exclusions.iter())
        .filter_map(|exclusion| match exclusion.reason {
            ExclusionReason::Steady(aspect) => Some((exclusion.entity?, aspect)),
            _ => None,
        })
        .collect();
    let mut by_entity = vec![Vec::new(); found.topology.iter().count()];
    for signal in found.signals.iter().filter(|signal| signal.get_certainty() > 0.3) {
        by_entity[signal.entity.0].push(signal.clone());
    }
    let impacts: Vec<_> = found
        .signals
        .iter()
        .filter(|signal| signal.kind.is_impact() && signal.get_strength() > 0.5)
        .cloned()
        .collect();
    let is_logging = |entity: EntityIndex| {
        found.topology.get(entity).kind == EntityKind::Workload
            && found.coverage.get(&entity).is_some_and(|read| read.contains(&Aspect::Errors))
    };
    for signal in &mut found.signals {
        let own: Vec<_> = by_entity[signal.entity.0]
            .iter()
            .filter(|own| own.overlaps(signal) && own.fact != signal.fact)
            .collect();
        let has_own =
            |test: fn(&Signal) -> bool| own.iter().any(|own| own.peer.is_none() && test(own));
        let is_down = has_own(|own| own.kind == SignalKind::Down);
        let is_second_hand = signal.peer.is_some()
            && matches!(signal.kind, SignalKind::ReportedFailure | SignalKind::Latency);
        let is_healthy = !has_own(|own| {
            !matches!(own.kind, SignalKind::Warning | SignalKind::Alert | SignalKind::Surge)
        });
        match signal.aspect {
            Aspect::Latency if is_second_hand && is_down => {
                signal.fault_type = Some(FaultType::HANG)
            }
            // The caller waits, and the callee does not work any longer: the time is lost between them.
            Aspect::Latency
                if is_second_hand
                    && is_healthy
                    && steady.contains(&(signal.entity, Aspect::Latency)) =>
            {
                (signal.kind, signal.fault_type) = (SignalKind::NetworkDelay, None);
            }
            Aspect::Availability
                if is_second_hand
                    && is_healthy
                    && (steady.contains(&(signal.entity, Aspect::Availability))
                        || is_logging(signal.entity)) =>
            {
                signal.relevance *= CONTRADICTED_RELEVANCE;
            }
            _ => {}
        }
        // A quiet program may have survived its fatal line, unless something followed from it.
        if signal.kind == SignalKind::Down
            && signal.fault_type == Some(FaultType::CRASH)
            && matches!(signal.fact.content, FactContent::LogEvent { .. })
        {
            let follows =
                |other: &Signal| other.fact != signal.fact && begin_together(other, signal);
            if !own.iter().any(|own| own.kind == SignalKind::Silence || follows(own))
                && !impacts.iter().any(follows)
            {
                signal.relevance *= 0.4;
            }
        }
        // A few milliseconds wake nobody, whatever their ratio to the baseline.
        signal.relevance *= signal
            .added_seconds
            .map_or(1.0, |added| (added / NOTICEABLE_SECONDS).sqrt().clamp(0.4, 1.0));
    }
}

/// Latency and errors reach a caller at once, and in proportion to how often it calls.
pub fn weight_by_page(found: &mut Detections, question: &Question) {
    let paged_traffic =
        question.paged_entity.and_then(|entity| found.traffic_ratio.get(&entity).copied());
    let paged_aspect = question.page.as_ref().and(question.complaint);
    let is_measured = |signal: &&mut Signal| {
        matches!(signal.kind, SignalKind::Latency | SignalKind::Errors)
            && matches!(signal.fact.content, FactContent::MetricChange { .. })
    };
    for signal in found.signals.iter_mut().filter(is_measured) {
        if matches!(paged_aspect, Some(aspect @ (Aspect::Latency | Aspect::Errors)) if aspect != signal.aspect)
        {
            signal.relevance *= 0.7;
        }
        if let Some((own, paged)) =
            found.traffic_ratio.get(&signal.entity).zip(paged_traffic.filter(|ratio| *ratio > 0.0))
        {
            signal.relevance *= (own / paged / AMPLE_TRAFFIC_RATIO).sqrt().clamp(0.3, 1.0);
        }
    }
}

fn begin_together(a: &Signal, b: &Signal) -> bool {
    a.onset.zip(b.onset).is_some_and(|(a_onset, b_onset)| {
        (a_onset - b_onset).abs() <= TIMESTAMP_TOLERANCE + a.resolution + b.resolution
    })
}

/// A drained node, a finished job or a workload scaled to zero is gone, and has not failed. Its
/// absence can be the cause only of impact that began with it.
fn excuse_retired(found: &mut Detections) {
    let is_absence = |signal: &mut Signal| {
        matches!(signal.kind, SignalKind::Down | SignalKind::Silence | SignalKind::SkippedStep)
            && found.retired.contains(&signal.entity)
    };
    for absence in found.signals.extract_if(.., is_absence).collect::<Vec<_>>() {
        let is_node = found.topology.get(absence.entity).kind == EntityKind::Node;
        let has_impact = found.signals.iter().any(|signal| {
            signal.kind.is_impact()
                && signal.get_strength() > 0.5
                && !found.retired.contains(&signal.entity)
                && begin_together(signal, &absence)
        });
        match (has_impact, is_node) {
            // Autoscalers remove nodes all day.
            (true, true) => found.signals.push(Signal { relevance: 0.5, ..absence }),
            (true, false) => found.signals.push(absence),
            (false, false) => found.signals.push(Signal { kind: SignalKind::Silence, ..absence }),
            (false, true) => {}
        }
    }
}

/// A call that fails right after a change to the caller, while the callee is not seen to be down,
/// is the caller's fault: a wrong address, or wrong credentials.
fn blame_changed_callers(found: &mut Detections) {
    let is_down = |entity: EntityIndex, during: &Signal| {
        found.signals.iter().any(|signal| {
            signal.entity == entity
                && signal.overlaps(during)
                && signal.get_certainty() > 0.5
                && (signal.kind == SignalKind::Down
                    || signal.kind == SignalKind::Silence
                        && find_trigger(found, signal)
                            .is_some_and(|(_, likelihood)| likelihood > 0.5))
        })
    };
    let failures = found.signals.iter().filter(|signal| {
        signal.kind == SignalKind::OutboundFailure
            && signal.fault_type.is_some()
            && signal.peer.is_none_or(|peer| !is_down(peer, signal))
    });
    let triggered =
        failures.filter_map(|signal| Some((signal.clone(), find_trigger(found, signal)?.1)));
    for (failure, likelihood) in triggered.collect::<Vec<_>>() {
        let is_echo = |signal: &&mut Signal| {
            Some(signal.entity) == failure.peer
                && signal.overlaps(&failure)
                && (signal.peer == Some(failure.entity) || signal.fault_type == failure.fault_type)
        };
        // Several patterns of one failure must not compound the discount.
        found
            .signals
            .iter_mut()
            .filter(is_echo)
            .for_each(|signal| signal.relevance = signal.relevance.min(1.0 - likelihood));
        found.signals.push(Signal {
            kind: SignalKind::KnownError,
            relevance: likelihood,
            ..failure
        });
    }
}
