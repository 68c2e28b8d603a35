//! What the model is told of time series.

use sentinel::{
    analysis::{digest::digest, trim},
    domain::{Data, Observation, Outcome, Point, Query, Series},
};

use super::{NOW, at, labels, request};

/// An hour of pods around 100 ms, each with its own level and noise, but for one.
fn observed(pods: u64, odd_one: impl Fn(i64, f64) -> Option<f64>) -> Observation {
    let series = (0..pods).map(|pod| {
        let mut dice = fastrand::Rng::with_seed(pod);
        let level = 0.09 + 0.02 * dice.f64();
        let points = (-59..=0).filter_map(|minute| {
            let usual = level * (0.9 + 0.2 * dice.f64());
            let value = if pod == 137 { odd_one(minute, usual)? } else { usual };
            Some(Point { at: at(NOW + minute * 60), value })
        });
        Series { labels: labels(&format!("job=api pod=api-{pod}")), points: points.collect() }
    });
    Observation {
        source: "metrics".into(),
        request: request(Query::Metrics { promql: "latency_seconds".into(), step_seconds: None }),
        outcome: Outcome::Complete,
        data: Data::Metrics(Vec::from_iter(series).into()),
        notes: Vec::new(),
        stale_since: None,
        taken_at: at(NOW),
    }
}

#[track_caller]
fn assert_named_first(odd_one: impl Fn(i64, f64) -> Option<f64>, words: &str) {
    let text = digest(&observed(200, odd_one));
    assert!(text.len() < 1600 && text.starts_with("200 series of {job=\"api\"}"), "{text}");
    let first = text.lines().nth(1).unwrap();
    assert!(first.starts_with("{pod=\"api-137\"}") && first.contains(words), "{text}");
    assert!(text.matches("unlike the others").count() <= 1, "{text}");
}

#[test]
fn the_one_odd_series_among_200_is_named_with_its_values() {
    assert_named_first(
        |minute, usual| Some(if minute >= -10 { 2.5 } else { usual }),
        "to 2.5 s at 22:03:20 UTC",
    );
    assert_named_first(|minute, usual| Some(if minute >= -10 { 0.0 } else { usual }), "fell from");
    assert_named_first(|_, _| Some(0.9), "flat at 900 ms; unlike the others");
    assert_named_first(
        |minute, usual| Some(if minute == -30 { 4.0 } else { usual }),
        "4 s at 21:43:20 UTC",
    );
    assert_named_first(
        |minute, usual| (minute <= -20).then_some(usual),
        "no samples after 21:53:20 UTC",
    );
    assert_named_first(
        |minute, usual| Some(if minute > -3 { f64::INFINITY } else { usual }),
        "last +Inf",
    );
}

#[test]
fn noise_is_not_called_a_change() {
    let text = digest(&observed(200, |_, usual| Some(usual)));
    assert!(!["rose", "fell", "unlike"].iter().any(|word| text.contains(word)), "{text}");
}

#[test]
fn trimming_keeps_the_odd_series_the_first_ones_and_the_true_total() {
    let mut observation =
        observed(2000, |minute, usual| Some(if minute > -5 { 3.0 } else { usual }));
    trim::to_fit(&mut observation);
    let Data::Metrics(data) = &observation.data else { panic!() };
    assert!(data.total_series == 2000 && data.series.len() < 1000);
    assert_eq!(data.series[3].labels["pod"], "api-3");
    assert!(data.series.iter().any(|series| series.labels["pod"] == "api-137"));
}
