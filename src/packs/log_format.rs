//! `[[log_format]]` tables: line layouts that the general parser cannot infer.

use std::{
    collections::BTreeMap,
    sync::{LazyLock, OnceLock},
};

use anyhow::{Context, ensure};
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::{Pack, get_packs};
use crate::domain::Level;

/// A keyword must occur within this many bytes of the start of a line.
const KEYWORD_RANGE_BYTES: usize = 256;
const PREFIX_BYTES: usize = 4;
const PREFIX_HASH_BITS: u32 = 14;

/// How a matching line relates to the events of its log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LineRole {
    #[default]
    Event,
    /// It starts an event, and the following lines without a timestamp belong to it.
    Header,
    /// It belongs to the event before it.
    Continuation,
    /// It is a tool's banner, not part of the log.
    Ignored,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogFormat {
    pub name: String,
    /// A matching line contains one of these. If empty, `pattern` is tried on every line.
    #[serde(default)]
    pub keywords: Vec<String>,
    /// Matched from the start of the line. Its named groups become the event's attributes.
    pattern: String,
    /// A `strftime` format, for a `time` group that is not recognised without one.
    pub time_format: Option<String>,
    /// Whether a time without a zone is in UTC, whatever the source's `timezone`.
    #[serde(default)]
    pub utc: bool,
    /// The level of a line that has neither a level nor a status.
    #[serde(default)]
    pub level: Level,
    /// Values of the `level` group that are not the usual names.
    #[serde(default)]
    pub levels: BTreeMap<String, Level>,
    #[serde(default)]
    pub role: LineRole,
    pub samples: Vec<String>,
    #[serde(skip)]
    regex: OnceLock<Result<Regex, regex::Error>>,
}

impl LogFormat {
    /// Compiles `pattern` on first use. Classes such as `\d` are ASCII, and `.` matches a newline.
    pub fn get_regex(&self) -> Result<&Regex, &regex::Error> {
        let compile = || {
            let pattern = format!("^(?:{})", self.pattern);
            RegexBuilder::new(&pattern).unicode(false).dot_matches_new_line(true).build()
        };
        self.regex.get_or_init(compile).as_ref()
    }

    pub fn validate(&self) -> anyhow::Result<()> {
        let name = &self.name;
        let regex = (self.get_regex().map_err(Clone::clone))
            .with_context(|| format!("log_format `{name}`: invalid `pattern`"))?;
        ensure!(!self.samples.is_empty(), "log_format `{name}`: `samples` is empty");
        if let Some(format) = &self.time_format {
            (chrono::format::StrftimeItems::new(format).parse()).with_context(|| {
                format!("log_format `{name}`: invalid `time_format` `{format}`")
            })?;
        }
        for sample in &self.samples {
            let start = &sample[..sample.floor_char_boundary(KEYWORD_RANGE_BYTES)];
            ensure!(
                self.keywords.is_empty() || self.keywords.iter().any(|word| start.contains(word)),
                "log_format `{name}`: no keyword is in the first {KEYWORD_RANGE_BYTES} bytes of sample `{sample}`"
            );
            ensure!(
                regex.is_match(sample.as_bytes()),
                "log_format `{name}`: `pattern` does not match sample `{sample}`"
            );
        }
        Ok(())
    }
}

/// Selects formats by keyword, so that a line is tried against few patterns, usually none.
/// A table of four-byte prefixes is several times faster here than Aho-Corasick, whose SIMD
/// search does not handle this many keywords.
pub struct FormatIndex {
    /// In order of precedence.
    pub formats: Vec<&'static LogFormat>,
    /// Whether a user's pack defines a format.
    pub has_user_formats: bool,
    /// Indexed by [`hash_prefix`]: whether a keyword starts with those bytes.
    has_prefix: Box<[bool; 1 << PREFIX_HASH_BITS]>,
    /// Each keyword's prefix hash, the keyword and its format's index, sorted.
    keywords: Vec<(usize, &'static str, usize)>,
    /// The formats that have no keyword, or one shorter than a prefix.
    unindexed: Vec<usize>,
}

pub fn get_format_index() -> &'static FormatIndex {
    static INDEX: LazyLock<FormatIndex> = LazyLock::new(|| FormatIndex::new(get_packs()));
    &INDEX
}

fn hash_prefix(prefix: &[u8; PREFIX_BYTES]) -> usize {
    (u32::from_le_bytes(*prefix).wrapping_mul(0x9e37_79b1) >> (32 - PREFIX_HASH_BITS)) as usize
}

impl FormatIndex {
    fn new(packs: &'static [Pack]) -> Self {
        let formats = Vec::from_iter(packs.iter().flat_map(|pack| &pack.log_format));
        let has_user_formats =
            packs.iter().any(|pack| pack.path.is_some() && !pack.log_format.is_empty());
        let mut has_prefix = Box::new([false; 1 << PREFIX_HASH_BITS]);
        let (mut keywords, mut unindexed) = (Vec::new(), Vec::new());
        for (index, format) in formats.iter().copied().enumerate() {
            unindexed.extend(format.keywords.is_empty().then_some(index));
            for keyword in &format.keywords {
                match keyword.as_bytes().first_chunk().map(hash_prefix) {
                    Some(hash) => keywords.push((hash, keyword.as_str(), index)),
                    None => unindexed.push(index),
                }
            }
        }
        keywords.sort_unstable();
        keywords.iter().for_each(|(hash, ..)| has_prefix[*hash] = true);
        Self { formats, has_user_formats, has_prefix, keywords, unindexed }
    }

    /// Fills `indexes` with those of the formats that can match `line`, in ascending order.
    pub fn find_candidates(&self, line: &str, indexes: &mut Vec<usize>) {
        indexes.clone_from(&self.unindexed);
        let bytes = &line.as_bytes()[..line.len().min(KEYWORD_RANGE_BYTES)];
        for (offset, prefix) in bytes.array_windows().enumerate() {
            if self.has_prefix[hash_prefix(prefix)] {
                self.add_matches(hash_prefix(prefix), &bytes[offset..], indexes);
            }
        }
        if indexes.len() > 1 {
            indexes.sort_unstable();
            indexes.dedup();
        }
    }

    #[cold]
    fn add_matches(&self, hash: usize, text: &[u8], indexes: &mut Vec<usize>) {
        let start = self.keywords.partition_point(|(other, ..)| *other < hash);
        let keywords = self.keywords[start..].iter().take_while(|(other, ..)| *other == hash);
        let matches = keywords.filter(|(_, keyword, _)| text.starts_with(keyword.as_bytes()));
        indexes.extend(matches.map(|(.., index)| index));
    }
}
