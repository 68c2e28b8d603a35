//! What to do next: the steps for the fault type, and those of a runbook that fits it.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::Document;
use crate::{
    analysis::wording::code,
    domain::{Investigation, Runbook, SectionRole, Suspect, Verdict, clip},
    packs::fault::{find_fault, is_runbook_relevant},
};

const STEPS: usize = 4;
const STEP_CHARS: usize = 220;

pub(super) fn add_next_steps(document: &mut Document, investigation: &Investigation) {
    let findings = &investigation.findings;
    let leader = findings.suspects.first();
    let cause = leader.filter(|_| findings.verdict == Verdict::CauseFound);
    let own_steps = match (findings.verdict, leader) {
        (Verdict::CauseFound, Some(cause)) => list_fault_steps(cause),
        (Verdict::NoFault, _) => {
            vec!["If an alert or a user says otherwise, check the alert's rule and anything that these sources do not cover.".to_owned()]
        }
        (_, Some(leader)) => {
            vec![format!("Confirm or dismiss {} before you act on it.", code(&leader.name))]
        }
        (_, None) => {
            vec!["Add or restore a source that can see the fault, or look further back with `--since`.".to_owned()]
        }
    };
    document.add_heading("Next steps");
    own_steps.iter().for_each(|step| document.add_step(0, step, &[]));
    let mut has_guide = false;
    for (id, runbook) in investigation.guides(findings.verdict) {
        // The page's runbook is about its symptom, and may prescribe the wrong fix for this cause.
        let fits = cause.is_none_or(|cause| is_runbook_relevant(runbook, cause));
        let is_guide =
            fits && !has_guide && (runbook.exact || findings.verdict != Verdict::NoFault);
        let lead = match (is_guide, runbook.exact) {
            (true, true) => "Follow the runbook",
            (true, false) => "Try the closest runbook,",
            (false, true) if fits => "See also the page's runbook,",
            (false, _) => continue,
        };
        document.add_step(0, &format!("{lead} {} [{id}].", code(&runbook.title)), &[id]);
        if is_guide {
            steps(runbook, cause.is_some())
                .iter()
                .take(STEPS)
                .for_each(|step| document.add_step(1, step, &[id]));
            has_guide = true;
        }
    }
}

fn list_fault_steps(cause: &Suspect) -> Vec<String> {
    let name = code(&cause.name);
    let trigger = cause.trigger.as_ref().filter(|_| cause.was_changed());
    let rollback = trigger
        .map(|trigger| format!("Consider rolling back {} on {name}.", code(&trigger.summary)));
    let steps = match find_fault(&cause.fault_type) {
        Some(fault) => fault.steps.iter().map(|step| step.replace("{entity}", &name)).collect(),
        None => vec![format!("Start with {name}, and bring in its owner.")],
    };
    rollback.into_iter().chain(steps).collect()
}

/// Nobody should mitigate a cause that is not yet known.
fn steps(runbook: &Runbook, cause_found: bool) -> Vec<String> {
    let under = |roles: &[SectionRole]| -> Vec<String> {
        let sections = runbook.sections.iter().filter(|section| roles.contains(&section.role));
        sections.flat_map(|section| items(&section.body)).collect()
    };
    let fixes = under(&[SectionRole::Mitigation, SectionRole::Rollback]);
    if cause_found && !fixes.is_empty() { fixes } else { under(&[SectionRole::Diagnosis]) }
}

/// Each list item, paragraph or command as one line, with no markup but code spans.
fn items(markdown: &str) -> Vec<String> {
    let (mut items, mut line, mut in_block) = (Vec::new(), String::new(), false);
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_block = true,
            Event::End(TagEnd::CodeBlock) => in_block = false,
            Event::Text(command) if in_block => {
                let last = items
                    .pop()
                    .filter(|_| line.is_empty())
                    .unwrap_or_else(|| std::mem::take(&mut line));
                items.push(format!("{last} {}", code(&command)).trim().to_owned());
            }
            Event::Code(text) if line.len() < STEP_CHARS => line += &code(&text),
            Event::Text(text) if line.len() < STEP_CHARS => {
                line += &escaped(&clip(&text, STEP_CHARS))
            }
            Event::SoftBreak | Event::HardBreak => line.push(' '),
            Event::End(TagEnd::Item | TagEnd::Paragraph) | Event::Start(Tag::Item)
                if !line.trim().is_empty() =>
            {
                items.push(std::mem::take(&mut line).trim().to_owned());
            }
            _ => {}
        }
    }
    items
}

fn escaped(text: &str) -> String {
    let escape = |c: char| "\\`*[]<>#".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escape).collect()
}
