//! Investigations, stored as their events.

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use rusqlite::{OptionalExtension, TransactionBehavior, params};
use serde::{Deserialize, Serialize};

use super::Store;
use crate::domain::{
    EVENT_VERSION, Event, EventKind, IncidentState, Investigation, InvestigationId, Origin,
    Timestamp, Verdict, clip,
};

/// One line of the history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub id: InvestigationId,
    pub started: Timestamp,
    pub title: String,
    pub origin: Origin,
    pub state: IncidentState,
    /// None until there is a report.
    pub verdict: Option<Verdict>,
    pub suspect: Option<String>,
    /// The cause that the engineer resolved it with.
    pub confirmed: Option<String>,
}

impl Summary {
    fn of(id: &InvestigationId, started: Timestamp, investigation: &Investigation) -> Self {
        let conclusion = investigation.report().and_then(|_| investigation.conclusion());
        Self {
            id: id.clone(),
            started,
            title: investigation.title.clone(),
            origin: investigation.origin.clone(),
            state: investigation.state,
            verdict: conclusion.as_ref().map(|standing| standing.verdict),
            suspect: conclusion.and_then(|standing| Some(standing.suspects.first()?.name.clone())),
            confirmed: investigation.confirmed.as_ref().map(|it| it.cause.clone()),
        }
    }

    pub fn outcome(&self) -> String {
        if let Some(cause) = &self.confirmed {
            return format!("confirmed: {}", clip(&cause.replace('\n', " "), 40));
        }
        match (self.verdict, &self.suspect) {
            (Some(Verdict::CauseFound), Some(suspect)) => format!("cause: {suspect}"),
            (Some(verdict), _) => verdict.to_string(),
            (None, _) => "no report".to_owned(),
        }
    }
}

/// Sorts by time, and is short enough to type: `0102-0314-7f3a9c`.
pub fn new_investigation_id() -> InvestigationId {
    format!("{}-{:06x}", Utc::now().format("%m%d-%H%M"), fastrand::u32(..1 << 24)).into()
}

impl Store {
    /// Stores the events from `from` on, under `id`. Returns false, and stores nothing, if another
    /// process has written to this investigation since.
    pub fn append(
        &self,
        id: &InvestigationId,
        investigation: &Investigation,
        from: usize,
    ) -> Result<bool> {
        let Some(first) = investigation.events.first() else { return Ok(true) };
        let mut connection = self.connection();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let stored: u32 = transaction
            .prepare_cached("SELECT coalesce(max(seq) + 1, 0) FROM events WHERE investigation = ?")?
            .query_row([id.as_str()], |row| row.get(0))?;
        if stored as usize != from {
            return Ok(false);
        }
        let now = Utc::now().timestamp_millis();
        // Most events are a sweep's queries, and summing up may read the whole record.
        let is_routine = |event: &Event| {
            matches!(
                event.kind,
                EventKind::Began(_) | EventKind::Ended { .. } | EventKind::Gathered(_)
            )
        };
        if from > 0 && investigation.events[from..].iter().all(is_routine) {
            let update = "UPDATE investigations SET updated = ? WHERE id = ?";
            transaction.prepare_cached(update)?.execute(params![now, id.as_str()])?;
        } else {
            let upsert = "INSERT INTO investigations VALUES (?1, ?2, ?3, ?4)
                ON CONFLICT DO UPDATE SET updated = ?3, summary = ?4";
            let summary = serde_json::to_string(&Summary::of(id, first.at, investigation))?;
            let values = params![id.as_str(), first.at.timestamp_millis(), now, summary];
            transaction.prepare_cached(upsert)?.execute(values)?;
        }
        for event in &investigation.events[from..] {
            transaction.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?)")?.execute(
                params![id.as_str(), event.seq.0, EVENT_VERSION, serde_json::to_string(event)?],
            )?;
        }
        transaction.commit()?;
        Ok(true)
    }

    /// The most recently active first.
    pub fn history(&self, limit: u32) -> Result<Vec<Summary>> {
        let connection = self.connection();
        let mut rows = connection.prepare(
            "SELECT summary FROM investigations ORDER BY updated DESC, rowid DESC LIMIT ?",
        )?;
        rows.query_map([limit], |row| row.get::<_, String>(0))?
            .map(|row| Ok(serde_json::from_str(&row?)?))
            .collect()
    }

    pub fn count_investigations(&self) -> Result<u32> {
        let select = "SELECT count(*) FROM investigations";
        Ok(self.connection().query_row(select, [], |row| row.get(0))?)
    }

    pub fn summary(&self, id: &InvestigationId) -> Result<Summary> {
        let select = "SELECT summary FROM investigations WHERE id = ?";
        let row: Option<String> =
            self.connection().query_row(select, [id.as_str()], |row| row.get(0)).optional()?;
        Ok(serde_json::from_str(
            &row.with_context(|| format!("no investigation has the id `{id}`"))?,
        )?)
    }

    /// The one investigation whose id contains `typed`, or else the latest.
    pub fn find(&self, typed: Option<&str>) -> Result<InvestigationId> {
        let Some(typed) = typed else {
            let latest = self.history(1)?.pop();
            return latest
                .map(|summary| summary.id)
                .context("there is no investigation yet; run `sentinel ask` or `sentinel demo`");
        };
        let connection = self.connection();
        let mut rows =
            connection.prepare("SELECT id FROM investigations WHERE instr(id, ?) > 0 LIMIT 2")?;
        let found: Vec<String> =
            rows.query_map([typed], |row| row.get(0))?.collect::<Result<_, _>>()?;
        match found.as_slice() {
            [id] => Ok(id.as_str().into()),
            [] => bail!("no investigation has the id `{typed}`; `sentinel history` lists them"),
            _ => bail!("several investigations match `{typed}`; give more of the id"),
        }
    }

    pub fn load(&self, id: &InvestigationId) -> Result<Investigation> {
        let connection = self.connection();
        let mut rows = connection
            .prepare("SELECT version, body FROM events WHERE investigation = ? ORDER BY seq")?;
        let mut investigation = Investigation::default();
        for row in rows
            .query_map([id.as_str()], |row| Ok((row.get::<_, u32>(0)?, row.get::<_, String>(1)?)))?
        {
            let (version, body) = row?;
            ensure!(
                version <= EVENT_VERSION,
                "a newer sentinel wrote investigation {id}; upgrade sentinel"
            );
            let event: Event = serde_json::from_str(&body)
                .with_context(|| format!("investigation {id} is damaged"))?;
            investigation.apply(event);
        }
        ensure!(!investigation.events.is_empty(), "no investigation has the id `{id}`");
        // A copy keeps its original's first event.
        investigation.id = Some(id.clone());
        Ok(investigation)
    }
}
