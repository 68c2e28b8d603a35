//! The one place where events are masked, numbered and handed on.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chrono::Utc;
use tokio::sync::watch;

use crate::{
    domain::{
        Activity, ActivityResult, Event, EventKind, Evidence, EvidenceId, Investigation, Masked,
        Observation, Redact, Seq,
    },
    mask::Masker,
};

/// Receives each event before any front end can see it. The store's may change the id.
pub type Sink = Box<dyn FnMut(&mut Investigation, &Event) + Send>;

/// A shared handle on one investigation's record.
#[derive(Clone)]
pub struct Journal(Arc<Shared>);

struct Shared {
    masker: Masker,
    record: Mutex<Record>,
    changed: watch::Sender<()>,
    draft: watch::Sender<String>,
}

struct Record {
    /// Copied only if it is written to while a snapshot is held.
    investigation: Arc<Investigation>,
    sinks: Vec<Sink>,
}

impl Record {
    fn append(&mut self, kind: EventKind) -> Seq {
        let seq = Seq(self.investigation.events.len() as u32);
        let event = Event { seq, at: Utc::now(), kind };
        let investigation = Arc::make_mut(&mut self.investigation);
        investigation.apply(event.clone());
        for sink in &mut self.sinks {
            sink(investigation, &event);
        }
        seq
    }
}

impl Journal {
    pub fn new(masker: Masker, investigation: Investigation) -> Self {
        Self(Arc::new(Shared {
            masker,
            record: Mutex::new(Record { investigation: investigation.into(), sinks: Vec::new() }),
            changed: watch::Sender::new(()),
            draft: watch::Sender::new(String::new()),
        }))
    }

    pub fn add_sink(&self, sink: Sink) {
        self.record().sinks.push(sink);
    }

    pub fn masker(&self) -> &Masker {
        &self.0.masker
    }

    pub fn emit(&self, mut kind: EventKind) -> Seq {
        kind.redact(self.masker());
        let seq = self.record().append(kind);
        self.0.changed.send_replace(());
        seq
    }

    pub fn add_evidence(&self, observation: Masked<Observation>, digest: String) -> Arc<Evidence> {
        let mut record = self.record();
        let id = EvidenceId(record.investigation.evidence.len() as u32 + 1);
        let evidence = Arc::new(Evidence::new(id, observation, digest));
        record.append(EventKind::Gathered(Arc::clone(&evidence)));
        drop(record);
        self.0.changed.send_replace(());
        evidence
    }

    /// Puts work on the timeline. Dropping the guard ends it as cancelled.
    pub fn begin(&self, activity: Activity) -> Begun {
        Begun { journal: self.clone(), seq: self.emit(EventKind::Began(activity)), result: None }
    }

    /// Reads the state under a lock: `read` must not call the journal.
    pub fn read<T>(&self, read: impl FnOnce(&Investigation) -> T) -> T {
        read(&self.record().investigation)
    }

    /// The state as it is now, for slow work. Drop it before emitting, or the record is copied.
    pub fn snapshot(&self) -> Arc<Investigation> {
        Arc::clone(&self.record().investigation)
    }

    /// Shows the answer so far. Drafts are not stored.
    pub fn draft(&self, text: &str) {
        self.0.draft.send_replace(text.to_owned());
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.changed.subscribe()
    }

    /// Unmasked: whoever shows a draft masks it first.
    pub fn drafts(&self) -> watch::Receiver<String> {
        self.0.draft.subscribe()
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.0.record.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Work in progress on the timeline.
pub struct Begun {
    journal: Journal,
    seq: Seq,
    result: Option<ActivityResult>,
}

impl Begun {
    pub fn end(mut self, result: ActivityResult) {
        self.result = Some(result);
    }
}

impl Drop for Begun {
    fn drop(&mut self) {
        let result = self.result.take().unwrap_or_else(|| ActivityResult::failed("cancelled"));
        self.journal.emit(EventKind::Ended { began: self.seq, result });
    }
}
