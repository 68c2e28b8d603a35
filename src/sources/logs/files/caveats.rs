//! What a scan had to assume, and what it could not see.

use chrono::TimeDelta;

use super::{LogInput, events::Tally};
use crate::{
    domain::{Request, Timestamp, Window, spell_duration},
    sources::{Reading, logs::Zone},
};

pub(super) fn add(
    reading: &mut Reading,
    logs: &[(&LogInput, Tally)],
    zone: Zone,
    request: &Request,
) {
    let window = request.window;
    let those = |test: fn(&Tally) -> bool| {
        let names: Vec<_> = logs
            .iter()
            .filter(|(_, tally)| test(tally))
            .map(|(input, _)| input.name.clone())
            .collect();
        (!names.is_empty()).then(|| some_of(&names, ", "))
    };
    let sum = |count: fn(&Tally) -> u64| logs.iter().map(|(_, tally)| count(tally)).sum::<u64>();
    let zone = zone.describe(window.end);
    let notes = [
        those(|tally| tally.last_zoneless.is_some()).map(|names| format!("times in {names} name no zone and were read in {zone}")),
        those(|tally| tally.dateless).map(|names| format!("times in {names} have no date or an ambiguous one, and were read as the nearest to the window")),
        those(|tally| tally.untimed > 0).map(|names| {
            format!("{} lines in {names} have no timestamp; they are included, and may lie outside the window", sum(|tally| tally.untimed))
        }),
        those(|tally| tally.borrowed > 0).map(|names| {
            format!("{} lines in {names} have no timestamp and took that of a line nearby", sum(|tally| tally.borrowed))
        }),
        // The logs may call the scope's `prod` "production".
        those(|tally| tally.out_of_scope > 0).filter(|_| sum(|tally| tally.in_scope) == 0).map(|names| {
            format!("lines in {names} were left out for being outside the scope {}", request.scope)
        }),
    ];
    reading.notes.extend(notes.into_iter().flatten());

    let unread = logs.iter().filter_map(|(input, tally)| {
        Some(format!("cannot read all of {}: {}", input.name, tally.error.as_ref()?))
    });
    let shifted = logs.iter().filter_map(|(input, tally)| {
        let offset = suspected_offset(tally.last_zoneless?, input.modified(), window)?;
        let way = if offset > TimeDelta::zero() { "ahead" } else { "behind" };
        Some(format!(
            "times in {}, read in {zone}, look {} {way}: set the source's `timezone`",
            input.name,
            spell_duration(offset)
        ))
    });
    let skewed = logs.iter().filter_map(|(input, tally)| {
        let (name, skew) = (&input.name, spell_duration(tally.skew?));
        let treatment = if input.clock_skew.is_zero() { "read as now" } else { "shifted back" };
        Some(format!("timestamps in {name} are up to {skew} in the future, and were {treatment}: check that host's clock and `timezone`"))
    });
    for gaps in [unread.collect::<Vec<_>>(), shifted.collect(), skewed.collect()] {
        reading.gaps.extend((!gaps.is_empty()).then(|| some_of(&gaps, "; ")));
    }
    reading.gaps.extend(those(|tally| tally.cut > 0).map(|names| {
        format!("{} lines in {names} were cut at the limit of 1 MiB", sum(|tally| tally.cut))
    }));
    reading.newest = logs.iter().filter_map(|(_, tally)| tally.newest).max();
}

pub fn some_of(items: &[String], separator: &str) -> String {
    const SHOWN: usize = 3;
    match items.split_at_checked(SHOWN) {
        Some((shown, rest)) if !rest.is_empty() => {
            format!("{} and {} more", shown.join(separator), rest.len())
        }
        _ => items.join(separator),
    }
}

/// A log's last line is written when the file last changes. In a copy, which has lost that time,
/// it is usually near the incident's.
fn suspected_offset(
    last: Timestamp,
    modified: Option<Timestamp>,
    window: Window,
) -> Option<TimeDelta> {
    const SLACK: i64 = 300;
    const WIDEST: i64 = 14 * 3600;
    let off_by_steps = |from: Timestamp, step: i64| {
        let seconds = (last - from).num_seconds();
        let rounded = (seconds + step / 2).div_euclid(step) * step;
        let fits = rounded != 0 && rounded.abs() <= WIDEST && (seconds - rounded).abs() <= SLACK;
        fits.then(|| TimeDelta::seconds(rounded))
    };
    match modified.map(|modified| (modified, (last - modified).num_seconds())) {
        Some((_, ahead)) if ahead.abs() <= SLACK => None,
        Some((modified, ahead)) if (0..=WIDEST).contains(&ahead) => {
            off_by_steps(modified, 1800).or(Some(last - modified))
        }
        // A file that changed after the window and whose last line is inside it is a later copy.
        Some((modified, ahead))
            if ahead.abs() <= WIDEST + SLACK
                && window.contains(modified.min(window.end))
                && !((modified - window.end).num_seconds() > SLACK && window.contains(last)) =>
        {
            off_by_steps(modified, 1800).or_else(|| off_by_steps(window.end, 3600))
        }
        _ => off_by_steps(window.end, 3600),
    }
}
