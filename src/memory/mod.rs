//! Remembers resolved incidents and recalls similar ones, with no model and no server.

mod cause;
pub mod import;
mod signature;

use std::{collections::BTreeSet, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use chrono::{TimeDelta, Utc};
use serde::Deserialize;

pub use cause::{
    check_fault_type_pattern, find_misspelling, find_named_services, infer_fault_type,
    parse_fault_type,
};
use import::Postmortem;
use signature::Signature;

use crate::{
    config::Section,
    domain::{FaultType, Findings, Investigation, InvestigationId, PastIncident, Scope, Window},
    mask::Masker,
    store::{MemoryKey, Store},
};

/// How many an investigation is shown.
pub const RECALLED: usize = 3;
const TEXT_CANDIDATES: u32 = 200;
const MAX_WORDS: usize = 16;
/// Below this, two incidents share little more than an alert's name.
const LEAST_SIMILARITY: f64 = 0.2;
/// What the best match by text adds to a similarity, when the sweep asks and when a person does.
const TEXT_WEIGHT: (f64, f64) = (0.25, 1.0);
/// Added to the score of a recalled incident with the cue's fault type. It changes only the order.
const FAULT_TYPE_BONUS: f64 = 0.4;
const COMMON_WORDS: &str = "a an and are as at be by did do does for from has have how in is it just of on or so the \
    this to was we were what when why with cause firing incident paged root wrong";

/// The `[memory]` table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(with = "humantime_serde")]
    retention: Option<Duration>,
}

impl Settings {
    pub fn new(section: &Section) -> Result<Self> {
        let settings: Self = section.parse()?;
        // "6m" is six minutes, and would erase everything.
        let sensible = settings.retention.is_none_or(|kept| kept >= Duration::from_hours(24));
        ensure!(
            sensible,
            "{}: `retention` must be a day or more, such as \"180d\"",
            section.place("retention")
        );
        Ok(settings)
    }
}

/// What a recall needs to know of an investigation.
#[derive(Default)]
pub struct Cue {
    id: Option<InvestigationId>,
    scope: Scope,
    signature: Signature,
    /// Of its leading suspect.
    fault_type: FaultType,
    /// Of its page and its leading suspect.
    names: Vec<String>,
}

impl Cue {
    pub fn of(investigation: &Investigation) -> Self {
        let inquiry = investigation.inquiry();
        let page = inquiry.and_then(|inquiry| inquiry.page.as_ref()).map(|page| &page.name);
        let suspect = investigation.findings.suspects.first();
        Self {
            id: investigation.id.clone(),
            scope: inquiry.map(|inquiry| inquiry.scope.to_strict()).unwrap_or_default(),
            signature: Signature::of(investigation, &investigation.findings),
            fault_type: suspect.map(|suspect| suspect.fault_type.clone()).unwrap_or_default(),
            names: page.into_iter().chain(suspect.map(|suspect| &suspect.name)).cloned().collect(),
        }
    }
}

#[derive(Clone)]
pub struct Memory(pub Store);

impl Memory {
    /// Erases what is older than the retention period, if the user set one.
    pub fn expire(&self, settings: &Settings) -> Result<()> {
        if let Some(kept) = settings.retention.and_then(|kept| TimeDelta::from_std(kept).ok()) {
            self.0.forget_before(Window::ending(Utc::now(), kept).start)?;
        }
        Ok(())
    }

    /// Stores an investigation whose cause the engineer has confirmed.
    pub fn remember(&self, investigation: &Investigation) -> Result<()> {
        ensure!(!investigation.origin.is_synthetic(), "demos stay out of memory");
        let confirmed = investigation.confirmed.as_ref().context("no cause was confirmed")?;
        let inquiry = investigation.inquiry().context("nothing was investigated")?;
        // The last sweep may have seen only the recovery.
        let findings: &Findings =
            investigation.conclusion().map_or(&investigation.findings, |one| one.findings);
        let incident = PastIncident {
            id: investigation.id.clone().context("nothing was investigated")?,
            when: findings.onset.unwrap_or(inquiry.window.end),
            title: investigation.title.clone(),
            scope: inquiry.scope.to_strict(),
            fault_type: confirmed.fault_type.clone(),
            cause: confirmed.cause.clone(),
            fix: confirmed.fix.clone(),
            imported_from: None,
        };
        let mut signature = Signature::of(investigation, findings);
        let named_services = find_named_services(&confirmed.cause, investigation);
        named_services.iter().for_each(|service| signature.add_service(service, 1.0));
        // Only what the engineer wrote or confirmed is found by text; the analyst's guesses are not.
        let signals = findings
            .suspects
            .iter()
            .filter(|suspect| named_services.contains(&suspect.name.as_str()))
            .flat_map(|suspect| &suspect.reasons)
            .map(|reason| reason.signal.as_str());
        let fault_type = Some(&incident.fault_type).filter(|fault_type| !fault_type.is_unknown());
        let texts: Vec<&str> = [&incident.title, &incident.cause, &incident.fix]
            .into_iter()
            .chain(investigation.notes.iter().map(|note| &note.text))
            .map(String::as_str)
            .chain(fault_type.map(FaultType::as_str))
            .chain(signals)
            .collect();
        self.0.remember(&incident, &signature.to_bytes(), &texts.join("\n"))
    }

    /// Importing a file again replaces its memory.
    pub fn import(&self, file: &Path, scope: &Scope, masker: &Masker) -> Result<Postmortem> {
        let postmortem = import::read(file, scope, |text| masker.mask(text))?;
        self.0.remember(&postmortem.incident, &[], &postmortem.text)?;
        Ok(postmortem)
    }

    /// Incidents like this one, by its signature and its names.
    pub fn similar(&self, cue: &Cue) -> Result<Vec<PastIncident>> {
        self.recall(cue, &cue.names, false, RECALLED)
    }

    /// Incidents that match this text, those like the cue first.
    pub fn search(&self, text: &str, cue: &Cue, limit: usize) -> Result<Vec<PastIncident>> {
        self.recall(
            cue,
            &Vec::from_iter(split_words(text).into_iter().take(MAX_WORDS)),
            true,
            limit,
        )
    }

    fn recall(
        &self,
        cue: &Cue,
        phrases: &[String],
        text_decides: bool,
        limit: usize,
    ) -> Result<Vec<PastIncident>> {
        let candidate_count = TEXT_CANDIDATES.max(u32::try_from(limit).unwrap_or(u32::MAX));
        let by_text = self.0.search_memories(phrases, candidate_count)?;
        let best = by_text.first().map_or(1.0, |(_, score)| score.max(f64::MIN_POSITIVE));
        let by_text: foldhash::HashMap<MemoryKey, f64> = by_text.into_iter().collect();
        let weight = if text_decides { TEXT_WEIGHT.1 } else { TEXT_WEIGHT.0 };
        let similarity = cue.signature.comparer();
        let mut scored = Vec::new();
        self.0.each_signature(|key, stored| {
            let text = by_text.get(&key).map(|score| weight * score / best);
            let score = similarity(stored) + text.unwrap_or(0.0);
            if score >= LEAST_SIMILARITY && (text.is_some() || !text_decides) {
                scored.push((score, key));
            }
        })?;
        if !cue.fault_type.is_unknown() {
            for (score, key) in &mut scored {
                if self.0.get_memory_fault_type(*key)? == cue.fault_type {
                    *score += FAULT_TYPE_BONUS;
                }
            }
        }
        scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));

        let incidents = scored.into_iter().map(|(_, key)| self.0.memory(key));
        let belongs = |incident: &PastIncident| {
            Some(&incident.id) != cue.id.as_ref() && cue.scope.is_consistent_with(&incident.scope.0)
        };
        incidents.filter(|read| read.as_ref().map_or(true, belongs)).take(limit).collect()
    }
}

/// Lower-case words and names: `orders.v2` and `web-1` stay whole.
fn split_words(text: &str) -> BTreeSet<String> {
    let names = text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
    let names = names.map(|name| name.trim_matches(['-', '_', '.']).to_lowercase());
    names
        .filter(|name| {
            !name.is_empty() && !COMMON_WORDS.split_whitespace().any(|common| common == name)
        })
        .collect()
}
