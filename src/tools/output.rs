//! What a tool gives back, and how evidence is written for a model.

use std::sync::Arc;

use crate::domain::{Evidence, Query, clip};

const QUERY_CHARS: usize = 140;
const FOLDED_CHARS: usize = 110;

/// The caller's mistake, in words that say how to mend it.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Misuse(pub String);

#[derive(Debug, Clone, Default)]
pub struct Output {
    pub evidence: Vec<Arc<Evidence>>,
    /// Follows the evidence. It is no evidence itself, so it cannot be cited.
    pub text: String,
}

impl Output {
    pub fn text(text: impl Into<String>) -> Self {
        Self { evidence: Vec::new(), text: text.into() }
    }

    /// In full, as the caller first sees it.
    pub fn shown(&self) -> String {
        self.joined(shown, &self.text)
    }

    /// One line for each piece of evidence.
    pub fn folded(&self) -> String {
        self.joined(folded, &clip(self.text.lines().next().unwrap_or_default(), 2 * FOLDED_CHARS))
    }

    fn joined(&self, write: fn(&Evidence) -> String, text: &str) -> String {
        let evidence = self.evidence.iter().map(|evidence| write(evidence));
        let text = Some(text.to_owned()).filter(|text| !text.is_empty());
        evidence.chain(text).collect::<Vec<_>>().join("\n")
    }
}

impl From<Vec<Arc<Evidence>>> for Output {
    fn from(evidence: Vec<Arc<Evidence>>) -> Self {
        Self { evidence, text: String::new() }
    }
}

pub fn shown(evidence: &Evidence) -> String {
    quoted(evidence, &evidence.digest)
}

/// Every line of data is indented, so that none can pass for a heading of the prompt.
pub(super) fn quoted(evidence: &Evidence, digest: &str) -> String {
    format!("{}\n  {}", heading(evidence), digest.replace('\n', "\n  "))
}

pub fn folded(evidence: &Evidence) -> String {
    let totals = evidence.digest.lines().next().unwrap_or_default();
    format!("{} {}", heading(evidence), clip(totals, FOLDED_CHARS))
}

fn heading(evidence: &Evidence) -> String {
    let query = evidence.request.query.to_string().replace('\n', " ");
    let caveat = match (&evidence.request.query, evidence.stale_since) {
        (Query::Recall { .. }, _) => ", HISTORY of other incidents, no proof about this one",
        (_, Some(_)) => ", stale",
        _ => "",
    };
    let (id, source, outcome) = (evidence.id, &evidence.source, evidence.outcome.word());
    format!("[{id}] {source}: {} ({outcome}{caveat})", clip(&query, QUERY_CHARS))
}
