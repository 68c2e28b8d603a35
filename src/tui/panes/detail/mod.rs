//! One piece of evidence: the exact query, what came back, and what did not.

mod chart;
mod lists;
mod logs;
mod series;

pub use lists::alert;

use super::{Context, Filter, evidence::state};
use crate::{
    domain::{Data, Evidence, EvidenceId, Outcome},
    tui::{
        draw::{
            Line,
            scroll::{Page, Scroll},
            surface::{Slot, Surface},
            text::{self, faint, plain, span},
        },
        theme, zone,
    },
};

#[derive(Default)]
pub struct Detail {
    pub scroll: Scroll,
    prepared: Option<Prepared>,
}

/// The work that grows with the size of the evidence, done once and not at each frame.
struct Prepared {
    id: EvidenceId,
    filter: String,
    suspects: Vec<String>,
    series: Vec<series::Plotted>,
    /// Indexes of the log lines that pass the filter.
    lines: Vec<usize>,
}

impl Detail {
    /// `suspects` are those whose series to draw first.
    pub fn draw(
        &mut self,
        surface: &mut Surface,
        slot: Slot,
        cx: Context,
        id: Option<EvidenceId>,
        suspects: Vec<String>,
    ) {
        let Some(evidence) = id.and_then(|id| cx.session.investigation.evidence(id)) else {
            surface.frame(slot, "Detail", Vec::new());
            return surface.vacant(
                Slot { filter: "", ..slot },
                &match id {
                    Some(id) => format!("There is no evidence {id}."),
                    None => {
                        "The evidence for the chosen suspect or citation shows here.".to_owned()
                    }
                },
            );
        };
        let age = faint(format!(" · read {} ago", zone::age(evidence.taken_at, cx.now)));
        let title = format!("{} · {}", evidence.id, evidence.source);
        surface.frame(slot, title, vec![state(evidence), age]);

        let filter = Filter::new(slot.filter);
        let same = |old: &Prepared| old.id == evidence.id && old.filter == slot.filter;
        if !self.prepared.as_ref().is_some_and(same) {
            self.scroll = Scroll::default();
        }
        let outdated = self.prepared.take_if(|old| !same(old) || old.suspects != suspects);
        let wider =
            outdated.filter(|old| old.id == evidence.id && slot.filter.contains(&old.filter));
        let prepared = self.prepared.get_or_insert_with(|| Prepared {
            id: evidence.id,
            filter: slot.filter.to_owned(),
            series: series::ranked(evidence, &filter, &suspects, cx),
            lines: logs::matching(&evidence.data, &filter, wider.map(|old| old.lines)),
            suspects,
        });

        let width = slot.width();
        let head = head(evidence, cx, width);
        let room = slot.height().saturating_sub(head.len());
        let mut page = Page::default();
        page.lines(head);
        series::add(&mut page, &prepared.series, evidence, cx, (width, room));
        match &evidence.data {
            Data::Logs(data) => {
                logs::add_lines(&mut page, data, &prepared.lines, &filter, cx, width)
            }
            Data::Patterns(patterns) => logs::add_patterns(&mut page, patterns, &filter, cx, width),
            data => lists::add(&mut page, data, &filter, cx, width),
        }
        if !evidence.notes.is_empty() {
            page.gap();
        }
        for note in &evidence.notes {
            page.lines(text::hang(vec![faint("Note: ")], [faint(note)], width));
        }
        surface.page(slot, &mut self.scroll, &page);
    }
}

fn head(evidence: &Evidence, cx: Context, width: usize) -> Vec<Line> {
    let request = &evidence.request;
    let mut lines = text::wrap([span(&request.query, theme::CODE)], width);
    let scope = Some(&request.scope).filter(|scope| !scope.is_empty());
    let scope = scope.map(|scope| faint(format!(" · {scope}")));
    lines.extend(text::wrap(
        [faint(cx.zone.window(request.window))].into_iter().chain(scope),
        width,
    ));
    let mut warn = |lead: &str, words: String, style| {
        lines.extend(text::hang(vec![span(lead, theme::bold(style))], [plain(words)], width));
    };
    match &evidence.outcome {
        Outcome::Failed(failure) => warn("✗ Failed: ", failure.reason.clone(), theme::BAD),
        Outcome::Partial(reason) => warn("▲ Partial: ", reason.clone(), theme::WARNING),
        Outcome::Empty => {
            warn("Empty: ", "the source answered, and nothing matched.".to_owned(), theme::PLAIN);
        }
        Outcome::Complete => {}
    }
    if let Some(newest) = evidence.stale_since {
        let words = format!("the source holds nothing after {}.", cx.zone.time(newest));
        warn("▲ Stale: ", words, theme::WARNING);
    }
    lines
}
