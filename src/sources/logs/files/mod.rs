//! Log files: on disk, or already in memory.

mod blocks;
mod caveats;
mod containers;
mod events;
mod find;
mod input;
mod readability;
mod scan;

use std::{path::PathBuf, sync::Arc};

use anyhow::{anyhow, ensure};
use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

pub(super) use caveats::some_of;
pub use input::LogInput;

use super::{
    Zone,
    job::{Job, Newest, Sink, describe_readability_gap},
};
use crate::{
    config::SourceConfig,
    domain::{
        Capability, Data, Failure, LogLine, LogReadability, Query, Request, Scope, Timestamp,
        Window,
    },
    mask::Masker,
    query::spl::Vocabulary,
    sources::{Backend, Dump, Reading},
};
use events::Tally;
use readability::summarize_readability;
use scan::Scan;

const MAX_FILE_COUNT: usize = 20_000;
const PROBED_FILE_COUNT: usize = 10;
/// How many files `doctor` checks for lines that are not understood.
const SAMPLED_FILE_COUNT: usize = 200;

#[derive(Clone)]
pub struct LogFiles {
    inputs: Arc<[LogInput]>,
    /// Looked up at each read, because files come and go as they rotate.
    paths: Arc<[PathBuf]>,
    with_rotated: bool,
    /// Replaces the service that the name of each file in `paths` implies.
    service: Option<String>,
    zone: Zone,
    masker: Masker,
}

pub(super) fn build(config: &SourceConfig, masker: &Masker) -> anyhow::Result<Arc<dyn Backend>> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a path, or a list of paths")]
    enum Paths {
        One(String),
        Many(Vec<String>),
    }
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Settings {
        path: Paths,
        timezone: Option<String>,
        service: Option<String>,
    }
    let section = &config.settings;
    let settings: Settings = section.parse()?;
    let paths = match settings.path {
        Paths::One(path) => vec![path],
        Paths::Many(paths) => paths,
    };
    let named = !paths.is_empty() && paths.iter().all(|path| !path.is_empty());
    ensure!(named, "{}: `path` is empty; name a file, a folder or a glob", section.place("path"));
    let has_empty_service = settings.service.as_ref().is_some_and(|name| name.trim().is_empty());
    ensure!(!has_empty_service, "{}: `service` is empty", section.place("service"));
    let zone = settings.timezone.map(|name| name.parse()).transpose();
    let zone = zone.map_err(|error| anyhow!("{}: {error}", section.place("timezone")))?;
    let paths = paths.iter().map(|path| section.resolve(path)).collect();
    Ok(Arc::new(LogFiles {
        with_rotated: true,
        service: settings.service,
        ..LogFiles::new(Vec::new(), zone.unwrap_or_default(), masker).and(paths)
    }))
}

impl LogFiles {
    pub fn new(inputs: Vec<LogInput>, zone: Zone, masker: &Masker) -> Self {
        Self {
            inputs: inputs.into(),
            paths: Arc::default(),
            with_rotated: false,
            service: None,
            zone,
            masker: masker.clone(),
        }
    }

    /// Adds these files and folders, without the rotated files that a configured path stands for.
    pub fn and(self, paths: Vec<PathBuf>) -> Self {
        Self { paths: paths.into(), ..self }
    }

    /// The logs there are now, and the paths that gave none.
    fn list(&self) -> Result<(Vec<LogInput>, Vec<String>), Failure> {
        let mut found = find::find(&self.paths, self.with_rotated, MAX_FILE_COUNT);
        if found.files.len() > MAX_FILE_COUNT {
            found.problems.push(format!("only {MAX_FILE_COUNT} files are read; narrow `path`"));
        }
        self.create_inputs(found)
    }

    fn create_inputs(&self, found: find::Found) -> Result<(Vec<LogInput>, Vec<String>), Failure> {
        let files = found.files.into_values().map(|path| {
            let mut input = LogInput::file(path);
            input.service = self.service.clone().unwrap_or(input.service);
            input
        });
        let inputs: Vec<_> = self.inputs.iter().cloned().chain(files).collect();
        match (self.paths.first(), inputs.is_empty()) {
            (Some(path), true) if found.problems.is_empty() => {
                Err(Failure::unavailable(format!("there is no file in {}", path.display())))
            }
            (Some(_), true) => Err(Failure::unavailable(some_of(&found.problems, "; "))),
            _ => Ok((inputs, found.problems)),
        }
    }

    /// Scans into a sink, and adds the scan's caveats to what `finish` makes of it.
    fn scan<S: Sink>(
        &self,
        request: &Request,
        job: &Job,
        stop: &CancellationToken,
        new_sink: impl Fn() -> S + Sync,
        finish: impl FnOnce(S, &Scan, Vec<LogReadability>) -> Reading,
    ) -> Result<Reading, Failure> {
        let (mut inputs, problems) = self.list()?;
        let last_written = inputs.iter().filter_map(LogInput::modified).max();
        if !self.paths.is_empty() {
            inputs.retain(|input| {
                input.modified() == last_written || may_reach(input, request.window)
            });
        }
        let sieve = job.sieve();
        let scan = Scan {
            inputs: &inputs,
            zone: self.zone,
            request,
            sieve: sieve.as_ref(),
            glance: false,
            stop,
        };
        let (mut sink, mut tallies) = scan.run(&new_sink);
        let corrected_inputs = correct_clocks(&inputs, &tallies);
        let scan = Scan { inputs: corrected_inputs.as_deref().unwrap_or(&inputs), ..scan };
        if corrected_inputs.is_some() {
            (sink, tallies) = scan.run(&new_sink);
        }
        let logs: Vec<_> = scan.inputs.iter().zip(tallies).collect();
        let mut reading = finish(sink, &scan, summarize_readability(&logs, &self.masker));
        reading.gaps.extend((!problems.is_empty()).then(|| some_of(&problems, "; ")));
        caveats::add(&mut reading, &logs, self.zone, request);
        Ok(reading)
    }

    /// Runs off the async threads. The token is cancelled when the future is dropped.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &CancellationToken) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let (files, stop) = (self.clone(), CancellationToken::new());
        let _stop_on_drop = stop.clone().drop_guard();
        super::off_thread(move || work(&files, &stop)).await?
    }
}

/// Returns `inputs` with their clock skews set, if any has one and all can be read again.
fn correct_clocks(inputs: &[LogInput], tallies: &[Tally]) -> Option<Vec<LogInput>> {
    let has_skew = tallies.iter().any(|tally| tally.estimate_clock_skew().is_some());
    let correct_clock = |(input, tally): (&LogInput, &Tally)| {
        let mut input = input.clone();
        input.clock_skew = tally.estimate_clock_skew().unwrap_or_default();
        input
    };
    (has_skew && inputs.iter().all(LogInput::is_rereadable))
        .then(|| inputs.iter().zip(tallies).map(correct_clock).collect())
}

/// A file that last changed a day before the window holds nothing of it, whatever its zone.
fn may_reach(input: &LogInput, window: Window) -> bool {
    let long_before = |modified| window.start - modified > TimeDelta::days(1);
    window.start > Utc::now() || !input.modified().is_some_and(long_before)
}

#[async_trait]
impl Backend for LogFiles {
    fn capabilities(&self) -> Vec<Capability> {
        vec![Capability::Logs]
    }

    /// Opens one file and lists few, so that its cost does not depend on their number.
    async fn probe(&self) -> Result<String, Failure> {
        self.blocking(|files, _| {
            let found = find::find(&files.paths, false, PROBED_FILE_COUNT);
            let (inputs, _) = files.create_inputs(found)?;
            if let Some(first) = inputs.first()
                && !inputs.iter().any(|input| input.open_text().is_ok())
                && let Err(error) = first.open_text()
            {
                return Err(Failure::unavailable(format!("cannot read {}: {error}", first.name)));
            }
            Ok(match inputs.len() {
                1 => "1 log file".to_owned(),
                count if count > PROBED_FILE_COUNT => format!("over {PROBED_FILE_COUNT} log files"),
                count => format!("{count} log files"),
            })
        })
        .await
    }

    /// Names the files whose lines are not understood, from the first block of the newest files.
    async fn shortcomings(&self) -> Vec<String> {
        let list_gaps = |files: &Self, stop: &CancellationToken| {
            let (mut inputs, _) = files.list()?;
            inputs.sort_by_cached_key(|input| std::cmp::Reverse(input.modified()));
            inputs.truncate(SAMPLED_FILE_COUNT);
            let window =
                Window { start: Timestamp::UNIX_EPOCH, end: Utc::now() + TimeDelta::days(1) };
            let query = Query::LogPatterns { service: None };
            let request = &Request { query, window, scope: Scope::default() };
            let scan = Scan {
                inputs: &inputs,
                zone: files.zone,
                request,
                sieve: None,
                glance: true,
                stop,
            };
            let logs = Vec::from_iter(inputs.iter().zip(scan.run(|| ()).1));
            let gap = describe_readability_gap(&summarize_readability(&logs, &files.masker));
            Ok(gap.map(|gap| format!("{gap}; describe the layout as a `log_format` in a pack")))
        };
        self.blocking(list_gaps).await.into_iter().flatten().collect()
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        let request = request.clone();
        self.blocking(move |files, stop| {
            let job = Job::new(&request, &files.masker)?;
            files.scan(
                &request,
                &job,
                stop,
                || job.sink(),
                |mut sink, scan, readability| {
                    sink.readability = Some(readability);
                    let matched = sink.matched;
                    let mut reading = sink.finish();
                    if job.is_search && (matched == 0 || reading.data.is_empty()) {
                        let glance = Scan { sieve: None, glance: true, ..*scan };
                        let (vocabulary, _) = glance.run(|| Vocabulary::new(&files.masker));
                        reading.notes.extend(vocabulary.hints(&job.search));
                    }
                    reading
                },
            )
        })
        .await
    }

    async fn dump_logs(&self, request: &Request, limit: usize) -> Result<Dump<LogLine>, Failure> {
        let request = request.clone();
        self.blocking(move |files, stop| {
            let job = Job::new(&request, &files.masker)?;
            let mut items = Vec::new();
            let reading = files.scan(
                &request,
                &job,
                stop,
                || Newest::new(&job, limit),
                |sink, _, _| {
                    let dump = sink.finish();
                    items = dump.items;
                    Reading { gaps: dump.gaps, ..Data::None.into() }
                },
            )?;
            Ok(Dump { items, gaps: reading.gaps })
        })
        .await
    }
}
