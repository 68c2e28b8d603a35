//! libFuzzer targets for the parsers that we wrote. `tests/fuzz/run` builds and runs one.

#![no_main]

use std::{
    fs,
    sync::{Arc, LazyLock},
};

use chrono::TimeDelta;
use sentinel::{
    agent::check,
    analysis::{digest::digest, patterns::Assigner},
    domain::*,
    engine::{Engine, Setup},
    export::postmortem,
    llm::{Dialect, assembly::Assembly},
    mask::Masker,
    memory,
    sources::{
        Backend,
        logs::{LogFiles, LogInput, Zone, splunk},
        runbooks::html,
        scenario::Scenario,
    },
};
use tokio::runtime::Runtime;

const NOW: &str = "2026-03-17T04:00:00Z";
const LOG: &str = "2026-03-17T03:10:00Z INFO alpha beta n=1\n2026-03-17T03:20:00Z WARN beta n=-2.5\n\
    {\"time\":\"2026-03-17T03:30:00Z\",\"level\":\"error\",\"msg\":\"é 日本\",\"n\":1e300}\nundated\n";
const METRICS: &str = "a{job=\"x\",le=\"1\"} 1 1773719880\na{job=\"x\",le=\"1\"} 5 1773719940\n\
    a{job=\"x\",le=\"+Inf\"} 9 1773719940\nb{job=\"x\"} NaN 1773719940\nb{job=\"y\"} 0 1773720000\n";

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    match std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET names a target").as_str() {
        "logs" => logs,
        "spl" => spl,
        "promql" => promql,
        "openmetrics" => openmetrics,
        "spans" => spans,
        "documents" => documents,
        "stream" => stream,
        "answers" => answers,
        "mask" => mask,
        other => panic!("no target is named {other}"),
    }
});
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a runtime"));
static MASKER: LazyLock<Masker> = LazyLock::new(Masker::default);
static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| {
    let folder = tempfile::tempdir().expect("a scratch folder");
    let manifest = format!("title = 't'\nquestion = 'q'\nnow = '{NOW}'\nsince = '1h'");
    fs::write(folder.path().join("scenario.toml"), manifest).expect("a manifest");
    folder
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));

fn logs(input: &[u8]) {
    let files = log_file(input);
    let mined = read(&*files, Query::LogPatterns { service: None });
    let found = read(&*files, Query::Logs { spl: "*".into() });
    if let (Some(Data::Patterns(mined)), Some(Data::Logs(found))) = (mined, found) {
        assert_eq!(mined.total_lines, found.summary.total_lines);
    }
    let (mut assigner, text) = (Assigner::default(), text(input));
    text.lines().for_each(|line| assigner.add(line).expect("within the limit"));
    assert_eq!(assigner.finish().count(), text.lines().count());
}

fn spl(input: &[u8]) {
    static FILES: LazyLock<Arc<dyn Backend>> = LazyLock::new(|| log_file(LOG.as_bytes()));
    let _ = splunk::guard::check(&text(input), &*MASKER);
    read(&**FILES, Query::Logs { spl: text(input) });
}

fn promql(input: &[u8]) {
    static SOURCE: LazyLock<Arc<dyn Backend>> =
        LazyLock::new(|| recorded("metrics/a.om", METRICS.as_bytes()).expect("sound samples"));
    read(&**SOURCE, Query::Metrics { promql: text(input), step_seconds: Some(600) });
}

fn openmetrics(input: &[u8]) {
    if let Some(source) = recorded("metrics/a.om", input) {
        let promql = "{__name__=~\".+\"}".into();
        read(&*source, Query::Metrics { promql, step_seconds: Some(300) });
        read(&*source, Query::Catalog { filter: String::new() });
    }
}

fn spans(input: &[u8]) {
    if let Some(source) = recorded("traces/a.jsonl", input) {
        read(&*source, Query::Traces { service: None });
    }
}

/// Runbooks in Markdown and HTML, and postmortems.
fn documents(input: &[u8]) {
    html::to_markdown(&text(input));
    if let Some(source) = recorded("runbooks/DiskFull.md", input) {
        let alert = Some("DiskFull".into());
        read(&*source, Query::Runbooks { text: "disk full".into(), alert, url: None });
    }
    let file = FOLDER.path().join("runbooks/DiskFull.md");
    let _ = memory::import::read(&file, &Scope::default(), str::to_owned);
}

fn stream(input: &[u8]) {
    for dialect in [Dialect::Chat, Dialect::Responses] {
        let mut assembly = Assembly::default();
        let events = input.split(|byte| *byte == b'\n');
        for event in events.filter_map(|line| serde_json::from_slice(line).ok()) {
            let _ = assembly.push(dialect, &event);
            assembly.draft();
        }
        let _ = assembly.into_turn("p".into());
    }
}

/// A model's answer, through the claim check and into the postmortem.
fn answers(input: &[u8]) {
    static DEMO: LazyLock<Investigation> = LazyLock::new(|| {
        let origin = Origin::Demo { name: Scenario::list_bundled().remove(0).0 };
        let ask = async {
            let mut engine = Engine::start(&Setup { origin, ..Setup::default() })?;
            engine.ask(String::new(), None, |_| {}).await
        };
        RUNTIME.block_on(ask).expect("the demo runs")
    });
    let answer = inert(&text(input)).into_owned();
    let claims = check::claims(&answer, &DEMO);
    assert!(claims.iter().all(|claim| answer.get(claim.span.clone()).is_some()));
    check::cause(&answer, &claims, &DEMO);
    let report = Report { answer, claims, ..DEMO.report().expect("a report").clone() };
    report.marked_answer();
    let asked = DEMO.events.iter().filter(|event| matches!(event.kind, EventKind::Asked(_)));
    let reported = Event { kind: EventKind::Reported(report), ..DEMO.events[0].clone() };
    let document = postmortem::render(&Investigation::replay(asked.cloned().chain([reported])));
    for event in pulldown_cmark::Parser::new(&document) {
        use pulldown_cmark::{Event::*, Tag::*};
        let is_live =
            matches!(event, InlineHtml(_) | Start(Link { .. } | Image { .. } | HtmlBlock));
        assert!(!is_live, "{event:?} in {document}");
    }
}

fn mask(input: &[u8]) {
    let masked = MASKER.mask(&text(input));
    assert!(!masked.contains(is_terminal_control));
    assert_eq!(MASKER.mask(&masked), masked);
}

fn text(input: &[u8]) -> String {
    String::from_utf8_lossy(input).into_owned()
}

fn log_file(input: &[u8]) -> Arc<dyn Backend> {
    Arc::new(LogFiles::new(vec![LogInput::memory("app.log", input.to_vec())], Zone::UTC, &MASKER))
}

/// The source of a scenario that holds this one file.
fn recorded(name: &str, content: &[u8]) -> Option<Arc<dyn Backend>> {
    let file = FOLDER.path().join(name);
    fs::create_dir_all(file.parent()?).and_then(|()| fs::write(&file, content)).expect("a file");
    let scenario = Scenario::open(FOLDER.path(), &MASKER).ok()?;
    let mut sources = scenario.connections.iter();
    sources.find(|it| name.starts_with(it.name.as_str())).map(|it| Arc::clone(&it.backend))
}

/// Asks the source, and digests its answer as for a model.
fn read(source: &dyn Backend, query: Query) -> Option<Data> {
    let window = Window::ending(NOW.parse().expect("a time"), TimeDelta::hours(1));
    let request = Request { query, window, scope: Scope::default() };
    let data = RUNTIME.block_on(source.read(&request)).ok()?.data;
    let observation = Observation {
        source: "fuzz".into(),
        request,
        outcome: Outcome::Complete,
        data,
        notes: Vec::new(),
        stale_since: None,
        taken_at: window.end,
    };
    digest(&observation);
    Some(observation.data)
}
