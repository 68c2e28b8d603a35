//! `[[fault]]` tables: how each fault type is described, and what to do about it.

use serde::Deserialize;

use super::get_packs;
use crate::domain::{FaultType, Reason, Runbook, Suspect};

/// A shorter log message could be in any runbook.
const MIN_QUOTED_WORDS: usize = 3;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FaultDefinition {
    #[serde(rename = "type")]
    pub fault_type: FaultType,
    /// A predicate that follows the entity's name: `is leaking memory`.
    pub summary: String,
    /// A runbook fits this fault type if it contains one of these, in lower case.
    pub keywords: Vec<String>,
    /// Markdown, in which `{entity}` stands for the entity's name.
    pub steps: Vec<String>,
}

pub fn list_faults() -> impl Iterator<Item = &'static FaultDefinition> {
    get_packs().iter().flat_map(|pack| &pack.fault)
}

pub fn find_fault(fault_type: &FaultType) -> Option<&'static FaultDefinition> {
    list_faults().find(|fault| fault.fault_type == *fault_type)
}

/// Whether `runbook` quotes a log message of `suspect`, or is about its fault type. With an
/// unknown type, naming the suspect is enough.
pub fn is_runbook_relevant(runbook: &Runbook, suspect: &Suspect) -> bool {
    let sections = runbook.sections.iter().map(|section| &section.body);
    let text = [&runbook.title]
        .into_iter()
        .chain(sections)
        .map(|part| part.to_lowercase())
        .collect::<Vec<_>>()
        .join("\n");
    let starts_word = |keyword: &String| {
        text.match_indices(keyword)
            .any(|(index, _)| !text[..index].ends_with(char::is_alphanumeric))
    };
    let is_quoted = |reason: &Reason| {
        reason.signal.split_whitespace().count() >= MIN_QUOTED_WORDS
            && text.contains(&reason.signal.to_lowercase())
    };
    suspect.reasons.iter().any(is_quoted)
        || match find_fault(&suspect.fault_type) {
            Some(fault) => fault.keywords.iter().any(starts_word),
            None => starts_word(&suspect.name.to_lowercase()),
        }
}
