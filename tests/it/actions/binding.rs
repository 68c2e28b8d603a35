//! What makes the built-in analyst propose an action, and what a runbook can say against it.

use sentinel::{
    actions::{Draft, Grounds, Policy},
    config::Config,
    domain::{FaultType, Investigation, Verdict},
    store::Store,
};

use super::*;

/// Returns the proposal for `CartErrors`, whose runbook has this body, under an unattended grant.
fn propose_with_runbook(body: &str, action_keys: &str, model: &Model) -> (User, Value) {
    let (user, alertmanager) = (User::default(), FakeAlertmanager::start(&[create_cart_alert()]));
    user.write("books/CartErrors.md", format!("# CartErrors\n\n{body}"));
    user.configure(&format!(
        "{}{}{ACTION}{action_keys}\n{}{}",
        user.with_failing_cart(""),
        alertmanager.to_toml(),
        grant("sentinel", true),
        model.toml("primary")
    ));
    let proposal =
        user.ask(&["--runbooks", "books", "--alert", "CartErrors"])["proposals"][0].clone();
    (user, proposal)
}

#[test]
fn a_mention_in_prose_selects_no_action() {
    for step in ["Do NOT run `restart` here: it drops every basket.", "Run `restart`."] {
        let body = format!("## Mitigation\n\n1. {step}\n2. Roll back the last deploy.\n");
        let (user, proposal) = propose_with_runbook(&body, "", &create_risk_scorer());
        assert!(proposal["action"].is_null(), "{proposal}");
        assert_eq!(runs(&user), [""; 0]);
        assert!(user.stdout(&["resume"]).contains(step));
    }
}

#[test]
fn a_marked_step_selects_its_action_and_the_reviewer_sees_the_section() {
    let body = "## Mitigation\n\nTell support first.\n\n1. [action: restart] Reconnect cart.\n";
    let (user, proposal) = propose_with_runbook(body, "", &create_risk_scorer());
    assert_eq!((&proposal["gate"], runs(&user).len()), (&json!("allow"), 1), "{proposal}");
    assert!(user.stdout(&["resume"]).contains("Tell support first."));
}

#[test]
fn a_prohibition_outweighs_a_binding_by_alert() {
    let keys = "alerts = ['CartErrors']";
    let (user, proposal) =
        propose_with_runbook("## Mitigation\n\nWait.", keys, &create_risk_scorer());
    assert_eq!(runs(&user).len(), 1, "{proposal}");

    let body = "## Notes\n\nNever restart cart.\n\n## Mitigation\n\nWait.";
    let (user, proposal) = propose_with_runbook(body, keys, &create_risk_scorer());
    assert!(proposal["action"].is_null(), "{proposal}");
    assert!(user.stdout(&["resume"]).contains("Never restart cart."));
}

#[test]
fn an_action_that_the_prose_names_never_runs_unattended() {
    for warning in [
        "Do NOT run `restart` here.",
        "`restart` löscht alle Warenkörbe!",
        "Never bounce the pods.",
    ] {
        let body = format!("## Mitigation\n\n{warning}\n");
        let (user, proposal) = propose_with_runbook(&body, "", &proposer("cart"));
        assert_eq!((&proposal["gate"], runs(&user).len()), (&json!("review"), 0), "{proposal}");
        assert!(user.stdout(&["proposals"]).contains(warning));
    }
}

#[test]
fn the_alert_of_another_service_does_not_justify_an_unattended_action() {
    let (user, model) = (User::default(), create_risk_scorer());
    let alertmanager = FakeAlertmanager::start(&[
        json!({"alertname": "Slow", "service": "mail", "severity": "warning"}),
    ]);
    user.configure(&format!(
        "{}{}{ACTION}alerts = ['Slow']\n{}{}",
        user.with_failing_cart(""),
        alertmanager.to_toml(),
        grant("sentinel", true),
        model.toml("primary")
    ));
    let proposal = &user.ask(&[])["proposals"][0];
    assert!(proposal["doubts"].to_string().contains("about another service"), "{proposal}");
    assert_eq!(runs(&user), [""; 0]);
}

#[test]
fn a_fault_type_selects_an_action_once_the_cause_is_found() {
    let user = User::default();
    user.configure(&user.with_failing_cart(""));
    let id = user.ask(&[])["id"].as_str().unwrap().into();
    let mut investigation = Store::open(&user.data_dir()).unwrap().load(&id).unwrap();
    for (pattern, fault_type, verdict, expected) in [
        ("resource.memory_growth", FaultType::MEMORY_GROWTH, Verdict::CauseFound, true),
        ("resource.*", FaultType::CPU, Verdict::CauseFound, true),
        ("resource.*", FaultType::HANG, Verdict::CauseFound, false),
        ("resource.*", FaultType::CPU, Verdict::Inconclusive, false),
        ("*.*", FaultType::UNKNOWN, Verdict::CauseFound, false),
    ] {
        let report = investigation.turns[0].report.as_mut().unwrap();
        (report.suspects[0].fault_type, report.verdict) = (fault_type, verdict);
        let config =
            Config::load(Some(&user.configure(&format!("{ACTION}fault_types = ['{pattern}']"))));
        let draft = Draft::from_findings(&investigation, &Policy::new(&config.unwrap()).unwrap());
        assert_eq!(draft.unwrap().call.is_some(), expected, "{pattern}");
    }
    user.configure(&format!("{ACTION}fault_types = ['resource.memory_leak']"));
    assert!(user.refusal(&["demo"]).contains("config.toml:8"));
}

#[test]
fn a_webhook_for_a_resolved_alert_runs_nothing() {
    for (status, run_count) in [("firing", 1), ("resolved", 0)] {
        let (user, model) = (User::default(), create_risk_scorer());
        let (logs, grant) = (user.with_failing_cart(""), grant("sentinel", true));
        user.configure(&format!(
            "{logs}{ACTION}alerts = ['CartErrors']\n{grant}{}",
            model.toml("primary")
        ));
        let starts_at = chrono::Utc::now() - chrono::TimeDelta::minutes(3);
        let alert = json!({"status": status, "labels": create_cart_alert(), "startsAt": starts_at});
        let body =
            std::fs::File::open(user.write("webhook.json", json!({"alerts": [alert]}).to_string()));
        let output = user.command(&["ask", "--webhook"]).stdin(body.unwrap()).output().unwrap();
        assert_eq!(runs(&user).len(), run_count, "{}", String::from_utf8_lossy(&output.stdout));
    }
}

#[test]
fn a_cause_that_is_the_models_alone_or_stale_is_doubted() {
    let user = User::default();
    let config = Config::load(Some(&user.configure(&user.with_failing_cart("")))).unwrap();
    let id = user.ask(&[])["id"].as_str().unwrap().into();
    let original = Store::open(&user.data_dir()).unwrap().load(&id).unwrap();
    let list_doubts = |change: fn(&mut Investigation)| {
        let mut investigation = original.clone();
        change(&mut investigation);
        Grounds::assess(&investigation, None, &Policy::new(&config).unwrap()).doubts
    };
    assert_eq!(list_doubts(|_| {}), [""; 0]);
    let by_model_alone = list_doubts(|investigation| {
        investigation.findings.verdict = Verdict::Inconclusive;
        investigation.turns[0].report.as_mut().unwrap().answered_by = "primary".into();
    });
    assert_eq!(by_model_alone, ["only the model names cart as the cause"]);
    let recovered =
        list_doubts(|investigation| investigation.findings.recovered.push("cart".into()));
    assert_eq!(recovered, ["cart has recovered"]);
    let stale = list_doubts(|investigation| {
        investigation.events.iter_mut().for_each(|event| event.at -= chrono::TimeDelta::hours(2));
    });
    assert_eq!(stale, ["the report is older than `proposal_ttl`"]);
}
