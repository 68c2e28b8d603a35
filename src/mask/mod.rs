//! Replaces secrets with placeholders. Equal values get equal placeholders, so they still
//! correlate, and the placeholders are keyed, so that nobody can test a guess against one.

mod assignments;
mod checks;
mod escapes;
mod extent;
mod names;
mod placeholder;
mod rules;
mod values;
mod words;

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    ops::Range,
    sync::{Arc, LazyLock, Mutex, PoisonError, RwLock},
};

use anyhow::{Result, anyhow};
use hmac::{Hmac, KeyInit, Mac};
use regex::Regex;
use serde::Deserialize;
use sha2::Sha256;

pub use self::placeholder::{BLANK, blanked, is_placeholder_in};
use self::{
    assignments::measure_scheme,
    names::{SecretName, Sensitivity, classify_name},
    placeholder::{SecretKind, find_placeholders, format_placeholder},
    rules::{RULE_TABLE, Secret},
    values::is_secret_value,
};
use crate::{
    config::Section,
    domain::{Redactor, inert, is_terminal_control},
};

/// A shorter credential would match ordinary words.
pub const SHORTEST_SECRET: usize = 6;
/// A replacement can expose another secret, so masking repeats until the text is stable.
const MAX_PASS_COUNT: usize = 8;

static ESCAPE_SEQUENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
        .expect("a valid pattern")
});

#[derive(Clone, Default)]
pub struct Masker(Arc<Shared>);

#[derive(Default)]
struct Shared {
    key: Key,
    patterns: Vec<Regex>,
    learnt: RwLock<Vec<String>>,
    hid_matches_in: Mutex<BTreeSet<String>>,
}

/// A secret of this install.
#[derive(Clone, Default)]
pub struct Key(pub [u8; 32]);

impl Key {
    pub fn random() -> Result<Self> {
        let mut key = Self::default();
        getrandom::fill(&mut key.0)
            .map_err(|error| anyhow!("no random numbers for a key: {error}"))?;
        Ok(key)
    }

    /// The HMAC of the parts, in hex. Each is length-prefixed, so no byte can move between them.
    pub fn sign(&self, parts: &[&str]) -> String {
        let mut mac =
            Hmac::<Sha256>::new_from_slice(&self.0).expect("HMAC takes a key of any length");
        for part in parts {
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part.as_bytes());
        }
        hex::encode(mac.finalize().into_bytes())
    }
}

impl Masker {
    /// `settings` is the `[mask]` table.
    pub fn new(key: Key, settings: &Section) -> Result<Self> {
        #[derive(Deserialize, Default)]
        #[serde(default, deny_unknown_fields)]
        struct Settings {
            patterns: Vec<String>,
        }
        let compile = |pattern: &String| {
            Regex::new(pattern).map_err(|error| anyhow!("{}: {error}", settings.place("patterns")))
        };
        let patterns =
            settings.parse::<Settings>()?.patterns.iter().map(compile).collect::<Result<_>>()?;
        Ok(Self(Arc::new(Shared { key, patterns, ..Shared::default() })))
    }

    /// Masks one of our own credentials from now on, in case a server echoes it.
    pub fn learn(&self, secret: &str) {
        let mut learnt = self.0.learnt.write().unwrap_or_else(PoisonError::into_inner);
        if secret.len() >= SHORTEST_SECRET && !learnt.iter().any(|known| known == secret) {
            learnt.push(secret.to_owned());
        }
    }

    /// The text with no secret and no terminal control in it. Masking twice changes nothing.
    pub fn mask(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.redact(&mut text);
        text
    }

    /// Whether masking has ever changed what a search of this field found. To say so of one search
    /// alone would tell whether its guess at a secret was right.
    pub fn has_hidden_match(&self, field: &str) -> bool {
        self.0.hid_matches_in.lock().unwrap_or_else(PoisonError::into_inner).contains(field)
    }

    fn create_placeholder(&self, kind: SecretKind, secret: &str) -> String {
        format_placeholder(kind, &self.0.key.sign(&[secret]))
    }

    /// Returns the secrets of `text` that are not masked yet, sorted and disjoint.
    fn find_secrets(&self, text: &str) -> Vec<Secret> {
        let mut secrets = Vec::new();
        for known in self.0.learnt.read().unwrap_or_else(PoisonError::into_inner).iter() {
            secrets.extend(text.match_indices(known.as_str()).map(|(start, _)| Secret {
                range: start..start + known.len(),
                kind: SecretKind::Secret,
                is_fallback: false,
            }));
        }
        for captures in self.0.patterns.iter().flat_map(|pattern| pattern.captures_iter(text)) {
            let group = captures.iter().flatten().last().unwrap_or(captures.get_match());
            secrets.push(Secret {
                range: group.range(),
                kind: SecretKind::Masked,
                is_fallback: false,
            });
        }
        if !is_plain_name(text) {
            RULE_TABLE.find_secrets(text, &mut secrets);
        }
        if secrets.is_empty() { secrets } else { merge_secrets(text, secrets) }
    }
}

/// Joins overlapping secrets, and drops those that start inside a placeholder.
fn merge_secrets(text: &str, mut secrets: Vec<Secret>) -> Vec<Secret> {
    let placeholders: Vec<_> = find_placeholders(text).collect();
    let find_placeholder_at = |offset: usize| -> Option<&Range<usize>> {
        let index = placeholders.partition_point(|range| range.end <= offset);
        placeholders.get(index).filter(|range| range.contains(&offset))
    };
    secrets.retain(|Secret { range, .. }| {
        !range.is_empty() && find_placeholder_at(range.start).is_none()
    });
    // In `app:hunter2@db.example.com` the password is the secret, and the host no part of an
    // address. A fallback rule therefore waits for a pass that finds nothing else.
    if secrets.iter().any(|secret| !secret.is_fallback) {
        secrets.retain(|secret| !secret.is_fallback);
    }
    secrets.sort_by_key(|secret| (secret.range.start, Reverse(secret.range.end)));
    for Secret { range, .. } in &mut secrets {
        range.end = find_placeholder_at(range.end - 1).map_or(range.end, |inner| inner.end);
    }
    secrets.dedup_by(|next, previous| {
        let overlaps = next.range.start < previous.range.end;
        if overlaps {
            previous.range.end = previous.range.end.max(next.range.end);
        }
        overlaps
    });
    secrets
}

fn classify_field(name: &str) -> Option<SecretName<'_>> {
    RULE_TABLE.has_key_keyword(name).then(|| classify_name(name))?
}

/// Whether a field called `name` holds a secret even if its value does not look like one.
pub fn names_secret(name: &str) -> bool {
    classify_field(name).is_some_and(|name| name.sensitivity >= Sensitivity::PasswordLike)
}

impl Redactor for Masker {
    fn redact(&self, text: &mut String) {
        // First, so that a colour code cannot split a secret from its name.
        let is_printable = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
        if !is_printable && text.contains(is_terminal_control) {
            let lines = text.replace("\r\n", "\n").replace('\r', "\n");
            *text = inert(&ESCAPE_SEQUENCE.replace_all(&lines, "")).into_owned();
        }
        for _ in 0..MAX_PASS_COUNT {
            let secrets = self.find_secrets(text);
            if secrets.is_empty() {
                break;
            }
            let (mut masked, mut copied_end) = (String::with_capacity(text.len()), 0);
            for Secret { range, kind, .. } in secrets {
                masked += &text[copied_end..range.start];
                copied_end = range.end;
                masked += &self.create_placeholder(kind, &text[range]);
            }
            *text = masked + &text[copied_end..];
        }
    }

    fn note_hidden_match(&self, field: &str) {
        self.0
            .hid_matches_in
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(field.to_owned());
    }

    fn redact_named(&self, name: &str, value: &mut String) {
        let Some(name) = classify_field(name) else { return self.redact(value) };
        let original = inert(&ESCAPE_SEQUENCE.replace_all(value, "")).into_owned();
        self.redact(value);
        let unmasked = blanked(&value[measure_scheme(value)..]);
        if unmasked != BLANK && is_secret_value(name, &unmasked) {
            let (scheme, credentials) = original.split_at(measure_scheme(&original));
            *value =
                format!("{scheme}{}", self.create_placeholder(SecretKind::Secret, credentials));
        }
    }
}

/// Most labels are short words, which no built-in rule can match.
fn is_plain_name(text: &str) -> bool {
    text.len() < 13
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

#[cfg(test)]
mod samples;
#[cfg(test)]
mod tests;
