//! One table of the configuration, which remembers where each key was written.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use toml::{Spanned, Table, Value};

pub(super) type RawSection = Spanned<BTreeMap<Spanned<String>, Value>>;

pub(super) struct Document<'a> {
    pub file: &'a Path,
    pub text: &'a str,
}

impl Document<'_> {
    /// The error gives the line's number and not its text, which may hold a secret.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(self.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            // Web pages put these into what is copied from them, and they look like the real thing.
            let line = self.text.lines().nth(self.line(offset) - 1).unwrap_or_default();
            let hint = match line.contains(['\u{a0}', '\u{200b}', '“', '”', '‘', '’']) {
                true => " (the line holds a no-break space or a curly quote; type it again)",
                false => "",
            };
            anyhow!("{}: {}{hint}", self.place(offset), error.message().trim())
        })
    }

    pub fn section(&self, raw: RawSection) -> Section {
        let mut section = Section {
            place: self.place(raw.span().start),
            folder: self.file.parent().map(Path::to_owned).unwrap_or_default(),
            ..Section::default()
        };
        for (key, value) in raw.into_inner() {
            section.key_places.insert(key.get_ref().clone(), self.place(key.span().start));
            section.table.insert(key.into_inner(), value);
        }
        section
    }

    fn place(&self, offset: usize) -> String {
        format!("{}:{}", self.file.display(), self.line(offset))
    }

    fn line(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
    }
}

#[derive(Debug, Clone, Default)]
pub struct Section {
    place: String,
    key_places: BTreeMap<String, String>,
    folder: PathBuf,
    table: Table,
}

impl Section {
    /// A section made from flags; `place` names the flag.
    pub fn from_pairs<'a>(place: &str, pairs: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let table = pairs.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        Self { place: place.to_owned(), table, ..Self::default() }
    }

    /// Give `T` `deny_unknown_fields`, so that a misspelt key is reported.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_path_to_error::deserialize(self.table.clone()).map_err(|error| {
            let message = error.inner().message().trim();
            match error.path().iter().next() {
                Some(Segment::Map { key }) => {
                    anyhow!("{}: `{}`: {message}", self.place(key), error.path())
                }
                _ => anyhow!("{}: {message}", self.place),
            }
        })
    }

    /// These keys, and the rest.
    pub fn split(&self, keys: &[&str]) -> (Self, Self) {
        let (mut taken, mut rest) = (self.clone(), self.clone());
        taken.table.retain(|key, _| keys.contains(&key));
        rest.table.retain(|key, _| !keys.contains(&key));
        (taken, rest)
    }

    /// `file:line` of this key, or else of the section.
    pub fn place(&self, key: &str) -> &str {
        self.key_places.get(key).unwrap_or(&self.place)
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.table.get(key)
    }

    /// A path as the user meant it: from their home after `~`, else from the file's folder.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        match (path.as_ref().strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.folder.join(path),
        }
    }
}
