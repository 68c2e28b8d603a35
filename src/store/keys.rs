//! The install's keys, each in a file beside the database and never in it.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};

use super::Store;
use crate::mask::Key;

impl Store {
    /// The key for this purpose, made on first use.
    pub fn key(&self, purpose: &str) -> Result<Key> {
        let file = self.folder.join(format!("{purpose}.key"));
        let read = || -> Result<Key> {
            if !file.exists() {
                let mut fresh = tempfile::NamedTempFile::new_in(&self.folder)?;
                fresh.write_all(hex::encode(Key::random()?.0).as_bytes())?;
                fresh.as_file().sync_all()?;
                // If another process got there first, its key stands.
                if let Err(lost) = fresh.persist_noclobber(&file)
                    && lost.error.kind() != ErrorKind::AlreadyExists
                {
                    return Err(lost.error.into());
                }
            }
            let mut key = Key::default();
            hex::decode_to_slice(std::fs::read_to_string(&file)?.trim(), &mut key.0)?;
            Ok(key)
        };
        read().with_context(|| format!("cannot use the key {}", file.display()))
    }
}
