//! Each typed fact as one sentence of Markdown.

use crate::{
    analysis::{
        change_point::ChangePoint,
        input::AnalysisInput,
        naming::resolve_entity,
        plan::{FACET_LABELS, Formula, MetricQuerySpec, is_grpc},
        signal::{AlertStatus, Fact, FactContent, SpanMetric, SpanScope, Statistic},
        units::{Quantity, Unit},
        wording::{code, moment, template},
    },
    domain::{Data, Labels, LogPattern, Timestamp, TraceSummary},
};

/// A fact about one entity, split so that it can also stand beside the entity's name.
pub struct Sentence {
    /// Empty where `predicate` is a whole clause.
    pub subject: String,
    pub predicate: String,
}

impl Sentence {
    fn new(subject: &str, predicate: String) -> Self {
        Self { subject: code(subject), predicate }
    }

    fn from_clause(clause: String) -> Self {
        Self { subject: String::new(), predicate: clause }
    }

    pub fn format(&self) -> String {
        format!("{}.", format!("{} {}", self.subject, self.predicate).trim_start())
    }
}

pub struct SentenceWriter<'a> {
    pub input: &'a AnalysisInput,
}

impl SentenceWriter<'_> {
    pub fn format_time(&self, time: Timestamp) -> String {
        moment(time, self.input.inquiry.window)
    }

    /// Returns `None` if the fact does not match the data of its observation.
    pub fn describe(&self, fact: &Fact) -> Option<Sentence> {
        let item = fact.items.first().copied();
        match &self.input.seen(fact.observation).observation.data {
            Data::Metrics(_) => self.describe_metric(fact),
            Data::Patterns(logs) => {
                let patterns: Option<Vec<_>> =
                    fact.items.iter().map(|index| logs.patterns.get(*index)).collect();
                self.describe_logs(&fact.content, &patterns?)
            }
            Data::Traces(summary) => {
                self.describe_spans(&fact.content, summary).map(Sentence::from_clause)
            }
            Data::Alerts(alerts) => {
                let (alert, FactContent::Alert { status }) = (alerts.get(item?)?, &fact.content)
                else {
                    return None;
                };
                let owner =
                    resolve_entity(&alert.labels).map(|owner| format!(" on {}", code(&owner.name)));
                let firing = format!("has been firing since {}", self.format_time(alert.starts_at));
                let state = match status {
                    AlertStatus::Firing => firing,
                    AlertStatus::LongStanding => format!("{firing}, long before this"),
                    AlertStatus::Silenced => "is silenced".to_owned(),
                    AlertStatus::Inhibited => "is inhibited".to_owned(),
                    AlertStatus::Flapping => "is flapping".to_owned(),
                };
                Some(Sentence::from_clause(format!(
                    "Alert {}{} {state}",
                    code(&alert.name),
                    owner.unwrap_or_default()
                )))
            }
            Data::Changes(changes) => {
                let change = changes.get(item?)?;
                let event = format!(
                    "{} at {}: {}",
                    change.kind,
                    self.format_time(change.at),
                    code(&change.summary)
                );
                Some(match &change.service {
                    Some(service) => Sentence::new(service, format!("had {event}")),
                    None => Sentence::from_clause(format!("There was {event}")),
                })
            }
            Data::Targets(targets) => {
                let target = targets.get(item?)?;
                let error = (!target.last_error.is_empty())
                    .then(|| format!(": {}", code(&target.last_error)));
                let owner = code(&resolve_entity(&target.labels)?.name);
                Some(Sentence::from_clause(format!(
                    "A scrape target of {owner} is down{}",
                    error.unwrap_or_default()
                )))
            }
            _ => None,
        }
    }

    /// Returns "from 5 ms to 2 s at 03:14:07 UTC".
    fn format_change(&self, change: &ChangePoint, unit: Unit) -> String {
        let until =
            change.end.map(|end| format!(", until {}", self.format_time(end))).unwrap_or_default();
        if let Some((foot, peak)) = change.slope {
            let [(low, start), (high, stop)] =
                [foot, peak].map(|point| (unit.spell(point.value), self.format_time(point.at)));
            return format!("from {low} to {high} between {start} and {stop}{until}");
        }
        let (before, after) = (unit.spell(change.before), unit.spell(change.after));
        format!("from {before} to {after} at {}{until}", self.format_time(change.onset))
    }

    fn describe_metric(&self, fact: &Fact) -> Option<Sentence> {
        let (spec, data, analysis) = self.input.seen(fact.observation).get_metrics()?;
        let (labels, unit) = (&data.series.get(*fact.items.first()?)?.labels, analysis.unit);
        let behaviour = match &fact.content {
            FactContent::MetricChange { change, has_appeared: true, .. } => {
                format!(
                    "appeared at {} and reached {}",
                    self.format_time(change.onset),
                    unit.spell(change.after)
                )
            }
            FactContent::MetricChange { change, is_rising, .. } => {
                format!(
                    "{} {}",
                    if *is_rising { "rose" } else { "fell" },
                    self.format_change(change, unit)
                )
            }
            FactContent::MetricLevel { statistic, value } => {
                let verb = match statistic {
                    Statistic::Constant => "stayed near",
                    Statistic::Median => "has a median of",
                    Statistic::Mean => "averaged",
                    Statistic::Last => "is at",
                };
                format!("{verb} {}", unit.spell(*value))
            }
            FactContent::MetricVanished { last } => {
                format!("was last reported at {}", self.format_time(*last))
            }
            FactContent::MetricSeasonal { days_ago, value, is_rising } => format!(
                "was also {} at this time {}, so its {} is routine",
                unit.spell(*value),
                if *days_ago == 1 { "yesterday" } else { "last week" },
                if *is_rising { "rise" } else { "fall" }
            ),
            _ => return None,
        };
        let predicate = format!("{} {behaviour}", describe_quantity(spec, labels));
        let owner = spec.resolve_owner(labels)?;
        Some(match owner.peer {
            Some(peer) => Sentence::from_clause(format!(
                "For calls from {} to {}, {predicate}",
                code(&owner.entity.name),
                code(&peer.name)
            )),
            None => Sentence::new(&owner.entity.name, predicate),
        })
    }

    fn describe_logs(&self, content: &FactContent, patterns: &[&LogPattern]) -> Option<Sentence> {
        let pattern = patterns.first()?;
        let (quoted, reference) = (quote_pattern(pattern), patterns.get(1));
        let predicate = match content {
            FactContent::LogBurst { onset, count, earlier_count: 0.0 } => {
                let times = if *count == 1.0 {
                    "only once".to_owned()
                } else {
                    format!("{count} times in all")
                };
                format!("first logged {quoted} at {}, and {times}", self.format_time(*onset))
            }
            FactContent::LogBurst { onset, count, earlier_count } => {
                format!(
                    "logged {quoted} {count} times after {}, against {earlier_count} before",
                    self.format_time(*onset)
                )
            }
            FactContent::LogEvent { time } => {
                format!("logged {quoted} at {}", self.format_time(*time))
            }
            FactContent::LogChronic { first } => {
                format!("was already logging {quoted} at {}", self.format_time(*first))
            }
            FactContent::LogDuration { change } => format!(
                "logged durations for {} that rose {}",
                pattern.route.as_deref().map_or(quoted, code),
                self.format_change(change, Quantity::Seconds.into())
            ),
            FactContent::LogPatternEnded { last } => {
                let others = reference
                    .map(|other| format!(", though it still logs {}", quote_pattern(other)));
                format!(
                    "last logged {quoted} at {}{}",
                    self.format_time(*last),
                    others.unwrap_or_default()
                )
            }
            FactContent::LogStepSkipped => format!(
                "logged {} {} times in all, and {quoted}, which used to keep pace with it, {} times",
                quote_pattern(reference?),
                reference?.count,
                pattern.count
            ),
            FactContent::LogSilence { last } => {
                format!("last logged at {}", self.format_time(*last))
            }
            _ => return None,
        };
        Some(Sentence::new(&pattern.service, predicate))
    }

    fn describe_spans(&self, content: &FactContent, summary: &TraceSummary) -> Option<String> {
        let name = |scope: &SpanScope| match *scope {
            SpanScope::Operation(index) => (summary.operations.get(index))
                .map(|operation| format!("{} {}", code(&operation.service), code(&operation.name))),
            SpanScope::Call(index) => (summary.calls.get(index))
                .map(|call| format!("calls from {} to {}", code(&call.caller), code(&call.callee))),
        };
        let subject = |scope: &SpanScope| match scope {
            SpanScope::Operation(_) => name(scope),
            SpanScope::Call(_) => Some(format!("The {}", name(scope)?)),
        };
        let seconds = Unit::from(Quantity::Seconds);
        Some(match content {
            FactContent::SpanTime { scope, metric, change } => {
                let metric = match metric {
                    SpanMetric::Duration => "duration",
                    SpanMetric::SelfTime => "own time",
                    SpanMetric::NetworkGap => "network gap",
                };
                format!(
                    "In traces, the {metric} of {} rose {}",
                    name(scope)?,
                    self.format_change(change, seconds)
                )
            }
            FactContent::SpanMedian { scope, seconds: median } => {
                format!(
                    "In traces, the median duration of {} is {}",
                    name(scope)?,
                    seconds.spell(*median)
                )
            }
            FactContent::SpanFailures { scope, rise } => format!(
                "{} failed in {} of {} traced requests from {}, against {} of {} before",
                subject(scope)?,
                rise.during.hits,
                rise.during.trials,
                self.format_time(rise.onset),
                rise.baseline.hits,
                rise.baseline.trials
            ),
            FactContent::SpanFailureTotal { scope, failed, total } => {
                format!("{} failed in {failed} of {total} traced requests", subject(scope)?)
            }
            FactContent::SpanStepSkipped {
                scope: scope @ SpanScope::Operation(index),
                step,
                rise,
            } => format!(
                "{} reached {} in {} of {} traced requests from {}, against {} of {} before",
                name(scope)?,
                code(&summary.operations.get(*index)?.steps.get(*step)?.name),
                rise.during.count_misses(),
                rise.during.trials,
                self.format_time(rise.onset),
                rise.baseline.count_misses(),
                rise.baseline.trials
            ),
            FactContent::SpansEnded { service, before } => {
                format!(
                    "In traces, the spans of {} end before {}",
                    code(service),
                    self.format_time(*before)
                )
            }
            _ => return None,
        })
    }
}

fn quote_pattern(pattern: &LogPattern) -> String {
    template(&pattern.format_template())
}

/// Returns "mean `http_request_duration_seconds` (`route=/cart`)".
fn describe_quantity(spec: &MetricQuerySpec, labels: &Labels) -> String {
    let metric = code(&spec.metric);
    let quantity = match &spec.formula {
        Formula::Mean | Formula::NativeMean => format!("mean {metric}"),
        Formula::Tail => format!("p95 of {metric}"),
        Formula::FailedShare { .. } => format!("error share of {metric}"),
        Formula::RefusedShare { status } if is_grpc(&spec.metric, status) => {
            format!("share of client-side codes of {metric}")
        }
        Formula::RefusedShare { .. } => format!("4xx share of {metric}"),
        Formula::Usage { .. } => format!("{metric} against its limit"),
        Formula::Taken { .. } | Formula::Busy => format!("share in use by {metric}"),
        Formula::Rate => format!("rate of {metric}"),
        Formula::Part { .. } | Formula::UnknownShare { .. } => format!("share of {metric}"),
        Formula::Valid => format!("validity by {metric}"),
        Formula::Increase => format!("recent count of {metric}"),
        Formula::Restarted => format!("recent restarts by {metric}"),
        _ => metric,
    };
    let split_label = match &spec.formula {
        Formula::UnknownShare { label } => Some(label),
        _ => spec.detail.as_ref(),
    };
    let facets = labels
        .iter()
        .filter(|(name, _)| FACET_LABELS.contains(&name.as_str()) || split_label == Some(name));
    let facets: Vec<_> = facets.map(|(name, value)| code(&format!("{name}={value}"))).collect();
    if facets.is_empty() { quantity } else { format!("{quantity} ({})", facets.join(", ")) }
}
