//! The files that a path, a folder or a glob stands for.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

const DEEPEST_FOLDER: usize = 8;
/// Binary files that live beside the logs in `/var/log`.
const NOT_LOGS: [&str; 5] = ["wtmp", "btmp", "lastlog", "faillog", "tallylog"];

#[derive(Default)]
pub(super) struct Found {
    /// By real path, so that a file and a link to it are read once.
    pub files: BTreeMap<PathBuf, PathBuf>,
    pub problems: Vec<String>,
    folders: BTreeSet<PathBuf>,
    max_file_count: usize,
}

/// Stops once it has more than `max_file_count` files.
pub(super) fn find(paths: &[PathBuf], with_rotated: bool, max_file_count: usize) -> Found {
    let mut found = Found { max_file_count, ..Found::default() };
    for path in paths {
        let pattern = path.to_string_lossy();
        if path.exists() || !pattern.contains(['*', '?', '[']) {
            found.add(path, 0);
            continue;
        }
        match found.add_matches(path) {
            Err(error) => {
                found.problems.push(format!("{pattern} is not a valid glob: {}", error.msg))
            }
            Ok(false) => found.problems.push(format!("no file matches {pattern}")),
            Ok(true) => {}
        }
    }
    if with_rotated {
        let current: Vec<_> = found.files.values().cloned().collect();
        found.add_rotated(&current);
    }
    found
}

impl Found {
    fn is_full(&self) -> bool {
        self.files.len() > self.max_file_count
    }

    /// Returns whether `pattern` matches anything. Its last component is matched while the
    /// directory is read, because `glob` would list and sort the whole directory first.
    fn add_matches(&mut self, pattern: &Path) -> Result<bool, glob::PatternError> {
        let name = pattern.file_name().unwrap_or_default().to_string_lossy();
        let name_pattern = glob::Pattern::new(&name)?;
        let parent = pattern.parent().filter(|parent| !parent.is_empty()).unwrap_or(Path::new("."));
        let mut has_match = false;
        // A trailing `**` matches only subdirectories, not the directory itself.
        let base = parent.parent().filter(|_| parent.ends_with("**")).map(|base| base.join("."));
        let bases = base.map(|base| glob::glob(&base.to_string_lossy())).transpose()?;
        for directory in bases.into_iter().flatten().chain(glob::glob(&parent.to_string_lossy())?) {
            let entries = match directory
                .map(|directory| directory.read_dir().map_err(|error| (directory, error)))
            {
                Ok(Ok(entries)) => entries,
                Ok(Err((_, error))) if error.kind() == ErrorKind::NotADirectory => continue,
                Ok(Err((directory, error))) => {
                    self.problems.push(format!("cannot read {}: {error}", directory.display()));
                    continue;
                }
                Err(error) => {
                    self.problems.push(error.to_string());
                    continue;
                }
            };
            for entry in entries.flatten() {
                if name_pattern.matches(&entry.file_name().to_string_lossy()) {
                    has_match = true;
                    self.add(&entry.path(), 1);
                }
                if self.is_full() {
                    return Ok(true);
                }
            }
        }
        Ok(has_match)
    }

    fn add(&mut self, path: &Path, depth: usize) {
        if let Err(error) = self.try_add(path, depth) {
            self.problems.push(format!("cannot read {}: {error}", path.display()));
        }
    }

    fn try_add(&mut self, path: &Path, depth: usize) -> std::io::Result<()> {
        if self.is_full() {
            return Ok(());
        }
        let (kind, real) = (path.metadata()?.file_type(), path.canonicalize()?);
        if kind.is_file() {
            // Directories are read in no fixed order, so the smallest of a file's paths is kept.
            let kept = self.files.entry(real).or_insert_with(|| path.to_owned());
            if path < *kept {
                path.clone_into(kept);
            }
        } else if !kind.is_dir() && depth == 0 {
            return Err(std::io::Error::other(
                "it is a pipe or a device; save its output to a file",
            ));
        } else if kind.is_dir() && depth > DEEPEST_FOLDER {
            return Err(std::io::Error::other("it is too deep in folders; name it in `path`"));
        } else if kind.is_dir() && self.folders.insert(real) {
            for entry in path.read_dir()? {
                if self.is_full() {
                    break;
                }
                let entry = entry?.path();
                let name = entry.file_name().unwrap_or_default().to_string_lossy();
                let stem = name.split('.').next().unwrap_or_default();
                if !stem.is_empty() && !NOT_LOGS.contains(&stem) {
                    self.add(&entry, depth + 1);
                }
            }
        }
        Ok(())
    }

    /// `app.log` also stands for `app.log.1`, `app.log-20060102.gz` and `app-2006-01-02.0.log`.
    fn add_rotated(&mut self, files: &[PathBuf]) {
        static ROTATION: LazyLock<Regex> = LazyLock::new(|| {
            let dated =
                r"[-_.][0-9]{4}-?[0-9]{2}-?[0-9]{2}[-_.T0-9]*(?<type>\.(?:log|txt|out|jsonl?))";
            let pattern = format!(r"(?i-u)(?:{dated}|[-.][-_.0-9]+)?(?:\.(?:gz|zst|xz|bz2|zip))?$");
            Regex::new(&pattern).expect("a valid pattern")
        });
        let named: BTreeSet<_> =
            files.iter().filter_map(|file| std::path::absolute(file).ok()).collect();
        let folders: BTreeSet<_> = named.iter().filter_map(|file| file.parent()).collect();
        for entry in folders.into_iter().flat_map(listing).flatten() {
            let name = entry.to_string_lossy();
            let current = ROTATION.replace(&name, "$type");
            // A packed copy of the very file is no rotation, and would be counted twice.
            let is_copy = name.strip_prefix(&*current).is_some_and(|added| {
                added.trim_start_matches('.').starts_with(char::is_alphabetic)
            });
            if !is_copy && named.contains(Path::new(&*current)) {
                self.add(&entry, 1);
            }
        }
    }
}

fn listing(folder: &Path) -> std::io::Result<BTreeSet<PathBuf>> {
    folder.read_dir()?.map(|entry| Ok(entry?.path())).collect()
}
