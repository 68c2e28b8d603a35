//! Recorded metrics, answering as a Prometheus would.

use anyhow::Result;

use super::{
    census,
    folder::DataFile,
    openmetrics,
    recorded::{Contents, unreadable},
};
use crate::{
    domain::{Capability, Data, Failure, Query, Request, Rule, Target},
    query::promql::{Grid, Recording, filter_catalog},
    sources::Reading,
};

pub(super) struct Metrics {
    recording: Recording,
    /// An invalid `rules.jsonl` or `targets.jsonl` fails only the query that needs it.
    rules: Result<Vec<Rule>, Failure>,
    targets: Result<Vec<Target>, Failure>,
}

impl Contents for Metrics {
    const CAPABILITY: Capability = Capability::Metrics;

    fn load(files: &[DataFile]) -> Result<Self> {
        let (mut rules, mut targets, mut samples) = (Ok(Vec::new()), Ok(Vec::new()), Vec::new());
        for file in files {
            match file.name().trim_end_matches(".gz") {
                "rules.jsonl" => rules = file.json_lines().map_err(unreadable),
                "targets.jsonl" => targets = file.json_lines().map_err(unreadable),
                _ => samples.push(file),
            }
        }
        let read = |size| {
            let mut reader = openmetrics::Reader::new(size);
            samples.iter().try_for_each(|file| file.each_line(|line| reader.line(line)))?;
            Ok(reader.finish())
        };
        let recording = census::load(read, || census::of_metrics(&samples))?;
        Ok(Self { recording, rules, targets })
    }

    fn answer(&self, request: &Request) -> Result<Reading, Failure> {
        let Request { query, window, scope } = request;
        let recording = &self.recording;
        let (promql, series) = match query {
            Query::Metrics { promql, step_seconds } => {
                (promql, recording.range(promql, scope, Grid::over(*window, *step_seconds)?)?)
            }
            Query::MetricsNow { promql } => (promql, recording.instant(promql, scope, window.end)?),
            Query::Catalog { filter } => {
                return Ok(Data::Catalog(filter_catalog(
                    recording.catalog(scope),
                    filter,
                    &recording.list_owned_names(filter),
                ))
                .into());
            }
            Query::Rules => return Ok(Data::Rules(self.rules.clone()?).into()),
            Query::Targets => {
                let mut targets = self.targets.clone()?;
                targets.retain(|target| scope.admits(&target.labels));
                return Ok(Data::Targets(targets).into());
            }
            _ => return Err(Failure::bad_query("this source holds only metrics")),
        };
        Ok(Reading {
            notes: if series.is_empty() { recording.hints(promql, scope) } else { Vec::new() },
            newest: recording.overdue_since(window.end),
            ..Data::Metrics(series.into()).into()
        })
    }
}
