//! `sentinel gate`: the gate's verdict, for any other agent or script.

use std::process::ExitCode;

use anyhow::{Context, Result};

use super::{Options, print_then, stdin};
use crate::{
    actions::{Asker, GateRequest},
    domain::{ActionCall, Investigation, Origin},
    engine::Workspace,
};

/// Reads {"agent", "action", "parameters"} and, optionally, "scope" from standard input.
#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, options: &Options) -> Result<ExitCode> {
    let mut setup = options.setup()?;
    let request: GateRequest = serde_json::from_str(&stdin::read().await?)
        .context(r#"standard input must be JSON such as {"agent": "bot", "action": "restart", "parameters": {"service": "cart"}}"#)?;
    // The gate reads no telemetry, so it opens no source.
    setup.origin = Origin::HandOff { synthetic: false };
    setup.open_store()?;
    let (workspace, _) = Workspace::open(&setup, Investigation::default())?;
    let call = ActionCall::from_json(&request.action, &request.parameters)?;
    let configured_scope = Some(setup.config.scope).filter(|scope| !scope.is_empty());
    let asker = Asker { scope: request.scope.or(configured_scope), ..Asker::new(request.agent) };
    let verdict = workspace.gate()?.consult(&call, &asker, &workspace.agent.chain).await?;
    let code = if verdict["verdict"] == "allow" {
        0
    } else if verdict["verdict"] == "review" {
        3
    } else {
        4
    };
    print_then(&verdict.to_string(), ExitCode::from(code))
}
