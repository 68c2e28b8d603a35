//! Adjustments to the built-in analyst.

use async_trait::async_trait;

use super::{Failure, Strategy};
use crate::{
    analysis::naming::{self, mentions},
    domain::{
        Activity, Capability, Data, Lesson, MetricKind, Query, Reason, Request, Series, Suspect,
        Truth,
    },
    learn::grade,
};

/// Room for the same noise to be a little louder on another day.
const HEADROOM: f64 = 1.15;
const METRICS_EXAMINED: usize = 2000;
const METRICS_TRIED: usize = 3;

impl Failure<'_> {
    /// The analyst's suspects that stand before the truth.
    fn wrongly_ahead(&self) -> Vec<&Suspect> {
        let Some(truth) = self.missed_by_analyst() else { return Vec::new() };
        let is_wrong =
            |it: &&Suspect| !matches!(truth, Truth::Cause(service) if *service == it.name);
        self.run.findings.suspects.iter().take_while(is_wrong).collect()
    }
}

/// The true cause shows in a metric that the sweep did not read.
pub struct AddSignal;

#[async_trait]
impl Strategy for AddSignal {
    fn name(&self) -> &'static str {
        "a signal to sweep"
    }

    async fn propose(&self, failure: &Failure<'_>) -> Vec<Vec<Lesson>> {
        let mut backends = failure.scenario.connections.iter().map(|it| &it.backend);
        let metrics = backends.find(|it| it.capabilities().contains(&Capability::Metrics));
        let (Some(Truth::Cause(service)), Some(metrics)) = (failure.missed_by_analyst(), metrics)
        else {
            return Vec::new();
        };
        let read = async |query| {
            let (window, scope) = (failure.scenario.window, failure.scenario.framing.scope.clone());
            metrics.read(&Request { query, window, scope }).await.map_or(Data::None, |it| it.data)
        };
        let Data::Catalog(catalog) = read(Query::Catalog { filter: String::new() }).await else {
            return Vec::new();
        };
        let mut asked = String::new();
        for (activity, _) in grade::activities(failure.run) {
            match activity {
                Activity::Query { query, .. } => asked = format!("{asked} {query}"),
                Activity::Sweep => break,
                _ => {}
            }
        }
        let mut moved = Vec::new();
        for metric in catalog.into_iter().take(METRICS_EXAMINED) {
            if mentions(&asked, &metric.name) {
                continue;
            }
            let promql = match metric.kind {
                MetricKind::Counter => format!("rate({}[5m])", metric.name),
                _ => metric.name.clone(),
            };
            if let Data::Metrics(data) = read(Query::Metrics { promql, step_seconds: None }).await {
                let own =
                    data.series.iter().filter(|it| naming::subject(&it.labels) == Some(service));
                moved.push((own.map(movement).fold(0.0, f64::max), metric.name));
            }
        }
        moved.retain(|(movement, _)| *movement > 0.2);
        moved.sort_by(|a, b| b.0.total_cmp(&a.0));
        moved
            .into_iter()
            .take(METRICS_TRIED)
            .map(|(_, metric)| vec![Lesson::SweepMetric { metric }])
            .collect()
    }
}

/// From 0, when it ends as it began, to 1.
fn movement(series: &Series) -> f64 {
    let Some((first, last)) = series.points.first().zip(series.points.last()) else { return 0.0 };
    (last.value - first.value).abs() / (first.value.abs() + last.value.abs()).max(f64::MIN_POSITIVE)
}

/// The blamed service only suffered, from one that nothing showed it to call.
pub struct AddDependency;

#[async_trait]
impl Strategy for AddDependency {
    fn name(&self) -> &'static str {
        "a dependency"
    }

    async fn propose(&self, failure: &Failure<'_>) -> Vec<Vec<Lesson>> {
        let Some(Truth::Cause(callee)) = failure.missed_by_analyst() else { return Vec::new() };
        let suffers =
            |it: &&Suspect| it.reasons.first().is_some_and(|first| is_felt(failure, first));
        let victim = failure.wrongly_ahead().into_iter().take(1).find(suffers);
        let lesson =
            |it: &Suspect| Lesson::Dependency { caller: it.name.clone(), callee: callee.clone() };
        victim.map(|it| vec![lesson(it)]).into_iter().collect()
    }
}

/// Whether the reason is one of the incident's symptoms.
fn is_felt(failure: &Failure<'_>, reason: &Reason) -> bool {
    failure.run.findings.symptoms.iter().any(|symptom| symptom.text == reason.text)
}

/// The blamed service is noisy. Only the signals that misled are ignored, and only up to about
/// the size that they had, so a real fault there is still found.
pub struct IgnoreNoise;

#[async_trait]
impl Strategy for IgnoreNoise {
    fn name(&self) -> &'static str {
        "ignoring noise"
    }

    fn adds_up(&self) -> bool {
        true
    }

    async fn propose(&self, failure: &Failure<'_>) -> Vec<Vec<Lesson>> {
        let page = failure.run.inquiry().and_then(|inquiry| inquiry.page.as_ref());
        let pages = page.map_or_else(|| failure.run.firing(), |page| vec![page]);
        let paged: Vec<_> = pages.iter().filter_map(|page| naming::subject(&page.labels)).collect();
        let was_quiet = failure.missed_by_analyst() == Some(&Truth::NoFault);
        let Some(blamed) = failure.wrongly_ahead().into_iter().next() else { return Vec::new() };
        // What users felt in a real incident is no noise, and neither is a deploy or an alert.
        let is_noise = |reason: &&Reason| {
            let mut shown_by = reason.evidence.iter().filter_map(|id| failure.run.evidence(*id));
            let measured = shown_by.all(|it| {
                !matches!(it.data, Data::Changes(_) | Data::Alerts(_) | Data::Targets(_))
            });
            let felt = is_felt(failure, reason) && paged.contains(&blamed.name.as_str());
            reason.strength > 0.0 && measured && (was_quiet || !felt)
        };
        let lesson = |reason: &Reason| Lesson::IgnoreSignal {
            service: blamed.name.clone(),
            signal: reason.signal.clone(),
            up_to: (reason.strength * HEADROOM * 100.0).ceil() / 100.0,
            scope: failure.run.inquiry().map(|inquiry| inquiry.scope.clone()).unwrap_or_default(),
        };
        vec![blamed.reasons.iter().filter(is_noise).map(lesson).collect()]
    }
}
