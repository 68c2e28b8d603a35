//! `sentinel demo`: a bundled scenario, with its investigation already running.

use std::process::ExitCode;

use anyhow::{Context, Result};

use super::{Options, ask, is_interactive, print};
use crate::{domain::Origin, engine::Setup, sources::scenario::Scenario, tui};

#[derive(clap::Args)]
pub struct Args {
    /// Which scenario
    name: Option<String>,
    /// List the scenarios
    #[arg(long)]
    list: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, options: &Options) -> Result<ExitCode> {
    let bundled = Scenario::list_bundled();
    if args.list {
        return print(
            &bundled.iter().map(|(name, title)| format!("{name:<22}{title}\n")).collect::<String>(),
        );
    }
    let name = args
        .name
        .or_else(|| bundled.into_iter().next().map(|(name, _)| name))
        .context("no scenario is bundled")?;
    let mut setup = Setup { origin: Origin::Demo { name }, ..options.setup()? };
    // The configured scope describes the user's systems, not the demo's.
    setup.config.scope.0 = options.scope.iter().cloned().collect();
    if args.json || !is_interactive() {
        return ask::investigate(&setup, String::new(), None, args.json).await;
    }
    tui::run(Setup { paced: true, ..setup }, tui::Start::Ask(String::new())).await?;
    Ok(ExitCode::SUCCESS)
}
