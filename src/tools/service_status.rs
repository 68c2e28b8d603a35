//! `service_status`: one service, across every source.

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;

use super::{
    Argument, Call, Misuse, Output, Tool, ToolSpec, open_evidence::narrowed, output::quoted, spec,
};
use crate::{
    analysis::{
        digest::digest,
        naming::workload,
        plan::{Interest, MetricQuerySpec, QueryResolution, Screen, ScreenedChanges, plan_queries},
    },
    domain::{Capability, Data, Evidence, EvidenceId, Query, Request, SourceName},
    query::promql::metric_names,
};

const METRICS_SHOWN: usize = 5;
const MAX_NEW_QUERIES: usize = 3;
const MAX_SCREENS: usize = 2;
const MAX_POINTS: u32 = 120;
/// A smaller change is not worth a query.
const MIN_CHANGE_FACTOR: f64 = 2.0;
const LINES_OF_EACH: usize = 2;

pub struct ServiceStatus;

#[async_trait]
impl Tool for ServiceStatus {
    fn spec(&self) -> ToolSpec {
        let description = "One service's metrics, alerts, changes and log patterns.";
        spec("service_status", description, &[Argument::required("service", "")])
    }

    fn needs(&self) -> &[Capability] {
        &[Capability::Metrics, Capability::Logs]
    }

    async fn run(&self, call: &Call<'_>) -> Result<Output, Misuse> {
        let service = call.service()?;
        let changed = query_changed_metrics(call, &service).await?;
        let (mut known, telling) = call.collector.journal().read(|state| {
            let suspect = state.findings.suspects.iter().find(|suspect| suspect.name == service);
            let telling = suspect.map(|suspect| suspect.evidence.clone()).unwrap_or_default();
            (state.current_evidence().to_vec(), telling)
        });
        known.sort_by_key(|evidence| {
            (!telling.contains(&evidence.id), !changed.contains(&evidence.id))
        });
        let about = |kind: fn(&Data) -> bool| {
            let of_kind = known.iter().filter(move |evidence| kind(&evidence.data));
            of_kind.filter_map(|evidence| part_about(&service, evidence))
        };
        let mut parts: Vec<_> = about(|data| matches!(data, Data::Metrics(_)))
            .take(METRICS_SHOWN + changed.len())
            .collect();
        parts.extend(about(|data| matches!(data, Data::Alerts(_) | Data::Changes(_))).take(2));
        if parts.is_empty() {
            parts.push(format!("No metric, alert or change read so far names {service}."));
        }

        let request = call.request(Query::LogPatterns { service: Some(service) })?;
        Ok(Output { evidence: call.collector.gather_all(&request).await, text: parts.join("\n") })
    }
}

/// Records the metrics of `service` that changed and that no evidence holds yet.
async fn query_changed_metrics(call: &Call<'_>, service: &str) -> Result<Vec<EvidenceId>, Misuse> {
    let request = call.request(Query::Catalog { filter: service.to_owned() })?;
    let mut recorded = Vec::new();
    for source in call.collector.usable(Capability::Metrics) {
        let requests = plan_changed_metrics(call, &source, &request, service).await;
        let pending = requests.into_iter().map(|request| call.collector.gather(&source, request));
        recorded.extend(join_all(pending).await.iter().map(|evidence| evidence.id));
    }
    Ok(recorded)
}

/// `catalog_request` lists the metrics of `service`.
async fn plan_changed_metrics(
    call: &Call<'_>,
    source: &SourceName,
    catalog_request: &Request,
    service: &str,
) -> Vec<Request> {
    let create_request =
        |query, window| Request { query, window, scope: catalog_request.scope.clone() };
    let catalog = call.collector.observe(source, catalog_request.clone()).await;
    let Data::Catalog(catalog) = &catalog.data else { return Vec::new() };
    let queries: Vec<_> = call.collector.journal().read(|state| {
        state.current_evidence().iter().map(|evidence| evidence.request.query.to_string()).collect()
    });
    let shown: Vec<_> = queries.iter().flat_map(|query| metric_names(query)).collect();
    let mut specs = plan_queries(catalog, &Interest::default(), &Arc::default());
    specs.retain(|spec| spec.is_screenable() && !shown.contains(&spec.get_series_name()));
    let Some(first) = specs.first() else { return Vec::new() };
    let window = catalog_request.window;
    let count_query = QueryResolution::build_query(&first.series(), window);
    let counts = call.collector.observe(source, create_request(count_query, window)).await;
    let resolution = QueryResolution::new(&counts.data, window, MAX_POINTS);
    let mut changes = ScreenedChanges::default();
    for screen in Screen::plan(&specs, resolution, call.scope).into_iter().take(MAX_SCREENS) {
        let answer = call
            .collector
            .observe(source, create_request(screen.query.clone(), screen.window))
            .await;
        changes.add(&screen, &answer.data);
    }
    let has_changed = |spec: &&MetricQuerySpec| {
        changes.list(spec).into_iter().any(|change| {
            let owner = spec.resolve_owner(&change.labels);
            change.factor >= MIN_CHANGE_FACTOR
                && owner.is_some_and(|owner| owner.entity.name == service)
        })
    };
    let changed = specs.iter().filter(has_changed).take(MAX_NEW_QUERIES);
    changed.map(|spec| create_request(spec.query(resolution), resolution.window)).collect()
}

fn part_about(service: &str, evidence: &Evidence) -> Option<String> {
    let part = narrowed(evidence, &|name| name == service || workload(name) == service)?;
    let digest = digest(&part);
    let lines: Vec<_> = digest.lines().take(1 + LINES_OF_EACH).collect();
    Some(quoted(evidence, &format!("Only {service}: {}", lines.join("\n"))))
}
