//! Finds each episode in which a proportion rose: error lines among all lines, failed calls among
//! all calls, requests that skip a step.

use std::{iter::Sum, ops::Range};

use chrono::TimeDelta;

use super::stats::{best, confidence};
use crate::domain::Timestamp;

/// The log-likelihood ratio that a boundary between two segments must gain.
const MIN_SPLIT_GAIN: f64 = 3.0;
const MAX_SPLIT_DEPTH: usize = 10;
/// An episode ends when this many hits were expected and none came.
const MIN_MISSING_HITS: f64 = 8.0;
/// Rates that differ by more than this factor belong to different episodes.
const MAX_EPISODE_SPREAD: f64 = 8.0;
/// A shorter pause is part of the episode.
const MIN_PAUSE: TimeDelta = TimeDelta::seconds(20);

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Proportion {
    pub hits: f64,
    pub trials: f64,
}

impl Proportion {
    pub fn new(hits: impl Into<f64>, trials: impl Into<f64>) -> Self {
        let (hits, trials) = (hits.into(), trials.into());
        Self { hits, trials: trials.max(hits) }
    }

    pub fn get_ratio(self) -> f64 {
        if self.trials > 0.0 { self.hits / self.trials } else { 0.0 }
    }

    pub fn count_misses(self) -> f64 {
        self.trials - self.hits
    }

    fn get_log_likelihood(self) -> f64 {
        let term = |count: f64| if count > 0.0 { count * (count / self.trials).ln() } else { 0.0 };
        term(self.hits) + term(self.count_misses())
    }

    /// Returns the log-likelihood ratio of separate rates for `self` and `other` against one rate.
    fn compare(self, other: Self) -> f64 {
        let pooled: Self = [self, other].into_iter().sum();
        self.get_log_likelihood() + other.get_log_likelihood() - pooled.get_log_likelihood()
    }
}

impl Sum for Proportion {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            hits: sum.hits + part.hits,
            trials: sum.trials + part.trials,
        })
    }
}

/// The start of a time slice, and its counts.
pub type Slice = (Timestamp, Proportion);

#[derive(Debug, Clone, PartialEq)]
pub struct ProportionRise {
    /// Indices of the episode's slices.
    pub range: Range<usize>,
    pub onset: Timestamp,
    /// `None` while the episode continues.
    pub end: Option<Timestamp>,
    /// The slices before the onset, without those of earlier episodes.
    pub baseline: Proportion,
    pub during: Proportion,
    /// The log of how many times more hits there were than the baseline predicts.
    pub magnitude: f64,
    /// From 0 to 1.
    pub significance: f64,
    pub precedent_count: usize,
}

/// Returns the episodes of `slices`, which are in order of time, the oldest first.
pub fn find_rises(slices: &[Slice]) -> Vec<ProportionRise> {
    let mut segments = Vec::new();
    split_segment(slices, 0..slices.len(), 0, &mut segments);
    let mut baseline_slices: Vec<Proportion> = Vec::new();
    let mut rises: Vec<ProportionRise> = Vec::new();
    let mut episodes = find_episodes(slices, &segments).into_iter().peekable();
    let mut position = 0;
    while let Some(range) = episodes.next() {
        baseline_slices.extend(slices[position..range.start].iter().map(|(_, counts)| *counts));
        position = range.end;
        let baseline: Proportion = baseline_slices.iter().copied().sum();
        let during = sum_slices(&slices[range.clone()]);
        if baseline.trials == 0.0 || during.get_ratio() <= baseline.get_ratio() {
            continue;
        }
        // Many earlier bursts make the next one routine.
        let precedents = rises.iter().filter(|rise| 2.0 * rise.during.hits >= during.hits);
        let precedent_count = precedents.count();
        let surprise = baseline.compare(during) / estimate_dispersion(&baseline_slices, baseline);
        let hit_slices = slices[range.clone()].iter().filter(|(_, counts)| counts.hits > 0.0);
        let persistence = if hit_slices.count() > 1 { 1.0 } else { 0.6 };
        let has_ended = episodes.peek().is_some() || is_recovery(slices, &range, slices.len());
        rises.push(ProportionRise {
            onset: slices[range.start].0,
            end: slices.get(range.end).filter(|_| has_ended).map(|(start, _)| *start),
            range,
            baseline,
            during,
            magnitude: ((during.hits + 1.0) / (baseline.get_ratio() * during.trials + 1.0)).ln(),
            significance: confidence(surprise) * persistence,
            precedent_count,
        });
    }
    rises.retain(|rise| rise.significance > 0.0);
    rises
}

pub fn sum_slices(slices: &[Slice]) -> Proportion {
    slices.iter().map(|(_, counts)| *counts).sum()
}

/// Binary segmentation: appends to `segments` the parts of `range` that have one rate each.
fn split_segment(
    slices: &[Slice],
    range: Range<usize>,
    depth: usize,
    segments: &mut Vec<Range<usize>>,
) {
    let total = sum_slices(&slices[range.clone()]);
    let mut left = Proportion::default();
    let gains = (range.start + 1..range.end).map(|index| {
        left = [left, slices[index - 1].1].into_iter().sum();
        let right = Proportion { hits: total.hits - left.hits, trials: total.trials - left.trials };
        (index, left.compare(right))
    });
    let has_hits = total.hits > 0.0 && depth < MAX_SPLIT_DEPTH;
    match best(gains.take_while(|_| has_hits), |(_, gain)| *gain) {
        Some((index, gain)) if gain > MIN_SPLIT_GAIN => {
            split_segment(slices, range.start..index, depth + 1, segments);
            split_segment(slices, index..range.end, depth + 1, segments);
        }
        _ => segments.push(range),
    }
}

/// Joins the segments whose rate is well above that of the baseline before them.
fn find_episodes(slices: &[Slice], segments: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut episodes: Vec<Range<usize>> = Vec::new();
    let mut baseline = Proportion::default();
    for segment in segments {
        let counts = sum_slices(&slices[segment.clone()]);
        let has_hits = |index: &usize| slices[*index].1.hits > 0.0;
        let hits = segment.clone().find(has_hits).zip(segment.clone().rfind(has_hits));
        let ratio = counts.get_ratio();
        let open_ratio = episodes
            .last()
            .filter(|open| open.end == segment.start)
            .map(|open| sum_slices(&slices[open.clone()]).get_ratio());
        let is_elevated = baseline.trials > 0.0
            && (ratio > 2.5 * baseline.get_ratio() || ratio > baseline.get_ratio() + 0.35)
            && open_ratio.is_none_or(|open_ratio| ratio > open_ratio / MAX_EPISODE_SPREAD);
        match (hits.filter(|_| is_elevated), episodes.last_mut()) {
            (Some((first, last)), Some(open))
                if !is_recovery(slices, open, first)
                    && ratio
                        < MAX_EPISODE_SPREAD * sum_slices(&slices[open.clone()]).get_ratio() =>
            {
                open.end = last + 1;
            }
            (Some((first, last)), _) => episodes.push(first..last + 1),
            // An episode at the start of the data has no baseline, and must not become one.
            (None, _)
                if ratio < baseline.get_ratio() / 10.0 && counts.trials >= baseline.trials =>
            {
                baseline = counts;
            }
            (None, _) => baseline = [baseline, counts].into_iter().sum(),
        }
    }
    episodes
}

/// Whether the slices from the end of `episode` up to `until` show that it is over.
fn is_recovery(slices: &[Slice], episode: &Range<usize>, until: usize) -> bool {
    let pause = &slices[episode.end..until];
    let (Some(first), Some(last)) = (pause.first(), pause.last()) else { return false };
    let counts = sum_slices(pause);
    let during = sum_slices(&slices[episode.clone()]);
    // A flood of requests also inflates the trials, so the rate over time is tried as well.
    let active_count = pause.iter().filter(|(_, counts)| counts.trials > 1.0).count() as f64;
    let expected_hits = (during.get_ratio() * counts.trials)
        .max(during.hits / episode.len() as f64 * active_count / 2.0);
    let slice_length = first.0 - slices[episode.end - 1].0;
    last.0 - first.0 + slice_length >= MIN_PAUSE && expected_hits - counts.hits >= MIN_MISSING_HITS
}

/// Returns how many times more the counts vary than independent events would, at least 1.
fn estimate_dispersion(slices: &[Proportion], total: Proportion) -> f64 {
    let ratio = total.get_ratio();
    let variance: f64 = slices.iter().map(|part| (part.hits - ratio * part.trials).powi(2)).sum();
    (variance / (total.hits * (1.0 - ratio)).max(1.0)).max(1.0)
}
