//! What a series shows apart from its episodes: its level, its absence, and its past days.

use chrono::TimeDelta;

use super::{Movement, OwnedSeries, ResultDetector};
use crate::{
    analysis::{
        change_point::get_median_step,
        detect::{Detections, MIN_STEADY_SAMPLES, SLOW_SECONDS},
        input::Purpose,
        measure::{Measure, has_word},
        plan::{Formula, NODE_CONDITION, wanted_by},
        signal::{ExclusionReason, Fact, FactContent, Signal, SignalKind, Statistic},
        stats::{mean, median},
    },
    domain::{Aspect, Series},
};

/// A workload with less than this ratio of its requested replicas is degraded.
pub(super) const MIN_READY_RATIO: f64 = 0.9;
/// A series with no value for this long says nothing about the present.
const MAX_SAMPLE_AGE: TimeDelta = TimeDelta::minutes(5);
/// A node that is being removed is not ready for up to this long.
const MAX_DRAIN_TIME: TimeDelta = TimeDelta::minutes(3);
/// An earlier day that reached this ratio of today's change makes the change seasonal.
const SEASONAL_RATIO: f64 = 0.7;
/// How many of the newest samples give a series' current state.
const RECENT_SAMPLES: usize = 3;

impl ResultDetector<'_> {
    fn is_current(&self, owned: &OwnedSeries) -> bool {
        let points = &owned.series.points;
        let oldest_allowed =
            self.observation.request.window.end - MAX_SAMPLE_AGE - get_median_step(points);
        let last = points.iter().rfind(|point| point.value.is_finite());
        owned.values.len() >= MIN_STEADY_SAMPLES
            && last.is_some_and(|last| last.at >= oldest_allowed)
    }

    fn get_aspect(&self, owned: &OwnedSeries) -> Option<Aspect> {
        match owned.kind {
            SignalKind::Down if self.spec.measure == Measure::Up => Some(Aspect::Availability),
            SignalKind::Errors => Some(Aspect::Errors),
            SignalKind::Latency => Some(Aspect::Latency),
            kind if kind.is_resource() => Some(Aspect::Saturation),
            _ => None,
        }
    }

    pub(super) fn record_coverage(&self, owned: &OwnedSeries, found: &mut Detections) {
        let early_values = &owned.values[..owned.values.len().div_ceil(3)];
        if let Some(unit_seconds) = self.analysis.scale.unit_seconds
            && owned.kind == SignalKind::Latency
            && median(early_values) > 0.0
        {
            let latency = found.baseline_latency.entry(owned.entity).or_insert(f64::MAX);
            *latency = latency.min(unit_seconds * median(early_values));
        }
        if !self.is_current(owned) {
            return;
        }
        found.extend_baseline(owned.series.points[0].at);
        if let Some(aspect) = self.get_aspect(owned).filter(|_| self.observation.is_whole()) {
            found.add_coverage(owned.entity, aspect);
        }
        if owned.kind == SignalKind::Cpu {
            found.cpu_measured.insert(owned.entity);
        }
    }

    /// Returns true if the series has ended while the others continue.
    pub(super) fn detect_absence(&self, owned: &OwnedSeries, found: &mut Detections) -> bool {
        let points = &owned.series.points;
        let (Some(first), Some(last), Some(newest)) = (points.first(), points.last(), self.newest)
        else {
            return true;
        };
        if last.value == 0.0 && self.has_requested_replicas(owned.series) {
            found.retired.insert(owned.entity);
        }
        let step = get_median_step(points);
        let (span, window) = (last.at - first.at, self.observation.request.window);
        let was_regular = points.len() >= MIN_STEADY_SAMPLES
            && step * points.len() as i32 >= span * 9 / 10
            && span > (last.at - window.start) * 3 / 4;
        // Every running process has these.
        let is_always_present =
            matches!(self.spec.measure, Measure::Up | Measure::Memory | Measure::Cpu)
                && self.spec.detail.is_none();
        if !is_always_present || !was_regular || newest - last.at < step * 3 {
            return false;
        }
        if self.spec.metric == NODE_CONDITION {
            let last_ready = points.iter().rfind(|point| point.value == 1.0);
            if last_ready.is_some_and(|ready| last.at - ready.at <= MAX_DRAIN_TIME) {
                found.retired.insert(owned.entity);
            }
            // Its last condition says more than its removal does.
            return false;
        }
        let signal = self.build_signal(owned, FactContent::MetricVanished { last: last.at });
        found.signals.push(Signal {
            kind: if owned.kind == SignalKind::Probe { owned.kind } else { SignalKind::Down },
            aspect: Aspect::Availability,
            onset: Some(last.at),
            resolution: step,
            fault_type: None,
            significance: 0.9,
            ..signal
        });
        true
    }

    /// For a series with no current episode: it is either steadily bad or steady.
    pub(super) fn detect_level(&self, owned: &OwnedSeries, found: &mut Detections) {
        let values = &owned.values;
        if !self.is_current(owned) {
            return;
        }
        let (typical, recent) = (median(values), median(&values[values.len() - RECENT_SAMPLES..]));
        let is_flat = values.iter().all(|value| (value - typical).abs() <= 0.2 * typical.abs());
        let late_mean = mean(&values[values.len() * 4 / 5..]);
        // Failures that come and go are lost in a median.
        let is_bad = self.is_bad(owned, recent) && self.is_bad(owned, late_mean);
        let (statistic, value) = match (is_flat, is_bad) {
            (true, _) => (Statistic::Constant, typical),
            (false, false) => (Statistic::Median, typical),
            (false, true) if self.is_bad(owned, mean(values)) => (Statistic::Mean, mean(values)),
            (false, true) => (Statistic::Last, values[values.len() - 1]),
        };
        let signal = self.build_signal(owned, FactContent::MetricLevel { statistic, value });
        let scale = &self.analysis.scale;
        if scale.unit_seconds.is_some_and(|unit| unit * typical >= SLOW_SECONDS) {
            found.slow_baselines.push(signal.clone());
        }
        let drift = (scale.get_level(recent) - scale.get_level(typical)).abs();
        if is_bad {
            found.signals.push(Signal { is_exhausted: true, ..signal });
        } else if let Some(aspect) = self.get_aspect(owned)
            && drift < 0.3
            && owned.peer.is_none()
            && self.spec.detail.is_none()
            && self.observation.is_whole()
        {
            found.add_exclusion(owned.entity, ExclusionReason::Steady(aspect), signal.fact);
        }
    }

    fn is_bad(&self, owned: &OwnedSeries, value: f64) -> bool {
        let (metric, formula) = (&self.spec.metric, &self.spec.formula);
        match (self.spec.measure, self.find_requested_replicas(owned.series)) {
            (Measure::Up, Some(requested)) => value < MIN_READY_RATIO * requested,
            (Measure::Up, None) => value == 0.0 && !has_word(metric, "down"),
            // Any other gauge of restarts counts them since the process began.
            (Measure::Restarts, _) => {
                value >= 0.5 && (*formula == Formula::Increase || metric.starts_with("kube_"))
            }
            _ => owned.kind != SignalKind::Warning && self.analysis.scale.is_past_threshold(value),
        }
    }

    /// Whether a workload has every replica that was requested, however few those are.
    pub(super) fn has_requested_replicas(&self, series: &Series) -> bool {
        let counts = series.points.last().zip(self.find_requested_replicas(series));
        counts.is_some_and(|(ready, requested)| ready.value >= requested)
    }

    /// For a series of ready replicas, returns how many are requested now.
    pub(super) fn find_requested_replicas(&self, series: &Series) -> Option<f64> {
        let requested = self.context.by_metric.get(wanted_by(&self.spec.metric)?)?;
        let same = requested.series.iter().find(|other| other.labels == series.labels)?;
        Some(same.points.last()?.value)
    }

    /// Returns the fact that every earlier day with data had the same level at the same time.
    pub(super) fn find_seasonal_fact(
        &self,
        owned: &OwnedSeries,
        movement: &Movement,
    ) -> Option<Fact> {
        if matches!(owned.kind, SignalKind::Down | SignalKind::Errors) {
            return None;
        }
        let (change, is_rising) = (&movement.change, movement.is_rising);
        let end = change.end.unwrap_or(self.observation.request.window.end);
        let start =
            change.slope.map_or(change.onset, |_| change.onset.max(end - (end - change.onset) / 2));
        let earlier = self.context.input.all().filter_map(|(id, collected)| {
            let Purpose::SameTime { days_ago } = collected.purpose else { return None };
            let (spec, data, _) = collected.get_metrics()?;
            let is_same =
                spec == self.spec && collected.observation.source == self.observation.source;
            let index = data
                .series
                .iter()
                .position(|other| is_same && other.labels == owned.series.labels)?;
            let shift = TimeDelta::days(days_ago.into());
            let points = data.series[index].points.iter();
            let during = points.filter(|point| (start..=end).contains(&(point.at + shift)));
            let values: Vec<_> = during.map(|point| point.value).collect();
            (!values.is_empty()).then(|| (days_ago, id, index, median(&values)))
        });
        let earlier: Vec<_> = earlier.collect();
        let get_rise = |value| {
            self.analysis.scale.get_level(value) - self.analysis.scale.get_level(change.before)
        };
        let is_seasonal = earlier
            .iter()
            .all(|(.., value)| get_rise(*value) / get_rise(change.after) > SEASONAL_RATIO);
        let nearest = earlier.into_iter().min_by_key(|(days_ago, ..)| *days_ago);
        let (days_ago, observation, index, value) = nearest.filter(|_| is_seasonal)?;
        let content = FactContent::MetricSeasonal { days_ago, value, is_rising };
        Some(Fact { observation, items: vec![index], content })
    }
}
