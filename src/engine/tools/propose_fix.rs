//! `propose_fix`: leaves a draft, and nothing more. The gate sees it once the answer is checked.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::{
    actions::{Draft, Policy},
    domain::{ActionCall, clip},
    tools::{Argument, Call, Misuse, Output, Tool, ToolSpec, spec},
};

const TEXT_CHARS: usize = 1000;

/// The model's latest draft.
#[derive(Clone, Default)]
pub struct Drafts(Arc<Mutex<Option<Draft>>>);

impl Drafts {
    pub fn take(&self) -> Option<Draft> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

pub struct ProposeFix {
    pub policy: Arc<Policy>,
    pub drafts: Drafts,
}

#[async_trait]
impl Tool for ProposeFix {
    fn spec(&self) -> ToolSpec {
        let texts = [
            Argument::required("summary", "what to do"),
            Argument::optional("risk", ""),
            Argument::optional("undo", ""),
            Argument::optional("verify", ""),
        ];
        let mut spec =
            spec("propose_fix", "Draft a fix for a person to review. It runs nothing.", &texts);
        if let Some(schema) = self.policy.get_action_schema() {
            spec.schema["properties"]["action"] = schema;
            spec.schema["properties"]["parameters"] = json!({"type": "object"});
        }
        spec
    }

    async fn run(&self, call: &Call<'_>) -> Result<Output, Misuse> {
        let masker = call.collector.journal().masker();
        let short = |text: &str| clip(&masker.mask(text), TEXT_CHARS).into_owned();
        let text = |name| call.optional(name).map(|text| text.map(short).unwrap_or_default());
        let draft = Draft {
            summary: short(call.required("summary")?),
            risk: text("risk")?,
            undo: text("undo")?,
            verify: text("verify")?,
            evidence: Vec::new(),
            review_reason: None,
            call: call
                .optional("action")?
                .map(|action| self.checked(action, call))
                .transpose()
                .map_err(|error| Misuse(format!("{error:#}")))?,
        };
        *self.drafts.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(draft);
        Ok(Output::text("Saved as a draft. Nothing has been run."))
    }
}

impl ProposeFix {
    fn checked(&self, action: &str, call: &Call<'_>) -> anyhow::Result<ActionCall> {
        let parameters = match call.arguments.get("parameters") {
            None | Some(Value::Null) => Default::default(),
            Some(given) => serde_json::from_value(given.clone())?,
        };
        Ok(self.policy.plan(&ActionCall::from_json(action, &parameters)?, Some(call.scope))?.call)
    }
}
