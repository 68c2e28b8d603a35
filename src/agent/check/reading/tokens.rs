//! Plain text as words, quotations, amounts and times. Answers and evidence are read alike.

use super::{
    amounts::{self, Amount, Dimension},
    times::{self, Stamp},
};

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    Word,
    /// Between quotation marks.
    Quote,
    /// Between backticks.
    Code,
    Amount(Amount),
    Time(Stamp),
    Mark,
}

#[derive(Debug, Clone)]
pub struct Token {
    pub kind: Kind,
    pub text: String,
    pub lower: String,
}

impl Token {
    fn new(kind: Kind, text: &str) -> Self {
        Self { kind, text: text.to_owned(), lower: text.to_lowercase() }
    }

    /// The word or mark; nothing for a quotation, whose words are not the writer's.
    pub fn word(&self) -> &str {
        if matches!(self.kind, Kind::Word | Kind::Mark) { &self.lower } else { "" }
    }

    /// Whether it is one of these words, which are parted by spaces.
    pub fn among(&self, words: &str) -> bool {
        super::words::among(self.word(), words)
    }

    pub fn amount(&self) -> Option<&Amount> {
        if let Kind::Amount(amount) = &self.kind { Some(amount) } else { None }
    }

    pub fn is_time(&self) -> bool {
        matches!(self.kind, Kind::Time(_))
    }
}

/// Stand around a code span, whose own text may hold backticks.
pub const CODE: (char, char) = ('\u{e000}', '\u{e001}');

/// An answer's text, in which a quotation is one token.
pub fn of_answer(text: &str) -> Vec<Token> {
    scan(text, true)
}

/// Evidence's text, in which quotation marks mean nothing.
pub fn of_evidence(text: &str) -> Vec<Token> {
    scan(text, false)
}

fn scan(text: &str, quotations: bool) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let attached = text[..text.len() - rest.len()].ends_with(char::is_alphanumeric);
        let quoted = if quotations { quotation(rest, first) } else { None };
        let (token, length) = quoted
            .or_else(|| value(rest, first))
            .or_else(|| word(rest, first).filter(|_| first != '/' || !attached))
            .unwrap_or_else(|| mark(rest, first));
        push(&mut tokens, token);
        rest = rest[length..].trim_start();
    }
    share_units(&mut tokens);
    tokens
}

/// Where the quotation that opens `text` closes: the offset of its closing mark.
pub fn closing(text: &str, first: char) -> Option<usize> {
    let close = match first {
        '"' => '"',
        '“' => '”',
        '\'' => '\'',
        '‘' => '’',
        _ if first == CODE.0 => CODE.1,
        _ => return None,
    };
    let ends = |&(at, c): &(usize, char)| {
        c == close && (c == CODE.1 || !text[at + c.len_utf8()..].starts_with(char::is_alphanumeric))
    };
    text.char_indices().skip(1).find(ends).map(|(at, _)| at)
}

fn quotation(text: &str, first: char) -> Option<(Token, usize)> {
    let end = closing(text, first)?;
    let inside = text[first.len_utf8()..end].replace([CODE.0, CODE.1], "");
    let inside = inside.trim();
    let whole = inside.chars().next().and_then(|first| value(inside, first));
    let token = match whole {
        Some((token, length)) if length == inside.len() => token,
        _ => Token::new(if first == CODE.0 { Kind::Code } else { Kind::Quote }, inside),
    };
    Some((token, end + text[end..].chars().next()?.len_utf8()))
}

fn value(text: &str, first: char) -> Option<(Token, usize)> {
    if !first.is_ascii_digit() {
        return None;
    }
    let time = times::read(text).map(|(stamp, length)| (Kind::Time(stamp), length));
    let (kind, length) = time
        .or_else(|| amounts::read(text).map(|(amount, length)| (Kind::Amount(amount), length)))?;
    Some((Token::new(kind, &text[..length]), length))
}

fn word(text: &str, first: char) -> Option<(Token, usize)> {
    let solid = |c: char| c.is_alphanumeric() || c == '_';
    let path = first == '/' && text[1..].starts_with(char::is_alphabetic);
    let joins = |at: usize, c: char| {
        (matches!(c, '-' | '.' | '\'' | '’') && at > 0 || c == '/' && path)
            && text[at + c.len_utf8()..].starts_with(solid)
    };
    let end = text.char_indices().find(|&(at, c)| !solid(c) && !joins(at, c));
    let word = &text[..end.map_or(text.len(), |(at, _)| at)];
    if word.is_empty() {
        return None;
    }
    let lower = word.to_lowercase();
    let (stem, fold) = lower.strip_suffix("fold").map_or((&*lower, ""), |stem| (stem, "x"));
    if let Some(digits) = amounts::spelt(stem.trim_end_matches('-')) {
        let after: String = text[word.len()..].chars().take(24).collect();
        let (amount, length) = amounts::read(&format!("{digits}{fold}{after}"))?;
        let length = word.len() + length - digits.len() - fold.len();
        return Some((Token::new(Kind::Amount(amount), text.get(..length)?), length));
    }
    Some((Token::new(Kind::Word, &word.replace('’', "'")), word.len()))
}

fn mark(text: &str, first: char) -> (Token, usize) {
    match ["->", "=>", "→"].into_iter().find(|arrow| text.starts_with(arrow)) {
        Some(arrow) => (Token::new(Kind::Mark, "→"), arrow.len()),
        None => (Token::new(Kind::Mark, &text[..first.len_utf8()]), first.len_utf8()),
    }
}

/// Adds a token, joining what is one thing in two parts: `10m 5s`, `×3`, `timeout_ms=50`.
fn push(tokens: &mut Vec<Token>, mut token: Token) {
    if let Some(owner) = token.text.strip_suffix("'s").filter(|_| token.kind == Kind::Word) {
        tokens.extend([Token::new(Kind::Word, owner), Token::new(Kind::Mark, "'s")]);
        return;
    }
    if let (Kind::Amount(amount), [.., last]) = (&mut token.kind, tokens.as_mut_slice()) {
        let seconds = |amount: &Amount| amount.size_in(Dimension::Seconds);
        if let (Kind::Amount(larger), Some(small)) = (&mut last.kind, seconds(amount))
            && let Some(large) = seconds(larger).filter(|large| *large > small && *large >= 60.0)
        {
            let number = larger.number * large / small + amount.number;
            *larger = Amount { number, ..amount.clone() };
            last.text = format!("{} {}", last.text, token.text);
            return;
        }
        if amount.is_bare() && last.word() == "×" {
            amount.units = vec![(Dimension::Times, 1.0)];
            tokens.pop();
        } else if let [.., key, sign] = tokens.as_slice()
            && amount.is_bare()
            && sign.among("= :")
            && let Some(units) = key.lower.rsplit_once('_').and_then(|(_, end)| amounts::unit(end))
        {
            amount.units = units;
        }
    }
    tokens.push(token);
}

/// In `from 2 to 5 ms` and `03:10–03:20 CET`, the unit or zone belongs to both.
fn share_units(tokens: &mut [Token]) {
    for at in 2..tokens.len() {
        let between = tokens[at - 1].among("to → - –")
            || (tokens[at - 1].among("and") && at > 2 && tokens[at - 3].among("between"));
        match (tokens[at].kind.clone(), &mut tokens[at - 2].kind) {
            (Kind::Amount(later), Kind::Amount(earlier)) if between && earlier.is_bare() => {
                if !later.is(Dimension::Plain) {
                    earlier.units = later.units;
                }
                earlier.per = later.per;
            }
            (Kind::Time(later), Kind::Time(earlier)) if between => {
                earlier.zone = earlier.zone.or(later.zone);
            }
            _ => {}
        }
    }
}
