//! Holds each claim of an answer against the evidence that it cites. This checks facts, not the
//! reasoning that joins them.

mod absence;
mod hold;
mod judge;
mod numbers;
mod reading;
mod record;

use judge::Judge;
use reading::{
    names::Services,
    statements::{self, Statement},
    tokens::{self, Kind},
};

use crate::{
    analysis::naming::mentions,
    domain::{Check, Claim, EvidenceId, Investigation},
};

/// `answer` is masked Markdown.
pub fn claims(answer: &str, investigation: &Investigation) -> Vec<Claim> {
    let judge = Judge::new(investigation);
    let claim = |statement: Statement| {
        let judged = judge.judge(&statement);
        let is_label = statement.heading || statement.text.ends_with(':');
        if judged == Ok(Check::Unchecked) && is_label {
            return None;
        }
        Some(Claim {
            text: text_of(answer, &statement)?,
            span: statement.span,
            evidence: statement.cited,
            check: *judged.as_ref().unwrap_or(&Check::Unsupported),
            reason: judged.err(),
        })
    };
    statements::split(answer).into_iter().filter_map(claim).collect()
}

/// As it was written, less any emphasis that the span cuts in two.
fn text_of(answer: &str, statement: &Statement) -> Option<String> {
    let text = answer.get(statement.span.clone())?;
    Some(if text.matches("**").count() % 2 == 1 { text.replace("**", "") } else { text.to_owned() })
}

/// An answer's `Cause: NAME [E7]` line.
#[derive(Debug, Clone, PartialEq)]
pub struct Cause {
    /// In the service's own spelling, when it is known.
    pub name: String,
    pub known: bool,
    pub evidence: Vec<EvidenceId>,
    /// The line cites evidence that holds the name, some verified claim is about it, and no
    /// unsupported claim is.
    pub backed: bool,
}

/// `claims` are those of this answer.
pub fn cause(answer: &str, claims: &[Claim], investigation: &Investigation) -> Option<Cause> {
    let statements = statements::split(answer);
    let (line, named) =
        statements.iter().rev().find_map(|it| Some((it, statements::cause_named(&it.text)?)))?;
    let tokens = tokens::of_answer(named);
    let first = tokens.iter().find(|token| token.kind != Kind::Mark && !token.among("the a an"))?;
    if first.among("unknown none no not unclear undetermined inconclusive n") {
        return None;
    }
    let services = Services::of(investigation);
    let known = tokens.iter().find_map(|token| services.named(token));
    let name = known.as_ref().map_or(first.text.as_str(), |name| services.spelling(name));
    let about = |check: Check| {
        claims.iter().filter(|claim| claim.check == check).any(|claim| {
            let statement = statements.iter().find(|it| it.span == claim.span);
            let leads = statement.and_then(|it| it.context.first());
            claim.text.to_lowercase().contains(&format!("{}-", name.to_lowercase()))
                && services.mentioned(&claim.text).any(|found| Some(&found) == known.as_ref())
                || leads.into_iter().chain([&claim.text]).any(|text| mentions(text, name))
        })
    };
    let backed = known.is_some()
        && !line.cited.is_empty()
        && about(Check::Verified)
        && !about(Check::Unsupported);
    Some(Cause {
        name: name.to_owned(),
        known: known.is_some(),
        evidence: line.cited.clone(),
        backed,
    })
}
