//! Puts the most changed operations and calls first, and gives each a row of figures.

use super::find_duration_rises;
use crate::{
    analysis::{
        proportion::{Proportion, find_rises},
        stats::{best, median},
        units::{Quantity, Unit},
    },
    domain::{Table, Timestamp, TraceSlice, TraceSummary, clock},
};

const COLUMNS: [&str; 11] = [
    "service",
    "operation",
    "calls",
    "errors",
    "changed at",
    "median before",
    "median after",
    "own time before",
    "own time after",
    "network gap before",
    "network gap after",
];

pub(super) fn complete(summary: &mut TraceSummary) {
    let rank = |slices: &[TraceSlice]| {
        std::cmp::Reverse(change(slices).map_or(0, |(_, size)| (size * 1e3) as u64))
    };
    summary.operations.sort_by_cached_key(|operation| rank(&operation.slices));
    summary.calls.sort_by_cached_key(|call| rank(&call.slices));
    let operations =
        summary.operations.iter().map(|it| (&it.service, it.name.clone(), &it.slices, false));
    let calls = summary
        .calls
        .iter()
        .map(|it| (&it.caller, format!("calls to {}", it.callee), &it.slices, true));
    let mut rows: Vec<_> = operations.chain(calls).collect();
    rows.sort_by_cached_key(|(_, _, slices, _)| rank(slices));
    let rows: Vec<_> = rows
        .into_iter()
        .map(|(service, name, slices, is_call)| row(service, name, slices, is_call))
        .collect();
    summary.overview =
        Table { columns: COLUMNS.map(str::to_owned).into(), total_rows: rows.len(), rows };
}

/// When it changed most clearly, and how far. Time lost here counts for more than time waited.
fn change(slices: &[TraceSlice]) -> Option<(Timestamp, f64)> {
    let own = find_duration_rises(slices, |slice| slice.own)
        .into_iter()
        .map(|rise| (rise.onset, rise.get_score()));
    let total = find_duration_rises(slices, |slice| Some(slice.duration))
        .into_iter()
        .map(|rise| (rise.onset, rise.get_score() / 2.0));
    let failures: Vec<_> =
        slices.iter().map(|slice| (slice.at, Proportion::new(slice.failed, slice.calls))).collect();
    let failing = find_rises(&failures)
        .into_iter()
        .map(|rise| (rise.onset, rise.significance * rise.magnitude));
    best(own.chain(total).chain(failing), |(_, size)| *size).filter(|(_, size)| *size > 0.3)
}

fn row(service: &str, name: String, slices: &[TraceSlice], is_call: bool) -> Vec<String> {
    let since = change(slices).map(|(since, _)| since);
    let (before, after) =
        slices.split_at(slices.partition_point(|it| since.is_none_or(|since| it.at < since)));
    let typical = |time: fn(&TraceSlice) -> Option<f64>| {
        [before, after].map(|side| match &side.iter().filter_map(time).collect::<Vec<_>>()[..] {
            [] => String::new(),
            times => Unit::from(Quantity::Seconds).spell(median(times)),
        })
    };
    let total = |count: fn(&TraceSlice) -> u32| {
        slices.iter().map(|it| u64::from(count(it))).sum::<u64>().to_string()
    };
    let mut row = vec![
        service.to_owned(),
        name,
        total(|it| it.calls),
        total(|it| it.failed),
        since.map(clock).unwrap_or_default(),
    ];
    row.extend(typical(|slice| Some(slice.duration)));
    let (own, blank) = (typical(|slice| slice.own), Default::default());
    row.extend(if is_call { [blank, own] } else { [own, blank] }.concat());
    row
}
