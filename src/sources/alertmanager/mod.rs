//! Alertmanager: current alerts, with their silences and inhibitions.

mod format;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

pub use format::{Webhook, parse_alerts, parse_webhook};

use super::{Backend, Kind, NoSettings, Reading};
use crate::{
    config::SourceConfig,
    domain::{Alert, Capability, Data, Failure, Labels, Request, Window},
    http::{Client, Service},
    mask::Masker,
};

pub(super) const KIND: Kind =
    ("alertmanager", |config, masker| Ok(Arc::new(Alertmanager::new(config, masker)?)));

pub struct Alertmanager {
    client: Client,
}

/// Mutes the alerts that have exactly these label values. An empty value matches an absent label.
#[derive(Debug, Clone)]
pub struct Silence {
    pub matchers: Labels,
    pub window: Window,
    pub created_by: String,
    pub comment: String,
}

/// An unresolved alert, with the ids of the silences that mute it.
#[derive(Debug, Clone)]
pub struct AlertWithSilences {
    pub labels: Labels,
    pub silenced_by: Vec<String>,
}

impl Alertmanager {
    pub fn new(config: &SourceConfig, masker: &Masker) -> Result<Self> {
        let (client, rest) = Client::new(&config.settings, Service::default(), masker)?;
        rest.parse::<NoSettings>()?;
        Ok(Self { client })
    }

    /// Returns the silence's id. It is sent once, since a second try would make a second silence;
    /// after a lost connection it may or may not exist. The caller sets the deadline.
    pub async fn silence(&self, silence: &Silence) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct Created {
            #[serde(rename = "silenceID")]
            id: String,
        }
        let matcher = |(name, value)| json!({"name": name, "value": value, "isRegex": false, "isEqual": true});
        let body = json!({
            "matchers": silence.matchers.iter().map(matcher).collect::<Vec<_>>(),
            "startsAt": silence.window.start,
            "endsAt": silence.window.end,
            "createdBy": silence.created_by,
            "comment": silence.comment,
        });
        Ok(self.client.post("api/v2/silences").json(&body).fetch::<Created>().await?.id)
    }

    /// Returns `active`, `pending` or `expired`.
    pub async fn get_silence_state(&self, id: &str) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct Stored {
            status: SilenceStatus,
        }
        #[derive(Deserialize)]
        struct SilenceStatus {
            state: String,
        }
        Ok(self.client.get("api/v2/silence").segment(id).fetch::<Stored>().await?.status.state)
    }

    pub async fn list_alerts_with_silences(&self) -> Result<Vec<AlertWithSilences>, Failure> {
        let entries: Vec<format::Entry> = self.client.get("api/v2/alerts").fetch().await?;
        Ok(entries.into_iter().map(AlertWithSilences::from).collect())
    }
}

#[async_trait]
impl Backend for Alertmanager {
    fn capabilities(&self) -> Vec<Capability> {
        vec![Capability::Alerts]
    }

    /// Mimir's Alertmanager and Grafana's serve this too, and it needs the right to read alerts.
    async fn probe(&self) -> Result<String, Failure> {
        let none = [("filter", r#"alertname="sentinel probe""#)];
        self.client.get("api/v2/alerts").query(&none).probe().fetch::<Vec<format::Entry>>().await?;
        Ok("Alertmanager API v2".to_owned())
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        let entries: Vec<format::Entry> = self.client.get("api/v2/alerts").fetch().await?;
        let is_past = super::is_past(request.window);
        let alerts = entries.into_iter().map(Alert::from).filter(|alert| {
            request.scope.admits(&alert.labels)
                && !(is_past && alert.starts_at > request.window.end)
        });
        let mut reading = Reading::from(Data::Alerts(alerts.collect()));
        if is_past {
            reading.gaps.push(
                "Alertmanager keeps no history, so alerts that have since resolved are missing"
                    .to_owned(),
            );
        }
        Ok(reading)
    }
}
