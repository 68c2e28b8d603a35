//! Imports point down, and the pure layers know no runtime, terminal or HTTP.

use std::path::Path;

use regex::Regex;

const LAYERS: [&[&str]; 13] = [
    &["cli"],
    &["tui", "mcp"],
    &["learn", "export"],
    &["engine"],
    &["agent"],
    &["tools"],
    &["actions", "memory"],
    &["llm", "sources", "store"],
    &["http", "health"],
    &["journal"],
    &["analysis", "query", "mask"],
    &["packs"],
    &["config", "domain"],
];

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|modules| modules.contains(&module))
}

/// Each source file, with its top-level module.
fn sources() -> Vec<(String, String, String)> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files =
        glob::glob(&format!("{}/*/**/*.rs", glob::Pattern::escape(src.to_str().unwrap()))).unwrap();
    let read = |file: std::path::PathBuf| {
        let name = file.strip_prefix(&src).unwrap().to_str().unwrap().to_owned();
        (name.split('/').next().unwrap().to_owned(), name, std::fs::read_to_string(file).unwrap())
    };
    files.map(|file| read(file.unwrap())).collect()
}

/// The first segment of every path from `crate`, inside `use crate::{…}` too.
fn imported(code: &str) -> Vec<String> {
    let mut modules = Vec::new();
    for rest in code.split("crate::").skip(1) {
        let (mut depth, mut word) = (0, Some(String::new()));
        for c in rest.chars() {
            if c.is_alphanumeric() || c == '_' {
                word.iter_mut().for_each(|word| word.push(c));
                continue;
            }
            if word.as_ref().is_some_and(|word| !word.is_empty()) {
                modules.extend(word.take());
            }
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (c, depth) {
                (_, ..=0) => break,
                (',', 1) => word = Some(String::new()),
                _ => {}
            }
        }
    }
    modules
}

#[test]
fn grouped_imports_are_understood() {
    let code = "use crate::{\n a::{b, c},\n d,\n e::f };\n let x = crate::g::h();";
    assert_eq!(imported(code), ["a", "d", "e", "g"]);
}

#[test]
fn imports_point_down() {
    let mut upward = Vec::new();
    for (module, file, code) in sources() {
        let own = layer(&module).unwrap_or_else(|| panic!("give `{module}` a layer"));
        for import in imported(&code) {
            if layer(&import).is_some_and(|found| found < own)
                || (module == "domain" && import == "config")
            {
                upward.push(format!("{file} imports {import}"));
            }
        }
    }
    assert_eq!(upward, Vec::<String>::new());
}

#[test]
fn the_pure_layers_are_pure() {
    let impure =
        Regex::new(r"\b(tokio|futures|reqwest|ratatui|crossterm|rusqlite|http)::").unwrap();
    let pure = sources()
        .into_iter()
        .filter(|(module, ..)| ["analysis", "query", "domain"].contains(&module.as_str()));
    let tainted: Vec<_> =
        pure.filter(|(.., code)| impure.is_match(code)).map(|(_, file, _)| file).collect();
    assert_eq!(tainted, Vec::<String>::new());
}
