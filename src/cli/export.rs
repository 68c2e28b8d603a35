//! `sentinel export`: an investigation as a file.

use std::{
    io::{IsTerminal, stdout},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Result, ensure};

use super::{Options, print, print_bytes};
use crate::{
    actions::load_reconciled,
    export::{handoff, postmortem, write_file},
};

#[derive(clap::Args)]
pub struct Args {
    /// An id or a part of one [default: the latest]
    id: Option<String>,
    /// Where to write it; `-` prints it [default: postmortem-ID.md]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write a hand-off file, which a colleague opens with `resume`; implied by FILE.sentinel
    #[arg(long)]
    handoff: bool,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, options: &Options) -> Result<ExitCode> {
    let store = options.store()?;
    let id = store.find(args.id.as_deref())?;
    let investigation = load_reconciled(&store, &id)?;
    let extension = args.output.as_ref().and_then(|file| file.extension());
    let (content, usual_name) =
        if args.handoff || extension.is_some_and(|found| found == handoff::EXTENSION) {
            (handoff::encode(&investigation)?, format!("incident-{id}.{}", handoff::EXTENSION))
        } else {
            (postmortem::render(&investigation).into_bytes(), format!("postmortem-{id}.md"))
        };
    let file = args.output.unwrap_or_else(|| usual_name.into());
    if file.as_os_str() == "-" {
        ensure!(
            !(args.handoff && stdout().is_terminal()),
            "a hand-off file is not text; redirect it"
        );
        return print_bytes(&content);
    }
    write_file(&file, &content, args.force)?;
    print(&format!("Wrote {}", file.display()))
}
