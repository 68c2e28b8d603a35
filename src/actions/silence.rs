//! Creates a silence in Alertmanager, and reads it back.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use chrono::{TimeDelta, Utc};

use crate::{
    domain::{Labels, ProposalId, Scope, Window, pairs},
    sources::alertmanager::{AlertWithSilences, Alertmanager, Silence},
};

/// Alertmanager moves a past start to its own present, but leaves a future one pending.
const MAX_CLOCK_SKEW: TimeDelta = TimeDelta::minutes(10);
/// Behind a load balancer, another replica may answer before the silence has reached it.
const READ_BACK_ATTEMPTS: u32 = 10;
const READ_BACK_INTERVAL: Duration = Duration::from_millis(500);

pub struct SilenceRequest<'a> {
    pub server: &'a Alertmanager,
    /// An empty value matches an alert that lacks the label.
    pub matchers: &'a Labels,
    pub scope: &'a Scope,
    pub duration: Duration,
    pub proposal_id: &'a ProposalId,
}

impl SilenceRequest<'_> {
    /// Succeeds only if Alertmanager then lists every matching alert as muted by the silence.
    pub async fn create_and_verify(&self) -> Result<String> {
        let alerts = self.list_alerts().await.context("no silence was created")?;
        if let Some(alert) = alerts.first().filter(|_| !alerts.iter().any(|one| self.matches(one)))
        {
            bail!(
                "no silence was created: its matchers miss the alert, which has the labels {}",
                pairs(&alert.labels)
            );
        }
        let now = Utc::now();
        let end = now.checked_add_signed(TimeDelta::from_std(self.duration)?);
        let silence = Silence {
            matchers: self.matchers.clone(),
            window: Window {
                start: now - MAX_CLOCK_SKEW,
                end: end.context("the silence is too long")?,
            },
            created_by: super::local_user(),
            comment: format!("sentinel proposal {}", self.proposal_id),
        };
        let id = self.server.silence(&silence).await?;
        let mut outcome = self.read_back(&id).await;
        for _ in 1..READ_BACK_ATTEMPTS {
            if outcome.is_ok() {
                break;
            }
            tokio::time::sleep(READ_BACK_INTERVAL).await;
            outcome = self.read_back(&id).await;
        }
        let summary =
            outcome.with_context(|| format!("created silence {id}, but cannot confirm it"))?;
        Ok(format!("created silence {id}; {summary}"))
    }

    async fn read_back(&self, id: &str) -> Result<String> {
        let state = self.server.get_silence_state(id).await?;
        ensure!(state == "active", "its state is `{state}`");
        let (matching, others): (Vec<_>, Vec<_>) =
            self.list_alerts().await?.into_iter().partition(|alert| self.matches(alert));
        if let Some(alert) = matching.iter().find(|one| !one.silenced_by.iter().any(|by| by == id))
        {
            bail!("the alert with the labels {} is still not silenced", pairs(&alert.labels));
        }
        let mut summary = match matching.len() {
            0 => "no alert matches it now".to_owned(),
            1 => "it mutes 1 alert".to_owned(),
            count => format!("it mutes {count} alerts"),
        };
        let mut unmuted = others.iter().filter(|alert| alert.silenced_by.is_empty());
        if let Some(alert) = unmuted.next() {
            summary += &format!("; it does not mute {}", pairs(&alert.labels));
            summary.extend(
                Some(unmuted.count())
                    .filter(|count| *count > 0)
                    .map(|count| format!(" and {count} more")),
            );
        }
        Ok(summary)
    }

    /// Returns the alerts of this name that the scope admits.
    async fn list_alerts(&self) -> Result<Vec<AlertWithSilences>> {
        let mut alerts = self.server.list_alerts_with_silences().await?;
        alerts.retain(|alert| {
            alert.labels.get("alertname") == self.matchers.get("alertname")
                && self.scope.is_consistent_with(&alert.labels)
        });
        Ok(alerts)
    }

    fn matches(&self, alert: &AlertWithSilences) -> bool {
        let get_value = |name| alert.labels.get(name).map_or("", String::as_str);
        self.matchers.iter().all(|(name, value)| get_value(name) == value)
    }
}
