//! `sentinel mcp`, as the official Python client and a bare one see it.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::support::{
    User,
    app::{App, CULPRIT},
    servers::{Server, dead_port, stack_dir},
};

const RESTART: &str = "[[action]]\nname = 'restart'\ncommand = ['echo', '{service}']\n\
    parameters.service.type = 'string'\nscope.env = 'prod'\nverify_for = '0s'\n\
    [[grant]]\nagent = 'mcp'\nactions = ['restart']\ntargets = ['*']\nexpires = 2999-01-01T00:00:00Z\n";

/// Gives `client` a function that calls a tool, or `tools/list`, and parses its result.
fn connected(
    actions_toml: &str,
    flags: &[&str],
    client: impl FnOnce(&User, &mut dyn FnMut(&str, Value) -> Value),
) {
    let user = User::default();
    user.configure(&format!("{}{actions_toml}", user.with_failing_cart("")));
    let mut command = user.command(&[&["mcp"], flags].concat());
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    let mut output = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut send = move |method: &str, params: Value| {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        writeln!(input, "{request}").unwrap();
        serde_json::from_str::<Value>(&output.next().unwrap().unwrap()).unwrap()
    };
    let about = json!({"name": "test", "version": "1"});
    send(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}),
    );
    client(&user, &mut move |name, arguments| {
        if name == "tools/list" {
            return send(name, arguments)["result"]["tools"].clone();
        }
        let answer = send("tools/call", json!({"name": name, "arguments": arguments}));
        let text = answer["result"]["content"][0]["text"].as_str().unwrap();
        serde_json::from_str(text).unwrap_or_else(|_| json!({"error": text}))
    });
    assert!(server.wait().unwrap().success());
}

fn restart(service: &str) -> Value {
    json!({"summary": "Restart it.", "action": "restart", "parameters": {"service": service}})
}

#[test]
fn a_client_can_propose_again_after_an_approval_in_another_terminal() {
    connected(RESTART, &[], |user, call| {
        call("sweep", json!({}));
        for service in ["cart", "web"] {
            let proposed = call("propose_fix", restart(service));
            let id = proposed["proposal"]["id"].as_str().unwrap();
            let listed = user.stdout(&["proposals"]);
            assert!(listed.contains(id) && listed.contains(" UTC, in "), "{listed}");
            assert!(user.stdout(&["proposals", "approve", id]).contains("ran and succeeded"));
        }
    });
}

#[test]
fn the_given_scope_binds_a_client_that_has_not_swept() {
    connected(RESTART, &["--scope", "env=staging"], |_, call| {
        assert_eq!(call("gate", restart("cart"))["rule"], "other_scope");
        let proposed = call("propose_fix", restart("cart"));
        assert_eq!(
            proposed["proposal"]["action"]["verdict"]["objections"][0]["rule"],
            "other_scope"
        );
    });
}

#[test]
fn the_gate_gives_a_client_the_verdict_that_its_proposal_would_get() {
    let model = crate::actions::create_risk_scorer();
    let action = RESTART.replace("scope.env = 'prod'", "undo = 'None needed.'");
    let config = format!("{action}unattended = true\n{}", model.toml("scorer"));
    let blind_spot = format!("127.0.0.1:{}", dead_port());
    for (flags, has_swept, service, expected) in [
        (&[][..], true, "cart", "allow"),
        (&[], true, "search", "review"),
        (&[], false, "cart", "review"),
        (&["--prometheus", &blind_spot], true, "cart", "review"),
        (&["--at", "5s ago"], true, "cart", "block"),
    ] {
        connected(&config, flags, |_, call| {
            if has_swept {
                call("sweep", json!({}));
            }
            let verdict = call("gate", restart(service));
            assert_eq!(verdict["verdict"], expected, "{flags:?}: {verdict}");
            let proposal = &call("propose_fix", restart(service))["proposal"];
            assert_eq!(proposal["action"]["verdict"]["objections"], verdict["objections"]);
            assert_eq!(call("propose_fix", restart(service))["proposal"]["id"], proposal["id"]);
        });
    }
}

#[test]
fn a_sweep_takes_a_scope_and_the_gate_lists_its_actions() {
    connected(RESTART, &["--scope", "cluster=eu"], |_, call| {
        let tools = call("tools/list", json!({}));
        let get_properties = |name: &str| {
            let tool = tools.as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap();
            tool["inputSchema"]["properties"].clone()
        };
        assert_eq!(get_properties("gate")["action"]["enum"], json!(["restart"]));
        assert_eq!(get_properties("sweep")["scope"]["type"], "object");
        for (env, is_blocked) in [("staging", true), ("prod", false)] {
            let report = call("sweep", json!({"scope": {"env": env}}));
            assert_eq!(report["scope"], json!({"cluster": "eu", "env": env}));
            assert_eq!(call("gate", restart("cart"))["rule"] == "other_scope", is_blocked);
        }
        let refusal = call("sweep", json!({"scope": {"cluster": "us"}}));
        assert!(refusal["error"].as_str().unwrap().contains("contradicts"), "{refusal}");
    });
}

#[test]
#[ignore = "needs Prometheus and the Python MCP client"]
fn live_the_official_client_gets_every_tool_and_a_list_that_follows_health() {
    let (user, app) = (User::default(), App::broken_for(600));
    let alertmanager = Server::alertmanager();
    let mut prometheus = app.prometheus(&alertmanager);
    let config = user.configure(&format!(
        "{}[limits]\nprobe = '1s'\nbreaker_cooldown = '200ms'\n[[action]]\nname = 'restart'\ncommand = ['touch', 'restarted']\nundo = 'None needed.'\n\
         [[grant]]\nagent = 'coder'\nactions = ['restart']\nexpires = 2999-01-01T00:00:00Z\nunattended = true\n",
        prometheus.source("prometheus")
    ));
    for protocol in ["legacy", "auto"] {
        let mut client = Command::new(stack_dir().join("venv/bin/python"));
        client.args([
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp/client.py"),
            env!("CARGO_BIN_EXE_sentinel"),
            protocol,
            CULPRIT,
        ]);
        client
            .env_clear()
            .envs(user.command(&[]).get_envs().map(|(name, value)| (name, value.unwrap())));
        let mut client = client.stdout(Stdio::piped()).spawn().unwrap();
        for order in BufReader::new(client.stdout.take().unwrap()).lines() {
            if order.unwrap() == "stop" { prometheus.stop() } else { prometheus.start() }
        }
        assert!(client.wait().unwrap().success(), "{protocol}");
    }
    assert!(user.stdout(&["proposals"]).contains("touch restarted"));
    assert!(!config.with_file_name("restarted").exists());
}
