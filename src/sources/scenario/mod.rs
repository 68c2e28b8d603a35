//! A folder of recorded telemetry, standing in for live sources.

mod census;
mod events;
mod folder;
pub mod manifest;
mod metrics;
pub mod openmetrics;
mod recorded;
pub mod replay;
mod spans;

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

use self::{
    folder::{DataFile, Folder},
    manifest::Manifest,
    metrics::Metrics,
    recorded::Recorded,
    spans::Spans,
};
use super::{
    Backend, Connection,
    logs::{LogFiles, LogInput, Zone},
    runbooks,
};
use crate::{
    domain::{Alert, Capability, Change, Scope, Window},
    mask::Masker,
};

static BUNDLED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/scenarios");
const DEFAULT: &str = "pool-exhaustion";
const MANIFEST: &str = "scenario.toml";

pub struct Scenario {
    pub title: String,
    pub question: String,
    pub window: Window,
    pub framing: Framing,
    /// One for each kind of data that it holds, named after the capability.
    pub connections: Vec<Connection>,
}

/// How a captured question was put, so that a replay puts it alike.
#[derive(Debug, Clone, Default)]
pub struct Framing {
    /// The alert to start from.
    pub page: Option<Alert>,
    pub scope: Scope,
    /// Whether the sweep may look back past `since`.
    pub may_widen: bool,
}

impl Scenario {
    /// Reads `scenario.toml` only; each source loads its data when first asked.
    pub fn open(folder: &Path, masker: &Masker) -> Result<Self> {
        Self::of(Folder::Disk(folder), masker)?.with_context(|| {
            format!("{} is not a scenario folder: it has no {MANIFEST}", folder.display())
        })
    }

    pub fn bundled(name: &str, masker: &Masker) -> Result<Self> {
        let found = BUNDLED.get_dir(name).map(|folder| Self::of(Folder::Bundled(folder), masker));
        found.transpose()?.flatten().with_context(|| {
            let names: Vec<_> = Self::list_bundled().into_iter().map(|(name, _)| name).collect();
            format!("no bundled scenario is named `{name}`; use one of {}", names.join(", "))
        })
    }

    /// Names and titles, the default first.
    pub fn list_bundled() -> Vec<(String, String)> {
        let describe = |folder: &'static Dir<'static>| {
            let (manifest, _) = Manifest::read(&Folder::Bundled(folder).file(MANIFEST)?).ok()?;
            Some((folder.path().display().to_string(), manifest.title))
        };
        let mut all: Vec<_> = BUNDLED.dirs().filter_map(describe).collect();
        all.sort_by_key(|(name, _)| name != DEFAULT);
        all
    }

    fn of(folder: Folder<'_>, masker: &Masker) -> Result<Option<Self>> {
        let Some(file) = folder.file(MANIFEST) else { return Ok(None) };
        let (Manifest { title, question, scope, widen, page, .. }, window) = Manifest::read(&file)?;
        let connections = match replay::connections(folder, masker)? {
            Some(captured) => captured,
            None => connections(folder, masker)?,
        };
        let framing = Framing { page, scope: Scope(scope), may_widen: widen };
        Ok(Some(Self { title, question, window, framing, connections }))
    }
}

fn connections(folder: Folder<'_>, masker: &Masker) -> Result<Vec<Connection>> {
    use Capability::{Alerts, Changes, Logs, Metrics, Runbooks, Traces};
    let mut all = Vec::new();
    for capability in [Metrics, Logs, Alerts, Traces, Changes, Runbooks] {
        let connect = |backend| Connection::new(capability.to_string().as_str().into(), backend);
        all.extend(backend(folder, capability, masker)?.map(connect));
    }
    Ok(all)
}

/// None if the folder holds no data of this kind.
fn backend(
    folder: Folder<'_>,
    capability: Capability,
    masker: &Masker,
) -> Result<Option<Arc<dyn Backend>>> {
    Ok(match (capability, folder) {
        (Capability::Metrics, _) => {
            let about =
                ["rules.jsonl", "targets.jsonl"].into_iter().filter_map(|it| folder.file(it));
            Recorded::<Metrics>::backend(folder.files("metrics")?.into_iter().chain(about))
        }
        (Capability::Logs, _) => logs(folder, masker)?,
        (Capability::Alerts, _) => Recorded::<Vec<Alert>>::backend(folder.file("alerts.json")),
        (Capability::Traces, _) => Recorded::<Spans>::backend(folder.files("traces")?),
        (Capability::Changes, _) => Recorded::<Vec<Change>>::backend(folder.file("changes.jsonl")),
        (Capability::Runbooks, Folder::Bundled(_)) => Some(runbooks::Folder::bundled()),
        (Capability::Runbooks, Folder::Disk(root)) => {
            Some(root.join("runbooks")).filter(|it| it.is_dir()).map(runbooks::Folder::at)
        }
        (Capability::External, _) => None,
    })
}

fn logs(folder: Folder<'_>, masker: &Masker) -> Result<Option<Arc<dyn Backend>>> {
    let input = |file: DataFile| match file.bundled {
        Some(bytes) => LogInput::memory(&file.name(), bytes),
        None => LogInput::file(file.path),
    };
    let inputs: Vec<_> = folder.files("logs")?.into_iter().map(input).collect();
    Ok((!inputs.is_empty()).then(|| Arc::new(LogFiles::new(inputs, Zone::UTC, masker)) as _))
}
