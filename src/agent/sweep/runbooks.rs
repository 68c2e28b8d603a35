//! Looks up the leading suspect's runbook, then the page's.

use futures::future::join_all;

use super::Sweep;
use crate::{
    analysis::{input::AnalysisInput, naming},
    domain::{
        Alert, AlertState, Capability, Data, Findings, Masked, Observation, Outcome, Query,
        SourceName, Suspect,
    },
    packs::fault::{find_fault, is_runbook_relevant},
};

impl Sweep {
    pub(super) async fn find_runbooks(&self, findings: &Findings) {
        let lookups = lookups(&self.case.borrow(), findings);
        let sources = self.collector.sources(Capability::Runbooks);
        let asks = lookups.iter().flat_map(|tries| {
            sources.iter().map(|source| self.first_found(source, tries, findings.suspects.first()))
        });
        for observation in join_all(asks).await.into_iter().flatten() {
            self.collector.record(observation);
        }
    }

    async fn first_found(
        &self,
        source: &SourceName,
        tries: &[Query],
        leader: Option<&Suspect>,
    ) -> Option<Masked<Observation>> {
        let mut last = None;
        for query in tries {
            let answer = self.collector.observe(source, self.request(query.clone())).await;
            // A search returns the closest runbooks, however little they have to do with the fault.
            let observation = last.insert(answer.rearranged(|observation| {
                if let (Data::Runbooks(found), Some(leader)) = (&mut observation.data, leader) {
                    found.retain(|runbook| runbook.exact || is_runbook_relevant(runbook, leader));
                    if found.is_empty() && observation.outcome == Outcome::Complete {
                        observation.outcome = Outcome::Empty;
                    }
                }
            }));
            if observation.outcome != Outcome::Empty {
                break;
            }
        }
        last
    }
}

/// Each lookup is a list of queries to try in turn.
fn lookups(case: &AnalysisInput, findings: &Findings) -> Vec<Vec<Query>> {
    let leader = findings.suspects.first().map(|suspect| for_suspect(case, suspect));
    let mut lookups: Vec<_> =
        leader.into_iter().chain(case.page().map(|page| vec![for_alert(&page)])).collect();
    lookups.dedup();
    if lookups.is_empty() {
        lookups.push(vec![search(case.inquiry.question.clone())]);
    }
    lookups
}

fn search(text: String) -> Query {
    Query::Runbooks { text, alert: None, url: None }
}

fn for_alert(alert: &Alert) -> Query {
    let words = [&alert.name].into_iter().chain(alert.annotations.values());
    Query::Runbooks {
        text: words.cloned().collect::<Vec<_>>().join(" "),
        alert: Some(alert.name.clone()),
        url: ["runbook_url", "runbook"].iter().find_map(|it| alert.annotations.get(*it)).cloned(),
    }
}

/// By the suspect's own latest alert, or else by its signals and fault type together, and then by each.
fn for_suspect(case: &AnalysisInput, suspect: &Suspect) -> Vec<Query> {
    let own = case.alerts.iter().filter(|alert| {
        alert.state == AlertState::Firing
            && case.inquiry.window.contains(alert.starts_at)
            && naming::subject(&alert.labels) == Some(&suspect.name)
    });
    if let Some(alert) = own.max_by_key(|alert| alert.starts_at) {
        return vec![for_alert(alert)];
    }
    let keywords = find_fault(&suspect.fault_type).map(|fault| fault.keywords.join(" "));
    let signals: Vec<_> =
        suspect.reasons.iter().take(3).map(|reason| reason.signal.as_str()).collect();
    let rollback = suspect.was_changed().then(|| "deploy rollback".to_owned());
    let all = [suspect.name.clone(), signals.join(" ")]
        .into_iter()
        .chain(keywords.clone())
        .chain(rollback);
    // An error's last clause is its cause: "cannot append: No space left on device".
    let clauses = signals.iter().filter_map(|signal| signal.rsplit(": ").next()).map(str::to_owned);
    [all.collect::<Vec<_>>().join(" ")]
        .into_iter()
        .chain(clauses)
        .chain(keywords)
        .map(search)
        .collect()
}
