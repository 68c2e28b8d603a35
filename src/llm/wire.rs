//! async-openai over our own HTTP client, which replaces its retries, its reading of the
//! environment and its handling of errors.

use async_openai::{config::Config, error::OpenAIError, middleware::HttpRequestFactory};
use futures::{StreamExt, stream::BoxStream};
use http::{HeaderMap, header::CONTENT_TYPE};
use reqwest::{Body, Response};
use secrecy::SecretString;
use serde_json::Value;
use url::Url;

use super::{Dialect, trouble::Trouble};
use crate::{domain::clip, http::Client};

const MAX_STREAM_BYTES: usize = 16 << 20;
const MAX_EVENT_BYTES: usize = 1 << 20;

pub(super) type Events = BoxStream<'static, Result<Value, Trouble>>;

pub(super) struct Wire(async_openai::Client<Endpoint>);

struct Endpoint {
    base: Url,
    /// Empty: credentials are added as the request is sent.
    key: SecretString,
}

impl Config for Endpoint {
    fn headers(&self) -> HeaderMap {
        HeaderMap::new()
    }

    /// Keeps the query, which holds Azure's `api-version`. A base may be the whole endpoint.
    fn url(&self, path: &str) -> String {
        let mut url = self.base.clone();
        let prefix = self.base.path().trim_end_matches('/').trim_end_matches(path);
        url.set_path(&format!("{prefix}{path}"));
        url.into()
    }

    fn query(&self) -> Vec<(&str, &str)> {
        Vec::new()
    }

    fn api_base(&self) -> &str {
        self.base.as_str()
    }

    fn api_key(&self) -> &SecretString {
        &self.key
    }
}

impl Wire {
    pub fn new(client: Client) -> anyhow::Result<Self> {
        // It only builds requests, so it need not spend time on loading certificates.
        let builder = reqwest::Client::builder().tls_certs_only([]).no_proxy().build()?;
        let endpoint = Endpoint { base: client.url().clone(), key: SecretString::default() };
        let service = tower::service_fn(move |factory: HttpRequestFactory| {
            let client = client.clone();
            async move {
                let sent = send(&client, factory.build().await?).await;
                sent.map_err(|trouble| OpenAIError::Boxed(Box::new(trouble)))
            }
        });
        Ok(Self(async_openai::Client::build(builder, endpoint).with_http_service(service)))
    }

    pub async fn open(&self, dialect: Dialect, body: Value) -> Result<Events, Trouble> {
        let events = match dialect {
            Dialect::Chat => self.0.chat().create_stream_byot::<_, Value>(body).await,
            Dialect::Responses => self.0.responses().create_stream_byot(body).await,
        };
        let read = |event| async {
            match event {
                Err(OpenAIError::JSONDeserialize(_, data)) if data.trim().is_empty() => None,
                event => Some(event.map_err(trouble)),
            }
        };
        Ok(events.map_err(trouble)?.filter_map(read).boxed())
    }
}

/// Only a stream of events, bounded in size, gets through to the library.
async fn send(client: &Client, request: reqwest::Request) -> Result<Response, Trouble> {
    let response = client.execute(request).await?;
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    let is_whole = kind.is_some_and(|kind| kind.contains("/json") || kind.contains("/html"));
    let body = if response.status().is_success() && !is_whole {
        bounded(response)
    } else {
        let reply = client.read(response, MAX_EVENT_BYTES).await?;
        match serde_json::from_slice::<Value>(&reply.body) {
            _ if !reply.status.is_success() => return Err(Trouble::of_reply(&reply)),
            Ok(whole) => format!("data: {whole}\n\n").into(),
            Err(_) if reply.body.starts_with(b"data:") => reply.body.into(),
            Err(_) => {
                let reason = "it did not answer as a model does; check that `url` is the API's, \
                              which often ends in /v1";
                return Err(Trouble::lasting(reason));
            }
        }
    };
    Ok(http::Response::new(body).into())
}

fn bounded(response: Response) -> Body {
    let (mut total, mut line) = (0, 0);
    Body::wrap_stream(response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| crate::http::root_cause(&error))?;
        total += chunk.len();
        line = memchr::memrchr(b'\n', &chunk).map_or(line + chunk.len(), |end| chunk.len() - end);
        if total > MAX_STREAM_BYTES || line > MAX_EVENT_BYTES {
            return Err("it passed the limit on size".to_owned());
        }
        Ok(chunk)
    }))
}

fn trouble(error: OpenAIError) -> Trouble {
    match error {
        OpenAIError::Boxed(error) => error.downcast().map_or_else(Trouble::broken, |ours| *ours),
        OpenAIError::JSONDeserialize(..) => Trouble::broken("it sent an event that is not JSON"),
        OpenAIError::StreamError(_) => Trouble::broken("the stream broke off, or passed its limit"),
        error => Trouble::broken(clip(&error.to_string(), 300)),
    }
}
