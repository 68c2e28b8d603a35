//! What spans say about each service and each call between services.

mod overview;
mod slices;
mod tree;

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::change_point::{ChangePoint, MIN_DURATION_SECONDS, ScaledSeries};
use crate::domain::{
    Span, Timestamp, TraceSlice, TraceSummary, TracedCall, TracedOperation, Window,
};
use slices::{Course, Slicer};
use tree::{Operation, Request, Tree, UsualCallees, operation};

/// Past this many, a service's span names hold ids, and the rarer ones are taken together.
const OPERATIONS_PER_SERVICE: usize = 40;

/// Each item is the spans of one trace. They are walked twice, and only one is held at a time.
/// With a `service`, only the traces that pass through it count.
pub fn summarize(
    traces: impl Iterator<Item = Vec<Span>> + Clone,
    window: Window,
    service: Option<&str>,
) -> TraceSummary {
    let is_wanted = |span: &Span| {
        service.is_none_or(|it| *span.service == *it || span.peer.as_deref() == Some(it))
            && window.contains(Timestamp::from_timestamp_nanos(span.start_unix_nanos))
    };
    let trees = traces.filter(|spans| spans.iter().any(is_wanted)).map(Tree::new);
    let census = Census::of(trees.clone());
    let (slicer, common) = (census.slicer(), census.common_operations());
    let mut operations = BTreeMap::<_, Course>::new();
    let mut calls = BTreeMap::<_, Course>::new();
    for tree in trees {
        for Request { root, sample, steps, calls: made } in tree.requests(&census.callees) {
            let (rank, name) = match common.get(&operation(root)) {
                Some(rank) => (*rank, Some(root.name.clone())),
                None => (OPERATIONS_PER_SERVICE, None),
            };
            let course = operations.entry((root.service.clone(), rank, name)).or_default();
            course.add(slicer, &sample, steps);
            for (callee, sample) in made {
                calls.entry((root.service.clone(), callee)).or_default().add(slicer, &sample, []);
            }
        }
    }

    let mut services: Vec<_> = operations.keys().map(|(service, ..)| service.to_string()).collect();
    services.dedup();
    let operations = operations.into_iter().map(|((service, _, name), course)| TracedOperation {
        service: service.to_string(),
        name: name.as_deref().unwrap_or("other operations").to_owned(),
        slices: course.slices(),
        steps: course.steps(),
    });
    let calls = calls.into_iter().map(|((caller, callee), course)| TracedCall {
        caller: caller.to_string(),
        callee: callee.to_string(),
        slices: course.slices(),
    });
    let mut summary = TraceSummary {
        total_spans: census.spans,
        services,
        operations: operations.collect(),
        calls: calls.collect(),
        ..TraceSummary::default()
    };
    overview::complete(&mut summary);
    summary
}

/// Returns the episodes in which one of the slices' durations rose, the strongest first.
pub fn find_duration_rises(
    slices: &[TraceSlice],
    get_duration: impl Fn(&TraceSlice) -> Option<f64>,
) -> Vec<ChangePoint> {
    let points = TraceSlice::points(slices, get_duration);
    ScaledSeries::new(&points, |seconds| (seconds + MIN_DURATION_SECONDS).ln()).find_rises()
}

/// What must be known of all the traces before any one is summed up.
#[derive(Default)]
struct Census {
    spans: usize,
    /// Of the first request and the last.
    starts: Option<(i64, i64)>,
    requests: HashMap<Operation, usize>,
    callees: UsualCallees,
}

impl Census {
    fn of(trees: impl Iterator<Item = Tree>) -> Self {
        let mut census = Self::default();
        for tree in trees {
            census.spans += tree.len();
            census.callees.learn(&tree);
            for root in tree.roots() {
                let start = root.start_unix_nanos;
                let (first, last) = census.starts.unwrap_or((start, start));
                census.starts = Some((first.min(start), last.max(start)));
                *census.requests.entry(operation(root)).or_default() += 1;
            }
        }
        census
    }

    fn slicer(&self) -> Slicer {
        let (first, last) = self.starts.unwrap_or_default();
        Slicer::new(first, last)
    }

    /// The commonest operations of each service, with their ranks in it.
    fn common_operations(&self) -> HashMap<&Operation, usize> {
        let mut all: Vec<_> = self.requests.iter().collect();
        all.sort_by_key(|&((service, name), count)| (service, std::cmp::Reverse(count), name));
        let services = all.chunk_by(|(a, _), (b, _)| a.0 == b.0);
        services.flat_map(|own| own.iter().map(|it| it.0).zip(0..OPERATIONS_PER_SERVICE)).collect()
    }
}
