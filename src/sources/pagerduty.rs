//! PagerDuty incidents, as alerts.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use chrono::{SecondsFormat, TimeDelta};
use futures::future::join_all;
use serde::Deserialize;
use serde_json::Value;

use super::{Backend, Kind, Reading};
use crate::{
    config::SourceConfig,
    domain::{Alert, AlertState, Capability, Data, Failure, Labels, Request, Timestamp, Window},
    http::{Call, Client, KeyStyle, Service},
    mask::Masker,
};

pub(super) const KIND: Kind = ("pagerduty", connect);

const KEY: KeyStyle = KeyStyle { header: "authorization", prefix: "Token token=" };
const PAGE: usize = 100;
const MAX_PAGES: usize = 5;
/// Labels cost one call for each incident.
const MAX_DETAILED: usize = 20;
/// The API filters by creation, and an incident made before the window may resolve within it.
const EARLIER: TimeDelta = TimeDelta::days(1);

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    service_ids: Vec<String>,
    team_ids: Vec<String>,
}

struct PagerDuty {
    client: Client,
    settings: Settings,
}

#[derive(Deserialize)]
struct Page {
    incidents: Vec<Incident>,
    #[serde(default)]
    more: bool,
}

#[derive(Deserialize)]
struct Incident {
    id: String,
    title: String,
    status: String,
    urgency: Option<String>,
    created_at: Timestamp,
    resolved_at: Option<Timestamp>,
    last_status_change_at: Option<Timestamp>,
    html_url: Option<String>,
    service: Option<Reference>,
}

#[derive(Deserialize)]
struct Reference {
    summary: Option<String>,
}

fn connect(config: &SourceConfig, masker: &Masker) -> Result<Arc<dyn Backend>> {
    let url = Some("https://api.pagerduty.com");
    let service = Service { url, api_key: KEY, token: KEY, ..Service::default() };
    let (client, rest) = Client::new(&config.settings, service, masker)?;
    Ok(Arc::new(PagerDuty { client, settings: rest.parse()? }))
}

impl PagerDuty {
    fn get(&self) -> Call {
        self.client.get("incidents").header("accept", "application/vnd.pagerduty+json;version=2")
    }

    /// Newest first, and whether more were left.
    async fn list(&self, filter: &[(&str, &str)]) -> Result<(Vec<Incident>, bool), Failure> {
        let Settings { service_ids, team_ids } = &self.settings;
        let limit = PAGE.to_string();
        let mut query = [filter, &[("sort_by", "created_at:desc"), ("limit", &limit)]].concat();
        query.extend(service_ids.iter().map(|id| ("service_ids[]", id.as_str())));
        query.extend(team_ids.iter().map(|id| ("team_ids[]", id.as_str())));
        let mut incidents = Vec::new();
        for _ in 0..MAX_PAGES {
            let offset = [("offset", incidents.len().to_string())];
            let page: Page = self.get().query(&query).query(&offset).fetch().await?;
            incidents.extend(page.incidents);
            if !page.more {
                return Ok((incidents, false));
            }
        }
        Ok((incidents, true))
    }

    /// What the monitoring system sent with the incident's first alert.
    async fn details(&self, incident: &Incident) -> Option<Value> {
        let call = self.get().segment(&incident.id).segment("alerts").query(&[("limit", "1")]);
        let mut body: Value = call.fetch().await.ok()?;
        Some(body.pointer_mut("/alerts/0/body/details").map(Value::take).unwrap_or_default())
    }
}

#[async_trait]
impl Backend for PagerDuty {
    fn capabilities(&self) -> Vec<Capability> {
        vec![Capability::Alerts]
    }

    async fn probe(&self) -> Result<String, Failure> {
        self.get().query(&[("limit", "1")]).probe().fetch::<Page>().await?;
        Ok("PagerDuty REST API".to_owned())
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        let window = request.window;
        let [since, until] = [window.start - EARLIER, window.end]
            .map(|at| at.to_rfc3339_opts(SecondsFormat::Secs, true));
        let open =
            [("statuses[]", "triggered"), ("statuses[]", "acknowledged"), ("date_range", "all")];
        let closed = [("statuses[]", "resolved"), ("since", &since), ("until", &until)];
        let ((mut incidents, more_open), (resolved, more_resolved)) =
            tokio::try_join!(self.list(&open), self.list(&closed))?;
        incidents.extend(resolved);
        incidents.retain(|incident| {
            incident.created_at <= window.end && incident.end().is_none_or(|at| at >= window.start)
        });
        let details =
            join_all(incidents.iter().take(MAX_DETAILED).map(|it| self.details(it))).await;
        let unlabelled = incidents.len() - details.iter().flatten().count();
        let details = details.into_iter().map(Option::unwrap_or_default);
        let alerts = (incidents.into_iter().zip(details.chain(std::iter::repeat(Value::Null))))
            .map(|(incident, details)| incident.into_alert(&details, window))
            .filter(|alert| request.scope.admits(&alert.labels));
        let mut reading = Reading::from(Data::Alerts(alerts.collect()));
        if more_open || more_resolved {
            let gap = "only the newest incidents were read; set `service_ids` or `team_ids`";
            reading.gaps.push(gap.to_owned());
        }
        if unlabelled > 0 && !request.scope.is_empty() {
            let note = format!("{unlabelled} incidents lack labels, and may be outside the scope");
            reading.notes.push(note);
        }
        Ok(reading)
    }
}

impl Incident {
    fn end(&self) -> Option<Timestamp> {
        self.resolved_at.or(self.last_status_change_at).filter(|_| self.status == "resolved")
    }

    fn into_alert(self, details: &Value, window: Window) -> Alert {
        let ended_at = self.end().filter(|at| *at <= window.end);
        let (mut labels, mut annotations) = unpack(details);
        if !labels.contains_key("alertname") {
            labels.extend(self.service.and_then(|it| Some(("service".to_owned(), it.summary?))));
            labels.insert("incident".to_owned(), self.id);
        }
        annotations.entry("summary".to_owned()).or_insert_with(|| self.title.clone());
        annotations.extend(self.urgency.map(|urgency| ("urgency".to_owned(), urgency)));
        annotations.extend(self.html_url.map(|url| ("incident_url".to_owned(), url)));
        Alert {
            name: labels.get("alertname").cloned().unwrap_or(self.title),
            labels,
            annotations,
            state: if ended_at.is_some() { AlertState::Resolved } else { AlertState::Firing },
            starts_at: self.created_at,
            ended_at,
            episodes: 1,
        }
    }
}

/// The labels and annotations of the first alert that Alertmanager lists under `firing`: as
/// JSON, or as text with ` - name = value` under `Labels:` and `Annotations:`.
fn unpack(details: &Value) -> (Labels, Labels) {
    let firing = &details["firing"];
    let Some(text) = firing.as_str() else {
        let part = |name: &str| Labels::deserialize(&firing[0][name]).unwrap_or_default();
        return (part("labels"), part("annotations"));
    };
    let part = |heading: &str| {
        let lines = text.lines().skip_while(|line| *line != heading).skip(1);
        let pairs = lines.map_while(|line| line.strip_prefix(" - ")?.split_once(" = "));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    };
    (part("Labels:"), part("Annotations:"))
}
