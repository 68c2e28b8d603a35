//! Splunk, through its export endpoint.

pub mod guard;

use std::{cmp::Reverse, sync::Arc};

use async_trait::async_trait;
use chrono::DateTime;
use serde::Deserialize;
use serde_json::Value;

use super::{
    off_thread,
    parse::level_values,
    remote::{Clause, Count, Gaps, Line, Remote, Selection, Server, Session},
    scope::fields_for,
};
use crate::{
    config::SourceConfig,
    domain::{Failure, Scope, Table, Timestamp, Window},
    http::{Client, Reply, Service},
    mask::Masker,
    query::spl::{Comparison, Filter, LEVEL, MESSAGE, RAW, SERVICE, TIME, Test, number},
    sources::Backend,
};

const MOST_ROWS: usize = 50_000;
/// Fields that our searches make. Splunk spells `_time` in the user's zone, so it is copied.
const EPOCH: &str = "sentinel_time";
const OWNER: &str = "sentinel_service";
/// `stats` drops a row that lacks a `by` field.
const MISSING: &str = "sentinel_missing";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    index: Option<String>,
    service_field: Option<String>,
    level_field: Option<String>,
}

struct Splunk {
    client: Client,
    index: Option<String>,
    service: String,
    level: String,
    masker: Masker,
}

pub(super) fn build(config: &SourceConfig, masker: &Masker) -> anyhow::Result<Arc<dyn Backend>> {
    let (client, rest) = Client::new(&config.settings, Service::default(), masker)?;
    let settings: Settings = rest.parse()?;
    let field = |key: &str, set: Option<String>, default: &str| {
        let name = set.unwrap_or_else(|| default.to_owned());
        anyhow::ensure!(is_field(&name), "{}: `{key}` must be a field's name", rest.place(key));
        Ok(name)
    };
    let server = Splunk {
        client,
        index: settings.index,
        service: field("service_field", settings.service_field, SERVICE)?,
        level: field("level_field", settings.level_field, LEVEL)?,
        masker: masker.clone(),
    };
    Ok(Arc::new(Remote { server, masker: masker.clone() }))
}

fn is_field(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte))
}

fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

#[async_trait]
impl Server for Splunk {
    async fn probe(&self) -> Result<String, Failure> {
        // It starts no search, so it takes none of the user's quota of them.
        let call = self
            .client
            .get("services/authentication/current-context")
            .query(&[("output_mode", "json")]);
        let context: Value = call.probe().fetch().await?;
        let user = context["entry"][0]["content"]["username"].as_str();
        user.map(|user| format!("signed in as {user}")).ok_or_else(|| {
            Failure::unavailable("this is not Splunk's API; `url` usually has port 8089")
        })
    }

    async fn open<'a>(
        &'a self,
        _: Window,
        gaps: &'a Gaps,
    ) -> Result<Box<dyn Session + 'a>, Failure> {
        Ok(Box::new(Searches { server: self, gaps }))
    }
}

struct Searches<'a> {
    server: &'a Splunk,
    gaps: &'a Gaps,
}

/// A row's fields in Splunk's order, with the values of a multivalue field joined.
struct Row(Vec<(String, String)>);

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: serde::Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        struct InOrder;
        impl<'de> serde::de::Visitor<'de> for InOrder {
            type Value = Row;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a row")
            }

            fn visit_map<A: serde::de::MapAccess<'de>>(
                self,
                mut entries: A,
            ) -> Result<Row, A::Error> {
                let mut fields = Vec::new();
                while let Some((name, value)) = entries.next_entry::<String, Value>()? {
                    let values =
                        value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
                    fields.push((
                        name,
                        values.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "),
                    ));
                }
                Ok(Row(fields))
            }
        }
        reader.deserialize_map(InOrder)
    }
}

impl Row {
    fn take(&mut self, name: &str) -> Option<String> {
        let place = self.0.iter().position(|(found, _)| found == name)?;
        Some(self.0.remove(place).1).filter(|value| value != MISSING)
    }

    fn take_time(&mut self) -> Option<Timestamp> {
        DateTime::from_timestamp_micros((number(&self.take(EPOCH)?)? * 1e6).round() as i64)
    }
}

/// The final rows of an export, and the reasons why there may be others.
fn read_export(reply: &Reply) -> Result<(Vec<Row>, Vec<String>), Failure> {
    #[derive(Deserialize)]
    struct Part {
        preview: Option<bool>,
        #[serde(default)]
        lastrow: bool,
        result: Option<Row>,
        #[serde(default)]
        messages: Vec<Message>,
    }
    #[derive(Deserialize)]
    struct Message {
        r#type: String,
        text: String,
    }
    let (mut rows, mut gaps, mut ended) = (Vec::new(), Vec::from_iter(reply.gap()), false);
    for part in serde_json::Deserializer::from_slice(&reply.body).into_iter::<Part>() {
        let part = match part {
            Ok(part) if part.preview.is_some() || !part.messages.is_empty() => part,
            Ok(_) => return Err(reply.foreign(&"it is no search result")),
            Err(error) if error.is_eof() && !rows.is_empty() => break,
            Err(error) => return Err(reply.foreign(&error)),
        };
        for Message { r#type, text } in part.messages {
            match r#type.as_str() {
                "FATAL" | "ERROR" => {
                    return Err(Failure::bad_query(format!("Splunk says: {text}")));
                }
                "WARN" => gaps.push(format!("Splunk warns: {text}")),
                _ => {}
            }
        }
        if part.preview == Some(false) {
            ended |= part.lastrow;
            rows.extend(part.result);
        }
    }
    if reply.body.trim_ascii().is_empty() {
        return Err(reply.foreign(&"it is empty"));
    }
    if !ended && gaps.is_empty() {
        gaps.push("Splunk's answer ended before its last row".to_owned());
    }
    Ok((rows, gaps))
}

impl Searches<'_> {
    async fn export(&self, search: String, window: Window) -> Result<Vec<Row>, Failure> {
        let epoch =
            |micros: i64| format!("{}.{:06}", micros.max(0) / 1_000_000, micros.max(0) % 1_000_000);
        let form = [
            ("search", search),
            ("output_mode", "json".to_owned()),
            ("earliest_time", epoch(window.start.timestamp_micros())),
            ("latest_time", epoch(window.end.timestamp_micros() + 1)),
        ];
        let reply = self.server.client.post("services/search/v2/jobs/export").form(&form).reply();
        let reply = reply.await?;
        if reply.status == http::StatusCode::NOT_FOUND {
            return Err(Failure::unavailable(format!(
                "{}; the v2 search API needs Splunk 9.0.2 or later",
                reply.failure()
            )));
        }
        let reply = reply.success()?;
        let (rows, gaps) = off_thread(move || read_export(&reply)).await??;
        gaps.into_iter().for_each(|gap| self.gaps.add(gap));
        Ok(rows)
    }

    /// Every row, or a refusal: counts must not come from a part of them.
    async fn export_all(&self, search: String, window: Window) -> Result<Vec<Row>, Failure> {
        let rows = self.export(format!("{search} | head {}", MOST_ROWS + 1), window).await?;
        match rows.len() > MOST_ROWS {
            true => Err(Failure::bad_query(format!(
                "the result has over {MOST_ROWS} rows; narrow the search or end it with `head`"
            ))),
            false => Ok(rows),
        }
    }

    fn search(
        &self,
        parts: impl IntoIterator<Item = Clause<String>>,
        scope: &Scope,
    ) -> Option<String> {
        let index =
            self.server.index.iter().map(|index| Clause::Leaf(format!("index={}", quote(index))));
        let scope = scope.0.iter().flat_map(|(label, value)| {
            let fields = fields_for(label).filter(|field| is_field(field));
            fields.map(move |field| {
                Clause::any(vec![equal(field, value), equal(field, "*").negated()])
            })
        });
        let all = Clause::all(index.chain(parts).chain(scope).collect());
        (!all.is_false()).then(|| format!("search {}", spell(&all)))
    }

    fn select(&self, selection: &Selection) -> Option<String> {
        let named = |key: &str| {
            let values: Vec<_> = selection
                .indexes
                .iter()
                .filter(|(name, _)| name == key)
                .map(|(_, value)| equal(key, value))
                .collect();
            if values.is_empty() { Clause::TRUE } else { Clause::any(values) }
        };
        let filter =
            Clause::of(&selection.filter, selection.bound, &|leaf, wide| self.leaf(leaf, wide));
        self.search([named("index"), named("sourcetype"), filter], &selection.scope)
    }

    fn leaf(&self, leaf: &Filter, wide: bool) -> Clause<String> {
        let test = |field: &str, test: &Test| match test {
            Test::Exists => Some(equal(field, "*")),
            Test::Is(value) => Some(equal(field, &value.text)),
            Test::Compares(comparison, value) => {
                let sign = match comparison {
                    Comparison::Equal => "=",
                    Comparison::NotEqual => "!=",
                    Comparison::Less => "<",
                    Comparison::AtMost => "<=",
                    Comparison::Greater => ">",
                    Comparison::AtLeast => ">=",
                };
                number(value).map(|_| Clause::Leaf(format!("{field}{sign}{value}")))
            }
            _ => None,
        };
        let or_absent = |field: &str, tested| {
            Clause::any(vec![
                tested,
                Clause::all(vec![Clause::unknown(wide), equal(field, "*").negated()]),
            ])
        };
        let (service, level) = (&self.server.service, &self.server.level);
        let translated = match leaf {
            Filter::Term(term) => Some(Clause::Leaf(quote(&term.text))),
            Filter::Level(levels) => {
                let values = level_values(levels);
                Some(or_absent(
                    level,
                    Clause::any(values.map(|value| equal(level, &value)).collect()),
                ))
            }
            Filter::Field(name, tested) if name == SERVICE => {
                test(service, tested).zip(test("sourcetype", tested)).map(|(named, typed)| {
                    Clause::any(vec![
                        named,
                        Clause::all(vec![equal(service, "*").negated(), typed]),
                    ])
                })
            }
            Filter::Field(name, tested) if is_field(name) && name != MESSAGE => {
                test(name, tested).map(|tested| or_absent(name, tested))
            }
            _ => None,
        };
        translated.unwrap_or(Clause::unknown(wide))
    }

    fn name_service(&self) -> String {
        format!("eval {OWNER}=coalesce('{}', sourcetype)", self.server.service)
    }
}

fn equal(field: &str, value: &str) -> Clause<String> {
    Clause::Leaf(format!("{field}={}", quote(value)))
}

fn spell(clause: &Clause<String>) -> String {
    let joined =
        |parts: &[_], with| format!("({})", parts.iter().map(spell).collect::<Vec<_>>().join(with));
    match clause {
        _ if clause.is_true() => "*".to_owned(),
        Clause::Leaf(leaf) => leaf.clone(),
        Clause::All(parts) => joined(parts, " "),
        Clause::Any(parts) => joined(parts, " OR "),
        Clause::Not(inner) => format!("(NOT {})", spell(inner)),
    }
}

#[async_trait]
impl Session for Searches<'_> {
    fn spell(&self, selection: &Selection) -> String {
        self.select(selection).unwrap_or_default()
    }

    async fn page(&self, selection: &Selection, limit: usize) -> Result<Vec<Line>, Failure> {
        let Some(search) = self.select(selection) else { return Ok(Vec::new()) };
        let level = &self.server.level;
        let wanted = selection.fields.iter().filter(|field| {
            is_field(field) && ![SERVICE, LEVEL, MESSAGE].contains(&field.as_str())
        });
        let fields: Vec<_> = [RAW, EPOCH, OWNER, level, "host", "source"]
            .into_iter()
            .chain(wanted.map(String::as_str))
            .collect();
        let search = format!(
            "{search} | head {limit} | eval {EPOCH}={TIME} | {} | table {}",
            self.name_service(),
            fields.join(" ")
        );
        let line = |mut row: Row| {
            let (at, text, service, level) =
                (row.take_time()?, row.take(RAW)?, row.take(OWNER), row.take(level));
            Some(Line { at, text, service, level, labels: row.0, message: None })
        };
        let lines = self
            .export(search, selection.window)
            .await?
            .into_iter()
            .map(line)
            .collect::<Option<Vec<_>>>();
        let mut lines = lines.ok_or_else(|| {
            Failure::unavailable("Splunk's answer holds an event with no time or text")
        })?;
        lines.sort_by_key(|line| Reverse(line.at));
        Ok(lines)
    }

    async fn count(
        &self,
        selection: &Selection,
        by: &[String],
        step: Option<i64>,
    ) -> Result<Option<Vec<Count>>, Failure> {
        let Some(mut search) = self.select(selection) else { return Ok(Some(Vec::new())) };
        let fields = by.iter().map(|field| match field.as_str() {
            SERVICE => Some(OWNER),
            LEVEL => Some(&*self.server.level),
            field => is_field(field).then_some(field),
        });
        let Some(fields) = fields.collect::<Option<Vec<_>>>() else { return Ok(None) };
        if !fields.is_empty() {
            search += &format!(
                " | {} | fillnull value={MISSING} {}",
                self.name_service(),
                fields.join(" ")
            );
        }
        search.extend(step.map(|step| format!(" | eval {EPOCH}=floor({TIME}/{step})*{step}")));
        let keys: Vec<_> = fields.iter().copied().chain(step.map(|_| EPOCH)).collect();
        search += &format!(
            " | stats count{}{}",
            if keys.is_empty() { "" } else { " by " },
            keys.join(" ")
        );
        let count = |mut row: Row| {
            let values = fields.iter().map(|field| row.take(field)).collect();
            Some(Count { values, at: row.take_time(), count: row.take("count")?.parse().ok()? })
        };
        let counts = self
            .export_all(search, selection.window)
            .await?
            .into_iter()
            .map(count)
            .collect::<Option<_>>();
        counts
            .map(Some)
            .ok_or_else(|| Failure::unavailable("Splunk's answer holds a count that is not one"))
    }

    async fn pass_on(
        &self,
        spl: &str,
        scope: &Scope,
        window: Window,
    ) -> Option<Result<Table, Failure>> {
        let run = async {
            let (terms, commands) = guard::check(spl, &self.server.masker)?;
            let terms = (!terms.is_empty()).then(|| Clause::Leaf(format!("({terms})")));
            let search = format!("{} {commands}", self.search(terms, scope).unwrap_or_default());
            Ok(table(self.export_all(search, window).await?))
        };
        Some(run.await)
    }
}

fn table(rows: Vec<Row>) -> Table {
    const MOST_COLUMNS: usize = 100;
    let mut columns: Vec<String> = Vec::new();
    for (name, _) in rows.iter().flat_map(|row| &row.0) {
        let is_shown = !name.starts_with('_') || [TIME, RAW].contains(&name.as_str());
        if is_shown && columns.len() < MOST_COLUMNS && !columns.contains(name) {
            columns.push(name.clone());
        }
    }
    let cells =
        |mut row: Row| columns.iter().map(|column| row.take(column).unwrap_or_default()).collect();
    Table { total_rows: rows.len(), rows: rows.into_iter().map(cells).collect(), columns }
}
