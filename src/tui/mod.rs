//! The terminal UI. It sends commands to an engine and draws what the engine says.

mod app;
mod draw;
mod driver;
mod jobs;
pub mod keys;
mod panes;
mod session;
mod terminal;
mod theme;
mod zone;

use std::io::Write;

use anyhow::Result;

pub use app::{App, Destination, Effect, Export, Reply};
pub use panes::learning::{Learnt, Study};
pub use session::Opening;

use crate::{actions::format_command, domain::InvestigationId, engine::Setup};

pub enum Start {
    /// The start screen.
    Pages,
    /// An investigation of this question, already running. An empty one asks for the cause.
    Ask(String),
    Resume(InvestigationId),
}

pub async fn run(setup: Setup, start: Start) -> Result<()> {
    let cli_flags = setup.cli_flags.clone();
    let mut driver = driver::Driver::new(setup, start);
    let outcome = driver.run().await;
    if let Some(id) = driver.app.saved_as() {
        let command = format_command(&["resume", id.as_str()], &cli_flags);
        // After a hang-up there is nobody to tell.
        let _ = writeln!(std::io::stdout(), "Carry on with: {command}");
    }
    driver.closing.extend(driver.engine.map(crate::engine::Engine::close));
    while driver.closing.join_next().await.is_some() {}
    outcome
}
