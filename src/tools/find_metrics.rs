//! `find_metrics`: metric names, by a word in them.

use async_trait::async_trait;

use super::{Argument, Call, Misuse, Output, Tool, ToolSpec, spec};
use crate::domain::{Capability, Query};

pub struct FindMetrics;

#[async_trait]
impl Tool for FindMetrics {
    fn spec(&self) -> ToolSpec {
        spec(
            "find_metrics",
            "Find metric names and labels by a word.",
            &[Argument::required("query", "")],
        )
    }

    fn needs(&self) -> &[Capability] {
        &[Capability::Metrics]
    }

    async fn run(&self, call: &Call<'_>) -> Result<Output, Misuse> {
        let filter = call.optional("query")?.unwrap_or_default().to_owned();
        Ok(call.gather(Query::Catalog { filter }).await?.into())
    }
}
