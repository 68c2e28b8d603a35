//! Counts over time, in slices that widen until the data fits in a fixed number of them.

use chrono::TimeDelta;

use crate::domain::{Timestamp, Window};

const MOST_SLICES: u64 = 120;
const RING: usize = 128;

/// Slices are counted back from the window's end, and are `1 << shift` seconds wide.
#[derive(Debug, Clone, Copy)]
pub(super) struct Timeline {
    end: Timestamp,
    /// `end` in seconds since 1970, which is slow to compute for each line.
    end_seconds: i64,
    shift: u32,
    /// The ages, in seconds, of the newest and oldest times seen.
    ages: Option<(u64, u64)>,
}

/// Indexed by slice, modulo its length, so that it need not move when the data's span grows.
#[derive(Clone)]
pub(super) struct Series<T>([T; RING]);

pub(super) type Counts = Series<u32>;
pub(super) type Durations = Series<DurationSum>;

impl<T: Summable> Default for Series<T> {
    fn default() -> Self {
        Self([T::default(); RING])
    }
}

pub(super) trait Summable: Copy + Default {
    fn add(&mut self, other: Self);
}

impl Summable for u32 {
    fn add(&mut self, other: Self) {
        *self = self.saturating_add(other);
    }
}

/// An integer sum, so that the mean does not depend on how lines were divided among threads.
#[derive(Clone, Copy, Default)]
pub(super) struct DurationSum {
    microseconds: u64,
    count: u32,
}

impl DurationSum {
    /// Returns seconds, or 0 if no duration was added.
    pub fn get_mean(self) -> f32 {
        (self.microseconds / u64::from(self.count.max(1))) as f32 / 1e6
    }
}

impl From<f32> for DurationSum {
    fn from(seconds: f32) -> Self {
        Self { microseconds: (seconds * 1e6 + 0.5) as u64, count: 1 }
    }
}

impl Summable for DurationSum {
    fn add(&mut self, other: Self) {
        self.microseconds = self.microseconds.saturating_add(other.microseconds);
        self.count.add(other.count);
    }
}

/// How wide the slices are when the lines cover `span` of a window that ends at `end`.
pub fn slice_seconds(end: Timestamp, span: Window) -> i64 {
    let mut timeline = Timeline::new(end);
    for at in [span.start, span.end] {
        timeline.cover(timeline.age(at));
    }
    1 << timeline.shift
}

impl Timeline {
    pub fn new(end: Timestamp) -> Self {
        Self { end, end_seconds: end.timestamp(), shift: 0, ages: None }
    }

    pub fn age(&self, at: Timestamp) -> u64 {
        let borrow = i64::from(self.end.timestamp_subsec_nanos() < at.timestamp_subsec_nanos());
        (self.end_seconds - at.timestamp() - borrow).max(0).unsigned_abs()
    }

    /// Takes in this age. If the slices had to widen, returns the timeline as it was.
    pub fn cover(&mut self, age: u64) -> Option<Self> {
        if self.ages.is_some_and(|(newest, oldest)| (newest..=oldest).contains(&age)) {
            return None;
        }
        let before = *self;
        let (newest, oldest) =
            self.ages.map_or((age, age), |(newest, oldest)| (newest.min(age), oldest.max(age)));
        self.ages = Some((newest, oldest));
        while (oldest >> self.shift) - (newest >> self.shift) >= MOST_SLICES {
            self.shift += 1;
        }
        (self.shift != before.shift).then_some(before)
    }

    pub fn ages(&self) -> impl Iterator<Item = u64> + use<> {
        self.ages.into_iter().flat_map(<[u64; 2]>::from)
    }

    pub fn add<T: Summable>(&self, series: &mut Series<T>, age: u64, value: T) {
        series.0[(age >> self.shift) as usize % RING].add(value);
    }

    /// Adds counts that were kept on a timeline which this one covers.
    pub fn add_all<T: Summable>(&self, counts: &mut Series<T>, from: &Self, theirs: &Series<T>) {
        for slice in from.slices() {
            self.add(counts, slice << from.shift, theirs.0[slice as usize % RING]);
        }
    }

    /// Oldest first.
    pub fn buckets<T: Summable>(&self, counts: &Series<T>) -> Vec<T> {
        self.slices().map(|slice| counts.0[slice as usize % RING]).collect()
    }

    pub fn span(&self) -> Option<Window> {
        let (newest, oldest) = self.ages?;
        let back = |slices: u64| {
            self.end.checked_sub_signed(TimeDelta::try_seconds((slices << self.shift) as i64)?)
        };
        Some(Window { start: back((oldest >> self.shift) + 1)?, end: back(newest >> self.shift)? })
    }

    fn slices(&self) -> impl Iterator<Item = u64> {
        self.ages
            .into_iter()
            .flat_map(|(newest, oldest)| (newest >> self.shift..=oldest >> self.shift).rev())
    }
}
