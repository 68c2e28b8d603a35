use chrono::{TimeDelta, Utc};
use sentinel::{
    config::Config,
    engine::{Engine, Setup},
};

use super::{
    blamed, learn,
    recording::{CPU, Change, ERRORS, LATENCY, SLOW_PAYMENTS, THREADS, record},
};
use crate::support::User;

/// Payments is slow, and the report job happens to be busy at the same time.
pub fn noisy(user: &User, seed: u64, busier: f64) -> String {
    record(user, seed, &[&SLOW_PAYMENTS[..], &[("nightly-report", CPU, busier)]].concat())
}

fn ask(user: &User, scenario: &str) -> String {
    blamed(&user.ask(&["--scenario", scenario])).to_owned()
}

/// A user whose profile has learnt that the report job's CPU is noise.
pub fn taught() -> User {
    let user = User::default();
    let first = noisy(&user, 1, 16.0);
    assert_eq!(ask(&user, &first), "nightly-report");
    let graded = user.stdout(&["learn", "correct", "--cause", "payments"]);
    assert!(graded.contains("blamed nightly-report, but it was payments"), "{graded}");
    let outcomes = learn(&user, &[]);
    assert_eq!(outcomes[0]["ending"]["kind"], "promoted", "{outcomes:#}");
    std::fs::remove_dir_all(first).unwrap();
    user
}

#[test]
fn a_noisy_batch_job_is_learnt_and_a_real_fault_in_it_is_still_found() {
    let user = taught();
    let another_night = noisy(&user, 2, 19.0);
    assert_eq!(ask(&User::default(), &another_night), "nightly-report");
    assert_eq!(ask(&user, &another_night), "payments");

    let faults: [&[Change]; 2] = [
        &[("nightly-report", CPU, 16.0), ("nightly-report", ERRORS, 400.0)],
        &[("nightly-report", CPU, 80.0), ("web", LATENCY, 2.0)],
    ];
    for (seed, fault) in (3..).zip(faults) {
        assert_eq!(ask(&user, &record(&user, seed, fault)), "nightly-report", "{fault:?}");
    }
    // The case has outlived its scenario folder.
    assert_eq!(learn(&user, &["test", "--variants"])[0]["variants"], 8);
}

#[test]
fn a_fix_that_would_hide_a_confirmed_fault_is_rejected() {
    let user = User::default();
    let real = record(&user, 5, &[("nightly-report", CPU, 10.0), ("web", LATENCY, 2.0)]);
    let guard = user.ask(&["--scenario", &real]);
    assert!(user.stdout(&["learn", "correct", "--cause", "nightly-report"]).contains("pass"));
    ask(&user, &noisy(&user, 1, 16.0));
    user.stdout(&["learn", "correct", "--cause", "payments"]);

    let printed = user.stdout(&["learn"]);
    let harm =
        format!("Tried ignoring noise: rejected, it breaks case {}", guard["id"].as_str().unwrap());
    assert!(printed.contains(&harm), "{printed}");
    assert_eq!(ask(&user, &real), "nightly-report");
}

#[test]
fn the_cause_that_an_incident_is_resolved_with_is_a_correction() {
    let user = User::default();
    ask(&user, &noisy(&user, 1, 16.0));
    assert_eq!(learn(&user, &["runs"])[0]["flaws"], serde_json::json!([]));
    user.stdout(&["resolve", "--cause", "payments was slow, and so web was"]);
    assert!(user.stdout(&["learn", "runs"]).contains("but it was payments"));
    let history = user.stdout(&["history"]);
    assert!(
        history.contains("confirmed: payments was") && !history.contains("nightly"),
        "{history}"
    );
}

#[test]
fn a_live_failure_is_frozen_with_its_telemetry() {
    let user = User::default();
    user.configure(&user.with_failing_cart(""));
    user.ask(&[]);
    user.stdout(&["learn", "correct", "--cause", "cart"]);
    assert_eq!(learn(&user, &[])[0]["ending"]["kind"], "passes");
    user.configure("");
    assert!(user.stdout(&["learn", "test"]).contains("pass"));
}

#[test]
fn a_demo_becomes_a_case_only_when_it_is_named() {
    let user = User::default();
    user.stdout(&["demo", "false-page"]);
    let graded = learn(&user, &["correct", "--no-fault"]);
    assert!(user.stdout(&["learn"]).starts_with("Nothing to learn"));
    learn(&user, &[graded["summary"]["id"].as_str().unwrap()]);
    assert_eq!(learn(&user, &["cases"])[0]["id"], graded["summary"]["id"]);
}

#[test]
fn a_correction_must_name_a_service_that_was_seen() {
    let user = User::default();
    ask(&user, &noisy(&user, 1, 16.0));
    let message = user.refusal(&["learn", "correct", "--cause", "paymnets"]);
    assert!(message.contains("the nearest are: payments"), "{message}");
    assert!(user.refusal(&["learn", "--review"]).contains("needs a model"));
}

#[test]
fn a_case_says_what_had_expired_before_it_was_frozen() {
    let user = User::default();
    user.configure(&user.with_failing_cart(""));
    user.ask(&[]);
    user.stdout(&["learn", "correct", "--cause", "cart"]);
    user.write("logs/cart.log", "");
    for _ in 0..2 {
        let printed = user.stdout(&["learn"]);
        assert!(printed.contains("Missing from the case: logs (logs): some of"), "{printed}");
    }

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let unread = user.command(&["learn", "test"]).stdout(writer).status().unwrap();
    assert_eq!(unread.code(), Some(1), "a closed pipe must not turn a failure into a pass");
}

#[tokio::test]
async fn a_look_after_the_recovery_does_not_fail_the_run() {
    let user = User::default();
    let config = user.configure(&user.with_failing_cart(""));
    let id = user.ask(&["--since", "45m"])["id"].as_str().unwrap().into();
    let later = Setup {
        config: Config::load(Some(&config)).unwrap(),
        data_dir: Some(user.data_dir()),
        at: Some(Utc::now() + TimeDelta::days(2)),
        ..Setup::default()
    };
    let mut engine = Engine::resume(&later, &id).unwrap();
    let run = engine.ask("Is it over?".into(), None, |_| {}).await.unwrap();
    assert_eq!(run.report().unwrap().suspects, []);
    assert!(user.stdout(&["learn", "correct", "--cause", "cart"]).contains("  pass  "));
    assert_eq!(learn(&user, &[])[0]["ending"]["kind"], "passes");
}

#[test]
fn a_metric_that_the_sweep_passes_over_is_learnt() {
    let user = User::default();
    let fault = [("web", LATENCY, 2.0), ("payments", THREADS, 40.0)];
    assert_eq!(ask(&user, &record(&user, 1, &fault)), "web");
    user.stdout(&["learn", "correct", "--cause", "payments"]);
    let printed = user.stdout(&["learn"]);
    assert_eq!(
        user.stdout(&["learn", "diff"]),
        format!("+ analyst: always read {THREADS}\n"),
        "{printed}"
    );
    assert_eq!(ask(&user, &record(&user, 2, &fault)), "payments");
}

#[test]
fn a_dependency_that_no_trace_shows_is_learnt() {
    let user = User::default();
    let fault = [("web", LATENCY, 8.0), ("payments", LATENCY, 6.0)];
    assert_eq!(ask(&user, &record(&user, 1, &fault)), "web");
    user.stdout(&["learn", "correct", "--cause", "payments"]);
    let printed = user.stdout(&["learn"]);
    assert_eq!(
        user.stdout(&["learn", "diff"]),
        "+ analyst: web depends on payments\n",
        "{printed}"
    );
    assert_eq!(ask(&user, &record(&user, 2, &fault)), "payments");
}

#[test]
fn the_symptom_that_fired_the_alert_is_never_learnt_as_noise() {
    let user = User::default();
    let fault = [("web", LATENCY, 30.0), ("payments", LATENCY, 3.0)];
    assert_eq!(ask(&user, &record(&user, 1, &fault)), "web");
    user.stdout(&["learn", "correct", "--cause", "payments"]);
    let printed = user.stdout(&["learn"]);
    assert!(printed.contains("No fix was found"), "{printed}");
}
