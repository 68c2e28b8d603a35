//! Everything that the analysis is given.

use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
};

use super::{
    detect::MetricAnalysis,
    plan::MetricQuerySpec,
    signal::{Fact, FactContent, SpanMetric, SpanScope},
};
use crate::domain::{
    Alert, AlertState, Change, Data, Inquiry, Lesson, Masked, MetricData, Observation, Scope,
    Urgency, merge_alerts,
};

/// An alert that began this often in the window is flapping.
const FLAPPING_EPISODES: u32 = 3;

/// Why a metrics query was sent.
#[derive(Debug, Clone, PartialEq)]
pub enum Purpose {
    /// To find changes, or a query of another kind.
    Survey,
    /// The same query on an earlier day.
    SameTime { days_ago: u32 },
    /// One suspect's series, split further.
    Detail,
}

#[derive(Debug)]
pub struct CollectedObservation {
    pub observation: Masked<Observation>,
    pub probe: Option<MetricQuerySpec>,
    pub purpose: Purpose,
    /// Computed once: the diagnosis is repeated as answers arrive.
    analysis: OnceLock<MetricAnalysis>,
}

impl CollectedObservation {
    pub fn new(
        observation: Masked<Observation>,
        probe: Option<MetricQuerySpec>,
        purpose: Purpose,
    ) -> Self {
        Self { observation, probe, purpose, analysis: OnceLock::new() }
    }

    /// Returns the result of a planned metrics query, with the episodes of each series.
    pub fn get_metrics(&self) -> Option<(&MetricQuerySpec, &MetricData, &MetricAnalysis)> {
        let (Some(spec), Data::Metrics(data)) = (&self.probe, &self.observation.data) else {
            return None;
        };
        Some((
            spec,
            data,
            self.analysis
                .get_or_init(|| MetricAnalysis::new(spec, &self.observation.request, data)),
        ))
    }
}

/// An observation's place in [`AnalysisInput::seen`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObservationId(pub usize);

#[derive(Debug, Clone)]
pub struct AnalysisInput {
    /// Its window is the one examined, after any widening.
    pub inquiry: Inquiry,
    pub seen: Vec<Arc<CollectedObservation>>,
    /// Those of every source, merged.
    pub alerts: Arc<[Alert]>,
    pub dismissed: BTreeSet<String>,
    pub lessons: Vec<Lesson>,
    /// Whether queries were left out, or a source has yet to answer.
    pub incomplete: bool,
}

impl AnalysisInput {
    pub fn seen(&self, id: ObservationId) -> &CollectedObservation {
        &self.seen[id.0]
    }

    /// What was read to find changes, but for what has since been read over a wider window.
    pub fn surveys(&self) -> impl Iterator<Item = (ObservationId, &CollectedObservation)> {
        let replaced = |at: usize, seen: &CollectedObservation| {
            self.seen[at + 1..].iter().any(|later| {
                let (old, new) = (&seen.observation, &later.observation);
                later.purpose == Purpose::Survey
                    && later.probe == seen.probe
                    && new.source == old.source
                    && (seen.probe.is_some() || new.request.query == old.request.query)
                    && !new.data.is_empty()
            })
        };
        self.all()
            .filter(move |(id, seen)| seen.purpose == Purpose::Survey && !replaced(id.0, seen))
    }

    pub fn all(&self) -> impl Iterator<Item = (ObservationId, &CollectedObservation)> {
        self.seen.iter().enumerate().map(|(at, seen)| (ObservationId(at), &**seen))
    }

    pub fn add(&mut self, seen: Arc<CollectedObservation>) {
        if let Data::Alerts(new) = &seen.observation.data {
            self.alerts = merge_alerts(self.alerts.iter().chain(new)).into();
        }
        self.seen.push(seen);
    }

    pub fn get_alert(&self, fact: &Fact) -> Option<&Alert> {
        let Data::Alerts(alerts) = &self.seen(fact.observation).observation.data else {
            return None;
        };
        alerts.get(*fact.items.first()?)
    }

    pub fn get_change(&self, fact: &Fact) -> Option<&Change> {
        let Data::Changes(changes) = &self.seen(fact.observation).observation.data else {
            return None;
        };
        changes.get(*fact.items.first()?)
    }

    /// Returns what `fact` measures, named alike in every recording. Memory and lessons store it.
    pub fn get_signal_name(&self, fact: &Fact) -> String {
        let collected = self.seen(fact.observation);
        let name = match (&collected.observation.data, &fact.content) {
            (Data::Metrics(_), _) => collected.probe.as_ref().map(|spec| spec.metric.clone()),
            (Data::Patterns(logs), _) => {
                fact.items.first().map(|index| logs.patterns[*index].format_template())
            }
            (Data::Alerts(_), _) => self.get_alert(fact).map(|alert| alert.name.clone()),
            (Data::Changes(_), _) => self.get_change(fact).map(|change| change.kind.to_string()),
            (
                Data::Traces(summary),
                FactContent::SpanStepSkipped { scope: SpanScope::Operation(index), step, .. },
            ) => Some(summary.operations[*index].steps[*step].name.clone()),
            (_, FactContent::SpanTime { metric: SpanMetric::SelfTime, .. }) => {
                Some("own_time_seconds".to_owned())
            }
            (_, FactContent::SpanTime { metric: SpanMetric::NetworkGap, .. }) => {
                Some("network_gap_seconds".to_owned())
            }
            (_, FactContent::SpanTime { .. } | FactContent::SpanMedian { .. }) => {
                Some("duration_seconds".to_owned())
            }
            (_, FactContent::SpanFailures { .. } | FactContent::SpanFailureTotal { .. }) => {
                Some("error_ratio".to_owned())
            }
            _ => Some("up".to_owned()),
        };
        name.unwrap_or_default()
    }

    /// The chosen page, or else the alert most likely to have woken the user: the gravest, and of
    /// those a recent one, and of those the first.
    pub fn page(&self) -> Option<Alert> {
        self.inquiry.page.clone().or_else(|| {
            let window = self.inquiry.window;
            let steady = |alert: &&Alert| {
                alert.state == AlertState::Firing
                    && !is_flapping(alert)
                    && alert.urgency() > Urgency::Info
                    && (window.end - alert.starts_at).num_days() < 1
            };
            self.alerts
                .iter()
                .filter(steady)
                .max_by_key(|alert| {
                    let asked = super::naming::mentions(&self.inquiry.question, &alert.name);
                    let recent = window.contains(alert.starts_at);
                    (asked, alert.urgency(), recent, std::cmp::Reverse(alert.starts_at))
                })
                .cloned()
        })
    }

    /// The environment of the page, when the user set no scope. Dependencies cross namespaces.
    pub fn home(&self) -> Scope {
        let mut scope = self.page().map(|page| Scope::of(&page.labels)).unwrap_or_default();
        scope.0.retain(|name, _| !name.contains("namespace"));
        scope.0.extend(self.inquiry.scope.0.clone());
        scope
    }
}

/// A critical alert is never set aside, however often it has fired.
pub fn is_flapping(alert: &Alert) -> bool {
    alert.episodes >= FLAPPING_EPISODES && alert.urgency() < Urgency::Critical
}
