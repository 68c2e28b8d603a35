//! What to try instead, when a search finds nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Filter, LEVEL, MESSAGE, RAW, Row, SERVICE, Search, Stage, TIME, Test, number, row::pairs_in,
};
use crate::domain::{LogEvent, Redactor, clip};

const MOST_EVENTS: usize = 20_000;
const MOST_FIELDS: usize = 200;
const MOST_SERVICES: usize = 500;
const MOST_WORDS: usize = 5000;
const EXAMPLES: usize = 3;
const LISTED: usize = 12;

/// The names and words in a sample of the logs. They are masked, because hints quote them.
pub struct Vocabulary<'a> {
    redactor: &'a (dyn Redactor + Sync),
    events: usize,
    services: BTreeSet<String>,
    fields: BTreeMap<String, BTreeSet<String>>,
    words: BTreeSet<String>,
    /// Words that masking takes away.
    hidden: BTreeSet<String>,
}

impl<'a> Vocabulary<'a> {
    pub fn new(redactor: &'a (dyn Redactor + Sync)) -> Self {
        let (services, fields, words, hidden) = Default::default();
        Self { redactor, events: 0, services, fields, words, hidden }
    }

    pub fn add(&mut self, event: &LogEvent) {
        self.events += 1;
        let is_new = self.services.len() < MOST_SERVICES && !self.services.contains(&event.service);
        if is_new {
            self.services.insert(event.service.clone());
        } else if self.events > MOST_EVENTS {
            return;
        }
        let row = Row::of(event);
        let names = event.fields.iter().chain(pairs_in(&event.message)).map(|(name, _)| name);
        for name in names.chain([LEVEL]).take(MOST_FIELDS) {
            let wanted = match self.fields.get(name) {
                Some(values) => values.len() < EXAMPLES && self.events.is_multiple_of(16),
                None => self.fields.len() < MOST_FIELDS,
            };
            if let Some(value) = wanted.then(|| row.get(name, self.redactor)).flatten() {
                self.fields
                    .entry(name.to_owned())
                    .or_default()
                    .insert(clip(&value, 40).into_owned());
            }
        }
        let unknown: Vec<_> = words(&event.message)
            .filter(|word| !self.words.contains(word) && !self.hidden.contains(word))
            .collect();
        if !unknown.is_empty() && self.words.len() + self.hidden.len() < MOST_WORDS {
            self.words.extend(words(&row.get(MESSAGE, self.redactor).unwrap_or_default()));
            self.hidden.extend(unknown.into_iter().filter(|word| !self.words.contains(word)));
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.events += other.events;
        self.services.extend(other.services);
        self.words.extend(other.words);
        for (name, values) in other.fields {
            self.fields.entry(name).or_default().extend(values);
        }
    }

    pub fn hints(&self, search: &Search) -> Vec<String> {
        if self.events == 0 {
            return Vec::new();
        }
        let mut filters = vec![&search.filter];
        let mut grouped: &[String] = &[];
        for stage in &search.stages {
            match stage {
                Stage::Where(filter) => filters.push(filter),
                Stage::Aggregate(aggregate) => {
                    grouped = &aggregate.by;
                    break;
                }
                _ => break,
            }
        }
        let leaves = filters.into_iter().flat_map(Filter::leaves).filter_map(|leaf| match leaf {
            Filter::Term(term) => self.about_term(&term.text.to_lowercase()),
            Filter::Field(name, test) => {
                self.about_missing(name).or_else(|| self.about_value(name, test))
            }
            _ => None,
        });
        let mut hints: Vec<_> =
            leaves.chain(grouped.iter().filter_map(|name| self.about_missing(name))).collect();
        hints.dedup();
        hints.truncate(EXAMPLES);
        if hints.is_empty() {
            hints.push(format!("services with logs include {}", listed(&self.services)));
        }
        if !self.hidden.is_empty() {
            hints.push("these logs hold masked values, which a search cannot see into".to_owned());
        }
        hints
    }

    fn about_term(&self, term: &str) -> Option<String> {
        if ["and", "or", "not"].contains(&term) {
            return Some(format!(
                "`{term}` was searched for as a word; the operator is `{}`",
                term.to_uppercase()
            ));
        }
        if self.services.contains(term) {
            return Some(format!("`{term}` is a service; for its lines, write service={term}"));
        }
        if let Some((name, value)) = term
            .split_once(':')
            .filter(|(name, _)| *name == SERVICE || self.fields.contains_key(*name))
        {
            return Some(format!("to test a field, write {name}={value}"));
        }
        let near = nearest(term, &self.words);
        (!self.words.contains(term) && !near.is_empty())
            .then(|| format!("terms match whole words; near `{term}` are {}", listed(near)))
    }

    fn about_missing(&self, name: &str) -> Option<String> {
        if [SERVICE, MESSAGE, RAW, TIME].contains(&name) || self.fields.contains_key(name) {
            return None;
        }
        let own = [SERVICE, MESSAGE].map(str::to_owned);
        let all = || own.iter().chain(self.fields.keys());
        let near = nearest(name, all());
        let names = if near.is_empty() { listed(all()) } else { listed(near) };
        Some(format!("no field `{name}` was seen; try {names}"))
    }

    fn about_value(&self, name: &str, test: &Test) -> Option<String> {
        let (Test::Is(super::Pattern { text: value, .. })
        | Test::Compares(_, value)
        | Test::ComparesField(_, value)) = test
        else {
            return None;
        };
        match name {
            SERVICE if self.services.contains(value) => None,
            SERVICE => {
                let near = nearest(value, &self.services);
                let names = if near.is_empty() { listed(&self.services) } else { listed(near) };
                Some(format!("no service `{value}` was seen; try {names}"))
            }
            MESSAGE if !value.contains('*') => Some(format!(
                "`=` compares the whole message; for part of it, search for \"{value}\""
            )),
            _ => {
                let examples = self.fields.get(name)?;
                let has_unit = number(value).is_some()
                    && examples.iter().all(|example| number(example).is_none());
                let fix =
                    if has_unit { "; compare with a unit, as in >500ms, or use `rex`" } else { "" };
                Some(format!(
                    "`{name}` has values like {}{fix}",
                    listed(examples.iter().take(EXAMPLES))
                ))
            }
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let words =
        text[..text.floor_char_boundary(400)].split(|c: char| !c.is_alphanumeric() && c != '_');
    words
        .filter(|word| (4..=40).contains(&word.len()) && !word.contains(char::is_numeric))
        .map(str::to_lowercase)
}

fn nearest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a String>) -> Vec<&'a String> {
    let wanted = wanted.trim_matches('*').to_lowercase();
    let score = |name: &String| {
        let name = name.to_lowercase();
        let contained =
            wanted.len().min(name.len()) >= 3 && (name.contains(&wanted) || wanted.contains(&name));
        strsim::normalized_damerau_levenshtein(&wanted, &name) + if contained { 0.5 } else { 0.0 }
    };
    let mut scored: Vec<_> = names
        .into_iter()
        .filter(|_| wanted.len() <= 80)
        .map(|name| (score(name), name))
        .filter(|(score, _)| *score >= 0.65)
        .collect();
    scored.sort_by(|one, other| other.0.total_cmp(&one.0));
    scored.into_iter().take(EXAMPLES).map(|(_, name)| name).collect()
}

fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().take(LISTED).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
