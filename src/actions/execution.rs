//! Runs an approved proposal, at most once.

use anyhow::{Context, Result, anyhow, ensure};
use chrono::Utc;

use super::{
    EntryKind, Gate,
    action::{Effect, Plan},
    silence::SilenceRequest,
};
use crate::{
    domain::{Progress, Proposal, ProposalId},
    http::process::{Captured, Exit, Program},
    mask::SHORTEST_SECRET,
    sources::alertmanager::Alertmanager,
    store::ProposalState::{Approved, Failed, Running, Succeeded},
};

const MAX_STREAM_BYTES: usize = 1 << 20;
/// How much is kept of both the start and the end of each output stream.
const KEPT_OUTPUT_BYTES: usize = 2000;

impl Gate {
    /// Gives `Ran`, or `Stopped` if the last check failed.
    pub async fn execute(&self, id: &ProposalId) -> Progress {
        let claiming = id.clone();
        let (proposal, plan) = match self.blocking(move |gate| gate.claim(&claiming)).await {
            Ok(claimed) => claimed,
            Err(error) => return Progress::Stopped { reason: format!("{error:#}") },
        };
        let result = self.perform(&proposal, &plan).await;
        let succeeded = result.is_ok();
        let mut output = self.masker.mask(&result.unwrap_or_else(|error| format!("{error:#}")));
        let recorded = self.blocking(move |gate| {
            let end = if succeeded { Succeeded } else { Failed };
            gate.store.advance(&proposal.id, Running, end)?;
            let detail = format!("{} {}", end.word(), proposal.id);
            gate.audit.append(
                &gate.files.lock()?,
                EntryKind::Execution,
                proposal.agent.as_str(),
                &detail,
            )
        });
        if let Err(error) = recorded.await {
            output = format!("{output}\n(the outcome could not be logged: {error:#})");
        }
        Progress::Ran { succeeded, output }
    }

    /// Everything is on disk before the command starts, so a crash can lose a run but never
    /// repeat one.
    fn claim(&self, id: &ProposalId) -> Result<(Proposal, Plan)> {
        let lock = self.files.lock()?;
        let check = || {
            let (proposal, plan) = self.approved(&self.store.proposal(id)?)?;
            ensure!(proposal.id == *id, "its row holds another proposal");
            ensure!(
                self.store.advance(id, Approved, Running)? && self.files.claim_run(id)?,
                "it has already been run"
            );
            Ok((proposal, plan))
        };
        let (proposal, plan) = check().inspect_err(|error| {
            let detail = self.masker.mask(&format!("refused {id}: {error:#}"));
            let _ = self.store.advance(id, Approved, Failed);
            let _ = self.audit.append(&lock, EntryKind::Execution, "sentinel", &detail);
        })?;
        self.store.add_use(&plan.action.name, Utc::now())?;
        let detail = self.masker.mask(&format!("started {id}: {}", plan.effect));
        self.audit.append(&lock, EntryKind::Execution, proposal.agent.as_str(), &detail)?;
        Ok((proposal, plan))
    }

    async fn perform(&self, proposal: &Proposal, plan: &Plan) -> Result<String> {
        let timeout = plan.action.timeout();
        match plan.effect.clone() {
            Effect::Command { argv, env, folder } => {
                let passed = env
                    .iter()
                    .filter_map(|name| Some((format!("${name}"), std::env::var(name).ok()?)));
                let passed: Vec<_> =
                    passed.filter(|(_, value)| value.len() >= SHORTEST_SECRET).collect();
                let hide = |text: String| {
                    passed.iter().fold(text, |text, (name, value)| text.replace(value, name))
                };
                let finished = Program { argv, pass_env: env, folder: Some(folder) }
                    .run(timeout, MAX_STREAM_BYTES)
                    .await?;
                // Masked before it is shortened: half a secret matches no rule.
                let format_stream = |stream: &Captured| {
                    let text = elide_middle(self.masker.mask(&hide(stream.text())).trim());
                    text + if stream.cut { "\n[output past 1 MiB was discarded]" } else { "" }
                };
                let failure = match finished.exit {
                    Exit::Code(0) => None,
                    Exit::Code(code) => Some(format!("it exited with {code}")),
                    Exit::Signalled => Some("it was killed by a signal".to_owned()),
                    Exit::TimedOut => Some(format!(
                        "it was killed at its timeout of {}, and may have had some effect",
                        humantime::format_duration(timeout)
                    )),
                };
                let streams = [&finished.stdout, &finished.stderr].map(format_stream);
                let parts = failure.iter().chain(&streams).filter(|part| !part.is_empty());
                let output = parts.map(String::as_str).collect::<Vec<_>>().join("\n");
                if failure.is_some() { Err(anyhow!(output)) } else { Ok(output) }
            }
            Effect::Silence { matchers, duration, .. } => {
                let source = plan.action.alertmanager().context("it has no Alertmanager")?;
                let request = SilenceRequest {
                    server: &Alertmanager::new(source, &self.masker)?,
                    matchers: &matchers,
                    scope: &plan.scope,
                    duration,
                    proposal_id: &proposal.id,
                };
                let outcome = tokio::time::timeout(timeout, request.create_and_verify()).await;
                outcome.ok().context("Alertmanager timed out; the silence may or may not exist")?
            }
        }
    }
}

/// Keeps the start and the end of a long output, where a command says why it stopped.
fn elide_middle(text: &str) -> String {
    if text.len() <= 2 * KEPT_OUTPUT_BYTES {
        return text.to_owned();
    }
    let head_end = text.floor_char_boundary(KEPT_OUTPUT_BYTES);
    let tail_start = text.ceil_char_boundary(text.len() - KEPT_OUTPUT_BYTES);
    let omitted_count = tail_start - head_end;
    format!("{}\n[{omitted_count} bytes omitted]\n{}", &text[..head_end], &text[tail_start..])
}
