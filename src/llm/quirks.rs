//! What a provider demands beyond the common protocol. Behind a gateway, only its refusals tell.

use std::collections::HashSet;

use super::ToolCall;

/// OpenAI's limit.
const LONGEST_ID: usize = 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Quirks {
    /// Mistral: no optional field, ids of nine characters, no user message after a tool's.
    pub strict: bool,
    /// OpenAI: tools only with `reasoning_effort: "none"`.
    pub no_reasoning: bool,
    /// OpenAI: `max_completion_tokens` in place of `max_tokens`.
    pub completion_tokens: bool,
    /// Gemini: each step's first call needs a thought signature.
    pub signatures: bool,
    /// DeepSeek: each step needs its `reasoning_content` back.
    pub echo_reasoning: bool,
}

impl Quirks {
    pub const NONE: Self = Self {
        strict: false,
        no_reasoning: false,
        completion_tokens: false,
        signatures: false,
        echo_reasoning: false,
    };

    /// What to try next, after a request was refused with these words.
    pub fn after(mut self, refusal: &str) -> Option<Self> {
        let named = [
            ("reasoning_effort", &mut self.no_reasoning),
            ("max_completion_tokens", &mut self.completion_tokens),
            ("thought_signature", &mut self.signatures),
            ("reasoning_content", &mut self.echo_reasoning),
            ("", &mut self.strict),
        ];
        *named.into_iter().find(|(word, known)| !**known && refusal.contains(word))?.1 = true;
        Some(self)
    }
}

/// The ids of one request's calls: as the model gave them, wherever this provider can take that.
pub(super) struct CallIds {
    strict: bool,
    used: HashSet<String>,
}

impl CallIds {
    pub fn new(quirks: Quirks) -> Self {
        Self { strict: quirks.strict, used: HashSet::new() }
    }

    pub fn of(&mut self, call: &ToolCall, is_own: bool) -> String {
        let fits = |also: &[u8]| {
            call.id.bytes().all(|byte| byte.is_ascii_alphanumeric() || also.contains(&byte))
        };
        let acceptable = match self.strict {
            true => call.id.len() == 9 && fits(b""),
            false => is_own || (call.id.len() <= LONGEST_ID && fits(b"_-")),
        };
        if acceptable && !call.id.is_empty() && self.used.insert(call.id.clone()) {
            return call.id.clone();
        }
        let mut invented = (self.used.len()..).map(|number| format!("call{number:05}"));
        invented.find(|id| self.used.insert(id.clone())).unwrap_or_default()
    }
}

/// Ollama refuses a history that holds arguments which are not a JSON object.
pub(super) fn past_arguments(call: &ToolCall) -> String {
    match serde_json::from_str::<serde_json::Map<_, _>>(&call.arguments) {
        Ok(_) => call.arguments.clone(),
        Err(_) if call.arguments.trim().is_empty() => "{}".to_owned(),
        Err(_) => serde_json::json!({"unparsed": call.arguments}).to_string(),
    }
}
