//! One call of a tool: its arguments, and the sources that it may read.

use std::sync::Arc;

use futures::future::join_all;
use serde_json::{Map, Value, json};

use super::{Misuse, ToolSpec, names};
use crate::{
    config::parse_duration,
    domain::{Evidence, Profile, Query, Request, Scope, SourceName, Timestamp, Window},
    sources::Collector,
};

/// A text argument.
#[derive(Clone, Copy)]
pub struct Argument {
    name: &'static str,
    description: &'static str,
    required: bool,
}

impl Argument {
    pub const SINCE: Self = Self::optional("since", "e.g. 15m");
    pub const UNTIL: Self = Self::optional("until", "RFC 3339");

    pub const fn required(name: &'static str, description: &'static str) -> Self {
        Self { name, description, required: true }
    }

    pub const fn optional(name: &'static str, description: &'static str) -> Self {
        Self { name, description, required: false }
    }
}

/// Every request repeats these words, so keep them few. A description may be empty.
pub fn spec(name: &str, description: &str, arguments: &[Argument]) -> ToolSpec {
    let mut schema = json!({"type": "object", "properties": {}});
    for argument in arguments {
        schema["properties"][argument.name] = match argument.description {
            "" => json!({"type": "string"}),
            text => json!({"type": "string", "description": text}),
        };
    }
    let required: Vec<_> =
        arguments.iter().filter(|argument| argument.required).map(|one| one.name).collect();
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    ToolSpec { name: name.to_owned(), description: description.to_owned(), schema }
}

pub struct Call<'a> {
    pub collector: &'a Collector,
    pub profile: &'a Profile,
    pub arguments: Map<String, Value>,
    /// The investigation's; `since` and `until` are applied by [`Call::request`].
    pub window: Window,
    pub scope: &'a Scope,
}

impl Call<'_> {
    /// Models send `null` or `""` for an argument that they mean to leave out.
    pub fn optional(&self, name: &str) -> Result<Option<&str>, Misuse> {
        match self.arguments.get(name) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) => Ok(Some(text.trim()).filter(|text| !text.is_empty())),
            Some(_) => Err(Misuse(format!("`{name}` must be a string"))),
        }
    }

    pub fn required(&self, name: &str) -> Result<&str, Misuse> {
        self.optional(name)?.ok_or_else(|| Misuse(format!("the argument `{name}` is required")))
    }

    /// The `service` argument, spelt as it was discovered.
    pub fn service(&self) -> Result<String, Misuse> {
        let named = self.required("service")?;
        self.collector.journal().read(|state| names::service(named, state))
    }

    /// The window never passes the incident's "now", and no argument can change the scope.
    pub fn request(&self, query: Query) -> Result<Request, Misuse> {
        let end = self.time("until", self.window.end)?.unwrap_or(self.window.end);
        let end = end.min(self.window.end);
        let usual = if self.window.start < end {
            self.window.start
        } else {
            Window::ending(end, self.window.length()).start
        };
        let start = self.time("since", end)?.unwrap_or(usual);
        if start > end {
            return Err(Misuse(format!("`since` is after the window's end, {end}")));
        }
        Ok(Request { query, window: Window { start, end }, scope: self.scope.clone() })
    }

    /// Asks the named `source`, or else each one that can answer.
    pub async fn gather(&self, query: Query) -> Result<Vec<Arc<Evidence>>, Misuse> {
        let able = query.capability().map(|needed| self.collector.sources(needed));
        let mut sources = able.unwrap_or_default();
        if let Some(named) = self.optional("source")? {
            if !sources.contains(&named.into()) {
                return Err(names::unknown(
                    "source",
                    named,
                    sources.iter().map(SourceName::as_str),
                ));
            }
            sources = vec![named.into()];
        }
        let request = self.request(query)?;
        let calls = sources.iter().map(|source| self.collector.gather(source, request.clone()));
        Ok(join_all(calls).await)
    }

    fn time(&self, name: &str, from: Timestamp) -> Result<Option<Timestamp>, Misuse> {
        let Some(text) = self.optional(name)?.filter(|text| *text != "now") else {
            return Ok(None);
        };
        let span = text.trim_start_matches("now").trim_start_matches('-').trim_end_matches("ago");
        let relative = || parse_duration(span.trim()).map(|span| Window::ending(from, span).start);
        text.parse().or_else(|_| relative()).map(Some).map_err(|_| {
            Misuse(format!("`{name}` must be a duration such as 15m, or an RFC 3339 time"))
        })
    }
}
