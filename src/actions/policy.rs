//! The gate's first two layers, scope and rules, which need no model.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, Result, ensure};
use chrono::TimeDelta;
use serde::{Deserialize, Deserializer, de::Error};

use super::action::{Action, Plan};
use crate::{
    config::Config,
    domain::{
        ActionCall, AgentName, DEFAULT_PROPOSAL_TTL, Objection, Proposal, ProviderName, Ruling,
        Scope, Timestamp, clip,
    },
};

const MAX_PROPOSAL_TTL: Duration = Duration::from_hours(7 * 24);

/// What the user allows, from `[[action]]`, `[[grant]]` and `[gate]`.
#[derive(Debug, Clone)]
pub struct Policy {
    pub actions: Vec<Action>,
    grants: Vec<Grant>,
    rules: Rules,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Grant {
    agent: AgentName,
    actions: Vec<String>,
    #[serde(default)]
    targets: Vec<Wildcard>,
    expires: Moment,
    #[serde(default)]
    unattended: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Rules {
    protected: Vec<Wildcard>,
    max_per_hour: u32,
    freeze: Vec<Freeze>,
    provider: Option<ProviderName>,
    #[serde(with = "humantime_serde")]
    proposal_ttl: Option<Duration>,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            protected: Vec::new(),
            max_per_hour: 3,
            freeze: Vec::new(),
            provider: None,
            proposal_ttl: None,
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Freeze {
    from: Moment,
    until: Moment,
    #[serde(default)]
    reason: String,
}

#[derive(Debug, Clone)]
pub(super) struct Wildcard(pub glob::Pattern);

impl<'de> Deserialize<'de> for Wildcard {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        glob::Pattern::new(&String::deserialize(deserializer)?).map(Self).map_err(D::Error::custom)
    }
}

/// A TOML date-time with its zone, quoted or not.
#[derive(Debug, Clone, Copy)]
struct Moment(Timestamp);

impl<'de> Deserialize<'de> for Moment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        text.parse().map(Self).map_err(|_| {
            D::Error::custom("give a time with its zone, such as 2027-03-01T00:00:00Z")
        })
    }
}

/// Who asks, and on what grounds.
#[derive(Debug, Clone)]
pub struct Asker {
    pub agent: AgentName,
    /// The scope that they investigated, where that is known.
    pub scope: Option<Scope>,
    pub doubts: Vec<String>,
    /// The scope labels that the alert to be silenced does not have.
    pub absent_labels: BTreeSet<String>,
    /// Why their investigation cannot justify any action.
    pub blocker: Option<String>,
}

impl Asker {
    /// An agent with no investigation behind its request.
    pub fn new(agent: AgentName) -> Self {
        Self {
            agent,
            scope: None,
            doubts: Vec::new(),
            absent_labels: BTreeSet::new(),
            blocker: None,
        }
    }

    pub fn of(proposal: &Proposal) -> Self {
        Self {
            scope: Some(proposal.scope.clone()),
            doubts: proposal.doubts.clone(),
            absent_labels: proposal.absent_labels.clone(),
            ..Self::new(proposal.agent.clone())
        }
    }
}

/// What the rules need to know of the world.
#[derive(Debug, Clone, Copy)]
pub struct Circumstances {
    pub now: Timestamp,
    pub revoked: bool,
    pub uses_this_hour: u32,
}

pub fn objection(ruling: Ruling, rule: &str, reason: impl ToString) -> Objection {
    Objection { ruling, rule: rule.to_owned(), reason: reason.to_string() }
}

impl Policy {
    pub fn new(config: &Config) -> Result<Self> {
        let mut actions: Vec<Action> = Vec::new();
        for section in &config.actions {
            let action = Action::new(section, &config.sources)?;
            let unique = actions.iter().all(|other| other.name != action.name);
            ensure!(
                unique,
                "{}: two actions are named `{}`; rename one",
                section.place("name"),
                action.name
            );
            actions.push(action);
        }
        let mut grants = Vec::new();
        for section in &config.grants {
            let grant: Grant = section.parse()?;
            for name in &grant.actions {
                ensure!(
                    actions.iter().any(|action| action.name == *name),
                    "{}: no action is named `{name}`",
                    section.place("actions")
                );
            }
            grants.push(grant);
        }
        let rules: Rules = config.gate.parse()?;
        let ordered = rules.freeze.iter().all(|freeze| freeze.from.0 < freeze.until.0);
        ensure!(ordered, "{}: a freeze must begin before it ends", config.gate.place("freeze"));
        ensure!(
            rules.proposal_ttl.is_none_or(|ttl| !ttl.is_zero() && ttl <= MAX_PROPOSAL_TTL),
            "{}: `proposal_ttl` must be more than 0s and at most 7d",
            config.gate.place("proposal_ttl")
        );
        Ok(Self { actions, grants, rules })
    }

    /// Those that a grant names.
    pub fn agents(&self) -> BTreeSet<&str> {
        self.grants.iter().map(|grant| grant.agent.as_str()).collect()
    }

    /// Returns when a proposal that is made at `proposed_at` expires.
    pub fn get_expiry(&self, proposed_at: Timestamp) -> Timestamp {
        let ttl = self.rules.proposal_ttl.and_then(|ttl| TimeDelta::from_std(ttl).ok());
        proposed_at.checked_add_signed(ttl.unwrap_or(DEFAULT_PROPOSAL_TTL)).unwrap_or(proposed_at)
    }

    /// Returns the JSON schema of a tool's `action` argument, or `None` if no action is defined.
    pub fn get_action_schema(&self) -> Option<serde_json::Value> {
        let names: Vec<_> = self.actions.iter().map(|action| &action.name).collect();
        let usages: Vec<_> = self.actions.iter().map(Action::usage).collect();
        (!names.is_empty())
            .then(|| serde_json::json!({"type": "string", "enum": names, "description": usages.join("\n")}))
    }

    pub fn risk_provider(&self) -> Option<&ProviderName> {
        self.rules.provider.as_ref()
    }

    pub fn plan(&self, call: &ActionCall, scope: Option<&Scope>) -> Result<Plan> {
        let action = self.actions.iter().find(|action| action.name == call.action);
        action
            .with_context(|| format!("no action is named `{}`", clip(&call.action, 60)))?
            .plan(&call.parameters, scope)
    }

    pub fn objections(
        &self,
        plan: &Plan,
        asker: &Asker,
        circumstances: Circumstances,
    ) -> Vec<Objection> {
        let scope = [
            asker.blocker.clone().map(Objection::cannot_act),
            self.grant(plan, &asker.agent, circumstances),
            asker.scope.as_ref().and_then(|scope| place(plan, &scope.to_strict())),
        ];
        scope.into_iter().flatten().chain(self.rules(plan, asker, circumstances)).collect()
    }

    fn grant(
        &self,
        plan: &Plan,
        agent: &AgentName,
        circumstances: Circumstances,
    ) -> Option<Objection> {
        if circumstances.revoked {
            return Some(objection(
                Ruling::Block,
                "revoked",
                format!(
                    "the grants of {agent} are revoked; the same `sentinel revoke`, with `--lift`, restores them"
                ),
            ));
        }
        let name = &plan.action.name;
        let covers = |grant: &&Grant| {
            let target = plan
                .target
                .as_ref()
                .is_none_or(|target| grant.targets.iter().any(|allowed| allowed.0.matches(target)));
            grant.agent == *agent && grant.actions.contains(name) && target
        };
        let (current, expired): (Vec<&Grant>, Vec<&Grant>) = self
            .grants
            .iter()
            .filter(covers)
            .partition(|grant| circumstances.now < grant.expires.0);
        if current.iter().any(|grant| grant.unattended) {
            return None;
        }
        Some(match (current.is_empty(), expired.iter().map(|grant| grant.expires.0).max()) {
            (false, _) => {
                objection(Ruling::Review, "attended", "the grant does not let it run unattended")
            }
            (true, Some(at)) => {
                objection(Ruling::Block, "expired", format!("the grant expired at {at}"))
            }
            (true, None) => {
                let on =
                    plan.target.as_ref().map(|target| format!(" on {target}")).unwrap_or_default();
                objection(
                    Ruling::Block,
                    "no_grant",
                    format!("no grant lets {agent} run {name}{on}"),
                )
            }
        })
    }

    fn rules(&self, plan: &Plan, asker: &Asker, circumstances: Circumstances) -> Vec<Objection> {
        let (action, now) = (&plan.action, circumstances.now);
        let mut found = Vec::new();
        // Any parameter may name it, and many systems ignore case.
        let any_case = glob::MatchOptions { case_sensitive: false, ..glob::MatchOptions::new() };
        let is_protected = |name: &&String| {
            self.rules.protected.iter().any(|protected| protected.0.matches_with(name, any_case))
        };
        if let Some(name) =
            plan.target.iter().chain(plan.call.parameters.values()).find(is_protected)
        {
            found.push(objection(Ruling::Block, "protected", format!("{name} is protected")));
        }
        if let Some(freeze) =
            self.rules.freeze.iter().find(|freeze| (freeze.from.0..freeze.until.0).contains(&now))
        {
            found.push(objection(
                Ruling::Block,
                "freeze",
                format!("changes are frozen until {} {}", freeze.until.0, freeze.reason).trim(),
            ));
        }
        let limit = action.max_per_hour.unwrap_or(self.rules.max_per_hour);
        if circumstances.uses_this_hour >= limit {
            found.push(objection(
                Ruling::Block,
                "rate_limit",
                format!("{} has reached its limit of {limit} an hour", action.name),
            ));
        }
        if action.undo.is_none() {
            found.push(objection(
                Ruling::Review,
                "irreversible",
                "the action defines no way to undo it",
            ));
        }
        if !asker.doubts.is_empty() {
            found.push(objection(Ruling::Review, "doubtful_grounds", asker.doubts.join("; ")));
        }
        found
    }
}

/// Staging's `cart` is not production's.
fn place(plan: &Plan, investigated: &Scope) -> Option<Objection> {
    let spell = |scope: &Scope| {
        if scope.is_empty() { "no stated scope".to_owned() } else { scope.to_string() }
    };
    let reason = format!(
        "the investigation has {}, and the action has {}",
        spell(investigated),
        spell(&plan.scope)
    );
    if !investigated.is_consistent_with(&plan.scope.0) {
        return Some(objection(Ruling::Block, "other_scope", reason));
    }
    (*investigated != plan.scope).then(|| objection(Ruling::Review, "unsure_scope", reason))
}
