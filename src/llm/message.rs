//! A conversation in no provider's format.

use serde_json::Value;

use crate::domain::ProviderName;

/// Telemetry is dense in digits and punctuation; prose would be nearer four.
pub const BYTES_PER_TOKEN: usize = 3;
/// The bytes around each message, call and tool.
const FRAMING: usize = 64;

/// A tool as a model is told of it.
#[derive(Debug, Clone, PartialEq)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Value,
}

impl ToolSpec {
    pub fn bytes(&self) -> usize {
        FRAMING + self.name.len() + self.description.len() + self.schema.to_string().len()
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which need not be JSON.
    pub arguments: String,
    /// Gemini's thought signature.
    pub extra: Option<Value>,
}

/// What a model said in one request.
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    pub by: ProviderName,
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<ToolCall>,
    /// Signed or encrypted reasoning, which only its own provider gets back.
    pub opaque: Vec<Value>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Message {
    User(String),
    /// With one result for each of its calls.
    Assistant(Turn, Vec<String>),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Prompt {
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<ToolSpec>,
    /// The JSON Schema that the answer must follow.
    pub schema: Option<Value>,
}

impl Prompt {
    pub fn single(system: &str, user: &str) -> Self {
        let messages = vec![Message::User(user.to_owned())];
        Self { system: system.to_owned(), messages, ..Self::default() }
    }

    /// Some chat templates refuse two user messages in a row, so they become one.
    pub fn tell(&mut self, text: &str) {
        match self.messages.last_mut() {
            Some(Message::User(last)) => *last = format!("{last}\n\n{text}"),
            _ => self.messages.push(Message::User(text.to_owned())),
        }
    }

    pub fn bytes(&self) -> usize {
        let message = |message: &Message| match message {
            Message::User(text) => FRAMING + text.len(),
            Message::Assistant(turn, results) => {
                turn.bytes() + results.iter().map(|text| FRAMING + text.len()).sum::<usize>()
            }
        };
        let tools: usize = self.tools.iter().map(ToolSpec::bytes).sum();
        self.system.len() + tools + self.messages.iter().map(message).sum::<usize>()
    }
}

impl Turn {
    pub fn bytes(&self) -> usize {
        let call = |call: &ToolCall| FRAMING + call.name.len() + call.arguments.len();
        FRAMING
            + self.text.len()
            + self.reasoning.len()
            + self.calls.iter().map(call).sum::<usize>()
    }
}
