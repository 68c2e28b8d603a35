//! The only way that outside text enters the document: escaped, in a code span, or fenced.

use crate::{
    domain::{Check, Claim, TO_FILL_IN, Table, clip, inert},
    export::prose::{self, Block, Body, Inline, Item, Voice},
};

const CELL_CHARS: usize = 200;

/// One line of inert Markdown, safe in a paragraph, a heading, a list item or a table cell.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text {
    done: String,
    /// Held back, because two code spans that touch would run into each other.
    code: String,
}

pub fn plain(text: impl ToString) -> Text {
    Text::default().plain(text)
}

pub fn code(text: impl ToString) -> Text {
    Text::default().code(text)
}

/// Markdown from outside, with its code spans kept and all other markup disarmed.
pub fn phrase(markdown: &str) -> Text {
    Text::default().phrase(markdown)
}

impl Text {
    pub fn plain(mut self, text: impl ToString) -> Self {
        for piece in one_line(&text.to_string()).split_inclusive(' ') {
            let word = piece.trim_end_matches(' ');
            // Forges link addresses and mentions however they are escaped, but never in code.
            self = if word.contains('@') || word.contains("://") || has_www(word) {
                self.code(word).escaped(&piece[word.len()..])
            } else {
                self.escaped(piece)
            };
        }
        self
    }

    /// Renderers disagree on `\|` in a cell's code, so a pipe stands between two spans.
    pub fn code(mut self, text: impl ToString) -> Self {
        for piece in one_line(&text.to_string()).split_inclusive('|') {
            self.code.push_str(piece.trim_end_matches('|'));
            if piece.ends_with('|') {
                self = self.markup("\\|");
            }
        }
        self
    }

    pub fn phrase(self, markdown: &str) -> Self {
        self.inlines(&prose::flatten(markdown))
    }

    pub fn strong(self, text: impl ToString) -> Self {
        let text = text.to_string();
        let (start, end) = (text.len() - text.trim_start().len(), text.trim_end().len());
        match text.get(start..end).filter(|words| words.contains(char::is_alphanumeric)) {
            Some(words) => self
                .plain(&text[..start])
                .markup("**")
                .plain(words)
                .markup("**")
                .plain(&text[end..]),
            None => self.plain(text),
        }
    }

    /// Our own markup, which is why it must be a literal.
    pub fn markup(mut self, markup: &'static str) -> Self {
        self.close_code();
        self.done.push_str(markup);
        self
    }

    fn inlines(self, inlines: &[Inline]) -> Self {
        inlines.iter().fold(self, |line, inline| match inline {
            Inline::Text(text, Voice::Code) => line.code(text),
            Inline::Text(text, Voice::Strong) => line.strong(text),
            Inline::Text(text, _) => line.plain(text),
            Inline::Mark(Check::Unsupported) => line.markup(" **(UNSUPPORTED)**"),
            Inline::Mark(_) => line,
        })
    }

    fn escaped(mut self, text: &str) -> Self {
        let mut characters = text.chars().peekable();
        while let Some(c) = characters.next() {
            self.close_code();
            let before = self.done.chars().next_back();
            let in_word = before.is_some_and(char::is_alphanumeric)
                && characters.peek().is_some_and(|next| next.is_alphanumeric());
            let only_digits_before = || self.done.bytes().all(|byte| byte.is_ascii_digit());
            let special = match c {
                ' ' if before.is_none() => continue,
                '`' => {
                    self.done.push_str("&#96;");
                    continue;
                }
                '\\' | '*' | '<' | '>' | '|' | '&' | '~' | '#' | '$' => true,
                // Citations stay readable: brackets make a link only with what follows them.
                '(' => before == Some(']'),
                // At the start of a line, a colon begins a definition list.
                ':' => matches!(before, None | Some(']')),
                '[' => before.is_none() || characters.peek() != Some(&'E'),
                '_' => !in_word,
                '-' | '+' | '=' => before.is_none(),
                // An address may be put together from pieces that each looked harmless.
                '/' => before == Some(':'),
                '.' => only_digits_before() || self.done.ends_with(['w', 'W']),
                ')' => only_digits_before(),
                _ => false,
            };
            self.done.extend(special.then_some('\\').into_iter().chain([c]));
        }
        self
    }

    fn close_code(&mut self) {
        let code = std::mem::take(&mut self.code);
        if code.trim().is_empty() {
            return self.done.extend((!code.is_empty() && !self.done.is_empty()).then_some(' '));
        }
        let ticks = "`".repeat(longest_ticks(&code) + 1);
        let pad = if code.contains('`') { " " } else { "" };
        self.done.extend([&ticks, pad, &code, pad, &ticks]);
    }

    fn finish(mut self) -> String {
        self.close_code();
        self.done.trim_end().to_owned()
    }
}

fn one_line(text: &str) -> String {
    inert(text).replace(char::is_whitespace, " ")
}

fn has_www(word: &str) -> bool {
    word.to_ascii_lowercase().contains("www.")
}

fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or_default()
}

#[derive(Default)]
pub struct Document(String);

impl Document {
    pub fn heading(&mut self, level: usize, text: Text) {
        self.block(&format!("{} {}", "#".repeat(level), text.finish()));
    }

    pub fn section(&mut self, title: &'static str) {
        self.heading(2, plain(title));
    }

    pub fn paragraph(&mut self, text: Text) {
        self.block(&text.finish());
    }

    /// Asks for what only a human knows.
    pub fn prompt(&mut self, question: &'static str) {
        self.block(&format!("> **{TO_FILL_IN}** {question}"));
    }

    pub fn list(&mut self, items: impl IntoIterator<Item = Text>) {
        self.marked_list("-", items);
    }

    pub fn tasks(&mut self, items: impl IntoIterator<Item = Text>) {
        self.marked_list("- [ ]", items);
    }

    fn marked_list(&mut self, marker: &str, items: impl IntoIterator<Item = Text>) {
        let lines = items.into_iter().map(|item| format!("{marker} {}\n", item.finish()));
        self.block(&lines.collect::<String>());
    }

    pub fn fenced(&mut self, language: &'static str, text: &str) {
        let text = inert(text);
        let fence = "`".repeat(3.max(longest_ticks(&text) + 1));
        self.block(&format!("{fence}{language}\n{}\n{fence}", text.trim_end()));
    }

    /// The first row is the header.
    pub fn table(&mut self, rows: impl IntoIterator<Item = Vec<Text>>) {
        let mut lines = Vec::new();
        for row in rows {
            let cells: Vec<_> = row.into_iter().map(Text::finish).collect();
            lines.push(format!("| {} |", cells.join(" | ")));
            if lines.len() == 1 {
                lines.push(format!("|{}", "---|".repeat(cells.len().max(1))));
            }
        }
        self.block(&lines.join("\n"));
    }

    pub fn data(&mut self, table: &Table, most_rows: usize) {
        let cells = |row: &Vec<String>| row.iter().map(|c| plain(clip(c, CELL_CHARS))).collect();
        let shown = table.rows.len().min(most_rows);
        self.table(std::iter::once(&table.columns).chain(&table.rows[..shown]).map(cells));
        if shown < table.total_rows {
            self.paragraph(plain(format!("{shown} of {} rows.", table.total_rows)));
        }
    }

    /// Markdown from outside. Its headings become bold lines, so it cannot forge a section.
    pub fn prose(&mut self, markdown: &str, claims: &[Claim]) {
        // Only a paragraph stays inside a list: a fence or a table is safest at the margin.
        let mut open_lists = 0;
        for Block { depth, item, body, .. } in prose::parse(markdown, claims) {
            let text = match body {
                Body::Paragraph(inlines) => Text::default().inlines(&inlines),
                Body::Heading(inlines) => Text::default().inlines(&emboldened(inlines)),
                Body::Code(code) => {
                    open_lists = 0;
                    self.fenced("", &code);
                    continue;
                }
                Body::Table(rows) => {
                    open_lists = 0;
                    let cell = |inlines: &Vec<Inline>| Text::default().inlines(inlines);
                    self.table(rows.iter().map(|row| row.iter().map(cell).collect()));
                    continue;
                }
            };
            let Some(item) = item else {
                open_lists = 0;
                self.paragraph(text);
                continue;
            };
            if open_lists > 0 {
                self.0.pop();
            }
            open_lists = depth.clamp(1, open_lists + 1);
            let marker = match item {
                Item::Bullet => "-".to_owned(),
                Item::Numbered(number) => format!("{}.", number.min(99)),
            };
            let indent = "    ".repeat(open_lists - 1);
            self.block(&format!("{indent}{marker} {}", text.finish()));
        }
    }

    fn block(&mut self, text: &str) {
        if !text.is_empty() {
            self.0.extend([text.trim_end_matches('\n'), "\n\n"]);
        }
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn finish(mut self) -> String {
        self.0.pop();
        self.0
    }
}

fn emboldened(mut inlines: Vec<Inline>) -> Vec<Inline> {
    for inline in &mut inlines {
        if let Inline::Text(_, voice @ Voice::Plain) = inline {
            *voice = Voice::Strong;
        }
    }
    inlines
}
