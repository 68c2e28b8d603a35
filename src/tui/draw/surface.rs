//! The frame being drawn, and what a click on each part of it means.

use ratatui::{
    buffer::Buffer,
    layout::{Position, Rect},
    style::{Color, Style},
    widgets::{Block, BorderType, Padding, Widget},
};

use super::{
    Line, Span, markdown,
    scroll::{Page, Scroll, Visible},
    text::{self, faint, plain, span},
};
use crate::{
    domain::{EvidenceId, is_terminal_control},
    tui::{keys::Action, panes::Pane, theme},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Target {
    Pane(Pane),
    Row(Pane, usize),
    Citation(EvidenceId),
    Key(Action),
}

#[derive(Default)]
pub struct Targets(Vec<(Rect, Target)>);

impl Targets {
    /// What is at this position, the innermost first.
    pub fn at(&self, position: Position) -> impl Iterator<Item = Target> {
        self.0.iter().rev().filter(move |(area, _)| area.contains(position)).map(|(_, one)| *one)
    }
}

pub struct Surface {
    pub buffer: Buffer,
    targets: Targets,
}

/// A pane's place in this frame.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub pane: Pane,
    pub area: Rect,
    pub focused: bool,
    pub filter: &'a str,
}

impl Slot<'_> {
    pub fn inner(&self) -> Rect {
        border().inner(self.area)
    }

    /// What is left inside after this many lines.
    pub fn below(&self, lines: usize) -> Rect {
        let (inner, lines) = (self.inner(), lines.min(self.height()) as u16);
        Rect { y: inner.y + lines, height: inner.height - lines, ..inner }
    }

    pub fn width(&self) -> usize {
        self.inner().width.into()
    }

    pub fn height(&self) -> usize {
        self.inner().height.into()
    }
}

fn border() -> Block<'static> {
    Block::bordered().border_type(BorderType::Rounded).padding(Padding::horizontal(1))
}

impl Surface {
    pub fn new(area: Rect) -> Self {
        Self { buffer: Buffer::empty(area), targets: Targets::default() }
    }

    pub fn target(&mut self, area: Rect, target: Target) {
        self.targets.0.push((area, target));
    }

    pub fn outline(&mut self, area: Rect, style: Style, title: Vec<Span>, corner: Vec<Span>) {
        border().border_style(style).render(area, &mut self.buffer);
        let room = usize::from(area.width.saturating_sub(6));
        let title = text::fit(title, room);
        let corner = text::fit(corner, room.saturating_sub(text::width(&title) + 3));
        self.label(area, area.x + 1, area.y, title);
        self.label_right(area, area.y, corner);
    }

    /// Draws a pane's border, with its title and a word in the opposite corner.
    pub fn frame(&mut self, slot: Slot, title: impl ToString, corner: Vec<Span>) {
        let (edge, name) =
            if slot.focused { (theme::ACCENT, theme::KEY) } else { (theme::FAINT, theme::PLAIN) };
        let mut title = vec![span(title, name)];
        if !slot.filter.is_empty() {
            title.extend([plain(" "), theme::badge(format!("/{}", slot.filter), theme::WARNING)]);
        }
        self.outline(slot.area, edge, title, corner);
        self.target(slot.area, Target::Pane(slot.pane));
    }

    /// A word on the bottom border.
    pub fn footnote(&mut self, area: Rect, note: Vec<Span>) {
        let note = text::fit(note, area.width.saturating_sub(6).into());
        self.label_right(area, area.bottom().saturating_sub(1), note);
    }

    fn label_right(&mut self, area: Rect, y: u16, spans: Vec<Span>) {
        self.label(area, area.right().saturating_sub(text::width(&spans) as u16 + 3), y, spans);
    }

    fn label(&mut self, area: Rect, x: u16, y: u16, spans: Vec<Span>) {
        let width = text::width(&spans) as u16;
        if width > 0 {
            let place = Rect::new(x, y, width + 2, 1).intersection(area);
            self.buffer.set_style(place, Style::reset());
            self.lines(place, &[[vec![plain(" ")], spans, vec![plain(" ")]].concat().into()]);
        }
    }

    pub fn lines(&mut self, area: Rect, lines: &[Line]) {
        for (line, row) in lines.iter().zip(area.intersection(self.buffer.area).rows()) {
            let mut x = row.x;
            for span in &line.spans {
                let room = usize::from(row.right() - x);
                let (end, _) = self.buffer.set_stringn(x, row.y, &span.content, room, span.style);
                if let Some(id) = markdown::citation(span) {
                    self.target(Rect::new(x, row.y, end - x, 1), Target::Citation(id));
                }
                x = end;
            }
        }
    }

    /// One row of a list, on line `offset` of its pane.
    pub fn row(&mut self, slot: Slot, offset: usize, index: usize, chosen: bool, line: Line) {
        let Some(row) = slot.inner().rows().nth(offset) else { return };
        self.target(row, Target::Row(slot.pane, index));
        self.lines(row, &[text::fit(line.spans, slot.width()).into()]);
        if chosen {
            let style = if slot.focused { theme::ACCENT } else { theme::FAINT };
            self.lines(Rect { x: row.x - 1, width: 1, ..row }, &[span("▌", style).into()]);
            self.buffer.set_style(row, theme::CHOSEN_ROW);
        }
    }

    /// The visible rows of a list of `total`, and which of them is chosen.
    pub fn rows(
        &mut self,
        slot: Slot,
        (chosen, total): (usize, usize),
        rows: impl Iterator<Item = (usize, Line)>,
    ) {
        for (offset, (index, line)) in rows.enumerate() {
            self.row(slot, offset, index, index == chosen, line);
        }
        if total > slot.height() {
            self.footnote(slot.area, vec![faint(format!("{} of {total}", chosen + 1))]);
        }
    }

    /// Says why a pane is empty.
    pub fn vacant(&mut self, slot: Slot, reason: &str) {
        let reason = if slot.filter.is_empty() { reason } else { "Nothing matches the filter." };
        self.lines(slot.inner(), &text::wrap([faint(reason)], slot.width()));
    }

    pub fn page(&mut self, slot: Slot, scroll: &mut Scroll, page: &Page) {
        self.visible(slot, &scroll.view(page, slot.height()));
    }

    pub fn visible(&mut self, slot: Slot, visible: &Visible) {
        self.lines(slot.inner(), &visible.lines);
        let more = match (visible.more_above, visible.more_below) {
            (true, true) => "↑↓ more",
            (true, false) => "↑ more",
            (false, true) => "↓ more",
            (false, false) => return,
        };
        self.footnote(slot.area, vec![faint(more)]);
    }

    /// The last word on what reaches the terminal, whatever a pane has drawn.
    pub fn finish(mut self, colour: bool) -> (Buffer, Targets) {
        for cell in &mut self.buffer.content {
            if cell.symbol().contains(|c| is_terminal_control(c) || c == '\u{a0}') {
                cell.set_symbol(" ");
            }
            if !colour {
                cell.set_fg(Color::Reset);
            }
        }
        (self.buffer, self.targets)
    }
}
