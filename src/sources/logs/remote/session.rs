//! What a log server is asked, and what it answers.

use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;

use super::Bound;
use crate::{
    domain::{Failure, Level, LogEvent, Scope, Table, Timestamp, Window},
    mask::Masker,
    query::spl::Filter,
    sources::logs::parse::{Parser, level_of},
};

/// The most lines asked for at once, which is Loki's limit.
pub const PAGE: usize = 5000;
pub const NO_SERVICE: &str = "unknown";

#[async_trait]
pub trait Server: Send + Sync + 'static {
    async fn probe(&self) -> Result<String, Failure>;

    /// Learns what one request needs to know, such as the names of the fields.
    async fn open<'a>(
        &'a self,
        window: Window,
        gaps: &'a Gaps,
    ) -> Result<Box<dyn Session + 'a>, Failure>;
}

#[async_trait]
pub trait Session: Send + Sync {
    /// The selection in the server's language.
    fn spell(&self, selection: &Selection) -> String;

    /// The newest lines, newest first.
    async fn page(&self, selection: &Selection, limit: usize) -> Result<Vec<Line>, Failure>;

    /// Counts by these fields, and by slices of `step` seconds from the epoch. `None` if the
    /// server cannot group by one of them.
    async fn count(
        &self,
        selection: &Selection,
        by: &[String],
        step: Option<i64>,
    ) -> Result<Option<Vec<Count>>, Failure>;

    /// Counts the common patterns on the server, given the newest page, and takes them out of the
    /// selection.
    async fn count_patterns(
        &self,
        _selection: &mut Selection,
        _page: Vec<Line>,
    ) -> Result<Vec<Counted>, Failure> {
        Ok(Vec::new())
    }

    /// Runs SPL as it is written, if this server speaks it.
    async fn pass_on(
        &self,
        _spl: &str,
        _scope: &Scope,
        _window: Window,
    ) -> Option<Result<Table, Failure>> {
        None
    }
}

#[derive(Clone)]
pub struct Selection {
    pub filter: Filter,
    pub bound: Bound,
    pub scope: Scope,
    pub window: Window,
    /// Splunk's `index=` and `sourcetype=`.
    pub indexes: Vec<(String, String)>,
    /// The fields that later commands read.
    pub fields: Vec<String>,
    /// Queries, in the server's language, for lines that have been counted already.
    pub without: Vec<serde_json::Value>,
}

impl Selection {
    pub fn and(&self, filter: Filter) -> Self {
        Self { filter: Filter::All(vec![self.filter.clone(), filter]), ..self.clone() }
    }

    pub fn bounded(&self, bound: Bound) -> Self {
        Self { bound, ..self.clone() }
    }
}

/// A line as a server holds it. What the server says of it is believed before what the text does.
#[derive(Debug, Clone, Default)]
pub struct Line {
    pub at: Timestamp,
    pub text: String,
    pub service: Option<String>,
    pub level: Option<String>,
    pub message: Option<String>,
    pub labels: Vec<(String, String)>,
}

impl Line {
    pub fn parse(&self, parser: &mut Parser, masker: &Masker, event: &mut LogEvent) {
        parser.parse(&self.text, false, event);
        event.at = Some(self.at);
        let level =
            self.level.as_deref().and_then(level_of).filter(|level| *level != Level::Unknown);
        event.level = level.unwrap_or(event.level);
        if let Some(message) = &self.message {
            message.clone_into(&mut event.message);
        }
        if self.service.is_some() || event.service.is_empty() {
            self.service.as_deref().unwrap_or(NO_SERVICE).clone_into(&mut event.service);
        }
        // The server may have extracted a label from the text, where it was known for a secret.
        let mut masked = None;
        for (name, value) in &self.labels {
            let is_secret = self.text.contains(value)
                && !masked.get_or_insert_with(|| masker.mask(&self.text)).contains(value);
            if !is_secret {
                event.fields.push(name, value);
            }
        }
    }
}

pub struct Count {
    /// One for each field asked for.
    pub values: Vec<Option<String>>,
    /// The start of its slice.
    pub at: Option<Timestamp>,
    pub count: u64,
}

/// Lines that the server counted, and that were not read.
pub struct Counted {
    pub example: Line,
    pub counts: Vec<(Timestamp, u64)>,
    /// Whether they are of the example's pattern, and not only of its service and level.
    pub alike: bool,
}

/// The ways in which a server said that its answers were partial.
#[derive(Default)]
pub struct Gaps(Mutex<Vec<String>>);

impl Gaps {
    pub fn add(&self, gap: String) {
        const MOST: usize = 5;
        let mut gaps = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if gaps.len() < MOST && !gaps.contains(&gap) {
            gaps.push(gap);
        }
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
