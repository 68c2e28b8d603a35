//! `scenario.toml`.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::folder::DataFile;
use crate::{
    config::{parse_duration, parse_toml},
    domain::{Alert, Labels, Timestamp, Window},
};

pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub version: Option<u32>,
    pub title: String,
    pub question: String,
    /// RFC 3339, as a string or in TOML's own notation.
    pub now: toml::Value,
    pub since: String,
    #[serde(default)]
    pub widen: bool,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub scope: Labels,
    /// The alert to start from.
    pub page: Option<Alert>,
}

impl Manifest {
    pub(super) fn read(file: &DataFile) -> Result<(Self, Window)> {
        /// Read by itself, since a newer format may have keys that this one refuses.
        #[derive(Deserialize)]
        struct Versioned {
            version: Option<u32>,
        }
        let place = file.path.display();
        let manifest: Self = file.parse(|text| {
            let version = parse_toml::<Versioned>(text, &file.path)?.version.unwrap_or(1);
            ensure!(
                version <= FORMAT_VERSION,
                "{place} has format version {version}, and this sentinel reads up to \
                 {FORMAT_VERSION}; upgrade sentinel"
            );
            parse_toml(text, &file.path)
        })?;
        let now = manifest.now.as_str().map_or_else(|| manifest.now.to_string(), str::to_owned);
        let now: Timestamp = now.parse().ok().with_context(|| {
            format!("{place}: `now` must be a time with its zone, such as \"2025-03-14T03:20:00Z\"")
        })?;
        let since = parse_duration(&manifest.since).with_context(|| format!("{place}: `since`"))?;
        Ok((manifest, Window::ending(now, since)))
    }
}
