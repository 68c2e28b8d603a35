//! A silence counts as made only when Alertmanager shows the alert as silenced.

use super::*;

/// Returns the proposal to silence `CartErrors` in `env=prod`, in the source `pages`.
pub fn propose_silence(user: &User, source_toml: &str) -> Value {
    user.configure(&format!(
        "{}{source_toml}[[action]]\nname = 'hush'\nsilence = 'pages'\nalerts = ['CartErrors']\n{}",
        user.with_failing_cart(""),
        grant("sentinel", false).replace("restart", "hush"),
    ));
    user.ask(&["--alert", "CartErrors", "--scope", "env=prod"])["proposals"][0].clone()
}

/// Returns the exit code and the output of approving `proposal`.
pub fn approve_proposal(user: &User, proposal: &Value) -> (i32, String) {
    let output = user.run(&["proposals", "approve", proposal["id"].as_str().unwrap()]);
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn a_silence_matches_an_alert_that_lacks_a_scope_label() {
    let (user, alertmanager) = (User::default(), FakeAlertmanager::start(&[create_cart_alert()]));
    let proposal = propose_silence(&user, &alertmanager.to_toml());
    assert_eq!(
        proposal["action"]["command"],
        r#"silence {alertname="CartErrors", env=""} in pages for 1h"#
    );
    let (exit_code, printed) = approve_proposal(&user, &proposal);
    assert!(exit_code == 0 && printed.contains("it mutes 1 alert"), "{printed}");
}

#[test]
fn a_silence_without_effect_is_a_failure() {
    let (user, alertmanager) = (User::default(), FakeAlertmanager::start(&[create_cart_alert()]));
    alertmanager.state.lock().unwrap().ignores_silences = true;
    let (exit_code, printed) =
        approve_proposal(&user, &propose_silence(&user, &alertmanager.to_toml()));
    assert!(exit_code == 1 && printed.contains("is still not silenced"), "{printed}");
}

#[test]
fn no_silence_is_created_if_it_would_miss_the_alert() {
    let (user, alertmanager) = (User::default(), FakeAlertmanager::start(&[create_cart_alert()]));
    let proposal = propose_silence(&user, &alertmanager.to_toml());
    alertmanager.set_alerts(&[json!({"alertname": "CartErrors", "env": "prod"})]);
    let (exit_code, printed) = approve_proposal(&user, &proposal);
    assert!(exit_code == 1 && printed.contains("no silence was created"), "{printed}");
    assert!(alertmanager.state.lock().unwrap().silences.is_empty());
}
