//! Extracts what an event is grouped by: its headline, HTTP status, path and duration.

use super::{duration::parse_duration_field, tokens};
use crate::domain::{
    LogLine, clip, find_request_target, is_path_field, is_status_field, parse_status, status_in,
    strip_context,
};

const MAX_LINE_BYTES: usize = 1000;
/// Leaves enough of a template's tokens for the exception that follows a long first line.
const MAX_WORDS_BEFORE_CAUSE: usize = 24;

/// Where loggers put the error that a message is about.
pub const ERROR_FIELDS: [&str; 12] = [
    "error",
    "err",
    "error.message",
    "err.message",
    "exception",
    "exception.message",
    "Exception",
    "@x",
    "error.type",
    "err.type",
    "exception.type",
    "exc_info",
];

#[derive(Default)]
pub(super) struct Attributes<'a> {
    pub status: Option<u16>,
    /// The path or URL of a request line.
    pub target: Option<&'a str>,
    pub request_id: Option<&'a str>,
    /// From a field. A duration in the text is found by its shape.
    pub duration_seconds: Option<f32>,
}

/// The part of a line that its template is made of.
pub fn headline(line: &LogLine) -> String {
    let mut headline = String::new();
    write_line_headline(line, &mut headline);
    headline
}

pub(super) fn write_line_headline<'a>(line: &'a LogLine, headline: &mut String) -> Attributes<'a> {
    let fields = line.fields.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    write_headline(&line.message, fields, headline)
}

/// Writes what distinguishes one kind of event: the first line, its error and its exception.
pub(super) fn write_headline<'a>(
    message: &'a str,
    fields: impl Iterator<Item = (&'a str, &'a str)>,
    headline: &mut String,
) -> Attributes<'a> {
    headline.clear();
    let mut statement = first_line(message);
    headline.push_str(statement);
    if let Some(trace) = message[headline.len()..].strip_prefix('\n') {
        // .NET puts the whole message on the second line.
        let second_line = trace.lines().next().filter(|_| headline.ends_with(']'));
        if let Some(line) = second_line.filter(|_| !statement.contains(' ')) {
            statement = first_line(line.trim_ascii());
        }
        if let Some(line) = find_cause(trace).or(second_line) {
            if let Some((index, _)) = headline.match_indices(' ').nth(MAX_WORDS_BEFORE_CAUSE) {
                headline.truncate(index);
            }
            headline.extend([" | ", first_line(line.trim_ascii())]);
        }
    }
    let mut attributes = Attributes::default();
    let (mut code, mut has_method, mut has_controller) = (None, false, false);
    for (name, value) in fields {
        let context_name = strip_context(name);
        if is_status_field(context_name) {
            attributes.status = attributes.status.max(parse_status(value));
        } else if name == "method" {
            has_method = true;
        } else if name == "code" {
            code = parse_status(value);
        } else if is_path_field(context_name) {
            if attributes.target.is_none() || name.ends_with("route") {
                attributes.target = Some(value);
            }
        } else if name == "controller" {
            has_controller = true;
        } else if let Some(seconds) = parse_duration_field(
            // Rails' lograge writes fractional milliseconds, after the controller's name.
            if has_controller && name == "duration" { "duration_ms" } else { context_name },
            value,
        ) {
            attributes.duration_seconds.get_or_insert(seconds);
        } else if ERROR_FIELDS.contains(&name) {
            if !value.is_empty() && !message.contains(value) {
                headline.extend([" | ", first_line(find_cause(value).unwrap_or(value))]);
            }
        } else if tokens::names_request(name)
            && (attributes.request_id.is_none() || name.contains("race"))
        {
            attributes.request_id = Some(value);
        }
    }
    attributes.status = (attributes.status.or(code.filter(|_| has_method)))
        .or_else(|| parse_status(status_in(statement)?));
    attributes.target = match attributes.status {
        Some(_) => attributes.target.or_else(|| find_request_target(statement)),
        None => attributes.target.filter(|_| has_method),
    };
    attributes
}

/// Returns the last line of a stack trace that names an exception, else its last labelled line.
fn find_cause(trace: &str) -> Option<&str> {
    let lines = || trace.lines().rev().filter(|line| !line.starts_with([' ', '\t']));
    let names_exception = |line: &&str| {
        let label = line.trim_prefix("Caused by: ").split(':').next().unwrap_or_default();
        tokens::is_exception_type(label)
    };
    // An upper-case label, such as PostgreSQL's `STATEMENT`, introduces a detail.
    let has_label = |line: &&str| {
        line.split_once(": ").is_some_and(|(label, _)| label.contains(char::is_lowercase))
    };
    lines().find(names_exception).or_else(|| lines().find(has_label))
}

pub(super) fn first_line(text: &str) -> &str {
    let text = &text[..text.floor_char_boundary(MAX_LINE_BYTES)];
    &text[..memchr::memchr(b'\n', text.as_bytes()).unwrap_or(text.len())]
}

/// Truncates a line that is already masked to the size shown in search results.
pub fn shorten(line: &mut LogLine) {
    truncate_line(line, 2000, 300, 1200);
}

/// Truncates a masked line and returns its size in bytes. A multi-line value keeps its start and
/// its end, where runtimes print the exception.
pub(super) fn truncate_line(
    line: &mut LogLine,
    message_limit: usize,
    field_limit: usize,
    total_field_limit: usize,
) -> usize {
    let truncate = |text: &mut String, limit: usize| {
        if text.len() > limit {
            let tail = &text[text.ceil_char_boundary(text.len() - limit / 2)..];
            let tail = tail.find('\n').map_or("", |index| &tail[index..]);
            *text = format!("{}{tail}", clip(&text[..text.len() - tail.len()], limit - tail.len()));
        }
    };
    truncate(&mut line.message, message_limit);
    truncate(&mut line.service, 300);
    let mut byte_count = 0;
    line.fields.retain(|name, value| {
        truncate(value, field_limit);
        byte_count += name.len() + value.len() + 16;
        byte_count <= total_field_limit
    });
    line.message.len() + byte_count.min(total_field_limit)
}
