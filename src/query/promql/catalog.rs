//! Finding metrics by a few words.

use std::{cmp::Reverse, collections::HashSet};

use crate::domain::MetricInfo;

/// Words that people use for what metric names spell otherwise.
const SYNONYMS: [&[&str]; 5] = [
    &["latency", "duration"],
    &["error", "fail"],
    &["disk", "filesystem", "volume"],
    &["memory", "heap"],
    &["connection", "pool"],
];

/// Returns selectors for the series of the service `name`, or none if `name` is not one word.
pub fn build_owner_selectors(name: &str) -> Vec<String> {
    let name = name.trim();
    if name.is_empty() || name.contains(char::is_whitespace) {
        return Vec::new();
    }
    let escaped = super::format_one_of([name]);
    let patterns: [(&[&str], _); 3] = [
        (
            &["service", "service_name", "app", "deployment", "consumergroup", "node"],
            escaped.clone(),
        ),
        (&["job", "exported_job"], format!("(.+/)?{escaped}")),
        (&["pod"], format!("{escaped}-.+")),
    ];
    let selectors = patterns.iter().flat_map(|(labels, pattern)| {
        labels.iter().map(move |label| format!("{{{label}=~{}}}", super::quote(pattern)))
    });
    selectors.collect()
}

/// Returns the metrics whose name, help or labels hold a word of `filter`, best first, then those
/// in `owned_names`, which belong to a service of that name. A filter with no words keeps them all,
/// by name.
pub fn filter_catalog(
    mut catalog: Vec<MetricInfo>,
    filter: &str,
    owned_names: &[String],
) -> Vec<MetricInfo> {
    catalog.sort_by(|a, b| a.name.cmp(&b.name));
    let filter = filter.trim().to_lowercase();
    let words: Vec<_> = filter
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(|word| word.strip_suffix('s').filter(|stem| stem.len() > 3).unwrap_or(word))
        .take(32)
        .collect();
    if words.is_empty() {
        return catalog;
    }
    let owned_names: HashSet<_> = owned_names.iter().collect();
    let mut scored: Vec<_> =
        catalog.into_iter().map(|metric| (score(&metric, &filter, &words), metric)).collect();
    scored.sort_by_key(|(score, _)| Reverse(*score));
    let best = scored.first().map_or(0, |(score, _)| *score);
    scored.retain(|(score, metric)| {
        *score > 0 && score * 2 >= best || owned_names.contains(&metric.name)
    });
    scored.into_iter().map(|(_, metric)| metric).collect()
}

fn score(metric: &MetricInfo, filter: &str, words: &[&str]) -> usize {
    let name = metric.name.to_lowercase();
    let about = format!("{} {}", metric.help, metric.labels.join(" ")).to_lowercase();
    let of_word = |word: &&str| {
        let mut synonyms = SYNONYMS.iter().filter(|set| set.contains(word)).copied().flatten();
        match () {
            () if name.contains(word) => 4,
            () if synonyms.any(|synonym| name.contains(synonym)) => 3,
            () if about.contains(word) => 2,
            () => 0,
        }
    };
    words.iter().map(of_word).sum::<usize>() + usize::from(name == filter)
}
