//! Splits the window into episodes, and selects the one under investigation.

use std::collections::BTreeMap;

use chrono::TimeDelta;

use crate::{
    analysis::{
        question::Question,
        signal::{Signal, SignalKind, TIMESTAMP_TOLERANCE},
        stats::{best, ramp},
        topology::EntityIndex,
    },
    domain::Timestamp,
};

/// Impact weaker than this does not define an episode.
const MIN_IMPACT_STRENGTH: f64 = 0.4;
/// Impact that began after the page's own had recovered replaces it from this strength on.
const MIN_TAKEOVER_STRENGTH: f64 = 1.2;
const TAKEOVER_RATIO: f64 = 0.7;
/// An episode with less of its impact ongoing than this has recovered.
const MIN_ONGOING_RATIO: f64 = 0.25;
/// An episode that affects the paged or named entity counts this many times.
const FOCUS_EMPHASIS: f64 = 3.0;
const MAX_EPISODES: usize = 50;
const MAX_RESOLUTION: TimeDelta = TimeDelta::minutes(5);
/// The alignment of a state that held all through the data.
const CHRONIC_ALIGNMENT: f64 = 0.4;
/// The least alignment of a signal that continues, however early or late it began.
const MIN_ONGOING_ALIGNMENT: f64 = 0.25;
/// The offsets, in seconds, at which alignment falls to a half.
const EARLY_HALF_LIFE: f64 = 180.0;
const EARLY_CAUSE_HALF_LIFE: f64 = 900.0;
const LATE_HALF_LIFE: f64 = 120.0;
const ENDED_HALF_LIFE: f64 = 90.0;

/// The episode under investigation.
#[derive(Debug, Clone, Copy, Default)]
pub struct Incident {
    /// When the impact began, with its uncertainty; `None` if no impact was seen.
    pub onset: Option<(Timestamp, TimeDelta)>,
    /// When the last of the impact recovered.
    pub end: Option<Timestamp>,
    /// The time of the page, or the time in the question.
    reference: Option<Timestamp>,
    now: Timestamp,
}

/// Falls from 1, and is a half when `offset` is `half_life` seconds.
pub fn decay(offset: TimeDelta, half_life: f64) -> f64 {
    1.0 / (1.0 + (offset.as_seconds_f64().max(0.0) / half_life).powi(2))
}

/// Returns how well an onset fits an alert, which fires some time after its cause.
fn fit_to_page(onset: Timestamp, resolution: TimeDelta, page: Timestamp) -> f64 {
    decay(page - onset, EARLY_CAUSE_HALF_LIFE)
        * decay(onset - page - resolution - TIMESTAMP_TOLERANCE, LATE_HALF_LIFE)
}

/// Impact that began at about the same time.
#[derive(Debug, Clone, Copy)]
struct Episode {
    onset: Timestamp,
    resolution: TimeDelta,
    /// `None` while it continues.
    end: Option<Timestamp>,
    /// The root of the sum of the squared strengths of its signals.
    strength: f64,
    /// The ratio of its impact that continues.
    ongoing_ratio: f64,
    affects_focus: bool,
}

/// Groups the impact among `signals` by onset. When most of an episode has recovered, the rest is
/// marked as recovered too: a rare error takes longer to be seen to have stopped.
fn split_episodes(signals: &mut [Signal], focus: &[EntityIndex]) -> Vec<Episode> {
    let is_impact = |index: &usize| {
        let signal = &signals[*index];
        signal.kind.is_impact()
            && signal.onset.is_some()
            && signal.get_strength() >= MIN_IMPACT_STRENGTH
    };
    let mut remaining: Vec<_> = (0..signals.len()).filter(is_impact).collect();
    // An alert's onset is too vague to be the centre of an episode.
    let get_priority = |index: &usize| {
        signals[*index].get_strength()
            / if signals[*index].resolution >= MAX_RESOLUTION * 2 { 4.0 } else { 1.0 }
    };
    remaining.sort_by(|a, b| get_priority(b).total_cmp(&get_priority(a)));
    let mut episodes = Vec::new();
    while let Some(&centre) = remaining.first()
        && episodes.len() < MAX_EPISODES
    {
        let (Some(onset), resolution) =
            (signals[centre].onset, signals[centre].resolution.min(MAX_RESOLUTION))
        else {
            break;
        };
        let is_member = |index: &mut usize| {
            let tolerance = TIMESTAMP_TOLERANCE / 2
                + resolution.max(signals[*index].resolution.min(MAX_RESOLUTION));
            signals[*index].onset.is_some_and(|other| (other - onset).abs() <= tolerance)
        };
        let members: Vec<_> = remaining.extract_if(.., is_member).collect();
        // Correlated signals count once.
        let mut distinct = BTreeMap::new();
        for signal in members.iter().map(|index| &signals[*index]) {
            distinct.entry((signal.entity, signal.kind)).or_insert(signal);
        }
        let get_weight = |signal: &&Signal| signal.get_strength().powi(2);
        let total: f64 = distinct.values().map(get_weight).sum();
        let ongoing: f64 =
            distinct.values().filter(|signal| signal.end.is_none()).map(get_weight).sum();
        let find_median = |get_time: fn(&Signal) -> Option<Timestamp>| {
            let mut times: Vec<_> =
                distinct.values().filter_map(|signal| get_time(signal)).collect();
            times.sort_unstable();
            times.get(times.len() / 2).copied()
        };
        // A process that is still down has not recovered, whatever became of its callers' errors.
        let is_still_down = distinct.values().any(|signal| {
            signal.kind == SignalKind::Down && signal.end.is_none() && signal.get_certainty() > 0.8
        });
        let episode = Episode {
            onset: find_median(|signal| signal.onset).unwrap_or(onset),
            resolution,
            end: find_median(|signal| signal.end)
                .filter(|_| ongoing < MIN_ONGOING_RATIO * total && !is_still_down),
            strength: total.sqrt(),
            ongoing_ratio: ongoing / total,
            affects_focus: distinct.keys().any(|(entity, _)| focus.contains(entity)),
        };
        for index in members {
            signals[index].end = signals[index].end.or(episode.end);
        }
        episodes.push(episode);
    }
    episodes
}

impl Incident {
    pub fn select(signals: &mut [Signal], question: &Question, now: Timestamp) -> Self {
        let episodes = split_episodes(signals, &question.list_focus());
        let reference = question.time.or(question.page.as_ref().map(|page| page.starts_at));
        let choose = |get_fit: &dyn Fn(&Episode) -> f64| {
            let scores = episodes.iter().map(|episode| {
                let emphasis = if episode.affects_focus { FOCUS_EMPHASIS } else { 1.0 };
                (episode, episode.strength * get_fit(episode) * emphasis)
            });
            let (episode, _) =
                best(scores.filter(|(_, score)| *score >= MIN_IMPACT_STRENGTH), |(_, score)| {
                    *score
                })?;
            Some(*episode)
        };
        let get_currency = |episode: &Episode| {
            if episode.end.is_none() { 0.3 + 0.7 * episode.ongoing_ratio } else { 0.0 }
        };
        let selected = match reference {
            Some(time) => {
                let at_time = choose(&|episode| {
                    let was_active = episode.end.is_none_or(|end| end + episode.resolution >= time);
                    f64::from(was_active)
                        * fit_to_page(episode.onset, episode.resolution, time).powi(2)
                });
                // An alert can outlast its fault, and the next fault can keep it firing.
                let is_superseded = |paged: &Episode| {
                    paged.ongoing_ratio < TAKEOVER_RATIO && question.time.is_none()
                };
                let later = choose(&|episode| {
                    let is_later = episode.onset > at_time.map_or(time, |paged| paged.onset);
                    let is_certain = episode.strength >= MIN_TAKEOVER_STRENGTH
                        && episode.ongoing_ratio >= TAKEOVER_RATIO;
                    f64::from(
                        is_later && is_certain && at_time.is_none_or(|paged| is_superseded(&paged)),
                    )
                });
                later.or(at_time)
            }
            None => choose(&get_currency).or_else(|| {
                choose(&|episode| {
                    let is_asked_about =
                        question.is_about_past || episode.affects_focus && question.is_complaint;
                    f64::from(is_asked_about)
                        * decay(now - episode.onset, EARLY_CAUSE_HALF_LIFE).max(0.5)
                })
            }),
        };
        Self {
            onset: selected.map(|episode| (episode.onset, episode.resolution)),
            end: selected.and_then(|episode| episode.end),
            reference,
            now,
        }
    }

    /// Returns how far `signal` belongs to this incident, from 0 to 1. `ends_in_crash` is whether
    /// its entity went down when it ended.
    pub fn get_alignment(&self, signal: &Signal, ends_in_crash: bool) -> f64 {
        let Some(signal_onset) = signal.onset else { return CHRONIC_ALIGNMENT };
        let Some((onset, resolution)) = self.onset else {
            return match (self.reference, signal.end) {
                (None, end) => f64::from(end.is_none()),
                (Some(page), end) => {
                    let gap = end.map(|end| page - end - signal.resolution).unwrap_or_default();
                    fit_to_page(signal_onset, signal.resolution, page).max(MIN_ONGOING_ALIGNMENT)
                        * decay(gap, ENDED_HALF_LIFE)
                        * if end.is_some() { 0.7 } else { 1.0 }
                }
            };
        };
        let tolerance = TIMESTAMP_TOLERANCE / 2 + resolution.max(signal.resolution);
        let (lead, lag) = (onset - signal_onset - tolerance, signal_onset - onset - tolerance);
        let early = match signal.kind {
            _ if signal.is_gradual => 1.0,
            // A resource can be under pressure for a while before requests suffer.
            kind if kind.is_resource() => decay(lead, EARLY_CAUSE_HALF_LIFE),
            _ => decay(lead, EARLY_HALF_LIFE),
        };
        let start = (early * decay(lag, LATE_HALF_LIFE)).max(MIN_ONGOING_ALIGNMENT);
        let incident_end = self.end.unwrap_or(self.now);
        match signal.end {
            _ if signal_onset > incident_end + resolution && self.end.is_some() => 0.0,
            None => start,
            Some(end) if end < onset - tolerance => 0.0,
            Some(_) if ends_in_crash => start,
            // It belongs to the episode before, which ended as this one began.
            Some(end)
                if signal_onset
                    < onset - resolution - signal.resolution - TIMESTAMP_TOLERANCE / 4
                    && end <= onset + tolerance
                    && end < incident_end =>
            {
                0.0
            }
            Some(end) if end <= onset => 0.0,
            // A message is often logged only when the fault begins.
            Some(_) if signal.kind == SignalKind::KnownError && lag <= TimeDelta::zero() => start,
            Some(end) => {
                let covered = (end - signal_onset.max(onset)).as_seconds_f64();
                let ratio = covered / (incident_end - onset).as_seconds_f64().max(1.0);
                start * (0.3 + 0.7 * ramp(ratio, 0.1, 0.6))
            }
        }
    }
}
