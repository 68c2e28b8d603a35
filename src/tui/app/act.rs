//! What each action does.

use super::{App, Destination, Effect, Export};
use crate::{
    domain::{Command, Component, Fault, IncidentState, InvestigationId},
    export::{handoff, status},
    learn::Progress,
    tui::{
        draw::scroll::Move,
        keys::Action,
        panes::{
            Pane,
            confirm::Confirm,
            history::History,
            learning::Study,
            prompt::{Prompt, Purpose},
            start::Entry,
        },
        zone::Zone,
    },
};

impl App {
    /// The action is usable.
    pub(super) fn act(&mut self, action: Action) {
        let pane = self.active();
        match action {
            Action::Up => self.move_in(pane, Move::By(-1)),
            Action::Down => self.move_in(pane, Move::By(1)),
            Action::PageUp => self.move_in(pane, Move::Pages(-1)),
            Action::PageDown => self.move_in(pane, Move::Pages(1)),
            Action::Top => self.move_in(pane, Move::To(0)),
            Action::Bottom => self.move_in(pane, Move::END),
            Action::Next => self.step(1),
            Action::Previous => self.step(-1),
            Action::NextPane => self.cycle(1),
            Action::PreviousPane => self.cycle(-1),
            Action::Show(view) => self.show(view),
            Action::Zoom => self.zoomed = !self.zoomed,
            Action::Open => self.open(pane),
            Action::Back => self.back(),
            Action::Help => self.toggle(Pane::Help),
            Action::Chaos => {
                self.tried_chaos = true;
                self.toggle(Pane::Chaos);
            }
            Action::History => {
                self.panes.history = History::default();
                self.effects.push(Effect::ListHistory);
                self.toggle(Pane::History);
            }
            Action::Learning => {
                self.toggle(Pane::Learning);
                if self.overlays.contains(&Pane::Learning) && self.panes.learning.progress.is_none()
                {
                    self.effects.push(Effect::Study(Study::Look));
                }
            }
            Action::Correct => {
                let chosen = if pane == Pane::Learning {
                    &self.panes.learning.runs.chosen
                } else {
                    &self.investigation().id
                };
                if let Some(id) = chosen.clone() {
                    self.prompt_for(Purpose::Correction(id), "");
                }
            }
            Action::LearnFromAll => self.learn(Vec::new()),
            Action::Interrupt if pane == Pane::Learning => {
                self.panes.learning.progress = None;
                self.effects.push(Effect::Study(Study::Stop));
            }
            Action::RollBack => {
                let question = "Go back to the profile before this one? No version is deleted.";
                self.confirm = Some(Confirm::new(question, None, Effect::Study(Study::RollBack)));
            }
            Action::Zone => {
                self.zone = if self.zone == Zone::Utc { Zone::Local } else { Zone::Utc }
            }
            Action::Freeze => self.frozen = true,
            Action::Demo => self.effects.push(Effect::Open(Destination::Demo)),
            Action::New => self.leave(Destination::New),
            Action::Break if self.investigation().is_running() => self.send(Command::Interrupt),
            Action::Break | Action::Quit => self.effects.push(Effect::Quit),
            Action::Suspend => self.effects.push(Effect::Suspend),

            Action::Ask => self.prompt_for(Purpose::Question, ""),
            Action::Note => self.prompt_for(Purpose::Note, ""),
            Action::Filter => {
                let typed = self.filter(pane).to_owned();
                self.prompt_for(Purpose::Filter(pane), &typed);
            }
            Action::Query => self.prompt_for_query(),
            Action::Resolve => {
                let standing = self.investigation().standing();
                let cause = standing.and_then(|found| Some(found.cause()?.name.clone()));
                let confirmed = self.investigation().confirmed.as_ref().map(|it| it.cause.clone());
                self.prompt_for(Purpose::Cause, &confirmed.or(cause).unwrap_or_default());
            }
            Action::Postmortem => self.prompt_for_file(Export::Postmortem, "postmortem", "md"),
            Action::HandOff => {
                self.prompt_for_file(Export::HandOff, "incident", handoff::EXTENSION)
            }
            Action::Submit | Action::NewLine | Action::Older | Action::Newer => self.edit(action),
            Action::SwitchLanguage => self.edit(action),
            Action::Yes => self.effects.extend(self.confirm.take().map(|confirm| confirm.effect)),
            Action::Cancel => {
                if self.confirm.take().is_none()
                    && let Some(Prompt { purpose: Purpose::Filter(pane), .. }) = self.prompt.take()
                {
                    self.filters.remove(&pane);
                }
            }

            Action::Rerun | Action::Edit => self.requery(action),
            Action::Copy => self.copy(pane),
            Action::CopyStatus => {
                let (investigation, spots) = (self.investigation(), &self.session.blind_spots);
                let recorded = investigation.window().filter(|_| !investigation.origin.is_live());
                let now = self.session.opening.at.or(recorded.map(|window| window.end));
                let text = status::render(investigation, spots, now.unwrap_or(self.now));
                self.offer_to_clipboard("status update", text);
            }
            Action::Interrupt => self.send(Command::Interrupt),
            Action::AskAgain => {
                let asked = self.investigation().inquiry().map(|one| one.question.clone());
                self.send(Command::Ask { question: asked.unwrap_or_default(), page: None });
            }
            Action::RunMissed => {
                if let Some((source, _)) = self.session.recovered.first().cloned() {
                    self.tell(format!("Running what {source} missed."));
                    self.send(Command::RunMissed(source));
                }
            }
            Action::Watch => self.send(Command::Watch(!self.session.watching)),
            Action::Mitigate => self.send(Command::Mark(IncidentState::Mitigated)),
            Action::Reopen => self.send(Command::Mark(IncidentState::Open)),
            Action::Focus => {
                let name = self.panes.findings.suspects.chosen.clone().unwrap_or_default();
                self.ask(format!("What is wrong with {name}?"), None);
            }
            Action::Dismiss => {
                let name = self.panes.findings.suspects.chosen.clone().unwrap_or_default();
                let question = format!("Dismiss {name}? It stays out of this investigation.");
                self.confirm =
                    Some(Confirm::new(question, None, Effect::Send(Command::Dismiss(name))));
            }
            Action::Approve | Action::Reject => self.decide(action),
            // The emergency stop asks nothing first.
            Action::Revoke => self.send(Command::Revoke),

            Action::Inject(fault) => self.inject(self.panes.chaos.chosen.clone(), Some(fault)),
            Action::Lift => self.inject(self.panes.chaos.chosen.clone(), None),
            Action::Restore => self.send(Command::Restore),
            Action::KillProviders => {
                let all: Vec<_> =
                    self.session.providers().map(|one| one.component.clone()).collect();
                self.inject(all, Some(Fault::Kill));
            }
            Action::ForceFallback => {
                let spared = |one: &&crate::domain::Status| {
                    one.health.is_usable() && one.injected != Some(Fault::Kill)
                };
                let next = self.session.providers().find(spared).map(|one| one.component.clone());
                self.inject(next, Some(Fault::Kill));
            }
        }
    }

    fn inject(&mut self, targets: impl IntoIterator<Item = Component>, fault: Option<Fault>) {
        targets.into_iter().for_each(|target| self.send(Command::Inject { target, fault }));
    }

    fn open(&mut self, pane: Pane) {
        match pane {
            Pane::Start if !self.session.opening.configured => self.act(Action::Demo),
            Pane::Start if self.panes.start.picker.chosen == Some(Entry::Fold) => {
                self.panes.start.unfolded = !self.panes.start.unfolded;
            }
            Pane::Start => {
                let page = self.panes.start.chosen(self.filter(Pane::Start)).cloned();
                self.ask(String::new(), page);
            }
            Pane::History => match self.panes.history.picker.chosen.clone() {
                id if id == self.investigation().id => self.toggle(Pane::History),
                id => id.into_iter().for_each(|id| self.leave(Destination::Resume(id))),
            },
            Pane::Learning => self.learn(self.panes.learning.runs.chosen.iter().cloned().collect()),
            Pane::Evidence => self.focus_on(Pane::Detail),
            Pane::Timeline | Pane::Step => match self.chosen_row().and_then(|row| row.evidence) {
                Some(id) => self.open_evidence(id),
                None => self.focus_on(Pane::Step),
            },
            _ => self.shown_evidence().into_iter().for_each(|id| self.open_evidence(id)),
        }
    }

    fn learn(&mut self, runs: Vec<InvestigationId>) {
        self.panes.learning.progress =
            Some(Progress { doing: "Starting".to_owned(), done: 0, total: 0 });
        self.effects.push(Effect::Study(Study::Learn(runs)));
    }

    fn leave(&mut self, destination: Destination) {
        let effect = Effect::Open(destination);
        let loss = match (&self.session.unsaved, self.investigation()) {
            (Some(_), current) if current.id.is_some() => "This investigation is not saved.",
            (_, current) if current.is_running() => "A question is still running.",
            _ => return self.effects.push(effect),
        };
        self.confirm = Some(Confirm::new(format!("{loss} Leave it?"), None, effect));
    }

    fn copy(&mut self, pane: Pane) {
        if pane == Pane::Review {
            let action = self.proposal().and_then(|record| record.proposal.action.clone());
            return action
                .into_iter()
                .for_each(|one| self.offer_to_clipboard("command", one.command));
        }
        let shown = self.shown_evidence().and_then(|id| self.investigation().evidence(id));
        if let Some(query) = shown.map(|evidence| evidence.request.query.to_string()) {
            self.offer_to_clipboard("query", query);
        }
    }

    /// A terminal does not say whether it took the text.
    fn offer_to_clipboard(&mut self, what: &str, text: String) {
        self.effects.push(Effect::Copy(text));
        self.tell(format!("Sent the {what} to the terminal's clipboard."));
    }

    fn decide(&mut self, action: Action) {
        let Some(proposal) = self.proposal().map(|record| record.proposal.clone()) else { return };
        self.panes.review.step(&self.session.investigation, 0);
        let (question, command) = match action {
            Action::Approve => ("Run this command now?", Command::Approve(proposal.id)),
            _ => ("Reject this command?", Command::Reject(proposal.id)),
        };
        self.confirm = Some(Confirm::new(question, proposal.action, Effect::Send(command)));
    }
}
