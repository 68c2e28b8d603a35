//! The folder of a capture while it is written.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use flate2::{Compression, write::GzEncoder};
use serde::Serialize;
use tempfile::TempDir;

/// A hidden folder beside the output, which takes its name at the end.
pub(super) struct Draft {
    folder: TempDir,
    output: PathBuf,
}

impl Draft {
    pub fn new(output: &Path) -> Result<Self> {
        let is_empty = || output.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        ensure!(
            !output.exists() || is_empty(),
            "{} exists and is not an empty folder; a capture overwrites nothing, so choose another name",
            output.display()
        );
        let begin = || {
            let output = output.canonicalize().or_else(|_| std::path::absolute(output))?;
            let parent = output.parent().unwrap_or(&output);
            fs::create_dir_all(parent)?;
            let mut builder = tempfile::Builder::new();
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            anyhow::Ok(Self { folder: builder.prefix(".capture-").tempdir_in(parent)?, output })
        };
        begin().with_context(|| format!("cannot write {}", output.display()))
    }

    /// Fills a file off the async threads, gzipped if its name says so.
    pub async fn fill(
        &self,
        name: impl AsRef<Path>,
        fill: impl FnOnce(&mut dyn Write) -> std::io::Result<()> + Send + 'static,
    ) -> Result<()> {
        let path = self.folder.path().join(&name);
        let write = move || {
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            let mut file = BufWriter::new(File::create(&path)?);
            if path.extension().is_some_and(|it| it == "gz") {
                let mut packed = BufWriter::new(GzEncoder::new(&mut file, Compression::new(3)));
                fill(&mut packed)?;
                packed.into_inner()?.finish()?;
            } else {
                fill(&mut file)?;
            }
            file.flush()
        };
        let written = tokio::task::spawn_blocking(write).await?;
        written.with_context(|| format!("cannot write {}", self.output.join(name).display()))
    }

    pub async fn write(&self, name: impl AsRef<Path>, text: String) -> Result<()> {
        self.fill(name, move |out| out.write_all(text.as_bytes())).await
    }

    pub async fn write_json_lines<T: Serialize + Send + 'static>(
        &self,
        name: impl AsRef<Path>,
        items: Vec<T>,
    ) -> Result<()> {
        self.fill(name, move |out| {
            items.iter().try_for_each(|item| writeln!(out, "{}", serde_json::to_string(item)?))
        })
        .await
    }

    /// A rename replaces no folder that has anything in it.
    pub fn keep(mut self) -> Result<()> {
        fs::rename(self.folder.path(), &self.output)
            .with_context(|| format!("cannot write {}", self.output.display()))?;
        self.folder.disable_cleanup(true);
        Ok(())
    }
}
