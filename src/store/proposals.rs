//! Proposals that can run, and the count of runs that rate limits go by.

use anyhow::{Context, Result};
use rusqlite::{Params, params};

use super::Store;
use crate::domain::{InvestigationId, ProposalId, Timestamp};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProposalState {
    Draft,
    Rejected,
    Approved,
    Running,
    Succeeded,
    Failed,
}

impl ProposalState {
    pub fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// A decision as it is stored, and signed.
#[derive(Debug, Clone, PartialEq)]
pub struct DecisionRow {
    pub by: String,
    pub at: i64,
    pub signature: String,
}

/// Nothing in a row is trusted until its seal has been checked.
#[derive(Debug, Clone, PartialEq)]
pub struct ProposalRow {
    pub investigation: InvestigationId,
    pub body: String,
    pub seal: String,
    pub state: String,
    pub decision: Option<DecisionRow>,
}

impl ProposalRow {
    pub fn is_in(&self, state: ProposalState) -> bool {
        self.state == state.word()
    }
}

impl Store {
    pub fn add_draft(
        &self,
        id: &ProposalId,
        investigation: &InvestigationId,
        body: &str,
        seal: &str,
    ) -> Result<()> {
        let insert = "INSERT INTO proposals (id, investigation, body, seal) VALUES (?, ?, ?, ?)";
        self.connection().execute(insert, [id.as_str(), investigation.as_str(), body, seal])?;
        Ok(())
    }

    pub fn proposal(&self, id: &ProposalId) -> Result<ProposalRow> {
        self.find_proposal(id)?.with_context(|| {
            format!("there is no proposal `{id}` to run; `sentinel proposals` lists them")
        })
    }

    pub fn find_proposal(&self, id: &ProposalId) -> Result<Option<ProposalRow>> {
        Ok(self.select_proposals("id = ?", [id.as_str()])?.pop().map(|(_, row)| row))
    }

    pub fn list_drafts(&self) -> Result<Vec<(ProposalId, ProposalRow)>> {
        self.select_proposals("state = 'draft'", [])
    }

    pub fn list_decided_since(&self, since: Timestamp) -> Result<Vec<(ProposalId, ProposalRow)>> {
        self.select_proposals("decided_at > ?", [since.timestamp_millis()])
    }

    /// Returns the newest 1,000 rows that satisfy `condition`, the newest first.
    fn select_proposals(
        &self,
        condition: &'static str,
        values: impl Params,
    ) -> Result<Vec<(ProposalId, ProposalRow)>> {
        let connection = self.connection();
        let mut select = connection.prepare_cached(&format!(
            "SELECT id, investigation, body, seal, state, decided_by, decided_at, signature
             FROM proposals WHERE {condition} ORDER BY rowid DESC LIMIT 1000"
        ))?;
        let rows = select.query_map(values, |row| {
            let decision = match (row.get(5)?, row.get(6)?, row.get(7)?) {
                (Some(by), Some(at), Some(signature)) => Some(DecisionRow { by, at, signature }),
                _ => None,
            };
            let proposal = ProposalRow {
                investigation: row.get::<_, String>(1)?.into(),
                body: row.get(2)?,
                seal: row.get(3)?,
                state: row.get(4)?,
                decision,
            };
            Ok((row.get::<_, String>(0)?.into(), proposal))
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Returns false if it was no longer a draft.
    pub fn decide(
        &self,
        id: &ProposalId,
        state: ProposalState,
        decision: &DecisionRow,
    ) -> Result<bool> {
        let update = "UPDATE proposals SET state = ?, decided_by = ?, decided_at = ?, signature = ? WHERE id = ? AND state = 'draft'";
        let values =
            params![state.word(), decision.by, decision.at, decision.signature, id.as_str()];
        Ok(self.connection().execute(update, values)? == 1)
    }

    /// Returns false if it was not in the state `from`.
    pub fn advance(&self, id: &ProposalId, from: ProposalState, to: ProposalState) -> Result<bool> {
        let update = "UPDATE proposals SET state = ? WHERE id = ? AND state = ?";
        Ok(self.connection().execute(update, [&to.word(), id.as_str(), &from.word()])? == 1)
    }

    pub fn uses_since(&self, action: &str, since: Timestamp) -> Result<u32> {
        let connection = self.connection();
        let mut count = connection
            .prepare_cached("SELECT count(*) FROM action_uses WHERE action = ? AND at > ?")?;
        Ok(count.query_row(params![action, since.timestamp_millis()], |row| row.get(0))?)
    }

    pub fn add_use(&self, action: &str, at: Timestamp) -> Result<()> {
        self.connection().execute(
            "INSERT INTO action_uses VALUES (?, ?)",
            params![action, at.timestamp_millis()],
        )?;
        Ok(())
    }
}
