//! Damaged files and pages give an answer or a message, and never a panic.

use sentinel::domain::Query;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::any};

use super::{
    configured,
    folders::{SAMPLES, ask},
    properties::config,
    runbook_sites::PAGE,
    wanted,
};

const SPANS: &str = r#"{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"a","spanId":"b","parentSpanId":"b","startTimeUnixNano":"1699999991000000000","endTimeUnixNano":"1699999992000000000"}]}]}]}"#;
const MARKDOWN: &str = "---\nalerts: [A, B]\n---\n# Queue stuck\nText\n===\n> ## DiskFull\nA\n## DiskSlow {#x}\n- ### Fix\n```\n## DiskGone\n```\n## DiskLost\nB";

fn mangle(text: &str, dice: &mut fastrand::Rng) -> Vec<u8> {
    const PIECES: [&str; 16] = [
        "",
        "\"",
        "\\",
        "{",
        "}",
        " ",
        "\n",
        "\r",
        "\t",
        "é",
        "İK",
        "<",
        "</ul>",
        "# ",
        "-",
        "99999999999",
    ];
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..dice.usize(1..6) {
        let start = dice.usize(..=bytes.len());
        let end = (start + dice.usize(..8)).min(bytes.len());
        bytes.splice(start..end, PIECES[dice.usize(..PIECES.len())].bytes());
    }
    bytes
}

#[tokio::test]
async fn no_damage_makes_a_reader_panic() {
    let (site, mut dice) = (MockServer::start().await, fastrand::Rng::with_seed(5));
    let backend = configured(&format!("[[source]]\nkind = 'runbook-site'\nurl = '{}'", site.uri()));
    let samples = Query::Metrics { promql: "rate(hits_total[5m])".into(), step_seconds: Some(600) };
    for _ in 0..config(60).cases {
        for (name, text, query) in [
            ("metrics/a.om", SAMPLES, samples.clone()),
            ("traces/a.jsonl", SPANS, Query::Traces { service: None }),
        ] {
            let damaged = mangle(text, &mut dice);
            if let Err(reason) = ask(name, &damaged, query).await {
                assert!(reason.contains(name), "{reason}: {}", damaged.escape_ascii());
            }
        }
        for (text, kind) in [(MARKDOWN, "text/markdown"), (PAGE, "text/html")] {
            let damaged = mangle(text, &mut dice);
            let page = ResponseTemplate::new(200).set_body_raw(damaged.clone(), kind);
            site.reset().await;
            Mock::given(any()).respond_with(page).mount(&site).await;
            let read = backend.read(&wanted("queue", Some("DiskFull"), Some(&site.uri()))).await;
            assert!(read.is_ok(), "{read:?}: {}", damaged.escape_ascii());
        }
    }
}
