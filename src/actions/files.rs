//! What the gate keeps outside the database, where no SQL can reach it.

use std::{
    fs::{DirBuilder, File, TryLockError},
    io::ErrorKind,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use crate::{
    domain::{AgentName, ProposalId},
    store::private_file,
};

const LOCK_WAIT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone)]
pub struct Files(pub PathBuf);

/// Proof that no other process is deciding, counting or writing the audit log.
pub struct Lock {
    _file: File,
}

impl Files {
    pub fn lock(&self) -> Result<Lock> {
        let file = private_file().create(true).open(self.0.join("gate.lock"))?;
        let deadline = Instant::now() + LOCK_WAIT;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Lock { _file: file }),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(5))
                }
                Err(error) => bail!("cannot lock the gate: {error}"),
            }
        }
    }

    /// Claims the one run of a proposal. Returns false if it was ever claimed before.
    pub fn claim_run(&self, id: &ProposalId) -> Result<bool> {
        self.mark(&self.marker("ran", Some(id.as_str())))
    }

    pub fn has_run(&self, id: &ProposalId) -> bool {
        self.marker("ran", Some(id.as_str())).exists()
    }

    /// With no agent, every agent.
    pub fn revoke(&self, agent: Option<&AgentName>) -> Result<()> {
        self.mark(&self.marker("revoked", agent.map(AgentName::as_str))).map(drop)
    }

    /// Returns whether that very revocation was in force.
    pub fn lift(&self, agent: Option<&AgentName>) -> Result<bool> {
        match std::fs::remove_file(self.marker("revoked", agent.map(AgentName::as_str))) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => Ok(removed.map(|()| true)?),
        }
    }

    pub fn is_revoked(&self, agent: &AgentName) -> Result<bool> {
        Ok(self.marker("revoked", None).try_exists()?
            || self.marker("revoked", Some(agent.as_str())).try_exists()?)
    }

    /// Names are hashed, so that none can be a path.
    fn marker(&self, folder: &str, name: Option<&str>) -> PathBuf {
        self.0
            .join(folder)
            .join(name.map_or("all".to_owned(), |name| hex::encode(Sha256::digest(name))))
    }

    fn mark(&self, marker: &Path) -> Result<bool> {
        let folder = marker.parent().unwrap_or(&self.0);
        let create = || {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            private_file().create_new(true).open(marker)?.sync_all()?;
            File::open(folder)?.sync_all()
        };
        match create() {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && marker.exists() => Ok(false),
            created => created
                .map(|()| true)
                .with_context(|| format!("cannot write to {}", folder.display())),
        }
    }
}
