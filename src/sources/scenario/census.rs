//! Refuses recorded data that is past a limit before it has filled the memory.

use std::hash::BuildHasher;

use anyhow::{Result, ensure};
use foldhash::{HashSet, quality::RandomState};
use memchr::memmem::Finder;

use super::folder::DataFile;

pub(super) const SAMPLES: Limit = Limit { of: "samples", most: 50_000_000 };
pub(super) const SERIES: Limit = Limit { of: "series", most: 1_000_000 };
pub(super) const SPANS: Limit = Limit { of: "spans", most: 10_000_000 };

pub(super) struct Limit {
    of: &'static str,
    most: usize,
}

/// Whether the files are known to be within the limits.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Size {
    #[default]
    Unknown,
    Counted,
}

#[derive(Debug, thiserror::Error)]
#[error("the data must be counted before more of it is loaded")]
struct Large;

impl Limit {
    pub fn admit(&self, count: usize, size: Size) -> Result<()> {
        ensure!(count <= self.most, "more {} than the limit of {}", self.of, self.most);
        ensure!(size == Size::Counted || count <= self.most / 10, Large);
        Ok(())
    }
}

/// Counting takes a pass over the files, so only data that reaches a tenth of a limit pays for it.
pub(super) fn load<T>(
    read: impl Fn(Size) -> Result<T>,
    count: impl FnOnce() -> Result<()>,
) -> Result<T> {
    match read(Size::Unknown) {
        Err(error) if error.is::<Large>() => count().and_then(|()| read(Size::Counted)),
        loaded => loaded,
    }
}

pub(super) fn of_metrics(files: &[&DataFile]) -> Result<()> {
    let (hasher, mut series, mut samples) = (RandomState::default(), HashSet::default(), 0);
    let mut take = |line: &str| {
        if line.starts_with('#') {
            return Ok(());
        }
        let line = &line[..exemplar(line).unwrap_or(line.len())];
        let end = memchr::memrchr(b'}', line.as_bytes());
        let end = end.or_else(|| line.find([' ', '\t', '{'])).unwrap_or(0);
        series.insert(hasher.hash_one(&line[..end]));
        samples += 1;
        SERIES.admit(series.len(), Size::Counted).and(SAMPLES.admit(samples, Size::Counted))
    };
    files.iter().try_for_each(|file| file.each_line(&mut take))
}

pub(super) fn of_spans(files: &[DataFile]) -> Result<()> {
    let (once_a_span, mut spans) = (Finder::new(r#""endTimeUnixNano""#), 0);
    let mut take = |line: &str| {
        spans += once_a_span.find_iter(line.as_bytes()).count();
        SPANS.admit(spans, Size::Counted)
    };
    files.iter().try_for_each(|file| file.each_line(&mut take))
}

/// Where its exemplar begins. A label that looks like one can only lower the count of series.
fn exemplar(line: &str) -> Option<usize> {
    let mut marks = memchr::memchr_iter(b'#', line.as_bytes());
    marks.find(|at| line[at + 1..].trim_start().starts_with('{'))
}
