//! Logs: their patterns with counts over time, and then the exact lines.

use std::cmp::Reverse;

use crate::{
    domain::{Data, Level, LogData, LogLine, LogPattern, LogPatterns, clip},
    tui::{
        draw::{
            Line, Span,
            scroll::Page,
            text::{self, counted, faint, grouped, plain, span, strong},
        },
        panes::{Context, Filter},
        theme,
    },
};

const PATTERNS_ABOVE_LINES: usize = 5;
/// More than a screenful; a line may be a megabyte.
const MOST_CHARS: usize = 8000;

/// `among` narrows the search to the matches of a shorter filter.
pub fn matching(data: &Data, filter: &Filter, among: Option<Vec<usize>>) -> Vec<usize> {
    let Data::Logs(logs) = data else { return Vec::new() };
    let admitted = |filter: &Filter, line: &LogLine| {
        filter.admits(&[&line.message, &line.service, theme::level(line.level).0])
            || line.fields.values().any(|value| filter.admits(&[value]))
    };
    let indexes = among.unwrap_or_else(|| (0..logs.lines.len()).collect());
    let sift = |part: &[usize]| {
        // Threads that share a pattern contend for its scratch space.
        let own = filter.clone();
        Vec::from_iter(part.iter().copied().filter(|at| admitted(&own, &logs.lines[*at])))
    };
    // A key waits for this, so a second thread takes half.
    let (first, second) = indexes.split_at(indexes.len() / 2);
    std::thread::scope(|scope| {
        let later = scope.spawn(|| sift(second));
        [sift(first), later.join().unwrap_or_default()].concat()
    })
}

pub fn add_patterns<'a>(
    page: &mut Page<'a>,
    summary: &'a LogPatterns,
    filter: &Filter,
    cx: Context<'a>,
    width: usize,
) {
    let patterns = heading(page, summary, filter, cx, width);
    page.each(patterns, move |pattern| {
        let mut lines = pattern_lines(pattern, width);
        if pattern.level >= Level::Warn && pattern.example.message != pattern.template {
            let example = faint(clip(&pattern.example.message, 400));
            let lead = format!("{:>indent$}", "e.g. ", indent = bar_cells(width) + 15);
            lines.extend(text::hang(vec![faint(lead)], [example], width));
        }
        lines
    });
}

pub fn add_lines<'a>(
    page: &mut Page<'a>,
    logs: &'a LogData,
    matching: &'a [usize],
    filter: &Filter,
    cx: Context<'a>,
    width: usize,
) {
    let mut patterns = heading(page, &logs.summary, filter, cx, width);
    let hidden = patterns.len().saturating_sub(PATTERNS_ABOVE_LINES);
    patterns.truncate(PATTERNS_ABOVE_LINES);
    page.each(patterns, move |pattern| pattern_lines(pattern, width));
    if hidden > 0 {
        page.line(faint(format!("        and {hidden} more; / finds them")));
    }
    if logs.is_empty() {
        return;
    }
    page.gap();
    let (kept, total) = (logs.lines.len() as u64, logs.summary.total_lines);
    let mut counts = vec![strong(counted(matching.len(), "line", "lines"))];
    counts.extend(
        (matching.len() as u64 != kept).then(|| faint(format!(" match, of {}", grouped(kept)))),
    );
    counts.extend((kept < total).then(|| faint(format!(" kept from {}", grouped(total)))));
    page.line(counts);
    page.entries(matching.len(), move |place| exact(&logs.lines[matching[place]], cx, width));
}

/// Says what the sparklines cover, and returns the patterns, the gravest first.
fn heading<'a>(
    page: &mut Page,
    summary: &'a LogPatterns,
    filter: &Filter,
    cx: Context,
    width: usize,
) -> Vec<&'a LogPattern> {
    let admitted = |one: &&LogPattern| {
        filter.admits(&[&one.format_template(), &one.service, theme::level(one.level).0])
    };
    let mut patterns: Vec<_> = summary.patterns.iter().filter(admitted).collect();
    patterns.sort_by_key(|pattern| Reverse((pattern.level.max(Level::Info), pattern.count)));
    if summary.patterns.is_empty() {
        return patterns;
    }
    let of = (patterns.len() < summary.total_patterns).then(|| format!("{} of ", patterns.len()));
    let (start, end) = (cx.zone.time(summary.span.start), cx.zone.time(summary.span.end));
    let total = counted(summary.total_patterns, "pattern", "patterns");
    let lines = counted(summary.total_lines as usize, "line", "lines");
    page.gap();
    page.lines(text::wrap(
        [
            strong(format!("{}{total}", of.unwrap_or_default())),
            faint(format!(" in {lines}; bars run from {start} to {end}")),
        ],
        width,
    ));
    patterns
}

fn bar_cells(width: usize) -> usize {
    (width / 6).clamp(6, 20)
}

fn pattern_lines(pattern: &LogPattern, width: usize) -> Vec<Line> {
    let (word, style) = theme::level(pattern.level);
    let mut lead = vec![plain(format!("{:>7} ", grouped(pattern.count)))];
    let bars = if pattern.level >= Level::Warn { style } else { theme::FAINT };
    lead.extend(text::sparkline(&pattern.buckets, bar_cells(width), bars));
    lead.push(span(format!(" {word:<5} "), style));
    let template = clip(&pattern.format_template(), 600).into_owned();
    let parts: Vec<_> = template.split("<*>").map(|part| vec![plain(part)]).collect();
    let words = [vec![strong(&pattern.service), plain(" ")], parts.join(&faint("<*>"))].concat();
    text::hang(lead, words, width)
}

fn exact(line: &LogLine, cx: Context, width: usize) -> Vec<Line> {
    let (word, style) = theme::level(line.level);
    let at = line.at.map_or_else(|| "no time ".to_owned(), |at| cx.zone.time(at));
    let lead = vec![faint(at), span(format!(" {word:<5} "), style)];
    let message = clip(&line.message, MOST_CHARS);
    let mut words: Vec<Span> = vec![strong(&line.service), plain(" "), plain(message)];
    let fields = line.fields.iter().map(|(name, value)| format!(" {name}={}", clip(value, 200)));
    words.extend(fields.take(40).map(faint));
    text::wrap_between(lead, &[text::blank(9)], words, width)
}
