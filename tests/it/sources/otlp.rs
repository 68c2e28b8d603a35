//! The investigation's own trace.

use std::time::Duration;

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use super::{json_reply, serving};
use crate::support::{
    User,
    model::{Model, Reply},
};

fn investigate(collector: &str) -> Value {
    let (user, search) = (User::default(), json!({"query": "quince"}));
    let model =
        Model::script([Reply::call("search_logs", search), Reply::say("It is the quince.")]);
    user.write("cart.log", "ERROR the quince is overripe\n");
    user.configure(&format!("[otlp]\nurl = '{collector}'\n"));
    user.ask(&[&model.flags()[..], &["--logs", "cart.log", "Why quince?"]].concat())
}

#[tokio::test]
async fn spans_follow_the_genai_conventions_and_hold_no_content() {
    let collector = serving("/v1/traces", json_reply(200, json!({}))).await;
    let report = investigate(&collector.uri());
    let bodies: Vec<Value> = collector
        .received_requests()
        .await
        .unwrap()
        .iter()
        .map(|it| it.body_json().unwrap())
        .collect();
    assert!(!json!(bodies).to_string().contains("quince"));
    let spans = bodies
        .iter()
        .flat_map(|it| it["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap());
    let spans: Vec<_> = spans.collect();
    let named = |name: &str| *spans.iter().find(|span| span["name"] == name).expect(name);
    let attribute = |name: &str, key: &str| {
        let attributes = named(name)["attributes"].as_array().unwrap();
        attributes.iter().find(|it| it["key"] == key).expect(key)["value"].clone()
    };
    let root = "invoke_agent sentinel";
    assert_eq!(attribute(root, "gen_ai.conversation.id")["stringValue"], report["id"]);
    assert_eq!(attribute("chat scripted", "gen_ai.usage.input_tokens")["intValue"], "100");
    assert_eq!(
        attribute("execute_tool search_logs", "gen_ai.tool.name")["stringValue"],
        "search_logs"
    );
    assert_eq!(named("query logs")["parentSpanId"], named(root)["spanId"]);
    assert!(spans.iter().all(|span| span["traceId"] == named(root)["traceId"]));
}

#[tokio::test]
async fn a_hung_collector_changes_nothing_in_the_report() {
    let hung =
        serving("/v1/traces", ResponseTemplate::new(200).set_delay(Duration::from_hours(1))).await;
    let report = investigate(&hung.uri());
    assert_eq!(report["answered_by"], "primary");
    assert!(!report["blind_spots"].to_string().contains("otlp"));
}

#[tokio::test]
async fn spans_that_the_collector_rejects_are_reported() {
    let partial = json!({"partialSuccess": {"rejectedSpans": "2", "errorMessage": "over quota"}});
    let (collector, user) =
        (serving("/v1/traces", json_reply(200, partial)).await, User::default());
    let check = super::examine(&user, &format!("[otlp]\nurl = '{}'", collector.uri()), &[]);
    super::assert_holds(check, "rejected 2 spans: over quota");
}
