//! Runs the commands over a stream of events. Runs that saw different events can be merged.

use std::cmp::Reverse;

use chrono::DateTime;
use foldhash::{HashMap, HashSet};

use super::{
    Best, MESSAGE, RAW, Row, Search, SortKey, Stage,
    aggregate::Groups,
    value::{Cell, LONGEST_CELL},
};
use crate::{
    domain::{LogEvent, Redactor, Table, Timestamp, Window, clip},
    mask::is_placeholder_in,
};

const MOST_ROWS: usize = 10_000;
const MOST_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Answer {
    pub notes: Vec<String>,
    pub gaps: Vec<String>,
}

pub enum Output {
    Events(Vec<Row<'static>>),
    Table(Table),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Ascending(Cell),
    Descending(Reverse<Cell>),
    Missing,
}

type Rank = (Vec<Place>, Reverse<Option<Timestamp>>);

/// What the first command that needs more than one row at a time holds.
enum Held<'a> {
    Groups(Groups<'a>),
    First(&'a [SortKey], Best<Rank, Row<'static>>),
    Distinct { fields: &'a [String], newest: HashMap<Vec<String>, Row<'static>>, bytes: usize },
}

pub struct Run<'a> {
    search: &'a Search,
    window: Window,
    redactor: &'a (dyn Redactor + Sync),
    held: Held<'a>,
}

impl Search {
    /// How many of the first stages take one row at a time.
    fn streaming(&self) -> usize {
        self.stages.iter().take_while(|stage| stage.is_streaming()).count()
    }

    /// Whether its result is simply the events that pass.
    pub fn only_filters(&self) -> bool {
        self.stages.iter().all(|stage| stage.is_streaming() && !matches!(stage, Stage::Table(_)))
    }

    /// The row that an event which passed the filter becomes in the first stages, if it passes them.
    pub fn stream<'e>(&self, event: &'e LogEvent, redactor: &dyn Redactor) -> Option<Row<'e>> {
        let mut row = Row::of(event);
        let mut stages = self.stages.iter().take_while(|stage| stage.is_streaming());
        stages.all(|stage| stage.apply(&mut row, redactor)).then_some(row)
    }
}

impl Stage {
    /// Whether it takes one row at a time.
    pub fn is_streaming(&self) -> bool {
        !matches!(self, Self::Aggregate(_) | Self::Sort(_) | Self::Dedup(_) | Self::Head(_))
    }

    /// False if the row does not pass.
    fn apply(&self, row: &mut Row, redactor: &dyn Redactor) -> bool {
        match self {
            Self::Where(filter) => return filter.passes(row, redactor),
            Self::Rex { field, expression } => {
                let regex = &expression.regex;
                // JSON's escapes may stand in the way in the raw line, and not in its message.
                let fields =
                    std::iter::once(field.as_str()).chain((field == RAW).then_some(MESSAGE));
                let likely = fields.filter(|field| {
                    is_placeholder_in(regex.as_str())
                        || row.unmasked(field).is_some_and(|text| expression.may_match(&text))
                });
                let mut texts = likely.filter_map(|field| row.get(field, redactor));
                let text = texts.find(|text| regex.is_match(text)).map(|text| text.into_owned());
                if let Some(found) = text.as_ref().and_then(|text| regex.captures(text)) {
                    for (name, value) in regex
                        .capture_names()
                        .flatten()
                        .filter_map(|name| Some((name, found.name(name)?)))
                    {
                        row.set(name, value.as_str().to_owned());
                    }
                }
            }
            Self::Rename(names) => {
                for (old, new) in names {
                    if let Some(value) = row.get(old, redactor) {
                        row.set(new, value.into_owned());
                    }
                }
            }
            Self::Bin(span) => {
                row.at = row.at.and_then(|at| {
                    DateTime::from_timestamp(at.timestamp().div_euclid(*span) * span, 0)
                });
            }
            _ => {}
        }
        true
    }
}

impl<'a> Run<'a> {
    pub fn new(search: &'a Search, window: Window, redactor: &'a (dyn Redactor + Sync)) -> Self {
        let first =
            |keys, most: usize| Held::First(keys, Best::new(most.min(MOST_ROWS), MOST_BYTES));
        let held = match &search.stages[search.streaming()..] {
            [Stage::Aggregate(aggregate), ..] => Held::Groups(Groups::new(aggregate, window)),
            [Stage::Dedup(fields), ..] => {
                Held::Distinct { fields, newest: HashMap::default(), bytes: 0 }
            }
            [Stage::Sort(keys), Stage::Head(most), ..] => first(keys, *most),
            [Stage::Sort(keys), ..] => first(keys, MOST_ROWS),
            [Stage::Head(most), ..] => first(&[], *most),
            _ => first(&[], MOST_ROWS),
        };
        Self { search, window, redactor, held }
    }

    /// Takes a row from [`Search::stream`]. Only counts heed a `weight` other than one.
    pub fn add(&mut self, row: Row, weight: u64) {
        match &mut self.held {
            Held::Groups(groups) => groups.add(&row, weight, self.redactor),
            Held::First(keys, best) => {
                best.offer(
                    (places(keys, &row, self.redactor), Reverse(row.at)),
                    row.bytes(),
                    || row.into_owned(),
                );
            }
            Held::Distinct { fields, newest, bytes } => {
                let Some(key) = values(fields, &row, self.redactor) else { return };
                let held = newest.get(&key);
                if held.is_none_or(|held| held.at < row.at) && *bytes <= MOST_BYTES {
                    *bytes = *bytes + row.bytes() - held.map_or(0, Row::bytes);
                    newest.insert(key, row.into_owned());
                }
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        match (&mut self.held, other.held) {
            (Held::Groups(ours), Held::Groups(theirs)) => ours.merge(theirs),
            (Held::First(_, ours), Held::First(_, theirs)) => ours.merge(theirs),
            (_, Held::Distinct { newest, .. }) => {
                newest.into_values().for_each(|row| self.add(row, 1))
            }
            _ => {}
        }
    }

    pub fn finish(self) -> (Output, Answer) {
        let (redactor, mut answer) = (self.redactor, Answer::default());
        let (streamed, mut stages) = self.search.stages.split_at(self.search.streaming());
        let mut columns = None;
        streamed.iter().for_each(|stage| name_columns(stage, &mut columns));
        // How many more rows there are after those that were held.
        let mut beyond = 0;
        let mut rows = match self.held {
            Held::Groups(groups) => {
                let (names, rows) = groups.finish(&mut answer);
                (columns, stages) = (Some(names), &stages[1..]);
                rows
            }
            Held::First(_, best) => {
                let seen = best.seen as usize;
                let rows = best.into_sorted();
                beyond = seen - rows.len();
                rows
            }
            Held::Distinct { newest, bytes, .. } => {
                answer.gaps.extend((bytes > MOST_BYTES).then(|| {
                    "`dedup` met too many different values; narrow the search".to_owned()
                }));
                let mut rows: Vec<_> = newest.into_iter().collect();
                rows.sort_by(|(one, first), (other, second)| {
                    (second.at, one).cmp(&(first.at, other))
                });
                rows.into_iter().map(|(_, row)| row).collect()
            }
        };
        for (index, stage) in stages.iter().enumerate() {
            let needs_all = matches!(
                stage,
                Stage::Where(_) | Stage::Aggregate(_) | Stage::Dedup(_) | Stage::Sort(_)
            );
            if beyond > 0 && needs_all && index > 0 {
                answer.gaps.push(format!(
                    "only the first {} events reached the later commands; filter or count first",
                    rows.len()
                ));
                beyond = 0;
            }
            match stage {
                Stage::Aggregate(aggregate) => {
                    let mut groups = Groups::new(aggregate, self.window);
                    rows.iter().for_each(|row| groups.add(row, 1, redactor));
                    let (names, grouped) = groups.finish(&mut answer);
                    (columns, rows) = (Some(names), grouped);
                }
                Stage::Sort(keys) => rows.sort_by_cached_key(|row| places(keys, row, redactor)),
                Stage::Dedup(fields) => {
                    let mut seen = HashSet::default();
                    rows.retain(|row| {
                        values(fields, row, redactor).is_some_and(|key| seen.insert(key))
                    });
                }
                Stage::Head(most) => {
                    let total = rows.len() + beyond;
                    answer
                        .notes
                        .extend((total > *most).then(|| format!("`head` kept {most} of {total}")));
                    rows.truncate(*most);
                    beyond = total.min(*most) - rows.len();
                }
                _ => rows.retain_mut(|row| stage.apply(row, redactor)),
            }
            name_columns(stage, &mut columns);
        }
        let Some(columns) = columns else {
            answer.gaps.extend((beyond > 0).then(|| {
                format!(
                    "only the first {} of {} events are counted; end with `head` or `stats`",
                    rows.len(),
                    rows.len() + beyond
                )
            }));
            return (Output::Events(rows), answer);
        };
        let cell = |row: &Row, name| {
            clip(&row.get(name, redactor).unwrap_or_default(), LONGEST_CELL).into_owned()
        };
        let cells = rows
            .iter()
            .map(|row| columns.iter().map(|name| cell(row, name.as_str())).collect())
            .collect();
        (Output::Table(Table { rows: cells, total_rows: rows.len() + beyond, columns }), answer)
    }
}

fn name_columns(stage: &Stage, columns: &mut Option<Vec<String>>) {
    match (stage, columns.as_mut()) {
        (Stage::Table(names), _) => *columns = Some(names.clone()),
        (Stage::Rex { expression, .. }, Some(columns)) => {
            columns.extend(expression.regex.capture_names().flatten().map(str::to_owned))
        }
        (Stage::Rename(names), Some(columns)) => {
            for (old, new) in names {
                columns
                    .iter_mut()
                    .filter(|column| *column == old)
                    .for_each(|column| column.clone_from(new));
            }
        }
        _ => {}
    }
}

fn places(keys: &[SortKey], row: &Row, redactor: &dyn Redactor) -> Vec<Place> {
    let place = |key: &SortKey| {
        let cell = match row.at.filter(|_| key.field == super::TIME) {
            Some(at) => Some(Cell::Number(at.timestamp_micros())),
            None => row.get(&key.field, redactor).map(|value| Cell::of(&value)),
        };
        cell.map_or(Place::Missing, |cell| {
            if key.descending { Place::Descending(Reverse(cell)) } else { Place::Ascending(cell) }
        })
    };
    keys.iter().map(place).collect()
}

fn values(fields: &[String], row: &Row, redactor: &dyn Redactor) -> Option<Vec<String>> {
    fields.iter().map(|field| Some(row.get(field, redactor)?.into_owned())).collect()
}
