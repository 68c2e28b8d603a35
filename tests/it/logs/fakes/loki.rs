//! Loki: streams are labelled by service and namespace, and the level is structured metadata.

use std::{borrow::Cow, collections::BTreeMap};

use regex::Regex;
use sentinel::domain::{LogLine, Timestamp};
use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use super::{Cursor, Fake, Record, Test, combine, form};

/// The defaults of `max_entries_limit_per_query` and `grpc_server_max_recv_msg_size`.
const MAX_ENTRIES: usize = 5000;
const MAX_MESSAGE_BYTES: usize = 4 << 20;
const STREAM_LABELS: [&str; 2] = ["namespace", "service_name"];

struct Entry {
    nanos: i64,
    text: String,
    labels: Record,
    /// With what `| json` adds.
    parsed: Record,
}

pub fn start(lines: &[LogLine]) -> Fake {
    start_with_limit(lines, MAX_ENTRIES)
}

pub fn start_with_limit(lines: &[LogLine], max_entries: usize) -> Fake {
    let entry = |line: &LogLine| {
        let labels = [
            ("service_name", &*line.service),
            ("namespace", &line.fields["namespace"]),
            ("detected_level", line.level.word()),
        ];
        let mut labels: Record =
            labels.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        if line.fields.contains_key("without_detected_level") {
            labels.remove("detected_level");
        }
        let parsed = line.fields.clone().into_iter().chain(labels.clone()).collect();
        Entry {
            nanos: line.at.unwrap().timestamp_nanos_opt().unwrap(),
            text: line.to_json_line(),
            labels,
            parsed,
        }
    };
    let entries: Vec<_> = lines.iter().map(entry).collect();
    Fake::start(move |request| {
        let parameters = form(request.url.query().unwrap_or_default().as_bytes());
        let limit = parameters.get("limit").map_or(0, |limit| limit.parse().unwrap());
        if limit > max_entries {
            return ResponseTemplate::new(400).set_body_string(format!(
                "max entries limit per query exceeded, limit > max_entries_limit_per_query ({limit} > {max_entries})"
            ));
        }
        let data = match request.url.path().strip_prefix("/loki/api/v1/") {
            Some("labels") => Some(json!(STREAM_LABELS)),
            Some(endpoint @ ("query" | "query_range")) => {
                query(&entries, &parameters, endpoint == "query")
            }
            _ => return ResponseTemplate::new(404),
        };
        match data {
            Some(data) if let size = data.to_string().len() && size > MAX_MESSAGE_BYTES => {
                ResponseTemplate::new(500).set_body_string(format!(
                    "rpc error: code = ResourceExhausted desc = grpc: received message larger than max ({size} vs. {MAX_MESSAGE_BYTES})"
                ))
            }
            Some(data) => {
                ResponseTemplate::new(200).set_body_json(json!({"status": "success", "data": data}))
            }
            None => ResponseTemplate::new(400)
                .set_body_string(format!("parse error or limit: {parameters:?}")),
        }
    })
}

fn query(entries: &[Entry], parameters: &Record, instant: bool) -> Option<Value> {
    let nanos = |name: &str| parameters.get(name)?.parse::<Timestamp>().ok()?.timestamp_nanos_opt();
    let mut cursor = Cursor(parameters.get("query")?);
    if !cursor.eat("sum") {
        let limit = parameters.get("limit").map_or(Some(100), |limit| limit.parse().ok())?;
        let (range, selected) = (nanos("start")?..nanos("end")?, select(entries, &mut cursor)?);
        (!instant && cursor.0.is_empty()).then_some(())?;
        let mut streams: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (entry, labels) in
            selected.rev().filter(|(entry, _)| range.contains(&entry.nanos)).take(limit)
        {
            streams.entry(labels).or_default().push(json!([entry.nanos.to_string(), entry.text]));
        }
        let streams: Vec<_> = streams
            .into_iter()
            .map(|(stream, values)| json!({"stream": stream, "values": values}))
            .collect();
        return Some(json!({"resultType": "streams", "result": streams}));
    }
    let mut by = Vec::new();
    while cursor.eat("by (") || cursor.eat(",") {
        by.push(cursor.word()?);
    }
    cursor.need(if by.is_empty() { "(count_over_time(" } else { ") (count_over_time(" })?;
    let selected: Vec<_> = select(entries, &mut cursor)?.collect();
    let mut duration = |before| {
        Some(
            cursor
                .need(before)
                .and_then(|()| cursor.word())?
                .strip_suffix("ms")?
                .parse::<i64>()
                .ok()?
                * 1_000_000,
        )
    };
    let (length, offset) = (duration("[")?, duration("] offset")?);
    (cursor.0 == "))").then_some(())?;
    let times: Vec<_> = match instant {
        true => vec![nanos("time")?],
        false => (nanos("start")?..=nanos("end")?)
            .step_by(parameters.get("step")?.parse::<usize>().ok()? * 1_000_000_000)
            .collect(),
    };
    let mut series: BTreeMap<Record, BTreeMap<i64, u64>> = BTreeMap::new();
    for time in times {
        let after = |time: i64| selected.partition_point(|(entry, _)| entry.nanos <= time - offset);
        for (_, labels) in &selected[after(time - length)..after(time)] {
            let metric =
                by.iter().filter_map(|name| Some((name.clone(), labels.get(name)?.clone())));
            *series.entry(metric.collect()).or_default().entry(time).or_default() += 1;
        }
    }
    let result = series.into_iter().map(|(metric, counts)| {
        let values: Vec<_> = counts
            .into_iter()
            .map(|(time, count)| json!([(time / 1_000_000) as f64 / 1e3, count.to_string()]))
            .collect();
        if instant {
            json!({"metric": metric, "value": values[0]})
        } else {
            json!({"metric": metric, "values": values})
        }
    });
    Some(
        json!({"resultType": if instant { "vector" } else { "matrix" }, "result": result.collect::<Vec<_>>()}),
    )
}

fn select<'a>(
    entries: &'a [Entry],
    cursor: &mut Cursor,
) -> Option<impl DoubleEndedIterator<Item = (&'a Entry, &'a Record)> + use<'a>> {
    let (mut tests, mut filters) = (Vec::new(), Vec::new());
    while cursor.eat(if tests.is_empty() { "{" } else { "," }) {
        Cursor(cursor.0).one_of(&STREAM_LABELS)?;
        tests.push(test(cursor, false)?);
    }
    cursor.need("}")?;
    // One matcher at least must reject the empty value.
    tests.iter().any(|test| !test(&Record::new())).then_some(())?;
    while let Some(sign) = cursor.one_of(&["|~", "!~"]) {
        filters.push((sign == "|~", Regex::new(&cursor.string()?).ok()?));
    }
    let parses = cursor.eat("| json | logfmt | drop __error__, __error_details__");
    let copies_line = cursor.eat(r#"| label_format sentinel_line="{{__line__}}""#);
    while cursor.eat("|") {
        if !(copies_line && cursor.eat("drop sentinel_line")) {
            tests.push(test(cursor, true)?);
        }
    }
    let passes = move |entry: &Entry, labels: &Record| {
        let mut labels = Cow::Borrowed(labels);
        if copies_line {
            labels.to_mut().insert("sentinel_line".to_owned(), entry.text.clone());
        }
        tests.iter().all(|test| test(&labels))
    };
    let labelled = entries
        .iter()
        .map(move |entry| (entry, if parses { &entry.parsed } else { &entry.labels }));
    Some(labelled.filter(move |(entry, labels)| {
        filters.iter().all(|(wanted, regex)| regex.is_match(&entry.text) == *wanted)
            && passes(entry, labels)
    }))
}

fn test(cursor: &mut Cursor, is_filter: bool) -> Option<Test> {
    if cursor.eat("(") {
        let (mut parts, mut is_or) = (vec![test(cursor, is_filter)?], false);
        while let Some(word) = cursor.one_of(&["and ", "or "]) {
            is_or = word == "or ";
            parts.push(test(cursor, is_filter)?);
        }
        return cursor.need(")").map(|()| combine(parts, is_or));
    }
    let label = cursor.word()?;
    let (wanted, mut pattern) = if let Some(sign) = cursor.one_of(&["=~", "!~"]) {
        (sign == "=~", cursor.string()?)
    } else if ["=\"", "!=\""].iter().any(|start| cursor.0.starts_with(start)) {
        (cursor.one_of(&["=", "!="])? == "=", regex::escape(&cursor.string()?))
    } else {
        return cursor.numeric(label);
    };
    // Loki simplifies a filter's unanchored alternation, and drops its empty alternative.
    if is_filter && !pattern.contains('^') {
        pattern = pattern.trim_end_matches('|').replace("|)", ")");
    }
    let regex = Regex::new(&format!("^(?:{pattern})$")).ok()?;
    Some(Box::new(move |labels| {
        regex.is_match(labels.get(&label).map_or("", String::as_str)) == wanted
    }))
}
