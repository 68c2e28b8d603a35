//! Ordinary counters and histograms, with one kind of fault at a time.

use super::{
    answer, assert_says,
    estate::{Estate, HOUR, MINUTE, slow_ledger},
    outcome,
};
use crate::support::User;

#[test]
fn a_slow_callee_is_the_cause_and_its_callers_are_the_chain() {
    let estate = Estate::new(slow_ledger);
    let report = estate.ask(&[estate.alert("HighLatency", "web", "critical", 8 * MINUTE)], &[]);
    assert_eq!(outcome(&report), ("cause_found", "ledger"));
    assert_says(&report, "`ledger` → `orders` → `web`");
    assert_says(&report, "at 09:20:30 UTC");
}

#[test]
fn with_no_call_graph_the_quicker_service_is_taken_for_the_callee() {
    let report = Estate { has_graph: false, ..Estate::new(slow_ledger) }.ask(&[], &[]);
    assert_eq!(outcome(&report), ("cause_found", "ledger"));
}

#[test]
fn errors_are_traced_to_the_one_replica_where_they_start() {
    let estate = Estate::new(|pod| {
        if pod.is("orders", 6 * MINUTE) && pod.replica == 1 {
            pod.failing = 0.6;
        }
    });
    let report = estate.ask(&[], &[]);
    assert_eq!(outcome(&report), ("cause_found", "orders"));
    assert_says(&report, "orders-6d8f7c9b54-m9vzt");
    assert!(!answer(&report).contains("x2kqp"));
}

#[test]
fn a_leak_with_no_step_is_found_against_its_limit() {
    let estate = Estate::new(|pod| {
        if pod.service == "search" {
            pod.memory = 9.8e8 - 7e8 * pod.ago as f64 / HOUR as f64;
        }
    });
    let report = estate.ask(&[], &[]);
    assert_eq!(outcome(&report), ("cause_found", "search"));
    assert_says(&report, "against its limit rose");
}

#[test]
fn a_service_whose_series_vanish_is_down() {
    let report = Estate::new(|pod| pod.exists = !pod.is("ledger", 7 * MINUTE)).ask(&[], &[]);
    assert_eq!(outcome(&report), ("cause_found", "ledger"));
    assert_says(&report, "was last reported at");
}

#[test]
fn a_worse_fault_that_has_ended_does_not_hide_the_present_one() {
    let estate = Estate::new(|pod| {
        if pod.is("search", 40 * MINUTE) && pod.ago > 30 * MINUTE {
            (pod.cpu, pod.latency) = (4.0, 5.0);
        }
        slow_ledger(pod);
    });
    let report = estate.ask(&[estate.alert("HighLatency", "web", "critical", 8 * MINUTE)], &[]);
    assert_eq!(outcome(&report), ("cause_found", "ledger"));
}

#[test]
fn counter_resets_and_a_gap_in_scraping_are_no_fault() {
    let estate =
        Estate::new(|pod| pod.restarts_now = pod.service == "orders" && pod.ago == 4 * MINUTE);
    let estate = Estate { stretches: vec![(HOUR, 25 * MINUTE), (20 * MINUTE, 0)], ..estate };
    assert_eq!(outcome(&estate.ask(&[], &[])).0, "no_fault");
}

#[test]
fn one_minute_of_history_is_enough() {
    let estate = Estate::new(|pod| pod.failing = if pod.is("search", 25) { 0.9 } else { 0.0 });
    let report = Estate { stretches: vec![(MINUTE, 0)], scrape: 2, ..estate }.ask(&[], &[]);
    assert_eq!(outcome(&report), ("cause_found", "search"));
}

#[test]
fn two_equal_and_unrelated_faults_are_inconclusive() {
    let estate = Estate::new(|pod| {
        if pod.is("search", 5 * MINUTE) || pod.is("ledger", 5 * MINUTE) {
            pod.cpu = 2.0;
        }
    });
    let report = estate.ask(&[], &[]);
    assert_eq!(outcome(&report).0, "inconclusive");
    assert_says(&report, "`search` rate of `container_cpu_usage_seconds_total` rose");
    assert_says(&report, "`ledger` rate of `container_cpu_usage_seconds_total` rose");
}

#[test]
fn no_fault_needs_every_source_whole_and_fresh() {
    let quiet = || Estate::new(|_| {});
    assert_eq!(outcome(&quiet().ask(&[], &[])).0, "no_fault");
    assert_eq!(outcome(&quiet().ask(&[], &["--chaos", "alerts=kill"])).0, "inconclusive");
    let stale = Estate { stretches: vec![(HOUR, 20 * MINUTE)], ..quiet() };
    assert_eq!(outcome(&stale.ask(&[], &[])).0, "inconclusive");
}

#[test]
fn what_the_budget_leaves_out_is_a_blind_spot() {
    let user = User::default();
    user.configure("[limits]\nsweep_queries = 9\n");
    let report = user.ask(&["--scenario", &Estate::new(|_| {}).record(&user, "quiet", &[])]);
    assert_eq!(outcome(&report).0, "inconclusive");
    assert!(report["blind_spots"].to_string().contains("limits.sweep_queries"), "{report}");
}

#[test]
fn a_service_that_no_source_knows_is_not_called_well() {
    let well = Estate::new(|_| {});
    assert_eq!(outcome(&well.ask(&[], &["Why is search-service slow?"])).0, "no_fault");
    assert_eq!(outcome(&well.ask(&[], &["Why is everything so slow?"])).0, "no_fault");
    let report = well.ask(&[], &["Why is checkout slow?"]);
    assert_eq!(outcome(&report).0, "inconclusive");
    assert_says(&report, "`checkout` may lie outside these sources");
}

#[test]
fn a_fault_that_is_older_than_a_few_minutes_of_data_is_not_called_health() {
    let young = Estate { stretches: vec![(4 * MINUTE, 0)], scrape: 10, ..Estate::new(slow_ledger) };
    let report = young.ask(&[], &[]);
    assert_eq!(outcome(&report).0, "inconclusive");
    assert_says(&report, "too little history");
}
