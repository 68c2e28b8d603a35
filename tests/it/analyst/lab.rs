//! Real programs: the lab's recordings, and a few of its faults injected live.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use serde_json::Value;

use super::{answer, assert_says};
use crate::support::{User, eventually};

const RECORDINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/recordings");

/// A loaded machine must not turn a slow debug build into a timeout.
fn create_user() -> User {
    let user = User::default();
    user.configure("[limits]\nsource_call = '5m'\nprobe = '5m'\nrun = '10m'\n");
    user
}

fn ask_recording(name: &str) -> Value {
    create_user().ask(&["--scenario", &format!("{RECORDINGS}/{name}")])
}

#[test]
fn accuracy_on_the_recordings_does_not_regress() {
    let output = create_user().stdout(&["eval", "--json", "--jobs", "2", RECORDINGS]);
    let scores: Value = serde_json::from_str(&output).unwrap();
    let get_ratio = |group: &str, name: &str| {
        scores[group][name].as_f64().unwrap() / scores[group]["cases"].as_f64().unwrap()
    };
    assert!(scores["incidents"]["cases"].as_u64().unwrap() >= 20);
    assert!(get_ratio("incidents", "top1") >= 0.9, "{scores:#}");
    assert!(get_ratio("incidents", "joint") >= 0.85, "{scores:#}");
    assert!(get_ratio("incidents", "found") >= 0.7, "{scores:#}");
    // Two known misses: `memory-leak` and `queue-backlog`.
    assert!(scores["incidents"]["false_blame"].as_u64().unwrap() <= 2, "{scores:#}");
    assert_eq!(scores["incidents"]["no_fault"], 0, "{scores:#}");
    assert_eq!(scores["false_pages"]["false_blame"], 0, "{scores:#}");
    // The goal is 0.9. Short histories and sparse traces leave the rest `inconclusive`.
    assert!(get_ratio("false_pages", "no_fault") >= 0.3, "{scores:#}");
}

#[test]
fn the_answer_opens_with_the_fault_its_onset_and_its_trigger() {
    let report = ask_recording("nginx-wrong-port");
    let injection =
        std::fs::read_to_string(format!("{RECORDINGS}/nginx-wrong-port/injection.json"));
    let injection: Value = serde_json::from_str(&injection.unwrap()).unwrap();
    let parse_time =
        |time: &Value| time.as_str().unwrap().parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    let cause = &report["suspects"][0];
    assert_eq!(
        (&cause["name"], &cause["fault_type"]),
        (&"nginx".into(), &"config.wrong_address".into())
    );
    assert!(
        (parse_time(&report["onset"]) - parse_time(&injection["onset"])).num_seconds().abs() <= 20
    );
    assert!(cause["trigger"]["summary"].as_str().unwrap().contains("nginx"));
    let headline = answer(&report).lines().next().unwrap();
    for part in
        ["**`nginx` is connecting to an address", ", since ", ", after a commit", "Confidence: "]
    {
        assert!(headline.contains(part), "{headline}");
    }
    assert_says(&report, "Consider rolling back");
}

#[test]
fn a_healthy_period_reports_the_fault_before_it_as_history() {
    let report = ask_recording("harmless-deploy.orders");
    assert_eq!(report["verdict"], "no_fault", "{}", answer(&report));
    assert_says(&report, "### Earlier, and recovered");
    let coverage = report["coverage"].as_array().unwrap();
    let of_orders = coverage
        .iter()
        .find(|group| group["entities"].as_array().unwrap().contains(&"orders".into()));
    assert_eq!(
        of_orders.unwrap()["aspects"],
        serde_json::json!(["availability", "errors", "latency", "saturation"])
    );
}

/// Injects `fault` into a running stack, checks the diagnosis, heals it and waits for `no_fault`.
fn diagnose_live(fault: &str) {
    let mut lab = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/run"))
        .args(["live", fault])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut line = String::new();
    BufReader::new(lab.stdout.take().unwrap()).read_line(&mut line).unwrap();
    let stack: Value = serde_json::from_str(&line).unwrap();
    let get_text = |key: &str| stack[key].as_str().unwrap();
    let user = create_user();
    let sources = [
        ["--prometheus", get_text("prometheus_url")],
        ["--alertmanager", get_text("alertmanager_url")],
        ["--logs", get_text("log_directory")],
    ];
    let report = user.ask(&[sources.as_flattened(), &[get_text("question")]].concat());
    let cause = &report["suspects"][0];
    assert_eq!(
        (&report["verdict"], &cause["name"], &cause["fault_type"]),
        (&"cause_found".into(), &stack["truth"]["root_cause"], &stack["truth"]["fault_type"]),
        "{}",
        answer(&report)
    );
    writeln!(lab.stdin.as_mut().unwrap()).unwrap();
    eventually("the recovery", || {
        std::thread::sleep(std::time::Duration::from_secs(5));
        let report = user.ask(sources.as_flattened());
        (report["verdict"] != "cause_found" && answer(&report).contains("Earlier, and recovered"))
            .then_some(())
    });
    drop(lab.stdin.take());
    assert!(lab.wait().unwrap().success());
}

#[test]
#[ignore = "needs the lab's servers, and root"]
fn live_a_table_lock_is_diagnosed_and_then_history() {
    diagnose_live("table-lock");
}

#[test]
#[ignore = "needs the lab's servers, and root"]
fn live_a_full_redis_is_diagnosed_and_then_history() {
    diagnose_live("redis-full");
}

#[test]
#[ignore = "needs the lab's servers, and root"]
fn live_a_killed_service_is_diagnosed_and_then_history() {
    diagnose_live("service-killed");
}
