//! Log files, SPL, pattern mining and the log servers.

mod attributes;
pub mod conformance;
mod exports;
pub mod fakes;
mod files;
mod formats;
mod loki;
pub mod opensearch;
mod patterns;
mod properties;
mod servers;
mod spl;

use std::sync::Arc;

use sentinel::{
    config::{Section, SourceConfig},
    domain::{Data, Failure, LogLine, LogPatterns, Query, Request, Scope, Timestamp, Window},
    mask::Masker,
    sources::{
        Backend, Reading, connect,
        logs::{LogFiles, LogInput, Zone},
    },
};

fn at(time: &str) -> Timestamp {
    format!("2026-03-17T{time}Z").parse().unwrap()
}

fn request(query: Query) -> Request {
    Request {
        query,
        window: Window { start: at("03:00:00"), end: at("04:00:00") },
        scope: Scope::default(),
    }
}

fn search(spl: &str) -> Request {
    request(Query::Logs { spl: spl.to_owned() })
}

fn sweep() -> Request {
    request(Query::LogPatterns { service: None })
}

/// A source under test, behind plain calls.
pub struct Logs {
    backend: Arc<dyn Backend>,
    runtime: tokio::runtime::Runtime,
}

impl Logs {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        Self {
            backend,
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(),
        }
    }

    /// One file, `app.log`, whose times are in UTC.
    fn of(text: impl Into<Vec<u8>>) -> Self {
        let inputs = vec![LogInput::memory("app.log", text.into())];
        Self::new(Arc::new(LogFiles::new(inputs, Zone::UTC, &Masker::default())))
    }

    pub fn configured(kind: &str, settings: &[(&str, &str)]) -> Self {
        let pairs = [("name", "logs"), ("kind", kind)].into_iter().chain(settings.iter().copied());
        let section = Section::from_pairs("test", pairs.map(|(key, value)| (key, value.into())));
        Self::new(
            connect(&SourceConfig::new(&section).unwrap(), &Masker::default()).unwrap().backend,
        )
    }

    fn try_read(&self, request: &Request) -> Result<Reading, Failure> {
        self.runtime.block_on(self.backend.read(request))
    }

    #[track_caller]
    fn read(&self, request: &Request) -> Reading {
        self.try_read(request).unwrap_or_else(|failure| panic!("{}: {failure}", request.query))
    }

    fn probe(&self) -> Result<String, Failure> {
        self.runtime.block_on(self.backend.probe())
    }

    /// Every event of the window, oldest first.
    fn events(&self) -> Vec<LogLine> {
        self.runtime.block_on(self.backend.dump_logs(&sweep(), 1_000_000)).unwrap().items
    }

    #[track_caller]
    fn patterns(&self) -> LogPatterns {
        mined(self.read(&sweep()))
    }

    #[track_caller]
    fn count(&self, spl: &str) -> u64 {
        mined(self.read(&search(spl))).total_lines
    }

    /// The header and the rows, each with its cells joined by commas.
    #[track_caller]
    fn table(&self, spl: &str) -> Vec<String> {
        let Data::Table(table) = self.read(&search(spl)).data else {
            panic!("{spl} gave no table")
        };
        std::iter::once(&table.columns).chain(&table.rows).map(|row| row.join(",")).collect()
    }
}

#[track_caller]
fn mined(reading: Reading) -> LogPatterns {
    match reading.data {
        Data::Patterns(patterns) => patterns,
        Data::Logs(data) => data.summary,
        other => panic!("no patterns in {other:?}"),
    }
}
