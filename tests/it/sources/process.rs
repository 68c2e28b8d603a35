//! Child processes.

use std::time::Duration;

use sentinel::http::process::{Exit, Program};

use crate::support::{User, eventually};

const PATIENCE: Duration = Duration::from_secs(60);

fn program(argv: &[&str]) -> Program {
    Program { argv: argv.iter().map(ToString::to_string).collect(), ..Program::default() }
}

#[tokio::test]
async fn a_child_gets_only_the_listed_variables() {
    let env = Program { pass_env: vec!["CARGO_MANIFEST_DIR".to_owned()], ..program(&["env"]) };
    let output = env.run(PATIENCE, 1 << 16).await.unwrap().stdout.text();
    let names: Vec<_> = output.lines().filter_map(|line| line.split('=').next()).collect();
    assert_eq!(names, ["CARGO_MANIFEST_DIR", "PATH"]);
}

#[tokio::test]
async fn output_past_the_limit_is_dropped_and_the_child_still_ends() {
    let finished = program(&["seq", "200000"]).run(PATIENCE, 4).await.unwrap();
    assert_eq!((finished.exit, finished.stdout.text().as_str()), (Exit::Code(0), "1\n2\n"));
    assert!(finished.stdout.cut);
}

#[tokio::test]
async fn the_deadline_kills_what_the_child_started_too() {
    let user = User::default();
    let script = program(&["sh", "-c", "flock held sleep 600 & wait"]);
    let script = Program { folder: Some(user.home().to_owned()), ..script };
    assert_eq!(script.run(Duration::from_secs(1), 16).await.unwrap().exit, Exit::TimedOut);
    let lock = std::fs::File::create(user.home().join("held")).unwrap();
    eventually("the grandchild to die", || lock.try_lock().ok());
}
