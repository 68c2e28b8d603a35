//! Alerts: the current ones from the alerts API, and their past from the `ALERTS` series.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde::Deserialize;

use super::{api::Api, wire::Answer};
use crate::{
    domain::{Alert, AlertState, Data, Failure, Labels, Request, Series, Timestamp, Window},
    query::promql::{self, Grid, METRIC_NAME},
    sources::{Reading, is_past},
};

#[derive(Deserialize, Default)]
struct Current {
    alerts: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    labels: Labels,
    annotations: Option<Labels>,
    state: String,
    active_at: Option<Timestamp>,
}

pub async fn read(api: &Api, request: &Request, withheld: TimeDelta) -> Result<Reading, Failure> {
    let Request { window, scope, .. } = request;
    let grid = Grid::over(*window, None)?;
    let (step, stepped) = (grid.step_seconds(), Window { start: grid.start(), ..*window });
    // The second half catches an episode that began and ended between two steps.
    let firing = r#"ALERTS{alertstate="firing"}"#;
    let past = promql::scoped(&format!("{firing} or last_over_time({firing}[{step}s])"), scope)?;
    let present = async {
        if is_past(*window) { Ok(None) } else { api.optional::<Current>("alerts", &[]).await }
    };
    let (history, current) = tokio::join!(api.range(&past, stepped, step), present);
    let Answer { data: history, mut gaps, .. } = history?;
    let current = current.map(Option::unwrap_or_default).unwrap_or_else(|failure| Answer {
        gaps: vec![format!("pending alerts and annotations could not be read: {failure}")],
        ..Answer::default()
    });
    gaps.extend(current.gaps);
    gaps.dedup();

    let mut alerts: BTreeMap<_, _> = (history.into_iter())
        .filter_map(|series| recalled(series, TimeDelta::seconds(step), window.end - withheld))
        .map(|alert| (alert.labels.clone(), alert))
        .collect();
    for entry in current.data.alerts.into_iter().flatten() {
        if scope.admits(&entry.labels) {
            let earlier = alerts.remove(&entry.labels);
            alerts.insert(entry.labels.clone(), active(entry, earlier, stepped));
        }
    }
    let mut notes = Vec::new();
    if !alerts.is_empty() {
        notes.push(format!("times from the ALERTS series are exact to {step}s"));
    }
    if alerts.values().any(|alert| alert.starts_at == stepped.start) {
        notes.push("an alert that starts with the window was already firing then".to_owned());
    }
    Ok(Reading { data: Data::Alerts(alerts.into_values().collect()), gaps, notes, newest: None })
}

/// Returns a gap if VictoriaMetrics lists no rule group, so that its lack of alerts shows nothing.
pub async fn check_vmalert(api: &Api) -> Option<String> {
    let rules = api.optional::<serde_json::Value>("rules", &[("exclude_alerts", "true")]).await;
    let has_groups = matches!(rules, Ok(Some(rules)) if !rules.data["groups"][0].is_null());
    (!has_groups).then(|| {
        "VictoriaMetrics lists no alerting rules, so alerts may be firing unseen; start it with \
         `-vmalert.proxyURL`"
            .to_owned()
    })
}

/// The last episode of one series. It is still firing if it reaches `visible_end`.
fn recalled(series: Series, step: TimeDelta, visible_end: Timestamp) -> Option<Alert> {
    let Series { mut labels, points } = series;
    labels.retain(|name, _| name != METRIC_NAME && name != "alertstate");
    let episodes = || points.chunk_by(|before, after| after.at - before.at <= step);
    let latest = episodes().next_back()?;
    let last_seen = latest.last()?.at;
    let ended_at = (last_seen + step <= visible_end).then_some(last_seen);
    Some(Alert {
        name: labels.get("alertname")?.clone(),
        labels,
        annotations: Labels::new(),
        state: if ended_at.is_some() { AlertState::Resolved } else { AlertState::Firing },
        starts_at: latest.first()?.at,
        ended_at,
        episodes: episodes().count() as u32,
    })
}

fn active(entry: Entry, earlier: Option<Alert>, window: Window) -> Alert {
    let firing = entry.state == "firing";
    let episodes = earlier.as_ref().map_or(0, |alert| alert.episodes);
    let ongoing = earlier.filter(|alert| alert.state == AlertState::Firing);
    // `activeAt` is when it became pending, which may be long before it fired.
    let fired_at = ongoing.as_ref().map(|alert| alert.starts_at).filter(|at| *at > window.start);
    Alert {
        name: entry.labels.get("alertname").cloned().unwrap_or_default(),
        labels: entry.labels,
        annotations: entry.annotations.unwrap_or_default(),
        state: if firing { AlertState::Firing } else { AlertState::Pending },
        starts_at: fired_at.max(entry.active_at).unwrap_or(window.end),
        ended_at: None,
        episodes: (episodes + u32::from(firing && ongoing.is_none())).max(1),
    }
}
