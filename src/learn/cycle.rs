//! The loop itself: each failing case gets candidates until one earns its promotion.

use anyhow::{Result, ensure};

use super::{
    Attempt, Ending, Fate, Learner, Observer, Outcome, Progress,
    replay::{Replayed, Stage},
    strategies::{self, Failure, Strategy},
};
use crate::{
    domain::{InvestigationId, Lesson, Profile, RegressionCase},
    export::capture::gaps_in,
};

/// A fix may uncover more of the same mistake, such as a second noisy signal behind the first.
const REFINEMENTS: usize = 4;

impl Learner {
    /// Learns from the named runs, or with none named from every run that is no demo.
    /// With `review`, a model also grades the latest runs that code has passed.
    pub async fn learn(
        &self,
        named: &[InvestigationId],
        review: bool,
        observe: Observer<'_>,
    ) -> Result<Vec<Outcome>> {
        let has_model = !self.setup.config.providers.is_empty();
        ensure!(has_model || !review, "--review needs a model; configure a provider or give --llm");
        let _lock = self.store.lock_learning()?;
        self.ensure_no_incident()?;
        let known = self.store.cases()?;
        let mut outcomes = self.detect(named, review, observe).await?;
        let cases = self.store.cases()?;
        let chosen: Vec<_> =
            cases.iter().filter(|it| named.is_empty() || named.contains(&it.id)).collect();
        for (done, case) in chosen.iter().enumerate() {
            observe(Progress { doing: "Replaying cases".to_owned(), done, total: chosen.len() });
            let mut outcome = Outcome::new(&case.id, &case.title, Ending::Passes);
            if let Err(error) = self.fix(case, &cases, &mut outcome, observe).await {
                outcome.ending = Ending::Skipped(format!("{error:#}"));
            }
            let is_news = !matches!(outcome.ending, Ending::Passes) || !known.contains(case);
            outcomes.extend(is_news.then_some(outcome));
        }
        Ok(outcomes)
    }

    async fn fix(
        &self,
        case: &RegressionCase,
        cases: &[RegressionCase],
        outcome: &mut Outcome,
        observe: Observer<'_>,
    ) -> Result<()> {
        let (stage, parent) = (self.stage(case)?, self.store.active_profile()?);
        outcome.gaps = gaps_in(&self.store.case_folder(&case.id))?;
        let failed = stage.original(&parent).await?;
        if failed.flaws.is_empty() {
            ensure!(
                stage.has_model() || !case.with_model,
                "the built-in analyst passes it, and there is no model to replay it with"
            );
            return Ok(());
        }
        (outcome.flaws, outcome.ending) = (failed.flaws.clone(), Ending::Unfixed);
        for strategy in strategies::ALL {
            for lessons in proposals(*strategy, &stage, &failed, &parent).await {
                self.ensure_no_incident()?;
                let doing = format!("Trying {} on {}", strategy.name(), case.id);
                observe(Progress { doing, done: 0, total: cases.len() });
                let (candidate, last) = refined(*strategy, &stage, &parent, lessons).await?;
                let fate = match last.flaws {
                    flaws if !flaws.is_empty() => Fate::NoCure(flaws),
                    _ => self.evaluate(&stage, &parent, &candidate, cases, observe).await?,
                };
                let lessons = candidate.lessons[parent.lessons.len()..].to_vec();
                if let Fate::Promoted(proof) = &fate {
                    let reason = format!("{} for case {}: {proof}", strategy.name(), case.id);
                    let child = self.store.promote(parent.version, candidate.lessons, reason)?;
                    outcome.ending = Ending::Promoted(child.version);
                }
                outcome.attempts.push(Attempt { strategy: strategy.name(), lessons, fate });
                if matches!(outcome.ending, Ending::Promoted(_)) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    async fn evaluate(
        &self,
        stage: &Stage<'_>,
        parent: &Profile,
        candidate: &Profile,
        cases: &[RegressionCase],
        observe: Observer<'_>,
    ) -> Result<Fate> {
        if self.was_rolled_back(&candidate.lessons[parent.lessons.len()..])? {
            return Ok(Fate::RolledBackBefore);
        }
        let own = stage.test(candidate, true).await?;
        if !own.flaws.is_empty() {
            return Ok(Fate::NoCure(own.flaws));
        }
        if !own.passes_variants() {
            return Ok(Fate::Brittle(own.failed_variants));
        }
        let others = cases.iter().filter(|case| case.id != stage.case.id);
        let trials: Vec<_> = others.map(|case| self.broken(case, parent, candidate)).collect();
        let count = trials.len();
        for broken in self.each("Running the regression set", trials, observe).await {
            if let Some(id) = broken? {
                return Ok(Fate::Harmful(id));
            }
        }
        Ok(Fate::Promoted(format!("passes {} and breaks none of {count} other cases", own.share())))
    }

    /// The parent is run only where the candidate fails.
    async fn broken(
        &self,
        case: &RegressionCase,
        parent: &Profile,
        candidate: &Profile,
    ) -> Result<Option<InvestigationId>> {
        let stage = self.stage(case)?;
        let now = stage.test(candidate, true).await?;
        if now.passes() {
            return Ok(None);
        }
        let before = stage.test(parent, true).await?;
        let broken = before.passes() || before.flaws.is_empty() && !now.flaws.is_empty();
        Ok(broken.then(|| case.id.clone()))
    }
}

/// What the strategy proposes that the profile does not have yet.
async fn proposals(
    strategy: &dyn Strategy,
    stage: &Stage<'_>,
    failed: &Replayed,
    profile: &Profile,
) -> Vec<Vec<Lesson>> {
    let failure = Failure { run: &failed.run, flaws: &failed.flaws, scenario: &stage.scenario };
    let mut proposals = strategy.propose(&failure).await;
    for lessons in &mut proposals {
        lessons.retain(|lesson| !profile.lessons.contains(lesson));
    }
    proposals.retain(|lessons| !lessons.is_empty());
    proposals
}

/// The candidate, and how it does on the original failure.
async fn refined(
    strategy: &dyn Strategy,
    stage: &Stage<'_>,
    parent: &Profile,
    lessons: Vec<Lesson>,
) -> Result<(Profile, Replayed)> {
    let mut candidate =
        Profile { lessons: [parent.lessons.clone(), lessons].concat(), ..parent.clone() };
    let mut last = stage.original(&candidate).await?;
    for _ in 0..REFINEMENTS {
        if last.flaws.is_empty() || !strategy.adds_up() {
            break;
        }
        let Some(more) = proposals(strategy, stage, &last, &candidate).await.pop() else { break };
        candidate.lessons.extend(more);
        last = stage.original(&candidate).await?;
    }
    Ok((candidate, last))
}
