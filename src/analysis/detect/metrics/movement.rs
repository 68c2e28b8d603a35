//! The episodes of each series of one result. They depend on nothing else, and are computed once.

use std::borrow::Cow;

use chrono::TimeDelta;

use super::scale::Scale;
use crate::{
    analysis::{
        change_point::{ChangePoint, ScaledSeries},
        measure::Measure,
        plan::{Formula, MetricQuerySpec},
        stats::median,
        units::Unit,
    },
    domain::{MetricData, Point, Query, Request, Series, Timestamp},
};

/// Memory, connections and traffic settle within this time of a process's first sample.
const START_UP: TimeDelta = TimeDelta::seconds(45);
/// How far the periods and magnitudes of a recurrent fault may differ, as a ratio.
const RECURRENCE_TOLERANCE: f64 = 0.15;

#[derive(Debug, Clone)]
pub struct Movement {
    pub change: ChangePoint,
    pub is_rising: bool,
    /// The series was absent before, which for a failure counter means zero.
    pub has_appeared: bool,
    /// The latest of several evenly spaced episodes, of which the next is not yet overdue.
    pub is_recurrent: bool,
}

#[derive(Debug)]
pub struct MetricAnalysis {
    pub unit: Unit,
    pub(super) scale: Scale,
    /// For each series of the result.
    pub(super) movements: Vec<Vec<Movement>>,
}

impl MetricAnalysis {
    pub fn new(spec: &MetricQuerySpec, request: &Request, data: &MetricData) -> Self {
        let unit = match &request.query {
            Query::Metrics { promql, .. } => Unit::of_query(promql),
            _ => Unit::PLAIN,
        };
        let scale = Scale::new(spec, unit, data);
        let find = |series| find_movements(spec, request, &scale, series);
        Self { movements: data.series.iter().map(find).collect(), unit, scale }
    }
}

fn find_movements(
    spec: &MetricQuerySpec,
    request: &Request,
    scale: &Scale,
    series: &Series,
) -> Vec<Movement> {
    let directions: &[bool] = match spec.measure {
        _ if spec.is_topology() => &[],
        Measure::Up | Measure::Success | Measure::Headroom => &[false],
        Measure::Traffic | Measure::Other => &[true, false],
        _ => &[true],
    };
    let Some(first) = series.points.first() else { return Vec::new() };
    let points = prepare_points(spec, request, series);
    let is_padded = points.first().is_some_and(|padded| padded.at < first.at);
    let is_failure = matches!(
        spec.measure,
        Measure::Up | Measure::Errors | Measure::Success | Measure::Restarts
    );
    let mut movements = Vec::new();
    for &is_rising in directions {
        let sign = if is_rising { 1.0 } else { -1.0 };
        let scaled = ScaledSeries::new(&points, |value| sign * scale.get_level(value));
        let mut changes = scaled.find_rises();
        let can_creep = !matches!(spec.measure, Measure::Traffic | Measure::Other | Measure::Up);
        if let Some(trend) = scaled.find_trend().filter(|_| can_creep)
            && changes.iter().all(|change| change.get_score() < trend.get_score())
        {
            changes = vec![trend];
        }
        changes.retain(|change| {
            let peak = change.slope.map_or(change.after, |(_, peak)| peak.value);
            let effect = (change.after - change.before).abs().max((peak - change.before).abs());
            let is_start_up = change.onset - first.at < START_UP.min(request.window.length() / 10)
                && change.slope.is_none_or(|(_, peak)| peak.at - first.at < START_UP * 2);
            effect >= spec.semantics.min_effect.unwrap_or(0.0) && (is_failure || !is_start_up)
        });
        changes.sort_by_key(|change| change.onset);
        let recurs = is_failure && is_recurrent(&changes, request.window.end);
        let count = changes.len();
        movements.extend(changes.into_iter().enumerate().map(|(index, change)| Movement {
            has_appeared: is_padded && first.at >= change.onset,
            is_recurrent: recurs && index + 1 == count,
            is_rising,
            change,
        }));
    }
    movements
}

/// `changes` are in order of time.
fn is_recurrent(changes: &[ChangePoint], now: Timestamp) -> bool {
    let Some([first, second, third]) = changes.last_chunk() else { return false };
    let is_close = |a: f64, b: f64| (a - b).abs() <= RECURRENCE_TOLERANCE * a.max(b);
    let period = third.onset - second.onset;
    is_close(period.as_seconds_f64(), (second.onset - first.onset).as_seconds_f64())
        && is_close(first.after, third.after)
        && is_close(second.after, third.after)
        && now - third.onset <= period + period / 5
}

/// Adds the zeros that a failure counter omits, and drops those that stand for missing samples.
fn prepare_points<'a>(
    spec: &MetricQuerySpec,
    request: &Request,
    series: &'a Series,
) -> Cow<'a, [Point]> {
    let points = &series.points;
    let counts_failures = spec.measure == Measure::Restarts
        || spec.measure == Measure::Errors && spec.formula == Formula::Rate;
    if let (Query::Metrics { step_seconds: Some(step), .. }, Some(first), true) =
        (&request.query, points.first(), counts_failures)
    {
        let step = TimeDelta::seconds((*step).max(1).into());
        // A rate has no value for its first few steps, which is not an absence.
        let start = request.window.start + step * 4 + request.window.length() / 20;
        let earlier = (1..).map(|count| first.at - step * count).take_while(|time| *time >= start);
        let mut padded: Vec<_> = earlier.map(|at| Point { at, value: 0.0 }).collect();
        padded.reverse();
        padded.extend(points);
        return padded.into();
    }
    if spec.formula == Formula::Level && !spec.semantics.is_known && has_zero_gaps(spec, points) {
        return points.iter().filter(|point| point.value != 0.0).copied().collect();
    }
    points.into()
}

/// Whether the exporter wrote zero where it had no sample.
fn has_zero_gaps(spec: &MetricQuerySpec, points: &[Point]) -> bool {
    match spec.measure {
        // A running process uses some of each, and no request takes no time.
        Measure::Cpu | Measure::Memory | Measure::Latency => true,
        Measure::Errors | Measure::Restarts | Measure::Up => false,
        _ => {
            let runs = points.chunk_by(|a, b| (a.value == 0.0) == (b.value == 0.0));
            let values: Vec<_> =
                points.iter().map(|point| point.value).filter(|value| *value != 0.0).collect();
            let level = median(&values);
            let near_count =
                values.iter().filter(|value| (**value / level - 1.0).abs() < 0.25).count();
            // One step to or from zero is a change; returning to the same level is a gap.
            let is_step = runs.count() <= 2 && spec.measure != Measure::Headroom;
            !is_step && 4 * near_count >= 3 * values.len() && spec.measure != Measure::Success
        }
    }
}
