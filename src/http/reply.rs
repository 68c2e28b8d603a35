//! An answer, read up to the limit on its size.

use bytes::Bytes;
use http::{HeaderMap, StatusCode, header::LOCATION};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::Client;
use crate::domain::{Failure, FailureKind, clip};

const MAX_MESSAGE_CHARS: usize = 300;
const MAX_ERROR_BYTES: usize = 64 << 10;
/// Where the services put the text of an error.
const MESSAGE_POINTERS: [&str; 7] = [
    "/error/root_cause/0/reason",
    "/error/reason",
    "/error/message",
    "/error",
    "/message",
    "/messages/0/text",
    "/errors/0/msg",
];

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The limit, in bytes, at which reading stopped.
    pub(super) cut_at: Option<usize>,
    pub(super) url: Url,
    pub(super) client: Client,
}

impl Reply {
    /// Why the body is incomplete, if it is: a gap for whoever can use a part of it.
    pub fn gap(&self) -> Option<String> {
        self.cut_at.map(|limit| {
            let size = if limit < 1 << 20 {
                format!("{limit} bytes")
            } else {
                format!("{} MiB", limit >> 20)
            };
            format!("the answer passed the limit of {size}, and the rest was not read")
        })
    }

    /// Itself, if the status is a success.
    pub fn success(self) -> Result<Self, Failure> {
        if self.status.is_success() { Ok(self) } else { Err(self.failure()) }
    }

    /// The whole body as JSON. One that was cut is a query too costly, and no outage.
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Failure> {
        if let Some(gap) = self.gap() {
            return Err(Failure::bad_query(format!("{gap}; ask for less")));
        }
        serde_json::from_slice(&self.body).map_err(|error| self.foreign(&error))
    }

    /// The failure of a body that is not what this service sends.
    pub fn foreign(&self, error: &dyn std::fmt::Display) -> Failure {
        let found = if self.is_html() { "a web page".to_owned() } else { self.short(error) };
        Failure::unavailable(format!(
            "{} did not answer as this kind of service does ({found}); check `url` and `kind`",
            self.place()
        ))
    }

    /// What the status means, with the server's own words.
    pub fn failure(&self) -> Failure {
        let (status, place) = (self.status, self.place());
        let said = Some(self.message()).filter(|text| !text.is_empty());
        let said = said.map_or_else(|| status.to_string(), |text| format!("{status}: {text}"));
        match status.as_u16() {
            300..400 => Failure::unavailable(format!(
                "{place} redirects to {}, which is not followed; set `url` to the final address, \
                 or give the credential that its login page wants",
                self.redirect().unwrap_or_else(|| "another address".to_owned())
            )),
            401 | 403 => Failure::new(FailureKind::Refused, self.client.refusal(&said)),
            407 => Failure::new(
                FailureKind::Refused,
                format!("the proxy refused the credential ({said}); check `proxy`"),
            ),
            404 | 405 | 410 => Failure::unavailable(format!(
                "{place} answered {said}; check `url` and its path prefix"
            )),
            408 | 504 => Failure::new(FailureKind::Timeout, said),
            400..429 | 431 => Failure::bad_query(said),
            _ => Failure::unavailable(said),
        }
    }

    /// The server's explanation of an error: masked, on one line and short.
    pub fn message(&self) -> String {
        if self.is_html() {
            return String::new();
        }
        let start = self.body.get(..MAX_ERROR_BYTES).unwrap_or(&self.body);
        let json: Value = serde_json::from_slice(start).unwrap_or_default();
        let stated = MESSAGE_POINTERS.iter().find_map(|pointer| json.pointer(pointer)?.as_str());
        self.short(&stated.or(json.as_str()).map_or(String::from_utf8_lossy(start), Into::into))
    }

    /// Masked before it is cut, since half a secret would no longer be recognised.
    fn short(&self, text: &dyn std::fmt::Display) -> String {
        let masked = self.client.masker().mask(&text.to_string());
        clip(&masked.split_whitespace().collect::<Vec<_>>().join(" "), MAX_MESSAGE_CHARS).into()
    }

    fn is_html(&self) -> bool {
        self.body.trim_ascii_start().starts_with(b"<")
    }

    fn place(&self) -> String {
        without_query(&self.url)
    }

    fn redirect(&self) -> Option<String> {
        let target = self.url.join(self.headers.get(LOCATION)?.to_str().ok()?).ok()?;
        Some(without_query(&target))
    }
}

fn without_query(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}
