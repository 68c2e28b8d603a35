//! Hostile text stays text in the postmortem, wherever it comes from.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use sentinel::{domain::*, export::postmortem::render};

use super::incident::{self, Record, now};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "`", "``", "```", "````", "~~~", "\n", "\n\n", "\r", " ", "    ", "\t", "|", "\\", "\\|", "|---|---|",
    "[", "]", "(", ")", "![", "](", "[E1]", "[E1]: ", "[E", "(x.png)", "[a](b)", "![a](b)", "[a]: b", "[a]",
    "[^1]", "[[a]]", "<", ">", "<img src=x>", "<script>", "<!--", "<http://a.example>", "http", "://", ":",
    "//a.example", "www", ".", "www.a.example", "a@b.example", "@", "&#64;", "&lt;", "&#27;", "&", "# ", "## ",
    "---", "===", "- ", "1. ", "> ", "*", "**", "_", "~~", "$", "$$", "!", "a", "界", "\x1b[2J", "\u{202e}",
];

fn hostile(random: &mut fastrand::Rng) -> String {
    (0..random.usize(1..14)).map(|_| PIECES[random.usize(..PIECES.len())]).collect()
}

struct Replace<F>(std::cell::RefCell<F>);

impl<F: FnMut() -> String> Redactor for Replace<F> {
    fn redact(&self, text: &mut String) {
        *text = self.0.borrow_mut()();
    }

    fn redact_named(&self, _: &str, value: &mut String) {
        self.redact(value);
    }
}

/// An incident in which each field that masking would touch, so all outside text, is replaced.
fn incident_with(text: impl FnMut() -> String) -> Investigation {
    let mut record: Record = incident::answered(Origin::Live);
    let progress = Progress::Ran { succeeded: false, output: String::new() };
    record.add(EventKind::Progressed { proposal: "p1".into(), progress, when: now() });
    record.add(EventKind::Noted { text: String::new(), when: now() });
    let confirmation = Confirmation::default();
    record.add(EventKind::Confirmed { confirmation, when: now() });
    let replace = Replace(text.into());
    for event in &mut record.events {
        event.kind.redact(&replace);
        match &mut event.kind {
            // These keep the runbook and the cited table in the document.
            EventKind::Reported(report) => {
                report.runbooks[0].location = "slow.md".into();
                report.suspects[0].evidence = incident::ids(&[1, 2, 3, 4, 5, 6, 7, 8]);
            }
            EventKind::Gathered(evidence) => {
                let mut value = serde_json::to_value(&**evidence).unwrap();
                if let Some(location) = value.pointer_mut("/observation/data/runbooks/0/location") {
                    *location = "slow.md".into();
                }
                *evidence = serde_json::from_value(value).unwrap();
            }
            _ => {}
        }
    }
    record.investigation()
}

/// The sections, and the cells of the timeline and of the evidence table. Panics at live markup.
fn outline(document: &str) -> (Vec<String>, Vec<usize>) {
    let options =
        Options::all() - Options::ENABLE_SMART_PUNCTUATION - Options::ENABLE_HEADING_ATTRIBUTES;
    let (mut sections, mut cells) = (Vec::new(), Vec::new());
    let (mut fenced, mut prose) = (false, String::new());
    for (event, range) in Parser::new_ext(document, options).into_offset_iter() {
        let source = &document[range];
        match event {
            Event::Start(
                Tag::Link { .. } | Tag::Image { .. } | Tag::HtmlBlock | Tag::FootnoteDefinition(_),
            )
            | Event::InlineHtml(_)
            | Event::InlineMath(_)
            | Event::DisplayMath(_)
            | Event::Rule => panic!("{source:?} is live markup in\n{document}"),
            Event::Start(Tag::Heading { level, .. }) => {
                sections.push(if level as usize == 2 {
                    source.to_owned()
                } else {
                    level.to_string()
                });
            }
            Event::Start(Tag::Table(_)) if source.contains("Time (UTC)") => {
                cells.extend(
                    source
                        .lines()
                        .map(|row| row.replace("\\\\", "").replace("\\|", "").matches('|').count()),
                );
                cells.dedup();
            }
            Event::Start(Tag::CodeBlock(_)) => fenced = true,
            Event::End(TagEnd::CodeBlock) => fenced = false,
            Event::Text(text) if !fenced => {
                // What forges link with no markup at all.
                assert!(
                    !source.contains("://") && !source.contains("www."),
                    "{source:?} in\n{document}"
                );
                prose += &text;
            }
            _ => {}
        }
    }
    assert!(!prose.contains('@') && !document.contains(is_terminal_control), "{document}");
    (sections, cells)
}

#[test]
fn hostile_text_changes_no_structure_and_never_comes_alive() {
    let expected = outline(&render(&incident_with(|| "harmless".to_owned())));
    assert!(expected.0.len() > 20 && expected.1 == [3], "{expected:?}");
    for seed in 0..600 {
        let mut random = fastrand::Rng::with_seed(seed);
        let document = render(&incident_with(|| hostile(&mut random)));
        assert_eq!(outline(&document), expected, "seed {seed}:\n{document}");
    }
}

#[test]
fn a_hostile_log_line_is_quoted_exactly() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let line = format!("x{}x", hostile(&mut random));
        let mut record = incident::asked(Origin::Live);
        record.add(EventKind::Found(incident::findings()));
        let query = Query::Logs { spl: "*".into() };
        record.gather("loki", query, Outcome::Complete, incident::logs([line.clone()]));
        let document = render(&record.investigation());
        let mut blocks = Parser::new(&document).into_offset_iter().filter_map(|(event, range)| {
            matches!(event, Event::Start(Tag::CodeBlock(_))).then(|| &document[range])
        });
        assert!(blocks.any(|block| block.contains(&*inert(&line))), "{line:?} in\n{document}");
    }
}
