//! Timed work, as the trace timeline shows it.

use serde::{Deserialize, Serialize};

use super::{ProviderName, Redact, Redactor, SourceName};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Activity {
    Sweep,
    Query {
        source: SourceName,
        query: String,
    },
    /// One request to one provider, with the tools that it was offered.
    Model {
        provider: ProviderName,
        model: String,
        step: u32,
        tools: Vec<String>,
    },
    Tool {
        name: String,
        arguments: String,
    },
    Check,
}

impl Redact for Activity {
    fn redact(&mut self, with: &dyn Redactor) {
        match self {
            Self::Query { query, .. } => query.redact(with),
            Self::Tool { name, arguments } => {
                name.redact(with);
                arguments.redact(with);
            }
            Self::Sweep | Self::Model { .. } | Self::Check => {}
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// True when the provider gave no count.
    pub estimated: bool,
    /// In the currency of the user's price, if they gave one.
    pub cost: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ActivityResult {
    pub error: Option<String>,
    pub usage: Option<Usage>,
    pub reasoning: Option<String>,
    /// What the model said, or a word on what the work gave.
    pub output: Option<String>,
}

impl ActivityResult {
    pub fn failed(error: impl ToString) -> Self {
        Self { error: Some(error.to_string()), ..Self::default() }
    }
}

crate::redact_fields!(ActivityResult: error, reasoning, output);
