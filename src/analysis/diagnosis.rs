//! Runs the pipeline: observations, signals, hypotheses, decision, rendering.

use super::{
    decision::decide,
    infer::{Evaluation, model::Model},
    input::{AnalysisInput, ObservationId},
    render::{Cite, render_findings},
    wording::code,
};
use crate::domain::Findings;

/// Follow-up queries are sent for the series of this many hypotheses.
const MAX_FOLLOWED_HYPOTHESES: usize = 5;

#[derive(Default)]
pub struct Diagnosis {
    pub findings: Findings,
    /// The series behind the leading hypotheses, the likeliest first.
    pub leads: Vec<Lead>,
}

impl Diagnosis {
    /// Returns the diagnosis of an analysis that panicked with `error`.
    pub fn from_panic(error: &dyn std::fmt::Display) -> Self {
        let reason = format!(
            "sentinel's analysis failed, which is a bug in sentinel and says nothing about your system ({})",
            code(&error.to_string())
        );
        Self {
            findings: Findings { doubt: Some(reason), ..Findings::default() },
            leads: Vec::new(),
        }
    }
}

/// A series that a follow-up query could confirm or refute.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Lead {
    pub seen: ObservationId,
    pub series: usize,
    /// The rank of its hypothesis, from 0.
    pub rank: usize,
}

/// `cite` makes evidence of each observation that the findings rest on.
pub fn diagnose(input: &AnalysisInput, model: &Model, cite: &mut Cite) -> Diagnosis {
    let evaluation = Evaluation::new(input);
    let ranking = evaluation.rank(model);
    let decision = decide(input, &evaluation, &ranking, model);
    let leading = ranking.hypotheses.iter().take(MAX_FOLLOWED_HYPOTHESES).enumerate();
    let leads = leading.flat_map(|(rank, hypothesis)| {
        let signals = evaluation.list_signals(hypothesis.candidate);
        let facts =
            signals.filter(|(weighted, _)| weighted.strength > 0.2).map(|(_, signal)| &signal.fact);
        facts.filter(|fact| input.seen(fact.observation).probe.is_some()).filter_map(move |fact| {
            Some(Lead { seen: fact.observation, series: *fact.items.first()?, rank })
        })
    });
    Diagnosis {
        leads: leads.collect(),
        findings: render_findings(input, &evaluation, &ranking, &decision, model, cite),
    }
}
