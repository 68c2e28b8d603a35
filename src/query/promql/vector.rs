//! An instant vector at every step of a grid at once.

use std::collections::{BTreeMap, btree_map::Entry};

use promql_parser::{label::METRIC_NAME, parser::LabelModifier};

use crate::domain::{Failure, Labels};

/// One series, with a place for each step.
#[derive(Debug, Clone)]
pub(super) struct Row {
    pub labels: Labels,
    pub values: Vec<Option<f64>>,
}

impl Row {
    pub fn unlabelled(values: impl IntoIterator<Item = Option<f64>>) -> Self {
        Self { labels: Labels::new(), values: values.into_iter().collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.values.iter().all(Option::is_none)
    }

    /// Changes each value, given its step.
    pub fn map(mut self, change: impl Fn(usize, f64) -> Option<f64>) -> Self {
        for (step, value) in self.values.iter_mut().enumerate() {
            *value = value.and_then(|value| change(step, value));
        }
        self
    }

    pub fn unnamed(mut self) -> Self {
        self.labels.remove(METRIC_NAME);
        self
    }
}

/// Drops empty rows and joins those with equal labels, which must not meet at any step.
pub(super) fn distinct(rows: impl IntoIterator<Item = Row>) -> Result<Vec<Row>, Failure> {
    let mut joined = BTreeMap::new();
    for Row { labels, values } in rows.into_iter().filter(|row| !row.is_empty()) {
        match joined.entry(labels) {
            Entry::Vacant(entry) => drop(entry.insert(values)),
            Entry::Occupied(mut entry) => {
                for (kept, value) in entry.get_mut().iter_mut().zip(values) {
                    if kept.is_some() && value.is_some() {
                        return Err(Failure::bad_query(
                            "vector cannot contain metrics with the same labelset: query each \
                             metric by itself, or match many to one with group_left",
                        ));
                    }
                    *kept = kept.or(value);
                }
            }
        }
    }
    Ok(joined.into_iter().map(|(labels, values)| Row { labels, values }).collect())
}

/// The labels that `by`, `without`, `on` or `ignoring` leave.
pub(super) fn signature(labels: &Labels, modifier: &LabelModifier) -> Labels {
    let kept = labels.iter().filter(|(name, _)| match modifier {
        LabelModifier::Include(names) => names.labels.contains(name),
        LabelModifier::Exclude(names) => *name != METRIC_NAME && !names.labels.contains(name),
    });
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

pub(super) fn grouped(rows: Vec<Row>, modifier: &LabelModifier) -> BTreeMap<Labels, Vec<Row>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        groups.entry(signature(&row.labels, modifier)).or_default().push(row);
    }
    groups
}

/// The values that these rows have at one step.
pub(super) fn column(rows: &[Row], step: usize) -> impl Iterator<Item = f64> {
    rows.iter().filter_map(move |row| row.values[step])
}

pub(super) fn unsupported(what: &str) -> Failure {
    Failure::bad_query(format!("{what} is not supported on recorded metrics"))
}
