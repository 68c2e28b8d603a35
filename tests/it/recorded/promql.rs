//! The evaluator, and what live and recorded metrics share. Expected values are worked by hand.

use chrono::TimeDelta;
use sentinel::{
    analysis::units::Unit,
    domain::{FailureKind, MetricInfo, Scope, Window},
    query::promql::{Grid, Recording, Sample, default_step, filter_catalog, scoped, within_limits},
};

use super::{NOW, at, labels};

/// One sample a minute, the last at [`NOW`].
fn recording() -> Recording {
    let mut recording = Recording::default();
    for (series, values) in [
        ("requests_total app=cart env=prod", &[100.0, 160.0, 20.0, 80.0, 140.0][..]),
        ("requests_total app=cart env=staging", &[0.0, 6.0, 12.0, 18.0, 24.0]),
        ("node_load instance=n1", &[1.0, 2.0, 3.0, 4.0, 5.0]),
        ("build_info app=cart version=7", &[1.0]),
        ("wait_bucket le=1", &[50.0]),
        ("wait_bucket le=2", &[90.0]),
        ("wait_bucket le=+Inf", &[100.0]),
    ] {
        let samples = values.iter().rev().zip(0..);
        let samples =
            samples.map(|(&value, back)| Sample { millis: (NOW - 60 * back) * 1000, value });
        recording.add(labels(&format!("__name__={series}")), samples.collect());
    }
    recording
}

fn answer(promql: &str, scope: &str) -> String {
    let series = recording().instant(promql, &Scope(labels(scope)), at(NOW)).unwrap();
    let spelt = series.iter().map(|series| {
        let values = series.points.iter().map(|it| ((it.value * 1e9).round() / 1e9).to_string());
        Vec::from_iter(series.labels.values().cloned().chain(values)).join(" ")
    });
    Vec::from_iter(spelt).join("; ")
}

#[test]
fn everyday_queries() {
    for (promql, expected) in [
        ("node_load offset 2m", "node_load n1 3"),
        ("node_load offset -5m", ""),
        ("node_load[2m]", "node_load n1 4 5"),
        ("rate(node_load[1m])", ""),
        ("increase(requests_total{env='prod'}[4m])", "cart prod 186.666666667"),
        ("rate(requests_total{env=~'stag.*'}[10m])", "cart staging 0.04"),
        ("irate(requests_total{env!='staging'}[5m])", "cart prod 1"),
        ("resets(requests_total[5m])", "cart prod 1; cart staging 0"),
        ("predict_linear(node_load[5m], 600)", "n1 15"),
        ("quantile_over_time(0.9, node_load[5m])", "n1 4.6"),
        ("max_over_time(sum(node_load)[3m:1m])", "4"),
        ("sum without (env) (requests_total)", "cart 164"),
        ("bottomk(1, requests_total)", "requests_total cart staging 24"),
        ("histogram_quantile(0.7, wait_bucket)", "1.5"),
        ("histogram_quantile(0.99, wait_bucket)", "2"),
        ("100 < requests_total", "requests_total cart prod 140"),
        ("requests_total > bool 100", "cart prod 1; cart staging 0"),
        (
            "requests_total * on (app) group_left (version) build_info",
            "cart prod 7 140; cart staging 7 24",
        ),
        ("requests_total unless on (app) build_info", ""),
        ("nothing or vector(0)", "0"),
        ("absent(nothing{job='x'})", "x 1"),
        (
            "label_replace(node_load, 'instance', 'node-$1', 'instance', 'n(.*)')",
            "node_load node-1 5",
        ),
    ] {
        assert_eq!(answer(promql, ""), expected, "{promql}");
    }
}

#[test]
fn the_rest_is_refused_with_its_name_or_its_limit() {
    let nested = format!("{}up{}", "(".repeat(70), ")".repeat(70));
    for (promql, reason) in [
        ("sin(node_load)", "`sin` is not supported"),
        ("count_values('v', node_load)", "`count_values` is not supported"),
        ("node_load @ 5", "@ modifier"),
        ("node_load atan2 node_load", "`atan2`"),
        ("rate(node_load[NaN])", "must be a duration"),
        ("node_load offset -1e+300", "must be a duration"),
        ("sum(node_load", "not valid PromQL"),
        ("build_info * on (app) requests_total", "several series on the right"),
        ("max_over_time(node_load[10y:1s])", "20 million points"),
        (&nested, "64 levels"),
        (&"1+".repeat(8000), "limit of 512"),
        (&"a".repeat(20_000), "16 KiB"),
    ] {
        let failure = recording().instant(promql, &Scope::default(), at(NOW)).unwrap_err();
        assert_eq!(failure.kind, FailureKind::BadQuery);
        assert!(failure.reason.contains(reason), "{failure}");
    }
    assert!(within_limits(&nested).is_err());
    assert!(within_limits("rollup_candlestick(x)").is_ok(), "a live server may know it");
}

#[test]
fn a_scope_drops_other_environments_and_keeps_what_has_none() {
    assert_eq!(answer("sum(requests_total) + sum(node_load)", "env=prod"), "145");
    let rewritten =
        scoped("sum(rate(a[5m] offset 1d)) / b{c='d'}", &Scope(labels("zone=eu-1.x"))).unwrap();
    assert_eq!(
        rewritten,
        r#"sum(rate(a{zone=~"eu-1\\.x|"}[5m] offset 1d)) / b{c="d",zone=~"eu-1\\.x|"}"#
    );
}

#[test]
fn an_empty_result_is_explained() {
    for (promql, scope, hint) in [
        ("rate(request_total[5m])", "", "near names: requests_total"),
        ("requests_total{env='production'}", "", "near values of `env`: prod"),
        ("requests_total{service='cart'}", "", "try app=\"cart\""),
        ("requests_total{zone='z'}", "", "its labels are: app, env"),
        ("requests_total{env='staging'}", "env=prod", "outside the scope env=prod"),
    ] {
        let hints = recording().hints(promql, &Scope(labels(scope)));
        assert!(hints.concat().contains(hint), "{promql}: {hints:?}");
    }
    assert!(recording().hints("node_load > 9", &Scope::default()).is_empty());
}

#[test]
fn steps_are_round_and_end_at_now() {
    let window = |minutes| Window::ending(at(NOW), TimeDelta::minutes(minutes));
    assert_eq!([3, 60, 1440].map(|minutes| default_step(window(minutes))), [5, 15, 600]);
    assert_eq!(Grid::over(window(1), Some(25)).unwrap().start(), at(NOW - 50));
    assert!(Grid::over(window(1440), Some(1)).unwrap_err().reason.contains("11000"));
}

#[test]
fn a_catalog_is_searched_by_words() {
    let names = ["db_query_duration_seconds", "http_request_duration_seconds", "node_load1"];
    let catalog = names.map(|name| MetricInfo { name: name.into(), ..Default::default() });
    let found = |filter| {
        Vec::from_iter(filter_catalog(catalog.to_vec(), filter, &[]).into_iter().map(|it| it.name))
    };
    assert_eq!(found("HTTP latency"), [names[1]]);
    assert_eq!(found("kafka"), [""; 0]);
    assert_eq!(found(""), names);
}

#[test]
fn values_are_spelt_in_the_unit_of_their_query() {
    for (promql, value, spelt) in [
        ("histogram_quantile(0.9, sum by (le) (rate(a_seconds_bucket[5m])))", 0.3401, "340 ms"),
        ("rate(a_milliseconds_sum[5m]) / rate(a_milliseconds_count[5m])", 1500.0, "1.5 s"),
        ("rate(a_seconds_count[5m])", 12.04, "12/s"),
        ("100 * (sum(rate(a_total{code='500'}[5m])) / sum(rate(a_total[5m])))", 4.5, "4.5%"),
        ("rate(container_cpu_usage_seconds_total[5m])", 0.25, "0.25 cores"),
        ("1 - avg(rate(node_cpu_seconds_total{mode='idle'}[5m]))", 0.35, "35%"),
        ("rate(sent_bytes_total[5m])", 2048.0, "2 KiB/s"),
        ("used_bytes / 1024", 2048.0, "2048"),
        ("count(used_bytes)", 3.0, "3"),
        ("used_bytes > bool 1", 1.0, "1"),
        ("process_start_time_seconds", 1.7e9, "2023-11-14 22:13:20 UTC"),
        ("time() - process_start_time_seconds", 150.0, "2.5 min"),
        ("availability_percent", 99.97, "99.97%"),
        ("a_seconds", f64::NAN, "NaN"),
    ] {
        assert_eq!(Unit::of_query(promql).spell(value), spelt, "{promql}");
    }
}
