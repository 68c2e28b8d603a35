//! Digests, not dumps: however large a result, the model gets about 400 tokens of it.

mod lists;
pub mod logs;
pub mod metrics;
mod traces;

use crate::domain::{Data, Observation, Outcome, clip, clock};

const MAX_CHARS: usize = 1400;
const MAX_LINE_CHARS: usize = 320;
/// Kept free of data, so that a caveat is never cut.
const MAX_CAVEAT_CHARS: usize = 600;

/// Each kind of data gives its lines, the most telling first; as many as fit are kept. The first
/// line holds the totals, and stands alone when old evidence is folded.
pub fn digest(observation: &Observation) -> String {
    let mut lines = match (&observation.outcome, &observation.data) {
        (Outcome::Failed(failure), _) => vec![format!("FAILED: {failure}")],
        (_, data) if data.is_empty() => vec!["No results.".to_owned()],
        (_, Data::None) => Vec::new(),
        (_, Data::Metrics(data)) => metrics::series(data, &observation.request),
        (_, Data::Catalog(items)) => metrics::catalog(items),
        (_, Data::Logs(data)) => logs::lines(data),
        (_, Data::Patterns(data)) => logs::patterns(data),
        (_, Data::Table(table)) => logs::table(table),
        (_, Data::Traces(summary)) => traces::summary(summary),
        (_, Data::Rules(items)) => lists::rules(items),
        (_, Data::Targets(items)) => lists::targets(items),
        (_, Data::Alerts(items)) => lists::alerts(items),
        (_, Data::Changes(items)) => lists::changes(items),
        (_, Data::Runbooks(items)) => lists::runbooks(items),
        (_, Data::Recalled(items)) => lists::recalled(items),
        (_, Data::Text(text)) => lists::text(text),
    }
    .into_iter()
    .map(|line| clip(&line.replace('\n', " ⏎ "), MAX_LINE_CHARS).into_owned());

    let mut text = lines.next().unwrap_or_default();
    let caveats = caveats(observation).join("\n");
    if !caveats.is_empty() {
        text = format!("{text}\n{}", clip(&caveats, MAX_CAVEAT_CHARS));
    }
    for line in lines {
        if text.len() + line.len() > MAX_CHARS {
            return text + "\n(more not shown)";
        }
        text = format!("{text}\n{line}");
    }
    text
}

fn caveats(observation: &Observation) -> Vec<String> {
    let partial = match &observation.outcome {
        Outcome::Partial(reason) => Some(format!("PARTIAL: {}", clip(reason, MAX_LINE_CHARS))),
        _ => None,
    };
    let stale = observation
        .stale_since
        .map(|newest| format!("STALE: the source has nothing after {}", clock(newest)));
    stale
        .into_iter()
        .chain(partial)
        .chain(observation.notes.iter().map(|note| format!("Note: {note}")))
        .collect()
}
