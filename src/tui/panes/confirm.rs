//! The question before anything that cannot be taken back.

use ratatui::layout::Rect;

use super::{Pane, review};
use crate::{
    domain::GatedAction,
    tui::{
        app::Effect,
        draw::{
            Line,
            scroll::{Page, Scroll},
            surface::{Slot, Surface},
            text::{self, strong},
        },
    },
};

pub struct Confirm {
    question: String,
    action: Option<GatedAction>,
    pub effect: Effect,
    pub scroll: Scroll,
    /// Nobody can agree to a command whose end they have not been shown.
    pub read: bool,
}

impl Confirm {
    pub fn new(question: impl ToString, action: Option<GatedAction>, effect: Effect) -> Self {
        Self {
            question: question.to_string(),
            action,
            effect,
            scroll: Scroll::default(),
            read: false,
        }
    }

    fn lines(&self, width: usize) -> Vec<Line> {
        let mut lines = text::wrap([strong(&self.question)], width);
        lines.extend(self.action.iter().flat_map(|action| review::gated(action, width)));
        lines
    }

    pub fn height(&self, width: u16) -> u16 {
        self.lines(width.saturating_sub(4).into()).len().min(200) as u16 + 2
    }

    pub fn draw(&mut self, surface: &mut Surface, area: Rect) {
        let slot = Slot { pane: Pane::Confirm, area, focused: true, filter: "" };
        surface.frame(slot, "Confirm", Vec::new());
        let mut page = Page::default();
        page.lines(self.lines(slot.width()));
        let visible = self.scroll.view(&page, slot.height());
        self.read |= !visible.more_below;
        surface.visible(slot, &visible);
    }
}
