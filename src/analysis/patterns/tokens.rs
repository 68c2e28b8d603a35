//! Splits a message into words and marks, and tells the words that are plainly values.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;

/// The rest of a longer message is left out of its template.
const MOST_TOKENS: usize = 96;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Word,
    Mark,
    /// A number, an id, an address or a date, or a run of them.
    Value,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

const SPACE: u8 = 1;
const MARK: u8 = 2;
const DIGIT: u8 = 4;
const LETTER: u8 = 8;
const NOT_HEX: u8 = 16;
const SLASH: u8 = 32;
const DOT: u8 = 64;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            0..=b' ' => SPACE,
            b'=' | b',' | b':' | b';' | b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'"' | b'\''
            | b'|' | b'#' | b'<' | b'>' | b'?' | b'&' => MARK,
            b'0'..=b'9' => DIGIT,
            b'a'..=b'f' | b'A'..=b'F' => LETTER,
            b'g'..=b'z' | b'G'..=b'Z' | 128.. => LETTER | NOT_HEX,
            b'/' => SLASH | NOT_HEX,
            b'.' => DOT | NOT_HEX,
            _ => NOT_HEX,
        };
        byte += 1;
    }
    classes
};

/// Fills `tokens`, and returns the id of the request that the message names, if it names one.
pub(super) fn split<'a>(text: &'a str, tokens: &mut Vec<Token>) -> Option<&'a str> {
    let bytes = text.as_bytes();
    let (mut at, mut request) = (0, None);
    tokens.clear();
    while at < bytes.len() && tokens.len() < MOST_TOKENS {
        let (start, mut seen) = (at, CLASSES[usize::from(bytes[at])]);
        at += 1;
        if seen == SPACE {
            continue;
        }
        if seen == MARK {
            tokens.push(Token { kind: Kind::Mark, start, end: at });
            continue;
        }
        for byte in &bytes[at..] {
            let class = CLASSES[usize::from(*byte)];
            if class & (SPACE | MARK) != 0 {
                break;
            }
            seen |= class;
            at += 1;
        }
        // Most tokens are plain words.
        if seen == LETTER | NOT_HEX && (at - start > 3 || !follows_value(tokens)) {
            tokens.push(Token { kind: Kind::Word, start, end: at });
            continue;
        }
        // A row of dots leads from a word to its value.
        if seen & (DOT | DIGIT | LETTER) == DOT | DIGIT | LETTER
            && let Some(dots) = text[start..at].find("...").filter(|dots| *dots > 0)
        {
            at = start + dots;
            seen = bytes[start..at].iter().fold(0, |seen, byte| seen | CLASSES[usize::from(*byte)]);
        }
        let is_hex = seen & NOT_HEX == 0 && at - start >= 8;
        let is_type = seen & (DOT | LETTER | SLASH) == DOT | LETTER && bytes[at - 1] > b'9';
        if seen & DIGIT != 0 && !(is_type && is_exception_type(&text[start..at])) || is_hex {
            if at - start >= 8 && request.is_none() && follows_request_name(text, tokens) {
                request = Some(&text[start..at]);
            }
            if seen & (SLASH | LETTER) == SLASH | LETTER && bytes[start] == b'/' {
                push_path(text, start, at, tokens);
            } else {
                push_value(text, start, at, tokens);
            }
        } else if at - start <= 5 && follows_value(tokens) && is_unit(&text[start..at]) {
            push_value(text, start, at, tokens);
        } else {
            let kind = if seen & LETTER == 0 { Kind::Mark } else { Kind::Word };
            tokens.push(Token { kind, start, end: at });
        }
    }
    request
}

/// `ValueError`, or a qualified class name such as `psycopg2.errors.DeadlockDetected`.
pub(super) fn is_exception_type(word: &str) -> bool {
    let (module, class) = word.rsplit_once('.').unwrap_or(("", word));
    let is_class = matches!(class.as_bytes(), [b'A'..=b'Z', _, rest @ ..]
        if rest.iter().all(|byte| byte.is_ascii_alphabetic() || *byte == b'$'));
    let has_suffix = || class.ends_with("Error") || class.ends_with("Exception");
    let is_qualified =
        || module.starts_with(char::is_alphabetic) && class.contains(char::is_lowercase);
    is_class && !module.contains(' ') && (has_suffix() || is_qualified())
}

/// Keeps the route of `/api/v1/orders/17`, which says more than a bare value would.
fn push_path(text: &str, start: usize, end: usize, tokens: &mut Vec<Token>) {
    let is_fixed = |part: &&str| {
        let digits = part.bytes().filter(u8::is_ascii_digit).count();
        digits == 0 || digits == 1 && part.len() == 3 && part.starts_with('v')
    };
    let fixed: usize =
        text[start..end].split_inclusive('/').take_while(is_fixed).map(str::len).sum();
    if fixed > 2 {
        tokens.push(Token { kind: Kind::Word, start, end: start + fixed });
        tokens.push(Token { kind: Kind::Value, start: start + fixed, end });
    } else {
        push_value(text, start, end, tokens);
    }
}

/// Values with only separators between them are one, so that a list's length does not matter.
fn push_value(text: &str, mut start: usize, end: usize, tokens: &mut Vec<Token>) {
    let text_of = |token: &Token| &text[token.start..token.end];
    if tokens.last().is_some_and(|last| last.kind == Kind::Word && last.end - last.start != 3) {
        return tokens.push(Token { kind: Kind::Value, start, end });
    }
    while let Some(name) =
        tokens.pop_if(|last| last.end - last.start == 3 && is_calendar(text_of(last)))
    {
        start = name.start;
    }
    if let Some(sign) = tokens.pop_if(|last| last.end == start && text_of(last) == "<") {
        start = sign.start;
    }
    let is_separator = |token: &&Token| {
        token.kind == Kind::Mark && matches!(text_of(token), "," | ":" | "-" | "|" | "#")
    };
    let separators = tokens.iter().rev().take(3).take_while(is_separator).count();
    let kept = tokens.len() - separators;
    match kept.checked_sub(1).and_then(|last| tokens.get_mut(last)) {
        Some(last) if last.kind == Kind::Value => {
            last.end = end;
            tokens.truncate(kept);
        }
        _ => tokens.push(Token { kind: Kind::Value, start, end }),
    }
}

fn follows_value(tokens: &[Token]) -> bool {
    tokens.last().is_some_and(|last| last.kind == Kind::Value)
}

fn is_unit(word: &str) -> bool {
    matches!(
        word,
        "B" | "KB"
            | "MB"
            | "GB"
            | "TB"
            | "kB"
            | "KiB"
            | "MiB"
            | "GiB"
            | "ns"
            | "us"
            | "ms"
            | "s"
            | "sec"
            | "AM"
            | "PM"
            | "UTC"
            | "GMT"
    )
}

fn is_calendar(word: &str) -> bool {
    matches!(
        word,
        "Mon"
            | "Tue"
            | "Wed"
            | "Thu"
            | "Fri"
            | "Sat"
            | "Sun"
            | "Jan"
            | "Feb"
            | "Mar"
            | "Apr"
            | "May"
            | "Jun"
            | "Jul"
            | "Aug"
            | "Sep"
            | "Oct"
            | "Nov"
            | "Dec"
    )
}

fn follows_request_name(text: &str, tokens: &[Token]) -> bool {
    let name = tokens.iter().rev().take(4).find(|token| token.kind != Kind::Mark);
    name.is_some_and(|name| names_request(&text[name.start..name.end]))
}

/// `trace_id`, `TraceID`, `http.req.id`, `X-Request-Id` and their like.
pub(super) fn names_request(name: &str) -> bool {
    fn without<'a>(name: &'a [u8], ending: &str) -> Option<&'a [u8]> {
        let (head, tail) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
        tail.eq_ignore_ascii_case(ending.as_bytes()).then_some(head)
    }
    without(name.as_bytes(), "id").is_some_and(|head| {
        let head = match head {
            [rest @ .., b'_' | b'.' | b'-'] => rest,
            _ => head,
        };
        ["trace", "request", "req", "correlation"].iter().any(|kind| without(head, kind).is_some())
    })
}

pub(super) fn hasher() -> impl Hasher {
    FixedState::default().build_hasher()
}

/// Feeds everything but the values.
pub(super) fn hash_shape(text: &str, tokens: &[Token], hasher: &mut impl Hasher) {
    for run in tokens.split(|token| token.kind == Kind::Value) {
        let range = run.first().zip(run.last()).map_or(0..0, |(first, last)| first.start..last.end);
        hasher.write(&text.as_bytes()[range]);
        hasher.write_u8(0);
    }
}
