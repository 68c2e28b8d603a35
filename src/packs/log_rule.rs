//! `[[log_rule]]` tables: which log messages mean which fault, and whose fault it is.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use serde::Deserialize;

use super::get_packs;
use crate::domain::FaultType;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogEffect {
    /// A fault of the program that logs it.
    Fault,
    /// A fault of the dependency that the message, or the rule's `technology`, names.
    Dependency,
    /// The program, or the subject of a supervisor's message, has stopped.
    Stopped,
    /// The same has started, which ends an earlier `stopped` or `unreachable`.
    Started,
    /// A health check of the message's subject fails.
    Unreachable,
    /// A job has completed, so the silence that follows is expected.
    Finished,
    /// It counts as a warning, whatever its level.
    Warning,
    /// It is routine, whatever its level.
    Ignore,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogRule {
    /// The message contains one of these at the start of a word, ignoring ASCII case.
    phrases: Vec<String>,
    /// If given, it also contains one of these.
    #[serde(default)]
    requires: Vec<String>,
    pub effect: LogEffect,
    pub fault_type: Option<FaultType>,
    /// For `dependency`: the fault type of the caller itself, if it had just been changed.
    pub caller_fault_type: Option<FaultType>,
    pub technology: Option<String>,
    /// Whether it also applies to lines below the warning level.
    #[serde(default)]
    pub any_level: bool,
    /// Whether it applies only to a supervisor's message about a unit, container or backend.
    #[serde(default)]
    pub needs_subject: bool,
    /// Messages for which this must be the first rule that matches.
    pub samples: Vec<String>,
}

pub fn list_log_rules() -> impl Iterator<Item = &'static LogRule> {
    get_packs().iter().flat_map(|pack| &pack.log_rule)
}

/// Returns the first rule, in order of precedence, that matches `text` and passes `applies`.
pub fn find_log_rule(text: &str, applies: impl Fn(&LogRule) -> bool) -> Option<&'static LogRule> {
    struct Matcher {
        automaton: Option<AhoCorasick>,
        /// For each phrase of the automaton, the precedence of its rule and the rule.
        rules: Vec<(usize, &'static LogRule)>,
    }
    static MATCHER: LazyLock<Matcher> = LazyLock::new(|| {
        let (phrases, rules): (Vec<_>, Vec<_>) = list_log_rules()
            .enumerate()
            .flat_map(|entry| entry.1.phrases.iter().map(move |phrase| (phrase, entry)))
            .unzip();
        let mut builder = AhoCorasick::builder();
        Matcher { automaton: builder.ascii_case_insensitive(true).build(phrases).ok(), rules }
    });
    let has_required = |rule: &LogRule| {
        rule.requires.is_empty() || {
            let text = text.to_ascii_lowercase();
            rule.requires.iter().any(|phrase| text.contains(&phrase.to_ascii_lowercase()))
        }
    };
    let matches = MATCHER.automaton.as_ref()?.find_overlapping_iter(text);
    // `ENOTFOUND` is not in `ModuleNotFoundError`.
    let is_inside_word = |index: usize| {
        index.checked_sub(1).is_some_and(|previous| {
            text.as_bytes()[previous..=index].iter().all(u8::is_ascii_alphabetic)
        })
    };
    matches
        .filter(|found| !is_inside_word(found.start()))
        .map(|found| MATCHER.rules[found.pattern().as_usize()])
        .filter(|(_, rule)| applies(rule) && has_required(rule))
        .min_by_key(|(precedence, _)| *precedence)
        .map(|(_, rule)| rule)
}
