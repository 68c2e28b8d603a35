//! Digests of time series: those that changed, stopped or stand apart come first.

use std::collections::BTreeSet;

use crate::{
    analysis::{
        change_point::{ChangePoint, get_median_step},
        stats::{best, median},
        trim::CITED,
        units::Unit,
    },
    domain::{
        Labels, MetricData, MetricInfo, MetricKind, Point, Query, Request, Series, Timestamp, clip,
        clock, shared_labels,
    },
    query::promql::METRIC_NAME,
};

/// More than ever fit in a digest.
const MAX_LINES: usize = 40;
const LEAST_PEERS: usize = 5;
/// How many robust deviations from its peers make a series an outlier.
const OUTLYING: f64 = 5.0;

/// What is worth saying of one series.
struct Profile<'a> {
    place: usize,
    series: &'a Series,
    shift: Option<ChangePoint>,
    is_outlier: bool,
    /// Its samples end well before those of the others.
    stopped: bool,
    interest: f64,
}

pub(super) fn series(data: &MetricData, request: &Request) -> Vec<String> {
    let unit = match &request.query {
        Query::Metrics { promql, .. } | Query::MetricsNow { promql } => Unit::of_query(promql),
        _ => Unit::PLAIN,
    };
    let profiles = profiles(&data.series);
    let shared = common_labels(&data.series);
    let mut heading = format!("{} series", data.total_series);
    if !shared.is_empty() {
        heading += &format!(" of {}", clip(&spell_labels(&shared, &Labels::new()), 140));
    }
    let names: BTreeSet<_> = data.series.iter().map(|it| it.labels.get(METRIC_NAME)).collect();
    let lasts: Vec<_> = data.series.iter().filter_map(|it| finite(it).next_back()).collect();
    if let (true, 1, Some((low, high))) = (lasts.len() > 2, names.len(), extremes(&lasts)) {
        let middle = median(&Vec::from_iter(lasts.iter().map(|point| point.value)));
        let [low, middle, high] =
            [low.value, middle, high.value].map(|it| unit.for_series(&shared).spell(it));
        heading += &format!("; last values from {low} to {high}, median {middle}");
    }
    let end = request.window.end;
    let mut stories = profiles.iter().take(MAX_LINES).map(|it| it.describe(unit, &shared, end));
    // The first line is all that is left of old evidence, so a lone series goes into it.
    let lone = if profiles.len() == 1 { stories.next() } else { None };
    let mut lines = vec![lone.map_or(format!("{heading}."), |story| format!("{heading}: {story}"))];
    if data.series.iter().any(is_counter) {
        lines
            .push("A counter only adds up; rate(name[5m]) shows what is happening now.".to_owned());
    }
    lines.extend(stories);
    lines
}

pub(super) fn catalog(metrics: &[MetricInfo]) -> Vec<String> {
    const DETAILED: usize = 8;
    let mut lines = vec![format!("{} metrics.", metrics.len())];
    let (first, rest) = metrics.split_at(if metrics.len() > 3 * DETAILED {
        3
    } else {
        metrics.len().min(DETAILED)
    });
    lines.extend(first.iter().map(|MetricInfo { name, kind, help, labels }| {
        let kind = (*kind != MetricKind::Unknown).then(|| format!("{kind:?}").to_lowercase());
        let labels = (!labels.is_empty()).then(|| format!("{{{}}}", clip(&labels.join(", "), 90)));
        let help = (!help.is_empty()).then(|| clip(help, 70).into_owned());
        Vec::from_iter([Some(name.clone()), labels, kind, help].into_iter().flatten()).join(" ")
    }));
    let names = |chunk: &[MetricInfo]| Vec::from_iter(chunk.iter().map(|it| &*it.name)).join(", ");
    lines.extend(rest.chunks(4).take(MAX_LINES).map(names));
    lines
}

/// Keeps the most telling half of the series, in their order, or half the points of a last one.
pub fn halve(data: &mut MetricData) {
    if let [only] = data.series.as_mut_slice() {
        only.points =
            only.points.rchunks(2).rev().filter_map(|pair| pair.last().copied()).collect();
        return;
    }
    let ranked = profiles(&data.series);
    let half = data.series.len() / 2;
    let leading = CITED.min(half.div_ceil(2));
    let others = ranked.iter().map(|it| it.place).filter(|place| *place >= leading);
    let kept: BTreeSet<_> = (0..leading).chain(others).take(half).collect();
    let mut places = 0..;
    data.series.retain(|_| places.next().is_some_and(|place| kept.contains(&place)));
}

fn finite(series: &Series) -> impl DoubleEndedIterator<Item = Point> {
    series.points.iter().copied().filter(|point| point.value.is_finite())
}

fn extremes(points: &[Point]) -> Option<(&Point, &Point)> {
    best(points, |point| -point.value).zip(best(points, |point| point.value))
}

fn is_counter(series: &Series) -> bool {
    let name = series.labels.get(METRIC_NAME).map_or("", String::as_str);
    ["_total", "_bucket", "_sum"].iter().any(|suffix| name.ends_with(suffix))
}

/// The most telling first; among equals, the highest.
fn profiles(all: &[Series]) -> Vec<Profile<'_>> {
    let recent =
        |series: &Series| median(&Vec::from_iter(finite(series).rev().take(3).map(|it| it.value)));
    let recents: Vec<_> = all.iter().map(recent).collect();
    let usual = median(&recents);
    let spread = 1.48 * median(&Vec::from_iter(recents.iter().map(|it| (it - usual).abs())));
    let newest = all.iter().filter_map(|series| series.points.last()).map(|it| it.at).max();
    let highest = all.iter().flat_map(finite).map(|it| it.value.abs()).fold(0.0, f64::max);
    let profile = |(place, series): (usize, _)| {
        let values: Vec<_> = finite(series).map(|point| point.value).collect();
        // Like a logarithm, but zero, the negative and what is tiny beside the rest stay near zero.
        let own_highest = values.iter().map(|it| it.abs()).fold(f64::MIN_POSITIVE, f64::max);
        let small = (own_highest * 0.01).max(highest * 1e-3);
        let scale = |value: f64| (value / small).asinh();
        let shift = (!is_counter(series))
            .then(|| ChangePoint::find_strongest(&series.points, scale))
            .flatten();
        let gap = (recents[place] - usual).abs();
        let is_outlier = all.len() >= LEAST_PEERS
            && !values.is_empty()
            && gap > OUTLYING * spread.max(0.01 * usual.abs());
        let last = series.points.last();
        let stopped = last.zip(newest).is_some_and(|(last, newest)| {
            series.points.len() > 1 && newest - last.at > get_median_step(&series.points) * 3
        });
        let middle = scale(median(&values));
        let excursion = values.iter().map(|it| (scale(*it) - middle).abs()).fold(0.0, f64::max);
        let apart = (scale(recents[place]) - scale(usual)).abs();
        let interest = shift.as_ref().map_or(0.25 * excursion, |change| 2.0 * change.get_score())
            + if is_outlier { 0.5 + apart } else { 0.0 }
            + f64::from(stopped)
            + f64::from(last.is_some_and(|it| it.value.is_infinite()));
        Profile { place, series, shift, is_outlier, stopped, interest }
    };
    let mut profiles: Vec<_> = all.iter().enumerate().map(profile).collect();
    profiles.sort_by(|a, b| {
        b.interest.total_cmp(&a.interest).then(recents[b.place].total_cmp(&recents[a.place]))
    });
    profiles
}

impl Profile<'_> {
    fn describe(&self, unit: Unit, shared: &Labels, end: Timestamp) -> String {
        let unit = unit.for_series(&self.series.labels);
        let spell = |value| unit.spell(value);
        let time = |at: Timestamp| match (end - at).num_days() {
            0 => clock(at),
            _ => format!("{} {}", at.date_naive(), clock(at)),
        };
        let points: Vec<_> = finite(self.series).collect();
        let last = self.series.points.last();
        let latest = last.map_or_else(|| "no samples".to_owned(), |it| spell(it.value));
        let mut story = match (&self.shift, extremes(&points)) {
            (_, None) => latest,
            _ if self.series.points.len() == 1 => latest,
            (
                Some(ChangePoint { onset: since, end: until, before, after, .. }),
                Some((low, high)),
            ) => {
                let (verb, extreme, peak) =
                    if after > before { ("rose", "peak", high) } else { ("fell", "low", low) };
                let until = until.map(|it| format!(", until {}", time(it))).unwrap_or_default();
                let [before, after, peak] = [*before, *after, peak.value].map(spell);
                let since = time(*since);
                format!(
                    "{verb} from {before} to {after} at {since}{until}; {extreme} {peak}, last {latest}"
                )
            }
            (_, Some((low, high))) if low.value == high.value && spell(low.value) == latest => {
                format!("flat at {latest}")
            }
            (_, Some((low, high))) => format!(
                "first {}, last {latest}, min {}, max {} at {}",
                spell(points[0].value),
                spell(low.value),
                spell(high.value),
                time(high.at)
            ),
        };
        if let Some(last) = last.filter(|_| self.stopped) {
            story += &format!("; no samples after {}", time(last.at));
        }
        if self.is_outlier {
            story += "; unlike the others";
        }
        match spell_labels(&self.series.labels, shared).as_str() {
            "" => story,
            name => format!("{}: {story}", clip(name, 180)),
        }
    }
}

/// The labels that all of several series have alike; of a single one, its name.
fn common_labels(all: &[Series]) -> Labels {
    let mut shared = shared_labels(all);
    shared.retain(|name, _| all.len() > 1 || name == METRIC_NAME);
    shared
}

/// Short values first, so that a container's long id is what gets cut.
fn spell_labels(labels: &Labels, without: &Labels) -> String {
    let (name, mut others): (Vec<_>, Vec<_>) = labels
        .iter()
        .filter(|(name, _)| !without.contains_key(*name))
        .partition(|(name, _)| *name == METRIC_NAME);
    others.sort_by_key(|(_, value)| value.len() > 48);
    let pairs: Vec<_> = others.iter().map(|(name, value)| format!("{name}={value:?}")).collect();
    let name = name.first().map_or("", |(_, value)| value);
    if pairs.is_empty() { name.to_owned() } else { format!("{name}{{{}}}", pairs.join(", ")) }
}
