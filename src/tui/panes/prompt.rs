//! The box in which the user types.

use ratatui::{layout::Rect, widgets::Widget};
use ratatui_textarea::{TextArea, WrapMode};
use unicode_width::UnicodeWidthStr;

use super::Pane;
use crate::{
    domain::{InvestigationId, Query, SourceName, inert},
    tui::{
        app::Export,
        draw::{
            surface::{Slot, Surface},
            text::faint,
        },
        theme,
    },
};

/// That of a question, and of a query.
const MOST_BYTES: usize = 16 << 10;
const MOST_LINES: usize = 6;

#[derive(Debug, Clone, PartialEq)]
pub enum Purpose {
    Question,
    /// The query gives the language; its text is what is typed.
    Query(Query, Option<SourceName>),
    Note,
    Filter(Pane),
    Cause,
    Fix {
        cause: String,
    },
    File(Export),
    Correction(InvestigationId),
}

impl Purpose {
    /// Its title, and what the empty box says.
    fn words(&self) -> (&'static str, &'static str) {
        match self {
            Self::Question => ("Ask", "Type a question, or Enter to ask for the cause"),
            Self::Query(Query::Logs { .. }, _) => ("SPL", "level=error | stats count by service"),
            Self::Query(..) => ("PromQL", "sum by (job) (up)"),
            Self::Note => ("Note", "What you did or saw, such as: rolled back"),
            Self::Filter(_) => ("Filter", ""),
            Self::Cause => ("Resolve: what was the cause?", "Leave it empty if you do not know"),
            Self::Fix { .. } => {
                ("Resolve: what fixed it?", "Optional; the next incident recalls it")
            }
            Self::Correction(_) => ("Wrong: what was it really?", "A service's name, or: no fault"),
            Self::File(Export::Postmortem) => ("Write the postmortem to", ""),
            Self::File(Export::HandOff) => ("Write the hand-off file to", ""),
        }
    }

    /// Entries with the same title share a history.
    pub fn title(&self) -> &'static str {
        self.words().0
    }

    pub fn takes_lines(&self) -> bool {
        matches!(self, Self::Question | Self::Query(..) | Self::Note)
    }
}

pub struct Prompt {
    pub purpose: Purpose,
    pub editor: TextArea<'static>,
    /// How far back in the history it is, and what was typed before going there.
    recalled: Option<(usize, String)>,
}

impl Prompt {
    pub fn new(purpose: Purpose, text: &str) -> Self {
        let mut editor = TextArea::default();
        editor.set_wrap_mode(WrapMode::Glyph);
        editor.set_cursor_line_style(theme::PLAIN);
        editor.insert_str(text);
        Self { purpose, editor, recalled: None }
    }

    pub fn text(&self) -> String {
        self.editor.lines().join("\n")
    }

    pub fn paste(&mut self, text: &str) -> Result<(), &'static str> {
        if self.text().len() + text.len() > MOST_BYTES {
            return Err("That is more than the limit of 16 KiB, so none of it was pasted.");
        }
        let ending = if self.purpose.takes_lines() { "\n" } else { " " };
        let lines = text.replace("\r\n", "\n").replace(['\r', '\n'], ending);
        self.editor.insert_str(inert(&lines));
        Ok(())
    }

    /// Steps through `earlier`, which is oldest first, and back to what was being typed.
    pub fn recall(&mut self, earlier: &[String], by: isize) {
        let (back, typed) = self.recalled.take().unwrap_or_else(|| (0, self.text()));
        let back = back.saturating_add_signed(by).min(earlier.len());
        let text = earlier.get(earlier.len() - back).unwrap_or(&typed);
        *self = Self::new(self.purpose.clone(), text);
        self.recalled = (back > 0).then_some((back, typed));
    }

    pub fn height(&self, width: u16) -> u16 {
        let room = usize::from(width.saturating_sub(4).max(1));
        let lines: usize = self.editor.lines().iter().map(|line| line.width() / room + 1).sum();
        lines.min(MOST_LINES) as u16 + 2
    }

    pub fn draw(&mut self, surface: &mut Surface, area: Rect) {
        let (title, placeholder) = self.purpose.words();
        let source = match &self.purpose {
            Purpose::Query(_, Some(source)) => vec![faint(format!("on {source}"))],
            _ => Vec::new(),
        };
        let slot = Slot { pane: Pane::Prompt, area, focused: true, filter: "" };
        surface.frame(slot, title, source);
        self.editor.set_placeholder_text(placeholder);
        self.editor.set_placeholder_style(theme::FAINT);
        if !slot.inner().is_empty() {
            self.editor.render(slot.inner(), &mut surface.buffer);
        }
    }
}
