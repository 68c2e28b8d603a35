//! Closes proposals that must no longer run, and reconciles an investigation's events with what
//! other processes did to its proposals.

use anyhow::{Context, Result};
use chrono::Utc;
use serde::{Deserialize, Serialize};

use super::{
    Gate,
    action::Plan,
    files::{Files, Lock},
};
use crate::{
    domain::{
        Decider, Event, EventKind, IncidentState, Investigation, InvestigationId, Progress,
        Proposal, ProposalId, Seq, Timestamp, clock,
    },
    store::{ProposalRow, ProposalState, Store},
};

/// Why a proposal ended without a decision. It is stored as a rejection, in place of the decider.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Closure {
    Expired(Timestamp),
    IncidentResolved,
    TargetDismissed,
    Superseded(ProposalId),
}

impl std::fmt::Display for Closure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Expired(time) => write!(f, "it expired at {}", time.format("%Y-%m-%d %H:%M UTC")),
            Self::IncidentResolved => f.write_str("its incident was resolved"),
            Self::TargetDismissed => f.write_str("its target was dismissed as a suspect"),
            Self::Superseded(id) => {
                write!(f, "it was superseded by {id}, which has the same command")
            }
        }
    }
}

/// Returns why the proposal is closed. A draft's expiry needs no write to take effect.
pub fn find_closure(store: &Store, row: &ProposalRow) -> Result<Option<Closure>> {
    if let Some(decision) = &row.decision {
        return Ok(serde_json::from_str(&decision.by).ok());
    }
    if store.summary(&row.investigation)?.state == IncidentState::Resolved {
        return Ok(Some(Closure::IncidentResolved));
    }
    let proposal: Proposal = serde_json::from_str(&row.body)?;
    let expires_at = match proposal.expires_at {
        Some(expires_at) => expires_at,
        None => {
            let investigation = store.load(&row.investigation)?;
            investigation.proposal(&proposal.id).context("the proposal has no event")?.expires_at
        }
    };
    Ok((expires_at <= Utc::now()).then_some(Closure::Expired(expires_at)))
}

/// Returns the final steps that the store has for the investigation's undecided proposals.
pub fn list_missed_events(store: &Store, investigation: &Investigation) -> Result<Vec<EventKind>> {
    let mut events = Vec::new();
    for record in investigation.proposals.iter().filter(|record| record.is_undecided()) {
        let id = &record.proposal.id;
        let Some(row) = store.find_proposal(id)? else { continue };
        let decided_at =
            row.decision.as_ref().and_then(|one| Timestamp::from_timestamp_millis(one.at));
        let when = decided_at.unwrap_or_else(Utc::now);
        let steps = list_final_steps(store, id, &row)?.into_iter();
        events.extend(steps.map(|progress| EventKind::Progressed {
            proposal: id.clone(),
            progress,
            when,
        }));
    }
    Ok(events)
}

fn list_final_steps(store: &Store, id: &ProposalId, row: &ProposalRow) -> Result<Vec<Progress>> {
    if let Some(closure) = find_closure(store, row)? {
        return Ok(vec![Progress::Stopped { reason: closure.to_string() }]);
    }
    let Some(decider) = get_decider(row) else { return Ok(Vec::new()) };
    let has_run = Files(store.folder().to_owned()).has_run(id);
    let succeeded = row.is_in(ProposalState::Succeeded);
    Ok(if row.is_in(ProposalState::Rejected) {
        vec![Progress::Rejected(decider)]
    } else if succeeded || row.is_in(ProposalState::Failed) && has_run {
        vec![Progress::Approved(decider), Progress::Ran { succeeded, output: String::new() }]
    } else {
        Vec::new()
    })
}

fn get_decider(row: &ProposalRow) -> Option<Decider> {
    serde_json::from_str(&row.decision.as_ref()?.by).ok()
}

/// Loads an investigation for display, with the current state of its proposals. Writes nothing.
pub fn load_reconciled(store: &Store, id: &InvestigationId) -> Result<Investigation> {
    let mut investigation = store.load(id)?;
    for kind in list_missed_events(store, &investigation)? {
        let seq = Seq(u32::try_from(investigation.events.len())?);
        investigation.apply(Event { seq, at: Utc::now(), kind });
    }
    Ok(investigation)
}

impl Gate {
    /// Closes each of these proposals that is still a draft, or else the draft that superseded it.
    pub async fn close_proposals(&self, ids: Vec<ProposalId>, closure: Closure) -> Result<()> {
        self.blocking(move |gate| {
            let lock = gate.files.lock()?;
            let (mut queue, mut visited) = (ids, std::collections::BTreeSet::new());
            while let Some(id) = queue.pop() {
                let Some(row) = gate.store.find_proposal(&id)? else { continue };
                if row.is_in(ProposalState::Draft) {
                    gate.record_closure(&lock, &id, &row, &closure)?;
                } else if let Some(Closure::Superseded(next)) = find_closure(&gate.store, &row)?
                    && visited.insert(id)
                {
                    queue.push(next);
                }
            }
            Ok(())
        })
        .await
    }

    /// Closes the other open drafts that have the effect of `plan` and satisfy `is_replaced`.
    pub(super) fn supersede_duplicates(
        &self,
        lock: &Lock,
        newer_id: &ProposalId,
        plan: &Plan,
        is_replaced: impl Fn(&Proposal) -> bool,
    ) -> Result<()> {
        for (id, row) in self.store.list_drafts()? {
            let is_duplicate = self.unseal(&row).is_ok_and(|(proposal, other)| {
                id != *newer_id && other.effect == plan.effect && is_replaced(&proposal)
            });
            if is_duplicate {
                let closure = find_closure(&self.store, &row)?;
                let closure = closure.unwrap_or_else(|| Closure::Superseded(newer_id.clone()));
                self.record_closure(lock, &id, &row, &closure)?;
            }
        }
        Ok(())
    }

    /// Describes a proposal with the effect of `plan` that, after `since`, a person rejected or
    /// that ran with no recovery seen. Repeating it is then a decision for a person.
    pub(super) fn find_repeat(&self, plan: &Plan, since: Timestamp) -> Result<Option<String>> {
        for (id, row) in self.store.list_decided_since(since)? {
            let decided_at =
                row.decision.as_ref().and_then(|one| Timestamp::from_timestamp_millis(one.at));
            let Some((decider, time)) = get_decider(&row).zip(decided_at.map(clock)) else {
                continue;
            };
            if !self.unseal(&row).is_ok_and(|(_, other)| other.effect == plan.effect)
                || self.store.summary(&row.investigation)?.state == IncidentState::Resolved
            {
                continue;
            }
            if row.is_in(ProposalState::Rejected) {
                return Ok(Some(format!("{decider} rejected the same command at {time} ({id})")));
            }
            if self.files.has_run(&id)
                && !self
                    .store
                    .load(&row.investigation)?
                    .proposal(&id)
                    .is_some_and(|one| one.has_recovered())
            {
                return Ok(Some(format!(
                    "the same command ran at {time} ({id}), and no recovery was seen"
                )));
            }
        }
        Ok(None)
    }
}
