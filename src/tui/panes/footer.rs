//! The bottom of the screen: what just happened, and the keys that apply now.

use ratatui::layout::Rect;

use crate::{
    domain::Timestamp,
    tui::{
        draw::{
            Line, Span,
            surface::{Surface, Target},
            text::{self, faint, span},
        },
        keys::Action,
        theme,
    },
};

pub struct Notice {
    pub text: String,
    /// None for a failure, which stays until the next key.
    pub until: Option<Timestamp>,
}

impl Notice {
    pub fn lines(&self, width: usize) -> Vec<Line> {
        let (symbol, style) = match self.until {
            Some(_) => ("› ", theme::ACCENT),
            None => ("✗ ", theme::BAD),
        };
        let mut lines = text::hang(vec![span(symbol, style)], [span(&self.text, style)], width);
        lines.truncate(4);
        lines
    }
}

pub struct Hint {
    pub key: &'static str,
    pub word: &'static str,
    pub action: Action,
}

impl Hint {
    fn spans(&self) -> Vec<Span> {
        let key = match self.key {
            "Right" => "→",
            "Left" => "←",
            "Up" => "↑",
            "Down" => "↓",
            key => key,
        };
        vec![span(key, theme::KEY), faint(format!(" {}", self.word))]
    }
}

/// As many of `hints` as fit, and `pinned` at the far end whatever happens.
pub fn help_bar(surface: &mut Surface, area: Rect, hints: &[Hint], pinned: &[Hint]) {
    const GAP: u16 = 2;
    let width = |hint: &Hint| text::width(&hint.spans()) as u16;
    let mut draw = |hint: &Hint, x: u16| {
        let place = Rect { x, width: width(hint), ..area }.intersection(area);
        surface.lines(place, &[hint.spans().into()]);
        surface.target(place, Target::Key(hint.action));
    };
    let mut end = area.right() + GAP;
    for hint in pinned.iter().rev() {
        end = end.saturating_sub(width(hint) + GAP);
        draw(hint, end);
    }
    let mut x = area.x;
    for hint in hints {
        if x + width(hint) + GAP > end {
            break;
        }
        draw(hint, x);
        x += width(hint) + GAP;
    }
}

/// A sentence with a key in it.
pub fn suggestion(before: &str, action: Action, after: &str) -> Vec<Span> {
    let key = span(crate::tui::keys::of(action), theme::KEY);
    vec![text::plain(before), key, text::plain(after)]
}
