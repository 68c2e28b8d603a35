//! What happened to the system, in incident time: onsets, changes, alerts and what people did.

use std::collections::BTreeMap;

use chrono::TimeDelta;

use super::{
    cite, dated, findings,
    markup::{Document, Text, plain},
};
use crate::domain::{
    Alert, ChangeKind, Data, EventKind, EvidenceId, IncidentState, Investigation, Labels, Reason,
    Standing, Timestamp, Urgency,
};

/// A busy cluster has hundreds of changes and alerts in an hour.
const MOST_OBSERVED: usize = 40;
const SAME_EPISODE: TimeDelta = TimeDelta::minutes(2);

pub fn write(document: &mut Document, investigation: &Investigation, standing: Option<&Standing>) {
    document.section("Timeline");
    let mut observed = observed(investigation);
    let total = observed.len();
    let onset =
        findings(investigation, standing).onset.or(investigation.window().map(|window| window.end));
    observed.sort_by_key(|(at, _)| onset.map(|onset| (*at - onset).abs()));
    observed.truncate(MOST_OBSERVED);
    let mut entries: Vec<_> = observed
        .into_iter()
        .chain(onsets(investigation, standing))
        .chain(response(investigation))
        .collect();
    entries.sort_by_key(|(at, _)| *at);
    if !entries.is_empty() {
        let rows = entries.into_iter().map(|(at, what)| vec![plain(dated(at)), what]);
        document.table(std::iter::once(vec![plain("Time (UTC)"), plain("Event")]).chain(rows));
    }
    if total > MOST_OBSERVED {
        document.paragraph(plain(format!(
            "Of {total} alerts and changes, these are the {MOST_OBSERVED} nearest to the onset."
        )));
    }
    document.prompt("When was someone paged, and when were customers told?");
}

/// When the incident last reached this state, unless it has been reopened since.
pub fn marked(investigation: &Investigation, wanted: IncidentState) -> Option<Timestamp> {
    let marks = investigation.events.iter().rev().filter_map(|event| match event.kind {
        EventKind::Marked { state, when } => Some((state, when)),
        _ => None,
    });
    let mut since_open = marks.take_while(|(state, _)| *state != IncidentState::Open);
    since_open.find(|(state, _)| *state == wanted).map(|(_, when)| when)
}

/// Each alert and change once, however many sweeps saw it.
fn observed(investigation: &Investigation) -> Vec<(Timestamp, Text)> {
    let (mut began, mut ended, mut seen) = (Sightings::new(), Sightings::new(), BTreeMap::new());
    for evidence in &investigation.evidence {
        match &evidence.data {
            Data::Alerts(alerts) => {
                for alert in alerts.iter().filter(|alert| alert.urgency() != Urgency::Info) {
                    let start =
                        Some(alert.starts_at).filter(|at| evidence.request.window.contains(*at));
                    for (sightings, at) in [(&mut began, start), (&mut ended, alert.ended_at)] {
                        if let Some(at) = at {
                            sightings
                                .entry((&alert.name, at, &alert.labels))
                                .or_insert((alert, evidence.id));
                        }
                    }
                }
            }
            Data::Changes(changes) => {
                for change in changes {
                    let kind = match change.kind {
                        ChangeKind::Other => plain("Change"),
                        kind => plain(format!("{kind:?}")),
                    };
                    let of = |text: Text, service| text.plain(" of ").code(service);
                    let what =
                        change.service.iter().fold(kind, of).plain(": ").plain(&change.summary);
                    seen.entry((change.at, what)).or_insert(evidence.id);
                }
            }
            _ => {}
        }
    }
    for (at, alert, id) in episodes(began) {
        let summary = alert.summary().map(|text| format!(": {text}")).unwrap_or_default();
        let what = plain("Alert ").code(&alert.name).plain(" began").plain(summary);
        seen.entry((at, what)).or_insert(id);
    }
    for (at, alert, id) in episodes(ended) {
        seen.entry((at, plain("Alert ").code(&alert.name).plain(" resolved"))).or_insert(id);
    }
    seen.into_iter().map(|((at, what), id)| (at, cite(what, &[id]))).collect()
}

/// Alerts by name, time and labels, each with the first evidence that showed it so.
type Sightings<'a> = BTreeMap<(&'a String, Timestamp, &'a Labels), (&'a Alert, EvidenceId)>;

/// The earliest sighting of each. Sources and sweeps differ a little on an alert's time, and
/// Alertmanager adds labels.
fn episodes(sightings: Sightings<'_>) -> Vec<(Timestamp, &Alert, EvidenceId)> {
    let within =
        |few: &Labels, all: &Labels| few.iter().all(|(name, it)| all.get(name) == Some(it));
    let mut episodes: Vec<(Timestamp, &Alert, EvidenceId)> = Vec::new();
    for ((name, at, labels), (alert, id)) in sightings {
        let recent = episodes.iter().rev();
        let mut recent =
            recent.take_while(|(then, it, _)| it.name == *name && at - *then <= SAME_EPISODE);
        if !recent.any(|(_, it, _)| within(labels, &it.labels) || within(&it.labels, labels)) {
            episodes.push((at, alert, id));
        }
    }
    episodes
}

fn onsets(investigation: &Investigation, standing: Option<&Standing>) -> Vec<(Timestamp, Text)> {
    // Alerts and changes have rows of their own.
    let measured = |reason: &&Reason| {
        let mut cited = reason.evidence.iter().filter_map(|id| investigation.evidence(*id));
        !cited.any(|evidence| matches!(evidence.data, Data::Alerts(_) | Data::Changes(_)))
    };
    let suspects = standing.iter().flat_map(|standing| standing.suspects.iter().take(3));
    let first_signs = suspects.filter_map(|suspect| {
        let timed = suspect.reasons.iter().filter(|reason| reason.since.is_some()).filter(measured);
        timed.min_by_key(|reason| reason.since)
    });
    let mut onsets: Vec<_> = first_signs
        .chain(findings(investigation, standing).symptoms.iter().filter(measured))
        .filter_map(|reason| {
            Some((reason.since?, cite(plain("Onset: ").phrase(&reason.text), &reason.evidence)))
        })
        .collect();
    onsets.sort();
    onsets.dedup();
    onsets
}

fn response(investigation: &Investigation) -> Vec<(Timestamp, Text)> {
    let mut last_trend = None;
    let mut now = investigation.events.first().map(|event| event.at).unwrap_or_default();
    let entries = investigation.events.iter().filter_map(|event| {
        let (when, what) = match &event.kind {
            EventKind::Asked(inquiry) => {
                (inquiry.window.end, plain("Asked: ").plain(&inquiry.question))
            }
            EventKind::Noted { text, when } => (*when, plain("Note: ").plain(text)),
            EventKind::Dismissed { suspect, when } => {
                (*when, plain("Dismissed the suspect ").code(suspect))
            }
            EventKind::Marked { state: IncidentState::Open, when } => (*when, plain("Reopened")),
            EventKind::Marked { state, when } => {
                (*when, Text::default().strong(format!("{state:?}")))
            }
            EventKind::Watched { trend, summary, when }
                if last_trend.replace(*trend) != Some(*trend) =>
            {
                (*when, plain(format!("{trend:?}, on a new sweep: ")).phrase(summary))
            }
            EventKind::Confirmed { confirmation, when } => {
                (*when, plain("Cause confirmed: ").plain(&confirmation.cause))
            }
            // A proposal carries no incident time, but follows its question within moments.
            EventKind::Proposed(proposal) => (now, plain("Proposed: ").phrase(&proposal.summary)),
            EventKind::Progressed { proposal, progress, when } => {
                let action = investigation.proposal(proposal)?.proposal.action.as_ref();
                let subject = match action {
                    Some(action) => plain("Action ").code(&action.call.action),
                    None => plain("Proposal"),
                };
                (*when, subject.plain(format!(" {progress}")))
            }
            EventKind::Revoked { when } => (*when, plain("Every grant was revoked")),
            _ => return None,
        };
        now = when;
        Some((when, what))
    });
    entries.collect()
}
