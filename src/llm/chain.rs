//! Tries the providers in order, each behind its breaker.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::{
    BYTES_PER_TOKEN, Prompt, Provider, Turn,
    provider::{Answered, LEAST_PROMPT_TOKENS, Terms},
    trouble::{Remedy, Trouble},
};
use crate::{
    config::Section,
    domain::{
        Activity, ActivityResult, Component, EventKind, Failure, FailureKind, ProviderName, clip,
    },
    health::{Board, Breaker, Permit},
    journal::Journal,
};

const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// The last provider is worth a wait this long.
const LONGEST_RATE_WAIT: Duration = Duration::from_secs(2);
/// A provider may pass its probes and still fall silent on every real prompt.
const SILENCES_IN_A_RUN: u32 = 2;
const PROBE_TOKENS: u32 = 16;
const REASON_CHARS: usize = 500;

#[derive(Clone)]
pub struct Chain {
    journal: Journal,
    links: Arc<[Arc<Link>]>,
    _monitors: Arc<[AbortOnDropHandle<()>]>,
}

struct Link {
    provider: Provider,
    breaker: Breaker,
    journal: Journal,
    is_last: bool,
    whole_call: Duration,
}

/// Which provider one run is on.
#[derive(Default)]
pub struct Route {
    current: Option<ProviderName>,
    silences: BTreeMap<ProviderName, u32>,
}

/// Writes the prompt to fit this many bytes. It is called afresh for every request.
type Compose<'a> = &'a (dyn Fn(usize) -> Prompt + Sync);

impl Chain {
    /// Registers a breaker for each provider. It does no network I/O.
    pub fn new(providers: &[Section], board: &Board) -> Result<Self> {
        let journal = board.journal();
        let mut links: Vec<Arc<Link>> = Vec::new();
        for section in providers {
            let provider = Provider::new(section, journal.masker())?;
            let name = provider.name().clone();
            ensure!(
                links.iter().all(|link| *link.provider.name() != name),
                "{}: two providers are named `{name}`; give each its own `name`",
                section.place("name")
            );
            links.push(Arc::new(Link {
                provider,
                breaker: board.register(Component::Provider(name), Vec::new()),
                journal: journal.clone(),
                is_last: links.len() + 1 == providers.len(),
                whole_call: board.limits().model_call,
            }));
        }
        let monitor =
            |link: &Arc<Link>| AbortOnDropHandle::new(tokio::spawn(Arc::clone(link).monitor()));
        let monitors = links.iter().map(monitor).collect();
        Ok(Self { journal: journal.clone(), _monitors: monitors, links: links.into() })
    }

    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    pub fn names(&self) -> Vec<ProviderName> {
        self.links.iter().map(|link| link.provider.name().clone()).collect()
    }

    /// One step of a run, from the first provider that can give it. Its text shows as a draft.
    pub async fn step(
        &self,
        route: &mut Route,
        step: u32,
        compose: Compose<'_>,
    ) -> Result<Turn, Failure> {
        let mut last: Option<Failure> = None;
        for link in self.links.iter() {
            let name = link.provider.name();
            route.current.get_or_insert_with(|| name.clone());
            if route.silences.get(name).is_some_and(|count| *count >= SILENCES_IN_A_RUN) {
                continue;
            }
            let permit = match link.breaker.admit() {
                Ok(permit) => permit,
                Err(failure) if route.current.as_ref() == Some(name) => {
                    last = Some(failure);
                    continue;
                }
                Err(_) => continue,
            };
            let reason = last.take().map_or(format!("{name} has recovered"), |last| last.reason);
            self.switch(route, name.clone(), reason);
            match link.converse(permit, step, compose, &|draft| self.journal.draft(draft)).await {
                Ok(turn) => return Ok(turn),
                Err(failure) => {
                    *route.silences.entry(name.clone()).or_default() +=
                        u32::from(failure.kind == FailureKind::Timeout);
                    last = Some(failure);
                }
            }
        }
        Err(last.unwrap_or_else(|| Failure::unavailable("no model is answering")))
    }

    /// Records that the run goes on with another provider, or with the built-in analyst.
    pub fn switch(&self, route: &mut Route, to: ProviderName, reason: String) {
        if let Some(from) = route.current.replace(to.clone()).filter(|from| *from != to) {
            self.journal.emit(EventKind::Switched { from, to, reason });
        }
    }

    /// One answer in JSON, from the named provider or else the first that gives a valid one.
    pub async fn structured<T: DeserializeOwned>(
        &self,
        provider: Option<&ProviderName>,
        system: &str,
        user: &str,
        schema: &Value,
    ) -> Result<T> {
        // Some providers ignore `response_format`, so the prompt has the schema too.
        let system = format!("{system}\nAnswer with one JSON object of this schema: {schema}");
        let user = self.journal.masker().mask(user);
        let prompt = Prompt { schema: Some(schema.clone()), ..Prompt::single(&system, &user) };
        let mut error = match provider {
            Some(name) => anyhow::anyhow!("the provider `{name}` is not in use in this run"),
            None => anyhow::anyhow!("no model is configured"),
        };
        for link in self.links.iter() {
            let name = link.provider.name();
            if provider.is_some_and(|wanted| wanted != name) {
                continue;
            }
            let answer = async {
                let turn =
                    link.converse(link.breaker.admit()?, 0, &|_| prompt.clone(), &|_| {}).await?;
                let json = turn.text.get(turn.text.find('{').unwrap_or_default()..);
                let mut json = serde_json::Deserializer::from_str(json.unwrap_or_default());
                T::deserialize(&mut json).context("its answer is not the JSON that was asked for")
            };
            match answer.await {
                Ok(value) => return Ok(value),
                Err(cause) => error = cause.context(name.clone()),
            }
        }
        Err(error)
    }
}

impl Link {
    fn terms<'a>(&'a self, on_draft: &'a (dyn Fn(&str) + Sync)) -> Terms<'a> {
        let silence = self.provider.silence(self.is_last);
        Terms { breaker: &self.breaker, silence, whole: self.whole_call, cap: None, on_draft }
    }

    /// Asks, with one retry and as many smaller prompts as it takes, and tells the breaker.
    async fn converse(
        &self,
        permit: Permit,
        step: u32,
        compose: Compose<'_>,
        on_draft: &(dyn Fn(&str) + Sync),
    ) -> Result<Turn, Failure> {
        let mut retried = false;
        let mut budget = self.provider.learnt().prompt_tokens;
        loop {
            let prompt = compose(budget * BYTES_PER_TOKEN);
            let Trouble { mut failure, remedy } = match self.record(&prompt, step, on_draft).await {
                Ok(answered) => {
                    self.provider.learnt().prompt_tokens = budget;
                    permit.succeeded_in(answered.latency);
                    return Ok(answered.turn);
                }
                Err(trouble) => trouble,
            };
            on_draft("");
            failure.reason =
                clip(&self.journal.masker().mask(&failure.reason), REASON_CHARS).into();
            let tokens = prompt.bytes() / BYTES_PER_TOKEN;
            let pause = match remedy {
                Remedy::Shrink if (LEAST_PROMPT_TOKENS..=budget).contains(&tokens) => {
                    budget = tokens * 2 / 3;
                    None
                }
                Remedy::Shrink | Remedy::Reword(_) => return Err(failure),
                Remedy::Retry if !retried => Some(RETRY_PAUSE),
                Remedy::Throttle(wait) if !retried && self.is_last && wait <= LONGEST_RATE_WAIT => {
                    Some(wait.max(RETRY_PAUSE))
                }
                Remedy::Retry | Remedy::Throttle(_) | Remedy::Wait(_) => {
                    permit.tripped(&failure, remedy.cooldown());
                    return Err(failure);
                }
            };
            let provider = self.provider.name().clone();
            self.journal.emit(EventKind::Retried { provider, reason: failure.reason });
            if let Some(pause) = pause {
                retried = true;
                tokio::time::sleep(pause).await;
            }
        }
    }

    /// One request, on the timeline.
    async fn record(
        &self,
        prompt: &Prompt,
        step: u32,
        on_draft: &(dyn Fn(&str) + Sync),
    ) -> Result<Answered, Trouble> {
        let activity = self.journal.begin(Activity::Model {
            provider: self.provider.name().clone(),
            model: self.provider.model().to_owned(),
            step,
            tools: prompt.tools.iter().map(|tool| tool.name.clone()).collect(),
        });
        let result = self.provider.ask(prompt, self.terms(on_draft)).await;
        let unless_empty = |text: &String| (!text.is_empty()).then(|| text.clone());
        activity.end(match &result {
            Ok(Answered { turn, usage, .. }) => ActivityResult {
                error: None,
                usage: Some(*usage),
                reasoning: unless_empty(&turn.reasoning),
                output: unless_empty(&turn.text),
            },
            Err(trouble) => ActivityResult::failed(trouble),
        });
        result
    }

    /// A request costs money, so only an open breaker is probed, and with no telemetry. An injected
    /// refusal opens it at once.
    async fn monitor(self: Arc<Self>) {
        let prompt = Prompt::single("", "Reply with OK.");
        loop {
            self.breaker.probe_due(Duration::from_hours(1)).await;
            let Ok(permit) = self.breaker.admit() else { continue };
            if !permit.is_probe() {
                if let Err(failure) =
                    self.breaker.under_chaos(async {}).now_or_never().unwrap_or(Ok(()))
                {
                    permit.tripped(&failure, Duration::ZERO);
                }
                continue;
            }
            let terms = Terms { cap: Some(PROBE_TOKENS), ..self.terms(&|_| {}) };
            match self.provider.ask(&prompt, terms).await {
                Ok(answered) => permit.succeeded_in(answered.latency),
                // A model that reasons may spend its few tokens before its first word.
                Err(trouble)
                    if trouble.failure.kind == FailureKind::BadQuery
                        || trouble == Trouble::empty() =>
                {
                    permit.succeeded()
                }
                Err(trouble) => permit.tripped(&trouble.failure, trouble.remedy.cooldown()),
            }
        }
    }
}
