//! `sentinel ask`: one investigation, printed.

use std::{path::Path, process::ExitCode};

use anyhow::{Context, Result, ensure};
use tokio::sync::Notify;

use super::{Options, print, report, stdin, stop};
use crate::{
    domain::{Alert, Event, EventKind, Investigation, Outcome, Update},
    engine::{Ending, Engine, Setup},
    sources::alertmanager::parse_webhook,
};

#[derive(clap::Args)]
pub struct Args {
    /// What you want to know [default: the cause]
    question: Vec<String>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Wait for an Alertmanager webhook body on standard input; one already there is read anyway
    #[arg(long)]
    webhook: bool,
}

pub async fn run(args: Args, options: &Options) -> Result<ExitCode> {
    let (logs, question): (Vec<_>, Vec<_>) =
        args.question.into_iter().partition(|word| is_more_logs(word, &options.logs));
    let setup = Options { logs: [&options.logs[..], &logs].concat(), ..options.clone() }.setup()?;
    ensure!(
        !setup.origin.is_live() || !setup.config.sources.is_empty(),
        "no source is configured; run `sentinel init`, give --prometheus URL or --logs PATH, or try `sentinel demo`"
    );
    let page = webhook_page(args.webhook).await?;
    investigate(&setup, question.join(" "), page, args.json).await
}

/// A shell expands `--logs *.log`, and all but the first file arrive as words of the question.
fn is_more_logs(word: &str, logs: &[String]) -> bool {
    let path = Path::new(word);
    let is_beside = |first: &String| Path::new(first).parent() == path.parent();
    word.contains(['/', '.'])
        && path.file_name().is_some()
        && path.exists()
        && logs.iter().any(is_beside)
}

async fn webhook_page(expected: bool) -> Result<Option<Alert>> {
    let body = if expected { stdin::read().await? } else { stdin::read_if_there().await? };
    if body.trim().is_empty() && !expected {
        return Ok(None);
    }
    let webhook =
        parse_webhook(&body).context("standard input (redirect it from /dev/null to ignore it)")?;
    if webhook.truncated > 0 {
        eprintln!("· the webhook left out {} more alerts", webhook.truncated);
    }
    Ok(webhook.alerts.into_iter().next())
}

pub(super) async fn investigate(
    setup: &Setup,
    question: String,
    page: Option<Alert>,
    json: bool,
) -> Result<ExitCode> {
    let mut engine = Engine::start(setup)?;
    let (journal, mut progress) = (engine.journal().clone(), report::Progress::default());
    // A person gets the report at once; the gate, and an unattended action, can take minutes more.
    let reported = Notify::new();
    let show = |update: &Update| match update {
        Update::Event(Event { kind: EventKind::Reported(report), .. }) => {
            reported.notify_one();
            match json {
                true => progress.show(update),
                false => drop(journal.read(|it| report::to_text(it, report)).map(|it| print(&it))),
            }
        }
        update => progress.show(update),
    };
    // Until the report no action can run, and a signal keeps its usual effect.
    let ended = async {
        reported.notified().await;
        Ending::listen()?.asked().await;
        anyhow::Ok(())
    };
    let investigation = tokio::select! {
        asked = engine.ask(question, page, show) => asked?,
        Ok(()) = ended => return stop(engine).await,
    };
    let printed = print(&if json {
        report::render(&investigation, true)?
    } else {
        report::proposed(&investigation)
    });
    engine.close().await;
    printed.map(|success| if read_something(&investigation) { success } else { ExitCode::FAILURE })
}

/// Runbooks and memory alone say nothing about the incident, unless they are all there is.
fn read_something(investigation: &Investigation) -> bool {
    let (telemetry, reference): (Vec<_>, Vec<_>) =
        investigation.evidence.iter().partition(|evidence| evidence.request.query.is_telemetry());
    let asked = if telemetry.is_empty() { reference } else { telemetry };
    asked.iter().any(|evidence| !matches!(evidence.outcome, Outcome::Failed(_)))
}
