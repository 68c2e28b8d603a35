//! What an incident looked like, as weighted features that can be compared with another's.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use crate::domain::{Findings, Investigation};

const SUSPECTS: usize = 5;
const REASONS: usize = 8;
const ALERTS: usize = 8;
const FEATURE_BYTES: usize = 8;

/// Features by their hash. This is a stored format, so the hash and the names must not change.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Signature(BTreeMap<u32, f32>);

impl Signature {
    pub fn of(investigation: &Investigation, findings: &Findings) -> Self {
        let mut signature = Self::default();
        for (suspect, rank) in findings.suspects.iter().take(SUSPECTS).zip(1u8..) {
            let weight = 1.0 / f32::from(rank);
            signature.add_service(&suspect.name, weight);
            for (reason, place) in suspect.reasons.iter().take(REASONS).zip(1u8..) {
                let weight = weight / f32::from(place).sqrt();
                signature.add(&["signal", &suspect.name, &reason.signal], weight);
                // The same kind of fault in another service is worth recalling too, but less so.
                signature.add(&["kind", &reason.signal], weight * 0.4);
            }
        }
        for symptom in findings.symptoms.iter().take(REASONS) {
            signature.add(&["symptom", &symptom.signal], 0.2);
        }
        for alert in investigation.firing().iter().take(ALERTS) {
            signature.add(&["alert", &alert.name], 0.25);
        }
        if let Some(page) = investigation.inquiry().and_then(|inquiry| inquiry.page.as_ref()) {
            signature.add(&["alert", &page.name], 0.5);
        }
        signature
    }

    pub fn add_service(&mut self, service: &str, weight: f32) {
        self.add(&["service", service], weight * 1.5);
    }

    fn add(&mut self, name: &[&str], weight: f32) {
        let hash = Sha256::digest(name.join("\n"));
        let kept =
            self.0.entry(u32::from_le_bytes([hash[0], hash[1], hash[2], hash[3]])).or_default();
        *kept = kept.max(weight);
    }

    /// Scaled to unit length, so that comparing two is a dot product.
    fn unit(&self) -> impl Iterator<Item = (u32, f32)> {
        let length = self.0.values().map(|weight| weight * weight).sum::<f32>().sqrt();
        self.0.iter().map(move |(feature, weight)| (*feature, weight / length))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.unit()
            .flat_map(|(feature, weight)| [feature.to_le_bytes(), weight.to_le_bytes()])
            .flatten()
            .collect()
    }

    /// A function from a stored signature to its cosine similarity with this one.
    pub fn comparer(&self) -> impl Fn(&[u8]) -> f64 {
        let own: foldhash::HashMap<u32, f32> = self.unit().collect();
        move |stored| {
            let (features, _) = stored.as_chunks::<FEATURE_BYTES>();
            let shared = features.iter().filter_map(|&[a, b, c, d, e, f, g, h]| {
                Some(own.get(&u32::from_le_bytes([a, b, c, d]))? * f32::from_le_bytes([e, f, g, h]))
            });
            f64::from(shared.sum::<f32>())
        }
    }
}
