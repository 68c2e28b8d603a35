//! Fitting styled text into columns of terminal cells.

use ratatui::style::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{Line, Span};
use crate::{domain::inert, tui::theme};

pub fn span(text: impl ToString, style: Style) -> Span {
    Span::styled(text.to_string(), style)
}

pub fn plain(text: impl ToString) -> Span {
    span(text, theme::PLAIN)
}

pub fn faint(text: impl ToString) -> Span {
    span(text, theme::FAINT)
}

pub fn strong(text: impl ToString) -> Span {
    span(text, theme::STRONG)
}

pub fn blank(width: usize) -> Span {
    plain(" ".repeat(width))
}

pub fn width(spans: &[Span]) -> usize {
    spans.iter().map(Span::width).sum()
}

/// The width of the widest text, but no more than `most`.
pub fn widest(texts: impl IntoIterator<Item = impl AsRef<str>>, most: usize) -> usize {
    texts.into_iter().map(|text| text.as_ref().width()).max().unwrap_or_default().min(most)
}

/// `1 query`, `1,200 queries`.
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{} {}", grouped(count as u64), if count == 1 { one } else { many })
}

pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// One line of at most `room` cells, which ends in `…` if it was cut.
pub fn fit(spans: impl IntoIterator<Item = Span>, room: usize) -> Vec<Span> {
    let mut cells: Vec<(Span, usize)> = Vec::new();
    let mut used = 0;
    for span in spans {
        let mut kept = String::new();
        let before = used;
        for grapheme in span.content.graphemes(true) {
            let grapheme = if grapheme.contains(char::is_control) { " " } else { grapheme };
            if used + grapheme.width() > room {
                cells.push((Span::styled(kept, span.style), used - before));
                return with_ellipsis(cells, used, room);
            }
            kept.push_str(grapheme);
            used += grapheme.width();
        }
        cells.push((Span::styled(kept, span.style), used - before));
    }
    cells.into_iter().map(|(span, _)| span).collect()
}

fn with_ellipsis(mut cells: Vec<(Span, usize)>, used: usize, room: usize) -> Vec<Span> {
    if used == room
        && let Some((last, _)) = cells.iter_mut().rfind(|(_, width)| *width > 0)
    {
        let cut = last.content.grapheme_indices(true).next_back().map_or(0, |(at, _)| at);
        last.content.to_mut().truncate(cut);
    }
    // What is left of `E12` must not lead to `E1`.
    if let Some((last, _)) = cells.iter_mut().rfind(|(span, _)| !span.content.is_empty())
        && last.style == theme::CITATION
    {
        last.content = "".into();
    }
    cells.into_iter().map(|(span, _)| span).chain((room > 0).then(|| faint("…"))).collect()
}

/// Exactly `room` cells.
pub fn column(spans: impl IntoIterator<Item = Span>, room: usize) -> Vec<Span> {
    let mut spans = fit(spans, room);
    spans.push(blank(room.saturating_sub(width(&spans))));
    spans
}

/// `left` and `right` at the two ends of a line. `left` is the one that gives way.
pub fn spread(left: Vec<Span>, right: Vec<Span>, room: usize) -> Line {
    let right = fit(right, room);
    let gap = usize::from(!right.is_empty());
    let left = column(left, room.saturating_sub(width(&right) + gap));
    [left, vec![blank(gap)], right].concat().into()
}

pub fn wrap(spans: impl IntoIterator<Item = Span>, room: usize) -> Vec<Line> {
    hang(Vec::new(), spans, room)
}

/// Wraps after `lead`, with later lines indented to where the text began.
pub fn hang(lead: Vec<Span>, spans: impl IntoIterator<Item = Span>, room: usize) -> Vec<Line> {
    let indent = vec![blank(width(&lead))];
    wrap_between(lead, &indent, spans, room)
}

/// Wraps at spaces, or inside a word that is longer than a line. No character but a space at
/// the end of a line is lost.
pub fn wrap_between(
    first: Vec<Span>,
    later: &[Span],
    spans: impl IntoIterator<Item = Span>,
    room: usize,
) -> Vec<Line> {
    let mut flow =
        Flow { lines: Vec::new(), used: width(&first), line: first, later, room, fresh: true };
    let mut word = Vec::new();
    for span in spans {
        let text = inert(&span.content).replace('\t', "    ");
        for piece in text.split_inclusive([' ', '\n']) {
            let letters = piece.trim_end_matches([' ', '\n']);
            word.extend((!letters.is_empty()).then(|| self::span(letters, span.style)));
            if letters.len() < piece.len() {
                flow.word(std::mem::take(&mut word));
                match piece.ends_with('\n') {
                    true => flow.break_line(),
                    false if flow.used < room => flow.push(" ", span.style),
                    false => {}
                }
            }
        }
    }
    flow.word(word);
    flow.break_line();
    flow.lines
}

struct Flow<'a> {
    lines: Vec<Line>,
    line: Vec<Span>,
    used: usize,
    later: &'a [Span],
    room: usize,
    /// Whether the line holds only its lead.
    fresh: bool,
}

impl Flow<'_> {
    fn word(&mut self, word: Vec<Span>) {
        let needed = width(&word);
        if self.used + needed > self.room && width(self.later) + needed <= self.room {
            self.break_line();
        }
        for part in word {
            let whole = self.used + part.width() <= self.room || part.style == theme::CITATION;
            let pieces = match whole {
                true => vec![&*part.content],
                false => part.content.graphemes(true).collect(),
            };
            for piece in pieces {
                if self.used + piece.width() > self.room && !self.fresh {
                    self.break_line();
                }
                self.push(piece, part.style);
            }
        }
    }

    fn push(&mut self, text: &str, style: Style) {
        match self.line.last_mut() {
            Some(last) if last.style == style => last.content.to_mut().push_str(text),
            _ => self.line.push(span(text, style)),
        }
        self.used += text.width();
        self.fresh = false;
    }

    fn break_line(&mut self) {
        self.lines.push(std::mem::replace(&mut self.line, self.later.to_vec()).into());
        (self.used, self.fresh) = (width(self.later), true);
    }
}

/// A label and its value, wrapped beside it.
pub fn field(label: &str, value: impl IntoIterator<Item = Span>, room: usize) -> Vec<Line> {
    hang(vec![faint(format!("{label:<10}"))], value, room)
}

/// Counts as bars. Zero is drawn as a dot, so that a single event stands out from none.
pub fn sparkline(counts: &[u32], cells: usize, style: Style) -> Vec<Span> {
    const BARS: [&str; 7] = ["▁", "▂", "▃", "▄", "▅", "▆", "▇"];
    let means: Vec<f64> = (0..cells)
        .map(|cell| {
            let start = cell * counts.len() / cells;
            let end = ((cell + 1) * counts.len() / cells).max(start + 1);
            let slice = counts.get(start..end).unwrap_or(&[0]);
            slice.iter().copied().map(f64::from).sum::<f64>() / slice.len() as f64
        })
        .collect();
    let highest = means.iter().copied().fold(0.0, f64::max);
    let bar = |mean: f64| match mean > 0.0 {
        true => span(BARS[(mean / highest * 6.0).round() as usize], style),
        false => faint("."),
    };
    means.into_iter().map(bar).collect()
}

/// A bar filled to this share, from 0 to 1.
pub fn gauge(share: f64, style: Style) -> [Span; 2] {
    const CELLS: usize = 20;
    let filled = ((share * CELLS as f64).round() as usize).min(CELLS);
    [span("█".repeat(filled), style), faint("░".repeat(CELLS - filled))]
}
