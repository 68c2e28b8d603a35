//! Metric names, types and label names. Every call here reads the server's index, and none lists
//! series, so the cost does not grow with their number.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use futures::future::try_join_all;
use serde::Deserialize;

use super::{api::Api, queries::selector, wire::Answer};
use crate::{
    analysis::plan::rank_label,
    domain::{Data, Failure, FailureKind, MetricInfo, MetricKind, Request, Window},
    query::promql::{self, METRIC_NAME},
    sources::Reading,
};

/// The number of calls spent on learning label names: one for each metric, or one for each label.
const MAX_LABEL_CALLS: usize = 40;
/// Past this, the catalog goes without them.
const DETAIL_DEADLINE: Duration = Duration::from_secs(3);
/// If listing the names takes longer, the calls for the whole catalog's labels would miss their
/// deadline, and are not sent.
const MAX_INDEX_LATENCY: Duration = Duration::from_secs(1);

#[derive(Deserialize, Default)]
#[serde(default)]
struct Metadata {
    r#type: String,
    help: String,
}

pub async fn read(api: &Api, filter: &str, request: &Request) -> Result<Reading, Failure> {
    let (window, started) = (request.window, Instant::now());
    let (names, metadata, owned) = tokio::join!(
        list_names(api, request),
        metadata(api),
        list_owned_names(api, filter, window)
    );
    let mut names = names?;
    if names.data.is_empty() {
        names.gaps.push("it holds no metrics for this window and scope".to_owned());
    }
    let all = names.data.into_iter().map(|name| describe(name, &metadata)).collect();
    let mut catalog = promql::filter_catalog(all, filter, &owned);
    let labelled = async {
        if !filter.is_empty() {
            metric_by_metric(api, &mut catalog, window).await.is_ok()
        } else if started.elapsed() > MAX_INDEX_LATENCY {
            false
        } else if catalog.len() > MAX_LABEL_CALLS {
            label_by_label(api, &mut catalog, window).await.is_ok()
        } else {
            metric_by_metric(api, &mut catalog, window).await.is_ok()
        }
    };
    if tokio::time::timeout(DETAIL_DEADLINE, labelled).await != Ok(true) {
        names.notes.push("label names could not be listed".to_owned());
    }
    Ok(Reading { data: Data::Catalog(catalog), gaps: names.gaps, notes: names.notes, newest: None })
}

/// Lists the names in the scope's environment. One selector cannot express a namespace filter.
async fn list_names(api: &Api, request: &Request) -> Result<Answer<Vec<String>>, Failure> {
    let scope = request.scope.without_namespace().without_focus();
    if !scope.is_empty() {
        let in_scope = promql::scoped(&format!("{{{METRIC_NAME}=~\".+\"}}"), &scope)?;
        match api.metric_names(&[in_scope], request.window).await {
            // Google Managed Prometheus refuses a regular expression on the name.
            Err(failure) if failure.kind == FailureKind::BadQuery => {}
            result => return result,
        }
    }
    api.metric_names(&[], request.window).await
}

/// Lists the metrics that have a series of the service named `filter`.
async fn list_owned_names(api: &Api, filter: &str, window: Window) -> Vec<String> {
    let selectors = promql::build_owner_selectors(filter);
    if selectors.is_empty() {
        return Vec::new();
    }
    let listed = tokio::time::timeout(DETAIL_DEADLINE, api.metric_names(&selectors, window)).await;
    listed.ok().and_then(Result::ok).map(|answer| answer.data).unwrap_or_default()
}

/// Backfilled and remote-written metrics have none.
async fn metadata(api: &Api) -> HashMap<String, Vec<Metadata>> {
    let listed = api.optional("metadata", &[("limit_per_metric", "1")]);
    match tokio::time::timeout(DETAIL_DEADLINE, listed).await {
        Ok(Ok(Some(answer))) => answer.data,
        _ => HashMap::new(),
    }
}

fn describe(name: String, metadata: &HashMap<String, Vec<Metadata>>) -> MetricInfo {
    let suffixes = ["", "_total", "_bucket", "_sum", "_count"];
    let family = suffixes.iter().find_map(|end| metadata.get(name.strip_suffix(end)?)?.first());
    let kind = match family.map(|family| family.r#type.as_str()) {
        Some("counter") => MetricKind::Counter,
        Some("gauge") => MetricKind::Gauge,
        Some("histogram") => MetricKind::Histogram,
        Some("summary") => MetricKind::Summary,
        _ => MetricKind::Unknown,
    };
    let help = family.map(|family| family.help.clone()).unwrap_or_default();
    MetricInfo { name, kind, help, labels: Vec::new() }
}

async fn metric_by_metric(
    api: &Api,
    catalog: &mut [MetricInfo],
    window: Window,
) -> Result<(), Failure> {
    let calls = catalog.iter_mut().take(MAX_LABEL_CALLS).map(|metric| async move {
        metric.labels = api.label_names(Some(&selector(&metric.name)), window).await?.data;
        metric.labels.retain(|label| label != METRIC_NAME);
        Ok(())
    });
    try_join_all(calls).await.map(drop)
}

async fn label_by_label(
    api: &Api,
    catalog: &mut [MetricInfo],
    window: Window,
) -> Result<(), Failure> {
    let mut labels = api.label_names(None, window).await?.data;
    labels.retain(|label| rank_label(label).is_some());
    labels.sort_by_cached_key(|label| rank_label(label));
    labels.truncate(MAX_LABEL_CALLS);
    labels.sort();
    let holders = labels.iter().map(|label| async move {
        let selector = format!("{{{}!=\"\"}}", promql::format_label(label));
        match api.metric_names(&[selector], window).await {
            Err(failure) if failure.kind == FailureKind::BadQuery => Ok(None),
            holders => holders.map(|holders| Some(holders.data)),
        }
    });
    for (label, holders) in labels.iter().zip(try_join_all(holders).await?) {
        // A label on too many series to scan is taken to be on every metric.
        let list_all = || catalog.iter().map(|metric| metric.name.clone()).collect();
        for name in holders.unwrap_or_else(list_all) {
            // The whole catalog is sorted by name.
            if let Ok(index) = catalog.binary_search_by(|metric| metric.name.cmp(&name)) {
                catalog[index].labels.push(label.clone());
            }
        }
    }
    Ok(())
}
