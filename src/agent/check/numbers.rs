//! Holds a figure against what a record measured.

use super::{
    reading::{
        amounts::{Amount, Dimension},
        figures::{Bound, Figure, Phase, Stat},
        words::{self, Direction, Topics},
    },
    record::{Gauge, Track},
};

/// How well something is borne out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Support {
    No,
    /// The evidence neither shows nor contradicts it.
    Unsure,
    Yes,
}

impl Support {
    pub fn of(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }

    pub fn best(all: impl IntoIterator<Item = Self>) -> Self {
        let mut best = Self::No;
        for support in all {
            best = best.max(support);
            if best == Self::Yes {
                break;
            }
        }
        best
    }
}

/// A measured value in the amount's unit, for each way to read that unit.
fn converted(amount: &Amount, gauge: &Gauge, value: f64) -> Vec<(f64, Support)> {
    if amount.is_bare() {
        return vec![(if gauge.rate { value * gauge.scale } else { value }, Support::Yes)];
    }
    let unknown = gauge.dimension.is_none();
    if amount.per.is_some() && !gauge.rate && !unknown {
        return Vec::new();
    }
    let base = value * gauge.scale * amount.per.unwrap_or(1.0);
    let read = |&(dimension, size): &(Dimension, f64)| match (dimension, gauge.dimension) {
        (said, Some(known)) if said == known => vec![(base / size, Support::Yes)],
        (Dimension::Fraction, Some(Dimension::Cores)) | (Dimension::Plain, None) => {
            vec![(base / size, Support::Yes)]
        }
        (Dimension::Fraction, None) if value <= 1.0 => {
            vec![(base / size, Support::Yes), (value, Support::Unsure)]
        }
        (Dimension::Fraction, None) => vec![(value, Support::Yes), (base / size, Support::Unsure)],
        (Dimension::Times, _) | (_, Some(_)) => Vec::new(),
        (_, None) => vec![(base / size, Support::Unsure), (value, Support::Unsure)],
    };
    amount.units.iter().flat_map(read).collect()
}

pub fn equals(figure: &Figure, gauge: &Gauge, value: f64) -> Support {
    let readings = converted(&figure.amount, gauge, value).into_iter();
    Support::best(readings.filter(|reading| figure.agrees(reading.0)).map(|reading| reading.1))
}

pub fn measures(figure: &Figure, gauge: &Gauge) -> bool {
    let same_tail = figure.percentile.zip(gauge.percentile).is_none_or(|(said, is)| said == is);
    same_tail && figure.topics.admits(gauge.topics)
}

/// `after` is this many times `before`, or differs from it by this share or amount.
pub fn relates(
    figure: &Figure,
    gauge: &Gauge,
    (before, after): (f64, f64),
    way: Option<Direction>,
) -> Support {
    let wrong_way = match way {
        Some(Direction::Up) => after < before,
        Some(Direction::Down) => after > before,
        _ => false,
    };
    if wrong_way {
        return Support::No;
    }
    let ratio = after / before;
    // A ratio is often worked out from figures that were rounded already.
    let near = |value: f64| {
        value.is_finite() && [1.0, 0.98, 1.02].iter().any(|by| figure.agrees(value * by))
    };
    if figure.amount.is(Dimension::Times) {
        let inverse = way == Some(Direction::Down) && figure.amount.number > 1.0;
        return Support::of(near(if inverse { 1.0 / ratio } else { ratio }));
    }
    let share = figure.amount.is(Dimension::Fraction) && near((ratio - 1.0).abs() * 100.0);
    Support::of(share).max(equals(figure, gauge, (after - before).abs()))
}

/// `throughout`: the claim is that a bound held all the time.
pub fn in_track(
    figure: &Figure,
    track: &Track,
    way: Option<Direction>,
    throughout: bool,
) -> Support {
    let unmeant = track.is_derived_rate && figure.amount.is_bare();
    if unmeant || !measures(figure, &track.gauge) || !same_noun(figure, track) {
        return Support::No;
    }
    if figure.stat == Stat::Difference || figure.amount.is(Dimension::Times) {
        let shifts = track.shifts.iter().map(|&shift| relates(figure, &track.gauge, shift, way));
        // "×42" is a count, and a text may spell out a ratio.
        let spelt = track.values.iter().filter(|(_, stat, _)| {
            figure.stat != Stat::Difference
                && (*stat == Stat::Count && way.is_none()
                    || track.gauge.dimension == Some(Dimension::Times))
        });
        return Support::best(shifts.chain(spelt.map(|value| Support::of(figure.agrees(value.2)))));
    }
    let fitting = track.values.iter().filter(|&&(phase, stat, _)| fits(figure, phase, stat, way));
    let mut results = fitting.map(|&(.., value)| match figure.bound {
        // Any larger number in a text would do, so it must be close.
        Bound::Above | Bound::Below if track.noun.is_some() => equals(figure, &track.gauge, value)
            .max(equals(&Figure { bound: Bound::Exact, ..figure.clone() }, &track.gauge, value))
            .min(equals(&Figure { bound: Bound::About, ..figure.clone() }, &track.gauge, value)),
        _ => equals(figure, &track.gauge, value),
    });
    let always = figure.is_bound() && (throughout || figure.bound == Bound::Below && way.is_none());
    if always && figure.bound == Bound::Below {
        results.min().unwrap_or(Support::No)
    } else if always {
        let lows = track.values.iter().filter(|value| matches!(value.1, Stat::Low | Stat::Count));
        Support::best(lows.map(|value| equals(figure, &track.gauge, value.2)))
    } else {
        Support::best(&mut results)
    }
}

/// "42 errors" is not borne out by "user 42".
fn same_noun(figure: &Figure, track: &Track) -> bool {
    let Some(noun) = &track.noun else { return true };
    let counts = figure.stat == Stat::Count
        || Topics::of(&figure.noun)
            .meets(Topics::LINES | Topics::ERRORS | Topics::ALERTS | Topics::TRAFFIC)
        || words::happening(&figure.noun).is_some();
    let status = (400.0..600.0).contains(&figure.amount.number) && figure.stat != Stat::Count;
    !counts || status || !figure.amount.is_bare() || words::stem(noun) == words::stem(&figure.noun)
}

fn fits(figure: &Figure, phase: Phase, stat: Stat, way: Option<Direction>) -> bool {
    let in_phase = match (figure.phase, phase) {
        (Phase::Any, _) | (_, Phase::Any) => true,
        // Coming back, it goes from the excursion to the old level.
        _ if way == Some(Direction::Back) => true,
        (said, is) => said == is,
    };
    let of_kind = match (figure.stat, stat) {
        (Stat::Peak, Stat::Peak) => phase != Phase::Before || figure.phase == Phase::Before,
        (Stat::Low, Stat::Low) => {
            matches!(phase, Phase::Any | Phase::Whole) || figure.phase == phase
        }
        (Stat::Peak | Stat::Low | Stat::Average, Stat::Any) => phase == Phase::Any,
        (Stat::Peak | Stat::Low | Stat::Average | Stat::Count, _) => {
            figure.stat == stat || stat == Stat::Any && figure.stat == Stat::Count
        }
        _ => true,
    };
    // An extreme is no level, unless it is where a move went or where it came back from.
    let is_level = match (figure.phase, stat) {
        _ if figure.stat != Stat::Any || figure.is_bound() => true,
        (Phase::Before, Stat::Peak) => matches!(way, Some(Direction::Down | Direction::Back)),
        (Phase::After, Stat::Peak) => way != Some(Direction::Down),
        (Phase::Before | Phase::After, Stat::Low) => {
            way == Some(Direction::Down) && figure.phase == Phase::After
        }
        _ => true,
    };
    let stray_part = stat == Stat::Count && phase == Phase::Before && figure.phase != Phase::Before;
    in_phase && of_kind && is_level && !stray_part
}
