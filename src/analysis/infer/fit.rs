//! Fits the model's weights: conditional logistic regression with a Gaussian prior.

use std::collections::BTreeMap;

use super::model::{Feature, Features, apply_softmax};

/// The standard deviation of each weight's prior.
const PRIOR_DEVIATION: f64 = 0.7;
const ITERATIONS: usize = 400;
const LEARNING_RATE: f64 = 0.05;

/// One choice between hypotheses, with the right answers.
#[derive(Debug, Clone)]
pub struct Example {
    pub alternatives: Vec<Features>,
    /// Indices of the alternatives that are accepted as true; at least one.
    pub accepted: Vec<usize>,
    pub weight: f64,
}

/// Returns the weights with the highest posterior probability, rounded to two decimals.
pub fn fit_weights(examples: &[&Example]) -> BTreeMap<Feature, f64> {
    let priors: Vec<f64> = Feature::ALL.iter().map(|feature| feature.get_prior()).collect();
    let flatten = |features: &Features| -> Vec<(usize, f64)> {
        features.iter().map(|(feature, value)| (*feature as usize, *value)).collect()
    };
    let rows: Vec<Vec<_>> =
        examples.iter().map(|example| example.alternatives.iter().map(flatten).collect()).collect();
    let mut weights = priors.clone();
    let (mut momentum, mut variance) = (vec![0.0; weights.len()], vec![0.0; weights.len()]);
    for iteration in 1..=ITERATIONS as i32 {
        let mut gradient: Vec<f64> = (priors.iter().zip(&weights))
            .map(|(prior, weight)| (prior - weight) / PRIOR_DEVIATION.powi(2))
            .collect();
        for (example, alternatives) in examples.iter().zip(&rows) {
            let score = |row: &Vec<(usize, f64)>| {
                row.iter().map(|(index, value)| weights[*index] * value).sum()
            };
            let probabilities = apply_softmax(alternatives.iter().map(score).collect());
            let accepted_mass: f64 =
                example.accepted.iter().map(|index| probabilities[*index]).sum();
            for (index, (row, probability)) in alternatives.iter().zip(&probabilities).enumerate() {
                let target = if example.accepted.contains(&index) {
                    probability / accepted_mass
                } else {
                    0.0
                };
                for (feature, value) in row {
                    gradient[*feature] += example.weight * (target - probability) * value;
                }
            }
        }
        // Adam, projected onto the sign of each prior.
        let rate = LEARNING_RATE * (1.0 - f64::from(iteration) / (ITERATIONS + 1) as f64);
        for (index, weight) in weights.iter_mut().enumerate() {
            momentum[index] = 0.9 * momentum[index] + 0.1 * gradient[index];
            variance[index] = 0.99 * variance[index] + 0.01 * gradient[index].powi(2);
            let deviation = (variance[index] / (1.0 - 0.99f64.powi(iteration))).sqrt();
            *weight += rate * momentum[index] / (deviation + 1e-8);
            if *weight * priors[index] < 0.0 {
                *weight = 0.0;
            }
        }
    }
    let rounded = weights.into_iter().map(|weight| (weight * 100.0).round() / 100.0);
    Feature::ALL.iter().copied().zip(rounded).collect()
}
