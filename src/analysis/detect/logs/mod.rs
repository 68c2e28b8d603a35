//! Signals in log patterns.

mod absence;
mod dependency;
mod durations;
mod lifecycle;
mod messages;

use std::collections::BTreeMap;

pub use absence::build_skip_signal;
use chrono::TimeDelta;

use super::{Detections, MIN_STEADY_SAMPLES};
use crate::{
    analysis::{
        input::{CollectedObservation, ObservationId},
        proportion::{Proportion, Slice},
        signal::{Fact, FactContent, Signal, SignalKind},
        topology::EntityIndex,
    },
    domain::{Aspect, Data, Level, LogPatterns, Timestamp, TracedOperation},
    packs::log_rule::{LogRule, find_log_rule},
};

/// The patterns of one source.
struct LogDetector<'a> {
    id: ObservationId,
    logs: &'a LogPatterns,
    /// The start of each bucket.
    starts: Vec<Timestamp>,
    resolution: TimeDelta,
    /// The lines of all services in each bucket.
    totals: Vec<f64>,
    /// For each pattern.
    lines: Vec<ClassifiedLine>,
    traced: Vec<&'a TracedOperation>,
}

/// What is known of one pattern apart from its counts.
struct ClassifiedLine {
    /// The entity that logs it.
    reporter: EntityIndex,
    text: String,
    rule: Option<&'static LogRule>,
}

pub fn detect(
    surveys: &[(ObservationId, &CollectedObservation)],
    id: ObservationId,
    logs: &LogPatterns,
    found: &mut Detections,
) {
    let bucket_count = logs.patterns.iter().map(|pattern| pattern.buckets.len()).max().unwrap_or(0);
    let resolution = logs.span.length() / bucket_count.max(1) as i32;
    let lines = logs.patterns.iter().map(|pattern| {
        let text = dependency::extract_error_text(pattern);
        let level = pattern.get_effective_level();
        let is_complaint =
            level >= Level::Warn || level == Level::Unknown && pattern.status.is_none();
        let rule = find_log_rule(&text, |rule| {
            (is_complaint || rule.any_level) && (pattern.subject.is_some() || !rule.needs_subject)
        });
        ClassifiedLine { reporter: found.topology.insert_workload(&pattern.service), text, rule }
    });
    let traced = surveys.iter().flat_map(|(_, collected)| match &collected.observation.data {
        Data::Traces(summary) => &summary.operations[..],
        _ => &[],
    });
    let mut detector = LogDetector {
        id,
        logs,
        starts: (0..bucket_count as i32)
            .map(|index| logs.span.start + resolution * index)
            .collect(),
        resolution,
        totals: Vec::new(),
        lines: lines.collect(),
        traced: traced.collect(),
    };
    detector.totals = detector.sum_buckets(0..logs.patterns.len());
    if detector.totals.iter().filter(|count| **count > 0.0).count() >= MIN_STEADY_SAMPLES {
        let first = logs.patterns.iter().filter_map(|pattern| pattern.first).min();
        found.extend_baseline(first.unwrap_or(logs.span.start));
    }

    let mut by_entity: BTreeMap<EntityIndex, Vec<usize>> = BTreeMap::new();
    for (index, line) in detector.lines.iter().enumerate() {
        by_entity.entry(line.reporter).or_default().push(index);
    }
    let first_new = found.signals.len();
    detector.detect_lifecycles(&by_entity, found);
    for (entity, mut indices) in by_entity {
        indices.sort_by_key(|index| std::cmp::Reverse(logs.patterns[*index].count));
        detector.detect_messages(entity, &indices, found);
        detector.detect_durations(entity, &indices, found);
        detector.detect_absences(entity, &indices, found);
        let service = &logs.patterns[indices[0]].service;
        let mut files = logs.readability.iter().filter(|file| file.service == *service);
        let is_classified = |index: &usize| {
            let pattern = &logs.patterns[*index];
            pattern.level != Level::Unknown || pattern.status.is_some()
        };
        if files.all(|file| file.is_understood()) && indices.iter().any(is_classified) {
            found.add_coverage(entity, Aspect::Errors);
        }
    }
    detector.discount_common_messages(&mut found.signals[first_new..]);
}

impl LogDetector<'_> {
    /// Returns the total count in each bucket of the patterns at `indices`.
    fn sum_buckets(&self, indices: impl IntoIterator<Item = usize>) -> Vec<f64> {
        self.sum_rows(indices.into_iter().map(|index| &self.logs.patterns[index].buckets))
    }

    fn sum_rows<'b>(&self, rows: impl Iterator<Item = &'b Vec<u32>>) -> Vec<f64> {
        let mut sums = vec![0.0; self.starts.len()];
        for row in rows {
            sums.iter_mut().zip(row).for_each(|(sum, count)| *sum += f64::from(*count));
        }
        sums
    }

    fn build_slices(&self, get_counts: impl Fn(usize) -> Proportion) -> Vec<Slice> {
        self.starts.iter().enumerate().map(|(index, start)| (*start, get_counts(index))).collect()
    }

    fn build_signal(
        &self,
        entity: EntityIndex,
        kind: SignalKind,
        items: Vec<usize>,
        content: FactContent,
    ) -> Signal {
        let fact = Fact { observation: self.id, items, content };
        Signal { resolution: self.resolution, ..Signal::new(entity, kind, fact) }
    }
}
