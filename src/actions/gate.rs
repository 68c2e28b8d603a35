//! The gate: the most severe of scope, rules and a model's risk score.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use chrono::{TimeDelta, Utc};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Asker, Audit, Circumstances, EntryKind, Policy, action::Plan, files::Files, policy::objection,
    risk,
};
use crate::{
    domain::{
        ActionCall, AgentName, GateVerdict, GatedAction, Labels, Masked, Objection, Redact, Ruling,
        Scope,
    },
    llm::Chain,
    mask::{Key, Masker, is_placeholder_in},
    store::Store,
};

#[derive(Clone)]
pub struct Gate {
    pub(super) policy: Arc<Policy>,
    pub(super) store: Store,
    pub(super) files: Files,
    pub(super) audit: Audit,
    /// Signs proposals and decisions.
    pub(super) key: Key,
    pub(super) masker: Masker,
}

/// What another agent or script asks.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GateRequest {
    pub agent: AgentName,
    pub action: String,
    #[serde(default)]
    pub parameters: BTreeMap<String, Value>,
    pub scope: Option<Scope>,
}

impl ActionCall {
    /// Parameters are text, but JSON writers send numbers as numbers.
    pub fn from_json(action: &str, parameters: &BTreeMap<String, Value>) -> Result<Self> {
        let text = |(name, value): (&String, &Value)| match value {
            Value::String(text) => Ok((name.clone(), text.clone())),
            Value::Number(_) | Value::Bool(_) => Ok((name.clone(), value.to_string())),
            _ => bail!("the parameter `{name}` must be a string or a number"),
        };
        Ok(Self {
            action: action.to_owned(),
            parameters: parameters.iter().map(text).collect::<Result<Labels>>()?,
        })
    }
}

/// The account that this process runs as, for the record.
pub fn local_user() -> String {
    std::env::var("USER").unwrap_or_else(|_| "the local user".to_owned())
}

impl Gate {
    pub fn open(policy: Arc<Policy>, store: &Store, masker: &Masker) -> Result<Self> {
        Ok(Self {
            policy,
            store: store.clone(),
            files: Files(store.folder().to_owned()),
            audit: Audit::open(store)?,
            key: store.key("approval")?,
            masker: masker.clone(),
        })
    }

    /// The verdict on a call that sentinel itself would run.
    pub async fn judge(
        &self,
        call: &ActionCall,
        asker: &Asker,
        chain: &Chain,
    ) -> Result<GatedAction> {
        self.pass(call, asker, chain, false).await
    }

    /// The verdict on a call that the asker will run, so an `allow` counts towards the rate limit.
    pub async fn consult(&self, call: &ActionCall, asker: &Asker, chain: &Chain) -> Result<Value> {
        let GatedAction { command, verdict, .. } = self.pass(call, asker, chain, true).await?;
        let first = verdict.objections.first();
        Ok(serde_json::json!({
            "verdict": verdict.ruling(),
            "rule": first.map(|objection| &objection.rule),
            "reason": first.map_or("every layer allows it", |objection| &objection.reason),
            "command": Some(command).filter(|command| !command.is_empty()),
            "risk": verdict.risk,
            "objections": verdict.objections,
        }))
    }

    async fn pass(
        &self,
        call: &ActionCall,
        asker: &Asker,
        chain: &Chain,
        counts: bool,
    ) -> Result<GatedAction> {
        let mut gated = GatedAction {
            call: call.clone(),
            command: String::new(),
            verdict: GateVerdict::default(),
        };
        // What is stored and shown is masked, and must be exactly what would run.
        let plan = self.policy.plan(call, asker.scope.as_ref()).and_then(|plan| {
            let shown = Masked::new(plan.call.clone(), &self.masker);
            let is_whole = *shown == plan.call
                && !shown.parameters.values().any(|value| is_placeholder_in(value));
            ensure!(
                is_whole,
                "a parameter looks like a secret; pass secrets in the action's `env`"
            );
            Ok(plan.with_absent_labels(&asker.absent_labels))
        });
        match &plan {
            Err(error) => gated.verdict.objections.push(objection(
                Ruling::Block,
                "invalid_call",
                format!("{error:#}"),
            )),
            Ok(plan) => {
                (gated.call, gated.command) = (plan.call.clone(), plan.effect.to_string());
                // A blocked call costs no tokens.
                if !self.objections(plan, asker)?.iter().any(|found| found.ruling == Ruling::Block)
                {
                    let (risk, objection) =
                        risk::assess(plan, chain, self.policy.risk_provider(), &self.masker).await;
                    gated.verdict =
                        GateVerdict { risk, objections: objection.into_iter().collect() };
                }
            }
        }
        let asker = asker.clone();
        self.blocking(move |gate| {
            // The rules are read under the lock, after the model's wait: a revocation may have come.
            let lock = gate.files.lock()?;
            if let Ok(plan) = &plan {
                gated.verdict.objections.splice(0..0, gate.objections(plan, &asker)?);
                gated.verdict.objections.sort_by_key(|found| Reverse(found.ruling));
            }
            gated.redact(&gate.masker);
            let ruling = gated.verdict.ruling();
            let reasons: Vec<_> = gated
                .verdict
                .objections
                .iter()
                .map(|found| format!("; {}: {}", found.rule, found.reason))
                .collect();
            let what = if gated.command.is_empty() { &gated.call.action } else { &gated.command };
            let actor = gate.masker.mask(asker.agent.as_str());
            gate.audit.append(
                &lock,
                EntryKind::Verdict,
                &actor,
                &format!("{ruling}: {what}{}", reasons.concat()),
            )?;
            if counts && ruling == Ruling::Allow {
                gate.store.add_use(&gated.call.action, Utc::now())?;
            }
            Ok(gated)
        })
        .await
    }

    /// The scope and rule layers, as of this moment.
    pub fn objections(&self, plan: &Plan, asker: &Asker) -> Result<Vec<Objection>> {
        let now = Utc::now();
        let hour_ago = now - TimeDelta::hours(1);
        let circumstances = Circumstances {
            now,
            revoked: self.files.is_revoked(&asker.agent)?,
            uses_this_hour: self.store.uses_since(&plan.action.name, hour_ago)?,
        };
        let mut objections = self.policy.objections(plan, asker, circumstances);
        let repeat = self.find_repeat(plan, hour_ago)?;
        objections.extend(repeat.map(|reason| objection(Ruling::Review, "repeated", reason)));
        Ok(objections)
    }

    /// With no agent, every agent. It takes effect before it is logged, and even if that fails.
    pub fn revoke(store: &Store, agent: Option<&AgentName>) -> Result<()> {
        let files = Files(store.folder().to_owned());
        files.revoke(agent).context("nothing was revoked")?;
        let log = || {
            Audit::open(store)?.append(
                &files.lock()?,
                EntryKind::Revocation,
                &local_user(),
                &format!("revoked {}", whose(agent)),
            )
        };
        log().context("the grants are revoked, but the audit log does not say so")
    }

    /// It is logged before it takes effect. Returns whether there was such a revocation.
    pub fn lift(store: &Store, agent: Option<&AgentName>) -> Result<bool> {
        let files = Files(store.folder().to_owned());
        Audit::open(store)?.append(
            &files.lock()?,
            EntryKind::Revocation,
            &local_user(),
            &format!("lifted any revocation of {}", whose(agent)),
        )?;
        files.lift(agent)
    }

    /// The lock and the disk are waited for off the async threads.
    pub(super) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let gate = self.clone();
        tokio::task::spawn_blocking(move || work(&gate)).await?
    }
}

fn whose(agent: Option<&AgentName>) -> String {
    agent.map_or("every grant".to_owned(), |agent| format!("the grants of {agent}"))
}
