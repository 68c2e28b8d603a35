//! `sentinel revoke`: stop agents from acting, at once and in every process.

use std::process::ExitCode;

use anyhow::Result;

use super::{Options, print};
use crate::{
    actions::{Gate, Policy},
    domain::AgentName,
};

#[derive(clap::Args)]
pub struct Args {
    /// Whose grants [default: every agent's]
    agent: Option<String>,
    /// Lift that revocation
    #[arg(long)]
    lift: bool,
}

pub fn run(args: Args, options: &Options) -> Result<ExitCode> {
    let (store, agent) = (options.store()?, args.agent.map(AgentName::from));
    let whose = agent.as_ref().map_or("every agent", AgentName::as_str);
    if !args.lift {
        Gate::revoke(&store, agent.as_ref())?;
        // Revoking comes first, and works whatever the configuration says.
        let policy = options.setup().and_then(|setup| Policy::new(&setup.config)).ok();
        let agents = policy.as_ref().map(Policy::agents).filter(|agents| !agents.is_empty());
        return print(&match agents.filter(|agents| agent.is_some() && !agents.contains(whose)) {
            Some(agents) => format!(
                "No grant names {whose}, so revoking it has stopped nothing here. These have grants: {}.",
                Vec::from_iter(agents).join(", ")
            ),
            None => format!(
                "Revoked the grants of {whose}. The same command with --lift restores them."
            ),
        });
    }
    if Gate::lift(&store, agent.as_ref())? {
        print(&format!("Lifted the revocation for {whose}."))
    } else {
        print(&format!("There was no revocation for {whose}; any other still stands."))
    }
}
