//! Tries one provider as an investigation would use it.

use serde_json::json;

use super::{Message, Prompt, Provider, ToolSpec, provider::Terms, trouble::Trouble};
use crate::{
    config::Limits,
    domain::{Component, Failure, FailureKind, Investigation},
    health::Board,
    journal::Journal,
    mask::Masker,
};

const TOOL: &str = "service_status";

impl Provider {
    /// Has it call a tool and take the result. It sends no telemetry. The error holds the fix.
    pub async fn check(&self, limits: &Limits) -> Result<String, Failure> {
        let journal = Journal::new(Masker::default(), Investigation::default());
        let component = Component::Provider(self.name().clone());
        let terms = Terms {
            breaker: &Board::new(journal, limits.clone()).register(component, Vec::new()),
            silence: self.silence(false),
            whole: limits.model_call,
            cap: None,
            on_draft: &|_| {},
        };
        let service = json!({"service": {"type": "string"}});
        let mut prompt = Prompt {
            tools: vec![ToolSpec {
                name: TOOL.to_owned(),
                description: "Get the status of a service.".to_owned(),
                schema: json!({"type": "object", "properties": service, "required": ["service"]}),
            }],
            ..Prompt::single(
                "Use the tool, then answer in one word.",
                "What is the status of the service named web?",
            )
        };
        let turn = self.ask(&prompt, terms).await.map_err(explained)?.turn;
        let is_sound = turn.calls.iter().any(|call| {
            call.name == TOOL && serde_json::from_str::<serde_json::Value>(&call.arguments).is_ok()
        });
        if !is_sound {
            return Err(Failure::bad_query(format!(
                "{} answers, but made no valid tool call; set `model` to one that can. llama-server \
                 needs --jinja and a chat template with tools",
                self.model()
            )));
        }
        let results = vec!["healthy".to_owned(); turn.calls.len()];
        prompt.messages.push(Message::Assistant(turn, results));
        self.ask(&prompt, terms).await.map_err(explained)?;
        Ok(format!("{} streams and calls tools", self.model()))
    }
}

fn explained(Trouble { mut failure, .. }: Trouble) -> Failure {
    failure.reason += match failure.kind {
        FailureKind::Timeout => "; raise `timeout` if the model is slow to start",
        FailureKind::BadQuery => "; check `model`, `dialect` and `extra`",
        FailureKind::Refused | FailureKind::Unavailable => "",
    };
    failure
}
