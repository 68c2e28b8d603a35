//! The sources of a capture. What the sweep asked gets the very answer that the live source gave,
//! and anything else is answered from the raw data, with a gap where that falls short.

use std::{
    collections::BTreeSet,
    path::{Component, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::folder::{DataFile, Folder};
use crate::{
    domain::{
        Capability, Failure, LogLine, Observation, Outcome, Query, Request, Scope, SourceName,
        Span, Window,
    },
    mask::Masker,
    query::promql::metric_names,
    sources::{Backend, Connection, Dump, Reading, off_thread},
};

pub const INDEX: &str = "capture.json";
pub const ANSWERS: &str = "answers.jsonl";

/// What one capability of one source gave to a capture.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Part {
    pub source: SourceName,
    pub capability: Capability,
    /// Where its raw data lies, within the scenario's folder.
    pub folder: PathBuf,
    pub window: Window,
    pub scope: Scope,
    /// Set if there is no raw data at all.
    pub failure: Option<Failure>,
    pub gaps: Vec<String>,
    /// Those whose samples are missing, or some of them.
    pub incomplete_metrics: BTreeSet<String>,
}

impl Part {
    fn gaps_in(&self, Request { query, window, scope }: &Request) -> Vec<String> {
        let mut gaps = self.gaps.clone();
        if let Query::Metrics { promql, .. } | Query::MetricsNow { promql } = query {
            let names = metric_names(promql).into_iter();
            let missing = names.filter(|name| self.incomplete_metrics.contains(name));
            gaps.extend(missing.map(|name| format!("`{name}` was not captured in full")));
        }
        if self.capability != Capability::Runbooks {
            if !self.window.contains(window.start) || !self.window.contains(window.end) {
                gaps.push(format!("the capture covers only {}", self.window));
            }
            if !self.scope.0.iter().all(|(name, value)| scope.0.get(name) == Some(value)) {
                gaps.push(format!("the capture covers only {}", self.scope));
            }
        }
        gaps
    }
}

struct Answers {
    file: Option<DataFile>,
    loaded: OnceCell<Vec<Observation>>,
}

struct Replay {
    name: SourceName,
    parts: Vec<(Part, Option<Arc<dyn Backend>>)>,
    answers: Arc<Answers>,
}

/// The sources under the names that they had, if this folder is a capture.
pub(super) fn connections(folder: Folder<'_>, masker: &Masker) -> Result<Option<Vec<Connection>>> {
    let (Folder::Disk(root), Some(index)) = (folder, folder.file(INDEX)) else { return Ok(None) };
    let place = || index.path.display().to_string();
    let parts: Vec<Part> = index.parse(|text| serde_json::from_str(text).with_context(place))?;
    let answers = Arc::new(Answers { file: folder.file(ANSWERS), loaded: OnceCell::new() });
    let mut replays: Vec<Replay> = Vec::new();
    for part in parts {
        let is_inside = part.folder.components().all(|it| matches!(it, Component::Normal(_)));
        ensure!(is_inside, "{}: `folder` must lie inside the scenario's folder", place());
        let raw = super::backend(Folder::Disk(&root.join(&part.folder)), part.capability, masker)?;
        match replays.iter_mut().find(|replay| replay.name == part.source) {
            Some(replay) => replay.parts.push((part, raw)),
            None => replays.push(Replay {
                name: part.source.clone(),
                parts: vec![(part, raw)],
                answers: answers.clone(),
            }),
        }
    }
    Ok(Some(replays.into_iter().map(|it| Connection::new(it.name.clone(), Arc::new(it))).collect()))
}

/// What a source must answer to give this observation again.
pub fn reading_of(observation: &Observation) -> Result<Reading, Failure> {
    let Observation { outcome, data, notes, stale_since, .. } = observation.clone();
    let gaps = match outcome {
        Outcome::Failed(failure) => return Err(failure),
        Outcome::Partial(reason) => vec![reason],
        Outcome::Complete | Outcome::Empty => Vec::new(),
    };
    Ok(Reading { gaps, notes, newest: stale_since, ..Reading::from(data) })
}

impl Replay {
    async fn answered(&self, request: &Request) -> Result<Option<&Observation>, Failure> {
        let Some(file) = self.answers.file.clone() else { return Ok(None) };
        let load = || async {
            off_thread(move || file.json_lines()).await?.map_err(super::recorded::unreadable)
        };
        let all = self.answers.loaded.get_or_try_init(load).await?;
        Ok(all.iter().find(|it| it.source == self.name && it.request == *request))
    }

    fn raw(&self, request: &Request) -> Result<(&dyn Backend, Vec<String>), Failure> {
        let capability = request.query.capability();
        let found = self.parts.iter().find(|(part, _)| Some(part.capability) == capability);
        match found.ok_or_else(|| Failure::bad_query("this source holds no such data"))? {
            (Part { failure: Some(failure), .. }, _) => Err(failure.clone()),
            (part, Some(backend)) => Ok((backend.as_ref(), part.gaps_in(request))),
            (part, None) => Err(Failure::unavailable(format!(
                "the capture's {} are missing from its folder",
                part.capability
            ))),
        }
    }
}

#[async_trait]
impl Backend for Replay {
    fn capabilities(&self) -> Vec<Capability> {
        self.parts.iter().map(|(part, _)| part.capability).collect()
    }

    async fn probe(&self) -> Result<String, Failure> {
        Ok("a capture".to_owned())
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        if let Some(observation) = self.answered(request).await? {
            return reading_of(observation);
        }
        let (backend, gaps) = self.raw(request)?;
        let mut reading = backend.read(request).await?;
        reading.gaps.extend(gaps);
        Ok(reading)
    }

    async fn dump_logs(&self, request: &Request, limit: usize) -> Result<Dump<LogLine>, Failure> {
        let (backend, gaps) = self.raw(request)?;
        Ok(with_gaps(backend.dump_logs(request, limit).await?, gaps))
    }

    async fn dump_spans(&self, request: &Request) -> Result<Dump<Span>, Failure> {
        let (backend, gaps) = self.raw(request)?;
        Ok(with_gaps(backend.dump_spans(request).await?, gaps))
    }
}

fn with_gaps<T>(mut dump: Dump<T>, gaps: Vec<String>) -> Dump<T> {
    dump.gaps.extend(gaps);
    dump
}
