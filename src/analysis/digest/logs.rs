//! Digests of log results.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::{
    analysis::trim::CITED,
    domain::{Level, LogData, LogLine, LogPattern, LogPatterns, Table, Timestamp, clip, clock},
};

/// Up to this many lines are all quoted, in place of their patterns.
const FEW_LINES: u64 = 6;
const QUOTE_CHARS: usize = 190;
const CELL_CHARS: usize = 120;
const FEW_ROWS: usize = 16;

pub(super) fn lines(data: &LogData) -> Vec<String> {
    if data.summary.total_lines > FEW_LINES {
        return patterns(&data.summary);
    }
    std::iter::once(totals(&data.summary)).chain(data.lines.iter().map(quoted)).collect()
}

pub(super) fn patterns(data: &LogPatterns) -> Vec<String> {
    let described =
        most_telling(data).into_iter().take(40).map(|index| described(data, &data.patterns[index]));
    std::iter::once(totals(data)).chain(described).collect()
}

/// `1 line`, `2 lines`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn totals(data: &LogPatterns) -> String {
    let mut text = format!(
        "{} in {}",
        counted(data.total_lines, "line"),
        counted(data.total_patterns as u64, "pattern")
    );
    let first = data.patterns.iter().filter_map(|pattern| pattern.first).min();
    let last = data.patterns.iter().filter_map(|pattern| pattern.last).max();
    if let Some((first, last)) = first.zip(last).filter(|(first, last)| first != last) {
        text += &format!(", from {} to {}", clock(first), clock(last));
    }
    let mut levels: BTreeMap<_, u64> = BTreeMap::new();
    for pattern in data.patterns.iter().filter(|pattern| pattern.level >= Level::Warn) {
        *levels.entry(Reverse(pattern.level)).or_default() += pattern.count;
    }
    for (Reverse(level), count) in levels {
        text += &format!("; {count} {level}");
    }
    text + "."
}

fn described(data: &LogPatterns, pattern: &LogPattern) -> String {
    if pattern.count == 1 {
        return format!("1x {}", quoted(&pattern.example));
    }
    let when = match (began_late(data, pattern), pattern.last.filter(|_| ended_early(pattern))) {
        (Some(first), Some(last)) => format!(" only from {} to {}", clock(first), clock(last)),
        (Some(first), None) => format!(" new since {}", clock(first)),
        (None, Some(last)) => format!(" none after {}", clock(last)),
        (None, None) => String::new(),
    };
    // An error's numbers and addresses are often the point, and its template has lost them.
    let text = match pattern.level >= Level::Error && pattern.status.is_none() {
        true => format!("like \"{}\"", gist(&pattern.example)),
        false => format!("\"{}\"", clip(&pattern.format_template(), QUOTE_CHARS)),
    };
    format!("{}x{} {}{when}: {text}", pattern.count, level_of(pattern.level), pattern.service)
}

fn level_of(level: Level) -> String {
    if level == Level::Unknown { String::new() } else { format!(" {level}") }
}

fn quoted(line: &LogLine) -> String {
    let at = line.at.map_or_else(|| "(no time)".to_owned(), clock);
    format!("{at}{} {}: \"{}\"", level_of(line.level), line.service, gist(line))
}

/// The first line, with the cause that a stack trace or an error field gives.
fn gist(line: &LogLine) -> String {
    let headline = crate::analysis::patterns::headline(line);
    match headline.split_once(" | ").filter(|_| headline.len() > QUOTE_CHARS) {
        Some((message, cause)) => {
            format!("{} | {}", clip(message, QUOTE_CHARS / 2), clip(cause, QUOTE_CHARS / 2))
        }
        None => clip(&headline, QUOTE_CHARS).into_owned(),
    }
}

/// Whether so many empty buckets are more than chance, for a pattern this frequent in the others.
fn is_silence(pattern: &LogPattern, empty: usize) -> bool {
    let active = pattern.buckets.iter().filter(|count| **count > 0).count();
    empty * 8 >= pattern.buckets.len() && empty * active >= 5 * (pattern.buckets.len() - empty)
}

fn began_late(data: &LogPatterns, pattern: &LogPattern) -> Option<Timestamp> {
    let empty = pattern.buckets.iter().take_while(|count| **count == 0).count();
    pattern.first.filter(|first| is_silence(pattern, empty) && *first > data.span.start)
}

fn ended_early(pattern: &LogPattern) -> bool {
    is_silence(pattern, pattern.buckets.iter().rev().take_while(|count| **count == 0).count())
}

/// Indexes of the patterns: the gravest first, then those that began or ended, then the commonest.
/// Within a level, each service gets its turn before any gets another.
fn most_telling(data: &LogPatterns) -> Vec<usize> {
    let weight = |pattern: &LogPattern| {
        let changed = began_late(data, pattern).is_some() || ended_early(pattern);
        (Reverse(pattern.level.max(Level::Info)), !changed)
    };
    let mut order: Vec<_> = data.patterns.iter().enumerate().collect();
    order.sort_by_cached_key(|(_, pattern)| (weight(pattern), Reverse(pattern.count)));
    let mut turns: BTreeMap<_, usize> = BTreeMap::new();
    let mut ranked: Vec<_> = (order.into_iter().enumerate())
        .map(|(place, (index, pattern))| {
            let turn = turns.entry((weight(pattern), &pattern.service)).or_default();
            *turn += 1;
            (weight(pattern), *turn, place, index)
        })
        .collect();
    ranked.sort_unstable();
    ranked.into_iter().map(|(.., index)| index).collect()
}

pub(super) fn table(table: &Table) -> Vec<String> {
    let spelt = |cells: &Vec<String>| {
        cells.iter().map(|cell| clip(cell, CELL_CHARS)).collect::<Vec<_>>().join(" | ")
    };

    let mut lines =
        vec![format!("{}: {}", counted(table.total_rows as u64, "row"), spelt(&table.columns))];
    let mut step = 1;
    if table.rows.len() > FEW_ROWS {
        let peaks = (0..table.columns.len()).filter_map(|column| {
            let numbers = table
                .rows
                .iter()
                .filter_map(|row| Some((row.get(column)?.parse::<f64>().ok()?, row)));
            let (_, row) = numbers.rev().max_by(|one, other| one.0.total_cmp(&other.0))?;
            Some(format!("highest {}: {}", table.columns[column], spelt(row)))
        });
        lines.extend(peaks.take(4));
        // A timechart's story is in its whole length, and not in its first rows.
        let times = table.rows.iter().map(|row| row.first());
        if table.columns.first().is_some_and(|name| name == "_time")
            && times.is_sorted_by(|one, other| one < other)
        {
            step = table.rows.len().div_ceil(FEW_ROWS);
            lines.push(format!("one row in every {step}:"));
        }
    }
    let skipped = table.rows.len().saturating_sub(1) % step;
    lines.extend(table.rows.iter().skip(skipped).step_by(step).take(200).map(spelt));
    lines
}

/// Keeps the most telling half.
pub fn halve_lines(data: &mut LogData) {
    if data.summary.patterns.len() > data.lines.len() {
        halve_patterns(&mut data.summary);
    } else {
        data.lines.truncate(data.lines.len() / 2);
    }
}

/// Keeps the most telling half.
pub fn halve_patterns(data: &mut LogPatterns) {
    if data.paths.len() > data.patterns.len() / 2 {
        data.paths.truncate(data.paths.len() / 2);
        return;
    }
    let mut kept = most_telling(data);
    // Findings cite the patterns that come first.
    kept.sort_by_key(|index| *index >= CITED);
    kept.truncate(kept.len() / 2);
    kept.sort_unstable();
    data.patterns = kept.iter().map(|index| data.patterns[*index].clone()).collect();
    data.paths.retain_mut(|path| {
        path.steps.retain_mut(|step| kept.binary_search(step).map(|place| *step = place).is_ok());
        !path.steps.is_empty()
    });
}
