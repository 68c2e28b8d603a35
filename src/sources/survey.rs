//! A first real read of a source, for `doctor`: a probe can pass on one that holds nothing.

use std::time::Duration;

use futures::future::join_all;

use super::{Connection, Reading, within};
use crate::{
    config::{Config, SourceConfig},
    domain::{Capability, Data, Query, Request, Window, spell_duration},
};

#[derive(Default)]
pub struct Survey {
    pub found: Vec<String>,
    /// Each would be a blind spot in an investigation.
    pub problems: Vec<String>,
}

pub async fn survey(
    source: &SourceConfig,
    connection: &Connection,
    config: &Config,
    window: Window,
) -> Survey {
    let (backend, limits) = (&connection.backend, &config.limits);
    let read = |capability| async move {
        let (query, deadline) = match capability {
            Capability::Metrics => (Query::Catalog { filter: String::new() }, limits.source_call),
            Capability::Logs => {
                (Query::Logs { spl: "* | stats count by service".to_owned() }, limits.log_search)
            }
            Capability::Alerts => (Query::Alerts, limits.source_call),
            Capability::Changes => (Query::Changes, limits.source_call),
            // No query fits them all, so they name their own shortcomings.
            Capability::Traces | Capability::Runbooks | Capability::External => return None,
        };
        let request = Request { query, window, scope: config.scope.clone() };
        Some((capability, within(source.timeout.unwrap_or(deadline), backend.read(&request)).await))
    };
    let mut survey = Survey::default();
    let results = join_all(backend.capabilities().into_iter().map(read)).await;
    for (capability, result) in results.into_iter().flatten() {
        match result {
            Ok(reading) => {
                survey.add(reading, window, source.stale_after.unwrap_or(limits.stale_after))
            }
            Err(failure) => {
                survey.problems.push(format!("{capability} could not be read: {failure}"))
            }
        }
    }
    // By now the connection is warm, so this is what a health probe will take.
    if let Err(failure) = within(limits.probe, backend.probe()).await {
        let fix = "raise `probe` under [limits], or it will count as down";
        survey.problems.push(format!("a health probe failed ({failure}); {fix}"));
    }
    let shortcomings = tokio::time::timeout(limits.source_call, backend.shortcomings()).await;
    survey.problems.extend(shortcomings.unwrap_or_default());
    survey
}

impl Survey {
    fn add(&mut self, reading: Reading, window: Window, stale_after: Duration) {
        let length = spell_duration(window.length());
        let counted = |count: usize, noun: &str| {
            format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
        };
        match &reading.data {
            Data::Catalog(metrics) => self.found.push(counted(metrics.len(), "metric")),
            Data::Alerts(alerts) => self.found.push(counted(alerts.len(), "alert")),
            Data::Changes(changes) => {
                self.found.push(format!("{} in {length}", counted(changes.len(), "change")))
            }
            Data::Table(table) if table.total_rows > 0 => {
                self.found
                    .push(format!("logs of {} in {length}", counted(table.total_rows, "service")));
            }
            _ if reading.gaps.is_empty() => self.problems.push(format!(
                "it has no logs from the last {length}; check its path, index or selector"
            )),
            _ => {}
        }
        let lag = reading.newest.map(|newest| window.end - newest);
        let stale = lag.filter(|lag| lag.to_std().is_ok_and(|lag| lag > stale_after)).map(|lag| {
            let lag = spell_duration(lag);
            format!("its newest data is {lag} old; check what feeds it, or raise `stale_after`")
        });
        for problem in reading.gaps.into_iter().chain(stale) {
            if !self.problems.contains(&problem) {
                self.problems.push(problem);
            }
        }
    }
}
