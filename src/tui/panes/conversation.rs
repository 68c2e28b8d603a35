//! Questions, answers and notes, in the order in which they came.

use super::Context;
use crate::{
    domain::{Check, Event, EventKind, EvidenceId, Report, Timestamp, Trend},
    tui::{
        draw::{
            Line, Span, markdown,
            scroll::{Move, Page, Scroll},
            surface::{Slot, Surface},
            text::{self, faint, plain, span, strong},
        },
        session::author,
        theme,
    },
};

#[derive(Default)]
pub struct Conversation {
    /// The events that have something to say here, by their place in the record.
    entries: Vec<usize>,
    last_trend: Option<Trend>,
    scroll: Scroll,
    /// The entry to keep at the top, until the user scrolls.
    anchor: Option<usize>,
    /// Which of the citations on screen is chosen.
    cursor: Option<usize>,
    step: Option<isize>,
    pub citation: Option<EvidenceId>,
}

impl Conversation {
    pub fn add(&mut self, index: usize, event: &Event, fresh: bool) {
        let shown = match &event.kind {
            EventKind::Watched { trend, .. } => self.last_trend.replace(*trend) != Some(*trend),
            EventKind::Asked(_) => {
                (self.anchor, self.cursor) = (Some(self.entries.len()), None);
                true
            }
            EventKind::Noted { .. } if fresh => {
                (self.anchor, self.cursor) = (Some(self.entries.len()), None);
                true
            }
            kind => matches!(
                kind,
                EventKind::Reported(_)
                    | EventKind::Interrupted
                    | EventKind::Switched { .. }
                    | EventKind::Noted { .. }
                    | EventKind::Dismissed { .. }
                    | EventKind::Marked { .. }
            ),
        };
        self.entries.extend(shown.then_some(index));
    }

    pub fn request(&mut self, movement: Move) {
        (self.anchor, self.cursor) = (None, None);
        self.scroll.request(movement);
    }

    pub fn forget_citation(&mut self) {
        (self.cursor, self.citation) = (None, None);
    }

    pub fn step(&mut self, by: isize) {
        (self.anchor, self.step) = (None, Some(by));
    }

    pub fn draw(&mut self, surface: &mut Surface, slot: Slot, cx: Context) {
        let (investigation, width) = (&cx.session.investigation, slot.width());
        let by = investigation.turns.last().and_then(|turn| turn.report.as_ref());
        let overtaken = investigation.standing().is_some_and(|standing| standing.report.is_none());
        let corner = by.into_iter().flat_map(|report| {
            let older = overtaken.then(|| span("older than the findings · ", theme::WARNING));
            older.into_iter().chain([faint(format!("by {}", author(&report.answered_by)))])
        });
        surface.frame(slot, "Answer", corner.collect());
        let mut page = Page::default();
        page.entries(self.entries.len(), |place| {
            let mut lines = entry(&investigation.events[self.entries[place]], cx, width);
            let next = self.entries.get(place + 1).map(|next| &investigation.events[*next].kind);
            if matches!(next, Some(EventKind::Asked(_))) {
                lines.push(faint("╌".repeat(width)).into());
            }
            lines
        });
        if investigation.is_running() {
            page.lines(in_progress(cx, width));
        }
        if let Some(anchor) = self.anchor {
            let streaming = investigation.is_running();
            self.scroll.request(if streaming { Move::END } else { Move::To(anchor) });
        }
        let mut visible = self.scroll.view(&page, slot.height());
        if let Some(by) = self.step.take() {
            let count = citations(&mut visible.lines).count();
            self.cursor = match self.cursor {
                Some(at) => at.checked_add_signed(by).filter(|next| *next < count),
                None if by > 0 => (count > 0).then_some(0),
                None => count.checked_sub(1),
            };
            // Past the last on screen, the text moves on to the next line that cites anything.
            while self.cursor.is_none()
                && if by > 0 { visible.more_below } else { visible.more_above }
            {
                self.scroll.request(Move::By(by));
                visible = self.scroll.view(&page, slot.height());
                let edge = if by > 0 { visible.lines.len().saturating_sub(1) } else { 0 };
                let (before, rest) = visible.lines.split_at_mut(edge);
                let on_edge = citations(rest.get_mut(..1).unwrap_or_default()).count();
                let first = citations(before).count();
                self.cursor = (on_edge > 0).then(|| if by > 0 { first } else { on_edge - 1 });
            }
        }
        let chosen = self.cursor.and_then(|at| citations(&mut visible.lines).nth(at));
        self.citation = chosen.and_then(|span| {
            span.style = theme::CHOSEN_CITATION;
            markdown::citation(span)
        });
        surface.visible(slot, &visible);
    }
}

fn citations(lines: &mut [Line]) -> impl Iterator<Item = &mut Span> {
    lines.iter_mut().flat_map(|line| &mut line.spans).filter(|span| span.style == theme::CITATION)
}

fn entry(event: &Event, cx: Context, width: usize) -> Vec<Line> {
    let timed = |when: &Timestamp, words: Vec<Span>| {
        text::hang(vec![faint(format!("{} ", cx.zone.time(*when)))], words, width)
    };
    match &event.kind {
        EventKind::Asked(inquiry) => {
            text::hang(vec![span("› ", theme::KEY)], [strong(&inquiry.question)], width)
        }
        EventKind::Reported(report) => answer(report, cx, width),
        EventKind::Interrupted => vec![span("Interrupted, with no answer.", theme::WARNING).into()],
        EventKind::Switched { from, to, reason } => {
            let words = format!("{} took over from {from}: {reason}", author(to));
            text::hang(vec![span("▲ ", theme::WARNING)], [span(words, theme::WARNING)], width)
        }
        EventKind::Noted { text, when } => timed(when, vec![strong("Note "), plain(text)]),
        EventKind::Dismissed { suspect, when } => {
            timed(when, vec![strong("Dismissed "), plain(suspect)])
        }
        EventKind::Marked { state, when } => timed(when, vec![strong(format!("{state:?}"))]),
        EventKind::Watched { trend, summary, when } => {
            let (word, style) = theme::trend(*trend);
            let lead = vec![strong("Watch "), span(format!("{word}: "), style)];
            timed(when, [lead, cx.localised(markdown::phrase(summary))].concat())
        }
        _ => Vec::new(),
    }
}

fn answer(report: &Report, cx: Context, width: usize) -> Vec<Line> {
    let mut lines =
        markdown::render_answer(&report.answer, &report.claims, width, |it| cx.localised(it));
    lines.push(Line::default());
    let (cross, style) = theme::check(Check::Unsupported);
    for claim in report.claims.iter().filter(|claim| claim.check == Check::Unsupported) {
        let why = claim.reason.as_deref().unwrap_or("the evidence does not show it");
        let mut words = vec![faint("“")];
        words.extend(text::fit(markdown::phrase(&claim.text), 60));
        words.extend([faint("” "), span(why, theme::BAD)]);
        lines.extend(text::hang(vec![span(format!("{cross} "), style)], words, width));
    }
    let legend = [(Check::Verified, "matches its evidence"), (Check::Unchecked, "not checked")];
    let used = |(check, _): &(Check, &str)| report.claims.iter().any(|one| one.check == *check);
    let legend = legend.into_iter().filter(used).flat_map(|(check, meaning)| {
        let (mark, style) = theme::check(check);
        [span(mark, style), faint(format!(" {meaning}  "))]
    });
    let by = faint(format!("Answered by {}.  ", author(&report.answered_by)));
    lines.extend(text::wrap(std::iter::once(by).chain(legend), width));
    lines
}

fn in_progress(cx: Context, width: usize) -> Vec<Line> {
    let (session, investigation) = (cx.session, &cx.session.investigation);
    let status = |words: String| span(format!("{} {words}", cx.spinner()), theme::ACCENT);
    if !session.draft.is_empty() {
        let mut lines = markdown::render_answer(&session.draft, &[], width, |it| cx.localised(it));
        lines.push(status("Draft: its claims are not checked yet".to_owned()).into());
        return lines;
    }
    let mut lines = Vec::new();
    if session.answering().is_some() && !investigation.hypothesis.is_empty() {
        let lead = faint("Working guess, unchecked: ");
        lines =
            text::wrap([vec![lead], markdown::phrase(&investigation.hypothesis)].concat(), width);
    }
    let read = text::counted(investigation.current_evidence().len(), "result", "results");
    lines.push(status(format!("Gathering evidence: {read} so far")).into());
    lines
}
