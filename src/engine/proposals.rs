//! Takes a proposal from its draft, through the gate and a decision, to its execution or closure.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Workspace;
use crate::{
    actions::{Asker, Closure, Draft, Gate, Grounds, list_missed_events, local_user},
    agent::check,
    domain::{
        ActionCall, AgentName, Check, Decider, EventKind, GateVerdict, GatedAction, IncidentState,
        Objection, Progress, Proposal, ProposalId, ProposalRecord, Redact, Ruling, Update,
    },
};

/// The name under which grants know sentinel's own investigations.
const AGENT: &str = "sentinel";
const MAX_UNSUPPORTED_CLAIMS: usize = 3;

/// The outcome of submitting a draft.
pub enum Submission {
    Recorded(Proposal),
    /// The investigation already has this proposal.
    Duplicate(Proposal),
}

impl Workspace {
    pub fn gate(&self) -> Result<Gate> {
        let store = self
            .store
            .as_ref()
            .filter(|_| self.is_saving())
            .context("nothing is being saved, so no action can run")?;
        Gate::open(self.policy.clone(), store, self.journal().masker())
    }

    /// Ends a question with the model's draft, or else the analyst's. Gives the proposal if it
    /// may run unattended.
    pub(super) async fn propose_fix(&self) -> Option<ProposalId> {
        let by_model = self
            .journal()
            .read(|state| state.report().is_some_and(|report| !report.answered_by.is_builtin()));
        let drafted = self.drafts.take().filter(|_| by_model);
        let builtin = || self.journal().read(|state| Draft::from_findings(state, &self.policy));
        let (checked, draft) = (drafted.is_none(), drafted.or_else(builtin)?);
        let Submission::Recorded(proposal) = self.submit(draft, AGENT.into(), checked).await else {
            return None;
        };
        proposal
            .action
            .is_some_and(|action| action.verdict.ruling() == Ruling::Allow)
            .then_some(proposal.id)
    }

    /// Returns the verdict on a call that `agent` would run itself, by the rules for a proposal.
    pub async fn consult_gate(&self, agent: AgentName, call: &ActionCall) -> Result<Value> {
        let grounds = self.journal().read(|state| Grounds::assess(state, Some(call), &self.policy));
        let asker = Asker {
            scope: Some(self.scope()),
            doubts: grounds.doubts,
            absent_labels: grounds.absent_labels,
            blocker: self.find_blocker(),
            ..Asker::new(agent)
        };
        let mut verdict = self.gate()?.consult(call, &asker, &self.agent.chain).await?;
        verdict["runbook_excerpts"] = serde_json::to_value(grounds.runbook_excerpts)?;
        Ok(verdict)
    }

    /// Records a draft with the gate's verdict, unless the same fix has already been proposed.
    /// `checked` says that code wrote its text.
    pub async fn submit(&self, draft: Draft, agent: AgentName, checked: bool) -> Submission {
        self.reconcile_proposals();
        let (state, scope) = (self.journal().snapshot(), self.scope().to_strict());
        let mut grounds = Grounds::assess(&state, draft.call.as_ref(), &self.policy);
        if !checked {
            let text = [&*draft.summary, &draft.risk, &draft.undo].join("\n\n");
            let claims = check::claims(&self.journal().masker().mask(&text), &state).into_iter();
            let unsupported = claims.filter(|claim| claim.check == Check::Unsupported);
            grounds.doubts.extend(
                unsupported
                    .take(MAX_UNSUPPORTED_CLAIMS)
                    .map(|claim| format!("unsupported: {}", claim.text)),
            );
        }
        let call = draft.call.as_ref().map(|call| {
            self.policy.plan(call, Some(&scope)).map_or_else(|_| call.clone(), |plan| plan.call)
        });
        let mut proposal = draft.into_proposal(agent, scope, &state, &self.policy, grounds);
        proposal.cli_flags.clone_from(&self.setup.cli_flags);
        proposal.redact(self.journal().masker());
        let earlier_records = state.proposals.clone();
        drop(state);

        let mut equivalents = earlier_records.iter().rev().filter(|record| {
            let earlier = &record.proposal;
            match &earlier.action {
                Some(action) => {
                    Some(&action.call) == call.as_ref()
                        && (&earlier.agent, &earlier.scope) == (&proposal.agent, &proposal.scope)
                }
                None => call.is_none() && earlier.summary == proposal.summary,
            }
        });
        let equivalent = equivalents.next();
        if let Some(record) = equivalent.filter(|record| self.is_in_force(record)) {
            return Submission::Duplicate(record.proposal.clone());
        }
        if let Some(call) = call {
            if let Err(error) = self.file_with_gate(&mut proposal, &call).await {
                proposal.action = Some(self.block_call(call, &proposal, &error));
                proposal.redact(self.journal().masker());
            }
            // A blocked call is judged again, since the reason may have gone, but listed once.
            if let Some(record) = equivalent.filter(|record| {
                record.proposal.is_blocked() && record.proposal.action == proposal.action
            }) {
                return Submission::Duplicate(record.proposal.clone());
            }
        }
        self.journal().emit(EventKind::Proposed(Box::new(proposal.clone())));
        self.reconcile_proposals();
        Submission::Recorded(proposal)
    }

    /// Returns false if the same fix may be proposed again.
    fn is_in_force(&self, record: &ProposalRecord) -> bool {
        match record.progress.last() {
            Some((_, Progress::Stopped { .. })) => false,
            // A change to its action has made it unusable for good.
            None if record.is_undecided() => {
                self.gate().is_ok_and(|gate| gate.is_intact(&record.proposal.id))
            }
            _ => !record.proposal.is_blocked(),
        }
    }

    async fn file_with_gate(&self, proposal: &mut Proposal, call: &ActionCall) -> Result<()> {
        // A replay or a demo leaves nothing in the audit log.
        self.ensure_live()?;
        let gate = self.gate()?;
        let asker = Asker { blocker: self.find_blocker(), ..Asker::of(proposal) };
        proposal.action = Some(gate.judge(call, &asker, &self.agent.chain).await?);
        let id =
            self.journal().read(|state| state.id.clone()).context("nothing was investigated")?;
        if proposal.is_blocked() { Ok(()) } else { gate.file(proposal, &id).await }
    }

    fn block_call(
        &self,
        call: ActionCall,
        proposal: &Proposal,
        error: &anyhow::Error,
    ) -> GatedAction {
        let plan = self.policy.plan(&call, Some(&proposal.scope));
        let command = plan.map(|plan| plan.effect.to_string()).unwrap_or_default();
        let objections = vec![Objection::cannot_act(format!("{error:#}"))];
        GatedAction { call, command, verdict: GateVerdict { objections, risk: None } }
    }

    pub(super) fn ensure_live(&self) -> Result<()> {
        ensure!(
            self.setup.origin.is_live() && self.setup.at.is_none() && self.scenario.is_none(),
            "this investigation is of recorded or past data, so it cannot act on live systems"
        );
        Ok(())
    }

    /// Returns why this investigation cannot justify any action.
    fn find_blocker(&self) -> Option<String> {
        let is_resolved = self.journal().read(|state| state.state == IncidentState::Resolved);
        let not_live = self.ensure_live().err().map(|error| error.to_string());
        not_live.or_else(|| is_resolved.then(|| "the incident is resolved".to_owned()))
    }

    pub(super) fn get_record(&self, id: &ProposalId) -> Result<ProposalRecord> {
        let record = self.journal().read(|state| state.proposal(id).cloned());
        record.with_context(|| format!("this investigation has no proposal `{id}`"))
    }

    /// Records what became of the undecided proposals without this engine: an expiry, or a
    /// closure or a decision in another process.
    pub(super) fn reconcile_proposals(&self) {
        let Some(store) = &self.store else { return };
        let missed = list_missed_events(store, &self.journal().snapshot());
        match missed {
            Ok(events) => {
                for event in events {
                    self.journal().emit(event);
                }
            }
            Err(error) => {
                self.tell(Update::Notice(format!("cannot read the proposals: {error:#}")))
            }
        }
    }

    /// Closes the proposals that can run and whose call satisfies `is_affected`.
    pub(super) async fn close_proposals(
        &self,
        closure: Closure,
        is_affected: impl Fn(&ActionCall) -> bool,
    ) -> Result<()> {
        let ids: Vec<_> = self.journal().read(|state| {
            let proposals = state.proposals.iter().map(|record| &record.proposal);
            let affected = proposals.filter(|proposal| {
                !proposal.is_blocked()
                    && proposal.action.as_ref().is_some_and(|action| is_affected(&action.call))
            });
            affected.map(|proposal| proposal.id.clone()).collect()
        });
        if !ids.is_empty() {
            self.gate()?.close_proposals(ids, closure).await?;
            self.reconcile_proposals();
        }
        Ok(())
    }

    pub(super) async fn reject(&self, id: &ProposalId) -> Result<()> {
        let (shown, by) = (self.get_record(id)?.proposal, Decider::Human(local_user()));
        let rejected = self.gate()?.reject(&shown, by.clone()).await;
        rejected.inspect_err(|_| self.reconcile_proposals())?;
        self.record_progress(id, Progress::Rejected(by));
        Ok(())
    }

    /// Returns whether the action ran.
    pub(super) async fn carry_out(&self, id: &ProposalId, by: Decider) -> Result<bool> {
        let (gate, shown) = (self.gate()?, self.get_record(id)?.proposal);
        let approved = gate.approve(&shown, by.clone(), self.find_blocker()).await;
        approved.inspect_err(|_| self.reconcile_proposals())?;
        self.record_progress(id, Progress::Approved(by));
        let progress = gate.execute(id).await;
        let ran = matches!(progress, Progress::Ran { .. });
        self.record_progress(id, progress);
        self.reconcile_proposals();
        Ok(ran)
    }

    pub(super) fn record_progress(&self, id: &ProposalId, progress: Progress) {
        self.journal().emit(EventKind::Progressed {
            proposal: id.clone(),
            progress,
            when: self.now(),
        });
    }
}
