//! The additive model: a hypothesis's log-odds are the weighted sum of its features.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::{Deserialize, Serialize};

/// Declares each feature with its key in the weights file and the mean of its prior.
macro_rules! define_features {
    ($($(#[$doc:meta])* $variant:ident $key:literal $prior:literal;)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Feature {
            $($(#[$doc])* #[serde(rename = $key)] $variant,)+
        }

        impl Feature {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn get_key(self) -> &'static str {
                match self { $(Self::$variant => $key),+ }
            }

            /// The weight before any data. A fitted weight keeps the sign of a prior that is not 0.
            pub fn get_prior(self) -> f64 {
                match self { $(Self::$variant => $prior),+ }
            }
        }
    };
}

define_features! {
    // The strength of the entity's strongest signal of each kind that nothing else explains.
    Down "down" 2.0;
    Cpu "cpu" 1.0;
    Memory "memory" 1.0;
    Saturation "saturation" 1.0;
    Unclassified "unclassified" 0.5;
    SelfTime "self_time" 1.0;
    NetworkDelay "network_delay" 1.0;
    Latency "latency" 1.0;
    Errors "errors" 1.0;
    ErrorLog "error_log" 1.0;
    KnownError "known_error" 2.0;
    ReportedFailure "reported_failure" 1.0;
    SkippedStep "skipped_step" 1.0;
    Surge "surge" 0.5;
    /// A warning, an alert, a silence or a failure of something that it calls.
    Hint "hint" 0.5;
    /// The strongest of the above that is no hint.
    Strongest "strongest" 2.0;
    /// How far that falls short of a reportable strength, from 0 to 1.
    Weak "weak" -2.0;
    /// The strongest, as a ratio of the highest of any entity.
    Relative "relative" 1.0;
    /// The ratio of all impact that is the entity's own or is explained by it.
    ExplainedImpact "explained_impact" 2.0;
    /// The strength of its strongest signal that began just after a change to it.
    Trigger "trigger" 1.0;
    /// The affected or named entities do not depend on it.
    Unrelated "unrelated" -2.0;
    /// Its errors and latency were read, and are steady.
    Steady "steady" -0.5;
    Node "node" -1.0;
    /// Its latency or errors rest on a small share of the traffic, and explain nothing else.
    Idle "idle" -1.0;

    /// The hypothesis that the cause is none of the candidates.
    UnknownBias "unknown_bias" 3.0;
    NoFaultBias "no_fault_bias" 4.0;
    NoFaultPaged "no_fault_paged" -1.0;
    /// The strength of the strongest impact.
    NoFaultImpact "no_fault_impact" -1.0;

    // For the fault type: the strength of the strongest signal of each class that indicates it.
    TypeRule "type_rule" 4.0;
    TypeDown "type_down" 3.0;
    TypeResource "type_resource" 3.0;
    TypeNetwork "type_network" 3.0;
    TypeSlow "type_slow" 2.0;
    TypeErrors "type_errors" 2.0;
    TypeStatus "type_status" 1.0;
    TypeSurge "type_surge" 3.0;
    TypeUnknownBias "type_unknown_bias" 0.5;
}

/// The features of one hypothesis. One that is absent was not read, and counts nothing.
pub type Features = BTreeMap<Feature, f64>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    /// The confidence from which a leading hypothesis is announced as the cause.
    pub min_cause_confidence: f64,
    pub weights: BTreeMap<Feature, f64>,
}

impl Model {
    /// Returns the model of `weights.toml`, which `sentinel eval --fit` writes.
    pub fn get_embedded() -> &'static Self {
        static MODEL: LazyLock<Model> = LazyLock::new(|| {
            toml::from_str(include_str!("weights.toml")).expect("a valid weights file")
        });
        &MODEL
    }

    pub fn list_contributions(&self, features: &Features) -> impl Iterator<Item = (Feature, f64)> {
        let get_weight =
            |feature: &Feature| self.weights.get(feature).copied().unwrap_or(feature.get_prior());
        features.iter().map(move |(feature, value)| (*feature, get_weight(feature) * value))
    }

    /// Returns the probability of each of `alternatives`, of which exactly one is true.
    pub fn predict<'a>(&self, alternatives: impl IntoIterator<Item = &'a Features>) -> Vec<f64> {
        let score = |features| self.list_contributions(features).map(|(_, term)| term).sum();
        apply_softmax(alternatives.into_iter().map(score).collect())
    }
}

pub fn apply_softmax(mut scores: Vec<f64>) -> Vec<f64> {
    let highest = scores.iter().copied().fold(f64::MIN, f64::max);
    scores.iter_mut().for_each(|score| *score = (*score - highest).exp());
    let sum: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= sum);
    scores
}
