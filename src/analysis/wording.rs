//! Pieces of the analyst's sentences.

use crate::domain::{Timestamp, Window, clip, clock};

const QUOTED_CHARS: usize = 160;

/// Outside text as a Markdown code span, cut short of anything that would end the span.
pub fn code(text: &str) -> String {
    let text = text.trim().trim_start_matches('`');
    match text.split_once(['`', '\n']) {
        Some((start, _)) => format!("`{}`", clip(&format!("{}…", start.trim_end()), QUOTED_CHARS)),
        None => format!("`{}`", clip(text, QUOTED_CHARS)),
    }
}

/// A log template as a code span, from where its message begins.
pub fn template(text: &str) -> String {
    let is_word = |word: Option<&str>| {
        word.is_some_and(|it| !it.contains("<*>") && it.contains(char::is_alphabetic))
    };
    let starts = text.match_indices(' ').map(|(at, _)| at + 1);
    let message = [0].into_iter().chain(starts).map(|at| &text[at..]).find(|rest| {
        let mut words = rest.split(' ');
        is_word(words.next()) && is_word(words.next())
    });
    code(message.filter(|rest| rest.len() > text.len() / 3).unwrap_or(text))
}

/// A time, with its date when that is not the day under investigation.
pub fn moment(at: Timestamp, window: Window) -> String {
    if (window.end - at).num_hours() < 12 {
        clock(at)
    } else {
        format!("{} {}", at.format("%Y-%m-%d"), clock(at))
    }
}

/// `a`, `a and b`, `a, b and c`.
pub fn list(items: &[String]) -> String {
    match items {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}
