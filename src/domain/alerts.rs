//! Alerts, from whichever system raised them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Labels, Timestamp};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlertState {
    Firing,
    Pending,
    Silenced,
    Inhibited,
    Resolved,
}

/// What an alert's `severity` label means, the least urgent first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// It is meant to wake nobody.
    Info,
    Warning,
    Unstated,
    Major,
    Critical,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    pub name: String,
    pub labels: Labels,
    pub annotations: Labels,
    pub state: AlertState,
    pub starts_at: Timestamp,
    /// Set only once it has resolved.
    pub ended_at: Option<Timestamp>,
    /// How often it began to fire in the window, where the source keeps history; else 1.
    pub episodes: u32,
}

impl Alert {
    pub fn severity(&self) -> Option<&str> {
        self.labels.get("severity").map(String::as_str)
    }

    pub fn urgency(&self) -> Urgency {
        match self.severity().unwrap_or_default().to_lowercase().as_str() {
            "critical" | "page" | "fatal" | "emergency" | "p0" | "p1" | "sev0" | "sev1" => {
                Urgency::Critical
            }
            "error" | "high" | "major" | "p2" | "sev2" => Urgency::Major,
            "warning" | "warn" | "ticket" | "low" | "minor" | "p3" | "p4" | "p5" | "sev3"
            | "sev4" => Urgency::Warning,
            "info" | "none" => Urgency::Info,
            _ => Urgency::Unstated,
        }
    }

    /// The line that says what is wrong.
    pub fn summary(&self) -> Option<&str> {
        ["summary", "description", "message"]
            .iter()
            .find_map(|name| self.annotations.get(*name))
            .map(String::as_str)
    }
}

crate::redact_fields!(Alert: name, labels, annotations);

/// One entry for each alert that several sources report. Alertmanager adds Prometheus's external
/// labels, and only it knows of silences, so the entry with more to say stands.
pub fn merge_alerts<'a>(alerts: impl IntoIterator<Item = &'a Alert>) -> Vec<Alert> {
    let mut alerts: Vec<_> = alerts.into_iter().collect();
    alerts.sort_by_key(|alert| {
        let muted = matches!(alert.state, AlertState::Silenced | AlertState::Inhibited);
        std::cmp::Reverse((muted, alert.labels.len(), alert.annotations.len()))
    });
    let mut merged: Vec<Alert> = Vec::new();
    // In a storm thousands share a name, so an alert is compared only with those that have its
    // rarest label.
    let mut holders: HashMap<_, Vec<usize>> = HashMap::new();
    for alert in alerts {
        let keys = || alert.labels.iter().map(Some).chain([None]).map(|label| (&alert.name, label));
        let lists = keys().map(|key| holders.get(&key).map_or(&[][..], Vec::as_slice));
        let is_same = |at: &&usize| {
            alert.labels.iter().all(|(name, value)| merged[**at].labels.get(name) == Some(value))
        };
        match lists.min_by_key(|list| list.len()).unwrap_or_default().iter().find(is_same) {
            Some(&at) => merged[at].episodes = merged[at].episodes.max(alert.episodes),
            None => {
                keys().for_each(|key| holders.entry(key).or_default().push(merged.len()));
                merged.push(alert.clone());
            }
        }
    }
    merged
}
