//! Signals in the durations that log lines carry.

use std::collections::BTreeMap;

use super::LogDetector;
use crate::{
    analysis::{
        change_point::{MIN_DURATION_SECONDS, ScaledSeries},
        detect::{Detections, MIN_STEADY_SAMPLES},
        signal::{FactContent, Signal, SignalKind},
        stats::median,
        topology::EntityIndex,
    },
    domain::{Aspect, Point},
};

/// A smaller rise in a logged duration is within the rounding of most log formats.
const MIN_ADDED_SECONDS: f64 = 0.02;

impl LogDetector<'_> {
    /// `indices` are the patterns of `entity`. Those of one route are combined across statuses.
    pub(super) fn detect_durations(
        &self,
        entity: EntityIndex,
        indices: &[usize],
        found: &mut Detections,
    ) {
        let mut by_route: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for &index in indices {
            let pattern = &self.logs.patterns[index];
            if !pattern.durations.is_empty() {
                by_route
                    .entry(pattern.route.as_deref().unwrap_or(&pattern.template))
                    .or_default()
                    .push(index);
            }
        }
        for members in by_route.into_values() {
            let points = self.compute_mean_durations(&members);
            if points.len() < 2 * MIN_STEADY_SAMPLES {
                continue;
            }
            found.add_coverage(entity, Aspect::Latency);
            let early: Vec<_> =
                points[..points.len() / 3].iter().map(|point| point.value).collect();
            found
                .baseline_latency
                .entry(entity)
                .or_insert(median(&early).max(MIN_DURATION_SECONDS));
            let series =
                ScaledSeries::new(&points, |seconds| (seconds + MIN_DURATION_SECONDS).ln());
            for change in series.find_rises() {
                let added_seconds = change.after - change.before;
                if added_seconds >= MIN_ADDED_SECONDS {
                    let content = FactContent::LogDuration { change: change.clone() };
                    let signal =
                        self.build_signal(entity, SignalKind::Latency, members.clone(), content);
                    found.signals.push(Signal {
                        added_seconds: Some(added_seconds),
                        is_in_process: true,
                        ..signal.with_change(&change, self.resolution)
                    });
                }
            }
        }
    }

    /// Returns the mean duration of the patterns at `indices`, for each bucket that has a line.
    fn compute_mean_durations(&self, indices: &[usize]) -> Vec<Point> {
        let get_mean = |(bucket, start): (usize, &_)| {
            let (mut seconds, mut count) = (0.0, 0.0);
            for pattern in indices.iter().map(|index| &self.logs.patterns[*index]) {
                let lines = f64::from(*pattern.buckets.get(bucket)?);
                seconds += lines * f64::from(*pattern.durations.get(bucket)?);
                count += lines;
            }
            (count > 0.0).then(|| Point { at: *start, value: seconds / count })
        };
        self.starts.iter().enumerate().filter_map(get_mean).collect()
    }
}
