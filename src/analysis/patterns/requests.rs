//! Which patterns each request logged.

use std::{cmp::Reverse, collections::BTreeMap, hash::Hasher};

use foldhash::HashMap;

use super::{
    timeline::{Counts, Timeline},
    tokens,
};
use crate::domain::{RequestPath, Timestamp};

const MOST_REQUESTS: usize = 30_000;
const MOST_STEPS_IN_ALL: usize = 500_000;
const MOST_STEPS: usize = 400;
const MOST_PATHS: usize = 500;

/// Sampled by the hash of the id, so that a request is either whole or absent on every thread.
#[derive(Default)]
pub(super) struct Requests {
    /// When each request first logged each shape.
    steps: HashMap<u64, Vec<(Timestamp, u32)>>,
    stored: usize,
    /// One request in two to this power is kept.
    halvings: u32,
}

impl Requests {
    pub fn add(&mut self, id: &str, at: Timestamp, shape: usize) {
        // Tracers log zeros outside a request.
        if id.bytes().rev().any(|byte| matches!(byte, b'1'..=b'9')) {
            let mut hasher = tokens::hasher();
            hasher.write(id.as_bytes());
            self.add_hashed(hasher.finish(), at, shape as u32);
        }
    }

    fn add_hashed(&mut self, id: u64, at: Timestamp, shape: u32) {
        if id.leading_zeros() < self.halvings {
            return;
        }
        let steps = self.steps.entry(id).or_default();
        if let Some((first, _)) = steps.iter_mut().find(|(_, known)| *known == shape) {
            *first = at.min(*first);
        } else if steps.len() < MOST_STEPS {
            steps.push((at, shape));
            self.stored += 1;
        }
        if self.steps.len() > MOST_REQUESTS || self.stored > MOST_STEPS_IN_ALL {
            self.thin(self.halvings + 1);
        }
    }

    fn thin(&mut self, halvings: u32) {
        self.halvings = halvings;
        self.steps.retain(|id, _| id.leading_zeros() >= halvings);
        self.stored = self.steps.values().map(Vec::len).sum();
    }

    /// `shapes` gives our id for each of the other's.
    pub fn merge(&mut self, other: Self, shapes: &[usize]) {
        self.thin(self.halvings.max(other.halvings));
        for (id, steps) in other.steps {
            for (at, shape) in steps {
                self.add_hashed(id, at, shapes[shape as usize] as u32);
            }
        }
    }

    /// The most common paths. `patterns` gives the pattern of each shape.
    pub fn paths(self, patterns: &[usize], timeline: &Timeline) -> Vec<RequestPath> {
        let ordered = self.steps.into_values().map(|steps| {
            let mut steps: Vec<_> =
                steps.into_iter().map(|(at, shape)| (at, patterns[shape as usize])).collect();
            steps.sort_unstable();
            steps
        });
        let mut requests: Vec<_> = ordered.collect();
        requests.sort_unstable();
        let mut paths: BTreeMap<Vec<usize>, (Vec<usize>, Vec<u64>)> = BTreeMap::new();
        for request in requests {
            let mut steps = Vec::new();
            for (_, pattern) in &request {
                if !steps.contains(pattern) {
                    steps.push(*pattern);
                }
            }
            let mut set = steps.clone();
            set.sort_unstable();
            let began = request.first().map(|(at, _)| timeline.age(*at));
            paths.entry(set).or_insert((steps, Vec::new())).1.extend(began);
        }
        let mut paths: Vec<_> = paths.into_values().collect();
        paths.sort_by_key(|(_, ages)| Reverse(ages.len()));
        let path = |(steps, ages): (_, Vec<u64>)| {
            let mut counts = Counts::default();
            ages.into_iter().for_each(|age| timeline.add(&mut counts, age, 1));
            RequestPath { steps, buckets: timeline.buckets(&counts) }
        };
        paths.into_iter().take(MOST_PATHS).map(path).collect()
    }
}
