//! Gives every service another name, in the telemetry, the question and the lessons alike.

use anyhow::Result;
use regex::Regex;

use super::Trial;
use crate::{
    analysis::naming::{NODE_LABELS, SERVICE_LABELS, is_exporter},
    domain::{Guardrail, Lesson, Redact, Redactor, Truth},
};

/// A prefix keeps pods with their workloads, and is easy to take off a query again.
const PREFIX: &str = "alt0";

#[derive(Clone)]
pub struct Renaming(Option<Regex>);

/// Takes the new names back to the recorded ones.
pub struct Restoring;

impl Renaming {
    pub fn of(services: &[String]) -> Result<Self> {
        let is_label = |name: &str| {
            SERVICE_LABELS.iter().chain(&NODE_LABELS).chain(&["job", "pod"]).any(|it| *it == name)
        };
        let mut names: Vec<_> = services.iter().map(String::as_str).collect();
        names.retain(|name| {
            name.starts_with(char::is_alphabetic) && !is_label(name) && !is_exporter(name)
        });
        names.sort_by_key(|name| std::cmp::Reverse(name.len()));
        let names: Vec<_> = names.into_iter().map(regex::escape).collect();
        let pattern = format!(r"(?-u:\b)(?:{})(?-u:\b)", names.join("|"));
        Ok(Self((!names.is_empty()).then(|| Regex::new(&pattern)).transpose()?))
    }

    pub(super) fn apply_to(&self, trial: &mut Trial) {
        trial.scenario.question.redact(self);
        trial.scenario.framing.scope.0.redact(self);
        trial.scenario.framing.page.redact(self);
        trial.expected.never_say.redact(self);
        if let Some(Truth::Cause(service)) = &mut trial.expected.truth {
            service.redact(self);
        }
        for lesson in &mut trial.profile.lessons {
            let texts = match lesson {
                Lesson::PromptNote { text }
                | Lesson::DefaultLogFilter { spl: text }
                | Lesson::Guardrail {
                    rule:
                        Guardrail::CauseNeedsAnalyst { service: text }
                        | Guardrail::ForbidPhrase { phrase: text },
                } => vec![text],
                Lesson::IgnoreSignal { service, signal, .. } => vec![service, signal],
                Lesson::Dependency { caller, callee } => vec![caller, callee],
                _ => Vec::new(),
            };
            texts.into_iter().for_each(|text| text.redact(self));
        }
    }
}

impl Redactor for Renaming {
    fn redact(&self, text: &mut String) {
        if let Some(names) = self.0.as_ref().filter(|names| names.is_match(text)) {
            *text = names.replace_all(text, format!("{PREFIX}$0")).into_owned();
        }
    }

    fn redact_named(&self, _name: &str, value: &mut String) {
        self.redact(value);
    }
}

impl Redactor for Restoring {
    fn redact(&self, text: &mut String) {
        *text = text.replace(PREFIX, "");
    }

    fn redact_named(&self, _name: &str, value: &mut String) {
        self.redact(value);
    }
}
