//! A real MCP server, on the official Python SDK.

use std::{process::Command, time::Duration};

use sentinel::{
    domain::{FailureKind, Query, Request},
    sources::Backend,
};
use serde_json::json;
use tempfile::TempDir;
use wiremock::ResponseTemplate;

use super::{assert_holds, backend, data, examine, last_hour, serving};
use crate::support::{
    User,
    model::{Model, Reply},
    servers::{Server, free_port, stack_dir},
};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/sources/mcp_server.py");

fn call(tool: &str, name: &str) -> Request {
    last_hour(Query::External {
        tool: tool.to_owned(),
        arguments: json!({"name": name}).to_string(),
    })
}

async fn offers_only_the_listed_tool(source: &dyn Backend) -> String {
    source.probe().await.unwrap();
    let tools = source.external_tools();
    assert_eq!((tools.len(), &*tools[0].description), (1, "Whether a feature flag is on."));
    assert_eq!(tools[0].schema["required"], json!(["name"]));
    for refused in [call("delete_flag", "checkout"), call("flag_state", "unknown")] {
        assert_eq!(source.read(&refused).await.unwrap_err().kind, FailureKind::BadQuery);
    }
    data!(Text, source.read(&call("flag_state", "checkout")).await.unwrap())
}

async fn recovers(source: &dyn Backend) {
    let well = async {
        while source.probe().await.is_err() {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), well).await.unwrap();
    source.read(&call("flag_state", "checkout")).await.unwrap();
}

#[tokio::test]
#[ignore = "needs Python's mcp package"]
async fn live_mcp_over_stdio_gets_no_variables_and_is_restarted() {
    let command = format!(
        "kind = 'mcp'\ncommand = [{:?}, {SCRIPT:?}]\n",
        stack_dir().join("venv/bin/python")
    );
    let source = backend(&format!("{command}tools = ['flag_state']"));
    assert_eq!(offers_only_the_listed_tool(&*source).await, "checkout is on; manifest=None");
    let crash = source.read(&call("flag_state", "crash")).await;
    assert_eq!(crash.unwrap_err().kind, FailureKind::Unavailable);
    recovers(&*source).await;

    let user = User::default();
    user.configure(&format!(
        "[[source]]\n{command}tools = ['flag_state']\n[limits]\nprobe = '60s'\nsweep_head_start = '60s'"
    ));
    let model = Model::with(|seen| match seen.tools().iter().find(|it| it.contains("flag")) {
        Some(tool) if seen.tool_results().is_empty() => Reply::call(tool, json!({"name": "dark"})),
        _ => Reply::say("Done."),
    });
    assert_holds(&user.ask(&model.flags())["evidence"], "dark is on");
    let misspelt = format!("[[source]]\n{command}tools = ['flag_state', 'flag_list']");
    assert_holds(examine(&User::default(), &misspelt, &[]), "it has no tool `flag_list`");
}

#[tokio::test]
#[ignore = "needs Python's mcp package"]
async fn live_mcp_over_http_comes_back_with_its_server() {
    let port = free_port();
    let mut command = Command::new(stack_dir().join("venv/bin/python"));
    command.args([SCRIPT, &port.to_string()]);
    let url = format!("http://127.0.0.1:{port}/mcp");
    let mut server =
        Server::launch(url.clone(), TempDir::new().unwrap(), command, &["--no-fail", "-I", &url]);
    let source = backend(&format!("{}tools = ['flag_state']", server.source("mcp")));
    assert_holds(offers_only_the_listed_tool(&*source).await, "checkout is on");
    server.stop();
    assert_eq!(source.probe().await.unwrap_err().kind, FailureKind::Unavailable);
    server.start();
    recovers(&*source).await;
}

#[tokio::test]
async fn a_refused_credential_and_a_missing_list_are_named() {
    let (server, user) = (serving("/", ResponseTemplate::new(401)).await, User::default());
    let config = format!("[[source]]\nkind = 'mcp'\nurl = '{}'\ntoken_env = 'KEY'\n", server.uri());
    let check = examine(&user, &format!("{config}tools = ['a']"), &[("KEY", "key")]);
    assert_eq!(check["state"], "refused", "{check}");
    assert_eq!(server.received_requests().await.unwrap()[0].headers["authorization"], "Bearer key");
    assert_holds(examine(&user, &format!("{config}tools = []"), &[]), "list the read-only tools");
}

#[tokio::test]
async fn resources_and_structured_content_are_kept_and_the_rest_is_a_gap() {
    let respond = |request: &wiremock::Request| {
        let Ok(call) = request.body_json::<serde_json::Value>() else {
            return ResponseTemplate::new(405);
        };
        let mut content = vec![
            json!({"type": "text", "text": "1 flag"}),
            json!({"type": "resource", "resource": {"uri": "flags://dark", "text": "rollout: 40%"}}),
        ];
        if call["params"]["arguments"]["name"] == "linked" {
            content.push(json!({"type": "resource_link", "uri": "flags://log", "name": "log"}));
        }
        let result = match call["method"].as_str().unwrap() {
            "initialize" => json!({
                "protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                "serverInfo": {"name": "flags", "version": "1"},
            }),
            "tools/call" => json!({"content": content, "structuredContent": {"owner": "web"}}),
            _ => return ResponseTemplate::new(202),
        };
        super::json_reply(200, json!({"jsonrpc": "2.0", "id": call["id"], "result": result}))
    };
    let server = serving("/", respond).await;
    let source =
        backend(&format!("kind = 'mcp'\nurl = '{}'\ntools = ['flag_state']", server.uri()));
    let reading = source.read(&call("flag_state", "dark")).await.unwrap();
    assert_eq!(data!(Text, reading), "1 flag\nflags://dark\nrollout: 40%\n{\"owner\":\"web\"}");
    assert_eq!(reading.gaps, [""; 0]);
    let reading = source.read(&call("flag_state", "linked")).await.unwrap();
    assert_eq!(reading.gaps, ["a linked resource was not read"]);
}
