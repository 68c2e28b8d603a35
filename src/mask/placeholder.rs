//! The `«kind:digest»` text that replaces a secret.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use regex::Regex;
use serde::Deserialize;

const OPEN: char = '«';
const CLOSE: char = '»';
const DIGEST_LENGTH: usize = 8;
pub const BLANK: &str = "«»";

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum SecretKind {
    #[default]
    Secret,
    /// Matched by a pattern in the `[mask]` table.
    Masked,
    PrivateKey,
    Jwt,
    Card,
    Email,
}

/// Indexed by [`SecretKind`].
const KIND_NAMES: [&str; 6] = ["secret", "masked", "private-key", "jwt", "card", "email"];

pub(super) fn format_placeholder(kind: SecretKind, digest: &str) -> String {
    format!("{OPEN}{}:{}{CLOSE}", KIND_NAMES[kind as usize], &digest[..DIGEST_LENGTH])
}

/// Replaces each placeholder with [`BLANK`], so that a wildcard cannot match its letters.
pub fn blanked(masked: &str) -> Cow<'_, str> {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!("{OPEN}(?:{}):[0-9a-f]+{CLOSE}", KIND_NAMES.join("|")))
            .expect("a valid pattern")
    });
    PLACEHOLDER.replace_all(masked, BLANK)
}

pub fn is_placeholder_in(text: &str) -> bool {
    find_placeholders(text).next().is_some()
}

/// Returns the byte range of each placeholder. Many languages quote with the same marks, so a kind
/// is required. The digest may be truncated, or be a search's wildcard.
pub(super) fn find_placeholders(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(OPEN).filter_map(|(start, mark)| {
        let inner = &text[start + mark.len()..];
        let rest = KIND_NAMES.into_iter().find_map(|kind| inner.strip_prefix(kind))?;
        let digest = if rest.is_empty() { rest } else { rest.strip_prefix([':', '*'])? };
        let digit_count =
            digest.bytes().take(DIGEST_LENGTH).take_while(u8::is_ascii_hexdigit).count();
        Some(start..text.len() - digest[digit_count..].trim_prefix(CLOSE).len())
    })
}
