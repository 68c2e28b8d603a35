//! What a request makes of log events, wherever they come from.

use std::{cmp::Reverse, collections::HashSet};

use regex::bytes::{Regex, RegexBuilder};

use super::files::some_of;
use crate::{
    analysis::patterns::{Miner, shorten},
    domain::{
        Data, Failure, Level, LogData, LogEvent, LogLine, LogReadability, Query, Redact, Request,
        Timestamp, Window, clock,
    },
    mask::Masker,
    query::spl::{
        self, Best, Filter, Output, Pattern, Row, Run, SERVICE, Search, Test, Vocabulary,
    },
    sources::{Dump, Reading},
};

/// How many lines a search shows, besides one of each pattern.
const SHOWN_LINES: usize = 200;
const SHOWN_BYTES: usize = 4 << 20;
const DUMP_BYTES: usize = 512 << 20;

/// Takes events on one thread, and is then merged with the sinks of the others.
pub(super) trait Sink: Send {
    /// False if the event was of no use.
    fn take(&mut self, event: &LogEvent) -> bool;
    fn merge(&mut self, other: Self);
}

pub(super) struct Job {
    pub search: Search,
    /// The request's, less what `earliest` and `latest` take off.
    pub window: Window,
    pub is_search: bool,
    pub masker: Masker,
    notes: Vec<String>,
    gaps: Vec<String>,
}

impl Job {
    pub fn new(request: &Request, masker: &Masker) -> Result<Self, Failure> {
        let (mut search, service) = match &request.query {
            Query::Logs { spl } => (spl::parse(spl).map_err(Failure::bad_query)?, None),
            Query::LogPatterns { service } => (Search::default(), service.as_ref()),
            _ => return Err(Failure::bad_query("this source holds only logs")),
        };
        for service in service.into_iter().chain(request.scope.0.get(SERVICE)) {
            let regex = regex::Regex::new(&format!("(?i)^{}$", regex::escape(service)))
                .map_err(Failure::bad_query)?;
            let is = Filter::Field(
                SERVICE.to_owned(),
                Test::Is(Pattern { text: service.clone(), regex }),
            );
            search.filter = Filter::All(vec![search.filter, is]);
        }
        let (asked, mut notes, mut gaps) = (request.window, Vec::new(), Vec::new());
        let before_end = |ago| Window::ending(asked.end, ago).start;
        let (start, end) = (
            search.earliest.map_or(asked.start, before_end),
            search.latest.map_or(asked.end, before_end),
        );
        let window = Window { start: start.max(asked.start), end };
        if window.start > window.end {
            return Err(Failure::bad_query(format!(
                "`earliest` and `latest` leave nothing of the window, {asked}"
            )));
        }
        if start < asked.start {
            notes.push(format!(
                "`earliest` is before the window, so the search starts at {}",
                clock(asked.start)
            ));
        }
        if window != asked {
            gaps.push(format!("`earliest` and `latest` narrowed the search to {window}"));
        }
        if search.indexes.iter().any(|(_, name)| name != "*") {
            notes
                .push("`index` and `sourcetype` are ignored by every source but Splunk".to_owned());
        }
        let is_search = matches!(request.query, Query::Logs { .. });
        Ok(Self { search, window, is_search, masker: masker.clone(), notes, gaps })
    }

    /// Compiling a query's patterns is work enough to keep off the async threads.
    pub async fn off_thread(request: &Request, masker: &Masker) -> Result<Self, Failure> {
        let (request, masker) = (request.clone(), masker.clone());
        super::off_thread(move || Self::new(&request, &masker)).await?
    }

    /// Matches somewhere in the text of every event that the search can match.
    pub fn sieve(&self) -> Option<Regex> {
        let needles: Vec<_> =
            self.search.filter.needles()?.into_iter().map(regex::escape).collect();
        RegexBuilder::new(&needles.join("|")).case_insensitive(true).unicode(false).build().ok()
    }

    pub fn matches(&self, event: &LogEvent) -> bool {
        event.at.is_none_or(|at| self.window.contains(at))
            && self.search.filter.passes(&Row::of(event), &self.masker)
    }

    pub fn sink(&self) -> Results<'_> {
        let miner = || Miner::new(self.window, &self.masker);
        let gathered = match (self.is_search, self.search.only_filters()) {
            (false, _) => Gathered::Patterns(miner()),
            (true, true) => Gathered::Lines(miner(), Best::new(SHOWN_LINES, SHOWN_BYTES)),
            (true, false) => Gathered::Piped(Run::new(&self.search, self.window, &self.masker)),
        };
        Results { job: self, gathered, matched: 0, readability: None }
    }

    /// Masked before it is cut, so that the cut cannot part a secret from what gives it away.
    fn shown(&self, row: Row) -> Option<LogLine> {
        let mut line = row.into_line()?;
        line.redact(&self.masker);
        shorten(&mut line);
        Some(line)
    }
}

pub(super) fn describe_readability_gap(readability: &[LogReadability]) -> Option<String> {
    let gaps = Vec::from_iter(readability.iter().filter_map(LogReadability::describe_gap));
    (!gaps.is_empty()).then(|| some_of(&gaps, "; "))
}

pub(super) struct Results<'a> {
    job: &'a Job,
    gathered: Gathered<'a>,
    pub matched: u64,
    /// From a source that knows more than the patterns do, such as their files.
    pub readability: Option<Vec<LogReadability>>,
}

enum Gathered<'a> {
    Patterns(Miner<'a>),
    /// With the gravest and newest lines.
    Lines(Miner<'a>, Best<Reverse<(Level, Option<Timestamp>)>, Row<'static>>),
    Piped(Run<'a>),
}

impl Results<'_> {
    /// Takes an event that is known to match the search's filter. Only counts heed `weight`.
    pub fn add(&mut self, event: &LogEvent, weight: u64) -> bool {
        let Some(row) = self.job.search.stream(event, &self.job.masker) else { return false };
        self.matched += weight;
        match &mut self.gathered {
            Gathered::Patterns(miner) => miner.add(event),
            Gathered::Lines(miner, best) => {
                miner.add(event);
                best.offer(Reverse((event.level.max(Level::Info), event.at)), row.bytes(), || {
                    row.into_owned()
                });
            }
            Gathered::Piped(run) => run.add(row, weight),
        }
        true
    }

    /// Takes in lines that a server counted, for a search with no commands.
    pub fn add_counted(&mut self, example: &LogEvent, counts: &[(Timestamp, u64)], alike: bool) {
        if let Gathered::Patterns(miner) | Gathered::Lines(miner, _) = &mut self.gathered {
            self.matched =
                counts.iter().fold(self.matched, |sum, (_, count)| sum.saturating_add(*count));
            miner.add_counted(example, counts, alike);
        }
    }

    pub fn finish(self) -> Reading {
        let job = self.job;
        let (mut notes, mut gaps) = (job.notes.clone(), job.gaps.clone());
        let mut mined = |miner: Miner| {
            gaps.extend(miner.gap());
            miner.finish()
        };
        let data = match self.gathered {
            Gathered::Patterns(miner) => {
                let mut patterns = mined(miner);
                if let Some(mut readability) = self.readability {
                    // The others are of services that the request filtered out.
                    let services: HashSet<_> =
                        patterns.readability.iter().map(|entry| &entry.service).collect();
                    readability.retain(|entry| services.contains(&entry.service));
                    patterns.readability = readability;
                }
                gaps.extend(describe_readability_gap(&patterns.readability));
                Data::Patterns(patterns)
            }
            Gathered::Lines(miner, best) => {
                let mut summary = mined(miner);
                summary.paths.clear();
                summary.readability.clear();
                let mut lines: Vec<_> =
                    best.into_sorted().into_iter().filter_map(|row| job.shown(row)).collect();
                if (lines.len() as u64) < summary.total_lines {
                    let examples = summary.patterns.iter().map(|pattern| &pattern.example);
                    let is_shown = |example: &LogLine| {
                        lines
                            .iter()
                            .any(|line| (line.at, &line.message) == (example.at, &example.message))
                    };
                    let others: Vec<_> = examples
                        .filter(|example| !is_shown(example))
                        .take(SHOWN_LINES)
                        .cloned()
                        .collect();
                    lines.extend(others);
                    lines.sort_by_key(|line| Reverse((line.level.max(Level::Info), line.at)));
                }
                Data::Logs(LogData { lines, summary })
            }
            Gathered::Piped(run) => {
                let (output, answer) = run.finish();
                let data = match output {
                    Output::Table(table) => Data::Table(table),
                    Output::Events(rows) => {
                        let mut miner = Miner::new(job.window, &job.masker);
                        rows.iter().filter_map(Row::event).for_each(|event| miner.add(event));
                        let lines =
                            rows.into_iter().take(5 * SHOWN_LINES).filter_map(|row| job.shown(row));
                        Data::Logs(LogData { lines: lines.collect(), summary: mined(miner) })
                    }
                };
                notes.extend(answer.notes);
                gaps.extend(answer.gaps);
                data
            }
        };
        let mut parts = job.search.tests().filter_map(Filter::part_read);
        if parts.any(|field| job.masker.has_hidden_match(field)) {
            gaps.push("wildcards, patterns, `<` and `>` cannot see inside masked text, and may misjudge lines".to_owned());
        }
        Reading { data, gaps, notes, newest: None }
    }
}

impl Sink for Results<'_> {
    fn take(&mut self, event: &LogEvent) -> bool {
        self.job.matches(event) && self.add(event, 1)
    }

    fn merge(&mut self, other: Self) {
        self.matched += other.matched;
        match (&mut self.gathered, other.gathered) {
            (Gathered::Patterns(ours), Gathered::Patterns(theirs)) => ours.merge(theirs),
            (Gathered::Lines(ours, our_lines), Gathered::Lines(theirs, their_lines)) => {
                ours.merge(theirs);
                our_lines.merge(their_lines);
            }
            (Gathered::Piped(ours), Gathered::Piped(theirs)) => ours.merge(theirs),
            _ => {}
        }
    }
}

/// Discards events, for a scan that is run for its tallies.
impl Sink for () {
    fn take(&mut self, _: &LogEvent) -> bool {
        false
    }

    fn merge(&mut self, (): Self) {}
}

impl Sink for Vocabulary<'_> {
    fn take(&mut self, event: &LogEvent) -> bool {
        self.add(event);
        true
    }

    fn merge(&mut self, other: Self) {
        Vocabulary::merge(self, other);
    }
}

/// The newest events that match, whole and unmasked.
pub(super) struct Newest<'a> {
    job: &'a Job,
    lines: Best<Reverse<(Option<Timestamp>, u64)>, LogLine>,
}

impl<'a> Newest<'a> {
    pub fn new(job: &'a Job, limit: usize) -> Self {
        Self { job, lines: Best::new(limit, DUMP_BYTES) }
    }

    /// Oldest first.
    pub fn finish(self) -> Dump<LogLine> {
        let seen = self.lines.seen;
        let mut items = self.lines.into_sorted();
        items.reverse();
        let gap = ((items.len() as u64) < seen)
            .then(|| format!("only the newest {} of {seen} log lines are kept", items.len()));
        Dump { items, gaps: gap.into_iter().collect() }
    }
}

impl Sink for Newest<'_> {
    fn take(&mut self, event: &LogEvent) -> bool {
        let matches = self.job.matches(event);
        if matches {
            self.lines.offer(Reverse((event.at, self.lines.seen)), 2 * event.raw.len(), || {
                event.to_line()
            });
        }
        matches
    }

    fn merge(&mut self, other: Self) {
        self.lines.merge(other.lines);
    }
}
