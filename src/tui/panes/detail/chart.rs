//! A line chart as lines of text: values in their unit, a time axis, and marked moments.

use chrono::TimeDelta;
use ratatui::{
    buffer::Buffer,
    layout::Rect,
    style::Style,
    widgets::{
        Widget,
        canvas::{self, Canvas},
    },
};
use unicode_width::UnicodeWidthStr;

use super::series::Plotted;
use crate::{
    analysis::{
        change_point::get_median_step,
        units::{Quantity, Unit},
    },
    domain::{Point, Timestamp, Window},
    tui::{
        draw::{
            Line,
            text::{self, span},
        },
        theme,
        zone::Zone,
    },
};

pub struct Marker {
    pub at: Timestamp,
    pub label: String,
    pub style: Style,
}

struct Chart {
    buffer: Buffer,
    plot: Rect,
    window: Window,
    range: (f64, f64),
}

/// All of `series` share the first one's unit.
pub fn lines(
    series: &[&Plotted],
    window: Window,
    markers: &[Marker],
    zone: Zone,
    (width, height): (usize, usize),
) -> Vec<Line> {
    let Some((unit, range)) =
        series.first().and_then(|one| Some((one.unit, range(series, one.unit)?)))
    else {
        return vec![text::faint("No sample has a finite value.").into()];
    };
    let top = u16::from(!markers.is_empty());
    let rows = (height as u16).saturating_sub(top + 3).max(2) | 1;
    let ticks = [(0, range.1), (rows / 2, range.0.midpoint(range.1)), (rows - 1, range.0)]
        .map(|(row, value)| (row, unit.spell(value)));
    let left = text::widest(ticks.iter().map(|(_, label)| label), width / 3) as u16 + 2;
    let plot = Rect::new(left, top, (width as u16).saturating_sub(left + 2).max(2), rows);
    let buffer = Buffer::empty(Rect::new(0, 0, plot.right() + 2, plot.bottom() + 2));
    let mut chart = Chart { buffer, plot, window, range };
    chart.curves(series);
    chart.value_axis(&ticks);
    chart.time_axis(zone);
    chart.mark(markers);
    chart.into_lines()
}

/// Round ends, with zero between them so that a small wobble looks small.
fn range(series: &[&Plotted], unit: Unit) -> Option<(f64, f64)> {
    let values = || series.iter().flat_map(|one| one.values());
    let (low, high) = (values().reduce(f64::min)?, values().reduce(f64::max)?);
    let round_up = |value: f64| {
        let binary = matches!(unit.quantity, Quantity::Bytes | Quantity::BytesPerSecond);
        let block = if binary { 1024f64.powf(value.log(1024.0).floor()) } else { 1.0 };
        let decade = block * 10f64.powf((value / block).log10().floor());
        let steps =
            [1.0, 1.2, 1.6, 2.0, 2.4, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0].map(|step| step * decade);
        steps.into_iter().find(|end| *end >= value && end.is_finite()).unwrap_or(value)
    };
    let end = |value: f64| if value > 0.0 { round_up(value) } else { 0.0 };
    Some(match (0.0 - end(-low), end(high)) {
        _ if unit.quantity == Quantity::UnixTime => (low, high.max(low + 1.0)),
        (low, high) if low == high => (0.0, 1.0),
        range => range,
    })
}

impl Chart {
    /// From 0 at the window's start to 1 at its end.
    fn across(&self, at: Timestamp) -> f64 {
        (at - self.window.start).as_seconds_f64() / self.window.length().as_seconds_f64().max(1.0)
    }

    /// Halved first, since the distance between two finite values need not be finite.
    fn up(&self, value: f64) -> f64 {
        let (low, high) = (self.range.0 / 2.0, self.range.1 / 2.0);
        (value / 2.0 - low) / (high - low).max(f64::MIN_POSITIVE)
    }

    fn column(&self, at: Timestamp) -> u16 {
        let dots = f64::from(self.plot.width) * 2.0 - 1.0;
        self.plot.x + (self.across(at).clamp(0.0, 1.0) * dots).round() as u16 / 2
    }

    fn put(&mut self, x: u16, y: u16, text: &str, style: Style) {
        self.buffer.set_string(x, y, text, style);
    }

    fn is_free(&self, columns: std::ops::Range<u16>, y: u16) -> bool {
        columns.into_iter().all(|x| self.buffer.cell((x, y)).is_some_and(|c| c.symbol() == " "))
    }

    fn curves(&mut self, series: &[&Plotted]) {
        let mut segments = Vec::new();
        for (one, color) in series.iter().zip(theme::SERIES).rev() {
            let points: Vec<&Point> = (one.points.iter())
                .filter(|point| point.value.is_finite() && self.window.contains(point.at))
                .collect();
            // A gap in the data stays a gap in the line.
            let usual = get_median_step(&one.points);
            for (index, to) in points.iter().enumerate() {
                let from = points[index.saturating_sub(1)];
                let from = if to.at - from.at > usual + usual / 2 { to } else { from };
                let (x1, x2) = (self.across(from.at), self.across(to.at));
                segments.push(canvas::Line::new(
                    x1,
                    self.up(from.value),
                    x2,
                    self.up(to.value),
                    color,
                ));
            }
        }
        let canvas = Canvas::default().x_bounds([0.0, 1.0]).y_bounds([0.0, 1.0]);
        canvas
            .paint(|context| segments.iter().for_each(|segment| context.draw(segment)))
            .render(self.plot, &mut self.buffer);
        // Each line ends in its number, which tells them apart with no colour.
        for (place, one) in series.iter().enumerate().rev().filter(|_| series.len() > 1) {
            let Some(last) = one.points.iter().rfind(|point| point.value.is_finite()) else {
                continue;
            };
            let dots = f64::from(self.plot.height) * 4.0 - 1.0;
            let row = ((1.0 - self.up(last.value)).clamp(0.0, 1.0) * dots).round() as u16 / 4;
            let style = theme::STRONG.fg(theme::SERIES[place]);
            self.put(self.column(last.at) + 1, self.plot.y + row, &(place + 1).to_string(), style);
        }
    }

    fn value_axis(&mut self, ticks: &[(u16, String)]) {
        let x = self.plot.x - 1;
        for row in 0..self.plot.height {
            let label = ticks.iter().find(|(at, _)| *at == row).map(|(_, label)| label);
            let y = self.plot.y + row;
            if let Some(label) = label {
                self.put(x.saturating_sub(label.width() as u16 + 1), y, label, theme::FAINT);
            }
            self.put(x, y, if label.is_some() { "┤" } else { "│" }, theme::FAINT);
        }
    }

    fn time_axis(&mut self, zone: Zone) {
        const STEPS: [i64; 14] =
            [10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400];
        let y = self.plot.bottom();
        self.put(
            self.plot.x - 1,
            y,
            &format!("└{}", "─".repeat(self.plot.width.into())),
            theme::FAINT,
        );
        let seconds = self.window.length().num_seconds();
        let least = seconds / i64::from(self.plot.width / 12).max(1);
        let step = STEPS.into_iter().find(|step| *step >= least);
        let step = step.unwrap_or((least / 86_400 + 1) * 86_400);
        let format = match seconds {
            86_401.. => "%m-%d %H:%M",
            _ if step < 60 => "%H:%M:%S",
            _ => "%H:%M",
        };
        let first = (-self.window.start.timestamp()).rem_euclid(step);
        for offset in (first..=seconds).step_by(step as usize) {
            let at = self.window.start + TimeDelta::seconds(offset);
            let (x, label) = (self.column(at), zone.format(at, format));
            let length = label.len() as u16;
            let start =
                x.saturating_sub(length / 2).min(self.buffer.area.width.saturating_sub(length));
            if self.is_free(start.saturating_sub(1)..start + length, y + 1) {
                self.put(x, y, "┬", theme::FAINT);
                self.put(start, y + 1, &label, theme::FAINT);
            }
        }
    }

    /// A marker is drawn only where its label fits, on whichever side is free.
    fn mark(&mut self, markers: &[Marker]) {
        for Marker { at, label, style } in markers {
            let (x, length) = (self.column(*at), label.width() as u16);
            let own = self.is_free(x..x + 1, 0);
            let after = Some(x + 2).filter(|start| self.is_free(x + 1..start + length + 2, 0));
            let before =
                x.checked_sub(length + 1).filter(|s| self.is_free(s.saturating_sub(2)..x, 0));
            let early = markers.first().is_some_and(|first| *at < first.at);
            let shared = self.buffer.cell((x, 0)).is_some_and(|cell| cell.symbol() == "▼");
            let side = if early { before.or(after) } else { after.or(before) };
            let Some(start) = side.filter(|_| own || shared) else { continue };
            self.put(start, 0, label, *style);
            if own {
                self.put(x, 0, "▼", *style);
            }
            for y in self.plot.top()..self.plot.bottom() {
                if self.is_free(x..x + 1, y) {
                    self.put(x, y, "┊", *style);
                }
            }
        }
    }

    fn into_lines(self) -> Vec<Line> {
        let row = |cells: &[ratatui::buffer::Cell]| {
            let mut covered = 0;
            let shown = cells.iter().filter(|cell| {
                let hidden = covered > 0;
                covered =
                    if hidden { covered - 1 } else { cell.symbol().width().saturating_sub(1) };
                !hidden
            });
            shown.map(|cell| span(cell.symbol(), cell.style())).collect()
        };
        self.buffer.content.chunks(self.buffer.area.width.into()).map(row).collect()
    }
}
