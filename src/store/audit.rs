//! The rows of the audit log. `actions::audit` chains and checks them.

use anyhow::Result;
use rusqlite::{Row, params};

use super::Store;

#[derive(Debug, Clone, PartialEq)]
pub struct AuditRow {
    pub seq: i64,
    pub body: String,
    pub mac: String,
}

fn read(row: &Row) -> rusqlite::Result<AuditRow> {
    Ok(AuditRow { seq: row.get(0)?, body: row.get(1)?, mac: row.get(2)? })
}

impl Store {
    /// It reaches the disk before this returns: the head file must never be ahead of it.
    pub fn add_audit_row(&self, row: &AuditRow) -> Result<()> {
        let connection = self.connection();
        connection.pragma_update(None, "synchronous", "FULL")?;
        let added = connection
            .execute("INSERT INTO audit VALUES (?, ?, ?)", params![row.seq, row.body, row.mac]);
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        Ok(added.map(drop)?)
    }

    /// The newest first.
    pub fn last_audit_rows(&self, limit: u32) -> Result<Vec<AuditRow>> {
        let connection = self.connection();
        let mut rows = connection.prepare("SELECT * FROM audit ORDER BY seq DESC LIMIT ?")?;
        Ok(rows.query_map([limit], read)?.collect::<Result<_, _>>()?)
    }

    /// Shows `visit` each row, the oldest first.
    pub fn each_audit_row(&self, mut visit: impl FnMut(AuditRow) -> Result<()>) -> Result<()> {
        let connection = self.connection();
        let mut rows = connection.prepare("SELECT * FROM audit ORDER BY seq")?;
        rows.query_map([], read)?.try_for_each(|row| visit(row?))
    }
}
