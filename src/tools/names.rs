//! Holds the names that a model uses against those that were discovered.

use std::collections::BTreeSet;

use super::Misuse;
use crate::{
    analysis::naming::workload,
    domain::{Investigation, clip},
};

const NEAR_MATCHES: usize = 5;

/// The service's name as it was discovered.
pub fn discovered_service(named: &str, investigation: &Investigation) -> Result<String, Misuse> {
    let findings = &investigation.findings;
    let suspects = findings.suspects.iter().map(|suspect| &suspect.name);
    let known: BTreeSet<_> = findings.services.iter().chain(suspects).map(String::as_str).collect();
    let spelt = |name: &str| known.iter().find(|known| known.eq_ignore_ascii_case(name));
    match spelt(named).or_else(|| spelt(workload(named))) {
        Some(known) => Ok((*known).to_owned()),
        None => Err(unknown("service", named, known.into_iter())),
    }
}

/// While the list of services is not yet whole, any name may be asked about.
pub(super) fn service(named: &str, investigation: &Investigation) -> Result<String, Misuse> {
    let findings = &investigation.findings;
    match discovered_service(named, investigation) {
        Err(_) if findings.services.is_empty() || !findings.settled => Ok(named.to_owned()),
        found => found,
    }
}

/// Says that there is no such thing, and offers the nearest names.
pub fn unknown<'a>(what: &str, named: &str, known: impl Iterator<Item = &'a str>) -> Misuse {
    let named = clip(named, 100);
    let mut near: Vec<_> = known.map(|name| (strsim::jaro_winkler(&named, name), name)).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    let near: Vec<_> = near.iter().take(NEAR_MATCHES).map(|(_, name)| *name).collect();
    Misuse(format!("no {what} is named `{named}`; the nearest are: {}", near.join(", ")))
}
