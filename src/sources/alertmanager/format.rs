//! The two forms in which Alertmanager gives alerts: its API's and its webhook's.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::domain::{Alert, AlertState, Labels, Timestamp};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry {
    labels: Labels,
    #[serde(default)]
    annotations: Option<Labels>,
    starts_at: Timestamp,
    ends_at: Option<Timestamp>,
    status: Option<Status>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Status {
    Webhook(String),
    #[serde(rename_all = "camelCase")]
    Api {
        state: String,
        inhibited_by: Option<Vec<String>>,
        silenced_by: Option<Vec<String>>,
    },
}

impl From<Entry> for Alert {
    fn from(entry: Entry) -> Self {
        let state = match entry.status {
            Some(Status::Webhook(word)) if word == "resolved" => AlertState::Resolved,
            Some(Status::Api { state, inhibited_by, .. }) if state == "suppressed" => {
                if inhibited_by.is_some_and(|by| !by.is_empty()) {
                    AlertState::Inhibited
                } else {
                    AlertState::Silenced
                }
            }
            _ => AlertState::Firing,
        };
        Self {
            name: entry.labels.get("alertname").cloned().unwrap_or_else(|| "unnamed".to_owned()),
            labels: entry.labels,
            annotations: entry.annotations.unwrap_or_default(),
            state,
            starts_at: entry.starts_at,
            // A firing alert has an end too: in the future, or in the year 1.
            ended_at: entry.ends_at.filter(|_| state == AlertState::Resolved),
            episodes: 1,
        }
    }
}

impl From<Entry> for super::AlertWithSilences {
    fn from(entry: Entry) -> Self {
        let silenced_by = match entry.status {
            Some(Status::Api { silenced_by, .. }) => silenced_by.unwrap_or_default(),
            _ => Vec::new(),
        };
        Self { labels: entry.labels, silenced_by }
    }
}

/// The body of `GET /api/v2/alerts`.
pub fn parse_alerts(body: &str) -> Result<Vec<Alert>> {
    let entries: Vec<Entry> =
        serde_json::from_str(body).context("not the body of Alertmanager's GET /api/v2/alerts")?;
    Ok(entries.into_iter().map(Alert::from).collect())
}

/// A notification, as Alertmanager and Grafana post it to a webhook.
#[derive(Debug)]
pub struct Webhook {
    /// Never empty. The first is the page: firing, then the most severe, then the oldest.
    pub alerts: Vec<Alert>,
    /// How many more the sender left out.
    pub truncated: usize,
}

pub fn parse_webhook(body: &str) -> Result<Webhook> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Body {
        alerts: Vec<Entry>,
        #[serde(default)]
        truncated_alerts: usize,
    }
    let body: Body = serde_json::from_str(body).context("not an Alertmanager webhook body")?;
    let mut alerts: Vec<_> = body.alerts.into_iter().map(Alert::from).collect();
    ensure!(!alerts.is_empty(), "the webhook body holds no alert");
    alerts.sort_by_key(|alert| {
        // These always fire, to test the pipeline or to inhibit others, whatever their severity.
        let is_synthetic = ["Watchdog", "DeadMansSwitch", "InfoInhibitor"].contains(&&*alert.name);
        let is_resolved = alert.state == AlertState::Resolved;
        (is_synthetic, is_resolved, std::cmp::Reverse(alert.urgency()), alert.starts_at)
    });
    Ok(Webhook { alerts, truncated: body.truncated_alerts })
}
