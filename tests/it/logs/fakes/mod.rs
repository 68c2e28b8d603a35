//! Stand-ins for Loki and Splunk, written from their documentation. They run the queries that they
//! are sent, and refuse any that they do not understand.

pub mod loki;
pub mod splunk;

use std::collections::BTreeMap;

use futures::executor::block_on;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

type Record = BTreeMap<String, String>;
type Test = Box<dyn Fn(&Record) -> bool>;

pub struct Fake(MockServer);

impl Fake {
    pub fn start(respond: impl Fn(&Request) -> ResponseTemplate + Send + Sync + 'static) -> Self {
        block_on(async {
            let server = MockServer::builder().start().await;
            Mock::given(any()).respond_with(respond).mount(&server).await;
            Self(server)
        })
    }

    pub fn url(&self) -> String {
        self.0.uri()
    }

    /// The `search` of each form received.
    pub fn bodies(&self) -> Vec<String> {
        let requests = block_on(self.0.received_requests()).unwrap();
        requests.iter().filter_map(|request| form(&request.body).remove("search")).collect()
    }
}

fn form(encoded: &[u8]) -> Record {
    url::form_urlencoded::parse(encoded).into_owned().collect()
}

struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn eat(&mut self, text: &str) -> bool {
        self.0.trim_start().strip_prefix(text).map(|rest| self.0 = rest).is_some()
    }

    fn need(&mut self, text: &str) -> Option<()> {
        self.eat(text).then_some(())
    }

    fn one_of(&mut self, texts: &[&'static str]) -> Option<&'static str> {
        texts.iter().copied().find(|text| self.eat(text))
    }

    fn word(&mut self) -> Option<String> {
        let text = self.0.trim_start();
        self.0 = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_.".contains(c));
        Some(text[..text.len() - self.0.len()].to_owned()).filter(|word| !word.is_empty())
    }

    fn string(&mut self) -> Option<String> {
        let text = Some(self.0.trim_start()).filter(|text| text.starts_with('"'))?;
        let mut strings = serde_json::Deserializer::from_str(text).into_iter();
        let string = strings.next()?.ok()?;
        self.0 = &text[strings.byte_offset()..];
        Some(string)
    }

    /// `>=500` and its like, after the name of a field.
    fn numeric(&mut self, field: String) -> Option<Test> {
        let sign = self.one_of(&["==", "!=", "<=", ">=", "<", ">"])?;
        let other: f64 = self.word()?.parse().ok()?;
        Some(Box::new(move |record| {
            let value = record.get(&field).and_then(|value| value.parse::<f64>().ok());
            value.is_some_and(|value| match sign {
                "!=" => value != other,
                _ => sign.contains(if value < other {
                    '<'
                } else if value > other {
                    '>'
                } else {
                    '='
                }),
            })
        }))
    }
}

fn combine(parts: Vec<Test>, is_or: bool) -> Test {
    Box::new(move |record| {
        if is_or {
            parts.iter().any(|part| part(record))
        } else {
            parts.iter().all(|part| part(record))
        }
    })
}
