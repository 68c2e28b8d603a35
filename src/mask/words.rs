//! Word lists, and the splitting of identifiers into words.

use std::sync::OnceLock;

use foldhash::HashSet;

const MAX_WORD_LENGTH: usize = 32;

/// Lower-case words, separated by white space.
pub(super) struct WordSet {
    source: &'static str,
    words: OnceLock<HashSet<&'static [u8]>>,
}

impl WordSet {
    pub const fn new(source: &'static str) -> Self {
        Self { source, words: OnceLock::new() }
    }

    /// Ignores ASCII case.
    pub fn contains(&self, word: &str) -> bool {
        let mut buffer = [0; MAX_WORD_LENGTH];
        let Some(lower_case) = buffer.get_mut(..word.len()) else { return false };
        lower_case.copy_from_slice(word.as_bytes());
        lower_case.make_ascii_lowercase();
        let parse_words = || self.source.split_ascii_whitespace().map(str::as_bytes).collect();
        self.words.get_or_init(parse_words).contains(&*lower_case)
    }
}

/// Splits `dbAPIKey_v2` into `db`, `API`, `Key` and `v`. Digits and punctuation are dropped.
pub(super) fn split_words(identifier: &str) -> impl Iterator<Item = &str> {
    let mut rest = identifier;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        let upper_count = rest.bytes().take_while(u8::is_ascii_uppercase).count();
        let lower_count = rest[upper_count..].bytes().take_while(u8::is_ascii_lowercase).count();
        let is_acronym = upper_count > 1 && lower_count > 1;
        let word;
        (word, rest) =
            rest.split_at(if is_acronym { upper_count - 1 } else { upper_count + lower_count });
        (!word.is_empty()).then_some(word)
    })
}

pub(super) fn has_suffix(text: &str, suffix: &str) -> bool {
    let start = text.len().checked_sub(suffix.len());
    start.is_some_and(|start| text.as_bytes()[start..].eq_ignore_ascii_case(suffix.as_bytes()))
}
