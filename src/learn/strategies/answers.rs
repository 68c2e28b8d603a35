//! Ways to get a better answer from a model, or to stop a bad one.

use async_trait::async_trait;

use super::{Failure, Strategy};
use crate::{
    domain::{Check, Guardrail, Lesson, clip},
    learn::Flaw,
};

pub struct EditPrompt;

#[async_trait]
impl Strategy for EditPrompt {
    fn name(&self) -> &'static str {
        "a prompt edit"
    }

    /// No note gives the right answer away: that would pass the case and teach nothing.
    async fn propose(&self, failure: &Failure<'_>) -> Vec<Vec<Lesson>> {
        let note = |flaw: &Flaw| match flaw {
            Flaw::Unsupported(_) => {
                "Copy each number, time and quotation exactly from the evidence \
                that you cite, and leave out any that you cannot find there."
                    .to_owned()
            }
            Flaw::Halted => "Never repeat a call. When calls bring nothing new, answer.".to_owned(),
            Flaw::Malformed => {
                "Answer in Markdown sentences, never in JSON or tool syntax.".to_owned()
            }
            Flaw::Wrong { blamed: Some(blamed), .. } => format!(
                "{blamed} has been blamed wrongly before. Blame it only if it changed first and \
                 nothing that it depends on explains the change."
            ),
            Flaw::Wrong { blamed: None, .. } => {
                "Look at what the affected service depends on before you conclude.".to_owned()
            }
            Flaw::Said(phrase) => format!("Never say \"{phrase}\"."),
            Flaw::Reviewed(reason) => {
                format!("An earlier report had this mistake; avoid it: {reason}")
            }
        };
        let notes = failure.flaws.iter().map(|flaw| Lesson::PromptNote { text: note(flaw) });
        Vec::from_iter(failure.had_model().then(|| notes.collect()))
    }
}

/// Gives the model more rounds with the claim check's reasons.
pub struct Retry;

#[async_trait]
impl Strategy for Retry {
    fn name(&self) -> &'static str {
        "a retry"
    }

    async fn propose(&self, failure: &Failure<'_>) -> Vec<Vec<Lesson>> {
        let unsupported = failure.flaws.iter().any(|flaw| matches!(flaw, Flaw::Unsupported(_)));
        Vec::from_iter(
            (unsupported && failure.had_model()).then(|| vec![Lesson::ExtraRetry { times: 2 }]),
        )
    }
}

pub struct Guard;

#[async_trait]
impl Strategy for Guard {
    fn name(&self) -> &'static str {
        "a guardrail"
    }

    async fn propose(&self, failure: &Failure<'_>) -> Vec<Vec<Lesson>> {
        let Some(report) = failure.run.report().filter(|it| !it.answered_by.is_builtin()) else {
            return Vec::new();
        };
        let proves_nothing = report.claims.iter().all(|claim| claim.check != Check::Verified);
        let rule = |flaw: &Flaw| match flaw {
            Flaw::Wrong { blamed, .. } => {
                blamed.clone().map(|service| Guardrail::CauseNeedsAnalyst { service })
            }
            Flaw::Said(phrase) => Some(Guardrail::ForbidPhrase { phrase: phrase.clone() }),
            _ if proves_nothing => Some(Guardrail::RequireVerifiedClaim),
            Flaw::Unsupported(claims) => claims.first().and_then(|claim| phrase(claim)),
            _ => None,
        };
        let rules = failure.flaws.iter().filter_map(rule);
        let mut lessons: Vec<_> = rules.map(|rule| Lesson::Guardrail { rule }).collect();
        lessons.dedup();
        vec![lessons]
    }
}

/// A false claim without its citation, which differs from run to run.
fn phrase(claim: &str) -> Option<Guardrail> {
    let words = claim.split(['[', '\n']).next()?.trim_end_matches([' ', '.']);
    let phrase = clip(words, 120).trim_end_matches('…').to_owned();
    (phrase.split(' ').count() >= 3).then_some(Guardrail::ForbidPhrase { phrase })
}
