//! Signals in alerts, changes and scrape targets.

use std::collections::{BTreeSet, HashMap};

use super::Detections;
use crate::{
    analysis::{
        input::{AnalysisInput, ObservationId, is_flapping},
        naming::resolve_entity,
        signal::{
            AlertStatus, ChangeEvent, Exclusion, ExclusionReason, Fact, FactContent, Signal,
            SignalKind, TIMESTAMP_TOLERANCE,
        },
    },
    domain::{Alert, AlertState, Change, ChangeKind, EntityKind, FaultType, Target, Urgency},
    packs::log_rule::find_log_rule,
};

/// An alert that is older than the page by this many hours is no part of the incident.
const LONG_STANDING_HOURS: i64 = 2;
/// A target may have been down for months; only the history of `up` can date it.
const TARGET_DOWN_MAGNITUDE: f64 = 2.0;

pub fn detect_alerts(
    input: &AnalysisInput,
    id: ObservationId,
    alerts: &[Alert],
    found: &mut Detections,
) {
    let (page, scope) = (input.page(), input.home());
    let reference_time = page.as_ref().map_or(input.inquiry.window.end, |page| page.starts_at);
    // Only Alertmanager knows of a silence, and Prometheus reports the same alert as firing.
    let merged_states: HashMap<_, _> =
        input.alerts.iter().map(|alert| ((&alert.name, &alert.labels), alert.state)).collect();
    for (index, alert) in alerts.iter().enumerate() {
        let owner = resolve_entity(&alert.labels);
        let is_page = page
            .as_ref()
            .is_some_and(|page| page.name == alert.name && resolve_entity(&page.labels) == owner);
        let is_current = merged_states.get(&(&alert.name, &alert.labels)) == Some(&alert.state);
        if !scope.admits(&alert.labels)
            || !is_page && (!is_current || alert.urgency() == Urgency::Info)
        {
            continue;
        }
        let status = match alert.state {
            AlertState::Firing if is_page => AlertStatus::Firing,
            AlertState::Pending | AlertState::Resolved => continue,
            AlertState::Silenced => AlertStatus::Silenced,
            AlertState::Inhibited => AlertStatus::Inhibited,
            _ if is_flapping(alert) => AlertStatus::Flapping,
            _ if (reference_time - alert.starts_at).num_hours() >= LONG_STANDING_HOURS => {
                AlertStatus::LongStanding
            }
            AlertState::Firing => AlertStatus::Firing,
        };
        let fact =
            Fact { observation: id, items: vec![index], content: FactContent::Alert { status } };
        // An alert on an address is a probe's, and its target is never the cause.
        let is_probe = owner.as_ref().is_some_and(|owner| owner.kind == EntityKind::External);
        let kind = if is_probe { SignalKind::Probe } else { SignalKind::Alert };
        let entity = owner.map(|owner| found.topology.insert(owner));
        match (status, entity) {
            (AlertStatus::Firing, _) if is_page => found.page = Some(fact),
            (AlertStatus::Firing, Some(entity)) => found.signals.push(Signal {
                onset: Some(alert.starts_at),
                // An alert waits for its `for` duration, and its onset is late by that much.
                resolution: TIMESTAMP_TOLERANCE * 5,
                ..Signal::new(entity, kind, fact)
            }),
            (AlertStatus::Firing, None) => {}
            _ => {
                found.exclusions.push(Exclusion {
                    entity,
                    reason: ExclusionReason::Preexisting,
                    fact,
                });
            }
        }
    }
}

pub fn detect_changes(
    input: &AnalysisInput,
    id: ObservationId,
    changes: &[Change],
    found: &mut Detections,
) {
    let scope = input.home();
    for (index, change) in changes.iter().enumerate() {
        if !scope.admits(&change.labels) || change.at > input.inquiry.window.end {
            continue;
        }
        let fact = Fact { observation: id, items: vec![index], content: FactContent::Change };
        let entity = change.service.as_ref().map(|name| found.topology.insert_workload(name));
        match (change.kind, entity) {
            (ChangeKind::Failure, Some(entity)) if change.at < input.inquiry.window.start => {
                found.add_exclusion(entity, ExclusionReason::Preexisting, fact);
            }
            (ChangeKind::Failure, Some(entity)) => {
                let rule = find_log_rule(&change.summary, |rule| !rule.needs_subject);
                found.signals.push(Signal {
                    onset: Some(change.at),
                    // A crash loop reports its latest failure, which may be long after the first.
                    resolution: TIMESTAMP_TOLERANCE * 10,
                    fault_type: rule.and_then(|rule| rule.fault_type.clone()),
                    ..Signal::new(entity, SignalKind::Down, fact)
                });
            }
            (kind, entity) => {
                found.changes.push(ChangeEvent { entity, kind, time: change.at, fact })
            }
        }
    }
}

pub fn detect_targets(
    input: &AnalysisInput,
    id: ObservationId,
    targets: &[Target],
    found: &mut Detections,
) {
    let scope = input.home();
    let mut reported = BTreeSet::new();
    for (index, target) in targets.iter().enumerate() {
        let owner = resolve_entity(&target.labels)
            .filter(|owner| owner.kind != EntityKind::External && scope.admits(&target.labels));
        let Some(entity) = owner.map(|owner| found.topology.insert(owner)) else { continue };
        if let Some(address) = target.labels.get("instance") {
            found.topology.add_address(address, entity);
        }
        if !target.up && reported.insert(entity) {
            let rule = find_log_rule(&target.last_error, |rule| !rule.needs_subject);
            // A process that accepts the scrape and never answers is hung.
            let is_timeout = rule.is_some_and(|rule| rule.fault_type == Some(FaultType::SLOW));
            let fact =
                Fact { observation: id, items: vec![index], content: FactContent::TargetDown };
            found.signals.push(Signal {
                magnitude: TARGET_DOWN_MAGNITUDE,
                fault_type: is_timeout.then_some(FaultType::HANG),
                ..Signal::new(entity, SignalKind::Down, fact)
            });
        }
    }
}
