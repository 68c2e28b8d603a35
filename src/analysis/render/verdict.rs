//! The sentences for a hypothesis and for a decision.

use super::sentences::SentenceWriter;
use crate::{
    analysis::{
        decision::{Decision, InconclusiveReason},
        infer::{Evaluation, Hypothesis},
        signal::{Signal, SignalKind},
        topology::EntityIndex,
        wording::code,
    },
    domain::{Aspect, Timestamp},
    packs::fault::find_fault,
};

/// Returns one sentence: what is broken, how, since when, and after which change.
pub fn describe_hypothesis(
    writer: &SentenceWriter,
    evaluation: &Evaluation,
    hypothesis: &Hypothesis,
    onset: Option<Timestamp>,
    end: Option<Timestamp>,
) -> String {
    let name = code(&evaluation.found.topology.get(hypothesis.candidate.entity).name);
    let definition = find_fault(&hypothesis.fault_type);
    let state = match (end, definition) {
        (Some(_), Some(definition)) => {
            format!("had a fault of type {}", code(definition.fault_type.as_str()))
        }
        (Some(_), None) => "had a fault of unknown type".to_owned(),
        (None, Some(definition)) => definition.summary.clone(),
        (None, None) => "has a fault of unknown type".to_owned(),
    };
    let period = match (
        onset.map(|time| writer.format_time(time)),
        end.map(|time| writer.format_time(time)),
    ) {
        (Some(onset), Some(end)) => format!(" from {onset} to {end}"),
        (Some(onset), None) => format!(", since {onset}"),
        (None, _) => String::new(),
    };
    let trigger = hypothesis.candidate.trigger.and_then(|(index, _)| {
        let change = writer.input.get_change(&evaluation.found.changes[index].fact)?;
        Some(format!(", after {} ({})", change.kind, code(&change.summary)))
    });
    format!("{name} {state}{period}{}.", trigger.unwrap_or_default())
}

pub fn describe_aspect(aspect: Aspect) -> &'static str {
    match aspect {
        Aspect::Availability => "availability",
        Aspect::Errors => "errors",
        Aspect::Latency => "latency",
        Aspect::Saturation => "resource use",
    }
}

/// Returns a clause that says why the verdict is not `cause_found`.
pub fn describe_decision(
    evaluation: &Evaluation,
    decision: &Decision,
    leader: Option<EntityIndex>,
) -> Option<String> {
    use InconclusiveReason::*;
    let get_name = |entity: &EntityIndex| code(&evaluation.found.topology.get(*entity).name);
    let leader = leader.as_ref().map(get_name).unwrap_or_default();
    let reason = match decision {
        Decision::CauseFound => return None,
        Decision::NoFault => {
            let sees_latency = evaluation
                .found
                .coverage
                .values()
                .any(|aspects| aspects.contains(&Aspect::Latency));
            let caveat = if sees_latency { "" } else { ", though slowness may not show" };
            return Some(format!("every source answered, and nothing stands out now{caveat}"));
        }
        Decision::Inconclusive(reason) => reason,
    };
    Some(match reason {
        NoTelemetry => "no source gave any telemetry for this window".to_owned(),
        WeakSignals => format!("the signals of {leader} are too weak to tell from noise"),
        Rival(rival) => format!("the evidence fits {} nearly as well as {leader}", get_name(rival)),
        Victim(Some(dependency)) => format!("{leader} may be a victim of {}", get_name(dependency)),
        Victim(None) => format!("{leader} may be a victim of something that it calls"),
        NoImpact => {
            format!("{leader} has changed its behaviour, and no request was seen to suffer")
        }
        SymptomsOnly => format!(
            "{leader} shows only symptoms, and their cause may lie in what could not be read"
        ),
        Recovered => format!("{leader} had a fault that has recovered, and nothing stands out now"),
        Unhealthy(signal) => format!("{} {}", get_name(&signal.entity), describe_warning(signal)),
        IncompleteData => {
            "nothing stands out in what could be read, but some of the telemetry could not be"
                .to_owned()
        }
        ShortHistory => "there is too little history to compare with".to_owned(),
        Dismissed => "nothing stands out apart from what was dismissed".to_owned(),
        MutedByLesson => "nothing stands out apart from what a lesson ignores".to_owned(),
        PageOlderThanWindow => {
            "the page is older than the window, which may hold no healthy baseline".to_owned()
        }
        UnknownSubject(name) => {
            format!("nothing stands out, but {} may lie outside these sources", code(name))
        }
        NotCovered(entity, aspect) => format!(
            "nothing stands out, but these sources do not show the {} of {}",
            describe_aspect(*aspect),
            entity.as_ref().map_or("any service".to_owned(), get_name)
        ),
        PageNotUnderstood => {
            "nothing stands out, but these sources cannot show what the page complains of"
                .to_owned()
        }
    })
}

fn describe_warning(signal: &Signal) -> &'static str {
    match (signal.kind, signal.onset) {
        (SignalKind::Latency, None) => "may have been slow since before the data begins",
        (_, None) => "may have been unhealthy since before the data begins",
        (SignalKind::Alert, _) => "has an alert that may be right",
        (SignalKind::Silence, _) => "may have stopped, lost its traffic, or only stopped reporting",
        _ => "may be unhealthy, though nothing points to a cause",
    }
}
