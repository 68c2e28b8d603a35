//! `sentinel capture`: an investigation's telemetry as a scenario folder.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;

use super::{INTERRUPTED, Options, print};
use crate::{
    actions::format_command,
    domain::{EventKind, Findings},
    export::capture::{NothingRead, capture},
};

#[derive(clap::Args)]
pub struct Args {
    /// An id or a part of one [default: the latest]
    id: Option<String>,
    /// The folder to write, which must be new or empty
    #[arg(long, short, value_name = "DIR")]
    output: PathBuf,
}

pub async fn run(args: Args, options: &Options) -> Result<ExitCode> {
    let store = options.store()?;
    let investigation = store.load(&store.find(args.id.as_deref())?)?;
    let setup = options.setup()?;
    let captured = tokio::select! {
        captured = capture(&setup, &investigation, &args.output) => captured,
        // Dropping the capture removes its half-written folder.
        _ = tokio::signal::ctrl_c() => return Ok(ExitCode::from(INTERRUPTED)),
    };
    let captured = match captured {
        Err(error) if error.is::<NothingRead>() => {
            eprintln!("error: {error}");
            return Ok(ExitCode::FAILURE);
        }
        other => other?,
    };
    let folder = args.output.display();
    // A scenario replaces the sources, and cannot be combined with their flags.
    let without_sources = Options {
        prometheus: None,
        alertmanager: None,
        logs: Vec::new(),
        runbooks: None,
        ..options.clone()
    };
    let replay =
        format_command(&["--scenario", &folder.to_string()], &without_sources.list_flags()?);
    let mut lines = vec![format!("Wrote {folder}. Replay it with: {replay}")];
    lines.extend(captured.gaps.iter().map(|gap| format!("Blind spot: {gap}")));
    let suspects = |findings: &Findings| {
        let names = findings.suspects.iter().map(|suspect| suspect.name.as_str());
        let names: Vec<_> = names.filter(|name| !investigation.dismissed.contains(*name)).collect();
        if names.is_empty() { "none".to_owned() } else { names.join(", ") }
    };
    // The question's own sweep: a watch may have seen the recovery since.
    let since_asked =
        investigation.events.rsplit(|it| matches!(it.kind, EventKind::Asked(_))).next();
    let swept = since_asked.into_iter().flatten().find_map(|event| match &event.kind {
        EventKind::Found(findings) if findings.settled => Some(findings),
        _ => None,
    });
    let (then, now) =
        (suspects(swept.unwrap_or(&investigation.findings)), suspects(&captured.findings));
    if then != now {
        lines.push(format!(
            "The sources answer otherwise now. Suspects then: {then}. In the capture: {now}."
        ));
    }
    print(&lines.join("\n"))
}
