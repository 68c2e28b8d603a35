//! Time series: which of them to chart, and a line of figures for each.

use std::collections::BTreeMap;

use ratatui::style::Style;

use super::chart::{self, Marker};
use crate::{
    analysis::{naming::mentions, units::Unit},
    domain::{
        ChangeKind, Data, Evidence, Labels, Point, Series, Table, Timestamp, Window, shared_labels,
    },
    query::promql::METRIC_NAME,
    tui::{
        draw::{
            Line,
            scroll::Page,
            text::{self, faint, plain, span},
        },
        panes::{Context, Filter},
        theme,
    },
};

/// Labels a series that is a column of a table.
const COLUMN: &str = "__column__";
const TALLEST: usize = 28;

pub struct Plotted {
    pub name: String,
    pub unit: Unit,
    pub points: Vec<Point>,
    metric: Option<String>,
}

impl Plotted {
    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.points.iter().map(|point| point.value).filter(|value| value.is_finite())
    }

    fn magnitude(&self) -> f64 {
        self.values().map(f64::abs).fold(0.0, f64::max)
    }

    /// How far its mean moved at that time; for a single sample, its size.
    fn shift(&self, at: Timestamp) -> f64 {
        let mean = |later: bool| {
            let side = self.points.iter().filter(|p| (p.at >= at) == later && p.value.is_finite());
            let (sum, count) = side.fold((0.0, 0.0), |(sum, n), p| (sum + p.value, n + 1.0));
            sum / f64::max(count, 1.0)
        };
        (mean(true) - mean(false)).abs()
    }
}

/// The series of the first suspect that has any, and then those that moved most.
pub fn ranked(
    evidence: &Evidence,
    filter: &Filter,
    suspects: &[String],
    cx: Context,
) -> Vec<Plotted> {
    let (all, unit) = match &evidence.data {
        Data::Metrics(data) => {
            (data.series.clone(), Unit::of_query(&evidence.request.query.to_string()))
        }
        Data::Traces(traces) => (traces.series(), Unit::PLAIN),
        Data::Table(table) => (over_time(table).unwrap_or_default(), Unit::PLAIN),
        _ => return Vec::new(),
    };
    let traced = matches!(evidence.data, Data::Traces(_));
    let names = names(&all);
    let plotted = all.into_iter().zip(names).map(|(series, name)| {
        let metric = series.labels.get(METRIC_NAME).cloned();
        let own = metric.as_deref().filter(|_| traced).map(Unit::of_metric);
        let unit = own.unwrap_or_else(|| unit.for_series(&series.labels));
        Plotted { name, unit, points: series.points, metric }
    });
    let plotted: Vec<_> = plotted.filter(|one| filter.admits(&[&one.name])).collect();

    let window = evidence.request.window;
    let onset = cx.session.investigation.findings.onset.filter(|onset| window.contains(*onset));
    let split = onset.unwrap_or(window.start + window.length() / 2);
    let mut largest: BTreeMap<Option<String>, f64> = BTreeMap::new();
    for one in &plotted {
        let entry = largest.entry(one.metric.clone()).or_insert(f64::MIN_POSITIVE);
        *entry = entry.max(one.magnitude());
    }
    let first = suspects.iter().find(|name| plotted.iter().any(|one| mentions(&one.name, name)));
    let mut scored: Vec<_> = (plotted.into_iter())
        .map(|one| {
            let suspected = first.is_some_and(|name| mentions(&one.name, name));
            (f64::from(u8::from(suspected)) * 2.0 + one.shift(split) / largest[&one.metric], one)
        })
        .collect();
    scored.sort_by(|one, other| other.0.total_cmp(&one.0));
    scored.into_iter().map(|(_, one)| one).collect()
}

/// The columns of a table that has one row for each time, as `timechart` gives.
fn over_time(table: &Table) -> Option<Vec<Series>> {
    let times: Vec<Timestamp> =
        table.rows.iter().map(|row| row.first()?.parse().ok()).collect::<Option<_>>()?;
    if times.len() < 2 || !times.is_sorted_by(|earlier, later| earlier < later) {
        return None;
    }
    let columns = table.columns.iter().enumerate().skip(1).map(|(column, name)| {
        let point = |(row, at): (&Vec<String>, &Timestamp)| {
            Some(Point { at: *at, value: row.get(column)?.parse().ok()? })
        };
        let points = table.rows.iter().zip(&times).filter_map(point).collect();
        Series { labels: [(COLUMN.to_owned(), name.clone())].into(), points }
    });
    Some(columns.filter(|series| !series.points.is_empty()).collect())
}

/// Each series by the labels that tell it from the others.
fn names(all: &[Series]) -> Vec<String> {
    let shared = if all.len() > 1 { shared_labels(all) } else { Labels::new() };
    let name = |series: &Series| {
        let telling = series.labels.iter().filter(|(name, _)| !shared.contains_key(*name));
        let words = telling.map(|(name, value)| match name.as_str() {
            METRIC_NAME | COLUMN => value.clone(),
            _ => format!("{name}={value}"),
        });
        Some(words.collect::<Vec<_>>().join(" ")).filter(|name| !name.is_empty())
    };
    all.iter().map(|series| name(series).unwrap_or_else(|| "value".to_owned())).collect()
}

pub fn add<'a>(
    page: &mut Page<'a>,
    all: &'a [Plotted],
    evidence: &Evidence,
    cx: Context,
    (width, height): (usize, usize),
) {
    let Some(first) = all.first() else { return };
    // One axis has one unit.
    let alike = |one: &&Plotted| one.unit == first.unit && one.metric == first.metric;
    let timed = all.iter().any(|one| one.points.len() > 1);
    // Sampled traces are noisy, and more lines of them are a tangle.
    let lines = if matches!(evidence.data, Data::Traces(_)) { 2 } else { theme::SERIES.len() };
    let most = if timed { lines.min((height / 4).max(2)) } else { 0 };
    let drawn: Vec<_> = all.iter().filter(alike).take(most).collect();
    if timed {
        let window = evidence.request.window;
        let height = height.saturating_sub(drawn.len()).clamp(6, TALLEST);
        page.lines(chart::lines(&drawn, window, &markers(cx, window), cx.zone, (width, height)));
    }
    for (place, one) in drawn.iter().enumerate() {
        page.line(figures(one, Some(place), width));
    }
    let is_drawn = |one: &Plotted| drawn.iter().any(|shown| std::ptr::eq(*shown, one));
    let rest: Vec<_> = all.iter().filter(|one| !is_drawn(one)).collect();
    let Data::Metrics(data) = &evidence.data else { return page.gap() };
    if timed && !rest.is_empty() {
        page.line(faint(format!("{} more, not drawn; / picks which to draw", rest.len())));
    }
    page.each(rest, move |one| vec![figures(one, None, width)]);
    if data.series.len() < data.total_series {
        let kept = format!("{} of {} series were kept.", data.series.len(), data.total_series);
        page.line(span(kept, theme::WARNING));
    }
}

fn figures(one: &Plotted, place: Option<usize>, width: usize) -> Line {
    let key = match place {
        Some(place) => span(format!("{} ━ ", place + 1), Style::new().fg(theme::SERIES[place])),
        None => plain("    "),
    };
    let cells = if one.unit == Unit::PLAIN { 5 } else { 8 };
    let figure = |label: &str, value: Option<f64>| {
        let spelt = value.map_or_else(|| "none".to_owned(), |value| one.unit.spell(value));
        [faint(format!(" {label} ")), plain(format!("{spelt:<cells$}"))]
    };
    let mut right = Vec::new();
    if one.points.len() > 1 && width >= 70 {
        right.extend(figure("min", one.values().reduce(f64::min)));
        right.extend(figure("max", one.values().reduce(f64::max)));
    }
    right.extend(figure("last", one.points.last().map(|point| point.value)));
    let fits = text::width(&right) + text::widest([&one.name], width) + 5 <= width;
    let values: Vec<_> = one
        .name
        .split(' ')
        .map(|word| word.split_once('=').map_or(word, |(_, value)| value))
        .collect();
    let name = if fits { one.name.clone() } else { values.join(" ") };
    text::spread(vec![key, plain(name)], right, width)
}

/// The onset, and the changes nearest to it.
fn markers(cx: Context, window: Window) -> Vec<Marker> {
    let investigation = &cx.session.investigation;
    let onset = investigation.findings.onset;
    let mut changes: Vec<_> = (investigation.evidence.iter())
        .flat_map(|evidence| match &evidence.data {
            Data::Changes(changes) => changes.as_slice(),
            _ => &[],
        })
        .filter(|change| window.contains(change.at))
        .filter(|change| {
            matches!(change.kind, ChangeKind::Deploy | ChangeKind::Config | ChangeKind::Scale)
        })
        .collect();
    changes.sort_by_key(|change| {
        ((change.at - onset.unwrap_or(window.end)).abs(), change.at, &change.service)
    });
    changes.dedup_by_key(|change| (change.at, &change.service));
    let changes = changes.into_iter().take(4).map(|change| {
        let label = format!("{:?} {}", change.kind, change.service.as_deref().unwrap_or_default());
        Marker { at: change.at, label: label.trim_end().to_lowercase(), style: theme::STAGED }
    });
    let onset = onset.filter(|onset| window.contains(*onset));
    let onset = onset.map(|at| Marker { at, label: "onset".to_owned(), style: theme::WARNING });
    onset.into_iter().chain(changes).collect()
}
