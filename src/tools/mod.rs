//! What a model may call: one file for each tool, and the toolbox that offers them.

mod call;
mod external;
mod find_metrics;
mod find_runbook;
mod list_alerts;
mod list_changes;
pub mod names;
mod open_evidence;
mod output;
mod query_metrics;
mod search_logs;
mod search_traces;
mod service_status;
mod toolbox;

use async_trait::async_trait;

pub use call::{Argument, Call, spec};
pub use output::{Misuse, Output, folded, shown};
pub use toolbox::Toolbox;

use crate::domain::Capability;
pub use crate::llm::ToolSpec;

#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// It is offered while a source with one of these is usable. With none, it always is.
    fn needs(&self) -> &[Capability] {
        &[]
    }

    /// Runs once for each question, before the first model request or the built-in answer.
    async fn after_sweep(&self, _call: &Call<'_>) {}

    /// A source that fails gives failed evidence; the error is for the caller's own mistakes.
    async fn run(&self, call: &Call<'_>) -> Result<Output, Misuse>;
}
