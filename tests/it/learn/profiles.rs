use sentinel::{domain::ProfileVersion, store::Store};

use super::{
    blamed, learn,
    without_model::{noisy, taught},
};
use crate::support::User;

#[test]
fn versions_are_listed_compared_recorded_and_rolled_back() {
    let user = taught();
    assert!(user.stdout(&["learn", "profiles"]).contains("* 1  from 0"));
    let diff = user.stdout(&["learn", "diff"]);
    assert!(diff.starts_with("+ analyst: in nightly-report, ignore cpu_usage_cores"), "{diff}");
    assert_eq!(user.stdout(&["learn", "diff", "0", "--from", "1"]), diff.replace('+', "-"));

    let scenario = noisy(&user, 1, 16.0);
    let version_of_a_run = |expected: &str| {
        let report = user.ask(&["--scenario", &scenario]);
        assert_eq!(blamed(&report), expected);
        let store = Store::open(&user.data_dir()).unwrap();
        store.load(&report["id"].as_str().unwrap().into()).unwrap().profile
    };
    assert_eq!(version_of_a_run("payments"), ProfileVersion(1));
    user.stdout(&["learn", "rollback"]);
    assert_eq!(version_of_a_run("nightly-report"), ProfileVersion(0));
    assert_eq!(user.run(&["learn", "test"]).status.code(), Some(1));
    assert!(user.stdout(&["learn"]).contains("you rolled it back before"));
    assert!(user.refusal(&["learn", "rollback", "9"]).contains("no profile version 9"));

    let case = learn(&user, &["cases"])[0]["id"].as_str().unwrap().to_owned();
    user.stdout(&["learn", "forget", &case]);
    assert!(user.stdout(&["learn"]).starts_with("Nothing to learn"));
}

#[test]
fn a_damaged_profile_stops_no_answer_and_can_be_left() {
    let user = User::default();
    user.write("data/learn/active.json", "1");
    user.write("data/learn/profiles/1.json", "{\"profile\": ");
    assert_eq!(blamed(&user.ask(&["--scenario", &noisy(&user, 1, 1.0)])), "payments");
    assert!(user.refusal(&["learn", "diff"]).contains("1.json is damaged"));
    user.stdout(&["learn", "rollback", "0"]);
    assert_eq!(user.stdout(&["learn", "diff"]), "No difference.\n");
}
