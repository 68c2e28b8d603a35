//! Markdown as styled lines, with its claims marked and its citations ready to follow.

use std::sync::LazyLock;

use ratatui::style::Style;
use regex::Regex;

use super::{
    Line, Span,
    table::{Columns, Row},
    text::{self, blank, faint, plain, span},
};
use crate::{
    domain::{Check, Claim, EvidenceId},
    export::prose::{self, Block, Body, Inline, Item, Voice},
    tui::theme,
};

static CITATIONS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\[E[0-9]{1,9}(?:[,;]? ?E[0-9]{1,9})*\]").expect("a valid pattern")
});

pub fn render(markdown: &str, room: usize) -> Vec<Line> {
    render_answer(markdown, &[], room, |spans| spans)
}

/// `respell` may rewrite each paragraph before it is wrapped.
pub fn render_answer(
    markdown: &str,
    claims: &[Claim],
    room: usize,
    respell: impl Fn(Vec<Span>) -> Vec<Span>,
) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut tight = true;
    // Where the text of each open list item begins.
    let mut indents: Vec<usize> = Vec::new();
    for Block { depth, item, quoted, body } in prose::parse(markdown, claims) {
        if !tight && depth == 0 {
            lines.push(Line::default());
        }
        tight = matches!(body, Body::Heading(_));
        indents.truncate(depth.saturating_sub(usize::from(item.is_some())));
        let mut first = vec![blank(indents.last().map_or(0, |indent| *indent.min(&(room / 2))))];
        if let Some(item) = item {
            first.push(faint(match item {
                Item::Bullet => "• ".to_owned(),
                Item::Numbered(number) => format!("{number}. "),
            }));
            indents.push(text::width(&first));
        }
        let mut later = vec![blank(text::width(&first))];
        if quoted || matches!(body, Body::Code(_)) {
            first.push(faint("│ "));
            later.push(faint("│ "));
        }
        let content = match body {
            Body::Paragraph(inlines) => spans(&inlines, theme::PLAIN),
            Body::Heading(inlines) => spans(&inlines, theme::STRONG),
            Body::Code(code) => vec![span(code, theme::CODE)],
            Body::Table(rows) => {
                lines.extend(table(&rows, room));
                continue;
            }
        };
        lines.extend(text::wrap_between(first, &later, respell(content), room));
    }
    lines
}

/// Markdown with no blocks, to go on a line with other things.
pub fn phrase(markdown: &str) -> Vec<Span> {
    spans(&prose::flatten(markdown), theme::PLAIN)
}

/// A phrase, and then the evidence for it.
pub fn cited(markdown: &str, evidence: &[EvidenceId]) -> Vec<Span> {
    let ids = evidence.iter().flat_map(|id| [plain(" "), span(id, theme::CITATION)]);
    phrase(markdown).into_iter().chain(ids).collect()
}

/// The evidence that a span leads to.
pub fn citation(span: &Span) -> Option<EvidenceId> {
    let styled = [theme::CITATION, theme::CHOSEN_CITATION].contains(&span.style);
    styled.then(|| span.content.parse().ok())?
}

fn table(rows: &[Vec<Vec<Inline>>], room: usize) -> Vec<Line> {
    let styled = |(index, row): (usize, &Vec<Vec<Inline>>)| -> Row {
        let style = if index == 0 { theme::STRONG } else { theme::PLAIN };
        row.iter().map(|cell| spans(cell, style)).collect()
    };
    let rows: Vec<Row> = rows.iter().enumerate().map(styled).collect();
    let columns = Columns::new(rows.iter().cloned(), room);
    let lines = rows.into_iter().enumerate().flat_map(|(index, row)| {
        columns.row(row).into_iter().chain((index == 0).then(|| columns.rule()))
    });
    lines.collect()
}

fn spans(inlines: &[Inline], base: Style) -> Vec<Span> {
    let mut spans = Vec::new();
    for inline in inlines {
        match inline {
            Inline::Mark(check) => {
                let (mark, style) = theme::check(*check);
                let word = if *check == Check::Unsupported { "\u{a0}unsupported" } else { "" };
                spans.push(span(format!("\u{a0}{mark}{word}"), style));
            }
            Inline::Text(text, Voice::Code) => spans.push(span(unticked(text), theme::CODE)),
            Inline::Text(text, voice) => {
                let style = match voice {
                    Voice::Strong => theme::STRONG,
                    Voice::Emphasis => theme::EMPHASIS,
                    _ => base,
                };
                link_citations(&unticked(text), style, &mut spans);
            }
        }
    }
    spans
}

/// Only the claim check may tick a claim.
fn unticked(text: &str) -> String {
    text.replace(['✓', '✔', '✅'], "+")
}

fn link_citations(text: &str, style: Style, spans: &mut Vec<Span>) {
    let mut done = 0;
    for found in CITATIONS.find_iter(text) {
        spans.push(span(&text[done..found.start()], style));
        let numbers = found.as_str().split(|c: char| !c.is_ascii_digit()).filter(|n| !n.is_empty());
        for (index, number) in numbers.enumerate() {
            let touching = index > 0 || (done > 0 && done == found.start());
            spans.extend(touching.then(|| plain(" ")));
            spans.push(span(format!("E{number}"), theme::CITATION));
        }
        done = found.end();
    }
    spans.push(span(&text[done..], style));
}
