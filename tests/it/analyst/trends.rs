//! What watch mode makes of two sweeps.

use chrono::TimeDelta;
use sentinel::{
    agent::analyst::trend,
    domain::{Findings, Investigation, Trend},
};

use super::{
    estate::{Estate, MINUTE, Pod},
    steering::sweep,
};

/// Compares a sweep with one of two minutes before.
async fn watched(earlier: fn(&mut Pod), later: fn(&mut Pod)) -> Trend {
    let mut first = Estate::new(earlier);
    first.now -= TimeDelta::minutes(2);
    let before: Findings = sweep(first, 90, Vec::new(), None).await;
    let after = sweep(Estate::new(later), 90, Vec::new(), None).await;
    trend(&before, &after, &Investigation::default()).0
}

fn slow(pod: &mut Pod, minutes: i64, latency: f64) {
    if pod.is("ledger", minutes * MINUTE) {
        pod.latency = latency;
    }
}

#[tokio::test]
async fn a_fault_that_only_goes_on_is_unchanged() {
    assert_eq!(watched(|pod| slow(pod, 2, 0.03), |pod| slow(pod, 4, 0.03)).await, Trend::Unchanged);
}

#[tokio::test]
async fn a_fault_that_deepens_or_gains_a_sign_is_worse() {
    assert_eq!(watched(|pod| slow(pod, 5, 0.3), |pod| slow(pod, 7, 0.9)).await, Trend::Worse);
    let now_failing = |pod: &mut Pod| {
        slow(pod, 7, 0.3);
        pod.failing = if pod.is("ledger", 2 * MINUTE) { 0.5 } else { pod.failing };
    };
    assert_eq!(watched(|pod| slow(pod, 5, 0.3), now_failing).await, Trend::Worse);
}
