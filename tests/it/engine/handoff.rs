//! One file, opened by a colleague with no access to the sources.

use std::{
    io::{Read, Write},
    process::{Command, Stdio},
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use sentinel::{
    config::Config,
    domain::{Check, Verdict},
    engine::{Engine, Setup},
    tui::{App, Opening},
};
use serde_json::{Value, json};

use crate::support::{
    User,
    model::{Model, Reply},
};

fn handed_off(extra: &str) -> (Value, Vec<u8>) {
    let sender = User::default();
    sender.configure(&format!("{}{extra}", sender.with_failing_cart("")));
    let report = sender.ask(&[]);
    sender.stdout(&["export", "--output", "incident.sentinel"]);
    (report, std::fs::read(sender.home().join("incident.sentinel")).unwrap())
}

fn unzip(file: &[u8]) -> String {
    let mut text = String::new();
    GzDecoder::new(file).read_to_string(&mut text).unwrap();
    text
}

fn zip(text: &str) -> Vec<u8> {
    let mut file = GzEncoder::new(Vec::new(), Compression::fast());
    file.write_all(text.as_bytes()).unwrap();
    file.finish().unwrap()
}

fn open(colleague: &User, file: &[u8]) -> Value {
    colleague.write("incident.sentinel", file);
    serde_json::from_str(&colleague.stdout(&["resume", "--json", "incident.sentinel"])).unwrap()
}

#[test]
fn the_colleague_sees_the_same_and_can_follow_up() {
    let ((sent, file), colleague) = (handed_off(""), User::default());
    let received = open(&colleague, &file);
    for part in ["answer", "verdict", "suspects", "claims", "evidence", "blind_spots"] {
        assert_eq!(received[part], sent[part], "{part}");
    }
    assert_eq!(open(&colleague, &file)["id"], received["id"]);

    let model = Model::script([
        Reply::call("open_evidence", json!({"id": sent["suspects"][0]["evidence"][0]})),
        Reply::say("Look at cart."),
    ]);
    for providers in [String::new(), model.toml("own")] {
        let config = Config::load(Some(&colleague.configure(&providers))).unwrap();
        let setup = Setup { config, data_dir: Some(colleague.data_dir()), ..Setup::default() };
        let after = tokio::runtime::Runtime::new().unwrap().block_on(async {
            let mut engine =
                Engine::resume(&setup, &received["id"].as_str().unwrap().into()).unwrap();
            engine.ask("What about cart?".into(), None, |_| {}).await.unwrap()
        });
        let report = after.report().unwrap();
        assert_eq!(
            (report.suspects[0].name.as_str(), report.verdict),
            ("cart", Verdict::CauseFound)
        );
        assert!(report.claims.iter().all(|claim| claim.check != Check::Unsupported));
    }
    assert!(model.requests()[1].tool_results().concat().contains("session store"));
}

#[test]
fn claims_are_checked_again() {
    let (sent, file) = handed_off("");
    let lie = format!(
        "\"answer\":\"`cart` logged 98765 errors [{}]. \\u001b[2J\\n\\n",
        sent["suspects"][0]["evidence"][0].as_str().unwrap()
    );
    let received = open(&User::default(), &zip(&unzip(&file).replace("\"answer\":\"", &lie)));
    assert_eq!(
        (&sent["verdict"], &received["verdict"]),
        (&json!("cause_found"), &json!("inconclusive"))
    );
    assert_eq!(received["claims"][0]["check"], "unsupported");
    assert!(!received["answer"].as_str().unwrap().contains('\x1b'));
}

#[test]
fn it_carries_nothing_that_can_be_approved() {
    let call = json!({"summary": "Restart it.", "action": "restart"});
    let model =
        Model::script([Reply::call("propose_fix", call), Reply::say("Consider a restart.")]);
    let action = "[[action]]\nname = \"restart\"\ncommand = [\"true\"]\n[[grant]]\nagent = \"sentinel\"\nactions = [\"restart\"]\nexpires = 2999-01-01T00:00:00Z\n";
    let (sent, file) = handed_off(&format!("{action}{}", model.toml("primary")));
    let colleague = User::default();
    colleague.configure(action);
    let received = open(&colleague, &file);
    assert_eq!(
        (&sent["proposals"][0]["pending"], &received["proposals"][0]["action"]),
        (&json!(true), &Value::Null)
    );
    assert!(
        colleague
            .refusal(&["proposals", "approve", received["proposals"][0]["id"].as_str().unwrap()])
            .contains("no proposal")
    );
}

#[test]
fn a_damaged_or_newer_file_is_refused() {
    let (_, file) = handed_off("");
    let mut flipped = file.clone();
    flipped[file.len() - 6] ^= 1;
    let mut lines: Vec<_> = unzip(&file).lines().map(str::to_owned).collect();
    lines.remove(3);
    let colleague = User::default();
    for (bytes, complaint) in [
        (file[..file.len() - 4].to_vec(), "damaged"),
        (flipped, "damaged"),
        (zip(&lines.join("\n")), "out of order"),
        (b"# A postmortem".to_vec(), "not a hand-off file"),
        (zip(&unzip(&file).replacen("\"version\":1", "\"version\":2", 1)), "upgrade sentinel"),
    ] {
        colleague.write("incident.sentinel", bytes);
        let message = colleague.refusal(&["resume", "incident.sentinel"]);
        assert!(message.contains(complaint), "{message}");
    }
    assert!(colleague.stdout(&["history"]).starts_with("No investigations"));
}

#[test]
fn a_file_past_the_limit_is_refused_before_it_is_read() {
    let colleague = User::default();
    let file = std::fs::File::create(colleague.home().join("huge.sentinel")).unwrap();
    let mut gzip =
        Command::new("gzip").arg("-1").stdin(Stdio::piped()).stdout(file).spawn().unwrap();
    let (mut input, mebibyte) = (gzip.stdin.take().unwrap(), vec![b'\n'; 1 << 20]);
    input.write_all(br#"{"format":"sentinel-handoff","version":1}"#).unwrap();
    (0..256).for_each(|_| input.write_all(&mebibyte).unwrap());
    drop(input);
    gzip.wait().unwrap();
    assert!(colleague.refusal(&["resume", "huge.sentinel"]).contains("more than the limit"));
}

#[test]
fn the_ui_knows_a_received_investigation_by_its_own_id() {
    let ((_, file), colleague) = (handed_off(""), User::default());
    let id = open(&colleague, &file)["id"].as_str().unwrap().into();
    let setup = Setup { data_dir: Some(colleague.data_dir()), ..Setup::default() };
    let mut app = App::new(Opening::default(), false, chrono::Utc::now());
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut engine = Engine::resume(&setup, &id).unwrap();
        engine.ask("And now?".into(), None, |update| app.update(update.clone())).await.unwrap();
    });
    assert_eq!(app.saved_as(), Some(&id));
}
