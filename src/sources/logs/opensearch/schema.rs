//! The fields of an index, and a filter as a query on them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Settings;
use crate::{
    domain::{Failure, Level},
    query::spl::{Comparison, Filter, LEVEL, MESSAGE, RAW, SERVICE, Test, number},
    sources::logs::{
        parse::{Role, level_values, role},
        remote::{Clause, Selection},
        scope::fields_for,
    },
};

#[derive(Deserialize)]
pub struct FieldCaps {
    /// By name, then by type.
    pub fields: BTreeMap<String, BTreeMap<String, serde::de::IgnoredAny>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    Keyword,
    Number,
    Date,
}

pub struct Schema {
    kinds: BTreeMap<String, Kind>,
    pub time: String,
    pub service: Option<String>,
    pub level: Option<String>,
    pub message: Option<String>,
}

type Query = Clause<Value>;

impl Schema {
    pub fn new(caps: FieldCaps, settings: &Settings) -> Result<Self, Failure> {
        let kind = |name: &String| match name.as_str() {
            "text" | "match_only_text" => Some(Kind::Text),
            "keyword" | "constant_keyword" | "wildcard" => Some(Kind::Keyword),
            "long" | "integer" | "short" | "byte" | "double" | "float" | "half_float"
            | "scaled_float" => Some(Kind::Number),
            "date" | "date_nanos" => Some(Kind::Date),
            _ => None,
        };
        // A field whose kind differs between indices cannot be relied on.
        let agreed = |(name, types): (String, BTreeMap<String, _>)| {
            let kinds = types.keys().map(kind).reduce(|one, other| one.filter(|_| one == other));
            Some((name, kinds??))
        };
        let kinds: BTreeMap<_, _> = caps.fields.into_iter().filter_map(agreed).collect();
        let find = |wanted: Role, key: &str, set: &Option<String>| match set {
            Some(name) if !kinds.contains_key(name) => Err(Failure::unavailable(format!(
                "`{}` has no field `{name}`; check `{key}`",
                settings.index
            ))),
            Some(name) => Ok(Some(name.clone())),
            None => {
                let fitting = kinds
                    .iter()
                    .filter(|(_, kind)| (**kind == Kind::Date) == (wanted == Role::Time));
                let ranked = fitting.filter_map(|(name, _)| {
                    let (_, rank) = role(name).filter(|(role, _)| *role == wanted)?;
                    Some((name != "@timestamp", rank, name))
                });
                Ok(ranked.min().map(|(.., name)| name.clone()))
            }
        };
        let untimed = || {
            Failure::unavailable(format!(
                "`{}` has no date field that is known; set `time_field`",
                settings.index
            ))
        };
        Ok(Self {
            time: find(Role::Time, "time_field", &settings.time_field)?.ok_or_else(untimed)?,
            service: find(Role::Service, "service_field", &settings.service_field)?,
            level: find(Role::Level, "level_field", &settings.level_field)?,
            message: find(Role::Message, "message_field", &settings.message_field)?,
            kinds,
        })
    }

    pub fn kind(&self, field: &str) -> Option<Kind> {
        self.kinds.get(field).copied()
    }

    /// The index's name for a field of a search.
    fn field<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        match name {
            SERVICE => self.service.as_deref(),
            LEVEL => self.level.as_deref(),
            MESSAGE | RAW => None,
            _ => self.kinds.contains_key(name).then_some(name),
        }
    }

    /// The field that holds its whole value, for comparing and grouping.
    pub fn whole(&self, name: &str) -> Option<(String, Kind)> {
        let field = self.field(name)?;
        [field.to_owned(), format!("{field}.keyword")].into_iter().find_map(|field| {
            self.kind(&field)
                .filter(|kind| matches!(kind, Kind::Keyword | Kind::Number))
                .map(|kind| (field, kind))
        })
    }

    pub fn query(&self, selection: &Selection) -> Value {
        let (start, end) =
            (selection.window.start.timestamp_millis(), selection.window.end.timestamp_millis());
        let range = json!({"range": {&self.time: {"gte": start.max(0), "lt": end.max(0) + 1, "format": "epoch_millis"}}});
        let scope = selection.scope.0.iter().filter_map(|(label, value)| {
            let (field, _) = fields_for(label)
                .find_map(|name| self.whole(name).filter(|(_, kind)| *kind == Kind::Keyword))?;
            Some(Query::any(vec![
                Query::Leaf(json!({"term": {&field: value}})),
                exists(&field).negated(),
            ]))
        });
        let filter =
            Query::of(&selection.filter, selection.bound, &|leaf, wide| self.leaf(leaf, wide));
        let without =
            Query::any(selection.without.iter().cloned().map(Query::Leaf).collect()).negated();
        dsl(Query::all([Query::Leaf(range), filter, without].into_iter().chain(scope).collect()))
    }

    fn leaf(&self, leaf: &Filter, wide: bool) -> Query {
        let (name, tested) = match leaf {
            Filter::Term(term) => return self.term(&term.text, wide),
            Filter::Level(levels) => (LEVEL, self.levels(levels)),
            Filter::Field(name, test) => (name.as_str(), self.test(name, test)),
            _ => return Query::unknown(wide),
        };
        // Where the server has no such field, the text of the line may still give it.
        let in_text = || match leaf {
            Filter::Field(name, Test::Is(value)) if name != SERVICE => {
                self.holds_words(&value.text)
            }
            Filter::Field(name, _) if ![SERVICE, MESSAGE, RAW].contains(&name.as_str()) => {
                self.holds_words(name)
            }
            _ => Query::TRUE,
        };
        match (tested, self.field(name), wide) {
            (Some(tested), Some(field), true) => {
                let absent = Query::all(vec![exists(field).negated(), in_text()]);
                Query::any(vec![tested, absent, self.too_long(name, field)])
            }
            (Some(tested), ..) => tested,
            (None, None, true) => in_text(),
            (None, ..) => Query::unknown(wide),
        }
    }

    /// A `.keyword` field leaves long values out: by default, those over 256 characters.
    fn too_long(&self, name: &str, field: &str) -> Query {
        match self.whole(name).filter(|(whole, _)| whole != field) {
            Some((whole, _)) => Query::all(vec![exists(field), exists(&whole).negated()]),
            None => Query::FALSE,
        }
    }

    fn levels(&self, levels: &[Level]) -> Option<Query> {
        let (field, kind) = self.whole(LEVEL)?;
        let fits = |value: &String| kind == Kind::Keyword || number(value).is_some();
        let values: Vec<_> = level_values(levels).filter(fits).collect();
        Some(match kind {
            _ if values.is_empty() => Query::FALSE,
            Kind::Keyword => Query::Leaf(
                json!({"regexp": {&field: {"value": values.join("|"), "case_insensitive": true}}}),
            ),
            _ => Query::Leaf(json!({"terms": {&field: values}})),
        })
    }

    fn test(&self, name: &str, test: &Test) -> Option<Query> {
        let (field, kind) = self.whole(name)?;
        let leaf = |query| Some(Query::Leaf(query));
        // Sent as it is written, because a float would round a long id.
        let numeral = |text: &str| number(text).map(|_| json!(text));
        match (test, kind) {
            (Test::Exists, _) => self.field(name).map(exists),
            (Test::Is(value), Kind::Number) => {
                leaf(json!({"term": {field: numeral(&value.text)?}}))
            }
            (Test::Is(value), _) => {
                let pattern = value.text.replace('\\', r"\\").replace('?', r"\?");
                leaf(json!({"wildcard": {field: {"value": pattern, "case_insensitive": true}}}))
            }
            (Test::Compares(comparison, value), _) => {
                let value = match kind {
                    Kind::Number => numeral(value)?,
                    // Numbers that are kept as text compare as text there, and as numbers here.
                    _ if value.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
                        return None;
                    }
                    _ => json!(value),
                };
                let equal = Query::Leaf(json!({"term": {&field: value}}));
                let side = match comparison {
                    Comparison::Equal => return Some(equal),
                    Comparison::NotEqual => {
                        return Some(Query::all(vec![exists(&field), equal.negated()]));
                    }
                    Comparison::Less => "lt",
                    Comparison::AtMost => "lte",
                    Comparison::Greater => "gt",
                    Comparison::AtLeast => "gte",
                };
                leaf(json!({"range": {field: {side: value}}}))
            }
            _ => None,
        }
    }

    fn term(&self, term: &str, wide: bool) -> Query {
        let is_word = term.trim_matches('*').chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let anywhere =
            Query::Leaf(json!({"multi_match": {"query": term, "type": "phrase", "lenient": true}}));
        match (is_word, term.contains('*'), wide) {
            (true, false, _) => Query::any(vec![self.holds_words(term), anywhere]),
            (true, true, _) | (_, true, true) => self.holds_words(term),
            (_, _, true) => Query::any(vec![self.holds_words(term), anywhere]),
            (_, true, false) => Query::FALSE,
            (_, false, false) => anywhere,
        }
    }

    /// The message or the stack trace has each word. The standard analyser keeps
    /// `java.io.IOException` whole, so a plain match would miss `IOException`.
    fn holds_words(&self, text: &str) -> Query {
        const TRACES: [&str; 7] = [
            "error",
            "err",
            "exception",
            "stack_trace",
            "stacktrace",
            "error.message",
            "error.stack_trace",
        ];
        const EDGE: &str = "[^a-z0-9_]";
        if self.message.is_none() || !text.is_ascii() {
            return Query::TRUE;
        }
        let words = || {
            text.split(|c: char| !c.is_ascii_alphanumeric() && !"_*".contains(c))
                .filter(|word| word.contains(|c| c != '*'))
        };
        let fields = self.message.as_deref().into_iter().chain(TRACES);
        let in_field = |field: &str| {
            let holds = |word: &str| {
                let value =
                    format!("(.*{EDGE})?{}({EDGE}.*)?", word.to_lowercase().replace('*', ".*"));
                Query::Leaf(json!({"regexp": {field: {"value": value, "case_insensitive": true}}}))
            };
            // A star may stand for the end of one token and the start of the next.
            let parts = words().flat_map(|word| match word.trim_matches('*').contains('*') {
                true => word.split('*').map(|part| format!("*{part}*")).collect(),
                false => vec![word.to_owned()],
            });
            Query::all(parts.take(8).map(|word| holds(&word)).collect())
        };
        Query::any(
            fields
                .filter(|field| matches!(self.kind(field), Some(Kind::Text | Kind::Keyword)))
                .map(in_field)
                .collect(),
        )
    }
}

pub fn exists(field: &str) -> Query {
    Query::Leaf(json!({"exists": {"field": field}}))
}

pub fn dsl(query: Query) -> Value {
    let each = |parts: Vec<Query>| parts.into_iter().map(dsl).collect::<Vec<_>>();
    match query {
        query if query.is_false() => json!({"match_none": {}}),
        Query::Leaf(leaf) => leaf,
        Query::All(parts) => json!({"bool": {"filter": each(parts)}}),
        Query::Any(parts) => json!({"bool": {"should": each(parts), "minimum_should_match": 1}}),
        Query::Not(inner) => json!({"bool": {"must_not": [dsl(*inner)]}}),
    }
}
