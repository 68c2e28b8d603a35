//! Recorded telemetry, PromQL, runbooks and capture.

mod bundled;
pub mod capture;
mod confluence;
mod differential;
mod digests;
mod folders;
mod mangled;
mod promql;
mod properties;
mod runbook_sites;
mod runbooks;

use std::{path::Path, sync::Arc};

use chrono::TimeDelta;
use sentinel::{
    config::{Config, Section},
    domain::{Data, Failure, Labels, Query, Request, Runbook, Scope, Timestamp, Window},
    mask::{Key, Masker},
    sources::{self, Backend, Reading, scenario::Scenario},
};

/// 2023-11-14 22:13:20 UTC.
const NOW: i64 = 1_700_000_000;

fn at(seconds: i64) -> Timestamp {
    Timestamp::from_timestamp(seconds, 0).unwrap()
}

fn masker() -> Masker {
    Masker::new(Key::random().unwrap(), &Section::default()).unwrap()
}

fn labels(pairs: &str) -> Labels {
    let pairs = pairs.split(' ').filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// Over the hour before [`NOW`].
fn request(query: Query) -> Request {
    Request { query, window: Window::ending(at(NOW), TimeDelta::hours(1)), scope: Scope::default() }
}

fn configured(toml: &str) -> Arc<dyn Backend> {
    let config = Config::parse(toml, Path::new("config.toml")).unwrap();
    sources::connect(&config.sources[0], &masker()).unwrap().backend
}

async fn read(scenario: &Scenario, source: &str, request: &Request) -> Result<Reading, Failure> {
    let connection = scenario.connections.iter().find(|it| it.name.as_str() == source).unwrap();
    connection.backend.read(request).await
}

fn wanted(text: &str, alert: Option<&str>, url: Option<&str>) -> Request {
    let (alert, url) = (alert.map(str::to_owned), url.map(str::to_owned));
    request(Query::Runbooks { text: text.to_owned(), alert, url })
}

async fn find(backend: &Arc<dyn Backend>, request: Request) -> Vec<Runbook> {
    match backend.read(&request).await.unwrap().data {
        Data::Runbooks(found) => found,
        other => panic!("{other:?}"),
    }
}
