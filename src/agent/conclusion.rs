//! What an answer's `Cause:` line is worth, and what stands against the answer.

use super::{check, report::Answer};
use crate::{
    analysis::naming::mentions,
    domain::{Check, EvidenceId, Guardrail, Investigation, Lesson, Profile, Suspect, clip},
    tools::names,
};

const CLAIMS_SENT_BACK: usize = 6;

#[expect(clippy::large_enum_variant, reason = "one short-lived value for each answer")]
pub(super) enum Conclusion {
    /// The answer names no cause.
    None,
    /// It names the analyst's first suspect, with no verified fact of its own.
    Agreed,
    Backed(Suspect),
    /// It names a cause that cannot stand, for this reason.
    Unfounded(String),
}

impl Conclusion {
    pub fn of(answer: &Answer, investigation: &Investigation) -> Self {
        let Some(mut cause) = check::cause(&answer.text, &answer.claims, investigation) else {
            return Self::None;
        };
        let name = cause.name;
        let unfounded = |reason: &str| Self::Unfounded(format!("`Cause: {name}`: {reason}"));
        let is_telemetry = |id: &EvidenceId| {
            investigation
                .evidence(*id)
                .is_some_and(|evidence| evidence.request.query.is_telemetry())
        };
        cause.evidence.retain(is_telemetry);
        if let (false, Err(unknown)) =
            (cause.known, names::discovered_service(&name, investigation))
        {
            return unfounded(&unknown.0);
        }
        if investigation.dismissed.contains(&name) {
            return unfounded("the operator has dismissed it");
        }
        if !cause.backed || cause.evidence.is_empty() {
            return match investigation.findings.suspects.first() {
                Some(first) if first.name == name => Self::Agreed,
                _ => unfounded("it needs a supported fact about that name, and a citation"),
            };
        }
        let mut verified = answer.claims.iter().filter(|claim| claim.check == Check::Verified);
        let fact = verified.find(|claim| mentions(&claim.text, &name));
        Self::Backed(Suspect {
            summary: fact.map_or("named by the model", |claim| &claim.text).to_owned(),
            name,
            evidence: cause.evidence,
            ..Suspect::default()
        })
    }
}

/// Why the evidence does not bear the answer out, in words for the model.
pub(super) fn objections(answer: &Answer, investigation: &Investigation) -> Vec<String> {
    let claims = answer.unsupported().take(CLAIMS_SENT_BACK).map(|claim| {
        let reason = claim.reason.as_deref().unwrap_or("unsupported");
        format!("\"{}\": {}", clip(&claim.text, 120), clip(reason, 200))
    });
    match Conclusion::of(answer, investigation) {
        Conclusion::Unfounded(reason) => claims.chain([reason]).collect(),
        _ => claims.collect(),
    }
}

/// The profile's guardrails that the answer breaks, in words for the model.
pub(super) fn breaches(
    answer: &Answer,
    investigation: &Investigation,
    profile: &Profile,
) -> Vec<String> {
    let breach = |lesson: &Lesson| match lesson {
        Lesson::Guardrail { rule: Guardrail::CauseNeedsAnalyst { service } } => {
            let cause = check::cause(&answer.text, &answer.claims, investigation)?;
            let first = investigation.findings.suspects.first();
            (cause.name == *service && first.is_none_or(|first| first.name != *service))
                .then(|| format!("do not name {service} as the cause: the findings do not"))
        }
        Lesson::Guardrail { rule: Guardrail::ForbidPhrase { phrase } } => {
            let is_said = answer.text.to_lowercase().contains(&phrase.to_lowercase());
            is_said.then(|| format!("do not say \"{phrase}\""))
        }
        Lesson::Guardrail { rule: Guardrail::RequireVerifiedClaim } => {
            let has_none = answer.claims.iter().all(|claim| claim.check != Check::Verified);
            has_none.then(|| "state at least one fact from the evidence, and cite it".to_owned())
        }
        _ => None,
    };
    profile.lessons.iter().filter_map(breach).collect()
}
