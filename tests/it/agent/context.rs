//! What each request holds, and the stops.

use std::sync::{Arc, atomic::Ordering};

use sentinel::domain::*;

use super::rig::*;
use crate::support::model::{Model, Reply};

fn tireless() -> Model {
    Model::with(|seen| match seen.tools().is_empty() {
        true => done(),
        false => Reply::say(format!("Hypothesis: {}", "cart leaks ".repeat(150)))
            .and_call("query_metrics", format!(r#"{{"query": "gauge_{}"}}"#, seen.number)),
    })
}

#[tokio::test]
async fn a_run_that_uses_up_its_steps_ends_in_an_answer_from_plain_text() {
    let model = tireless();
    let rig = Rig::on(&model);
    assert_eq!(rig.ask().await.answered_by.as_str(), "primary");
    let requests = model.requests();
    assert_eq!((requests.len(), rig.interventions()), (13, vec![]));
    assert_eq!(requests[12].messages().len(), 2);
    assert!(requests[12].text().contains("gauge_11"));
    assert_eq!(rig.journal().read(|state| state.hypothesis.split(' ').count()), 200);
}

#[tokio::test]
async fn the_prompt_keeps_to_its_budget_at_any_step_count() {
    for tokens in [1000, 3000, 12_000] {
        let model = tireless();
        let toml = format!("steps = 40\n{}prompt_tokens = {tokens}", model.toml("primary"));
        Rig::new(&toml).ask().await;
        let requests = model.requests();
        assert_eq!(requests.len(), 41);
        for (step, seen) in requests.iter().enumerate() {
            assert!(seen.bytes <= tokens * 13 / 4, "{tokens}, step {step}: {}", seen.bytes);
            let text = seen.text();
            assert!(text.contains("Why is cart failing?"));
            if step > 0 && tokens > 1000 {
                assert!(text.contains(&format!("gauge_{}", step - 1)), "{text}");
                assert!(text.contains("cart leaks") && text.contains("Suspect 1: cart"), "{text}");
            }
        }
    }
}

#[tokio::test]
async fn an_overflow_shrinks_the_prompt_and_spares_the_breaker() {
    for status in [400, 413, 500] {
        let model = Model::with(move |seen| match seen.number {
            _ if seen.bytes > 5200 => Reply::error(status, "exceeds the available context size"),
            0..6 => metrics(format!("gauge_{}", seen.number)),
            _ => done(),
        });
        let rig = Rig::on(&model);
        assert_eq!(rig.ask().await.answered_by.as_str(), "primary");
        assert!(model.requests().iter().any(|seen| seen.bytes > 5200));
        assert!(rig.health("primary").is_usable());
    }
}

#[tokio::test]
async fn steps_that_bring_nothing_new_end_the_search() {
    let model = Model::with(|seen| match seen.tools().is_empty() {
        true => done(),
        false => logs(&format!("deadlock code={}", seen.number)),
    });
    let rig = Rig::on(&model);
    rig.ask().await;
    assert_eq!((model.requests().len(), rig.interventions()), (5, vec![]));
}

#[tokio::test]
async fn a_supported_conclusion_ends_the_search() {
    let model = Model::with(|seen| searching(ERRORS, SOUND)(seen).and_call("list_changes", "{}"));
    assert_eq!(Rig::on(&model).ask().await.verdict, Verdict::CauseFound);
    assert_eq!(model.requests().len(), 2);
}

#[tokio::test]
async fn a_dead_sources_tool_is_absent_from_the_next_request_and_comes_back() {
    let gauges = Gauges::new();
    let killed = Arc::clone(&gauges);
    let model = Model::with(move |seen| match seen.number {
        0 => {
            killed.down.store(true, Ordering::SeqCst);
            metrics("up")
        }
        _ => done(),
    });
    let rig = Rig::with(&model.toml("primary"), Arc::clone(&gauges), "");
    assert_eq!(rig.ask().await.blind_spots[0].source.as_str(), "prom");
    gauges.down.store(false, Ordering::SeqCst);
    rig.until_usable("prom").await;
    rig.ask().await;
    let requests = model.requests();
    let offered: Vec<_> =
        requests.iter().map(|seen| seen.tools().contains(&"query_metrics")).collect();
    assert_eq!(offered, [true, false, true]);
    assert!(requests[1].text().contains("prom is down"));
    assert!(requests[1].tools().contains(&"search_logs") && rig.interventions().is_empty());
}

#[tokio::test]
async fn calls_of_one_step_run_at_once() {
    let both = metrics("meet_a").and_call("query_metrics", r#"{"query": "meet_b"}"#);
    let model = Model::script([both, done()]);
    Rig::on(&model).ask().await;
    let requests = model.requests();
    let results = requests[1].tool_results();
    assert!(results[0].contains("meet_a (complete)") && results[1].contains("meet_b (complete)"));
}

#[tokio::test]
async fn the_model_starts_before_a_slow_source_whose_result_joins_a_later_step() {
    let gauges = Gauges::gated();
    let opened = Arc::clone(&gauges);
    let model = Model::with(move |seen| {
        opened.gate.close();
        let pause = std::time::Duration::from_millis(200);
        match seen.text().contains("the late change") {
            true => done(),
            false => metrics(format!("gauge_{}", seen.number)).after(pause),
        }
    });
    let toml = format!("sweep_head_start = \"50ms\"\nsteps = 500\n{}", model.toml("primary"));
    assert_eq!(Rig::with(&toml, gauges, "").ask().await.answered_by.as_str(), "primary");
    assert!(model.requests()[0].text().contains("some sources have yet to answer"));
}

#[tokio::test]
async fn a_source_that_has_not_answered_by_the_report_is_a_blind_spot() {
    let model = Model::script([done()]);
    let toml = format!("sweep_head_start = \"50ms\"\n{}", model.toml("primary"));
    let report = Rig::with(&toml, Gauges::gated(), "").ask().await;
    assert!(report.blind_spots.iter().any(|spot| spot.source.as_str() == "prom"), "{report:?}");
}

#[tokio::test]
async fn a_run_that_uses_up_its_time_ends_in_the_built_in_report() {
    let model = Model::script([Reply::Hang]);
    let report = Rig::new(&format!("run = \"1s\"\n{}", model.toml("primary"))).ask().await;
    assert!(report.answered_by.is_builtin());
}
