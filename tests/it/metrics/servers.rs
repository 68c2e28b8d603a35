//! The sweep against a real Prometheus, and against fakes of what only other servers do.

use std::path::PathBuf;

use serde_json::{Value, json};
use wiremock::{
    Mock, MockServer, Request, ResponseTemplate,
    matchers::{any, path},
};

use super::{
    History, get_window,
    sweep::{add_steady_metrics, assert_blind_spot, assert_first_suspect},
};
use crate::support::{User, servers::Server};

fn ask_server(url: &str, arguments: &[&str]) -> Value {
    let time = get_window().end.to_rfc3339();
    User::default()
        .ask(&[&["--prometheus", url, "--at", &time, "--since", "1h"], arguments].concat())
}

/// Only screening finds cart's errors, and only `exported_namespace` puts them in the scope.
fn write_collector_history(user: &User) -> PathBuf {
    let mut history = History::default();
    add_steady_metrics(&mut history);
    history.add_gauge("up job=otel-collector", 1.0, 1.0);
    let cart = "job=otel-collector namespace=monitoring exported_namespace=shop exported_job=cart";
    history.add_counter(&format!("zz_settlement_errors_total {cart}"), 0.0, 50.0);
    history.add_gauge("zz_backlog job=reports namespace=billing", 10.0, 9000.0);
    user.write("history.om", history.format_open_metrics())
}

#[test]
#[ignore = "needs Prometheus"]
fn live_screening_and_scope_work_on_prometheus() {
    let user = User::default();
    let server = Server::prometheus("{}", "", Some(&write_collector_history(&user)));
    let report = ask_server(&server.url, &["--scope", "namespace=shop", "--scope", "env=prod"]);
    assert_first_suspect(&report, "cart");
    assert!(!report["suspects"].to_string().contains("reports"));
    assert_eq!(report["blind_spots"], json!([]));
}

fn create_reply(data: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(json!({"status": "success", "data": data}))
}

fn create_refusal(reason: &str) -> ResponseTemplate {
    ResponseTemplate::new(400)
        .set_body_json(json!({"status": "error", "errorType": "bad_data", "error": reason}))
}

/// Google Managed Prometheus refuses a regular expression on `__name__`.
#[tokio::test]
async fn a_refused_name_pattern_is_avoided_and_a_refused_query_is_a_blind_spot() {
    let server = MockServer::start().await;
    let list_names = |request: &Request| match request
        .url
        .query_pairs()
        .any(|(_, value)| value.contains("__name__=~"))
    {
        true => create_refusal("=~ is an unsupported matchtype for the __name__ label"),
        false => create_reply(json!(["http_requests_total"])),
    };
    Mock::given(path("/api/v1/label/__name__/values"))
        .respond_with(list_names)
        .mount(&server)
        .await;
    Mock::given(path("/api/v1/labels"))
        .respond_with(create_reply(json!(["code", "job"])))
        .mount(&server)
        .await;
    let evaluate = |request: &Request| match request.url.as_str().contains("http_requests_total") {
        true => create_refusal("quota exceeded"),
        false => create_reply(json!({"resultType": "vector", "result": []})),
    };
    Mock::given(any()).respond_with(evaluate).mount(&server).await;
    let url = server.uri();
    let report = tokio::task::spawn_blocking(move || ask_server(&url, &["--scope", "env=prod"]))
        .await
        .unwrap();
    assert_blind_spot(&report, "quota exceeded");
}
