//! Signals in messages that are new or surging, and in whom each one blames.

use std::collections::HashMap;

use super::{
    LogDetector,
    dependency::{find_address, find_named_entities, resolve_dependency},
};
use crate::{
    analysis::{
        detect::{Detections, FAILING_RATIO},
        proportion::{Proportion, find_rises},
        signal::{ExclusionReason, FactContent, Signal, SignalKind, TIMESTAMP_TOLERANCE},
        topology::{EdgeKind, EntityIndex},
    },
    domain::{Aspect, EntityKind, FaultType, Level, LogPattern, Timestamp},
    packs::{
        log_rule::{LogEffect, LogRule},
        technology,
    },
};

/// More error lines than this ratio of a service's lines are not background noise.
const FAILING_LINE_RATIO: f64 = 0.2;
/// A message that a rule classifies is evidence even if it is logged only once.
const KNOWN_ERROR_SIGNIFICANCE: f64 = 0.7;
const KNOWN_ERROR_MAGNITUDE: f64 = 2.5;
/// The relevance of a surge of lines below the warning level.
const NOTICE_RELEVANCE: f64 = 0.15;
/// Phrases of HTTP clients' own request logs.
const CLIENT_PHRASES: [&str; 4] =
    ["outbound", "outgoing", "received http response", "end processing http request"];

impl LogDetector<'_> {
    /// `indices` are the patterns of `entity`.
    pub(super) fn detect_messages(
        &self,
        entity: EntityIndex,
        indices: &[usize],
        found: &mut Detections,
    ) {
        for &index in indices {
            let effect = self.lines[index].rule.map(|rule| rule.effect);
            if matches!(
                effect,
                None | Some(LogEffect::Fault | LogEffect::Dependency | LogEffect::Warning)
            ) {
                let bursts = self.find_bursts(entity, index);
                if bursts.is_empty() {
                    self.detect_preexisting(entity, index, found);
                }
                for burst in bursts {
                    self.attribute(index, burst, found);
                }
            }
        }
        self.detect_chronic_failure(entity, indices, found);
    }

    /// Returns the episodes of a pattern, measured against all lines so that traffic is not one.
    fn find_bursts(&self, entity: EntityIndex, index: usize) -> Vec<Signal> {
        let pattern = &self.logs.patterns[index];
        let counts = self.sum_buckets([index]);
        let slices =
            self.build_slices(|bucket| Proportion::new(counts[bucket], self.totals[bucket] + 1.0));
        let is_known = self.lines[index]
            .rule
            .is_some_and(|rule| rule.fault_type.as_ref().is_some_and(FaultType::is_specific));
        let mut bursts = Vec::new();
        for rise in find_rises(&slices) {
            let (start, length) = (rise.range.start, rise.range.len() as f64);
            // Its ratio also rises when other lines stop, so its own rate must rise too.
            if rise.magnitude < 1.0
                || rise.during.hits / length <= 2.0 * rise.baseline.hits / start as f64
            {
                continue;
            }
            // A flood that begins late in a bucket is split at the next, and is no older for that.
            let is_new = start > 1 && counts[..start - 1].iter().all(|count| *count == 0.0)
                || counts[..start].iter().all(|count| *count == 0.0);
            let onset = pattern.first.filter(|_| is_new).unwrap_or(rise.onset);
            let earlier_count = if is_new { 0.0 } else { counts[..start].iter().sum() };
            let count = counts.iter().sum::<f64>() - earlier_count;
            let content = FactContent::LogBurst { onset, count, earlier_count };
            let signal = self.build_signal(entity, SignalKind::ErrorLog, vec![index], content);
            bursts.push(Signal { onset: Some(onset), ..signal.with_rise(&rise, self.resolution) });
        }
        if is_known
            && bursts.iter().all(|burst| burst.significance < KNOWN_ERROR_SIGNIFICANCE)
            && let Some((first, last)) = pattern.first.zip(pattern.last)
            && self.has_baseline_before(first)
        {
            let content = FactContent::LogBurst {
                onset: first,
                count: pattern.count as f64,
                earlier_count: 0.0,
            };
            return vec![Signal {
                onset: Some(first),
                end: Some(last + TIMESTAMP_TOLERANCE / 2).filter(|end| *end < self.logs.span.end),
                significance: KNOWN_ERROR_SIGNIFICANCE,
                ..self.build_signal(entity, SignalKind::ErrorLog, vec![index], content)
            }];
        }
        bursts
    }

    /// Whether enough of the logs precede `time` to show that a message is new.
    pub(super) fn has_baseline_before(&self, time: Timestamp) -> bool {
        time - self.logs.span.start > self.logs.span.length() / 5
    }

    fn detect_preexisting(&self, entity: EntityIndex, index: usize, found: &mut Detections) {
        let pattern = &self.logs.patterns[index];
        let is_recent = pattern.buckets[pattern.buckets.len() / 2..].iter().any(|count| *count > 0);
        if let Some(first) = pattern.first.filter(|first| !self.has_baseline_before(*first))
            && pattern.get_effective_level() >= Level::Error
            && is_recent
        {
            let content = FactContent::LogChronic { first };
            let signal = self.build_signal(entity, SignalKind::ErrorLog, vec![index], content);
            found.add_exclusion(entity, ExclusionReason::Preexisting, signal.fact);
        }
    }

    /// A fault that is older than the data shows no change, and is still no sign of health.
    fn detect_chronic_failure(
        &self,
        entity: EntityIndex,
        indices: &[usize],
        found: &mut Detections,
    ) {
        let patterns = &self.logs.patterns;
        let is_error = |index: &usize| {
            patterns[*index].get_effective_level() >= Level::Error
                && self.lines[*index].rule.is_none_or(|rule| {
                    !matches!(rule.effect, LogEffect::Warning | LogEffect::Ignore)
                })
        };
        let is_request = |index: &usize| patterns[*index].status.is_some();
        let groups = [
            (indices.to_vec(), FAILING_LINE_RATIO),
            (indices.iter().copied().filter(is_request).collect(), FAILING_RATIO),
        ];
        for (group, max_ratio) in groups {
            let errors: Vec<_> = group.iter().copied().filter(is_error).collect();
            let (error_counts, all_counts) =
                (self.sum_buckets(errors.clone()), self.sum_buckets(group));
            let part_length = self.starts.len().div_ceil(8).max(1);
            // A service that logs little but an occasional error is quiet, and not failing.
            let min_count = (self.resolution * part_length as i32).as_seconds_f64() / 60.0;
            let is_failing = |(errors, all): (&[f64], &[f64])| {
                let count = errors.iter().sum::<f64>();
                count > min_count && count > max_ratio * all.iter().sum::<f64>()
            };
            if let Some(&index) = errors.first()
                && let Some(first) = patterns[index].first
                && errors.iter().any(|index| {
                    patterns[*index].last
                        >= Some(self.logs.span.end - TIMESTAMP_TOLERANCE / 2 - self.resolution)
                })
                && error_counts
                    .rchunks_exact(part_length)
                    .zip(all_counts.rchunks_exact(part_length))
                    .all(is_failing)
            {
                let content = FactContent::LogChronic { first };
                return self.attribute(
                    index,
                    self.build_signal(entity, SignalKind::ErrorLog, vec![index], content),
                    found,
                );
            }
        }
    }

    /// Classifies an episode of pattern `index`, and adds it for each entity that it is about.
    fn attribute(&self, index: usize, signal: Signal, found: &mut Detections) {
        let (pattern, line) = (&self.logs.patterns[index], &self.lines[index]);
        let reporter = found.topology.get(line.reporter).clone();
        let level = pattern.get_effective_level();
        let signal = match (line.rule, pattern.status) {
            (Some(rule), _) if rule.effect == LogEffect::Dependency => {
                return self.attribute_to_dependency(index, signal, Some(rule), found);
            }
            (Some(rule), _) if rule.effect == LogEffect::Fault => {
                build_known_error(signal, rule.fault_type.clone())
            }
            (None, Some(status @ 500..))
                if matches!(status, 502 | 504)
                    || technology::is_proxy(&reporter.name)
                    || is_outbound_request(pattern, &line.text) =>
            {
                return self.attribute_to_dependency(index, signal, None, found);
            }
            (None, Some(500..)) => Signal { kind: SignalKind::Errors, ..signal },
            // A database's other errors are about its clients' statements.
            (None, None) if level >= Level::Error && reporter.kind != EntityKind::Database => {
                let client = technology::find_by_client(&line.text.to_ascii_lowercase());
                let instance = client
                    .and_then(|client| found.topology.find_instance(client, Some(line.reporter)));
                for named in find_named_entities(&found.topology, line.reporter, &line.text)
                    .into_iter()
                    .chain(instance)
                {
                    found.topology.add_edge(line.reporter, named, EdgeKind::Mentions);
                }
                signal
            }
            // A database logs a statement's duration only when it is slow.
            _ if reporter.kind == EntityKind::Database && !pattern.durations.is_empty() => Signal {
                relevance: 0.7,
                aspect: Aspect::Latency,
                ..build_known_error(signal, Some(FaultType::SLOW_QUERY))
            },
            _ if level >= Level::Warn && pattern.status.is_none() => {
                Signal { kind: SignalKind::Warning, ..signal }
            }
            (_, Some(400..)) => Signal { kind: SignalKind::Warning, relevance: 0.5, ..signal },
            _ => Signal { kind: SignalKind::Warning, relevance: NOTICE_RELEVANCE, ..signal },
        };
        found.signals.push(signal);
    }

    /// With no `rule`, the line is a 5xx that the reporter received or passed on.
    pub(super) fn attribute_to_dependency(
        &self,
        index: usize,
        signal: Signal,
        rule: Option<&LogRule>,
        found: &mut Detections,
    ) {
        let (pattern, line) = (&self.logs.patterns[index], &self.lines[index]);
        let fault_type = rule.and_then(|rule| rule.fault_type.clone()).unwrap_or(FaultType::ERRORS);
        let rule_technology = rule.and_then(|rule| rule.technology.as_deref());
        let is_database = found.topology.get(line.reporter).kind == EntityKind::Database;
        let dependency = match rule {
            _ if is_database && fault_type.is_specific() => Some(line.reporter),
            None if !is_outbound_request(pattern, &line.text) => None,
            _ => {
                resolve_dependency(&mut found.topology, line.reporter, &line.text, rule_technology)
            }
        };
        let aspect = match &fault_type {
            kind if *kind == FaultType::DOWN => Aspect::Availability,
            kind if *kind == FaultType::SLOW => Aspect::Latency,
            _ => Aspect::Errors,
        };
        if dependency == Some(line.reporter) || is_database {
            // A database also logs each client that disconnects.
            let signal = match fault_type.is_specific() {
                true => build_known_error(signal, Some(fault_type)),
                false => Signal { kind: SignalKind::Warning, ..signal },
            };
            return found.signals.push(signal);
        }
        if dependency.is_none()
            && rule.is_some()
            && aspect != Aspect::Availability
            && !fault_type.is_specific()
            && !line.text.contains("upstream")
        {
            // Nothing shows that the timeout or error came from a call.
            return found.signals.push(Signal { aspect, ..signal });
        }
        if let Some(dependency) = dependency {
            found.topology.add_edge(line.reporter, dependency, EdgeKind::Mentions);
            found.signals.push(Signal {
                entity: dependency,
                kind: SignalKind::ReportedFailure,
                aspect,
                peer: Some(line.reporter),
                fault_type: Some(fault_type),
                ..signal.clone()
            });
        }
        found.signals.push(Signal {
            kind: SignalKind::OutboundFailure,
            aspect,
            peer: dependency,
            fault_type: rule.and_then(|rule| rule.caller_fault_type.clone()),
            ..signal
        });
    }

    /// A message that another service has logged all along, such as a framework's, says less.
    pub(super) fn discount_common_messages(&self, signals: &mut [Signal]) {
        let mut first_seen: HashMap<&str, (Timestamp, &str)> = HashMap::new();
        for pattern in &self.logs.patterns {
            let Some(first) = pattern.first.filter(|_| pattern.status.is_none()) else { continue };
            let earliest = first_seen.entry(&pattern.template).or_insert((first, &pattern.service));
            *earliest = (*earliest).min((first, &pattern.service));
        }
        for signal in signals
            .iter_mut()
            .filter(|signal| matches!(signal.kind, SignalKind::ErrorLog | SignalKind::Warning))
        {
            let pattern = &self.logs.patterns[signal.fact.items[0]];
            if first_seen.get(&*pattern.template).is_some_and(|(first, service)| {
                *service != pattern.service && !self.has_baseline_before(*first)
            }) {
                signal.relevance /= 2.0;
            }
        }
    }
}

fn build_known_error(signal: Signal, fault_type: Option<FaultType>) -> Signal {
    let magnitude = signal.magnitude.max(KNOWN_ERROR_MAGNITUDE);
    Signal { kind: SignalKind::KnownError, fault_type, magnitude, ..signal }
}

/// Whether a request line records a call that the service made. A server logs only the path, or
/// else says whom the request came from.
fn is_outbound_request(pattern: &LogPattern, text: &str) -> bool {
    let message = pattern.example.message.to_ascii_lowercase();
    let has_url = message.split_once('/').is_some_and(|(before, rest)| {
        (before.ends_with("http:") || before.ends_with("https:")) && !rest.contains(" from ")
    });
    CLIENT_PHRASES.iter().any(|phrase| message.contains(phrase))
        || has_url && !message.contains("request finished") && find_address(text).is_some()
}
