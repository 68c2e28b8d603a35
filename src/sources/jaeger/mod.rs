//! Jaeger, and servers that speak its query API.

mod api;
mod sample;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde::Deserialize;

use super::{Backend, Dump, Kind, Reading, off_thread};
use crate::{
    analysis::traces::summarize,
    config::SourceConfig,
    domain::{Capability, Data, Failure, Query, Request, Span, Timestamp, clip},
    http::{Client, Service},
    mask::Masker,
};
use api::Version;
use sample::Sampler;

pub(super) const KIND: Kind = ("jaeger", connect);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    api: Option<Version>,
}

struct Jaeger {
    client: Client,
    version: Option<Version>,
}

fn connect(config: &SourceConfig, masker: &Masker) -> Result<Arc<dyn Backend>> {
    let (client, rest) = Client::new(&config.settings, Service::default(), masker)?;
    Ok(Arc::new(Jaeger { client, version: rest.parse::<Settings>()?.api }))
}

impl Jaeger {
    async fn services(&self) -> Result<(Version, Vec<String>), Failure> {
        let (version, mut services) = match self.version {
            Some(version) => (version, version.services(&self.client).await?),
            None => api::discover(&self.client).await?,
        };
        // Jaeger traces itself, our searches included.
        services.retain(|name| !["jaeger", "jaeger-query", "jaeger-all-in-one"].contains(&&**name));
        services.sort();
        Ok((version, services))
    }

    /// The spans, and a note if the service asked for is unknown.
    async fn spans(&self, request: &Request) -> Result<(Dump<Span>, Option<String>), Failure> {
        let (version, mut services) = self.services().await?;
        let mut note = None;
        if let Some(wanted) = service_of(request) {
            if !services.iter().any(|name| name == wanted) {
                let known = services.join(", ");
                note = Some(format!(
                    "no service is named `{wanted}`; there are: {}",
                    clip(&known, 400)
                ));
            }
            services.retain(|name| name == wanted);
        }
        let sampler = Sampler::new(&self.client, version, &request.scope);
        Ok((sampler.sample(&services, request.window).await?, note))
    }
}

fn service_of(request: &Request) -> Option<&str> {
    match &request.query {
        Query::Traces { service } => service.as_deref(),
        _ => None,
    }
}

#[async_trait]
impl Backend for Jaeger {
    fn capabilities(&self) -> Vec<Capability> {
        vec![Capability::Traces]
    }

    async fn probe(&self) -> Result<String, Failure> {
        let (version, services) = self.services().await?;
        let api = if version == Version::Old { "old API" } else { "API v3" };
        Ok(format!("Jaeger {api}, {} services", services.len()))
    }

    async fn shortcomings(&self) -> Vec<String> {
        let is_empty = self.services().await.is_ok_and(|(_, services)| services.is_empty());
        Vec::from_iter(is_empty.then(|| "it holds no traces; check what feeds it".to_owned()))
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        let (Dump { items: mut spans, gaps }, note) = self.spans(request).await?;
        let (window, service) = (request.window, service_of(request).map(str::to_owned));
        // One quiet service does not make the source stale.
        let newest =
            spans.iter().map(|span| span.end_unix_nanos).max().filter(|_| service.is_none());
        let summary = off_thread(move || {
            spans.sort_by_key(|span| span.trace);
            let traces = spans.chunk_by(|a, b| a.trace == b.trace).map(<[Span]>::to_vec);
            summarize(traces, window, service.as_deref())
        });
        Ok(Reading {
            data: Data::Traces(summary.await?),
            gaps,
            notes: note.into_iter().collect(),
            newest: newest.map(Timestamp::from_timestamp_nanos),
        })
    }

    async fn dump_spans(&self, request: &Request) -> Result<Dump<Span>, Failure> {
        Ok(self.spans(request).await?.0)
    }
}
