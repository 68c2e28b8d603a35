//! Copies each kind of raw data into the files of a scenario.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::Result;
use serde_json::{Value, json};

use super::files::Draft;
use crate::{
    domain::{
        Alert, AlertState, Capability, Data, Failure, FailureKind, Investigation, Observation,
        Outcome, Query, Redact, Request, Runbook, SourceName, Span,
    },
    mask::Masker,
    sources::{
        Collector, Connection, Dump,
        otlp::write_spans,
        scenario::replay::{Part, reading_of},
    },
};

const MAX_LOG_LINES: usize = 200_000;
const DUMP_DEADLINE: Duration = Duration::from_mins(2);
const SPANS_IN_A_LINE: usize = 1000;

pub(super) struct Copier<'a> {
    pub collector: Collector,
    pub draft: &'a Draft,
    pub answers: &'a [Observation],
    pub investigation: &'a Investigation,
}

impl Copier<'_> {
    /// What the source cannot give is noted in `part`. Only a failure to write is an error.
    pub async fn copy(&self, connection: &Connection, part: &mut Part) -> Result<()> {
        let copied = match part.capability {
            Capability::Metrics => self.metrics(part).await,
            Capability::Logs => self.logs(connection, part).await,
            Capability::Traces => self.traces(connection, part).await,
            Capability::Alerts => self.list(Query::Alerts, part).await,
            Capability::Changes => self.list(Query::Changes, part).await,
            Capability::Runbooks => self.runbooks(part).await,
            Capability::External => Ok(()),
        };
        if let Err(error) = copied {
            let Failure { kind, reason } = error.downcast()?;
            let reason = self.masker().mask(&format!("not captured: {reason}"));
            part.failure = Some(Failure::new(kind, reason));
        }
        part.gaps.redact(self.masker());
        Ok(())
    }

    fn masker(&self) -> &Masker {
        self.collector.journal().masker()
    }

    /// What this part's source has told the sweep or the investigation.
    pub fn known<'a>(&'a self, source: &'a SourceName) -> impl Iterator<Item = &'a Observation> {
        let evidence = self.investigation.evidence.iter().map(|evidence| &***evidence);
        self.answers.iter().rev().chain(evidence).filter(move |it| it.source == *source)
    }

    /// The sweep's answer to this query over the whole window, else the source's answer now.
    pub async fn ask(&self, query: Query, part: &mut Part) -> Result<Data, Failure> {
        let request = request(query, part);
        let is_timeless = !matches!(request.query, Query::Changes);
        let known = self.known(&part.source).find(|it| {
            it.request.query == request.query
                && (is_timeless || it.request.window == request.window)
        });
        let reading = match known {
            Some(observation) => reading_of(observation),
            None => reading_of(&*self.collector.observe(&part.source, request).await),
        }?;
        part.gaps.extend(reading.gaps);
        Ok(reading.data)
    }

    async fn list(&self, query: Query, part: &mut Part) -> Result<()> {
        match self.ask(query, part).await? {
            Data::Alerts(alerts) => {
                let body = Value::from_iter(alerts.iter().filter_map(alertmanager_entry));
                self.draft.write(part.folder.join("alerts.json"), format!("{body:#}\n")).await
            }
            Data::Changes(changes) => {
                self.draft.write_json_lines(part.folder.join("changes.jsonl"), changes).await
            }
            _ => Ok(()),
        }
    }

    async fn logs(&self, connection: &Connection, part: &mut Part) -> Result<()> {
        let request = request(Query::Logs { spl: "*".to_owned() }, part);
        let dump = connection.backend.dump_logs(&request, MAX_LOG_LINES);
        let (lines, masker) = (self.dumped(dump, part).await?, self.masker().clone());
        let name = part.folder.join("logs/captured.jsonl.gz");
        self.draft
            .fill(name, move |out| {
                lines.into_iter().try_for_each(|mut line| {
                    line.redact(&masker);
                    writeln!(out, "{}", line.to_json_line())
                })
            })
            .await
    }

    async fn traces(&self, connection: &Connection, part: &mut Part) -> Result<()> {
        let request = request(Query::Traces { service: None }, part);
        let mut spans = self.dumped(connection.backend.dump_spans(&request), part).await?;
        let (name, masker) = (part.folder.join("traces/traces.jsonl.gz"), self.masker().clone());
        self.draft
            .fill(name, move |out| {
                mask_spans(&mut spans, &masker);
                spans
                    .chunks(SPANS_IN_A_LINE)
                    .try_for_each(|it| writeln!(out, "{}", write_spans(it)))
            })
            .await
    }

    async fn dumped<T>(
        &self,
        dump: impl Future<Output = Result<Dump<T>, Failure>>,
        part: &mut Part,
    ) -> Result<Vec<T>, Failure> {
        // A source that hung during the sweep is not waited for again.
        let mut swept = self.answers.iter().filter(|it| {
            it.source == part.source && it.request.query.capability() == Some(part.capability)
        });
        match swept.next_back().map(|it| &it.outcome) {
            None => return Err(Failure::unavailable("it was down")),
            Some(Outcome::Failed(failure)) if failure.kind != FailureKind::BadQuery => {
                return Err(failure.clone());
            }
            Some(_) => {}
        }
        let silent = |_| Failure::unavailable("it gave no answer in two minutes");
        let Dump { items, gaps } =
            tokio::time::timeout(DUMP_DEADLINE, dump).await.map_err(silent)??;
        part.gaps.extend(gaps);
        Ok(items)
    }

    /// Only those that were found: a wiki is not the incident's data.
    async fn runbooks(&self, part: &mut Part) -> Result<()> {
        let mut found = BTreeMap::new();
        for observation in self.known(&part.source) {
            if let Data::Runbooks(runbooks) = &observation.data {
                found.extend(runbooks.iter().map(|runbook| (&runbook.location, runbook)));
            }
        }
        let folder = part.folder.join("runbooks");
        self.draft.write(folder.join(".keep"), String::new()).await?;
        for (number, runbook) in (1..).zip(found.into_values()) {
            self.draft.write(folder.join(format!("{number}.md")), markdown(runbook)).await?;
        }
        Ok(())
    }
}

pub(super) fn request(query: Query, part: &Part) -> Request {
    Request { query, window: part.window, scope: part.scope.clone() }
}

fn mask_spans(spans: &mut [Span], masker: &Masker) {
    let mut masked = BTreeMap::<Arc<str>, Arc<str>>::new();
    for Span { service, name, peer, .. } in spans {
        for text in [service, name].into_iter().chain(peer) {
            *text = masked.entry(text.clone()).or_insert_with(|| masker.mask(text).into()).clone();
        }
    }
}

/// Alertmanager has no form for an alert that is only pending.
fn alertmanager_entry(alert: &Alert) -> Option<Value> {
    let status = match alert.state {
        AlertState::Pending => return None,
        AlertState::Resolved => json!("resolved"),
        AlertState::Firing => json!({"state": "active"}),
        AlertState::Silenced => json!({"state": "suppressed", "silencedBy": ["unknown"]}),
        AlertState::Inhibited => json!({"state": "suppressed", "inhibitedBy": ["unknown"]}),
    };
    let mut labels = alert.labels.clone();
    labels.insert("alertname".to_owned(), alert.name.clone());
    Some(json!({
        "labels": labels,
        "annotations": alert.annotations,
        "startsAt": alert.starts_at,
        "endsAt": alert.ended_at,
        "status": status,
    }))
}

fn markdown(runbook: &Runbook) -> String {
    let sections =
        runbook.sections.iter().map(|it| format!("\n## {}\n\n{}\n", it.heading, it.body));
    format!("# {}\n{}", runbook.title, String::from_iter(sections))
}
