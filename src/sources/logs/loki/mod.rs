//! Grafana Loki.

mod logql;

use std::{
    cmp::Reverse,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use async_trait::async_trait;
use chrono::{DateTime, SecondsFormat, TimeDelta};
use serde::{Deserialize, de::DeserializeOwned};

use super::remote::{Count, Gaps, Line, Remote, Selection, Server, Session};
use crate::{
    config::SourceConfig,
    domain::{Failure, Labels, Timestamp, Window},
    http::{Client, Service},
    mask::Masker,
    sources::Backend,
};
use logql::Streams;

const SERVICE_LABELS: [&str; 6] =
    ["service_name", "service", "app", "application", "container", "job"];
/// In Loki's errors for the tenant's `max_entries_limit_per_query`, and for gRPC's message size.
const LINE_LIMIT_ERROR: &str = "max entries limit";
const MESSAGE_SIZE_ERROR: &str = "message larger than max";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    selector: Option<String>,
    service_label: Option<String>,
    level_label: Option<String>,
}

struct Loki {
    client: Client,
    settings: Settings,
    /// Lowered when the tenant's limit on lines is exceeded.
    max_page_size: AtomicUsize,
}

pub(super) fn build(config: &SourceConfig, masker: &Masker) -> anyhow::Result<Arc<dyn Backend>> {
    let (client, rest) = Client::new(&config.settings, Service::default(), masker)?;
    let mut settings: Settings = rest.parse()?;
    if let Some(selector) = &mut settings.selector {
        let inside = selector.trim().strip_circumfix('{', '}');
        let fix = || {
            anyhow::anyhow!(
                "{}: write `selector` like '{{cluster=\"prod\"}}'",
                rest.place("selector")
            )
        };
        *selector = inside.filter(|text| text.contains('=')).ok_or_else(fix)?.to_owned();
    }
    let max_page_size = AtomicUsize::new(usize::MAX);
    Ok(Arc::new(Remote {
        server: Loki { client, settings, max_page_size },
        masker: masker.clone(),
    }))
}

#[derive(Deserialize)]
struct Envelope<T> {
    status: String,
    data: Option<T>,
    #[serde(default)]
    warnings: Vec<String>,
}

#[derive(Deserialize)]
struct Results<T> {
    result: Vec<T>,
}

#[derive(Deserialize)]
struct Stream {
    stream: Labels,
    values: Vec<(String, String)>,
}

#[derive(Deserialize)]
struct Series {
    metric: Labels,
    value: Option<(f64, String)>,
    #[serde(default)]
    values: Vec<(f64, String)>,
}

/// Never a bare number, which Loki reads as seconds or nanoseconds by its length.
fn spell(at: Timestamp) -> String {
    at.max(DateTime::UNIX_EPOCH).to_rfc3339_opts(SecondsFormat::Nanos, true)
}

/// Loki leaves the end out.
fn range(window: Window) -> [(&'static str, String); 2] {
    let end = window.end.checked_add_signed(TimeDelta::nanoseconds(1)).unwrap_or(window.end);
    [("start", spell(window.start)), ("end", spell(end))]
}

#[async_trait]
impl Server for Loki {
    async fn probe(&self) -> Result<String, Failure> {
        let labels: Envelope<Vec<String>> =
            self.client.get("loki/api/v1/labels").probe().fetch().await?;
        let labels = labels.data.unwrap_or_default();
        Ok(match labels.len() {
            0 => "no logs in the last six hours".to_owned(),
            count => {
                format!("{count} labels, with the service in `{}`", self.streams(labels)?.service)
            }
        })
    }

    async fn open<'a>(
        &'a self,
        window: Window,
        gaps: &'a Gaps,
    ) -> Result<Box<dyn Session + 'a>, Failure> {
        let call = self.client.get("loki/api/v1/labels").query(&range(window));
        let labels = call.fetch::<Envelope<Vec<String>>>().await?.data.unwrap_or_default();
        Ok(Box::new(Tenant {
            client: &self.client,
            max_page_size: &self.max_page_size,
            streams: self.streams(labels)?,
            gaps,
        }))
    }
}

impl Loki {
    fn streams(&self, labels: Vec<String>) -> Result<Streams, Failure> {
        let present = |names: &[&str]| {
            names.iter().find_map(|name| labels.iter().find(|label| label == name)).cloned()
        };
        let service = match &self.settings.service_label {
            Some(label) => present(&[label]).or(labels.is_empty().then(|| label.clone())),
            None => {
                present(&SERVICE_LABELS).or(labels.is_empty().then(|| SERVICE_LABELS[0].to_owned()))
            }
        };
        let unnamed = || {
            Failure::unavailable(format!(
                "set `service_label` to one of Loki's labels: {}",
                labels.join(", ")
            ))
        };
        let level = self.settings.level_label.clone().or_else(|| present(&["level", "severity"]));
        Ok(Streams {
            selector: self.settings.selector.clone(),
            service: service.ok_or_else(unnamed)?,
            level: level.unwrap_or_else(|| "detected_level".to_owned()),
            labels,
        })
    }
}

struct Tenant<'a> {
    client: &'a Client,
    max_page_size: &'a AtomicUsize,
    streams: Streams,
    gaps: &'a Gaps,
}

/// Reads 1000 from `… limit > max_entries_limit_per_query (5000 > 1000)`.
fn parse_line_limit(message: &str) -> Option<usize> {
    message.rsplit_once("> ")?.1.split(')').next()?.parse().ok().filter(|limit| *limit > 0)
}

impl Tenant<'_> {
    async fn fetch_lines(
        &self,
        query: &str,
        window: Window,
        limit: usize,
    ) -> Result<Vec<Line>, Failure> {
        let mut parameters = vec![
            ("query", query.to_owned()),
            ("limit", limit.to_string()),
            ("direction", "backward".to_owned()),
        ];
        parameters.extend(range(window));
        let mut lines = Vec::new();
        for Stream { mut stream, values } in self.ask("query_range", &parameters).await? {
            let (service, level) =
                (stream.remove(&self.streams.service), stream.remove(&self.streams.level));
            let labels: Vec<_> = stream.into_iter().collect();
            for (time, text) in values {
                let at = time.parse().map(DateTime::from_timestamp_nanos);
                let at = at.map_err(|_| {
                    Failure::unavailable("Loki's answer holds a time that is not one")
                })?;
                let (service, level, labels) = (service.clone(), level.clone(), labels.clone());
                lines.push(Line { at, text, service, level, labels, message: None });
            }
        }
        lines.sort_by_key(|line| Reverse(line.at));
        Ok(lines)
    }

    async fn ask<T: DeserializeOwned + Send + 'static>(
        &self,
        endpoint: &str,
        parameters: &[(&str, String)],
    ) -> Result<Vec<T>, Failure> {
        let call = self.client.get("loki/api/v1").segment(endpoint).query(parameters);
        let answer: Envelope<Results<T>> = call.fetch().await?;
        answer
            .warnings
            .into_iter()
            .for_each(|warning| self.gaps.add(format!("Loki warns: {warning}")));
        let data = answer.data.filter(|_| answer.status == "success");
        data.map(|data| data.result)
            .ok_or_else(|| Failure::unavailable("Loki's answer holds no result"))
    }
}

#[async_trait]
impl Session for Tenant<'_> {
    fn spell(&self, selection: &Selection) -> String {
        self.streams.query(selection, &[]).unwrap_or_default()
    }

    /// Joins several requests if Loki refuses `limit` lines in one.
    async fn page(&self, selection: &Selection, limit: usize) -> Result<Vec<Line>, Failure> {
        let Some(query) = self.streams.query(selection, &[]) else { return Ok(Vec::new()) };
        let (mut lines, mut window) = (Vec::<Line>::new(), selection.window);
        let mut page_size = limit.min(self.max_page_size.load(Ordering::Relaxed));
        while window.start <= window.end {
            let mut page = match self.fetch_lines(&query, window, page_size).await {
                Err(failure) if page_size > 1 && failure.reason.contains(LINE_LIMIT_ERROR) => {
                    let stated = parse_line_limit(&failure.reason);
                    page_size =
                        stated.filter(|stated| *stated < page_size).unwrap_or(page_size / 2);
                    self.max_page_size.store(page_size, Ordering::Relaxed);
                    continue;
                }
                Err(failure) if page_size > 1 && failure.reason.contains(MESSAGE_SIZE_ERROR) => {
                    page_size /= 2;
                    continue;
                }
                page => page?,
            };
            let is_last = page.len() < page_size || lines.len() + page.len() >= limit;
            let Some(oldest) = page.last().map(|line| line.at).filter(|_| !is_last) else {
                lines.extend(page);
                break;
            };
            // The oldest time may have more lines, so the next request reads all of them again.
            window.end = oldest;
            match page.partition_point(|line| line.at > oldest) {
                0 => {
                    self.gaps.add(format!(
                        "over {page_size} lines share one timestamp, and some were not read"
                    ));
                    window.end -= TimeDelta::nanoseconds(1);
                }
                newer_count => page.truncate(newer_count),
            }
            lines.extend(page);
        }
        lines.truncate(limit);
        Ok(lines)
    }

    async fn count(
        &self,
        selection: &Selection,
        by: &[String],
        step: Option<i64>,
    ) -> Result<Option<Vec<Count>>, Failure> {
        let Some(by) = by.iter().map(|field| self.streams.label(field)).collect::<Option<Vec<_>>>()
        else {
            return Ok(None);
        };
        let Some(lines) = self.streams.query(selection, &by) else { return Ok(Some(Vec::new())) };
        let sum =
            if by.is_empty() { "sum".to_owned() } else { format!("sum by ({})", by.join(", ")) };
        // A range leaves its start out and takes its end in; the offset turns that around.
        let query = |length: i64| {
            ("query", format!("{sum} (count_over_time({lines} [{length}ms] offset 1ms))"))
        };
        let time = |millis: i64| spell(DateTime::from_timestamp_millis(millis).unwrap_or_default());
        let (start, end) = (
            selection.window.start.timestamp_millis(),
            selection.window.end.timestamp_millis() + 1,
        );
        // The whole slices are one range query, and the window's ragged ends an instant query each.
        let step = step.map(|step| step * 1000);
        let inner = step
            .map(|step| ((start + step - 1).div_euclid(step) * step, end.div_euclid(step) * step));
        let (from, to) = inner.filter(|(from, to)| from <= to).unwrap_or((end, end));
        let mut answers = Vec::new();
        for (start, end) in
            [(start, from), (to, end)].into_iter().filter(|(start, end)| start < end)
        {
            answers.push((
                end - start,
                self.ask::<Series>("query", &[query(end - start), ("time", time(end))]).await?,
            ));
        }
        if let Some(step) = step.filter(|_| from < to) {
            let parameters = [
                query(step),
                ("start", time(from + step)),
                ("end", time(to)),
                ("step", (step / 1000).to_string()),
            ];
            answers.push((step, self.ask("query_range", &parameters).await?));
        }
        let mut counts = Vec::new();
        for (length, series) in answers
            .into_iter()
            .flat_map(|(length, all)| all.into_iter().map(move |series| (length, series)))
        {
            let value = |label: &String| {
                series
                    .metric
                    .get(label)
                    .filter(|value| *label != self.streams.level || *value != "unknown")
                    .cloned()
            };
            for (end, count) in series.value.iter().chain(&series.values) {
                let count = count.parse::<f64>().map_err(|_| {
                    Failure::unavailable("Loki's answer holds a count that is not one")
                })?;
                let at = DateTime::from_timestamp_millis(
                    ((end * 1000.0).round() as i64).saturating_sub(length),
                );
                counts.push(Count {
                    values: by.iter().map(value).collect(),
                    at,
                    count: count as u64,
                });
            }
        }
        Ok(Some(counts))
    }
}
