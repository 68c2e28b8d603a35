//! A filter as LogQL.

use serde_json::Value;

use crate::{
    query::spl::{Comparison, Filter, LEVEL, MESSAGE, Pattern, RAW, SERVICE, TIME, Test, number},
    sources::logs::{
        parse::level_values,
        remote::{Clause, Selection},
        scope::fields_for,
    },
};

/// A field that is no stream label may be in the line. A line is at most one of the two.
const PARSERS: &str = " | json | logfmt | drop __error__, __error_details__";
/// The line as a label, for a test that joins its text and its labels with OR.
const LINE: &str = "sentinel_line";
/// The start of a word in a raw line, which may follow an escape or a colour code.
const WORD_START: &str = r"(?:\b|\\[nrt]|\[[0-9;]*m)";

pub struct Streams {
    /// The configured matchers, without their braces.
    pub selector: Option<String>,
    pub labels: Vec<String>,
    pub service: String,
    pub level: String,
}

#[derive(Clone, PartialEq)]
enum Leaf {
    Line(String),
    /// The label, the test, and its opposite.
    Label(String, String, String),
}

type Query = Clause<Leaf>;

fn quote(text: &str) -> Value {
    text.into()
}

fn matching(label: &str, regex: &str) -> Query {
    let regex = quote(regex);
    Query::Leaf(Leaf::Label(
        label.to_owned(),
        format!("{label}=~{regex}"),
        format!("{label}!~{regex}"),
    ))
}

/// Passes lines that lack `label`. Loki drops the empty alternative of a label filter's regex.
fn match_absent(label: &str) -> Query {
    Query::Leaf(Leaf::Label(label.to_owned(), format!("{label}=\"\""), format!("{label}!=\"\"")))
}

impl Streams {
    /// The label that holds a field of a search, named as Loki's parsers name it.
    pub fn label(&self, field: &str) -> Option<String> {
        match field {
            SERVICE => Some(self.service.clone()),
            LEVEL => Some(self.level.clone()),
            MESSAGE | RAW | TIME | "" => None,
            _ => {
                let label = field.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                Some(if label.starts_with(|c: char| c.is_ascii_digit()) {
                    format!("_{label}")
                } else {
                    label
                })
            }
        }
    }

    /// `None` if nothing can match. `by` are labels that the lines must be given.
    pub fn query(&self, selection: &Selection, by: &[String]) -> Option<String> {
        let mut matchers =
            vec![self.selector.clone().unwrap_or_else(|| format!("{}=~\".+\"", self.service))];
        let (mut lines, mut tests) = (String::new(), String::new());
        let mut used = by.to_vec();
        for (name, value) in &selection.scope.0 {
            let labels = || fields_for(name).filter_map(|field| self.label(field));
            let either = quote(&format!("{}|", regex::escape(value)));
            match labels().find(|label| self.labels.contains(label)) {
                Some(label) => matchers.push(format!("{label}=~{either}")),
                // Structured metadata, which the list of labels leaves out.
                None => tests.extend(
                    labels().map(|label| format!(" | ({label}={} or {label}=\"\")", quote(value))),
                ),
            }
        }
        let query =
            Query::of(&selection.filter, selection.bound, &|leaf, wide| self.leaf(leaf, wide));
        for part in Some(query).filter(|query| !query.is_false())?.conjuncts() {
            if let Query::Leaf(Leaf::Label(label, test, _)) = &part
                && self.labels.contains(label)
                && test.starts_with(&format!("{label}=~"))
            {
                matchers.push(test.clone());
            } else if let Some(filter) = line_filter(&part) {
                lines += &filter;
            } else {
                tests += &format!(" | {}", label_filter(&part, false, &mut used));
            }
        }
        if used.iter().any(|label| label == LINE) {
            tests = format!(" | label_format {LINE}=\"{{{{__line__}}}}\"{tests} | drop {LINE}");
        }
        let is_stored =
            |label: &String| self.labels.contains(label) || *label == self.level || label == LINE;
        let (parsers, errors) =
            if used.iter().all(is_stored) { ("", "") } else { (PARSERS, " | __error__=\"\"") };
        Some(format!("{{{}}}{lines}{parsers}{tests}{errors}", matchers.join(", ")))
    }

    fn leaf(&self, leaf: &Filter, wide: bool) -> Query {
        let needle = || match leaf.needles().as_deref() {
            Some([needle]) if wide => {
                Query::Leaf(Leaf::Line(format!("(?i:{})", regex::escape(needle))))
            }
            _ => Query::unknown(wide),
        };
        match leaf {
            Filter::Term(term) => {
                term_regex(term).map_or_else(needle, |regex| Query::Leaf(Leaf::Line(regex)))
            }
            Filter::Level(levels) => {
                let undetected = wide.then(|| "unknown".to_owned());
                let values: Vec<_> = level_values(levels).chain(undetected).collect();
                // Without the anchors, Loki may simplify the regex to a search for a substring.
                let is_level = match values.is_empty() {
                    true => Query::FALSE,
                    false => matching(&self.level, &format!("(?i)^(?:{})$", values.join("|"))),
                };
                let absent = if wide { match_absent(&self.level) } else { Query::FALSE };
                Query::any(vec![is_level, absent])
            }
            Filter::Field(name, test) => {
                let Some(label) = self.label(name) else { return needle() };
                let Some(tested) = label_test(&label, test) else { return Query::unknown(wide) };
                // Loki's parsers may miss a field that ours find, such as an access log's status.
                match wide && !self.labels.contains(&label) {
                    true => Query::any(vec![
                        tested,
                        Query::all(vec![matching(&label, ".+").negated(), needle()]),
                    ]),
                    false => tested,
                }
            }
            _ => Query::unknown(wide),
        }
    }
}

/// `None` if JSON would escape part of it, or RE2 would not know its words' edges.
fn term_regex(term: &Pattern) -> Option<String> {
    let is_plain = term
        .text
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b" *_-.,:;/()[]#@".contains(&byte));
    let regex = term.regex.as_str().strip_prefix("(?i)").filter(|_| is_plain)?;
    Some(
        regex
            .strip_prefix(r"\b")
            .map_or_else(|| format!("(?i:{regex})"), |rest| format!("(?i:{WORD_START}{rest})")),
    )
}

fn label_test(label: &str, test: &Test) -> Option<Query> {
    match test {
        Test::Exists => Some(matching(label, ".+")),
        Test::Is(value) => Some(matching(label, value.regex.as_str())),
        Test::Compares(Comparison::Equal, value) if number(value).is_none() => {
            Some(matching(label, &regex::escape(value)))
        }
        Test::Compares(comparison, value) => {
            let (sign, opposite) = match comparison {
                Comparison::Equal => ("==", "!="),
                Comparison::NotEqual => ("!=", "=="),
                Comparison::Less => ("<", ">="),
                Comparison::AtMost => ("<=", ">"),
                Comparison::Greater => (">", "<="),
                Comparison::AtLeast => (">=", "<"),
            };
            let value = number(value).filter(|value| *value >= 0.0)?;
            let opposite = format!("({label}=\"\" or {label}{opposite}{value})");
            Some(Query::Leaf(Leaf::Label(
                label.to_owned(),
                format!("{label}{sign}{value}"),
                opposite,
            )))
        }
        _ => None,
    }
}

fn line_filter(query: &Query) -> Option<String> {
    fn alternatives(query: &Query) -> Option<String> {
        match query {
            Query::Leaf(Leaf::Line(regex)) => Some(regex.clone()),
            Query::Any(parts) => {
                Some(parts.iter().map(alternatives).collect::<Option<Vec<_>>>()?.join("|"))
            }
            _ => None,
        }
    }
    match query {
        Query::Not(inner) => Some(format!(" !~ {}", quote(&alternatives(inner)?))),
        _ => Some(format!(" |~ {}", quote(&alternatives(query)?))),
    }
}

/// LogQL has no NOT, so negation is carried down to the tests.
fn label_filter(query: &Query, negated: bool, used: &mut Vec<String>) -> String {
    let (parts, is_and) = match query {
        Query::Leaf(Leaf::Line(regex)) => {
            return label_filter(&matching(LINE, &format!("(?s).*{regex}.*")), negated, used);
        }
        Query::Leaf(Leaf::Label(label, test, opposite)) => {
            used.push(label.clone());
            return if negated { opposite } else { test }.clone();
        }
        Query::Not(inner) => return label_filter(inner, !negated, used),
        Query::All(parts) => (parts, !negated),
        Query::Any(parts) => (parts, negated),
    };
    let parts: Vec<_> = parts.iter().map(|part| label_filter(part, negated, used)).collect();
    format!("({})", parts.join(if is_and { " and " } else { " or " }))
}
