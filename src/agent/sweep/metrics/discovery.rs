//! Learns what a metrics source holds, and plans its queries.

use std::{borrow::Cow, sync::Arc};

use super::{Answer, MetricsSource};
use crate::{
    analysis::{
        input::{CollectedObservation, Purpose},
        naming::is_dedicated_exporter,
        plan::{self, Interest, Inventory, MetricQuerySpec, QueryResolution},
    },
    domain::{AlertState, Data, Lesson, Query, Target},
};

/// The number of alerts that began nearest to the page whose rules also select metrics.
const COMPANION_ALERT_COUNT: usize = 5;
/// With many scrape targets, series get fewer points, so that a result has about this many.
const POINTS_PER_RESULT: usize = 60_000;
const MIN_POINTS_PER_SERIES: u32 = 30;

/// What the specs are planned from.
pub(super) struct Discovery {
    catalog: Answer,
    pub interest: Interest,
    inventory: Arc<Inventory>,
}

impl Discovery {
    /// Returns the specs in descending order of value. `samples` answers a label query.
    pub fn plan_queries(&self, samples: Option<&Data>) -> Vec<MetricQuerySpec> {
        let Data::Catalog(catalog) = &self.catalog.observation.data else { return Vec::new() };
        let mut catalog = Cow::Borrowed(catalog);
        if let Some(samples) = samples {
            plan::add_sampled_labels(catalog.to_mut(), samples);
        }
        plan::plan_queries(&catalog, &self.interest, &self.inventory)
    }
}

impl MetricsSource<'_> {
    /// Returns the specs in descending order of value, and sets the resolution.
    pub(super) async fn discover(&mut self) -> (Vec<MetricQuerySpec>, Discovery) {
        let window = self.sweep.case.borrow().inquiry.window;
        let catalog_request = self.sweep.request(Query::Catalog { filter: String::new() });
        let planning = async {
            let (catalog, targets, markers) = tokio::join!(
                self.sweep.ask(&self.name, catalog_request, None, Purpose::Survey),
                self.read_query(Query::Targets),
                self.read_query(Inventory::build_query(window)),
            );
            let inventory = Inventory::new(&markers.observation.data, &targets.observation.data);
            (catalog, targets, Arc::new(inventory))
        };
        // Not every source has rules or targets, and the survey loses nothing without them.
        let ((catalog, targets, inventory), rules, sample_counts) = tokio::join!(
            planning,
            self.read_query(Query::Rules),
            self.read_query(QueryResolution::build_query(&self.interval_selector, window)),
        );
        self.spend(5);
        let interest = self.find_interest(&rules.observation.data);
        self.add_targets(&targets, &inventory);
        let discovery = Discovery { catalog, interest, inventory };
        let specs = discovery.plan_queries(None);
        match specs.iter().find(|spec| !spec.is_topology()) {
            Some(spec) if sample_counts.observation.data.is_empty() => {
                self.interval_selector = spec.series();
                self.measure_resolution().await;
            }
            _ => {
                self.resolution = Some(QueryResolution::new(
                    &sample_counts.observation.data,
                    window,
                    self.max_points,
                ))
            }
        }
        (specs, discovery)
    }

    pub(super) async fn measure_resolution(&mut self) -> QueryResolution {
        let window = self.sweep.case.borrow().inquiry.window;
        let counts =
            self.read_query(QueryResolution::build_query(&self.interval_selector, window)).await;
        self.spend(1);
        *self.resolution.insert(QueryResolution::new(
            &counts.observation.data,
            window,
            self.max_points,
        ))
    }

    /// Adds the scrape targets to the analysis input. An exporter that is down is a gap instead.
    fn add_targets(&mut self, answer: &Answer, inventory: &Inventory) {
        let Data::Targets(targets) = &answer.observation.data else { return };
        let affordable_points = (POINTS_PER_RESULT / targets.len().max(1)) as u32;
        self.max_points = affordable_points.clamp(MIN_POINTS_PER_SERIES, self.max_points);
        let is_exporter = |target: &Target| {
            inventory.is_exporter_target(&target.labels)
                || target.labels.get("job").is_some_and(|job| is_dedicated_exporter(job))
        };
        let down = targets.iter().filter(|target| !target.up && is_exporter(target));
        self.gaps
            .down_exporters
            .extend(down.filter_map(|target| target.labels.get("job").cloned()));
        let observation = answer.observation.clone().rearranged(|observation| {
            if let Data::Targets(targets) = &mut observation.data {
                targets.retain(|target| !is_exporter(target));
            }
        });
        let collected = CollectedObservation::new(observation, None, Purpose::Survey);
        self.sweep.case.send_modify(|case| case.add(Arc::new(collected)));
    }

    fn find_interest(&self, rules: &Data) -> Interest {
        let case = self.sweep.case.borrow();
        let mut interest =
            Interest { texts: vec![case.inquiry.question.clone()], required: Vec::new() };
        if let (Data::Rules(rules), Some(page)) = (rules, case.page()) {
            let mut alerts: Vec<_> = case.alerts.iter().collect();
            alerts.retain(|alert| {
                alert.state == AlertState::Firing && case.inquiry.window.contains(alert.starts_at)
            });
            alerts.sort_by_key(|alert| (alert.starts_at - page.starts_at).abs());
            let companions = alerts.into_iter().take(COMPANION_ALERT_COUNT);
            let names: Vec<_> = companions.chain([&page]).map(|alert| &alert.name).collect();
            let fired = rules.iter().filter(|rule| names.contains(&&rule.name));
            interest.texts.extend(fired.map(|rule| rule.expression.clone()));
        }
        for lesson in &case.lessons {
            if let Lesson::SweepMetric { metric } = lesson {
                interest.required.push(metric.clone());
            }
        }
        interest
    }
}
