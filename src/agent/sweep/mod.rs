//! The first look at every source, by code.

mod ledger;
mod metrics;
mod runbooks;

use std::{sync::Arc, time::Duration};

use chrono::TimeDelta;
use futures::future::join_all;
use tokio::sync::{Mutex, watch};

use crate::{
    analysis::{
        diagnosis::{Diagnosis, diagnose},
        infer::model::Model,
        input::{AnalysisInput, CollectedObservation, Purpose},
        plan::MetricQuerySpec,
    },
    domain::{
        Activity, ActivityResult, Capability, Data, EventKind, Findings, Inquiry, Profile, Query,
        Request, SourceName, Verdict, Window,
    },
    sources::Collector,
};
use ledger::Ledger;
use metrics::MetricsSource;

/// Answers that arrive within this time of each other are ranked together.
const SETTLING: Duration = Duration::from_millis(250);
const WIDEST: TimeDelta = TimeDelta::days(2);
/// How many times further back a second look goes.
const WIDENING: i32 = 6;

struct Sweep {
    collector: Collector,
    case: watch::Sender<AnalysisInput>,
    ledger: Arc<Mutex<Ledger>>,
}

/// Records evidence and emits `Found` as results arrive, and once more when all are in.
pub async fn run(collector: &Collector, inquiry: &Inquiry, profile: &Profile) -> Findings {
    run_with_input(collector, inquiry, profile).await.0
}

/// As [`run`], and also returns all that was read, for fitting the model.
pub async fn run_with_input(
    collector: &Collector,
    inquiry: &Inquiry,
    profile: &Profile,
) -> (Findings, AnalysisInput) {
    let journal = collector.journal();
    let activity = journal.begin(Activity::Sweep);
    let mut case = journal.read(|state| AnalysisInput {
        inquiry: inquiry.clone(),
        seen: Vec::new(),
        alerts: Arc::default(),
        dismissed: state.dismissed.clone(),
        lessons: profile.lessons.clone(),
        incomplete: true,
    });
    case.inquiry.window = holding_page(&case).unwrap_or(inquiry.window);
    let ledger = Arc::new(Mutex::new(Ledger::new(collector.clone())));
    let sweep = Sweep { collector: collector.clone(), case: watch::Sender::new(case), ledger };

    let names = collector.sources(Capability::Metrics);
    let mut metrics: Vec<_> =
        names.into_iter().map(|name| MetricsSource::new(&sweep, name)).collect();
    tokio::select! {
        () = sweep.look(&mut metrics) => {}
        never = sweep.show_progress() => match never {},
    }
    let unexamined: Vec<_> = metrics.iter().flat_map(MetricsSource::left_out).collect();
    sweep.case.send_modify(|case| case.incomplete = !unexamined.is_empty());
    let mut findings = sweep.diagnose(true).await.findings;
    findings.unexamined.extend(unexamined);
    sweep.ledger.lock().await.close(&sweep.case.borrow());
    sweep.show(&findings);
    sweep.find_runbooks(&findings).await;
    let findings = Findings { settled: true, ..findings };
    sweep.show(&findings);
    activity
        .end(ActivityResult { output: Some(findings.verdict.to_string()), ..Default::default() });
    let input = sweep.case.borrow().clone();
    (findings, input)
}

/// A window with a healthy stretch before the page, if the present one has none.
fn holding_page(case: &AnalysisInput) -> Option<Window> {
    let window = case.inquiry.window;
    let age = window.end - case.page()?.starts_at;
    let wider = (age * 2).max(age + window.length()).min(WIDEST);
    let is_old = age > window.length() * 2 / 3 && wider > window.length();
    (case.inquiry.may_widen && is_old).then(|| Window::ending(window.end, wider))
}

impl Sweep {
    async fn look(&self, metrics: &mut [MetricsSource<'_>]) {
        let history = || {
            [Query::LogPatterns { service: None }, Query::Traces { service: None }, Query::Changes]
        };
        let others = [Query::Alerts].into_iter().chain(history());
        tokio::join!(
            join_all(others.map(|query| self.ask_all(query))),
            join_all(metrics.iter_mut().map(MetricsSource::survey)),
        );
        if let Some(wider) = self.wider().await {
            let logs_reach_back = self.logs_reach_back();
            if logs_reach_back || metrics.iter().any(MetricsSource::has_history) {
                self.case.send_modify(|case| case.inquiry.window = wider);
                let again = history().into_iter().skip(usize::from(!logs_reach_back));
                tokio::join!(
                    join_all(again.map(|query| self.ask_all(query))),
                    join_all(metrics.iter_mut().map(MetricsSource::survey_again)),
                );
            }
        }
        // Once a routine rise is set aside, the next leads need the same test.
        for _ in 0..3 {
            let leads = self.diagnose(false).await.leads;
            let asked =
                join_all(metrics.iter_mut().map(|source| source.compare_days(&leads))).await;
            if !asked.contains(&true) {
                break;
            }
        }
        let Diagnosis { findings, leads } = self.as_it_stands().await;
        if findings.verdict == Verdict::NoFault {
            join_all(metrics.iter_mut().map(MetricsSource::look_for_refusals)).await;
        } else {
            join_all(metrics.iter_mut().map(|source| source.look_closer(&leads))).await;
        }
    }

    /// The diagnosis, were nothing more to be read.
    async fn as_it_stands(&self) -> Diagnosis {
        let case = AnalysisInput { incomplete: false, ..self.case.borrow().clone() };
        self.diagnose_case(case, false).await
    }

    /// The window for a second look, when the trouble may be older than the first.
    async fn wider(&self) -> Option<Window> {
        let case = self.case.borrow().clone();
        if !case.inquiry.may_widen {
            return None;
        }
        let window = case.inquiry.window;
        let found = self.as_it_stands().await.findings;
        let began_at_edge =
            found.onset.is_some_and(|onset| onset - window.start < window.length() / 10);
        let unanchored = case.page().is_none() && found.verdict != Verdict::CauseFound;
        let further = Window::ending(window.end, (window.length() * WIDENING).min(WIDEST));
        let further = (began_at_edge || unanchored).then_some(further);
        holding_page(&case).or(further).filter(|wider| wider.start < window.start)
    }

    fn logs_reach_back(&self) -> bool {
        self.case.borrow().seen.iter().any(|seen| match &seen.observation.data {
            Data::Patterns(logs) => {
                let window = seen.observation.request.window;
                logs.span.start - window.start < window.length() / 50 && logs.total_lines > 0
            }
            _ => false,
        })
    }

    fn request(&self, query: Query) -> Request {
        let inquiry = &self.case.borrow().inquiry;
        Request { query, window: inquiry.window, scope: inquiry.scope.clone() }
    }

    async fn ask_all(&self, query: Query) {
        let sources = query.capability().map(|it| self.collector.sources(it)).unwrap_or_default();
        let ask = |source| self.ask(source, self.request(query.clone()), None, Purpose::Survey);
        join_all(sources.iter().map(ask)).await;
    }

    /// Reads, and adds the answer to the case.
    async fn ask(
        &self,
        source: &SourceName,
        request: Request,
        probe: Option<MetricQuerySpec>,
        purpose: Purpose,
    ) -> Arc<CollectedObservation> {
        let observation = self.collector.observe(source, request).await;
        let seen = Arc::new(CollectedObservation::new(observation, probe, purpose));
        if seen.purpose == Purpose::Survey && !seen.observation.is_whole() {
            self.ledger.lock().await.note_gap(&seen);
        }
        self.case.send_modify(|case| case.add(Arc::clone(&seen)));
        seen
    }

    async fn diagnose(&self, record: bool) -> Diagnosis {
        let case = self.case.borrow().clone();
        self.diagnose_case(case, record).await
    }

    /// Without `record`, the findings cite nothing real and are only for deciding what to ask.
    async fn diagnose_case(&self, case: AnalysisInput, record: bool) -> Diagnosis {
        let mut ledger = Arc::clone(&self.ledger).lock_owned().await;
        let work = move || {
            diagnose(&case, Model::get_embedded(), &mut |seen, items| match record {
                true => ledger.cite(&case.seen[seen.0], items),
                false => crate::domain::EvidenceId(0),
            })
        };
        tokio::task::spawn_blocking(work)
            .await
            .unwrap_or_else(|error| Diagnosis::from_panic(&error))
    }

    async fn show_progress(&self) -> std::convert::Infallible {
        let mut changes = self.case.subscribe();
        loop {
            let _ = changes.changed().await;
            tokio::time::sleep(SETTLING).await;
            changes.mark_unchanged();
            let started = std::time::Instant::now();
            let findings = self.diagnose(true).await.findings;
            self.show(&findings);
            // On a large estate, ranking must leave most of the time to reading.
            tokio::time::sleep(started.elapsed() * 4).await;
        }
    }

    fn show(&self, findings: &Findings) {
        let journal = self.collector.journal();
        if findings.settled || journal.read(|state| state.findings != *findings) {
            journal.emit(EventKind::Found(findings.clone()));
        }
    }
}
