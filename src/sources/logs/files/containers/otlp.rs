//! OTLP/JSON logs, as the OpenTelemetry Collector's file exporter writes them.

use std::io;

use serde_json::{Value, value::RawValue};

use super::write_record;
use crate::domain::Level;

/// Writes the log records of one element of `resourceLogs`.
pub(super) fn write_resource(resource: &RawValue, output: &mut Vec<u8>) -> io::Result<()> {
    let resource: Value = serde_json::from_str(resource.get())?;
    let scopes = list_items(&resource["scopeLogs"]);
    for record in scopes.flat_map(|scope| list_items(&scope["logRecords"])) {
        let mut times = ["timeUnixNano", "observedTimeUnixNano"].iter().map(|key| &record[key]);
        let time = times.find(|time| !time.is_null() && *time != "0" && *time != 0);
        let body = convert_any_value(&record["body"]);
        let fields = [
            ("timestamp", time.cloned()),
            ("severity", get_level(record).map(|level| level.word().into())),
            ("body", Some(if body.is_object() { body.to_string().into() } else { body })),
            ("trace_id", record.get("traceId").filter(|id| *id != "").cloned()),
        ];
        let fields = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let attributes = [&resource["resource"], record].map(|owner| &owner["attributes"]);
        write_record(fields.chain(attributes.into_iter().flat_map(list_attributes)), output)?;
    }
    Ok(())
}

/// Severity numbers come in ranges of four, from TRACE at 1 to FATAL at 21.
fn get_level(record: &Value) -> Option<Level> {
    let number = &record["severityNumber"];
    let range_index =
        number.as_u64().and_then(|number| number.checked_sub(1)).map(|number| number / 4);
    let name = number.as_str().map(|name| {
        name.trim_prefix("SEVERITY_NUMBER_").trim_end_matches(|c: char| c.is_ascii_digit())
    });
    (range_index.and_then(|index| Level::KNOWN.get(index.saturating_sub(1) as usize).copied()))
        .or_else(|| Level::named(name?))
        .or_else(|| Level::named(record["severityText"].as_str()?))
}

fn list_items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn list_attributes(array: &Value) -> impl Iterator<Item = (&str, Value)> {
    list_items(array)
        .filter_map(|pair| Some((pair["key"].as_str()?, convert_any_value(&pair["value"]))))
}

/// Converts `{"stringValue":"a"}` to `"a"`, and likewise for the other types.
fn convert_any_value(value: &Value) -> Value {
    match value.as_object().and_then(|object| object.iter().next()) {
        Some((kind, list)) if kind == "kvlistValue" => list_attributes(&list["values"]).collect(),
        Some((kind, list)) if kind == "arrayValue" => {
            list_items(&list["values"]).map(convert_any_value).collect()
        }
        Some((_, scalar)) => scalar.clone(),
        None => Value::Null,
    }
}
