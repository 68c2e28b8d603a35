//! Every style. Text keeps the terminal's own colours, and the few accents read on light and dark
//! backgrounds alike. Colour only ever repeats what a word or a symbol says.

use ratatui::{
    style::{Color, Modifier, Style},
    text::Span,
};

use crate::domain::{Check, Health, Level, Outcome, Ruling, Trend, Urgency, Verdict};

const BLUE: Color = Color::Indexed(32);
const AMBER: Color = Color::Indexed(172);
const GREEN: Color = Color::Green;
const RED: Color = Color::Indexed(167);
const VIOLET: Color = Color::Indexed(134);
const TEAL: Color = Color::Cyan;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().add_modifier(Modifier::BOLD);
pub const EMPHASIS: Style = Style::new().add_modifier(Modifier::ITALIC);
pub const FAINT: Style = Style::new().add_modifier(Modifier::DIM);
pub const CHOSEN_ROW: Style = STRONG.remove_modifier(Modifier::DIM);
pub const ACCENT: Style = Style::new().fg(BLUE);
pub const KEY: Style = ACCENT.add_modifier(Modifier::BOLD);
pub const CODE: Style = Style::new().fg(TEAL);
pub const GOOD: Style = Style::new().fg(GREEN);
pub const WARNING: Style = Style::new().fg(AMBER);
pub const BAD: Style = Style::new().fg(RED);
/// What is not real: demo data and injected faults.
pub const STAGED: Style = Style::new().fg(VIOLET);
/// No other text has this style, so it also tells which spans can be followed.
pub const CITATION: Style = ACCENT.add_modifier(Modifier::UNDERLINED);
pub const CHOSEN_CITATION: Style = CITATION.add_modifier(Modifier::REVERSED);

/// The lines of a chart, the most telling first.
pub const SERIES: [Color; 5] = [RED, BLUE, GREEN, VIOLET, TEAL];

pub fn bold(style: Style) -> Style {
    style.add_modifier(Modifier::BOLD)
}

pub fn badge(text: impl std::fmt::Display, style: Style) -> Span<'static> {
    Span::styled(format!(" {text} "), bold(style).add_modifier(Modifier::REVERSED))
}

pub fn health(health: Health) -> (&'static str, Style) {
    match health {
        Health::Ok => ("●", GOOD),
        Health::Slow | Health::Stale => ("▲", WARNING),
        Health::Probing => ("◐", WARNING),
        Health::Down | Health::Refused => ("✗", BAD),
    }
}

pub fn outcome(outcome: &Outcome) -> Style {
    match outcome {
        Outcome::Complete | Outcome::Empty => FAINT,
        Outcome::Partial(_) => WARNING,
        Outcome::Failed(_) => BAD,
    }
}

pub fn verdict(verdict: Verdict) -> Style {
    match verdict {
        Verdict::CauseFound => BAD,
        Verdict::Inconclusive => WARNING,
        Verdict::NoFault => GOOD,
    }
}

pub fn check(check: Check) -> (&'static str, Style) {
    match check {
        Check::Verified => ("✓", GOOD),
        Check::Unsupported => ("✗", bold(BAD)),
        Check::Unchecked => ("○", FAINT),
    }
}

pub fn trend(trend: Trend) -> (&'static str, Style) {
    match trend {
        Trend::Worse => ("worse", BAD),
        Trend::Unchanged => ("unchanged", WARNING),
        Trend::Recovered => ("recovered", GOOD),
        Trend::Unknown => ("cannot tell", WARNING),
    }
}

pub fn level(level: Level) -> (&'static str, Style) {
    match level {
        Level::Fatal => ("FATAL", bold(BAD)),
        Level::Error => ("ERROR", BAD),
        Level::Warn => ("WARN", WARNING),
        Level::Info => ("INFO", FAINT),
        Level::Debug => ("DEBUG", FAINT),
        Level::Unknown => ("", FAINT),
    }
}

pub fn urgency(urgency: Urgency) -> Style {
    match urgency {
        Urgency::Critical | Urgency::Major => BAD,
        Urgency::Unstated | Urgency::Warning => WARNING,
        Urgency::Info => FAINT,
    }
}

pub fn ruling(ruling: Ruling) -> Style {
    match ruling {
        Ruling::Allow => GOOD,
        Ruling::Review => WARNING,
        Ruling::Block => BAD,
    }
}
