//! Text exports in which a record spans lines, or depends on the file's first line.

use std::io::{self, Read};

use serde_json::Value;

use super::{Converter, MAX_RECORD_BYTES, Source, create_size_error, read_line, write_record};

/// `journalctl -o export`: `NAME=value` lines, and a blank line after each entry.
pub(super) fn convert_journal_export(mut source: Source) -> Converter {
    Box::new(move |output| {
        let (mut fields, mut byte_count) = (Vec::new(), 0);
        let has_more = loop {
            let Some(line) = read_line(&mut source)? else { break false };
            let (name, value) = match line.split_once('=') {
                _ if line.is_empty() => break true,
                Some((name, value)) => (name, value.to_owned()),
                None => (&*line, read_binary_field(&mut source)?),
            };
            byte_count += name.len() + value.len() + size_of::<(String, String)>();
            if byte_count as u64 > MAX_RECORD_BYTES {
                return Err(create_size_error());
            }
            fields.push((name.to_owned(), value));
        };
        if !fields.is_empty() {
            write_record(fields, output)?;
        }
        Ok(has_more)
    })
}

/// A value with a newline or a control character: its length, its bytes and a newline.
fn read_binary_field(source: &mut Source) -> io::Result<String> {
    let (mut length, mut value) = ([0; 8], Vec::new());
    source.read_exact(&mut length)?;
    let length = Some(u64::from_le_bytes(length)).filter(|length| *length < MAX_RECORD_BYTES);
    source.take(length.ok_or_else(create_size_error)? + 1).read_to_end(&mut value)?;
    value.pop_if(|byte| *byte == b'\n');
    Ok(String::from_utf8_lossy_owned(value))
}

/// Grafana's text download names the labels of every line once, in its first line.
pub(super) fn convert_grafana_text(mut source: Source) -> Converter {
    let mut labels = Value::Null;
    Box::new(move |output| {
        let Some(line) = read_line(&mut source)? else { return Ok(false) };
        if let Some(json) = line.strip_prefix("Common labels:") {
            labels = serde_json::from_str(json).unwrap_or_default();
        } else {
            write_record([("labels", labels.clone()), ("log", (line + "\n").into())], output)?;
        }
        Ok(true)
    })
}

pub(super) fn is_mysql_slow_log(head: &str) -> bool {
    head.lines().any(|line| line.starts_with("# User@Host: "))
}

/// Groups the lines of each entry, which the `mysql-slow` format then parses.
pub(super) fn convert_mysql_slow_log(mut source: Source) -> Converter {
    let mut entry = String::new();
    Box::new(move |output| {
        let line = read_line(&mut source)?;
        let follows_time =
            entry.starts_with("# Time: ") && entry.find('\n') == Some(entry.len() - 1);
        let ends_entry = line.as_ref().is_none_or(|line| {
            line.starts_with("# Time: ")
                || line.starts_with("# User@Host: ") && !follows_time
                || line.ends_with("started with:")
        });
        if ends_entry && !entry.trim_ascii().is_empty() {
            write_record([("log", std::mem::take(&mut entry))], output)?;
        }
        let Some(line) = line else { return Ok(false) };
        if !line.is_empty() {
            entry.extend([&line, "\n"]);
        }
        (entry.len() as u64 <= MAX_RECORD_BYTES).then_some(true).ok_or_else(create_size_error)
    })
}
