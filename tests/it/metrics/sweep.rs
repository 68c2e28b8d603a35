//! The sweep's budget, screening and gaps, through `ask`.

use serde_json::{Value, json};

use super::History;
use crate::support::{
    User,
    model::{Model, Reply},
};

fn create_healthy_history() -> History {
    let mut history = History::default();
    for service in ["cart", "web"] {
        history.add_gauge(&format!("up job={service}"), 1.0, 1.0);
        history.add_counter(
            &format!("http_requests_total job={service} route=/ code=200"),
            500.0,
            500.0,
        );
    }
    history
}

/// Adds many steady metrics that sort before any other.
pub fn add_steady_metrics(history: &mut History) {
    for index in 0..100 {
        history.add_counter(&format!("aa_part{index}_errors_total job=web"), 1.0, 1.0);
        history.add_gauge(&format!("aa_part{index}_queue_depth job=web"), 5.0, 5.0);
    }
}

fn ask_about(history: &History, arguments: &[&str]) -> Value {
    let user = User::default();
    user.ask(&[&["--scenario", &history.write_scenario(&user)], arguments].concat())
}

#[track_caller]
pub fn assert_first_suspect(report: &Value, name: &str) {
    assert_eq!(report["suspects"][0]["name"], name, "{}", report["answer"]);
}

#[track_caller]
pub fn assert_blind_spot(report: &Value, text: &str) {
    assert!(report["blind_spots"].to_string().contains(text), "{}", report["blind_spots"]);
    assert_ne!(report["verdict"], "no_fault");
}

#[test]
fn screening_finds_a_changed_metric_among_more_than_the_budget() {
    let add_faults: [fn(&mut History); 2] = [
        |history| _ = history.add_gauge("zz_settlement_backlog job=cart", 10.0, 5000.0),
        |history| _ = history.add_counter("zz_settlement_errors_total job=cart", 0.0, 50.0),
    ];
    for add_fault in add_faults {
        let mut history = create_healthy_history();
        add_steady_metrics(&mut history);
        add_fault(&mut history);
        assert_first_suspect(&ask_about(&history, &[]), "cart");
    }
}

#[test]
fn a_metric_that_screening_finds_steady_is_no_blind_spot() {
    let mut history = create_healthy_history();
    add_steady_metrics(&mut history);
    assert_eq!(ask_about(&history, &[])["blind_spots"], json!([]));
}

#[test]
fn changed_metrics_past_the_budget_are_a_blind_spot() {
    let mut history = create_healthy_history();
    (0..100).for_each(|index| {
        _ = history.add_gauge(&format!("part{index}_entries job=web"), 5.0, 50.0)
    });
    assert_blind_spot(&ask_about(&history, &[]), "limits.sweep_queries");
}

#[test]
fn a_quiet_failing_route_is_found_inside_a_busy_service() {
    let mut history = create_healthy_history();
    history.add_counter("http_requests_total job=cart route=/refund code=200", 1.0, 0.0);
    history.add_counter("http_requests_total job=cart route=/refund code=500", 0.0, 1.0);
    let report = ask_about(&history, &[]);
    assert_first_suspect(&report, "cart");
    assert!(report["evidence"].to_string().contains("/refund"), "{}", report["evidence"]);
}

#[test]
fn a_job_with_a_slower_interval_is_read_beside_a_faster_one() {
    let mut history = create_healthy_history();
    history.add_counter_every(120, "http_requests_total job=shop/pay code=200", 50.0, 30.0);
    history.add_counter_every(120, "http_requests_total job=shop/pay code=500", 0.0, 20.0);
    assert_first_suspect(&ask_about(&history, &[]), "pay");
}

#[test]
fn an_unknown_outcome_is_a_blind_spot() {
    let mut history = create_healthy_history();
    history.add_counter("http_requests_total job=cart route=/ code=KO", 5.0, 5.0);
    assert_blind_spot(&ask_about(&history, &[]), "KO");
}

#[test]
fn a_dropped_value_is_a_blind_spot_only_if_it_resembles_the_scope() {
    let ask_with = |environment| {
        let mut history = create_healthy_history();
        history.add_gauge(&format!("up job=pay env={environment}"), 1.0, 0.0);
        ask_about(&history, &["--scope", "env=prod"])
    };
    assert_blind_spot(&ask_with("prod-eu"), "1 with env=prod-eu");
    let report = ask_with("staging");
    assert_eq!(report["blind_spots"], json!([]));
    assert!(report["evidence"].to_string().contains("staging"), "{}", report["evidence"]);
}

#[test]
fn an_exporter_that_is_down_is_a_blind_spot_and_no_suspect() {
    let user = User::default();
    let mut history = create_healthy_history();
    history.add_gauge("up job=orders instance=a", 1.0, 0.0).add_gauge(
        "pg_up job=orders instance=a",
        1.0,
        1.0,
    );
    let target =
        json!({"labels": {"job": "orders", "instance": "a"}, "up": false, "last_error": ""});
    user.write("incident/targets.jsonl", target.to_string());
    let report = user.ask(&["--scenario", &history.write_scenario(&user)]);
    assert_blind_spot(&report, "exporters are down");
    assert_eq!(report["suspects"], json!([]));
}

#[test]
fn tools_reach_a_metric_that_the_sweep_left_out() {
    let user = User::default();
    user.configure("[limits]\nsweep_queries = 9\nsweep_head_start = '2m'\n");
    let mut history = create_healthy_history();
    history.add_gauge("zz_settlement_entries job=cart", 10.0, 5000.0);
    history.add_gauge("zz_banner_entries job=web", 10.0, 10.0);
    let model = Model::script([
        Reply::call("find_metrics", json!({"query": "cart"})),
        Reply::call("service_status", json!({"service": "cart"})),
        Reply::say("It is inconclusive."),
    ]);
    user.ask(&[&["--scenario", &history.write_scenario(&user)], &model.flags()[..]].concat());
    let requests = model.requests();
    let find_result = |count: usize| {
        let request = requests.iter().find(|request| request.tool_results().len() == count);
        request.unwrap().tool_results()[count - 1].to_owned()
    };
    let (names, status) = (find_result(1), find_result(2));
    assert!(names.contains("zz_settlement_entries") && !names.contains("zz_banner"), "{names}");
    assert!(status.contains("zz_settlement_entries"), "{status}");
}
