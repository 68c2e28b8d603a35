//! The commits of a local Git repository. It never fetches.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use async_trait::async_trait;
use serde::Deserialize;

use super::{Backend, Kind, Reading};
use crate::{
    config::SourceConfig,
    domain::{Capability, Change, ChangeKind, Data, Failure, Labels, Request, Timestamp},
    http::process::{Captured, Program},
    mask::Masker,
};

pub(super) const KIND: Kind = ("git", connect);

const DEADLINE: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: usize = 4 << 20;
const FILES_NAMED: usize = 3;
/// A clone fetched this shortly before the window's end counts as current.
const FETCH_SLACK: chrono::TimeDelta = chrono::TimeDelta::minutes(5);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Git {
    path: PathBuf,
    branch: Option<String>,
    /// The service that the whole repository builds.
    service: Option<String>,
    /// Or the folder of each.
    #[serde(default)]
    services: BTreeMap<String, PathBuf>,
}

fn connect(config: &SourceConfig, _: &Masker) -> Result<Arc<dyn Backend>> {
    let git: Git = config.settings.parse()?;
    Ok(Arc::new(Git { path: config.settings.resolve(&git.path), ..git }))
}

impl Git {
    async fn run(&self, arguments: &[&str]) -> Result<Captured, Failure> {
        let path = self.path.to_string_lossy();
        let argv = ["git", "-C", &path, "-c", "core.quotePath=false"].into_iter();
        let program = Program {
            argv: argv.chain(arguments.iter().copied()).map(str::to_owned).collect(),
            pass_env: vec!["HOME".to_owned()],
            folder: None,
        };
        let ran = program.run(DEADLINE, MAX_OUTPUT_BYTES).await;
        let finished = ran.map_err(|error| Failure::unavailable(format!("{error:#}")))?;
        match finished.complaint() {
            Some(why) => Err(Failure::unavailable(format!("git {why}; check `path` and `branch`"))),
            None => Ok(finished.stdout),
        }
    }

    /// By first parents, so that a merged branch counts when it was merged.
    async fn log(&self, options: &[&str]) -> Result<Captured, Failure> {
        let fixed = ["log", "--first-parent", "--no-show-signature", "--no-renames"];
        let branch = ["--end-of-options", self.branch(), "--"];
        self.run(&[&fixed, options, &branch].concat()).await
    }

    /// A clone that was never fetched again is as old as the `HEAD` that cloning gave its remote.
    async fn last_fetch(&self) -> Option<Timestamp> {
        let asked =
            ["rev-parse", "--git-path", "FETCH_HEAD", "--git-path", "refs/remotes/origin/HEAD"];
        for file in self.run(&asked).await.ok()?.text().lines() {
            if let Ok(about) = tokio::fs::metadata(self.path.join(file)).await {
                return Some(about.modified().ok()?.into());
            }
        }
        None
    }

    /// Whether the branch's upstream has commits of these times that were fetched but not merged.
    async fn is_behind(&self, times: [&str; 2]) -> bool {
        let missing = format!("{0}..{0}@{{upstream}}", self.branch());
        let asked = [&["rev-list", "-1"], &times[..], &["--end-of-options", &missing, "--"]];
        self.run(&asked.concat()).await.is_ok_and(|found| !found.text().is_empty())
    }

    fn branch(&self) -> &str {
        self.branch.as_deref().unwrap_or("HEAD")
    }

    /// One change for each service that the commit touched.
    fn changes(&self, record: &str) -> Option<Vec<Change>> {
        let mut lines = record.split('\n');
        let at = Timestamp::from_timestamp(lines.next()?.parse().ok()?, 0)?;
        let (hash, author, subject) = (lines.next()?, lines.next()?, lines.next()?);
        let files: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
        let mut summary = format!("commit {hash} by {author}: {subject}");
        if !files.is_empty() {
            let named = files.iter().take(FILES_NAMED).copied().collect::<Vec<_>>().join(", ");
            summary += &match files.len().saturating_sub(FILES_NAMED) {
                0 => format!(" ({named})"),
                more => format!(" ({named} and {more} more)"),
            };
        }
        let touched = |folder: &Path| {
            let folder = folder.strip_prefix(".").unwrap_or(folder);
            files.iter().any(|file| Path::new(file).starts_with(folder))
        };
        let owners = self.services.iter().filter(|(_, folder)| touched(folder));
        let mut services: Vec<_> = owners.map(|(name, _)| Some(name.clone())).collect();
        if services.is_empty() {
            services.push(self.service.clone());
        }
        let labels = Labels::from([("commit".to_owned(), hash.to_owned())]);
        let change = |service| Change {
            at,
            kind: ChangeKind::Commit,
            service,
            summary: summary.clone(),
            labels: labels.clone(),
        };
        Some(services.into_iter().map(change).collect())
    }
}

#[async_trait]
impl Backend for Git {
    fn capabilities(&self) -> Vec<Capability> {
        vec![Capability::Changes]
    }

    async fn probe(&self) -> Result<String, Failure> {
        let newest = self.log(&["-1", "--format=%h of %cs"]).await?.text();
        Ok(format!("Git, newest commit {}", newest.trim()))
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        let window = request.window;
        let since = format!("--since=@{} +0000", window.start.timestamp());
        let until = format!("--until=@{} +0000", window.end.timestamp());
        let format = "--format=%x00%ct%n%h%n%an%n%s";
        let log = self.log(&[&since, &until, "-m", "--name-only", format]).await?;
        let text = log.text();
        let changes = text.rsplit('\0').filter_map(|record| self.changes(record)).flatten();
        let mut reading = Reading::from(Data::Changes(changes.collect()));
        reading.notes.push("a commit may have been deployed later, or not at all".to_owned());
        reading.gaps.extend(log.cut.then(|| "only the newest commits were read".to_owned()));
        if self.is_behind([&since, &until]).await {
            reading
                .gaps
                .push("the branch lacks commits of its upstream; run `git pull`".to_owned());
        }
        if let Some(at) = self.last_fetch().await.filter(|at| window.end - *at > FETCH_SLACK) {
            let at = at.format("%Y-%m-%d %H:%M UTC");
            reading.gaps.push(format!("the clone was last fetched at {at}; run `git pull`"));
        }
        Ok(reading)
    }
}
