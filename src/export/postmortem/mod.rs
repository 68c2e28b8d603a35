//! The blameless postmortem, in Markdown. It is written from the record alone, with no model.

mod appendix;
mod cause;
mod markup;
mod remediation;
mod timeline;

use crate::domain::{
    EvidenceId, Findings, IncidentState, Investigation, Origin, Reason, SYNTHETIC_NOTICE, Standing,
    Suspect, Timestamp, Verdict, spell_duration,
};
use markup::{Document, Text, code, phrase, plain};

pub fn render(investigation: &Investigation) -> String {
    let standing = investigation.conclusion();
    let standing = standing.as_ref();
    let mut document = Document::default();
    document.heading(1, plain("Postmortem: ").plain(&investigation.title));
    if investigation.origin.is_synthetic() {
        document.paragraph(Text::default().strong(SYNTHETIC_NOTICE));
    }
    document.paragraph(plain(
        "This is a blameless draft: it asks how the system let this happen, never who did it. \
         Times are UTC, and marks such as [E1] cite the evidence in the appendix.",
    ));
    summary(&mut document, investigation, standing);
    impact(&mut document, findings(investigation, standing));
    timeline::write(&mut document, investigation, standing);
    cause::write(&mut document, investigation, standing);
    remediation::write(&mut document, investigation, standing);
    appendix::write(&mut document, investigation, standing);
    document.finish()
}

/// The sweep behind the conclusion, which need not be the latest.
fn findings<'a>(investigation: &'a Investigation, standing: Option<&Standing<'a>>) -> &'a Findings {
    standing.map_or(&investigation.findings, |standing| standing.findings)
}

/// Its strongest reason, with the evidence for that.
fn gist(text: Text, suspect: &Suspect) -> Text {
    match suspect.reasons.first() {
        Some(first) => cite(text.phrase(&first.text), &first.evidence),
        None => cite(text.plain(&suspect.summary), &suspect.evidence),
    }
}

fn summary(document: &mut Document, investigation: &Investigation, standing: Option<&Standing>) {
    document.section("Summary");
    document.paragraph(match (&investigation.confirmed, standing) {
        (Some(confirmed), _) => plain("The confirmed cause: ").plain(&confirmed.cause),
        (None, None) => plain("The investigation has no findings yet."),
        (None, Some(standing)) => match (standing.verdict, standing.suspects.first()) {
            (Verdict::NoFault, _) => plain("No fault was found."),
            (_, None) => plain("The cause was not established."),
            (Verdict::CauseFound, Some(top)) => {
                gist(plain("The likely cause is ").strong(&top.name).plain(". "), top)
            }
            (Verdict::Inconclusive, Some(top)) => {
                let lead = plain("The cause was not established. The leading suspect is ");
                gist(lead.strong(&top.name).plain(". "), top)
            }
        },
    });
    let onset = findings(investigation, standing).onset;
    let marked = |state| {
        let when = timeline::marked(investigation, state)?;
        let after = onset.filter(|onset| *onset <= when).map(|onset| spell_duration(when - onset));
        let after = after.map(|span| format!(", {span} after the onset")).unwrap_or_default();
        Some(plain(format!("{}{after}", dated(when))))
    };
    let inquiry = investigation.turns.first().map(|turn| &turn.inquiry);
    let fault_type = investigation.confirmed.as_ref().map(|confirmed| &confirmed.fault_type);
    let facts = [
        ("Status", Some(plain(format!("{:?}", investigation.state)))),
        ("Alert", inquiry.and_then(|asked| asked.page.as_ref()).map(|page| code(&page.name))),
        ("Scope", inquiry.map(|asked| &asked.scope).filter(|scope| !scope.is_empty()).map(code)),
        ("Fault type", fault_type.filter(|fault_type| !fault_type.is_unknown()).map(code)),
        ("Onset", onset.map(|onset| plain(dated(onset)))),
        ("Mitigated", marked(IncidentState::Mitigated)),
        ("Resolved", marked(IncidentState::Resolved)),
        ("Window examined", investigation.window().map(plain)),
        ("Recorded telemetry", recording(&investigation.origin)),
        ("Investigation", investigation.id.as_ref().map(code)),
    ];
    let rows = facts.into_iter().filter_map(|(name, value)| Some(vec![plain(name), value?]));
    document.table(rows);
}

fn recording(origin: &Origin) -> Option<Text> {
    match origin {
        Origin::Scenario { folder } => Some(code(folder)),
        _ => None,
    }
}

fn impact(document: &mut Document, findings: &Findings) {
    document.section("Impact");
    document.list(findings.symptoms.iter().map(reason));
    document.prompt("Who was affected, and how many? What did it cost them and us?");
}

fn reason(reason: &Reason) -> Text {
    cite(phrase(&reason.text), &reason.evidence)
}

fn cite(text: Text, evidence: &[EvidenceId]) -> Text {
    evidence.iter().fold(text, |text, id| text.plain(format!(" [{id}]")))
}

fn dated(at: Timestamp) -> String {
    at.format("%Y-%m-%d %H:%M:%S").to_string()
}
