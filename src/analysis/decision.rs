//! The verdict, with a typed reason. Nothing after this changes it.

use chrono::TimeDelta;

use super::{
    coverage,
    infer::{Evaluation, Hypothesis, Ranking, model::Model},
    input::AnalysisInput,
    question::get_paged_aspect,
    signal::{Signal, SignalKind},
    topology::EntityIndex,
};
use crate::domain::{Aspect, EntityKind, Outcome, Verdict};

/// A signal weaker than this is not reported.
pub const MIN_REPORTED_STRENGTH: f64 = 0.3;
/// A second hypothesis with this ratio of the leader's confidence is a rival.
const RIVAL_RATIO: f64 = 0.3;
const MIN_NO_FAULT_CONFIDENCE: f64 = 0.4;
/// Added latency of this much is ill health, however small its ratio to the baseline.
const MIN_HARMFUL_DELAY_SECONDS: f64 = 0.5;
const MIN_HISTORY: TimeDelta = TimeDelta::minutes(10);

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    CauseFound,
    NoFault,
    Inconclusive(InconclusiveReason),
}

#[derive(Debug, Clone, PartialEq)]
pub enum InconclusiveReason {
    NoTelemetry,
    /// The leader's signals may be noise.
    WeakSignals,
    Rival(EntityIndex),
    /// The leader only reports that a dependency, if known, is failing.
    Victim(Option<EntityIndex>),
    /// The leader changed, and nothing was seen to suffer from it.
    NoImpact,
    /// The leader shows only symptoms, and some telemetry could not be read.
    SymptomsOnly,
    /// The fault has recovered, and the question is about the present.
    Recovered,
    /// This signal shows ill health, and points to no cause.
    Unhealthy(Box<Signal>),
    IncompleteData,
    ShortHistory,
    Dismissed,
    /// A lesson kept a signal out of the ranking.
    MutedByLesson,
    PageOlderThanWindow,
    UnknownSubject(String),
    /// This aspect was not read: of the entity, or else of anything.
    NotCovered(Option<EntityIndex>, Aspect),
    /// The page is about something whose healthy level only its author knows.
    PageNotUnderstood,
}

impl Decision {
    pub fn get_verdict(&self) -> Verdict {
        match self {
            Self::CauseFound => Verdict::CauseFound,
            Self::NoFault => Verdict::NoFault,
            Self::Inconclusive(_) => Verdict::Inconclusive,
        }
    }
}

pub fn decide(
    input: &AnalysisInput,
    evaluation: &Evaluation,
    ranking: &Ranking,
    model: &Model,
) -> Decision {
    let leader = ranking.hypotheses.first().filter(|leader| {
        leader.candidate.signals[0].strength >= MIN_REPORTED_STRENGTH
            && ranking.no_fault_confidence < MIN_NO_FAULT_CONFIDENCE.max(leader.confidence)
    });
    let (reason, otherwise) = match leader {
        Some(leader) => {
            (check_cause(input, evaluation, ranking, leader, model), Decision::CauseFound)
        }
        None => (check_health(input, evaluation), Decision::NoFault),
    };
    reason.map_or(otherwise, Decision::Inconclusive)
}

/// Returns why `leader` cannot be announced as the cause, if it cannot.
fn check_cause(
    input: &AnalysisInput,
    evaluation: &Evaluation,
    ranking: &Ranking,
    leader: &Hypothesis,
    model: &Model,
) -> Option<InconclusiveReason> {
    use InconclusiveReason::*;
    let reported = evaluation
        .list_signals(leader.candidate)
        .filter(|(weighted, _)| weighted.get_residual() >= MIN_REPORTED_STRENGTH);
    let signals: Vec<_> = reported.map(|(_, signal)| signal).collect();
    let has_origin_signal = signals.iter().any(|signal| {
        !signal.kind.is_hint() && !matches!(signal.kind, SignalKind::Errors | SignalKind::Latency)
    });
    let outbound = signals
        .iter()
        .find(|signal| signal.kind == SignalKind::OutboundFailure && !has_origin_signal);
    let has_impact = signals.iter().any(|signal| signal.is_symptom() || signal.kind.is_impact())
        || leader.candidate.victims.values().any(|strength| *strength >= MIN_REPORTED_STRENGTH);
    // More CPU, more traffic or one step fewer is a fault only if someone is affected.
    let may_be_intended = |signal: &&Signal| {
        signal.kind.is_hint()
            || matches!(signal.kind, SignalKind::Cpu | SignalKind::Surge | SignalKind::SkippedStep)
    };
    let has_failed_source = input
        .surveys()
        .any(|(_, collected)| matches!(collected.observation.outcome, Outcome::Failed(_)));
    let has_recovered = evaluation.incident.end.is_some()
        || signals.iter().all(|signal| signal.end.is_some() || signal.kind.is_hint());
    let question = &evaluation.question;
    let rival = ranking
        .hypotheses
        .get(1)
        .filter(|rival| rival.confidence >= RIVAL_RATIO * leader.confidence);
    Some(match () {
        () if let Some(outbound) = outbound => Victim(outbound.peer),
        () if let Some(first) = signals.first()
            && signals.iter().all(|signal| signal.onset.is_none() || signal.kind.is_hint()) =>
        {
            Unhealthy(Box::new((*first).clone()))
        }
        () if leader.confidence < model.min_cause_confidence || signals.is_empty() => rival
            .filter(|_| leader.confidence > 0.25)
            .map_or(WeakSignals, |rival| Rival(rival.candidate.entity)),
        () if !has_impact && !question.has_complaint() && signals.iter().all(may_be_intended) => {
            NoImpact
        }
        () if (has_failed_source || input.incomplete) && !has_origin_signal => SymptomsOnly,
        () if has_recovered
            && question.page.is_none()
            && question.time.is_none()
            && !question.is_about_past =>
        {
            Recovered
        }
        () => return None,
    })
}

/// Returns the signals that show ill health now, whatever they say about a cause.
pub fn list_health_warnings<'a>(
    input: &AnalysisInput,
    evaluation: &'a Evaluation,
) -> Vec<&'a Signal> {
    let Evaluation { found, question, alignments, .. } = evaluation;
    let focus = question.list_focus();
    let is_warning = |(signal, alignment): &(&Signal, &f64)| {
        let is_node = found.topology.get(signal.entity).kind == EntityKind::Node;
        let is_current = signal.end.is_none() || **alignment > 0.5;
        let min_strength = match signal.kind {
            // A busy host is no fault while its services are healthy.
            kind if is_node
                && !kind.is_impact()
                && kind != SignalKind::Alert
                && (kind == SignalKind::Cpu || !signal.is_exhausted) =>
            {
                f64::MAX
            }
            _ if signal.onset.is_none() => 0.0,
            _ if signal.end.is_some() => 0.9,
            SignalKind::Alert
                if input
                    .get_alert(&signal.fact)
                    .is_some_and(|alert| alert.urgency() > crate::domain::Urgency::Warning) =>
            {
                0.0
            }
            SignalKind::Alert | SignalKind::Surge => f64::MAX,
            _ if signal.added_seconds >= Some(MIN_HARMFUL_DELAY_SECONDS) => {
                MIN_REPORTED_STRENGTH / 2.0
            }
            kind if kind.is_impact() && signal.magnitude >= 1.0 => MIN_REPORTED_STRENGTH,
            SignalKind::Silence
            | SignalKind::SkippedStep
            | SignalKind::Saturation
            | SignalKind::Backlog
            | SignalKind::Memory => 0.6,
            _ => 0.9,
        };
        is_current && signal.get_strength() >= min_strength
    };
    let slow = found.slow_baselines.iter().filter(|_| question.complaint == Some(Aspect::Latency));
    let mut warnings: Vec<_> = found
        .signals
        .iter()
        .zip(alignments)
        .filter(is_warning)
        .map(|(signal, _)| signal)
        .chain(slow)
        .collect();
    warnings.retain(|signal| !input.dismissed.contains(&found.topology.get(signal.entity).name));
    warnings.sort_by(|a, b| b.get_strength().total_cmp(&a.get_strength()));
    warnings.sort_by_key(|signal| (!focus.contains(&signal.entity), !signal.kind.is_impact()));
    warnings
}

/// Returns why it cannot be said that there is no fault, if it cannot.
fn check_health(input: &AnalysisInput, evaluation: &Evaluation) -> Option<InconclusiveReason> {
    use InconclusiveReason::*;
    let Evaluation { found, question, .. } = evaluation;
    let window = input.inquiry.window;
    let observations = || input.surveys().map(|(_, collected)| &collected.observation);
    let history = found.baseline_start.map(|start| window.end - start);
    let focus = question.list_focus();
    // Health is claimed only where a failure would have been seen.
    let required = [Aspect::Errors].into_iter().chain(question.complaint);
    let uncovered = required
        .filter_map(|aspect| {
            let is_covered = |entity: &EntityIndex| {
                // A database or node serves no requests that we count; being up stands for them.
                let is_workload = found.topology.get(*entity).kind == EntityKind::Workload;
                found.covers(*entity, aspect)
                    || aspect == Aspect::Errors
                        && !is_workload
                        && found.covers(*entity, Aspect::Availability)
            };
            match focus.iter().find(|entity| !is_covered(entity)) {
                None if found.coverage.values().any(|aspects| aspects.contains(&aspect)) => None,
                entity => Some(NotCovered(entity.copied(), aspect)),
            }
        })
        .next();
    Some(match () {
        () if observations().all(|observation| observation.data.is_empty()) => NoTelemetry,
        () if let Some(warning) = list_health_warnings(input, evaluation).first() => {
            Unhealthy(Box::new((*warning).clone()))
        }
        () if input.incomplete
            || !observations().all(|observation| observation.is_whole())
            || !coverage::find_holes(input).is_empty() =>
        {
            IncompleteData
        }
        () if history.is_none_or(|history| history < MIN_HISTORY.min(window.length() / 2)) => {
            ShortHistory
        }
        () if !input.dismissed.is_empty() => Dismissed,
        () if !evaluation.applied_lessons.is_empty() => MutedByLesson,
        () if question.page.as_ref().is_some_and(|page| page.starts_at < window.start) => {
            PageOlderThanWindow
        }
        () if let Some(subject) = &question.unknown_subject => UnknownSubject(subject.clone()),
        () if question.page.as_ref().is_some_and(|page| get_paged_aspect(page).is_none()) => {
            PageNotUnderstood
        }
        () => return uncovered,
    })
}
