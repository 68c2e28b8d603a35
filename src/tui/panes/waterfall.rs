//! The timeline, drawn as a waterfall. Each run has the width of the bars to itself.

use super::{
    Context, Filter,
    timeline::{Row, Timeline},
};
use crate::{
    domain::{Timestamp, Usage},
    tui::{
        draw::{
            Line, Span,
            surface::{Slot, Surface},
            text::{self, blank, faint, grouped, plain, span},
        },
        theme, zone,
    },
};

pub fn draw(timeline: &mut Timeline, surface: &mut Surface, slot: Slot, cx: Context) {
    let totals = cx.session.investigation.usage();
    let totals = totals.iter().map(|(provider, used)| format!("{provider}: {}", spent(used)));
    surface.frame(slot, "Timeline", vec![faint(totals.collect::<Vec<_>>().join(" · "))]);
    let (listed, shown) = settle(timeline, slot.filter, slot.height());
    if listed.is_empty() {
        surface.vacant(slot, "Nothing has happened yet.");
    }
    let rows = shown.map(|place| (place, line(timeline, listed[place], cx, slot.width())));
    surface.rows(slot, (timeline.picker.index(), listed.len()), rows);
}

/// The rows that pass the filter, and the range of them in view. At rest it follows the newest.
fn settle(
    timeline: &mut Timeline,
    filter: &str,
    height: usize,
) -> (Vec<usize>, std::ops::Range<usize>) {
    let (filter, rows) = (Filter::new(filter), &timeline.rows);
    let listed: Vec<_> =
        (0..rows.len()).filter(|row| filter.admits(&[&rows[*row].label])).collect();
    let shown = timeline.picker.view(&listed, usize::MAX, height);
    if timeline.picker.index() + 1 >= listed.len() {
        timeline.picker.release();
    }
    (listed, shown)
}

pub fn spent(usage: &Usage) -> String {
    let about = if usage.estimated { "about " } else { "" };
    let cost = usage.cost.map(|cost| format!(", cost {cost:.4}")).unwrap_or_default();
    let (input, output) = (grouped(usage.input_tokens), grouped(usage.output_tokens));
    format!("{about}{input} tokens in, {output} out{cost}")
}

fn line(timeline: &Timeline, index: usize, cx: Context, width: usize) -> Line {
    let (row, events) = (&timeline.rows[index], &cx.session.investigation.events);
    let began = events[row.event].at;
    let end = row.end(events);
    let failed = end.is_some_and(|(_, result)| result.error.is_some());
    let running = timeline.running.contains(&index);
    let (symbol, style) = match (failed, running) {
        (true, _) => ("✗", theme::BAD),
        (_, true) => (cx.spinner(), row.style),
        _ => (row.symbol, row.style),
    };
    let indent = blank(if row.nested { 3 } else { 1 });
    let opens_run = index.checked_sub(1).is_none_or(|before| timeline.rows[before].run != row.run);
    let offset = (began - timeline.runs[row.run].start).as_seconds_f64();
    let when =
        if opens_run { cx.zone.time(began) } else { format!("{:>8}", format!("+{offset:.1}s")) };
    let mut left = vec![faint(when), indent, span(symbol, style), blank(1)];
    left.extend(row.evidence.into_iter().flat_map(|id| [span(id, theme::CITATION), blank(1)]));
    if row.activity(events).is_none() {
        left.push(span(&row.label, row.style));
        return left.into();
    }
    left.push(plain(&row.label));
    let until = end.map(|(at, _)| at).or(running.then_some(cx.now));
    let mut right = Vec::new();
    if let Some(used) = end.and_then(|(_, result)| result.usage) {
        let about = if used.estimated { "~" } else { "" };
        let tokens = grouped(used.input_tokens.saturating_add(used.output_tokens));
        let cost = used.cost.filter(|_| width >= 100).map(|cost| format!(" · {cost:.4}"));
        right.push(faint(format!("{about}{tokens} tok{} ", cost.unwrap_or_default())));
    }
    right.extend(bar(timeline, row, (began, until.unwrap_or(began)), style, cx, width / 4));
    let took = until.map_or_else(|| "cut".to_owned(), |until| zone::elapsed(until - began));
    right.push(plain(format!("{took:>7}")));
    text::spread(left, right, width)
}

fn bar(
    timeline: &Timeline,
    row: &Row,
    (from, to): (Timestamp, Timestamp),
    style: ratatui::style::Style,
    cx: Context,
    cells: usize,
) -> Vec<Span> {
    let run = timeline.runs[row.run];
    let live = timeline.running.iter().any(|other| timeline.rows[*other].run == row.run);
    let length = if live { cx.now.max(run.end) } else { run.end } - run.start;
    let cell = |at: Timestamp| {
        let share = (at - run.start).as_seconds_f64() / length.as_seconds_f64().max(1e-6);
        ((share * cells as f64) as usize).min(cells)
    };
    let first = cell(from).min(cells.saturating_sub(1));
    let filled = cell(to).saturating_sub(first);
    let mark = if filled == 0 { "╸".to_owned() } else { "━".repeat(filled) };
    let rest = cells.saturating_sub(first + filled.max(1));
    vec![blank(first), span(mark, style), blank(rest)]
}
