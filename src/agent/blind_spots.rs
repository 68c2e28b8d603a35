//! What could not be seen, computed from health and outcomes.

use std::collections::HashSet;

use crate::domain::{
    Activity, BlindSpot, Component, EventKind, Evidence, Health, Investigation, Outcome,
    SourceName, Status, Window, clip, clock, spell_duration,
};

const MAX_REASON_CHARS: usize = 280;
const MAX_PER_SOURCE: usize = 3;

pub fn find(investigation: &Investigation, health: &[Status]) -> Vec<BlindSpot> {
    let evidence = still_telling(investigation);
    let mut spots = Vec::new();
    for (at, one) in evidence.iter().enumerate() {
        let later = || evidence[at + 1..].iter().filter(|later| later.source == one.source);
        if !later().any(|later| supersedes(later, one)) {
            spots.extend(gap(one));
        }
        // Data that arrived since has closed the gap only for the queries that saw it.
        if !later().any(|later| later.stale_since.is_some() || supersedes(later, one)) {
            spots.extend(lag(one));
        }
    }
    for source in unanswered(investigation) {
        if spots.iter().all(|spot| spot.source != *source) {
            spots.push(spot(
                source,
                "had not answered in time for this report",
                investigation.window(),
            ));
        }
    }
    for status in health {
        let Component::Source(source) = &status.component else { continue };
        let told = spots.iter().any(|spot| spot.source == *source);
        let asked_now = investigation.current_evidence().iter().any(|it| it.source == *source);
        let state = match status.health {
            Health::Ok | Health::Slow => continue,
            _ if told => continue,
            Health::Stale => "is stale",
            _ if asked_now => "has stopped answering, so nothing more could be asked",
            _ => "could not be read",
        };
        let reason =
            status.reason.as_ref().map_or(state.to_owned(), |why| format!("{state}: {why}"));
        spots.push(spot(source, &reason, investigation.window().filter(|_| !asked_now)));
    }
    spots.extend(investigation.findings.unexamined.iter().cloned());
    merged(spots)
}

/// The evidence, less what the last finished sweep has read again. That sweep records its own gaps.
fn still_telling(investigation: &Investigation) -> Vec<&Evidence> {
    let (mut finished, mut sweep) = (HashSet::new(), Vec::new());
    for event in investigation.events.iter().rev() {
        match &event.kind {
            EventKind::Ended { began, result } if result.error.is_none() => {
                finished.insert(began);
            }
            EventKind::Gathered(evidence) => sweep.push(&**evidence),
            EventKind::Began(Activity::Sweep) if finished.contains(&event.seq) => break,
            _ => {}
        }
    }
    let kind = |one: &Evidence| (one.source.clone(), one.request.query.capability());
    let read_again: HashSet<_> = sweep.iter().map(|one| kind(one)).collect();
    let swept_from = investigation.findings.window.map(|window| window.start);
    let is_replaced = |one: &Evidence| {
        swept_from.is_some_and(|start| start <= one.request.window.start)
            && read_again.contains(&kind(one))
    };
    let earlier = &investigation.evidence[..investigation.evidence.len() - sweep.len()];
    let kept = earlier.iter().map(|one| &**one).filter(|one| !is_replaced(one));
    kept.chain(sweep.into_iter().rev()).collect()
}

/// The sources whose queries of this turn are still open, or were cancelled and not asked again.
fn unanswered(investigation: &Investigation) -> Vec<&SourceName> {
    let events = &investigation.events;
    let asked = events.iter().rposition(|event| matches!(event.kind, EventKind::Asked(_)));
    let mut open = Vec::new();
    for event in &events[asked.unwrap_or(0)..] {
        match &event.kind {
            EventKind::Began(Activity::Query { source, query }) => {
                open.retain(|(_, earlier)| *earlier != (source, query));
                open.push((event.seq, (source, query)));
            }
            EventKind::Ended { began, result } if result.error.as_deref() != Some("cancelled") => {
                open.retain(|(seq, _)| seq != began);
            }
            _ => {}
        }
    }
    open.into_iter().map(|(_, (source, _))| source).collect()
}

/// The same question was answered later, for as much of the time.
fn supersedes(later: &Evidence, earlier: &Evidence) -> bool {
    let (now, then) = (&later.request, &earlier.request);
    now.query == then.query
        && now.scope == then.scope
        && now.window.start <= then.window.start
        && now.window.end >= then.window.end
        && !matches!(later.outcome, Outcome::Failed(_))
}

fn spot(source: &SourceName, reason: &str, window: Option<Window>) -> BlindSpot {
    let reason = clip(reason.lines().next().unwrap_or_default(), MAX_REASON_CHARS).into_owned();
    BlindSpot { source: source.clone(), reason, window }
}

fn gap(evidence: &Evidence) -> Option<BlindSpot> {
    let reason = match &evidence.outcome {
        Outcome::Partial(reason) => format!("was read only in part: {reason}"),
        outcome => format!("could not be read: {}", outcome.outage()?),
    };
    Some(spot(&evidence.source, &reason, Some(evidence.request.window)))
}

fn lag(evidence: &Evidence) -> Option<BlindSpot> {
    let (newest, asked) = (evidence.stale_since?, evidence.request.window);
    let behind = spell_duration(asked.end - newest);
    let reason = format!("is stale: nothing after {}, {behind} behind", clock(newest));
    Some(spot(&evidence.source, &reason, Some(Window { start: newest.max(asked.start), ..asked })))
}

/// One entry for each source and kind of trouble, over all the time that it hid.
fn merged(spots: Vec<BlindSpot>) -> Vec<BlindSpot> {
    let kind = |spot: &BlindSpot| match spot.reason.split_once(':') {
        Some(("could not be read", _)) => "could not be read".to_owned(),
        _ => spot.reason.replace(char::is_numeric, ""),
    };
    let mut kept: Vec<BlindSpot> = Vec::new();
    for spot in spots {
        let of_source = kept.iter().filter(|it| it.source == spot.source).count();
        let partial = |it: &BlindSpot| it.reason.starts_with("was read only");
        let same = kept.iter_mut().find(|it| {
            it.source == spot.source
                && (kind(it) == kind(&spot)
                    || of_source >= MAX_PER_SOURCE && partial(it) && partial(&spot))
        });
        match same {
            Some(same) => {
                let both = same.window.zip(spot.window);
                let joined = both
                    .map(|(a, b)| Window { start: a.start.min(b.start), end: a.end.max(b.end) });
                same.window = joined.or(same.window).or(spot.window);
            }
            None => kept.push(spot),
        }
    }
    kept.sort_by(|a, b| a.source.cmp(&b.source));
    kept
}
