//! What was read and understood of each entity, and the stretches of time that a source lacks.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;

use super::{detect::Detections, input::AnalysisInput};
use crate::domain::{Coverage, Data, SourceName, Window};

/// A shorter stretch with no samples is a missed scrape or a quiet period.
const MIN_HOLE: TimeDelta = TimeDelta::minutes(10);

/// Groups the entities by the aspects that were read, the best covered first.
pub fn summarize_coverage(found: &Detections) -> Vec<Coverage> {
    let mut groups: BTreeMap<Vec<_>, Vec<String>> = BTreeMap::new();
    for (index, entity) in found.topology.iter() {
        let aspects = found.coverage.get(&index).into_iter().flatten().copied().collect();
        groups.entry(aspects).or_default().push(entity.name.clone());
    }
    let mut coverage: Vec<_> =
        groups.into_iter().map(|(aspects, entities)| Coverage { aspects, entities }).collect();
    coverage.iter_mut().for_each(|group| group.entities.sort());
    coverage.sort_by_key(|group| std::cmp::Reverse(group.aspects.len()));
    coverage
}

/// Returns the longest stretch in which each source of metrics or traces has no sample.
pub fn find_holes(input: &AnalysisInput) -> Vec<(&SourceName, Window)> {
    let observations = || input.surveys().map(|(_, collected)| &*collected.observation);
    let mut times = BTreeMap::<_, BTreeSet<_>>::new();
    for observation in observations() {
        let source_times = times.entry(&observation.source).or_default();
        match &observation.data {
            Data::Metrics(data) => {
                // The other series are searched only where these leave a hole.
                let longest = data.series.iter().max_by_key(|series| series.points.len());
                source_times.extend(
                    longest.into_iter().flat_map(|series| &series.points).map(|point| point.at),
                );
            }
            Data::Traces(traces) if observation.is_whole() => {
                let slices = traces.operations.iter().flat_map(|operation| &operation.slices);
                source_times.extend(slices.map(|slice| slice.at));
            }
            _ => {}
        }
    }
    let has_samples_within = |source: &SourceName, hole: Window| {
        observations().filter(|observation| observation.source == *source).any(|observation| {
            match &observation.data {
                Data::Metrics(data) => (data.series.iter().flat_map(|series| &series.points))
                    .any(|point| hole.start < point.at && point.at < hole.end),
                _ => false,
            }
        })
    };
    let holes = times.into_iter().filter_map(|(source, times)| {
        let mut gaps: Vec<_> = times
            .iter()
            .zip(times.iter().skip(1))
            .map(|(&start, &end)| Window { start, end })
            .collect();
        gaps.sort_by_key(Window::length);
        let (typical, longest) = (gaps.get(gaps.len() / 2)?, *gaps.last()?);
        let is_hole = longest.length() > MIN_HOLE.max(typical.length() * 3);
        (is_hole && !has_samples_within(source, longest)).then_some((source, longest))
    });
    holes.collect()
}
