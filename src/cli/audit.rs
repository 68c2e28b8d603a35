//! `sentinel audit`: the log of the gate, and its check.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::{Options, print, print_then};
use crate::actions::{Audit, Entry};

const FAULTS_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// How many of the last entries to list
    #[arg(long, default_value_t = 200)]
    limit: u32,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Look for an edited, removed, reordered or cut-off entry; exit 1 on finding one
    Verify,
}

pub fn run(args: Args, options: &Options) -> Result<ExitCode> {
    let audit = Audit::open(&options.store()?)?;
    if let Some(Command::Verify) = args.command {
        let (count, mut faults) = audit.verify()?;
        if args.json {
            let code = if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
            return print_then(&format!("{:#}", json!({"entries": count, "faults": faults})), code);
        }
        if faults.is_empty() {
            return print(&format!("The audit log is intact: {count} entries."));
        }
        if faults.len() > FAULTS_SHOWN {
            let more = faults.split_off(FAULTS_SHOWN).len();
            faults.push(format!("and {more} more; a lost or replaced audit.key fails every entry"));
        }
        let text = format!("The audit log has been tampered with:\n  {}", faults.join("\n  "));
        return print_then(&text, ExitCode::FAILURE);
    }
    let entries = audit.entries(args.limit)?;
    if args.json {
        let entries: Vec<_> =
            entries.iter().map(|(seq, entry)| json!({"seq": seq, "entry": entry})).collect();
        return print(&serde_json::to_string_pretty(&entries)?);
    }
    let line = |(seq, entry): &(i64, Option<Entry>)| match entry {
        Some(Entry { at, kind, actor, detail }) => {
            let line = format!(
                "{seq:>4}  {}  {:<10}  {actor}: {detail}",
                at.format("%Y-%m-%d %H:%M:%S UTC"),
                format!("{kind:?}").to_lowercase()
            );
            // A name with a line break in it must not pass for a second entry.
            line.replace('\n', " ") + "\n"
        }
        None => format!("{seq:>4}  (unreadable)\n"),
    };
    print(&if entries.is_empty() && args.limit > 0 {
        "The audit log is empty.".to_owned()
    } else {
        entries.iter().map(line).collect()
    })
}
