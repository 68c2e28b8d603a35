//! Why a query found nothing, and what to try instead.

use std::collections::BTreeSet;

use promql_parser::label::{METRIC_NAME, Matcher};

use super::syntax::{name_of, selectors};
use crate::domain::{Labels, Scope};

const MAX_HINTS: usize = 3;
const MAX_SUGGESTIONS: usize = 5;

/// Notes for an empty result. `promql` is the query before [`super::scoped`], `names` every metric
/// name of the source, and `series` the label sets (with `__name__`, in any scope) of the metrics
/// that [`super::metric_names`] gives.
pub fn empty_hints(
    promql: &str,
    scope: &Scope,
    names: &[impl AsRef<str>],
    series: &[Labels],
) -> Vec<String> {
    let mut hints = Vec::new();
    for selector in &selectors(promql) {
        let Some(name) = name_of(selector) else { continue };
        let named = |labels: &&Labels| labels.get(METRIC_NAME).is_some_and(|it| it == name);
        let own: Vec<_> = series.iter().filter(named).collect();
        let hint = if own.is_empty() {
            Some(missing_metric(name, names))
        } else {
            unmatched(name, &selector.matchers.matchers, scope, own)
        };
        hints.extend(hint.filter(|hint| !hints.contains(hint)));
    }
    hints.truncate(MAX_HINTS);
    hints
}

fn missing_metric(name: &str, names: &[impl AsRef<str>]) -> String {
    if names.iter().any(|known| known.as_ref() == name) {
        return format!("`{name}` exists, but no series of it was found in this window");
    }
    match nearest(name, names.iter().map(AsRef::as_ref), 0.3).as_str() {
        "" => format!("no metric is named `{name}`, or anything like it"),
        near => format!("no metric is named `{name}`; near names: {near}"),
    }
}

/// Applies the matchers one by one, and explains the first that leaves nothing.
fn unmatched(
    name: &str,
    matchers: &[Matcher],
    scope: &Scope,
    mut series: Vec<&Labels>,
) -> Option<String> {
    let mut passed = Vec::new();
    for matcher in matchers.iter().filter(|matcher| matcher.name != METRIC_NAME) {
        passed.push(matcher.to_string());
        let values: BTreeSet<_> =
            series.iter().filter_map(|labels| labels.get(&matcher.name)).collect();
        let (kept, dropped): (Vec<_>, Vec<_>) = series.iter().partition(|labels: &&&Labels| {
            matcher.is_match(labels.get(&matcher.name).map_or("", String::as_str))
        });
        if kept.is_empty() {
            let advice = if values.is_empty() {
                other_labels(matcher, &dropped)
            } else {
                let near = nearest(&matcher.value, values.into_iter().map(String::as_str), 0.0);
                format!("near values of `{}`: {near}", matcher.name)
            };
            return Some(format!("found no `{name}` with {}; {advice}", passed.join(", ")));
        }
        series = kept;
    }
    let outside = !series.iter().any(|labels| scope.admits(labels));
    outside.then(|| format!("the matching series of `{name}` are outside the scope {scope}"))
}

fn other_labels(matcher: &Matcher, series: &[&Labels]) -> String {
    let pairs = || series.iter().copied().flatten().filter(|(label, _)| *label != METRIC_NAME);
    let holds = |value: &str| !matcher.value.is_empty() && value.contains(&matcher.value);
    if let Some((label, value)) = pairs().find(|(_, value)| holds(value)) {
        return format!("it has no label `{}`; try {label}={}", matcher.name, super::quote(value));
    }
    let labels: BTreeSet<_> = pairs().map(|(label, _)| label.as_str()).collect();
    format!("its labels are: {}", Vec::from_iter(labels).join(", "))
}

fn nearest<'a>(wanted: &str, known: impl Iterator<Item = &'a str>, least: f64) -> String {
    let wanted = wanted.to_lowercase();
    let likeness = |known: &str| {
        let known = known.to_lowercase();
        strsim::sorensen_dice(&wanted, &known) + if known.contains(&wanted) { 0.5 } else { 0.0 }
    };
    let mut scored: Vec<_> =
        known.map(|it| (likeness(it), it)).filter(|(score, _)| *score >= least).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    let best: Vec<_> = scored.iter().take(MAX_SUGGESTIONS).map(|(_, it)| *it).collect();
    best.join(", ")
}
