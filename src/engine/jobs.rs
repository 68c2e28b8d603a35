//! The work that commands set off.

use anyhow::{Context, Result, ensure};
use futures::future::join_all;

use super::Workspace;
use crate::{
    actions::{Closure, Gate},
    agent::{analyst, sweep},
    domain::{
        ActionCall, Alert, Confirmation, EventKind, Findings, IncidentState, Inquiry,
        Investigation, ProposalId, Query, SourceName, Update,
    },
    memory::{Memory, find_named_services, infer_fault_type},
};

/// Each sweep adds evidence, so a forgotten watch must end.
const WATCH_SWEEPS: u32 = 480;

impl Workspace {
    /// Gives the proposal that may run unattended, if there is one.
    pub(super) async fn answer(
        self,
        question: String,
        page: Option<Alert>,
    ) -> Result<Option<ProposalId>> {
        let inquiry = self.inquire(&question, page).await?;
        self.drafts.take();
        let report = self.agent.investigate(&inquiry).await;
        self.journal().draft("");
        self.journal().emit(EventKind::Reported(report));
        let findings = self.journal().read(|state| state.findings.clone());
        self.record_late_recoveries(Some(&findings)).await;
        Ok(self.propose_fix().await)
    }

    /// Resolving an incident closes its proposals.
    pub(super) async fn mark_state(&self, state: IncidentState) -> Result<()> {
        self.journal().emit(EventKind::Marked { state, when: self.now() });
        self.close_proposals(Closure::IncidentResolved, |_| state == IncidentState::Resolved).await
    }

    pub(super) async fn dismiss_suspect(&self, suspect: String) -> Result<()> {
        self.journal().emit(EventKind::Dismissed { suspect: suspect.clone(), when: self.now() });
        let names_suspect =
            |call: &ActionCall| call.parameters.values().any(|value| *value == suspect);
        self.close_proposals(Closure::TargetDismissed, names_suspect).await
    }

    pub(super) async fn resolve(&self, confirmation: Confirmation) -> Result<()> {
        ensure!(
            self.journal().read(|state| state.inquiry().is_some()),
            "nothing has been investigated yet"
        );
        let marked = self.mark_state(IncidentState::Resolved).await;
        self.confirm_cause(confirmation).and(marked)
    }

    fn confirm_cause(&self, mut confirmation: Confirmation) -> Result<()> {
        let when = self.now();
        // Only a cause that someone has confirmed is remembered.
        if confirmation.cause.trim().is_empty() {
            return Ok(());
        }
        // Correcting the cause must not erase the fix.
        let earlier = self.journal().read(|state| state.confirmed.clone()).unwrap_or_default();
        if confirmation.fix.trim().is_empty() {
            confirmation.fix = earlier.fix;
        }
        if confirmation.fault_type.is_unknown() {
            confirmation.fault_type = self.journal().read(|state| {
                let list_names = |cause| find_named_services(cause, state);
                let is_same_cause = list_names(&earlier.cause) == list_names(&confirmation.cause);
                if is_same_cause && !earlier.fault_type.is_unknown() {
                    earlier.fault_type
                } else {
                    infer_fault_type(&confirmation.cause, state)
                }
            });
        }
        self.journal().emit(EventKind::Confirmed { confirmation, when });
        if self.setup.origin.is_synthetic() {
            return Ok(());
        }
        let store = self
            .store
            .clone()
            .context("nothing is being saved, so the cause will not be remembered")?;
        Memory(store).remember(&self.journal().snapshot())
    }

    pub(super) fn revoke(&self) -> Result<()> {
        Gate::revoke(
            self.store.as_ref().context(
                "nothing is being saved, so no action can run here; nothing was revoked",
            )?,
            None,
        )?;
        self.journal().emit(EventKind::Revoked { when: self.now() });
        self.tell(Update::Notice(
            "Every grant is revoked. `sentinel revoke --lift` restores them.".to_owned(),
        ));
        Ok(())
    }

    pub(super) async fn run_query(self, query: Query, source: Option<SourceName>) {
        let able =
            query.capability().map(|needed| self.collector().sources(needed)).unwrap_or_default();
        let sources: Vec<_> = able
            .into_iter()
            .filter(|name| source.as_ref().is_none_or(|chosen| chosen == name))
            .collect();
        if sources.is_empty() {
            return self.refuse("no source can answer that query");
        }
        self.start(&query.to_string());
        let request = self.request(query);
        join_all(sources.iter().map(|source| self.collector().gather(source, request.clone())))
            .await;
    }

    /// The sweep runs again too: its later queries depend on the answers to those that failed.
    pub(super) async fn run_missed(self, source: SourceName) {
        if !self.journal().read(Investigation::is_running) {
            self.sweep_again().await;
        }
        let missed: Vec<_> = self
            .journal()
            .read(|state| state.missed(&source).iter().map(|old| old.request.clone()).collect());
        join_all(missed.into_iter().map(|request| self.collector().gather(&source, request))).await;
    }

    pub(super) async fn watch(self) {
        for _ in 0..WATCH_SWEEPS {
            if !self.journal().read(Investigation::is_running) {
                let before = self.journal().read(|state| state.findings.clone());
                if let Some(after) = self.sweep_again().await {
                    let (trend, summary) =
                        self.journal().read(|state| analyst::trend(&before, &after, state));
                    self.journal().emit(EventKind::Watched { trend, summary, when: self.now() });
                    self.record_late_recoveries(Some(&after)).await;
                }
            }
            tokio::time::sleep(self.setup.config.limits.watch_interval).await;
        }
        self.tell(Update::Watching(false));
        self.tell(Update::Notice(format!("Watch mode stopped after {WATCH_SWEEPS} sweeps.")));
    }

    /// Returns `None` if there is no question yet, or no source.
    pub(super) async fn sweep_again(&self) -> Option<Findings> {
        if self.collector().is_empty() {
            return None;
        }
        let inquiry = Inquiry {
            window: self.window(),
            ..self.journal().read(|state| state.inquiry().cloned())?
        };
        Some(sweep::run(self.collector(), &inquiry, &self.agent.profile).await)
    }
}
