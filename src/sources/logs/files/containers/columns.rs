//! Tables whose header names their columns: CSV, TSV and the W3C extended log format.

use std::io::{self, Read};

use serde_json::Value;

use super::{
    Converter, MAX_RECORD_BYTES, Source, create_size_error, read_line, write_line, write_record,
};
use crate::sources::logs::parse::{Role, get_field_role};

const MAX_COLUMN_NAME_BYTES: usize = 128;
const MAX_COLUMNS: usize = 1024;

struct Column {
    name: String,
    role: Option<Role>,
    /// Its times are in UTC and do not say so.
    is_utc: bool,
}

pub(super) struct Header(Vec<Column>);

impl Header {
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let create_column = |name: &str| {
            let name = name[..name.floor_char_boundary(MAX_COLUMN_NAME_BYTES)].trim();
            let bare_name = name.trim_suffix(" [UTC]").trim_suffix(" (UTC)");
            let lowercase = bare_name.to_lowercase().replace("date and time", "datetime");
            let known = [&*lowercase, bare_name].into_iter().find_map(|name| {
                // `Line` and `line` are equivalent, but `MESSAGE` is not `message`.
                let name = if get_field_role(bare_name).is_some() { bare_name } else { name };
                Some((name, get_field_role(name)?.0))
            });
            Column {
                name: known.map_or(name, |(name, _)| name).to_owned(),
                role: known.map(|(_, role)| role),
                is_utc: bare_name != name,
            }
        };
        Self(names.into_iter().take(MAX_COLUMNS).map(create_column).collect())
    }

    pub fn write_row(&self, cells: &[impl AsRef<str>], output: &mut Vec<u8>) -> io::Result<()> {
        // A message's indentation marks it as part of a stack trace.
        let cells = || {
            self.0.iter().zip(cells).map(|(column, cell)| match column.role {
                Some(Role::Message) => (column, cell.as_ref()),
                _ => (column, cell.as_ref().trim()),
            })
        };
        let is_date = |(column, cell): &(&Column, &str)| {
            column.name == "date" && cell.len() <= "2006-01-02".len()
        };
        let date = cells().find(is_date).map(|(_, date)| date);
        let fields =
            cells().filter(|(_, cell)| !matches!(*cell, "" | "-")).map(|(column, cell)| {
                let value = match column.role {
                    Some(Role::Time) if cell.contains(':') => {
                        let date = date.map_or_default(|date| format!("{date} "));
                        let has_zone = cell.ends_with('Z') || cell.contains('+');
                        let zone = if column.is_utc && !has_zone { " UTC" } else { "" };
                        Value::from(format!("{date}{cell}{zone}"))
                    }
                    // Datadog quotes it twice.
                    Some(Role::Service) => cell.trim_matches('"').into(),
                    // Grafana's `labels`
                    None if cell.starts_with('{') => {
                        serde_json::from_str(cell).unwrap_or(cell.into())
                    }
                    _ => cell.into(),
                };
                (&column.name, value)
            });
        write_record(fields, output)
    }
}

/// A line that a spreadsheet or a person puts above the header: a comment, Excel's `sep=,` or a
/// title with empty cells after it.
fn is_preamble(line: &str) -> bool {
    let first_cell = line.trim_end_matches([',', ';', '\t', ' ']);
    first_cell.is_empty()
        || line.starts_with('#')
        || line.starts_with("sep=")
        || first_cell.len() < line.trim_ascii_end().len() && !first_cell.contains([',', ';', '\t'])
}

/// Returns the delimiter, if `head` starts with a header that has a time or message column.
pub(super) fn detect_delimiter(head: &str) -> Option<u8> {
    let line = head.split(['\r', '\n']).find(|line| !is_preamble(line))?;
    b",\t;".iter().copied().find(|delimiter| {
        let names = || line.split(char::from(*delimiter)).map(|name| name.trim().trim_matches('"'));
        let is_name = |name: &str| {
            name.len() <= MAX_COLUMN_NAME_BYTES
                && !name.starts_with(|c: char| c.is_ascii_digit() || c == '{' || c == '[')
                && !name.contains(['"', '='])
                && name.split(' ').count() <= 4
        };
        let has_role = |column: &Column| matches!(column.role, Some(Role::Time | Role::Message));
        names().count() > 1 && names().all(is_name) && Header::new(names()).0.iter().any(has_role)
    })
}

pub(super) fn convert_csv(source: Source, delimiter: u8) -> Converter {
    let mut reader = (csv::ReaderBuilder::new().delimiter(delimiter).flexible(true))
        .has_headers(false)
        .from_reader(source.take(MAX_RECORD_BYTES));
    let (mut header, mut record) = (None, csv::ByteRecord::new());
    Box::new(move |output| {
        reader.get_mut().set_limit(MAX_RECORD_BYTES);
        if !reader.read_byte_record(&mut record)? {
            return Ok(false);
        }
        if reader.get_ref().limit() == 0 {
            return Err(create_size_error());
        }
        let cells = Vec::from_iter(record.iter().map(String::from_utf8_lossy));
        match &header {
            _ if cells.iter().all(|cell| cell.trim().is_empty()) => {}
            None if is_preamble(&cells.join(",")) => {}
            None => header = Some((Header::new(cells.iter().map(AsRef::as_ref)), record.clone())),
            // Concatenated exports repeat the header.
            Some((_, names)) if *names == record => {}
            Some((header, _)) if header.0.len() >= cells.len() => {
                header.write_row(&cells, output)?
            }
            // The last column has an unquoted delimiter.
            Some((header, _)) => {
                let (leading, last) = cells.split_at(header.0.len() - 1);
                let last = last.join(&char::from(delimiter).to_string());
                header.write_row(&[leading, &[last.into()]].concat(), output)?;
            }
        }
        Ok(true)
    })
}

/// IIS and CloudFront. A `#Fields` directive can change the columns in the middle of a file.
pub(super) fn convert_w3c(mut source: Source) -> Converter {
    let mut header = Header(Vec::new());
    Box::new(move |output| {
        let Some(line) = read_line(&mut source)? else { return Ok(false) };
        if let Some(names) = line.strip_prefix("#Fields:") {
            header = Header::new(names.split_ascii_whitespace());
            header.0.iter_mut().for_each(|column| column.is_utc = true);
        } else if !line.starts_with('#') {
            let delimiter = if line.contains('\t') { '\t' } else { ' ' };
            let mut is_quoted = false;
            let cells = line.trim_ascii_end().split(|c: char| {
                is_quoted ^= c == '"' && delimiter == ' ';
                c == delimiter && !is_quoted
            });
            let cells = Vec::from_iter(cells.map(|cell| cell.trim_matches('"')));
            match cells.len() == header.0.len() {
                true => header.write_row(&cells, output)?,
                false => write_line(&line, output),
            }
        }
        Ok(true)
    })
}
