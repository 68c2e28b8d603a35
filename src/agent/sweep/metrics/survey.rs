//! The first survey: the most valuable specs directly, and the others where a screen shows a change.

use std::collections::BTreeSet;

use futures::{FutureExt, StreamExt, future::join_all, stream};

use super::{Answer, MAX_IN_FLIGHT, MetricsSource};
use crate::{
    analysis::{
        input::Purpose,
        naming::{mentions, subject},
        plan::{
            self, Formula, Interest, MetricQuerySpec, QueryResolution, Screen, ScreenedChanges,
        },
    },
    domain::{Data, Outcome, Request},
    packs::metrics::Priority,
};

/// The percentages of the budget that each stage leaves for the stages after it. The last stage's
/// remainder is for a wider window and for following leads.
const RESERVE_AFTER_DIRECT: usize = 45;
const RESERVE_AFTER_SCREENS: usize = 30;
const RESERVE_AFTER_SURVEY: usize = 20;
const RESERVE_AFTER_OUTLIERS: usize = 10;
/// A screened metric that changed by this factor and is not queried is a gap.
const MIN_GAP_FACTOR: f64 = 2.0;
const MAX_OUTLIER_SCREENS: usize = 8;

/// The screens that were answered in full, and what all of them found.
#[derive(Default)]
struct Screening {
    complete: Vec<Screen>,
    changes: ScreenedChanges,
    failure: Option<String>,
}

/// A deferred spec that may be worth a query.
struct Candidate {
    spec: MetricQuerySpec,
    /// Whether leaving it unread is a gap.
    is_required: bool,
    is_focused: bool,
    /// The factor by which it changed.
    factor: f64,
}

impl MetricsSource<'_> {
    pub async fn survey(&mut self) {
        let (specs, discovery) = self.discover().await;
        let Some(resolution) = self.resolution else { return };
        // A catalog lacks label names when the source is slow. The order of the queries then
        // matters, so a screen also covers those that would be sent anyway.
        let label_query = plan::build_label_query(&specs[..specs.len().min(self.budget)]);
        let (direct, deferred) = self.select_direct_specs(specs, &discovery.interest);
        let reordered =
            direct.iter().filter(|spec| label_query.is_some() && spec.priority != Priority::Golden);
        let screens = self.plan_screens(reordered.chain(&deferred).collect(), resolution);
        let preparation_count = screens.len() + usize::from(label_query.is_some());
        let planning = async {
            let Some(query) = label_query else { return (direct, deferred) };
            let samples = self.read_query(query).await;
            let specs = discovery.plan_queries(Some(&samples.observation.data));
            self.select_direct_specs(specs, &discovery.interest)
        }
        .shared();
        let send_golden = async {
            let (mut specs, _) = planning.clone().await;
            specs.retain(|spec| spec.priority == Priority::Golden);
            self.send_unmetered(specs, resolution, Purpose::Survey).await
        };
        let send_others = async {
            let screening = self.run_screens(screens).await;
            let (direct, deferred) = planning.clone().await;
            let mut specs = direct.clone();
            specs.retain(|spec| spec.priority != Priority::Golden);
            specs
                .sort_by_cached_key(|spec| screening.changes.get_max_factor(spec) < MIN_GAP_FACTOR);
            let answers = self.send_unmetered(specs, resolution, Purpose::Survey).await;
            (answers, screening, direct, deferred)
        };
        let (mut answers, (other_answers, screening, direct, deferred)) =
            tokio::join!(send_golden, send_others);
        drop(planning);
        answers.extend(other_answers);
        self.spend(preparation_count + direct.len());
        self.surveyed = direct.into_iter().map(|spec| (spec, 0)).collect();
        if answers.iter().any(|answer| self.is_down(answer)) {
            return;
        }
        let selected = self.select_deferred_specs(deferred, screening, &answers);
        self.surveyed.extend(selected.iter().map(|spec| (spec.clone(), 0)));
        answers.extend(self.send_all(selected, resolution, Purpose::Survey).await);
        self.resend_slower_metrics(&answers, resolution).await;
        self.survey_outliers(resolution).await;
        self.count_out_of_scope(&answers).await;
    }

    /// Returns the number of queries that can be sent while `reserve_percent` of the limit is kept.
    fn count_affordable(&self, reserve_percent: usize) -> usize {
        let limit = self.sweep.collector.board().limits().sweep_queries;
        self.budget.saturating_sub(limit.saturating_mul(reserve_percent) / 100)
    }

    /// Splits `specs` into those to query now and those to screen first.
    fn select_direct_specs(
        &self,
        specs: Vec<MetricQuerySpec>,
        interest: &Interest,
    ) -> (Vec<MetricQuerySpec>, Vec<MetricQuerySpec>) {
        if specs.len() <= self.count_affordable(RESERVE_AFTER_SCREENS) {
            return (specs, Vec::new());
        }
        let max_count = self.count_affordable(RESERVE_AFTER_DIRECT);
        let mut direct_count = 0;
        specs.into_iter().partition(|spec| {
            let is_direct = interest.requires(&spec.metric)
                || spec.priority != Priority::Background && direct_count < max_count;
            direct_count += usize::from(is_direct);
            is_direct
        })
    }

    fn plan_screens(
        &self,
        specs: Vec<&MetricQuerySpec>,
        resolution: QueryResolution,
    ) -> Vec<(Screen, Request)> {
        let scope = self.sweep.case.borrow().inquiry.scope.clone();
        // A screen selects by pattern, so the source cannot tell that a namespace scope keeps these.
        let (shared, scoped): (Vec<_>, Vec<_>) = specs.into_iter().partition(|spec| {
            scope != scope.without_namespace() && plan::is_shared_metric(&spec.metric)
        });
        let groups = [(scoped, scope.clone()), (shared, scope.without_namespace())];
        let screens = groups.into_iter().flat_map(|(specs, scope)| {
            Screen::plan(specs, resolution, &scope).into_iter().map(move |screen| {
                let request = Request {
                    query: screen.query.clone(),
                    window: screen.window,
                    scope: scope.clone(),
                };
                (screen, request)
            })
        });
        let max_count = self.count_affordable(RESERVE_AFTER_SCREENS)
            - self.count_affordable(RESERVE_AFTER_DIRECT);
        screens.take(max_count).collect()
    }

    async fn run_screens(&self, screens: Vec<(Screen, Request)>) -> Screening {
        let mut answers = stream::iter(screens)
            .map(|(screen, request)| async move { (screen, self.read(request).await) })
            .buffered(MAX_IN_FLIGHT);
        let mut screening = Screening::default();
        while let Some((screen, answer)) = answers.next().await {
            screening.changes.add(&screen, &answer.observation.data);
            match answer.observation.outcome.reason() {
                Some(reason) => screening.failure = Some(reason.to_owned()),
                None => screening.complete.push(screen),
            }
        }
        screening
    }

    /// Returns the deferred specs to query: those that changed in the focus, those that changed
    /// elsewhere, then those that no screen covered. Records the rest of these as a gap.
    fn select_deferred_specs(
        &mut self,
        deferred: Vec<MetricQuerySpec>,
        Screening { complete, changes, failure }: Screening,
        answers: &[Answer],
    ) -> Vec<MetricQuerySpec> {
        self.gaps.screen_failure = failure;
        let is_in_focus = self.build_focus_predicate(answers);
        let mut candidates = Vec::new();
        for spec in deferred {
            let factor = changes.get_max_factor(&spec);
            let is_screened =
                !spec.needs_direct_query() && complete.iter().any(|screen| screen.covers(&spec));
            let owners = changes
                .list(&spec)
                .into_iter()
                .filter_map(|change| spec.resolve_owner(&change.labels));
            let is_focused = owners.into_iter().any(|owner| is_in_focus(&owner.entity.name));
            if factor > 1.0 || !is_screened {
                let is_required = !is_screened || factor >= MIN_GAP_FACTOR;
                candidates.push(Candidate { spec, is_required, is_focused, factor });
            }
        }
        candidates.sort_by(|a, b| {
            let order = (b.is_required, b.is_focused).cmp(&(a.is_required, a.is_focused));
            order.then(b.factor.total_cmp(&a.factor))
        });
        let unread =
            candidates.split_off(candidates.len().min(self.count_affordable(RESERVE_AFTER_SURVEY)));
        let gaps = unread.into_iter().filter(|candidate| candidate.is_required);
        self.gaps.past_budget.extend(gaps.map(|candidate| candidate.spec.metric));
        candidates.into_iter().map(|candidate| candidate.spec).collect()
    }

    /// Returns a test for the paged or named services and their direct dependencies.
    fn build_focus_predicate(&self, answers: &[Answer]) -> impl Fn(&str) -> bool + use<> {
        let case = self.sweep.case.borrow();
        let paged = case.page().and_then(|page| subject(&page.labels).map(str::to_owned));
        let question = case.inquiry.question.clone();
        let is_named =
            move |name: &str| paged.as_deref() == Some(name) || mentions(&question, name);
        let mut dependencies = BTreeSet::new();
        for answer in answers {
            let (Some(spec), Data::Metrics(data)) = (&answer.probe, &answer.observation.data)
            else {
                continue;
            };
            if spec.priority == Priority::Golden {
                let owners =
                    data.series.iter().filter_map(|series| spec.resolve_owner(&series.labels));
                let peers =
                    owners.filter_map(|owner| owner.peer.filter(|_| is_named(&owner.entity.name)));
                dependencies.extend(peers.map(|peer| peer.name));
            }
        }
        move |name| is_named(name) || dependencies.contains(name)
    }

    /// Sends the rates of a metric again if a job samples it too seldom for the source's rate range.
    async fn resend_slower_metrics(&mut self, answers: &[Answer], resolution: QueryResolution) {
        let specs: Vec<_> = self.surveyed.iter().map(|(spec, _)| spec.clone()).collect();
        let scope = self.sweep.case.borrow().inquiry.scope.clone();
        let mut queries = plan::build_interval_queries(&specs, resolution, &scope);
        queries.truncate(self.count_affordable(RESERVE_AFTER_OUTLIERS));
        self.spend(queries.len());
        let read =
            |query| self.read(Request { window: resolution.window, ..self.sweep.request(query) });
        let counts = join_all(queries.into_iter().map(read)).await;
        let mut slower = Vec::new();
        for (spec, rate_seconds) in self.surveyed.iter_mut().filter(|(spec, _)| spec.is_rate()) {
            let measured = counts
                .iter()
                .find_map(|answer| plan::find_rate_seconds(spec, &answer.observation.data));
            let is_empty = |answer: &Answer| {
                answer.probe.as_ref() == Some(spec) && answer.observation.outcome == Outcome::Empty
            };
            // A metric too young for its interval to be measured may have no rate at all.
            let is_unmeasured =
                measured.is_none() && !spec.is_selective() && answers.iter().any(is_empty);
            *rate_seconds = measured.unwrap_or(if is_unmeasured {
                QueryResolution::WIDE_RATE_SECONDS
            } else {
                0
            });
            // The source's range holds three intervals of this metric, or at least two.
            if *rate_seconds * 2 > resolution.rate_seconds * 3 {
                slower.push(spec.clone());
            } else {
                *rate_seconds = 0;
            }
        }
        let unread =
            slower.split_off(slower.len().min(self.count_affordable(RESERVE_AFTER_OUTLIERS)));
        self.gaps.past_budget.extend(unread.into_iter().map(|spec| spec.metric));
        self.send_all(slower, resolution, Purpose::Survey).await;
    }

    /// Surveys the routes and replicas whose errors or latency their owner's total dilutes.
    async fn survey_outliers(&mut self, resolution: QueryResolution) {
        let wholes = self.surveyed.iter().map(|(spec, _)| spec).filter(|spec| {
            spec.priority == Priority::Golden
                && matches!(
                    spec.formula,
                    Formula::FailedShare { .. } | Formula::Mean | Formula::NativeMean
                )
        });
        let splits = wholes.flat_map(|whole| {
            whole.split_by_details().into_iter().map(move |split| (whole, split))
        });
        let max_count = MAX_OUTLIER_SCREENS.min(self.count_affordable(RESERVE_AFTER_OUTLIERS));
        let this = &*self;
        let screens: Vec<_> = (splits.take(max_count))
            .map(|(whole, split)| {
                let (query, window) =
                    split.plan_outlier_screen(whole, this.adapt_resolution(whole, resolution));
                async move {
                    let answer = this.read(Request { window, ..this.sweep.request(query) }).await;
                    split.restrict_to_outliers(&answer.observation.data)
                }
            })
            .collect();
        let found = join_all(screens).await;
        self.spend(found.len());
        let outliers = found.into_iter().flatten().take(self.budget).collect();
        self.send_all(outliers, resolution, Purpose::Survey).await;
    }
}
