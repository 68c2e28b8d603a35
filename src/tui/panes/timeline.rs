//! All that the engine did, folded into rows as the events come.

use ratatui::style::Style;

use crate::{
    domain::{
        Activity, ActivityResult, Event, EventKind, Evidence, EvidenceId, Health, Intervention,
        Investigation, Progress, StepScore, Timestamp, Window, clip,
    },
    export::prose,
    tui::{
        draw::{scroll::Picker, text::counted},
        session::author,
        theme,
    },
};

/// Work that begins after this long a lull is a new run, with a time scale of its own.
const LULL_SECONDS: i64 = 2;
/// How far back to look for the query that a piece of evidence answers.
const RECENT_ROWS: usize = 400;

pub struct Row {
    /// Places in the record.
    pub event: usize,
    pub ended: Option<usize>,
    pub run: usize,
    pub nested: bool,
    pub symbol: &'static str,
    pub style: Style,
    pub label: String,
    pub evidence: Option<EvidenceId>,
}

impl Row {
    pub fn activity<'a>(&self, events: &'a [Event]) -> Option<&'a Activity> {
        match &events[self.event].kind {
            EventKind::Began(activity) => Some(activity),
            _ => None,
        }
    }

    pub fn end<'a>(&self, events: &'a [Event]) -> Option<(Timestamp, &'a ActivityResult)> {
        let event = &events[self.ended?];
        match &event.kind {
            EventKind::Ended { result, .. } => Some((event.at, result)),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Timeline {
    pub rows: Vec<Row>,
    /// By the wall clock.
    pub runs: Vec<Window>,
    pub picker: Picker<usize>,
    /// Rows whose work has begun in this process, and not ended.
    pub running: Vec<usize>,
    /// A sweep reports after each source, often with nothing new.
    last_found: String,
}

impl Timeline {
    /// Takes in the investigation's last event.
    pub fn add(&mut self, investigation: &Investigation, fresh: bool) {
        let events = &investigation.events;
        let Some(event) = events.last() else { return };
        let lull = |run: &Window| (event.at - run.end).num_seconds() >= LULL_SECONDS;
        let idle = !investigation.is_running() && self.running.is_empty();
        let ending = matches!(event.kind, EventKind::Ended { .. } | EventKind::Reported(_));
        let asked = matches!(event.kind, EventKind::Asked(_));
        if asked {
            self.last_found.clear();
        }
        if asked || self.runs.last().is_none_or(|run| idle && !ending && lull(run)) {
            self.runs.push(Window { start: event.at, end: event.at });
        }
        if let Some(run) = self.runs.last_mut() {
            run.end = run.end.max(event.at);
        }
        match &event.kind {
            EventKind::Ended { began, .. } => {
                let found = self.rows.binary_search_by_key(began, |row| events[row.event].seq);
                if let Ok(index) = found {
                    self.rows[index].ended = Some(events.len() - 1);
                    self.running.retain(|running| *running != index);
                }
            }
            EventKind::Gathered(evidence) if self.attach(evidence, events) => {}
            kind => {
                let Some((symbol, style, label)) = describe(kind) else { return };
                if matches!(kind, EventKind::Found(_))
                    && std::mem::replace(&mut self.last_found, label.clone()) == label
                {
                    return;
                }
                let within = |row: &Row| {
                    matches!(row.activity(events), Some(Activity::Sweep | Activity::Tool { .. }))
                };
                let is_query = matches!(kind, EventKind::Began(Activity::Query { .. }));
                let parent = || self.rows.iter().rev().take(RECENT_ROWS).find(|row| within(row));
                let nested = is_query && parent().is_some_and(|parent| parent.ended.is_none());
                if fresh && matches!(kind, EventKind::Began(_)) {
                    self.running.push(self.rows.len());
                }
                self.rows.push(Row {
                    event: events.len() - 1,
                    ended: None,
                    run: self.runs.len() - 1,
                    nested,
                    symbol,
                    style,
                    label,
                    evidence: if let EventKind::Gathered(one) = kind { Some(one.id) } else { None },
                });
            }
        }
    }

    /// Puts evidence on the row of the query that gathered it, if there is one.
    fn attach(&mut self, evidence: &Evidence, events: &[Event]) -> bool {
        let asked = Activity::Query {
            source: evidence.source.clone(),
            query: evidence.request.query.to_string(),
        };
        let mut recent = self.rows.iter_mut().rev().take(RECENT_ROWS);
        let row = recent.find(|row| row.ended.is_some() && row.activity(events) == Some(&asked));
        let row = row.filter(|row| row.evidence.is_none());
        row.map(|row| row.evidence = Some(evidence.id)).is_some()
    }
}

fn describe(kind: &EventKind) -> Option<(&'static str, Style, String)> {
    use theme::{ACCENT, BAD, FAINT, GOOD, STAGED, STRONG, WARNING};
    Some(match kind {
        EventKind::Asked(inquiry) => ("›", theme::KEY, inquiry.question.clone()),
        EventKind::Began(activity) => match activity {
            Activity::Sweep => ("◆", ACCENT, "sweep".to_owned()),
            Activity::Query { source, query } => ("·", theme::CODE, format!("{source}: {query}")),
            Activity::Model { provider, model, step, .. } => {
                ("◆", STAGED, format!("step {step}: {provider} ({model})"))
            }
            Activity::Tool { name, arguments } => {
                ("◇", ACCENT, format!("{name} {}", clip(arguments, 2000)))
            }
            Activity::Check => ("◆", GOOD, "claim check".to_owned()),
        },
        EventKind::Gathered(one) => ("·", FAINT, format!("{}: {}", one.source, one.request.query)),
        EventKind::Found(found) => {
            let top = found.suspects.first().map(|top| format!(", first {}", top.name));
            let count = counted(found.suspects.len(), "suspect", "suspects");
            ("·", FAINT, format!("{count}{}", top.unwrap_or_default()))
        }
        EventKind::HealthChanged(status) => {
            let (name, health) = (status.component.name(), status.health);
            let reason = status.reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
            let (symbol, style) = theme::health(health);
            match status.injected {
                Some(fault) if health == Health::Ok => {
                    ("!", STAGED, format!("chaos: {fault} injected into {name}"))
                }
                _ => (symbol, style, format!("{name} is {health}{reason}")),
            }
        }
        EventKind::Retried { provider, reason } => {
            ("↻", WARNING, format!("retrying {provider}: {reason}"))
        }
        EventKind::Switched { from, to, reason } => {
            ("▲", WARNING, format!("{from} → {}: {reason}", author(to)))
        }
        EventKind::Hypothesised(text) => ("·", FAINT, format!("hypothesis: {text}")),
        EventKind::Scored(score) if score.faults.is_empty() => ("·", FAINT, scored(score)),
        EventKind::Scored(score) => ("▲", WARNING, scored(score)),
        EventKind::Intervened { intervention, reason } => {
            let (verb, style) = match intervention {
                Intervention::Reprompt => ("reprompted", WARNING),
                Intervention::RollBack => ("rolled back", WARNING),
                Intervention::Split => ("split the goal", WARNING),
                Intervention::Halt => ("halted", BAD),
            };
            ("!", style, format!("supervisor {verb}: {reason}"))
        }
        EventKind::Reported(report) => {
            ("■", STRONG, format!("{}, by {}", report.verdict, author(&report.answered_by)))
        }
        EventKind::Interrupted => ("■", WARNING, "interrupted".to_owned()),
        EventKind::Noted { text, .. } => ("+", STRONG, format!("note: {text}")),
        EventKind::Dismissed { suspect, .. } => ("+", STRONG, format!("dismissed {suspect}")),
        EventKind::Marked { state, .. } => {
            ("+", STRONG, format!("marked {state:?}").to_lowercase())
        }
        EventKind::Confirmed { confirmation, .. } => {
            ("+", STRONG, format!("confirmed cause: {}", confirmation.cause))
        }
        EventKind::Watched { trend, summary, .. } => {
            let (word, style) = theme::trend(*trend);
            ("◉", style, format!("watch, {word}: {}", prose::plain(summary)))
        }
        EventKind::Proposed(proposal) => {
            ("»", ACCENT, format!("proposed: {}", prose::plain(&proposal.summary)))
        }
        EventKind::Progressed { progress, .. } => {
            ("»", progress_style(progress), format!("fix {progress}"))
        }
        EventKind::Revoked { .. } => ("!", WARNING, "every grant revoked".to_owned()),
        EventKind::Started { .. } | EventKind::Ended { .. } => return None,
    })
}

pub fn progress_style(progress: &Progress) -> Style {
    match progress {
        Progress::Approved(_) | Progress::Rejected(_) => theme::STRONG,
        Progress::Ran { succeeded: true, .. } => theme::GOOD,
        Progress::Ran { .. } | Progress::Stopped { .. } => theme::BAD,
        Progress::Rechecked { trend, .. } => theme::trend(*trend).1,
    }
}

fn scored(StepScore { step, score, faults }: &StepScore) -> String {
    let words = faults.iter().map(|fault| format!(", {fault}"));
    format!("supervisor: step {step} scores {score:.2}{}", words.collect::<String>())
}
