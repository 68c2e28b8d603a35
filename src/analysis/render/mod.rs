//! Rendering: the only stage of the analysis that writes English or formats a time.

mod selection;
mod sentences;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};

use selection::Selected;
use sentences::SentenceWriter;
pub use verdict::describe_aspect;

use super::{
    coverage,
    decision::{self, Decision, InconclusiveReason, MIN_REPORTED_STRENGTH},
    infer::{Evaluation, Hypothesis, Ranking, model::Model},
    input::{AnalysisInput, ObservationId},
    topology::EntityIndex,
};
use crate::domain::{BlindSpot, EvidenceId, Findings, Outcome, Reason, Suspect, Trigger, clock};

const MAX_SUSPECTS: usize = 5;
const MAX_LEADER_REASONS: usize = 4;
const MAX_OTHER_REASONS: usize = 2;

/// Returns the id of an observation's evidence. The items listed must be kept in it.
pub type Cite<'a> = dyn FnMut(ObservationId, &[usize]) -> EvidenceId + 'a;

struct Renderer<'a, 'c> {
    writer: SentenceWriter<'a>,
    evaluation: &'a Evaluation,
    model: &'a Model,
    /// The items of each observation that any round may cite, those of this round first.
    items: BTreeMap<ObservationId, Vec<usize>>,
    cite: &'a mut Cite<'c>,
}

pub fn render_findings(
    input: &AnalysisInput,
    evaluation: &Evaluation,
    ranking: &Ranking,
    decision: &Decision,
    model: &Model,
    cite: &mut Cite,
) -> Findings {
    let found = &evaluation.found;
    let is_listed = |hypothesis: &&Hypothesis| {
        *decision != Decision::NoFault
            && evaluation.list_signals(hypothesis.candidate).any(|(weighted, signal)| {
                weighted.strength
                    >= MIN_REPORTED_STRENGTH / if signal.kind.is_hint() { 1.0 } else { 2.0 }
            })
    };
    let hypotheses: Vec<_> =
        ranking.hypotheses.iter().filter(is_listed).take(MAX_SUSPECTS).collect();
    let leader = hypotheses.first().map(|leader| leader.candidate);
    let warnings = match decision {
        Decision::Inconclusive(InconclusiveReason::Unhealthy(_)) => {
            decision::list_health_warnings(input, evaluation)
        }
        _ => Vec::new(),
    };
    let onset = leader.and_then(|leader| selection::find_period(evaluation, leader).0);
    let page_time = evaluation.question.page.as_ref().map(|page| page.starts_at);
    let reasons: Vec<_> = (hypotheses.iter().enumerate())
        .map(|(rank, hypothesis)| {
            let limit = if rank == 0 { MAX_LEADER_REASONS } else { MAX_OTHER_REASONS };
            selection::select_reasons(evaluation, hypothesis.candidate, limit)
        })
        .collect();
    let sections = [
        selection::select_symptoms(evaluation, leader, &warnings),
        selection::select_exclusions(evaluation, leader, &warnings),
        selection::select_changes(
            evaluation,
            onset.or(page_time).unwrap_or(input.inquiry.window.end),
        ),
        selection::select_history(evaluation),
    ];

    let selected_facts = reasons.iter().chain(&sections).flatten().map(|selected| selected.fact);
    let mut items: BTreeMap<ObservationId, Vec<usize>> = BTreeMap::new();
    for fact in selected_facts.chain(found.signals.iter().map(|signal| &signal.fact)) {
        items.entry(fact.observation).or_default().extend(&fact.items);
    }
    let mut renderer =
        Renderer { writer: SentenceWriter { input }, evaluation, model, items, cite };
    let suspects = hypotheses
        .iter()
        .zip(&reasons)
        .map(|(hypothesis, reasons)| renderer.build_suspect(hypothesis, reasons))
        .collect();
    let [symptoms, ruled_out, changes, history] =
        sections.map(|section| renderer.build_reasons(&section));

    let get_name = |entity: EntityIndex| found.topology.get(entity).name.clone();
    // Nothing has recovered while a source is failing or behind.
    let is_blind = input.surveys().any(|(_, collected)| {
        matches!(collected.observation.outcome, Outcome::Failed(_))
            || collected.observation.stale_since.is_some()
    });
    let holes = coverage::find_holes(input).into_iter().map(|(source, hole)| BlindSpot {
        source: source.clone(),
        reason: format!("has no samples from {} to {}", clock(hole.start), clock(hole.end)),
        window: Some(hole),
    });
    let names: BTreeSet<_> = found.topology.iter().map(|(index, _)| get_name(index)).collect();
    Findings {
        verdict: decision.get_verdict(),
        doubt: verdict::describe_decision(
            evaluation,
            decision,
            ranking.hypotheses.first().map(|leader| leader.candidate.entity),
        ),
        suspects,
        onset,
        window: Some(input.inquiry.window),
        symptoms,
        chain: leader
            .into_iter()
            .flat_map(|leader| selection::find_chain(evaluation, leader))
            .map(get_name)
            .collect(),
        ruled_out,
        changes,
        history,
        coverage: coverage::summarize_coverage(found),
        lessons: evaluation
            .applied_lessons
            .iter()
            .map(|index| input.lessons[*index].to_string())
            .collect(),
        recovered: selection::list_recovered(evaluation)
            .into_iter()
            .filter(|_| !is_blind)
            .map(get_name)
            .collect(),
        services: names.into_iter().collect(),
        unexamined: holes.collect(),
        settled: false,
    }
}

impl Renderer<'_, '_> {
    fn build_reasons(&mut self, selected: &[Selected]) -> Vec<Reason> {
        let build = |Selected { fact, signal, time }: &Selected| {
            Some(Reason {
                text: self.writer.describe(fact)?.format(),
                evidence: vec![(self.cite)(fact.observation, &self.items[&fact.observation])],
                signal: self.writer.input.get_signal_name(fact),
                strength: signal.map_or(0.0, |(_, strength)| strength),
                depth: signal
                    .map(|(signal, _)| signal.severity)
                    .filter(|severity| severity.is_finite()),
                since: *time,
            })
        };
        selected.iter().filter_map(build).collect()
    }

    fn build_suspect(&mut self, hypothesis: &Hypothesis, selected: &[Selected]) -> Suspect {
        let (candidate, evaluation) = (hypothesis.candidate, self.evaluation);
        let entity = evaluation.found.topology.get(candidate.entity).clone();
        let reasons = self.build_reasons(selected);
        let mut evidence = Vec::new();
        for id in reasons.iter().flat_map(|reason| &reason.evidence) {
            evidence.extend((!evidence.contains(id)).then_some(*id));
        }
        let trigger = candidate.trigger.and_then(|(index, _)| {
            let fact = &evaluation.found.changes[index].fact;
            let change = self.writer.input.get_change(fact)?;
            let evidence = vec![(self.cite)(fact.observation, &self.items[&fact.observation])];
            Some(Trigger { kind: change.kind, summary: change.summary.clone(), evidence })
        });
        let summary =
            selected.first().and_then(|first| self.writer.describe(first.fact)).map(|sentence| {
                let is_own = sentence.subject == super::wording::code(&entity.name);
                if is_own {
                    sentence.predicate
                } else {
                    format!("{} {}", sentence.subject, sentence.predicate)
                }
            });
        let (onset, end) = selection::find_period(evaluation, candidate);
        let terms: Vec<_> = self.model.list_contributions(&candidate.features).collect();
        let round = |value: f64| (value * 1000.0).round() / 1000.0;
        Suspect {
            diagnosis: verdict::describe_hypothesis(
                &self.writer,
                evaluation,
                hypothesis,
                onset,
                end,
            ),
            name: entity.name,
            kind: entity.kind,
            namespace: entity.namespace,
            fault_type: hypothesis.fault_type.clone(),
            confidence: Some(round(hypothesis.confidence)),
            trigger,
            summary: summary.unwrap_or_default().replace('`', "").trim_start().to_owned(),
            score: round(terms.iter().map(|(_, term)| term).sum()),
            contributions: (terms.into_iter().filter(|(_, term)| round(*term) != 0.0))
                .map(|(feature, term)| (feature.get_key().to_owned(), round(term)))
                .collect(),
            since: onset,
            reasons,
            evidence,
        }
    }
}
