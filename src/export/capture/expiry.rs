//! Notices telemetry that a source has dropped since the investigation read it.

use std::cmp::Reverse;

use super::raw::Copier;
use crate::{
    domain::{Data, Evidence, Observation, Outcome},
    mask::is_placeholder_in,
    sources::scenario::replay::Part,
};

pub(super) const EXPIRED: &str =
    "some of what the investigation saw has since expired or been deleted";
const MOST_COMPARED: usize = 8;

impl Copier<'_> {
    /// Whether one of the investigation's largest answers has since lost a tenth or more.
    pub async fn has_expired(&self, part: &Part) -> bool {
        let is_comparable = |then: &&Evidence| {
            then.source == part.source
                && then.request.query.capability() == Some(part.capability)
                && then.request.window.end <= part.window.end
                && amount(then) > 0
                // A masked query matches nothing at the source.
                && !is_placeholder_in(&then.request.query.to_string())
        };
        let evidence = self.investigation.current_evidence().iter().map(|it| &**it);
        let mut seen: Vec<_> = evidence.filter(is_comparable).collect();
        seen.sort_by_key(|then| Reverse(amount(then)));
        for then in seen.into_iter().take(MOST_COMPARED) {
            let has_shrunk = |now: &Observation| {
                !matches!(now.outcome, Outcome::Failed(_)) && 10 * amount(now) <= 9 * amount(then)
            };
            let mut answers = self.answers.iter();
            let shrunk =
                match answers.find(|it| it.source == then.source && it.request == then.request) {
                    Some(now) => has_shrunk(now),
                    None => has_shrunk(
                        &*self.collector.observe(&then.source, then.request.clone()).await,
                    ),
                };
            if shrunk {
                return true;
            }
        }
        false
    }
}

fn amount(observation: &Observation) -> u64 {
    match &observation.data {
        Data::Metrics(data) => data.series.iter().map(|it| it.points.len() as u64).sum(),
        Data::Patterns(logs) => logs.total_lines,
        Data::Logs(logs) => logs.summary.total_lines,
        Data::Traces(traces) => traces.total_spans as u64,
        _ => 0,
    }
}

/// Makes this part's answers partial, so that a replay clears no suspect for want of data.
pub(super) fn mark(answers: &mut [Observation], part: &Part) {
    for answer in answers {
        if answer.source == part.source
            && answer.request.query.capability() == Some(part.capability)
            && answer.outcome.reason().is_none()
        {
            answer.outcome = Outcome::Partial(EXPIRED.to_owned());
        }
    }
}
