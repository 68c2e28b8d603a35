//! `search_logs`: a search in SPL.

use async_trait::async_trait;

use super::{Argument, Call, Misuse, Output, Tool, ToolSpec, spec};
use crate::domain::{Capability, Lesson, Query};

pub struct SearchLogs;

#[async_trait]
impl Tool for SearchLogs {
    fn spec(&self) -> ToolSpec {
        spec(
            "search_logs",
            "Search logs in SPL: words, \"phrases\", service=NAME, level>=warn, AND OR NOT, then \
             | stats count by FIELD, where, rex, top, timechart, head.",
            &[Argument::required("query", ""), Argument::SINCE, Argument::UNTIL],
        )
    }

    fn needs(&self) -> &[Capability] {
        &[Capability::Logs]
    }

    async fn run(&self, call: &Call<'_>) -> Result<Output, Misuse> {
        let mut spl = call.required("query")?.to_owned();
        for lesson in &call.profile.lessons {
            if let Lesson::DefaultLogFilter { spl: filter } = lesson {
                spl = format!("({filter}) {}", spl.trim_prefix("search "));
            }
        }
        Ok(call.gather(Query::Logs { spl }).await?.into())
    }
}
