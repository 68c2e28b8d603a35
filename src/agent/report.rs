//! Builds the report. Code sets the verdict and the suspects, whoever wrote the answer.

use super::{analyst, blind_spots, check, conclusion::Conclusion};
use crate::domain::{
    Check, Claim, Data, EventKind, Evidence, Investigation, Outcome, ProviderName, Report,
    RunbookLink, Status, Suspect, Verdict,
};
use crate::mask::Masker;

const RUNBOOKS: usize = 5;

/// A masked answer with its claims checked.
pub(super) struct Answer {
    pub by: ProviderName,
    pub text: String,
    pub claims: Vec<Claim>,
}

impl Answer {
    pub fn checked(by: ProviderName, text: String, investigation: &Investigation) -> Self {
        Self { by, claims: check::claims(&text, investigation), text }
    }

    pub fn builtin(investigation: &Investigation, masker: &Masker) -> Self {
        let analyst::Document { text, claims, .. } = analyst::write_answer(investigation, masker);
        Self { by: ProviderName::builtin(), text, claims }
    }

    pub fn unsupported(&self) -> impl Iterator<Item = &Claim> {
        self.claims.iter().filter(|claim| claim.check == Check::Unsupported)
    }
}

pub(super) fn build(answer: Answer, investigation: &Investigation, health: &[Status]) -> Report {
    let mut suspects = investigation.findings.suspects.clone();
    suspects.retain(|suspect| !investigation.dismissed.contains(&suspect.name));
    let mut verdict = analysts_verdict(investigation, &suspects);
    if !answer.by.is_builtin() {
        verdict = weigh(&answer, investigation, verdict, &mut suspects);
    }
    Report {
        verdict,
        suspects,
        blind_spots: blind_spots::find(investigation, health),
        runbooks: runbooks(investigation),
        answered_by: answer.by,
        answer: answer.text,
        claims: answer.claims,
    }
}

/// The sweep's verdict, unless something has undone it since.
fn analysts_verdict(investigation: &Investigation, suspects: &[Suspect]) -> Verdict {
    let found_first = investigation.events.iter().rev().find_map(|event| match &event.kind {
        EventKind::Found(findings) => Some(findings.suspects.first().map(|first| &first.name)),
        _ => None,
    });
    let dismissed = found_first.flatten() != suspects.first().map(|first| &first.name);
    let unseen = || investigation.current_evidence().iter().any(|one| leaves_a_gap(one));
    match investigation.findings.verdict {
        Verdict::CauseFound if dismissed => Verdict::Inconclusive,
        Verdict::NoFault if !investigation.findings.settled || unseen() => Verdict::Inconclusive,
        verdict => verdict,
    }
}

fn leaves_a_gap(evidence: &Evidence) -> bool {
    let mistaken =
        matches!(evidence.outcome, Outcome::Failed(_)) && evidence.outcome.outage().is_none();
    evidence.request.query.is_telemetry() && !mistaken && !evidence.is_whole()
}

/// A model can move a suspect up with checked facts. It can never clear the system.
fn weigh(
    answer: &Answer,
    investigation: &Investigation,
    analysts: Verdict,
    suspects: &mut Vec<Suspect>,
) -> Verdict {
    let verdict = match Conclusion::of(answer, investigation) {
        Conclusion::None | Conclusion::Agreed => analysts,
        Conclusion::Unfounded(_) => Verdict::Inconclusive,
        Conclusion::Backed(suspect) => {
            let rank = suspects.iter().position(|known| known.name == suspect.name);
            let suspect = rank.map_or(suspect, |rank| suspects.remove(rank));
            suspects.insert(0, suspect);
            let is_victim =
                investigation.findings.chain.iter().skip(1).any(|it| *it == suspects[0].name);
            match (analysts, rank) {
                // It contradicts the analyst, about a service in which code saw no fault.
                (Verdict::NoFault, _) | (Verdict::CauseFound, None) => Verdict::Inconclusive,
                // True facts about a service do not make it the cause of what reached it from below.
                (Verdict::CauseFound, _) if is_victim => Verdict::Inconclusive,
                _ => Verdict::CauseFound,
            }
        }
    };
    if answer.unsupported().next().is_some() { Verdict::Inconclusive } else { verdict }
}

/// Those that an alert names, then the best of each search, then the second best.
fn runbooks(investigation: &Investigation) -> Vec<RunbookLink> {
    let earlier = investigation.evidence.len() - investigation.current_evidence().len();
    let mut found = Vec::new();
    for (index, evidence) in investigation.evidence.iter().enumerate() {
        if let Data::Runbooks(runbooks) = &evidence.data {
            let ranked = runbooks.iter().enumerate();
            found.extend(ranked.map(|(rank, one)| ((index < earlier, !one.exact, rank), one)));
        }
    }
    found.sort_by_key(|(order, _)| *order);
    let mut links: Vec<RunbookLink> = Vec::new();
    for (_, runbook) in found {
        if links.len() < RUNBOOKS && links.iter().all(|link| link.location != runbook.location) {
            let (title, location) = (runbook.title.clone(), runbook.location.clone());
            links.push(RunbookLink { title, location });
        }
    }
    links
}
