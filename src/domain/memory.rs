//! Past incidents. They are history, never evidence about now.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{FaultType, InvestigationId, Scope, Timestamp};

/// The length up to which the one-line form of an incident adds sentences to a field.
const SUMMARY_FIELD_CHARS: usize = 200;

/// What the engineer said on resolving an incident.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Confirmation {
    /// The service at fault, or a sentence that names it.
    pub cause: String,
    /// May be empty.
    pub fix: String,
    #[serde(default)]
    pub fault_type: FaultType,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PastIncident {
    pub id: InvestigationId,
    pub when: Timestamp,
    pub title: String,
    pub scope: Scope,
    #[serde(default)]
    pub fault_type: FaultType,
    /// Empty only when an imported postmortem names none.
    pub cause: String,
    pub fix: String,
    /// The postmortem that it came from, unless it was resolved here.
    pub imported_from: Option<String>,
}

/// One line. The alternate form, `{:#}`, has the whole cause and fix.
impl std::fmt::Display for PastIncident {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.when.format("%Y-%m-%d"), self.title.trim_end_matches('.'))?;
        if !self.fault_type.is_unknown() {
            write!(f, "; fault type: {}", self.fault_type)?;
        }
        let max_chars = if f.alternate() { usize::MAX } else { SUMMARY_FIELD_CHARS };
        for (label, text) in [("cause then", &self.cause), ("fix then", &self.fix)] {
            if !text.is_empty() {
                let text = truncate_sentences(text, max_chars).replace('\n', " ");
                write!(f, "; {label}: {}", text.trim_end_matches('.'))?;
            }
        }
        Ok(())
    }
}

/// Returns the sentences of `text` that fit in `max_chars`, and `[…]` if any is omitted. Half a
/// sentence can mean the opposite, so the first is cut only beyond ten times `max_chars`.
pub fn truncate_sentences(text: &str, max_chars: usize) -> Cow<'_, str> {
    let Some((byte_limit, _)) = text.char_indices().nth(max_chars) else { return text.into() };
    let ends_sentence = |index: &usize| {
        text[..*index].ends_with(['.', '!', '?'])
            && !text[index + 1..].starts_with(char::is_lowercase)
    };
    let mut boundaries = text.match_indices(' ').map(|(index, _)| index).filter(ends_sentence);
    let first = boundaries.next().unwrap_or(text.len());
    let end = boundaries.take_while(|index| *index <= byte_limit).last().unwrap_or(first);
    let kept = super::clip(&text[..end], max_chars.saturating_mul(10));
    if end == text.len() { kept } else { format!("{kept} […]").into() }
}

crate::redact_fields!(Confirmation: cause, fix);
crate::redact_fields!(PastIncident: title, cause, fix, imported_from);
