//! `recall_incidents`: past incidents, by text and by their likeness to this one.

use async_trait::async_trait;

use crate::{
    domain::{Data, Failure, PastIncident, Query, Request},
    memory::{Cue, Memory, RECALLED},
    sources::Collector,
    tools::{Argument, Call, Misuse, Output, Tool, ToolSpec, spec},
};

pub struct RecallIncidents(pub Memory);

#[async_trait]
impl Tool for RecallIncidents {
    fn spec(&self) -> ToolSpec {
        spec(
            "recall_incidents",
            "Search past incidents. History, not proof.",
            &[Argument::required("query", "")],
        )
    }

    async fn run(&self, call: &Call<'_>) -> Result<Output, Misuse> {
        let text = call.required("query")?.to_owned();
        let request = call.request(Query::Recall { text: text.clone() })?;
        let found = self
            .recall(call.collector, move |memory, cue| memory.search(&text, cue, RECALLED))
            .await;
        Ok(record(call.collector, request, found))
    }

    async fn after_sweep(&self, call: &Call<'_>) {
        let collector = call.collector;
        let found = self.recall(collector, |memory, cue| memory.similar(cue)).await;
        let inquiry = collector.journal().read(|state| state.inquiry().cloned());
        if let Some(inquiry) = inquiry.filter(|_| !found.as_ref().is_ok_and(Vec::is_empty)) {
            let query = Query::Recall { text: "this one".to_owned() };
            record(
                collector,
                Request { query, window: inquiry.window, scope: inquiry.scope },
                found,
            );
        }
    }
}

impl RecallIncidents {
    async fn recall(
        &self,
        collector: &Collector,
        look: impl FnOnce(&Memory, &Cue) -> anyhow::Result<Vec<PastIncident>> + Send + 'static,
    ) -> anyhow::Result<Vec<PastIncident>> {
        let (memory, cue) = (self.0.clone(), collector.journal().read(Cue::of));
        tokio::task::spawn_blocking(move || look(&memory, &cue)).await?
    }
}

fn record(
    collector: &Collector,
    request: Request,
    found: anyhow::Result<Vec<PastIncident>>,
) -> Output {
    let reading = found
        .map(|found| Data::Recalled(found).into())
        .map_err(|error| Failure::unavailable(format!("{error:#}")));
    vec![collector.record(collector.describe(&"memory".into(), request, reading))].into()
}
