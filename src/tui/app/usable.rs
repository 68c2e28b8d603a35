//! Which keys apply now. Dispatch and the help bar ask the same questions, so they agree.

use super::App;
use crate::{
    domain::{Capability, IncidentState, ProposalRecord, Query},
    tui::{
        keys::{self, Action, Place, View},
        panes::{Pane, footer::Hint, prompt::Purpose},
    },
};

impl App {
    /// The pane that keys go to.
    pub(super) fn active(&self) -> Pane {
        match (&self.confirm, &self.prompt) {
            (Some(_), _) => Pane::Confirm,
            (_, Some(_)) => Pane::Prompt,
            _ => self.overlays.last().copied().unwrap_or(self.base_pane()),
        }
    }

    pub(super) fn base_pane(&self) -> Pane {
        if self.at_start() { Pane::Start } else { self.focus }
    }

    pub(super) fn places(&self) -> Vec<Place> {
        self.places_of(self.active())
    }

    pub(super) fn places_of(&self, pane: Pane) -> Vec<Place> {
        let own: &[Place] = match pane {
            Pane::Confirm => return vec![Place::Confirming, Place::Always],
            Pane::Prompt => return vec![Place::Typing, Place::Always],
            Pane::Start => &[Place::Start],
            Pane::Findings | Pane::Conversation => &[Place::Overview, Place::Investigation],
            Pane::Evidence | Pane::Detail => &[Place::Evidence, Place::Investigation],
            Pane::Timeline | Pane::Step => &[Place::Timeline, Place::Investigation],
            Pane::Review => &[Place::Fix, Place::Investigation],
            Pane::Chaos => &[Place::Chaos],
            Pane::History => &[Place::History],
            Pane::Learning => &[Place::Learning],
            Pane::Help => &[],
        };
        [own, &[Place::General, Place::Always]].concat()
    }

    pub(super) fn has_source(&self, capability: Capability) -> bool {
        self.session.health.iter().any(|status| status.capabilities.contains(&capability))
    }

    pub(super) fn proposal(&self) -> Option<&ProposalRecord> {
        self.panes.review.record(self.investigation())
    }

    pub(super) fn is_usable(&self, action: Action) -> bool {
        let (session, investigation, pane) = (&self.session, self.investigation(), self.active());
        let begun = investigation.id.is_some();
        let shown = || investigation.evidence(self.shown_evidence()?);
        let query = || shown().map(|evidence| &evidence.request.query);
        let answerable = || query().and_then(Query::capability).is_some_and(|c| self.has_source(c));
        let injected = |status: &&crate::domain::Status| status.injected.is_some();
        let learning = &self.panes.learning;
        let purpose = self.prompt.as_ref().map(|prompt| &prompt.purpose);
        match action {
            Action::Interrupt if pane == Pane::Learning => learning.progress.is_some(),
            Action::Open | Action::Correct if pane == Pane::Learning => {
                learning.progress.is_none() && learning.runs.chosen.is_some()
            }
            Action::LearnFromAll => learning.progress.is_none() && learning.runs.chosen.is_some(),
            Action::RollBack => learning.progress.is_none() && learning.can_roll_back(),
            Action::Correct => learning.progress.is_none() && investigation.report().is_some(),
            Action::Open => match pane {
                Pane::Start => {
                    !session.opening.configured || self.panes.start.picker.chosen.is_some()
                }
                Pane::History => self.panes.history.picker.chosen.is_some(),
                Pane::Timeline => self.chosen_row().is_some(),
                Pane::Step => self.chosen_row().is_some_and(|row| row.evidence.is_some()),
                Pane::Conversation => self.panes.conversation.citation.is_some(),
                Pane::Findings | Pane::Evidence => self.shown_evidence().is_some(),
                _ => false,
            },
            Action::Ask => !self.at_start() || session.opening.configured,
            Action::AskAgain => investigation.inquiry().is_some(),
            Action::Interrupt => investigation.is_running(),
            Action::Query => {
                self.has_source(Capability::Metrics) || self.has_source(Capability::Logs)
            }
            Action::Next | Action::Previous => match pane {
                Pane::Review => investigation.proposals.len() > 1,
                Pane::Findings => self.wide && !self.zoomed && shown().is_some(),
                _ => !investigation.evidence.is_empty(),
            },
            Action::Dismiss | Action::Focus => {
                pane == Pane::Findings && self.panes.findings.suspects.chosen.is_some()
            }
            Action::Rerun => answerable(),
            Action::Edit => {
                let typed = matches!(
                    query(),
                    Some(
                        Query::Metrics { .. }
                            | Query::MetricsNow { .. }
                            | Query::Logs { .. }
                            | Query::LogPatterns { .. }
                    )
                );
                typed && answerable()
            }
            Action::Copy if pane == Pane::Review => {
                self.proposal().is_some_and(|record| record.proposal.action.is_some())
            }
            Action::Copy => shown().is_some(),
            Action::Approve | Action::Reject => {
                self.proposal().is_some_and(ProposalRecord::is_pending)
            }
            Action::NextPane | Action::PreviousPane | Action::Zoom => self.view != View::Fix,
            Action::RunMissed => !session.recovered.is_empty(),
            Action::Watch => session.watching || investigation.inquiry().is_some(),
            Action::Mitigate => begun && investigation.state == IncidentState::Open,
            Action::Resolve => begun && investigation.state != IncidentState::Resolved,
            Action::Reopen => investigation.state != IncidentState::Open,
            Action::CopyStatus | Action::Postmortem | Action::HandOff => begun,
            Action::Chaos | Action::Inject(_) => !session.health.is_empty(),
            Action::Lift => (session.health.iter().filter(injected))
                .any(|status| Some(&status.component) == self.panes.chaos.chosen.as_ref()),
            Action::Restore => session.health.iter().any(|status| injected(&status)),
            Action::KillProviders => session.providers().next().is_some(),
            Action::ForceFallback => session.next_provider().is_some(),
            Action::SwitchLanguage => matches!(purpose, Some(Purpose::Query(..))),
            Action::NewLine => purpose.is_some_and(Purpose::takes_lines),
            Action::Older | Action::Newer => self.prompt.as_ref().is_some_and(|prompt| {
                let edge =
                    if action == Action::Older { 0 } else { prompt.editor.lines().len() - 1 };
                prompt.editor.cursor().0 == edge && self.typed.contains_key(prompt.purpose.title())
            }),
            Action::Yes => self.confirm.as_ref().is_some_and(|confirm| confirm.read),
            Action::Filter => match pane {
                Pane::Start => session.opening.configured,
                Pane::Evidence | Pane::Detail | Pane::Timeline | Pane::History | Pane::Help => true,
                _ => false,
            },
            Action::Back => {
                !self.overlays.is_empty()
                    || !self.filter(pane).is_empty()
                    || self.zoomed
                    || (self.view, self.focus) != (View::Overview, Pane::Findings)
            }
            _ => true,
        }
    }

    /// The keys for the help bar, and those that it must never drop.
    pub(super) fn hints(&self) -> (Vec<Hint>, Vec<Hint>) {
        let places = self.places();
        let unread = self.confirm.as_ref().is_some_and(|confirm| !confirm.read);
        let mut hints: Vec<Hint> = Vec::new();
        for binding in keys::active(&places).filter(|one| !one.hint.is_empty()) {
            let word = match binding.action {
                Action::Open
                    if self.active() == Pane::Start && !self.session.opening.configured =>
                {
                    "demo"
                }
                Action::Demo if !self.session.opening.configured => continue,
                Action::Down if !unread => continue,
                Action::History if self.active() == Pane::History => continue,
                Action::Watch if self.session.watching => "stop watching",
                _ => binding.hint,
            };
            if let Some(key) = binding.keys().find(|key| !self.starts_question(key))
                && self.is_usable(binding.action)
                && hints.iter().all(|hint| hint.key != key)
            {
                hints.push(Hint { key, word, action: binding.action });
            }
        }
        let pinned = |hint: &mut Hint| match hint.action {
            Action::Quit => self.active() == Pane::Start,
            action => matches!(action, Action::Back | Action::Help),
        };
        let pinned = hints.extract_if(.., pinned).collect();
        (hints, pinned)
    }
}
