//! One file for each part of the screen.

pub mod banner;
pub mod chaos;
pub mod confirm;
pub mod conversation;
pub mod detail;
pub mod evidence;
pub mod findings;
pub mod footer;
pub mod help;
pub mod history;
pub mod learning;
pub mod prompt;
pub mod review;
pub mod start;
pub mod step;
pub mod timeline;
pub mod waterfall;

use regex::{Regex, RegexBuilder};

use super::{draw::Span, session::Session, theme, zone::Zone};
use crate::domain::Timestamp;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pane {
    Start,
    #[default]
    Findings,
    Conversation,
    Evidence,
    Detail,
    Timeline,
    Step,
    Review,
    Chaos,
    History,
    Learning,
    Help,
    Prompt,
    Confirm,
}

/// What every pane may read.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub session: &'a Session,
    pub zone: Zone,
    /// By the wall clock.
    pub now: Timestamp,
}

impl Context<'_> {
    /// A sentence with its times in the user's zone. Code is quoted, so it stays as it is.
    pub fn localised(&self, mut spans: Vec<Span>) -> Vec<Span> {
        let now = self.session.investigation.findings.window.map_or(self.now, |window| window.end);
        for span in
            spans.iter_mut().filter(|span| self.zone != Zone::Utc && span.style != theme::CODE)
        {
            span.content = self.zone.localise(&span.content, now).into();
        }
        spans
    }

    pub fn spinner(&self) -> &'static str {
        const FRAMES: [&str; 8] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧"];
        FRAMES[(self.now.timestamp_subsec_millis() / 125) as usize % FRAMES.len()]
    }
}

/// What the user typed after `/`: plain text, in any case.
#[derive(Clone)]
pub struct Filter(Option<Regex>);

impl Filter {
    pub fn new(typed: &str) -> Self {
        let build = || RegexBuilder::new(&regex::escape(typed)).case_insensitive(true).build().ok();
        Self((!typed.is_empty()).then(build).flatten())
    }

    pub fn admits(&self, texts: &[&str]) -> bool {
        self.0.as_ref().is_none_or(|pattern| texts.iter().any(|text| pattern.is_match(text)))
    }

    /// For text that takes work to make.
    pub fn admits_with(&self, text: impl FnOnce() -> String) -> bool {
        self.0.as_ref().is_none_or(|pattern| pattern.is_match(&text()))
    }
}
