//! A scenario's files, on disk or inside the binary.

use std::{
    borrow::Cow,
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use flate2::bufread::MultiGzDecoder;
use include_dir::Dir;
use serde::de::DeserializeOwned;

use crate::config::decoded;

/// The most that one line, or one file that is read whole, may hold.
const MAX_BYTES: u64 = 64 << 20;
const MAX_OBJECTS: usize = 1_000_000;

#[derive(Clone, Copy)]
pub(super) enum Folder<'a> {
    Disk(&'a Path),
    Bundled(&'static Dir<'static>),
}

#[derive(Clone)]
pub(super) struct DataFile {
    pub path: PathBuf,
    pub bundled: Option<&'static [u8]>,
}

impl Folder<'_> {
    /// The files in and below one subfolder, by name.
    pub fn files(self, subfolder: &str) -> Result<Vec<DataFile>> {
        let mut files = Vec::new();
        match self {
            Self::Disk(root) if root.join(subfolder).exists() => {
                let mut pending = vec![root.join(subfolder)];
                while let Some(folder) = pending.pop() {
                    let unreadable = || format!("cannot read {}", folder.display());
                    for entry in folder.read_dir().with_context(unreadable)? {
                        let file = DataFile {
                            path: entry.with_context(unreadable)?.path(),
                            bundled: None,
                        };
                        match file.path.is_dir() {
                            _ if is_stray(&file.name()) => {}
                            true if file.path.is_symlink() => {}
                            true => pending.push(file.path),
                            false => files.extend(file.path.is_file().then_some(file)),
                        }
                    }
                }
            }
            Self::Disk(_) => {}
            Self::Bundled(root) => {
                let folder = root.get_dir(root.path().join(subfolder));
                files.extend(folder.into_iter().flat_map(Dir::files).map(DataFile::from));
            }
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    /// The file with this name, gzipped or not, if it is there.
    pub fn file(self, name: &str) -> Option<DataFile> {
        [name.to_owned(), format!("{name}.gz")].iter().find_map(|name| match self {
            Self::Disk(root) => Some(DataFile { path: root.join(name), bundled: None })
                .filter(|file| file.path.is_file()),
            Self::Bundled(root) => root.get_file(root.path().join(name)).map(DataFile::from),
        })
    }
}

/// What editors and file managers leave behind.
fn is_stray(name: &str) -> bool {
    name.starts_with('.')
        || name.ends_with('~')
        || ["Thumbs.db", "desktop.ini", "README.md"].contains(&name)
}

impl From<&'static include_dir::File<'static>> for DataFile {
    fn from(file: &'static include_dir::File<'static>) -> Self {
        Self { path: file.path().to_owned(), bundled: Some(file.contents()) }
    }
}

impl DataFile {
    fn open(&self) -> std::io::Result<impl BufRead> {
        let raw: Box<dyn BufRead> = match self.bundled {
            Some(bytes) => Box::new(bytes),
            None => Box::new(BufReader::new(File::open(&self.path)?)),
        };
        let plain: Box<dyn Read> = match self.path.extension() {
            Some(extension) if extension == "gz" => Box::new(MultiGzDecoder::new(raw)),
            _ => raw,
        };
        Ok(BufReader::with_capacity(64 << 10, decoded(plain)))
    }

    pub fn name(&self) -> Cow<'_, str> {
        self.path.file_name().unwrap_or_default().to_string_lossy()
    }

    pub fn json_lines<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.each_line(|line| {
            ensure!(items.len() < MAX_OBJECTS, "more lines than the limit of {MAX_OBJECTS}");
            items.push(serde_json::from_str(line).context("expected one JSON object a line")?);
            Ok(())
        })?;
        Ok(items)
    }

    fn unreadable(&self) -> String {
        format!("cannot read {}", self.path.display())
    }

    pub fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        let mut bytes = Vec::new();
        let read = self.open().and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        let size = read.with_context(|| self.unreadable())? as u64;
        ensure!(size <= MAX_BYTES, "{} is larger than the limit of 64 MiB", self.path.display());
        parse(&String::from_utf8_lossy(&bytes))
    }

    /// Gives each line that is not blank, trimmed. An error gets the line's place.
    pub fn each_line(&self, mut take: impl FnMut(&str) -> Result<()>) -> Result<()> {
        let mut file = self.open().with_context(|| self.unreadable())?;
        let mut line = Vec::new();
        for number in 1_u64.. {
            line.clear();
            let read = file.by_ref().take(MAX_BYTES + 1).read_until(b'\n', &mut line);
            let size = read.with_context(|| self.unreadable())? as u64;
            let place = || format!("{}:{number}", self.path.display());
            ensure!(size <= MAX_BYTES, "{}: the line is longer than the limit of 64 MiB", place());
            if size == 0 {
                break;
            }
            let text = str::from_utf8(&line)
                .map_or_else(|_| String::from_utf8_lossy(&line), Cow::Borrowed);
            let mut parts = text.split('\r').map(str::trim).filter(|part| !part.is_empty());
            parts.try_for_each(&mut take).with_context(place)?;
        }
        Ok(())
    }
}
