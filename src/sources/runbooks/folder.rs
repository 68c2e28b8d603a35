//! Markdown files, in a folder or inside the binary.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::SystemTime,
};

use async_trait::async_trait;
use include_dir::{Dir, include_dir};
use serde::Deserialize;

use super::{MAX_PAGE_BYTES, Wanted, library::Library, off_thread, page::Page};
use crate::{
    config::read_text,
    domain::{Capability, Failure, Request},
    sources::{Backend, Kind, Reading},
};

pub(super) const KIND: Kind = ("runbooks", |config, _| {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Settings {
        path: PathBuf,
    }
    Ok(Folder::at(config.settings.resolve(config.settings.parse::<Settings>()?.path)))
});

static BUNDLED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/runbooks");
/// Ends the walk of a home folder named by mistake, or of a loop of links.
const MAX_ENTRIES: usize = 100_000;
const MAX_TOTAL_BYTES: u64 = 64 << 20;

#[derive(Clone)]
pub struct Folder {
    /// None for the bundled runbooks.
    path: Option<PathBuf>,
    shelf: Arc<Mutex<Option<Shelf>>>,
}

/// The library, until a file changes.
struct Shelf {
    listing: Listing,
    library: Library,
    unread: Vec<String>,
}

#[derive(Default, PartialEq)]
struct Listing {
    files: Vec<(PathBuf, u64, Option<SystemTime>)>,
    gaps: Vec<String>,
}

impl Folder {
    pub fn at(path: PathBuf) -> Arc<dyn Backend> {
        Arc::new(Self { path: Some(path), shelf: Arc::default() })
    }

    pub fn bundled() -> Arc<dyn Backend> {
        Arc::new(Self { path: None, shelf: Arc::default() })
    }

    fn list(&self) -> Result<Listing, Failure> {
        let mut listing = Listing::default();
        let Some(root) = &self.path else { return Ok(listing) };
        let (mut pending, mut visited, mut bytes) = (vec![root.clone()], 0, 0);
        while let Some(path) = pending.pop() {
            visited += 1;
            if visited > MAX_ENTRIES || bytes > MAX_TOTAL_BYTES {
                return Err(Failure::unavailable(format!(
                    "{} is past the limit of {MAX_ENTRIES} files or 64 MiB of Markdown; name the \
                     folder that holds the runbooks",
                    root.display()
                )));
            }
            let visit = path.metadata().and_then(|about| {
                if about.is_dir() {
                    let children = path.read_dir()?.filter_map(|entry| Some(entry.ok()?.path()));
                    pending.extend(children.filter(|child| !is_skipped(child)));
                } else if about.is_file() && is_markdown(&path) {
                    bytes += about.len().min(MAX_PAGE_BYTES as u64);
                    listing.files.push((path.clone(), about.len(), about.modified().ok()));
                }
                Ok(())
            });
            match visit.map_err(|error| format!("cannot read {}: {error}", path.display())) {
                Err(reason) if path == *root => return Err(Failure::unavailable(reason)),
                Err(reason) => listing.gaps.push(reason),
                Ok(()) => {}
            }
        }
        listing.files.sort();
        Ok(listing)
    }

    fn load(&self, listing: Listing) -> Shelf {
        let (mut pages, mut unread) = (Vec::new(), listing.gaps.clone());
        for file in BUNDLED.files().filter(|_| self.path.is_none()) {
            let path = Path::new("runbooks").join(file.path());
            pages.extend(parse(file.contents_utf8().unwrap_or_default(), &path));
        }
        for (path, ..) in &listing.files {
            match read_text(path, MAX_PAGE_BYTES as u64) {
                Ok(text) => pages.extend(parse(&text, path)),
                Err(error) => unread.push(format!("{error:#}")),
            }
        }
        unread.truncate(3);
        Shelf { listing, library: Library::new(pages), unread }
    }

    /// Loads the library first, if a file has changed.
    async fn with_shelf<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Shelf) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let folder = self.clone();
        off_thread(move || {
            let listing = folder.list()?;
            let mut shelf = folder.shelf.lock().unwrap_or_else(PoisonError::into_inner);
            shelf.take_if(|shelf| shelf.listing != listing);
            Ok(read(shelf.get_or_insert_with(|| folder.load(listing))))
        })
        .await?
    }
}

fn is_skipped(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.') || name == "node_modules" || (path.is_symlink() && !is_markdown(path))
}

fn is_markdown(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["md", "markdown", "mdx"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn parse(markdown: &str, path: &Path) -> Vec<Page> {
    let stem = path.file_stem().unwrap_or_default();
    let is_index = ["readme", "index", "_index"].iter().any(|it| stem.eq_ignore_ascii_case(it));
    let name = path.parent().and_then(Path::file_name).filter(|_| is_index).unwrap_or(stem);
    Page::parse(markdown, &name.to_string_lossy(), &path.display().to_string())
}

#[async_trait]
impl Backend for Folder {
    fn capabilities(&self) -> Vec<Capability> {
        vec![Capability::Runbooks]
    }

    async fn probe(&self) -> Result<String, Failure> {
        let folder = self.clone();
        let listing = off_thread(move || folder.list()).await??;
        Ok(match self.path {
            Some(_) => format!("{} Markdown files", listing.files.len()),
            None => "the bundled runbooks".to_owned(),
        })
    }

    async fn shortcomings(&self) -> Vec<String> {
        let problems = self.with_shelf(|shelf| {
            let empty = "it holds no runbook; check that `path` leads to files that end in .md";
            let empty = shelf.library.is_empty().then(|| empty.to_owned());
            shelf.unread.iter().cloned().chain(empty).collect()
        });
        problems.await.unwrap_or_else(|failure| vec![failure.reason])
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        let wanted = Wanted::try_from(&request.query)?;
        self.with_shelf(move |shelf| {
            let mut reading = shelf.library.find(&wanted);
            reading.gaps.extend_from_slice(&shelf.unread);
            reading
        })
        .await
    }
}
