//! Freezes an investigation's window into a scenario folder, masked.
//!
//! The sweep runs again on the sources, and its answers are kept, so that a replay ranks the same
//! suspects whatever the sources were. The raw data is kept beside them for every other question.

mod expiry;
mod files;
mod metrics;
mod raw;
mod tap;

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, Result, ensure};

use self::{files::Draft, raw::Copier};
use crate::{
    agent::sweep,
    config::read_text,
    domain::{Capability, Failure, Findings, Investigation, Outcome, SourceName},
    engine::Setup,
    health::Board,
    journal::Journal,
    mask::Masker,
    sources::{
        Collector, Connection,
        scenario::{
            manifest::{FORMAT_VERSION, Manifest},
            replay::{ANSWERS, INDEX, Part},
        },
    },
};

const MAX_INDEX_BYTES: u64 = 64 << 20;
const NO_SOURCE: &str = "no source is configured to capture from; give the flags or --config that the investigation had";

#[derive(Debug)]
pub struct Captured {
    /// What the sweep finds in the capture.
    pub findings: Findings,
    /// What could not be captured, each with its source.
    pub gaps: Vec<String>,
}

/// No source could be read, so nothing was written.
#[derive(Debug, thiserror::Error)]
#[error("no source could be read, so nothing was captured: {0}")]
pub struct NothingRead(String);

/// `output` must be new or empty. It appears whole or not at all.
pub async fn capture(
    setup: &Setup,
    investigation: &Investigation,
    output: &Path,
) -> Result<Captured> {
    let inquiry = investigation.inquiry().context("this investigation has no question yet")?;
    let draft = Draft::new(output)?;
    let store = setup.data_dir.as_ref().map(|_| setup.open_store()).transpose()?;
    let masker = setup.masker(store.as_ref())?;
    let connections = connect(setup, investigation, &masker)?;
    let learnt = || store.as_ref()?.active_profile().ok();
    let profile = setup.profile.clone().or_else(learnt).unwrap_or_default();
    let collector = |connections| {
        let journal = Journal::new(masker.clone(), Investigation::default());
        Collector::new(&Board::new(journal, setup.config.limits.clone()), connections)
    };

    let (tapped, tape) = tap::tap(&connections, investigation);
    let swept = collector(tapped);
    let findings = sweep::run(&swept, inquiry, &profile).await;
    if !tape.was_answered() {
        swept.journal().read(refuse_unread)?;
    }
    let mut answers = tape.observations(&swept);

    let mut window = investigation.window().unwrap_or(inquiry.window);
    window.start = findings.window.map_or(window.start, |swept| swept.start.min(window.start));
    let copier = Copier {
        collector: collector(connections.clone()),
        draft: &draft,
        answers: &answers,
        investigation,
    };
    let (mut parts, mut expired) = (Vec::new(), Vec::new());
    let part = |source, capability, folder: String| Part {
        source,
        capability,
        folder: folder.into(),
        window,
        scope: inquiry.scope.clone(),
        failure: None,
        gaps: Vec::new(),
        incomplete_metrics: BTreeSet::new(),
    };
    for (connection, capability, folder) in places(&connections) {
        let mut part = part(connection.name.clone(), capability, folder);
        copier.copy(connection, &mut part).await?;
        if part.failure.is_none() && copier.has_expired(&part).await {
            part.gaps.push(expiry::EXPIRED.to_owned());
            expired.push(part.clone());
        }
        parts.push(part);
    }
    for (source, capability) in left_out(investigation, &connections) {
        let failure = Some(Failure::unavailable("it was not among the sources of the capture"));
        parts.push(Part { failure, ..part(source, capability, "sources/0".to_owned()) });
    }
    expired.iter().for_each(|part| expiry::mark(&mut answers, part));

    let manifest = Manifest {
        version: Some(FORMAT_VERSION),
        title: investigation.title.clone(),
        question: inquiry.question.clone(),
        now: inquiry.window.end.to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true).into(),
        since: humantime::format_duration(inquiry.window.length().to_std()?).to_string(),
        widen: inquiry.may_widen,
        scope: inquiry.scope.0.clone(),
        page: inquiry.page.clone(),
    };
    draft.write("scenario.toml", toml::to_string(&manifest)?).await?;
    draft.write(INDEX, serde_json::to_string_pretty(&parts)? + "\n").await?;
    draft.write_json_lines(format!("{ANSWERS}.gz"), answers).await?;
    draft.keep()?;
    Ok(Captured { findings, gaps: parts.iter().flat_map(gaps).collect() })
}

/// What a capture on disk lacks, each with its source.
pub fn gaps_in(folder: &Path) -> Result<Vec<String>> {
    let file = folder.join(INDEX);
    let parts: Vec<Part> = serde_json::from_str(&read_text(&file, MAX_INDEX_BYTES)?)
        .with_context(|| format!("{} is damaged", file.display()))?;
    Ok(parts.iter().flat_map(gaps).collect())
}

fn connect(
    setup: &Setup,
    investigation: &Investigation,
    masker: &Masker,
) -> Result<Vec<Connection>> {
    let setup = Setup { origin: investigation.origin.clone(), ..setup.clone() };
    let connections = match setup.open_scenario(masker)? {
        Some(scenario) => scenario.connections.clone(),
        None => {
            ensure!(setup.origin.is_live(), "a hand-off has no sources to capture from");
            setup.connect_live(masker)?
        }
    };
    ensure!(!connections.is_empty(), "{NO_SOURCE}");
    Ok(connections)
}

/// Judges by the sweep's own record: a call that an open breaker refuses never reaches the tape.
fn refuse_unread(swept: &Investigation) -> Result<()> {
    ensure!(swept.evidence.iter().any(|it| it.request.query.is_telemetry()), "{NO_SOURCE}");
    let failures = swept.evidence.iter().filter_map(|it| match &it.outcome {
        Outcome::Failed(failure) => Some(format!("{}: {failure}", it.source)),
        _ => None,
    });
    let reasons = Vec::from_iter(BTreeSet::from_iter(failures));
    ensure!(reasons.is_empty(), NothingRead(reasons.join("; ")));
    Ok(())
}

/// What the investigation read from sources that this run was not given.
fn left_out(
    investigation: &Investigation,
    given: &[Connection],
) -> BTreeSet<(SourceName, Capability)> {
    let read = investigation.evidence.iter().filter(|it| it.request.query.is_telemetry());
    read.filter(|it| given.iter().all(|connection| connection.name != it.source))
        .filter_map(|it| Some((it.source.clone(), it.request.query.capability()?)))
        .filter(|(_, capability)| *capability != Capability::External)
        .collect()
}

/// The first source of each kind of data has the usual place, and the others a folder each.
fn places(connections: &[Connection]) -> Vec<(&Connection, Capability, String)> {
    let (mut places, mut taken) = (Vec::new(), BTreeSet::new());
    for (number, connection) in (1..).zip(connections) {
        for capability in connection.backend.capabilities() {
            let folder =
                if taken.insert(capability) { String::new() } else { format!("sources/{number}") };
            places.extend(
                (capability != Capability::External).then_some((connection, capability, folder)),
            );
        }
    }
    places
}

fn gaps(part: &Part) -> impl Iterator<Item = String> {
    let missing = part.incomplete_metrics.len();
    let names = Vec::from_iter(part.incomplete_metrics.iter().take(3).cloned()).join(", ");
    let metrics =
        (missing > 0).then(|| format!("samples of {missing} metrics are missing, such as {names}"));
    let reasons =
        part.failure.iter().map(ToString::to_string).chain(part.gaps.clone()).chain(metrics);
    reasons.map(|reason| format!("{} ({}): {reason}", part.source, part.capability))
}
