//! Log lines, their patterns, and tables computed from them.

use std::fmt;

use chrono::SecondsFormat;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{Labels, Timestamp, Window, clip, parse_status};

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    #[default]
    Unknown,
    Debug,
    Info,
    Warn,
    Error,
    Fatal,
}

impl Level {
    pub const KNOWN: [Self; 5] = [Self::Debug, Self::Info, Self::Warn, Self::Error, Self::Fatal];

    /// The words that loggers use for it, ours first.
    pub fn spellings(self) -> &'static [&'static str] {
        match self {
            Self::Unknown => &["unknown"],
            Self::Debug => &[
                "debug", "trace", "dbg", "dbug", "trc", "trce", "verbose", "fine", "finer",
                "finest", "debu", "vrb", "silly",
            ],
            Self::Info => &["info", "inf", "information", "informational", "notice"],
            Self::Warn => &["warn", "warning", "wrn"],
            Self::Error => &["error", "err", "eror", "erro", "severe", "fail"],
            Self::Fatal => &[
                "fatal",
                "critical",
                "crit",
                "panic",
                "dpanic",
                "emerg",
                "emergency",
                "alert",
                "ftl",
                "fata",
                "crt",
            ],
        }
    }

    pub fn named(word: &str) -> Option<Self> {
        if matches!(word, "INFO" | "info") {
            return Some(Self::Info);
        }
        [Self::Info, Self::Debug, Self::Warn, Self::Error, Self::Fatal, Self::Unknown]
            .into_iter()
            .find(|level| level.spellings().iter().any(|known| known.eq_ignore_ascii_case(word)))
    }

    pub fn word(self) -> &'static str {
        self.spellings()[0]
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.word().to_uppercase())
    }
}

/// One event, which may span several lines of text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LogLine {
    pub at: Option<Timestamp>,
    pub service: String,
    pub level: Level,
    pub message: String,
    pub fields: Labels,
}

impl LogLine {
    /// One line of JSON, which the log reader turns back into this event.
    pub fn to_json_line(&self) -> String {
        let time = self.at.map(|at| at.to_rfc3339_opts(SecondsFormat::AutoSi, true));
        let own =
            [("level", self.level.word()), ("service", &self.service), ("message", &self.message)];
        // Ours come first, because the first of two equal keys is the one that is interpreted.
        let pairs: String = own
            .into_iter()
            .chain(self.fields.iter().map(|(name, value)| (name.as_str(), value.as_str())))
            .map(|(name, value)| format!(",{}:{}", Value::from(name), Value::from(value)))
            .collect();
        format!("{{\"time\":{}{pairs}}}", Value::from(time))
    }
}

/// An event as it is scanned. Its buffers are reused, so that a scan allocates nothing per line.
#[derive(Debug, Clone, Default)]
pub struct LogEvent {
    pub at: Option<Timestamp>,
    pub service: String,
    pub level: Level,
    pub message: String,
    pub fields: Fields,
    /// As the program wrote it, without a container runtime's wrapper.
    pub raw: String,
}

impl LogEvent {
    pub fn to_line(&self) -> LogLine {
        let mut fields = Labels::new();
        for (name, value) in self.fields.iter() {
            fields.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        }
        let (service, message) = (self.service.clone(), self.message.clone());
        LogLine { at: self.at, service, level: self.level, message, fields }
    }
}

/// Names and values in one buffer.
#[derive(Debug, Clone, Default)]
pub struct Fields {
    text: String,
    /// Where each name begins, where its value begins, and where that ends.
    bounds: Vec<[usize; 3]>,
}

impl Fields {
    const MOST: usize = 256;

    pub fn push(&mut self, name: &str, value: &str) {
        if self.bounds.len() < Self::MOST {
            let start = self.text.len();
            self.text.push_str(name);
            self.text.push_str(value);
            self.bounds.push([start, start + name.len(), self.text.len()]);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.bounds
            .iter()
            .map(|&[name, value, end]| (&self.text[name..value], &self.text[value..end]))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(found, _)| *found == name).map(|(_, value)| value)
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.bounds.clear();
    }
}

/// The lines of one service that differ only in their variable parts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LogPattern {
    pub service: String,
    pub level: Level,
    /// `<*>` stands for a variable part.
    pub template: String,
    /// The HTTP status of the requests that its lines record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The path of those requests, with `<*>` for each identifier: `/orders/<*>/items`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<String>,
    /// The unit, container, backend or process that a supervisor's message is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    pub count: u64,
    /// Counts in equal slices of [`LogPatterns::span`], oldest first.
    pub buckets: Vec<u32>,
    /// The mean duration in seconds in each bucket, or 0. Empty if no line has a duration.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub durations: Vec<f32>,
    pub first: Option<Timestamp>,
    pub last: Option<Timestamp>,
    /// The oldest of its lines, with its fields and its stack trace.
    pub example: LogLine,
}

impl LogPattern {
    /// Returns `level`, raised to `Error` for a 5xx: most servers log every request at one level.
    pub fn get_effective_level(&self) -> Level {
        match self.status {
            Some(500..) => self.level.max(Level::Error),
            _ => self.level,
        }
    }

    /// Returns the template for display, with the route and status unless it shows them.
    pub fn format_template(&self) -> String {
        let route = self
            .route
            .clone()
            .filter(|route| !self.template.contains(route.split("<*>").next().unwrap_or_default()));
        let status = self.status.map(|status| format!("status {status}"));
        match Vec::from_iter(route.into_iter().chain(status)).join(", ").as_str() {
            "" => self.template.clone(),
            details => format!("{} ({details})", self.template),
        }
    }
}

/// How many requests logged the same set of patterns, going by their trace or request id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RequestPath {
    /// Indexes into [`LogPatterns::patterns`], in order of first appearance.
    pub steps: Vec<usize>,
    /// Requests by the slice in which they began, as in [`LogPattern::buckets`].
    pub buckets: Vec<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LogPatterns {
    /// The time that the buckets divide.
    pub span: Window,
    #[serde(deserialize_with = "deserialize_patterns")]
    pub patterns: Vec<LogPattern>,
    pub paths: Vec<RequestPath>,
    pub total_lines: u64,
    /// How many were found; evidence may keep fewer.
    pub total_patterns: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readability: Vec<LogReadability>,
}

/// Version 0.3.0 stored a failing status as a ` (status N)` suffix of the template.
fn deserialize_patterns<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<LogPattern>, D::Error> {
    let mut patterns = Vec::<LogPattern>::deserialize(input)?;
    for pattern in patterns.iter_mut().filter(|pattern| pattern.status.is_none()) {
        if let Some((template, suffix)) = pattern.template.rsplit_once(" (status ")
            && let Some(status @ 400..) = suffix.strip_suffix(')').and_then(parse_status)
        {
            pattern.status = Some(status);
            pattern.template.truncate(template.len());
        }
    }
    Ok(patterns)
}

/// How many lines of one service were parsed well enough to reveal a failure.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LogReadability {
    pub service: String,
    /// `None` for a server, and for the sum of several files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub line_count: u64,
    /// Lines with a timestamp of their own.
    pub timed_count: u64,
    /// Lines with a level or an HTTP status.
    pub classified_count: u64,
    /// Lines whose timestamp is later than this machine's clock.
    pub future_count: u64,
    /// A line that lacks a timestamp or a level.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample: Option<String>,
}

impl LogReadability {
    /// Whether three lines in four have a timestamp, and as many a level or status.
    pub fn is_understood(&self) -> bool {
        self.is_enough(self.timed_count) && self.is_enough(self.classified_count)
    }

    fn is_enough(&self, count: u64) -> bool {
        count.saturating_mul(4) >= self.line_count.saturating_mul(3)
    }

    /// Stores the start of `masked_line`.
    pub fn set_sample(&mut self, masked_line: &str) {
        self.sample = Some(clip(masked_line.lines().next().unwrap_or_default(), 200).into_owned());
    }

    /// Returns what could not be parsed, unless the lines are understood.
    pub fn describe_gap(&self) -> Option<String> {
        let (count, missing) = match self.is_enough(self.timed_count) {
            _ if self.is_understood() => return None,
            true => (self.classified_count, "level or status"),
            false => (self.timed_count, "timestamp"),
        };
        let (unparsed_count, total) = (self.line_count.saturating_sub(count), self.line_count);
        let location = match &self.file {
            Some(file) if file.contains(&self.service) => format!("in {file}"),
            Some(file) => format!("of {} in {file}", self.service),
            None => format!("of {}", self.service),
        };
        let sample = self.sample.as_ref().map_or_default(|line| format!(", such as `{line}`"));
        Some(format!(
            "no {missing} was recognised in {unparsed_count} of {total} lines {location}{sample}"
        ))
    }
}

/// The lines that a search matched.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LogData {
    /// The most telling of them; `summary.total_lines` is the true count.
    pub lines: Vec<LogLine>,
    pub summary: LogPatterns,
}

impl LogData {
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// How many the query gave; evidence may keep fewer.
    pub total_rows: usize,
}

crate::redact_fields!(LogLine: service, message, fields);
crate::redact_fields!(LogPattern: service, template, route, subject, example);
crate::redact_fields!(LogReadability: service, file, sample);
crate::redact_fields!(LogPatterns: patterns, readability);
crate::redact_fields!(LogData: lines, summary);

impl super::Redact for Table {
    fn redact(&mut self, with: &dyn super::Redactor) {
        for row in &mut self.rows {
            for (column, cell) in self.columns.iter().zip(row) {
                with.redact_named(column, cell);
            }
        }
        self.columns.redact(with);
    }
}
