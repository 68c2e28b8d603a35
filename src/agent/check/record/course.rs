//! What can truthfully be said of a run of samples. That is a few statistics, never any number
//! that happens to lie in its range.

use std::{cell::OnceCell, ops::Range};

use chrono::TimeDelta;

use super::{Gauge, Track};
use crate::{
    agent::check::reading::{
        figures::{Phase, Stat},
        times::Stamp,
        words::Direction,
    },
    analysis::change_point::ChangePoint,
    domain::{Point, Timestamp},
};

pub struct Course {
    pub gauge: Gauge,
    times: Vec<Timestamp>,
    values: Vec<f64>,
    /// Each value is a count for its slice of time, so values add up.
    counted: bool,
    episodes: OnceCell<Vec<Episode>>,
}

/// A stretch that stands apart from what came before it.
struct Episode {
    during: Range<usize>,
    before: f64,
    after: f64,
    clear: bool,
}

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted
}

fn middles(values: &[f64]) -> Option<[f64; 3]> {
    let sorted = sorted(values);
    let (low, high) = (*sorted.get(sorted.len().checked_sub(1)? / 2)?, sorted[sorted.len() / 2]);
    Some([f64::midpoint(low, high), low, high])
}

fn median(values: &[f64]) -> f64 {
    middles(values).map_or(0.0, |middles| middles[0])
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

fn noise(values: &[f64]) -> f64 {
    let centre = median(values);
    let mut distances: Vec<_> = values.iter().map(|value| (value - centre).abs()).collect();
    // One earlier outage is not the series' everyday noise.
    distances.sort_by(f64::total_cmp);
    1.25 * mean(&distances[..distances.len() - distances.len() / 20])
}

fn apart(before: f64, after: f64, share: f64) -> bool {
    (after - before).abs() > share * before.abs().min(after.abs())
}

/// In a series as steady as an availability, a small change is a clear one.
fn stands_out(before: f64, after: f64, noise: f64) -> bool {
    apart(before, after, 0.005) && (after - before).abs() > 8.0 * noise
}

impl Course {
    pub fn new(gauge: Gauge, points: impl IntoIterator<Item = Point>, counted: bool) -> Self {
        let finite = points.into_iter().filter(|point| point.value.is_finite());
        let (times, values) = finite.map(|point| (point.at, point.value)).unzip();
        Self { gauge, times, values, counted, episodes: OnceCell::new() }
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    fn step(&self) -> TimeDelta {
        let mut gaps: Vec<_> = self.times.array_windows().map(|[a, b]| *b - *a).collect();
        gaps.sort_unstable();
        gaps.get(gaps.len() / 2).copied().unwrap_or_default()
    }

    /// The split into two levels that leaves the least unexplained.
    fn step_change(&self) -> Option<Episode> {
        let (values, total) = (&self.values, self.values.iter().sum::<f64>());
        let mut sum = 0.0;
        let gains = (1..values.len()).map(|at| {
            sum += values[at - 1];
            let (left, right) = (at as f64, (values.len() - at) as f64);
            (at, (sum / left - (total - sum) / right).powi(2) * left * right)
        });
        let (at, _) = gains.max_by(|a, b| a.1.total_cmp(&b.1))?;
        let (before, after) = values.split_at(at);
        let spread = noise(before).min(noise(after)).max(noise(before) / 2.0);
        let (before, after) = (mean(before), mean(after));
        let clear = apart(before, after, 0.1) && (after - before).abs() > 3.0 * spread;
        Some(Episode { during: at..values.len(), before, after, clear })
    }

    /// The stretch around the sample that is farthest from the opening level.
    fn excursion(&self) -> Option<Episode> {
        let values = &self.values;
        let opening = values.get(..(values.len() / 4).max(1))?;
        let (before, spread) = (median(opening), noise(opening));
        let distance = |at: usize| (values[at] - before).abs();
        let farthest = (0..values.len()).max_by(|&a, &b| distance(a).total_cmp(&distance(b)))?;
        let band = (3.0 * spread).max(distance(farthest) * 0.03).min(distance(farthest) / 2.0);
        let start = (0..farthest).rev().find(|&at| distance(at) <= band)? + 1;
        let end = (farthest..values.len()).find(|&at| distance(at) <= band).unwrap_or(values.len());
        let clear = apart(before, values[farthest], 0.25) && distance(farthest) > 6.0 * spread
            || opening.len() >= 8
                && stands_out(before, values[farthest], spread.max(before.abs() * 0.002));
        Some(Episode { during: start..end, before, after: values[farthest], clear })
    }

    /// The change that a digest would have told the model of.
    fn digested(&self) -> Option<Episode> {
        let points: Vec<_> =
            self.times.iter().zip(&self.values).map(|(&at, &value)| Point { at, value }).collect();
        let small = self.values.iter().map(|it| it.abs()).fold(f64::MIN_POSITIVE, f64::max) / 100.0;
        let shift = ChangePoint::find_strongest(&points, |value| (value / small).asinh())?;
        let index = |at: Timestamp| self.times.partition_point(|time| *time < at);
        let during = index(shift.onset)..shift.end.map_or(self.times.len(), index);
        let found = !during.is_empty();
        found.then_some(Episode { during, before: shift.before, after: shift.after, clear: true })
    }

    fn episodes(&self) -> &[Episode] {
        let find = || {
            [self.step_change(), self.excursion(), self.digested()].into_iter().flatten().collect()
        };
        self.episodes.get_or_init(find)
    }

    /// The first sample at or after the time, if the time is within the run.
    fn index_of(&self, stamp: &Stamp) -> Option<usize> {
        let (first, last) = (*self.times.first()?, *self.times.last()?);
        let mut instants = stamp.instants(last).into_iter();
        let at = instants.find(|at| *at >= first - self.step() && *at <= last + self.step())?;
        Some(self.times.partition_point(|time| *time < at).min(self.times.len() - 1))
    }

    /// Its statistics, as a whole and on each side of its own changes and of the named times.
    pub fn track(&self, named: &[Stamp]) -> Track {
        let mut track = Track::new(self.gauge);
        let (values, episodes) = (&self.values, self.episodes());
        let (Some(&first), Some(&last)) = (values.first(), values.last()) else { return track };
        let changed = episodes.iter().any(|episode| episode.clear);
        let named: Vec<usize> = named.iter().filter_map(|stamp| self.index_of(stamp)).collect();
        self.describe(&mut track, if changed { Phase::Whole } else { Phase::Any }, values);
        let mut stretches: Vec<_> = episodes.iter().map(|episode| episode.during.clone()).collect();
        let end = stretches.iter().map(|stretch| stretch.end).min().unwrap_or(values.len());
        for &at in &named {
            stretches.extend([at..values.len(), at..end.max(at + 1), at..self.end_from(at)]);
            track.values.push((Phase::Any, Stat::Any, values[at]));
            track.values.push((Phase::Before, Stat::Any, values[at.saturating_sub(1)]));
        }
        if let [from, to] = named[..] {
            stretches.extend([to, to + 1].map(|end| from..end.max(from + 1)));
        }
        stretches.dedup();
        for during in stretches.into_iter().filter(|during| during.start > 0) {
            let before = &values[..during.start];
            let mut levels = self.describe(&mut track, Phase::Before, before);
            for recent in [5, 10].into_iter().filter(|_| !named.is_empty()) {
                let recent = middles(&before[before.len().saturating_sub(recent)..]);
                levels.extend(recent.into_iter().flatten());
            }
            track.values.extend(levels.iter().map(|&level| (Phase::Before, Stat::Any, level)));
            let during = &values[during];
            let mut reached = self.describe(&mut track, Phase::After, during);
            let far = |a: &f64, b: &f64| (a - levels[0]).abs().total_cmp(&(b - levels[0]).abs());
            reached.extend(during.iter().copied().max_by(far));
            track.shifts.extend([(levels[0], reached[0]), (levels[1], reached[1])]);
            track.shifts.extend(reached.last().map(|&extreme| (levels[0], extreme)));
            track.shifts.push((levels[0], last));
        }
        // A digest quotes these two samples, which need not be medians of a stretch.
        if let Some(Episode { before, after, .. }) = self.digested() {
            track
                .values
                .extend([(Phase::Before, Stat::Any, before), (Phase::After, Stat::Any, after)]);
            track.shifts.push((before, after));
        }
        track.values.extend([(Phase::Before, Stat::Any, first), (Phase::After, Stat::Any, last)]);
        // A series that ends at its usual level has stayed near it, whatever blips it had.
        let (usual, closing) = (median(values), median(&values[values.len().saturating_sub(3)..]));
        if !apart(usual, closing, 0.35) {
            let middles = middles(values).into_iter().flatten();
            track.values.extend(middles.map(|middle| (Phase::After, Stat::Average, middle)));
        }
        if !self.counted {
            track.shifts.push((first, last));
        }
        if values.len() <= 4 {
            track.values.extend(values.iter().map(|&value| (Phase::Any, Stat::Any, value)));
        }
        track
    }

    /// Where a change that begins here ends: the length that stands out most from the level before.
    fn end_from(&self, at: usize) -> usize {
        let usual = median(&self.values[..at]);
        let scale = |value: f64| (10.0 * value / usual.abs().max(f64::EPSILON)).asinh();
        let mut sum = 0.0;
        let gains = self.values[at..].iter().zip(1..).map(|(&value, length): (_, usize)| {
            sum += scale(value) - scale(usual);
            (length, sum.abs() / (length as f64).sqrt())
        });
        at + gains.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(1, |(length, _)| length)
    }

    /// How many it counts from this time on.
    pub fn count_from(&self, stamp: &Stamp) -> Vec<f64> {
        let at = self.index_of(stamp).filter(|_| self.counted).into_iter();
        at.flat_map(|at| [at, at.saturating_sub(1)])
            .map(|at| self.values[at..].iter().sum())
            .collect()
    }

    /// Adds the statistics of a stretch, and returns its median and mean.
    fn describe(&self, track: &mut Track, phase: Phase, values: &[f64]) -> Vec<f64> {
        let (sorted, middles) = (sorted(values), middles(values).unwrap_or_default());
        let mut add =
            |stat, value: Option<&f64>| track.values.extend(value.map(|v| (phase, stat, *v)));
        add(Stat::Peak, sorted.last());
        add(Stat::Low, sorted.first());
        middles.iter().chain([&mean(values)]).for_each(|middle| add(Stat::Average, Some(middle)));
        vec![middles[0], mean(values)]
    }

    /// For counts: the sums on each side of each change, and the same as rates.
    pub fn tracks(&self, named: &[Stamp]) -> Vec<Track> {
        if !self.counted {
            return vec![self.track(named)];
        }
        let (mut sums, mut rates) = (Track::new(self.gauge), self.track(named));
        let seconds = self.step().as_seconds_f64().max(1e-3);
        (rates.gauge.scale, rates.gauge.rate) = (1.0 / seconds, true);
        rates.is_derived_rate = true;
        rates.values.retain(|value| value.1 != Stat::Low);
        sums.values.push((Phase::Any, Stat::Count, self.values.iter().sum()));

        let named = named.iter().filter_map(|stamp| self.index_of(stamp));
        for at in named.flat_map(|at| [at, at.saturating_sub(1)]) {
            let (before, after) = self.values.split_at(at);
            sums.values.push((Phase::Before, Stat::Count, before.iter().sum()));
            sums.values.push((Phase::After, Stat::Count, after.iter().sum()));
        }
        vec![sums, rates]
    }

    /// Whether it moved this way; none when it is too close to call.
    pub fn moved(&self, direction: Direction) -> Option<bool> {
        let episodes = self.episodes();
        if self.values.len() < 2 {
            return None;
        }
        let clear = || episodes.iter().filter(|episode| episode.clear);
        let large = clear().any(|episode| apart(episode.before, episode.after, 0.5));
        let went =
            |episode: &Episode| (episode.after > episode.before) == (direction == Direction::Up);
        let (first, last) = (self.values[0], self.values[self.values.len() - 1]);
        match direction {
            Direction::Flat if large => Some(false),
            Direction::Flat => clear().next().is_none().then_some(true),
            Direction::Moved => Some(clear().next().is_some()),
            Direction::Back => Some(clear().any(|episode| {
                let far = (episode.after - episode.before).abs();
                (last - episode.before).abs() < far / 4.0 || (last - first).abs() < far / 4.0
            })),
            _ if clear().any(went) => Some(true),
            _ if large => Some(false),
            _ if episodes.first().is_some_and(|it| went(it) && apart(it.before, it.after, 0.1)) => {
                None
            }
            _ => Some(false),
        }
    }

    /// When its changes began.
    pub fn onsets(&self) -> Vec<Timestamp> {
        let clear = self.episodes().iter().filter(|episode| episode.clear);
        clear.map(|episode| self.times[episode.during.start]).collect()
    }

    /// Whether a change began at this time: one of its own, or any plain jump.
    pub fn began(&self, stamp: &Stamp, named: &[Stamp]) -> bool {
        let (onsets, step) = (self.onsets(), self.step());
        if onsets.iter().any(|&onset| stamp.names(onset, step)) {
            return true;
        }
        let Some(at) = self.index_of(stamp) else { return false };
        if at == 0 || self.left_for_good(at) {
            return self.left_for_good(at);
        }
        // A rate over five minutes takes that long to show a sudden change.
        if let Some((&first, &last)) = onsets.iter().min().zip(onsets.iter().max())
            && last - first <= TimeDelta::minutes(5)
            && (first..=last).contains(&self.times[at])
        {
            return true;
        }
        let ends = named.iter().filter_map(|it| self.index_of(it)).filter(|&end| end > at);
        let (before, after) =
            (&self.values[..at], &self.values[at..ends.min().unwrap_or(self.values.len())]);
        let (from, to) = (median(before), median(after));
        let way = |value: &f64| (value - from) / (to - from);
        let was = before.iter().rev().take(2).map(way).fold(f64::MAX, f64::min);
        let soon = 5.max(300 / step.num_seconds().max(1) as usize).min(after.len().div_ceil(2));
        let reached = after.iter().take(soon).map(way).fold(f64::MIN, f64::max);
        let first = way(&after[0]);
        let set_off = first > was.max(0.0) && (first > 0.02 || apart(from, after[0], 0.1));
        let jumped = set_off && was < 0.6 && reached - was > 0.3;

        (apart(from, to, 0.15) || stands_out(from, to, noise(before))) && jumped
    }

    /// Whether a slow climb or fall sets off here: it is still near its first value, soon moves,
    /// and is never there again.
    fn left_for_good(&self, at: usize) -> bool {
        let (first, last) = (self.values[0], self.values[self.values.len() - 1]);
        let way = |value: &f64| (value - first) / (last - first);
        let (here, later) = (way(&self.values[at]), &self.values[at + 1..]);
        let soon = later.get(later.len() / 6).is_some_and(|value| way(value) > here + 0.02);
        apart(first, last, 0.15)
            && here < 0.2
            && soon
            && later.iter().all(|value| way(value) > here)
    }

    /// Whether a change that began at an earlier named time gave way at this one.
    pub fn ended(&self, stamp: &Stamp, named: &[Stamp]) -> bool {
        let Some(end) = self.index_of(stamp) else { return false };
        let mut starts = named.iter().filter_map(|it| self.index_of(it));
        starts.any(|start| {
            let (Some(before), Some(during)) =
                (self.values.get(..start), self.values.get(start..end))
            else {
                return false;
            };
            let (from, to) = (median(before), median(during));
            let way = |value: f64| (value - from) / (to - from);
            during.last().is_some_and(|last| way(self.values[end]) < 0.75 && way(*last) > 0.2)
        })
    }

    pub fn peaked(&self, stamp: &Stamp) -> bool {
        let peak = self.values.iter().copied().fold(f64::MIN, f64::max);
        let mut highest = self.times.iter().zip(&self.values).filter(|(_, value)| **value >= peak);
        let step = self.step();
        highest.any(|(at, _)| stamp.names(*at, step))
    }

    /// Whether the run begins, ends or comes back at this time.
    pub fn turns_at(&self, stamp: &Stamp) -> bool {
        let ends = self.excursion().and_then(|episode| self.times.get(episode.during.end));
        let step = self.step();
        self.times
            .first()
            .into_iter()
            .chain(self.times.last())
            .chain(ends)
            .any(|at| stamp.names(*at, step))
    }

    /// The samples that were taken at this time.
    pub fn at(&self, stamp: &Stamp) -> Vec<f64> {
        let (Some(at), step) = (self.index_of(stamp), self.step()) else { return Vec::new() };
        let near = at.saturating_sub(1)..self.times.len().min(at + 61);
        near.filter(|&at| stamp.names(self.times[at], step / 2)).map(|at| self.values[at]).collect()
    }
}
