//! Scenario folders as people write them.

use std::io::Write;

use sentinel::{
    domain::{Data, MetricKind, Query, Request, Scope},
    query::promql::{Recording, Sample},
    sources::{
        otlp::{parse_spans, write_spans},
        scenario::{Scenario, openmetrics},
    },
};
use serde_json::json;

use super::{NOW, at, labels, masker, read, request};
use crate::support::User;

pub const MANIFEST: &str =
    "title = 'A test'\nquestion = 'Why?'\nnow = '2023-11-14T22:13:20Z'\nsince = '1h'\n";

fn with_file(name: &str, content: impl AsRef<[u8]>) -> (User, Scenario) {
    let user = User::default();
    user.write("scenario.toml", MANIFEST);
    user.write(name, content);
    let scenario = Scenario::open(user.home(), &masker()).unwrap();
    (user, scenario)
}

pub async fn ask(
    name: &str,
    content: impl AsRef<[u8]>,
    query: Query,
) -> Result<sentinel::sources::Reading, String> {
    let (_user, scenario) = with_file(name, content);
    let source = query.capability().unwrap().to_string();
    read(&scenario, &source, &request(query)).await.map_err(|failure| failure.reason)
}

fn raw() -> Query {
    Query::MetricsNow { promql: "{__name__=~'.+'}[1h]".into() }
}

pub const SAMPLES: &str = r#"# TYPE hits counter
# HELP hits Requests, \"all\" of them.
hits_total{path="/a b,\"c\"}"} 2 1699999990.5 # {trace_id="1"} 1 1699999990
hits_total{path="/é"} NaN 1699999990
hits_total{path="/a b,\"c\"}"} 1e0 1699999980
# EOF
"#;

#[tokio::test]
async fn metrics_read_alike_however_they_were_saved() {
    let clean = ask("metrics/a.om", SAMPLES, raw()).await.unwrap().data;
    let Data::Metrics(data) = &clean else { panic!() };
    assert_eq!(data.series[0].labels["path"], "/a b,\"c\"}");
    let points = data.series[0].points.iter().map(|it| (it.at.timestamp_millis(), it.value));
    assert_eq!(Vec::from_iter(points), [(1_699_999_980_000, 1.0), (1_699_999_990_500, 2.0)]);

    let windows = format!("\u{feff}{}", SAMPLES.replace('\n', " \r\n\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(SAMPLES.as_bytes()).unwrap();
    for (name, bytes) in [
        ("a.om", windows.into()),
        ("day/1/a.om", utf16),
        ("a.om", SAMPLES.replace('\n', "\r").into()),
        ("a.om.gz", packed.finish().unwrap()),
    ] {
        let data = ask(&format!("metrics/{name}"), bytes, raw()).await.unwrap().data;
        assert_eq!(format!("{data:?}"), format!("{clean:?}"));
    }

    let catalog = ask("metrics/a.om", SAMPLES, Query::Catalog { filter: String::new() }).await;
    let Data::Catalog(catalog) = catalog.unwrap().data else { panic!() };
    assert_eq!(
        (catalog[0].kind, &*catalog[0].help),
        (MetricKind::Counter, "Requests, \"all\" of them.")
    );
    assert_eq!(catalog[0].labels, ["path"]);
}

#[tokio::test]
async fn any_names_and_values_survive_writing_and_reading() {
    let (mut recording, mut text) = (Recording::default(), Vec::new());
    let mut odd = labels("__name__=http.server.größe k8s.pod=a");
    odd.insert("text".into(), "a\\n\nb\" \\".into());
    recording.add(odd.clone(), vec![Sample { millis: NOW * 1000 - 1, value: f64::NEG_INFINITY }]);
    openmetrics::write(&recording, &mut text).unwrap();
    let Data::Metrics(data) = ask("metrics/a.om", text, raw()).await.unwrap().data else {
        panic!()
    };
    assert_eq!((&data.series[0].labels, data.series[0].points[0].value), (&odd, f64::NEG_INFINITY));
}

#[tokio::test]
async fn a_bad_file_is_reported_with_its_line_and_its_fix() {
    for (name, content, query, reason) in [
        ("metrics/a.om", "up 1 5\nup 1\n", raw(), "a.om:2: the sample has no timestamp"),
        ("metrics/a.om", "up 1 1700000000000", raw(), "must be in seconds"),
        ("metrics/a.om", "up{a=b} 1 5", raw(), "double quotes"),
        ("metrics/a.om.gz", "up 1 5", raw(), "cannot read"),
        ("alerts.json", "{}", Query::Alerts, "alerts.json: not the body of"),
        (
            "changes.jsonl",
            "\n{\"kind\": \"deploy\"}",
            Query::Changes,
            "changes.jsonl:2: expected one JSON object a line: missing field `at`",
        ),
        (
            "traces/t.jsonl",
            "{\"data\": []}",
            Query::Traces { service: None },
            "t.jsonl:1: expected one OTLP",
        ),
    ] {
        let found = ask(name, content, query).await.unwrap_err();
        assert!(found.contains(reason), "{found}");
    }
}

#[test]
fn a_bad_manifest_is_refused() {
    let user = User::default();
    assert!(user.refusal(&["ask", "--scenario", "."]).contains("has no scenario.toml"));
    for (text, reason) in [
        (format!("version = 2\nnovelty = 1\n{MANIFEST}"), "upgrade sentinel"),
        (format!("{MANIFEST}sinse = '1h'"), "scenario.toml:5: unknown field `sinse`"),
        (MANIFEST.replace("20Z", "20"), "`now` must be a time with its zone"),
        (MANIFEST.replace("1h", "soon"), "`since`"),
    ] {
        user.write("scenario.toml", text);
        let message = user.refusal(&["ask", "--scenario", "."]);
        assert!(message.contains(reason), "{message}");
    }
    user.write(
        "scenario.toml",
        MANIFEST.replace("'2023-11-14T22:13:20Z'", "2023-11-14T23:13:20+01:00"),
    );
    assert_eq!(Scenario::open(user.home(), &masker()).unwrap().window.end, at(NOW));
}

#[tokio::test]
async fn sparse_samples_are_not_stale_but_ones_that_stopped_are() {
    let every = |interval: i64, age: i64| {
        String::from_iter((0..5).map(|back| format!("up 1 {}\n", NOW - age - back * interval)))
    };
    assert_eq!(ask("metrics/a.om", every(600, 500), raw()).await.unwrap().newest, None);
    assert_eq!(
        ask("metrics/a.om", every(15, 500), raw()).await.unwrap().newest,
        Some(at(NOW - 500))
    );
}

#[tokio::test]
async fn spans_are_read_kept_to_the_scope_and_written_back() {
    let text = |key, value| json!({"key": key, "value": {"stringValue": value}});
    let resource = |namespace| {
        let span = json!({
            "traceId": "0A", "spanId": "b", "parentSpanId": "", "name": "get \"x\"", "kind": "SPAN_KIND_CLIENT",
            "startTimeUnixNano": (NOW - 9) * 1_000_000_000, "endTimeUnixNano": "1699999992000000000",
            "status": {"code": "STATUS_CODE_ERROR"},
            "attributes": [{"key": "port", "value": {"intValue": "1"}}, text("db.name", "orders")],
        });
        let attributes = [text("service.name", "cart"), text("k8s.namespace.name", namespace)];
        json!({"resource": {"attributes": attributes}, "scopeSpans": [{"spans": [span]}]})
    };
    let line = json!({"resourceSpans": [resource("prod"), resource("test")]}).to_string();
    let (_user, scenario) = with_file("traces/t.jsonl", line);
    let request = Request {
        scope: Scope(labels("namespace=prod")),
        ..request(Query::Traces { service: None })
    };
    let spans = scenario.connections[0].backend.dump_spans(&request).await.unwrap().items;
    let [span] = spans.as_slice() else { panic!("{spans:?}") };
    assert_eq!((span.trace.0, span.parent, span.failed), (10, None, true));
    assert_eq!((&*span.service, span.peer.as_deref()), ("cart", Some("orders")));
    assert_eq!(parse_spans(write_spans(&spans).as_bytes()).unwrap()[0].spans, spans);
}

#[tokio::test]
async fn a_trace_is_put_together_from_scattered_and_repeated_spans() {
    let line = |trace: &str, id: &str, parent: &str, service: &str, millis: i64| {
        let start = (NOW - 9) * 1_000_000_000;
        let span = json!({
            "traceId": trace, "spanId": id, "parentSpanId": parent, "name": "get",
            "startTimeUnixNano": start, "endTimeUnixNano": start + millis * 1_000_000,
        });
        let attributes = [json!({"key": "service.name", "value": {"stringValue": service}})];
        let resource =
            json!({"resource": {"attributes": attributes}, "scopeSpans": [{"spans": [span]}]});
        format!("{}\n", json!({"resourceSpans": [resource]}))
    };
    let lines = [
        line("a", "2", "1", "db", 750),
        line("b", "2", "1", "mail", 5),
        line("a", "1", "", "cart", 1000),
        line("a", "2", "1", "db", 1),
    ];
    let through_db = Query::Traces { service: Some("db".into()) };
    let reading = ask("traces/t.jsonl", lines.concat(), through_db).await.unwrap();
    let Data::Traces(summary) = reading.data else { panic!() };
    assert_eq!(
        (summary.total_spans, &summary.services[..]),
        (2, &["cart".into(), "db".into()][..])
    );
    assert_eq!(summary.operations[0].slices[0].own, Some(0.25));
    let [call] = &summary.calls[..] else { panic!() };
    assert_eq!((&*call.caller, &*call.callee, call.slices[0].duration), ("cart", "db", 0.75));
}

#[test]
fn a_kind_and_a_status_are_read_in_each_spelling_of_a_number() {
    for (kind, code) in [(json!(3), json!(2)), (json!("3"), json!("2")), (json!(3.0), json!(2.0))] {
        let span = json!({
            "traceId": "a", "spanId": "b", "startTimeUnixNano": 1, "endTimeUnixNano": 2,
            "kind": kind, "status": {"code": code},
            "attributes": [{"key": "db.name", "value": {"stringValue": "orders"}}],
        });
        let line = json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).to_string();
        let span = &parse_spans(line.as_bytes()).unwrap()[0].spans[0];
        assert_eq!((span.peer.as_deref(), span.failed), (Some("orders"), true));
    }
}

#[tokio::test]
async fn a_list_past_its_limit_is_refused() {
    let rules = "{\"name\":\"\",\"expression\":\"\",\"alerting\":true}\n".repeat(1_000_001);
    let reason = ask("rules.jsonl", rules, Query::Rules).await.unwrap_err();
    assert!(reason.contains("rules.jsonl:1000001: more lines than the limit"), "{reason}");
}

#[tokio::test]
async fn series_are_counted_before_most_of_them_are_loaded() {
    let series = |count: u32| {
        String::from_iter((0..count).map(|n| format!("m{{path=\"/{{id}}\",n=\"{n}\"}} 1 {NOW}\n")))
    };
    let last = || Query::MetricsNow { promql: "m{n='100000'}".into() };
    assert!(!ask("metrics/m.om", series(100_001), last()).await.unwrap().data.is_empty());
    // Loading would stop at the broken line.
    let too_many = series(1_000_001).replace("\"200000\"} 1", "\"200000\"} x");
    let reason = ask("metrics/m.om", too_many, last()).await.unwrap_err();
    assert!(reason.contains("m.om:1000001: more series than the limit of 1000000"), "{reason}");
}

#[tokio::test]
async fn a_target_needs_no_last_error_and_an_invalid_one_spares_the_metrics() {
    let targets =
        "{\"labels\": {}, \"up\": true}\n{\"labels\": {}, \"up\": false, \"last_error\": null}";
    let Data::Targets(targets) = ask("targets.jsonl", targets, Query::Targets).await.unwrap().data
    else {
        panic!()
    };
    assert_eq!(Vec::from_iter(targets.iter().map(|target| target.up)), [true, false]);

    let (user, _) = with_file("targets.jsonl", "{\"up\": \"maybe\"}");
    user.write("metrics/a.om", SAMPLES);
    let scenario = Scenario::open(user.home(), &masker()).unwrap();
    let failure = read(&scenario, "metrics", &request(Query::Targets)).await.unwrap_err();
    assert!(failure.reason.contains("targets.jsonl:1"), "{failure}");
    assert!(!read(&scenario, "metrics", &request(raw())).await.unwrap().data.is_empty());
}
