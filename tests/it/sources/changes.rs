//! Grafana annotations, from a fake, and commits, from real Git.

use std::{path::Path, process::Command};

use chrono::{TimeDelta, Utc};
use sentinel::domain::{ChangeKind, Query};
use serde_json::json;

use super::{
    assert_holds, backend, backend_at, data, json_reply, last_hour, parameters, scoped, serving,
};
use crate::support::User;

/// `GET /api/annotations`: times in milliseconds, newest first, 100 unless told.
fn grafana(count: usize) -> impl wiremock::Respond {
    let at = (Utc::now() - TimeDelta::minutes(5)).timestamp_millis();
    move |request: &wiremock::Request| {
        let query = parameters(request);
        let number = |name: &str| query.get(name).map(|it| it.parse::<i64>().unwrap());
        let in_range = (number("from").unwrap()..=number("to").unwrap()).contains(&at);
        let annotation = |index: usize| {
            let env = ["env:prod", "env:staging"][index % 2];
            json!({"time": at, "text": "v42", "tags": ["deploy", "service:cart", env]})
        };
        let limit = if in_range { number("limit").unwrap_or(100) as usize } else { 0 };
        json_reply(200, (0..count).take(limit).map(annotation).collect())
    }
}

#[tokio::test]
async fn annotations_become_changes_within_the_scope() {
    for (count, kept, gaps) in [(300, 150, 0), (5000, 500, 1)] {
        let server = serving("/api/annotations", grafana(count)).await;
        let request = scoped(last_hour(Query::Changes), "env", "prod");
        let reading = backend_at("grafana", &server).read(&request).await.unwrap();
        let changes = data!(Changes, reading);
        assert_eq!((changes.len(), reading.gaps.len()), (kept, gaps));
        assert_eq!(
            (changes[0].kind, changes[0].service.as_deref()),
            (ChangeKind::Deploy, Some("cart"))
        );
    }
}

fn git(folder: &Path, minutes_ago: i64, arguments: &[&str]) {
    let date = (Utc::now() - TimeDelta::minutes(minutes_ago)).to_rfc2822();
    let mut command = Command::new("git");
    command.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(arguments);
    command.current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    assert!(command.env("GIT_COMMITTER_DATE", date).output().unwrap().status.success());
}

#[tokio::test]
async fn a_branch_counts_when_it_was_merged_and_names_its_service() {
    let user = User::default();
    let repository = user.home();
    let commit = |file: &str, minutes_ago| {
        user.write(file, "text");
        git(repository, minutes_ago, &["add", "."]);
        git(repository, minutes_ago, &["commit", "-m", &format!("Add {file}")]);
    };
    git(repository, 0, &["init", "-b", "main"]);
    commit("README", 500);
    git(repository, 0, &["switch", "-c", "pool"]);
    commit("services/cart/pool.rs", 300);
    git(repository, 0, &["switch", "main"]);
    commit("services/cartography/map.rs", 40);
    git(repository, 20, &["merge", "pool", "-m", "Shrink the pool"]);

    let keys =
        format!("kind = 'git'\npath = {repository:?}\nservices = {{ cart = 'services/cart' }}\n");
    let reading = backend(&keys).read(&last_hour(Query::Changes)).await.unwrap();
    let changes = data!(Changes, reading);
    assert_eq!(
        Vec::from_iter(changes.iter().map(|it| it.service.as_deref())),
        [None, Some("cart")]
    );
    assert_holds(&changes[1].summary, "by Test: Shrink the pool (services/cart/pool.rs)");
    assert!(reading.gaps.is_empty());

    let fetched = std::fs::File::create(repository.join(".git/FETCH_HEAD")).unwrap();
    fetched.set_modified((Utc::now() - TimeDelta::days(2)).into()).unwrap();
    let behind = backend(&keys).read(&last_hour(Query::Changes)).await.unwrap();
    assert_holds(behind.gaps.concat(), "last fetched");

    let as_option = backend(&format!("{keys}branch = '--output=written'")).probe().await;
    assert_holds(as_option.unwrap_err(), "check `path` and `branch`");
    assert!(!repository.join("written").exists());
}

#[tokio::test]
async fn a_clone_that_lacks_the_newest_commits_says_so() {
    let user = User::default();
    let (origin, clone) = (user.home().join("origin"), user.home().join("clone"));
    let commit = |file: &str, minutes_ago| {
        user.write(&format!("origin/{file}"), "text");
        git(&origin, minutes_ago, &["add", "."]);
        git(&origin, minutes_ago, &["commit", "-m", file]);
    };
    git(user.home(), 0, &["init", "-b", "main", "origin"]);
    commit("README", 500);
    git(user.home(), 0, &["clone", "origin", "clone"]);
    let source = backend(&format!("kind = 'git'\npath = {clone:?}\nservices.cart = './cart'"));
    let read = async || source.read(&last_hour(Query::Changes)).await.unwrap();

    let remotes = std::fs::File::open(clone.join(".git/refs/remotes/origin/HEAD")).unwrap();
    remotes.set_modified((Utc::now() - TimeDelta::days(2)).into()).unwrap();
    assert_holds(read().await.gaps.concat(), "last fetched");
    commit("cart/pool.rs", 10);
    git(&clone, 0, &["fetch"]);
    assert_holds(read().await.gaps.concat(), "lacks commits of its upstream");
    git(&clone, 0, &["pull"]);
    let whole = read().await;
    assert_eq!((data!(Changes, whole)[0].service.as_deref(), whole.gaps.len()), (Some("cart"), 0));
}
