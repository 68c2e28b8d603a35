//! The running state of one function over one group.

use std::{cmp::Ordering, collections::BTreeSet, hash::BuildHasher, mem::discriminant};

use foldhash::{HashMap, HashSet, fast::FixedState};

use super::{Function, Measure, Row, number, value::Cell};
use crate::domain::{Redactor, Timestamp, clip};

const MOST_VALUES: usize = 100;
const LONGEST_VALUE: usize = 300;
/// For all groups together.
const MOST_REMEMBERED: usize = 1_000_000;
/// Past this many different numbers, a percentile keeps three significant digits of each.
const MOST_EXACT: usize = 10_000;

#[derive(Clone)]
pub(super) enum State {
    Count(u64),
    Distinct(HashSet<u64>),
    Values(BTreeSet<String>),
    Sum(f64, u64),
    Extreme(Option<String>),
    Spread(HashMap<u64, u64>),
    Timed(Option<(Option<Timestamp>, String)>),
}

/// What the functions left out.
#[derive(Default)]
pub(super) struct Losses {
    remembered: usize,
    pub forgot: bool,
    pub rounded: bool,
    pub not_numbers: u64,
}

impl Losses {
    pub fn merge(&mut self, other: &Self) {
        self.forgot |= other.forgot;
        self.rounded |= other.rounded;
        self.not_numbers += other.not_numbers;
    }

    fn has_room(&mut self) -> bool {
        self.forgot |= self.remembered >= MOST_REMEMBERED;
        !self.forgot
    }
}

impl State {
    pub fn new(function: &Function) -> Self {
        match function {
            Function::Count(_) => Self::Count(0),
            Function::Distinct => Self::Distinct(HashSet::default()),
            Function::Values => Self::Values(BTreeSet::new()),
            Function::Sum | Function::Average => Self::Sum(0.0, 0),
            Function::Min | Function::Max => Self::Extreme(None),
            Function::Percentile(_) => Self::Spread(HashMap::default()),
            Function::Earliest | Function::Latest => Self::Timed(None),
        }
    }

    pub fn add(
        &mut self,
        measure: &Measure,
        row: &Row,
        weight: u64,
        redactor: &dyn Redactor,
        losses: &mut Losses,
    ) {
        if let (Self::Count(count), Function::Count(of)) = (&mut *self, &measure.function) {
            *count += if of.passes(row, redactor) { weight } else { 0 };
            return;
        }
        let Some(value) = row.get(&measure.field, redactor) else { return };
        let text = || clip(&value, LONGEST_VALUE).into_owned();
        match (&mut *self, number(&value)) {
            (Self::Distinct(seen), _) if losses.has_room() => {
                losses.remembered +=
                    usize::from(seen.insert(FixedState::default().hash_one(&value)));
            }
            (Self::Values(seen), _) if seen.len() <= MOST_VALUES && losses.has_room() => {
                losses.remembered += 8 * usize::from(seen.insert(text()));
            }
            (Self::Sum(sum, count), Some(number)) => (*sum, *count) = (*sum + number, *count + 1),
            (Self::Spread(counts), Some(number)) if losses.has_room() => {
                let rounds = counts.len() >= MOST_EXACT && !counts.contains_key(&number.to_bits());
                let count = counts
                    .entry(number.to_bits() & if rounds { !0 << 42 } else { !0 })
                    .or_default();
                losses.remembered += usize::from(*count == 0);
                losses.rounded |= rounds;
                *count += 1;
            }
            (Self::Sum(..) | Self::Spread(_), None) => losses.not_numbers += 1,
            (Self::Extreme(_), _) => self.merge(&measure.function, Self::Extreme(Some(text()))),
            (Self::Timed(_), _) => {
                self.merge(&measure.function, Self::Timed(Some((row.at, text()))))
            }
            _ => {}
        }
    }

    pub fn merge(&mut self, function: &Function, other: Self) {
        let wanted = if matches!(function, Function::Min | Function::Earliest) {
            Ordering::Less
        } else {
            Ordering::Greater
        };
        match (self, other) {
            (Self::Count(count), Self::Count(more)) => *count += more,
            (Self::Distinct(seen), Self::Distinct(more)) => seen.extend(more),
            (Self::Values(seen), Self::Values(more)) => seen.extend(more),
            (Self::Sum(sum, count), Self::Sum(more, of)) => {
                (*sum, *count) = (*sum + more, *count + of)
            }
            (Self::Spread(counts), Self::Spread(more)) => {
                more.into_iter()
                    .for_each(|(bits, count)| *counts.entry(bits).or_default() += count);
            }
            (Self::Extreme(held), Self::Extreme(Some(new))) => {
                // A number beats text both ways, so that a stray `-` is not the maximum.
                let beats = |held: &String| {
                    let (new, held) = (Cell::of(&new), Cell::of(held));
                    let is_alike = discriminant(&new) == discriminant(&held);
                    new.cmp(&held) == if is_alike { wanted } else { Ordering::Less }
                };
                if held.as_ref().is_none_or(beats) {
                    *held = Some(new);
                }
            }
            (Self::Timed(held), Self::Timed(Some(new)))
                if held.as_ref().is_none_or(|held| new.cmp(held) == wanted) =>
            {
                *held = Some(new);
            }
            _ => {}
        }
    }

    /// Empty when there was nothing to compute it from.
    pub fn cell(&self, function: &Function) -> String {
        match (self, function) {
            (Self::Count(count), _) => count.to_string(),
            (Self::Distinct(seen), _) => seen.len().to_string(),
            (Self::Values(seen), _) => {
                let more = (seen.len() > MOST_VALUES).then_some("…");
                seen.iter()
                    .take(MOST_VALUES)
                    .map(String::as_str)
                    .chain(more)
                    .collect::<Vec<_>>()
                    .join(", ")
            }
            (Self::Sum(sum, count @ 1..), Function::Average) => spell(sum / *count as f64),
            (Self::Sum(sum, 1..), _) => spell(*sum),
            (Self::Spread(counts), Function::Percentile(percent)) => {
                percentile(counts, *percent).map(spell).unwrap_or_default()
            }
            (Self::Extreme(Some(value)) | Self::Timed(Some((_, value))), _) => value.clone(),
            _ => String::new(),
        }
    }
}

/// By nearest rank, so that it is a value that occurred.
fn percentile(counts: &HashMap<u64, u64>, percent: f64) -> Option<f64> {
    let mut values: Vec<_> =
        counts.iter().map(|(bits, count)| (f64::from_bits(*bits), *count)).collect();
    values.sort_by(|one, other| one.0.total_cmp(&other.0));
    let rank = (counts.values().sum::<u64>() as f64 * percent / 100.0).ceil() as u64;
    let mut below = 0;
    let reaches = |(_, count): &(f64, u64)| {
        below += count;
        below >= rank
    };
    values.into_iter().find(reaches).map(|(value, _)| value)
}

pub(super) fn spell(number: f64) -> String {
    let decimals = if number.abs() >= 1.0 { 3 } else { 9 };
    format!("{number:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}
