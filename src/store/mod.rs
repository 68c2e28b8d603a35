//! What outlives the process: one SQLite file and the install's keys, in a private folder.

mod audit;
mod events;
mod keys;
mod memories;
pub mod profiles;
mod proposals;
mod recorder;
mod schema;

use std::{
    fs::{DirBuilder, OpenOptions},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result};
use rusqlite::Connection;

pub use audit::AuditRow;
pub use events::{Summary, new_investigation_id};
pub use memories::MemoryKey;
pub use proposals::{DecisionRow, ProposalRow, ProposalState};
pub use recorder::Recorder;

const BUSY_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Store {
    folder: PathBuf,
    connection: Arc<Mutex<Connection>>,
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        let file = folder.join("sentinel.db");
        let open = || -> Result<Connection> {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            // SQLite gives its side files the mode of this one. An existing file is left unopened:
            // closing any descriptor of it would drop the locks of this process's connections.
            if !file.exists() {
                private_file().create(true).open(&file)?;
            }
            let mut connection = Connection::open(&file)?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            schema::prepare(&mut connection)?;
            Ok(connection)
        };
        let connection = open().with_context(|| format!("cannot open {}", file.display()))?;
        Ok(Self { folder: folder.to_owned(), connection: Arc::new(Mutex::new(connection)) })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn connection(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Options for writing a file that only its owner can read.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).mode(0o600);
    options
}
