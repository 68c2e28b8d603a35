//! Finds each episode in which a series left its baseline, and how significant that episode is.

use std::ops::Range;

use chrono::TimeDelta;

use super::stats::{best, confidence, mean, median, quantile, ramp};
use crate::domain::{Point, Timestamp};

/// Lower bound on a baseline's standard deviation, on the log scale.
const MIN_SPREAD: f64 = 0.05;
/// A change of less than about a fifth is ignored, however steady the series.
const MIN_MAGNITUDE: f64 = 0.18;
const FULL_MAGNITUDE: f64 = 0.45;
/// A run this far above the baseline is an earlier fault, and no part of the baseline's noise.
const FAULT_MAGNITUDE: f64 = 1.0;
/// Durations shorter than this are too small to tell apart.
pub const MIN_DURATION_SECONDS: f64 = 0.003;
/// Below this significance, a series is described by its range and not as a change.
const MIN_DESCRIBED_SIGNIFICANCE: f64 = 0.3;
const MAX_SPLITS: usize = 7;
const MIN_BASELINE_SAMPLES: usize = 2;
/// Consecutive samples are correlated, so a longer run adds no significance.
const MAX_INDEPENDENT_SAMPLES: usize = 5;
const TREND_BLOCKS: usize = 8;
/// An episode has ended once the series has been back at its baseline for this long.
const RECOVERY_SECONDS: f64 = 20.0;

#[derive(Debug, Clone, PartialEq)]
pub struct ChangePoint {
    pub onset: Timestamp,
    /// The first sample back at the baseline; `None` while the episode continues.
    pub end: Option<Timestamp>,
    /// Median samples of the baseline and of the episode.
    pub before: f64,
    pub after: f64,
    /// On the caller's scale; for a plain quantity, the log of the ratio.
    pub magnitude: f64,
    /// From 0 to 1.
    pub significance: f64,
    /// How many earlier runs reached a similar level.
    pub precedent_count: usize,
    /// The first and the highest sample of a rise that had no sharp start.
    pub slope: Option<(Point, Point)>,
}

impl ChangePoint {
    /// Returns the strongest rise or fall on `scale`, for a series with no known bad direction.
    pub fn find_strongest(points: &[Point], scale: impl Fn(f64) -> f64) -> Option<Self> {
        let changes = [1.0, -1.0]
            .into_iter()
            .flat_map(|sign| ScaledSeries::new(points, |value| sign * scale(value)).find_rises());
        let described = changes.filter(|change| change.significance >= MIN_DESCRIBED_SIGNIFICANCE);
        best(described, |change| change.get_score() * if change.end.is_some() { 0.5 } else { 1.0 })
    }

    pub fn get_score(&self) -> f64 {
        self.significance * self.magnitude
    }
}

/// A series on a scale where higher is worse and equal steps matter equally.
pub struct ScaledSeries {
    points: Vec<Point>,
    levels: Vec<f64>,
}

impl ScaledSeries {
    pub fn new(points: &[Point], scale: impl Fn(f64) -> f64) -> Self {
        let scaled = points.iter().map(|point| (*point, scale(point.value)));
        let (points, levels) =
            scaled.filter(|(point, level)| point.value.is_finite() && level.is_finite()).unzip();
        Self { points, levels }
    }

    /// Returns the episodes above the baseline, in descending order of score.
    pub fn find_rises(&self) -> Vec<ChangePoint> {
        let (low, high) = (self.levels.iter())
            .fold((f64::MAX, f64::MIN), |(low, high), &level| (low.min(level), high.max(level)));
        if self.levels.len() <= MIN_BASELINE_SAMPLES || high - low < MIN_MAGNITUDE {
            return Vec::new();
        }
        let step_seconds = get_median_step(&self.points).as_seconds_f64().max(1.0);
        let recovery_length = ((RECOVERY_SECONDS / step_seconds).ceil() as usize).clamp(2, 5);
        let splits = self.list_splits().into_iter();
        let mut rises: Vec<_> =
            splits.filter_map(|split| self.test_split(split, recovery_length)).collect();
        rises.sort_by(|(a_range, a), (b_range, b)| {
            b.get_score().total_cmp(&a.get_score()).then(a_range.start.cmp(&b_range.start))
        });
        let mut kept: Vec<(Range<usize>, ChangePoint)> = Vec::new();
        for (range, rise) in rises {
            let overlaps = |(other, _): &(Range<usize>, _)| {
                range.start < other.end
                    && other.start < range.end
                    && !self.is_nested(&range, other)
                    && !self.is_nested(other, &range)
            };
            if !kept.iter().any(overlaps) {
                kept.push((range, rise));
            }
        }
        kept.into_iter().map(|(_, rise)| rise).collect()
    }

    /// Whether `inner` is a fault of its own, on top of the level that `outer` had settled at.
    fn is_nested(&self, inner: &Range<usize>, outer: &Range<usize>) -> bool {
        inner.start >= outer.start + 2 * MAX_INDEPENDENT_SAMPLES && {
            let settled = median(&self.levels[outer.start..inner.start]);
            let before = median(&self.levels[inner.start - MAX_INDEPENDENT_SAMPLES..inner.start]);
            median(&self.levels[inner.clone()]) > settled.max(before) + FAULT_MAGNITUDE
        }
    }

    /// Returns a monotonic climb over the whole series, which has no single step to find.
    pub fn find_trend(&self) -> Option<ChangePoint> {
        let block_length = self.levels.len() / TREND_BLOCKS;
        if block_length < 2 {
            return None;
        }
        let blocks: Vec<_> = self.levels.rchunks_exact(block_length).rev().map(median).collect();
        let magnitude = blocks.last()? - blocks.first()?;
        let allowed_steps = -magnitude / 20.0..magnitude / 2.0;
        let is_monotonic = blocks.array_windows().all(|[a, b]| allowed_steps.contains(&(b - a)));
        if !is_monotonic || magnitude < MIN_MAGNITUDE {
            return None;
        }
        let start_level = blocks.first()? + magnitude / 10.0;
        let start = self.levels.iter().rposition(|level| *level <= start_level)?;
        Some(ChangePoint {
            onset: self.points.get(start + 1)?.at,
            end: None,
            before: self.find_value(0..start + 1, median(&self.levels[..=start]))?,
            after: self.points.last()?.value,
            magnitude,
            significance: ramp(magnitude, MIN_MAGNITUDE, 2.0 * FULL_MAGNITUDE),
            precedent_count: 0,
            slope: Some((self.points[start], *self.points.last()?)),
        })
    }

    /// Returns the value of a sample in `range` whose level is `level`.
    fn find_value(&self, mut range: Range<usize>, level: f64) -> Option<f64> {
        range.find(|index| self.levels[*index] == level).map(|index| self.points[index].value)
    }

    /// Returns the indices at which the mean rises most: of the whole series, and locally.
    fn list_splits(&self) -> Vec<usize> {
        let count = self.levels.len();
        let mut sums = vec![0.0];
        self.levels.iter().for_each(|level| sums.push(sums[sums.len() - 1] + level));
        let get_mean = |from: usize, to: usize| (sums[to] - sums[from]) / (to - from) as f64;
        let mut splits = Vec::new();
        for (width, limit) in [(count, 2), (2, MAX_SPLITS)] {
            let get_gain = |index: usize| {
                if !(MIN_BASELINE_SAMPLES..count).contains(&index) {
                    return 0.0;
                }
                let (from, to) = (index.saturating_sub(width), count.min(index + width));
                let weight = ((index - from) * (to - index)) as f64 / (to - from) as f64;
                (get_mean(index, to) - get_mean(from, index)) * weight.sqrt()
            };
            let gains: Vec<_> = (0..=count).map(get_gain).collect();
            let is_peak = |index: &usize| {
                gains[*index] > gains[index - 1].max(MIN_MAGNITUDE / 2.0)
                    && gains[*index] >= gains[index + 1]
            };
            let mut peaks: Vec<_> = (1..count).filter(is_peak).collect();
            // Earlier faults may have larger steps than the current one.
            splits.extend(peaks.last().filter(|_| width < count));
            peaks.sort_by(|a, b| gains[*b].total_cmp(&gains[*a]));
            splits.extend(peaks.into_iter().take(limit));
        }
        splits.sort_unstable();
        splits.dedup();
        splits
    }

    /// Tests for an episode that begins at `split`, and returns it with its range of samples.
    fn test_split(
        &self,
        split: usize,
        recovery_length: usize,
    ) -> Option<(Range<usize>, ChangePoint)> {
        let (history, rest) = self.levels.split_at(split);
        let Baseline { level: baseline, spread } = Baseline::estimate(history);
        let episode = &rest[..measure_episode(rest, baseline, recovery_length)];
        let end = split + episode.len();
        let magnitude = median(episode) - baseline;
        if episode.is_empty() || magnitude < MIN_MAGNITUDE {
            return None;
        }
        // A rate or a moving average takes a few samples to climb.
        let lead_level = baseline + (3.0 * spread).max(magnitude / 10.0);
        let steps = self.levels[..=split].array_windows().rev();
        // The split may lie after the onset, where the series is already at the episode's level.
        let episode_level = baseline + (0.7 * magnitude).max(magnitude - FAULT_MAGNITUDE);
        let is_lead = |[level, next]: &&[f64; 2]| {
            *level > lead_level && (level < next || *level > episode_level)
        };
        let lead = steps.take_while(is_lead).count();
        // The split may also precede the rise by a few samples.
        let delay = episode.iter().position(|level| *level > lead_level).unwrap_or(0);
        let start = if lead > 0 { (split - lead).max(1) } else { split + delay };

        // Student's t with three degrees of freedom: telemetry has heavy tails.
        let sample_surprise = 2f64.ln() + 1.5 * (1.0 + (magnitude / spread).powi(2) / 3.0).ln();
        // An episode is no rarer than the history can show. One precedent may be an earlier fault.
        // Two thresholds, so that noise does not split one earlier episode into many.
        let runs = self.levels[..start].split(|level| *level < baseline + 0.55 * magnitude);
        let is_precedent =
            |run: &&[f64]| run.iter().any(|level| *level >= baseline + 0.7 * magnitude);
        let precedent_count = runs.filter(is_precedent).count();
        let frequency = (precedent_count as f64 - 0.7).max(0.05) / start as f64;
        let rarity = 0.3 * magnitude.min(4.0) - frequency.ln();
        let is_elevated = |level: &&f64| **level >= baseline + magnitude / 2.0;
        let sample_count = episode.iter().filter(is_elevated).count().min(start);
        let surprise = sample_surprise.min(rarity)
            * (1.0 + (sample_count.min(MAX_INDEPENDENT_SAMPLES) as f64).ln());
        let significance = confidence(surprise) * ramp(magnitude, MIN_MAGNITUDE, FULL_MAGNITUDE);
        if significance <= 0.0 {
            return None;
        }

        let before = self.find_value(0..split, baseline)?;
        let after = self.find_value(split..end, median(episode))?;
        let slope = self.find_slope(start..end, before, after);
        let peak_level = slope.and_then(|(_, peak)| {
            Some(self.levels[self.points.iter().position(|point| point.at == peak.at)?])
        });
        let is_still_climbing = end == self.levels.len() && episode.len() > MAX_INDEPENDENT_SAMPLES;
        let change = ChangePoint {
            onset: self.points[start].at,
            end: self.points.get(end).map(|point| point.at),
            before,
            after,
            magnitude: (peak_level.filter(|_| is_still_climbing))
                .map_or(magnitude, |peak| magnitude.max((magnitude + peak - baseline) / 2.0)),
            significance,
            precedent_count,
            slope,
        };
        Some((start..end, change))
    }

    /// Returns the foot and the peak of the episode in `range`, unless it began with a sharp step.
    fn find_slope(&self, range: Range<usize>, before: f64, after: f64) -> Option<(Point, Point)> {
        let Range { start, end } = range;
        let progress =
            |index: usize| (self.points[index.min(end - 1)].value - before) / (after - before);
        let is_sustained = progress(start + 1) > 0.1;
        let first_step = progress(start).max(progress(start + 1)) - progress(start - 1);
        if is_sustained && progress(start - 1) < 0.5 && progress(start) > 0.1 && first_step > 0.4 {
            return None;
        }
        let highest = (start..end).map(progress).fold(0.0, f64::max);
        let peak = (start..end).find(|index| progress(*index) >= 0.9 * highest)?;
        let foot = (0..if is_sustained { start } else { peak })
            .rfind(|index| progress(*index) < 0.1)
            .unwrap_or(start - 1);
        // A series that wanders up and down on its way has no slope to speak of.
        let path = self.levels.get(foot..=peak)?;
        let blocks: Vec<_> = path.chunks(path.len().div_ceil(TREND_BLOCKS)).map(mean).collect();
        let variation: f64 = blocks.array_windows().map(|[a, b]| (b - a).abs()).sum();
        (variation <= 1.2 * (blocks.last()? - blocks.first()?))
            .then(|| (self.points[foot], self.points[peak]))
    }
}

struct Baseline {
    /// One of the samples.
    level: f64,
    /// A standard deviation that earlier faults do not inflate, and a short history does.
    spread: f64,
}

impl Baseline {
    fn estimate(history: &[f64]) -> Self {
        // Faults may fill most of the history, so the reference is a low quantile. It is valid
        // only if the series has returned to it, which the values of a start-up never do.
        // Nor is it valid if the series began above it, as traffic does before an outage.
        let low = quantile(history, 0.2).max(quantile(&history[..history.len().div_ceil(3)], 0.2));
        let is_high = |level: &f64| *level > low + FAULT_MAGNITUDE;
        let has_returned = !history.iter().rev().take(4).all(is_high);
        let runs = history.chunk_by(|a, b| is_high(a) == is_high(b));
        let is_fault = |run: &[f64]| has_returned && run.len() >= 3 && is_high(&run[0]);
        let healthy: Vec<_> = runs.filter(|run| !is_fault(run)).flatten().copied().collect();
        let level = median(&healthy);
        let deviations: Vec<_> = healthy.iter().map(|sample| (sample - level).abs()).collect();
        let robust = (1.48 * median(&deviations)).max((quantile(&healthy, 0.8) - level) / 0.84);
        let uncertainty = 1.0 / healthy.len() as f64;
        Self { level, spread: robust.max(MIN_SPREAD) * (1.0 + uncertainty) + uncertainty / 2.0 }
    }
}

/// Returns how many of `levels` pass before `recovery_length` in a row are back near `baseline`.
fn measure_episode(levels: &[f64], baseline: f64, recovery_length: usize) -> usize {
    let mut sum = mean(&levels[..levels.len().min(2)]) - baseline;
    let (mut count, mut length) = (1.0, 0);
    for (index, level) in levels.iter().enumerate() {
        if level - baseline > 0.3 * sum / count {
            (sum, count, length) = (sum + level - baseline, count + 1.0, index + 1);
        } else if index + 1 - length >= recovery_length.max(length / 10) {
            return length;
        }
    }
    // One low sample at the end is not yet a recovery.
    if length > 0 && levels.len() - length < recovery_length { levels.len() } else { length }
}

/// Returns the median time between samples.
pub fn get_median_step(points: &[Point]) -> TimeDelta {
    let gaps: Vec<_> =
        points.array_windows().map(|[a, b]| (b.at - a.at).as_seconds_f64()).collect();
    TimeDelta::milliseconds((median(&gaps) * 1000.0) as i64)
}
