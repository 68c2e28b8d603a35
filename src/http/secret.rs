//! A secret from a variable, a file or a command. It is fetched when first needed, so that one
//! missing credential blinds one source and stops nothing else.

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, anyhow, bail, ensure};
use secrecy::SecretString;
use serde::Deserialize;

use super::{Lazy, process::Program};
use crate::{
    config::{Section, read_text},
    domain::{Failure, FailureKind},
    mask::Masker,
};

const MAX_BYTES: usize = 64 << 10;
const COMMAND_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Origin {
    Env(String),
    File(PathBuf),
    Command(Vec<String>),
    #[serde(untagged)]
    Literal(String),
}

pub(super) struct Secret {
    origin: Origin,
    pass_env: Vec<String>,
    folder: PathBuf,
    masker: Masker,
    fetched: Lazy<SecretString>,
}

impl Secret {
    pub fn new(origin: Origin, section: &Section, pass_env: &[String], masker: &Masker) -> Self {
        let origin = match origin {
            Origin::File(file) => Origin::File(section.resolve(file)),
            other => other,
        };
        // A log line may hold it before any request has been sent.
        match &origin {
            Origin::Env(name) => masker.learn(std::env::var(name).unwrap_or_default().trim()),
            Origin::Literal(value) => masker.learn(value),
            Origin::File(_) | Origin::Command(_) => {}
        }
        let pass_env = pass_env.iter().cloned().chain(["HOME".to_owned()]).collect();
        Self {
            origin,
            pass_env,
            folder: section.resolve(""),
            masker: masker.clone(),
            fetched: Lazy::default(),
        }
    }

    pub async fn value(&self) -> Result<SecretString, Failure> {
        let fetching = || {
            let (origin, masker) = (self.origin.clone(), self.masker.clone());
            let fetch = fetch(origin, self.pass_env.clone(), self.folder.clone(), masker);
            async { fetch.await.map_err(|e| Failure::new(FailureKind::Refused, format!("{e:#}"))) }
        };
        self.fetched.get(fetching).await
    }

    /// The server refused it. Tokens rotate, so the next request fetches it again.
    pub fn expire(&self) {
        self.fetched.expire();
    }

    /// Where it comes from, for messages.
    pub fn describe(&self) -> String {
        match &self.origin {
            Origin::Env(name) => format!("the variable {name}"),
            Origin::File(file) => file.display().to_string(),
            Origin::Command(argv) => format!("the output of `{}`", argv.first().map_or("", |a| a)),
            Origin::Literal(_) => "the configuration".to_owned(),
        }
    }
}

async fn fetch(
    origin: Origin,
    pass_env: Vec<String>,
    folder: PathBuf,
    masker: Masker,
) -> Result<SecretString> {
    let text = match origin {
        Origin::Literal(value) => return Ok(value.into()),
        Origin::Env(name) => std::env::var(&name)
            .ok()
            .filter(|value| !value.trim().is_empty())
            .ok_or_else(|| anyhow!("the variable {name} is not set; export it and start again"))?,
        Origin::File(file) => {
            tokio::task::spawn_blocking(move || read_text(&file, MAX_BYTES as u64)).await??
        }
        Origin::Command(argv) => {
            let program = Program { argv, pass_env, folder: Some(folder) };
            let finished = program.run(COMMAND_DEADLINE, MAX_BYTES).await?;
            if let Some(complaint) = finished.complaint() {
                bail!("`{}` {}", program.name(), masker.mask(&complaint));
            }
            finished.stdout.text()
        }
    };
    let value = text.trim();
    masker.learn(value);
    ensure!(!value.is_empty(), "its file or command gave nothing");
    ensure!(!value.contains('\n'), "it has several lines, where one was expected");
    Ok(value.into())
}
