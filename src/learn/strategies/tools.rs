//! Adjustments to the tools, so that what a model habitually sends does what it meant.

use async_trait::async_trait;
use serde_json::{Map, Value};

use super::{Failure, Strategy};
use crate::{
    domain::{Activity, Data, Lesson, Level, Query},
    learn::grade,
    query::promql::quote,
};

/// The argument that each tool needs. `propose_fix` gets no alias: its name must be meant.
const ARGUMENTS: [(&str, &str); 10] = [
    ("query_metrics", "query"),
    ("find_metrics", "query"),
    ("search_logs", "query"),
    ("find_runbook", "query"),
    ("recall_incidents", "query"),
    ("service_status", "service"),
    ("search_traces", "service"),
    ("open_evidence", "id"),
    ("list_alerts", ""),
    ("list_changes", ""),
];

/// A name for a tool or an argument that the model keeps getting wrong.
pub struct RepairCalls;

#[async_trait]
impl Strategy for RepairCalls {
    fn name(&self) -> &'static str {
        "a tool repair"
    }

    fn adds_up(&self) -> bool {
        true
    }

    async fn propose(&self, failure: &Failure<'_>) -> Vec<Vec<Lesson>> {
        let (mut lessons, mut offered) = (Vec::new(), &[][..]);
        for (activity, result) in grade::activities(failure.run) {
            match activity {
                Activity::Model { tools, .. } if !tools.is_empty() => offered = tools,
                Activity::Tool { name, arguments } if result.error.is_some() => {
                    let new = repairs(name, arguments, offered).filter(|it| !lessons.contains(it));
                    lessons.extend(new.collect::<Vec<_>>());
                }
                _ => {}
            }
        }
        vec![lessons]
    }
}

fn repairs(name: &str, arguments: &str, offered: &[String]) -> impl Iterator<Item = Lesson> {
    let likeness = |tool: &str| {
        let noun = tool.rsplit('_').next().unwrap_or(tool).trim_end_matches('s');
        strsim::normalized_levenshtein(tool, name) + f64::from(u8::from(name.contains(noun)))
    };
    let is_real = offered.iter().any(|tool| tool == name);
    let usable = ARGUMENTS.iter().filter(|(tool, _)| offered.iter().any(|it| it == tool));
    let meant = usable.max_by(|a, b| likeness(a.0).total_cmp(&likeness(b.0)));
    let meant = meant.filter(|(tool, _)| *tool == name || !is_real && likeness(tool) > 0.6);
    let given: Map<String, Value> = serde_json::from_str(arguments).unwrap_or_default();
    let lessons = meant.map(|&(tool, argument)| {
        let stray = given
            .iter()
            .find(|(key, value)| value.is_string() && !["source", "since"].contains(&key.as_str()));
        let stray = stray.filter(|_| !argument.is_empty() && !given.contains_key(argument));
        [
            (tool != name)
                .then(|| Lesson::ToolAlias { alias: name.to_owned(), tool: tool.to_owned() }),
            stray.map(|(alias, _)| Lesson::ArgumentAlias {
                tool: tool.to_owned(),
                alias: alias.clone(),
                argument: argument.to_owned(),
            }),
        ]
    });
    lessons.into_iter().flatten().flatten()
}

/// The model was misled by a line that the blamed service logs all the time.
pub struct FilterLogs;

#[async_trait]
impl Strategy for FilterLogs {
    fn name(&self) -> &'static str {
        "a log filter"
    }

    async fn propose(&self, failure: &Failure<'_>) -> Vec<Vec<Lesson>> {
        let Some((Some(blamed), _)) = failure.misjudged().filter(|_| failure.had_model()) else {
            return Vec::new();
        };
        let searches =
            failure.run.evidence.iter().filter(|it| matches!(it.request.query, Query::Logs { .. }));
        let patterns = searches.flat_map(|it| match &it.data {
            Data::Logs(found) => &found.summary.patterns[..],
            _ => &[],
        });
        let chronic = patterns.filter(|it| {
            let (early, late) = it.buckets.split_at(it.buckets.len() / 2);
            let sum = |half: &[u32]| half.iter().copied().map(u64::from).sum::<u64>();
            it.service == blamed && it.level >= Level::Warn && 2 * sum(early) > sum(late)
        });
        let loudest = chronic.max_by_key(|it| it.count);
        let words = loudest
            .and_then(|it| it.template.split("<*>").map(str::trim).max_by_key(|part| part.len()));
        let filter = |words| format!("NOT (service={} {})", quote(blamed), quote(words));
        let spl = words.filter(|words| words.len() >= 10).map(filter);
        spl.map(|spl| vec![Lesson::DefaultLogFilter { spl }]).into_iter().collect()
    }
}
