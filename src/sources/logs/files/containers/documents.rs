//! JSON that is not one record per line: arrays, pretty-printed objects and API responses.

use std::{
    collections::BTreeMap,
    io::{self, BufRead},
};

use serde_json::{Value, value::RawValue};

use super::{
    Converter, MAX_RECORD_BYTES, Source, columns::Header, create_size_error, otlp, read_line,
    write_line, write_record,
};
use crate::sources::logs::parse::{Role, get_field_role};

/// Keys under which APIs and exports list their records.
const ENVELOPE_KEYS: [&str; 15] = [
    "resourceLogs",
    "events",
    "logEvents",
    "records",
    "Records",
    "entries",
    "hits",
    "results",
    "result",
    "data",
    "logs",
    "value",
    "tables",
    "rows",
    "streams",
];
/// Fields of an envelope that say where all its records are from.
const INHERITED_KEYS: [&str; 2] = ["logGroup", "logStream"];
const MAX_NESTING: usize = 8;

type Object<'a> = BTreeMap<String, &'a RawValue>;

pub(super) fn is_document(head: &str) -> bool {
    let first_line = head.lines().next().unwrap_or_default().trim_ascii_end();
    let compact_start: String = head.chars().filter(|c| !c.is_whitespace()).take(4).collect();
    let lists_records = |key: &&str| {
        first_line
            .split(&format!("\"{key}\":"))
            .skip(1)
            .any(|rest| rest.trim_start().starts_with("[{") || rest.trim_start().starts_with("[["))
    };
    matches!(&*compact_start, "[]" | "[[{\"")
        || compact_start.starts_with("[{\"")
        || compact_start.starts_with("{\"")
            && (first_line == "{" || ENVELOPE_KEYS.iter().any(lists_records))
}

/// Text between the values is passed through, because a log can also just start with JSON.
pub(super) fn convert_documents(mut source: Source) -> Converter {
    let mut is_in_array = false;
    Box::new(move |output| {
        let mut text = Vec::new();
        let mut next = read_whitespace(&mut source, &mut text)?;
        if !is_in_array && next == Some(b'[') {
            source.consume(1);
            text.push(b'[');
            next = read_whitespace(&mut source, &mut text)?;
            is_in_array = matches!(next, Some(b'{' | b'[' | b']'));
        }
        match next {
            None => return Ok(false),
            Some(byte @ (b',' | b']')) if is_in_array => {
                source.consume(1);
                is_in_array = byte == b',';
            }
            Some(byte) if byte == b'{' || byte == b'[' && is_in_array => {
                let value = String::from_utf8_lossy_owned(read_value(&mut source)?);
                match serde_json::from_str(&value) {
                    Ok(value) => write_records(value, &[], 0, output)?,
                    Err(_) => write_line(&value, output),
                }
            }
            Some(_) => {
                output.append(&mut text);
                write_line(&read_line(&mut source)?.unwrap_or_default(), output);
            }
        }
        Ok(true)
    })
}

/// Returns the next other byte without consuming it. `indentation` keeps that of its line.
fn read_whitespace(source: &mut Source, indentation: &mut Vec<u8>) -> io::Result<Option<u8>> {
    loop {
        match source.fill_buf()?.first().copied() {
            Some(b'\n' | b'\r') => indentation.retain(|byte| *byte == b'['),
            Some(byte @ (b' ' | b'\t')) => {
                indentation.extend((indentation.len() < 256).then_some(byte))
            }
            next => return Ok(next),
        }
        source.consume(1);
    }
}

/// Reads until the brackets balance, or until a line ends inside a string.
fn read_value(source: &mut Source) -> io::Result<Vec<u8>> {
    let (mut value, mut depth, mut is_in_string, mut is_escaped) = (Vec::new(), 0, false, false);
    loop {
        let buffer = source.fill_buf()?;
        let end = buffer.iter().position(|byte| {
            match byte {
                b'\n' if is_in_string => return true,
                _ if is_escaped => is_escaped = false,
                b'\\' => is_escaped = is_in_string,
                b'"' => is_in_string = !is_in_string,
                b'{' | b'[' if !is_in_string => depth += 1,
                b'}' | b']' if !is_in_string => depth -= 1,
                _ => {}
            }
            depth == 0
        });
        let length = end.map_or(buffer.len(), |index| index + 1);
        value.extend_from_slice(&buffer[..length]);
        source.consume(length);
        if value.len() as u64 > MAX_RECORD_BYTES {
            return Err(create_size_error());
        }
        if end.is_some() || length == 0 {
            return Ok(value);
        }
    }
}

/// Writes each record in `value` as a line, with the `inherited` fields of its envelope.
fn write_records(
    value: &RawValue,
    inherited: &[String],
    depth: usize,
    output: &mut Vec<u8>,
) -> io::Result<()> {
    let json = value.get();
    if depth < MAX_NESTING && json.starts_with('[') {
        if let Ok(cells) = serde_json::from_str::<Vec<InsightsCell>>(json)
            && !cells.is_empty()
        {
            let header = Header::new(cells.iter().map(|cell| &*cell.field));
            return header.write_row(&Vec::from_iter(cells.iter().map(|cell| &cell.value)), output);
        }
        let items: Vec<&RawValue> = serde_json::from_str(json)?;
        return items
            .into_iter()
            .try_for_each(|item| write_records(item, inherited, depth + 1, output));
    }
    let object: Object = serde_json::from_str(json).unwrap_or_default();
    let has_role =
        |name: &String| matches!(get_field_role(name), Some((Role::Time | Role::Message, _)));
    if depth < MAX_NESTING && !object.keys().any(has_role) {
        if write_response(&object, output).transpose()?.is_some() {
            return Ok(());
        }
        let records = ENVELOPE_KEYS.iter().chain(&["_source"]).find_map(|key| {
            let records = object.get(*key)?;
            let is_wrapper = matches!(*key, "hits" | "data" | "_source");
            let is_nested = records.get().starts_with('{') && is_wrapper;
            (is_nested || records.get().starts_with('[')).then_some(records)
        });
        if let Some(records) = records {
            let format_field = |key: &&str| {
                let value = object.get(*key).filter(|value| value.get().len() < 1024)?;
                Some(format!("\"{key}\":{value},"))
            };
            let inherited = Vec::from_iter(INHERITED_KEYS.iter().filter_map(format_field));
            return write_records(records, &inherited, depth + 1, output);
        }
    }
    if output.len() as u64 > 4 * MAX_RECORD_BYTES {
        return Err(create_size_error());
    }
    let mut line: String = json.split(['\r', '\n']).map(str::trim_ascii).collect();
    if !object.is_empty() {
        line.insert_str(1, &inherited.concat());
    }
    write_line(&line, output);
    Ok(())
}

/// A cell of a row of CloudWatch Logs Insights' `get-query-results`.
#[derive(serde::Deserialize)]
struct InsightsCell {
    field: String,
    value: String,
}

/// Returns `None` unless `object` is OTLP, a Loki stream, or a table of Azure Monitor or Splunk.
fn write_response(object: &Object, output: &mut Vec<u8>) -> Option<io::Result<()>> {
    let parse = |key: &str| serde_json::from_str::<Value>(object.get(key)?.get()).ok();
    let parse_array = |key| serde_json::from_str::<Vec<&RawValue>>(object.get(key)?.get()).ok();
    let parse_row =
        |row: &RawValue| serde_json::from_str::<Vec<Value>>(row.get()).unwrap_or_default();
    if let Some(resources) = parse_array("resourceLogs") {
        return Some(
            resources.into_iter().try_for_each(|resource| otlp::write_resource(resource, output)),
        );
    }
    if let Some((labels, entries)) = parse("stream").zip(parse_array("values")) {
        return Some(entries.into_iter().try_for_each(|entry| {
            let entry = ["timestamp", "line"].into_iter().zip(parse_row(entry));
            write_record(entry.chain([("labels", labels.clone())]), output)
        }));
    }
    let rows = parse_array("rows")?;
    let columns = parse("columns").or_else(|| parse("fields"))?;
    let names =
        columns.as_array()?.iter().map(|column| column["name"].as_str().or(column.as_str()));
    let header = Header::new(names.map(Option::unwrap_or_default));
    let format_cell = |cell: Value| match cell {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    };
    Some(rows.into_iter().try_for_each(|row| {
        header.write_row(&Vec::from_iter(parse_row(row).into_iter().map(format_cell)), output)
    }))
}
