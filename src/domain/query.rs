//! What can be asked of a source. A request is data, so it can be shown, stored and run again.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Capability, Redact, Redactor, Scope, Window};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Query {
    /// A range query. With no step, the source picks one that suits the window and its data.
    Metrics {
        promql: String,
        step_seconds: Option<u32>,
    },
    /// One value for each series, at the window's end.
    MetricsNow {
        promql: String,
    },
    /// Metric names with their type and help. An empty filter lists them all.
    Catalog {
        filter: String,
    },
    Rules,
    Targets,
    Logs {
        spl: String,
    },
    /// Every log pattern of the window, with counts over time.
    LogPatterns {
        service: Option<String>,
    },
    Alerts,
    Traces {
        service: Option<String>,
    },
    Changes,
    Runbooks {
        text: String,
        alert: Option<String>,
        url: Option<String>,
    },
    /// A tool of an MCP server; `arguments` is a JSON object.
    External {
        tool: String,
        arguments: String,
    },
    /// Past incidents. It is answered from memory, not by a source.
    Recall {
        text: String,
    },
}

impl Query {
    pub fn capability(&self) -> Option<Capability> {
        Some(match self {
            Self::Metrics { .. }
            | Self::MetricsNow { .. }
            | Self::Catalog { .. }
            | Self::Rules
            | Self::Targets => Capability::Metrics,
            Self::Logs { .. } | Self::LogPatterns { .. } => Capability::Logs,
            Self::Alerts => Capability::Alerts,
            Self::Traces { .. } => Capability::Traces,
            Self::Changes => Capability::Changes,
            Self::Runbooks { .. } => Capability::Runbooks,
            Self::External { .. } => Capability::External,
            Self::Recall { .. } => return None,
        })
    }

    /// Runbooks and past incidents say nothing about this incident.
    pub fn is_telemetry(&self) -> bool {
        !matches!(self, Self::Runbooks { .. } | Self::Recall { .. })
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let of = |what: &str, service: &Option<String>| match service {
            Some(service) => format!("{what} of {service}"),
            None => what.to_owned(),
        };
        f.pad(&match self {
            Self::Metrics { promql, .. } | Self::MetricsNow { promql } => promql.clone(),
            Self::Catalog { filter } if filter.is_empty() => "metric names".to_owned(),
            Self::Catalog { filter } => format!("metric names like {filter}"),
            Self::Rules => "alerting rules".to_owned(),
            Self::Targets => "scrape targets".to_owned(),
            Self::Logs { spl } => spl.clone(),
            Self::LogPatterns { service } => of("log patterns", service),
            Self::Alerts => "alerts".to_owned(),
            Self::Traces { service } => of("traces", service),
            Self::Changes => "changes".to_owned(),
            Self::Runbooks { text, alert, .. } => {
                format!("runbooks for {}", alert.as_ref().unwrap_or(text))
            }
            Self::External { tool, arguments } => format!("{tool} {arguments}"),
            Self::Recall { text } => format!("past incidents like {text}"),
        })
    }
}

impl Redact for Query {
    fn redact(&mut self, with: &dyn Redactor) {
        match self {
            Self::Metrics { promql: text, .. }
            | Self::MetricsNow { promql: text }
            | Self::Catalog { filter: text }
            | Self::Logs { spl: text }
            | Self::External { arguments: text, .. }
            | Self::Recall { text } => text.redact(with),
            Self::LogPatterns { service } | Self::Traces { service } => service.redact(with),
            Self::Runbooks { text, alert, url } => {
                text.redact(with);
                alert.redact(with);
                url.redact(with);
            }
            Self::Rules | Self::Targets | Self::Alerts | Self::Changes => {}
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub query: Query,
    pub window: Window,
    /// The source applies it: no caller has to write it into the query.
    pub scope: Scope,
}

crate::redact_fields!(Request: query);
