//! Parses the commands that follow a `|`.

use std::collections::BTreeSet;

use super::{
    Aggregate, Comparison, Filter, Function, Layout, Measure, RAW, SortKey, Stage, TIME, Test,
    lexer::Token,
    parser::{Parsed, Parser, canonical},
};

const COMMANDS: &str = "search, where, regex, rex, stats, timechart, top, rare, bin, sort, dedup, table, fields, rename or head";
const FUNCTIONS: &str = "count, dc, values, sum, avg, min, max, median, p95, earliest or latest";
const DEFAULT_LIMIT: usize = 10;
const MOST_COLUMNS: usize = 32;

impl Parser<'_> {
    pub fn command(&mut self) -> Parsed<()> {
        let name = self.text(&format!("a command: {COMMANDS}"))?.to_lowercase();
        let stage = match name.as_str() {
            "search" => Stage::Where(self.terms()?),
            "where" => Stage::Where(self.condition()?),
            "regex" => self.regex_command()?,
            "rex" => self.rex()?,
            "stats" => self.aggregate(Layout::Stats)?,
            "timechart" => {
                self.aggregate(Layout::Timechart { span: None, limit: DEFAULT_LIMIT })?
            }
            "top" | "rare" => self.top(name == "rare")?,
            "bin" | "bucket" => self.bin()?,
            "sort" => return self.sort(),
            "dedup" => Stage::Dedup(self.fields()?),
            "table" | "fields" => Stage::Table(self.fields()?),
            "rename" => self.rename()?,
            "head" => Stage::Head(self.limit()?.unwrap_or(DEFAULT_LIMIT)),
            _ => return Err(self.reject(format!("this command is not supported; use {COMMANDS}"))),
        };
        match stage {
            // As part of the filter, it is run by a server and used to skip lines unparsed.
            Stage::Where(filter) if self.search.stages.is_empty() => {
                self.search.filter =
                    Filter::All(vec![std::mem::take(&mut self.search.filter), filter]);
            }
            stage => self.search.stages.push(stage),
        }
        if self.at_end() {
            Ok(())
        } else {
            Err(self.error(format!("`{name}` does not take this; a new command begins with `|`")))
        }
    }

    /// The value of `name=`, if that comes next.
    fn option(&mut self, name: &str) -> Parsed<Option<String>> {
        if !self.at_word(name) || self.ahead(1) != Some(&Token::Compare(Comparison::Equal)) {
            return Ok(None);
        }
        self.next += 2;
        self.text(&format!("a value for `{name}`")).map(Some)
    }

    /// `5` or `limit=5`.
    fn limit(&mut self) -> Parsed<Option<usize>> {
        let text = match (self.option("limit")?, self.peek()) {
            (Some(text), _) => text,
            (None, Some(Token::Word(word))) if word.starts_with(|c: char| c.is_ascii_digit()) => {
                self.text("a number")?
            }
            _ => return Ok(None),
        };
        let limit = text.parse::<usize>().map_err(|_| self.reject("expected a whole number"))?;
        Ok(Some(if limit == 0 { usize::MAX } else { limit }))
    }

    /// A field, or the column that a function made: `avg(duration)`.
    pub fn column(&mut self) -> Parsed<String> {
        let name = self.field()?;
        let made = |column: &String| {
            let mut aggregates = self.search.stages.iter().filter_map(|stage| match stage {
                Stage::Aggregate(aggregate) => Some(&aggregate.measures),
                _ => None,
            });
            aggregates.any(|measures| measures.iter().any(|measure| measure.column == *column))
        };
        if let (Some(Token::Open), Some(Token::Word(field)), Some(Token::Close)) =
            (self.peek(), self.ahead(1), self.ahead(2))
            && let Some(column) =
                Some(format!("{}({})", name.trim_start_matches(['-', '+']), canonical(field)))
                    .filter(made)
        {
            self.next += 3;
            return Ok(if name.starts_with('-') { format!("-{column}") } else { column });
        }
        Ok(name)
    }

    fn fields(&mut self) -> Parsed<Vec<String>> {
        let mut fields = Vec::new();
        while fields.is_empty() || !self.at_end() && !self.at_word("by") {
            let field = self.column()?;
            if field.contains('*') || field.starts_with('-') || fields.len() == MOST_COLUMNS {
                return Err(
                    self.reject(format!("name each field that you want, {MOST_COLUMNS} at most"))
                );
            }
            fields.push(field);
            self.eat(&Token::Comma);
        }
        Ok(fields)
    }

    fn regex_command(&mut self) -> Parsed<Stage> {
        let (mut field, mut comparison) = (RAW.to_owned(), Comparison::Equal);
        if let Some(&Token::Compare(found @ (Comparison::Equal | Comparison::NotEqual))) =
            self.ahead(1)
        {
            (field, comparison) = (self.field()?, found);
            self.next += 1;
        }
        let pattern = self.text("a \"regular expression\"")?;
        let test = Filter::Field(field, Test::Matches(self.regex(&pattern)?.into()));
        Ok(Stage::Where(if comparison == Comparison::Equal {
            test
        } else {
            Filter::Not(Box::new(test))
        }))
    }

    fn rex(&mut self) -> Parsed<Stage> {
        const EXAMPLE: &str =
            r#"a quoted pattern with a named group, as in rex field=message "took (?<ms>\d+)""#;
        let before = self.option("field")?;
        let pattern = self.text(EXAMPLE)?;
        let regex = self.regex(&pattern)?;
        if regex.capture_names().flatten().next().is_none() {
            return Err(self.reject(format!("expected {EXAMPLE}")));
        }
        let field = before.or(self.option("field")?);
        Ok(Stage::Rex {
            field: canonical(field.as_deref().unwrap_or(RAW)).to_owned(),
            expression: regex.into(),
        })
    }

    fn aggregate(&mut self, mut layout: Layout) -> Parsed<Stage> {
        let mut measures = Vec::new();
        self.chart_options(&mut layout)?;
        while measures.is_empty() || !self.at_end() && !self.at_word("by") {
            if measures.len() == MOST_COLUMNS {
                return Err(self.error(format!("the limit is {MOST_COLUMNS} functions")));
            }
            measures.push(self.measure()?);
            self.eat(&Token::Comma);
            self.chart_options(&mut layout)?;
        }
        let by = match (self.eat_word("by"), &layout) {
            (false, _) => Vec::new(),
            (true, Layout::Stats) => self.fields()?,
            (true, _) => vec![self.field()?],
        };
        self.chart_options(&mut layout)?;
        self.named_apart(Aggregate { measures, by, layout })
    }

    /// Cells are found by the name of their column, so two of one name would show one value.
    fn named_apart(&mut self, aggregate: Aggregate) -> Parsed<Stage> {
        let mut seen = BTreeSet::new();
        let measures = aggregate.measures.iter().map(|measure| &measure.column);
        if aggregate.by.iter().chain(measures).all(|column| seen.insert(column)) {
            Ok(Stage::Aggregate(aggregate))
        } else {
            Err(self
                .reject("two columns would have the same name; change one with `as` or `rename`"))
        }
    }

    fn chart_options(&mut self, layout: &mut Layout) -> Parsed<()> {
        let Layout::Timechart { span, limit } = layout else { return Ok(()) };
        loop {
            if let Some(text) = self.option("span")? {
                *span = Some(self.seconds(&text)?);
            } else if let Some(most) = self.limit()? {
                *limit = most.min(MOST_COLUMNS);
            } else {
                return Ok(());
            }
        }
    }

    fn measure(&mut self) -> Parsed<Measure> {
        let name = self.text(&format!("a function: {FUNCTIONS}"))?.to_lowercase();
        let percent = ["p", "perc", "exactperc"]
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix)?.parse::<f64>().ok());
        let mut function = match (name.as_str(), percent) {
            ("count" | "c", _) => Function::Count(Filter::default()),
            ("dc" | "distinct_count", _) => Function::Distinct,
            ("values", _) => Function::Values,
            ("sum", _) => Function::Sum,
            ("avg" | "mean", _) => Function::Average,
            ("min", _) => Function::Min,
            ("max", _) => Function::Max,
            ("median", _) => Function::Percentile(50.0),
            // Splunk sees the newest event first.
            ("earliest" | "last", _) => Function::Earliest,
            ("latest" | "first", _) => Function::Latest,
            (_, Some(percent @ 0.0..=100.0)) => Function::Percentile(percent),
            _ => {
                return Err(self.reject(format!("this function is not supported; use {FUNCTIONS}")));
            }
        };
        let (mut column, mut field) = (name.clone(), String::new());
        if self.eat(&Token::Open) {
            match &mut function {
                Function::Count(_) if self.peek() == Some(&Token::Close) || self.eat_word("*") => {}
                Function::Count(of)
                    if self.ahead(1) == Some(&Token::Open) && self.eat_word("eval") =>
                {
                    let first = self.next;
                    *of = self.condition()?;
                    column = format!("count(eval{})", self.written_since(first));
                }
                _ => {
                    field = self.field()?;
                    column = format!("{name}({field})");
                    if let Function::Count(of) = &mut function {
                        *of = Filter::Field(std::mem::take(&mut field), Test::Exists);
                    }
                }
            }
            self.expect(&Token::Close, "expected `)`; a function takes one field")?;
        } else if !matches!(function, Function::Count(_)) {
            return Err(self.reject(format!("name a field, as in {name}(duration)")));
        }
        if self.eat_word("as") {
            column = self.field()?;
        }
        Ok(Measure { column, function, field })
    }

    fn top(&mut self, rare: bool) -> Parsed<Stage> {
        let before = self.limit()?;
        let mut ranked = vec![self.field()?];
        while self.eat(&Token::Comma)
            || !self.at_end() && !self.at_word("by") && !self.at_word("limit")
        {
            ranked.push(self.field()?);
        }
        let limit = before.or(self.limit()?).unwrap_or(DEFAULT_LIMIT);
        let mut by = if self.eat_word("by") { self.fields()? } else { Vec::new() };
        let layout = Layout::Top { limit, rare, within: by.len() };
        by.extend(ranked);
        let count = Measure {
            column: "count".to_owned(),
            function: Function::Count(Filter::default()),
            field: String::new(),
        };
        self.named_apart(Aggregate { measures: vec![count], by, layout })
    }

    fn bin(&mut self) -> Parsed<Stage> {
        let before = self.option("span")?;
        let is_time = self.eat_word(TIME);
        match before.or(self.option("span")?) {
            Some(span) if is_time => self.seconds(&span).map(Stage::Bin),
            _ => Err(self.error("only time can be binned, as in `bin _time span=5m`")),
        }
    }

    fn sort(&mut self) -> Parsed<()> {
        let limit = self.limit()?;
        let mut keys = Vec::new();
        while keys.is_empty() || !self.at_end() {
            self.eat_word("by");
            self.eat_word("+");
            let minus = self.eat_word("-");
            let name = self.column()?;
            let descending = minus | name.starts_with('-') | self.eat_word("desc");
            self.eat_word("asc");
            keys.push(SortKey {
                field: canonical(name.trim_start_matches(['-', '+'])).to_owned(),
                descending,
            });
            self.eat(&Token::Comma);
        }
        // Events are newest first already.
        let is_needed = !matches!(keys.as_slice(), [SortKey { field, descending: true }] if field == TIME)
            || !self.search.stages.iter().all(Stage::is_streaming);
        self.search.stages.extend(
            is_needed.then_some(Stage::Sort(keys)).into_iter().chain(limit.map(Stage::Head)),
        );
        Ok(())
    }

    fn rename(&mut self) -> Parsed<Stage> {
        let mut names = Vec::new();
        while names.is_empty() || !self.at_end() {
            let old = self.column()?;
            if !self.eat_word("as") {
                return Err(self.error("expected `as`, as in `rename count as errors`"));
            }
            names.push((old, self.field()?));
            self.eat(&Token::Comma);
        }
        Ok(Stage::Rename(names))
    }
}
