//! Commands in, events out. One engine works on one investigation; no front end holds any of
//! its logic.

mod ending;
mod feed;
mod inquiry;
mod jobs;
pub mod otlp;
mod proposals;
mod recovery;
mod setup;
mod tools;
mod worker;
mod workspace;

use anyhow::{Context, Result, bail, ensure};
use tokio::{sync::mpsc, task::JoinHandle};
use tokio_util::task::AbortOnDropHandle;

pub use ending::Ending;
pub use proposals::Submission;
pub use setup::Setup;
pub use workspace::Workspace;

use crate::{
    domain::{Alert, Command, Investigation, InvestigationId, Update},
    engine::otlp::Exporter,
    journal::Journal,
};
use futures::future::OptionFuture;

const QUEUE: usize = 256;

/// A running engine. Dropping it stops the engine.
pub struct Engine {
    pub commands: mpsc::Sender<Command>,
    /// Begins with every event that the investigation already has.
    pub updates: mpsc::Receiver<Update>,
    journal: Journal,
    worker: JoinHandle<()>,
}

impl Engine {
    /// Opens the store and checks the configuration, but waits on no source or provider.
    pub fn start(setup: &Setup) -> Result<Self> {
        Self::run(setup, Investigation::default())
    }

    /// Carries on with a stored investigation, on the sources that it used.
    pub fn resume(setup: &Setup, id: &InvestigationId) -> Result<Self> {
        let investigation = setup.open_store()?.load(id)?;
        let setup =
            &Setup { at: setup.at.or_else(|| investigation.pinned_time()), ..setup.clone() };
        Self::run(
            &Setup { origin: investigation.origin.clone(), paced: false, ..setup.clone() },
            investigation,
        )
    }

    fn run(setup: &Setup, investigation: Investigation) -> Result<Self> {
        let (workspace, notices) = Workspace::open(setup, investigation)?;
        workspace.reconcile_proposals();
        let (commands, inbox) = mpsc::channel(QUEUE);
        let (outbox, updates) = mpsc::channel(QUEUE);
        let (journal, board) = (workspace.journal().clone(), workspace.collector().board().clone());
        let exporter =
            setup.config.otlp.as_ref().map(|otlp| Exporter::start(otlp, &journal)).transpose()?;
        let worker = tokio::spawn(async move {
            let _feed = AbortOnDropHandle::new(tokio::spawn(feed::run(board, notices, outbox)));
            worker::run(workspace, inbox).await;
            OptionFuture::from(exporter.map(Exporter::finish)).await;
        });
        Ok(Self { commands, updates, journal, worker })
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// Sends a command that ends in [`Update::Finished`], and shows `observe` each update until
    /// then. A refusal is an error.
    pub async fn complete(
        &mut self,
        command: Command,
        mut observe: impl FnMut(&Update),
    ) -> Result<Investigation> {
        self.commands.send(command).await?;
        loop {
            match self.updates.recv().await.context("the engine stopped")? {
                Update::Refused(reason) => bail!(reason),
                Update::Finished => return Ok(self.journal.read(Clone::clone)),
                update => observe(&update),
            }
        }
    }

    /// Asks one question, and returns once it has a report and any proposal has been dealt with.
    pub async fn ask(
        &mut self,
        question: String,
        page: Option<Alert>,
        mut observe: impl FnMut(&Update),
    ) -> Result<Investigation> {
        let outcome = self.complete(Command::Ask { question, page }, &mut observe).await;
        let investigation = self.journal.read(Clone::clone);
        let reported = investigation.turns.last().is_some_and(|turn| turn.report.is_some());
        match outcome {
            // The gate stopping an unattended action takes nothing away from the report.
            Err(refusal) if reported => observe(&Update::Notice(format!("{refusal:#}"))),
            Err(refusal) => return Err(refusal),
            Ok(_) => ensure!(reported, "the run ended with no report"),
        }
        Ok(investigation)
    }

    /// Stops the engine. It waits for a running action, which has a deadline of its own.
    pub async fn close(self) {
        drop((self.commands, self.updates));
        let _ = self.worker.await;
    }
}
