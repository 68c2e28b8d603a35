//! Turns keys, pastes and the mouse into actions.

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::Position;

use super::App;
use crate::tui::{
    draw::{scroll::Move, surface::Target},
    keys::{self, Action},
    panes::{
        Pane,
        prompt::{Prompt, Purpose},
    },
};

const WHEEL_LINES: isize = 3;

impl App {
    /// Draw a frame after each: a move takes effect in the next one.
    pub fn input(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.key(key),
            Event::Paste(text) => self.paste(&text),
            Event::Mouse(mouse) => self.mouse(mouse),
            _ => {}
        }
        if let Some(prompt @ Prompt { purpose: Purpose::Filter(pane), .. }) = &self.prompt {
            self.filters.insert(*pane, prompt.text());
        }
    }

    fn key(&mut self, key: KeyEvent) {
        if std::mem::take(&mut self.frozen) {
            return;
        }
        self.notice = None;
        let name = keys::name(key);
        if self.starts_question(&name) {
            self.prompt = Some(Prompt::new(Purpose::Question, &name));
            return;
        }
        let places = self.places();
        let mut bound = keys::active(&places).filter(|one| one.keys().any(|key| key == name));
        match (bound.find(|binding| self.is_usable(binding.action)), &mut self.prompt) {
            (Some(binding), _) => self.act(binding.action),
            (None, Some(prompt)) if self.confirm.is_none() => {
                let breaks_line =
                    matches!(key.code, KeyCode::Enter | KeyCode::Tab) || name == "Ctrl-J";
                if !breaks_line {
                    prompt.editor.input(key);
                }
            }
            (None, _) => {}
        }
    }

    /// On the start screen a letter begins a question, so typing one sets nothing else off.
    pub(super) fn starts_question(&self, key: &str) -> bool {
        let letter = key.parse::<char>().is_ok_and(|c| c.is_alphanumeric() && c != 'q');
        letter && self.active() == Pane::Start && self.is_usable(Action::Ask)
    }

    fn paste(&mut self, text: &str) {
        if self.confirm.is_some() {
            return;
        }
        if self.prompt.is_none() && self.is_usable(Action::Ask) {
            self.act(Action::Ask);
        }
        if let Some(Err(reason)) = self.prompt.as_mut().map(|prompt| prompt.paste(text)) {
            self.warn(reason);
        }
    }

    fn mouse(&mut self, mouse: MouseEvent) {
        let targets: Vec<_> = self.targets.at(Position::new(mouse.column, mouse.row)).collect();
        let pane = targets.iter().find_map(|target| match target {
            Target::Pane(pane) => Some(*pane),
            _ => None,
        });
        match (mouse.kind, pane, targets.first()) {
            (MouseEventKind::ScrollUp, Some(pane), _) => self.move_in(pane, Move::By(-WHEEL_LINES)),
            (MouseEventKind::ScrollDown, Some(pane), _) => {
                self.move_in(pane, Move::By(WHEEL_LINES))
            }
            (MouseEventKind::Down(MouseButton::Left), _, Some(target)) => self.click(*target),
            _ => {}
        }
    }

    fn click(&mut self, target: Target) {
        let modal = self.prompt.is_some() || self.confirm.is_some();
        match target {
            Target::Key(action) => {
                let offered = keys::active(&self.places()).any(|binding| binding.action == action);
                if offered && self.is_usable(action) {
                    self.act(action);
                }
            }
            _ if modal => {}
            Target::Citation(id) => self.open_evidence(id),
            Target::Pane(pane) => self.focus_on(pane),
            Target::Row(pane, index) => {
                self.focus_on(pane);
                self.move_in(pane, Move::To(index));
            }
        }
    }
}
