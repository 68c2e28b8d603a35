//! What may be passed on to Splunk as it is written. Splunk's own safeguard is a dialog in its
//! web pages, which the API never shows.

use crate::{
    domain::{Failure, Redactor},
    query::MAX_QUERY_BYTES,
};

/// They read events and nothing else.
const COMMANDS: [&str; 32] = [
    "addtotals",
    "bin",
    "bucket",
    "chart",
    "dedup",
    "delta",
    "eval",
    "eventstats",
    "fields",
    "fillnull",
    "head",
    "mvexpand",
    "outlier",
    "predict",
    "rare",
    "regex",
    "rename",
    "reverse",
    "search",
    "sort",
    "stats",
    "streamstats",
    "table",
    "tail",
    "timechart",
    "top",
    "transaction",
    "trendline",
    "uniq",
    "untable",
    "where",
    "xyseries",
];
/// They cut or recode text on the server, after which a secret in it could not be masked.
const CUTTERS: [&str; 17] = [
    "substr",
    "replace",
    "split",
    "trim",
    "ltrim",
    "rtrim",
    "spath",
    "json_extract",
    "json_extract_exact",
    "urldecode",
    "upper",
    "lower",
    "printf",
    "mvmap",
    "lookup",
    "json_array_to_mv",
    "json_entries",
];

/// The search before the first `|`, and the commands from there on.
pub fn check<'a>(spl: &'a str, redactor: &dyn Redactor) -> Result<(&'a str, &'a str), Failure> {
    let refuse = |why: String| Err(Failure::bad_query(why));
    if spl.len() > MAX_QUERY_BYTES {
        return refuse(format!("the query is over the limit of {} KiB", MAX_QUERY_BYTES >> 10));
    }
    if spl.contains('`') {
        return refuse(
            "macros and comments are not passed on to Splunk; write the search out".to_owned(),
        );
    }
    let (mut quoted, mut escaped, mut depth, mut pipes) = (false, false, 0_usize, Vec::new());
    for (at, c) in spl.char_indices() {
        match c {
            _ if escaped => escaped = false,
            '\\' if quoted => escaped = true,
            '"' => quoted = !quoted,
            _ if quoted => {}
            '\\' => return refuse("put text with a backslash in double quotes".to_owned()),
            '[' | ']' => {
                return refuse(
                    "subsearches are not passed on to Splunk; run them one at a time".to_owned(),
                );
            }
            '(' => depth += 1,
            ')' | '|' if (depth == 0) == (c == ')') => {
                return refuse("the brackets do not pair up".to_owned());
            }
            ')' => depth -= 1,
            '|' => pipes.push(at),
            _ => {}
        }
    }
    if quoted || depth > 0 {
        return refuse("a quote or a bracket is never closed".to_owned());
    }
    // Between single quotes, Splunk and this check could disagree on where a string ends.
    if spl.contains('\'') && spl.split('"').skip(1).step_by(2).any(|text| text.contains('|')) {
        return refuse("single quotes cannot be passed on along with a quoted `|`".to_owned());
    }
    for pipe in &pipes {
        let command = spl[pipe + 1..].split_whitespace().next().unwrap_or_default().to_lowercase();
        let command = command.split('|').next().unwrap_or_default();
        if command == "rex" {
            return refuse("`rex` runs here, on masked lines: narrow the search, and use it only with the commands that every source has".to_owned());
        }
        if !COMMANDS.contains(&command) {
            return refuse(format!(
                "`{command}` is not among the read-only commands passed on to Splunk: {}",
                COMMANDS.join(", ")
            ));
        }
    }
    let (search, commands) = spl.split_at(pipes.first().copied().unwrap_or(spl.len()));
    let words = |text: &'a str| {
        text.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c))
            .filter(|word| !word.is_empty())
    };
    let is_time = |word: &&str| {
        ["earliest", "latest", "_index_earliest", "_index_latest", "starttime", "endtime"]
            .contains(&word.to_lowercase().as_str())
    };
    if let Some(word) = words(search).find(is_time) {
        return refuse(format!("leave `{word}` out: the window sets the time"));
    }
    for word in words(commands) {
        let mut value = "plainword".to_owned();
        redactor.redact_named(word, &mut value);
        let is_call = commands.split(word).skip(1).any(|after| after.trim_start().starts_with('('));
        let is_cutter = is_call
            && word
                .rsplit(['.', '-'])
                .next()
                .is_some_and(|name| CUTTERS.contains(&name.to_lowercase().as_str()));
        if is_cutter || value != "plainword" {
            return refuse(format!(
                "`{word}` is not passed on to Splunk, because its result could hold a secret that cannot be masked"
            ));
        }
    }
    let search = search.trim();
    Ok((search.trim_prefix("search "), commands))
}
