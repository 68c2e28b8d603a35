//! `stats`, `timechart` and `top`: groups, and the tables made of them.

use std::{cmp::Reverse, collections::BTreeMap};

use chrono::DateTime;
use foldhash::HashMap;

use super::{
    Aggregate, Layout, Row, TIME,
    measure::{Losses, State, spell},
    row::spell_time,
    run::Answer,
    value::Cell,
};
use crate::domain::{Redactor, Window, clip};

const MOST_CELLS: usize = 100_000;
const LONGEST_KEY: usize = 500;
const MOST_SLICES: i64 = 1000;
const OTHER: &str = "OTHER";

pub(super) struct Groups<'a> {
    aggregate: &'a Aggregate,
    window: Window,
    /// By slice of time, which is zero outside a timechart, and the values of the `by` fields.
    groups: HashMap<(i64, Vec<String>), Group>,
    losses: Losses,
    lacking: u64,
    overflowed: u64,
}

#[derive(Clone)]
struct Group {
    rows: u64,
    states: Vec<State>,
}

impl Aggregate {
    /// The seconds in each slice of a timechart.
    pub fn span(&self, window: Window) -> Option<i64> {
        const SPANS: [i64; 11] = [1, 5, 10, 30, 60, 300, 600, 1800, 3600, 21_600, 86_400];
        let Layout::Timechart { span, .. } = self.layout else { return None };
        let length = window.length().num_seconds();
        let fitting = |slices: i64| {
            SPANS.into_iter().find(|span| length / span <= slices).unwrap_or(length / slices + 1)
        };
        Some(span.map_or(fitting(60), |span| {
            if length / span > MOST_SLICES { fitting(MOST_SLICES) } else { span }
        }))
    }
}

impl<'a> Groups<'a> {
    pub fn new(aggregate: &'a Aggregate, window: Window) -> Self {
        Self {
            aggregate,
            window,
            groups: HashMap::default(),
            losses: Losses::default(),
            lacking: 0,
            overflowed: 0,
        }
    }

    pub fn add(&mut self, row: &Row, weight: u64, redactor: &dyn Redactor) {
        let slice = match self.aggregate.span(self.window) {
            Some(span) => row.at.map(|at| at.timestamp().div_euclid(span)),
            None => Some(0),
        };
        let value =
            |field: &String| Some(clip(&row.get(field, redactor)?, LONGEST_KEY).into_owned());
        let Some(key) = slice.zip(self.aggregate.by.iter().map(value).collect::<Option<Vec<_>>>())
        else {
            self.lacking += weight;
            return;
        };
        let measures = &self.aggregate.measures;
        if self.groups.len() * (measures.len() + key.1.len()) >= MOST_CELLS
            && !self.groups.contains_key(&key)
        {
            self.overflowed += weight;
            return;
        }
        let group = self.groups.entry(key).or_insert_with(|| Group::new(self.aggregate));
        group.rows += weight;
        for (state, measure) in group.states.iter_mut().zip(measures) {
            state.add(measure, row, weight, redactor, &mut self.losses);
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (key, group) in other.groups {
            self.groups
                .entry(key)
                .or_insert_with(|| Group::new(self.aggregate))
                .merge(group, self.aggregate);
        }
        self.losses.merge(&other.losses);
        self.lacking += other.lacking;
        self.overflowed += other.overflowed;
    }

    /// The columns and rows. What was left out goes into `answer`.
    pub fn finish(self, answer: &mut Answer) -> (Vec<String>, Vec<Row<'static>>) {
        self.explain(answer);
        let (columns, rows) = match self.aggregate.layout {
            Layout::Stats => self.stats(),
            Layout::Timechart { limit, .. } => self.timechart(limit),
            Layout::Top { limit, rare, within } => self.top(limit, rare, within),
        };
        let rows = rows.into_iter().map(|cells| Row::of_cells(&columns, cells)).collect();
        (columns, rows)
    }

    fn explain(&self, answer: &mut Answer) {
        let span = self.aggregate.span(self.window);
        let needed = self.aggregate.by.iter().map(String::as_str).chain(span.map(|_| TIME));
        let needed = needed.collect::<Vec<_>>().join("` or `");
        let (lacking, overflowed, not_numbers) =
            (self.lacking, self.overflowed, self.losses.not_numbers);
        let widened = matches!(self.aggregate.layout, Layout::Timechart { span: Some(asked), .. } if Some(asked) != span);
        let notes = [
            (lacking > 0).then(|| format!("{lacking} events have no `{needed}` and are not counted")),
            (not_numbers > 0).then(|| format!("{not_numbers} values are not numbers and were skipped; `rex` can take a number from its unit")),
            self.losses.rounded.then(|| "percentiles are good to three digits".to_owned()),
            span.filter(|_| widened).map(|span| format!("the span was widened to {span}s, to keep within {MOST_SLICES} rows")),
        ];
        let gaps = [
            (overflowed > 0).then(|| format!("there are too many groups, so {overflowed} events are not counted; narrow the search")),
            self.losses.forgot.then(|| "there are too many different values, so not all were used; narrow the search".to_owned()),
        ];
        answer.notes.extend(notes.into_iter().flatten());
        answer.gaps.extend(gaps.into_iter().flatten());
    }

    fn stats(mut self) -> (Vec<String>, Vec<Vec<String>>) {
        let aggregate = self.aggregate;
        if aggregate.by.is_empty() {
            self.groups.entry((0, Vec::new())).or_insert_with(|| Group::new(aggregate));
        }
        let mut groups: Vec<_> = self.groups.into_iter().collect();
        groups.sort_by_cached_key(|((_, key), _)| {
            key.iter().map(|value| Cell::of(value)).collect::<Vec<_>>()
        });
        let rows = groups
            .into_iter()
            .map(|((_, key), group)| key.into_iter().chain(group.cells(aggregate)).collect());
        let measures = aggregate.measures.iter().map(|measure| &measure.column);
        (aggregate.by.iter().chain(measures).cloned().collect(), rows.collect())
    }

    fn top(self, limit: usize, rare: bool, within: usize) -> (Vec<String>, Vec<Vec<String>>) {
        let mut divisions: BTreeMap<Vec<String>, Vec<(u64, Vec<String>)>> = BTreeMap::new();
        for ((_, key), group) in self.groups {
            divisions.entry(key[..within].to_vec()).or_default().push((group.rows, key));
        }
        let mut rows = Vec::new();
        for mut ranked in divisions.into_values() {
            let total: u64 = ranked.iter().map(|(count, _)| count).sum();
            ranked.sort();
            if !rare {
                ranked.sort_by_key(|(count, _)| Reverse(*count));
            }
            rows.extend(ranked.into_iter().take(limit).map(|(count, mut cells)| {
                cells.extend([count.to_string(), spell(100.0 * count as f64 / total as f64)]);
                cells
            }));
        }
        (
            self.aggregate
                .by
                .iter()
                .cloned()
                .chain(["count".to_owned(), "percent".to_owned()])
                .collect(),
            rows,
        )
    }

    fn timechart(self, limit: usize) -> (Vec<String>, Vec<Vec<String>>) {
        let aggregate = self.aggregate;
        let mut totals: BTreeMap<String, u64> = BTreeMap::new();
        for ((_, key), group) in &self.groups {
            *totals.entry(key.concat()).or_default() += group.rows;
        }
        let mut series: Vec<_> = totals.keys().map(String::as_str).collect();
        series.sort_by_key(|name| Reverse(totals[*name]));
        if series.len() > limit {
            series.splice(limit.., [OTHER]);
        }
        let mut cells: HashMap<(i64, usize), Group> = HashMap::default();
        for ((slice, key), group) in self.groups {
            let column = series.iter().position(|name| *name == key.concat()).unwrap_or(limit);
            cells
                .entry((slice, column))
                .or_insert_with(|| Group::new(aggregate))
                .merge(group, aggregate);
        }
        let names = series.iter().flat_map(|name| {
            aggregate.measures.iter().map(move |measure| {
                match (aggregate.by.is_empty(), aggregate.measures.len()) {
                    (true, _) => measure.column.clone(),
                    (false, 1) => (*name).to_owned(),
                    _ => format!("{}: {name}", measure.column),
                }
            })
        });
        let (span, empty) = (aggregate.span(self.window).unwrap_or(1), Group::new(aggregate));
        let slices = self.window.start.timestamp().div_euclid(span)
            ..=self.window.end.timestamp().div_euclid(span);
        let rows = slices.filter(|_| !cells.is_empty()).map(|slice| {
            let time =
                DateTime::from_timestamp(slice * span, 0).map(spell_time).unwrap_or_default();
            let groups =
                (0..series.len()).map(|column| cells.get(&(slice, column)).unwrap_or(&empty));
            std::iter::once(time).chain(groups.flat_map(|group| group.cells(aggregate))).collect()
        });
        (std::iter::once(TIME.to_owned()).chain(names).collect(), rows.collect())
    }
}

impl Group {
    fn new(aggregate: &Aggregate) -> Self {
        Self {
            rows: 0,
            states: aggregate
                .measures
                .iter()
                .map(|measure| State::new(&measure.function))
                .collect(),
        }
    }

    fn merge(&mut self, other: Self, aggregate: &Aggregate) {
        self.rows += other.rows;
        for ((state, theirs), measure) in
            self.states.iter_mut().zip(other.states).zip(&aggregate.measures)
        {
            state.merge(&measure.function, theirs);
        }
    }

    fn cells(&self, aggregate: &Aggregate) -> Vec<String> {
        self.states
            .iter()
            .zip(&aggregate.measures)
            .map(|(state, measure)| state.cell(&measure.function))
            .collect()
    }
}
