//! Runbooks, cut down to the sections that help.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SectionRole {
    Meaning,
    Diagnosis,
    Mitigation,
    Rollback,
    Verification,
    Other,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunbookSection {
    pub heading: String,
    pub role: SectionRole,
    /// Markdown.
    pub body: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Runbook {
    pub title: String,
    /// A path or URL.
    pub location: String,
    /// True when the alert names it; false when a text search found it.
    pub exact: bool,
    pub sections: Vec<RunbookSection>,
}

crate::redact_fields!(RunbookSection: heading, body);
crate::redact_fields!(Runbook: title, location, sections);
