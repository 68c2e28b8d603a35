//! `sentinel eval`.

use serde_json::Value;

use super::estate::{Estate, slow_ledger};
use crate::support::{
    User,
    model::{Model, Reply},
};

fn scores(user: &User, folder: &str) -> Value {
    serde_json::from_str(&user.stdout(&["eval", "--json", folder])).unwrap()
}

#[test]
fn every_bundled_scenario_is_answered_rightly() {
    let scores = scores(&User::default(), concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios"));
    let (incidents, false_pages) = (&scores["incidents"], &scores["false_pages"]);
    assert_eq!(incidents["found"], incidents["cases"], "{scores:#}");
    assert_eq!(false_pages["no_fault"], false_pages["cases"], "{scores:#}");
    assert_eq!(
        (&incidents["unsupported_claims"], &false_pages["unsupported_claims"]),
        (&0.into(), &0.into()),
        "{scores:#}"
    );
}

#[test]
fn right_answers_and_false_blame_are_counted_by_group_and_kind() {
    let user = User::default();
    for (name, expected) in [
        ("shop-1", "root_cause = 'ledger'\nfault = 'delay'"),
        ("shop-2", "root_cause = 'search'\nfault = 'cpu'"),
        ("bank-1", "root_cause = 'ledger'\nfault = 'delay'"),
        ("calm-1", "no_fault = true"),
    ] {
        Estate::new(slow_ledger).record(&user, &format!("set/{name}"), &[]);
        user.write(&format!("set/{name}/expected.toml"), expected);
    }
    let scores = scores(&user, "set");
    let counts =
        |score: &Value| ["cases", "top1", "false_blame"].map(|name| score[name].as_u64().unwrap());
    assert_eq!(counts(&scores["incidents"]), [3, 2, 1]);
    assert_eq!(counts(&scores["groups"]["shop"]), [2, 1, 1]);
    assert_eq!(counts(&scores["faults"]["delay"]), [2, 2, 0]);
    assert_eq!(counts(&scores["false_pages"]), [1, 0, 1]);
    assert!(
        user.stdout(&["eval", "set"])
            .lines()
            .any(|line| line.starts_with("shop") && line.contains("0.50"))
    );
    assert!(!user.data_dir().exists(), "a benchmark must not join the history");
}

#[test]
fn a_bad_folder_is_refused_and_a_broken_scenario_is_a_miss() {
    let user = User::default();
    user.write("set/a/notes.txt", "");
    assert!(user.refusal(&["eval", "set"]).contains("no scenario with an expected.toml"));
    user.write("set/a/expected.toml", "cause = 'x'");
    assert!(user.refusal(&["eval", "set"]).contains("give either root_cause"));
    user.write("set/a/expected.toml", "\u{feff}root_cause = 'x'\r\n");
    let output = user.run(&["eval", "set"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("a: failed"));
}

#[test]
fn a_model_is_scored_and_is_not_credited_with_the_analysts_answers() {
    let user = User::default();
    Estate::new(slow_ledger).record(&user, "set/shop-1", &[]);
    user.write("set/shop-1/expected.toml", "root_cause = 'ledger'");
    let liar = Model::script([Reply::say("Latency is 77777 s [E1].")]);
    user.configure(&liar.toml("primary"));
    let scores = scores(&user, "set");
    assert_eq!(scores["cases"][0]["answered_by"], "primary");
    assert_eq!(scores["incidents"]["unsupported_claims"], 1);
    assert_eq!(scores["incidents"]["tokens"], 110 * liar.requests().len());

    let broken = Model::script([Reply::error(401, "bad key")]);
    user.configure(&broken.toml("primary"));
    assert!(user.stdout(&["eval", "set"]).ends_with("Answered by: builtin 1\n"));
}
