//! Digests of the kinds of data that are plain lists.

use std::{cmp::Reverse, collections::BTreeMap, iter::once};

use crate::domain::{
    Alert, AlertState, Change, PastIncident, Rule, Runbook, SectionRole, Target, clock, pairs,
};

pub(super) fn rules(rules: &[Rule]) -> Vec<String> {
    let lines = rules.iter().map(|rule| format!("{}: {}", rule.name, rule.expression));
    once(format!("{} rules.", rules.len())).chain(lines).collect()
}

pub(super) fn targets(targets: &[Target]) -> Vec<String> {
    let down: Vec<_> = targets.iter().filter(|target| !target.up).collect();
    let lines =
        down.iter().map(|target| format!("DOWN {}: {}", pairs(&target.labels), target.last_error));
    once(format!("{} targets, {} down.", targets.len(), down.len())).chain(lines).collect()
}

/// One line for each alert name and state, the firing and the newest first.
pub(super) fn alerts(alerts: &[Alert]) -> Vec<String> {
    let mut groups: BTreeMap<_, Vec<&Alert>> = BTreeMap::new();
    for alert in alerts {
        groups.entry((&alert.name, alert.state as u8)).or_default().push(alert);
    }
    let newest = groups.values().filter_map(|group| {
        Some((*group.iter().max_by_key(|alert| alert.starts_at)?, group.len()))
    });
    let mut newest: Vec<_> = newest.collect();
    newest.sort_by_key(|(alert, _)| (alert.state as u8, Reverse(alert.starts_at)));
    let firing = alerts.iter().filter(|alert| alert.state == AlertState::Firing).count();
    let lines = newest.iter().map(|(alert, count)| {
        let others = if *count > 1 { format!(" (newest of {count})") } else { String::new() };
        let state = format!("{:?}", alert.state).to_lowercase();
        let began = alert.starts_at.format("%Y-%m-%d %H:%M:%S UTC");
        format!(
            "{}{others} {state}, began {began} [{}] {}",
            alert.name,
            pairs(alert.labels.iter().filter(|(name, _)| *name != "alertname")),
            alert.summary().unwrap_or("")
        )
    });
    once(format!("{} alerts, {firing} firing.", alerts.len())).chain(lines).collect()
}

pub(super) fn changes(changes: &[Change]) -> Vec<String> {
    let mut newest: Vec<_> = changes.iter().collect();
    newest.sort_by_key(|change| Reverse(change.at));
    let lines = newest.iter().map(|change| {
        let kind = format!("{:?}", change.kind).to_lowercase();
        format!(
            "{} {kind} {}: {}",
            clock(change.at),
            change.service.as_deref().unwrap_or("(no service)"),
            change.summary
        )
    });
    once(format!("{} changes, newest first.", changes.len())).chain(lines).collect()
}

/// The best runbook's steps; the others by title alone.
pub(super) fn runbooks(runbooks: &[Runbook]) -> Vec<String> {
    let Some((best, others)) = runbooks.split_first() else { return Vec::new() };
    let mut lines = vec![format!("Runbook: {} ({})", best.title, best.location)];
    if !others.is_empty() {
        let titles: Vec<_> = others.iter().map(|runbook| runbook.title.as_str()).collect();
        lines.push(format!("Also: {}", titles.join("; ")));
    }
    let mut sections: Vec<_> = best.sections.iter().collect();
    sections.sort_by_key(|section| match section.role {
        SectionRole::Mitigation => 0,
        SectionRole::Diagnosis => 1,
        _ => 2,
    });
    for section in sections {
        lines.push(format!("{}:", section.heading));
        lines.extend(text(&section.body));
    }
    lines
}

pub(super) fn recalled(incidents: &[PastIncident]) -> Vec<String> {
    let heading =
        format!("HISTORY, not evidence about now: {} similar past incidents.", incidents.len());
    once(heading).chain(incidents.iter().flat_map(|incident| text(&incident.to_string()))).collect()
}

/// Long lines are wrapped, not cut: a tool's whole answer may be one line of JSON.
pub(super) fn text(text: &str) -> Vec<String> {
    let lines = text.lines().filter(|line| !line.trim().is_empty()).take(100);
    let wrap = |line: &str| {
        let chars: Vec<char> = line.chars().take(super::MAX_CHARS * 2).collect();
        chars.chunks(super::MAX_LINE_CHARS).map(String::from_iter).collect::<Vec<_>>()
    };
    lines.flat_map(wrap).collect()
}
