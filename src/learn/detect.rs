//! Finds the runs to learn from, and freezes each into a regression case.

use std::{collections::BTreeSet, fmt};

use anyhow::{Context, Result, bail, ensure};
use chrono::{TimeDelta, Utc};
use serde::Serialize;

use super::{
    Ending, Flaw, Learner, Observer, Outcome, Progress,
    grade::{self, list},
    review,
};
use crate::{
    analysis::naming::mentions,
    domain::{
        EventKind, Expectation, Investigation, InvestigationId, Origin, RegressionCase, Truth, clip,
    },
    export::capture::capture,
    store::Summary,
};

const RUNS_EXAMINED: u32 = 500;
const RUNS_REVIEWED: usize = 20;
/// A run that has been silent for longer belongs to a process that has gone.
const LONGEST_SILENCE: TimeDelta = TimeDelta::minutes(3);

#[derive(Debug, Clone, Serialize)]
pub struct Graded {
    pub summary: Summary,
    /// Empty for a run that passed.
    pub flaws: Vec<Flaw>,
    pub is_case: bool,
}

impl fmt::Display for Graded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Summary { id, title, origin, .. } = &self.summary;
        let demo = if origin.is_synthetic() { "[demo] " } else { "" };
        match &self.flaws[..] {
            [] => write!(f, "{id}  pass  {demo}{title}"),
            flaws => write!(f, "{id}  FAIL  {demo}{title}: {}", list(flaws)),
        }
    }
}

/// Those of every sweep, since the last may have come after a service fell silent.
fn services(run: &Investigation) -> BTreeSet<&String> {
    let sweeps = run.events.iter().filter_map(|event| match &event.kind {
        EventKind::Found(findings) => Some(&findings.services),
        _ => None,
    });
    sweeps.flatten().collect()
}

/// The service that a name or a sentence speaks of first.
fn service_in<'a>(text: &str, run: &'a Investigation) -> Option<&'a String> {
    let named = services(run).into_iter().filter(|name| mentions(text, name));
    let first = |name: &&String| {
        let position = text.split_whitespace().position(|word| mentions(word, name));
        (position, std::cmp::Reverse(name.len()))
    };
    named.min_by_key(first)
}

/// Without the questions after its conclusion, whose windows show the recovery and not the fault.
fn until_concluded(run: Investigation) -> Investigation {
    let concluded = grade::concluding_report(&run);
    let turn = run.turns.iter().rposition(|turn| turn.report.as_ref() == concluded);
    let mut questions = run.events.iter().filter(|it| matches!(it.kind, EventKind::Asked(_)));
    match turn.and_then(|turn| questions.nth(turn + 1)).map(|next| next.seq) {
        Some(next) => Investigation::replay(run.events.into_iter().take_while(|it| it.seq < next)),
        None => run,
    }
}

impl Learner {
    /// The latest runs that have a report, graded.
    pub fn runs(&self, limit: u32) -> Result<Vec<Graded>> {
        let reported = self.store.history(limit)?.into_iter().filter(|it| it.verdict.is_some());
        reported.map(|summary| self.graded(summary)).collect()
    }

    fn graded(&self, summary: Summary) -> Result<Graded> {
        let run = self.store.load(&summary.id)?;
        let flaws = grade::flaws(&run, &self.expectation(&summary.id, &run)?, false);
        Ok(Graded { is_case: self.store.case(&summary.id)?.is_some(), summary, flaws })
    }

    /// A correction outranks the cause that the incident was resolved with.
    fn expectation(&self, id: &InvestigationId, run: &Investigation) -> Result<Expectation> {
        let corrected = self.store.correction(id)?.unwrap_or_default();
        let confirmed = run.confirmed.as_ref().and_then(|it| service_in(&it.cause, run));
        let truth = corrected.truth.or(confirmed.cloned().map(Truth::Cause));
        Ok(Expectation { truth, ..corrected })
    }

    /// Records what the engineer says of a run. It adds to what they said before.
    pub fn correct(&self, id: &InvestigationId, said: Expectation) -> Result<Graded> {
        let run = self.store.load(id)?;
        ensure!(run.report().is_some(), "investigation {id} has no report to correct");
        let mut expected = self.store.correction(id)?.unwrap_or_default();
        expected.truth = match said.truth {
            Some(Truth::Cause(text)) => match service_in(&text, &run) {
                Some(service) => Some(Truth::Cause(service.clone())),
                None => {
                    let mut near: Vec<_> = services(&run).into_iter().map(String::as_str).collect();
                    let likeness = |name: &str| strsim::jaro_winkler(name, &clip(&text, 100));
                    near.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
                    near.truncate(8);
                    bail!(
                        "investigation {id} saw no service named `{}`; the nearest are: {}",
                        clip(&text, 100),
                        near.join(", ")
                    )
                }
            },
            other => other.or(expected.truth),
        };
        let masker = self.setup.masker(Some(&self.store))?;
        for phrase in said.never_say.iter().map(|phrase| masker.mask(phrase.trim())) {
            ensure!((3..=200).contains(&phrase.len()), "a phrase must have 3 to 200 characters");
            expected.never_say.retain(|earlier| *earlier != phrase);
            expected.never_say.push(phrase);
        }
        self.store.save_correction(id, &expected)?;
        self.graded(self.store.summary(id)?)
    }

    pub fn forget(&self, id: &InvestigationId) -> Result<()> {
        let _lock = self.store.lock_learning()?;
        self.store.forget_case(id)
    }

    pub(super) fn ensure_no_incident(&self) -> Result<()> {
        for summary in self.store.history(5)? {
            let Ok(run) = self.store.load(&summary.id) else { continue };
            let recent =
                run.events.last().is_some_and(|last| Utc::now() - last.at < LONGEST_SILENCE);
            ensure!(
                !(run.is_running() && recent),
                "investigation {} is running; learn when it has ended",
                summary.id
            );
        }
        Ok(())
    }

    /// Keeps each failed run as a case, and each run whose cause is known as a guard against
    /// harmful fixes. Returns the runs that could not be kept.
    pub(super) async fn detect(
        &self,
        named: &[InvestigationId],
        review: bool,
        observe: Observer<'_>,
    ) -> Result<Vec<Outcome>> {
        let is_eligible =
            |run: &Summary| !run.origin.is_synthetic() && !self.store.is_forgotten(&run.id);
        let runs: Vec<_> = match named {
            [] => self.store.history(RUNS_EXAMINED)?.into_iter().filter(is_eligible).collect(),
            named => named.iter().map(|id| self.store.summary(id)).collect::<Result<_>>()?,
        };
        let mut lost = Vec::new();
        for (done, summary) in runs.iter().enumerate() {
            observe(Progress { doing: "Grading runs".to_owned(), done, total: runs.len() });
            if let Err(error) = self.keep(&summary.id, review && done < RUNS_REVIEWED).await {
                let ending = Ending::Skipped(format!("{error:#}"));
                lost.push(Outcome::new(&summary.id, &summary.title, ending));
            }
        }
        Ok(lost)
    }

    async fn keep(&self, id: &InvestigationId, review: bool) -> Result<()> {
        let run = self.store.load(id)?;
        let mut expected = self.expectation(id, &run)?;
        if let Some(case) = self.store.case(id)? {
            expected.reviewed = case.expected.reviewed;
            if expected != case.expected {
                self.store.update_case(&RegressionCase { expected, ..case })?;
            }
            return Ok(());
        }
        if expected.truth.is_none() && grade::flaws(&run, &expected, false).is_empty() {
            let profile = self.store.active_profile()?;
            expected.reviewed =
                review && review::flaw(&self.setup, &run, &profile).await?.is_some();
            if !expected.reviewed {
                return Ok(());
            }
        }
        ensure!(
            !matches!(run.origin, Origin::HandOff { .. }),
            "it was handed over without its sources, so it cannot be replayed"
        );
        let draft = self.store.draft_case()?;
        let telemetry = draft.path().join("case");
        let run = if expected.truth.is_some() { until_concluded(run) } else { run };
        capture(&self.setup, &run, &telemetry).await.context("cannot freeze its telemetry")?;

        let case = RegressionCase {
            id: id.clone(),
            title: run.title.clone(),
            expected,
            with_model: grade::heard_a_model(&run),
            services: run.findings.services.clone(),
        };
        self.store.add_case(&case, &telemetry)
    }
}
