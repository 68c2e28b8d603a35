//! Seeded properties of the evaluator, and the random data and queries that they run on.

use chrono::TimeDelta;
use proptest::{
    prelude::*,
    sample::select,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestRunner},
};
use sentinel::{
    domain::{Scope, Series, Window},
    query::promql::{Grid, Recording, Sample, scoped},
};

use super::{NOW, at, labels};

/// `SENTINEL_FUZZ_CASES` asks for a longer run.
pub fn config(cases: u32) -> Config {
    let cases = std::env::var("SENTINEL_FUZZ_CASES").map_or(cases, |it| it.parse().unwrap());
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub fn window() -> Window {
    Window::ending(at(NOW), TimeDelta::minutes(20))
}

/// Uneven scrapes with gaps, resets, NaN, and series that begin late or end early. No sample falls
/// on a whole second and no counter is near zero, the two places where Prometheus 2 and 3 differ.
pub fn recording() -> Recording {
    let (mut recording, mut dice) = (Recording::default(), fastrand::Rng::with_seed(3));
    for pod in 0..5 {
        let own = format!("app=app{} pod=p{pod} env={}", pod % 2, ["prod", "test", ""][pod % 3]);
        let seen = |tick: &i64| match pod {
            1 => !(60..85).contains(tick),
            2 => *tick < 70,
            3 => *tick > 90,
            _ => true,
        };
        let ticks: Vec<_> = (0..120).filter(seen).map(|it| (it, dice.i64(1..900))).collect();
        let mut add = |series: &str, value: &mut dyn FnMut(i64) -> f64| {
            let samples = ticks.iter().map(|&(tick, jitter)| Sample {
                millis: (NOW - 1800 + tick * 15) * 1000 + jitter,
                value: value(tick),
            });
            recording.add(labels(&format!("__name__={series} {own}")), samples.collect());
        };
        let mut total = 9000.0;
        add("hits_total", &mut |tick| {
            total = if tick == 75 { 8000.0 } else { total + dice.f64() * 9.0 };
            total
        });
        add("load", &mut |tick| {
            if tick % 41 == 0 && pod == 4 { f64::NAN } else { dice.f64() * 20.0 - 4.0 }
        });
        for (bound, share) in [("0.1", 1.0), ("0.5", 2.5 + pod as f64), ("2.5", 8.0), ("+Inf", 8.5)]
        {
            add(&format!("wait_bucket le={bound}"), &mut |tick| {
                (1000 + tick * tick) as f64 * share
            });
        }
    }
    recording
}

pub fn queries() -> impl Strategy<Value = String> {
    let words = |text: &'static str| select(Vec::from_iter(text.split('|')));
    let leaf = (
        words(
            "load@|hits_total@|rate(hits_total#)|increase(hits_total#)|irate(hits_total#)|delta(load#)\
             |idelta(load#)|deriv(load#)|predict_linear(load#, 90)|resets(hits_total#)|changes(load#)\
             |avg_over_time(load#)|min_over_time(load#)|max_over_time(load#)|sum_over_time(load#)\
             |count_over_time(load#)|last_over_time(load#)|stddev_over_time(load#)|stdvar by (app) (hits_total@)\
             |quantile_over_time(0.3, load#)|present_over_time(load#)|absent_over_time(load#)\
             |absent(load@)|timestamp(load)|histogram_quantile(0.9, rate(wait_bucket#))\
             |histogram_quantile(0.4, sum by (le, app) (wait_bucket@))",
        ),
        words("|||{app='app0'}|{pod=~'p[1-3]'}|{env!='test'}|{pod='p2'}|{env!~'p.+'}"),
        words("[20s]|[1m]|[5m]"),
        words("|| offset 2m"),
    );
    let leaf = leaf.prop_map(|(form, matchers, range, offset)| {
        form.replace('@', &format!("{matchers}{offset}"))
            .replace('#', &format!("{matchers}{range}{offset}"))
    });
    leaf.prop_recursive(3, 8, 2, move |inner| {
        let form = words(
            "sum(A)|avg by (app) (A)|min without (pod) (A)|max by (env) (A)|count(A)|group by (app) (A)\
             |quantile(0.7, A)|abs(A)|-(A)|clamp(A, 0.5, 5)|clamp_min(A, 1)|sqrt(A)\
             |(A) * 2|3 - (A)|(A) ^ 2|(A) > 2.317|0.37 >= (A)|(A) < bool 4.1|(A) + (B)|(A) / ignoring (env) (B)\
             |(A) * on (pod) (B)|(A) - on (app) group_left sum by (app) (B)|(A) and (B)|(A) or (B)\
             |max by (app, env) (A) * on (app) group_right (env) (B)|(A) unless on (app) (B)\
             |(A) or on (env) (B)|(A) + scalar(B)|label_replace(A, 'app', 'x$1', 'pod', 'p([12])')\
             |label_join(A, 'both', '-', 'app', 'env')|max_over_time((A)[150s:1m])\
             |(A) > on (pod) load|(A) and topk by (app) (1, load)|(A) and bottomk(2, load)",
        );
        (form, inner.clone(), inner).prop_map(|(form, a, b)| {
            form.replace('B', "\0").replace('A', &a).replace('\0', &b)
        })
    })
}

pub fn some_queries(count: u32) -> Vec<String> {
    let (mut runner, queries) = (TestRunner::new(config(count)), queries());
    (0..runner.config().cases).map(|_| queries.new_tree(&mut runner).unwrap().current()).collect()
}

/// Sorted, and with NaN equal to itself.
fn spelt(series: Vec<Series>) -> Vec<String> {
    let mut all: Vec<_> =
        series.iter().filter(|it| !it.points.is_empty()).map(|it| format!("{it:?}")).collect();
    all.sort();
    all
}

#[test]
fn a_range_query_is_an_instant_query_at_each_step() {
    let (recording, grid) = (recording(), Grid::over(window(), Some(240)).unwrap());
    proptest!(config(200), |(promql in queries(), back in 0..5_i64)| {
        let instant = at(NOW - back * 240);
        if let Ok(mut range) = recording.range(&promql, &Scope::default(), grid) {
            range.iter_mut().for_each(|it| it.points.retain(|point| point.at == instant));
            let single = recording.instant(&promql, &Scope::default(), instant).unwrap();
            let count = |all: &[Series]| all.iter().map(|it| it.points.len()).sum::<usize>();
            prop_assert_eq!(count(&range), count(&single));
            for series in range.iter().filter(|it| !it.points.is_empty()) {
                let other = single.iter().find(|it| it.labels == series.labels).unwrap();
                prop_assert!(is_close(series.points[0].value, other.points[0].value));
            }
        }
    });
}

/// Sums in another order differ in their last digits.
pub fn is_close(a: f64, b: f64) -> bool {
    a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= 1e-6 * a.abs().min(b.abs()).max(1.0)
}

#[test]
fn a_scoped_query_sees_what_a_recording_of_that_scope_holds() {
    let (whole, scope) = (recording(), Scope(labels("env=prod")));
    let mut part = Recording::default();
    for (labels, samples) in whole.series().filter(|(labels, _)| scope.admits(labels)) {
        part.add(labels.clone(), samples.clone());
    }
    proptest!(config(200), |(promql in queries())| {
        let rewritten = scoped(&promql, &scope).unwrap();
        let expected = part.instant(&promql, &Scope::default(), at(NOW)).map(spelt).ok();
        prop_assert_eq!(&whole.instant(&rewritten, &Scope::default(), at(NOW)).map(spelt).ok(), &expected);
        prop_assert_eq!(&whole.instant(&promql, &scope, at(NOW)).map(spelt).ok(), &expected);
    });
}

#[test]
fn a_mangled_query_gets_an_answer_or_a_refusal() {
    let (recording, grid) = (recording(), Grid::over(window(), Some(600)).unwrap());
    let pieces = select(vec![
        "",
        "(",
        ")",
        "[",
        "]",
        "{",
        "}",
        ",",
        "'",
        "\\",
        "é",
        "-",
        "0",
        "NaN",
        "Inf",
        "1e308",
        "0s",
        "99999999999y",
        "[0s:0s]",
        "[1ms:1h]",
        " offset -90y",
        " @ 1e30",
        " @ end()",
        "time()",
        "#",
    ]);
    let edits = prop::collection::vec((any::<prop::sample::Index>(), 0..4_usize, pieces), 1..4);
    proptest!(config(1500), |(promql in queries(), edits in edits)| {
        let mut text: Vec<char> = promql.chars().collect();
        for (place, cut, piece) in edits {
            let start = place.index(text.len() + 1);
            text.splice(start..(start + cut).min(text.len()), piece.chars());
        }
        let text = String::from_iter(text);
        sentinel::analysis::units::Unit::of_query(&text);
        match recording.range(&text, &Scope::default(), grid) {
            Ok(series) => prop_assert!(series.iter().all(|it| (1..=3).contains(&it.points.len()))),
            Err(failure) => prop_assert_eq!(failure.kind, sentinel::domain::FailureKind::BadQuery),
        }
    });
}
