//! Signals in what a service no longer logs. Code that returns or throws early may log no error,
//! only omit a line that used to follow.

use chrono::TimeDelta;

use super::LogDetector;
use crate::{
    analysis::{
        detect::Detections,
        proportion::{Proportion, ProportionRise, find_rises},
        signal::{FactContent, Signal, SignalKind, TIMESTAMP_TOLERANCE},
        stats::{best, confidence},
        topology::EntityIndex,
    },
    domain::{Level, LogPattern, RequestPath, Timestamp, TraceSlice},
};

/// A step is routine if requests skipped it no more often than this.
const MAX_ROUTINE_SKIP_RATIO: f64 = 0.15;
const MIN_SKIP_INCREASE: f64 = 0.35;
const MAX_SKIP_MAGNITUDE: f64 = 2.5;
/// How many of a service's most frequent patterns are compared with each other.
const MAX_COMPARED_PATTERNS: usize = 40;
/// Templates with a common prefix of this many bytes come from one log statement.
const SAME_STATEMENT_BYTES: usize = 110;

/// Completes `signal` for a rise in skips, if the step was routine and the rise is large.
pub fn build_skip_signal(
    signal: Signal,
    rise: &ProportionRise,
    resolution: TimeDelta,
) -> Option<Signal> {
    let (before, during) = (rise.baseline.get_ratio(), rise.during.get_ratio());
    (before <= MAX_ROUTINE_SKIP_RATIO && during > before + MIN_SKIP_INCREASE).then(|| Signal {
        // A step that is only taken less often may reflect a different mix of requests.
        relevance: if during > 0.9 { 1.0 } else { 0.65 },
        magnitude: rise.magnitude.min(MAX_SKIP_MAGNITUDE),
        ..signal.with_rise(rise, resolution)
    })
}

fn count_common_prefix(a: &LogPattern, b: &LogPattern) -> usize {
    a.template.bytes().zip(b.template.bytes()).take_while(|(a, b)| a == b).count()
}

/// Whether `new` began as `old` ended, and continues at its rate.
fn is_replacement(new: &LogPattern, old: &LogPattern) -> bool {
    let get_rate = |pattern: &LogPattern| {
        Some(pattern.count as f64 / (pattern.last? - pattern.first?).as_seconds_f64())
    };
    new.level == old.level
        && new
            .first
            .zip(old.last)
            .is_some_and(|(first, last)| (first - last).abs() <= TIMESTAMP_TOLERANCE * 2)
        && get_rate(new)
            .zip(get_rate(old))
            .is_some_and(|(new, old)| (0.7..1.4).contains(&(new / old)))
}

impl LogDetector<'_> {
    /// `indices` are the patterns of `entity`, the most frequent first.
    pub(super) fn detect_absences(
        &self,
        entity: EntityIndex,
        indices: &[usize],
        found: &mut Detections,
    ) {
        let patterns = &self.logs.patterns;
        let frequent = &indices[..indices.len().min(MAX_COMPARED_PATTERNS)];
        // Debug lines stop when the log level changes, and a request line's failure has its own signal.
        let is_routine = |index: &&usize| {
            let pattern = &patterns[**index];
            matches!(pattern.level, Level::Info | Level::Unknown) && pattern.status.is_none()
        };
        // One statement can give several templates, and a change in its values is no skip.
        let has_variant = |step: usize| {
            indices.iter().map(|index| &patterns[*index]).any(|other| {
                other.level == patterns[step].level
                    && other.last > patterns[step].last
                    && count_common_prefix(other, &patterns[step]) >= SAME_STATEMENT_BYTES
            })
        };
        let paths: Vec<Vec<&RequestPath>> = (frequent.iter())
            .map(|index| self.logs.paths.iter().filter(|path| path.steps.contains(index)).collect())
            .collect();
        let skips =
            frequent.iter().filter(is_routine).filter(|step| !has_variant(**step)).flat_map(
                |&step| {
                    // Requests may take another branch, or a release may have reworded the line.
                    let is_replaced =
                        indices.iter().any(|new| is_replacement(&patterns[*new], &patterns[step]));
                    let references = frequent.iter().zip(&paths);
                    let skips = references.filter_map(move |(reference, paths)| {
                        self.find_skip(entity, step, *reference, paths)
                    });
                    skips.chain(self.find_ended_pattern(entity, step)).map(move |signal| Signal {
                        relevance: signal.relevance * if is_replaced { 0.5 } else { 1.0 },
                        ..signal
                    })
                },
            );
        found.signals.extend(best(skips, Signal::get_strength));
        found.signals.extend(self.find_silence(entity, indices));
    }

    /// `step` used to accompany `reference`: in the same requests, or else one for one.
    fn find_skip(
        &self,
        entity: EntityIndex,
        step: usize,
        reference: usize,
        paths: &[&RequestPath],
    ) -> Option<Signal> {
        let [step_pattern, reference_pattern] =
            [step, reference].map(|index| &self.logs.patterns[index]);
        let is_similar = 5 * count_common_prefix(step_pattern, reference_pattern)
            >= 4 * step_pattern.template.len();
        if step_pattern.count >= reference_pattern.count || is_similar {
            return None;
        }
        let with_step = paths.iter().filter(|path| path.steps.contains(&step));
        let by_request = [
            self.sum_rows(with_step.map(|path| &path.buckets)),
            self.sum_rows(paths.iter().map(|path| &path.buckets)),
        ];
        let by_line = [self.sum_buckets([step]), self.sum_buckets([reference])];
        let skips = [&by_request, &by_line].into_iter().filter_map(|[taken, trials]| {
            let slices = self.build_slices(|bucket| {
                Proportion::new(
                    (trials[bucket] - taken[bucket]).abs(),
                    trials[bucket].max(taken[bucket]),
                )
            });
            let rise = find_rises(&slices).pop()?;
            let [step_count, reference_count] =
                by_line.each_ref().map(|counts| counts[rise.range.start..].iter().sum::<f64>());
            let has_stopped = step_pattern.last < self.starts.get(rise.range.start + 1).copied();
            let is_behind =
                reference_pattern.level < Level::Warn && 3.0 * step_count < 2.0 * reference_count;
            let content = match step_pattern.last.filter(|_| has_stopped) {
                Some(last) => FactContent::LogPatternEnded { last },
                None => FactContent::LogStepSkipped,
            };
            let signal =
                self.build_signal(entity, SignalKind::SkippedStep, vec![step, reference], content);
            build_skip_signal(signal, &rise, self.resolution).filter(|_| has_stopped || is_behind)
        });
        best(skips, Signal::get_strength)
    }

    /// `step` has stopped, though traces show that each operation of its service is still called.
    fn find_ended_pattern(&self, entity: EntityIndex, step: usize) -> Option<Signal> {
        let pattern = &self.logs.patterns[step];
        let (last, line_count) = (pattern.last?, pattern.count as f64);
        let count_calls = |slices: &[TraceSlice], from: Timestamp, to: Timestamp| {
            let within = slices.iter().filter(|slice| slice.at > from && slice.at <= to);
            within.map(|slice| f64::from(slice.calls)).sum::<f64>()
        };
        let operations =
            self.traced.iter().filter(|operation| operation.service == pattern.service);
        let sides: Vec<_> = operations
            .map(|operation| {
                let span = self.logs.span;
                (
                    count_calls(&operation.slices, span.start, last),
                    count_calls(&operation.slices, last, span.end),
                )
            })
            .collect();
        let busiest = sides.iter().map(|(before, _)| *before).fold(0.0, f64::max);
        let surprises = (sides.iter())
            .filter(|(before, _)| *before > 0.0 && *before >= busiest.min(line_count) / 2.0)
            .map(|(before, after)| {
                (line_count.min(*before) * (after / before).ln_1p()).min(*after)
            });
        // Lines come in bursts, so each is less than one independent trial.
        let significance = confidence(surprises.reduce(f64::min)? / 1.5);
        let content = FactContent::LogPatternEnded { last };
        let signal = self.build_signal(entity, SignalKind::SkippedStep, vec![step], content);
        (significance > 0.0).then_some(Signal { onset: Some(last), significance, ..signal })
    }

    /// A service that logged steadily and then stopped, while the others continued.
    fn find_silence(&self, entity: EntityIndex, indices: &[usize]) -> Option<Signal> {
        let counts = self.sum_buckets(indices.iter().copied());
        let slices = self.build_slices(|bucket| {
            let has_lines = self.totals[bucket] > 0.0;
            Proportion::new(u8::from(has_lines && counts[bucket] == 0.0), u8::from(has_lines))
        });
        let rise = find_rises(&slices).pop()?;
        let index = *indices.iter().max_by_key(|index| self.logs.patterns[**index].last)?;
        let last = self.logs.patterns[index].last?;
        let signal = self.build_signal(
            entity,
            SignalKind::Silence,
            vec![index],
            FactContent::LogSilence { last },
        );
        (rise.baseline.get_ratio() <= MAX_ROUTINE_SKIP_RATIO && last <= rise.onset)
            .then_some(Signal { onset: Some(last), significance: rise.significance, ..signal })
    }
}
