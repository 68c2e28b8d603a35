//! The toolbox, with no loop around it.

use sentinel::{
    domain::{Investigation, Lesson, Query, Scope},
    tools::{Misuse, Output},
};

use super::rig::Rig;

async fn call(rig: &Rig, name: &str, arguments: &str) -> Result<Output, Misuse> {
    let window = rig.journal().read(Investigation::window).unwrap();
    rig.agent.toolbox().call(name, arguments, window, &Scope::default()).await
}

#[tokio::test]
async fn mistakes_are_explained() {
    let rig = Rig::new("");
    rig.ask().await;
    for (name, arguments, explanation) in [
        ("query_metric", "{}", "the nearest are: query_metrics"),
        ("search_traces", r#"{"service": "cart"}"#, "no tool is named"),
        ("search_logs", "{}", "`query` is required"),
        ("search_logs", r#"{"query": 7}"#, "must be a string"),
        ("search_logs", r#"{"query": "x", "since": "lately"}"#, "such as 15m"),
        ("search_logs", r#"{"query": "x", "source": "prom"}"#, "the nearest are: logs"),
        ("service_status", r#"{"service": "crat"}"#, "the nearest are: cart"),
        ("open_evidence", r#"{"id": "E999"}"#, "there is no evidence E999"),
    ] {
        let misuse = call(&rig, name, arguments).await.unwrap_err();
        assert!(misuse.0.contains(explanation), "{misuse}");
    }
    let output = call(&rig, "search_logs", r#"{"query": "level=loud"}"#).await.unwrap();
    assert!(output.shown().contains("the levels are"), "{}", output.shown());
}

#[tokio::test]
async fn windows_narrow_but_never_pass_the_incidents_now() {
    let rig = Rig::new("");
    rig.ask().await;
    let arguments = r#"{"query": "up", "since": "now-15m", "until": "2999-01-01T00:00:00Z"}"#;
    let window = call(&rig, "query_metrics", arguments).await.unwrap().evidence[0].request.window;
    assert_eq!(window.end, rig.journal().read(Investigation::window).unwrap().end);
    assert_eq!(window.length().num_minutes(), 15);
}

#[tokio::test]
async fn evidence_reopens_whole_or_in_part() {
    let rig = Rig::new("");
    rig.ask().await;
    let first = call(&rig, "query_metrics", r#"{"query": "up"}"#).await.unwrap();
    let id = first.evidence[0].id;
    let again = call(&rig, "open_evidence", &format!(r#"{{"id": "[{id}]"}}"#)).await.unwrap();
    assert_eq!((again.shown(), first.folded().lines().count()), (first.shown(), 1));
    let arguments = format!(r#"{{"id": "{id}", "containing": "up-117"}}"#);
    assert!(call(&rig, "open_evidence", &arguments).await.unwrap().shown().contains("1 series"));
    let status = call(&rig, "service_status", r#"{"service": "CART"}"#).await.unwrap();
    assert!(status.shown().contains("cannot reach the session store"));
}

#[tokio::test]
async fn external_tools_cannot_take_the_place_of_our_own() {
    let rig = Rig::new("");
    rig.ask().await;
    let names: Vec<_> = rig.agent.toolbox().offered().into_iter().map(|tool| tool.name).collect();
    assert!(names.ends_with(&["pods_list".into(), "prom_search_logs".into()]), "{names:?}");
    let output = call(&rig, "pods_list", r#"{"source": "x"}"#).await.unwrap();
    assert!(output.shown().contains(r#"ran pods.list on {"source":"x"}"#));
}

#[tokio::test]
async fn lessons_add_aliases_and_a_log_filter() {
    let rig = Rig::new("").taught(vec![
        Lesson::ToolAlias { alias: "grep".into(), tool: "search_logs".into() },
        Lesson::ArgumentAlias {
            tool: "search_logs".into(),
            alias: "q".into(),
            argument: "query".into(),
        },
        Lesson::DefaultLogFilter { spl: "NOT service=web".into() },
    ]);
    rig.ask().await;
    let output =
        call(&rig, "grep", r#"{"q": "served OR reach | stats count by service"}"#).await.unwrap();
    std::assert_matches!(output.evidence[0].request.query, Query::Logs { .. });
    let digest = &output.evidence[0].digest;
    assert!(digest.contains("cart") && !digest.contains("service=web"), "{digest}");
    assert!(
        matches!(&output.evidence[0].data, sentinel::domain::Data::Table(table) if table.rows.len() == 2)
    );
}
