//! Parses a search and the conditions of `where`.

use chrono::TimeDelta;
use regex::{Regex, RegexBuilder};

use super::{
    Comparison, Filter, LEVEL, MESSAGE, Pattern, Search, SyntaxError, TIME, Test,
    lexer::{Token, tokens},
};
use crate::{
    domain::{Level, Timestamp},
    query::{MAX_QUERY_BYTES, MAX_QUERY_DEPTH},
};

const MOST_PATTERNS: usize = 500;
const REGEX_BYTES: usize = 2 << 20;
const NAME_AN_INDEX: &str = "`index` and `sourcetype` cannot be negated; name the ones to search";

pub(super) type Parsed<T> = Result<T, SyntaxError>;

pub fn parse(query: &str) -> Parsed<Search> {
    if query.len() > MAX_QUERY_BYTES {
        let problem = format!("the query is over the limit of {} KiB", MAX_QUERY_BYTES >> 10);
        return Err(SyntaxError::new(query, 0, problem));
    }
    let mut parser = Parser {
        query,
        tokens: tokens(query)?,
        next: 0,
        depth: 0,
        patterns: 0,
        search: Search::default(),
    };
    parser.eat_word("search");
    parser.search.filter = parser.terms()?;
    while parser.peek().is_some() {
        parser.expect(
            &Token::Pipe,
            "this is not expected here; to search for it, put the text in double quotes",
        )?;
        if parser.search.stages.len() >= MAX_QUERY_DEPTH {
            return Err(
                parser.error(format!("the query is over the limit of {MAX_QUERY_DEPTH} commands"))
            );
        }
        parser.command()?;
    }
    Ok(parser.search)
}

pub(super) struct Parser<'a> {
    query: &'a str,
    tokens: Vec<(usize, Token)>,
    pub next: usize,
    depth: usize,
    patterns: usize,
    pub search: Search,
}

impl Parser<'_> {
    pub fn peek(&self) -> Option<&Token> {
        self.ahead(0)
    }

    pub fn ahead(&self, by: usize) -> Option<&Token> {
        self.tokens.get(self.next + by).map(|(_, token)| token)
    }

    pub fn at_end(&self) -> bool {
        matches!(self.peek(), None | Some(Token::Pipe))
    }

    pub fn eat(&mut self, token: &Token) -> bool {
        let found = self.peek() == Some(token);
        self.next += usize::from(found);
        found
    }

    pub fn at_word(&self, word: &str) -> bool {
        matches!(self.peek(), Some(Token::Word(found)) if found.eq_ignore_ascii_case(word))
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.at_word(word) && !matches!(self.ahead(1), Some(Token::Compare(_)));
        self.next += usize::from(found);
        found
    }

    pub fn expect(&mut self, token: &Token, problem: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.error(problem)) }
    }

    /// A word or a quoted string.
    pub fn text(&mut self, wanted: &str) -> Parsed<String> {
        let Some(Token::Word(text) | Token::Quoted(text)) = self.peek().cloned() else {
            return Err(self.error(format!("expected {wanted}")));
        };
        self.next += 1;
        Ok(text)
    }

    pub fn field(&mut self) -> Parsed<String> {
        self.text("a field's name").map(|name| canonical(&name).to_owned())
    }

    pub fn error(&self, problem: impl Into<String>) -> SyntaxError {
        SyntaxError::new(self.query, self.offset(self.next), problem)
    }

    /// The query's text from this token up to the next to be read.
    pub fn written_since(&self, token: usize) -> &str {
        self.query[self.offset(token)..self.offset(self.next)].trim_end()
    }

    fn offset(&self, token: usize) -> usize {
        self.tokens.get(token).map_or(self.query.len(), |(offset, _)| *offset)
    }

    /// An error about the token just read.
    pub fn reject(&mut self, problem: impl Into<String>) -> SyntaxError {
        self.next = self.next.saturating_sub(1);
        self.error(problem)
    }

    pub fn regex(&mut self, pattern: &str) -> Parsed<Regex> {
        self.patterns += 1;
        if self.patterns > MOST_PATTERNS {
            return Err(
                self.reject(format!("the query is over the limit of {MOST_PATTERNS} terms"))
            );
        }
        RegexBuilder::new(pattern).size_limit(REGEX_BYTES).build().map_err(|error| {
            let error = error.to_string();
            let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            self.reject(format!("bad regular expression: {reason}"))
        })
    }

    /// A span such as `5m`, in seconds.
    pub fn seconds(&mut self, text: &str) -> Parsed<i64> {
        let text = if text.starts_with(char::is_alphabetic) {
            format!("1{text}")
        } else {
            text.to_owned()
        };
        let seconds = humantime::parse_duration(&text)
            .ok()
            .and_then(|span| i32::try_from(span.as_secs()).ok());
        seconds
            .filter(|seconds| *seconds > 0)
            .map(i64::from)
            .ok_or_else(|| self.reject("expected a span like 30s, 5m, 2h or 1d"))
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_QUERY_DEPTH {
            return Err(
                self.error(format!("the query is over the limit of {MAX_QUERY_DEPTH} levels"))
            );
        }
        self.depth += 1;
        let parsed = inner(self);
        self.depth -= 1;
        parsed
    }

    fn operator(&mut self, word: &str) -> bool {
        self.eat(&Token::Word(word.to_owned()))
    }

    /// As in Splunk, OR binds tighter than AND here, and looser in `where`.
    pub fn terms(&mut self) -> Parsed<Filter> {
        let mut all = Vec::new();
        while !self.at_end() && self.peek() != Some(&Token::Close) {
            if !all.is_empty() && !self.operator("AND") {
                self.eat(&Token::Comma);
            }
            let mut any = vec![self.term()?];
            while self.operator("OR") {
                any.push(self.term()?);
            }
            all.push(combined(any, Filter::Any));
        }
        all.retain(|part| !part.is_everything());
        Ok(combined(all, Filter::All))
    }

    fn term(&mut self) -> Parsed<Filter> {
        if self.operator("NOT") {
            let indexes = self.search.indexes.len();
            let inner = self.nested(Self::term)?;
            if self.search.indexes.len() > indexes {
                return Err(self.reject(NAME_AN_INDEX));
            }
            return Ok(Filter::Not(Box::new(inner)));
        }
        if self.eat(&Token::Open) {
            let inner = self.nested(Self::terms)?;
            return self.expect(&Token::Close, "a `(` is never closed; add `)`").map(|()| inner);
        }
        if self.operator("AND") || self.operator("OR") {
            return Err(self.reject("expected a term before this operator"));
        }
        let text = self.text("a term, a \"phrase\" or field=value")?;
        if let Some(&Token::Compare(comparison)) = self.peek() {
            self.next += 1;
            let value = self.text("a value, as in status>=500")?;
            return self.search_test(canonical(&text), comparison, &value);
        }
        if self.at_word("IN") && self.ahead(1) == Some(&Token::Open) {
            self.next += 1;
            return self.one_of(|parser, value| {
                parser.search_test(canonical(&text), Comparison::Equal, value)
            });
        }
        if text.chars().all(|c| c == '*' || c.is_whitespace()) {
            return Ok(Filter::default());
        }
        Ok(Filter::Term(Pattern { regex: self.regex(&term_regex(&text))?, text }))
    }

    fn one_of(
        &mut self,
        mut test: impl FnMut(&mut Self, &str) -> Parsed<Filter>,
    ) -> Parsed<Filter> {
        self.expect(&Token::Open, "expected a list, as in status IN (502, 503)")?;
        let mut any = Vec::new();
        while any.is_empty() || !self.eat(&Token::Close) {
            let value = self.text("a value or `)`")?;
            any.push(test(self, &value)?);
            self.eat(&Token::Comma);
        }
        Ok(combined(any, Filter::Any))
    }

    fn search_test(&mut self, field: &str, comparison: Comparison, value: &str) -> Parsed<Filter> {
        let test = |test| Filter::Field(field.to_owned(), test);
        Ok(match (field, comparison) {
            ("index" | "sourcetype", Comparison::Equal) => {
                self.search.indexes.push((field.to_owned(), value.to_owned()));
                Filter::default()
            }
            ("index" | "sourcetype", Comparison::NotEqual) => {
                return Err(self.reject(NAME_AN_INDEX));
            }
            ("earliest" | "latest", _) => self.time_bound(field, value)?,
            (LEVEL, _) => self.level(comparison, value)?,
            (_, Comparison::Equal) if value == "*" => test(Test::Exists),
            (_, Comparison::Equal | Comparison::NotEqual) => {
                let regex = self.regex(&format!("(?is)^{}$", wildcards(value, ".*")))?;
                let is = test(Test::Is(Pattern { text: value.to_owned(), regex }));
                match comparison {
                    Comparison::Equal => is,
                    _ => Filter::All(vec![test(Test::Exists), Filter::Not(Box::new(is))]),
                }
            }
            _ => test(self.compares(field, comparison, value)?),
        })
    }

    /// As text, any other spelling of a time would be before or after every event.
    fn compares(&mut self, field: &str, comparison: Comparison, value: &str) -> Parsed<Test> {
        if let (TIME, Ok(day)) = (field, value.parse::<chrono::NaiveDate>()) {
            return Ok(Test::Compares(comparison, format!("{day}T00:00:00Z")));
        }
        if field == TIME && value.parse::<Timestamp>().is_err() {
            return Err(self.reject(
                "write a time like \"2026-03-17T03:14:00Z\", or begin the search with earliest=-15m",
            ));
        }
        Ok(Test::Compares(comparison, value.to_owned()))
    }

    fn time_bound(&mut self, name: &str, value: &str) -> Parsed<Filter> {
        let ago = match value
            .strip_prefix('-')
            .filter(|span| !span.contains('@') && self.depth == 0)
        {
            Some(span) => TimeDelta::seconds(self.seconds(span)?),
            None if value == "now" => TimeDelta::zero(),
            None => return Err(self.reject(
                "write a time before the window's end, like earliest=-15m, outside any brackets",
            )),
        };
        *if name == "earliest" { &mut self.search.earliest } else { &mut self.search.latest } =
            Some(ago);
        Ok(Filter::default())
    }

    fn level(&mut self, comparison: Comparison, value: &str) -> Parsed<Filter> {
        if value == "*" {
            return Ok(Filter::Level(Level::KNOWN.into()));
        }
        let Some(named) = Level::named(value.trim_matches('*')) else {
            return Err(self.reject("the levels are debug, info, warn, error, fatal and unknown"));
        };
        let unknown = (comparison == Comparison::Equal || comparison == Comparison::NotEqual)
            .then_some(Level::Unknown);
        let levels = Level::KNOWN.into_iter().chain(unknown);
        Ok(Filter::Level(levels.filter(|level| comparison.holds(level.cmp(&named))).collect()))
    }

    pub fn condition(&mut self) -> Parsed<Filter> {
        let mut any = Vec::new();
        while any.is_empty() || self.eat_word("OR") {
            let mut all = vec![self.comparison()?];
            while self.eat_word("AND") {
                all.push(self.comparison()?);
            }
            any.push(combined(all, Filter::All));
        }
        Ok(combined(any, Filter::Any))
    }

    fn comparison(&mut self) -> Parsed<Filter> {
        if self.eat_word("NOT") {
            return Ok(Filter::Not(Box::new(self.nested(Self::comparison)?)));
        }
        if self.eat(&Token::Open) {
            let inner = self.nested(Self::condition)?;
            return self.expect(&Token::Close, "a `(` is never closed; add `)`").map(|()| inner);
        }
        let field = self.column()?;
        if self.peek() == Some(&Token::Open) {
            return self.function(&field);
        }
        if self.eat_word("LIKE") {
            return Ok(Filter::Field(field, self.like()?));
        }
        if self.eat_word("IN") {
            return self
                .one_of(|parser, value| parser.where_test(&field, Comparison::Equal, value, true));
        }
        let Some(&Token::Compare(comparison)) = self.peek() else {
            return Err(self.error(
                "expected a comparison, as in `where status >= 500`; arithmetic is not supported",
            ));
        };
        self.next += 1;
        let quoted = matches!(self.peek(), Some(Token::Quoted(_)));
        let value = self.text("a number, a \"string\" or a field")?;
        self.where_test(
            &field,
            comparison,
            &value,
            quoted || !value.starts_with(char::is_alphabetic),
        )
    }

    fn where_test(
        &mut self,
        field: &str,
        comparison: Comparison,
        value: &str,
        literal: bool,
    ) -> Parsed<Filter> {
        let test = match (field, literal) {
            (LEVEL, _) => return self.level(comparison, value),
            (_, true) => self.compares(field, comparison, value)?,
            (_, false) => Test::ComparesField(comparison, value.to_owned()),
        };
        Ok(Filter::Field(field.to_owned(), test))
    }

    fn function(&mut self, name: &str) -> Parsed<Filter> {
        let name = name.to_lowercase();
        if !["like", "match", "isnull", "isnotnull"].contains(&name.as_str()) {
            return Err(
                self.reject("this function is not supported; use like, match, isnull or isnotnull")
            );
        }
        self.next += 1;
        let field = self.field()?;
        self.eat(&Token::Comma);
        let test = match name.as_str() {
            "like" => self.like()?,
            "match" => Test::Matches(
                self.text("a \"regular expression\"")
                    .and_then(|pattern| self.regex(&pattern))?
                    .into(),
            ),
            _ => Test::Exists,
        };
        self.expect(&Token::Close, "expected `)`")?;
        let test = Filter::Field(field, test);
        Ok(if name == "isnull" { Filter::Not(Box::new(test)) } else { test })
    }

    fn like(&mut self) -> Parsed<Test> {
        let pattern = regex::escape(&self.text("a pattern, like \"%timeout%\"")?);
        self.regex(&format!("(?s)^{}$", pattern.replace('%', ".*").replace('_', ".")))
            .map(|regex| Test::Matches(regex.into()))
    }
}

impl Comparison {
    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }
    }
}

fn combined(parts: Vec<Filter>, combine: fn(Vec<Filter>) -> Filter) -> Filter {
    <[Filter; 1]>::try_from(parts).map_or_else(combine, |[only]| only)
}

/// Our name for a field that loggers spell in several ways.
pub(super) fn canonical(field: &str) -> &str {
    match field {
        "severity" | "log.level" | "log_level" | "loglevel" | "levelname" | "lvl" => LEVEL,
        "msg" => MESSAGE,
        "timestamp" | "@timestamp" => TIME,
        "service.name" | "service_name" => super::SERVICE,
        _ => field,
    }
}

fn wildcards(text: &str, anything: &str) -> String {
    text.split('*').map(regex::escape).collect::<Vec<_>>().join(anything)
}

fn term_regex(term: &str) -> String {
    // Scripts from here on are written without spaces, so they have no edges of words to find.
    const UNSPACED: char = '\u{2e80}';
    let edge = |c: Option<char>| {
        if c.is_some_and(|c| (c.is_alphanumeric() || c == '_') && c < UNSPACED) {
            r"\b"
        } else {
            ""
        }
    };
    let term = term.trim();
    let words: Vec<_> = term
        .trim_matches('*')
        .split_whitespace()
        .map(|word| wildcards(word, r"[^ \t\n]*"))
        .collect();
    format!(
        r"(?i){}{}{}",
        edge(term.chars().next()),
        words.join(r"[ \t\n]+"),
        edge(term.chars().last())
    )
}
