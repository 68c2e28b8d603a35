//! The features of each hypothesis. Signals of one kind are correlated, and count once.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Candidate,
    model::{Feature, Features},
};
use crate::{
    analysis::{
        detect::Detections,
        question::Question,
        signal::{ExclusionReason, Signal, SignalKind},
        stats::ramp,
        topology::EntityIndex,
    },
    domain::{Aspect, EntityKind},
};

/// An entity is affected if its impact is at least this strong.
const MIN_AFFECTED_STRENGTH: f64 = 0.5;
/// The strength of a certain tenfold symptom.
const PAGING_STRENGTH: f64 = 1.2;
/// The impact on a paged or named entity counts this many times.
const FOCUS_WEIGHT: f64 = 3.0;

/// The strength of each entity's strongest symptom.
pub type Impact = BTreeMap<EntityIndex, f64>;

pub fn measure_impact(found: &Detections, candidates: &[Candidate]) -> Impact {
    let get_strongest = |candidate: &Candidate| {
        let symptoms =
            candidate.signals.iter().filter(|weighted| found.signals[weighted.index].is_symptom());
        Some((candidate.entity, symptoms.map(|weighted| weighted.strength).reduce(f64::max)?))
    };
    candidates.iter().filter_map(get_strongest).collect()
}

fn get_kind_feature(kind: SignalKind) -> Feature {
    use SignalKind::*;
    match kind {
        Down => Feature::Down,
        Cpu => Feature::Cpu,
        Memory => Feature::Memory,
        Saturation | Backlog => Feature::Saturation,
        Unclassified => Feature::Unclassified,
        SelfTime => Feature::SelfTime,
        NetworkDelay => Feature::NetworkDelay,
        Latency => Feature::Latency,
        Errors => Feature::Errors,
        ErrorLog => Feature::ErrorLog,
        KnownError => Feature::KnownError,
        ReportedFailure => Feature::ReportedFailure,
        SkippedStep => Feature::SkippedStep,
        Surge => Feature::Surge,
        Warning | OutboundFailure | Silence | Probe | Alert => Feature::Hint,
    }
}

pub fn compute_features(
    found: &Detections,
    question: &Question,
    impact: &Impact,
    candidates: &mut [Candidate],
) {
    let focus = question.list_focus();
    let related = find_related(found, question, impact);
    let weigh = |entity: &EntityIndex, strength: f64| {
        strength.powi(2) * if focus.contains(entity) { FOCUS_WEIGHT } else { 1.0 }
    };
    let total_impact: f64 = impact.iter().map(|(entity, strength)| weigh(entity, *strength)).sum();
    let is_steady = |entity: EntityIndex, aspect: Aspect| {
        found.exclusions.iter().any(|exclusion| {
            exclusion.entity == Some(entity) && exclusion.reason == ExclusionReason::Steady(aspect)
        })
    };
    for candidate in candidates.iter_mut() {
        let (entity, mut features) = (candidate.entity, Features::new());
        let mut raise = |feature: Feature, value: f64| {
            let current = features.entry(feature).or_default();
            *current = value.max(*current);
        };
        let mut own_impact: f64 = 0.0;
        for weighted in &candidate.signals {
            let (signal, residual) = (&found.signals[weighted.index], weighted.get_residual());
            raise(get_kind_feature(signal.kind), residual);
            if !signal.kind.is_hint() {
                raise(
                    Feature::Strongest,
                    residual
                        * if signal.kind == SignalKind::Surge
                            || signal.kind == SignalKind::Unclassified && !signal.is_symptom()
                        {
                            0.6
                        } else {
                            1.0
                        },
                );
            }
            if signal.is_symptom() {
                own_impact = own_impact.max(weighted.strength);
            }
            if matches!(signal.kind, SignalKind::Latency | SignalKind::Errors)
                && let Some(ratio) = found.traffic_ratio.get(&entity)
            {
                raise(Feature::Idle, residual * (1.0 - ramp(ratio.max(1e-4).log10(), -2.5, -1.0)));
            }
        }
        let strongest = features.get(&Feature::Strongest).copied().unwrap_or(0.0);
        // An entity in the middle of a chain passes impact on, and does not explain it.
        let raw_strongest =
            candidate.signals.iter().map(|weighted| weighted.strength).fold(0.0, f64::max);
        let explained = candidate
            .victims
            .iter()
            .map(|(victim, strength)| weigh(victim, *strength))
            .sum::<f64>()
            + weigh(&entity, own_impact);
        features.insert(
            Feature::ExplainedImpact,
            explained / (total_impact + 0.25) * (strongest / raw_strongest).sqrt(),
        );
        features.insert(Feature::Weak, 1.0 - ramp(strongest, 0.0, MIN_AFFECTED_STRENGTH));
        if candidate.victims.values().any(|strength| *strength >= 2.0 * MIN_AFFECTED_STRENGTH) {
            features.remove(&Feature::Idle);
        }
        if let Some((_, strength)) = candidate.trigger {
            features.insert(Feature::Trigger, strength);
        }
        let is_unrelated = found.topology.is_mapped(entity)
            && related.as_ref().is_some_and(|related| !related.contains(&entity));
        let is_steady = own_impact < MIN_AFFECTED_STRENGTH
            && (is_steady(entity, Aspect::Latency) || is_steady(entity, Aspect::Errors));
        let is_node = found.topology.get(entity).kind == EntityKind::Node
            && !features.contains_key(&Feature::Down);
        for (feature, holds, value) in [
            (Feature::Unrelated, is_unrelated, 1.0),
            (Feature::Steady, is_steady, 1.0),
            (Feature::Node, is_node, strongest),
        ] {
            if holds {
                features.insert(feature, value);
            }
        }
        candidate.features = features;
    }
    let get_strongest =
        |candidate: &Candidate| candidate.features.get(&Feature::Strongest).copied().unwrap_or(0.0);
    let highest = candidates.iter().map(get_strongest).fold(MIN_AFFECTED_STRENGTH, f64::max);
    for candidate in candidates {
        let ratio = get_strongest(candidate) / highest;
        candidate.features.insert(Feature::Relative, ratio.powi(2));
    }
}

/// Returns the entities whose fault could reach the focus, or `None` if any could. A named entity
/// that is not affected narrows nothing while others are, so a question cannot hide the cause.
fn find_related(
    found: &Detections,
    question: &Question,
    impact: &Impact,
) -> Option<BTreeSet<EntityIndex>> {
    let is_affected = |entity: &EntityIndex| {
        impact.get(entity).is_some_and(|strength| *strength >= MIN_AFFECTED_STRENGTH)
    };
    let mut roots = question.list_focus();
    roots.extend(question.paged_entity);
    if roots.is_empty() || roots.iter().any(|root| !found.topology.is_mapped(*root)) {
        return None;
    }
    if !roots.iter().any(is_affected) {
        roots.extend(impact.keys().copied().filter(is_affected));
    }
    let dependencies = roots
        .iter()
        .flat_map(|root| found.topology.find_transitive_dependencies(*root).into_keys());
    Some(dependencies.chain(roots.iter().copied()).collect())
}

/// Returns the features of an unknown cause, and of no fault.
pub fn compute_null_features(
    found: &Detections,
    question: &Question,
    impact: &Impact,
) -> (Features, Features) {
    let strongest_impact = impact.values().copied().fold(0.0, f64::max);
    let has_reached_limit = |signal: &Signal| {
        matches!(signal.kind, SignalKind::Memory | SignalKind::Saturation)
            && signal.is_exhausted
            && signal.onset.is_some()
            && signal.end.is_none()
            && signal.get_certainty() > 0.8
    };
    // A complaint, or a state that a usual alert rule would fire on, counts as a page.
    let is_paged = question.page.is_some()
        || question.is_complaint
        || strongest_impact >= PAGING_STRENGTH
        || found.signals.iter().any(has_reached_limit);
    let no_fault = [
        (Feature::NoFaultBias, 1.0),
        (Feature::NoFaultPaged, f64::from(is_paged)),
        (Feature::NoFaultImpact, strongest_impact),
    ];
    ([(Feature::UnknownBias, 1.0)].into(), no_fault.into())
}
