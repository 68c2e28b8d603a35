//! Prometheus and the servers that speak its API: Thanos, Mimir and VictoriaMetrics.

mod alerts;
mod api;
mod catalog;
mod freshness;
mod queries;
mod wire;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use chrono::{TimeDelta, Utc};

use super::{Backend, Kind, NoSettings, Reading};
use crate::{
    config::SourceConfig,
    domain::{Capability, Failure, Query, Request},
    http::{Client, Service},
    mask::Masker,
    query::promql::Grid,
};
use api::Api;
use freshness::Freshness;

pub(super) const KINDS: &[Kind] = &[
    ("prometheus", connect),
    ("thanos", connect),
    ("mimir", connect),
    ("victoriametrics", connect),
];

struct Prometheus {
    is_victoria_metrics: bool,
    api: Api,
    freshness: Freshness,
    /// The newest stretch of time, which the server does not show yet.
    withheld: TimeDelta,
}

fn connect(config: &SourceConfig, masker: &Masker) -> Result<Arc<dyn Backend>> {
    let kind = config.kind.as_str();
    let mut service = Service { aws_name: Some("aps"), ..Service::default() };
    if kind == "thanos" {
        service.tenant_header = "thanos-tenant";
    }
    let (client, rest) = Client::new(&config.settings, service, masker)?;
    rest.parse::<NoSettings>()?;
    let tenant = config.settings.get("tenant").and_then(toml::Value::as_str);
    let prefix = match (kind, client.url().path(), tenant) {
        ("mimir", "/", _) => "prometheus/".to_owned(),
        ("victoriametrics", "/", Some(tenant)) => format!("select/{tenant}/prometheus/"),
        _ => String::new(),
    };
    Ok(Arc::new(Prometheus {
        is_victoria_metrics: kind == "victoriametrics",
        api: Api::new(client, prefix),
        freshness: Freshness::default(),
        withheld: TimeDelta::seconds(if kind == "victoriametrics" { 30 } else { 0 }),
    }))
}

#[async_trait]
impl Backend for Prometheus {
    fn capabilities(&self) -> Vec<Capability> {
        vec![Capability::Metrics, Capability::Alerts]
    }

    async fn probe(&self) -> Result<String, Failure> {
        self.api.probe(Utc::now()).await?;
        Ok("Prometheus query API".to_owned())
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        let api = &self.api;
        let answer = async {
            match &request.query {
                Query::Metrics { promql, step_seconds } => {
                    let grid = Grid::over(request.window, *step_seconds)?;
                    queries::evaluate(api, promql, Some(grid), request).await
                }
                Query::MetricsNow { promql } => queries::evaluate(api, promql, None, request).await,
                Query::Catalog { filter } => catalog::read(api, filter, request).await,
                Query::Rules => queries::rules(api).await,
                Query::Targets => queries::targets(api, request).await,
                Query::Alerts => {
                    let mut reading = alerts::read(api, request, self.withheld).await?;
                    if self.is_victoria_metrics && reading.data.is_empty() {
                        reading.gaps.extend(alerts::check_vmalert(api).await);
                    }
                    Ok(reading)
                }
                other => Err(Failure::bad_query(format!("a metrics source has no {other}"))),
            }
        };
        let newest = async { Ok(self.freshness.newest(api, request).await) };
        let (reading, newest) = tokio::try_join!(answer, newest)?;
        Ok(Reading { newest, ..reading })
    }
}
