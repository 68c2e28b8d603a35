//! Signals in traces: self time, network gaps, where errors originate, and skipped steps.

use std::collections::HashMap;

use chrono::TimeDelta;

use super::{Detections, FAILING_RATIO, MIN_STEADY_SAMPLES, SLOW_SECONDS, logs::build_skip_signal};
use crate::{
    analysis::{
        change_point::{ChangePoint, get_median_step},
        input::{AnalysisInput, ObservationId},
        measure::Measure,
        proportion::{Proportion, ProportionRise, find_rises},
        signal::{ExclusionReason, Fact, FactContent, Signal, SignalKind, SpanMetric, SpanScope},
        stats::{best, median},
        topology::{EdgeKind, EntityIndex},
        traces::find_duration_rises,
    },
    domain::{Aspect, Timestamp, TraceSlice, TraceStep, TraceSummary, TracedOperation},
};

/// Fewer failed requests than this are no pattern.
const MIN_FAILURES: f64 = 5.0;
/// The relevance of a duration or failure that the spans attribute to a dependency.
const INHERITED_RELEVANCE: f64 = 0.3;

struct TraceDetector<'a> {
    id: ObservationId,
    is_complete: bool,
    resolution: TimeDelta,
    /// The last slice in which each service has a span.
    last_seen: HashMap<&'a str, Timestamp>,
}

/// A call of which both ends recorded spans, with the rises of the time between them.
struct Link {
    index: usize,
    caller: EntityIndex,
    callee: EntityIndex,
    last_call: Option<Timestamp>,
    rises: Vec<ChangePoint>,
}

pub fn detect(
    input: &AnalysisInput,
    id: ObservationId,
    summary: &TraceSummary,
    found: &mut Detections,
) {
    let mut last_seen = HashMap::new();
    for TracedOperation { service, slices, .. } in &summary.operations {
        let Some(last) = slices.last() else { continue };
        let latest = last_seen.entry(service.as_str()).or_insert(last.at);
        *latest = last.at.max(*latest);
    }
    let longest = summary.operations.iter().max_by_key(|operation| operation.slices.len());
    let times = longest.map(|operation| TraceSlice::points(&operation.slices, |_| Some(0.0)));
    let detector = TraceDetector {
        id,
        is_complete: input.seen(id).observation.is_whole(),
        resolution: get_median_step(&times.unwrap_or_default()),
        last_seen,
    };
    for service in &summary.services {
        found.topology.insert_workload(service);
    }
    for (index, operation) in summary.operations.iter().enumerate() {
        detector.detect_operation(index, operation, found);
    }
    let mut links = Vec::new();
    for (index, call) in summary.calls.iter().enumerate() {
        let caller = found.topology.insert_workload(&call.caller);
        let callee = found.topology.insert_peer(&call.callee);
        found.topology.add_edge(caller, callee, EdgeKind::Calls);
        detector.detect_call(SpanScope::Call(index), &call.slices, [caller, callee], found);
        if call.slices.iter().any(|slice| slice.own.is_some()) {
            let rises = find_duration_rises(&call.slices, |slice| slice.own);
            let last_call = call.slices.last().map(|slice| slice.at);
            links.push(Link { index, caller, callee, last_call, rises });
        }
    }
    detector.detect_network_delays(&links, found);
}

fn find_count_rises(
    slices: &[TraceSlice],
    count_hits: impl Fn(usize, &TraceSlice) -> u32,
) -> Vec<ProportionRise> {
    let to_counts = |(index, slice): (usize, &TraceSlice)| {
        (slice.at, Proportion::new(count_hits(index, slice), slice.calls))
    };
    find_rises(&slices.iter().enumerate().map(to_counts).collect::<Vec<_>>())
}

fn sum_counts(slices: &[TraceSlice], count_hits: fn(&TraceSlice) -> u32) -> Proportion {
    slices.iter().map(|slice| Proportion::new(count_hits(slice), slice.calls)).sum()
}

impl TraceDetector<'_> {
    fn build_signal(&self, entity: EntityIndex, kind: SignalKind, content: FactContent) -> Signal {
        Signal::new(entity, kind, Fact { observation: self.id, items: Vec::new(), content })
    }

    fn build_time_signal(
        &self,
        entity: EntityIndex,
        scope: SpanScope,
        metric: SpanMetric,
        change: &ChangePoint,
    ) -> Signal {
        let kind = match metric {
            SpanMetric::Duration => SignalKind::Latency,
            SpanMetric::SelfTime => SignalKind::SelfTime,
            SpanMetric::NetworkGap => SignalKind::NetworkDelay,
        };
        let content = FactContent::SpanTime { scope, metric, change: change.clone() };
        Signal {
            added_seconds: Some(change.after - change.before),
            ..self.build_signal(entity, kind, content).with_change(change, self.resolution)
        }
    }

    /// Adds a signal for each rise in failures, and one for failures all through the data.
    fn detect_failures(
        &self,
        entity: EntityIndex,
        scope: SpanScope,
        slices: &[TraceSlice],
        found: &mut Detections,
    ) {
        for rise in find_count_rises(slices, |_, slice| slice.failed) {
            let originated = sum_counts(&slices[rise.range.clone()], |slice| slice.failed_here);
            let is_origin = 2.0 * originated.hits > rise.during.hits;
            if is_origin || matches!(scope, SpanScope::Operation(_)) {
                let content = FactContent::SpanFailures { scope, rise: rise.clone() };
                let signal = self.build_signal(entity, SignalKind::Errors, content);
                let relevance = if is_origin { 1.0 } else { INHERITED_RELEVANCE };
                found
                    .signals
                    .push(Signal { relevance, ..signal.with_rise(&rise, self.resolution) });
            }
        }
        let is_failing = |part: &[TraceSlice]| {
            let failures = sum_counts(part, |slice| slice.failed_here);
            failures.hits >= MIN_FAILURES && failures.get_ratio() >= FAILING_RATIO
        };
        if slices.chunks(slices.len().div_ceil(4).max(1)).all(is_failing) && !slices.is_empty() {
            let Proportion { hits: failed, trials: total } =
                sum_counts(slices, |slice| slice.failed);
            let content = FactContent::SpanFailureTotal { scope, failed, total };
            found.signals.push(self.build_signal(entity, SignalKind::Errors, content));
        }
    }

    fn detect_operation(&self, index: usize, operation: &TracedOperation, found: &mut Detections) {
        let (scope, slices) = (SpanScope::Operation(index), &operation.slices);
        let entity = found.topology.insert_workload(&operation.service);
        if slices.len() >= MIN_STEADY_SAMPLES {
            found.extend_baseline(slices[0].at);
            for aspect in [Aspect::Availability, Aspect::Errors, Aspect::Latency] {
                found.add_coverage(entity, aspect);
            }
        }
        let untraced: Vec<_> = (operation.steps.iter())
            .filter_map(|step| self.find_untraced_callee(operation, step))
            .collect();
        let duration_rises = find_duration_rises(slices, |slice| Some(slice.duration));
        let mut self_time_rises = find_duration_rises(slices, |slice| slice.own);
        // The wait for a callee with no spans looks like self time.
        self_time_rises.retain(|_| untraced.is_empty() || !duration_rises.is_empty());
        for change in &self_time_rises {
            found.signals.push(self.build_time_signal(entity, scope, SpanMetric::SelfTime, change));
        }
        for change in &duration_rises {
            let signal = self.build_time_signal(entity, scope, SpanMetric::Duration, change);
            found.signals.push(Signal { relevance: INHERITED_RELEVANCE, ..signal });
        }
        let has_ended = |change: &ChangePoint| change.end.is_some();
        if duration_rises.iter().chain(&self_time_rises).all(has_ended)
            && slices.len() >= 2 * MIN_STEADY_SAMPLES
            && self.is_complete
        {
            let seconds = median(&slices.iter().map(|slice| slice.duration).collect::<Vec<_>>());
            let content = FactContent::SpanMedian { scope, seconds };
            let signal = self.build_signal(entity, SignalKind::Latency, content);
            found.slow_baselines.extend((seconds >= SLOW_SECONDS).then(|| signal.clone()));
            found.add_exclusion(entity, ExclusionReason::Steady(Aspect::Latency), signal.fact);
        }
        self.detect_failures(entity, scope, slices, found);

        let routine_steps = operation.steps.iter().enumerate().filter(|(_, step)| {
            // No longer running an error handler is no fault.
            Measure::of(&step.name) != Measure::Errors
                && untraced.iter().all(|(callee, _)| step.callee.as_deref() != Some(callee))
        });
        let skips = routine_steps.flat_map(|(step_index, step)| {
            let rises = find_count_rises(slices, |index, slice| {
                slice.calls.saturating_sub(step.taken.get(index).copied().unwrap_or(0))
            });
            // The newest traces lack the spans that have yet to be exported.
            let complete = rises.into_iter().filter(|rise| rise.range.start + 1 < slices.len());
            complete.filter_map(move |rise| {
                let content =
                    FactContent::SpanStepSkipped { scope, step: step_index, rise: rise.clone() };
                let signal = self.build_signal(entity, SignalKind::SkippedStep, content);
                build_skip_signal(signal, &rise, self.resolution)
            })
        });
        let (ongoing, ended): (Vec<_>, Vec<_>) = skips.partition(|signal| signal.end.is_none());
        for skips in [ongoing, ended] {
            found.signals.extend(best(skips, Signal::get_strength));
        }
        for (callee, before) in untraced {
            let content = FactContent::SpansEnded { service: callee.to_owned(), before };
            let callee = found.topology.insert_workload(callee);
            let signal = self.build_signal(callee, SignalKind::Silence, content);
            found.signals.push(Signal {
                onset: Some(before),
                resolution: self.resolution,
                ..signal
            });
        }
    }

    /// Returns a callee whose spans have stopped while the caller's client spans continue.
    fn find_untraced_callee<'a>(
        &self,
        operation: &TracedOperation,
        step: &'a TraceStep,
    ) -> Option<(&'a str, Timestamp)> {
        let (callee, slices) = (step.callee.as_deref()?, &operation.slices);
        let last_seen = self.last_seen.get(callee)?;
        let split = slices.partition_point(|slice| slice.at <= *last_seen);
        // The newest spans of a callee may not have been exported yet.
        slices.get(split + 2)?;
        let onset = slices.get(split)?.at;
        let get_ratios = |step: &TraceStep| {
            [0..split, split..slices.len()].map(|side| {
                let taken = side.clone().filter_map(|index| step.taken.get(index)).sum::<u32>();
                let calls = slices[side].iter().map(|slice| slice.calls).sum::<u32>();
                Proportion::new(taken, calls).get_ratio()
            })
        };
        let [usual, current] = get_ratios(step);
        let is_replacement = |[before, after]: [f64; 2]| after - before > usual / 2.0;
        let is_replaced = operation.steps.iter().map(get_ratios).any(is_replacement);
        (usual > 0.5 && current == 0.0 && is_replaced).then_some((callee, onset))
    }

    /// The caller's spans stand in for a callee that records none: a database, or a dead service.
    fn detect_call(
        &self,
        scope: SpanScope,
        slices: &[TraceSlice],
        [caller, callee]: [EntityIndex; 2],
        found: &mut Detections,
    ) {
        let first_new = found.signals.len();
        if slices.iter().all(|slice| slice.own.is_none()) {
            for change in find_duration_rises(slices, |slice| Some(slice.duration)) {
                found.signals.push(self.build_time_signal(
                    callee,
                    scope,
                    SpanMetric::Duration,
                    &change,
                ));
            }
            if slices.len() >= MIN_STEADY_SAMPLES {
                found.add_coverage(callee, Aspect::Errors);
                found.add_coverage(callee, Aspect::Latency);
            }
        }
        self.detect_failures(callee, scope, slices, found);
        found.signals[first_new..].iter_mut().for_each(|signal| signal.peer = Some(caller));
    }

    /// A slow link has two ends. The end at fault has its other links slow too.
    fn detect_network_delays(&self, links: &[Link], found: &mut Detections) {
        let mut signals = Vec::new();
        for (link, rise) in
            links.iter().flat_map(|link| link.rises.iter().map(move |rise| (link, rise)))
        {
            let overlaps = |other: &&ChangePoint| {
                other.end.is_none_or(|end| end > rise.onset)
                    && rise.end.is_none_or(|end| end > other.onset)
            };
            let get_support = |end: EntityIndex, prior: f64| {
                // A process that is short of CPU is also slow to send and to read.
                let is_starved = found.signals.iter().any(|signal| {
                    signal.kind == SignalKind::SelfTime
                        && signal.entity == end
                        && signal.significance > 0.7
                        && signal.added_seconds >= Some(rise.after - rise.before)
                });
                let others = links.iter().filter(|other| {
                    other.index != link.index
                        && (other.caller == end || other.callee == end)
                        && other.last_call >= Some(rise.onset)
                });
                let agreements = others.map(|other| {
                    let scores = other.rises.iter().filter(overlaps).map(ChangePoint::get_score);
                    (2.0 * scores.fold(0.0, f64::max) / rise.get_score()).min(1.0)
                });
                let agreements: Vec<_> = agreements.collect();
                (prior + agreements.iter().sum::<f64>()) / (1.0 + agreements.len() as f64)
                    + if is_starved { 0.5 } else { 0.0 }
            };
            let ends = [
                (link.callee, link.caller, get_support(link.callee, 0.6)),
                (link.caller, link.callee, get_support(link.caller, 0.4)),
            ];
            let highest = ends[0].2.max(ends[1].2);
            for (end, peer, support) in ends {
                let scope = SpanScope::Call(link.index);
                let signal = self.build_time_signal(end, scope, SpanMetric::NetworkGap, rise);
                let relevance = match support < highest {
                    true => INHERITED_RELEVANCE * support / highest,
                    false => (0.4 + support).min(1.0),
                };
                signals.push(Signal { relevance, peer: Some(peer), ..signal });
            }
        }
        found.signals.extend(signals);
    }
}
