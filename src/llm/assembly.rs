//! Puts a streamed answer together. Servers differ in nearly every field, so none is required.

use serde_json::Value;

use super::{Dialect, ToolCall, Turn, trouble::Trouble};
use crate::domain::ProviderName;

const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_CALLS: usize = 128;
const CUT_SHORT: &str = "\n\n*(cut short at the model's token limit)*";

#[derive(Debug, Default)]
pub struct Assembly {
    text: String,
    reasoning: String,
    /// Each with the index under which its fragments come.
    calls: Vec<(Option<u64>, ToolCall)>,
    opaque: Vec<Value>,
    finish: Option<String>,
    /// Of text, reasoning and calls. Keep-alives and empty chunks add nothing.
    received: usize,
    /// Tokens in and out, if the server counted them.
    pub tokens: Option<(u64, u64)>,
}

impl Assembly {
    pub fn push(&mut self, dialect: Dialect, event: &Value) -> Result<(), Trouble> {
        // Gemini wraps errors in an array.
        let event = event.get(0).unwrap_or(event);
        let errors = [&event["error"], &event["choices"][0]["error"], &event["response"]["error"]];
        let bare = (event["type"] == "error" || event["object"] == "error").then_some(event);
        if let Some(error) = errors.into_iter().find(|error| !error.is_null()).or(bare) {
            return Err(Trouble::of_event(error));
        }
        match dialect {
            Dialect::Chat => self.push_chat(event),
            Dialect::Responses => self.push_response(event),
        }
        if self.received > MAX_TEXT_BYTES || self.calls.len() > MAX_CALLS {
            return Err(Trouble::lasting("its answer passed the limit of 256 KiB or 128 calls"));
        }
        Ok(())
    }

    pub fn received(&self) -> usize {
        self.received
    }

    pub fn is_finished(&self) -> bool {
        self.finish.is_some()
    }

    /// The answer so far, without its reasoning.
    pub fn draft(&self) -> &str {
        split_thinking(&self.text).1
    }

    pub fn into_turn(self, by: ProviderName) -> Result<Turn, Trouble> {
        let (thinking, text) = split_thinking(&self.text);
        let mut text = text.to_owned();
        match self.finish.as_deref() {
            None => return Err(Trouble::broken("the stream ended before the answer did")),
            Some("error" | "failed") => return Err(Trouble::broken("it failed in mid-answer")),
            Some("content_filter") => {
                return Err(Trouble::lasting("its content filter stopped it"));
            }
            Some(_) if text.is_empty() && self.calls.is_empty() => {
                return Err(Trouble::empty());
            }
            Some("length" | "max_output_tokens") if self.calls.is_empty() => text += CUT_SHORT,
            Some(_) => {}
        }
        let reasoning = format!("{}{thinking}", self.reasoning).trim().to_owned();
        let calls = self.calls.into_iter().map(|(_, call)| call).collect();
        Ok(Turn { by, text, reasoning, calls, opaque: self.opaque })
    }

    fn push_chat(&mut self, chunk: &Value) {
        self.count(&chunk["usage"], "prompt_tokens", "completion_tokens");
        let choice = &chunk["choices"][0];
        // A server that ignores `stream` sends one whole message.
        let delta = if choice["delta"].is_object() { &choice["delta"] } else { &choice["message"] };
        let reasoning = [&delta["reasoning_content"], &delta["reasoning"]].map(text_of);
        self.add_reasoning(reasoning.into_iter().find(|text| !text.is_empty()).unwrap_or_default());
        self.add_text(text_of(&delta["content"]));
        self.add_text(text_of(&delta["refusal"]));
        for part in items(&delta["content"]) {
            self.add_text(text_of(&part["text"]));
            items(&part["thinking"]).for_each(|part| self.add_reasoning(text_of(&part["text"])));
        }
        items(&delta["reasoning_details"]).for_each(|detail| self.add_detail(detail));
        items(&delta["tool_calls"]).for_each(|fragment| self.add_fragment(fragment));
        if let Some(reason) = choice["finish_reason"].as_str().filter(|text| !text.is_empty()) {
            self.finish = Some(reason.to_owned());
        }
    }

    fn add_fragment(&mut self, fragment: &Value) {
        let (index, id) = (fragment["index"].as_u64(), text_of(&fragment["id"]));
        let name = text_of(&fragment["function"]["name"]);
        let arguments = match &fragment["function"]["arguments"] {
            whole @ Value::Object(_) => whole.to_string(),
            part => text_of(part).to_owned(),
        };
        let same_call = |(at, call): &(Option<u64>, ToolCall)| {
            (index.is_none() || *at == index)
                && (id.is_empty() || call.id.is_empty() || call.id == id)
        };
        // With no id and no new index, only a second name shows that another call has begun.
        let follows = |call: &ToolCall| {
            let is_whole =
                || serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_ok();
            let renamed = !name.is_empty() && !call.name.is_empty();
            renamed && (call.name != name || (!arguments.is_empty() && is_whole()))
        };
        let open = self.calls.iter().rposition(same_call).filter(|&at| !follows(&self.calls[at].1));
        let at = open.unwrap_or_else(|| {
            self.calls.push((index, ToolCall::default()));
            self.calls.len() - 1
        });
        let call = &mut self.calls[at].1;
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                value.clone_into(field);
                self.received += value.len();
            }
        }
        call.arguments += &arguments;
        call.extra = call.extra.take().or_else(|| fragment.get("extra_content").cloned());
        self.received += arguments.len();
    }

    /// OpenRouter streams each block of reasoning in pieces, and wants it back whole.
    fn add_detail(&mut self, detail: &Value) {
        let continues = |last: &&mut Value| {
            last["type"] == detail["type"]
                && last["index"] == detail["index"]
                && detail.get("data").is_none()
        };
        let Some(Value::Object(last)) = self.opaque.last_mut().filter(continues) else {
            self.received += 1;
            return self.opaque.push(detail.clone());
        };
        for (key, value) in detail.as_object().into_iter().flatten() {
            match last.get_mut(key) {
                Some(Value::String(text)) if key == "text" || key == "summary" => {
                    *text += text_of(value);
                }
                _ if value.is_null() => {}
                _ => drop(last.insert(key.clone(), value.clone())),
            }
        }
    }

    fn push_response(&mut self, event: &Value) {
        let (delta, item, response) =
            (text_of(&event["delta"]), &event["item"], &event["response"]);
        match text_of(&event["type"]).trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" => self.add_text(delta),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => self.add_reasoning(delta),
            "function_call_arguments.delta" => self.received += delta.len(),
            "output_item.done" if item["type"] == "function_call" => {
                let [id, name, arguments] =
                    ["call_id", "name", "arguments"].map(|key| text_of(&item[key]).to_owned());
                self.received += name.len();
                self.calls.push((None, ToolCall { id, name, arguments, extra: None }));
            }
            "output_item.done" if item["encrypted_content"].is_string() => {
                self.received += 1;
                self.opaque.push(item.clone());
            }
            end @ ("completed" | "incomplete" | "failed") => {
                self.count(&response["usage"], "input_tokens", "output_tokens");
                let reason = response["incomplete_details"]["reason"].as_str();
                self.finish = Some(reason.unwrap_or(end).to_owned());
            }
            _ => {}
        }
    }

    fn add_text(&mut self, text: &str) {
        self.text += text;
        self.received += text.len();
    }

    fn add_reasoning(&mut self, text: &str) {
        self.reasoning += text;
        self.received += text.len();
    }

    fn count(&mut self, usage: &Value, input: &str, output: &str) {
        // Totals are summed later, so an absurd count must not overflow them.
        let count = |name| usage[name].as_u64().filter(|count| u32::try_from(*count).is_ok());
        let counted = count(input).zip(count(output));
        self.tokens = counted.filter(|counts| *counts != (0, 0)).or(self.tokens);
    }
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Inline reasoning and the rest. Some templates open the tag themselves, so only its end shows.
fn split_thinking(text: &str) -> (&str, &str) {
    let opened = text.trim_start().strip_prefix("<think>");
    match (opened.unwrap_or(text).split_once("</think>"), opened) {
        (Some((thinking, rest)), _) => (thinking, rest.trim()),
        (None, Some(thinking)) => (thinking, ""),
        (None, None) => ("", text.trim()),
    }
}
