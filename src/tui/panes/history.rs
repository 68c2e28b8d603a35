//! Past investigations, to pick one and carry on.

use super::{Context, Filter};
use crate::{
    domain::{IncidentState, InvestigationId},
    store::Summary,
    tui::{
        draw::{
            Line, Span,
            scroll::Picker,
            surface::{Slot, Surface},
            text::{self, faint, plain, span},
        },
        theme,
    },
};

#[derive(Default)]
pub struct History {
    /// None until the store has answered.
    pub summaries: Option<Vec<Summary>>,
    pub picker: Picker<InvestigationId>,
}

impl History {
    pub fn draw(&mut self, surface: &mut Surface, slot: Slot, cx: Context) {
        surface.frame(slot, "History", Vec::new());
        let Some(summaries) = &self.summaries else { return surface.vacant(slot, "Reading…") };
        let filter = Filter::new(slot.filter);
        let matching =
            |one: &&Summary| filter.admits(&[&one.title, &one.outcome(), one.id.as_str()]);
        let listed: Vec<_> = summaries.iter().filter(matching).collect();
        if listed.is_empty() {
            surface.vacant(slot, "No investigations yet.");
        }
        let ids: Vec<_> = listed.iter().map(|summary| summary.id.clone()).collect();
        let shown = self.picker.view(&ids, 0, slot.height());
        let rows = shown.map(|index| (index, row(listed[index], cx, slot.width())));
        surface.rows(slot, (self.picker.index(), ids.len()), rows);
    }
}

pub fn title(summary: &Summary, cx: Context) -> Vec<Span> {
    let mut left = vec![faint(cx.zone.format(summary.started, "%Y-%m-%d %H:%M  "))];
    left.extend(summary.origin.is_synthetic().then(|| span("[demo] ", theme::STAGED)));
    left.push(plain(&summary.title));
    left
}

fn row(summary: &Summary, cx: Context, width: usize) -> Line {
    let style = summary.verdict.map_or(theme::FAINT, theme::verdict);
    let mut right = text::fit([span(summary.outcome(), style)], width / 3);
    if summary.state != IncidentState::Open {
        right.push(span(format!(", {:?}", summary.state).to_lowercase(), theme::GOOD));
    }
    right.extend((width >= 110).then(|| faint(format!("  {}", summary.id))));
    text::spread(title(summary, cx), right, width)
}
