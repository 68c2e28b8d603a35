//! Seals a proposal to its exact command, and signs each decision on it.

use anyhow::{Context, Result, anyhow, bail, ensure};
use chrono::Utc;

use super::{Asker, Closure, EntryKind, Gate, action::Plan, files::Lock, find_closure};
use crate::{
    domain::{Decider, GatedAction, InvestigationId, Proposal, ProposalId, Ruling},
    store::{DecisionRow, ProposalRow, ProposalState},
};

impl Gate {
    /// Stores a proposal as a draft, which is all that an agent can do.
    /// It supersedes the agent's earlier drafts of the same command.
    pub async fn file(&self, proposal: &Proposal, investigation: &InvestigationId) -> Result<()> {
        let (proposal, investigation) = (proposal.clone(), investigation.clone());
        self.blocking(move |gate| {
            let (body, plan) = (serde_json::to_string(&proposal)?, gate.plan(&proposal)?);
            let lock = gate.files.lock()?;
            gate.store.add_draft(&proposal.id, &investigation, &body, &gate.seal(&body, &plan)?)?;
            gate.supersede_duplicates(&lock, &proposal.id, &plan, |older| {
                older.agent == proposal.agent
            })
        })
        .await
    }

    /// Whether a stored proposal still matches its seal and the configuration.
    pub fn is_intact(&self, id: &ProposalId) -> bool {
        self.store.proposal(id).and_then(|row| self.unseal(&row)).is_ok()
    }

    /// `shown` is the proposal as the decider saw it, and `blocker` is why their investigation
    /// cannot act. A refusal is logged too.
    pub async fn approve(
        &self,
        shown: &Proposal,
        by: Decider,
        blocker: Option<String>,
    ) -> Result<()> {
        let shown = shown.clone();
        self.blocking(move |gate| {
            let lock = gate.files.lock()?;
            let check = || {
                let row = gate.get_open_draft(&shown.id)?;
                blocker.map_or(Ok(()), |reason| Err(anyhow!(reason)))?;
                let (stored, plan) = gate.unseal(&row)?;
                ensure!(stored == shown, "the stored proposal is not the one that was shown");
                gate.permits(&stored, &plan, &by)?;
                Ok((row, plan))
            };
            let (row, plan) = check().inspect_err(|error| {
                let detail =
                    gate.masker.mask(&format!("refused to approve {}: {error:#}", shown.id));
                let _ = gate.audit.append(&lock, EntryKind::Decision, &by.to_string(), &detail);
            })?;
            gate.record_decision(&lock, &shown, &row, ProposalState::Approved, &by)?;
            gate.supersede_duplicates(&lock, &shown.id, &plan, |_| true)
        })
        .await
    }

    pub async fn reject(&self, shown: &Proposal, by: Decider) -> Result<()> {
        let shown = shown.clone();
        self.blocking(move |gate| {
            let lock = gate.files.lock()?;
            let row = gate.get_open_draft(&shown.id)?;
            gate.record_decision(&lock, &shown, &row, ProposalState::Rejected, &by)
        })
        .await
    }

    fn get_open_draft(&self, id: &ProposalId) -> Result<ProposalRow> {
        let row = self.store.proposal(id)?;
        if let Some(closure) = find_closure(&self.store, &row)? {
            bail!("proposal {id} is closed: {closure}");
        }
        ensure!(
            row.is_in(ProposalState::Draft),
            "proposal {id} was already decided ({})",
            row.state
        );
        Ok(row)
    }

    fn record_decision(
        &self,
        lock: &Lock,
        proposal: &Proposal,
        row: &ProposalRow,
        state: ProposalState,
        decider: &Decider,
    ) -> Result<()> {
        // Logged first: a decision that is not in the log must not exist.
        let detail = format!("{} {}: {}", state.word(), proposal.id, gated(proposal)?.command);
        self.audit.append(lock, EntryKind::Decision, &decider.to_string(), &detail)?;
        self.store_decision(&proposal.id, row, state, serde_json::to_string(decider)?)
    }

    pub(super) fn record_closure(
        &self,
        lock: &Lock,
        id: &ProposalId,
        row: &ProposalRow,
        closure: &Closure,
    ) -> Result<()> {
        self.audit.append(
            lock,
            EntryKind::Decision,
            "sentinel",
            &format!("closed {id}: {closure}"),
        )?;
        self.store_decision(id, row, ProposalState::Rejected, serde_json::to_string(closure)?)
    }

    fn store_decision(
        &self,
        id: &ProposalId,
        row: &ProposalRow,
        state: ProposalState,
        by: String,
    ) -> Result<()> {
        let at = Utc::now().timestamp_millis();
        let signature = self.sign_decision(&row.seal, state, &by, at);
        let is_stored = self.store.decide(id, state, &DecisionRow { by, at, signature })?;
        ensure!(is_stored, "proposal {id} was already decided");
        Ok(())
    }

    /// The proposal of an approved row, once its seal, its signature and the rules all hold.
    pub(super) fn approved(&self, row: &ProposalRow) -> Result<(Proposal, Plan)> {
        let (proposal, plan) = self.unseal(row)?;
        let decision = row.decision.as_ref().context("nobody has approved it")?;
        let genuine =
            self.sign_decision(&row.seal, ProposalState::Approved, &decision.by, decision.at);
        ensure!(decision.signature == genuine, "it has no genuine approval");
        self.permits(&proposal, &plan, &serde_json::from_str(&decision.by)?)?;
        Ok((proposal, plan))
    }

    /// A person may overrule a review and never a block; a grant may overrule nothing.
    fn permits(&self, proposal: &Proposal, plan: &Plan, by: &Decider) -> Result<()> {
        let asker = Asker::of(proposal);
        let tolerated = if *by == Decider::Grant { Ruling::Allow } else { Ruling::Review };
        let now = self.objections(plan, &asker)?;
        match gated(proposal)?
            .verdict
            .objections
            .iter()
            .chain(&now)
            .find(|found| found.ruling > tolerated)
        {
            Some(found) => {
                bail!("the gate says {} ({}): {}", found.ruling, found.rule, found.reason)
            }
            None => Ok(()),
        }
    }

    pub(super) fn unseal(&self, row: &ProposalRow) -> Result<(Proposal, Plan)> {
        const CHANGED: &str =
            "the proposal or its action has changed since it was made; ask for a new one";
        let proposal: Proposal = serde_json::from_str(&row.body).context(CHANGED)?;
        let plan = self.plan(&proposal).context(CHANGED)?;
        ensure!(self.seal(&row.body, &plan)? == row.seal, CHANGED);
        Ok((proposal, plan))
    }

    /// Built anew from the configuration, so that no stored text is ever run.
    fn plan(&self, proposal: &Proposal) -> Result<Plan> {
        let plan = self.policy.plan(&gated(proposal)?.call, Some(&proposal.scope))?;
        Ok(plan.with_absent_labels(&proposal.absent_labels))
    }

    fn seal(&self, body: &str, plan: &Plan) -> Result<String> {
        Ok(self.key.sign(&["proposal", body, &serde_json::to_string(&plan.effect)?]))
    }

    fn sign_decision(&self, seal: &str, state: ProposalState, by: &str, at: i64) -> String {
        self.key.sign(&["decision", seal, &state.word(), by, &at.to_string()])
    }
}

fn gated(proposal: &Proposal) -> Result<&GatedAction> {
    proposal.action.as_ref().context("this proposal is advice, with nothing to run")
}
