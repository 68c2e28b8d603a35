//! Traces alone: `web` calls `orders`, which calls `ledger` and a database that sends no spans.

use sentinel::{
    domain::{Span, SpanId, TraceId},
    sources::otlp::write_spans,
};
use serde_json::Value;

use super::{assert_says, outcome};
use crate::support::User;

const NOW: i64 = 1_741_080_600;

/// Times are in milliseconds.
#[derive(Clone, Copy, Default)]
struct Trouble {
    orders_work: i64,
    orders_link: i64,
    database: i64,
    ledger_fails: bool,
    skips_ledger: bool,
    ledger_is_untraced: bool,
}

fn trace(ago: i64, trouble: Trouble) -> Vec<Span> {
    let span = |id: u64, parent: u64, service: &str, name: &str, from: i64, length: i64| Span {
        trace: TraceId(ago as u128),
        id: SpanId(id),
        parent: (parent > 0).then_some(SpanId(parent)),
        service: service.into(),
        name: name.into(),
        peer: (name == "SELECT").then(|| "orders-db".into()),
        start_unix_nanos: ((NOW - ago) * 1000 + from) * 1_000_000,
        end_unix_nanos: ((NOW - ago) * 1000 + from + length) * 1_000_000,
        failed: trouble.ledger_fails && name != "SELECT",
    };
    let (link, query) = (2 + trouble.orders_link, 5 + ago % 3 + trouble.database);
    let pay = if trouble.skips_ledger { 0 } else { link + 10 };
    let order = query + pay + 8 + trouble.orders_work;
    let mut spans = vec![
        span(1, 0, "web", "GET /buy", 0, link + order + 4),
        span(2, 1, "web", "call Place", 1, link + order),
        span(3, 2, "orders", "Place", 2, order),
        span(4, 3, "orders", "SELECT", 3, query),
        span(5, 3, "orders", "call Pay", 3 + query, pay),
        span(6, 5, "ledger", "Pay", 4 + query, 10),
    ];
    spans.truncate(if trouble.skips_ledger {
        4
    } else {
        6 - usize::from(trouble.ledger_is_untraced)
    });
    spans
}

fn ending_in(trouble: Trouble) -> impl Iterator<Item = Vec<Span>> {
    let at = move |ago| trace(ago, if ago < 240 { trouble } else { Trouble::default() });
    (5..900).step_by(4).map(at)
}

fn ask(trouble: Trouble) -> Value {
    ask_of(ending_in(trouble))
}

fn ask_of(traces: impl Iterator<Item = Vec<Span>>) -> Value {
    ask_about(traces, "Why?")
}

fn ask_about(traces: impl Iterator<Item = Vec<Span>>, question: &str) -> Value {
    let user = User::default();
    let lines = traces.map(|spans| write_spans(&spans));
    user.write("case/traces/all.jsonl", lines.collect::<Vec<_>>().join("\n"));
    user.write(
        "case/scenario.toml",
        "title = 't'\nquestion = 'Why?'\nnow = '2025-03-04T09:30:00Z'\nsince = '15m'\n",
    );
    user.ask(&["--scenario", "case", question])
}

#[test]
fn each_kind_of_trouble_is_laid_at_the_right_door() {
    let well = Trouble::default();
    for (trouble, cause, words) in [
        (Trouble { orders_work: 400, ..well }, "orders", "the own time of `orders` `Place` rose"),
        (Trouble { orders_link: 300, ..well }, "orders", "network gap"),
        (Trouble { database: 500, ..well }, "orders-db", "calls from `orders` to `orders-db` rose"),
        (Trouble { ledger_fails: true, ..well }, "ledger", "`ledger` `Pay` failed in"),
    ] {
        assert_eq!(outcome(&ask(trouble)).1, cause, "{words}");
        let report = ask_about(ending_in(trouble), "Why is web broken?");
        assert_eq!(outcome(&report), ("cause_found", cause), "{words}");
        assert_says(&report, words);
    }
    assert_eq!(outcome(&ask(well)).0, "no_fault");
}

#[test]
fn a_call_that_is_no_longer_made_is_the_cause_only_of_a_complaint() {
    let skipping = Trouble { skips_ledger: true, ..Trouble::default() };
    for (question, verdict) in [("Why is web broken?", "cause_found"), ("Why?", "inconclusive")] {
        let report = ask_about(ending_in(skipping), question);
        assert_eq!(outcome(&report), (verdict, "orders"));
        assert_says(&report, "reached `Pay` in 0 of");
    }
}

#[test]
fn a_callee_that_stops_reporting_is_not_its_callers_fault() {
    let report = ask(Trouble { ledger_is_untraced: true, ..Trouble::default() });
    assert_eq!(outcome(&report), ("inconclusive", "ledger"));
    assert_says(&report, "`ledger` may have stopped, lost its traffic, or only stopped reporting");
}

#[test]
fn traces_that_always_failed_or_have_a_hole_are_no_health() {
    let times = || (5..900).step_by(4);
    let failing = |ago| trace(ago, Trouble { ledger_fails: ago % 5 > 0, ..Trouble::default() });
    assert_says(&ask_of(times().map(failing)), "`ledger` may have been unhealthy since before");
    let ends = times().filter(|ago| !(100..800).contains(ago));
    let report = ask_of(ends.map(|ago| trace(ago, Trouble::default())));
    assert_eq!(outcome(&report).0, "inconclusive");
    assert!(report["blind_spots"].to_string().contains("has no samples from 09:16"), "{report}");
}
