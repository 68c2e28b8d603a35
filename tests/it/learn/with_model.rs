//! Each model has a bad habit, and knows nothing of the loop that will try to cure it.

use chrono::TimeDelta;
use sentinel::sources::scenario::Scenario;
use serde_json::{Value, json};

use super::{
    blamed, learn,
    recording::{LATENCY, SLOW_PAYMENTS, record},
};
use crate::support::{
    User, eventually,
    model::{Model, Reply, Seen},
};

fn user_of(model: &Model) -> User {
    let user = User::default();
    user.configure(&model.toml("primary"));
    user
}

/// Reads the latencies, then says what `conclude` makes of their evidence id.
fn after_a_look(seen: &Seen, conclude: impl Fn(&str) -> String) -> Reply {
    let result = seen.tool_results().first().and_then(|text| text.split_once(']'));
    match result {
        Some((id, _)) => Reply::say(conclude(&format!("{id}]"))),
        None => Reply::call("query_metrics", json!({"query": LATENCY})),
    }
}

/// Whatever happened, it blames the cart, with a true but idle fact.
fn blames_cart() -> Model {
    Model::with(|seen| {
        let text = seen.text();
        let mut words = text.split(|c: char| !c.is_alphanumeric());
        let cart = words.find(|word| word.ends_with("cart")).unwrap_or("cart");
        after_a_look(seen, |id| {
            format!("{cart} latency is above 10 ms {id}.\n\nCause: {cart} {id}")
        })
    })
}

fn fates(outcome: &Value) -> Vec<String> {
    let attempts = outcome["attempts"].as_array().unwrap().iter();
    attempts
        .map(|it| format!("{}: {}", it["strategy"], it["fate"]["kind"]).replace('"', ""))
        .collect()
}

fn ask(user: &User, seed: u64) -> Value {
    user.ask(&["--scenario", &record(user, seed, &SLOW_PAYMENTS)])
}

#[test]
fn a_repeated_mistake_becomes_a_guardrail_and_a_harmful_candidate_is_rejected() {
    let model = blames_cart();
    let user = user_of(&model);
    assert_eq!(blamed(&ask(&user, 1)), "cart");
    user.stdout(&["learn", "correct", "--cause", "payments"]);
    assert_eq!(fates(&learn(&user, &[])[0]), ["a prompt edit: no_cure", "a guardrail: promoted"]);
    let later = ask(&user, 2);
    assert_eq!((blamed(&later), &later["answered_by"]), ("payments", &json!("builtin")));

    // For this user the cart once was the cause, and only the model said so.
    let user = user_of(&model);
    let guard = ask(&user, 3);
    user.stdout(&["learn", "correct", "--cause", "cart"]);
    let wrong = ask(&user, 1);
    user.stdout(&["learn", "correct", "--cause", "payments"]);
    let outcomes = learn(&user, &[]);
    let outcome = outcomes.as_array().unwrap().iter().find(|it| it["id"] == wrong["id"]).unwrap();
    assert_eq!(outcome["attempts"][1]["fate"], json!({"kind": "harmful", "detail": guard["id"]}));
    assert_eq!(learn(&user, &["profiles"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_halt_over_a_wrong_tool_name_becomes_an_alias() {
    let model =
        Model::with(|seen| match seen.tool_results().iter().any(|text| text.starts_with("[E")) {
            true => Reply::say("It is not clear yet."),
            false => Reply::call("get_metrics", json!({"promql": LATENCY})),
        });
    let user = user_of(&model);
    ask(&user, 1);
    assert!(user.stdout(&["learn", "runs"]).contains("halted by the supervisor"));
    let printed = user.stdout(&["learn"]);
    assert!(printed.contains("version 1 is now active"), "{printed}");
    assert_eq!(
        user.stdout(&["learn", "diff"]),
        "+ tool: get_metrics means query_metrics\n+ tool: the argument promql of query_metrics means query\n"
    );
}

#[test]
fn a_model_that_mends_its_claims_late_is_given_more_retries() {
    let model = Model::with(|seen| match seen.text() {
        text if text.contains("78 s") => Reply::say("It is not clear yet."),
        text if text.contains("77 s") => Reply::say("Latency is 78 s [E1]."),
        _ => Reply::say("Latency is 77 s [E1]."),
    });
    let user = user_of(&model);
    ask(&user, 1);
    assert_eq!(fates(&learn(&user, &[])[0]), ["a prompt edit: no_cure", "a retry: promoted"]);
}

#[test]
fn a_model_can_fail_a_run_that_code_passes() {
    let model = Model::with(|seen| match seen.text() {
        text if text.contains("You grade") => {
            Reply::say(json!({"passes": !text.contains("Dunno"), "mistake": "it is too curt"}))
        }
        text if text.contains("too curt") => Reply::say("It is not clear yet."),
        _ => Reply::say("Dunno."),
    });
    let user = user_of(&model);
    ask(&user, 1);
    assert_eq!(learn(&user, &[]), json!([]));
    assert_eq!(fates(&learn(&user, &["--review"])[0]), ["a prompt edit: promoted"]);
}

#[test]
fn a_dead_model_proves_no_fix() {
    let user = {
        let model = blames_cart();
        let user = user_of(&model);
        ask(&user, 1);
        user
    };
    user.stdout(&["learn", "correct", "--cause", "payments"]);
    let broken = Model::script([Reply::error(401, "bad key")]);
    user.configure(&broken.toml("primary"));
    assert!(user.stdout(&["learn"]).contains("Skipped: no model answered"));
    assert!(user.stdout(&["learn", "--no-llm"]).contains("there is no model to replay it with"));
}

#[test]
fn nothing_is_learnt_while_an_investigation_runs() {
    let model = Model::script([Reply::Hang]);
    let user = user_of(&model);
    let scenario = record(&user, 1, &SLOW_PAYMENTS);
    let mut command = user.command(&["ask", "--scenario", &scenario]);
    let mut asking = command.stderr(std::process::Stdio::null()).spawn().unwrap();
    eventually("the model's first request", || model.requests().pop());
    let output = user.run(&["learn"]);
    asking.kill().unwrap();
    asking.wait().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("is running; learn when it has ended")
    );
}

#[test]
fn a_chronic_line_that_misleads_the_model_is_filtered_from_its_searches() {
    let model = Model::with(|seen| {
        let results = seen.tool_results().concat();
        let mut words = results.split(|c: char| !c.is_alphanumeric());
        match (words.find(|word| word.ends_with("cart")), results.split_once(']')) {
            (Some(cart), Some((id, _))) if results.contains("x ERROR") => Reply::say(format!(
                "{cart} logs \"legacy coupon table is missing\" {id}].\n\nCause: {cart} {id}]"
            )),
            _ if results.is_empty() => {
                Reply::call("search_logs", json!({"query": "missing OR slow"}))
            }
            _ => Reply::say("It is not clear yet."),
        }
    });
    let user = user_of(&model);
    let scenario = record(&user, 1, &SLOW_PAYMENTS);
    let now = Scenario::open(scenario.as_ref(), &Default::default()).unwrap().window.end;
    let line =
        |ago| format!("{:?} ERROR legacy coupon table is missing\n", now - TimeDelta::minutes(ago));
    user.write("1/logs/cart.log", (0..60).rev().map(line).collect::<String>());
    assert_eq!(blamed(&user.ask(&["--scenario", &scenario])), "cart");
    user.stdout(&["learn", "correct", "--cause", "payments"]);
    assert_eq!(fates(&learn(&user, &[])[0]), ["a log filter: promoted"]);
    assert_eq!(blamed(&user.ask(&["--scenario", &scenario])), "payments");
}
