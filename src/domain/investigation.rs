//! An investigation's state, folded from its events. Replay executes nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    Activity, Alert, AlertState, Confirmation, Data, Event, EventKind, Evidence, EvidenceId,
    Findings, IncidentState, Inquiry, InvestigationId, Origin, PastIncident, ProfileVersion,
    ProposalId, ProposalRecord, ProviderName, Report, SourceName, Timestamp, Usage, Window,
};

/// A question and, once there is one, its answer.
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    pub inquiry: Inquiry,
    pub report: Option<Report>,
    pub interrupted: bool,
    /// How much evidence there was when it was asked.
    pub evidence_before: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Note {
    pub when: Timestamp,
    pub text: String,
}

#[derive(Debug, Clone, Default)]
pub struct Investigation {
    /// None until the first question.
    pub id: Option<InvestigationId>,
    pub title: String,
    pub origin: Origin,
    pub profile: ProfileVersion,
    pub events: Vec<Event>,
    pub turns: Vec<Turn>,
    /// In order of id.
    pub evidence: Vec<Arc<Evidence>>,
    pub findings: Findings,
    pub hypothesis: String,
    pub notes: Vec<Note>,
    pub dismissed: BTreeSet<String>,
    pub state: IncidentState,
    pub confirmed: Option<Confirmation>,
    pub proposals: Vec<ProposalRecord>,
}

impl Investigation {
    pub fn replay(events: impl IntoIterator<Item = Event>) -> Self {
        let mut investigation = Self::default();
        events.into_iter().for_each(|event| investigation.apply(event));
        investigation
    }

    pub fn apply(&mut self, event: Event) {
        match &event.kind {
            EventKind::Started { id, title, origin, profile } => {
                self.id = Some(id.clone());
                self.title.clone_from(title);
                self.origin = origin.clone();
                self.profile = *profile;
            }
            EventKind::Asked(inquiry) => self.turns.push(Turn {
                inquiry: inquiry.clone(),
                report: None,
                interrupted: false,
                evidence_before: self.evidence.len(),
            }),
            EventKind::Gathered(evidence) => self.evidence.push(Arc::clone(evidence)),
            EventKind::Found(findings) => self.findings = findings.clone(),
            EventKind::Hypothesised(text) => self.hypothesis.clone_from(text),
            EventKind::Reported(report) => {
                if let Some(turn) = self.turns.last_mut() {
                    turn.report = Some(report.clone());
                }
            }
            EventKind::Interrupted => {
                if let Some(turn) = self.turns.last_mut() {
                    turn.interrupted = true;
                }
            }
            EventKind::Noted { text, when } => {
                self.notes.push(Note { when: *when, text: text.clone() })
            }
            EventKind::Dismissed { suspect, .. } => {
                self.findings.suspects.retain(|found| found.name != *suspect);
                self.dismissed.insert(suspect.clone());
            }
            EventKind::Marked { state, .. } => self.state = *state,
            EventKind::Confirmed { confirmation, .. } => {
                self.confirmed = Some(confirmation.clone())
            }
            EventKind::Proposed(proposal) => {
                self.proposals.push(ProposalRecord::new((**proposal).clone(), event.at))
            }
            EventKind::Progressed { proposal, progress, when } => {
                if let Some(record) =
                    self.proposals.iter_mut().find(|record| record.proposal.id == *proposal)
                {
                    record.progress.push((*when, progress.clone()));
                }
            }
            _ => {}
        }
        self.events.push(event);
    }

    pub fn evidence(&self, id: EvidenceId) -> Option<&Arc<Evidence>> {
        self.evidence.get(usize::try_from(id.0).ok()?.checked_sub(1)?)
    }

    /// What was gathered since the latest question.
    pub fn current_evidence(&self) -> &[Arc<Evidence>] {
        &self.evidence[self.turns.last().map_or(0, |turn| turn.evidence_before)..]
    }

    pub fn proposal(&self, id: &ProposalId) -> Option<&ProposalRecord> {
        self.proposals.iter().find(|record| record.proposal.id == *id)
    }

    /// The alerts that each source last reported as firing, the newest first.
    pub fn firing(&self) -> Vec<&Alert> {
        let mut latest = BTreeMap::new();
        for evidence in &self.evidence {
            if let Data::Alerts(alerts) = &evidence.data {
                latest.insert(&evidence.source, alerts);
            }
        }
        let mut firing: Vec<_> = latest
            .into_values()
            .flatten()
            .filter(|alert| alert.state == AlertState::Firing)
            .collect();
        firing.sort_by_key(|alert| std::cmp::Reverse(alert.starts_at));
        firing
    }

    /// The past incidents that the latest question brought to mind.
    pub fn recalled(&self) -> &[PastIncident] {
        let found = self.current_evidence().iter().find_map(|evidence| match &evidence.data {
            Data::Recalled(incidents) => Some(incidents.as_slice()),
            _ => None,
        });
        found.unwrap_or_default()
    }

    pub fn inquiry(&self) -> Option<&Inquiry> {
        self.turns.last().map(|turn| &turn.inquiry)
    }

    /// The latest question's window, as far back as the sweep widened it.
    pub fn window(&self) -> Option<Window> {
        let asked = self.inquiry()?.window;
        let start = self.findings.window.map_or(asked.start, |swept| swept.start.min(asked.start));
        Some(Window { start, ..asked })
    }

    /// The past moment that the latest question was about, if it was not about the present.
    pub fn pinned_time(&self) -> Option<Timestamp> {
        self.events
            .iter()
            .rev()
            .find_map(|event| match &event.kind {
                EventKind::Asked(inquiry) => Some((event.at, inquiry.window.end)),
                _ => None,
            })
            .filter(|(asked, about)| (*asked - *about).num_minutes() != 0)
            .map(|(_, about)| about)
    }

    pub fn report(&self) -> Option<&Report> {
        self.turns.iter().rev().find_map(|turn| turn.report.as_ref())
    }

    /// Tokens and cost so far, for each provider.
    pub fn usage(&self) -> BTreeMap<&ProviderName, Usage> {
        let mut totals: BTreeMap<_, Usage> = BTreeMap::new();
        for event in &self.events {
            if let EventKind::Ended { began, result } = &event.kind
                && let Some(used) = result.usage
                && let Some(EventKind::Began(Activity::Model { provider, .. })) =
                    self.events.get(began.0 as usize).map(|began| &began.kind)
            {
                let total = totals.entry(provider).or_default();
                total.input_tokens += used.input_tokens;
                total.output_tokens += used.output_tokens;
                total.estimated |= used.estimated;
                total.cost =
                    used.cost.map(|cost| cost + total.cost.unwrap_or_default()).or(total.cost);
            }
        }
        totals
    }

    pub fn is_running(&self) -> bool {
        self.turns.last().is_some_and(|turn| turn.report.is_none() && !turn.interrupted)
    }

    /// The queries that this source could not answer, and has not answered since.
    pub fn missed(&self, source: &SourceName) -> Vec<&Arc<Evidence>> {
        let mut missed: Vec<&Arc<Evidence>> = Vec::new();
        for evidence in self.evidence.iter().filter(|evidence| evidence.source == *source) {
            missed.retain(|earlier| earlier.request.query != evidence.request.query);
            if evidence.outcome.outage().is_some() {
                missed.push(evidence);
            }
        }
        missed
    }
}
