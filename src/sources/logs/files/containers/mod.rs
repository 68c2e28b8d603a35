//! Converts an export whose records are not self-contained lines into JSON lines, as a stream.

mod columns;
mod documents;
mod entries;
mod otlp;

use std::io::{self, BufRead, BufReader, Cursor, Read};

use serde_json::Value;

/// How much of a file decides what container it is.
const HEAD_BYTES: u64 = 8 << 10;
/// The limit of one CSV record, journal entry or JSON value. A top-level array has no limit.
const MAX_RECORD_BYTES: u64 = 64 << 20;

type Source = Box<dyn BufRead + Send>;

/// Appends the lines of the next record to its argument, or returns false at the end.
type Converter = Box<dyn FnMut(&mut Vec<u8>) -> io::Result<bool> + Send>;

/// Returns the lines of `reader`, converted if it is a container.
pub(super) fn unwrap_container(mut reader: Box<dyn Read + Send>) -> Box<dyn Read + Send> {
    let mut head = Vec::new();
    if let Err(error) = reader.by_ref().take(HEAD_BYTES).read_to_end(&mut head) {
        // The lines before the error are still returned.
        let mut error = Some(error);
        reader = Box::new(Lines::new(Box::new(move |_| error.take().map_or(Ok(false), Err))));
    }
    let text = String::from_utf8_lossy(&head).into_owned();
    let text = text.trim_start_matches(['\r', '\n', ' ', '\t']);
    let reader = Cursor::new(head).chain(reader);
    let create: Box<dyn FnOnce(Source) -> Converter> = if documents::is_document(text) {
        Box::new(documents::convert_documents)
    } else if text.starts_with('#') && text.lines().any(|line| line.starts_with("#Fields:")) {
        Box::new(columns::convert_w3c)
    } else if text.starts_with("__CURSOR=") {
        Box::new(entries::convert_journal_export)
    } else if text.starts_with("Common labels:") {
        Box::new(entries::convert_grafana_text)
    } else if entries::is_mysql_slow_log(text) {
        Box::new(entries::convert_mysql_slow_log)
    } else if let Some(delimiter) = columns::detect_delimiter(text) {
        Box::new(move |source| columns::convert_csv(source, delimiter))
    } else {
        return Box::new(reader);
    };
    Box::new(Lines::new(create(Box::new(BufReader::with_capacity(64 << 10, reader)))))
}

struct Lines {
    converter: Converter,
    buffer: Cursor<Vec<u8>>,
}

impl Lines {
    fn new(converter: Converter) -> Self {
        Self { converter, buffer: Cursor::default() }
    }
}

impl Read for Lines {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while self.buffer.fill_buf()?.is_empty() {
            self.buffer.set_position(0);
            self.buffer.get_mut().clear();
            if !(self.converter)(self.buffer.get_mut())? && self.buffer.get_ref().is_empty() {
                return Ok(0);
            }
        }
        self.buffer.read(output)
    }
}

fn create_size_error() -> io::Error {
    io::Error::other(format!("a record exceeds the limit of {} MiB", MAX_RECORD_BYTES >> 20))
}

/// Returns the next line without its ending, or `None` at the end of `source`.
fn read_line(source: &mut Source) -> io::Result<Option<String>> {
    let mut line = Vec::new();
    match source.take(MAX_RECORD_BYTES).read_until(b'\n', &mut line)? as u64 {
        0 => Ok(None),
        MAX_RECORD_BYTES => Err(create_size_error()),
        _ => Ok(Some(super::events::line_text(&line).into_owned())),
    }
}

fn write_line(line: &str, output: &mut Vec<u8>) {
    output.extend_from_slice(line.as_bytes());
    output.push(b'\n');
}

/// Writes one JSON object on one line, with its fields in order.
fn write_record<N: AsRef<str>, V: Into<Value>>(
    fields: impl IntoIterator<Item = (N, V)>,
    output: &mut Vec<u8>,
) -> io::Result<()> {
    // Labels are repeated on each line, so a document can expand to many times its size.
    if output.len() as u64 > 4 * MAX_RECORD_BYTES {
        return Err(create_size_error());
    }
    output.push(b'{');
    for (index, (name, value)) in fields.into_iter().enumerate() {
        output.extend((index > 0).then_some(b','));
        serde_json::to_writer(&mut *output, name.as_ref())?;
        output.push(b':');
        serde_json::to_writer(&mut *output, &value.into())?;
    }
    output.extend_from_slice(b"}\n");
    Ok(())
}
