//! What was done, what the runbook advises, and what is left to do.

use super::{
    cause, cite, dated,
    markup::{Document, Text, code, plain},
};
use crate::domain::{
    IncidentState, Investigation, Origin, Progress, ProposalRecord, Runbook, SectionRole, Standing,
};

pub fn write(document: &mut Document, investigation: &Investigation, standing: Option<&Standing>) {
    document.section("Remediation");
    match investigation.confirmed.as_ref().filter(|confirmed| !confirmed.fix.is_empty()) {
        Some(confirmed) => document.paragraph(plain("What fixed it: ").plain(&confirmed.fix)),
        None => document.prompt("What fixed it?"),
    }
    // Advice is drafted again at each question; only the last draft is still advice.
    let last = investigation.proposals.last();
    for record in &investigation.proposals {
        if !record.progress.is_empty() || last == Some(record) {
            proposal(document, record, &investigation.origin);
        }
    }
    let verdict = standing.map(|standing| standing.verdict).unwrap_or_default();
    let runbook = investigation.guides(verdict).first().map(|(_, runbook)| *runbook);
    if let Some(runbook) = runbook {
        advice(document, runbook);
    }
    action_items(document, investigation, standing, runbook);
}

fn proposal(document: &mut Document, record: &ProposalRecord, origin: &Origin) {
    let ProposalRecord { proposal, progress, .. } = record;
    document.heading(3, plain(record.get_title()));
    document.prose(&proposal.summary, &[]);
    let parts = [("Risk", &proposal.risk), ("Undo", &proposal.undo), ("Check", &proposal.verify)];
    let labelled = |label: &str, text: &str| plain(format!("{label}: ")).phrase(text);
    let parts = parts.into_iter().filter(|(_, text)| !text.is_empty());
    document.list(
        std::iter::once(cite(labelled("Why", &proposal.why), &proposal.evidence))
            .chain(parts.map(|(label, text)| labelled(label, text)))
            .chain(proposal.doubts.iter().map(|doubt| labelled("Doubt", doubt))),
    );
    let steps = progress.iter().map(|(time, step)| plain(format!("{}: {step}", dated(*time))));
    match (&proposal.action, &proposal.sender_command) {
        (Some(action), _) => {
            document.fenced("", &action.command);
            // Another process may have run it, and gone on under another id.
            let undecided =
                if progress.is_empty() { " This investigation records no run of it." } else { "" };
            let ruling = action.verdict.ruling();
            document.paragraph(plain(format!("The gate ruled: {ruling}.{undecided}")));
            let objections = action.verdict.objections.iter();
            let objections = objections.map(|one| code(&one.rule).plain(": ").plain(&one.reason));
            document.list(objections.chain(steps));
        }
        (None, Some(command)) => {
            document.fenced("", command);
            let undecided = if progress.is_empty() { " They had not run it." } else { "" };
            document.paragraph(plain(format!("This was the sender's command.{undecided}")));
            document.list(steps);
        }
        (None, None) => document.paragraph(plain(match origin {
            Origin::HandOff { .. } => {
                "A hand-off carries it as advice. Whatever its sender ran is in the timeline."
            }
            _ => "This was advice: sentinel ran nothing.",
        })),
    }
    for (_, step) in progress {
        if let Progress::Ran { output, .. } = step
            && !output.trim().is_empty()
        {
            document.fenced("", output);
        }
    }
}

fn advice(document: &mut Document, runbook: &Runbook) {
    document.heading(3, plain("Runbook: ").plain(&runbook.title));
    let found_by = if runbook.exact { "the alert names it" } else { "a text search found it" };
    document.paragraph(plain("From ").code(&runbook.location).plain(format!("; {found_by}.")));
    let remedial = [SectionRole::Mitigation, SectionRole::Rollback, SectionRole::Verification];
    for section in runbook.sections.iter().filter(|section| remedial.contains(&section.role)) {
        document.paragraph(Text::default().strong(&section.heading));
        document.prose(&section.body, &[]);
    }
}

fn action_items(
    document: &mut Document,
    investigation: &Investigation,
    standing: Option<&Standing>,
    runbook: Option<&Runbook>,
) {
    document.section("Action items");
    let mut items = Vec::new();
    if investigation.state != IncidentState::Resolved {
        items.push(plain("Confirm the recovery and resolve the incident."));
    }
    items.push(match (&investigation.confirmed, standing.and_then(Standing::cause)) {
        (Some(_), _) => plain("Keep the confirmed cause from recurring."),
        (None, Some(cause)) => {
            plain("Confirm the fault in ").code(&cause.name).plain(", and keep it from recurring.")
        }
        (None, None) => plain("Establish whether there was a fault, and its cause."),
    });
    let mut unseen: Vec<_> = cause::blind_spots(investigation).iter().map(|s| &s.source).collect();
    unseen.sort();
    unseen.dedup();
    items.extend(unseen.iter().map(|name| plain("Close the blind spot in ").code(name).plain(".")));
    if !runbook.is_some_and(|runbook| runbook.exact) {
        items.push(plain("Link a runbook for this failure from its alert."));
    }
    document.tasks(items);
    document.prompt("Give each item an owner and a date.");
}
