//! The tools of MCP sources.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::{Call, Misuse, Output, Tool, ToolSpec, toolbox::Entry};
use crate::{
    domain::{Capability, Query, Request, SourceName, clip},
    sources::Collector,
};

/// The longest name that every provider accepts.
const NAME_CHARS: usize = 64;
const DESCRIPTION_CHARS: usize = 400;

struct External {
    source: SourceName,
    /// As its server knows it.
    name: String,
    spec: ToolSpec,
}

/// A name that is taken gets its source's in front: no server can stand in for another tool.
pub(super) fn add(collector: &Collector, entries: &mut Vec<Entry>) {
    for source in collector.sources(Capability::External) {
        for tool in collector.external_tools(&source) {
            let names = [portable(&tool.name), portable(&format!("{source}_{}", tool.name))];
            let is_free = |name: &String| entries.iter().all(|entry| entry.spec.name != *name);
            let Some(name) = names.into_iter().find(is_free) else { continue };
            let description = collector.journal().masker().mask(&tool.description);
            let description = clip(&description, DESCRIPTION_CHARS).into_owned();
            let spec = ToolSpec { name, description, schema: tool.schema };
            let tool = External { source: source.clone(), name: tool.name, spec: spec.clone() };
            entries.push(Entry { tool: Arc::new(tool), spec, sources: vec![source.clone()] });
        }
    }
}

fn portable(name: &str) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    name.chars().map(allowed).take(NAME_CHARS).collect()
}

#[async_trait]
impl Tool for External {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn run(&self, call: &Call<'_>) -> Result<Output, Misuse> {
        let arguments = Value::from(call.arguments.clone()).to_string();
        let query = Query::External { tool: self.name.clone(), arguments };
        let request = Request { query, window: call.window, scope: call.scope.clone() };
        Ok(vec![call.collector.gather(&self.source, request).await].into())
    }
}
