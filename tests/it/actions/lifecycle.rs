//! Expiry, closure and deduplication of proposals, and the commands that are printed for them.

use sentinel::{
    config::Config,
    domain::{Command, IncidentState},
    engine::{Engine, Setup},
};

use super::*;
use crate::support::eventually;

/// A user whose model proposes restarting `cart`.
fn create_user(unattended: bool, extra_toml: &str) -> (User, Model) {
    let (user, model) = (User::default(), proposer("cart"));
    let (logs, grant) = (user.with_failing_cart(""), grant("sentinel", unattended));
    user.configure(&format!("{logs}{ACTION}{grant}{}{extra_toml}", model.toml("primary")));
    (user, model)
}

fn get_ids(report: &Value) -> (&str, &str) {
    (report["id"].as_str().unwrap(), report["proposals"][0]["id"].as_str().unwrap())
}

#[track_caller]
fn assert_closed(user: &User, report: &Value, reason: &str) {
    let (investigation_id, id) = get_ids(report);
    assert!(!user.stdout(&["proposals"]).contains(id));
    let shown = user.stdout(&["resume", investigation_id]);
    assert!(shown.contains(reason) && !shown.contains("To run it"), "{shown}");
    let message = user.refusal(&["proposals", "approve", id]);
    assert!(message.contains(reason), "{message}");
}

#[test]
fn a_proposal_closes_with_its_incident() {
    let (user, _model) = create_user(false, "");
    let report = user.ask(&[]);
    user.stdout(&["resolve", "--cause", "cart"]);
    assert_closed(&user, &report, "its incident was resolved");
    assert_eq!(runs(&user), [""; 0]);
    user.stdout(&["audit", "verify"]);
}

#[test]
fn a_proposal_expires() {
    let (user, _model) = create_user(false, "[gate]\nproposal_ttl = '1s'");
    let report = user.ask(&[]);
    eventually("the expiry", || {
        user.stdout(&["proposals"]).starts_with("No proposal").then_some(())
    });
    assert_closed(&user, &report, "it expired at");
    assert_eq!(runs(&user), [""; 0]);
}

#[test]
fn a_repeated_ask_supersedes_the_waiting_proposal() {
    let (user, _model) = create_user(false, "");
    let (first, second) = (user.ask(&[]), user.ask(&[]));
    assert_eq!(user.stdout(&["proposals"]).matches("To run it").count(), 1);
    let (first_investigation, _) = get_ids(&first);
    let message = user.refusal(&["proposals", "approve", get_ids(&first).1]);
    assert!(message.contains(&format!("superseded by {}", get_ids(&second).1)), "{message}");

    user.stdout(&["resolve", first_investigation, "--cause", "cart"]);
    assert_closed(&user, &second, "its incident was resolved");
}

#[test]
fn a_repeated_ask_does_not_repeat_an_unattended_action() {
    let (user, _model) = create_user(true, "");
    user.ask(&[]);
    let objections = &user.ask(&[])["proposals"][0]["action"]["verdict"]["objections"];
    assert_eq!(
        (&objections[0]["rule"], runs(&user).len()),
        (&json!("repeated"), 1),
        "{objections}"
    );
}

#[test]
fn a_grant_does_not_overrule_a_rejection() {
    let (user, model) = create_user(false, "");
    user.stdout(&["proposals", "reject", get_ids(&user.ask(&[])).1]);
    let (logs, grant) = (user.with_failing_cart(""), grant("sentinel", true));
    user.configure(&format!("{logs}{ACTION}{grant}{}", model.toml("primary")));
    assert_eq!(user.ask(&[])["proposals"][0]["gate"], "review");
    assert_eq!(runs(&user), [""; 0]);
}

#[test]
fn the_ui_closes_a_proposal_and_reopening_does_not_revive_it() {
    let resolve_and_reopen = [IncidentState::Resolved, IncidentState::Open].map(Command::Mark);
    for commands in [resolve_and_reopen.to_vec(), vec![Command::Dismiss("cart".into())]] {
        let (user, _model) = create_user(false, "");
        let config = Config::load(Some(&user.home().join(".config/sentinel/config.toml"))).unwrap();
        let setup = Setup { config, data_dir: Some(user.data_dir()), ..Setup::default() };
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let mut engine = Engine::start(&setup).unwrap();
            let investigation = engine.ask(String::new(), None, |_| {}).await.unwrap();
            for command in commands {
                engine.commands.send(command).await.unwrap();
            }
            let approve = Command::Approve(investigation.proposals[0].proposal.id.clone());
            let error = engine.complete(approve, |_| {}).await.unwrap_err();
            assert!(error.to_string().contains("is closed"), "{error}");
            assert!(!engine.journal().read(|state| state.proposals[0].is_pending()));
        });
        assert_eq!(runs(&user), [""; 0]);
    }
}

#[test]
fn an_approval_that_a_revocation_blocks_is_in_the_audit_log() {
    let (user, _model) = create_user(false, "");
    let report = user.ask(&[]);
    let (_, id) = get_ids(&report);
    user.stdout(&["revoke"]);
    user.refusal(&["proposals", "approve", id]);
    let log = user.stdout(&["audit"]);
    assert!(
        log.contains(&format!("refused to approve {id}: the gate says block (revoked)")),
        "{log}"
    );
}

#[test]
fn a_timed_out_action_keeps_both_streams_and_their_ends() {
    let (user, model) = (User::default(), proposer("cart"));
    let script = "echo begun; seq 5000; echo draining pod 2; echo warn >&2; echo stuck on the lock >&2; sleep 600";
    let script = user.write("slow.sh", script);
    let action = ACTION.replace("\"mktemp\"", &format!("\"sh\", {script:?}"));
    let (logs, grant) = (user.with_failing_cart(""), grant("sentinel", false));
    user.configure(&format!("{logs}{action}timeout = '5s'\n{grant}{}", model.toml("primary")));
    let output = user.run(&["proposals", "approve", get_ids(&user.ask(&[])).1]);
    assert_eq!(output.status.code(), Some(1));
    let postmortem = user.stdout(&["export", "-o", "-"]);
    for text in [String::from_utf8(output.stdout).unwrap(), postmortem] {
        for expected in ["timeout of 5s", "begun", "draining pod 2", "stuck on the lock"] {
            assert!(text.contains(expected), "{expected}: {text}");
        }
    }
}

#[test]
fn the_printed_command_works_from_any_directory() {
    let (user, model) = (User::default(), proposer("cart"));
    user.with_failing_cart("");
    let config = format!("{ACTION}{}{}", grant("sentinel", false), model.toml("primary"));
    user.write("team's config/prod.toml", config);
    let report = user.stdout(&["ask", "--config", "team's config/prod.toml", "--logs", "logs"]);
    let find_command = |text: &str| {
        text.lines()
            .find_map(|line| Some(line.split_once("To run it")?.1.trim().to_owned()))
            .unwrap()
    };
    let command = find_command(&report);
    assert_eq!(find_command(&user.stdout(&["proposals"])), command);

    let output = std::process::Command::new("sh")
        .args(["-c", &command.replacen("sentinel", env!("CARGO_BIN_EXE_sentinel"), 1)])
        .current_dir("/")
        .env_clear()
        .envs(user.command(&[]).get_envs().map(|(name, value)| (name, value.unwrap())))
        .output()
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(
        printed.contains("ran and succeeded") && printed.contains("afterwards unchanged"),
        "{command}: {printed}"
    );
}

#[test]
fn a_hand_off_shows_an_executed_action_as_done() {
    let ((sender, _model), colleague) = (create_user(false, ""), User::default());
    sender.stdout(&["proposals", "approve", get_ids(&sender.ask(&[])).1]);
    let file = colleague.home().join("incident.sentinel");
    sender.stdout(&["export", "--output", file.to_str().unwrap()]);
    for text in [
        colleague.stdout(&["resume", "incident.sentinel"]),
        colleague.stdout(&["export", "-o", "-"]),
    ] {
        for expected in [
            "Fix already run",
            "mktemp ran-cart-XXXXXX",
            "approved by the sender",
            "ran and succeeded",
        ] {
            assert!(text.contains(expected), "{expected}: {text}");
        }
        assert!(!text.contains("Proposed fix") && !text.contains("sentinel proposals"), "{text}");
    }
}
