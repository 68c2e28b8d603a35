//! `init` and `doctor`.

use std::io::Write;

use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use serde_json::json;

use super::{assert_holds, examine, json_reply, serving};
use crate::support::{
    User,
    model::{Model, Reply},
    servers::dead_port,
};

fn written(user: &User) -> String {
    std::fs::read_to_string(user.home().join(".config/sentinel/config.toml")).unwrap()
}

#[tokio::test]
async fn init_writes_a_file_that_doctor_accepts_and_never_replaces_one_unasked() {
    let (server, user) =
        (serving("/api/v2/alerts", json_reply(200, json!([]))).await, User::default());
    let log = "it's \"here\"/cart.log";
    user.write(log, format!("{} INFO ready\n", chrono::Utc::now().to_rfc3339()));
    user.stdout(&["init", "--alertmanager", &server.uri(), "--logs", log, "--scope", "env=prod"]);
    let before = written(&user);
    assert_holds(&before, "# token_env");
    let report = user.stdout(&["doctor"]);
    for part in ["0 alerts", "logs of 1 service", " ms ", "All is well."] {
        assert_holds(&report, part);
    }
    assert_holds(user.refusal(&["init"]), "--force");
    for (flags, fix) in [
        (["--source", "lokki=http://127.0.0.1:1"], "unknown kind `lokki`"),
        (["--prometheus", "localhost"], "starts with http://"),
        (["--prometheus", "http://me:secret@127.0.0.1:1"], "leave the password out"),
    ] {
        assert_holds(user.refusal(&[&["init", "--force"], &flags[..]].concat()), fix);
    }
    assert_eq!(written(&user), before);
}

#[test]
fn init_can_write_every_kind_that_needs_only_a_place() {
    let user = User::default();
    for (kind, _) in sentinel::sources::kinds().filter(|(kind, _)| *kind != "mcp") {
        user.stdout(&["init", "--force", "--source", &format!("{kind}=http://127.0.0.1:1")]);
        assert_holds(written(&user), &format!("kind = \"{kind}\""));
    }
}

#[test]
fn init_asks_again_after_a_bad_answer() {
    let (user, terminal) =
        (User::default(), native_pty_system().openpty(PtySize::default()).unwrap());
    let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_sentinel"));
    command.arg("init");
    command.env_clear();
    command.env("HOME", user.home());
    let mut child = terminal.slave.spawn_command(command).unwrap();
    let answers = "nonsense\nhttp://127.0.0.1:1\n\n\nprod\n\njaeger=http://127.0.0.1:2\n\nhttp://127.0.0.1:3/v1\nsmall\nMY_KEY\n";
    let mut keyboard = terminal.master.take_writer().unwrap();
    keyboard.write_all(answers.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success());
    for line in [
        "url = \"http://127.0.0.1:1\"",
        "context = \"prod\"",
        "kind = \"jaeger\"",
        "api_key_env = \"MY_KEY\"",
    ] {
        assert_holds(written(&user), &format!("\n{line}\n"));
    }
}

#[test]
fn doctor_reports_every_failure_with_its_place_and_fix() {
    let user = User::default();
    assert_holds(examine(&user, "", &[]), "run `sentinel init`");
    user.write(".config/sentinel/old.log", "2020-01-01T00:00:00Z INFO ready\n");
    user.configure(&format!(
        "[[source]]\nkind = 'prometheus'\nurl = 'http://127.0.0.1:{}'\n\
         [[source]]\nkind = 'jaeger'\n\
         [[source]]\nkind = 'files'\npath = 'old.log'\n",
        dead_port()
    ));
    let output = user.run(&["doctor"]);
    assert_eq!(output.status.code(), Some(1));
    let parts = [
        "check that it is running",
        "config.toml:3",
        "config.toml:4: missing field `url`",
        "WARNING  files",
        "3 of 4 checks",
    ];
    for part in parts {
        assert_holds(String::from_utf8_lossy(&output.stdout), part);
    }
}

#[test]
fn doctor_tells_a_model_that_calls_tools_from_one_that_does_not() {
    let user = User::default();
    let calling = Model::with(|seen| match seen.tools().first() {
        Some(tool) if seen.tool_results().is_empty() => Reply::call(tool, json!({"query": "up"})),
        _ => Reply::say("OK"),
    });
    let check = examine(&user, &calling.toml("good"), &[]);
    assert_eq!(check["state"], "ok", "{check}");
    let talking = Model::script([Reply::say("I would look at the dashboards.")]);
    let check = examine(&user, &talking.toml("talker"), &[]);
    assert_ne!(check["state"], "ok");
    assert_holds(&check["problems"], "tool");
    let refusing = Model::script([Reply::error(401, "bad key")]);
    assert_eq!(examine(&user, &refusing.toml("locked"), &[])["state"], "refused");
}

#[tokio::test]
async fn an_address_with_a_port_needs_no_scheme() {
    let (server, user) =
        (serving("/api/v2/alerts", json_reply(200, json!([]))).await, User::default());
    assert_holds(
        user.stdout(&["doctor", "--alertmanager", &server.address().to_string()]),
        "0 alerts",
    );
    user.stdout(&[
        "init",
        "--prometheus",
        "localhost:443/p",
        "--llm",
        "[::1]:8080/v1",
        "--model",
        "m",
    ]);
    assert_holds(written(&user), "\nurl = \"https://localhost:443/p\"");
    assert_holds(written(&user), "\nurl = \"http://[::1]:8080/v1\"");
    let with_login = ["init", "--force", "--prometheus", "me@localhost:9090"];
    assert_holds(user.refusal(&with_login), "starts with http://");
}

#[tokio::test]
async fn doctor_warns_of_a_source_that_answers_but_holds_nothing() {
    let user = User::default();
    user.write(".config/sentinel/books/disk.txt", "Clean it.");
    let jaeger = serving("/api/services", json_reply(200, json!({"data": ["jaeger-query"]}))).await;
    let wiki = serving("/rest/api/content/search", json_reply(200, json!({"results": []}))).await;
    for (keys, problem) in [
        ("kind = 'runbooks'\npath = 'books'".to_owned(), "holds no runbook"),
        (format!("kind = 'jaeger'\nurl = '{}'", jaeger.uri()), "holds no traces"),
        (format!("kind = 'confluence'\nurl = '{}'", wiki.uri()), "no page is visible"),
    ] {
        let check = examine(&user, &format!("[[source]]\n{keys}"), &[]);
        assert_eq!(check["state"], "warning", "{check}");
        assert_holds(&check["problems"], problem);
    }
}

#[test]
fn a_limit_of_zero_is_refused_with_its_line_and_one_of_eons_means_never() {
    let user = User::default();
    user.configure("[limits]\nprobe = '0s'");
    assert_holds(user.refusal(&["demo"]), "config.toml:2");
    user.configure("[limits]\nbreaker_cooldown = '500000000000years'\nstale_after = '100y'");
    assert_holds(user.stdout(&["demo", "--chaos", "logs=kill"]), "CAUSE FOUND");
}

#[test]
fn a_pasted_no_break_space_is_named_and_an_empty_name_is_none() {
    let user = User::default();
    user.configure("[limits]\nsteps =\u{a0}3");
    assert_holds(user.refusal(&["demo"]), "no-break space");
    user.write(".config/sentinel/app.log", "up\n");
    user.configure("[[source]]\nname = ''\nkind = 'files'\npath = 'app.log'");
    assert_eq!(user.ask(&[])["evidence"][0]["source"], "files");
}
