//! Words, strings and operators, each with its place.

use super::Comparison;
use crate::domain::clip;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("at column {column}{near}: {problem}")]
pub struct SyntaxError {
    column: usize,
    near: String,
    problem: String,
}

impl SyntaxError {
    pub(super) fn new(query: &str, offset: usize, problem: impl Into<String>) -> Self {
        let (before, after) = query.split_at_checked(offset).unwrap_or((query, ""));
        // Only a name: part of a value could be part of a secret.
        let word =
            after.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
        let near = match (after.is_empty(), word.is_empty() || before.ends_with('=')) {
            (true, _) => " (the end)".to_owned(),
            (_, true) => String::new(),
            _ => format!(" (`{}`)", clip(word, 24)),
        };
        Self { column: before.chars().count() + 1, near, problem: problem.into() }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Token {
    Word(String),
    Quoted(String),
    Compare(Comparison),
    Open,
    Close,
    Comma,
    Pipe,
}

pub(super) fn tokens(query: &str) -> Result<Vec<(usize, Token)>, SyntaxError> {
    const SIGNS: [(&str, Token); 11] = [
        ("==", Token::Compare(Comparison::Equal)),
        ("!=", Token::Compare(Comparison::NotEqual)),
        ("<=", Token::Compare(Comparison::AtMost)),
        (">=", Token::Compare(Comparison::AtLeast)),
        ("=", Token::Compare(Comparison::Equal)),
        ("<", Token::Compare(Comparison::Less)),
        (">", Token::Compare(Comparison::Greater)),
        ("(", Token::Open),
        (")", Token::Close),
        (",", Token::Comma),
        ("|", Token::Pipe),
    ];
    const FOREIGN: [(&[&str], &str); 5] = [
        (
            &["["],
            "subsearches are not supported; to search for a bracket, put the text in double quotes",
        ),
        (&["`"], "macros are not supported; write the search out"),
        (&["{", "|=", "|~"], "this is SPL, not LogQL; write it like `service=cart \"timed out\"`"),
        (&["=~", "!~"], "for a regular expression, write `| regex field=\"pattern\"`"),
        (&["&&", "||"], "write AND and OR"),
    ];
    let mut found = Vec::new();
    let mut rest = query.trim_start();
    while !rest.is_empty() {
        let offset = query.len() - rest.len();
        let fail = |problem| SyntaxError::new(query, offset, problem);
        if let Some((_, fix)) =
            FOREIGN.iter().find(|(signs, _)| signs.iter().any(|sign| rest.starts_with(sign)))
        {
            return Err(fail(*fix));
        }
        let (token, length) =
            if let Some((sign, token)) = SIGNS.iter().find(|(sign, _)| rest.starts_with(sign)) {
                (token.clone(), sign.len())
            } else if rest.starts_with(['"', '\'', '“']) {
                quoted(rest).ok_or_else(|| fail("this quote is never closed; add its pair"))?
            } else {
                let ends = |&(at, c): &(usize, char)| {
                    c.is_whitespace() || "=<>(),|\"".contains(c) || rest[at..].starts_with("!=")
                };
                let length = rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at);
                (Token::Word(rest[..length].to_owned()), length)
            };
        found.push((offset, token));
        rest = rest[length..].trim_start();
    }
    Ok(found)
}

/// A backslash escapes the quote and itself. Any other stays, so that `"\d+"` needs no doubling.
fn quoted(text: &str) -> Option<(Token, usize)> {
    let mut chars = text.char_indices().peekable();
    let close = chars.next().map(|(_, open)| if open == '“' { '”' } else { open })?;
    let mut value = String::new();
    loop {
        match chars.next()? {
            (at, c) if c == close => return Some((Token::Quoted(value), at + c.len_utf8())),
            (_, '\\') => value.push(
                chars
                    .next_if(|(_, next)| *next == close || *next == '\\')
                    .map_or('\\', |(_, next)| next),
            ),
            (_, c) => value.push(c),
        }
    }
}
