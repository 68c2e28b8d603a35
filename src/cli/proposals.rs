//! `sentinel proposals`: review proposed actions without the UI.

use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Options, print, print_then, report, stop};
use crate::{
    actions::{find_closure, format_command},
    domain::{Command, EventKind, Investigation, Progress, ProposalId, ProposalRecord, inert},
    engine::{Ending, Engine},
    store::Store,
};

const LISTED: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    decision: Option<Decision>,
}

#[derive(clap::Subcommand)]
enum Decision {
    /// Run it, once, and look whether the symptom has gone; exit 1 if it did not succeed
    Approve { id: String },
    /// Make sure that it never runs
    Reject { id: String },
    /// Check again whether one that ran has worked, and record it; exit 1 if no recovery is seen
    Verify { id: String },
}

pub async fn run(args: Args, options: &Options) -> Result<ExitCode> {
    let store = options.store()?;
    let (verb, id, command): (_, ProposalId, fn(ProposalId) -> Command) = match args.decision {
        Some(Decision::Approve { id }) => ("approve", id.into(), Command::Approve),
        Some(Decision::Reject { id }) => ("reject", id.into(), Command::Reject),
        Some(Decision::Verify { id }) => ("verify", id.into(), Command::Verify),
        None => return list(&store),
    };
    let (setup, command) = (options.setup()?, command(id.clone()));
    let is_verification = matches!(command, Command::Verify(_));
    let mut engine = Engine::resume(&setup, &store.proposal(&id)?.investigation)?;
    let journal = engine.journal().clone();
    let mut progress = report::Progress::after(journal.read(|state| state.events.len()));
    let mut ending = Ending::listen()?;
    let outcome = tokio::select! {
        outcome = engine.complete(command, |update| progress.show(update)) => outcome,
        () = ending.asked() => return stop(engine).await,
    };
    engine.close().await;
    let record = journal.read(|state| state.proposal(&id).cloned());
    let record = record.context("the proposal is gone")?;
    let cli_flags = &record.proposal.cli_flags;
    if outcome.is_err() && record.is_pending() && *cli_flags != setup.cli_flags {
        let command = format_command(&["proposals", verb, id.as_str()], cli_flags);
        eprintln!("· the proposal was made with other flags: {}", inert(&command));
    }
    outcome?;
    let is_failure = |(_, step): &(_, Progress)| {
        matches!(step, Progress::Stopped { .. } | Progress::Ran { succeeded: false, .. })
    };
    let has_failed = if is_verification {
        record.awaits_recovery()
    } else {
        record.progress.iter().any(is_failure)
    };
    print_then(&to_text(&record), if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn list(store: &Store) -> Result<ExitCode> {
    let mut drafts = Vec::new();
    for (id, row) in store.list_drafts()? {
        if drafts.len() <= LISTED && find_closure(store, &row)?.is_none() {
            drafts.push((id, row.investigation));
        }
    }
    let (mut blocks, mut investigation) = (Vec::new(), Investigation::default());
    for (id, home) in drafts.iter().take(LISTED) {
        if investigation.id.as_ref() != Some(home) {
            investigation = store.load(home)?;
        }
        // Last week's proposal reads just like tonight's.
        let made = investigation.events.iter().find_map(|event| match &event.kind {
            EventKind::Proposed(proposal) if proposal.id == *id => Some(event.at),
            _ => None,
        });
        blocks.extend(investigation.proposal(id).zip(made).map(|(record, made)| {
            let (made, title) = (made.format("%Y-%m-%d %H:%M UTC"), &investigation.title);
            format!("{made}, in {home}: {title}\n{}", to_text(record))
        }));
    }
    if drafts.len() > LISTED {
        blocks.push(format!("These are the newest {LISTED}; older ones wait too."));
    }
    print(&if blocks.is_empty() { "No proposal is waiting.".to_owned() } else { blocks.join("\n") })
}

pub(super) fn to_text(record: &ProposalRecord) -> String {
    let proposal = &record.proposal;
    let cited: Vec<_> = proposal.evidence.iter().map(ToString::to_string).collect();
    let mut rows = vec![
        ("Why", proposal.why.clone()),
        ("Evidence", cited.join(", ")),
        ("Risk", proposal.risk.clone()),
        ("Undo", proposal.undo.clone()),
        ("Worked if", proposal.verify.clone()),
        ("Doubts", proposal.doubts.join("; ")),
    ];
    rows.extend(proposal.runbook_excerpts.iter().map(|excerpt| {
        ("Runbook", format!("\"{}\", {}:\n{}", excerpt.title, excerpt.heading, excerpt.text))
    }));
    rows.extend(proposal.sender_command.iter().map(|command| ("Sender's", command.clone())));
    if let Some(action) = &proposal.action {
        let risk = action
            .verdict
            .risk
            .map(|risk| format!(" (risk {} of 100)", risk.score))
            .unwrap_or_default();
        rows.extend([
            ("Command", action.command.clone()),
            ("Gate", format!("{}{risk}", action.verdict.ruling())),
        ]);
        rows.extend(
            action
                .verdict
                .objections
                .iter()
                .map(|found| ("", format!("{}: {}", found.rule, found.reason))),
        );
    }
    for (_, progress) in &record.progress {
        rows.push(("Then", progress.to_string()));
        if let Progress::Ran { output, .. } = progress {
            rows.push(("Output", output.clone()));
        }
    }
    let command =
        |verb| format_command(&["proposals", verb, proposal.id.as_str()], &proposal.cli_flags);
    if record.is_pending() {
        rows.push(("Expires", record.expires_at.format("%Y-%m-%d %H:%M UTC").to_string()));
        rows.push(("To run it", command("approve")));
    } else if record.awaits_recovery() {
        rows.push(("To verify", command("verify")));
    }
    // Indented, so that no line of a model's text can pass for one of these rows.
    let indent = |text: &str| text.replace('\n', "\n             ");
    let rows = rows
        .iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(label, text)| format!("  {label:<11}{}\n", indent(text)));
    format!("{}: {}\n{}", record.get_title(), indent(&proposal.summary), rows.collect::<String>())
}

pub(super) fn to_json(record: &ProposalRecord) -> Value {
    let mut value = json!(record.proposal);
    value["gate"] = json!(record.proposal.action.as_ref().map(|action| action.verdict.ruling()));
    value["pending"] = record.is_pending().into();
    value["progress"] = json!(record.progress.iter().map(|(_, step)| step).collect::<Vec<_>>());
    value
}
