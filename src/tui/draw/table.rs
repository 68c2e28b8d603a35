//! Rows in aligned columns. A cell that is too wide wraps, so nothing is cut off.

use super::{
    Line, Span,
    text::{self, blank, column, faint},
};

const GAP: usize = 2;
const NARROWEST: usize = 6;

pub type Row = Vec<Vec<Span>>;

pub struct Columns {
    widths: Vec<usize>,
    room: usize,
}

impl Columns {
    /// Narrows the widest columns until the table fits.
    pub fn new(rows: impl IntoIterator<Item = Row>, room: usize) -> Self {
        let mut widths: Vec<usize> = Vec::new();
        for row in rows {
            widths.resize(widths.len().max(row.len()), 1);
            for (width, cell) in widths.iter_mut().zip(&row) {
                *width = text::width(cell).min(room).max(*width);
            }
        }
        let total = |widths: &[usize]| widths.iter().map(|width| width + GAP).sum::<usize>();
        for _ in room + GAP..total(&widths) {
            match widths.iter_mut().max() {
                Some(widest) if *widest > NARROWEST => *widest -= 1,
                _ => break,
            }
        }
        Self { widths, room }
    }

    fn total(&self) -> usize {
        self.widths.iter().map(|width| width + GAP).sum::<usize>().saturating_sub(GAP)
    }

    pub fn fits(&self) -> bool {
        self.total() <= self.room
    }

    pub fn rule(&self) -> Line {
        faint("─".repeat(self.total().min(self.room))).into()
    }

    pub fn row(&self, row: Row) -> Vec<Line> {
        if !self.fits() {
            let lead = vec![faint("· ")];
            return text::hang(lead, row.join(&faint(" │ ")), self.room);
        }
        let cells: Vec<_> =
            row.into_iter().zip(&self.widths).map(|(cell, room)| text::wrap(cell, *room)).collect();
        let height = cells.iter().map(Vec::len).max().unwrap_or_default();
        let line = |index: usize| {
            let parts = cells.iter().zip(&self.widths).map(|(lines, room)| {
                column(lines.get(index).map(|line| line.spans.clone()).unwrap_or_default(), *room)
            });
            Line::from(parts.collect::<Vec<_>>().join(&blank(GAP)))
        };
        (0..height).map(line).collect()
    }
}
