//! Scores each step of a model, and says when to step in. It reads no clock and calls nothing.

mod signals;

use std::collections::BTreeMap;

use self::signals::Signals;
use crate::domain::{Intervention, StepFault, StepScore};

const WEIGHTS: [(StepFault, f64); 4] = [
    (StepFault::Looping, 0.35),
    (StepFault::Drift, 0.30),
    (StepFault::LowConfidence, 0.20),
    (StepFault::IncoherentTools, 0.15),
];
/// A signal this strong is tagged; one at 1 is blatant.
const TAGGED: f64 = 0.5;
/// The least score that calls for each intervention, the gravest first.
const SEVERITIES: [(f64, Intervention); 4] = [
    (0.85, Intervention::Halt),
    (0.65, Intervention::Split),
    (0.5, Intervention::RollBack),
    (0.3, Intervention::Reprompt),
];

/// What a model did in one step.
#[derive(Debug, Clone, Default)]
pub struct Step {
    pub text: String,
    pub calls: Vec<StepCall>,
}

#[derive(Debug, Clone, Default)]
pub struct StepCall {
    pub tool: String,
    pub arguments: String,
    pub effect: Effect,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Effect {
    #[default]
    Data,
    Nothing,
    /// Its source failed. That is not the model's fault, and asking again is no loop.
    Outage,
    /// An unknown tool or name, bad arguments, or a tool that was not on offer.
    Misused,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Review {
    pub score: StepScore,
    /// With the fault that weighed most.
    pub intervention: Option<(Intervention, StepFault)>,
}

pub struct Supervisor {
    signals: Signals,
    steps: u32,
    /// Blatant steps of each kind; a step free of that fault takes half of one back.
    strikes: BTreeMap<StepFault, f64>,
}

impl Supervisor {
    pub fn new(question: &str) -> Self {
        let mut signals = Signals::default();
        signals.relate(question);
        Self { signals, steps: 0, strikes: BTreeMap::new() }
    }

    /// Adds the words of findings or evidence to those that are on the subject.
    pub fn relate(&mut self, text: &str) {
        self.signals.relate(text);
    }

    pub fn review(&mut self, step: &Step) -> Review {
        self.steps += 1;
        let measured =
            WEIGHTS.map(|(fault, weight)| (fault, weight, self.signals.measure(fault, step)));
        self.signals.remember(step);
        let score: f64 = measured.iter().map(|(_, weight, signal)| weight * signal).sum();
        let score = (score * 100.0).round() / 100.0;
        let tagged = measured.iter().filter(|(.., signal)| *signal >= TAGGED);
        let faults: Vec<_> = tagged.map(|(fault, ..)| *fault).collect();

        let by_score = SEVERITIES.iter().find(|(least, _)| score >= *least);
        let mut intervention = by_score.map(|(_, action)| *action).zip(faults.first().copied());
        for (fault, _, signal) in measured {
            let strikes = self.strikes.entry(fault).or_default();
            if signal < 1.0 {
                *strikes = (*strikes - if signal < TAGGED { 0.5 } else { 0.0 }).max(0.0);
                continue;
            }
            *strikes += 1.0;
            let action = escalation(fault, *strikes as usize);
            if intervention.is_none_or(|(milder, _)| milder < action) {
                intervention = Some((action, fault));
            }
        }
        Review { score: StepScore { step: self.steps, score, faults }, intervention }
    }
}

/// What one blatant kind of fault leads to by itself, as it recurs.
fn escalation(fault: StepFault, strikes: usize) -> Intervention {
    use Intervention::{Halt, Reprompt, RollBack, Split};
    let ladder: &[Intervention] = match fault {
        StepFault::Looping => &[Reprompt, RollBack],
        StepFault::LowConfidence => &[Reprompt, Split],
        StepFault::Drift | StepFault::IncoherentTools => &[Reprompt, RollBack, Split],
    };
    ladder.get(strikes.saturating_sub(1)).copied().unwrap_or(Halt)
}
