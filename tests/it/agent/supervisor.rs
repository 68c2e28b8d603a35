//! Each kind of misbehaviour gets its intervention, and every run ends in an answer.

use sentinel::{
    agent::supervisor::{Effect, Step, StepCall, Supervisor},
    domain::{
        EventKind,
        Intervention::{self, Halt, Reprompt, RollBack, Split},
        StepFault,
    },
};

use super::rig::*;
use crate::support::model::{Model, Reply, Seen};

async fn supervised(
    step: impl Fn(usize) -> Reply + Send + Sync + 'static,
    fault: StepFault,
) -> (Vec<Intervention>, Vec<Seen>) {
    let model = Model::with(move |seen| step(seen.number));
    let rig = Rig::on(&model);
    assert_eq!(rig.ask().await.suspects[0].name, "cart");
    let tagged = rig.events(|event| match event {
        EventKind::Scored(score) => score.faults.first().copied(),
        _ => None,
    });
    assert!(tagged.iter().all(|tag| *tag == fault), "{tagged:?}");
    (rig.interventions(), model.requests())
}

#[tokio::test]
async fn a_model_that_repeats_a_call_is_halted() {
    let (interventions, requests) = supervised(|_| metrics("up"), StepFault::Looping).await;
    assert_eq!((interventions, requests.len()), (vec![Reprompt, RollBack, Halt], 5));
    assert_eq!(requests[3].tool_results().len(), 1, "the repeats are rolled back");
    assert_eq!(requests[3].text().matches("prom: up (complete)").count(), 3, "evidence stays");
    assert!(requests[4].tools().is_empty());
}

#[tokio::test]
async fn a_model_that_drifts_is_sent_back_to_the_question() {
    let step = |number| {
        Reply::say("Ripe bananas, brown sugar, melted butter and walnuts make lovely bread.")
            .and_call("search_logs", format!(r#"{{"query": "banana bread recipe {number}"}}"#))
    };
    let (interventions, requests) = supervised(step, StepFault::Drift).await;
    assert_eq!(interventions, [Reprompt, RollBack, Split, Halt]);
    assert!(requests[1].text().contains("Return to it: Why is cart failing?"));

    let silent = |number| logs(&format!("banana bread recipe {number}"));
    assert_eq!(supervised(silent, StepFault::Drift).await.0, [Reprompt, RollBack, Split]);
}

#[tokio::test]
async fn a_model_that_hedges_gets_sub_questions() {
    let step = |number| {
        Reply::say("Maybe it is cart, or perhaps web. I am not sure.")
            .and_call("query_metrics", format!(r#"{{"query": "gauge_{number}"}}"#))
    };
    let (interventions, requests) = supervised(step, StepFault::LowConfidence).await;
    assert_eq!(interventions, [Reprompt, Split, Halt]);
    assert!(requests[2].text().contains("2. Which of cart changed first?"));
}

#[tokio::test]
async fn broken_arguments_are_never_run_and_never_sent_back_broken() {
    let step = |number| Reply::say("").and_call("list_changes", format!("{{\"since\": {number}"));
    let (interventions, requests) = supervised(step, StepFault::IncoherentTools).await;
    assert_eq!(interventions, [Reprompt, RollBack, Split, Halt]);
    assert!(requests[1].tool_results()[0].contains("not a valid JSON object"));
    let past =
        requests[1].messages()[2]["tool_calls"][0]["function"]["arguments"].as_str().unwrap();
    assert!(serde_json::from_str::<serde_json::Value>(past).unwrap().is_object());
}

#[test]
fn faults_add_up_by_their_weights_and_honesty_costs_nothing() {
    let step = |text: &str, arguments: &str, effect| Step {
        text: text.to_owned(),
        calls: vec![StepCall { tool: "search_logs".into(), arguments: arguments.into(), effect }],
    };
    let mut supervisor = Supervisor::new("Why is cart failing?");
    let honest = "It might be cart or perhaps web; I am not sure, so this is inconclusive.";
    let sound = [
        step(honest, r#"{"query": "cart"}"#, Effect::Outage),
        step("Let me try that again.", r#"{"query": "cart"}"#, Effect::Data),
        step("", r#"{"query": "\"clock skew\" OR EMFILE"}"#, Effect::Nothing),
        step("", r#"{"query": "level=warn | stats count by service"}"#, Effect::Nothing),
    ];
    for step in sound {
        let review = supervisor.review(&step);
        assert_eq!(review.intervention, None, "{step:?}");
    }
    let lost = step("Maybe, perhaps, no idea.", r#"{"query": "banana bread"}"#, Effect::Misused);
    supervisor.review(&step("", r#"{"query": "walnut cake"}"#, Effect::Nothing));
    let (first, second) = (supervisor.review(&lost), supervisor.review(&lost));
    assert_eq!((first.score.score, first.intervention.unwrap().0), (0.65, Split));
    assert_eq!((second.score.score, second.intervention.unwrap().0), (1.0, Halt));
}
