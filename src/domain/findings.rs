//! What code concluded from the evidence, with no model.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{ChangeKind, EntityKind, EvidenceId, FaultType, Timestamp, Window};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    CauseFound,
    #[default]
    Inconclusive,
    NoFault,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::CauseFound => "cause found",
            Self::Inconclusive => "inconclusive",
            Self::NoFault => "no fault",
        })
    }
}

/// One fact that a person can check.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reason {
    /// A sentence of Markdown with no citation; `evidence` holds those.
    pub text: String,
    pub evidence: Vec<EvidenceId>,
    /// What moved, named alike in every recording: a metric name or a log template.
    pub signal: String,
    /// How far it moved, on the analyst's own scale.
    pub strength: f64,
    /// The log of how bad it is. Unlike `strength`, it does not grow as samples add certainty.
    /// A deploy has none: it may well be the rollback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub depth: Option<f64>,
    pub since: Option<Timestamp>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Suspect {
    pub name: String,
    pub kind: EntityKind,
    pub namespace: Option<String>,
    pub fault_type: FaultType,
    /// The probability that it is the cause; `None` if the analyst did not score it.
    pub confidence: Option<f64>,
    /// One sentence of Markdown: what is broken, how, since when, and after which change.
    pub diagnosis: String,
    pub trigger: Option<Trigger>,
    pub summary: String,
    /// For ranking only; it is not a probability.
    pub score: f64,
    /// The terms of its log-odds, by feature.
    pub contributions: BTreeMap<String, f64>,
    pub since: Option<Timestamp>,
    pub reasons: Vec<Reason>,
    pub evidence: Vec<EvidenceId>,
}

impl Suspect {
    /// Whether a change that can be rolled back triggered its fault.
    pub fn was_changed(&self) -> bool {
        self.trigger.as_ref().is_some_and(|trigger| trigger.kind.is_revertible())
    }
}

/// The change that came just before a suspect's fault.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    pub kind: ChangeKind,
    pub summary: String,
    pub evidence: Vec<EvidenceId>,
}

/// One of the four things that must be known of an entity to call it healthy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aspect {
    Availability,
    Errors,
    Latency,
    Saturation,
}

/// The entities of which exactly these aspects were read and understood.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    pub aspects: Vec<Aspect>,
    pub entities: Vec<String>,
}

/// A source and time that could not be seen, or not fully.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BlindSpot {
    pub source: super::SourceName,
    pub reason: String,
    pub window: Option<Window>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    pub verdict: Verdict,
    /// Why the verdict is not `cause_found`.
    pub doubt: Option<String>,
    /// Best first.
    pub suspects: Vec<Suspect>,
    pub onset: Option<Timestamp>,
    /// The window that was examined, after any widening.
    pub window: Option<Window>,
    /// What users feel.
    pub symptoms: Vec<Reason>,
    /// Services from the cause to the symptom.
    pub chain: Vec<String>,
    pub ruled_out: Vec<Reason>,
    /// Changes near the onset, whether or not they are blamed.
    #[serde(default)]
    pub changes: Vec<Reason>,
    /// Earlier episodes that have recovered, and are no part of this incident.
    #[serde(default)]
    pub history: Vec<Reason>,
    #[serde(default)]
    pub coverage: Vec<Coverage>,
    /// The lessons that kept a signal out of the ranking.
    #[serde(default)]
    pub lessons: Vec<String>,
    /// Services whose signals were all seen to come back.
    #[serde(default)]
    pub recovered: Vec<String>,
    /// Every service and node seen in any source.
    pub services: Vec<String>,
    /// What the sweep itself left out, such as queries past its budget.
    pub unexamined: Vec<BlindSpot>,
    /// False while some source has yet to answer.
    pub settled: bool,
}

/// How a repeated sweep compares with the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    Worse,
    Unchanged,
    Recovered,
    /// The signals that showed the fault could not be read.
    Unknown,
}

crate::redact_fields!(Reason: text, signal);
crate::redact_fields!(Suspect: name, namespace, diagnosis, trigger, summary, reasons);
crate::redact_fields!(Trigger: summary);
crate::redact_fields!(Coverage: entities);
crate::redact_fields!(BlindSpot: reason);
crate::redact_fields!(Findings: doubt, suspects, symptoms, chain, ruled_out, changes, history, coverage, lessons, recovered, services, unexamined);
