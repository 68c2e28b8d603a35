//! Compares a confirmed cause with the names that an investigation found.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::split_words;
use crate::{
    domain::{FaultType, Investigation},
    packs::fault::list_faults,
};

/// Shorter names are one edit away from too many ordinary words.
const MIN_NAME_CHARS: usize = 3;
/// From this length, a name may be misspelled by two edits.
const LONG_NAME_CHARS: usize = 8;

/// Returns every service and suspect that the investigation's conclusion or last sweep saw.
fn list_known_names(investigation: &Investigation) -> BTreeSet<&str> {
    let conclusion = investigation.conclusion();
    let findings = conclusion.iter().map(|one| one.findings).chain([&investigation.findings]);
    let names = findings.flat_map(|findings| {
        findings.services.iter().chain(findings.suspects.iter().map(|suspect| &suspect.name))
    });
    names.map(String::as_str).collect()
}

/// Returns the known names that `cause` is or contains.
pub fn find_named_services<'a>(cause: &str, investigation: &'a Investigation) -> Vec<&'a str> {
    let words = split_words(cause);
    let is_named = |name: &&str| *name == cause.trim() || words.contains(&name.to_lowercase());
    list_known_names(investigation).into_iter().filter(is_named).collect()
}

/// If `cause` names no known service but nearly does, returns a message that suggests the name.
pub fn find_misspelling(cause: &str, investigation: &Investigation) -> Option<String> {
    if !find_named_services(cause, investigation).is_empty() {
        return None;
    }
    let (words, names) = (split_words(cause), list_known_names(investigation));
    let pairs = words.iter().flat_map(|word| names.iter().map(move |name| (word, name)));
    let candidates = pairs.filter_map(|(word, name)| {
        let max_distance = if name.len() >= LONG_NAME_CHARS { 2 } else { 1 };
        if name.len() < MIN_NAME_CHARS || name.len().abs_diff(word.len()) > max_distance {
            return None;
        }
        let distance = strsim::osa_distance(word, &name.to_lowercase());
        (distance <= max_distance).then_some((distance, word, name))
    });
    let (_, word, name) = candidates.min()?;
    Some(format!("no service is named `{word}`; did you mean `{name}`?"))
}

/// Returns the fault type of the reported cause if `cause` confirms it, else `unknown`.
pub fn infer_fault_type(cause: &str, investigation: &Investigation) -> FaultType {
    let (named, conclusion) =
        (find_named_services(cause, investigation), investigation.conclusion());
    let reported = conclusion.as_ref().and_then(|conclusion| conclusion.cause());
    let confirmed = reported.filter(|suspect| named.contains(&suspect.name.as_str()));
    confirmed.map(|suspect| suspect.fault_type.clone()).unwrap_or_default()
}

/// Parses a fault type that a user typed. One that no pack defines is accepted, unless it looks
/// like a misspelling of one that is defined.
pub fn parse_fault_type(name: &str) -> Result<FaultType> {
    let name = name.trim().to_lowercase();
    let is_identifier =
        |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    let parts = name.split_once('.');
    ensure!(
        name == "unknown"
            || parts.is_some_and(|(group, kind)| is_identifier(group) && is_identifier(kind)),
        "`{name}` is not a fault type such as `resource.disk_full`"
    );
    let defined = list_faults().map(|fault| fault.fault_type.as_str());
    if let Some((1..=2, nearest)) =
        defined.map(|other| (strsim::osa_distance(&name, other), other)).min()
    {
        bail!("no fault type is named `{name}`; did you mean `{nearest}`?");
    }
    Ok(name.into())
}

/// Checks that a pattern of `fault_types`, such as `resource.*`, can ever match.
pub fn check_fault_type_pattern(pattern: &glob::Pattern) -> Result<()> {
    let defined: Vec<_> = list_faults().map(|fault| fault.fault_type.as_str()).collect();
    ensure!(
        defined.iter().any(|name| pattern.matches(name)),
        "`{pattern}` matches no fault type; there are: {}",
        defined.join(", ")
    );
    Ok(())
}
