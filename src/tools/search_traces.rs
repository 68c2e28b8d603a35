//! `search_traces`: where a service's requests fail or spend their time.

use async_trait::async_trait;

use super::{Argument, Call, Misuse, Output, Tool, ToolSpec, spec};
use crate::domain::{Capability, Query};

pub struct SearchTraces;

#[async_trait]
impl Tool for SearchTraces {
    fn spec(&self) -> ToolSpec {
        spec(
            "search_traces",
            "Summarise a service's traces.",
            &[Argument::required("service", ""), Argument::SINCE],
        )
    }

    fn needs(&self) -> &[Capability] {
        &[Capability::Traces]
    }

    async fn run(&self, call: &Call<'_>) -> Result<Output, Misuse> {
        Ok(call.gather(Query::Traces { service: Some(call.service()?) }).await?.into())
    }
}
