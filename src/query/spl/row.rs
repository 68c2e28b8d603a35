//! An event, or a row of a table, on its way through the commands.

use std::{borrow::Cow, sync::LazyLock};

use chrono::SecondsFormat;
use regex::{Captures, Regex};
use serde_json::Value;

use super::{LEVEL, MESSAGE, RAW, SERVICE, TIME};
use crate::{
    domain::{LogEvent, LogLine, Redactor, Timestamp},
    mask::SHORTEST_SECRET,
};

/// Secrets are known by what stands around them. So whatever a command reads is masked while it
/// is still in its place, and nothing that it extracts, groups or renames can be a secret.
#[derive(Debug, Clone)]
pub struct Row<'a> {
    pub(super) event: Option<Cow<'a, LogEvent>>,
    pub(super) at: Option<Timestamp>,
    /// Made by commands. They hide the event's fields of the same name.
    values: Vec<(String, String)>,
}

impl<'a> Row<'a> {
    pub fn of(event: &'a LogEvent) -> Self {
        Self { at: event.at, event: Some(Cow::Borrowed(event)), values: Vec::new() }
    }

    pub(super) fn of_cells(columns: &[String], cells: Vec<String>) -> Self {
        let values: Vec<_> =
            columns.iter().cloned().zip(cells).filter(|(_, cell)| !cell.is_empty()).collect();
        let at =
            values.iter().find(|(name, _)| name == TIME).and_then(|(_, time)| time.parse().ok());
        Self { event: None, at, values }
    }

    pub fn into_owned(self) -> Row<'static> {
        let event = self.event.map(|event| Cow::Owned(event.into_owned()));
        Row { event, at: self.at, values: self.values }
    }

    pub fn event(&self) -> Option<&LogEvent> {
        self.event.as_deref()
    }

    /// Roughly what it takes in memory.
    pub fn bytes(&self) -> usize {
        256 + self.event().map_or(0, |event| event.raw.len() * 3)
            + self.values.iter().map(|(_, value)| value.len()).sum::<usize>()
    }

    pub fn into_line(self) -> Option<LogLine> {
        let mut line = self.event?.to_line();
        line.fields.extend(self.values);
        Some(line)
    }

    pub(super) fn set(&mut self, name: &str, value: String) {
        self.values.retain(|(known, _)| known != name);
        self.values.push((name.to_owned(), value));
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(|(_, value)| value.as_str())
    }

    pub(super) fn made(&self, name: &str) -> Option<&str> {
        self.values.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// For deciding whether a row passes, never for showing.
    pub(super) fn unmasked(&self, name: &str) -> Option<Cow<'_, str>> {
        if let Some(value) = self.made(name) {
            return Some(value.into());
        }
        let event = self.event()?;
        Some(Cow::Borrowed(match name {
            TIME => return self.at.map(|at| spell_time(at).into()),
            RAW => &event.raw,
            MESSAGE => &event.message,
            SERVICE => &event.service,
            LEVEL => event.level.word(),
            _ => event.fields.get(name).or_else(|| written_in(&event.message, name))?,
        }))
    }

    pub(super) fn get(&self, name: &str, redactor: &dyn Redactor) -> Option<Cow<'_, str>> {
        let value = self.unmasked(name)?;
        let is_safe = matches!(name, TIME | LEVEL) || self.made(name).is_some();
        let Some(event) = self.event().filter(|_| !is_safe) else { return Some(value) };
        let mut value = value.into_owned();
        if name == RAW {
            mask_parts(&mut value, event, redactor);
        } else if !matches!(name, MESSAGE | SERVICE) && event.fields.get(name).is_none() {
            let mut message = event.message.clone();
            redactor.redact(&mut message);
            value = written_in(&message, name)?.to_owned();
        }
        redactor.redact_named(name, &mut value);
        Some(value.into())
    }
}

/// Hides in the raw line what is hidden in its message and fields. In the line itself, a header or
/// an escape such as `\n` can keep a secret from being known for one.
fn mask_parts(raw: &mut String, event: &LogEvent, redactor: &dyn Redactor) {
    static STRING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*""#).expect("a valid pattern"));
    for (name, plain) in [(MESSAGE, event.message.as_str())].into_iter().chain(event.fields.iter())
    {
        let mut masked = plain.to_owned();
        redactor.redact_named(name, &mut masked);
        if masked == plain {
            continue;
        }
        // A short one would also be found inside other words and numbers.
        if plain.len() >= SHORTEST_SECRET {
            *raw = raw.replace(plain, &masked);
        }
        let hide = |string: &Captures| match serde_json::from_str::<String>(&string[0]) {
            Ok(text) if text == plain => Value::from(masked.as_str()).to_string(),
            _ => string[0].to_owned(),
        };
        *raw = STRING.replace_all(raw, hide).into_owned();
    }
}

pub(super) fn spell_time(at: Timestamp) -> String {
    at.to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.-".contains(c)
}

/// Each `name=value` and `name="a value"` in free text.
pub(super) fn pairs_in(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.match_indices('=').filter_map(|(at, _)| {
        let name = &text[text[..at].trim_end_matches(is_name).len()..at];
        let rest = &text[at + 1..];
        let rest = &rest[..rest.floor_char_boundary(1000)];
        let value = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next()?,
            None => rest.split(|c: char| c.is_whitespace() || ",;&)]}\"".contains(c)).next()?,
        };
        (!name.is_empty() && !value.is_empty()).then_some((name, value))
    })
}

fn written_in<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    message
        .contains(name)
        .then(|| pairs_in(message).find(|(found, _)| *found == name))?
        .map(|(_, value)| value)
}
