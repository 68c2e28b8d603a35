//! Cuts a result down to what one piece of evidence may store. The true totals stay.

use super::digest::{logs, metrics};
use crate::domain::{Data, Observation, clip};

pub const MAX_EVIDENCE_BYTES: usize = 1 << 20;

/// The sweep puts what it cites first, and up to this many items are always kept.
pub(super) const CITED: usize = 16;

pub fn fits(data: &Data) -> bool {
    // Writing stops at the end of the buffer, so a huge result costs no more than a small one.
    serde_json::to_writer(vec![0; MAX_EVIDENCE_BYTES].as_mut_slice(), data).is_ok()
}

pub fn to_fit(observation: &mut Observation) {
    if fits(&observation.data) {
        return;
    }
    let mut halve_list = |length: usize| {
        if !observation.notes.iter().any(|note| note.starts_with("the source returned")) {
            observation
                .notes
                .push(format!("the source returned {length} items; only the first are kept"));
        }
        length / 2
    };
    // Enough halvings to empty anything that a source can return.
    for _ in 0..u32::BITS {
        match &mut observation.data {
            Data::None => {}
            Data::Metrics(data) => metrics::halve(data),
            Data::Logs(data) => logs::halve_lines(data),
            Data::Patterns(data) => logs::halve_patterns(data),
            Data::Traces(summary) => summary.halve(),
            Data::Table(table) => table.rows.truncate(table.rows.len() / 2),
            Data::Text(text) => *text = clip(text, text.chars().count() / 2).into_owned(),
            Data::Catalog(items) => items.truncate(halve_list(items.len())),
            Data::Recalled(items) => items.truncate(halve_list(items.len())),
            Data::Rules(items) => items.truncate(halve_list(items.len())),
            Data::Runbooks(items) => items.truncate(halve_list(items.len())),
            Data::Targets(items) => {
                items.sort_by_key(|target| target.up);
                items.truncate(halve_list(items.len()));
            }
            Data::Alerts(items) => {
                let uncited = CITED.min(items.len());
                items[uncited..].sort_by_key(|alert| std::cmp::Reverse(alert.starts_at));
                items.truncate(halve_list(items.len()));
            }
            Data::Changes(items) => {
                items.sort_by_key(|change| std::cmp::Reverse(change.at));
                items.truncate(halve_list(items.len()));
            }
        }
        if fits(&observation.data) {
            return;
        }
    }
}
