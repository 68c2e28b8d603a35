//! The root cause, what else played a part, what did not, and what could not be seen.

use super::{
    findings, gist,
    markup::{Document, Text, code, plain},
    reason,
};
use crate::domain::{BlindSpot, Check, Investigation, Report, Standing};

pub fn write(document: &mut Document, investigation: &Investigation, standing: Option<&Standing>) {
    root_cause(document, investigation, standing);
    contributing_factors(document, investigation, standing);
    ruled_out(document, investigation, standing);
    document.section("Blind spots");
    let spots = blind_spots(investigation);
    if investigation.report().is_none() {
        document.paragraph(plain("Not assessed: the investigation has no report."));
    } else if spots.is_empty() {
        document.paragraph(plain("None among the sources that were configured."));
    }
    document.list(spots.iter().map(|spot| {
        let window = spot.window.map(|window| format!(" ({window})")).unwrap_or_default();
        code(&spot.source).plain(format!(": {}{window}", spot.reason))
    }));
}

/// The report behind the conclusion, or else the last before it.
pub fn report(investigation: &Investigation) -> Option<&Report> {
    investigation.conclusion()?.report.or(investigation.report())
}

pub fn blind_spots(investigation: &Investigation) -> &[BlindSpot] {
    report(investigation).map_or(&[], |report| &report.blind_spots)
}

fn root_cause(document: &mut Document, investigation: &Investigation, standing: Option<&Standing>) {
    document.section("Root cause");
    if let Some(confirmed) = &investigation.confirmed {
        document.paragraph(plain("Confirmed by the responder: ").plain(&confirmed.cause));
    }
    let cause = standing.and_then(Standing::cause);
    match cause.or(standing.and_then(|standing| standing.suspects.first().copied())) {
        Some(top) => {
            let lead = match cause {
                Some(_) => "The evidence points to ",
                None => "The evidence is not conclusive. It leans towards ",
            };
            document.paragraph(plain(lead).strong(&top.name).plain(":"));
            document.list(top.reasons.iter().map(reason));
            if let [first, rest @ ..] = findings(investigation, standing).chain.as_slice()
                && *first == top.name
                && !rest.is_empty()
            {
                let start = plain("From cause to symptom: ").code(first);
                document.paragraph(rest.iter().fold(start, |so, to| so.plain(" → ").code(to)));
            }
        }
        None => document.paragraph(plain("The evidence names no suspect.")),
    }
    if let (None, Some(doubt)) = (cause, &findings(investigation, standing).doubt) {
        document.paragraph(super::phrase(doubt));
    }
    document.prompt("Why was this possible, and why did nothing catch it sooner?");
}

fn contributing_factors(
    document: &mut Document,
    investigation: &Investigation,
    standing: Option<&Standing>,
) {
    document.section("Contributing factors");
    let others = standing.and_then(|standing| standing.suspects.get(1..)).unwrap_or_default();
    if !others.is_empty() {
        document.paragraph(plain("These were abnormal too. Each may be a factor or an effect:"));
    }
    document.list(others.iter().take(5).map(|other| {
        let chained = findings(investigation, standing).chain.contains(&other.name);
        let place = if chained { " (on the path to the symptom): " } else { ": " };
        gist(code(&other.name).plain(place), other)
    }));
    document.prompt("What made it worse, or slower to find and fix? What went well?");
}

fn ruled_out(document: &mut Document, investigation: &Investigation, standing: Option<&Standing>) {
    document.section("What was ruled out");
    let dismissed = investigation.dismissed.iter();
    let items: Vec<_> = (findings(investigation, standing).ruled_out.iter().map(reason))
        .chain(dismissed.map(|name| code(name).plain(" was dismissed by the responder.")))
        .collect();
    if items.is_empty() {
        document.paragraph(plain("Nothing was ruled out."));
    }
    document.list(items);
}

/// An answer as it was given, with the result of its claim check.
pub fn answer(document: &mut Document, report: &Report) {
    let count = |check| report.claims.iter().filter(|claim| claim.check == check).count();
    let author = match &report.answered_by {
        provider if provider.is_builtin() => plain("Answered by the built-in analyst"),
        provider => plain("Answered by the model at ").code(provider),
    };
    document.paragraph(author.plain(format!(
        ". Claims: {} verified, {} unsupported, {} unchecked (advice or opinion).",
        count(Check::Verified),
        count(Check::Unsupported),
        count(Check::Unchecked)
    )));
    document.prose(&report.answer, &report.claims);
    for claim in report.claims.iter().filter(|claim| claim.check == Check::Unsupported) {
        let why = claim.reason.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
        document.paragraph(Text::default().strong("Unsupported: ").phrase(&claim.text).plain(why));
    }
}
