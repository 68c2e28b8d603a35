//! A Kubernetes cluster: rollouts, events, failing pods and pod logs.

mod api;
mod changes;
mod login;
mod logs;
mod objects;
mod plug_in;
mod rollouts;
mod troubles;

use std::{path::PathBuf, sync::Arc};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde::Deserialize;

use super::{
    Backend, Dump, Kind, Reading,
    logs::{LogFiles, Zone},
};
use crate::{
    config::SourceConfig,
    domain::{Capability, Data, Failure, Labels, LogLine, Query, Request, Scope},
    mask::Masker,
};
use api::Api;
use login::Login;

pub(super) const KIND: Kind = ("kubernetes", connect);

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    context: String,
    kubeconfig: Option<PathBuf>,
    namespaces: Vec<String>,
    /// What the metrics call this cluster, such as `env = "prod"`.
    labels: Labels,
    pass_env: Vec<String>,
    /// False where a log store already holds the pods' logs.
    logs: Option<bool>,
}

struct Kubernetes {
    api: Api,
    namespaces: Vec<String>,
    labels: Labels,
    reads_logs: bool,
    masker: Masker,
}

fn connect(config: &SourceConfig, masker: &Masker) -> Result<Arc<dyn Backend>> {
    let section = &config.settings;
    let Settings { context, kubeconfig, namespaces, labels, pass_env, logs } = section.parse()?;
    ensure!(
        !context.is_empty(),
        "{}: name the `context` to read, since the current one may be any cluster; \
         `kubectl config get-contexts` lists them",
        section.place("context")
    );
    let kubeconfig = kubeconfig.map(|file| section.resolve(file));
    let api = Api::new(Login { context, kubeconfig, pass_env, masker: masker.clone() });
    Ok(Arc::new(Kubernetes {
        api,
        namespaces,
        labels,
        reads_logs: logs.unwrap_or(true),
        masker: masker.clone(),
    }))
}

impl Kubernetes {
    /// The namespaces to read, where `None` is all of them. A scope that lies elsewhere gives none.
    async fn namespaces(&self, scope: &Scope) -> Result<Vec<Option<String>>, Failure> {
        let wanted = scope.0.get("namespace").or(scope.0.get("k8s_namespace_name"));
        let allowed = |name: &String| self.namespaces.is_empty() || self.namespaces.contains(name);
        let strict = scope.to_strict();
        let focus = strict.0.get("namespace").or(strict.0.get("k8s_namespace_name"));
        Ok(match wanted.or(focus.filter(|name| allowed(name))) {
            _ if !scope.admits(&self.labels) => Vec::new(),
            Some(name) => allowed(name).then(|| Some(name.clone())).into_iter().collect(),
            None if self.namespaces.is_empty() => vec![self.api.context_namespace().await?],
            None => self.namespaces.iter().cloned().map(Some).collect(),
        })
    }
}

fn spell(namespaces: &[Option<String>]) -> String {
    let named: Vec<_> = namespaces.iter().flatten().map(String::as_str).collect();
    match named.as_slice() {
        [] => "all namespaces".to_owned(),
        [one] => format!("namespace {one}"),
        many => format!("namespaces {}", many.join(", ")),
    }
}

#[async_trait]
impl Backend for Kubernetes {
    fn capabilities(&self) -> Vec<Capability> {
        [Capability::Changes]
            .into_iter()
            .chain(self.reads_logs.then_some(Capability::Logs))
            .collect()
    }

    async fn probe(&self) -> Result<String, Failure> {
        let namespaces = self.namespaces(&Scope::default()).await?;
        self.api.probe(namespaces.first().and_then(Option::as_deref)).await?;
        Ok(format!("Kubernetes, {}", spell(&namespaces)))
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        let Request { query, window, scope } = request;
        let namespaces = self.namespaces(scope).await?;
        let mut reading = match query {
            Query::Changes if namespaces.is_empty() => Data::Changes(Vec::new()).into(),
            Query::Changes => {
                let changes::Listing { changes, gaps, notes } =
                    changes::list(&self.api, &namespaces, *window).await?;
                Reading { data: Data::Changes(changes), gaps, notes, newest: None }
            }
            _ => {
                let logs::Fetched { inputs, gaps } =
                    logs::fetch(&self.api, &namespaces, request).await?;
                let mut reading =
                    LogFiles::new(inputs, Zone::UTC, &self.masker).read(request).await?;
                reading.gaps.extend(gaps);
                // These come straight from the containers: old lines mean quiet pods, not lag.
                Reading { newest: None, ..reading }
            }
        };
        let outside = format!("this source does not cover the scope {scope}");
        match namespaces.is_empty() {
            false => reading.notes.push(format!("read from {}", spell(&namespaces))),
            // The right cluster, but a namespace that we may not read.
            true if scope.admits(&self.labels) => reading.gaps.push(outside),
            true => reading.notes.push(outside),
        }
        Ok(reading)
    }

    async fn dump_logs(&self, request: &Request, limit: usize) -> Result<Dump<LogLine>, Failure> {
        let namespaces = self.namespaces(&request.scope).await?;
        let logs::Fetched { inputs, gaps } = logs::fetch(&self.api, &namespaces, request).await?;
        let files = LogFiles::new(inputs, Zone::UTC, &self.masker);
        let mut dump = files.dump_logs(request, limit).await?;
        dump.gaps.extend(gaps);
        Ok(dump)
    }
}
