//! Inference: from signals to hypotheses, each an entity with a fault type and a probability.

mod attribution;
mod fault_type;
mod features;
pub mod fit;
mod incident;
pub mod model;
mod propagation;

use std::collections::{BTreeMap, BTreeSet};

pub use incident::Incident;
use model::{Features, Model};
use propagation::Propagation;

use super::{
    detect::Detections,
    input::AnalysisInput,
    question::Question,
    signal::{Signal, SignalKind, TIMESTAMP_TOLERANCE},
    stats::best,
    topology::EntityIndex,
};
use crate::domain::{FaultType, Lesson};

/// Only this many entities, those with the strongest signals, are compared with each other.
const MAX_CANDIDATES: usize = 60;
const MAX_SIGNALS_PER_KIND: usize = 4;
const MIN_SIGNAL_STRENGTH: f64 = 0.03;
/// A fault type with a lower probability than this is reported as `unknown`.
const MIN_TYPE_PROBABILITY: f64 = 0.4;
/// A change with a lower likelihood than this is not named as the trigger.
const MIN_TRIGGER_LIKELIHOOD: f64 = 0.3;

/// A signal as it counts for this incident.
#[derive(Debug, Clone, Copy)]
pub struct WeightedSignal {
    /// Into [`Detections::signals`].
    pub index: usize,
    /// How far it belongs to the incident, from 0 to 1.
    pub alignment: f64,
    /// The signal's strength times its alignment.
    pub strength: f64,
    /// How far another entity's signals explain it, from 0 to 1.
    pub explained: f64,
}

impl WeightedSignal {
    pub fn get_residual(&self) -> f64 {
        self.strength * (1.0 - self.explained)
    }
}

#[derive(Debug, Clone)]
pub struct Candidate {
    pub entity: EntityIndex,
    /// In descending order of residual strength.
    pub signals: Vec<WeightedSignal>,
    /// The entities whose impact it explains, each with the strength explained.
    pub victims: BTreeMap<EntityIndex, f64>,
    /// An index into [`Detections::changes`], and the strength of the signal that followed.
    pub trigger: Option<(usize, f64)>,
    pub features: Features,
    pub fault_types: Vec<(FaultType, Features)>,
}

/// All that does not depend on the model's weights.
#[derive(Debug)]
pub struct Evaluation {
    pub found: Detections,
    pub question: Question,
    pub incident: Incident,
    /// For each signal.
    pub alignments: Vec<f64>,
    pub candidates: Vec<Candidate>,
    /// The lessons that kept a signal out of `candidates`, as indices into the input's.
    pub applied_lessons: BTreeSet<usize>,
    pub unknown_features: Features,
    pub no_fault_features: Features,
}

#[derive(Debug, Clone)]
pub struct Hypothesis<'a> {
    pub candidate: &'a Candidate,
    pub fault_type: FaultType,
    pub confidence: f64,
}

#[derive(Debug)]
pub struct Ranking<'a> {
    /// In descending order of confidence.
    pub hypotheses: Vec<Hypothesis<'a>>,
    pub no_fault_confidence: f64,
}

impl Evaluation {
    pub fn new(input: &AnalysisInput) -> Self {
        let mut found = super::detect::detect(input);
        attribution::apply_rules(&mut found);
        let question = Question::new(input, &found.topology);
        attribution::weight_by_page(&mut found, &question);
        let incident = Incident::select(&mut found.signals, &question, input.inquiry.window.end);
        let crashes: Vec<_> =
            found.signals.iter().filter(|signal| signal.kind == SignalKind::Down).collect();
        let get_alignment = |signal: &Signal| {
            let is_crash_at_end = |crash: &&Signal| {
                crash.entity == signal.entity
                    && crash
                        .onset
                        .zip(signal.end)
                        .is_some_and(|(crash, end)| (crash - end).abs() <= TIMESTAMP_TOLERANCE * 2)
            };
            let ends_in_crash = signal.is_gradual
                && signal.kind.is_resource()
                && crashes.iter().any(is_crash_at_end);
            incident.get_alignment(signal, ends_in_crash)
        };
        let alignments: Vec<_> = found.signals.iter().map(get_alignment).collect();
        let (mut candidates, applied_lessons) = list_candidates(input, &found, &alignments);
        explain_signals(&found, &mut candidates);
        // A probe is a symptom: it counts as impact above, and is no hypothesis.
        let impact = features::measure_impact(&found, &candidates);
        candidates.retain_mut(|candidate| {
            candidate
                .signals
                .retain(|weighted| found.signals[weighted.index].kind != SignalKind::Probe);
            !candidate.signals.is_empty()
                && !input.dismissed.contains(&found.topology.get(candidate.entity).name)
        });
        for candidate in &mut candidates {
            candidate.trigger = find_trigger(&found, candidate);
            candidate.fault_types = fault_type::list_fault_types(&found, candidate);
        }
        features::compute_features(&found, &question, &impact, &mut candidates);
        let (unknown_features, no_fault_features) =
            features::compute_null_features(&found, &question, &impact);
        Self {
            found,
            question,
            incident,
            alignments,
            candidates,
            applied_lessons,
            unknown_features,
            no_fault_features,
        }
    }

    /// Returns the features of each candidate, then those of an unknown cause and of no fault.
    pub fn list_alternatives(&self) -> impl Iterator<Item = &Features> {
        let nulls = [&self.unknown_features, &self.no_fault_features];
        self.candidates.iter().map(|candidate| &candidate.features).chain(nulls)
    }

    pub fn rank(&self, model: &Model) -> Ranking<'_> {
        let probabilities = model.predict(self.list_alternatives());
        let hypotheses =
            self.candidates.iter().zip(&probabilities).map(|(candidate, confidence)| {
                let type_probabilities =
                    model.predict(candidate.fault_types.iter().map(|(_, features)| features));
                let likeliest = best(
                    candidate.fault_types.iter().zip(type_probabilities),
                    |(_, probability)| *probability,
                );
                let likely =
                    likeliest.filter(|(_, probability)| *probability >= MIN_TYPE_PROBABILITY);
                let fault_type =
                    likely.map(|((fault_type, _), _)| fault_type.clone()).unwrap_or_default();
                Hypothesis { candidate, fault_type, confidence: *confidence }
            });
        let mut hypotheses: Vec<_> = hypotheses.collect();
        hypotheses.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        Ranking { hypotheses, no_fault_confidence: probabilities[probabilities.len() - 1] }
    }

    /// Returns the signals of `candidate`, the strongest unexplained one first.
    pub fn list_signals<'a>(
        &'a self,
        candidate: &'a Candidate,
    ) -> impl Iterator<Item = (&'a WeightedSignal, &'a Signal)> {
        candidate.signals.iter().map(|weighted| (weighted, &self.found.signals[weighted.index]))
    }
}

/// Returns the entities with the strongest signals in the incident, the strongest first, and the
/// indices of the lessons that excluded a signal.
fn list_candidates(
    input: &AnalysisInput,
    found: &Detections,
    alignments: &[f64],
) -> (Vec<Candidate>, BTreeSet<usize>) {
    let mut applied_lessons = BTreeSet::new();
    let mut by_entity: BTreeMap<EntityIndex, Vec<WeightedSignal>> = BTreeMap::new();
    for (index, (signal, &alignment)) in found.signals.iter().zip(alignments).enumerate() {
        let strength = signal.get_strength() * alignment;
        if strength < MIN_SIGNAL_STRENGTH {
            continue;
        }
        let is_muted_by = |lesson: &Lesson| {
            let Lesson::IgnoreSignal { service, signal: name, up_to, scope } = lesson else {
                return false;
            };
            !signal.is_symptom()
                && strength <= *up_to
                && *scope == input.inquiry.scope
                && *service == found.topology.get(signal.entity).name
                && *name == input.get_signal_name(&signal.fact)
        };
        if let Some(lesson_index) = input.lessons.iter().position(is_muted_by) {
            applied_lessons.insert(lesson_index);
        } else {
            by_entity.entry(signal.entity).or_default().push(WeightedSignal {
                index,
                alignment,
                strength,
                explained: 0.0,
            });
        }
    }
    let mut candidates = Vec::new();
    for (entity, mut signals) in by_entity {
        signals.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        let mut counts = BTreeMap::<_, usize>::new();
        signals.retain(|weighted| {
            let signal = &found.signals[weighted.index];
            let count = counts.entry((signal.kind, signal.fault_type.as_ref())).or_default();
            *count += 1;
            *count <= MAX_SIGNALS_PER_KIND
        });
        let (victims, features, fault_types) = Default::default();
        candidates.push(Candidate {
            entity,
            signals,
            victims,
            trigger: None,
            features,
            fault_types,
        });
    }
    candidates.sort_by(|a, b| b.signals[0].strength.total_cmp(&a.signals[0].strength));
    candidates.truncate(MAX_CANDIDATES);
    (candidates, applied_lessons)
}

/// Sets how far each signal is explained by another candidate, and each candidate's victims.
fn explain_signals(found: &Detections, candidates: &mut [Candidate]) {
    let unexplained = candidates.to_vec();
    let propagation = Propagation::new(found, &unexplained);
    for (victim, original) in unexplained.iter().enumerate() {
        for (position, effect) in original.signals.iter().enumerate() {
            for cause in (0..unexplained.len()).filter(|cause| *cause != victim) {
                let ratio = propagation.explain(cause, victim, effect);
                let explained = &mut candidates[victim].signals[position].explained;
                *explained = ratio.max(*explained);
                if ratio > 0.0 && found.signals[effect.index].is_symptom() {
                    let strength = candidates[cause].victims.entry(original.entity).or_default();
                    *strength = strength.max(ratio * effect.strength);
                }
            }
        }
    }
    for candidate in candidates {
        // The wait for a pooled connection is inside the process, and has the pool's explanation.
        let is_pool = |weighted: &&WeightedSignal| {
            found.signals[weighted.index].fault_type == Some(FaultType::POOL_EXHAUSTED)
        };
        let pool_explained = candidate
            .signals
            .iter()
            .filter(is_pool)
            .map(|weighted| weighted.explained)
            .fold(0.0, f64::max);
        for weighted in candidate
            .signals
            .iter_mut()
            .filter(|weighted| found.signals[weighted.index].kind == SignalKind::SelfTime)
        {
            weighted.explained = weighted.explained.max(pool_explained);
        }
        candidate.signals.sort_by(|a, b| b.get_residual().total_cmp(&a.get_residual()));
    }
}

fn find_trigger(found: &Detections, candidate: &Candidate) -> Option<(usize, f64)> {
    let triggers = candidate.signals.iter().filter_map(|weighted| {
        let signal = &found.signals[weighted.index];
        // A restart is what a deploy does, and no consequence of it.
        let is_consequence =
            !signal.kind.is_hint() && (signal.kind != SignalKind::Down || signal.end.is_none());
        let (change, likelihood) =
            attribution::find_trigger(found, signal).filter(|_| is_consequence)?;
        let index = found.changes.iter().position(|other| other == change)?;
        // A dependency that fails after the change may have been overloaded by it.
        let strength = (weighted.strength + 3.0 * weighted.get_residual()) / 4.0;
        (likelihood >= MIN_TRIGGER_LIKELIHOOD).then_some((index, likelihood * strength))
    });
    best(triggers, |(_, strength)| *strength)
}
