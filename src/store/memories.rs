//! Past incidents, with a signature and a text index for each.

use anyhow::Result;
use chrono::Utc;
use rusqlite::{OptionalExtension, TransactionBehavior, params};

use super::Store;
use crate::domain::{FaultType, InvestigationId, PastIncident, Timestamp};

/// A row's number, good for the length of one recall.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MemoryKey(i64);

impl Store {
    /// Replaces any memory with the same id.
    pub fn remember(&self, incident: &PastIncident, signature: &[u8], text: &str) -> Result<()> {
        let mut connection = self.connection();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let (id, body) = (incident.id.as_str(), serde_json::to_string(incident)?);
        let now = Utc::now().timestamp_millis();
        // Erasing text from the index is slow, and most of a folder imported again is as it was.
        let unchanged = "UPDATE memories SET stored = ? WHERE id = ? AND body = ?
            AND ? = (SELECT signature FROM memory_signatures WHERE key = memories.key)
            AND ? = (SELECT text FROM memory_text WHERE rowid = memories.key)";
        if transaction.execute(unchanged, params![now, id, body, signature, text])? == 1 {
            return Ok(transaction.commit()?);
        }
        transaction.execute("DELETE FROM memories WHERE id = ?", [id])?;
        let values = params![id, now, body];
        transaction.execute("INSERT INTO memories (id, stored, body) VALUES (?, ?, ?)", values)?;
        let key = transaction.last_insert_rowid();
        transaction
            .execute("INSERT INTO memory_signatures VALUES (?, ?)", params![key, signature])?;
        transaction
            .execute("INSERT INTO memory_text (rowid, text) VALUES (?, ?)", params![key, text])?;
        Ok(transaction.commit()?)
    }

    pub fn each_signature(&self, mut visit: impl FnMut(MemoryKey, &[u8])) -> Result<()> {
        let connection = self.connection();
        let mut select =
            connection.prepare_cached("SELECT key, signature FROM memory_signatures")?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            visit(MemoryKey(row.get(0)?), row.get_ref(1)?.as_blob()?);
        }
        Ok(())
    }

    /// The memories that hold any of these phrases, each with its BM25 score, the best first.
    pub fn search_memories(&self, phrases: &[String], limit: u32) -> Result<Vec<(MemoryKey, f64)>> {
        if phrases.is_empty() {
            return Ok(Vec::new());
        }
        let quoted: Vec<_> =
            phrases.iter().map(|phrase| format!("\"{}\"", phrase.replace('"', "\"\""))).collect();
        let connection = self.connection();
        let mut select = connection
            .prepare_cached("SELECT rowid, -rank FROM memory_text(?) ORDER BY rank LIMIT ?")?;
        let rows = select.query_map(params![quoted.join(" OR "), limit], |row| {
            Ok((MemoryKey(row.get(0)?), row.get(1)?))
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    pub fn memory(&self, key: MemoryKey) -> Result<PastIncident> {
        let connection = self.connection();
        let mut select = connection.prepare_cached("SELECT body FROM memories WHERE key = ?")?;
        Ok(serde_json::from_str(&select.query_row([key.0], |row| row.get::<_, String>(0))?)?)
    }

    /// Returns `unknown` for a memory that was stored without a fault type.
    pub fn get_memory_fault_type(&self, key: MemoryKey) -> Result<FaultType> {
        let connection = self.connection();
        let mut select = connection
            .prepare_cached("SELECT body ->> 'fault_type' FROM memories WHERE key = ?")?;
        let name: Option<String> = select.query_row([key.0], |row| row.get(0))?;
        Ok(name.map(FaultType::from).unwrap_or_default())
    }

    pub fn find_memory(&self, id: &InvestigationId) -> Result<Option<PastIncident>> {
        let select = "SELECT body FROM memories WHERE id = ?";
        let body: Option<String> =
            self.connection().query_row(select, [id.as_str()], |row| row.get(0)).optional()?;
        Ok(body.map(|body| serde_json::from_str(&body)).transpose()?)
    }

    pub fn count_memories(&self) -> Result<u32> {
        Ok(self.connection().query_row("SELECT count(*) FROM memories", [], |row| row.get(0))?)
    }

    /// The latest first.
    pub fn memories(&self, limit: u32) -> Result<Vec<PastIncident>> {
        let connection = self.connection();
        let mut select =
            connection.prepare("SELECT body FROM memories ORDER BY key DESC LIMIT ?")?;
        select
            .query_map([limit], |row| row.get::<_, String>(0))?
            .map(|body| Ok(serde_json::from_str(&body?)?))
            .collect()
    }

    /// Erases an incident's memory and its investigation. Returns whether there was either.
    pub fn forget(&self, id: &InvestigationId) -> Result<bool> {
        self.erase(
            ["DELETE FROM memories WHERE id = ?", "DELETE FROM investigations WHERE id = ?"],
            &id.as_str(),
        )
    }

    /// Erases every memory and investigation last written before `cutoff`.
    pub fn forget_before(&self, cutoff: Timestamp) -> Result<bool> {
        let deletions = [
            "DELETE FROM memories WHERE stored < ?",
            "DELETE FROM investigations WHERE updated < ?",
        ];
        self.erase(deletions, &cutoff.timestamp_millis())
    }

    fn erase(&self, deletions: [&str; 2], value: &dyn rusqlite::ToSql) -> Result<bool> {
        let connection = self.connection();
        let mut erased = 0;
        for deletion in deletions {
            erased += connection.execute(deletion, [value])?;
        }
        if erased > 0 {
            // The write-ahead log still holds the old pages.
            connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        }
        Ok(erased > 0)
    }
}
