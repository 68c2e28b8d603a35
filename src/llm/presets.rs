//! Providers by name.

use serde::Deserialize;

use super::quirks::Quirks;
use crate::http::{KeyStyle, with_scheme};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    /// `POST /chat/completions`
    Chat,
    /// `POST /responses`
    Responses,
}

#[derive(Clone, Copy)]
pub(super) struct Preset {
    pub name: &'static str,
    pub url: Option<&'static str>,
    pub key_env: Option<&'static str>,
    pub key_style: KeyStyle,
    pub dialect: Dialect,
    pub prompt_tokens: usize,
    pub quirks: Quirks,
}

pub(super) const PLAIN: Preset = Preset {
    name: "",
    url: None,
    key_env: None,
    key_style: KeyStyle::BEARER,
    dialect: Dialect::Chat,
    prompt_tokens: 12_000,
    quirks: Quirks::NONE,
};

const fn local(name: &'static str, url: &'static str) -> Preset {
    Preset { name, url: Some(url), ..PLAIN }
}

const fn hosted(name: &'static str, url: &'static str, key_env: &'static str) -> Preset {
    Preset { key_env: Some(key_env), ..local(name, url) }
}

const COMPLETION_TOKENS: Quirks = Quirks { completion_tokens: true, ..Quirks::NONE };

/// It drops the oldest messages in silence once its 4,096 tokens are full.
pub(super) const OLLAMA: Preset =
    Preset { prompt_tokens: 3_000, ..local("ollama", "http://127.0.0.1:11434/v1") };

pub(super) const PRESETS: &[Preset] = &[
    Preset {
        dialect: Dialect::Responses,
        quirks: COMPLETION_TOKENS,
        ..hosted("openai", "https://api.openai.com/v1", "OPENAI_API_KEY")
    },
    Preset {
        name: "azure",
        key_env: Some("AZURE_OPENAI_API_KEY"),
        key_style: KeyStyle { header: "api-key", prefix: "" },
        quirks: COMPLETION_TOKENS,
        ..PLAIN
    },
    hosted("anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    Preset {
        quirks: Quirks { signatures: true, ..Quirks::NONE },
        ..hosted(
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            "GEMINI_API_KEY",
        )
    },
    hosted("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    OLLAMA,
    local("llama.cpp", "http://127.0.0.1:8080/v1"),
    local("vllm", "http://127.0.0.1:8000/v1"),
    hosted("nvidia", "https://integrate.api.nvidia.com/v1", "NVIDIA_API_KEY"),
    hosted("crusoe", "https://api.inference.crusoecloud.com/v1", "CRUSOE_API_KEY"),
    hosted("truefoundry", "https://gateway.truefoundry.ai", "TFY_API_KEY"),
];

pub(super) fn named(name: &str) -> Option<Preset> {
    PRESETS.iter().find(|preset| name.eq_ignore_ascii_case(preset.name)).copied()
}

/// The key and value that stand for `--llm`, which takes a URL or a preset's name.
pub fn endpoint_setting(endpoint: &str) -> (&'static str, String) {
    if endpoint.contains([':', '/', '.']) && named(endpoint).is_none() {
        ("url", with_scheme(endpoint))
    } else {
        ("preset", endpoint.to_owned())
    }
}
