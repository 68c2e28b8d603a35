//! Every key, those that apply now first.

use super::Filter;
use crate::tui::{
    draw::{
        Line,
        scroll::{Page, Scroll},
        surface::{Slot, Surface},
        text::{self, faint, plain, span, strong},
    },
    keys::{self, Place},
    theme,
};

const COLUMN: usize = 90;

pub fn draw(scroll: &mut Scroll, surface: &mut Surface, slot: Slot, here: &[Place]) {
    surface.frame(slot, "Keys", vec![faint("the mouse scrolls and clicks too")]);
    let mut places = here.to_vec();
    for binding in keys::TABLE {
        if !places.contains(&binding.place) {
            places.push(binding.place);
        }
    }
    let columns = (slot.width() / COLUMN).clamp(1, 2);
    let width = slot.width() / columns;
    let filter = Filter::new(slot.filter);
    let mut sections = places.into_iter().map(|place| section(place, &filter, width)).peekable();
    let total: usize = sections.clone().map(|lines| lines.len()).sum();
    let mut left = Vec::new();
    while let Some(lines) = sections.next_if(|next| left.len() + next.len() / 2 <= total / columns)
    {
        left.extend(lines);
    }
    let right: Vec<_> = sections.flatten().collect();
    let side = |lines: &[Line], row: usize| {
        text::column(lines.get(row).map(|line| line.spans.clone()).unwrap_or_default(), width)
    };
    let mut page = Page::default();
    page.entries(left.len().max(right.len()), |row| {
        vec![[side(&left, row), side(&right, row)].concat().into()]
    });
    if total == 0 {
        surface.vacant(slot, "");
    }
    surface.page(slot, scroll, &page);
}

fn section(place: Place, filter: &Filter, width: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    for binding in keys::active(&[place]).filter(|binding| filter.admits(&[binding.about])) {
        let names = binding.keys().take(2).collect::<Vec<_>>().join(" ");
        let lead = vec![span(format!("{names:<17}"), theme::KEY)];
        lines.extend(text::hang(lead, [plain(binding.about)], width));
    }
    if !lines.is_empty() {
        lines.insert(0, strong(place.title()).into());
        lines.push(Line::default());
    }
    lines
}
