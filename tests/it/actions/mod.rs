//! Proposals, the gate and the audit log, through the real binary.

pub mod alertmanager;
mod approval;
mod audit;
mod binding;
mod gate;
mod interrupted;
mod lifecycle;
mod live;
mod recovery;
mod silence;

use std::{io::Write, process::Stdio};

use serde_json::{Value, json};

use self::alertmanager::FakeAlertmanager;
use crate::support::{
    User,
    model::{Model, Reply, Seen},
};

/// `restart` leaves a file behind each time that it runs.
const ACTION: &str = r#"
[[action]]
name = "restart"
command = ["mktemp", "ran-{service}-XXXXXX"]
parameters.service = { type = "string" }
undo = "Start it again."
verify_for = "0s"
"#;

fn grant(agent: &str, unattended: bool) -> String {
    format!(
        "[[grant]]\nagent = \"{agent}\"\nactions = [\"restart\"]\ntargets = [\"*\"]\nexpires = 2999-01-01T00:00:00Z\nunattended = {unattended}\n"
    )
}

fn risk(score: f64, confidence: f64) -> Reply {
    Reply::say(json!({"reason": "scripted", "score": score, "confidence": confidence}))
}

fn is_risk_call(seen: &Seen) -> bool {
    seen.text().contains("You score the risk")
}

/// Proposes restarting `service`, then answers; it scores every risk as nil.
fn proposer(service: &'static str) -> Model {
    Model::with(move |seen| match seen.number {
        _ if is_risk_call(seen) => risk(0.0, 1.0),
        _ if seen.tool_results().is_empty() => Reply::call(
            "propose_fix",
            json!({"summary": "Restart it.", "action": "restart", "parameters": {"service": service}}),
        ),
        _ => Reply::say("Consider a restart."),
    })
}

/// Scores every risk as nil and proposes nothing, so the built-in analyst drafts the fix.
pub fn create_risk_scorer() -> Model {
    Model::with(|seen| if is_risk_call(seen) { risk(0.0, 1.0) } else { Reply::say("Hm.") })
}

fn create_cart_alert() -> Value {
    json!({"alertname": "CartErrors", "service": "cart"})
}

fn runs(user: &User) -> Vec<String> {
    let names = std::fs::read_dir(user.home().join(".config/sentinel"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name != "config.toml").collect()
}

/// The exit code and the verdict of `sentinel gate`.
fn consult(user: &User, request: &Value) -> (i32, Value) {
    let mut child =
        user.command(&["gate"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(request.to_string().as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap_or_default())
}

fn restart(service: &str) -> Value {
    json!({"agent": "bot", "action": "restart", "parameters": {"service": service}})
}
