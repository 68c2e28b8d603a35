//! The answer to one question, with its checks.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{BlindSpot, EvidenceId, ProviderName, Suspect, Verdict};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Verified,
    Unsupported,
    /// Advice or opinion: there is no fact in it to hold against evidence.
    Unchecked,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub text: String,
    /// Where it stands in the answer, in bytes.
    pub span: Range<usize>,
    pub evidence: Vec<EvidenceId>,
    pub check: Check,
    /// Why it is unsupported.
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunbookLink {
    pub title: String,
    pub location: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub answered_by: ProviderName,
    /// Markdown, masked before its claims were checked.
    pub answer: String,
    pub verdict: Verdict,
    pub suspects: Vec<Suspect>,
    pub claims: Vec<Claim>,
    pub blind_spots: Vec<BlindSpot>,
    pub runbooks: Vec<RunbookLink>,
}

impl Report {
    /// The answer with a warning after each unsupported claim, for wherever it goes as text.
    pub fn marked_answer(&self) -> String {
        let unsupported = self.claims.iter().filter(|claim| claim.check == Check::Unsupported);
        let mut ends: Vec<_> = unsupported.map(|claim| claim.span.end).collect();
        ends.sort_unstable();
        let mut answer = self.answer.clone();
        for end in ends.into_iter().rev() {
            answer.insert_str(self.answer.floor_char_boundary(end), " **(UNSUPPORTED)**");
        }
        answer
    }
}

crate::redact_fields!(Claim: text, reason);
crate::redact_fields!(RunbookLink: title, location);
crate::redact_fields!(Report: answer, suspects, claims, blind_spots, runbooks);
