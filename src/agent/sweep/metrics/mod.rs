//! Surveys one metrics source within its budget of queries.

mod discovery;
mod follow_up;
mod gaps;
mod survey;

use std::sync::Arc;

use futures::{StreamExt, stream};

use super::Sweep;
use crate::{
    analysis::{
        input::{CollectedObservation, Purpose},
        plan::{MetricQuerySpec, QueryResolution},
    },
    domain::{Capability, Outcome, Query, Request, SourceName},
};
use gaps::Gaps;

const MAX_IN_FLIGHT: usize = 4;

type Answer = Arc<CollectedObservation>;

pub(super) struct MetricsSource<'a> {
    sweep: &'a Sweep,
    name: SourceName,
    /// The number of queries left.
    budget: usize,
    max_points: u32,
    /// The selector whose samples give the sampling interval.
    interval_selector: String,
    resolution: Option<QueryResolution>,
    /// The surveyed specs in descending order of value, each with its minimum rate range in seconds.
    surveyed: Vec<(MetricQuerySpec, u32)>,
    compared: Vec<MetricQuerySpec>,
    gaps: Gaps,
}

impl<'a> MetricsSource<'a> {
    pub fn new(sweep: &'a Sweep, name: SourceName) -> Self {
        Self {
            sweep,
            name,
            budget: sweep.collector.board().limits().sweep_queries,
            max_points: 240,
            interval_selector: "up".to_owned(),
            resolution: None,
            surveyed: Vec::new(),
            compared: Vec::new(),
            gaps: Gaps::default(),
        }
    }

    pub fn has_history(&self) -> bool {
        self.resolution.is_some_and(|resolution| resolution.has_history)
    }

    /// Sends each spec with the rate range of its own metric, and stops if the source goes down.
    async fn send_all(
        &mut self,
        specs: Vec<MetricQuerySpec>,
        resolution: QueryResolution,
        purpose: Purpose,
    ) -> Vec<Answer> {
        self.spend(specs.len());
        self.send_unmetered(specs, resolution, purpose).await
    }

    /// The same, for a caller that subtracts the queries from the budget itself.
    async fn send_unmetered(
        &self,
        specs: Vec<MetricQuerySpec>,
        resolution: QueryResolution,
        purpose: Purpose,
    ) -> Vec<Answer> {
        let mut pending = stream::iter(specs)
            .map(|spec| self.send(spec, resolution, purpose.clone()))
            .buffered(MAX_IN_FLIGHT);
        let mut answers = Vec::new();
        while let Some(answer) = pending.next().await {
            let is_down = self.is_down(&answer);
            answers.push(answer);
            if is_down {
                break;
            }
        }
        answers
    }

    async fn send(
        &self,
        spec: MetricQuerySpec,
        resolution: QueryResolution,
        purpose: Purpose,
    ) -> Answer {
        let resolution = self.adapt_resolution(&spec, resolution);
        let request =
            Request { window: resolution.window, ..self.sweep.request(spec.query(resolution)) };
        self.sweep.ask(&self.name, request, Some(spec), purpose).await
    }

    fn adapt_resolution(
        &self,
        spec: &MetricQuerySpec,
        resolution: QueryResolution,
    ) -> QueryResolution {
        let same_metric = self.surveyed.iter().filter(|(other, _)| other.metric == spec.metric);
        let rate_seconds =
            same_metric.map(|(_, seconds)| *seconds).fold(resolution.rate_seconds, u32::max);
        QueryResolution { rate_seconds, ..resolution }
    }

    fn is_down(&self, answer: &Answer) -> bool {
        matches!(answer.observation.outcome, Outcome::Failed(_))
            && !self.sweep.collector.usable(Capability::Metrics).contains(&self.name)
    }

    /// Reads without adding the answer to the analysis input.
    async fn read(&self, request: Request) -> Answer {
        let observation = self.sweep.collector.observe(&self.name, request).await;
        Arc::new(CollectedObservation::new(observation, None, Purpose::Survey))
    }

    async fn read_query(&self, query: Query) -> Answer {
        self.read(self.sweep.request(query)).await
    }

    fn spend(&mut self, query_count: usize) {
        self.budget = self.budget.saturating_sub(query_count);
    }
}
