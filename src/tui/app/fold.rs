//! Takes in what the engine and the driver say.

use super::{App, Effect, Reply};
use crate::{
    domain::{Event, EventKind, Intervention, Progress, Update},
    tui::{
        keys::{self, Action, View},
        panes::{Pane, confirm::Confirm, prompt::Purpose},
    },
};

impl App {
    pub fn update(&mut self, update: Update) {
        let session = &mut self.session;
        match update {
            Update::Event(event) => self.record(event),
            Update::Draft(draft) => session.draft = draft,
            Update::Health(health) => (session.health, session.changed) = (health, true),
            Update::Pages { alerts, problems } => {
                session.alert_problems = Some(problems);
                self.panes.start.receive(alerts, session.opening.at.unwrap_or(self.now));
            }
            Update::Watching(on) => session.watching = on,
            Update::Unsaved(reason) => session.unsaved = reason,
            Update::Moved(id) => session.investigation.id = Some(id),
            Update::Notice(notice) => self.tell(notice),
            Update::Refused(reason) => {
                // A first question that was refused leaves nothing to wait for.
                session.opening.investigating &= session.investigation.id.is_some();
                self.awaited = None;
                self.warn(reason);
            }
            Update::Finished => {}
        }
    }

    pub fn reply(&mut self, reply: Reply) {
        match reply {
            Reply::History(summaries) => self.panes.history.summaries = Some(summaries),
            Reply::Exists { export, file } => {
                let question = format!("{} exists. Replace it?", file.display());
                let effect = Effect::Write { export, file, replace: true };
                self.confirm = Some(Confirm::new(question, None, effect));
            }
            Reply::Studying(progress) => {
                self.panes.learning.progress.iter_mut().for_each(|shown| *shown = progress.clone());
            }
            Reply::Studied(learnt) => {
                self.panes.learning.progress = None;
                match learnt {
                    Ok(learnt) => {
                        if !self.overlays.contains(&Pane::Learning) && !learnt.news.is_empty() {
                            self.tell(format!(
                                "{} {} opens the learning view.",
                                learnt.news.join(" "),
                                keys::of(Action::Learning)
                            ));
                        }
                        self.panes.learning.learnt = Some(learnt);
                    }
                    Err(reason) => {
                        if self.panes.learning.learnt.is_none() {
                            self.overlays.retain(|pane| *pane != Pane::Learning);
                        }
                        self.warn(reason);
                    }
                }
            }
            Reply::Done(news) => self.tell(news),
            Reply::Failed(reason) => {
                if self.panes.history.summaries.is_none() {
                    self.overlays.retain(|pane| *pane != Pane::History);
                }
                self.warn(reason);
            }
        }
    }

    fn record(&mut self, event: Event) {
        let fresh = event.at >= self.session.opened_at;
        self.panes.conversation.add(self.session.investigation.events.len(), &event, fresh);
        match &event.kind {
            EventKind::Asked(inquiry) => {
                self.session.draft.clear();
                self.session.trend = None;
                self.remember(&Purpose::Question, &inquiry.question);
            }
            EventKind::Watched { trend, when, .. } => {
                let before = self.session.trend.replace((*trend, *when));
                if fresh && before.is_some_and(|(before, _)| before != *trend) {
                    self.effects.push(Effect::Bell);
                }
            }
            _ => {}
        }
        let kind = fresh.then(|| event.kind.clone());
        self.session.investigation.apply(event);
        self.session.changed = true;
        self.panes.timeline.add(&self.session.investigation, fresh);
        if let Some(kind) = kind {
            self.react(kind);
        }
    }

    /// A change is announced when the engine has recorded it, not when it was asked for.
    fn react(&mut self, kind: EventKind) {
        match kind {
            EventKind::Reported(_)
            | EventKind::Intervened { intervention: Intervention::Halt, .. } => {
                self.effects.push(Effect::Bell);
            }
            EventKind::Gathered(evidence) => {
                let asked = self.awaited.take_if(|query| *query == evidence.request.query);
                if asked.is_some() {
                    self.tell(format!("The result is {}.", evidence.id));
                    if self.view == View::Evidence {
                        self.choose_evidence(evidence.id);
                    }
                }
            }
            EventKind::Noted { .. } => self.tell("Noted."),
            EventKind::Revoked { .. } => self.tell("Every grant is revoked."),
            EventKind::Proposed(_)
                if self.investigation().proposals.last().is_some_and(|last| last.is_pending()) =>
            {
                let key = keys::of(Action::Show(View::Fix));
                self.tell(format!("A fix awaits your decision: press {key}."));
            }
            EventKind::Progressed { progress, .. } => match progress {
                Progress::Stopped { .. } | Progress::Ran { succeeded: false, .. } => {
                    self.warn(format!("Fix {progress}"));
                }
                _ => self.tell(format!("Fix {progress}")),
            },
            _ => {}
        }
    }

    pub(super) fn remember(&mut self, purpose: &Purpose, text: &str) {
        let earlier = self.typed.entry(purpose.title()).or_default();
        earlier.retain(|old| old != text);
        earlier.extend((!text.is_empty()).then(|| text.to_owned()));
    }
}
