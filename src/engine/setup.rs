//! All that the user chose, from flags and configuration.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use chrono::TimeDelta;

use crate::{
    config::Config,
    domain::{Fault, Origin, Profile, Timestamp},
    mask::{Key, Masker},
    sources::{self, Connection, scenario::Scenario},
    store::Store,
};

#[derive(Clone, Default)]
pub struct Setup {
    pub config: Config,
    pub origin: Origin,
    /// With none, nothing is read from or saved to the user's data: benchmarks and replays.
    pub data_dir: Option<PathBuf>,
    /// Incident time, when it is not now.
    pub at: Option<Timestamp>,
    pub since: Option<TimeDelta>,
    /// The name of the alert to start from.
    pub alert: Option<String>,
    /// Suspects that are dismissed from the first question on.
    pub dismissed: Vec<String>,
    /// Faults to inject at the start, by the name of a source or provider.
    pub chaos: Vec<(String, Fault)>,
    /// Slows the sources down, so that a person can inject a fault in mid-run.
    pub paced: bool,
    /// Replaces the user's active profile.
    pub profile: Option<Profile>,
    /// Replaces the origin's telemetry.
    pub scenario: Option<Arc<Scenario>>,
    /// The flags that a printed command needs to get the same configuration, sources and model.
    pub cli_flags: Vec<String>,
}

impl Setup {
    pub fn open_store(&self) -> Result<Store> {
        Store::open(
            self.data_dir.as_deref().context("there is no data folder; set SENTINEL_DATA_DIR")?,
        )
    }

    /// With no store to keep a key in, placeholders are stable for this process only.
    pub fn masker(&self, store: Option<&Store>) -> Result<Masker> {
        let kept = store.and_then(|store| store.key("mask").ok());
        Masker::new(kept.map_or_else(Key::random, Ok)?, &self.config.mask)
    }

    /// The recorded telemetry, unless the sources are live.
    pub fn open_scenario(&self, masker: &Masker) -> Result<Option<Arc<Scenario>>> {
        Ok(match (&self.scenario, &self.origin) {
            (Some(scenario), _) => Some(scenario.clone()),
            (None, Origin::Live | Origin::HandOff { .. }) => None,
            (None, Origin::Scenario { folder }) => {
                Some(Scenario::open(folder.as_ref(), masker)?.into())
            }
            (None, Origin::Demo { name }) => Some(Scenario::bundled(name, masker)?.into()),
        })
    }

    pub fn connect_live(&self, masker: &Masker) -> Result<Vec<Connection>> {
        self.config.sources.iter().map(|source| sources::connect(source, masker)).collect()
    }
}
