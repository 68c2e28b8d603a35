//! PromQL queries, rules and targets.

use std::{collections::HashMap, time::Duration};

use serde::Deserialize;

use super::{api::Api, wire::Answer};
use crate::{
    domain::{Data, Failure, Labels, Query, Request, Rule, Target, Window},
    query::promql::{self, Grid, METRIC_NAME},
    sources::{Reading, is_past},
};

/// Hints are a courtesy, and must not turn an answer into a timeout.
const HINT_DEADLINE: Duration = Duration::from_secs(2);
const HINTED_METRICS: usize = 3;

/// A range query over `grid`, or else an instant one.
pub async fn evaluate(
    api: &Api,
    text: &str,
    grid: Option<Grid>,
    request: &Request,
) -> Result<Reading, Failure> {
    let Request { window, scope, .. } = request;
    promql::within_limits(text)?;
    // The server may know syntax that our parser does not, such as MetricsQL.
    let held = promql::scoped(text, scope).ok();
    let sent = held.as_deref().unwrap_or(text);
    let Answer { data: mut series, mut gaps, mut notes } = match grid {
        Some(grid) => {
            api.range(sent, Window { start: grid.start(), ..*window }, grid.step_seconds()).await?
        }
        None => api.instant(sent, window.end).await?,
    };
    if held.is_none() {
        series.retain(|series| scope.admits(&series.labels));
        gaps.push(format!(
            "this syntax could not be held to the scope {scope}, so its aggregates may include \
             data from outside it"
        ));
    }
    // Only the sweep sets a step, and it has no use for hints.
    let is_planned = matches!(request.query, Query::Metrics { step_seconds: Some(_), .. });
    if series.is_empty() && gaps.is_empty() && !is_planned {
        let hints = tokio::time::timeout(HINT_DEADLINE, hints(api, text, request)).await;
        notes.extend(hints.ok().flatten().unwrap_or_default());
    }
    Ok(Reading { data: Data::Metrics(series.into()), gaps, notes, newest: None })
}

/// None from a partial view: it would call a metric or a value missing that is only unseen.
async fn hints(api: &Api, text: &str, request: &Request) -> Option<Vec<String>> {
    let named = promql::metric_names(text);
    if named.is_empty() || named.len() > HINTED_METRICS {
        return None;
    }
    let mut series = Vec::new();
    for name in &named {
        let (found, whole) = api.label_sets(&selector(name), request.window).await.ok()?;
        series.extend(whole.then_some(found)?);
    }
    let found = |name| series.iter().any(|labels: &Labels| labels.get(METRIC_NAME) == Some(name));
    let names = if named.iter().all(found) {
        named
    } else {
        let all = api.metric_names(&[], request.window).await.ok()?;
        all.gaps.is_empty().then_some(all.data)?
    };
    Some(promql::empty_hints(text, &request.scope, &names, &series))
}

pub fn selector(metric: &str) -> String {
    format!("{{{METRIC_NAME}={}}}", promql::quote(metric))
}

pub async fn rules(api: &Api) -> Result<Reading, Failure> {
    #[derive(Deserialize, Default)]
    struct Groups {
        groups: Option<Vec<Group>>,
    }
    #[derive(Deserialize)]
    struct Group {
        rules: Option<Vec<Entry>>,
    }
    #[derive(Deserialize)]
    struct Entry {
        name: String,
        query: String,
        r#type: String,
    }
    let Answer { data, gaps, notes } = api
        .optional::<Groups>("rules", &[("exclude_alerts", "true")])
        .await?
        .unwrap_or_else(|| Answer {
            notes: vec!["this server does not list rules".to_owned()],
            ..Answer::default()
        });
    let entries = data.groups.into_iter().flatten().filter_map(|group| group.rules).flatten();
    let rules = entries.map(|entry| Rule {
        name: entry.name,
        expression: entry.query,
        alerting: entry.r#type == "alerting",
    });
    Ok(Reading { data: Data::Rules(rules.collect()), gaps, notes, newest: None })
}

/// From `up`, which every server has and which knows the past. The targets API is large and
/// knows only the present, so it is asked just for the errors.
pub async fn targets(api: &Api, request: &Request) -> Result<Reading, Failure> {
    let up = api.instant(&promql::scoped("up", &request.scope)?, request.window.end).await?;
    let mut targets: Vec<_> = (up.data.into_iter())
        .map(|mut series| {
            series.labels.remove(METRIC_NAME);
            let up = series.points.last().is_some_and(|point| point.value > 0.0);
            Target { labels: series.labels, up, last_error: String::new() }
        })
        .collect();
    if !is_past(request.window) && targets.iter().any(|target| !target.up) {
        let errors = tokio::time::timeout(HINT_DEADLINE, scrape_errors(api)).await;
        let errors = errors.ok().flatten().unwrap_or_default();
        for target in targets.iter_mut().filter(|target| !target.up) {
            target.last_error = errors.get(&identity(&target.labels)).cloned().unwrap_or_default();
        }
    }
    Ok(Reading { data: Data::Targets(targets), gaps: up.gaps, notes: up.notes, newest: None })
}

fn identity(labels: &Labels) -> [Option<String>; 2] {
    ["job", "instance"].map(|name| labels.get(name).cloned())
}

async fn scrape_errors(api: &Api) -> Option<HashMap<[Option<String>; 2], String>> {
    #[derive(Deserialize, Default)]
    #[serde(default, rename_all = "camelCase")]
    struct Targets {
        active_targets: Vec<Entry>,
    }
    #[derive(Deserialize, Default)]
    #[serde(default, rename_all = "camelCase")]
    struct Entry {
        labels: Labels,
        last_error: String,
    }
    let listed = api.optional::<Targets>("targets", &[("state", "active")]).await.ok()??;
    let failing = listed.data.active_targets.into_iter().filter(|it| !it.last_error.is_empty());
    Some(failing.map(|entry| (identity(&entry.labels), entry.last_error)).collect())
}
