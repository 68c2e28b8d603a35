//! However a server cuts and labels an answer, the same answer comes out.

use fastrand::Rng;
use sentinel::llm::{Dialect, Turn, assembly::Assembly};
use serde_json::{Value, json};

use crate::support::model::{delta, finish};

fn assembled(dialect: Dialect, events: &[Value]) -> Result<Turn, String> {
    let mut assembly = Assembly::default();
    let pushed = events.iter().try_for_each(|event| assembly.push(dialect, event));
    pushed.and_then(|()| assembly.into_turn("p".into())).map_err(|trouble| trouble.to_string())
}

fn prose(rng: &mut Rng) -> String {
    let words = ["pool", "é", "数", "{", "\"", "\\", "<", " a b", "\nc", "🙂"];
    (0..rng.usize(1..12)).fold("x".to_owned(), |text, _| text + rng.choice(words).unwrap())
}

fn pieces(rng: &mut Rng, text: &str) -> Vec<String> {
    let letters: Vec<_> = text.chars().collect();
    letters.chunks(rng.usize(1..30)).map(|piece| piece.iter().collect()).collect()
}

/// The fragments of each call. Only calls with indexes of their own can be interleaved.
fn fragments(rng: &mut Rng, calls: &[(String, String)]) -> Vec<Value> {
    let (indexing, ids, repeats_name) = (rng.u8(0..3), rng.u8(0..3), rng.bool());
    let mut all = Vec::new();
    for (number, (name, arguments)) in calls.iter().enumerate() {
        let index = [json!(number), json!(0), Value::Null][usize::from(indexing)].clone();
        for (place, piece) in pieces(rng, arguments).into_iter().enumerate() {
            let has_id = ids == 2 || (ids == 1 && place == 0);
            let id = if has_id { format!("id{number}") } else { String::new() };
            let name = (place == 0 || repeats_name).then_some(name);
            let function = json!({"name": name, "arguments": piece});
            all.push((place, json!({"index": index, "id": id, "function": function})));
        }
    }
    if indexing == 0 && rng.bool() {
        all.sort_by_key(|(place, _)| *place);
    }
    all.into_iter().map(|(_, fragment)| delta(json!({"tool_calls": [fragment]}))).collect()
}

#[test]
fn any_cutting_gives_the_same_turn_and_any_truncation_is_a_failure() {
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let (text, reasoning) = (prose(rng), prose(rng));
        let call = |_| (format!("tool{}", rng.u8(0..2)), json!({"query": prose(rng)}).to_string());
        let calls: Vec<_> = (0..seed % 4).map(call).collect();
        let parts = match rng.u8(0..4) {
            0 => vec![("reasoning_content", reasoning.clone()), ("content", text.clone())],
            1 => vec![("reasoning", reasoning.clone()), ("content", text.clone())],
            2 => vec![("content", format!("<think>{reasoning}</think>\n{text}"))],
            _ => vec![("content", format!("{reasoning}</think>{text}"))],
        };
        let mut events = Vec::new();
        for (field, whole) in parts {
            events
                .extend(pieces(rng, &whole).into_iter().map(|piece| delta(json!({field: piece}))));
        }
        events.extend(fragments(rng, &calls));
        for noise in [
            json!({"choices": []}),
            json!({"choices": [{"finish_reason": ""}]}),
            json!({"error": null}),
        ] {
            events.insert(rng.usize(..=events.len()), noise);
        }
        assert!(assembled(Dialect::Chat, &events[..rng.usize(..=events.len())]).is_err(), "{seed}");
        events.push(finish(rng.choice(["stop", "tool_calls", "eos"]).unwrap()));

        let turn = assembled(Dialect::Chat, &events).unwrap();
        let made: Vec<_> = turn.calls.into_iter().map(|call| (call.name, call.arguments)).collect();
        assert_eq!((turn.text, turn.reasoning, made), (text, reasoning, calls), "seed {seed}");
    }
}

#[test]
fn an_error_in_any_wrapping_is_a_failure() {
    for error in [
        json!({"error": {"code": 502, "message": "boom"}}),
        json!([{"error": {"message": "boom"}}]),
        json!({"error": "boom"}),
        json!({"object": "error", "message": "boom"}),
        json!({"choices": [{"error": {"message": "boom"}, "finish_reason": "error"}]}),
        json!({"type": "response.failed", "response": {"error": {"message": "boom"}}}),
    ] {
        let events = [delta(json!({"content": "So"})), error, finish("stop")];
        assert!(assembled(Dialect::Chat, &events).unwrap_err().contains("boom"));
    }
    let cut = assembled(Dialect::Chat, &[delta(json!({"content": "So"})), finish("length")]);
    assert!(cut.unwrap().text.contains("cut short"));
}
