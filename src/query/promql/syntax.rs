//! Parsing within the limits.

use std::sync::LazyLock;

use promql_parser::{
    label::{METRIC_NAME, MatchOp, Matcher},
    parser::{self, Expr, VectorSelector},
    util::{escape_string, parse_str_radix},
};
use regex::Regex;

use crate::{
    domain::Failure,
    query::{MAX_QUERY_BYTES, MAX_QUERY_DEPTH},
};

/// The parser recurses once for each operator of a chain, before the depth can be measured.
const MAX_OPERATORS: usize = 512;

pub fn parse(promql: &str) -> Result<Expr, Failure> {
    parse_within_limits(promql)?.map_err(|reason| {
        let reason = match reason.as_str() {
            "invalid promql query" => {
                "check its brackets, quotes and operators, as in sum by (job) (rate(name{label=\"value\"}[5m]))"
            }
            reason => reason,
        };
        Failure::bad_query(format!("not valid PromQL: {reason}"))
    })
}

/// Passes text that does not parse: a live server may speak a dialect.
pub fn within_limits(promql: &str) -> Result<(), Failure> {
    parse_within_limits(promql).map(drop)
}

fn parse_within_limits(promql: &str) -> Result<Result<Expr, String>, Failure> {
    if promql.len() > MAX_QUERY_BYTES {
        let limit = MAX_QUERY_BYTES >> 10;
        return Err(Failure::bad_query(format!(
            "the query is longer than the limit of {limit} KiB"
        )));
    }
    let code = STRING_OR_COMMENT.replace_all(promql, " ");
    if has_impossible_duration(&code) {
        return Err(Failure::bad_query("a range or an offset must be a duration such as 5m"));
    }
    if OPERATOR.find_iter(&code).count() > MAX_OPERATORS {
        return Err(Failure::bad_query(format!(
            "the query has more operators and brackets than the limit of {MAX_OPERATORS}"
        )));
    }
    let mut parsed = parser::parse(promql);
    if parsed.as_mut().is_ok_and(|expr| depth(expr) > MAX_QUERY_DEPTH) {
        return Err(Failure::bad_query(format!(
            "the query is nested deeper than the limit of {MAX_QUERY_DEPTH} levels"
        )));
    }
    Ok(parsed)
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static STRING_OR_COMMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|#[^\r\n]*"#));
static OPERATOR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[-+*/%^<>(\[]|[=!]=|(?i-u:\b(?:and|or|unless|atan2)\b)"));

/// The parser panics on a number of seconds that no `Duration` can hold.
fn has_impossible_duration(code: &str) -> bool {
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\[[^\]]*|(?i-u:\boffset[-+\s.][-+\s]*[\w.]+(?:\+\d+)?)"));
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i-u)nan|inf|0x[\da-f]+|[\d.]+(?:e[-+]?\d+)?"));
    let is_impossible =
        |number: &str| parse_str_radix(number).is_ok_and(|it| !(0.0..1e15).contains(&it));
    let mut numbers = PLACE.find_iter(code).flat_map(|place| NUMBER.find_iter(place.as_str()));
    numbers.any(|number| is_impossible(number.as_str()))
}

pub(super) fn children(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::Aggregate(it) => {
            it.param.iter_mut().chain([&mut it.expr]).map(|child| &mut **child).collect()
        }
        Expr::Unary(it) => vec![&mut it.expr],
        Expr::Binary(it) => vec![&mut it.lhs, &mut it.rhs],
        Expr::Paren(it) => vec![&mut it.expr],
        Expr::Subquery(it) => vec![&mut it.expr],
        Expr::Call(it) => it.args.args.iter_mut().map(|child| &mut **child).collect(),
        _ => Vec::new(),
    }
}

fn depth(expr: &mut Expr) -> usize {
    children(expr).into_iter().map(|child| depth(child) + 1).max().unwrap_or(0)
}

pub(super) fn selectors_of(expr: &mut Expr) -> Vec<&mut VectorSelector> {
    match expr {
        Expr::VectorSelector(selector) => vec![selector],
        Expr::MatrixSelector(matrix) => vec![&mut matrix.vs],
        other => children(other).into_iter().flat_map(selectors_of).collect(),
    }
}

/// Every selector of a query; none if it does not parse.
pub fn selectors(promql: &str) -> Vec<VectorSelector> {
    let cloned = |mut expr| selectors_of(&mut expr).into_iter().map(|it| it.clone()).collect();
    parse(promql).map(cloned).unwrap_or_default()
}

/// The one metric that a selector names, before or inside its braces.
pub fn name_of(selector: &VectorSelector) -> Option<&str> {
    let names = |matcher: &&Matcher| matcher.name == METRIC_NAME && matcher.op == MatchOp::Equal;
    let inside = || selector.matchers.matchers.iter().find(names).map(|it| it.value.as_str());
    selector.name.as_deref().or_else(inside)
}

/// The metrics that a query names, each once, in order.
pub fn metric_names(promql: &str) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for name in selectors(promql).iter().filter_map(name_of) {
        if !names.iter().any(|known| known == name) {
            names.push(name.to_owned());
        }
    }
    names
}

/// Any text as a PromQL string, with its quotes.
pub fn quote(text: &str) -> String {
    format!("\"{}\"", escape_string(text))
}

/// Quotes a label name if it needs Prometheus 3's UTF-8 syntax.
pub fn format_label(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_plain { name.to_owned() } else { quote(name) }
}

/// Returns a regular expression that matches exactly `values`.
pub fn format_one_of(values: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let escape = |value: &str| regex::escape(value).replace(r"\-", "-");
    Vec::from_iter(values.into_iter().map(|value| escape(value.as_ref()))).join("|")
}
