//! Signals in lines that are logged once: a fatal error, a shutdown, a supervisor's message.

use std::collections::BTreeMap;

use chrono::TimeDelta;

use super::LogDetector;
use crate::{
    analysis::{
        detect::Detections,
        signal::{ExclusionReason, FactContent, Signal, SignalKind, TIMESTAMP_TOLERANCE},
        topology::EntityIndex,
    },
    domain::{Aspect, EntityKind, FaultType, Level, Timestamp},
    packs::log_rule::LogEffect,
};

/// A process that is exiting logs for no longer than this.
const MAX_EXIT_TIME: TimeDelta = TimeDelta::seconds(10);
/// A hexadecimal run of this length marks a transient unit or a container's ID.
const MIN_ID_LENGTH: usize = 12;
const STOP_MAGNITUDE: f64 = 3.0;

impl LogDetector<'_> {
    /// Returns the entity that pattern `index` is about: its subject, or else its reporter.
    fn resolve_subject(&self, index: usize, found: &mut Detections) -> Option<EntityIndex> {
        let Some(subject) = &self.logs.patterns[index].subject else {
            return Some(self.lines[index].reporter);
        };
        let mut runs = subject.split(|c: char| !c.is_ascii_hexdigit());
        let is_id = runs.any(|run| run.len() >= MIN_ID_LENGTH) && !subject.contains('@');
        // A unit is often its container's name with a prefix.
        let others = self.logs.patterns.iter().filter_map(|pattern| pattern.subject.as_deref());
        let shorter = others.filter(|other| {
            subject.strip_suffix(other).is_some_and(|prefix| prefix.ends_with(['_', '-']))
                && other.contains(['_', '-'])
        });
        let name = shorter.min_by_key(|other| other.len()).unwrap_or(subject);
        (!is_id).then(|| match name.contains(':') {
            true => found.topology.insert_peer(name),
            false => found.topology.insert_workload(name),
        })
    }

    /// Returns the start of the last run of buckets in which pattern `index` occurs.
    fn find_last_run(&self, index: usize) -> Option<Timestamp> {
        let pattern = &self.logs.patterns[index];
        let buckets = self.starts.iter().zip(&pattern.buckets).rev();
        let mut starts = buckets.filter(|(_, count)| **count > 0).map(|(start, _)| *start);
        let mut run_start = starts.next()?;
        for start in starts {
            if run_start - start > TIMESTAMP_TOLERANCE + self.resolution {
                return pattern
                    .last
                    .filter(|last| *last - run_start <= self.resolution)
                    .or(Some(run_start));
            }
            run_start = start;
        }
        pattern.first
    }

    /// `by_entity` has the patterns that each entity logs.
    pub(super) fn detect_lifecycles(
        &self,
        by_entity: &BTreeMap<EntityIndex, Vec<usize>>,
        found: &mut Detections,
    ) {
        let patterns = &self.logs.patterns;
        let get_effect = |index: usize| self.lines[index].rule.map(|rule| rule.effect);
        let mut last_starts: BTreeMap<EntityIndex, Option<Timestamp>> = BTreeMap::new();
        let mut stops = Vec::new();
        for (index, pattern) in patterns.iter().enumerate() {
            // A database calls it fatal when it refuses or loses one session.
            let is_crash = pattern.level == Level::Fatal
                && match self.lines[index].rule {
                    Some(rule)
                        if found.topology.get(self.lines[index].reporter).kind
                            == EntityKind::Database =>
                    {
                        rule.effect == LogEffect::Fault
                    }
                    Some(rule) => rule.technology.is_none() && rule.effect != LogEffect::Warning,
                    None => true,
                };
            match get_effect(index) {
                Some(LogEffect::Ignore) => {}
                Some(LogEffect::Stopped | LogEffect::Unreachable) => stops.push(index),
                _ if is_crash => stops.push(index),
                _ => {}
            }
        }
        let stops: Vec<_> = stops
            .into_iter()
            .filter_map(|index| Some((index, self.resolve_subject(index, found)?)))
            .collect();
        for index in
            (0..patterns.len()).filter(|index| get_effect(*index) == Some(LogEffect::Started))
        {
            // Only the units that stopped are entities: a host starts hundreds of others.
            let subject = patterns[index].subject.as_deref();
            let entity = subject
                .map_or(Some(self.lines[index].reporter), |name| found.topology.find_by_name(name));
            if let Some(last_start) = entity.map(|entity| last_starts.entry(entity).or_default()) {
                *last_start = patterns[index].last.max(*last_start);
            }
        }
        for (entity, indices) in by_entity {
            let last = indices.iter().max_by_key(|index| patterns[**index].last);
            if last.is_some_and(|index| {
                get_effect(*index) == Some(LogEffect::Finished) && patterns[*index].count == 1
            }) {
                found.retired.insert(*entity);
            }
        }
        for (index, entity) in stops {
            let (pattern, rule) = (&patterns[index], self.lines[index].rule);
            let (Some(first), Some(last), Some(onset)) =
                (pattern.first, pattern.last, self.find_last_run(index))
            else {
                continue;
            };
            if pattern.count > 2
                && !self.has_baseline_before(first)
                && last - first > self.logs.span.length() / 2
            {
                let fact = self
                    .build_signal(
                        entity,
                        SignalKind::Down,
                        vec![index],
                        FactContent::LogChronic { first },
                    )
                    .fact;
                found.add_exclusion(entity, ExclusionReason::Preexisting, fact);
                continue;
            }
            let own_lines = by_entity.get(&entity).into_iter().flatten();
            let last_line = own_lines.filter_map(|index| patterns[*index].last).max();
            let is_repeating = pattern.count > 2 && self.logs.span.end - last < (last - onset) / 2;
            let restart =
                last_starts.get(&entity).copied().flatten().filter(|start| *start >= last);
            let resumed =
                last_line.filter(|line| *line > last + MAX_EXIT_TIME).map(|_| last + MAX_EXIT_TIME);
            let is_unreachable = get_effect(index) == Some(LogEffect::Unreachable);
            let kind = if is_unreachable { SignalKind::ReportedFailure } else { SignalKind::Down };
            let fault_type = rule
                .filter(|rule| rule.effect != LogEffect::Dependency)
                .and_then(|rule| rule.fault_type.clone());
            let is_outbound = get_effect(index) == Some(LogEffect::Dependency);
            found.signals.push(Signal {
                onset: Some(onset),
                end: restart.or(resumed.filter(|_| !is_unreachable)).filter(|_| !is_repeating),
                magnitude: STOP_MAGNITUDE,
                aspect: Aspect::Availability,
                fault_type: fault_type.or(Some(FaultType::CRASH)),
                // The program exited because a dependency failed.
                relevance: if is_outbound { 0.3 } else { 1.0 },
                ..self.build_signal(
                    entity,
                    kind,
                    vec![index],
                    FactContent::LogEvent { time: if onset == first { first } else { last } },
                )
            });
            if is_outbound {
                let signal = self.build_signal(
                    entity,
                    SignalKind::ErrorLog,
                    vec![index],
                    FactContent::LogEvent { time: last },
                );
                self.attribute_to_dependency(
                    index,
                    Signal { onset: Some(onset), ..signal },
                    rule,
                    found,
                );
            }
        }
    }
}
