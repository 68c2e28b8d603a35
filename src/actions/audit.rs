//! A keyed hash chain of every verdict, decision, revocation and execution.

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result};
use chrono::Utc;
use serde::{Deserialize, Serialize};

use super::files::{Files, Lock};
use crate::{
    domain::{Timestamp, clip},
    mask::Key,
    store::{AuditRow, Store},
};

/// Nothing erases the log, and whoever asks the gate chooses these texts.
const ACTOR_CHARS: usize = 200;
const DETAIL_CHARS: usize = 16 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    Verdict,
    Decision,
    Revocation,
    Execution,
    /// The head file was gone or forged, so entries before this one may have been cut off.
    HeadLost,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    pub kind: EntryKind,
    pub actor: String,
    pub detail: String,
}

/// An entry's number and its HMAC; 0 and nothing for an empty log.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Link {
    seq: i64,
    mac: String,
}

#[derive(Clone)]
pub struct Audit {
    store: Store,
    key: Key,
}

impl Audit {
    pub fn open(store: &Store) -> Result<Self> {
        Ok(Self { store: store.clone(), key: store.key("audit")? })
    }

    pub(super) fn append(
        &self,
        _: &Lock,
        kind: EntryKind,
        actor: &str,
        detail: &str,
    ) -> Result<()> {
        let tail =
            self.store.last_audit_rows(1)?.pop().map(|row| Link { seq: row.seq, mac: row.mac });
        let last = match (self.head(), tail) {
            // A crash between the two writes leaves the log ahead of its head.
            (Some(head), Some(tail)) if tail.seq > head.seq => tail,
            // Going on from the head leaves any cut visible for good.
            (Some(head), _) => head,
            (None, None) if !self.head_file().exists() => self.write_head(Link::default())?,
            (None, tail) => self.link(
                &tail.unwrap_or_default(),
                EntryKind::HeadLost,
                "sentinel",
                "the head file was missing or forged",
            )?,
        };
        self.link(&last, kind, actor, detail).map(drop)
    }

    fn link(&self, last: &Link, kind: EntryKind, actor: &str, detail: &str) -> Result<Link> {
        let body = serde_json::to_string(&Entry {
            at: Utc::now(),
            kind,
            actor: clip(actor, ACTOR_CHARS).into_owned(),
            detail: clip(detail, DETAIL_CHARS).into_owned(),
        })?;
        let seq = last.seq.checked_add(1).context("the audit log is damaged")?;
        let mac = self.mac(&last.mac, seq, &body);
        self.store
            .add_audit_row(&AuditRow { seq, body, mac: mac.clone() })
            .context("cannot write the audit log")?;
        self.write_head(Link { seq, mac })
    }

    /// The last `limit` entries, by number. One that cannot be read is `None`.
    pub fn entries(&self, limit: u32) -> Result<Vec<(i64, Option<Entry>)>> {
        let rows = self.store.last_audit_rows(limit)?.into_iter().rev();
        Ok(rows.map(|row| (row.seq, serde_json::from_str(&row.body).ok())).collect())
    }

    /// The number of entries, and what is wrong with them.
    pub fn verify(&self) -> Result<(usize, Vec<String>)> {
        let _lock = Files(self.store.folder().to_owned()).lock()?;
        let head = self.head();
        let (mut count, mut faults, mut last) = (0, Vec::new(), Link::default());
        self.store.each_audit_row(|row| {
            let AuditRow { seq, body, mac } = row;
            if seq != last.seq.saturating_add(1) {
                faults.push(format!("entries are missing between {} and {seq}", last.seq));
            } else if mac != self.mac(&last.mac, seq, &body) {
                faults.push(format!("entry {seq} was edited or moved, or the entry before it was"));
            } else if head.as_ref().is_some_and(|head| head.seq == seq && head.mac != mac) {
                faults.push(format!("entry {seq} is not the one that the head names"));
            } else if serde_json::from_str::<Entry>(&body)
                .is_ok_and(|entry| entry.kind == EntryKind::HeadLost)
            {
                faults.push(format!(
                    "the head was lost before entry {seq}, so entries may have been cut off there"
                ));
            }
            (count, last) = (count + 1, Link { seq, mac });
            Ok(())
        })?;
        match head {
            Some(head) if head.seq > last.seq => faults.push(format!(
                "the log is cut off: it ends at entry {}, and its head is at {}",
                last.seq, head.seq
            )),
            None if count > 0 || self.head_file().exists() => {
                faults.push(format!("{} is missing or forged", self.head_file().display()))
            }
            _ => {}
        }
        Ok((count, faults))
    }

    fn mac(&self, previous: &str, seq: i64, body: &str) -> String {
        self.key.sign(&["entry", previous, &seq.to_string(), body])
    }

    fn head_file(&self) -> PathBuf {
        self.store.folder().join("audit.head")
    }

    /// The head is signed too: a row's HMAC is in the database for anyone to copy.
    fn sign_head(&self, head: &Link) -> String {
        self.key.sign(&["head", &head.seq.to_string(), &head.mac])
    }

    fn head(&self) -> Option<Link> {
        let text = crate::config::read_text(&self.head_file(), 1024).ok()?;
        let (head, signature): (Link, String) = serde_json::from_str(&text).ok()?;
        (signature == self.sign_head(&head)).then_some(head)
    }

    fn write_head(&self, head: Link) -> Result<Link> {
        let write = || -> Result<()> {
            let mut fresh = tempfile::NamedTempFile::new_in(self.store.folder())?;
            fresh.write_all(&serde_json::to_vec(&(&head, self.sign_head(&head)))?)?;
            fresh.as_file().sync_all()?;
            fresh.persist(self.head_file())?;
            Ok(())
        };
        write().context("cannot write the audit log's head")?;
        Ok(head)
    }
}
