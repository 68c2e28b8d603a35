//! Providers with demands of their own, each played from its documented behaviour.

use sentinel::domain::EventKind;
use serde_json::{Value, json};

use super::rig::*;
use crate::support::model::{Model, Reply, Seen, delta, finish};

fn steps(seen: &Seen) -> impl Iterator<Item = &Value> {
    seen.messages().iter().filter(|message| message["role"] == "assistant")
}

/// A step that draws a word from the supervisor, with reasoning and a signature of its own.
fn signed_step() -> Reply {
    let call = json!({
        "id": format!("call.{}", "x".repeat(60)),
        "function": {"name": "no_such_tool", "arguments": "{}"},
        "extra_content": {"google": {"thought_signature": "SIGNED"}},
    });
    let details = json!([{"type": "reasoning.encrypted", "data": "SEALED"}]);
    let said = json!({"reasoning": "MUSING", "reasoning_details": details, "tool_calls": [call]});
    Reply::Events(vec![delta(said), finish("stop")])
}

#[tokio::test]
async fn another_providers_history_is_put_as_each_one_demands() {
    type Objects = fn(&Seen) -> bool;
    let demands: [(u16, &str, Objects); 5] = [
        (422, "Extra inputs are not permitted", |seen| {
            let id = seen.messages()[3]["tool_call_id"].as_str().unwrap();
            seen.body.get("stream_options").is_some()
                || id.len() != 9
                || seen.messages()[4]["role"] == "user"
        }),
        (400, "Function call is missing a thought_signature", |seen| {
            steps(seen).any(|step| step["tool_calls"][0]["extra_content"].is_null())
        }),
        (400, "The reasoning_content must be passed back", |seen| {
            steps(seen).any(|step| step["reasoning_content"].as_str().is_none_or(str::is_empty))
        }),
        (400, "Tools with reasoning_effort are not supported", |seen| {
            seen.body["reasoning_effort"] != "none"
        }),
        (400, "Use max_completion_tokens instead", |seen| seen.body.get("max_tokens").is_some()),
    ];
    for (status, message, objects) in demands {
        let primary = Model::script([signed_step(), Reply::error(401, "gone")]);
        let backup = Model::with(move |seen| match objects(seen) {
            true => Reply::Http(status, String::new(), json!([{"message": message}]).to_string()),
            false => done(),
        });
        let toml = primary.toml("primary") + &backup.toml("backup") + "max_tokens = 500";
        assert_eq!(Rig::new(&toml).ask().await.answered_by.as_str(), "backup", "{message}");
        let (own, foreign) = (primary.requests()[1].body.to_string(), backup.requests());
        assert!(own.contains("SIGNED") && own.contains("SEALED"));
        assert_eq!(foreign.len(), 2, "{message}");
        let foreign = foreign[1].body.to_string();
        assert!(["SIGNED", "SEALED", "MUSING", "xxxxx"].iter().all(|own| !foreign.contains(own)));
    }
}

#[tokio::test]
async fn the_responses_dialect_calls_tools_and_returns_its_reasoning() {
    let item = |item| json!({"type": "response.output_item.done", "item": item});
    let usage = json!({"input_tokens": 7, "output_tokens": 3});
    let completed =
        json!({"type": "response.completed", "response": {"error": null, "usage": usage}});
    let sealed =
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "S"});
    let call = json!({"type": "function_call", "call_id": "c1", "name": "list_changes", "arguments": "{}"});
    let model = Model::script([
        Reply::Events(vec![
            json!({"type": "response.reasoning_summary_text.delta", "delta": "Look at changes."}),
            item(sealed.clone()),
            item(call.clone()),
            completed.clone(),
        ]),
        Reply::Events(vec![
            json!({"type": "response.output_text.delta", "delta": "Done."}),
            completed,
        ]),
    ]);
    let rig = Rig::new(&(model.toml("primary") + "dialect = \"responses\""));
    assert_eq!(rig.ask().await.answer, "Done.");
    let seen = model.requests().remove(1);
    assert_eq!((seen.path.as_str(), &seen.body["store"]), ("/v1/responses", &json!(false)));
    assert_eq!(seen.body["tools"][0]["name"], "query_metrics");
    let input = &seen.body["input"];
    assert_eq!((&input[1], &input[2], &input[3]["call_id"]), (&sealed, &call, &json!("c1")));
    let reasoning = rig.events(|event| match event {
        EventKind::Ended { result, .. } => result.reasoning.clone(),
        _ => None,
    });
    assert_eq!(reasoning, ["Look at changes."]);
    assert_eq!(
        rig.journal().read(|state| state.usage().into_values().next().unwrap().input_tokens),
        14
    );
}

#[tokio::test]
async fn a_whole_answer_a_versioned_url_and_extra_fields_are_understood() {
    let whole = json!({"choices": [{"message": {"content": "Done."}, "finish_reason": "stop"}]});
    let header = "Content-Type: application/json\r\n".to_owned();
    let model = Model::script([Reply::Http(200, header, format!("{whole:#}"))]);
    let toml = model.toml("primary").replace("/v1", "/deployments/d/?api-version=1")
        + "system_prefix = \"/think\"\nextra = { chat_template_kwargs = { enable_thinking = true } }";
    let rig = Rig::new(&toml);
    assert_eq!(rig.ask().await.answer, "Done.");
    let seen = model.requests().remove(0);
    assert_eq!(seen.path, "/deployments/d/chat/completions?api-version=1");
    assert_eq!(seen.body["chat_template_kwargs"]["enable_thinking"], true);
    assert!(seen.text().starts_with("/think\n"));
    assert!(rig.journal().read(|state| state.usage().into_values().all(|usage| usage.estimated)));
}
