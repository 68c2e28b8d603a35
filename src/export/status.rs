//! A short status update, to paste into chat.

use super::prose;
use crate::domain::{BlindSpot, EventKind, Investigation, Timestamp, Verdict, clip, clock};

pub fn render(investigation: &Investigation, blind_spots: &[BlindSpot], now: Timestamp) -> String {
    let demo = if investigation.origin.is_synthetic() { "[DEMO, synthetic data] " } else { "" };
    let state = format!("{:?}", investigation.state).to_uppercase();
    let mut lines = vec![format!("{demo}{state} as of {}: {}", clock(now), investigation.title)];
    let findings = investigation.conclusion().map_or(&investigation.findings, |one| one.findings);
    lines.extend(findings.onset.map(|onset| format!("Began: {}", clock(onset))));
    lines.extend(
        findings.symptoms.first().map(|one| format!("Impact: {}", prose::plain(&one.text))),
    );
    lines.push(cause(investigation));
    lines.extend(investigation.events.iter().rev().find_map(|event| match &event.kind {
        EventKind::Watched { trend, when, .. } => {
            Some(format!("Trend at {}: {}", clock(*when), format!("{trend:?}").to_lowercase()))
        }
        _ => None,
    }));
    let note = investigation.notes.last();
    lines.extend(note.map(|note| format!("Latest, at {}: {}", clock(note.when), note.text)));
    let mut unseen: Vec<_> = blind_spots.iter().map(|spot| spot.source.as_str()).collect();
    unseen.sort_unstable();
    unseen.dedup();
    if !unseen.is_empty() {
        lines.push(format!("Not fully seen: {}", unseen.join(", ")));
    }
    // A name in a log must not page a whole channel.
    let quiet = |line: &String| clip(line, 240).replace('\n', " ").replace('@', "＠");
    lines.iter().map(quiet).collect::<Vec<_>>().join("\n")
}

fn cause(investigation: &Investigation) -> String {
    if let Some(confirmed) = &investigation.confirmed {
        return format!("Confirmed cause: {}", confirmed.cause);
    }
    let Some(standing) = investigation.conclusion() else {
        return "Cause: not known yet".to_owned();
    };
    match (standing.verdict, standing.suspects.first()) {
        (Verdict::NoFault, _) => "No fault found".to_owned(),
        (_, None) => "Cause: not known yet".to_owned(),
        (Verdict::CauseFound, Some(top)) => {
            format!("Likely cause: {}. {}", top.name, top.summary)
        }
        (Verdict::Inconclusive, Some(top)) => {
            format!("Cause: not established; the leading suspect is {}", top.name)
        }
    }
}
