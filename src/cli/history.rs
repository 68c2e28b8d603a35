//! `sentinel history`: past investigations, the latest first.

use std::process::ExitCode;

use anyhow::Result;

use super::{Options, format_truncation_note, print};
use crate::{domain::IncidentState, store::Summary};

#[derive(clap::Args)]
pub struct Args {
    /// How many to list
    #[arg(long, default_value_t = 50)]
    limit: u32,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, options: &Options) -> Result<ExitCode> {
    let store = options.store()?;
    let history = store.history(args.limit)?;
    if args.json {
        return print(&serde_json::to_string_pretty(&history)?);
    }
    if history.is_empty() && args.limit > 0 {
        return print("No investigations yet. Try `sentinel demo`.");
    }
    let note = format_truncation_note(history.len(), store.count_investigations()?, "history");
    print(&(history.iter().map(line).collect::<String>() + &note))
}

fn line(summary: &Summary) -> String {
    let outcome = summary.outcome();
    let state = match summary.state {
        IncidentState::Open => "",
        IncidentState::Mitigated => " (mitigated)",
        IncidentState::Resolved => " (resolved)",
    };
    let demo = if summary.origin.is_synthetic() { "[demo] " } else { "" };
    format!(
        "{}  {}  {outcome:<28}  {demo}{}{state}\n",
        summary.id,
        summary.started.format("%Y-%m-%d %H:%M UTC"),
        summary.title
    )
}
