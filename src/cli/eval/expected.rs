//! A scenario's `expected.toml`, which no investigation reads.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::{config::read_toml, domain::FaultType};

const EXPECTED_FILE: &str = "expected.toml";

#[derive(Debug, Deserialize)]
pub struct Expected {
    pub root_cause: Option<String>,
    #[serde(default)]
    no_fault: bool,
    pub fault_type: Option<FaultType>,
    /// Other names of the cause. `*` matches any text.
    #[serde(default)]
    accept: Vec<String>,
    #[serde(default)]
    accept_fault_types: Vec<FaultType>,
    pub fault: Option<String>,
    pub group: Option<String>,
}

impl Expected {
    pub fn load(directory: &Path) -> Result<Self> {
        let file = directory.join(EXPECTED_FILE);
        let expected: Self = read_toml(&file)?;
        let has_cause = expected.root_cause.as_ref().map(|name| !name.is_empty());
        ensure!(
            has_cause.map_or(expected.no_fault, |is_named| is_named && !expected.no_fault),
            "{}: give either root_cause = \"NAME\" or no_fault = true",
            file.display()
        );
        Ok(expected)
    }

    /// Names are compared without case, and with `_` read as `-`.
    pub fn accepts_name(&self, name: &str) -> bool {
        let normalise = |name: &str| name.to_lowercase().replace('_', "-");
        let name = normalise(name);
        let matches = |pattern: &String| {
            glob::Pattern::new(&normalise(pattern)).is_ok_and(|pattern| pattern.matches(&name))
        };
        self.root_cause
            .as_ref()
            .is_some_and(|cause| normalise(cause) == name || self.accept.iter().any(matches))
    }

    pub fn accepts_fault_type(&self, fault_type: &FaultType) -> bool {
        self.fault_type
            .iter()
            .chain(&self.accept_fault_types)
            .any(|accepted| accepted == fault_type)
    }
}

/// Returns `directory` if it is a labelled scenario, and else those directly inside it.
pub fn find_scenarios(directory: &Path) -> Result<Vec<PathBuf>> {
    let directory = std::path::absolute(directory)?;
    if directory.join(EXPECTED_FILE).exists() {
        return Ok(vec![directory]);
    }
    let entries =
        directory.read_dir().with_context(|| format!("cannot read {}", directory.display()))?;
    let mut found: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    found.retain(|path| path.join(EXPECTED_FILE).exists());
    found.sort();
    ensure!(!found.is_empty(), "{} holds no scenario with an {EXPECTED_FILE}", directory.display());
    Ok(found)
}
