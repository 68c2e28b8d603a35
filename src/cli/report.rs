//! A report as `ask` prints it, and the progress lines on the way there.

use std::fmt::Write;

use anyhow::{Context, Result};
use serde_json::json;

use super::proposals;
use crate::domain::{
    Activity, Check, EventKind, Evidence, EvidenceId, Investigation, Origin, Report,
    SYNTHETIC_NOTICE, Standing, Update, Verdict, clip, inert,
};

pub fn render(investigation: &Investigation, as_json: bool) -> Result<String> {
    let report = investigation
        .report()
        .context("this investigation has no report yet; resume it in a terminal and ask again")?;
    if as_json {
        Ok(serde_json::to_string_pretty(&to_json(investigation, report))?)
    } else {
        Ok(to_text(investigation, report)? + &proposed(investigation))
    }
}

fn to_json(investigation: &Investigation, report: &Report) -> serde_json::Value {
    let evidence = |evidence: &Evidence| {
        json!({
            "id": evidence.id,
            "source": evidence.source,
            "query": evidence.request.query.to_string(),
            "window": evidence.request.window,
            "outcome": evidence.outcome.word(),
            "reason": evidence.outcome.reason(),
            "digest": evidence.digest,
        })
    };
    json!({
        "id": investigation.id,
        "synthetic": investigation.origin.is_synthetic(),
        "profile": investigation.profile,
        "scope": investigation.inquiry().map(|inquiry| inquiry.scope.to_strict()),
        "window": investigation.window(),
        "onset": investigation.findings.onset,
        "answered_by": report.answered_by,
        "answer": report.answer,
        "verdict": report.verdict,
        "suspects": report.suspects,
        "claims": report.claims,
        "evidence": investigation.evidence.iter().map(|one| evidence(one)).collect::<Vec<_>>(),
        "coverage": investigation.findings.coverage,
        "blind_spots": report.blind_spots,
        "runbooks": report.runbooks,
        "proposals": investigation.proposals.iter().map(proposals::to_json).collect::<Vec<_>>(),
        "similar_past_incidents": investigation.recalled(),
        "usage": investigation.usage(),
    })
}

pub fn proposed(investigation: &Investigation) -> String {
    investigation
        .proposals
        .iter()
        .map(|record| format!("\n{}", proposals::to_text(record)))
        .collect()
}

/// All but the proposals.
pub fn to_text(investigation: &Investigation, report: &Report) -> Result<String, std::fmt::Error> {
    let mut text = String::new();
    match &investigation.origin {
        origin if origin.is_synthetic() => writeln!(text, "{SYNTHETIC_NOTICE}.\n")?,
        Origin::Scenario { folder } => writeln!(text, "Recorded telemetry from {folder}\n")?,
        _ => {}
    }
    let author = match &report.answered_by {
        provider if provider.is_builtin() => "the built-in analyst, with no model".to_owned(),
        provider => provider.to_string(),
    };
    let cause = report.suspects.first().filter(|_| report.verdict == Verdict::CauseFound);
    let cause = cause.map(|cause| format!(": {}", cause.name)).unwrap_or_default();
    let verdict = report.verdict.to_string().to_uppercase();
    writeln!(text, "{verdict}{cause} (answered by {author})\n")?;
    writeln!(text, "{}\n", report.marked_answer().trim_end())?;

    // A weak model must not hide what the analyst found.
    let standing = investigation.standing();
    if let Some(own) = standing.as_ref().and_then(Standing::overruled) {
        writeln!(text, "Without the model, the built-in analyst finds the cause in {}:", own.name)?;
        for reason in &own.reasons {
            writeln!(text, "- {}{}", reason.text, citations(&reason.evidence))?;
        }
        writeln!(text)?;
    }
    if !report.answered_by.is_builtin() && !report.suspects.is_empty() {
        writeln!(text, "Suspects:")?;
        for suspect in report.suspects.iter().take(3) {
            writeln!(
                text,
                "  {}: {}{}",
                suspect.name,
                suspect.summary,
                citations(&suspect.evidence)
            )?;
        }
        writeln!(text)?;
    }
    for incident in investigation.recalled() {
        writeln!(text, "History, not evidence about now: {incident}")?;
    }
    let count = |check| report.claims.iter().filter(|claim| claim.check == check).count();
    let (verified, unsupported, unchecked) =
        (count(Check::Verified), count(Check::Unsupported), count(Check::Unchecked));
    writeln!(
        text,
        "Claims: {verified} verified, {unsupported} unsupported, {unchecked} unchecked (advice or opinion)"
    )?;
    for claim in report.claims.iter().filter(|claim| claim.check == Check::Unsupported) {
        writeln!(
            text,
            "  UNSUPPORTED: {} ({})",
            clip(&claim.text, 120),
            claim.reason.as_deref().unwrap_or_default()
        )?;
    }
    writeln!(text, "Blind spots:{}", if report.blind_spots.is_empty() { " none" } else { "" })?;
    for spot in &report.blind_spots {
        writeln!(text, "  {}: {}", spot.source, spot.reason)?;
    }
    let cited = |evidence: &Evidence| {
        report.claims.iter().any(|claim| claim.evidence.contains(&evidence.id))
    };
    if investigation.evidence.iter().any(|evidence| cited(evidence)) {
        writeln!(text, "Evidence cited:")?;
    }
    for evidence in investigation.evidence.iter().filter(|evidence| cited(evidence)) {
        writeln!(
            text,
            "  {:<4}{} ({}): {}",
            evidence.id,
            evidence.source,
            evidence.outcome.word(),
            evidence.request.query
        )?;
    }
    for (provider, used) in investigation.usage() {
        let about = if used.estimated { "about " } else { "" };
        let cost = used.cost.map(|cost| format!(", cost {cost:.4}")).unwrap_or_default();
        writeln!(
            text,
            "Tokens of {provider}: {about}{} in, {} out{cost}",
            used.input_tokens, used.output_tokens
        )?;
    }
    if let Some(id) = &investigation.id {
        writeln!(text, "Investigation {id}")?;
    }
    Ok(text)
}

fn citations(evidence: &[EvidenceId]) -> String {
    evidence.iter().map(|id| format!(" [{id}]")).collect()
}

/// Says on standard error what the engine is doing.
#[derive(Default)]
pub struct Progress {
    suspects: String,
    /// The number of stored events, which a resumed engine sends again.
    replayed_count: usize,
}

impl Progress {
    /// Skips the first `replayed_count` events.
    pub fn after(replayed_count: usize) -> Self {
        Self { replayed_count, ..Self::default() }
    }

    pub fn show(&mut self, update: &Update) {
        use std::io::Write;
        if let Some(line) = self.describe(update) {
            let _ = writeln!(std::io::stderr(), "· {}", inert(&line));
        }
    }

    fn describe(&mut self, update: &Update) -> Option<String> {
        let event = match update {
            Update::Event(event) if event.seq.0 as usize >= self.replayed_count => event,
            Update::Notice(notice) => return Some(notice.clone()),
            Update::Unsaved(Some(reason)) => {
                return Some(format!("nothing is being saved: {reason}"));
            }
            _ => return None,
        };
        Some(match &event.kind {
            EventKind::Asked(inquiry) => {
                format!("looking at {} {}", inquiry.window, inquiry.scope).trim_end().to_owned()
            }
            EventKind::Found(findings) => {
                let names: Vec<_> =
                    findings.suspects.iter().take(3).map(|suspect| suspect.name.as_str()).collect();
                let earlier = std::mem::replace(&mut self.suspects, names.join(", "));
                return (earlier != self.suspects && !names.is_empty())
                    .then(|| format!("suspects so far: {}", self.suspects));
            }
            EventKind::Began(Activity::Model { provider, step, .. }) => {
                format!("step {step}: asking {provider}")
            }
            EventKind::Began(Activity::Tool { name, arguments }) => {
                format!("{name} {}", clip(arguments, 120))
            }
            EventKind::HealthChanged(status) => match (status.injected, &status.reason) {
                (Some(fault), None) => {
                    format!("CHAOS: {fault} injected into {}", status.component.name())
                }
                (_, Some(reason)) => {
                    format!("{} is {}: {reason}", status.component.name(), status.health)
                }
                (None, None) => format!("{} is {}", status.component.name(), status.health),
            },
            EventKind::Progressed { proposal, progress, .. } => {
                format!("proposal {proposal}: {progress}")
            }
            EventKind::Retried { provider, reason } => format!("retrying {provider}: {reason}"),
            EventKind::Switched { from, to, reason } => {
                format!("switching from {from} to {to}: {reason}")
            }
            EventKind::Intervened { intervention, reason } => {
                format!("supervisor ({intervention:?}): {reason}")
            }
            _ => return None,
        })
    }
}
