//! Where the panes of each view go.

use ratatui::layout::{
    Constraint::{Fill, Length, Percentage},
    Layout, Rect,
};

use crate::tui::{
    keys::View,
    panes::{Context, Pane, findings},
};

/// From this width, panes stand side by side.
pub const WIDE: u16 = 140;
/// From this height, there is room for the reasons of a suspect, and for two full panes.
const TALL: u16 = 32;

/// The panes that take the focus, in order.
pub fn panes(view: View, wide: bool) -> &'static [Pane] {
    match view {
        View::Overview if wide => &[Pane::Findings, Pane::Conversation, Pane::Detail],
        View::Overview => &[Pane::Findings, Pane::Conversation],
        View::Evidence => &[Pane::Evidence, Pane::Detail],
        View::Timeline => &[Pane::Timeline, Pane::Step],
        View::Fix => &[Pane::Review],
    }
}

pub fn arrange(view: View, focus: Pane, area: Rect, cx: Context) -> Vec<(Pane, Rect)> {
    let (wide, tall) = (area.width >= WIDE, area.height >= TALL);
    let beside = |share| Layout::horizontal([Percentage(share), Fill(1)]).areas::<2>(area);
    let above = |area, height| Layout::vertical([Length(height), Fill(1)]).areas::<2>(area);
    let pair = |areas: [Rect; 2]| panes(view, wide).iter().copied().zip(areas).collect();
    match view {
        View::Overview => {
            let [left, right] = beside(if wide { 50 } else { 100 });
            let wanted = findings::wanted_height(cx, left.width.saturating_sub(4).into(), tall);
            let height = (wanted.min(200) as u16 + 2).min(left.height / 2).max(left.height.min(6));
            let height = if left.height < height + 3 { left.height } else { height };
            let mut slots: Vec<_> = pair(above(left, height));
            let [detail, timeline] = above(right, right.height * if tall { 3 } else { 5 } / 5);
            slots.extend([(Pane::Detail, detail), (Pane::Timeline, timeline)]);
            slots.retain(|(_, area)| !area.is_empty());
            slots
        }
        View::Fix => vec![(Pane::Review, area)],
        View::Evidence if wide => pair(beside(40)),
        View::Timeline if wide => pair(beside(64)),
        _ if !tall && matches!(focus, Pane::Detail | Pane::Step) => vec![(focus, area)],
        View::Evidence => pair(above(area, area.height * 2 / 5)),
        View::Timeline => pair(above(area, area.height * 2 / 3)),
    }
}
