//! Watch mode: whether things are worse, the same or over.

use crate::{
    analysis::wording::code,
    domain::{Findings, Investigation, Reason, Suspect, Trend, Verdict},
};

/// A signal must grow by this factor to count as worse.
const WORSE: f64 = 1.5;

/// How a repeated sweep compares with an earlier one, and a sentence that says why.
pub fn trend(
    before: &Findings,
    after: &Findings,
    investigation: &Investigation,
) -> (Trend, String) {
    let now = |name: &str| after.suspects.iter().find(|suspect| suspect.name == name);
    let newcomer = after.suspects.first().filter(|leader| {
        after.verdict == Verdict::CauseFound
            && before.suspects.iter().all(|it| it.name != leader.name)
    });
    if let Some(leader) = newcomer {
        return (Trend::Worse, format!("There is a new suspect. {}", clearest(leader)));
    }
    // A round in which the sources were down has no suspects to compare with.
    let reported = || {
        investigation
            .report()?
            .suspects
            .iter()
            .find(|it| !investigation.dismissed.contains(&it.name))
    };
    let Some(was) = before.suspects.first().or_else(reported) else {
        return match after.verdict {
            Verdict::NoFault => (Trend::Unchanged, "There is still no sign of a fault.".to_owned()),
            _ => (Trend::Unknown, "There is still nothing to compare.".to_owned()),
        };
    };
    let name = code(&was.name);
    if let Some(source) = unread(was, investigation) {
        return (
            Trend::Unknown,
            format!("{source} showed the fault in {name}, and cannot be read in full now."),
        );
    }
    if after.recovered.contains(&was.name) {
        return (
            Trend::Recovered,
            format!("The signals that showed the fault in {name} are back to normal."),
        );
    }
    match now(&was.name) {
        Some(still) => match still.reasons.iter().find(|it| has_worsened(it, was, before)) {
            Some(reason) => (Trend::Worse, reason.text.clone()),
            None => (Trend::Unchanged, clearest(still)),
        },
        None => (
            Trend::Unknown,
            format!("{name} no longer stands out, but its signals were not seen to come back."),
        ),
    }
}

/// A sign that has deepened, or that began after the earlier sweep.
fn has_worsened(reason: &Reason, was: &Suspect, before: &Findings) -> bool {
    let earlier = was.reasons.iter().filter(|it| it.signal == reason.signal);
    match earlier.filter_map(|it| it.depth).reduce(f64::max).zip(reason.depth) {
        Some((then, now)) => now - then > WORSE.ln(),
        None => {
            reason.depth.is_some()
                && reason.since.zip(before.window).is_some_and(|(since, swept)| since > swept.end)
        }
    }
}

fn clearest(suspect: &Suspect) -> String {
    suspect.reasons.first().map(|reason| reason.text.clone()).unwrap_or_default()
}

/// A source behind the suspect whose latest answer of that kind was not whole.
fn unread<'a>(suspect: &Suspect, investigation: &'a Investigation) -> Option<&'a str> {
    let cited = suspect.evidence.iter().filter_map(|id| investigation.evidence(*id));
    let mut latest = cited.filter_map(|then| {
        investigation.evidence.iter().rev().find(|it| {
            it.source == then.source
                && it.request.query.capability() == then.request.query.capability()
        })
    });
    latest.find(|evidence| !evidence.is_whole()).map(|evidence| evidence.source.as_str())
}
