//! Copies raw samples: first of the metrics that were queried, then of as many others as fit.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::TimeDelta;
use promql_parser::parser::Offset;

use super::raw::{Copier, request};
use crate::{
    domain::{
        Data, Failure, FailureKind, MetricInfo, MetricKind, Outcome, Query, Request, Series,
        SourceName, Window,
    },
    query::promql::{METRIC_NAME, Recording, Sample, name_of, quote, selectors},
    sources::scenario::{openmetrics, replay::Part},
};

const MAX_SAMPLES: usize = 10_000_000;
const MAX_UNQUERIED_METRICS: usize = 300;
/// Before a window, for the range of a rate and for the last sample before its start.
const LEAD: TimeDelta = TimeDelta::minutes(20);
/// A range that is too costly is halved, down to this.
const SHORTEST: TimeDelta = TimeDelta::minutes(10);

impl Copier<'_> {
    pub async fn metrics(&self, part: &mut Part) -> Result<()> {
        let catalog = match self.ask(Query::Catalog { filter: String::new() }, part).await? {
            Data::Catalog(catalog) => catalog,
            _ => Vec::new(),
        };
        let queried = self.queried(&part.source, part.window);
        let others = catalog.iter().filter(|it| !queried.contains_key(&it.name));
        let others: Vec<_> = others.map(|it| (it.name.clone(), vec![part.window])).collect();
        let affordable = queried.len() + MAX_UNQUERIED_METRICS;
        let (mut recording, mut room) = (Recording::default(), MAX_SAMPLES);
        for (place, (name, windows)) in queried.into_iter().chain(others).enumerate() {
            if place >= affordable
                || !self.samples(&name, windows, part, &mut recording, &mut room).await
            {
                part.incomplete_metrics.insert(name);
            }
        }
        catalog.into_iter().for_each(|info| describe(&mut recording, info));
        let name = part.folder.join("metrics/metrics.om.gz");
        self.draft.fill(name, move |mut out| openmetrics::write(&recording, &mut out)).await?;

        // Many servers have neither, and that is no gap in the metrics.
        if let Ok(Data::Rules(rules)) = self.ask(Query::Rules, &mut part.clone()).await {
            self.draft.write_json_lines(part.folder.join("rules.jsonl"), rules).await?;
        }
        if let Ok(Data::Targets(targets)) = self.ask(Query::Targets, &mut part.clone()).await {
            self.draft.write_json_lines(part.folder.join("targets.jsonl"), targets).await?;
        }
        Ok(())
    }

    /// The times over which each metric was read, such as the same hour yesterday.
    fn queried(&self, source: &SourceName, whole: Window) -> BTreeMap<String, Vec<Window>> {
        let mut queried = BTreeMap::new();
        for Request { query, window, .. } in self.known(source).map(|it| &it.request) {
            let (Query::Metrics { promql, .. } | Query::MetricsNow { promql }) = query else {
                continue;
            };
            for selector in selectors(promql) {
                let Some(name) = name_of(&selector) else { continue };
                let back = match selector.offset {
                    Some(Offset::Pos(back)) => TimeDelta::from_std(back).unwrap_or_default(),
                    _ => TimeDelta::zero(),
                };
                let read = Window::ending(Window::ending(window.end, back).start, window.length());
                let windows = queried.entry(name.to_owned()).or_insert_with(|| vec![whole]);
                if !windows.iter().any(|it| it.contains(read.start) && it.contains(read.end)) {
                    windows.push(read);
                }
            }
        }
        queried
    }

    /// Whether all of them were copied.
    async fn samples(
        &self,
        name: &str,
        windows: Vec<Window>,
        part: &Part,
        recording: &mut Recording,
        room: &mut usize,
    ) -> bool {
        let led = windows.iter().rev().map(|it| Window::ending(it.end, it.length() + LEAD));
        let (mut pending, mut is_whole) = (Vec::from_iter(led), true);
        while let Some(window) = pending.pop() {
            if *room == 0 {
                return false;
            }
            let seconds = window.length().num_seconds() + 1;
            let promql = format!("{{{METRIC_NAME}={}}}[{seconds}s]", quote(name));
            let request = Request { window, ..request(Query::MetricsNow { promql }, part) };
            let seen = self.collector.observe(&part.source, request).await.into_inner();
            match (&seen.outcome, seen.data) {
                (Outcome::Failed(Failure { kind: FailureKind::BadQuery, .. }), _)
                    if window.length() > SHORTEST =>
                {
                    let later = Window::ending(window.end, window.length() / 2);
                    pending.extend([Window { end: later.start, ..window }, later]);
                }
                (outcome, Data::Metrics(data)) => {
                    is_whole &= outcome.reason().is_none();
                    for Series { mut labels, points } in data.series {
                        *room = room.saturating_sub(points.len());
                        labels.insert(METRIC_NAME.to_owned(), name.to_owned());
                        let samples = points
                            .iter()
                            .map(|it| Sample { millis: it.at.timestamp_millis(), value: it.value });
                        recording.add(labels, samples.collect());
                    }
                }
                _ => return false,
            }
        }
        is_whole
    }
}

/// OpenMetrics describes a family, whose name has no suffix.
fn describe(recording: &mut Recording, MetricInfo { name, kind, help, .. }: MetricInfo) {
    let suffixes: &[&str] = match kind {
        MetricKind::Counter => &["_total"],
        MetricKind::Histogram | MetricKind::Summary => &["_bucket", "_sum", "_count"],
        MetricKind::Gauge | MetricKind::Unknown => &[],
    };
    let family = suffixes.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(&name);
    *recording.family(family) = (kind, help);
}
