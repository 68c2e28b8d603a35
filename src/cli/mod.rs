//! The command line: one file for each subcommand.

mod ask;
mod audit;
mod capture;
mod demo;
mod doctor;
mod eval;
mod export;
mod gate;
mod history;
mod init;
mod learn;
mod mcp;
mod memory;
mod options;
mod packs;
mod patterns;
mod proposals;
mod report;
mod resolve;
mod resume;
mod revoke;
mod stdin;

use std::{
    io::{ErrorKind, IsTerminal, Write},
    process::ExitCode,
};

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser, Subcommand};

use crate::{domain::inert, engine::Engine, tui};
use options::Options;

/// Finds the cause of an incident, checks its claims and says what it could not see.
///
/// With no command, opens the terminal UI on the configured sources.
#[derive(Parser)]
#[command(name = "sentinel", version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// Investigate a bundled, synthetic incident
    Demo(demo::Args),
    /// Run one investigation and print the report
    Ask(ask::Args),
    /// List past investigations
    History(history::Args),
    /// Carry on with an investigation, or open a hand-off file
    Resume(resume::Args),
    /// Write a Markdown postmortem or a hand-off file
    Export(export::Args),
    /// Freeze an investigation's telemetry into a scenario folder
    Capture(capture::Args),
    /// Check every source and provider
    Doctor(doctor::Args),
    /// Write a configuration file
    Init(init::Args),
    /// Score a folder of scenarios against their known causes
    Eval(eval::Args),
    /// List the embedded packs and your own, and validate yours
    Packs,
    /// Mine the patterns of log files
    Patterns(patterns::Args),
    /// Turn failed investigations into regression cases and fixes
    Learn(learn::Args),
    /// List proposed actions, or approve or reject one
    Proposals(proposals::Args),
    /// Ask the gate about an action: JSON in, JSON out, exit 0 only on allow
    Gate(gate::Args),
    /// Revoke grants at once, in every running sentinel
    Revoke(revoke::Args),
    /// List or verify the log of verdicts, decisions and executions
    Audit(audit::Args),
    /// Record an incident's confirmed cause and fix
    Resolve(resolve::Args),
    /// List, search, import or forget past incidents
    Memory(memory::Args),
    /// Serve the sweep, the tools and the checks to another agent, over MCP on stdio
    Mcp(mcp::Args),
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
}

/// A usage or configuration error.
const INTERRUPTED: u8 = 130;
const MISUSE: u8 = 2;

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let outcome = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(dispatch(cli));
        // A read of a dead disk must not keep the process alive.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        if error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|io| io.kind() == ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        eprintln!("sentinel: {}", inert(&format!("{error:#}")));
        ExitCode::from(MISUSE)
    })
}

async fn dispatch(Cli { command, options }: Cli) -> Result<ExitCode> {
    let Some(command) = command else {
        ensure!(is_interactive(), "the UI needs a terminal; use `sentinel ask` in scripts");
        let setup = options.setup()?;
        let chosen = setup.alert.is_some() || !setup.origin.is_live();
        tui::run(setup, if chosen { tui::Start::Ask(String::new()) } else { tui::Start::Pages })
            .await?;
        return Ok(ExitCode::SUCCESS);
    };
    match command {
        Command::Demo(args) => demo::run(args, &options).await,
        Command::Ask(args) => ask::run(args, &options).await,
        Command::History(args) => history::run(args, &options),
        Command::Resume(args) => resume::run(args, &options).await,
        Command::Export(args) => export::run(args, &options),
        Command::Capture(args) => capture::run(args, &options).await,
        Command::Doctor(args) => doctor::run(args, &options).await,
        Command::Init(args) => init::run(args, &options).await,
        Command::Eval(args) => eval::run(args, &options).await,
        Command::Packs => packs::run(&options),
        Command::Patterns(args) => patterns::run(args, &options).await,
        Command::Learn(args) => learn::run(args, &options).await,
        Command::Proposals(args) => proposals::run(args, &options).await,
        Command::Gate(args) => gate::run(args, &options).await,
        Command::Revoke(args) => revoke::run(args, &options),
        Command::Audit(args) => audit::run(args, &options),
        Command::Resolve(args) => resolve::run(args, &options).await,
        Command::Memory(args) => memory::run(args, &options),
        Command::Mcp(args) => mcp::run(args, &options).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "sentinel", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
    }
}

/// Ends at a signal. A command that was killed halfway could leave anything behind, and no record.
async fn stop(engine: Engine) -> Result<ExitCode> {
    // The terminal may be gone.
    let _ = writeln!(std::io::stderr(), "sentinel: stopping, once any running action has ended");
    engine.close().await;
    Ok(ExitCode::from(INTERRUPTED))
}

fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stdout().is_terminal()
}

fn print(text: &str) -> Result<ExitCode> {
    print_bytes(format!("{}\n", inert(text.trim_end())).as_bytes())
}

/// Returns the last line of a listing that `--limit` has truncated, or else an empty string.
fn format_truncation_note(shown_count: usize, total_count: u32, command: &str) -> String {
    if shown_count >= total_count as usize {
        return String::new();
    }
    format!(
        "Showing {shown_count} of {total_count}. To list all: sentinel {command} --limit {total_count}"
    )
}

/// For a command whose output is no success in itself.
fn print_then(text: &str, code: ExitCode) -> Result<ExitCode> {
    print(text).map(|_| code)
}

/// A reader that has left, such as `head`, is no error, and changes no exit code.
fn print_bytes(bytes: &[u8]) -> Result<ExitCode> {
    let mut output = std::io::stdout().lock();
    match output.write_all(bytes).and_then(|()| output.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}
