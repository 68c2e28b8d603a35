//! `sentinel mcp`: sentinel's tools, for another agent.

use std::process::ExitCode;

use anyhow::Result;

use super::Options;

#[derive(clap::Args)]
pub struct Args {
    /// The name under which grants know the client
    #[arg(long, default_value = "mcp")]
    agent: String,
}

pub async fn run(args: Args, options: &Options) -> Result<ExitCode> {
    crate::mcp::serve(&options.setup()?, args.agent.into()).await?;
    Ok(ExitCode::SUCCESS)
}
