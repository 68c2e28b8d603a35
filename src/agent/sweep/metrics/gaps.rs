//! What a metrics survey did not read or did not understand.

use std::collections::BTreeSet;

use super::{Answer, MetricsSource};
use crate::{
    analysis::plan::{self, Formula},
    domain::{BlindSpot, Data, FailureKind, Outcome, Request, Scope, clip},
    packs::metrics::Priority,
};

const MAX_LIST_CHARS: usize = 200;
/// The number of metrics whose series outside the scope are counted.
const SCOPE_SAMPLE_METRIC_COUNT: usize = 6;

#[derive(Debug, Default)]
pub(super) struct Gaps {
    pub past_budget: BTreeSet<String>,
    /// Why a screen was not answered in full.
    pub screen_failure: Option<String>,
    /// Job names.
    pub down_exporters: BTreeSet<String>,
    /// Each is a count of series with a label and its value.
    pub out_of_scope: Vec<String>,
}

fn format_list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let items = Vec::from_iter(items.into_iter().map(|item| item.as_ref().to_owned()));
    clip(&items.join(", "), MAX_LIST_CHARS).into_owned()
}

impl MetricsSource<'_> {
    /// Returns the gaps of the survey. An outage is not among them: its evidence records it.
    pub fn left_out(&self) -> Vec<BlindSpot> {
        let case = self.sweep.case.borrow();
        let (mut refusals, mut unknown_outcomes) = (Vec::new(), BTreeSet::new());
        for (_, answer) in
            case.surveys().filter(|(_, answer)| answer.observation.source == self.name)
        {
            match (&answer.observation.outcome, &answer.observation.data, &answer.probe) {
                (Outcome::Failed(failure), ..) if failure.kind == FailureKind::BadQuery => {
                    refusals.push(failure.reason.as_str());
                }
                (_, Data::Metrics(data), Some(spec)) if spec.priority != Priority::Background => {
                    let Formula::UnknownShare { label } = &spec.formula else { continue };
                    let used = data
                        .series
                        .iter()
                        .filter(|series| series.points.iter().any(|point| point.value > 0.0));
                    let values = used.filter_map(|series| series.labels.get(label));
                    unknown_outcomes.extend(
                        values.map(|value| format!("{}{{{label}={value:?}}}", spec.metric)),
                    );
                }
                _ => {}
            }
        }
        let Gaps { past_budget, screen_failure, down_exporters, out_of_scope } = &self.gaps;
        let reasons = [
            refusals.first().map(|reason| {
                format!("refused {} of the sweep's queries: {}", refusals.len(), clip(reason, MAX_LIST_CHARS))
            }),
            (!past_budget.is_empty()).then(|| {
                let cause = screen_failure.as_ref().map(|reason| format!("; screening failed: {}", clip(reason, MAX_LIST_CHARS)));
                format!(
                    "{} metrics were past the sweep's budget of queries (limits.sweep_queries): {}{}",
                    past_budget.len(),
                    format_list(past_budget),
                    cause.unwrap_or_default()
                )
            }),
            (!unknown_outcomes.is_empty()).then(|| {
                format!("no pack says whether these outcomes are failures: {}", format_list(&unknown_outcomes))
            }),
            (!down_exporters.is_empty()).then(|| {
                format!("exporters are down, so what they measure was not read: {}", format_list(down_exporters))
            }),
            (!out_of_scope.is_empty()).then(|| {
                format!("the scope {} dropped series that may belong to it: {}", case.inquiry.scope, format_list(out_of_scope))
            }),
        ];
        let create_spot = |reason| BlindSpot {
            source: self.name.clone(),
            reason,
            window: Some(case.inquiry.window),
        };
        reasons.into_iter().flatten().map(create_spot).collect()
    }

    /// Records as evidence how many series the scope drops, by label value. They are a gap if the
    /// value resembles the scope's, or if the scope keeps no series of any owner.
    pub(super) async fn count_out_of_scope(&mut self, answers: &[Answer]) {
        let scope = self.sweep.case.borrow().inquiry.scope.clone();
        let mut metrics = vec!["up".to_owned()];
        for metric in self.surveyed.iter().map(|(spec, _)| spec.get_series_name()) {
            if metrics.len() < SCOPE_SAMPLE_METRIC_COUNT && !metrics.contains(&metric) {
                metrics.push(metric);
            }
        }
        let Some(query) = plan::build_out_of_scope_query(&metrics, &scope) else { return };
        self.spend(1);
        let counts =
            self.read(Request { scope: Scope::default(), ..self.sweep.request(query) }).await;
        let Data::Metrics(data) = &counts.observation.data else { return };
        let keeps_nothing = answers.iter().all(|answer| answer.observation.data.is_empty());
        for series in &data.series {
            let count = series.points.last().map_or(0.0, |point| point.value);
            for (label, value) in &series.labels {
                if keeps_nothing || scope.resembles(label, value) {
                    self.gaps.out_of_scope.push(format!("at least {count} with {label}={value}"));
                }
            }
        }
        if !data.series.is_empty() {
            self.sweep.collector.record(counts.observation.clone().rearranged(|observation| {
                observation.notes.push(
                    "these are counts of series outside the scope, which the sweep did not read"
                        .to_owned(),
                );
            }));
        }
    }
}
