//! A proposal before the gate has seen it: the model's, or one made from the runbook.

use chrono::Utc;

use super::{
    Grounds, Policy,
    action::Action,
    grounds::{get_leading_suspect, is_incident_alert, list_pages, list_runbooks},
    runbook::{find_first_step, merge_references},
};
use crate::analysis::wording::code;
use crate::domain::{
    ActionCall, AgentName, ChangeKind, Data, EvidenceId, Investigation, Labels, Proposal,
    ProposalRecord, RecoveryCheck, Runbook, Scope, SectionRole, Suspect, Verdict, clock,
};

/// Empty fields are filled in from the findings and the action's definition.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Draft {
    pub summary: String,
    pub risk: String,
    pub undo: String,
    pub verify: String,
    pub evidence: Vec<EvidenceId>,
    pub call: Option<ActionCall>,
    /// About where it came from.
    pub review_reason: Option<String>,
}

impl Draft {
    /// The built-in analyst's draft. With no suspect there is nothing to fix.
    pub fn from_findings(investigation: &Investigation, policy: &Policy) -> Option<Self> {
        let report = investigation.report().filter(|report| report.verdict != Verdict::NoFault)?;
        let suspect = get_leading_suspect(investigation, report)?;
        // Without sources, the findings still show the fault that the sender has acted on.
        if !investigation.origin.is_live()
            && investigation.proposals.iter().any(ProposalRecord::has_run)
        {
            return None;
        }
        let runbook = investigation.guides(report.verdict).first().copied();
        let section = |role| {
            runbook.and_then(|(_, book)| book.sections.iter().find(|section| section.role == role))
        };
        let step =
            |role| section(role).map(|section| find_first_step(&section.body)).unwrap_or_default();
        let mut draft = Self {
            undo: step(SectionRole::Rollback),
            verify: step(SectionRole::Verification),
            ..Self::default()
        };
        // Nobody should mitigate a cause that is not yet known.
        let found = report.verdict == Verdict::CauseFound;
        let next = step(if found { SectionRole::Mitigation } else { SectionRole::Diagnosis });
        draft.summary = match (runbook, next) {
            (Some((id, book)), step) if !step.is_empty() => {
                draft.evidence.push(id);
                draft.review_reason = find_search_review_reason(book);
                let which = if book.exact { "runbook" } else { "closest runbook" };
                format!("From the {which} \"{}\": {step}", book.title)
            }
            _ if !found => {
                format!("Confirm or dismiss {} before you change anything.", code(&suspect.name))
            }
            _ => revert(investigation, suspect).unwrap_or_else(|| {
                format!("No runbook gives a fix. Inspect {} first.", code(&suspect.name))
            }),
        };
        let bound_calls = policy.actions.iter().filter_map(|action| {
            let binding = find_binding(action, investigation, report.verdict, suspect)?;
            Some((action, binding, call(action, investigation, suspect)?))
        });
        // The first action that needs no review, or else the first.
        if let Some((action, binding, call)) =
            bound_calls.min_by_key(|(_, binding, _)| binding.review_reason.is_some())
        {
            // The summary says what approval would do, which the runbook's first step may not be.
            let values: Vec<_> =
                call.parameters.iter().map(|(name, value)| format!("`{name}={value}`")).collect();
            let summary = format!("Run `{}` {}", action.name, values.join(" "));
            draft.summary =
                format!("{}. {}", summary.trim_end(), action.description).trim_end().to_owned();
            draft.call = Some(call);
            draft.review_reason = binding.review_reason;
        }
        Some(draft)
    }

    /// The reasons are always the analyst's, since only those have been checked.
    pub fn into_proposal(
        self,
        agent: AgentName,
        scope: Scope,
        investigation: &Investigation,
        policy: &Policy,
        grounds: Grounds,
    ) -> Proposal {
        let suspects = investigation
            .report()
            .map_or(&investigation.findings.suspects, |report| &report.suspects);
        let suspect = suspects.first();
        let action = self
            .call
            .as_ref()
            .and_then(|call| policy.actions.iter().find(|action| action.name == call.action));
        let or = |given: String, otherwise: &str| {
            if given.trim().is_empty() { otherwise.to_owned() } else { given }
        };
        // An action's first sentence states the check that sentinel will run.
        let check = describe_check(&grounds.check, investigation, suspect);
        let verify = match self.verify.trim() {
            "" => check,
            given if action.is_some() => format!("{check} Check yourself: {given}"),
            given => given.to_owned(),
        };
        let mut evidence: Vec<_> = suspect
            .iter()
            .flat_map(|suspect| suspect.evidence.clone())
            .chain(self.evidence)
            .collect();
        evidence.sort_unstable();
        evidence.dedup();
        Proposal {
            id: format!("p-{:010x}", fastrand::u64(..1 << 40)).into(),
            agent,
            scope,
            summary: self.summary,
            why: suspect.map_or("No suspect stands out.".to_owned(), why),
            evidence,
            risk: or(
                self.risk,
                if action.is_some() {
                    "See the gate's verdict."
                } else {
                    "Not assessed; weigh it before you act."
                },
            ),
            undo: match action {
                Some(action) => action
                    .undo
                    .clone()
                    .unwrap_or_else(|| "The action defines no way to undo it.".to_owned()),
                None => or(self.undo, "Not stated; work that out before you act."),
            },
            verify,
            doubts: grounds.doubts.into_iter().chain(self.review_reason).collect(),
            action: None,
            runbook_excerpts: grounds.runbook_excerpts,
            check: grounds.check,
            expires_at: self.call.as_ref().map(|_| policy.get_expiry(Utc::now())),
            absent_labels: grounds.absent_labels,
            cli_flags: Vec::new(),
            sender_command: None,
        }
    }
}

fn describe_check(
    check: &RecoveryCheck,
    investigation: &Investigation,
    suspect: Option<&Suspect>,
) -> String {
    match (check, suspect) {
        (RecoveryCheck::AlertStops { name, .. }, _) => {
            let mut newest_first = investigation.evidence.iter().rev();
            let evidence = newest_first.find(|evidence| {
                matches!(&evidence.data, Data::Alerts(alerts) if alerts.iter().any(|alert| alert.name == *name))
            });
            let citation = evidence.map(|evidence| format!(" [{}]", evidence.id));
            format!("{} stops firing{}.", code(name), citation.unwrap_or_default())
        }
        (RecoveryCheck::AlertSilenced, _) => "Alertmanager lists the alert as silenced.".to_owned(),
        (RecoveryCheck::SuspectRecovers, Some(suspect)) => {
            format!("The signals that show the fault in {} return to normal.", code(&suspect.name))
        }
        (RecoveryCheck::SuspectRecovers, None) => "A new sweep finds no fault.".to_owned(),
    }
}

fn why(suspect: &Suspect) -> String {
    let reason =
        suspect.reasons.first().map(|reason| format!(": {}", reason.text.trim_end_matches('.')));
    format!("{} is the leading suspect{}.", code(&suspect.name), reason.unwrap_or_default())
}

/// A change that the analyst counts among its reasons.
fn revert(investigation: &Investigation, suspect: &Suspect) -> Option<String> {
    let cited = suspect.evidence.iter().filter_map(|id| investigation.evidence(*id));
    let changes = cited.filter_map(|evidence| match &evidence.data {
        Data::Changes(changes) => Some(changes.iter().map(|change| (evidence.id, change))),
        _ => None,
    });
    let (id, change) = changes
        .flatten()
        .filter(|(_, change)| {
            change.service.as_ref() == Some(&suspect.name)
                && matches!(change.kind, ChangeKind::Deploy | ChangeKind::Config)
        })
        .filter(|(_, change)| suspect.since.is_none_or(|since| change.at <= since))
        .max_by_key(|(_, change)| change.at)?;
    Some(format!(
        "Consider rolling back the change to {} of {} [{id}].",
        code(&suspect.name),
        clock(change.at)
    ))
}

/// The user's explicit link from this incident to an action.
struct Binding {
    review_reason: Option<String>,
}

/// An action is bound by its `alerts`, its `fault_types` or a marked runbook step. A runbook's
/// prose never binds one, and its prohibition outweighs the first two.
fn find_binding(
    action: &Action,
    investigation: &Investigation,
    verdict: Verdict,
    suspect: &Suspect,
) -> Option<Binding> {
    let is_cause_found = verdict == Verdict::CauseFound;
    let runbooks = list_runbooks(investigation, verdict);
    let get_references = |runbook: &Runbook| merge_references(runbook, &action.name);
    let by_marker = runbooks
        .first()
        .filter(|runbook| is_cause_found && get_references(runbook).is_marked)
        .map(|runbook| Binding { review_reason: find_search_review_reason(runbook) });
    if runbooks.iter().any(|runbook| get_references(runbook).is_prohibited) {
        return by_marker;
    }
    let by_fault_type = (is_cause_found && action.is_bound_to(&suspect.fault_type))
        .then_some(Binding { review_reason: None });
    let alerts = list_pages(investigation).into_iter();
    let by_alert =
        alerts.filter(|alert| action.alerts.contains(&alert.name)).map(|alert| Binding {
            review_reason: (!is_incident_alert(investigation, suspect, alert)).then(|| {
                format!("the alert {} is about another service than {}", alert.name, suspect.name)
            }),
        });
    by_alert
        .chain(by_fault_type)
        .chain(by_marker)
        .min_by_key(|binding| binding.review_reason.is_some())
}

fn find_search_review_reason(runbook: &Runbook) -> Option<String> {
    let title = &runbook.title;
    (!runbook.exact).then(|| {
        format!("a text search found the runbook \"{title}\", which may be for another fault")
    })
}

/// The target is the suspect; other values come from the scope, the page or a default.
fn call(action: &Action, investigation: &Investigation, suspect: &Suspect) -> Option<ActionCall> {
    let inquiry = investigation.inquiry()?;
    let pages = list_pages(investigation);
    let alert = pages
        .iter()
        .find(|alert| action.alerts.contains(&alert.name))
        .or(pages.first().filter(|_| pages.len() == 1));
    let scope = inquiry.scope.to_strict();
    let value = |name: &String| match name.as_str() {
        "alertname" => alert.map(|alert| alert.name.clone()),
        name if action.targets(name) && !scope.0.contains_key(name) => Some(suspect.name.clone()),
        name => scope.0.get(name).or_else(|| inquiry.page.as_ref()?.labels.get(name)).cloned(),
    };
    let given: Labels =
        action.parameters.keys().filter_map(|name| Some((name.clone(), value(name)?))).collect();
    Some(action.plan(&given, Some(&inquiry.scope)).ok()?.call)
}
