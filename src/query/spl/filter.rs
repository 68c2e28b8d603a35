//! Whether a row passes a filter.

use std::{borrow::Cow, cmp::Ordering};

use super::{
    Comparison, Expression, Filter, LEVEL, MESSAGE, Pattern, RAW, Row, SERVICE, TIME, Test,
    value::{number, seconds},
};
use crate::{
    domain::{Level, Redactor, Timestamp},
    mask::{BLANK, blanked, is_placeholder_in, names_secret},
};

const SHORTEST_NEEDLE: usize = 3;

/// How much of a value a test can tell. The counts of one that tells a part would reveal a secret
/// letter by letter, so it is never sent to a server.
#[derive(PartialEq)]
enum Reach {
    Whole,
    Wildcard,
    Any,
}

impl Filter {
    pub fn passes(&self, row: &Row, redactor: &dyn Redactor) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.passes(row, redactor)),
            Self::Any(parts) => parts.iter().any(|part| part.passes(row, redactor)),
            Self::Not(inner) => !inner.passes(row, redactor),
            Self::Level(levels) => {
                let level =
                    row.made(LEVEL).map_or(row.event().map(|event| event.level), Level::named);
                level.is_some_and(|level| levels.contains(&level))
            }
            _ if self.names_placeholder() => self.holds(row, |name| row.get(name, redactor)),
            Self::Field(_, Test::Exists) => self.holds(row, |name| row.unmasked(name)),
            _ => self.holds_when_masked(row, redactor),
        }
    }

    /// Masking costs more than matching, so a line that cannot match either way is spared it.
    fn holds_when_masked(&self, row: &Row, redactor: &dyn Redactor) -> bool {
        let masked = |name: &str| Some(Cow::Owned(blanked(&row.get(name, redactor)?).into_owned()));
        let as_logged = self.holds(row, |name| row.unmasked(name));
        let holds = match self {
            Self::Term(_) | Self::Field(_, Test::Is(_) | Test::Compares(Comparison::Equal, _))
                if !as_logged =>
            {
                false
            }
            Self::Field(name, Test::Matches(expression))
                if !as_logged && row.unmasked(name).is_none_or(|it| !expression.may_match(&it)) =>
            {
                false
            }
            Self::Term(term) if masked(MESSAGE).is_some_and(|it| term.regex.is_match(&it)) => true,
            Self::Field(_, Test::Compares(Comparison::NotEqual, _)) => self.holds(row, masked),
            // A placeholder is neither more nor less than anything.
            Self::Field(_, Test::Compares(..) | Test::ComparesField(..)) => {
                self.holds(row, |name| masked(name).filter(|value| !value.starts_with(BLANK)))
            }
            _ => self.holds(row, masked),
        };
        if holds == as_logged || self.is_search_for_secret(redactor) {
            return as_logged;
        }
        if let Some(field) = self.part_read() {
            redactor.note_hidden_match(field);
        }
        holds
    }

    /// Whether the test's whole value is masked even with no context, as `ann@example.com` is.
    /// Such a test is the same as a search for its placeholder.
    fn is_search_for_secret(&self, redactor: &dyn Redactor) -> bool {
        let (Self::Term(Pattern { text, .. })
        | Self::Field(_, Test::Is(Pattern { text, .. }) | Test::Compares(_, text))) = self
        else {
            return false;
        };
        let mut masked = text.clone();
        redactor.redact(&mut masked);
        self.reach() == Reach::Whole && blanked(&masked) == BLANK
    }

    fn holds<'a>(&self, row: &'a Row, read: impl Fn(&str) -> Option<Cow<'a, str>>) -> bool {
        match self {
            Self::Term(term) => has_term(row, term, read),
            Self::Field(name, test) => read(name).is_some_and(|value| match test {
                Test::Exists => true,
                Test::Is(Pattern { regex, .. }) | Test::Matches(Expression { regex, .. }) => {
                    regex.is_match(&value)
                }
                Test::Compares(comparison, other) => compares(&value, *comparison, other),
                Test::ComparesField(comparison, other) => {
                    compares(&value, *comparison, read(other).as_deref().unwrap_or(other))
                }
            }),
            _ => false,
        }
    }

    fn reach(&self) -> Reach {
        use Comparison::{Equal, NotEqual};
        match self {
            Self::Term(pattern) | Self::Field(_, Test::Is(pattern))
                if pattern.text.contains('*') =>
            {
                Reach::Wildcard
            }
            Self::Field(_, Test::Compares(Equal | NotEqual, _)) => Reach::Whole,
            Self::Field(_, Test::Matches(_) | Test::Compares(..) | Test::ComparesField(..)) => {
                Reach::Any
            }
            _ => Reach::Whole,
        }
    }

    /// Whether it names a secret and tests a part of it, which no server may be asked to do.
    pub fn probes_secret(&self) -> bool {
        let (Self::Term(Pattern { text, .. }) | Self::Field(text, _)) = self else { return false };
        let words = text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).rev();
        // A term's last word is not followed by a value: `*token` is a search for a word.
        let skipped = usize::from(matches!(self, Self::Term(_)));
        self.reach() != Reach::Whole && words.skip(skipped).any(names_secret)
    }

    /// The field of which it tests a part, if it does. The line and its message count as one.
    pub fn part_read(&self) -> Option<&str> {
        (self.reach() != Reach::Whole && !self.names_placeholder()).then(|| match self {
            Self::Field(name, _) if name != MESSAGE => name,
            _ => RAW,
        })
    }

    /// Such a test reads masked text, and so finds the lines that hold the secret behind it.
    pub fn names_placeholder(&self) -> bool {
        is_placeholder_in(match self {
            Self::Term(pattern) | Self::Field(_, Test::Is(pattern)) => &pattern.text,
            Self::Field(_, Test::Compares(_, text)) => text,
            Self::Field(_, Test::Matches(expression)) => expression.regex.as_str(),
            _ => return false,
        })
    }

    /// Strings of which every passing event's text holds one, in some case and however it is
    /// escaped. Searching for them is much quicker than parsing.
    pub fn needles(&self) -> Option<Vec<&str>> {
        match self {
            Self::All(parts) => {
                let needles = parts.iter().filter_map(Self::needles);
                needles.max_by_key(|needles| needles.iter().map(|needle| needle.len()).min())
            }
            Self::Any(parts) => {
                parts.iter().map(Self::needles).collect::<Option<Vec<_>>>().map(|all| all.concat())
            }
            Self::Field(name, _) if [SERVICE, TIME].contains(&name.as_str()) => None,
            Self::Term(pattern) | Self::Field(_, Test::Is(pattern))
                if !self.names_placeholder() =>
            {
                let runs =
                    pattern.text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c));
                runs.max_by_key(|run| run.len())
                    .filter(|run| run.len() >= SHORTEST_NEEDLE)
                    .map(|run| vec![run])
            }
            _ => None,
        }
    }
}

fn has_term<'a>(row: &'a Row, term: &Pattern, read: impl Fn(&str) -> Option<Cow<'a, str>>) -> bool {
    let Some(event) = row.event() else {
        return row.cells().any(|cell| term.regex.is_match(cell));
    };
    let is_in = |name| read(name).is_some_and(|text| term.regex.is_match(&text));
    // An escape such as `\n` hides the edge of a word, which shows again once it is decoded.
    let mut decoded = [MESSAGE].into_iter().chain(event.fields.iter().map(|(name, _)| name));
    is_in(RAW) || event.raw.contains('\\') && decoded.any(is_in)
}

/// `other` decides whether they are compared as numbers, durations, times or text.
fn compares(value: &str, comparison: Comparison, other: &str) -> bool {
    let time = |text: &str| text.parse::<Timestamp>().ok();
    let order = if let (Ok(value), Ok(other)) = (value.parse::<i128>(), other.parse()) {
        // A float cannot tell neighbouring ids of 17 digits apart.
        Some(value.cmp(&other))
    } else if let Some(other) = number(other) {
        number(value).map(|value| value.total_cmp(&other))
    } else if let Some(other) = seconds(other) {
        seconds(value).map(|value| value.total_cmp(&other))
    } else if let Some(other) = time(other) {
        time(value).map(|value| value.cmp(&other))
    } else {
        Some(value.cmp(other))
    };
    order.map_or(comparison == Comparison::NotEqual, |order: Ordering| comparison.holds(order))
}
