//! Real Prometheus and VictoriaMetrics.

use std::fmt::Write;

use chrono::{TimeDelta, Utc};
use sentinel::{
    domain::{AlertState, FailureKind, MetricKind, Query},
    sources::Backend,
};

use super::{assert_holds, backend, data, last_hour, prometheus::range, scoped, serving};
use crate::support::{
    User,
    app::App,
    eventually,
    servers::{Server, curl, dead_port, free_port},
};

/// The last hour, at one sample in 15 s: staging stopped reporting 20 minutes ago, and an alert
/// fired twice. There are enough metrics for the catalog to go label by label.
fn history(millis: bool) -> String {
    let (now, mut text) = (Utc::now().timestamp(), String::new());
    for age in (0..=3600).rev().step_by(15) {
        let at = (now - age) * if millis { 1000 } else { 1 };
        for env in ["prod", "staging"].into_iter().filter(|env| *env == "prod" || age >= 1200) {
            writeln!(text, "up{{env=\"{env}\",job=\"cart\"}} 1 {at}").unwrap();
            writeln!(text, "queue_depth{{env=\"{env}\",service=\"cart\"}} 7 {at}").unwrap();
        }
        if (2700..3000).contains(&age) || (900..1200).contains(&age) {
            writeln!(text, "ALERTS{{alertname=\"Flapper\",alertstate=\"firing\"}} 1 {at}").unwrap();
        }
        (0..60).for_each(|index| writeln!(text, "filler_{index}{{pod=\"a\"}} 1 {at}").unwrap());
    }
    text
}

async fn reads_the_history(source: &dyn Backend) {
    let reading = source.read(&scoped(range("sum(queue_depth)"), "env", "prod")).await.unwrap();
    let series = data!(Metrics, reading).series;
    assert!(series[0].points.len() > 200 && series[0].points.iter().all(|it| it.value == 7.0));
    assert!(Utc::now() - reading.newest.unwrap() < TimeDelta::minutes(4));

    let stale = source.read(&scoped(range("queue_depth"), "env", "staging")).await.unwrap();
    assert!((18..25).contains(&(Utc::now() - stale.newest.unwrap()).num_minutes()));

    let misspelt = source.read(&range("queue_dept")).await.unwrap();
    assert_holds(misspelt.notes.concat(), "near names: queue_depth");
    let unmatched = source.read(&range("queue_depth{service=\"crat\"}")).await.unwrap();
    assert_holds(unmatched.notes.concat(), "near values of `service`: cart");
    assert_eq!(source.read(&range("sum(")).await.unwrap_err().kind, FailureKind::BadQuery);
    let long = range(&format!("queue_depth{{service!=\"{}\"}}", "x".repeat(3000)));
    assert_eq!(data!(Metrics, source.read(&long).await.unwrap()).series.len(), 2);
    let scalar = last_hour(Query::MetricsNow { promql: "1 + 1".to_owned() });
    assert_eq!(data!(Metrics, source.read(&scalar).await.unwrap()).series[0].points[0].value, 2.0);

    for (filter, count) in [("", 63), ("queue", 1)] {
        let reading = source.read(&last_hour(Query::Catalog { filter: filter.to_owned() })).await;
        let catalog = data!(Catalog, reading.unwrap());
        assert_eq!(catalog.len(), count);
        let queue = catalog.iter().find(|metric| metric.name == "queue_depth").unwrap();
        assert_eq!(queue.labels, ["env", "service"]);
    }
    assert_eq!(data!(Targets, source.read(&last_hour(Query::Targets)).await.unwrap()).len(), 1);
    assert!(data!(Rules, source.read(&last_hour(Query::Rules)).await.unwrap()).is_empty());

    let reading = source.read(&last_hour(Query::Alerts)).await.unwrap();
    let alert = &data!(Alerts, reading)[0];
    assert_eq!((&*alert.name, alert.state, alert.episodes), ("Flapper", AlertState::Resolved, 2));
    assert!((19..24).contains(&(Utc::now() - alert.starts_at).num_minutes()));
    assert_eq!(reading.gaps, [""; 0]);
}

#[tokio::test]
#[ignore = "needs Prometheus"]
async fn live_prometheus_answers_every_kind_of_query() {
    let user = User::default();
    let server =
        Server::prometheus("{}", "", Some(&user.write("h.om", history(false) + "# EOF\n")));
    reads_the_history(&*backend(&server.source("prometheus"))).await;
}

#[tokio::test]
#[ignore = "needs VictoriaMetrics"]
async fn live_victoriametrics_answers_every_kind_of_query() {
    let (user, server) = (User::default(), Server::victoria_metrics());
    let history = history(true);
    let file = format!("@{}", user.write("history", &history).display());
    curl(&["--data-binary", &file, &format!("{}/api/v1/import/prometheus", server.url)]).unwrap();
    eventually("the import", || {
        curl(&[&format!("{}/internal/force_flush", server.url)])?;
        let export = format!("{}/api/v1/export", server.url);
        let all = curl(&["--data-urlencode", "match[]={__name__!=\"\"}", &export])?;
        let series = all.lines().map(|line| line.parse::<serde_json::Value>().unwrap());
        let samples: usize = series.map(|it| it["values"].as_array().unwrap().len()).sum();
        (samples == history.lines().count()).then_some(())
    });
    let source = backend(&server.source("victoriametrics"));
    reads_the_history(&*source).await;
    let metricsql = source.read(&range("range_median(queue_depth)")).await.unwrap();
    assert_eq!(data!(Metrics, metricsql).series.len(), 2);
}

#[tokio::test]
#[ignore = "needs Prometheus and Alertmanager"]
async fn live_prometheus_knows_types_rules_and_why_a_target_is_down() {
    let (app, alertmanager) = (App::broken_for(300), Server::alertmanager());
    let server = app.prometheus(&alertmanager);
    let source = backend(&server.source("prometheus"));
    eventually("the alert", || {
        curl(&[&format!("{}/api/v2/alerts", alertmanager.url)]).filter(|it| it.contains("page"))
    });
    let filter = "http_requests_total".to_owned();
    let catalog = data!(Catalog, source.read(&last_hour(Query::Catalog { filter })).await.unwrap());
    assert_eq!((catalog[0].kind, &*catalog[0].help), (MetricKind::Counter, "Requests served."));
    assert!(data!(Rules, source.read(&last_hour(Query::Rules)).await.unwrap())[0].alerting);
    let alerts = data!(Alerts, source.read(&last_hour(Query::Alerts)).await.unwrap());
    assert_eq!((alerts.len(), alerts[0].state, alerts[0].episodes), (1, AlertState::Firing, 1));
    assert_eq!(alerts[0].summary(), Some("The storefront is failing requests"));

    let dead = format!(
        "[{{job_name: gone, static_configs: [{{targets: ['127.0.0.1:{}']}}]}}]",
        dead_port()
    );
    let server = Server::prometheus(
        &format!("{{global: {{scrape_interval: 1s}}, scrape_configs: {dead}}}"),
        "",
        None,
    );
    eventually("a scrape", || {
        curl(&[&format!("{}/api/v1/query?query=up", server.url)]).filter(|it| it.contains("gone"))
    });
    let targets = backend(&server.source("prometheus")).read(&last_hour(Query::Targets)).await;
    assert_holds(&data!(Targets, targets.unwrap())[0].last_error, "connection refused");
}

/// A scrape in protobuf, the only form that has native histograms: `wait_seconds`, with four
/// observations between 1 and 2.
fn native_histogram() -> Vec<u8> {
    let field = |number: u8, body: &[u8]| [&[number << 3 | 2, body.len() as u8], body].concat();
    let (count, sum) = ([0x08, 4], [&[0x11], &6.0_f64.to_le_bytes()[..]].concat());
    // Buckets are zigzag-coded: one from offset 1, which holds 4.
    let (buckets, counts) = (field(12, &[0x08, 2, 0x10, 1]), [0x68, 8]);
    let histogram = [&count[..], &sum, &buckets, &counts].concat();
    let family =
        [field(1, b"wait_seconds"), vec![0x18, 4], field(4, &field(7, &histogram))].concat();
    [vec![family.len() as u8], family].concat()
}

#[tokio::test]
#[ignore = "needs Prometheus"]
async fn live_native_histograms_are_a_gap_until_a_function_reads_them() {
    const PROTOBUF: &str = "application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; encoding=delimited";
    let scrape = wiremock::ResponseTemplate::new(200).set_body_raw(native_histogram(), PROTOBUF);
    let (target, user) = (serving("/metrics", scrape).await, User::default());
    let config = format!(
        "scrape_configs: [{{job_name: a, scrape_interval: 1s, static_configs: [{{targets: ['{}']}}]}}]",
        target.address()
    );
    let address = format!("127.0.0.1:{}", free_port());
    let mut command = std::process::Command::new("prometheus");
    command.arg("--config.file").arg(user.write("prometheus.yml", config));
    command.args(["--storage.tsdb.path=tsdb", "--enable-feature=native-histograms"]);
    command.args(["--web.listen-address", &address]);
    let url = format!("http://{address}");
    let scraped = format!("{url}/api/v1/query?query=wait_seconds");
    let server = Server::launch(url, tempfile::TempDir::new().unwrap(), command, &[&scraped]);
    eventually("a scrape", || curl(&[&scraped]).filter(|body| body.contains("histogram")));

    let source = backend(&server.source("prometheus"));
    let now = |promql: &str| last_hour(Query::MetricsNow { promql: promql.to_owned() });
    for promql in ["wait_seconds", "wait_seconds[1m]"] {
        let reading = source.read(&now(promql)).await.unwrap();
        assert!(reading.data.is_empty());
        assert_holds(reading.gaps.concat(), "native histograms were left out");
    }
    let reading = source.read(&now("histogram_quantile(1, wait_seconds)")).await.unwrap();
    assert_eq!((data!(Metrics, reading).series[0].points[0].value, reading.gaps.len()), (2.0, 0));
}
