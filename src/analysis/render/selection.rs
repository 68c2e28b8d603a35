//! Selects the facts that a reader needs.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use crate::{
    analysis::{
        decision::MIN_REPORTED_STRENGTH,
        infer::{Candidate, Evaluation},
        signal::{Exclusion, ExclusionReason, Fact, Signal, SignalKind, TIMESTAMP_TOLERANCE},
        stats::best,
        topology::EntityIndex,
    },
    domain::{Aspect, Timestamp},
};

const MAX_SYMPTOMS: usize = 3;
const MAX_EXCLUSIONS: usize = 5;
const MAX_CHANGES: usize = 4;
const MAX_EARLIER_EPISODES: usize = 3;
/// Changes this long before the onset are listed.
const CHANGE_HORIZON: TimeDelta = TimeDelta::minutes(30);

/// A fact to report, with its signal and that signal's strength in this incident if it is one.
#[derive(Clone, Copy)]
pub struct Selected<'a> {
    pub fact: &'a Fact,
    pub signal: Option<(&'a Signal, f64)>,
    pub time: Option<Timestamp>,
}

impl<'a> Selected<'a> {
    pub fn from_signal(signal: &'a Signal, strength: f64) -> Self {
        Self { fact: &signal.fact, signal: Some((signal, strength)), time: signal.onset }
    }

    pub fn from_fact(fact: &'a Fact, time: Option<Timestamp>) -> Self {
        Self { fact, signal: None, time }
    }
}

/// Returns the signals of `candidate` that prove it: those that name the mechanism first, and one
/// of each kind before a second of any.
pub fn select_reasons<'a>(
    evaluation: &'a Evaluation,
    candidate: &'a Candidate,
    limit: usize,
) -> Vec<Selected<'a>> {
    let mut chosen: Vec<(usize, Selected)> = Vec::new();
    for (weighted, signal) in evaluation.list_signals(candidate) {
        let signals = || chosen.iter().filter_map(|(_, selected)| Some(selected.signal?.0));
        let same_kind = || signals().filter(|other| other.kind == signal.kind);
        let is_repeat = signals().any(|other| other.fact == signal.fact)
            || same_kind().any(|other| other.fact.observation == signal.fact.observation);
        if chosen.is_empty()
            || !is_repeat && weighted.strength >= MIN_REPORTED_STRENGTH && weighted.explained < 0.9
        {
            let is_proof =
                signal.fault_type.as_ref().is_some_and(|fault_type| fault_type.is_specific())
                    && weighted.get_residual() > 0.5;
            let rank = 4 * usize::from(signal.kind.is_hint())
                + 2 * same_kind().count()
                + usize::from(!is_proof);
            chosen.push((rank, Selected::from_signal(signal, weighted.strength)));
        }
    }
    chosen.sort_by_key(|(rank, _)| *rank);
    let details = evaluation.found.details.iter().filter(|(entity, _)| *entity == candidate.entity);
    let trigger = candidate.trigger.map(|(index, _)| &evaluation.found.changes[index]);
    (chosen.into_iter().map(|(_, selected)| selected).take(limit))
        .chain(details.map(|(_, fact)| Selected::from_fact(fact, None)).take(limit / 2))
        .chain(trigger.map(|change| Selected::from_fact(&change.fact, Some(change.time))))
        .collect()
}

/// Returns when the clear signals of `candidate` began, and when the last ended.
pub fn find_period(
    evaluation: &Evaluation,
    candidate: &Candidate,
) -> (Option<Timestamp>, Option<Timestamp>) {
    let strongest = candidate.signals.iter().map(|weighted| weighted.strength).fold(0.0, f64::max);
    let clear: Vec<_> = (evaluation.list_signals(candidate))
        .filter(|(weighted, signal)| {
            weighted.strength >= strongest / 2.0 && signal.kind != SignalKind::Alert
        })
        .map(|(_, signal)| signal)
        .collect();
    let ends: Option<Vec<_>> = clear.iter().map(|signal| signal.end).collect();
    // The cause has not recovered while its impact continues.
    let is_impact_over = evaluation.incident.onset.is_none() || evaluation.incident.end.is_some();
    let end = ends.filter(|_| is_impact_over).and_then(|ends| ends.into_iter().max());
    // The lower median: one signal may have stirred early by chance.
    let mut onsets: Vec<_> = clear.iter().filter_map(|signal| signal.onset).collect();
    onsets.sort_unstable();
    (onsets.get(onsets.len().saturating_sub(1) / 2).copied(), end)
}

/// Returns the page, and the worst errors and latency where users are nearest.
pub fn select_symptoms<'a>(
    evaluation: &'a Evaluation,
    leader: Option<&Candidate>,
    warnings: &[&'a Signal],
) -> Vec<Selected<'a>> {
    let Evaluation { found, question, alignments, .. } = evaluation;
    let focus = question.list_focus();
    let is_affected = |entity: &EntityIndex| {
        focus.contains(entity)
            || leader.is_some_and(|leader| {
                leader.entity == *entity || leader.victims.contains_key(entity)
            })
    };
    let mut symptoms: Vec<_> = (found.signals.iter().zip(alignments))
        .filter(|(signal, alignment)| {
            signal.is_symptom()
                && signal.kind != SignalKind::ReportedFailure
                && signal.significance * **alignment >= 0.5
                && is_affected(&signal.entity)
        })
        .map(|(signal, alignment)| (signal, signal.get_strength() * alignment))
        .collect();
    symptoms.sort_by(|a, b| b.1.total_cmp(&a.1));
    symptoms.truncate(200);
    symptoms.sort_by_cached_key(|(signal, _)| {
        let depth = found.topology.find_transitive_dependencies(signal.entity).len();
        let is_rate = matches!(signal.kind, SignalKind::Errors | SignalKind::Latency);
        std::cmp::Reverse((focus.contains(&signal.entity), is_rate, depth))
    });
    let find = |is_latency: bool| {
        symptoms.iter().find(|(signal, _)| (signal.aspect == Aspect::Latency) == is_latency)
    };
    let page_time = question.page.as_ref().map(|page| page.starts_at);
    let mut selected: Vec<_> =
        found.page.iter().map(|page| Selected::from_fact(page, page_time)).collect();
    let worst = [false, true].into_iter().filter_map(find).copied();
    for (signal, strength) in
        worst.chain(warnings.iter().map(|signal| (*signal, signal.get_strength())))
    {
        if selected.len() < MAX_SYMPTOMS && selected.iter().all(|known| *known.fact != signal.fact)
        {
            selected.push(Selected::from_signal(signal, strength));
        }
    }
    selected
}

/// Returns the path from `leader` to the entity in focus, or else to its furthest victim.
pub fn find_chain(evaluation: &Evaluation, leader: &Candidate) -> Vec<EntityIndex> {
    let topology = &evaluation.found.topology;
    let victims = || {
        leader
            .victims
            .iter()
            .filter(|(_, strength)| **strength >= MIN_REPORTED_STRENGTH)
            .map(|(victim, _)| *victim)
    };
    let find_path = |victim: EntityIndex| {
        topology.find_path(leader.entity, victim).or_else(|| {
            // The fault went down to a shared dependency, and up from there.
            let mut shared = victims().filter(|callee| topology.has_edge(leader.entity, *callee));
            let path = shared.find_map(|callee| topology.find_path(callee, victim))?;
            Some([vec![leader.entity], path].concat())
        })
    };
    let focus = evaluation.question.list_focus();
    let to_focus = victims().filter(|victim| focus.contains(victim)).find_map(find_path);
    to_focus
        .or_else(|| best(victims().filter_map(find_path), |path| path.len() as f64))
        .unwrap_or_default()
}

/// Returns what a reader would suspect next, and why it is not that.
pub fn select_exclusions<'a>(
    evaluation: &'a Evaluation,
    leader: Option<&Candidate>,
    warnings: &[&Signal],
) -> Vec<Selected<'a>> {
    let Evaluation { found, question, candidates, .. } = evaluation;
    let focus = question.list_focus();
    let changed: BTreeSet<_> = found.changes.iter().filter_map(|change| change.entity).collect();
    let is_moving = |candidate: &&Candidate| {
        candidate.signals.iter().any(|weighted| weighted.strength >= MIN_REPORTED_STRENGTH)
    };
    let moving: BTreeSet<_> =
        (candidates.iter().filter(is_moving).map(|candidate| candidate.entity))
            .chain(warnings.iter().map(|signal| signal.entity))
            .collect();
    let is_relevant = |exclusion: &&Exclusion| match (exclusion.reason, exclusion.entity) {
        (ExclusionReason::Steady(aspect), Some(entity)) => {
            let is_expected = leader
                .is_none_or(|leader| found.topology.has_edge(leader.entity, entity))
                || focus.contains(&entity)
                || changed.contains(&entity);
            is_expected
                && !moving.contains(&entity)
                && (leader.is_none() || matches!(aspect, Aspect::Errors | Aspect::Latency))
        }
        (ExclusionReason::Preexisting, entity) => {
            (entity.is_none() || entity != leader.map(|leader| leader.entity))
                && warnings.iter().all(|signal| signal.fact != exclusion.fact)
        }
        _ => true,
    };
    let mut exclusions: Vec<_> = found.exclusions.iter().filter(is_relevant).collect();
    exclusions.sort_by_key(|exclusion| {
        let is_minor = matches!(
            exclusion.reason,
            ExclusionReason::Steady(Aspect::Saturation | Aspect::Availability)
        );
        let is_among =
            |test: &dyn Fn(&EntityIndex) -> bool| exclusion.entity.as_ref().is_some_and(test);
        (
            !is_among(&|entity| focus.contains(entity)),
            is_minor,
            !is_among(&|entity| changed.contains(entity)),
            exclusion.reason,
        )
    });
    let mut chosen: Vec<&Exclusion> = Vec::new();
    for exclusion in exclusions {
        let alike = || chosen.iter().filter(|other| other.reason == exclusion.reason);
        if chosen.len() < MAX_EXCLUSIONS
            && alike().count() < 2
            && alike().all(|other| other.entity != exclusion.entity)
        {
            chosen.push(exclusion);
        }
    }
    chosen.into_iter().map(|exclusion| Selected::from_fact(&exclusion.fact, None)).collect()
}

/// Returns the changes nearest to `onset`, in order of time.
pub fn select_changes(evaluation: &Evaluation, onset: Timestamp) -> Vec<Selected<'_>> {
    let near = onset - CHANGE_HORIZON..=onset + TIMESTAMP_TOLERANCE * 5;
    let mut changes: Vec<_> =
        evaluation.found.changes.iter().filter(|change| near.contains(&change.time)).collect();
    changes.sort_by_key(|change| (change.time - onset).abs());
    changes.truncate(MAX_CHANGES);
    changes.sort_by_key(|change| change.time);
    changes.into_iter().map(|change| Selected::from_fact(&change.fact, Some(change.time))).collect()
}

/// Returns the clearest signal of each of the latest episodes that have recovered.
pub fn select_history(evaluation: &Evaluation) -> Vec<Selected<'_>> {
    let is_history = |(signal, alignment): &(&Signal, &f64)| {
        let duration = signal.end.zip(signal.onset).map(|(end, onset)| end - onset);
        let is_notable = match signal.kind {
            // A crash is worth knowing of, however brief.
            SignalKind::Down => signal.get_strength() > 0.5 && duration.is_some(),
            kind => {
                kind.is_impact()
                    && signal.get_strength() > 0.7
                    && duration >= Some(TIMESTAMP_TOLERANCE / 3)
            }
        };
        **alignment == 0.0 && is_notable
    };
    let signals = evaluation.found.signals.iter().zip(&evaluation.alignments);
    let mut ended: Vec<_> = signals.filter(is_history).map(|(signal, _)| signal).collect();
    ended.sort_by(|a, b| b.get_strength().total_cmp(&a.get_strength()));
    ended.sort_by_key(|signal| {
        !matches!(signal.kind, SignalKind::Errors | SignalKind::Latency | SignalKind::Down)
    });
    let mut episodes: Vec<&Signal> = Vec::new();
    for signal in ended {
        if episodes.iter().all(|episode| !episode.overlaps(signal)) {
            episodes.push(signal);
        }
    }
    episodes.sort_by_key(|signal| std::cmp::Reverse(signal.onset));
    episodes
        .into_iter()
        .take(MAX_EARLIER_EPISODES)
        .map(|signal| Selected::from_signal(signal, 0.0))
        .collect()
}

/// Returns the entities that had a signal, and have none now.
pub fn list_recovered(evaluation: &Evaluation) -> Vec<EntityIndex> {
    let signals = || {
        let all = evaluation.found.signals.iter();
        all.filter(|signal| {
            signal.get_strength() >= MIN_REPORTED_STRENGTH
                && !matches!(signal.kind, SignalKind::Alert | SignalKind::Surge)
        })
    };
    let is_ongoing = |signal: &&Signal| {
        signal.end.is_none() && (signal.kind.is_impact() || signal.get_strength() > 0.7)
    };
    let ongoing: BTreeSet<_> = signals().filter(is_ongoing).map(|signal| signal.entity).collect();
    let ended: BTreeSet<_> =
        signals().filter(|signal| signal.end.is_some()).map(|signal| signal.entity).collect();
    ended.difference(&ongoing).copied().collect()
}
