//! The tools on offer at this moment, and the way to call one.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{
    Call, Misuse, Output, Tool, ToolSpec, external, find_metrics::FindMetrics,
    find_runbook::FindRunbook, list_alerts::ListAlerts, list_changes::ListChanges, names,
    open_evidence::OpenEvidence, query_metrics::QueryMetrics, search_logs::SearchLogs,
    search_traces::SearchTraces, service_status::ServiceStatus,
};
use crate::{
    domain::{Activity, ActivityResult, Lesson, Profile, Scope, SourceName, Window, clip},
    sources::Collector,
};

const MAX_ARGUMENT_BYTES: usize = 32 << 10;

#[derive(Clone)]
pub struct Toolbox {
    collector: Collector,
    profile: Arc<Profile>,
    tools: Vec<Arc<dyn Tool>>,
}

/// A tool with the sources behind it, up or down.
pub(super) struct Entry {
    pub tool: Arc<dyn Tool>,
    pub spec: ToolSpec,
    pub sources: Vec<SourceName>,
}

impl Toolbox {
    pub fn new(collector: Collector, profile: Arc<Profile>, extra: &[Arc<dyn Tool>]) -> Self {
        let own: [Arc<dyn Tool>; _] = [
            Arc::new(QueryMetrics),
            Arc::new(FindMetrics),
            Arc::new(SearchLogs),
            Arc::new(ListAlerts),
            Arc::new(ServiceStatus),
            Arc::new(FindRunbook),
            Arc::new(SearchTraces),
            Arc::new(ListChanges),
            Arc::new(OpenEvidence),
        ];
        Self { collector, profile, tools: [&own, extra].concat() }
    }

    /// By the health of this instant: a dead source's tool is absent.
    pub fn offered(&self) -> Vec<ToolSpec> {
        let offer = |mut entry: Entry| {
            let usable = self.usable(&entry);
            if entry.tool.needs().len() == 1 && usable.len() > 1 {
                entry.spec.schema["properties"]["source"] =
                    json!({"type": "string", "enum": usable});
            }
            (entry.sources.is_empty() || !usable.is_empty()).then_some(entry.spec)
        };
        self.entries().into_iter().filter_map(offer).collect()
    }

    /// Runs one call and puts it on the timeline. `arguments` is the JSON text as it was sent.
    pub async fn call(
        &self,
        name: &str,
        arguments: &str,
        window: Window,
        scope: &Scope,
    ) -> Result<Output, Misuse> {
        let journal = self.collector.journal();
        let masked = |text: &str| journal.masker().mask(text);
        let activity = journal.begin(Activity::Tool {
            name: clip(name, 100).into_owned(),
            arguments: clip(&masked(arguments), MAX_ARGUMENT_BYTES).into_owned(),
        });
        let run = async {
            let entry = self.find(name)?;
            let arguments = self.parse(&entry.spec.name, arguments)?;
            let (collector, profile) = (&self.collector, &*self.profile);
            entry.tool.run(&Call { collector, profile, arguments, window, scope }).await
        };
        let result = match run.await {
            Ok(output) => Ok(Output { text: masked(&output.text), ..output }),
            Err(Misuse(reason)) => Err(Misuse(masked(&reason))),
        };
        activity.end(match &result {
            Ok(output) => ActivityResult { output: Some(output.folded()), ..Default::default() },
            Err(misuse) => ActivityResult::failed(misuse),
        });
        result
    }

    pub async fn after_sweep(&self, window: Window, scope: &Scope) {
        let (collector, profile) = (&self.collector, &*self.profile);
        let call = Call { collector, profile, arguments: Map::new(), window, scope };
        futures::future::join_all(self.tools.iter().map(|tool| tool.after_sweep(&call))).await;
    }

    /// Every tool that this configuration has.
    fn entries(&self) -> Vec<Entry> {
        let entry = |tool: &Arc<dyn Tool>| {
            let needs = tool.needs().iter();
            let mut sources: Vec<_> = needs.flat_map(|one| self.collector.sources(*one)).collect();
            sources.sort();
            sources.dedup();
            (tool.needs().is_empty() || !sources.is_empty()).then(|| Entry {
                tool: Arc::clone(tool),
                spec: tool.spec(),
                sources,
            })
        };
        let mut entries = self.tools.iter().filter_map(entry).collect();
        external::add(&self.collector, &mut entries);
        entries
    }

    fn usable(&self, entry: &Entry) -> Vec<SourceName> {
        let health = self.collector.board().snapshot();
        let is_usable = |source: &&SourceName| {
            let component = crate::domain::Component::Source((*source).clone());
            health.iter().any(|status| status.component == component && status.health.is_usable())
        };
        entry.sources.iter().filter(is_usable).cloned().collect()
    }

    fn find(&self, name: &str) -> Result<Entry, Misuse> {
        let alias = self.profile.lessons.iter().find_map(|lesson| match lesson {
            Lesson::ToolAlias { alias, tool } if alias == name => Some(tool.as_str()),
            _ => None,
        });
        let named = |name: &str| self.entries().into_iter().find(|entry| entry.spec.name == name);
        let Some(entry) = named(name).or_else(|| named(alias?)) else {
            let offered = self.offered();
            return Err(names::unknown("tool", name, offered.iter().map(|spec| &*spec.name)));
        };
        if !entry.sources.is_empty() && self.usable(&entry).is_empty() {
            let sources: Vec<_> = entry.sources.iter().map(SourceName::as_str).collect();
            return Err(Misuse(format!(
                "`{name}` is unavailable while {} is down; use another tool",
                sources.join(", ")
            )));
        }
        Ok(entry)
    }

    /// Broken arguments are never taken for `{}`; only absent ones are.
    fn parse(&self, name: &str, text: &str) -> Result<Map<String, Value>, Misuse> {
        if text.len() > MAX_ARGUMENT_BYTES {
            return Err(Misuse("the arguments are longer than the limit of 32 KiB".to_owned()));
        }
        let mut arguments: Map<_, _> = match text.trim() {
            "" | "null" => Map::new(),
            text => serde_json::from_str(text).map_err(|error| {
                Misuse(format!("the arguments are not a valid JSON object: {error}"))
            })?,
        };
        for lesson in &self.profile.lessons {
            if let Lesson::ArgumentAlias { tool, alias, argument } = lesson
                && tool == name
                && let Some(value) = arguments.remove(alias)
            {
                arguments.entry(argument).or_insert(value);
            }
        }
        Ok(arguments)
    }
}
