//! The work that may have to wait. The driver keeps it off the thread that draws.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result};
use tokio::{io::AsyncWriteExt, sync::watch, task::spawn_blocking};

use super::{
    Start,
    app::{Destination, Export, Reply},
    panes::learning::{Learnt, Study},
    session::Opening,
};
use crate::{
    domain::{Command, Expectation, Investigation, Origin, Scope},
    engine::{Engine, Setup},
    export::{handoff, postmortem, write_file},
    learn::{Learner, Progress},
    sources::scenario::Scenario,
};

const MOST_HISTORY: u32 = 1000;
/// Grading a run loads the whole of it.
const MOST_GRADED: u32 = 50;

pub fn opening(setup: &Setup, start: &Start) -> Opening {
    Opening {
        origin: setup.origin.clone(),
        scope: setup.config.scope.clone(),
        configured: !setup.config.sources.is_empty() || !setup.origin.is_live(),
        at: setup.at,
        investigating: !matches!(start, Start::Pages),
    }
}

pub fn start_engine(setup: &Setup, start: Start) -> Result<Engine> {
    let engine = match &start {
        Start::Resume(id) => Engine::resume(setup, id)?,
        Start::Pages | Start::Ask(_) => Engine::start(setup)?,
    };
    if let Start::Ask(question) = start {
        engine.commands.try_send(Command::Ask { question, page: None })?;
    }
    Ok(engine)
}

/// The alert and the faults on the command line were for the first investigation only.
pub fn route(first: &Setup, destination: Destination) -> Result<(Setup, Start)> {
    let mut setup = Setup { alert: None, chaos: Vec::new(), ..first.clone() };
    let start = match destination {
        Destination::New if setup.origin.is_live() => Start::Pages,
        Destination::New => Start::Ask(String::new()),
        Destination::Resume(id) => Start::Resume(id),
        Destination::Demo => {
            let bundled = Scenario::list_bundled().into_iter().next();
            let (name, _) = bundled.context("no scenario is bundled")?;
            setup = Setup {
                origin: Origin::Demo { name },
                paced: true,
                at: None,
                since: None,
                ..setup
            };
            setup.config.scope = Scope::default();
            Start::Ask(String::new())
        }
    };
    Ok((setup, start))
}

pub fn history(setup: &Setup) -> Result<Reply> {
    Ok(Reply::History(setup.open_store()?.history(MOST_HISTORY)?))
}

pub fn write(
    investigation: &Investigation,
    export: Export,
    file: &Path,
    replace: bool,
) -> Result<Reply> {
    // No shell stands between the prompt and us.
    let file: PathBuf = match (file.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => std::path::absolute(file)?,
    };
    anyhow::ensure!(!file.is_dir(), "{} is a folder; add a file name", file.display());
    if !replace && file.exists() {
        return Ok(Reply::Exists { export, file });
    }
    let content = match export {
        Export::Postmortem => postmortem::render(investigation).into_bytes(),
        Export::HandOff => handoff::encode(investigation)?,
    };
    write_file(&file, &content, replace)?;
    Ok(Reply::Done(format!("Wrote {}", file.display())))
}

pub async fn study(
    setup: Setup,
    study: Study,
    progress: watch::Sender<Option<Progress>>,
) -> Result<Learnt> {
    let learner = spawn_blocking(move || Learner::open(&setup)).await??;
    let mut news = Vec::new();
    if let Study::Learn(runs) = &study {
        let outcomes =
            learner.learn(runs, false, &|step| drop(progress.send_replace(Some(step)))).await?;
        news.extend(outcomes.iter().map(ToString::to_string));
        news.extend(outcomes.is_empty().then(|| "There was nothing new to learn.".to_owned()));
    }
    let look = move || {
        match study {
            Study::Correct(id, truth) => {
                let graded = learner
                    .correct(&id, Expectation { truth: Some(truth), ..Expectation::default() })?;
                let grade =
                    if graded.flaws.is_empty() { "still passes" } else { "counts as failed" };
                news.push(format!("Recorded: the run {grade}."));
            }
            Study::RollBack => {
                news.push(format!("Version {} is active.", learner.roll_back(None)?.0))
            }
            Study::Look | Study::Learn(_) | Study::Stop => {}
        }
        let (runs, versions) = (learner.runs(MOST_GRADED)?, learner.versions()?);
        Ok(Learnt { runs, versions, diff: learner.diff(None, None)?, news })
    };
    spawn_blocking(look).await?
}

/// tmux ignores a program's OSC 52 unless it is told otherwise, but sends its own for a buffer.
pub async fn copy_through_tmux(text: String) -> Result<()> {
    let mut tmux = tokio::process::Command::new("tmux");
    tmux.args(["load-buffer", "-w", "-"]).env_clear().kill_on_drop(true);
    tmux.envs(std::env::vars_os().filter(|(name, _)| name == "TMUX" || name == "PATH"));
    let mut child =
        tmux.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let load = async {
        child.stdin.take().context("tmux has no input")?.write_all(text.as_bytes()).await?;
        anyhow::ensure!(child.wait().await?.success(), "it needs version 3.2 or later");
        Ok(())
    };
    tokio::time::timeout(Duration::from_secs(5), load).await?
}
