//! The key table, and the page generated from it.

use std::collections::BTreeSet;

use sentinel::tui::keys::{self, Place, TABLE};

use super::screen::key;

#[test]
fn the_manual_matches_the_table() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/keys.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(file, manual()).unwrap();
    }
    assert_eq!(std::fs::read_to_string(file).unwrap(), manual());
}

#[test]
fn every_name_is_that_of_a_real_key() {
    for name in TABLE.iter().flat_map(|binding| binding.keys()) {
        assert_eq!(keys::name(key(name)), name);
    }
}

#[test]
fn no_key_has_two_meanings_on_one_screen() {
    use Place::*;
    let views = [Overview, Evidence, Timeline, Fix].map(|view| vec![view, Investigation, General]);
    let others = [
        vec![Start, General],
        vec![History, General],
        vec![Learning, General],
        vec![Typing],
        vec![Confirming],
    ];
    for places in views.into_iter().chain(others).chain([vec![Chaos, General]]) {
        let mut meanings = BTreeSet::new();
        for binding in keys::active(&places) {
            meanings.extend(binding.keys().map(|key| (key, format!("{:?}", binding.action))));
        }
        let keys: Vec<_> = meanings.iter().map(|(key, _)| key).collect();
        assert_eq!(keys.windows(2).find(|pair| pair[0] == pair[1]), None, "{places:?}");
    }
}

/// The text of `docs/keys.md`.
fn manual() -> String {
    let mut page =
        "# Keys\n\n`?` shows these in the UI, and its bottom line shows those that apply \
                    now.\nThis page is generated from `src/tui/keys.rs`; refresh it with\n\
                    `UPDATE_DOCS=1 cargo test --test it tui::keys`.\n"
            .to_owned();
    for bindings in TABLE.chunk_by(|one, other| one.place == other.place) {
        page += &format!("\n## {}\n\n| Key | Action |\n|---|---|\n", bindings[0].place.title());
        for binding in bindings {
            let keys: Vec<_> = binding.keys().map(|key| format!("`{key}`")).collect();
            page += &format!("| {} | {} |\n", keys.join(" "), binding.about);
        }
    }
    page
}
