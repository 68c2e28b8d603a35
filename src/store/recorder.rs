//! Stores each event as it happens, and carries on when it cannot.

use std::time::{Duration, Instant};

use super::{Store, new_investigation_id};
use crate::domain::{EventKind, Investigation, Update};

/// A locked database would otherwise stall every event for the whole busy timeout.
const RETRY_AFTER: Duration = Duration::from_secs(10);

pub struct Recorder {
    store: Store,
    saved: usize,
    failed_at: Option<Instant>,
}

impl Recorder {
    /// `saved` is how many of the investigation's events the store already holds.
    pub fn new(store: Store, saved: usize) -> Self {
        Self { store, saved, failed_at: None }
    }

    /// Stores whatever is not stored yet. Returns what the user should be told, if anything.
    /// If another process has written to it since, the investigation gets a new id.
    pub fn save(&mut self, investigation: &mut Investigation) -> Vec<Update> {
        let Some((id, last)) = investigation.id.clone().zip(investigation.events.last()) else {
            return Vec::new();
        };
        let report = matches!(last.kind, EventKind::Reported(_));
        if !report && self.failed_at.is_some_and(|at| at.elapsed() < RETRY_AFTER) {
            return Vec::new();
        }
        match self.store.append(&id, investigation, self.saved) {
            Ok(true) => {
                self.saved = investigation.events.len();
                Vec::from_iter(self.failed_at.take().map(|_| Update::Unsaved(None)))
            }
            Ok(false) => {
                let copy = new_investigation_id();
                (investigation.id, self.saved) = (Some(copy.clone()), 0);
                let moved =
                    format!("Another sentinel is writing to {id}, so this one goes on as {copy}.");
                [vec![Update::Moved(copy), Update::Notice(moved)], self.save(investigation)]
                    .concat()
            }
            Err(error) => {
                let first = self.failed_at.replace(Instant::now()).is_none();
                Vec::from_iter(first.then(|| Update::Unsaved(Some(format!("{error:#}")))))
            }
        }
    }
}
