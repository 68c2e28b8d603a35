//! Puts every metric on one scale, on which a step of 1 is about as bad for any of them.

use crate::{
    analysis::{
        change_point::MIN_DURATION_SECONDS,
        detect::FAILING_RATIO,
        measure::{Measure, has_word},
        plan::{Formula, MetricQuerySpec},
        stats::{median, quantile},
        units::{Quantity, Unit},
    },
    domain::{MetricData, Point},
};

/// Nobody is paged for less than this ratio of requests.
const MIN_FAILURE_RATIO: f64 = 0.005;
/// A resource with a limit is exhausted from this ratio on.
const FULL_RATIO: f64 = 0.95;
/// Less memory than this matters to no process.
const MIN_MEMORY_BYTES: f64 = 16e6;
/// A memory metric with no unit is in bytes if it exceeds this.
const MAX_UNSCALED_MEMORY: f64 = 1e5;

/// The scale of one query's result. Its series share a unit, so together they show what is small.
#[derive(Debug)]
pub struct Scale {
    measure: Measure,
    /// For a ratio, the value that means all: 1 or 100.
    whole: Option<f64>,
    /// Added to each value before its log is taken, so that a ratio of tiny values is small.
    offset: f64,
    threshold: Option<f64>,
    /// For a latency, the seconds in one of its units.
    pub unit_seconds: Option<f64>,
}

fn get_quantile(points: &[Point], ratio: f64) -> f64 {
    let values = points.iter().map(|point| point.value).filter(|value| value.is_finite());
    quantile(&values.collect::<Vec<_>>(), ratio)
}

impl Scale {
    pub fn new(spec: &MetricQuerySpec, unit: Unit, data: &MetricData) -> Self {
        let get_all = |ratio| -> Vec<f64> {
            data.series.iter().map(|series| get_quantile(&series.points, ratio)).collect()
        };
        let (typical, highest) = (get_all(0.25), get_all(1.0).into_iter().fold(0.0, f64::max));
        let is_percent = unit.scale < 1.0 || (unit.quantity != Quantity::Ratio && highest > 1.5);
        let whole = if is_percent { 100.0 } else { 1.0 };
        let is_ratio = spec.is_share()
            || spec.formula == Formula::Level
                && has_word(&spec.metric, "throttled")
                && highest <= 1.0;
        // A value far past the whole is no ratio, whatever its name.
        let whole = (is_ratio && highest <= 1.5 * whole).then_some(whole);
        let unit_seconds = (spec.measure == Measure::Latency).then(|| match unit.quantity {
            Quantity::Seconds => unit.scale,
            // With no unit in its name: few services take two seconds, or under two milliseconds.
            _ if median(&typical) > 2.0 => 1e-3,
            _ => 1.0,
        });
        let peer_level = quantile(&typical, 0.75);
        let offset = match spec.measure {
            Measure::Latency => MIN_DURATION_SECONDS / unit_seconds.unwrap_or(1.0),
            Measure::Errors => 0.02,
            Measure::Restarts => 0.2,
            Measure::Up => 0.1,
            Measure::Memory if unit.quantity == Quantity::Bytes => MIN_MEMORY_BYTES / unit.scale,
            Measure::Memory if highest > MAX_UNSCALED_MEMORY => MIN_MEMORY_BYTES,
            _ if spec.semantics.min_effect.is_some() => spec.semantics.min_effect.unwrap_or(0.0),
            Measure::Cpu if unit.quantity == Quantity::Cores => {
                (0.25 * peer_level).max(0.02 / unit.scale)
            }
            Measure::Cpu | Measure::Traffic => (0.25 * peer_level).max(0.02 * highest),
            // A baseline of zero gives no scale, so the rise is measured against itself.
            _ if peer_level <= 0.0 => 0.2 * highest,
            _ => (0.1 * quantile(&typical, 0.25)).max(0.002 * highest),
        };
        Self {
            measure: spec.measure,
            whole,
            offset: offset.max(1e-9),
            threshold: spec.semantics.threshold,
            unit_seconds,
        }
    }

    /// Increases with `value`. For a ratio of a limit, the last few per cent count for the most.
    pub fn get_level(&self, value: f64) -> f64 {
        let Some(whole) = self.whole else { return (value.max(0.0) + self.offset).ln() };
        let ratio = (value / whole).clamp(0.0, 1.0);
        match self.measure {
            Measure::Errors => (ratio + MIN_FAILURE_RATIO).ln(),
            Measure::Success => -(1.0 - ratio + MIN_FAILURE_RATIO).ln(),
            _ => ((ratio + 0.05) / (1.05 - ratio)).ln(),
        }
    }

    /// Whether `value` is a ratio of a limit, and leaves most of the resource free.
    pub fn has_headroom(&self, value: f64) -> bool {
        self.whole.is_some_and(|whole| match self.measure {
            Measure::Headroom => value > 0.7 * whole,
            _ => value < 0.3 * whole,
        })
    }

    /// Whether `value` is bad with no baseline: too many failures, or an exhausted resource.
    pub fn is_past_threshold(&self, value: f64) -> bool {
        let default = self.whole.and_then(|whole| match self.measure {
            Measure::Errors => Some(FAILING_RATIO * whole),
            Measure::Success => Some((1.0 - FAILING_RATIO) * whole),
            Measure::Cpu | Measure::Memory | Measure::Pressure => Some(FULL_RATIO * whole),
            _ => None,
        });
        self.threshold.or(default).is_some_and(|threshold| match self.measure {
            Measure::Up | Measure::Success | Measure::Headroom => value <= threshold,
            _ => value >= threshold,
        })
    }
}
