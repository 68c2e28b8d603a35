//! One log to read, and what its name says about it.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use bytes::Bytes;
use chrono::TimeDelta;
use flate2::bufread::MultiGzDecoder;
use regex::Regex;

use super::{blocks::Blocks, containers::unwrap_container, events::line_text};
use crate::{
    analysis::naming::workload,
    config::decoded,
    domain::{Labels, Timestamp},
};

/// What rotation and compression add to a name: `.log.1.gz`, `-20060102`, `.2006-01-02.0.log`.
static SUFFIXES: LazyLock<Regex> = LazyLock::new(|| {
    let suffix = r"\.(?:gz|log|txt|csv|tsv|out|err|old|jsonl?|ndjson|[0-9]+)|[-_.][0-9]{4}-?[0-9]{2}-?[0-9]{2}[-_T0-9]*";
    Regex::new(&format!("(?i-u:{suffix})+$")).expect("a valid pattern")
});

#[derive(Debug, Clone)]
pub struct LogInput {
    pub(super) name: String,
    /// For the lines that name none.
    pub(super) service: String,
    /// Fields that every line has.
    pub(super) labels: Labels,
    pub(super) stamped: bool,
    /// How far the clock that stamped its lines is ahead of this machine's.
    pub(super) clock_skew: TimeDelta,
    content: Content,
}

#[derive(Debug, Clone)]
enum Content {
    File(PathBuf),
    Memory(Bytes),
    Stdin,
}

impl LogInput {
    pub fn file(path: PathBuf) -> Self {
        Self::named(&path, Content::File(path.clone()))
    }

    /// It can be read only once. `None` is standard input.
    pub fn pipe(path: Option<PathBuf>) -> Self {
        Self::named(Path::new("input"), path.map_or(Content::Stdin, Content::File))
    }

    pub fn memory(file_name: &str, bytes: impl Into<Bytes>) -> Self {
        Self::named(Path::new(file_name), Content::Memory(bytes.into()))
    }

    /// A container's output with a timestamp before each line, as Kubernetes serves it.
    pub fn stamped(service: &str, labels: Labels, bytes: impl Into<Bytes>) -> Self {
        let (name, content) = (service.to_owned(), Content::Memory(bytes.into()));
        Self {
            service: name.clone(),
            name,
            labels,
            stamped: true,
            clock_skew: TimeDelta::zero(),
            content,
        }
    }

    fn named(path: &Path, content: Content) -> Self {
        let mut name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let stem = SUFFIXES.replace(&name, "");
        let mut service = if stem.is_empty() { name.clone() } else { stem.into_owned() };
        let mut labels = Labels::new();
        if let Some([namespace, pod, container]) = kubelet_names(path, &service) {
            let names = [("namespace", namespace), ("pod", pod), ("container", container)];
            labels = names.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
            service = workload(pod).to_owned();
        } else if let Some(program) = strip_stream_suffix(&service) {
            service = program.to_owned();
        } else if let Some(directory) =
            find_program_directory(path).filter(|_| is_generic(&service))
        {
            (name, service) = (format!("{directory}/{name}"), directory.to_owned());
        }
        Self { name, service, labels, stamped: false, clock_skew: TimeDelta::zero(), content }
    }

    /// A pipe can be read only once.
    pub(super) fn is_rereadable(&self) -> bool {
        match &self.content {
            Content::File(path) => path.is_file(),
            Content::Memory(_) => true,
            Content::Stdin => false,
        }
    }

    pub(super) fn modified(&self) -> Option<Timestamp> {
        match &self.content {
            Content::File(path) => Some(path.metadata().ok()?.modified().ok()?.into()),
            Content::Memory(_) | Content::Stdin => None,
        }
    }

    pub fn each_line(&self, mut take: impl FnMut(&str) -> io::Result<()>) -> io::Result<()> {
        let (mut blocks, mut block) = (Blocks::new(self.open_text()?), Vec::new());
        while blocks.next(&mut block, <[u8]>::len)? {
            block
                .split_inclusive(|byte| *byte == b'\n')
                .try_for_each(|line| take(&line_text(line)))?;
        }
        Ok(())
    }

    /// Returns its lines, which for an export container are its records.
    pub(super) fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        self.open_text().map(unwrap_container)
    }

    /// Its text as UTF-8, unpacked if it is gzip.
    pub(super) fn open_text(&self) -> io::Result<Box<dyn Read + Send>> {
        let source: Box<dyn Read + Send> = match &self.content {
            Content::File(path) => Box::new(File::open(path)?),
            Content::Memory(bytes) => Box::new(Cursor::new(bytes.clone())),
            Content::Stdin => Box::new(io::stdin()),
        };
        let mut source = BufReader::new(source);
        Ok(match source.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(decoded(MultiGzDecoder::new(source))),
            [0x28, 0xb5, 0x2f, 0xfd, ..]
            | [0xfd, b'7', b'z', b'X', ..]
            | [b'P', b'K', 3, 4, ..]
            | [b'B', b'Z', b'h', _, b'1', b'A', ..] => {
                return Err(io::Error::other("it is compressed, and not with gzip; unpack it"));
            }
            [b'L', b'P', b'K', b'S', b'H', b'H', ..] => {
                return Err(io::Error::other(
                    "it is a binary journal; export it with `journalctl -o json`",
                ));
            }
            [1..=127, 0, 1..=127, 0, 1..=127, 0, ..] | [0, 1..=127, 0, 1..=127, 0, 1..=127, ..] => {
                return Err(io::Error::other(
                    "it is UTF-16 with no byte order mark; save it as UTF-8",
                ));
            }
            _ => Box::new(decoded(source)),
        })
    }
}

/// File names that say which stream of a program they hold.
const STREAM_NAMES: [&str; 8] =
    ["access", "error", "errors", "out", "err", "stdout", "stderr", "slow"];

fn is_generic(stem: &str) -> bool {
    const GENERIC_NAMES: &str = "app application server service main output console current debug info combined default log catalina production";
    let stem = stem.trim_suffix("_log");
    let mut names = STREAM_NAMES.into_iter().chain(GENERIC_NAMES.split(' '));
    names.any(|name| name.eq_ignore_ascii_case(stem)) || stem.parse::<u32>().is_ok()
}

/// `nginx` for `nginx-access` and `nginx.error`.
fn strip_stream_suffix(stem: &str) -> Option<&str> {
    let (program, suffix) = stem.rsplit_once(['-', '_', '.'])?;
    (!program.is_empty() && STREAM_NAMES.contains(&suffix)).then_some(program)
}

/// `nginx` for `/var/log/nginx/error.log` and for `/opt/nginx/logs/error.log`.
fn find_program_directory(path: &Path) -> Option<&str> {
    let directories: Vec<_> = path.parent()?.iter().filter_map(|name| name.to_str()).collect();
    match directories[..] {
        [.., "opt" | "srv" | "local" | "www", program, "log" | "logs"] => Some(program),
        [.., "log" | "logs" | "tmp" | "Downloads" | "Desktop" | "/"]
        | [.., "home" | "Users", _] => None,
        [.., name] => Some(name).filter(|name| !name.starts_with('.')),
        [] => None,
    }
}

/// The namespace, pod and container in `pods/NAMESPACE_POD_UID/CONTAINER/0.log` or in
/// `containers/POD_NAMESPACE_CONTAINER-ID.log`.
fn kubelet_names<'a>(path: &'a Path, stem: &'a str) -> Option<[&'a str; 3]> {
    let thirds = |name: &'a str| <[&str; 3]>::try_from(name.split('_').collect::<Vec<_>>()).ok();
    if stem.parse::<u32>().is_ok() {
        let mut folders = path.iter().rev().skip(1).map(|folder| folder.to_str());
        let container = folders.next()??;
        let [namespace, pod, _] = thirds(folders.next()??)?;
        return Some([namespace, pod, container]);
    }
    let (names, _) = stem.rsplit_once('-').filter(|(_, id)| id.len() == 64)?;
    thirds(names).map(|[pod, namespace, container]| [namespace, pod, container])
}
