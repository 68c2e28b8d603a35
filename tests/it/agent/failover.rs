//! Providers that fail, and settings that are wrong.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use sentinel::{config::Config, domain::*, llm::Provider, mask::Masker};
use serde_json::{Value, json};

use super::rig::*;
use crate::support::{
    User,
    model::{Model, Reply},
};

fn switches(rig: &Rig) -> Vec<String> {
    rig.events(|event| match event {
        EventKind::Switched { to, .. } => Some(to.to_string()),
        _ => None,
    })
}

#[tokio::test]
async fn every_fault_fails_over_and_then_falls_back_on_the_built_in_report() {
    let one = |fault: Reply| async move {
        let (primary, backup) = (Model::script([fault.clone()]), Model::script([done()]));
        let failing = primary.toml("primary") + "timeout = \"1s\"\n";
        let rig = Rig::new(&(failing.clone() + &backup.toml("backup")));
        assert_eq!(rig.ask().await.answer, "It is inconclusive.", "{fault:?}");
        assert_eq!(switches(&rig), ["backup"], "{fault:?}");
        assert!(primary.requests().len() <= 2 && !rig.health("primary").is_usable(), "{fault:?}");

        let rig = Rig::new(&failing);
        let report = rig.ask().await;
        assert_eq!((report.verdict, switches(&rig)), (Verdict::CauseFound, vec!["builtin".into()]));
        assert_eq!(*rig.journal().drafts().borrow(), "");
    };
    futures::future::join_all(Reply::faults().into_iter().map(one)).await;
}

#[tokio::test]
async fn failover_in_mid_answer_keeps_the_evidence_and_the_ids() {
    let primary = Model::script([logs(ERRORS), Reply::CutAfter("The cause is surely".into())]);
    let backup = Model::with(searching(ERRORS, SOUND));
    let report = Rig::new(&(primary.toml("primary") + &backup.toml("backup"))).ask().await;
    assert_eq!((report.answered_by.as_str(), report.verdict), ("backup", Verdict::CauseFound));
    let requests = backup.requests();
    let messages = requests[0].messages();
    assert_eq!(messages[2]["tool_calls"][0]["id"], "call_0_0");
    assert_eq!(messages[3]["tool_call_id"], "call_0_0");
    assert!(!requests[0].text().contains("surely") && !report.answer.contains("surely"));
}

#[tokio::test]
async fn a_transient_fault_gets_one_retry() {
    for fault in [Reply::error(503, "busy"), Reply::Reset, Reply::rate_limited(0)] {
        let rig_model = Model::script([fault, done()]);
        let rig = Rig::on(&rig_model);
        assert_eq!((rig.ask().await.answered_by.as_str(), switches(&rig)), ("primary", vec![]));
    }
}

#[tokio::test]
async fn a_provider_recovers_by_itself_and_an_injected_fault_counts() {
    let well = Arc::new(AtomicBool::new(false));
    let is_well = Arc::clone(&well);
    let model = Model::with(move |_| match is_well.load(Ordering::SeqCst) {
        true => done(),
        false => Reply::error(500, "down"),
    });
    let rig = Rig::new(&format!("breaker_cooldown = \"50ms\"\n{}", model.toml("primary")));
    assert!(rig.ask().await.answered_by.is_builtin());
    well.store(true, Ordering::SeqCst);
    rig.until_usable("primary").await;
    assert_eq!(rig.ask().await.answered_by.as_str(), "primary");

    let breaker = rig.agent.collector.board().breakers().pop().unwrap();
    let asked = model.requests().len();
    breaker.inject(Some(Fault::Kill));
    assert!(rig.ask().await.answered_by.is_builtin());
    assert_eq!(model.requests().len(), asked);
    breaker.inject(None);
    rig.until_usable("primary").await;
}

#[tokio::test]
async fn a_structured_answer_comes_from_the_first_or_the_named_provider() {
    let prose = Model::script([Reply::say("I would rather not.")]);
    let fenced = Model::script([Reply::say("```json\n{\"score\": 7}\n```")]);
    let chain = Rig::new(&(prose.toml("prose") + &fenced.toml("fenced"))).agent.chain;
    let schema = json!({"type": "object"});
    let answer: Value = chain.structured(None, "Score it.", "x", &schema).await.unwrap();
    assert_eq!(answer, json!({"score": 7}));
    assert_eq!(fenced.requests()[0].body["response_format"]["json_schema"]["schema"], schema);
    assert!(chain.structured::<Value>(Some(&"prose".into()), "", "x", &schema).await.is_err());
}

#[tokio::test]
async fn a_check_gives_the_fix() {
    let status = Reply::call("service_status", json!({"service": "web"}));
    for (replies, expected) in [
        (vec![status, done()], "calls tools"),
        (vec![done()], "made no valid tool call"),
        (vec![Reply::error(500, "tools param requires --jinja flag")], "start llama-server with"),
        (vec![Reply::error(400, "requires --enable-auto-tool-choice")], "start vLLM with"),
        (vec![Reply::error(429, "insufficient_quota")], "no credit"),
        (vec![Reply::error(404, "no such model")], "and `model`"),
        (vec![Reply::html()], "/v1"),
    ] {
        let model = Model::script(replies);
        let config = Config::parse(&model.toml("p"), "c.toml".as_ref()).unwrap();
        let provider = Provider::new(&config.providers[0], &Masker::default()).unwrap();
        let said = provider.check(&config.limits).await.unwrap_or_else(|failure| failure.reason);
        assert!(said.contains(expected), "{said}");
    }
}

#[test]
fn a_key_goes_only_to_its_own_provider() {
    let user = User::default();
    let models = [(); 4].map(|()| Model::script([Reply::error(401, "bad key sk-own-123456")]));
    let keys = ["", "preset = \"openai\"\n", "api_key_env = \"OWN\"\n", "preset = \"azure\"\n"];
    let table = |(index, model): (usize, &Model)| model.toml(&format!("p{index}")) + keys[index];
    let tables: String = models.iter().enumerate().map(table).collect();
    user.configure(&(user.with_failing_cart("") + &tables));
    let environment = [
        ("OPENAI_API_KEY", "sk-ambient-123456"),
        ("OPENAI_BASE_URL", &models[0].url),
        ("OWN", "sk-own-123456"),
        ("AZURE_OPENAI_API_KEY", "azure-123456"),
    ];
    assert!(user.command(&["ask"]).envs(environment).output().unwrap().status.success());
    let sent = models.each_ref().map(|model| {
        let headers = model.requests().remove(0).headers;
        let secret = headers.into_iter().filter(|(_, value)| value.contains("123456"));
        secret.map(|(name, value)| format!("{name}: {value}")).collect::<String>()
    });
    assert_eq!(sent, ["", "", "authorization: Bearer sk-own-123456", "api-key: azure-123456"]);

    user.configure(&user.with_failing_cart(""));
    assert!(user.command(&["ask"]).envs(environment).output().unwrap().status.success());
    assert_eq!(models[0].requests().len(), 1, "a key in the environment is not consent");
}

#[test]
fn wrong_settings_get_the_place_and_the_fix() {
    let user = User::default();
    let sound = "url = \"http://127.0.0.1:1/v1\"\nmodel = \"m\"\n";
    for (keys, complaint) in [
        ("preset = \"olama\"\nmodel = \"m\"".to_owned(), ":2: \"olama\" is not a preset"),
        ("preset = \"azure\"\nmodel = \"m\"".to_owned(), "missing field `url`"),
        (format!("{sound}promt_tokens = 1"), "unknown field `promt_tokens`"),
        (format!("{sound}prompt_tokens = 10"), ":4: `prompt_tokens` must be at least"),
        (format!("{sound}name = \"builtin\""), ":4: `name` cannot be"),
        (format!("{sound}[[provider]]\n{sound}"), "two providers are named `m`"),
    ] {
        user.configure(&format!("[[provider]]\n{keys}\n{}", user.with_failing_cart("")));
        let message = user.refusal(&["ask"]);
        assert!(message.contains(complaint), "{message}");
    }
}
