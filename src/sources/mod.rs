//! Telemetry: one module for each back end, and the collector that guards them all.

pub mod alertmanager;
mod backend;
mod collector;
mod git;
mod grafana;
mod jaeger;
mod kubernetes;
pub mod logs;
mod mcp;
pub mod otlp;
mod pagerduty;
mod prometheus;
pub mod runbooks;
pub mod scenario;
mod source;
mod survey;

use anyhow::{Context, Result, anyhow};

use backend::off_thread;
pub use backend::{Backend, Dump, ExternalTool, Kind, Reading, within};
pub use collector::Collector;
pub use source::Connection;
pub use survey::survey;

use crate::{config::SourceConfig, domain::Window, mask::Masker};

/// Every `kind` that a `[[source]]` can have.
pub fn kinds() -> impl Iterator<Item = &'static Kind> {
    const KINDS: &[Kind] = &[
        alertmanager::KIND,
        pagerduty::KIND,
        jaeger::KIND,
        kubernetes::KIND,
        grafana::KIND,
        git::KIND,
        mcp::KIND,
    ];
    prometheus::KINDS.iter().chain(KINDS).chain(logs::KINDS).chain(runbooks::KINDS)
}

pub fn kind(name: &str) -> Result<&'static Kind> {
    kinds().find(|(kind, _)| *kind == name).with_context(|| {
        let known: Vec<_> = kinds().map(|(kind, _)| *kind).collect();
        format!("unknown kind `{name}`; use one of {}", known.join(", "))
    })
}

pub fn connect(config: &SourceConfig, masker: &Masker) -> Result<Connection> {
    let place = config.settings.place("kind");
    let (_, build) = kind(&config.kind).map_err(|error| anyhow!("{place}: {error}"))?;
    Ok(Connection {
        timeout: config.timeout,
        stale_after: config.stale_after,
        ..Connection::new(config.name.clone(), build(config, masker)?)
    })
}

/// Parsing what is left of a section into this reports any unknown key.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct NoSettings {}

/// Whether a window ended too long ago for an API that knows only the present to speak for it.
fn is_past(window: Window) -> bool {
    chrono::Utc::now() - window.end > chrono::TimeDelta::minutes(2)
}
