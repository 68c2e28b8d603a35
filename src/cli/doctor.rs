//! `sentinel doctor`: tries every source and provider at once, and says how to mend each failure.

use std::{fmt::Write, process::ExitCode, time::Instant};

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use futures::future::{FutureExt, join_all};
use serde::Serialize;

use super::{Options, print_then};
use crate::{
    actions::Policy,
    config::{Config, Section, SourceConfig},
    domain::{Failure, FailureKind, Window},
    engine::Setup,
    engine::otlp::Destination,
    llm,
    mask::Masker,
    memory,
    sources::{self, within},
};

#[derive(clap::Args)]
pub struct Args {
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Ok,
    /// It answers, but an investigation would have a blind spot.
    Warning,
    Refused,
    Failed,
}

#[derive(Serialize)]
struct Check {
    name: String,
    kind: String,
    state: State,
    latency_ms: Option<u64>,
    found: Vec<String>,
    problems: Vec<String>,
    /// Where it is configured.
    place: String,
}

impl Check {
    fn new(name: impl ToString, kind: &str, place: &str) -> Self {
        Self {
            name: name.to_string(),
            kind: kind.to_owned(),
            state: State::Ok,
            latency_ms: None,
            found: Vec::new(),
            problems: Vec::new(),
            place: place.to_owned(),
        }
    }

    /// The error names its own place.
    fn misconfigured(self, error: &anyhow::Error) -> Self {
        Self {
            state: State::Failed,
            problems: vec![format!("{error:#}")],
            place: String::new(),
            ..self
        }
    }

    async fn timed(mut self, call: impl Future<Output = Result<String, Failure>>) -> Self {
        let started = Instant::now();
        let result = call.await;
        self.latency_ms = Some(started.elapsed().as_millis() as u64);
        match result {
            Ok(found) => self.found.push(found),
            Err(failure) => {
                let refused = failure.kind == FailureKind::Refused;
                self.state = if refused { State::Refused } else { State::Failed };
                self.problems.push(with_fix(&failure));
            }
        }
        self
    }
}

/// A reason that knows its fix gives it after a semicolon.
fn with_fix(failure: &Failure) -> String {
    let fix = match failure.kind {
        _ if failure.reason.contains("; ") => return failure.reason.clone(),
        FailureKind::Timeout => "check its address, the VPN and `proxy`, or raise `timeout`",
        FailureKind::Unavailable => {
            "check that it is running at the configured address, or exists at the path"
        }
        FailureKind::Refused => "check its credential",
        FailureKind::BadQuery => "check its settings",
    };
    format!("{failure}; {fix}")
}

pub async fn run(args: Args, options: &Options) -> Result<ExitCode> {
    let setup = options.setup()?;
    let (config, masker) = (&setup.config, &setup.masker(None)?);
    let look_back = setup.since.or_else(|| TimeDelta::from_std(config.limits.window).ok());
    let window = Window::ending(setup.at.unwrap_or_else(Utc::now), look_back.unwrap_or_default());

    let mut pending = Vec::new();
    pending.extend(config.sources.iter().map(|it| source(it, config, window, masker).boxed()));
    pending.extend(config.providers.iter().map(|it| provider(it, config, masker).boxed()));
    pending.extend(config.otlp.iter().map(|it| collector(it, config, masker).boxed()));
    let mut checks = join_all(pending).await;
    if config.sources.is_empty() {
        let problem = anyhow::anyhow!("no source is configured; run `sentinel init`");
        checks.push(Check::new("sources", "", "").misconfigured(&problem));
    }
    checks.extend(actions(config));
    checks.push(store(&setup));
    for text in checks.iter_mut().flat_map(|it| it.found.iter_mut().chain(&mut it.problems)) {
        *text = masker.mask(text).replace('\n', " ");
    }

    let all_well = checks.iter().all(|check| check.state == State::Ok);
    let text = if args.json {
        format!("{:#}", serde_json::json!({"ok": all_well, "checks": checks}))
    } else {
        table(&checks, config)?
    };
    print_then(&text, if all_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn source(source: &SourceConfig, config: &Config, window: Window, masker: &Masker) -> Check {
    let check = Check::new(&source.name, &source.kind, source.settings.place("url"));
    let connection = match sources::connect(source, masker) {
        Ok(connection) => connection,
        Err(error) => return check.misconfigured(&error),
    };
    let deadline = source.timeout.unwrap_or(config.limits.source_call);
    let mut check = check.timed(within(deadline, connection.backend.probe())).await;
    if check.state == State::Ok {
        let survey = sources::survey(source, &connection, config, window).await;
        check.found.extend(survey.found);
        check.problems = survey.problems;
        check.state = if check.problems.is_empty() { State::Ok } else { State::Warning };
    }
    check
}

async fn provider(section: &Section, config: &Config, masker: &Masker) -> Check {
    let place = section.place("url");
    match llm::Provider::new(section, masker) {
        Ok(it) => Check::new(it.name(), "provider", place).timed(it.check(&config.limits)).await,
        Err(error) => {
            let name = section.get("name").and_then(toml::Value::as_str).unwrap_or("provider");
            Check::new(name, "provider", place).misconfigured(&error)
        }
    }
}

async fn collector(section: &Section, config: &Config, masker: &Masker) -> Check {
    let check = Check::new("otlp", "trace export", section.place("url"));
    match Destination::new(section, masker) {
        Ok(destination) => {
            let accepted =
                async { destination.send(&[]).await.map(|()| "accepts OTLP".to_owned()) };
            check.timed(within(config.limits.source_call, accepted)).await
        }
        Err(error) => check.misconfigured(&error),
    }
}

/// Nothing is run: this only shows that the actions, grants and gate are well formed.
fn actions(config: &Config) -> Option<Check> {
    let check = Check::new("actions", "policy", "");
    match Policy::new(config) {
        Ok(policy) if policy.actions.is_empty() => None,
        Ok(policy) => {
            Some(Check { found: vec![format!("{} defined", policy.actions.len())], ..check })
        }
        Err(error) => Some(check.misconfigured(&error)),
    }
}

fn store(setup: &Setup) -> Check {
    let check = Check::new("history", "data folder", "");
    match memory::Settings::new(&setup.config.memory).and_then(|_| setup.open_store()) {
        Ok(store) => Check { found: vec![store.folder().display().to_string()], ..check },
        Err(error) => check.misconfigured(&error),
    }
}

fn table(checks: &[Check], config: &Config) -> Result<String> {
    let widest = |part: fn(&Check) -> &str| checks.iter().map(|it| part(it).chars().count()).max();
    let (names, kinds) = (widest(|it| &it.name).unwrap_or(0), widest(|it| &it.kind).unwrap_or(0));
    let mut text = String::new();
    for Check { name, kind, state, latency_ms, found, problems, place } in checks {
        let word = match state {
            State::Ok => "ok",
            State::Warning => "WARNING",
            State::Refused => "REFUSED",
            State::Failed => "FAILED",
        };
        let latency = latency_ms.map(|ms| format!("{ms} ms")).unwrap_or_default();
        let row =
            format!("{word:7}  {name:names$}  {kind:kinds$}  {latency:>8}  {}", found.join(", "));
        writeln!(text, "{}", row.trim_end())?;
        for problem in problems {
            let place = if problem.contains(place) { String::new() } else { format!(" ({place})") };
            writeln!(text, "         {problem}{place}")?;
        }
    }
    if config.providers.is_empty() {
        text += "\nNo model is configured, so the built-in analyst will answer.";
    }
    match checks.iter().filter(|check| check.state != State::Ok).count() {
        0 => text += "\nAll is well.",
        failing => write!(text, "\n{failing} of {} checks did not pass.", checks.len())?,
    }
    Ok(text)
}
