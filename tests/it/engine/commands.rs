//! What the command line promises, whatever the sources are.

use std::{fs::File, os::unix::fs::PermissionsExt};

use sentinel::engine::{Setup, Workspace};
use serde_json::{Value, json};

use crate::support::{
    User,
    model::{Model, Reply},
    servers::dead_port,
};

#[test]
fn mistakes_get_the_place_and_the_fix() {
    let user = User::default();
    for (config, complaint) in [
        ("[[sources]]\nkind = \"files\"", "config.toml:1: unknown field `sources`"),
        (
            "[[source]]\nname = \"a\"\nkind = \"promethues\"",
            "config.toml:3: unknown kind `promethues`; use one of",
        ),
        (
            "[[source]]\nkind = \"files\"\npath = \"a\"\ntimeout = \"soon\"",
            "config.toml:4: `timeout`",
        ),
        ("[[source]]\nkind = \"files\"\npath = \"a\"\n\ntimzone = \"UTC\"", "config.toml:5"),
        ("[[source]]\nkind = \"files\"\npassword = \"hunter2", "config.toml:3"),
        (
            "[[source]]\nkind = \"files\"\n[[source]]\nkind = \"files\"",
            "two sources are named `files`",
        ),
        ("[mask]\npatterns = [\"(\"]\n[[source]]\nkind = \"files\"\npath = \"a\"", "config.toml:2"),
        (
            "[memory]\nretention = \"6m\"\n[[source]]\nkind = \"files\"\npath = \"a\"",
            "a day or more",
        ),
        ("", "no source is configured"),
    ] {
        user.configure(config);
        let message = user.refusal(&["ask"]);
        assert!(message.contains(complaint) && !message.contains("hunter2"), "{message}");
    }
    assert!(user.refusal(&["ask", "--config", "absent.toml"]).contains("cannot read absent.toml"));
    assert!(user.refusal(&["ask", "--at", "2027-01-02 03:14"]).contains("with its zone"));
    assert!(user.refusal(&["demo", "--chaos", "nothing=kill"]).contains("there are: "));
    assert!(user.refusal(&["resume"]).contains("no investigation yet"));
}

#[test]
fn configuration_never_comes_from_the_working_directory() {
    let user = User::default();
    for name in ["config.toml", "sentinel.toml", ".sentinel.toml"] {
        user.write(name, user.with_failing_cart(""));
    }
    assert!(user.refusal(&["ask"]).contains("no source is configured"));
}

#[test]
fn a_configuration_saved_on_windows_reads_the_same() {
    let user = User::default();
    let text = format!("\u{feff}{}", user.with_failing_cart("").replace('\n', "\r\n"));
    for bytes in
        [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        user.write(".config/sentinel/config.toml", bytes);
        assert_eq!(user.ask(&[])["suspects"][0]["name"], "cart");
    }
}

#[test]
fn ask_exits_1_only_when_no_source_could_be_read() {
    let user = User::default();
    let dead = format!("http://127.0.0.1:{}", dead_port());
    let output = user.run(&["ask", "--json", "--prometheus", &dead]);
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &report["verdict"]), (Some(1), &json!("inconclusive")));

    user.configure(&user.with_failing_cart(""));
    let report = user.ask(&["--prometheus", &dead]);
    assert_eq!(
        (&report["suspects"][0]["name"], &report["blind_spots"][0]["source"]),
        (&json!("cart"), &json!("prometheus"))
    );
}

#[test]
fn a_webhook_body_gives_the_page_and_its_scope() {
    let user = User::default();
    user.configure(&user.with_failing_cart(""));
    let alert = json!({"status": "firing", "labels": {"alertname": "CartErrors", "cluster": "eu"}, "annotations": {}, "startsAt": chrono::Utc::now()});
    let body = user.write("webhook.json", json!({"version": "4", "alerts": [alert]}).to_string());
    let output =
        user.command(&["ask", "--json"]).stdin(File::open(body).unwrap()).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["scope"], json!({"cluster": "eu"}));
    assert!(user.stdout(&["history"]).contains("CartErrors"));
    assert!(user.refusal(&["ask", "--webhook"]).contains("not an Alertmanager webhook body"));
}

#[test]
fn a_planted_secret_reaches_no_request_stored_byte_or_output() {
    let user = User::default();
    user.configure(&format!(
        "{}[mask]\npatterns = ['cust-\\d+']",
        user.with_failing_cart("password=PLANTED1 for PLANTED2@example.com cust-987654321 \x1b[2J")
    ));
    let model = Model::script([
        Reply::call("search_logs", json!({"query": "error"})).and_call(
            "search_logs",
            json!({"query": r#"error | rex "password=(?<p>\S+)" | stats count by p"#}),
        ),
        Reply::say("Rotate the credential."),
    ]);
    let asked = user.run(&[&["ask", "why does token=PLANTED3 fail?"], &model.flags()[..]].concat());
    user.stdout(&["resolve", "--cause", "cart", "--fix", "set api_key=PLANTED4"]);
    let requests: String = model.requests().iter().map(|seen| seen.body.to_string()).collect();
    assert!(requests.contains("password=«secret:"));
    let outputs =
        [&["resume", "--json"][..], &["export", "--output", "-"], &["history"], &["memory"]]
            .map(|args| user.stdout(args));
    let shown =
        String::from_utf8([asked.stdout, asked.stderr].concat()).unwrap() + &outputs.concat();
    assert!(!shown.contains('\x1b'));
    for (place, text) in [("requests", requests), ("store", user.stored_bytes()), ("output", shown)]
    {
        assert!(!text.to_uppercase().contains("PLANTED") && !text.contains("987654321"), "{place}");
    }
}

#[test]
fn only_the_owner_can_read_the_data() {
    let user = User::default();
    user.stdout(&["demo"]);
    for entry in std::fs::read_dir(user.data_dir())
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([user.data_dir()])
    {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
    }
}

#[test]
fn export_never_overwrites_unasked() {
    let user = User::default();
    user.stdout(&["demo"]);
    let file = user.write("notes.md", "mine");
    assert!(user.refusal(&["export", "--output", "notes.md"]).contains("--force"));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "mine");
    user.stdout(&["export", "--output", "notes.md", "--force"]);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), user.stdout(&["export", "--output", "-"]));
}

#[test]
fn errors_older_than_the_data_are_not_called_health() {
    let user = User::default();
    let log = |level: &str| {
        let line = |ago| {
            format!(
                "{} {level} talking to the database\n",
                (chrono::Utc::now() - chrono::TimeDelta::seconds(ago)).to_rfc3339()
            )
        };
        user.write("cart.log", (0..3600).rev().step_by(5).map(line).collect::<String>());
        user.ask(&["--logs", "cart.log"])
    };
    let (failing, healthy) = (log("ERROR"), log("INFO"));
    assert_eq!(failing["verdict"], "inconclusive");
    assert_eq!(healthy["verdict"], "no_fault");
    assert!(healthy["answer"].as_str().unwrap().contains("only for the errors of `cart`"));
    for report in [failing, healthy] {
        assert!(
            report["claims"]
                .as_array()
                .unwrap()
                .iter()
                .all(|claim| claim["check"] != "unsupported"),
            "{report:#}"
        );
    }
}

#[tokio::test]
async fn a_title_is_masked_before_it_is_cut() {
    let setup = Setup::default();
    let (workspace, _) = Workspace::open(&setup, Default::default()).unwrap();
    workspace.start(&format!("{} postgres://app:hunter2hunter2@db", "a".repeat(75)));
    assert!(!workspace.journal().read(|state| state.title.contains("hunter2")));
}
