//! What a front end tells the engine, and what it hears back.

use super::{
    Alert, Component, Confirmation, Event, EvidenceId, Fault, IncidentState, InvestigationId,
    ProposalId, Query, SourceName, Status,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Command {
    /// The first question or a follow-up. An empty one asks for the cause.
    Ask {
        question: String,
        page: Option<Alert>,
    },
    Interrupt,
    /// The user's own query, on one source or on all that can answer it.
    Run {
        query: Query,
        source: Option<SourceName>,
    },
    /// Runs this evidence's query again, over the current window.
    Rerun(EvidenceId),
    /// Runs the queries that failed while this source was down.
    RunMissed(SourceName),
    /// Answered by [`Update::Pages`].
    ListPages,
    Watch(bool),
    Note(String),
    Dismiss(String),
    Mark(IncidentState),
    /// Marks the incident resolved, and remembers its cause and fix.
    Resolve(Confirmation),
    /// Approves the proposal exactly as its event shows it, and runs it.
    Approve(ProposalId),
    Reject(ProposalId),
    /// Runs the check of a proposal that has run, and records the result.
    Verify(ProposalId),
    /// Revokes every grant, in every process.
    Revoke,
    /// `None` lifts the fault.
    Inject {
        target: Component,
        fault: Option<Fault>,
    },
    /// Lifts every injected fault.
    Restore,
}

#[derive(Debug, Clone)]
#[expect(clippy::large_enum_variant, reason = "most updates are the large variant")]
pub enum Update {
    Event(Event),
    /// The whole of the answer being streamed; empty when there is none.
    Draft(String),
    /// Every source, then every provider, whenever any of it changes.
    Health(Vec<Status>),
    /// Current alerts for the start screen, and why some may be missing.
    Pages {
        alerts: Vec<Alert>,
        problems: Vec<String>,
    },
    Watching(bool),
    /// The work that a question or a decision set off has ended, and all its events have been sent.
    Finished,
    /// Something that the user should know, which is no part of the record.
    Notice(String),
    /// A command could not be carried out, for this reason.
    Refused(String),
    /// It is saved under this id, which is not the one in its first event: it came from a hand-off
    /// file, or another process has written to the original.
    Moved(InvestigationId),
    /// Why nothing is being saved; `None` once saving works again.
    Unsaved(Option<String>),
}
