//! `find_runbook`: the useful sections of the best runbooks.

use async_trait::async_trait;

use super::{Argument, Call, Misuse, Output, Tool, ToolSpec, spec};
use crate::domain::{Capability, Query};

pub struct FindRunbook;

#[async_trait]
impl Tool for FindRunbook {
    fn spec(&self) -> ToolSpec {
        spec(
            "find_runbook",
            "Find a runbook by alert name or symptom.",
            &[Argument::required("query", "")],
        )
    }

    fn needs(&self) -> &[Capability] {
        &[Capability::Runbooks]
    }

    async fn run(&self, call: &Call<'_>) -> Result<Output, Misuse> {
        let text = call.required("query")?.to_owned();
        let alert = (!text.contains(char::is_whitespace)).then(|| text.clone());
        Ok(call.gather(Query::Runbooks { text, alert, url: None }).await?.into())
    }
}
