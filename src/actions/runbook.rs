//! What a runbook says about an action. Only a marker selects an action; prose can only count
//! against one.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use crate::domain::{Runbook, RunbookExcerpt, RunbookSection, SectionRole, clip};

const MAX_STEP_CHARS: usize = 600;

/// `[action: NAME]` at the start of a step. Converters from HTML escape the brackets.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^\s*\\?\[\s*action:\s*([^\]\s]+?)\s*\\?\]\s*").expect("a valid pattern")
});
static PROHIBITION: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)\b(do not|don['’]?ts?|never|must ?n[o'’]t|should ?n[o'’]t|avoid|forbidden|prohibited|not allowed|no circumstances)\b";
    Regex::new(pattern).expect("a valid pattern")
});
static CLAUSE_BOUNDARY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i)[.;:!?](\s|$)|,\s*(?:then )?(?:run|use|try)\b|\b(if|when|unless|until|but|instead)\b",
    )
    .expect("a valid pattern")
});

/// How a runbook section refers to an action.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct References {
    /// A mitigation step starts with the action's marker.
    pub is_marked: bool,
    /// The prose has its name.
    pub is_mentioned: bool,
    /// A clause has both its name and a phrase such as "do not".
    pub is_prohibited: bool,
}

/// A paragraph, a list item or a code block, without markup.
#[derive(Default)]
struct Block {
    text: String,
    /// False if it starts in code, or is quoted or struck through.
    can_have_marker: bool,
}

fn split_blocks(markdown: &str) -> Vec<Block> {
    let (mut blocks, mut block, mut literal_depth) = (Vec::new(), Block::default(), 0);
    for event in
        Parser::new_ext(markdown, Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS)
    {
        let is_plain_text = matches!(event, Event::Text(_)) && literal_depth == 0;
        match event {
            Event::Text(text) | Event::Code(text) | Event::Html(text) => {
                block.can_have_marker |= block.text.is_empty() && is_plain_text;
                block.text.push_str(&text);
            }
            Event::SoftBreak | Event::HardBreak => block.text.push(' '),
            Event::Start(Tag::Strikethrough | Tag::BlockQuote(_) | Tag::CodeBlock(_)) => {
                literal_depth += 1;
            }
            Event::End(TagEnd::Strikethrough | TagEnd::BlockQuote(_) | TagEnd::CodeBlock) => {
                literal_depth -= 1;
            }
            Event::Start(Tag::Item | Tag::Paragraph) => blocks.push(std::mem::take(&mut block)),
            _ => {}
        }
    }
    blocks.push(block);
    blocks
}

/// Returns the lower-case words of `text`, with a space before and after each, so that
/// `flush_cache` equals "flush cache".
fn normalize_words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.fold(" ".to_owned(), |joined, word| joined + &word.to_lowercase() + " ")
}

pub fn find_references(section: &RunbookSection, action_name: &str) -> References {
    let name = normalize_words(action_name);
    let is_prohibition_section = PROHIBITION.is_match(&section.heading);
    let heading = Block { text: section.heading.clone(), can_have_marker: false };
    let mut references = References::default();
    for block in split_blocks(&section.body).into_iter().chain([heading]) {
        let marker = MARKER.captures(&block.text).filter(|_| block.can_have_marker);
        references.is_marked |= section.role == SectionRole::Mitigation
            && marker.is_some_and(|marker| marker[1] == *action_name);
        references.is_mentioned |= normalize_words(&block.text).contains(&name);
        // Without its last space, the name also matches "flushing".
        references.is_prohibited |= CLAUSE_BOUNDARY.split(&block.text).any(|clause| {
            (is_prohibition_section || PROHIBITION.is_match(clause))
                && normalize_words(clause).contains(name.trim_end())
        });
    }
    references
}

/// Returns what any section of `runbook` says about the action.
pub fn merge_references(runbook: &Runbook, action_name: &str) -> References {
    let all = runbook.sections.iter().map(|section| find_references(section, action_name));
    all.fold(References::default(), |merged, next| References {
        is_marked: merged.is_marked || next.is_marked,
        is_mentioned: merged.is_mentioned || next.is_mentioned,
        is_prohibited: merged.is_prohibited || next.is_prohibited,
    })
}

pub fn has_prohibition(section: &RunbookSection) -> bool {
    let blocks = split_blocks(&section.body);
    PROHIBITION.is_match(&section.heading)
        || blocks.iter().any(|block| PROHIBITION.is_match(&block.text))
}

pub fn quote_section(runbook: &Runbook, section: &RunbookSection) -> RunbookExcerpt {
    RunbookExcerpt {
        title: runbook.title.clone(),
        heading: section.heading.clone(),
        text: section.body.clone(),
    }
}

/// Returns the first list item, or else the first paragraph, as it was written. A step that
/// opens with a prohibition is nothing to carry out, and is passed over.
pub fn find_first_step(markdown: &str) -> String {
    let (mut items, mut paragraphs, mut list_depth) = (Vec::new(), Vec::new(), 0);
    let mut is_prohibited_list = false;
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        match event {
            Event::Start(Tag::List(_)) => list_depth += 1,
            Event::End(TagEnd::List(_)) => list_depth -= 1,
            // The items below "Never do these:" are not steps.
            Event::Start(Tag::Item) if list_depth == 1 && !is_prohibited_list => {
                let item = markdown[range].trim().split_once(char::is_whitespace);
                items.push(item.unwrap_or_default().1);
            }
            Event::Start(Tag::Paragraph) if list_depth == 0 => {
                let paragraph = markdown[range].trim_end();
                is_prohibited_list = paragraph.trim_end_matches(['*', '_']).ends_with(':')
                    && starts_with_prohibition(paragraph);
                paragraphs.push(paragraph);
            }
            _ => {}
        }
    }
    let only_code = (items.is_empty() && paragraphs.is_empty()).then_some(markdown);
    let mut steps = items.into_iter().chain(paragraphs).chain(only_code);
    let step = steps.find(|step| !starts_with_prohibition(step)).unwrap_or_default();
    clip(&join_lines(&MARKER.replace(step, "")), MAX_STEP_CHARS).into_owned()
}

fn starts_with_prohibition(markdown: &str) -> bool {
    let text: String = split_blocks(markdown).into_iter().map(|block| block.text + " ").collect();
    CLAUSE_BOUNDARY.split(&text).next().is_some_and(|clause| PROHIBITION.is_match(clause))
}

/// Each command of a fenced block gets a span of its own: run together, they would be another.
fn join_lines(markdown: &str) -> String {
    let (mut words, mut fenced) = (Vec::new(), false);
    for line in markdown.replace("\\\n", " ").lines() {
        let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
        match line.strip_prefix("```").or(line.strip_prefix("~~~")) {
            Some(language) if !language.contains('`') => fenced = !fenced,
            _ if line.is_empty() => {}
            _ if fenced && line.contains('`') => words.push(format!("`` {line} ``")),
            _ if fenced => words.push(format!("`{line}`")),
            _ => words.push(line),
        }
    }
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_step_keeps_its_meaning() {
        for (section, step) in [
            ("Try these:\n\n1.\tDrain it,\n   gently.\n2. Restart it.", "Drain it, gently."),
            ("5 replicas are enough.", "5 replicas are enough."),
            (
                "- Run:\n  ```sh\n  kubectl drain \\\n    a\n  kubectl delete a\n  ```\n",
                "Run: `kubectl drain a` `kubectl delete a`",
            ),
            ("1. Do **NOT** flush it.\n2. [action: undo] Roll back.", "Roll back."),
            ("Never do these:\n\n- Delete the volume.\n\nInstead:\n\n- Expand it.", "Expand it."),
            ("Never do these:\n\n- Delete the volume.", ""),
        ] {
            assert_eq!(find_first_step(section), step);
        }
    }

    fn find_in(body: &str) -> References {
        let (heading, role) = ("Mitigation".to_owned(), SectionRole::Mitigation);
        find_references(&RunbookSection { heading, role, body: body.to_owned() }, "flush")
    }

    #[test]
    fn only_a_marker_that_starts_a_step_selects_an_action() {
        for body in ["1. [action: flush] Empty it.", "\\[Action:flush\\]", "- **[action: flush]**"]
        {
            assert!(find_in(body).is_marked, "{body}");
        }
        for body in [
            "Run `flush`.",
            "Do not use [action: flush] here.",
            "`[action: flush]` marks a step.",
            "```\n[action: flush]\n```",
            "> [action: flush] was here.",
            "1. ~~[action: flush] Empty it.~~",
            "<!-- [action: flush] -->",
            "1. [action: flush-all] Empty it.",
        ] {
            assert!(!find_in(body).is_marked, "{body}");
        }
    }

    #[test]
    fn a_prohibition_applies_to_its_own_clause() {
        for (body, expected) in [
            ("Do **NOT** run\n`flush` here.", true),
            ("Don’t, at any time, flush it.", true),
            ("Avoid flushing the cache.", true),
            ("`flush` is forbidden here.", true),
            ("Run `flush` if the errors do not stop.", false),
            ("If the errors do not stop, run `flush`.", false),
            ("Run `flush`, but never delete the volume.", false),
        ] {
            assert_eq!(find_in(body).is_prohibited, expected, "{body}");
        }
    }
}
