//! The record of an investigation. This is a stored format: add to it, and never change it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Activity, ActivityResult, Confirmation, Evidence, Findings, Inquiry, Intervention,
    InvestigationId, ProfileVersion, Progress, Proposal, ProposalId, ProviderName, Redact,
    Redactor, Report, Seq, Status, StepScore, Timestamp, Trend,
};

pub const EVENT_VERSION: u32 = 1;

/// Heads every report and postmortem of a demo.
pub const SYNTHETIC_NOTICE: &str = "DEMO: synthetic data, not your systems";
/// Heads each question that a postmortem leaves to its author.
pub const TO_FILL_IN: &str = "To fill in:";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub seq: Seq,
    /// By the wall clock.
    pub at: Timestamp,
    pub kind: EventKind,
}

/// Where the telemetry comes from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    Live,
    Scenario {
        folder: String,
    },
    /// Synthetic data.
    Demo {
        name: String,
    },
    /// Another install's evidence, with no sources behind it.
    HandOff {
        synthetic: bool,
    },
}

impl Origin {
    pub fn is_live(&self) -> bool {
        *self == Self::Live
    }

    pub fn is_synthetic(&self) -> bool {
        matches!(self, Self::Demo { .. } | Self::HandOff { synthetic: true })
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IncidentState {
    #[default]
    Open,
    Mitigated,
    Resolved,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Started {
        id: InvestigationId,
        title: String,
        origin: Origin,
        profile: ProfileVersion,
    },
    Asked(Inquiry),
    Began(Activity),
    Ended {
        began: Seq,
        result: ActivityResult,
    },
    Gathered(Arc<Evidence>),
    Found(Findings),
    /// A breaker changed state, or a fault was injected or lifted.
    HealthChanged(Status),
    Retried {
        provider: ProviderName,
        reason: String,
    },
    Switched {
        from: ProviderName,
        to: ProviderName,
        reason: String,
    },
    Hypothesised(String),
    Scored(StepScore),
    Intervened {
        intervention: Intervention,
        reason: String,
    },
    Reported(Report),
    /// The run ended with no report.
    Interrupted,
    /// `when` is incident time, here and below.
    Noted {
        text: String,
        when: Timestamp,
    },
    Dismissed {
        suspect: String,
        when: Timestamp,
    },
    Marked {
        state: IncidentState,
        when: Timestamp,
    },
    Watched {
        trend: Trend,
        summary: String,
        when: Timestamp,
    },
    /// The engineer resolved the incident, and said what it was.
    Confirmed {
        confirmation: Confirmation,
        when: Timestamp,
    },
    Proposed(Box<Proposal>),
    Progressed {
        proposal: ProposalId,
        progress: Progress,
        when: Timestamp,
    },
    /// Every grant was revoked from this investigation.
    Revoked {
        when: Timestamp,
    },
}

impl Redact for EventKind {
    fn redact(&mut self, with: &dyn Redactor) {
        match self {
            Self::Asked(inquiry) => inquiry.redact(with),
            Self::Began(activity) => activity.redact(with),
            Self::Ended { result, .. } => result.redact(with),
            Self::Gathered(evidence) => Arc::make_mut(evidence).redact(with),
            Self::Found(findings) => findings.redact(with),
            Self::HealthChanged(status) => status.redact(with),
            Self::Reported(report) => report.redact(with),
            Self::Started { title: text, .. }
            | Self::Retried { reason: text, .. }
            | Self::Switched { reason: text, .. }
            | Self::Hypothesised(text)
            | Self::Intervened { reason: text, .. }
            | Self::Noted { text, .. }
            | Self::Dismissed { suspect: text, .. }
            | Self::Watched { summary: text, .. } => text.redact(with),
            Self::Confirmed { confirmation, .. } => confirmation.redact(with),
            Self::Proposed(proposal) => proposal.redact(with),
            Self::Progressed { progress, .. } => progress.redact(with),
            Self::Revoked { .. } | Self::Scored(_) | Self::Interrupted | Self::Marked { .. } => {}
        }
    }
}
