//! What the Prometheus family does only under stress or in a cluster, from its documented API.

use sentinel::{
    domain::{Failure, FailureKind, Query},
    sources::Reading,
};
use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use super::{assert_holds, backend, backend_at, data, json_reply, last_hour, scoped, serving};
use crate::support::User;

const RANGE: &str = "/api/v1/query_range";

pub fn range(promql: &str) -> sentinel::domain::Request {
    last_hour(Query::Metrics { promql: promql.to_owned(), step_seconds: None })
}

fn matrix(result: Value) -> Value {
    json!({"status": "success", "data": {"resultType": "matrix", "result": result}})
}

fn one_series() -> Value {
    matrix(json!([{"metric": {"job": "a"}, "values": [[1.5, "NaN"], [2, "+Inf"]]}]))
}

async fn answer(reply: ResponseTemplate) -> Result<Reading, Failure> {
    let server = serving(RANGE, reply).await;
    backend_at("prometheus", &server).read(&range("up")).await
}

#[tokio::test]
async fn each_sign_of_a_partial_answer_is_a_gap_beside_the_data() {
    let signs = [
        ("warnings", json!(["store eu-1: unavailable"]), Some("store eu-1")),
        ("isPartial", json!(true), Some("storage nodes")),
        ("infos", json!(["metric might not be a counter"]), None),
    ];
    for (key, value, gap) in signs {
        let mut body = one_series();
        body[key] = value;
        let reading = answer(json_reply(200, body)).await.unwrap();
        let points = &data!(Metrics, reading).series[0].points;
        assert!(points[0].value.is_nan() && points[1].value == f64::INFINITY);
        assert_eq!(points[0].at.timestamp_millis(), 1500);
        assert_eq!(reading.gaps.len(), usize::from(gap.is_some()));
        assert_holds(reading.gaps.concat(), gap.unwrap_or_default());
    }
    let native = matrix(json!([{"metric": {}, "histograms": [[1, {"count": "1"}]]}]));
    assert_holds(
        answer(json_reply(200, native)).await.unwrap().gaps.concat(),
        "histogram_quantile",
    );
}

#[tokio::test]
async fn a_costly_query_is_no_outage_but_a_starting_server_is() {
    let costly = json!({"status": "error", "errorType": "timeout", "error": "query timed out"});
    assert_eq!(answer(json_reply(503, costly)).await.unwrap_err().kind, FailureKind::BadQuery);
    let starting = ResponseTemplate::new(503).set_body_string("Service Unavailable");
    assert_eq!(answer(starting).await.unwrap_err().kind, FailureKind::Unavailable);
}

#[tokio::test]
async fn a_body_past_the_limit_keeps_its_whole_series() {
    let series = json!({"metric": {"job": "a"}, "values": vec![json!([1, "1"]); 1000]});
    let server = serving(RANGE, json_reply(200, matrix(json!(vec![series; 300])))).await;
    let source =
        backend(&format!("kind = 'thanos'\nurl = '{}'\nmax_response_mib = 1", server.uri()));
    let reading = source.read(&range("up")).await.unwrap();
    let series = data!(Metrics, reading).series;
    assert!((100..300).contains(&series.len()) && series.iter().all(|it| it.points.len() == 1000));
    assert_holds(reading.gaps.concat(), "limit of 1 MiB");
}

#[tokio::test]
async fn each_relative_gets_its_own_prefix_and_tenant_header() {
    let proxy = "/api/datasources/proxy/uid/abc";
    let cases = [
        ("thanos", "", "", "thanos-tenant"),
        ("mimir", "", "/prometheus", "x-scope-orgid"),
        ("mimir", proxy, proxy, "x-scope-orgid"),
        ("victoriametrics", "", "/select/7/prometheus", "x-scope-orgid"),
    ];
    for (kind, configured, prefix, header) in cases {
        let server = serving(&format!("{prefix}{RANGE}"), json_reply(200, one_series())).await;
        let keys = format!("kind = '{kind}'\nurl = '{}{configured}'\ntenant = '7'", server.uri());
        backend(&keys).read(&range("up")).await.unwrap();
        let requests = server.received_requests().await.unwrap();
        assert!(requests.iter().all(|it| it.headers[header] == "7" && it.method == "GET"));
    }
}

#[tokio::test]
async fn unknown_syntax_is_sent_but_never_silently_outside_the_scope() {
    let of = |env| json!({"metric": {"env": env}, "values": [[1, "1"]]});
    let server = serving(RANGE, json_reply(200, matrix(json!([of("prod"), of("staging")])))).await;
    let source = backend_at("victoriametrics", &server);
    assert!(source.read(&range("rollup(up)")).await.unwrap().gaps.is_empty());
    let reading = source.read(&scoped(range("rollup(up)"), "env", "prod")).await.unwrap();
    assert_eq!(data!(Metrics, reading).series.len(), 1);
    assert_holds(reading.gaps.concat(), "could not be held to the scope");
    assert_holds(source.read(&range(&"x".repeat(17_000))).await.unwrap_err(), "16 KiB");
}

#[tokio::test]
async fn a_dead_store_is_a_blind_spot_and_leaves_the_source_in_use() {
    let server = wiremock::MockServer::builder().start().await;
    let partly = |request: &wiremock::Request| {
        let mut body = match request.url.path() {
            "/api/v1/query" | RANGE => one_series(),
            "/api/v1/label/__name__/values" => json!({"status": "success", "data": ["up"]}),
            _ => json!({"status": "success"}),
        };
        body["warnings"] = json!(["store eu-1: unavailable"]);
        json_reply(200, body)
    };
    wiremock::Mock::given(wiremock::matchers::any()).respond_with(partly).mount(&server).await;
    let report = User::default().ask(&["--prometheus", &server.uri()]);
    assert_holds(&report["blind_spots"], "store eu-1");
    assert!(report["evidence"].as_array().unwrap().iter().all(|it| it["outcome"] != "failed"));
    assert_eq!(report["verdict"], "inconclusive");
}

#[tokio::test]
async fn a_promql_info_sent_as_a_warning_is_no_gap() {
    let mut body = one_series();
    body["warnings"] = json!(["PromQL info: metric might not be a counter"]);
    let reading = answer(json_reply(200, body)).await.unwrap();
    assert_eq!(reading.gaps, [""; 0]);
    assert_holds(reading.notes.concat(), "might not be a counter");
}

/// VictoriaMetrics with 60 metrics, which refuses any label scan that has a selector.
async fn start_victoriametrics(rule_groups: Value) -> wiremock::MockServer {
    let server = wiremock::MockServer::builder().start().await;
    let respond = move |request: &wiremock::Request| {
        let data = match request.url.path().trim_start_matches("/api/v1/") {
            _ if super::parameters(request).contains_key("match[]") => {
                let error = "the number of matching timeseries exceeds 1000000";
                return json_reply(
                    422,
                    json!({"status": "error", "errorType": "422", "error": error}),
                );
            }
            "label/__name__/values" => (10..70).map(|index| format!("metric_{index}")).collect(),
            "labels" => json!(["__name__", "job"]),
            "alerts" => json!({"alerts": []}),
            "rules" => json!({"groups": rule_groups}),
            "metadata" => json!({}),
            _ => return json_reply(200, matrix(json!([]))),
        };
        json_reply(200, json!({"status": "success", "data": data}))
    };
    wiremock::Mock::given(wiremock::matchers::any()).respond_with(respond).mount(&server).await;
    server
}

#[tokio::test]
async fn placeholder_alerts_of_victoriametrics_are_a_gap() {
    for (groups, gap_count) in [(json!([]), 1), (json!([{"name": "shop", "rules": []}]), 0)] {
        let server = start_victoriametrics(groups).await;
        let source = backend_at("victoriametrics", &server);
        let reading = source.read(&last_hour(Query::Alerts)).await.unwrap();
        assert_eq!(reading.gaps.len(), gap_count, "{:?}", reading.gaps);
    }
}

#[tokio::test]
async fn a_refused_label_scan_still_gives_the_catalog() {
    let server = start_victoriametrics(json!([])).await;
    let request = scoped(last_hour(Query::Catalog { filter: String::new() }), "env", "prod");
    let reading = backend_at("victoriametrics", &server).read(&request).await.unwrap();
    let catalog = data!(Catalog, reading);
    assert_eq!(catalog.len(), 60);
    assert!(catalog.iter().all(|metric| metric.labels == ["job"]), "{catalog:?}");
}
