//! An investigation in forms that leave the program.

pub mod capture;
pub mod handoff;
pub mod postmortem;
pub mod prose;
pub mod status;

use std::{io::Write, path::Path};

use anyhow::{Context, Result, ensure};

/// Writes the whole file or none of it, and replaces an existing one only if told to.
pub fn write_file(file: &Path, content: &[u8], replace: bool) -> Result<()> {
    ensure!(file.is_file() || !file.exists(), "{} is not a regular file", file.display());
    ensure!(
        replace || !file.exists(),
        "{} exists; choose another name, or replace it with --force",
        file.display()
    );
    let write = || -> Result<()> {
        // A link stays a link.
        let file = if file.exists() { file.canonicalize() } else { std::path::absolute(file) }?;
        let mut fresh = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
        fresh.write_all(content)?;
        if replace {
            fresh.persist(file)?
        } else {
            fresh.persist_noclobber(file)?
        };
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}
