//! Traces from the whole window. Jaeger gives only the newest matches of a search, which would
//! leave no healthy baseline, so each slice of the window is searched on its own.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::try_join_all;

use super::api::Version;
use crate::{
    domain::{Failure, Scope, Span, SpanId, TraceId, Window},
    http::Client,
    sources::Dump,
};

const SLICES: i32 = 20;
const TRACES_PER_SEARCH: usize = 30;
/// The first look at a service takes this many traces. With fewer, it has seen them all.
const FIRST_LOOK: usize = 5;
const MAX_SERVICES: usize = 100;
const MAX_SLICED_SERVICES: usize = 16;
const MAX_SPANS: usize = 200_000;
/// No new round of searches starts after this, so that the call ends within its deadline.
const TIME_BUDGET: Duration = Duration::from_secs(4);

pub struct Sampler<'a> {
    client: &'a Client,
    version: Version,
    scope: &'a Scope,
    spans: Vec<Span>,
    seen: HashSet<(TraceId, SpanId, Arc<str>)>,
    gaps: BTreeSet<String>,
}

impl<'a> Sampler<'a> {
    pub fn new(client: &'a Client, version: Version, scope: &'a Scope) -> Self {
        Self {
            client,
            version,
            scope,
            spans: Vec::new(),
            seen: HashSet::new(),
            gaps: BTreeSet::new(),
        }
    }

    pub async fn sample(
        mut self,
        services: &[String],
        window: Window,
    ) -> Result<Dump<Span>, Failure> {
        let started = Instant::now();
        let mut busy = Vec::new();
        for (round, group) in services.chunks(SLICES as usize).enumerate() {
            let searched = round * SLICES as usize;
            if searched >= MAX_SERVICES || (round > 0 && started.elapsed() > TIME_BUDGET / 2) {
                let all = services.len();
                self.gaps.insert(format!("only {searched} of {all} services were searched"));
                break;
            }
            let looks: Vec<_> = group.iter().map(|service| (service.as_str(), window)).collect();
            let full = self.search(&looks, FIRST_LOOK).await?;
            busy.extend(
                group.iter().zip(full).filter_map(|(service, full)| full.then_some(service)),
            );
        }
        // Traces that start at the entry points pass through most other services.
        let mut roots = BTreeMap::<_, usize>::new();
        for span in self.spans.iter().filter(|span| span.parent.is_none()) {
            *roots.entry(span.service.to_string()).or_default() += 1;
        }
        busy.sort_by_key(|service| std::cmp::Reverse(roots.get(*service)));

        let (mut sliced, mut sampled) = (0, false);
        for service in busy {
            let affordable = sliced < MAX_SLICED_SERVICES
                && (sliced == 0 || started.elapsed() < TIME_BUDGET)
                && self.spans.len() < MAX_SPANS;
            if sampled && self.is_covered(service, window) {
                continue;
            } else if !affordable {
                self.gaps.insert("some services were seen only in their newest traces".to_owned());
                break;
            }
            let searches: Vec<_> = slices(window).map(|slice| (service.as_str(), slice)).collect();
            let cut = self.search(&searches, TRACES_PER_SEARCH).await?.contains(&true);
            sampled |= cut;
            sliced += 1;
        }
        if sampled {
            self.gaps.insert(format!(
                "this is a sample, the newest {TRACES_PER_SEARCH} traces of a service in each of \
                 {SLICES} slices of the window, so counts are too low and rare failures may be missing"
            ));
        }
        Ok(Dump { items: self.spans, gaps: self.gaps.into_iter().collect() })
    }

    /// Keeps the spans, and says for each search whether it reached the limit.
    async fn search(
        &mut self,
        searches: &[(&str, Window)],
        limit: usize,
    ) -> Result<Vec<bool>, Failure> {
        let (client, version) = (self.client, self.version);
        let calls = searches
            .iter()
            .map(|(service, window)| version.search(client, service, *window, limit));
        let mut full = Vec::new();
        for found in try_join_all(calls).await? {
            let traces = found.batches.iter().flat_map(|batch| &batch.spans).map(|span| span.trace);
            full.push(traces.collect::<HashSet<_>>().len() >= limit);
            self.gaps.extend(found.gaps);
            let within = found.batches.into_iter().filter(|batch| self.scope.admits(&batch.scope));
            let fresh = (within.flat_map(|batch| batch.spans))
                .filter(|span| self.seen.insert((span.trace, span.id, span.service.clone())));
            self.spans.extend(fresh);
        }
        Ok(full)
    }

    /// Whether the spans so far show the service in most of the slices that hold any.
    fn is_covered(&self, service: &str, window: Window) -> bool {
        let start = window.start.timestamp_nanos_opt().unwrap_or_default();
        let width = (window.length() / SLICES).num_nanoseconds().unwrap_or(i64::MAX).max(1);
        let (mut all, mut own) = (0_u32, 0_u32);
        for span in &self.spans {
            let slice = span.start_unix_nanos.saturating_sub(start) / width;
            let bit = 1 << slice.clamp(0, SLICES.into());
            all |= bit;
            own |= if &*span.service == service { bit } else { 0 };
        }
        own.count_ones() * 4 >= all.count_ones() * 3
    }
}

fn slices(window: Window) -> impl Iterator<Item = Window> {
    let edge = move |index| window.start + window.length() * index / SLICES;
    (0..SLICES).map(move |index| Window { start: edge(index), end: edge(index + 1) })
}
