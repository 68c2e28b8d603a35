//! One row of the timeline in full: for a model's step, what it was offered and what it thought.

use super::{Context, timeline::Row, waterfall::spent};
use crate::{
    domain::Activity,
    tui::{
        draw::{
            Line,
            scroll::{Page, Scroll},
            surface::{Slot, Surface},
            text::{self, faint, field, plain, span},
        },
        theme, zone,
    },
};

#[derive(Default)]
pub struct Step {
    pub scroll: Scroll,
    shown: usize,
}

impl Step {
    pub fn draw(&mut self, surface: &mut Surface, slot: Slot, cx: Context, row: Option<&Row>) {
        let at = row.map(|row| cx.session.investigation.events[row.event].at);
        let at = at.map(|at| faint(cx.zone.format(at, "%Y-%m-%d %H:%M:%S%.3f")));
        surface.frame(slot, "Step", at.into_iter().collect());
        let Some(row) = row else { return };
        if std::mem::replace(&mut self.shown, row.event) != row.event {
            self.scroll = Scroll::default();
        }
        let mut page = Page::default();
        page.lines(lines(row, cx, slot.width()));
        surface.page(slot, &mut self.scroll, &page);
    }
}

fn lines(row: &Row, cx: Context, width: usize) -> Vec<Line> {
    let investigation = &cx.session.investigation;
    let events = &investigation.events;
    let lead = vec![span(format!("{} ", row.symbol), row.style)];
    let mut lines = text::hang(lead, [plain(&row.label)], width);
    let mut add = |label, value: Vec<_>| lines.extend(field(label, value, width));
    let end = row.end(events);
    if let Some((at, result)) = end {
        let tokens = result.usage.map(|used| format!(" · {}", spent(&used))).unwrap_or_default();
        add("Took", vec![plain(zone::elapsed(at - events[row.event].at) + &tokens)]);
        result.error.iter().for_each(|error| add("Failed", vec![span(error, theme::BAD)]));
    }
    if let Some(Activity::Model { tools, .. }) = row.activity(events) {
        let offered = if tools.is_empty() { "no tools".to_owned() } else { tools.join(", ") };
        add("Offered", vec![span(offered, theme::CODE)]);
    }
    if let Some((_, result)) = end {
        for (label, said) in [("Reasoning", &result.reasoning), ("Output", &result.output)] {
            said.iter()
                .filter(|said| !said.is_empty())
                .for_each(|said| add(label, vec![plain(said)]));
        }
    }
    if let Some(evidence) = row.evidence.and_then(|id| investigation.evidence(id)) {
        add(
            "Evidence",
            vec![span(evidence.id, theme::CITATION), plain(" "), super::evidence::state(evidence)],
        );
        add("Digest", vec![faint(&evidence.digest)]);
    }
    lines
}
