//! Markdown from a model or a runbook, reduced to a few kinds of block that hold only text.
//! Links, images and HTML do not survive it. The screen and the postmortem both draw from it.

use std::{collections::VecDeque, ops::Range};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::domain::{Check, Claim, inert};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Voice {
    Plain,
    Strong,
    Emphasis,
    Code,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Inline {
    Text(String, Voice),
    /// The end of a claim. It is placed after parsing, so no markup can hide or forge it.
    Mark(Check),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Body {
    Paragraph(Vec<Inline>),
    Heading(Vec<Inline>),
    Code(String),
    /// Rows of cells, the header first.
    Table(Vec<Vec<Vec<Inline>>>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Item {
    Bullet,
    Numbered(u64),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Block {
    /// How many lists it is inside.
    pub depth: usize,
    /// Set on the first block of a list item.
    pub item: Option<Item>,
    pub quoted: bool,
    pub body: Body,
}

pub fn parse(markdown: &str, claims: &[Claim]) -> Vec<Block> {
    let mut marks: Vec<_> = claims.iter().map(|claim| (claim.span.end, claim.check)).collect();
    marks.sort_by_key(|(end, _)| *end);
    let mut reader = Reader { marks: marks.into(), ..Reader::default() };
    for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
        reader.read(event, range, markdown);
    }
    reader.end_paragraph(usize::MAX);
    reader.blocks
}

/// The text of Markdown on one line, for places that hold no blocks.
pub fn flatten(markdown: &str) -> Vec<Inline> {
    let parts = parse(markdown, &[]).into_iter().flat_map(|block| match block.body {
        Body::Paragraph(inlines) | Body::Heading(inlines) => vec![inlines],
        Body::Code(code) => vec![vec![Inline::Text(code.replace('\n', " "), Voice::Code)]],
        Body::Table(rows) => rows.concat(),
    });
    parts.collect::<Vec<_>>().join(&Inline::Text(" ".to_owned(), Voice::Plain))
}

pub fn plain(markdown: &str) -> String {
    let texts = flatten(markdown).into_iter().filter_map(|inline| match inline {
        Inline::Text(text, _) => Some(text),
        Inline::Mark(_) => None,
    });
    texts.collect()
}

#[derive(Default)]
struct Reader {
    blocks: Vec<Block>,
    marks: VecDeque<(usize, Check)>,
    inlines: Vec<Inline>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    item: Option<Item>,
    quotes: usize,
    voices: Vec<Voice>,
    destinations: Vec<String>,
    code: Option<String>,
    rows: Vec<Vec<Vec<Inline>>>,
}

impl Reader {
    fn read(&mut self, event: Event, range: Range<usize>, source: &str) {
        match event {
            Event::Start(tag) => self.start(tag, range.start),
            Event::End(tag) => self.end(tag, range.end),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                match &mut self.code {
                    Some(code) => code.push_str(&inert(&text)),
                    None if source.get(range.clone()) == Some(&*text) => {
                        self.verbatim(&text, range.start);
                    }
                    None => self.push(&text, self.voice()),
                }
            }
            Event::Code(code) => {
                self.push(&code, Voice::Code);
                self.place_marks(range.end);
            }
            Event::SoftBreak | Event::HardBreak => self.push("\n", Voice::Plain),
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag, at: usize) {
        match tag {
            Tag::Strong => return self.voices.push(Voice::Strong),
            Tag::Emphasis => return self.voices.push(Voice::Emphasis),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                return self.destinations.push(dest_url.into_string());
            }
            Tag::TableHead | Tag::TableRow => return self.rows.push(Vec::new()),
            Tag::TableCell => return,
            _ => self.end_paragraph(at),
        }
        match tag {
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                self.item = Some(match self.lists.last_mut() {
                    Some(Some(next)) => Item::Numbered(std::mem::replace(next, *next + 1)),
                    _ => Item::Bullet,
                });
            }
            Tag::BlockQuote(_) => self.quotes += 1,
            Tag::CodeBlock(_) => self.code = Some(String::new()),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd, at: usize) {
        match tag {
            TagEnd::Strong | TagEnd::Emphasis => drop(self.voices.pop()),
            TagEnd::Link | TagEnd::Image => {
                let url = self.destinations.pop().unwrap_or_default();
                if !matches!(self.inlines.last(), Some(Inline::Text(text, _)) if text.ends_with(&url))
                {
                    self.push(&format!(" ({url})"), Voice::Plain);
                }
            }
            TagEnd::Heading(_) => {
                self.place_marks(at);
                let heading = std::mem::take(&mut self.inlines);
                self.add(Body::Heading(heading));
            }
            TagEnd::CodeBlock => {
                let code = self.code.take().unwrap_or_default();
                self.add(Body::Code(code.trim_end().to_owned()));
                self.end_paragraph(at);
            }
            TagEnd::TableCell => {
                self.place_marks(at);
                let cell = std::mem::take(&mut self.inlines);
                if let Some(row) = self.rows.last_mut() {
                    row.push(cell);
                }
            }
            TagEnd::TableHead | TagEnd::TableRow => {
                self.place_marks(at);
                if let Some(cell) = self.rows.last_mut().and_then(|row| row.last_mut()) {
                    cell.append(&mut self.inlines);
                }
            }
            TagEnd::Table => {
                let rows = std::mem::take(&mut self.rows);
                self.add(Body::Table(rows));
            }
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::BlockQuote(_) => self.quotes = self.quotes.saturating_sub(1),
            _ => self.end_paragraph(at),
        }
    }

    /// Text that stands in the source as it reads, so a claim may end inside it.
    fn verbatim(&mut self, mut text: &str, mut start: usize) {
        while let Some(&(end, _)) = self.marks.front().filter(|mark| mark.0 <= start + text.len()) {
            let (before, after) = text.split_at(text.ceil_char_boundary(end.saturating_sub(start)));
            self.push(before, self.voice());
            (text, start) = (after, start + before.len());
            self.place_marks(start);
        }
        self.push(text, self.voice());
    }

    fn voice(&self) -> Voice {
        self.voices.last().copied().unwrap_or(Voice::Plain)
    }

    fn push(&mut self, text: &str, voice: Voice) {
        // An entity such as `&#27;` has only now become a control character.
        let text = inert(text);
        match self.inlines.last_mut() {
            Some(Inline::Text(last, same)) if *same == voice => last.push_str(&text),
            _ if text.is_empty() => {}
            _ => self.inlines.push(Inline::Text(text.into_owned(), voice)),
        }
    }

    fn place_marks(&mut self, up_to: usize) {
        while let Some((_, check)) = self.marks.pop_front_if(|(end, _)| *end <= up_to) {
            self.inlines.push(Inline::Mark(check));
        }
    }

    fn end_paragraph(&mut self, at: usize) {
        self.place_marks(at);
        if !self.inlines.is_empty() {
            let inlines = std::mem::take(&mut self.inlines);
            self.add(Body::Paragraph(inlines));
        }
    }

    fn add(&mut self, body: Body) {
        let (depth, item, quoted) = (self.lists.len(), self.item.take(), self.quotes > 0);
        self.blocks.push(Block { depth, item, quoted, body });
    }
}
