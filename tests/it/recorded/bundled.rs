//! The bundled scenarios.

#[path = "../../../examples/generate/shop/mod.rs"]
mod shop;

use std::{io::Read, path::Path};

use flate2::read::GzDecoder;
use sentinel::{
    domain::{Query, Request},
    sources::scenario::Scenario,
};

use super::{masker, read, request};
use crate::support::User;

fn committed(folder: &Path) -> shop::Files {
    let paths = glob::glob(&format!("{}/**/*.*", glob::Pattern::escape(folder.to_str().unwrap())));
    let files = paths.unwrap().map(Result::unwrap).map(|path| {
        let (bytes, mut text) = (std::fs::read(&path).unwrap(), String::new());
        match path.extension().unwrap() == "gz" {
            true => GzDecoder::new(&bytes[..]).read_to_string(&mut text).unwrap(),
            false => bytes.as_slice().read_to_string(&mut text).unwrap(),
        };
        (path.strip_prefix(folder).unwrap().display().to_string(), text)
    });
    files.collect()
}

#[test]
fn the_committed_files_are_what_the_generator_writes() {
    let mut names = Vec::new();
    for (name, generated) in shop::scenarios() {
        let found = committed(&Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios").join(name));
        assert!(found == generated, "{name} differs: run `cargo run --example generate`");
        names.push(name.to_owned());
    }
    let mut embedded: Vec<_> = Scenario::list_bundled().into_iter().map(|it| it.0).collect();
    assert_eq!(embedded[0], names[0], "the default comes first");
    embedded.sort();
    names.sort();
    assert_eq!(embedded, names);
}

#[tokio::test]
async fn each_is_labelled_synthetic_and_whole_in_every_signal() {
    for (name, title) in Scenario::list_bundled() {
        assert!(title.contains("synthetic"), "{title}");
        let scenario = Scenario::bundled(&name, &masker()).unwrap();
        for (source, query) in [
            ("metrics", Query::MetricsNow { promql: "up".into() }),
            ("logs", Query::LogPatterns { service: None }),
            ("alerts", Query::Alerts),
            ("traces", Query::Traces { service: None }),
            ("changes", Query::Changes),
        ] {
            let request = Request { window: scenario.window, ..request(query) };
            let reading = read(&scenario, source, &request).await.unwrap();
            assert!(!reading.data.is_empty(), "{name} has no {source}");
            assert_eq!(reading.gaps, [""; 0], "{name}");
        }
    }
}

#[test]
fn an_unknown_name_lists_the_known_ones() {
    assert!(User::default().refusal(&["demo", "nope"]).contains("pool-exhaustion, bad-deploy"));
}
