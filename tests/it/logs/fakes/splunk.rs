//! Splunk's export endpoint, with JSON events whose fields are extracted at search time.

use std::collections::BTreeMap;

use regex::Regex;
use sentinel::domain::LogLine;
use serde_json::json;
use wiremock::ResponseTemplate;

use super::{Cursor, Fake, Record, Test, combine, form};

pub fn start(lines: &[LogLine]) -> Fake {
    let event = |line: &LogLine| {
        let time = format!("{:.3}", line.at.unwrap().timestamp_millis() as f64 / 1e3);
        let own = [
            ("_time", &*time),
            ("_raw", &line.to_json_line()),
            ("index", "main"),
            ("sourcetype", "_json"),
            ("service", &line.service),
            ("level", line.level.word()),
        ];
        own.map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into_iter()
            .chain(line.fields.clone())
            .collect()
    };
    let events: Vec<Record> = lines.iter().rev().map(event).collect();
    Fake::start(move |request| {
        let form = form(&request.body);
        if request.url.path() == "/services/authentication/current-context" {
            let context = json!({"entry": [{"content": {"username": "reader"}}]});
            return ResponseTemplate::new(200).set_body_json(context);
        }
        if request.url.path() != "/services/search/v2/jobs/export" {
            return ResponseTemplate::new(404);
        }
        if form.get("output_mode").is_none_or(|mode| mode != "json") {
            return ResponseTemplate::new(200).set_body_string("<?xml version='1.0'?><results/>");
        }
        let Some(rows) = run(&events, &form) else {
            let messages = json!({"messages": [{"type": "FATAL", "text": format!("Unable to parse: {}", form["search"])}]});
            return ResponseTemplate::new(400).set_body_json(messages);
        };
        // A reporting search sends previews, which must not be added to its result.
        let previews = rows
            .iter()
            .filter(|row| row.contains_key("count"))
            .map(|row| json!({"preview": true, "lastrow": true, "result": row}));
        let results = rows.iter().enumerate().map(|(offset, row)| json!({"preview": false, "offset": offset, "lastrow": offset + 1 == rows.len(), "result": row}));
        let empty = rows.is_empty().then(|| json!({"preview": false, "lastrow": true}));
        ResponseTemplate::new(200).set_body_string(
            previews
                .chain(results)
                .chain(empty)
                .map(|part| format!("{part}\n\n"))
                .collect::<String>(),
        )
    })
}

fn run(events: &[Record], form: &Record) -> Option<Vec<Record>> {
    let number = |record: &Record, name: &str| record.get(name)?.parse::<f64>().ok();
    let range = number(form, "earliest_time")?..number(form, "latest_time")?;
    let mut cursor = Cursor(form.get("search")?.strip_prefix("search ")?);
    let test = test(&mut cursor)?;
    let matching = events
        .iter()
        .filter(|event| range.contains(&number(event, "_time").unwrap()) && test(event));
    let most = if cursor.eat("| head") { cursor.word()?.parse().ok()? } else { usize::MAX };
    let mut rows: Vec<_> = matching.take(most).cloned().collect();
    for command in cursor.0.split('|').skip(1) {
        let words: Vec<_> = command
            .split([' ', '=', '(', ')', ',', '\'', '/', '*'])
            .filter(|word| !word.is_empty())
            .collect();
        let mut set = |name: &str, value: &dyn Fn(&Record) -> Option<String>| {
            rows.iter_mut()
                .for_each(|row| drop(value(row).map(|value| row.insert(name.to_owned(), value))));
        };
        match words[..] {
            ["eval", name, "coalesce", one, other] => {
                set(name, &|row| row.get(one).or(row.get(other)).cloned())
            }
            ["eval", name, "floor", field, step, _] => {
                let step: f64 = step.parse().ok()?;
                set(name, &|row| Some(((number(row, field)? / step).floor() * step).to_string()));
            }
            ["eval", name, field] => set(name, &|row| row.get(field).cloned()),
            ["fillnull", "value", filler, ref fields @ ..] => {
                fields.iter().for_each(|field| {
                    set(field, &|row| (!row.contains_key(*field)).then(|| filler.to_owned()))
                });
            }
            ["table", ref fields @ ..] => rows
                .iter_mut()
                .for_each(|row| row.retain(|name, _| fields.contains(&name.as_str()))),
            ["head", most] => rows.truncate(most.parse().ok()?),
            ["stats", "count"] => {
                rows = vec![[("count".to_owned(), rows.len().to_string())].into()]
            }
            ["stats", "count", "by", ref fields @ ..] => {
                let mut counts: BTreeMap<Record, u64> = BTreeMap::new();
                for mut row in rows {
                    row.retain(|name, _| fields.contains(&name.as_str()));
                    *counts.entry(row).or_default() += 1;
                }
                counts.retain(|key, _| key.len() == fields.len());
                rows = counts
                    .into_iter()
                    .map(|(key, count)| {
                        key.into_iter().chain([("count".to_owned(), count.to_string())]).collect()
                    })
                    .collect();
            }
            _ => return None,
        }
    }
    Some(rows)
}

fn test(cursor: &mut Cursor) -> Option<Test> {
    if cursor.eat("NOT ") {
        let inner = test(cursor)?;
        return Some(Box::new(move |event| !inner(event)));
    }
    if cursor.eat("(") {
        let (mut parts, mut is_or) = (Vec::new(), false);
        while !cursor.eat(")") {
            is_or |= cursor.eat("OR ");
            parts.push(test(cursor)?);
        }
        return Some(combine(parts, is_or));
    }
    if let Some(term) = cursor.string() {
        let regex =
            Regex::new(&format!(r"(?i-u)\b{}\b", regex::escape(&term).replace(r"\*", r"\w*")))
                .ok()?;
        return Some(Box::new(move |event| regex.is_match(&event["_raw"])));
    }
    let field = cursor.word()?;
    if !cursor.eat("=") {
        return cursor.numeric(field);
    }
    let wanted = cursor.string()?;
    Some(Box::new(move |event| {
        event.get(&field).is_some_and(|value| wanted == "*" || value.eq_ignore_ascii_case(&wanted))
    }))
}
