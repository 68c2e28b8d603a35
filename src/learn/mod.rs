//! Learns from failed investigations: detect, test, fix, evaluate.

mod cycle;
mod detect;
mod grade;
mod outcome;
mod replay;
mod review;
mod strategies;
mod variants;
mod versions;

use anyhow::Result;

pub use detect::Graded;
pub use grade::Flaw;
pub use outcome::{Attempt, Ending, Fate, Outcome, Progress, Tested};
pub use versions::Version;

use crate::{domain::RegressionCase, engine::Setup, store::Store};

/// Told how far the work has come.
pub type Observer<'a> = &'a (dyn Fn(Progress) + Sync);

#[derive(Clone)]
pub struct Learner {
    setup: Setup,
    store: Store,
}

impl Learner {
    pub fn open(setup: &Setup) -> Result<Self> {
        // A run is replayed as it was, whatever flags this process was started with.
        let (config, data_dir) = (setup.config.clone(), setup.data_dir.clone());
        Ok(Self {
            store: setup.open_store()?,
            setup: Setup { config, data_dir, ..Setup::default() },
        })
    }

    pub fn cases(&self) -> Result<Vec<RegressionCase>> {
        self.store.cases()
    }
}
