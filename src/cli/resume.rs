//! `sentinel resume`: carry on where an investigation stopped.

use std::{path::Path, process::ExitCode};

use anyhow::{Context, Result};

use super::{Options, is_interactive, print, report};
use crate::{
    actions::load_reconciled, domain::InvestigationId, export::handoff, store::Store, tui,
};

#[derive(clap::Args)]
pub struct Args {
    /// An id, a part of one, or a hand-off file [default: the latest]
    id: Option<String>,
    /// Print the last report as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, options: &Options) -> Result<ExitCode> {
    let store = options.store()?;
    let id = match args.id.as_deref() {
        Some(file) if file.contains(['/', '.']) || Path::new(file).is_file() => {
            receive(file.as_ref(), &store, options)?
        }
        typed => store.find(typed)?,
    };
    if args.json || !is_interactive() {
        return print(&report::render(&load_reconciled(&store, &id)?, args.json)?);
    }
    tui::run(options.setup()?, tui::Start::Resume(id)).await?;
    Ok(ExitCode::SUCCESS)
}

/// A file that was opened before carries on, with the follow-ups asked since.
fn receive(file: &Path, store: &Store, options: &Options) -> Result<InvestigationId> {
    let investigation = handoff::read(file, &options.setup()?.masker(Some(store))?)?;
    let id = investigation.id.clone().context("the file holds no investigation")?;
    store.append(&id, &investigation, 0)?;
    Ok(id)
}
