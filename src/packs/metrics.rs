//! The metric tables of a pack: `[[metric_family]]`, `[[metric]]` and `[[outcome]]`.

use serde::Deserialize;

use super::get_packs;
use crate::domain::FaultType;

/// What a metric measures, which also fixes the direction in which a change is bad.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// 1 while something works: `up`, readiness, available replicas.
    Up,
    Errors,
    Success,
    Latency,
    Restarts,
    Cpu,
    Memory,
    /// Anything else that is bad when it rises: queues, pools, sockets, throttling, disk work.
    Pressure,
    /// Anything that is bad when it falls: free space, idle connections, a cache's hit ratio.
    Headroom,
    Traffic,
    #[default]
    Other,
}

/// The order in which the sweep spends its query budget.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    /// Availability, errors and latency.
    Golden,
    #[default]
    Saturation,
    /// Queried if the whole catalog fits the budget, or if screening shows a change.
    Background,
}

/// A metric name with at most one `*`, which matches any text.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct NamePattern {
    prefix: String,
    suffix: Option<String>,
}

impl TryFrom<String> for NamePattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        let is_name_char = |c: char| c.is_ascii_alphanumeric() || "_:*".contains(c);
        if pattern.is_empty() || !pattern.chars().all(is_name_char) {
            return Err(format!(
                "invalid name pattern {pattern:?}: use letters, digits, `_` (also for a dot), `:` and one `*`"
            ));
        }
        match pattern.split_once('*') {
            None => Ok(Self { prefix: pattern, suffix: None }),
            Some((_, suffix)) if suffix.contains('*') => {
                Err(format!("invalid name pattern {pattern:?}: it has more than one `*`"))
            }
            Some((prefix, suffix)) => {
                Ok(Self { prefix: prefix.into(), suffix: Some(suffix.into()) })
            }
        }
    }
}

impl NamePattern {
    pub fn matches(&self, name: &str) -> bool {
        match &self.suffix {
            None => name == self.prefix,
            Some(suffix) => {
                name.strip_prefix(&self.prefix).is_some_and(|rest| rest.ends_with(suffix))
            }
        }
    }
}

fn matches_any(patterns: &[NamePattern], name: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(name))
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OwnerKind {
    #[default]
    Workload,
    /// The scraped process itself. An exporter's own series have no owner.
    Process,
    Database,
    Node,
    /// The Kubernetes object or container in the labels, never the scrape target.
    Object,
    /// The address in `instance`, as the target of a blackbox probe.
    Probe,
    /// The address in `instance`, as a possible cause.
    Endpoint,
}

/// Which labels identify the thing that a series measures.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ownership {
    pub kind: OwnerKind,
    /// Labels that name the owner. They take precedence over the standard ones.
    pub labels: Vec<String>,
    pub namespace_labels: Vec<String>,
    /// Labels that hold the address of the server that an exporter reads.
    pub address_labels: Vec<String>,
    /// The owner's name when the labels name only its exporter.
    pub default_name: Option<String>,
    /// Labels that name the callee. They replace the standard ones.
    pub peer_labels: Option<Vec<String>>,
    pub peer_namespace_labels: Vec<String>,
}

/// What to do with a metric of a family that no `[[metric]]` lists.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UnlistedPolicy {
    /// Infer its meaning from the words of its name.
    #[default]
    Infer,
    /// The same, at background priority.
    Background,
    /// Never query it, unless the question, an alert rule or a lesson names it.
    Ignore,
}

/// The metrics of one exporter or library.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MetricFamily {
    pub names: Vec<NamePattern>,
    #[serde(default)]
    pub owner: Ownership,
    #[serde(default)]
    pub unlisted: UnlistedPolicy,
    /// Substrings of the job, service or pod name of its exporter, with `-` for `_`.
    #[serde(default)]
    pub exporters: Vec<String>,
    /// A metric that only its exporter exposes. It identifies an exporter under any job name.
    pub marker: Option<String>,
    /// Whether every namespace depends on it, so that a namespace scope keeps it.
    #[serde(default)]
    pub shared: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FormulaKind {
    #[default]
    Level,
    Rate,
    Increase,
    /// The mean of a histogram or summary.
    Mean,
    /// A request counter: its error ratio and rate.
    Requests,
    /// A histogram or summary of request durations: its error ratio, latency and rate.
    Durations,
    Usage,
    Taken,
    Part,
    Busy,
    Valid,
    Restarted,
    Graph,
    Placement,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aggregation {
    Max,
    Min,
    Sum,
    Avg,
}

/// One query, for each listed metric that a source has.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MetricRule {
    /// A histogram or summary is listed without `_bucket`, `_sum` and `_count`.
    pub names: Vec<NamePattern>,
    pub description: String,
    #[serde(default)]
    pub formula: FormulaKind,
    #[serde(default)]
    pub measure: Measure,
    #[serde(default)]
    pub priority: Priority,
    pub fault_type: Option<FaultType>,
    pub min_effect: Option<f64>,
    pub threshold: Option<f64>,
    /// PromQL label matchers, without braces.
    pub filter: Option<String>,
    /// Selectors of the denominator of `usage`, `taken` and `part`. The first that exists is used.
    #[serde(default)]
    pub of: Vec<String>,
    /// Labels that match a series with its denominator. The default is those that both have.
    #[serde(default)]
    pub join: Vec<String>,
    /// Labels to keep in the result besides the owner's.
    #[serde(default)]
    pub by: Vec<String>,
    /// Labels to sum over within one replica, before replicas are aggregated.
    #[serde(default)]
    pub sum_over: Vec<String>,
    /// The aggregation across replicas. The default keeps the worst.
    pub aggregate: Option<Aggregation>,
    /// Replaces the family's.
    pub owner: Option<Ownership>,
}

/// Labels that hold a request's result. The values are anchored RE2 expressions.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OutcomeRule {
    pub labels: Vec<String>,
    /// The metrics that it applies to. Empty means all.
    #[serde(default)]
    pub names: Vec<NamePattern>,
    /// Values that mean a failure of the callee. If unset, every value that is neither `succeeded`
    /// nor `refused` does.
    pub failed: Option<String>,
    /// Values that mean an invalid request.
    pub refused: Option<String>,
    /// Values that mean success. If `failed` is also set, any other value is an unknown outcome.
    pub succeeded: Option<String>,
    /// Whether to use it only for a metric that has no other outcome label.
    #[serde(default)]
    pub fallback: bool,
}

pub fn list_metric_families() -> impl Iterator<Item = &'static MetricFamily> {
    get_packs().iter().flat_map(|pack| &pack.metric_family)
}

/// Returns the family whose pattern matches `name` with the longest prefix. User packs win ties.
pub fn find_metric_family(name: &str) -> Option<&'static MetricFamily> {
    let matches = list_metric_families().flat_map(|family| {
        let patterns = family.names.iter().filter(|pattern| pattern.matches(name));
        patterns.map(move |pattern| (pattern.prefix.len(), family))
    });
    matches.min_by_key(|(length, _)| std::cmp::Reverse(*length)).map(|(_, family)| family)
}

/// Returns the rules for `name` from the first pack that has any.
pub fn find_metric_rules(name: &str) -> Vec<&'static MetricRule> {
    let rules_by_pack = get_packs().iter().map(|pack| {
        pack.metric.iter().filter(|rule| matches_any(&rule.names, name)).collect::<Vec<_>>()
    });
    rules_by_pack.into_iter().find(|rules| !rules.is_empty()).unwrap_or_default()
}

/// Returns the rule for `label` on `metric`. One that names the metric precedes a general one.
pub fn find_outcome_rule(metric: &str, label: &str) -> Option<&'static OutcomeRule> {
    let rules = get_packs().iter().flat_map(|pack| &pack.outcome);
    rules
        .filter(|rule| rule.labels.iter().any(|known| known == label))
        .filter(|rule| rule.names.is_empty() || matches_any(&rule.names, metric))
        .min_by_key(|rule| rule.names.is_empty())
}

/// Whether `promql` holds the `failed` pattern of an outcome rule, as a planned error ratio does.
pub fn has_failure_pattern(promql: &str) -> bool {
    let rules = get_packs().iter().flat_map(|pack| &pack.outcome);
    rules
        .filter_map(|rule| rule.failed.as_ref())
        .any(|failed| promql.contains(&format!("=~{failed:?}")))
}
