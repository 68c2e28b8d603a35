//! `query_metrics`: a PromQL range query.

use async_trait::async_trait;

use super::{Argument, Call, Misuse, Output, Tool, ToolSpec, spec};
use crate::domain::{Capability, Query};

pub struct QueryMetrics;

#[async_trait]
impl Tool for QueryMetrics {
    fn spec(&self) -> ToolSpec {
        spec(
            "query_metrics",
            "Run PromQL over the window.",
            &[Argument::required("query", ""), Argument::SINCE, Argument::UNTIL],
        )
    }

    fn needs(&self) -> &[Capability] {
        &[Capability::Metrics]
    }

    async fn run(&self, call: &Call<'_>) -> Result<Output, Misuse> {
        let promql = call.required("query")?.to_owned();
        Ok(call.gather(Query::Metrics { promql, step_seconds: None }).await?.into())
    }
}
