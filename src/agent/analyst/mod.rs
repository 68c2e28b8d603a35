//! The built-in answer, which needs no model.

mod document;
mod steps;
mod trend;

pub use document::Document;
pub use trend::trend;

use crate::{
    analysis::{
        naming::mentions,
        render::describe_aspect,
        wording::{code, list},
    },
    domain::{Aspect, Findings, Investigation, Reason, Suspect, Verdict},
    mask::Masker,
};

/// Beside an announced cause, a less likely suspect is not mentioned.
const MIN_RUNNER_UP_CONFIDENCE: f64 = 0.05;
const MAX_NAMED_ENTITIES: usize = 12;

/// Returns the answer to the latest question. Its facts are rendered from typed signals, so each
/// is verified by construction.
pub fn write_answer<'a>(investigation: &Investigation, masker: &'a Masker) -> Document<'a> {
    let findings = &investigation.findings;
    let question = investigation.inquiry().map_or("", |inquiry| &inquiry.question);
    let leader = findings.suspects.first();
    let is_found = findings.verdict == Verdict::CauseFound;
    let own: Vec<_> = leader.iter().flat_map(|leader| &leader.reasons).collect();
    let is_new = |reason: &&Reason| own.iter().all(|own| own.text != reason.text);
    let others = findings.suspects.iter().skip(1).take(2).filter(|suspect| {
        !findings.chain.contains(&suspect.name)
            && (!is_found || suspect.confidence >= Some(MIN_RUNNER_UP_CONFIDENCE))
    });
    let others = others
        .filter_map(|suspect| suspect.reasons.first())
        .filter(|reason| !findings.symptoms.contains(reason));

    let mut document = Document::new(masker);
    document.add_paragraph(&write_headline(findings, leader));
    document.add_paragraph(&describe_named_entities(findings, question));
    document.add_paragraph(describe_recovery(investigation));
    document.add_facts(None, own.iter().copied());
    document.add_facts(
        Some(if leader.is_some() { "Impact" } else { "Reported" }),
        findings.symptoms.iter().filter(is_new),
    );
    document.add_paragraph(&describe_chain(findings));
    document.add_facts(
        Some(if is_found { "Also seen" } else { "Other suspects" }),
        others.filter(is_new),
    );
    let changes_title =
        if leader.is_some() { "Other changes near the onset" } else { "Recent changes" };
    document.add_facts(Some(changes_title), findings.changes.iter().filter(is_new));
    document.add_facts(Some("Earlier, and recovered"), findings.history.iter());
    document.add_facts(
        Some(if leader.is_some() { "Ruled out" } else { "Checked" }),
        findings.ruled_out.iter(),
    );
    if !findings.lessons.is_empty() {
        document.add_heading("Lessons applied");
        findings.lessons.iter().for_each(|lesson| document.add_step(0, &code(lesson), &[]));
    }
    steps::add_next_steps(&mut document, investigation);
    document
}

fn write_headline(findings: &Findings, leader: Option<&Suspect>) -> String {
    let reason = findings.doubt.as_ref().map_or(".".to_owned(), |reason| format!(": {reason}."));
    // No model is certain, so the figure stops at 99%.
    let confidence = (leader.and_then(|leader| leader.confidence))
        .map(|confidence| format!(" Confidence: {:.0}%.", (confidence * 100.0).clamp(1.0, 99.0)))
        .unwrap_or_default();
    match (findings.verdict, leader) {
        (Verdict::CauseFound, Some(leader)) if leader.diagnosis.is_empty() => {
            format!("**The likely cause is {}.**", code(&leader.name))
        }
        (Verdict::CauseFound, Some(leader)) => format!("**{}**{confidence}", leader.diagnosis),
        (Verdict::NoFault, _) => {
            format!("**I found no fault**{reason} {}", describe_coverage(findings))
        }
        (_, Some(leader)) => {
            let fault_type = (!leader.fault_type.is_unknown())
                .then(|| format!(" ({})", code(leader.fault_type.as_str())));
            format!(
                "**Inconclusive**{reason} The best lead is {}{}.{confidence}",
                code(&leader.name),
                fault_type.unwrap_or_default()
            )
        }
        (_, None) if findings.doubt.is_none() => {
            "**Inconclusive**: there is no telemetry to read.".to_owned()
        }
        (_, None) => format!("**Inconclusive**{reason}"),
    }
}

/// `no_fault` speaks only for what was read and understood.
fn describe_coverage(findings: &Findings) -> String {
    let groups = findings
        .coverage
        .iter()
        .filter(|group| group.aspects.iter().any(|aspect| *aspect != Aspect::Saturation));
    let parts: Vec<_> = groups
        .map(|group| {
            let aspects: Vec<_> =
                group.aspects.iter().map(|aspect| describe_aspect(*aspect).to_owned()).collect();
            let entities = match group.entities.len() {
                ..=MAX_NAMED_ENTITIES => {
                    list(&group.entities.iter().map(|name| code(name)).collect::<Vec<_>>())
                }
                count => format!("{count} components"),
            };
            format!("the {} of {entities}", list(&aspects))
        })
        .collect();
    format!("That speaks only for {}.", parts.join("; "))
}

/// Says where each entity that the question names stands, unless it is the leading suspect.
fn describe_named_entities(findings: &Findings, question: &str) -> String {
    let Some(leader) = findings.suspects.first() else { return String::new() };
    let named =
        findings.services.iter().filter(|name| mentions(question, name) && **name != leader.name);
    let sentences = named.take(3).map(|name| {
        let role = if findings.verdict == Verdict::CauseFound && findings.chain.contains(name) {
            format!("looks like a victim of {}", code(&leader.name))
        } else if findings.suspects.iter().any(|suspect| suspect.name == *name) {
            "is a less likely suspect".to_owned()
        } else {
            "is not among the suspects".to_owned()
        };
        format!("{}, which you asked about, {role}.", code(name))
    });
    sentences.collect::<Vec<_>>().join(" ")
}

/// Says whether the fault is over, which is what most follow-ups ask.
fn describe_recovery(investigation: &Investigation) -> &'static str {
    let findings = &investigation.findings;
    match findings.suspects.first() {
        Some(leader) if findings.recovered.contains(&leader.name) => {
            "Its signals are back to normal."
        }
        Some(_) if investigation.turns.len() > 1 => "It has not recovered.",
        _ => "",
    }
}

fn describe_chain(findings: &Findings) -> String {
    let is_current = findings.suspects.first().map(|leader| &leader.name) == findings.chain.first();
    let names: Vec<_> = findings.chain.iter().map(|name| code(name)).collect();
    if is_current && names.len() > 1 {
        format!("Path from cause to symptom: {}.", names.join(" → "))
    } else {
        String::new()
    }
}
