//! Packs: TOML tables of what is known about an ecosystem, embedded or supplied by the user.

pub mod fault;
pub mod log_format;
pub mod log_rule;
pub mod metrics;
pub mod technology;
mod user;

use std::sync::OnceLock;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};
use serde::Deserialize;

pub use user::{validate_pack, validate_references};

static EMBEDDED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/packs");
static ACTIVE: OnceLock<Vec<Pack>> = OnceLock::new();

/// One TOML file. Each kind of table has its own module.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pack {
    pub name: String,
    pub description: String,
    /// The file of a user pack.
    #[serde(skip)]
    pub path: Option<PathBuf>,
    #[serde(default)]
    pub fault: Vec<fault::FaultDefinition>,
    #[serde(default)]
    pub log_rule: Vec<log_rule::LogRule>,
    #[serde(default)]
    pub technology: Vec<technology::Technology>,
    #[serde(default)]
    pub metric_family: Vec<metrics::MetricFamily>,
    #[serde(default)]
    pub metric: Vec<metrics::MetricRule>,
    #[serde(default)]
    pub outcome: Vec<metrics::OutcomeRule>,
    #[serde(default)]
    pub log_format: Vec<log_format::LogFormat>,
}

/// Returns the packs of this process, in order of precedence.
pub fn get_packs() -> &'static [Pack] {
    ACTIVE.get_or_init(load_embedded_packs)
}

/// Puts the packs in `directory` before the embedded ones. The packs of a process are fixed at
/// their first use, so a later call only validates.
pub fn load_user_packs(directory: &Path) -> Result<()> {
    let mut packs = user::read_packs(directory)?;
    if packs.is_empty() {
        return Ok(());
    }
    packs.extend(load_embedded_packs());
    for pack in &packs {
        if let Some(path) = &pack.path {
            validate_pack(pack)
                .and_then(|()| validate_references(pack, &packs))
                .with_context(|| path.display().to_string())?;
        }
    }
    ACTIVE.get_or_init(|| packs);
    Ok(())
}

fn load_embedded_packs() -> Vec<Pack> {
    let parse = |file: &include_dir::File<'_>| {
        toml::from_slice(file.contents()).unwrap_or_else(|error| {
            panic!("invalid embedded pack {}: {error}", file.path().display())
        })
    };
    EMBEDDED.files().map(parse).collect()
}
