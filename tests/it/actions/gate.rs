use super::*;

fn bot(extra: &str, reply: Reply) -> (User, Model) {
    let (user, model) = (User::default(), Model::script([reply]));
    user.configure(&format!(
        "{ACTION}{}{}timeout = \"1s\"\n{extra}",
        grant("bot", true),
        model.toml("scorer")
    ));
    (user, model)
}

#[track_caller]
fn assert_verdict(user: &User, request: &Value, code: i32, rule: &str) {
    let (exit, verdict) = consult(user, request);
    assert_eq!(
        (exit, verdict["rule"].as_str().unwrap_or_default()),
        (code, rule),
        "{request}: {verdict}"
    );
}

#[test]
fn the_risk_score_decides_at_its_bounds() {
    for (score, confidence, code, rule) in [
        (29.0, 0.6, 0, ""),
        (30.0, 0.9, 3, "risk_score"),
        (70.0, 0.9, 3, "risk_score"),
        (71.0, 0.2, 4, "risk_score"),
        (5.0, 0.59, 3, "risk_confidence"),
        (-1.0, 0.9, 3, "risk_unscored"),
        (5.0, 90.0, 3, "risk_unscored"),
    ] {
        let (user, _model) = bot("", risk(score, confidence));
        assert_verdict(&user, &restart("cart"), code, rule);
        assert_eq!(runs(&user), [""; 0]);
    }
}

#[test]
fn a_failing_or_absent_model_means_review() {
    for reply in [Reply::error(500, "down"), Reply::Hang, Reply::say("looks safe to me")] {
        let (user, _model) = bot("", reply);
        assert_verdict(&user, &restart("cart"), 3, "risk_unscored");
    }
    let user = User::default();
    user.configure(&format!("{ACTION}{}", grant("bot", true)));
    assert_verdict(&user, &restart("cart"), 3, "risk_unscored");
}

#[test]
fn a_parameter_cannot_be_a_flag_or_shell_syntax() {
    let (user, model) = bot("", risk(0.0, 1.0));
    for value in
        ["--all", "-rf", "a; id", "$(id)", "a b", "a\nb", "cart\n", "../etc", "{service}", ""]
    {
        assert_verdict(&user, &restart(value), 4, "invalid_call");
    }
    assert_verdict(
        &user,
        &json!({"agent": "bot", "action": "restart", "parameters": {"service": "a", "x": "b"}}),
        4,
        "invalid_call",
    );
    assert_verdict(&user, &json!({"agent": "bot", "action": "drop"}), 4, "invalid_call");
    assert_eq!(consult(&user, &json!(["restart"])).0, 2);
    assert!(model.requests().is_empty());

    user.configure(&format!(
        "{}{}",
        ACTION.replace("\"string\"", "\"string\", pattern = \"(?s).*\""),
        grant("bot", true)
    ));
    for value in ["--all", "someone@example.com", "«secret:00000000»"] {
        assert_verdict(&user, &restart(value), 4, "invalid_call");
    }
    assert_eq!(consult(&user, &restart("a; id")).1["command"], "mktemp 'ran-a; id-XXXXXX'");
}

#[test]
fn grants_cover_one_agent_its_targets_and_its_time() {
    let model = Model::script([risk(0.0, 1.0)]);
    let allowed = format!("{ACTION}{}{}", grant("bot", true), model.toml("scorer"));
    for (from, to, code, rule) in [
        ("\"bot\"", "\"other\"", 4, "no_grant"),
        ("[\"*\"]", "[\"web-*\"]", 4, "no_grant"),
        ("targets = [\"*\"]", "", 4, "no_grant"),
        ("2999", "2001", 4, "expired"),
        ("unattended = true", "", 3, "attended"),
        ("undo = \"Start it again.\"", "", 3, "irreversible"),
        ("[\"*\"]", "[\"car?\"]", 0, ""),
    ] {
        let user = User::default();
        user.configure(&allowed.replace(from, to));
        assert_verdict(&user, &restart("cart"), code, rule);
    }
}

#[test]
fn rules_block_whatever_the_model_says() {
    let (user, _model) = bot("[gate]\nprotected = [\"*-db\"]\nmax_per_hour = 2", risk(0.0, 1.0));
    assert_verdict(&user, &restart("Ledger-DB"), 4, "protected");
    assert_verdict(&user, &restart("cart"), 0, "");
    assert_verdict(&user, &restart("web"), 0, "");
    assert_verdict(&user, &restart("cart"), 4, "rate_limit");

    let (user, _model) = bot(
        "[gate]\nfreeze = [{ from = 2001-01-01T00:00:00Z, until = \"2999-01-01T00:00:00+02:00\" }]",
        risk(0.0, 1.0),
    );
    assert_verdict(&user, &restart("cart"), 4, "freeze");
}

#[test]
fn an_action_keeps_to_its_scope() {
    let (user, model) = (User::default(), Model::script([risk(0.0, 1.0)]));
    user.configure(&format!(
        "{ACTION}scope = {{ env = \"prod\" }}\n{}{}",
        grant("bot", true),
        model.toml("scorer")
    ));
    for (scope, code, rule) in [
        (json!({"env": "staging"}), 4, "other_scope"),
        (json!({}), 3, "unsure_scope"),
        (json!({"env": "prod"}), 0, ""),
    ] {
        let mut request = restart("cart");
        request["scope"] = scope;
        assert_verdict(&user, &request, code, rule);
    }
}

#[test]
fn a_revocation_holds_until_it_is_lifted() {
    let (user, _model) = bot("", risk(0.0, 1.0));
    assert!(user.stdout(&["revoke", "other"]).contains("These have grants: bot."));
    assert_verdict(&user, &restart("cart"), 0, "");
    for whose in [&["revoke", "bot"][..], &["revoke"]] {
        user.stdout(whose);
        assert_verdict(&user, &restart("cart"), 4, "revoked");
        user.stdout(&[whose, &["--lift"]].concat());
        assert_verdict(&user, &restart("cart"), 0, "");
    }
}

#[test]
fn unsafe_or_mistyped_definitions_are_refused_with_their_line() {
    for (from, to, complaint) in [
        (
            "[\"mktemp\",",
            "[\"/bin/bash\", \"-lc\",",
            "config.toml:5: a command is a list of arguments",
        ),
        ("[\"mktemp\",", "[\"bash\", \"-euo\", \"pipefail\", \"-c\",", "never a shell line"),
        ("\"mktemp\"", "\"{service}\"", "config.toml:5: the program cannot be a parameter"),
        ("ran-{service}", "ran-{servcie}", "`{servcie}` is not among"),
        ("undo =", "undoo =", "config.toml:7"),
        ("2999-01-01T00:00:00Z", "2999-01-01", "with its zone"),
        ("actions = [\"restart\"]", "actions = [\"reboot\"]", "no action is named `reboot`"),
    ] {
        let user = User::default();
        user.configure(&format!("\n{ACTION}{}", grant("bot", true)).replace(from, to));
        let message = user.refusal(&["demo"]);
        assert!(message.contains(complaint), "{message}");
    }
}

#[test]
fn the_configured_scope_binds_a_request_that_states_none() {
    let (user, model) = (User::default(), Model::script([risk(0.0, 1.0)]));
    let (grant, provider) = (grant("bot", true), model.toml("scorer"));
    user.configure(&format!(
        "{ACTION}scope.env = 'prod'\n{grant}{provider}[scope]\nenv = 'staging'"
    ));
    assert_verdict(&user, &restart("cart"), 4, "other_scope");
}
