//! Whether an action worked. The logs of these incidents keep their errors throughout.

use super::*;

/// Returns the id of a pending restart for `CartErrors`.
fn propose_restart(user: &User, alertmanager: &FakeAlertmanager) -> String {
    let (logs, grant) = (user.with_failing_cart(""), grant("sentinel", false));
    user.configure(&format!(
        "{logs}{}{ACTION}alerts = ['CartErrors']\n{grant}",
        alertmanager.to_toml()
    ));
    let proposal = &user.ask(&["--alert", "CartErrors"])["proposals"][0];
    assert!(
        proposal["verify"].as_str().unwrap().starts_with("`CartErrors` stops firing"),
        "{proposal}"
    );
    proposal["id"].as_str().unwrap().to_owned()
}

#[test]
fn a_fix_that_clears_its_alert_has_worked() {
    let (user, alertmanager) = (User::default(), FakeAlertmanager::start(&[create_cart_alert()]));
    let id = propose_restart(&user, &alertmanager);
    alertmanager.set_alerts(&[json!({"alertname": "CartErrors", "service": "mail"})]);
    let printed = user.stdout(&["proposals", "approve", &id]);
    assert!(printed.contains("afterwards recovered: CartErrors has stopped firing"), "{printed}");
}

#[test]
fn a_later_recovery_updates_the_record() {
    for by_resolving in [false, true] {
        let (user, alertmanager) =
            (User::default(), FakeAlertmanager::start(&[create_cart_alert()]));
        let id = propose_restart(&user, &alertmanager);
        assert!(user.stdout(&["proposals", "approve", &id]).contains("afterwards unchanged"));
        alertmanager.set_alerts(&[]);
        if by_resolving {
            user.stdout(&["resolve", "--cause", "cart"]);
        } else {
            user.stdout(&["proposals", "verify", &id]);
        }
        assert!(user.stdout(&["export", "-o", "-"]).contains("afterwards recovered"));
    }
}

#[test]
fn a_silenced_or_unreadable_alert_is_no_recovery() {
    let (user, alertmanager) = (User::default(), FakeAlertmanager::start(&[create_cart_alert()]));
    let id = propose_restart(&user, &alertmanager);
    let silence = json!({"matchers": [{"name": "alertname", "value": "CartErrors"}]});
    alertmanager.state.lock().unwrap().silences.push(silence);
    assert!(user.stdout(&["proposals", "approve", &id]).contains("afterwards unchanged"));

    alertmanager.state.lock().unwrap().is_down = true;
    let output = user.run(&["proposals", "verify", &id]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stdout).unwrap().contains("afterwards unknown"));
}

#[test]
fn the_telemetry_of_another_configuration_is_no_recovery() {
    let (user, alertmanager) = (User::default(), FakeAlertmanager::start(&[create_cart_alert()]));
    let id = propose_restart(&user, &alertmanager);
    user.stdout(&["proposals", "approve", &id]);
    let staging = FakeAlertmanager::start(&[]);
    user.write("staging.toml", staging.to_toml());
    user.stdout(&["resolve", "--cause", "cart", "--config", "staging.toml"]);
    assert!(!user.stdout(&["export", "-o", "-"]).contains("afterwards recovered"));
}
