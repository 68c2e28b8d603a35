//! Splits Markdown into statements: sentences, list items, table rows and quoted blocks.

use std::{ops::Range, sync::LazyLock};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use super::{
    amounts::pattern,
    tokens::{CODE, closing},
    words,
};
use crate::domain::EvidenceId;

#[derive(Debug, Clone, Default)]
pub struct Statement {
    pub span: Range<usize>,
    /// Without markup or citations.
    pub text: String,
    /// Its own citations, or those that cover it.
    pub cited: Vec<EvidenceId>,
    /// What leads up to it, nearest first, for when it names no service itself.
    pub context: Vec<String>,
    /// It stands under a heading such as "Next steps".
    pub advisory: bool,
    pub heading: bool,
}

/// `[E1]`, `[E1, E2]`, `(see E1)`, `[E1-E3]`, or a bare `E1`.
static CITATION: LazyLock<Regex> = LazyLock::new(|| {
    let id = r"\^?[Ee][0-9]{1,9}";
    pattern(&format!(
        r"[\[(【](?:(?i:see|evidence|source|per):? )?{id}(?:(?:[,;&–-]|and| )+{id})*[\])】]|(?-u:\b)E[0-9]{{1,3}}(?-u:\b)"
    ))
});

/// Text without markup, and where each of its bytes stands in the answer.
#[derive(Default)]
struct Block {
    text: String,
    origins: Vec<Range<usize>>,
}

impl Block {
    fn push(&mut self, text: &str, origin: Range<usize>) {
        let exact = text.len() == origin.len();
        let of = |at| if exact { origin.start + at..origin.start + at + 1 } else { origin.clone() };
        self.origins.extend((0..text.len()).map(of));
        self.text.push_str(text);
    }

    fn push_code(&mut self, code: &str, origin: Range<usize>) {
        if CITATION.find(code).is_some_and(|found| found.len() == code.len()) {
            return self.push(code, origin);
        }
        self.push(&format!("{}{}{}", CODE.0, code.replace([CODE.0, CODE.1], ""), CODE.1), origin);
    }

    fn statement(&self, range: Range<usize>) -> Option<Statement> {
        let raw = &self.text[range.clone()];
        let start = range.start + raw.len() - raw.trim_start().len();
        let end = range.start + raw.trim_end().len();
        let span = self.origins.get(start)?.start..self.origins.get(end.checked_sub(1)?)?.end;
        let (text, cited) = take_citations(raw.trim());
        (!text.is_empty() || !cited.is_empty()).then(|| Statement {
            span,
            text,
            cited,
            ..Default::default()
        })
    }
}

/// The stretches of `text` that are inside quotation marks or code.
fn quoted(text: &str) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for (at, c) in text.char_indices() {
        let free = ranges.last().is_none_or(|last| at > last.end);
        if free && (c == CODE.0 || !text[..at].ends_with(char::is_alphanumeric)) {
            ranges.extend(closing(&text[at..], c).map(|end| at..at + end));
        }
    }
    ranges
}

fn take_citations(text: &str) -> (String, Vec<EvidenceId>) {
    let (mut plain, mut cited, mut copied) = (String::new(), Vec::new(), 0);
    let quoted = quoted(text);
    for found in CITATION.find_iter(text) {
        if quoted.iter().any(|range| range.contains(&found.start())) {
            continue;
        }
        let ids = found.as_str().split(|c: char| !c.is_ascii_digit());
        let ids: Vec<u32> = ids.filter_map(|digits| digits.parse().ok()).collect();
        match ids[..] {
            [first, last] if found.as_str().contains(['-', '–']) && first < last => {
                cited.extend((first..=last).take(32).map(EvidenceId));
            }
            _ => cited.extend(ids.into_iter().map(EvidenceId)),
        }
        plain.push_str(&text[copied..found.start()]);
        copied = found.end();
    }
    plain.push_str(&text[copied..]);
    cited.sort_unstable();
    cited.dedup();
    (plain.trim().to_owned(), cited)
}

/// A citation that follows the full stop belongs to the sentence before it.
fn sentences(text: &str) -> Vec<Range<usize>> {
    let (mut sentences, mut start) = (Vec::new(), 0);
    let quoted = quoted(text);
    for (at, c) in text.char_indices().filter(|(_, c)| matches!(c, '.' | '!' | '?' | '\n')) {
        let (before, after) = (&text[..at], &text[at + 1..]);
        let last_word = before.rsplit([' ', '(']).next().unwrap_or_default().to_lowercase();
        let ends = match c {
            // A wrapped line goes on; a line that opens with a label starts afresh.
            '\n' => {
                before.ends_with(']')
                    || after.split_once(": ").is_some_and(|(label, _)| {
                        label.starts_with(char::is_uppercase) && label.split(' ').count() <= 4
                    })
            }
            _ => {
                after.starts_with([' ', '\n', '['])
                    && !words::among(&last_word, "e.g i.e vs approx etc a.m p.m ca cf ..")
            }
        };
        if at < start || !ends || quoted.iter().any(|range| range.contains(&at)) {
            continue;
        }
        let mut end = at + 1;
        while let Some(found) = CITATION.find_at(text, end).filter(|found| {
            text[end..found.start()].trim_matches([' ', ',']).is_empty()
                && !found.as_str().starts_with('E')
                && c != '\n'
        }) {
            end = found.end() + usize::from(text[found.end()..].starts_with('.'));
        }
        sentences.push(start..end);
        start = end;
    }
    sentences.push(start..text.len());
    sentences
}

#[derive(Default)]
struct Splitter {
    statements: Vec<Statement>,
    block: Block,
    heading: Option<Statement>,
    advisory: bool,
    /// For each open list, table or quotation, the statement that introduces it.
    leads: Vec<Option<Statement>>,
    columns: Vec<String>,
    cells: Vec<Block>,
    quoting: bool,
}

pub fn split(answer: &str) -> Vec<Statement> {
    let mut splitter = Splitter::default();
    for (event, range) in Parser::new_ext(answer, Options::ENABLE_TABLES).into_offset_iter() {
        splitter.take(event, range);
    }
    splitter.end_prose();
    splitter.statements
}

impl Splitter {
    fn take(&mut self, event: Event, range: Range<usize>) {
        match event {
            Event::Text(text) | Event::InlineHtml(text) | Event::Html(text) => {
                self.block.push(&text.replace([CODE.0, CODE.1], ""), range);
            }
            Event::Code(code) => self.block.push_code(&code, range),
            Event::SoftBreak | Event::HardBreak => self.block.push("\n", range),
            Event::Start(
                tag @ (Tag::List(_) | Tag::Table(_) | Tag::CodeBlock(_) | Tag::BlockQuote(_)),
            ) => {
                self.end_prose();
                let is_list = matches!(tag, Tag::List(_) | Tag::Table(_));
                let nested = !self.leads.is_empty();
                let lead = self.statements.last().filter(|last| {
                    nested || !is_list || last.heading || last.text.trim_end().ends_with(':')
                });
                self.leads.push(lead.cloned());
                self.quoting = matches!(tag, Tag::BlockQuote(_));
            }
            Event::End(TagEnd::List(_) | TagEnd::Table | TagEnd::BlockQuote(_)) => {
                self.leads.pop();
                self.quoting = false;
            }
            Event::End(TagEnd::CodeBlock) => {
                self.end_quotation();
                self.leads.pop();
            }
            Event::End(TagEnd::Paragraph) if self.quoting => self.end_quotation(),
            Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::HtmlBlock) => self.end_prose(),
            Event::End(TagEnd::Heading(_)) => self.end_heading(),
            Event::End(TagEnd::TableCell) => self.cells.push(std::mem::take(&mut self.block)),
            Event::End(TagEnd::TableHead) => {
                self.columns = self.cells.drain(..).map(|cell| cell.text).collect();
            }
            Event::End(TagEnd::TableRow) => self.end_row(range),
            _ => {}
        }
    }

    fn add(&mut self, mut statement: Statement) {
        for lead in self.leads.iter().rev().flatten() {
            if statement.cited.is_empty() {
                statement.cited.clone_from(&lead.cited);
            }
            statement.advisory |= lead.advisory || announces_advice(&lead.text);
            statement.context.push(lead.text.clone());
        }
        statement.context.extend(self.heading.iter().map(|heading| heading.text.clone()));
        statement.advisory |= self.advisory;
        self.statements.push(statement);
    }

    fn end_heading(&mut self) {
        let block = std::mem::take(&mut self.block);
        self.heading = block.statement(0..block.text.len());
        self.advisory = self.heading.as_ref().is_some_and(|found| announces_advice(&found.text));
        self.statements
            .extend(self.heading.clone().map(|found| Statement { heading: true, ..found }));
    }

    fn end_prose(&mut self) {
        let block = std::mem::take(&mut self.block);
        let found = sentences(&block.text).into_iter().filter_map(|range| block.statement(range));
        let mut found: Vec<Statement> = found.collect();
        // A citation covers the sentences that lead up to it, and one that goes on with "It".
        for at in 1..found.len() {
            let (before, first) = (found[at - 1].clone(), words::parts(&found[at].text));
            if first.first().is_some_and(|word| words::among(word, "it its they their that this")) {
                found[at].context = [vec![before.text], before.context].concat();
                if found[at].cited.is_empty() {
                    found[at].cited = before.cited;
                }
            }
        }
        for at in (1..found.len()).rev() {
            if found[at - 1].cited.is_empty() && cause_named(&found[at].text).is_none() {
                found[at - 1].cited = found[at].cited.clone();
            }
        }
        found.into_iter().for_each(|statement| self.add(statement));
    }

    /// Each line of a code block or block quotation is a quotation.
    fn end_quotation(&mut self) {
        let block = std::mem::take(&mut self.block);
        let mut start = 0;
        for line in block.text.split_inclusive('\n') {
            if let Some(mut statement) = block.statement(start..start + line.len()) {
                if quoted(&statement.text).first().is_none_or(|range| range.start > 0) {
                    let text = statement.text.replace([CODE.0, CODE.1], "");
                    statement.text = format!("{}{text}{}", CODE.0, CODE.1);
                }
                self.add(statement);
            }
            start += line.len();
        }
    }

    /// A row reads as its cells, each number after the name of its column.
    fn end_row(&mut self, range: Range<usize>) {
        let cells = std::mem::take(&mut self.cells);
        let end = cells.iter().filter_map(|cell| cell.origins.last()).map(|last| last.end).max();
        let read = cells.iter().zip(&self.columns).map(|(cell, column)| {
            let (name, unit) = column.split_once('(').unwrap_or((column, ""));
            let bare = cell.text.trim().replace(',', "").parse::<f64>().is_ok();
            let unit = if bare { unit.trim_end_matches(')') } else { "" };
            let valued = cell
                .text
                .trim_start_matches("about ")
                .trim_start_matches(['~', '+', '-', CODE.0])
                .starts_with(char::is_numeric);
            if valued { format!("{name}: {} {unit}", cell.text) } else { cell.text.clone() }
        });
        let (text, cited) = take_citations(&read.collect::<Vec<_>>().join(" | "));
        let span = range.start..end.unwrap_or(range.end);
        self.add(Statement { span, text, cited, ..Default::default() });
    }
}

fn announces_advice(text: &str) -> bool {
    let parts = words::parts(text);
    parts.len() <= 6 && parts.iter().any(|part| words::among(part, words::ADVICE_HEADINGS))
}

/// What follows `Cause:` or `Root cause:`.
pub fn cause_named(text: &str) -> Option<&str> {
    let (label, named) = text.split_once(':')?;
    let label = words::parts(label);
    let fits = label.last()? == "cause"
        && label.iter().all(|word| words::among(word, "cause root likely probable most the"));
    fits.then(|| named.trim())
}
