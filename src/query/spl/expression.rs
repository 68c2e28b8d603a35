//! A user's regular expression, with a quick way to spare most lines the masking that it needs.

use regex::{Regex, bytes};
use regex_syntax::hir::literal::Extractor;

#[derive(Debug, Clone)]
pub struct Expression {
    pub regex: Regex,
    /// The few ways in which a match can begin, if there are few.
    openings: Option<bytes::Regex>,
}

impl From<Regex> for Expression {
    fn from(regex: Regex) -> Self {
        Self { openings: openings(regex.as_str()), regex }
    }
}

impl Expression {
    /// False only if it matches neither this text nor, outside a placeholder, its masked form.
    pub(super) fn may_match(&self, text: &str) -> bool {
        self.openings.as_ref().is_none_or(|openings| openings.is_match(text.as_bytes()))
    }
}

fn openings(pattern: &str) -> Option<bytes::Regex> {
    let prefixes = Extractor::new().extract(&regex_syntax::parse(pattern).ok()?);
    // Placeholders have marks that the line lacks, and those are not ASCII.
    let spell = |opening: &[u8]| -> String {
        let ascii = opening.iter().take_while(|byte| byte.is_ascii());
        ascii.map(|byte| format!(r"\x{byte:02x}")).collect()
    };
    let all: Vec<_> = prefixes.literals()?.iter().map(|it| spell(it.as_bytes())).collect();
    bytes::Regex::new(&all.join("|")).ok()
}
