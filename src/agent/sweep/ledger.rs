//! Makes evidence of as few observations as will do: those cited, and those that show a gap.

use std::{collections::HashMap, sync::Arc};

use crate::{
    analysis::input::{AnalysisInput, CollectedObservation, Purpose},
    domain::{Data, EvidenceId, LogPatterns},
    sources::Collector,
};

pub(super) struct Ledger {
    collector: Collector,
    recorded: Vec<(Arc<CollectedObservation>, EvidenceId)>,
}

impl Ledger {
    pub fn new(collector: Collector) -> Self {
        Self { collector, recorded: Vec::new() }
    }

    /// Evidence may be cut short, so the series, patterns or alerts in `leading` go first.
    pub fn cite(&mut self, seen: &Arc<CollectedObservation>, leading: &[usize]) -> EvidenceId {
        if let Some((_, id)) = self.recorded.iter().find(|(known, _)| Arc::ptr_eq(known, seen)) {
            return *id;
        }
        let observation = seen.observation.clone().rearranged(|it| match &mut it.data {
            Data::Metrics(data) => drop(put_first(&mut data.series, leading)),
            Data::Alerts(alerts) => drop(put_first(alerts, leading)),
            Data::Patterns(logs) => put_patterns_first(logs, leading),
            _ => {}
        });
        let id = self.collector.record(observation).id;
        self.recorded.push((Arc::clone(seen), id));
        id
    }

    /// Records a failure at once. Fifty queries that fail alike are one fact.
    pub fn note_gap(&mut self, seen: &Arc<CollectedObservation>) {
        if seen.observation.data.is_empty() {
            self.record_gap(seen);
        }
    }

    fn record_gap(&mut self, seen: &Arc<CollectedObservation>) {
        let new = &seen.observation;
        let known = self.recorded.iter().any(|(known, _)| {
            let old = &known.observation;
            old.source == new.source
                && old.request.query.capability() == new.request.query.capability()
                && old.outcome.reason() == new.outcome.reason()
                && old.stale_since.is_some() == new.stale_since.is_some()
        });
        if !new.is_whole() && !known {
            self.cite(seen, &[]);
        }
    }

    /// Leaves the record with every gap, and with what each source had to say.
    pub fn close(&mut self, case: &AnalysisInput) {
        let mut surveys: Vec<_> = case.surveys().map(|(id, _)| &case.seen[id.0]).collect();
        surveys.sort_by_key(|seen| (seen.observation.data.is_empty(), seen.probe.is_none()));
        for seen in surveys {
            self.record_gap(seen);
            let new = &seen.observation;
            let heard = self.recorded.iter().any(|(known, _)| {
                known.purpose == Purpose::Survey
                    && known.observation.source == new.source
                    && known.observation.request.query.capability()
                        == new.request.query.capability()
            });
            if !heard {
                self.cite(seen, &[]);
            }
        }
    }
}

/// Returns each item's new place.
fn put_first<T>(items: &mut Vec<T>, leading: &[usize]) -> Vec<usize> {
    let mut numbered: Vec<_> = std::mem::take(items).into_iter().enumerate().collect();
    let ranks: HashMap<_, _> =
        leading.iter().enumerate().rev().map(|(rank, at)| (at, rank)).collect();
    numbered.sort_by_cached_key(|(at, _)| ranks.get(at).copied().unwrap_or(usize::MAX));
    let mut places = vec![0; numbered.len()];
    for (new, (old, item)) in numbered.into_iter().enumerate() {
        places[old] = new;
        items.push(item);
    }
    places
}

fn put_patterns_first(logs: &mut LogPatterns, leading: &[usize]) {
    let places = put_first(&mut logs.patterns, leading);
    for path in &mut logs.paths {
        path.steps = path.steps.iter().filter_map(|step| places.get(*step).copied()).collect();
    }
}
