//! The queries after the first survey: a wider window, earlier days, details and refusals.

use std::sync::Arc;

use chrono::TimeDelta;
use futures::future::join_all;

use super::{Answer, MetricsSource};
use crate::{
    analysis::{diagnosis::Lead, input::Purpose, plan::MetricQuerySpec},
    domain::{Data, Request, Window},
};

/// The number of queries that a second survey leaves for following leads.
const RESERVE_AFTER_WIDENING: usize = 6;

impl MetricsSource<'_> {
    /// Sends the most valuable specs again, over the widened window. The others keep their first
    /// answer.
    pub async fn survey_again(&mut self) {
        if self.has_history() {
            let resolution = self.measure_resolution().await;
            let specs =
                self.surveyed.iter().map(|(spec, _)| spec).filter(|spec| !spec.is_topology());
            let specs =
                specs.take(self.budget.saturating_sub(RESERVE_AFTER_WIDENING)).cloned().collect();
            self.send_all(specs, resolution, Purpose::Survey).await;
        }
    }

    /// Asks for the leads at the same time yesterday and last week. False if none was new.
    pub async fn compare_days(&mut self, leads: &[Lead]) -> bool {
        let mut new = Vec::new();
        for (answer, spec, _) in self.select_own_leads(leads) {
            let is_affordable = self.budget >= 2 * new.len() + 4 && new.len() < 4;
            if self.has_history() && is_affordable && !self.compared.contains(&spec) {
                self.compared.push(spec.clone());
                new.push((answer.observation.request.clone(), spec));
            }
        }
        self.spend(2 * new.len());
        let comparisons = new.iter().flat_map(|lead| [1, 7].map(|days_ago| (lead, days_ago)));
        let pending = comparisons.map(|((request, spec), days_ago)| {
            let end = request.window.end - TimeDelta::days(days_ago.into());
            let request =
                Request { window: Window::ending(end, request.window.length()), ..request.clone() };
            self.sweep.ask(&self.name, request, Some(spec.clone()), Purpose::SameTime { days_ago })
        });
        join_all(pending).await.iter().any(|answer| !answer.observation.data.is_empty())
    }

    /// Splits the leading suspect's clearest series by replica and by route.
    pub async fn look_closer(&mut self, leads: &[Lead]) {
        let Some(resolution) = self.resolution else { return };
        let leading =
            self.select_own_leads(leads).into_iter().filter(|(.., lead)| lead.rank == 0).take(2);
        let specs = leading.flat_map(|(answer, spec, lead)| match &answer.observation.data {
            Data::Metrics(data) => spec.closer(&data.series[lead.series].labels),
            _ => Vec::new(),
        });
        let specs = specs.take(self.budget).collect();
        self.send_all(specs, resolution, Purpose::Detail).await;
    }

    /// A rise of 4xx is seldom a cause, so it is queried only when nothing else was found.
    pub async fn look_for_refusals(&mut self) {
        let Some(resolution) = self.resolution else { return };
        let specs = self
            .surveyed
            .iter()
            .filter_map(|(spec, _)| spec.refusals())
            .take(self.budget)
            .collect();
        self.send_all(specs, resolution, Purpose::Survey).await;
    }

    fn select_own_leads(&self, leads: &[Lead]) -> Vec<(Answer, MetricQuerySpec, Lead)> {
        let case = self.sweep.case.borrow();
        let own = leads.iter().filter_map(|lead| {
            let answer = Arc::clone(&case.seen[lead.seen.0]);
            let spec = answer.probe.clone().filter(|_| answer.observation.source == self.name)?;
            Some((answer, spec, *lead))
        });
        own.collect()
    }
}
