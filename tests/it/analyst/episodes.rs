//! The window is split into episodes, and what is bad now comes first.

use super::{
    answer, assert_says,
    estate::{Estate, MINUTE, Pod, slow_ledger},
    outcome,
};

/// `search` failed from 08:50 to 09:00.
fn fail_earlier(pod: &mut Pod) {
    if pod.is("search", 40 * MINUTE) && pod.ago > 30 * MINUTE {
        pod.failing = 0.9;
    }
}

#[test]
fn an_earlier_fault_supplies_neither_the_onset_nor_the_impact() {
    let estate = Estate::new(|pod| {
        fail_earlier(pod);
        slow_ledger(pod);
    });
    let report = estate.ask(&[], &[]);
    assert_eq!(outcome(&report), ("cause_found", "ledger"));
    assert!(report["onset"].as_str().unwrap().starts_with("2025-03-04T09:2"), "{report}");
    let (current, history) = answer(&report).split_once("### Earlier, and recovered").unwrap();
    assert!(!current.contains("error share") && history.contains("error share"));
    let asked = estate.ask(&[], &["What was wrong at 08:55?"]);
    assert_eq!(outcome(&asked), ("cause_found", "search"));
}

#[test]
fn a_recovered_fault_is_history_unless_the_question_is_about_it() {
    let estate = Estate::new(fail_earlier);
    let report = estate.ask(&[], &[]);
    assert_eq!(outcome(&report), ("no_fault", "nobody"));
    assert_says(&report, "### Earlier, and recovered\n\n- `search` error share");
    let report = estate.ask(&[], &["Why did requests fail?"]);
    assert_eq!(outcome(&report), ("cause_found", "search"));
    assert_says(&report, "`search` had a fault of type `application.errors` from 08:5");
    assert_eq!(outcome(&estate.ask(&[], &["Why is search failing?"])), ("inconclusive", "search"));
}

#[test]
fn a_page_for_a_recovered_fault_does_not_hide_the_current_one() {
    let estate = Estate::new(|pod| {
        fail_earlier(pod);
        slow_ledger(pod);
    });
    let page = estate.alert("HighErrorRate", "search", "critical", 38 * MINUTE);
    assert_eq!(outcome(&estate.ask(&[page], &[])).1, "ledger");
}

#[test]
fn start_up_is_no_anomaly() {
    let estate = Estate::new(|pod| {
        let warmth = ((60 * MINUTE - pod.ago) as f64 / 60.0).min(1.0);
        (pod.memory, pod.rate) = (1e7 + 6e8 * warmth, 1.0 + 19.0 * warmth);
    });
    assert_eq!(outcome(&estate.ask(&[], &[])).0, "no_fault");
}
