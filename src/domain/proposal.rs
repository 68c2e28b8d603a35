//! Proposed fixes, and what became of each.

use std::{collections::BTreeSet, fmt};

use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::{AgentName, EvidenceId, Labels, ProposalId, Scope, Timestamp, Trend};

/// How long a proposal can be approved, unless `[gate] proposal_ttl` is set.
pub const DEFAULT_PROPOSAL_TTL: TimeDelta = TimeDelta::hours(1);

/// One of the user's actions, with a value for each parameter.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ActionCall {
    pub action: String,
    pub parameters: Labels,
}

/// In rising order of severity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Allow,
    Review,
    Block,
}

impl fmt::Display for Ruling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Risk {
    /// From 0 to 100.
    pub score: f64,
    /// From 0 to 1.
    pub confidence: f64,
}

impl Risk {
    /// By the score alone.
    pub fn ruling(self) -> Ruling {
        match self.score {
            ..30.0 => Ruling::Allow,
            ..=70.0 => Ruling::Review,
            _ => Ruling::Block,
        }
    }
}

/// One rule of the gate that fired.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Objection {
    pub ruling: Ruling,
    pub rule: String,
    pub reason: String,
}

impl Objection {
    pub fn cannot_act(reason: String) -> Self {
        Self { ruling: Ruling::Block, rule: "cannot_act".to_owned(), reason }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GateVerdict {
    /// The most severe first. With none, the action is allowed.
    pub objections: Vec<Objection>,
    /// None when no model scored it.
    pub risk: Option<Risk>,
}

impl GateVerdict {
    pub fn ruling(&self) -> Ruling {
        self.objections.iter().map(|objection| objection.ruling).max().unwrap_or(Ruling::Allow)
    }
}

/// The part of a proposal that sentinel can run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GatedAction {
    pub call: ActionCall,
    /// Exactly what would run, quoted for reading. No shell ever sees it.
    pub command: String,
    pub verdict: GateVerdict,
}

/// A whole section of a runbook, for the reviewer to read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunbookExcerpt {
    pub title: String,
    pub heading: String,
    /// Markdown, as it was written.
    pub text: String,
}

/// How sentinel tells that an action worked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecoveryCheck {
    /// The leading suspect's signals return to normal.
    #[default]
    SuspectRecovers,
    /// No alert of this name is active for `subject`, the service that it was about.
    AlertStops { name: String, subject: Option<String> },
    /// The execution reads the silence back, and no recovery is expected.
    AlertSilenced,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub id: ProposalId,
    pub agent: AgentName,
    pub scope: Scope,
    /// What to do. This and the other texts are Markdown.
    pub summary: String,
    pub why: String,
    pub evidence: Vec<EvidenceId>,
    pub risk: String,
    pub undo: String,
    /// How to tell that it worked.
    pub verify: String,
    /// Why it may be wrong: unsupported claims, blind spots, no confirmed cause.
    pub doubts: Vec<String>,
    /// None when it is advice for a person to carry out.
    pub action: Option<GatedAction>,
    #[serde(default)]
    pub runbook_excerpts: Vec<RunbookExcerpt>,
    #[serde(default)]
    pub check: RecoveryCheck,
    /// By the wall clock. None for advice, and in a proposal that 0.3.0 or earlier stored.
    #[serde(default)]
    pub expires_at: Option<Timestamp>,
    /// The scope labels that the alert to be silenced does not have.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub absent_labels: BTreeSet<String>,
    /// The flags that select the configuration and the sources that it was made with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cli_flags: Vec<String>,
    /// In a hand-off, the command that the sender could run. It is only ever shown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sender_command: Option<String>,
}

impl Proposal {
    pub fn is_blocked(&self) -> bool {
        self.action.as_ref().is_some_and(|action| action.verdict.ruling() == Ruling::Block)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decider {
    /// By the name of their account.
    Human(String),
    /// The user's grant, which allows this to run unattended.
    Grant,
}

impl fmt::Display for Decider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Human(name) => name,
            Self::Grant => "an unattended grant",
        })
    }
}

/// A step in a proposal's life.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Rejected(Decider),
    /// With no later step, the command may or may not have run; it never runs again.
    Approved(Decider),
    /// It was closed undecided, or the last check before running stopped it.
    Stopped {
        reason: String,
    },
    Ran {
        succeeded: bool,
        output: String,
    },
    Rechecked {
        trend: Trend,
        summary: String,
    },
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected(by) => write!(f, "rejected by {by}"),
            Self::Approved(by) => write!(f, "approved by {by}"),
            Self::Stopped { reason } => write!(f, "not run: {reason}"),
            Self::Ran { succeeded: true, .. } => write!(f, "ran and succeeded"),
            Self::Ran { succeeded: false, .. } => write!(f, "ran and failed"),
            Self::Rechecked { trend, summary } => {
                // The summary is Markdown, and this is plain text.
                let summary = summary.replace('`', "");
                write!(f, "afterwards {}: {summary}", format!("{trend:?}").to_lowercase())
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct ProposalRecord {
    pub proposal: Proposal,
    /// Oldest first, in incident time.
    pub progress: Vec<(Timestamp, Progress)>,
    pub expires_at: Timestamp,
}

impl ProposalRecord {
    pub fn new(proposal: Proposal, proposed_at: Timestamp) -> Self {
        let default_expiry = || proposed_at.checked_add_signed(DEFAULT_PROPOSAL_TTL);
        let expires_at = proposal.expires_at.or_else(default_expiry).unwrap_or(proposed_at);
        Self { proposal, progress: Vec::new(), expires_at }
    }

    /// Whether the gate let it through, and no decision or closure is recorded.
    pub fn is_undecided(&self) -> bool {
        self.progress.is_empty() && self.proposal.action.is_some() && !self.proposal.is_blocked()
    }

    /// Whether it waits, now, for a person to approve or reject it.
    pub fn is_pending(&self) -> bool {
        self.is_undecided() && Utc::now() < self.expires_at
    }

    pub fn has_run(&self) -> bool {
        self.progress.iter().any(|(_, step)| matches!(step, Progress::Ran { .. }))
    }

    pub fn has_recovered(&self) -> bool {
        matches!(
            self.progress.last(),
            Some((_, Progress::Rechecked { trend: Trend::Recovered, .. }))
        )
    }

    /// Whether it ran here, and its check has yet to pass.
    pub fn awaits_recovery(&self) -> bool {
        self.proposal.action.is_some()
            && self.proposal.check != RecoveryCheck::AlertSilenced
            && self.has_run()
            && !self.has_recovered()
    }

    /// Returns what to call it. A fix that has run must not read as one to carry out.
    pub fn get_title(&self) -> &'static str {
        match self.progress.first() {
            _ if self.has_run() => "Fix already run",
            Some((_, Progress::Rejected(_))) => "Rejected fix",
            _ => "Proposed fix",
        }
    }
}

crate::redact_fields!(Objection: reason);
crate::redact_fields!(GateVerdict: objections);
crate::redact_fields!(GatedAction: call, command, verdict);
crate::redact_fields!(RunbookExcerpt: title, heading, text);
crate::redact_fields!(
    Proposal: summary, why, risk, undo, verify, doubts, action, runbook_excerpts, check, cli_flags,
    sender_command
);

impl super::Redact for RecoveryCheck {
    fn redact(&mut self, with: &dyn super::Redactor) {
        if let Self::AlertStops { name, subject } = self {
            name.redact(with);
            subject.redact(with);
        }
    }
}

/// By value alone: a parameter called `secret` names one, and the reviewer must see which.
impl super::Redact for ActionCall {
    fn redact(&mut self, with: &dyn super::Redactor) {
        let masked = |mut text: String| {
            with.redact(&mut text);
            text
        };
        with.redact(&mut self.action);
        let parameters = std::mem::take(&mut self.parameters).into_iter();
        self.parameters = parameters.map(|(name, value)| (masked(name), masked(value))).collect();
    }
}

impl super::Redact for Progress {
    fn redact(&mut self, with: &dyn super::Redactor) {
        match self {
            Self::Rejected(Decider::Grant) | Self::Approved(Decider::Grant) => {}
            Self::Rejected(Decider::Human(text))
            | Self::Approved(Decider::Human(text))
            | Self::Stopped { reason: text }
            | Self::Ran { output: text, .. }
            | Self::Rechecked { summary: text, .. } => text.redact(with),
        }
    }
}
