//! The learning loop, through the binary.

mod profiles;
mod recording;
mod with_model;
mod without_model;

use serde_json::Value;

use crate::support::User;

/// What `learn --json` prints with these arguments.
#[track_caller]
fn learn(user: &User, args: &[&str]) -> Value {
    serde_json::from_str(&user.stdout(&[&["learn", "--json"], args].concat())).unwrap()
}

fn blamed(report: &Value) -> &str {
    report["suspects"][0]["name"].as_str().unwrap_or("nothing")
}
