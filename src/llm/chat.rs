//! A prompt as the body of `POST /chat/completions`.

use serde_json::{Value, json};

use super::{
    Message, Prompt, ToolSpec, Turn,
    quirks::{CallIds, Quirks, past_arguments},
};
use crate::domain::ProviderName;

/// What Gemini accepts on a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) fn body(prompt: &Prompt, to: &ProviderName, quirks: Quirks, cap: Option<u32>) -> Value {
    let mut ids = CallIds::new(quirks);
    let mut messages = Vec::new();
    if !prompt.system.is_empty() {
        messages.push(json!({"role": "system", "content": prompt.system}));
    }
    for message in &prompt.messages {
        match message {
            Message::User(text) => {
                if quirks.strict && messages.last().is_some_and(|last| last["role"] == "tool") {
                    messages.push(json!({"role": "assistant", "content": "I have the results."}));
                }
                messages.push(json!({"role": "user", "content": text}));
            }
            Message::Assistant(turn, results) => {
                let is_own = turn.by == *to;
                let ids: Vec<_> = turn.calls.iter().map(|call| ids.of(call, is_own)).collect();
                messages.push(assistant(turn, &ids, is_own, quirks));
                let result =
                    |(id, text)| json!({"role": "tool", "tool_call_id": id, "content": text});
                messages.extend(ids.iter().zip(results).map(result));
            }
        }
    }

    let mut body = json!({"messages": messages});
    if !prompt.tools.is_empty() {
        let tool = |tool| json!({"type": "function", "function": function(tool)});
        body["tools"] = prompt.tools.iter().map(tool).collect();
        if quirks.no_reasoning {
            body["reasoning_effort"] = "none".into();
        }
    }
    if let Some(cap) = cap {
        let name = if quirks.completion_tokens { "max_completion_tokens" } else { "max_tokens" };
        body[name] = cap.into();
    }
    if !quirks.strict {
        body["stream_options"] = json!({"include_usage": true});
        if let Some(schema) = &prompt.schema {
            body["response_format"] =
                json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}});
        }
    }
    body
}

pub(super) fn function(tool: &ToolSpec) -> Value {
    json!({"name": tool.name, "description": tool.description, "parameters": tool.schema})
}

fn assistant(turn: &Turn, ids: &[String], is_own: bool, quirks: Quirks) -> Value {
    let mut message = json!({"role": "assistant", "content": turn.text});
    let mut calls = Vec::new();
    for (call, id) in turn.calls.iter().zip(ids) {
        let function = json!({"name": call.name, "arguments": past_arguments(call)});
        let mut written = json!({"id": id, "type": "function", "function": function});
        if let Some(extra) = call.extra.as_ref().filter(|_| is_own) {
            written["extra_content"] = extra.clone();
        } else if quirks.signatures && calls.is_empty() {
            written["extra_content"] = json!({"google": {"thought_signature": NO_SIGNATURE}});
        }
        calls.push(written);
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
        if turn.text.is_empty() {
            message["content"] = Value::Null;
        }
    }
    if is_own && !turn.opaque.is_empty() {
        message["reasoning_details"] = turn.opaque.clone().into();
    }
    if quirks.echo_reasoning {
        // Placeholders that repeat are reported to cause empty answers.
        message["reasoning_content"] = match is_own && !turn.reasoning.is_empty() {
            true => turn.reasoning.clone().into(),
            false => format!("Earlier step {}", ids.join(" ")).into(),
        };
    }
    message
}
