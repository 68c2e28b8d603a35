//! Jaeger: a real server for the old API, and a fake for v3 as Jaeger 2 serves it.

use std::collections::BTreeSet;

use chrono::{TimeDelta, Utc};
use sentinel::domain::{Query, Timestamp};
use serde_json::json;
use wiremock::{Mock, matchers::path};

use super::{
    assert_holds, backend, backend_at, data, json_reply, last_hour, parameters, scoped, serving,
};
use crate::support::{
    User, eventually,
    servers::{Server, curl},
};

pub fn traced_shop(every: usize) -> Server {
    let (server, intake) = Server::jaeger();
    send_traces(&server, &intake, every);
    server
}

/// An hour of the shop's traces, one in `every` seconds, with `ledger` broken in the last ten minutes.
pub fn send_traces(server: &Server, intake: &str, every: usize) {
    let (now, mut spans) = (Utc::now().timestamp(), Vec::new());
    for age in (1..3500).rev().step_by(every) {
        let (start, harm) = ((now - age) * 1_000_000, if age <= 600 { 900_000 } else { 0 });
        let id = |depth: i64| format!("{:016x}", age * 10 + depth);
        for (depth, service) in (0..).zip(["storefront", "basket", "ledger"]) {
            spans.push(json!({
                "traceId": id(0), "id": id(depth), "parentId": (depth > 0).then(|| id(depth - 1)),
                "name": "handle", "kind": "SERVER", "localEndpoint": {"serviceName": service},
                "timestamp": start + depth * 1000, "duration": (3 - depth) * 20_000 + age % 7 * 300 + harm,
                "tags": if harm > 0 && age % 3 > 0 { json!({"error": "true"}) } else { json!({}) },
            }));
        }
    }
    let user = User::default();
    // The collector drops what its queue cannot hold, so each batch is awaited.
    for batch in spans.chunks(900) {
        let file = user.write("spans.json", json!(batch).to_string());
        curl(&["--json", &format!("@{}", file.display()), intake]).unwrap();
        let last = format!(
            "{}/api/traces/{}",
            server.url,
            batch.last().unwrap()["traceId"].as_str().unwrap()
        );
        eventually("the spans", || curl(&[&last]).filter(|trace| trace.contains("ledger")));
    }
}

#[tokio::test]
#[ignore = "needs Jaeger"]
async fn live_jaeger_is_sampled_across_the_whole_window() {
    let everything = last_hour(Query::Traces { service: None });
    let busy = traced_shop(2);
    let source = backend(&busy.source("jaeger"));
    assert_holds(source.probe().await.unwrap(), "old API, 3 services");
    let dump = source.dump_spans(&everything).await.unwrap();
    assert_holds(dump.gaps.concat(), "a sample");
    let age = |nanos| (Utc::now() - Timestamp::from_timestamp_nanos(nanos)).num_minutes();
    let stretches: BTreeSet<_> =
        dump.items.iter().map(|it| age(it.start_unix_nanos) / 10).collect();
    assert!(stretches.len() >= 6, "{stretches:?}");
    assert!(
        dump.items.iter().any(|it| it.failed && it.parent.is_some() && &*it.service == "ledger")
    );
    let unknown = source.read(&last_hour(Query::Traces { service: Some("legder".into()) })).await;
    assert_holds(unknown.unwrap().notes.concat(), "there are: basket, ledger, storefront");

    let quiet = traced_shop(100);
    let reading = backend(&quiet.source("jaeger"))
        .read(&last_hour(Query::Traces { service: None }))
        .await
        .unwrap();
    assert_eq!((data!(Traces, reading).total_spans, reading.gaps.len()), (35 * 3, 0));
}

#[tokio::test]
async fn v3_is_found_when_the_old_api_is_gone() {
    let server =
        serving("/api/v3/services", json_reply(200, json!({"services": ["cart", "idle"]}))).await;
    let at = Utc::now() - TimeDelta::minutes(3);
    let search = move |request: &wiremock::Request| {
        let query = parameters(request);
        let time = |name: &str| query.get(name)?.parse::<Timestamp>().ok();
        let Some((from, to)) = time("query.start_time_min").zip(time("query.start_time_max"))
        else {
            return json_reply(
                400,
                json!({"error": {"httpCode": 400, "message": "times are required"}}),
            );
        };
        if query["query.service_name"] != "cart" || !(from..=to).contains(&at) {
            return json_reply(
                404,
                json!({"error": {"httpCode": 404, "message": "No traces found"}}),
            );
        }
        let nanos = at.timestamp_nanos_opt().unwrap().to_string();
        let resource = |(id, namespace)| {
            let attributes = [("service.name", "cart"), ("k8s.namespace.name", namespace)]
                .map(|(key, value)| json!({"key": key, "value": {"stringValue": value}}));
            let span = json!({"traceId": id, "spanId": id, "name": "get", "startTimeUnixNano": nanos, "endTimeUnixNano": nanos});
            json!({"resource": {"attributes": attributes}, "scopeSpans": [{"spans": [span]}]})
        };
        json_reply(
            200,
            json!({"result": {"resourceSpans": ([("0a", "shop"), ("0b", "staging")].map(resource))}}),
        )
    };
    Mock::given(path("/api/v3/traces")).respond_with(search).mount(&server).await;
    let source = backend_at("jaeger", &server);
    assert_holds(source.probe().await.unwrap(), "API v3");
    let request = scoped(last_hour(Query::Traces { service: None }), "namespace", "shop");
    let reading = source.read(&request).await.unwrap();
    assert_eq!((data!(Traces, reading).total_spans, reading.gaps.len()), (1, 0));
}
