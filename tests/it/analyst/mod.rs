//! The sweep and the built-in analyst.

mod alerts;
mod episodes;
mod estate;
mod eval;
mod health;
mod lab;
mod live;
mod logs_alone;
mod metrics;
mod statistics;
mod steering;
mod traces;
mod trends;

use serde_json::Value;

/// The verdict and the leading suspect of a report whose every claim must have passed the check.
#[track_caller]
fn outcome(report: &Value) -> (&str, &str) {
    let claims = report["claims"].as_array().unwrap();
    let unsupported: Vec<_> = claims.iter().filter(|it| it["check"] == "unsupported").collect();
    assert!(unsupported.is_empty(), "{unsupported:#?}");
    println!("{}", answer(report));
    (
        report["verdict"].as_str().unwrap(),
        report["suspects"][0]["name"].as_str().unwrap_or("nobody"),
    )
}

fn answer(report: &Value) -> &str {
    report["answer"].as_str().unwrap()
}

#[track_caller]
fn assert_says(report: &Value, words: &str) {
    assert!(answer(report).contains(words), "no `{words}` in:\n{}", answer(report));
}
