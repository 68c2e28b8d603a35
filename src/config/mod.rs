//! Settings. They never come from the working directory: a cloned repository must not be able
//! to redirect keys.

mod limits;
mod paths;
mod section;
mod text_file;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

pub use limits::Limits;
pub use paths::{default_config_file, default_data_dir};
pub use section::Section;
use section::{Document, RawSection};
pub use text_file::{decoded, read_text};

use crate::domain::{Labels, Scope, SourceName};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Each [`Section`] is parsed by the module that it configures.
#[derive(Debug, Clone, Default)]
pub struct Config {
    pub file: Option<PathBuf>,
    /// In the order in which they are tried.
    pub providers: Vec<Section>,
    pub sources: Vec<SourceConfig>,
    pub limits: Limits,
    pub scope: Scope,
    pub mask: Section,
    pub otlp: Option<Section>,
    pub memory: Section,
    pub gate: Section,
    pub actions: Vec<Section>,
    pub grants: Vec<Section>,
}

#[derive(Debug, Clone)]
pub struct SourceConfig {
    pub name: SourceName,
    pub kind: String,
    /// Replaces the deadlines of [`Limits`] for this source.
    pub timeout: Option<Duration>,
    pub stale_after: Option<Duration>,
    /// The keys that only its kind knows.
    pub settings: Section,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct File {
    provider: Vec<RawSection>,
    source: Vec<RawSection>,
    action: Vec<RawSection>,
    grant: Vec<RawSection>,
    limits: Limits,
    scope: Labels,
    mask: Option<RawSection>,
    otlp: Option<RawSection>,
    memory: Option<RawSection>,
    gate: Option<RawSection>,
}

impl Config {
    /// Reads the named file, else the user's own if there is one.
    pub fn load(named: Option<&Path>) -> Result<Self> {
        let own = || default_config_file().filter(|file| file.exists());
        match named.map(Path::to_owned).or_else(own) {
            Some(file) => Self::parse(&read_text(&file, MAX_FILE_BYTES)?, &file),
            None => Ok(Self::default()),
        }
    }

    pub fn parse(text: &str, file: &Path) -> Result<Self> {
        let document = Document { file, text };
        let raw: File = document.parse()?;
        let one = |raw: Option<RawSection>| raw.map(|raw| document.section(raw));
        let each = |raw: Vec<RawSection>| raw.into_iter().map(|raw| document.section(raw));
        let mut config = Self {
            file: Some(file.to_owned()),
            providers: each(raw.provider).collect(),
            sources: Vec::new(),
            limits: raw.limits,
            scope: Scope(raw.scope),
            mask: one(raw.mask).unwrap_or_default(),
            otlp: one(raw.otlp),
            memory: one(raw.memory).unwrap_or_default(),
            gate: one(raw.gate).unwrap_or_default(),
            actions: each(raw.action).collect(),
            grants: each(raw.grant).collect(),
        };
        let mut names = BTreeSet::new();
        for section in each(raw.source) {
            let source = SourceConfig::new(&section)?;
            if !names.insert(source.name.clone()) {
                bail!(
                    "{}: two sources are named `{}`; rename one",
                    section.place("name"),
                    source.name
                );
            }
            config.sources.push(source);
        }
        Ok(config)
    }
}

impl SourceConfig {
    pub fn new(section: &Section) -> Result<Self> {
        #[derive(Deserialize)]
        struct Common {
            name: Option<SourceName>,
            kind: String,
            #[serde(default, with = "humantime_serde")]
            timeout: Option<Duration>,
            #[serde(default, with = "humantime_serde")]
            stale_after: Option<Duration>,
        }
        let (common, settings) = section.split(&["name", "kind", "timeout", "stale_after"]);
        let Common { name, kind, timeout, stale_after } = common.parse()?;
        let name =
            name.filter(|name| !name.as_str().is_empty()).unwrap_or_else(|| kind.as_str().into());
        Ok(Self { name, kind, timeout, stale_after, settings })
    }
}

/// Parses a whole TOML file, with `file:line` in any error.
pub fn read_toml<T: serde::de::DeserializeOwned>(file: &Path) -> Result<T> {
    parse_toml(&read_text(file, MAX_FILE_BYTES)?, file)
}

pub fn parse_toml<T: serde::de::DeserializeOwned>(text: &str, file: &Path) -> Result<T> {
    Document { file, text }.parse()
}

/// A duration as users type it: `90s`, `1h 30m`.
pub fn parse_duration(text: &str) -> Result<chrono::TimeDelta> {
    let span = humantime::parse_duration(text)
        .ok()
        .and_then(|span| chrono::TimeDelta::from_std(span).ok());
    span.filter(|span| !span.is_zero() && span.num_days() <= 3660).with_context(|| {
        format!("`{text}` is not a duration such as 90s, 15m or 2h, above zero and up to ten years")
    })
}
