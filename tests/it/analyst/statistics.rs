//! The detectors' statistics, the fit, and the packs' own samples.

use chrono::{TimeDelta, TimeZone, Utc};
use sentinel::{
    analysis::{
        change_point::ScaledSeries,
        diagnosis::Diagnosis,
        infer::{
            fit::{Example, fit_weights},
            model::{Feature, Features, Model},
        },
    },
    domain::{Point, Verdict},
    packs::{
        fault::find_fault,
        log_rule::{find_log_rule, list_log_rules},
    },
};

fn build_series(seed: u64, get_level: impl Fn(i64) -> f64) -> ScaledSeries {
    let mut random = fastrand::Rng::with_seed(seed);
    let points = (0..120).map(|index| Point {
        at: Utc.timestamp_opt(index * 15, 0).unwrap(),
        value: get_level(index) * (0.9 + random.f64() / 5.0),
    });
    ScaledSeries::new(&points.collect::<Vec<_>>(), f64::ln)
}

#[test]
fn each_planted_episode_is_found_with_its_own_bounds() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let first = random.i64(10..30)..random.i64(40..60);
        let second_start = first.end + random.i64(6..40);
        let factors = [random.f64() * 50.0 + 4.0, random.f64() * 50.0 + 4.0];
        let series = build_series(seed, |index| match index {
            _ if first.contains(&index) => factors[0],
            _ if index >= second_start => factors[1],
            _ => 1.0,
        });
        let to_index = |time: chrono::DateTime<Utc>| time.timestamp() / 15;
        let mut bounds: Vec<_> = (series.find_rises().iter())
            .filter(|rise| rise.significance > 0.5)
            .map(|rise| (to_index(rise.onset), rise.end.map(to_index)))
            .collect();
        bounds.sort_unstable();
        assert_eq!(bounds, [(first.start, Some(first.end)), (second_start, None)], "seed {seed}");
    }
}

#[test]
fn noise_has_no_episode_and_a_steady_climb_is_a_trend() {
    for seed in 0..200 {
        let flat = build_series(seed, |_| 1.0);
        assert!(flat.find_rises().is_empty() && flat.find_trend().is_none(), "seed {seed}");
    }
    let trend = build_series(1, |index| 1.0 + index as f64 / 20.0).find_trend().unwrap();
    assert!(trend.onset - Utc.timestamp_opt(0, 0).unwrap() < TimeDelta::minutes(6));
}

#[test]
fn the_fit_recovers_the_frequency_of_an_outcome() {
    let alternatives = vec![Features::from([(Feature::Latency, 1.0)]), Features::new()];
    let build = |accepted| Example {
        alternatives: alternatives.clone(),
        accepted: vec![accepted],
        weight: 100.0,
    };
    let examples: Vec<_> = (0..10).map(|index| build(usize::from(index == 0))).collect();
    let weights = fit_weights(&examples.iter().collect::<Vec<_>>());
    // Nine to one.
    assert!((weights[&Feature::Latency] - 9f64.ln()).abs() < 0.05, "{weights:?}");
}

#[test]
fn the_weights_file_has_every_feature() {
    assert_eq!(Model::get_embedded().weights.keys().copied().collect::<Vec<_>>(), Feature::ALL);
}

#[test]
fn each_log_rule_is_the_first_to_match_its_samples_and_names_a_defined_fault() {
    for rule in list_log_rules() {
        assert!(!rule.samples.is_empty(), "{rule:?}");
        for sample in &rule.samples {
            let found = find_log_rule(sample, |other| rule.needs_subject || !other.needs_subject);
            assert!(found.is_some_and(|found| std::ptr::eq(found, rule)), "{sample}: {found:?}");
        }
        for fault_type in rule.fault_type.iter().chain(&rule.caller_fault_type) {
            assert!(find_fault(fault_type).is_some(), "{fault_type}");
        }
    }
}

#[test]
fn a_panic_in_the_analysis_is_reported_as_a_bug() {
    let findings = Diagnosis::from_panic(&"index out of bounds").findings;
    assert_eq!(findings.verdict, Verdict::Inconclusive);
    let reason = findings.doubt.unwrap();
    assert!(reason.contains("a bug in sentinel") && reason.contains("index out of bounds"));
}
