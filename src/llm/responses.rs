//! A prompt as the body of `POST /responses`. The provider is asked to store nothing.

use serde_json::{Value, json};

use super::{
    Message, Prompt,
    chat::function,
    quirks::{CallIds, Quirks, past_arguments},
};
use crate::domain::ProviderName;

/// It refuses a smaller cap.
const LEAST_CAP: u32 = 16;

pub(super) fn body(prompt: &Prompt, to: &ProviderName, quirks: Quirks, cap: Option<u32>) -> Value {
    let mut ids = CallIds::new(quirks);
    let mut input = Vec::new();
    for message in &prompt.messages {
        let (turn, results) = match message {
            Message::Assistant(turn, results) => (turn, results),
            Message::User(text) => {
                input.push(json!({"role": "user", "content": text}));
                continue;
            }
        };
        let is_own = turn.by == *to;
        if is_own && !quirks.strict {
            input.extend(turn.opaque.iter().cloned());
        }
        if !turn.text.is_empty() {
            input.push(json!({"role": "assistant", "content": turn.text}));
        }
        let ids: Vec<_> = turn.calls.iter().map(|call| ids.of(call, is_own)).collect();
        input.extend(turn.calls.iter().zip(&ids).map(|(call, id)| {
            let (name, arguments) = (&call.name, past_arguments(call));
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments})
        }));
        let output =
            |(id, text)| json!({"type": "function_call_output", "call_id": id, "output": text});
        input.extend(ids.iter().zip(results).map(output));
    }

    let mut body = json!({"instructions": prompt.system, "input": input, "store": false});
    if !prompt.tools.is_empty() {
        let tool = |tool| {
            let mut tool = function(tool);
            tool["type"] = "function".into();
            // Strict, the default here, would make every optional argument required.
            tool["strict"] = false.into();
            tool
        };
        body["tools"] = prompt.tools.iter().map(tool).collect();
    }
    if let Some(cap) = cap {
        body["max_output_tokens"] = cap.max(LEAST_CAP).into();
    }
    if !quirks.strict {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(schema) = &prompt.schema {
        let format =
            json!({"type": "json_schema", "name": "answer", "schema": schema, "strict": false});
        body["text"] = json!({"format": format});
    }
    body
}
