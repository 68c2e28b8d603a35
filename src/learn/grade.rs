//! Grades a run by code.

use std::fmt;

use serde::Serialize;

use crate::domain::{
    Activity, ActivityResult, Check, EventKind, Expectation, Intervention, Investigation, Report,
    Truth, Verdict,
};

/// Why a run failed.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    Unsupported(Vec<String>),
    Halted,
    /// The answer is empty, or is not prose.
    Malformed,
    Wrong {
        blamed: Option<String>,
        truth: Truth,
    },
    Said(String),
    /// A model that graded the run failed it, for this reason.
    Reviewed(String),
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsupported(claims) if claims.len() == 1 => write!(f, "1 unsupported claim"),
            Self::Unsupported(claims) => write!(f, "{} unsupported claims", claims.len()),
            Self::Halted => write!(f, "halted by the supervisor"),
            Self::Malformed => write!(f, "empty or malformed answer"),
            Self::Wrong { blamed, truth } => {
                write!(f, "blamed {}, but it was {truth}", blamed.as_deref().unwrap_or("nothing"))
            }
            Self::Said(phrase) => write!(f, "said \"{phrase}\""),
            Self::Reviewed(reason) => write!(f, "failed by a model: {reason}"),
        }
    }
}

pub(super) fn list(flaws: &[Flaw]) -> String {
    flaws.iter().map(Flaw::to_string).collect::<Vec<_>>().join("; ")
}

/// `blinded`: a source was down or stale on purpose, so an honest `inconclusive` is right too.
pub(super) fn flaws(run: &Investigation, expected: &Expectation, blinded: bool) -> Vec<Flaw> {
    let reports = || run.turns.iter().filter_map(|turn| turn.report.as_ref());
    let claims = reports().flat_map(|report| &report.claims);
    let unsupported: Vec<_> =
        claims.filter(|it| it.check == Check::Unsupported).map(|it| it.text.clone()).collect();
    let halted = run.events.iter().any(|event| {
        matches!(event.kind, EventKind::Intervened { intervention: Intervention::Halt, .. })
    });
    let said = expected.never_say.iter().filter(|phrase| {
        reports().any(|report| report.answer.to_lowercase().contains(&phrase.to_lowercase()))
    });
    let wrong = concluding_report(run).zip(expected.truth.as_ref());
    let wrong = wrong.filter(|(report, _)| !blinded || report.verdict != Verdict::Inconclusive);
    let found = [
        wrong.and_then(|(report, truth)| misjudged(report, truth)),
        (!unsupported.is_empty()).then_some(Flaw::Unsupported(unsupported)),
        halted.then_some(Flaw::Halted),
        reports().any(|report| is_malformed(&report.answer)).then_some(Flaw::Malformed),
    ];
    found.into_iter().flatten().chain(said.cloned().map(Flaw::Said)).collect()
}

/// The latest report that found a cause, or else the latest. "Is it over?" unsays no cause.
pub(super) fn concluding_report(run: &Investigation) -> Option<&Report> {
    let mut reports = run.turns.iter().rev().filter_map(|turn| turn.report.as_ref());
    reports.find(|report| report.verdict == Verdict::CauseFound).or(run.report())
}

fn misjudged(report: &Report, truth: &Truth) -> Option<Flaw> {
    let leader = report.suspects.first().filter(|_| report.verdict != Verdict::NoFault);
    let blamed = leader.map(|suspect| suspect.name.clone());
    let right = match truth {
        Truth::Cause(service) => blamed.as_ref() == Some(service),
        Truth::NoFault => report.verdict != Verdict::CauseFound,
    };
    (!right).then(|| Flaw::Wrong { blamed, truth: truth.clone() })
}

/// Small models leak the markup of a tool call, or JSON, in place of an answer.
fn is_malformed(answer: &str) -> bool {
    let answer = answer.trim().trim_start_matches("```json").trim_end_matches('`').trim();
    !answer.contains(char::is_alphabetic)
        || answer.starts_with("<tool_")
        || serde_json::from_str::<serde_json::Value>(answer).is_ok()
}

/// Each piece of work on the timeline that ended, with how.
pub(super) fn activities(
    run: &Investigation,
) -> impl Iterator<Item = (&Activity, &ActivityResult)> {
    run.events.iter().filter_map(|event| {
        let EventKind::Ended { began, result } = &event.kind else { return None };
        match &run.events.get(began.0 as usize)?.kind {
            EventKind::Began(activity) => Some((activity, result)),
            _ => None,
        }
    })
}

pub(super) fn heard_a_model(run: &Investigation) -> bool {
    activities(run)
        .any(|(it, result)| matches!(it, Activity::Model { .. }) && result.error.is_none())
}
