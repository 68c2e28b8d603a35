//! Finds where a value starts and ends: quoted, wrapped in a constructor, or bare.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::{rules::compile_pattern, values::is_random};

/// A bare value is judged by this many bytes, so that a text full of keys takes linear time.
const MAX_JUDGED_LENGTH: usize = 160;

pub(super) struct Value {
    pub range: Range<usize>,
    pub is_quoted: bool,
}

impl Value {
    /// Returns the whole value's range, which `range` may be only the start of.
    pub fn get_full_range(&self, text: &str) -> Range<usize> {
        let Range { start, end } = self.range;
        let is_whole = self.is_quoted || self.range.len() < MAX_JUDGED_LENGTH / 2;
        start..if is_whole { end } else { end.max(start + measure_bare(text, start)) }
    }
}

/// Reads the value at byte `start` of `text`, without its quotes.
pub(super) fn read_value(text: &str, start: usize) -> Option<Value> {
    // `Some("x")`, `["x"]`, `b'x'`, Erlang's `<<"x">>`, PHP's `string(1) "x"`, `Optional[x]`.
    static WRAPPER: LazyLock<Regex> = LazyLock::new(|| {
        compile_pattern(
            r#"^(?:(?:(?:\[\])?[A-Za-z.]{0,24}[(\[{] ?){1,3}[bu]?|<<|[buN]|string\(\d+\) )["']|^(?:Some\(|Optional\[|\[)"#,
        )
    });
    let rest = &text[start..];
    let opening = WRAPPER.find(rest.as_bytes()).map_or(0, |wrapper| wrapper.end());
    let start = start + rest[..opening].trim_end_matches(['"', '\'']).len();
    let rest = &text[start..];
    let value = match rest.bytes().next()? {
        quote @ (b'"' | b'\'' | b'`') => {
            let content = &rest[1..1 + measure_quoted(&rest[1..], quote)];
            // In `"enter a password: ", "x"` the quote closes the enclosing string.
            let is_closing = content.starts_with(' ')
                || content.trim_matches([',', ':', ' ', ')', ']', '}']).is_empty();
            let length = if is_closing { 0 } else { content.len() };
            Value { range: start + 1..start + 1 + length, is_quoted: true }
        }
        _ => {
            let head = &text[..text.floor_char_boundary(start + MAX_JUDGED_LENGTH)];
            Value { range: start..start + measure_bare(head, start), is_quoted: false }
        }
    };
    (!value.range.is_empty()).then_some(value)
}

/// Returns the length of `content` up to its unescaped `quote` or the end of the line.
fn measure_quoted(content: &str, quote: u8) -> usize {
    let (bytes, mut index) = (content.as_bytes(), 0);
    while let Some(&byte) = bytes.get(index) {
        let next = bytes.get(index + 1);
        match byte {
            b'\n' => break,
            b'\\' if next.is_some_and(|next| [quote, b'\\'].contains(next)) => index += 2,
            // SQL doubles a quote inside a string.
            b'\'' if quote == b'\'' && index > 0 && next == Some(&quote) => index += 2,
            _ if byte == quote => break,
            _ => index += 1,
        }
    }
    index
}

/// Punctuation belongs to a bare value, unless it starts the next pair or ends an enclosing one.
fn measure_bare(text: &str, start: usize) -> usize {
    let rest = &text[start..];
    let bytes = rest.as_bytes();
    // An escaped quote opens a value that is read from the decoded text.
    let is_escaped = ["\\\"", "\\'", "\\\\", "\\x2", "\\u00", "%22", "%27", "&quot;", "&#"]
        .iter()
        .any(|escape| rest.starts_with(escape));
    if is_escaped {
        return 0;
    }
    let is_delimiter =
        |index: usize| bytes.get(index).is_none_or(|byte| b" \t\n,;:)]}>\\\"'".contains(byte));
    let is_end = |index: usize| match bytes[index] {
        b' ' | b'\t' | b'\n' => true,
        b'"' | b'\'' | b'`' => is_delimiter(index + 1),
        b'\\' => match bytes.get(index + 1) {
            Some(b'"' | b'\\') => is_delimiter(index + 2),
            Some(b'n' | b'r' | b't') => {
                text.as_bytes()[start.saturating_sub(4096)..start].contains(&b'"')
            }
            _ => rest[index..].starts_with("\\u0026"),
        },
        b'&' | b';' | b',' | b'|' => starts_pair(&rest[index + 1..]),
        b'<' => bytes.get(index + 1) == Some(&b'/'),
        _ => false,
    };
    let mut value = &rest[..(0..bytes.len()).find(|&index| is_end(index)).unwrap_or(bytes.len())];
    // The bound keeps a long run of brackets from costing quadratic time.
    for _ in 0..16 {
        let opening = match value.chars().next_back() {
            Some(',' | ';') => None,
            Some(')') => Some('('),
            Some(']') => Some('['),
            Some('}') => Some('{'),
            Some('>') => Some('<'),
            _ => break,
        };
        if opening.is_some_and(|opening| value.contains(opening)) {
            break;
        }
        value = &value[..value.len() - 1];
    }
    value.len()
}

/// Whether `text` starts with `name=`, `name:`, `User Id=` or a quoted key.
fn starts_pair(text: &str) -> bool {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        compile_pattern(
            r#"^(?:amp;)?(?:[A-Za-z_][\w.\[\]%-]{0,40}(?: [A-Z][A-Za-z]{1,16}){0,2}=|[A-Za-z_]{3,40}:|\{?["'][\w.-]{1,40}["'])"#,
        )
    });
    KEY.find(text.as_bytes()).is_some_and(|key| !is_random(&text[..key.end()]))
}
