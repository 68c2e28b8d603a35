//! Checks whether an action worked, by its proposal's own check.

use std::{collections::BTreeSet, time::Instant};

use anyhow::{Result, ensure};
use futures::future::join_all;

use super::Workspace;
use crate::{
    agent::analyst,
    analysis::{naming::subject, wording::code},
    domain::{
        Alert, AlertState, Data, EventKind, Evidence, Findings, Investigation, Progress,
        ProposalId, ProposalRecord, Query, RecoveryCheck, SourceName, Trend, Verdict,
    },
};

impl Workspace {
    /// Sweeps and checks until the check passes or the action's `verify_for` has elapsed.
    pub(super) async fn wait_for_recovery(&self, id: &ProposalId) {
        let Some(record) = self.get_record(id).ok().filter(ProposalRecord::awaits_recovery) else {
            return;
        };
        let succeeded =
            matches!(record.progress.last(), Some((_, Progress::Ran { succeeded: true, .. })));
        let action = record.proposal.action.as_ref().filter(|_| succeeded);
        let plan = action.and_then(|action| self.policy.plan(&action.call, None).ok());
        let timeout = plan.map(|plan| plan.action.verify_for()).unwrap_or_default();
        let started = Instant::now();
        loop {
            let remaining = timeout.saturating_sub(started.elapsed());
            tokio::time::sleep(self.setup.config.limits.watch_interval.min(remaining)).await;
            let findings = self.sweep_again().await;
            let (trend, summary) = self.run_check(&record, findings.as_ref()).await;
            if trend == Trend::Recovered || started.elapsed() >= timeout {
                return self.record_check(id, trend, summary);
            }
        }
    }

    /// Checks one proposal that has run, and records the result whatever it is.
    pub(super) async fn verify_proposal(&self, id: &ProposalId) -> Result<()> {
        let record = self.get_record(id)?;
        ensure!(record.has_run(), "proposal {id} has not run, so there is nothing to verify");
        self.ensure_live()?;
        if record.awaits_recovery() {
            let (trend, summary) = self.run_check(&record, None).await;
            self.record_check(id, trend, summary);
        }
        Ok(())
    }

    /// Records each recovery that came after an action's `verify_for`. `findings` are those of a
    /// sweep that has just ended, if there was one.
    pub(super) async fn record_late_recoveries(&self, findings: Option<&Findings>) {
        let mut records = self.journal().read(|state| state.proposals.clone());
        records.retain(|record| record.awaits_recovery() && self.ensure_live().is_ok());
        for record in records {
            if let (Trend::Recovered, summary) = self.run_check(&record, findings).await {
                self.record_check(&record.proposal.id, Trend::Recovered, summary);
            }
        }
    }

    /// Watch mode and the wait after the action may both see the recovery.
    fn record_check(&self, id: &ProposalId, trend: Trend, summary: String) {
        if self.get_record(id).is_ok_and(|record| record.awaits_recovery()) {
            self.record_progress(id, Progress::Rechecked { trend, summary });
        }
    }

    async fn run_check(
        &self,
        record: &ProposalRecord,
        findings: Option<&Findings>,
    ) -> (Trend, String) {
        // Healthy telemetry of another system is no recovery.
        let is_same_system = self.scope() == record.proposal.scope
            && self.gate().is_ok_and(|gate| gate.is_intact(&record.proposal.id));
        if !is_same_system {
            let summary = "The scope or the configuration is not the proposal's.";
            return (Trend::Unknown, summary.to_owned());
        }
        if let RecoveryCheck::AlertStops { name, subject } = &record.proposal.check {
            return self.check_alert(name, subject.as_deref()).await;
        }
        let cited: Vec<_> = self.journal().read(|state| {
            let cited = record.proposal.evidence.iter().filter_map(|id| state.evidence(*id));
            cited.filter(|evidence| evidence.request.query.is_telemetry()).cloned().collect()
        });
        if let Some(evidence) =
            cited.iter().find(|one| !self.can_answer(&one.source, &one.request.query))
        {
            let summary = format!("{} showed the fault, and is not configured.", evidence.source);
            return (Trend::Unknown, summary);
        }
        let after = match findings {
            Some(findings) => Some(findings.clone()),
            None => self.sweep_again().await,
        };
        let Some(after) = after else {
            return (Trend::Unknown, "No source is configured.".to_owned());
        };
        if after.verdict == Verdict::NoFault {
            return (Trend::Recovered, "A new sweep finds no fault.".to_owned());
        }
        self.journal().read(|state| {
            analyst::trend(get_findings_at_proposal(state, &record.proposal.id), &after, state)
        })
    }

    fn can_answer(&self, source: &SourceName, query: &Query) -> bool {
        query.capability().is_some_and(|needed| self.collector().sources(needed).contains(source))
    }

    /// Asks every source that has shown the alert. A silenced or pending alert has not stopped.
    async fn check_alert(&self, name: &str, expected_subject: Option<&str>) -> (Trend, String) {
        let is_active = |alert: &Alert| {
            let subjects = subject(&alert.labels).zip(expected_subject);
            alert.name == name
                && alert.state != AlertState::Resolved
                && subjects.is_none_or(|(actual, expected)| actual == expected)
        };
        let shows_alert = |evidence: &Evidence| matches!(&evidence.data, Data::Alerts(alerts) if alerts.iter().any(is_active));
        let sources: BTreeSet<_> = self.journal().read(|state| {
            let showing = state.evidence.iter().filter(|evidence| shows_alert(evidence));
            showing.map(|evidence| evidence.source.clone()).collect()
        });
        let (request, name) = (self.request(Query::Alerts), code(name));
        if let Some(source) = sources.iter().find(|source| !self.can_answer(source, &request.query))
        {
            return (Trend::Unknown, format!("{source} showed {name}, and is not configured."));
        }
        let calls = sources.iter().map(|source| self.collector().gather(source, request.clone()));
        let results = join_all(calls).await;
        if let Some(evidence) = results.iter().find(|evidence| shows_alert(evidence)) {
            return (Trend::Unchanged, format!("{name} is still active [{}].", evidence.id));
        }
        if let Some(evidence) = results.iter().find(|evidence| !evidence.is_whole()) {
            let source = &evidence.source;
            return (
                Trend::Unknown,
                format!("{source} showed {name}, and cannot be read in full now."),
            );
        }
        match results.first() {
            Some(evidence) => {
                (Trend::Recovered, format!("{name} has stopped firing [{}].", evidence.id))
            }
            None => (Trend::Unknown, format!("No source has shown {name}.")),
        }
    }
}

fn get_findings_at_proposal<'a>(investigation: &'a Investigation, id: &ProposalId) -> &'a Findings {
    let kinds = investigation.events.iter().rev().map(|event| &event.kind);
    let mut earlier = kinds
        .skip_while(|kind| !matches!(kind, EventKind::Proposed(proposal) if proposal.id == *id));
    let findings = earlier.find_map(|kind| match kind {
        EventKind::Found(findings) => Some(findings),
        _ => None,
    });
    findings.unwrap_or(&investigation.findings)
}
