//! `sentinel resolve`: say what an incident was, so that it is remembered.

use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use super::{Options, print, report};
use crate::{
    domain::{Command, Confirmation},
    engine::Engine,
    memory::{find_misspelling, find_named_services, parse_fault_type},
};

#[derive(clap::Args)]
pub struct Args {
    /// An id or a part of one [default: the latest]
    id: Option<String>,
    /// The service at fault, or a sentence that names it
    #[arg(long)]
    cause: String,
    /// What mended it [default: what was recorded before]
    #[arg(long, default_value = "", hide_default_value = true)]
    fix: String,
    /// The kind of fault, such as resource.disk_full [default: that of the reported cause]
    #[arg(long, value_name = "TYPE")]
    fault_type: Option<String>,
    /// Accept a cause that looks like a misspelled service name
    #[arg(long)]
    force: bool,
}

pub async fn run(args: Args, options: &Options) -> Result<ExitCode> {
    let Args { id, cause, fix, fault_type, force } = args;
    ensure!(!cause.trim().is_empty(), "--cause is empty; name the service at fault");
    // The configuration comes first, since its packs can define fault types.
    let (setup, store) = (options.setup()?, options.store()?);
    let fault_type =
        fault_type.as_deref().map(parse_fault_type).transpose().context("--fault-type")?;
    let id = store.find(id.as_deref())?;
    let investigation = store.load(&id)?;
    if let Some(suggestion) = find_misspelling(&cause, &investigation).filter(|_| !force) {
        bail!("--cause: {suggestion} Add --force to record it as typed.");
    }
    if find_named_services(&cause, &investigation).is_empty() {
        eprintln!("· --cause names no service that investigation {id} saw");
    }
    let confirmation = Confirmation { cause, fix, fault_type: fault_type.unwrap_or_default() };
    let mut engine = Engine::resume(&setup, &id)?;
    let mut progress = report::Progress::after(investigation.events.len());
    let outcome =
        engine.complete(Command::Resolve(confirmation), |update| progress.show(update)).await;
    engine.close().await;
    let investigation = outcome?;
    let fault_type = investigation.confirmed.map(|one| one.fault_type).unwrap_or_default();
    let suffix = if fault_type.is_unknown() { String::new() } else { format!(" as {fault_type}") };
    let kept = if investigation.origin.is_synthetic() {
        "Demos stay out of memory."
    } else {
        "It will be recalled when a similar one comes."
    };
    print(&format!("Resolved {id}{suffix}. {kept}"))
}
