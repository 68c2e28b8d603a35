//! The UI as a state machine: input and updates go in, frames and effects come out. It does no
//! I/O, and is told the time.

mod act;
mod fold;
mod input;
mod layout;
mod navigate;
mod prompts;
mod render;
mod usable;

use std::{collections::BTreeMap, path::PathBuf};

use chrono::{DurationRound, TimeDelta};

use super::{
    draw::{
        scroll::{Picker, Scroll},
        surface::Targets,
    },
    keys::View,
    panes::{
        Context, Pane,
        confirm::Confirm,
        conversation::Conversation,
        detail::Detail,
        evidence::EvidenceList,
        findings::Findings,
        footer::Notice,
        history::History,
        learning::{Learning, Learnt, Study},
        prompt::Prompt,
        review::Review,
        start::Start,
        step::Step,
        timeline::Timeline,
    },
    session::{Opening, Session},
    zone::Zone,
};
use crate::{
    domain::{Command, Component, Investigation, InvestigationId, Query, Timestamp},
    learn::Progress,
    store::Summary,
};

const NOTICE_TIME: TimeDelta = TimeDelta::seconds(8);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Export {
    Postmortem,
    HandOff,
}

/// An investigation to turn to, on an engine of its own.
#[derive(Debug, Clone, PartialEq)]
pub enum Destination {
    New,
    Demo,
    Resume(InvestigationId),
}

/// What the driver is to do.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Send(Command),
    Open(Destination),
    ListHistory,
    Study(Study),
    Write { export: Export, file: PathBuf, replace: bool },
    Copy(String),
    Bell,
    Suspend,
    Quit,
}

/// What came of an effect.
#[derive(Debug)]
pub enum Reply {
    History(Vec<Summary>),
    Studying(Progress),
    Studied(Result<Learnt, String>),
    Exists { export: Export, file: PathBuf },
    Done(String),
    Failed(String),
}

/// The position in each pane.
#[derive(Default)]
struct Panes {
    start: Start,
    findings: Findings,
    conversation: Conversation,
    evidence: EvidenceList,
    detail: Detail,
    timeline: Timeline,
    step: Step,
    review: Review,
    chaos: Picker<Component>,
    history: History,
    learning: Learning,
    help: Scroll,
}

#[derive(Default)]
pub struct App {
    session: Session,
    panes: Panes,
    /// The confirmed cause that was last questioned as a misspelling.
    questioned_cause: Option<String>,
    view: View,
    focus: Pane,
    /// Where Esc leads after a jump to evidence.
    came_from: Option<(View, Pane)>,
    zoomed: bool,
    /// Panes opened over the view, the topmost last.
    overlays: Vec<Pane>,
    prompt: Option<Prompt>,
    confirm: Option<Confirm>,
    filters: BTreeMap<Pane, String>,
    /// What has been typed, by the title of its prompt.
    typed: BTreeMap<&'static str, Vec<String>>,
    /// The user's own query, whose result is shown when it comes.
    awaited: Option<Query>,
    notice: Option<Notice>,
    tried_chaos: bool,
    frozen: bool,
    zone: Zone,
    colour: bool,
    now: Timestamp,
    /// Of the last frame.
    targets: Targets,
    wide: bool,
    /// The most lines that the banner has had at this size. The panes do not jump up and down with it.
    banner: (ratatui::layout::Rect, usize),
    effects: Vec<Effect>,
}

impl App {
    pub fn new(opening: Opening, colour: bool, now: Timestamp) -> Self {
        let session = Session { opening, opened_at: now, ..Session::default() };
        Self { session, colour, now, ..Self::default() }
    }

    /// Turns to another investigation, and keeps only the user's preferences.
    pub fn reopen(&mut self, opening: Opening) {
        let old = std::mem::replace(self, Self::new(opening, self.colour, self.now));
        (self.zone, self.typed, self.tried_chaos) = (old.zone, old.typed, old.tried_chaos);
    }

    pub fn set_time(&mut self, now: Timestamp) {
        self.now = now;
        self.notice.take_if(|notice| notice.until.is_some_and(|until| until <= now));
    }

    /// When the screen next changes with nothing but time passing.
    pub fn next_change(&self) -> Timestamp {
        let busy = self.session.investigation.is_running()
            || !self.panes.timeline.running.is_empty()
            || self.panes.learning.progress.is_some();
        let counting = self.session.health.iter().any(|status| status.next_probe.is_some());
        let period = TimeDelta::milliseconds(match (busy, counting) {
            (true, _) => 125,
            (_, true) => 1000,
            _ => 15_000,
        });
        let tick = self.now.duration_trunc(period).unwrap_or(self.now) + period;
        self.notice.as_ref().and_then(|notice| notice.until).map_or(tick, |until| until.min(tick))
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub fn investigation(&self) -> &Investigation {
        &self.session.investigation
    }

    /// The id under which the store holds all of this investigation.
    pub fn saved_as(&self) -> Option<&InvestigationId> {
        self.investigation().id.as_ref().filter(|_| self.session.unsaved.is_none())
    }

    pub fn at_start(&self) -> bool {
        self.session.at_start()
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen
    }

    fn context(&self) -> Context<'_> {
        Context { session: &self.session, zone: self.zone, now: self.now }
    }

    fn send(&mut self, command: Command) {
        self.effects.push(Effect::Send(command));
    }

    fn tell(&mut self, text: impl ToString) {
        self.notice = Some(Notice { text: text.to_string(), until: Some(self.now + NOTICE_TIME) });
    }

    fn warn(&mut self, text: impl ToString) {
        self.notice = Some(Notice { text: text.to_string(), until: None });
    }

    fn filter(&self, pane: Pane) -> &str {
        self.filters.get(&pane).map_or("", String::as_str)
    }
}
