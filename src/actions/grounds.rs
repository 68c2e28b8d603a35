//! What an investigation says for or against a call. Every request to the gate that has an
//! investigation behind it is assessed here.

use std::collections::BTreeSet;

use chrono::Utc;

use super::{
    Policy,
    action::{Action, Effect, Plan},
    runbook::{find_references, has_prohibition, merge_references, quote_section},
};
use crate::{
    analysis::naming::subject,
    domain::{
        ActionCall, Alert, AlertState, Check, Data, EventKind, Investigation, RecoveryCheck,
        Report, Runbook, RunbookExcerpt, SectionRole, Suspect, Verdict,
    },
};

#[derive(Debug, Clone, Default)]
pub struct Grounds {
    /// Why the call may be the wrong one. Any doubt makes the gate ask for a review.
    pub doubts: Vec<String>,
    pub runbook_excerpts: Vec<RunbookExcerpt>,
    /// The scope labels that the alert to be silenced does not have.
    pub absent_labels: BTreeSet<String>,
    pub check: RecoveryCheck,
}

impl Grounds {
    /// `call` is `None` for advice.
    pub fn assess(
        investigation: &Investigation,
        call: Option<&ActionCall>,
        policy: &Policy,
    ) -> Self {
        let scope = investigation.inquiry().map(|inquiry| &inquiry.scope);
        let plan = call.and_then(|call| policy.plan(call, scope).ok());
        // An earlier question's report may be about another scope.
        let Some(report) = investigation.turns.last().and_then(|turn| turn.report.as_ref()) else {
            return Self {
                doubts: vec!["there is no checked report".to_owned()],
                ..Self::default()
            };
        };
        let runbooks = list_runbooks(investigation, report.verdict);
        let mut grounds = Self {
            doubts: list_report_doubts(investigation, report, policy),
            runbook_excerpts: select_excerpts(&runbooks, plan.as_ref().map(|plan| &plan.action)),
            ..Self::default()
        };
        if let Some(plan) = &plan {
            let suspect = get_leading_suspect(investigation, report);
            grounds.doubts.extend(find_target_doubt(investigation, suspect, plan));
            grounds.doubts.extend(list_runbook_doubts(&runbooks, &plan.action.name));
            grounds.absent_labels = find_absent_labels(investigation, plan);
            grounds.check = select_check(investigation, suspect, plan);
        }
        grounds
    }
}

/// Dismissing the leading suspect does not promote the runner-up.
pub(super) fn get_leading_suspect<'a>(
    investigation: &Investigation,
    report: &'a Report,
) -> Option<&'a Suspect> {
    report.suspects.first().filter(|suspect| !investigation.dismissed.contains(&suspect.name))
}

/// Returns the chosen page or, with none, every firing alert.
pub(super) fn list_pages(investigation: &Investigation) -> Vec<&Alert> {
    let page = investigation.inquiry().and_then(|inquiry| inquiry.page.as_ref());
    page.map_or_else(|| investigation.firing(), |page| vec![page])
}

/// Returns whether `alert` is the page, or is not about a service that the incident spares.
pub(super) fn is_incident_alert(
    investigation: &Investigation,
    suspect: &Suspect,
    alert: &Alert,
) -> bool {
    let is_page = investigation.inquiry().is_some_and(|inquiry| inquiry.page.is_some());
    is_page
        || subject(&alert.labels).is_none_or(|name| {
            name == suspect.name || investigation.findings.chain.iter().any(|link| link == name)
        })
}

/// Returns the runbooks to follow, and any other that an alert of this question names.
pub(super) fn list_runbooks(investigation: &Investigation, verdict: Verdict) -> Vec<&Runbook> {
    let mut runbooks: Vec<_> =
        investigation.guides(verdict).into_iter().map(|(_, runbook)| runbook).collect();
    for evidence in investigation.current_evidence() {
        let Data::Runbooks(found) = &evidence.data else { continue };
        for runbook in found.iter().filter(|runbook| runbook.exact) {
            if runbooks.iter().all(|known| known.location != runbook.location) {
                runbooks.push(runbook);
            }
        }
    }
    runbooks
}

fn list_report_doubts(
    investigation: &Investigation,
    report: &Report,
    policy: &Policy,
) -> Vec<String> {
    let mut doubts = Vec::new();
    if report.verdict != Verdict::CauseFound {
        doubts.push(format!("the verdict is {}", report.verdict));
    }
    if report.claims.iter().any(|claim| claim.check == Check::Unsupported) {
        doubts.push("the answer has unsupported claims".to_owned());
    }
    let sources: BTreeSet<_> = report.blind_spots.iter().map(|spot| spot.source.as_str()).collect();
    if !sources.is_empty() {
        doubts.push(format!("there is a blind spot in {}", Vec::from_iter(sources).join(", ")));
    }
    let findings = &investigation.findings;
    if let Some(cause) = report.suspects.first().filter(|_| report.verdict == Verdict::CauseFound) {
        // A log line can talk a model into a cause, and true facts about it are easy to cite.
        let is_analysts_cause = findings.verdict == Verdict::CauseFound
            && findings.suspects.first().is_some_and(|first| first.name == cause.name);
        if findings.recovered.contains(&cause.name) {
            doubts.push(format!("{} has recovered", cause.name));
        } else if !is_analysts_cause && !report.answered_by.is_builtin() {
            doubts.push(format!("only the model names {} as the cause", cause.name));
        }
    }
    // Alertmanager also sends a webhook when an alert resolves.
    let page = investigation.inquiry().and_then(|inquiry| inquiry.page.as_ref());
    if let Some(page) = page.filter(|page| page.state != AlertState::Firing) {
        let state = format!("{:?}", page.state).to_lowercase();
        doubts.push(format!("the alert {} is {state}", page.name));
    }
    let mut events = investigation.events.iter().rev();
    let reported = events.find(|event| matches!(event.kind, EventKind::Reported(_)));
    if reported.is_some_and(|event| policy.get_expiry(event.at) <= Utc::now()) {
        doubts.push("the report is older than `proposal_ttl`".to_owned());
    }
    doubts
}

/// A model that obeys a log line picks a target that the evidence does not point at.
fn find_target_doubt(
    investigation: &Investigation,
    suspect: Option<&Suspect>,
    plan: &Plan,
) -> Option<String> {
    let target = plan.target.as_ref()?;
    let is_suspect = suspect.is_some_and(|suspect| suspect.name == *target);
    let is_page = list_pages(investigation).iter().any(|alert| alert.name == *target);
    (!is_suspect && !is_page).then(|| format!("{target} is not the leading suspect"))
}

/// Prose cannot be interpreted reliably. Unless a step marks the action, a person reads a runbook
/// that names it, or that prohibits anything: "do not restart" may mean `bounce-pods`.
fn list_runbook_doubts(runbooks: &[&Runbook], action_name: &str) -> Vec<String> {
    let find_doubt = |runbook: &&Runbook| {
        let references = merge_references(runbook, action_name);
        let statement = if references.is_prohibited {
            format!("warns against `{action_name}`")
        } else if references.is_marked {
            return None;
        } else if references.is_mentioned {
            format!("mentions `{action_name}` without marking a step for it")
        } else if runbook.sections.iter().any(has_prohibition) {
            format!("has a warning, and marks no step for `{action_name}`")
        } else {
            return None;
        };
        Some(format!("the runbook \"{}\" {statement}", runbook.title))
    };
    runbooks.iter().filter_map(find_doubt).collect()
}

/// Sections are quoted whole, since a warning need not stand in the step that it qualifies.
fn select_excerpts(runbooks: &[&Runbook], action: Option<&Action>) -> Vec<RunbookExcerpt> {
    let mut excerpts = Vec::new();
    for (rank, runbook) in runbooks.iter().enumerate() {
        for section in &runbook.sections {
            let names_action = action.is_some_and(|action| {
                let references = find_references(section, &action.name);
                references.is_mentioned || references.is_prohibited
            });
            let is_mitigation = action.is_some() && section.role == SectionRole::Mitigation;
            let is_warning = (rank == 0 || action.is_some()) && has_prohibition(section);
            if names_action || is_warning || rank == 0 && is_mitigation {
                excerpts.push(quote_section(runbook, section));
            }
        }
    }
    excerpts
}

/// A scope admits an alert that lacks one of its labels, but an equality matcher does not.
fn find_absent_labels(investigation: &Investigation, plan: &Plan) -> BTreeSet<String> {
    let Effect::Silence { source, matchers, .. } = &plan.effect else { return BTreeSet::new() };
    let mut from_source = investigation.evidence.iter().rev().filter(|one| one.source == *source);
    let alerts = from_source.find_map(|evidence| match &evidence.data {
        Data::Alerts(alerts) => Some(alerts),
        _ => None,
    });
    let candidates = alerts.into_iter().flatten().filter(|alert| {
        matchers.iter().all(|(name, value)| match alert.labels.get(name) {
            Some(actual) => actual == value,
            None => plan.scope.0.contains_key(name),
        })
    });
    let absent = candidates.map(|alert| {
        let names = plan.scope.0.keys().filter(|name| !alert.labels.contains_key(*name));
        names.cloned().collect::<BTreeSet<_>>()
    });
    absent.min_by_key(BTreeSet::len).unwrap_or_default()
}

/// Prefers the page, then an alert that the action is bound to, then the suspect's own alert.
fn select_check(
    investigation: &Investigation,
    suspect: Option<&Suspect>,
    plan: &Plan,
) -> RecoveryCheck {
    if matches!(plan.effect, Effect::Silence { .. }) {
        return RecoveryCheck::AlertSilenced;
    }
    let Some(suspect) = suspect else { return RecoveryCheck::SuspectRecovers };
    let (firing, has_page) =
        (investigation.firing(), investigation.inquiry().is_some_and(|one| one.page.is_some()));
    let is_bound = |alert: &Alert| plan.action.alerts.contains(&alert.name);
    let is_own = |alert: &Alert| subject(&alert.labels) == Some(&suspect.name);
    let candidates = list_pages(investigation).into_iter().filter(|alert| {
        // A page from a webhook may have no source in which to look for it again.
        firing.iter().any(|other| other.name == alert.name)
            && is_incident_alert(investigation, suspect, alert)
            && (has_page || is_bound(alert) || is_own(alert))
    });
    match candidates.max_by_key(|alert| (is_bound(alert), is_own(alert), alert.urgency())) {
        Some(alert) => RecoveryCheck::AlertStops {
            name: alert.name.clone(),
            subject: subject(&alert.labels).map(str::to_owned),
        },
        None => RecoveryCheck::SuspectRecovers,
    }
}
