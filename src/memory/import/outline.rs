//! Splits a Markdown document into named sections. A heading, a label such as `**Fix:**` and a
//! table row each start one, and a section holds whole blocks.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::fields::{is_aside_label, is_field_name};

/// The level of a label outside any list. Headings have the levels 1 to 6, and each enclosing
/// list item adds one.
pub const LABEL_LEVEL: usize = 7;
const TABLE_LEVEL: usize = 1000;
const MAX_LABEL_CHARS: usize = 120;

#[derive(Debug, Default)]
pub struct Section {
    /// The following sections with a greater level are its subsections.
    pub level: usize,
    /// Empty for text that follows a labelled list item or table cell.
    pub name: String,
    /// The text of each paragraph, list item or line of code.
    pub blocks: Vec<String>,
}

/// One source line of a paragraph.
#[derive(Default)]
struct Line {
    text: String,
    /// The byte length of the bold text that starts the line.
    bold_prefix_len: usize,
}

#[derive(Default)]
struct OutlineBuilder {
    sections: Vec<Section>,
    line: Line,
    block: String,
    list_depth: usize,
    /// Whether `line` collects the text of a heading or a table cell.
    is_single_line: bool,
    is_verbatim: bool,
    is_struck_through: bool,
    is_in_bold_prefix: bool,
    header_cells: Vec<String>,
    row_cells: Vec<String>,
}

pub fn parse_sections(markdown: &str) -> Vec<Section> {
    let markdown = markdown.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_HEADING_ATTRIBUTES;
    let mut builder = OutlineBuilder::default();
    let body = builder.read_front_matter(markdown.trim_start_matches('\n'));
    builder.start_section(LABEL_LEVEL, "");
    Parser::new_ext(body, options).for_each(|event| builder.push_event(event));
    builder.end_block();
    builder.sections
}

impl OutlineBuilder {
    /// Adds a section for each key of YAML or TOML front matter, and returns the remaining text.
    /// The parser's own option would take any text between two thematic breaks for metadata.
    fn read_front_matter<'a>(&mut self, markdown: &'a str) -> &'a str {
        let split = |fence: &str| {
            let rest = markdown.strip_prefix(fence)?.trim_start_matches(' ').strip_prefix('\n')?;
            rest.split_once(&format!("\n{fence}")).filter(|_| !rest.starts_with('\n'))
        };
        let Some((front_matter, body)) = split("---").or_else(|| split("+++")) else {
            return markdown;
        };
        for line in front_matter.lines() {
            let entry = line.split_once([':', '=']).filter(|_| !line.starts_with([' ', '\t', '-']));
            let value = entry.map_or(line, |(key, value)| {
                self.end_block();
                self.start_section(LABEL_LEVEL, key.trim());
                value
            });
            self.append_to_block(value.trim_matches([' ', '"', '\'', '>', '|', '-']));
        }
        self.end_block();
        body
    }

    fn push_event(&mut self, event: Event<'_>) {
        match event {
            Event::Start(Tag::Strikethrough) => self.is_struck_through = true,
            Event::End(TagEnd::Strikethrough) => self.is_struck_through = false,
            Event::Text(_) | Event::Code(_) if self.is_struck_through => {}
            Event::Text(text) | Event::Code(text) => self.line.text.push_str(&text),
            Event::InlineHtml(tag) if tag.starts_with("<br") => self.line.text.push(' '),
            // `<pod>` in a command parses as a tag.
            Event::InlineHtml(tag) if !is_formatting_tag(&tag) => self.line.text.push_str(&tag),
            Event::Start(Tag::Strong) => self.is_in_bold_prefix = self.line.text.is_empty(),
            Event::End(TagEnd::Strong) if self.is_in_bold_prefix => {
                self.line.bold_prefix_len = self.line.text.len();
                self.is_in_bold_prefix = false;
            }
            Event::SoftBreak | Event::HardBreak if self.is_single_line => self.line.text.push(' '),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Start(Tag::Heading { .. } | Tag::TableCell) => {
                self.end_block();
                self.is_single_line = true;
            }
            Event::End(TagEnd::Heading(level)) => {
                let name = self.take_single_line();
                self.start_section(level as usize, &name);
            }
            Event::End(TagEnd::TableCell) => {
                let cell = self.take_single_line();
                self.row_cells.push(cell);
            }
            Event::End(TagEnd::TableHead) => {
                self.header_cells = std::mem::take(&mut self.row_cells);
                if !self.header_cells.iter().skip(1).any(|cell| is_field_name(cell)) {
                    self.row_cells = std::mem::take(&mut self.header_cells);
                    self.end_row();
                }
            }
            Event::End(TagEnd::TableRow) => self.end_row(),
            Event::Start(Tag::Item) => {
                self.end_block();
                self.list_depth += 1;
            }
            Event::End(TagEnd::Item) => {
                self.end_block();
                self.start_section(LABEL_LEVEL + self.list_depth, "");
                self.list_depth -= 1;
            }
            Event::Start(Tag::CodeBlock(_)) => {
                self.end_block();
                self.is_verbatim = true;
            }
            Event::End(TagEnd::CodeBlock) => {
                let code = std::mem::take(&mut self.line).text.replace("\\\n", " ");
                for command in code.lines() {
                    self.append_to_block(command);
                    self.end_block();
                }
                self.is_verbatim = false;
            }
            Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => self.end_block(),
            _ => {}
        }
    }

    fn take_single_line(&mut self) -> String {
        self.is_single_line = false;
        std::mem::take(&mut self.line).text.trim().to_owned()
    }

    fn start_section(&mut self, level: usize, name: &str) {
        self.sections.push(Section { level, name: name.to_owned(), blocks: Vec::new() });
    }

    fn append_to_block(&mut self, text: &str) {
        for word in text.split_whitespace() {
            self.block.extend((!self.block.is_empty()).then_some(' '));
            self.block.push_str(word);
        }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        let is_block_start = self.block.is_empty();
        let value = match line.split_label(is_block_start).filter(|_| !self.is_verbatim) {
            Some((label, value)) => {
                self.push_block();
                self.start_section(LABEL_LEVEL + self.list_depth, label);
                value
            }
            None => &line.text,
        };
        self.append_to_block(value);
    }

    fn end_block(&mut self) {
        self.end_line();
        self.push_block();
    }

    fn push_block(&mut self) {
        let block = std::mem::take(&mut self.block);
        if let Some(section) = self.sections.last_mut().filter(|_| !block.is_empty()) {
            section.blocks.push(block);
        }
    }

    /// A cell is named by its column where the header names fields, else by the row's first cell.
    fn end_row(&mut self) {
        let cells = std::mem::take(&mut self.row_cells);
        let entries: Vec<(String, String)> = match cells.split_first() {
            Some((name, values)) if self.header_cells.is_empty() || is_field_name(name) => {
                vec![(name.clone(), values.join(" "))]
            }
            _ => self.header_cells.iter().cloned().zip(cells).collect(),
        };
        for (name, value) in entries {
            // Most cells are data, which may contain a word such as "cause".
            let is_label = name.starts_with(char::is_alphabetic) && is_field_name(&name);
            self.start_section(TABLE_LEVEL, if is_label { name.trim_end_matches(':') } else { "" });
            self.append_to_block(if is_label || value.is_empty() { "" } else { &name });
            self.append_to_block(&value);
            self.push_block();
        }
        self.start_section(TABLE_LEVEL, "");
    }
}

impl Line {
    /// Returns the label that starts the line, and the text after it. Bold text is a label if a
    /// colon follows it or it stands alone; plain text only if it is a known field name.
    fn split_label(&self, is_block_start: bool) -> Option<(&str, &str)> {
        let (bold, rest) = self.text.split_at(self.bold_prefix_len);
        let bold = bold.trim();
        let stands_alone = rest.trim().is_empty() && is_block_start && !bold.ends_with(['.', '!']);
        let has_colon = bold.ends_with([':', '?']) || rest.trim_start().starts_with(':');
        let (label, value) =
            if !bold.is_empty() && (has_colon || stands_alone || is_field_name(bold)) {
                (bold.trim_end_matches(':'), rest.trim_start_matches([':', ' ', '–', '—']))
            } else {
                let (label, value) = self.text.split_once(':')?;
                // In a wrapped paragraph, a line such as `cause: the disk` continues a sentence.
                let starts_sentence = is_block_start || !label.starts_with(char::is_lowercase);
                (starts_sentence && is_field_name(label)).then_some((label.trim(), value))?
            };
        let value = value.strip_prefix("- ").unwrap_or(value);
        (label.len() <= MAX_LABEL_CHARS && !is_aside_label(label)).then_some((label, value))
    }
}

fn is_formatting_tag(tag: &str) -> bool {
    let name = tag.trim_start_matches(['<', '/']).split([' ', '>', '/']).next().unwrap_or_default();
    let formatting =
        "a b code del details div em font i img kbd li ol p span strong sub summary sup u ul";
    name.starts_with('!') || formatting.split(' ').any(|known| known.eq_ignore_ascii_case(name))
}
