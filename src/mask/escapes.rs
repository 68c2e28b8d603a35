//! Decodes one layer of escaping, so that a rule needs no variant for JSON inside JSON, URLs,
//! HTML or CSV.

use std::{ops::Range, sync::LazyLock};

use memchr::memmem::Finder;

const ENTITIES: [(&str, u8); 8] = [
    ("&quot;", b'"'),
    ("&#34;", b'"'),
    ("&apos;", b'\''),
    ("&#39;", b'\''),
    ("&#x27;", b'\''),
    ("&amp;", b'&'),
    ("&lt;", b'<'),
    ("&gt;", b'>'),
];

pub(super) struct DecodedText {
    pub text: String,
    /// The offset after each escape sequence, in the decoded text and in the source.
    offsets: Vec<(usize, usize)>,
}

impl DecodedText {
    /// Returns `None` if `source` has no escape sequence for an ASCII character.
    pub fn decode(source: &str) -> Option<Self> {
        static DOUBLED_QUOTE: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"\"\""));
        let bytes = source.as_bytes();
        // Outside CSV, `""` is an empty string. In CSV it ends a key or a value.
        let is_csv = DOUBLED_QUOTE.find_iter(bytes).any(|index| {
            bytes[..index].last().is_some_and(u8::is_ascii_alphanumeric)
                && matches!(bytes.get(index + 2), Some(b':' | b','))
        });
        let (mut text, mut offsets, mut copied_end) = (String::new(), Vec::new(), 0);
        let mut indexes: Vec<_> = memchr::memchr3_iter(b'\\', b'%', b'&', bytes).collect();
        if is_csv {
            indexes.extend(memchr::memchr_iter(b'"', bytes));
            indexes.sort_unstable();
        }
        for index in indexes {
            if index >= copied_end
                && let Some((decoded, length)) = decode_escape(&source[index..])
            {
                text.push_str(&source[copied_end..index]);
                text.push(decoded.into());
                copied_end = index + length;
                offsets.push((text.len(), copied_end));
            }
        }
        (!offsets.is_empty()).then(|| Self { text: text + &source[copied_end..], offsets })
    }

    pub fn to_source_range(&self, range: &Range<usize>) -> Range<usize> {
        let to_source = |offset: usize| {
            let count = self.offsets.partition_point(|(decoded, _)| *decoded <= offset);
            let (decoded, source) = self.offsets[..count].last().unwrap_or(&(0, 0));
            source + (offset - decoded)
        };
        to_source(range.start)..to_source(range.end)
    }
}

/// Returns the character that `text` starts with an escape sequence for, and the sequence's length.
fn decode_escape(text: &str) -> Option<(u8, usize)> {
    let decode_hex = |digits: Range<usize>| {
        let byte = u8::from_str_radix(text.get(digits.clone())?, 16).ok()?;
        byte.is_ascii().then_some((byte, digits.end))
    };
    match text.as_bytes() {
        [b'%', ..] => decode_hex(1..3),
        [b'\\', b'x', ..] => decode_hex(2..4),
        [b'\\', b'u', ..] => decode_hex(2..6),
        [b'\\', b'n' | b'r', ..] => Some((b'\n', 2)),
        [b'\\', b't', ..] => Some((b'\t', 2)),
        [b'\\', escaped @ (b'"' | b'\'' | b'\\' | b'/'), ..] | [b'"', escaped @ b'"', ..] => {
            Some((*escaped, 2))
        }
        _ => ENTITIES
            .into_iter()
            .find_map(|(entity, byte)| text.starts_with(entity).then_some((byte, entity.len()))),
    }
}
