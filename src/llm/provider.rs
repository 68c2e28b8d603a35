//! One `[[provider]]`, and one request to it.

use std::{
    num::NonZeroU32,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::time::{Instant, timeout_at};

use super::{
    BYTES_PER_TOKEN, Dialect, Prompt, Turn,
    assembly::Assembly,
    chat,
    presets::{self, OLLAMA, PLAIN, PRESETS, Preset},
    quirks::Quirks,
    responses,
    trouble::{Remedy, Trouble},
    wire::Wire,
};
use crate::{
    config::Section,
    domain::{Failure, FailureKind, ProviderName, Usage},
    health::Breaker,
    http::{Client, Service},
    mask::Masker,
};

/// Below this, the instructions leave no room for evidence.
pub(super) const LEAST_PROMPT_TOKENS: usize = 1_000;
const OLLAMA_PORT: u16 = 11434;
const EVENTS_AT_ONCE: usize = 1024;
/// How long the count of tokens may take to follow a finished answer.
const USAGE_WAIT: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    name: Option<String>,
    model: String,
    dialect: Option<Dialect>,
    #[serde(default, with = "humantime_serde")]
    timeout: Option<Duration>,
    prompt_tokens: Option<u32>,
    max_tokens: Option<NonZeroU32>,
    price: Option<Price>,
    system_prefix: Option<String>,
    #[serde(default)]
    extra: Map<String, Value>,
}

/// For a million tokens.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct Price {
    input: f64,
    output: f64,
}

pub struct Provider {
    name: ProviderName,
    settings: Settings,
    dialect: Dialect,
    wire: Wire,
    /// What its refusals have taught.
    learnt: Mutex<Learnt>,
}

#[derive(Clone, Copy)]
pub(super) struct Learnt {
    pub quirks: Quirks,
    pub prompt_tokens: usize,
}

/// The terms of one request.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    pub breaker: &'a Breaker,
    pub silence: Duration,
    pub whole: Duration,
    /// Replaces `max_tokens`.
    pub cap: Option<u32>,
    pub on_draft: &'a (dyn Fn(&str) + Sync),
}

pub(super) struct Answered {
    pub turn: Turn,
    pub usage: Usage,
    /// Until its first word.
    pub latency: Duration,
}

impl Provider {
    /// Checks the settings, with no network I/O.
    pub fn new(section: &Section, masker: &Masker) -> Result<Self> {
        let (named, section) = section.split(&["preset"]);
        let preset = preset(&named)?;
        // A preset's key is for the preset's own address.
        let elsewhere = preset.url.is_some() && section.get("url").is_some();
        let service = Service {
            url: preset.url,
            key_env: preset.key_env.filter(|_| !elsewhere),
            api_key: preset.key_style,
            ..Service::default()
        };
        let (client, rest) = Client::new(&section, service, masker)?;
        let settings: Settings = rest.parse()?;
        let is_ollama = client.url().port() == Some(OLLAMA_PORT);
        let usual_tokens = if is_ollama { OLLAMA.prompt_tokens } else { preset.prompt_tokens };
        let prompt_tokens = settings.prompt_tokens.map_or(usual_tokens, |tokens| tokens as usize);
        let name = ProviderName::from(settings.name.as_deref().unwrap_or(&settings.model));
        let is_priced = |price: Price| [price.input, price.output].iter().all(|one| *one >= 0.0);
        let rules = [
            ("model", !settings.model.trim().is_empty(), "must name a model"),
            ("name", !name.is_builtin(), "cannot be `builtin`, which is the built-in analyst"),
            ("prompt_tokens", prompt_tokens >= LEAST_PROMPT_TOKENS, "must be at least 1000"),
            ("timeout", settings.timeout != Some(Duration::ZERO), "must be longer than 0s"),
            ("price", settings.price.is_none_or(is_priced), "cannot be negative"),
        ];
        for (key, holds, rule) in rules {
            ensure!(holds, "{}: `{key}` {rule}", rest.place(key));
        }
        Ok(Self {
            name,
            dialect: settings.dialect.unwrap_or(preset.dialect),
            settings,
            wire: Wire::new(client)?,
            learnt: Mutex::new(Learnt { quirks: preset.quirks, prompt_tokens }),
        })
    }

    pub fn name(&self) -> &ProviderName {
        &self.name
    }

    pub(super) fn model(&self) -> &str {
        &self.settings.model
    }

    /// With no provider to turn to, patience costs less.
    pub(super) fn silence(&self, is_last: bool) -> Duration {
        self.settings.timeout.unwrap_or(Duration::from_secs(if is_last { 120 } else { 30 }))
    }

    pub(super) fn learnt(&self) -> std::sync::MutexGuard<'_, Learnt> {
        self.learnt.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A request that is refused goes again in the form that the refusal asks for.
    pub(super) async fn ask(&self, prompt: &Prompt, terms: Terms<'_>) -> Result<Answered, Trouble> {
        let mut quirks = self.learnt().quirks;
        loop {
            let body = self.body(prompt, quirks, terms.cap);
            let trouble = match self.stream(body, prompt, terms).await {
                Ok(answered) => {
                    self.learnt().quirks = quirks;
                    return Ok(answered);
                }
                Err(trouble) => trouble,
            };
            let Remedy::Reword(refusal) = &trouble.remedy else { return Err(trouble) };
            quirks = quirks.after(refusal).ok_or(trouble)?;
        }
    }

    fn body(&self, prompt: &Prompt, quirks: Quirks, cap: Option<u32>) -> Value {
        let mut prompt = prompt.clone();
        if let Some(prefix) = &self.settings.system_prefix {
            prompt.system = format!("{prefix}\n{}", prompt.system);
        }
        let cap = cap.or(self.settings.max_tokens.map(NonZeroU32::get));
        let mut body = match self.dialect {
            Dialect::Chat => chat::body(&prompt, &self.name, quirks, cap),
            Dialect::Responses => responses::body(&prompt, &self.name, quirks, cap),
        };
        for (key, value) in &self.settings.extra {
            if body.get(key).is_none() {
                body[key] = value.clone();
            }
        }
        body["model"] = self.model().into();
        body["stream"] = true.into();
        body
    }

    async fn stream(
        &self,
        body: Value,
        prompt: &Prompt,
        terms: Terms<'_>,
    ) -> Result<Answered, Trouble> {
        let started = Instant::now();
        let (mut heard, mut latency) = (started, None);
        let mut assembly = Assembly::default();
        let opened = terms.wait(started, heard, self.wire.open(self.dialect, body)).await??;
        let mut batches = opened.ready_chunks(EVENTS_AT_ONCE);
        loop {
            let terms = match assembly.is_finished() {
                true => Terms { silence: USAGE_WAIT.min(terms.silence), ..terms },
                false => terms,
            };
            let batch = match terms.wait(started, heard, batches.next()).await {
                Ok(Some(batch)) => batch,
                Err(failure) if !assembly.is_finished() => return Err(failure.into()),
                _ => break,
            };
            let before = (assembly.received(), assembly.is_finished());
            for event in batch {
                match event {
                    Err(_) if assembly.is_finished() => break,
                    event => assembly.push(self.dialect, &event?)?,
                }
            }
            if (assembly.received(), assembly.is_finished()) != before {
                heard = Instant::now();
                latency.get_or_insert(heard - started);
                (terms.on_draft)(assembly.draft());
            }
        }
        let usage = self.usage(prompt, &assembly);
        let turn = assembly.into_turn(self.name.clone())?;
        Ok(Answered { turn, usage, latency: latency.unwrap_or_default() })
    }

    fn usage(&self, prompt: &Prompt, assembly: &Assembly) -> Usage {
        let tokens = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
        let (input_tokens, output_tokens) =
            assembly.tokens.unwrap_or((tokens(prompt.bytes()), tokens(assembly.received())));
        let cost = self.settings.price.map(|price| {
            (input_tokens as f64 * price.input + output_tokens as f64 * price.output) / 1e6
        });
        Usage { input_tokens, output_tokens, estimated: assembly.tokens.is_none(), cost }
    }
}

impl Terms<'_> {
    /// `heard` is the time of the last real word: keep-alives do not count.
    async fn wait<T>(
        &self,
        started: Instant,
        heard: Instant,
        next: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        let (deadline, what, span) = match heard + self.silence.min(self.whole) {
            quiet if quiet <= started + self.whole => (quiet, "silent for", self.silence),
            _ => (started + self.whole, "not finished after", self.whole),
        };
        let span = humantime::format_duration(span.min(self.whole));
        let late = || Failure::new(FailureKind::Timeout, format!("{what} {span}"));
        // A stream that is always ready would never meet the timer.
        if Instant::now() > deadline {
            return Err(late());
        }
        timeout_at(deadline, self.breaker.under_chaos(next)).await.map_err(|_| late())?
    }
}

fn preset(section: &Section) -> Result<Preset> {
    let Some(named) = section.get("preset") else { return Ok(PLAIN) };
    named.as_str().and_then(presets::named).with_context(|| {
        let known: Vec<_> = PRESETS.iter().map(|preset| preset.name).collect();
        let place = section.place("preset");
        format!("{place}: {named} is not a preset; give a URL or one of {}", known.join(", "))
    })
}
