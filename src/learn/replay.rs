//! Runs regression cases through the real engine.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, stream};

use super::{
    Flaw, Learner, Observer, Progress, Tested, grade, review,
    variants::{Trial, Variant},
};
use crate::{
    domain::{Investigation, Origin, Profile, RegressionCase},
    engine::{Engine, Setup},
    sources::scenario::Scenario,
};

/// A case with its telemetry, which is loaded once for all of its replays.
pub(super) struct Stage<'a> {
    pub case: &'a RegressionCase,
    pub scenario: Arc<Scenario>,
    setup: Setup,
}

pub(super) struct Replayed {
    pub run: Investigation,
    pub flaws: Vec<Flaw>,
}

impl Learner {
    pub(super) fn stage<'a>(&self, case: &'a RegressionCase) -> Result<Stage<'a>> {
        let folder = self.store.case_folder(&case.id);
        let origin = Origin::Scenario { folder: folder.to_string_lossy().into_owned() };
        let mut setup = Setup { origin, data_dir: None, ..self.setup.clone() };
        // The case brings its own scope, and a replay is no incident to export.
        (setup.config.scope, setup.config.otlp) = Default::default();
        let scenario = Scenario::open(&folder, &setup.masker(None)?)?.into();
        Ok(Stage { case, scenario, setup })
    }

    /// Runs every case on the active profile.
    pub async fn test(&self, variants: bool, observe: Observer<'_>) -> Result<Vec<Tested>> {
        let (profile, cases) = (self.store.active_profile()?, self.store.cases()?);
        let test = async |case| self.stage(case)?.test(&profile, variants).await;
        let tests = cases.iter().map(test).collect();
        self.each("Running cases", tests, observe).await.into_iter().collect()
    }

    /// Does the work of several cases at once, and keeps their order.
    pub(super) async fn each<T>(
        &self,
        doing: &str,
        work: Vec<impl Future<Output = T>>,
        observe: Observer<'_>,
    ) -> Vec<T> {
        let total = work.len();
        // A local model serves one request at a time, and would time the others out.
        let at_once = match self.setup.config.providers.is_empty() {
            true => std::thread::available_parallelism().map_or(1, usize::from).clamp(2, 8),
            false => 1,
        };
        let (mut running, mut results) = (stream::iter(work).buffered(at_once), Vec::new());
        loop {
            observe(Progress { doing: doing.to_owned(), done: results.len(), total });
            match running.next().await {
                Some(result) => results.push(result),
                None => return results,
            }
        }
    }
}

impl Stage<'_> {
    pub fn has_model(&self) -> bool {
        !self.setup.config.providers.is_empty()
    }

    pub async fn original(&self, profile: &Profile) -> Result<Replayed> {
        self.run(Trial::of(&self.scenario, profile, self.case)).await
    }

    pub async fn test(&self, profile: &Profile, variants: bool) -> Result<Tested> {
        let flaws = self.original(profile).await?.flaws;
        let variants = if variants { Variant::all(&self.scenario) } else { Vec::new() };
        let mut failed_variants = Vec::new();
        for variant in &variants {
            let trial =
                variant.applied(Trial::of(&self.scenario, profile, self.case), self.case)?;
            if !self.run(trial).await?.flaws.is_empty() {
                failed_variants.push(variant.to_string());
            }
        }
        let (id, title) = (self.case.id.clone(), self.case.title.clone());
        Ok(Tested { id, title, flaws, variants: variants.len(), failed_variants })
    }

    async fn run(&self, trial: Trial) -> Result<Replayed> {
        let Trial { scenario, profile, expected, blinded } = trial;
        let mut setup = self.setup.clone();
        (setup.scenario, setup.profile) = (Some(scenario.into()), Some(profile.clone()));
        if !self.case.with_model {
            setup.config.providers.clear();
        }
        let mut engine = Engine::start(&setup)?;
        let run = engine.ask(String::new(), None, |_| {}).await;
        engine.close().await;
        let run = run.with_context(|| format!("case {} cannot be replayed", self.case.id))?;
        // The built-in analyst would pass in a dead model's place, and prove nothing.
        ensure!(
            setup.config.providers.is_empty() || grade::heard_a_model(&run),
            "no model answered in case {}; try `sentinel doctor`, or --no-llm",
            self.case.id
        );
        let mut flaws = grade::flaws(&run, &expected, blinded);
        if expected.reviewed && flaws.is_empty() && self.has_model() {
            flaws.extend(review::flaw(&self.setup, &run, &profile).await?);
        }
        Ok(Replayed { run, flaws })
    }
}
