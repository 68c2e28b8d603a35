//! Requests and calls, summed up for each slice of time as they come.

use std::collections::BTreeMap;

use super::tree::{Sample, Step};
use crate::{
    analysis::stats::median,
    domain::{Timestamp, TraceSlice, TraceStep},
};

const SLICES: i64 = 60;
const NANOS: i64 = 1_000_000_000;
const STEPS_KEPT: usize = 24;
/// Span names may hold ids, so only the first of this many, by name, are counted.
const STEPS_COUNTED: usize = 10 * STEPS_KEPT;

/// Cuts the time that the spans cover into equal slices of whole seconds.
#[derive(Clone, Copy)]
pub struct Slicer {
    first: i64,
    width: i64,
}

impl Slicer {
    /// Between two times in Unix nanoseconds.
    pub fn new(first: i64, last: i64) -> Self {
        let first = first.div_euclid(NANOS);
        Self { first, width: (last.div_euclid(NANOS) - first) / SLICES + 1 }
    }

    /// The second at which the sample's slice begins.
    fn slice_of(self, sample: &Sample) -> i64 {
        let slice = (sample.start.div_euclid(NANOS) - self.first).div_euclid(self.width);
        self.first + slice * self.width
    }
}

#[derive(Default)]
struct Slice {
    durations: Vec<f64>,
    own: Vec<f64>,
    failed: u32,
    failed_here: u32,
}

/// The requests of one operation, or the calls of one service to another.
#[derive(Default)]
pub struct Course {
    slices: BTreeMap<i64, Slice>,
    /// How many requests took each step, by slice.
    steps: BTreeMap<Step, BTreeMap<i64, u32>>,
}

impl Course {
    pub fn add(&mut self, slicer: Slicer, sample: &Sample, steps: impl IntoIterator<Item = Step>) {
        let second = slicer.slice_of(sample);
        let slice = self.slices.entry(second).or_default();
        slice.durations.push(sample.duration);
        slice.own.extend(sample.own);
        slice.failed += u32::from(sample.failed);
        slice.failed_here += u32::from(sample.failed_here);
        for step in steps {
            *self.steps.entry(step).or_default().entry(second).or_default() += 1;
            if self.steps.len() > STEPS_COUNTED {
                self.steps.pop_last();
            }
        }
    }

    pub fn slices(&self) -> Vec<TraceSlice> {
        let summed = self.slices.iter().map(|(second, slice)| TraceSlice {
            at: Timestamp::from_timestamp_nanos(second.saturating_mul(NANOS)),
            calls: slice.durations.len() as u32,
            failed: slice.failed,
            failed_here: slice.failed_here,
            duration: median(&slice.durations),
            own: (!slice.own.is_empty()).then(|| median(&slice.own)),
        });
        summed.collect()
    }

    /// The commonest first. A step that every request took has nothing to tell.
    pub fn steps(&self) -> Vec<TraceStep> {
        let requests: usize = self.slices.values().map(|slice| slice.durations.len()).sum();
        let total = |taken: &BTreeMap<i64, u32>| taken.values().sum::<u32>() as usize;
        let mut steps: Vec<_> = self.steps.iter().filter(|(_, it)| total(it) < requests).collect();
        steps.sort_by_cached_key(|(_, taken)| std::cmp::Reverse(total(taken)));
        let kept = steps.into_iter().take(STEPS_KEPT).map(|((name, callee), taken)| TraceStep {
            name: name.to_string(),
            callee: callee.as_deref().map(str::to_owned),
            taken: self.slices.keys().map(|at| taken.get(at).copied().unwrap_or(0)).collect(),
        });
        kept.collect()
    }
}
