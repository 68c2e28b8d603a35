//! One configured service. Its credentials go to its own origin and to no other.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use http::{HeaderMap, Method, StatusCode, header::CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use tokio::sync::{OnceCell, Semaphore};
use url::Url;

use super::{
    KeyStyle, Reply,
    credentials::{self, Credentials},
    sigv4::{self, Signer},
    transport::{self, Transport},
};
use crate::{config::Section, domain::Failure, mask::Masker};

const REQUESTS_IN_FLIGHT: usize = 4;
const DEFAULT_MAX_RESPONSE_MIB: u16 = 64;

/// What a kind of service assumes where the configuration is silent.
#[derive(Debug, Clone, Copy)]
pub struct Service<'a> {
    pub url: Option<&'a str>,
    /// The variable that holds its API key, when no credential is configured.
    pub key_env: Option<&'a str>,
    /// How `api_key_*` is sent.
    pub api_key: KeyStyle,
    /// How `token_*` is sent.
    pub token: KeyStyle,
    pub tenant_header: &'static str,
    /// Its name in an AWS signature: `aps`, `es`.
    pub aws_name: Option<&'static str>,
    /// Within its origin. False for a caller that holds them to less.
    pub follows_redirects: bool,
}

impl Default for Service<'_> {
    fn default() -> Self {
        Self {
            url: None,
            key_env: None,
            api_key: KeyStyle::BEARER,
            token: KeyStyle::BEARER,
            tenant_header: "x-scope-orgid",
            aws_name: None,
            follows_redirects: true,
        }
    }
}

#[derive(Deserialize)]
struct Settings {
    url: Option<String>,
    sigv4: Option<sigv4::Settings>,
    max_response_mib: Option<std::num::NonZeroU16>,
}

/// It sets no deadline on a whole call: the caller's breaker does.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    base: Url,
    credentials: Credentials,
    signer: Option<Signer>,
    transport: Transport,
    connection: OnceCell<reqwest::Client>,
    slots: Semaphore,
    max_body: usize,
    masker: Masker,
}

impl Client {
    /// The client, and the keys that are not about HTTP. Nothing is connected or run yet.
    pub fn new(section: &Section, service: Service, masker: &Masker) -> Result<(Self, Section)> {
        let keys = [&["url", "sigv4", "max_response_mib"], credentials::KEYS, transport::KEYS];
        let (own, rest) = section.split(&keys.concat());
        for key in ["token", "api_key", "password"] {
            if rest.get(key).is_some() {
                let place = rest.place(key);
                bail!(
                    "{place}: keep secrets out of this file; use `{key}_env`, `{key}_file` or `{key}_command`"
                );
            }
        }
        let settings: Settings = own.parse()?;
        let place = own.place("url");
        let url = settings.url.as_deref().or(service.url);
        let url = url.with_context(|| format!("{place}: missing field `url`"))?;
        let mut base = transport::web_url(url).with_context(|| format!("{place}: `url`"))?;
        let login = credentials::take_login(&mut base);
        let signer = settings.sigv4.map(|aws| Signer::new(aws, service.aws_name, masker));
        let max_mib = settings.max_response_mib.map_or(DEFAULT_MAX_RESPONSE_MIB, Into::into);
        let shared = Shared {
            credentials: Credentials::new(&own, &service, login, masker)?,
            signer: signer.transpose().with_context(|| own.place("sigv4").to_owned())?,
            transport: Transport::new(&own, &base, service.follows_redirects, masker)?,
            base,
            connection: OnceCell::new(),
            slots: Semaphore::new(REQUESTS_IN_FLIGHT),
            max_body: usize::from(max_mib) << 20,
            masker: masker.clone(),
        };
        Ok((Self(Arc::new(shared)), rest))
    }

    /// The configured URL, without any login.
    pub fn url(&self) -> &Url {
        &self.0.base
    }

    /// `path` is added to the configured one. Use [`Call::segment`] for a part from outside.
    pub fn get(&self, path: &str) -> Call {
        self.call(Method::GET, path)
    }

    pub fn post(&self, path: &str) -> Call {
        self.call(Method::POST, path)
    }

    pub fn call(&self, method: Method, path: &str) -> Call {
        let mut url = self.0.base.clone();
        if !path.is_empty() {
            let (prefix, path) = (url.path().trim_end_matches('/'), path.trim_start_matches('/'));
            url.set_path(&format!("{prefix}/{path}"));
        }
        self.call_url(method, url)
    }

    /// A whole URL, such as a next page. One on another origin fails when it is sent.
    pub fn call_url(&self, method: Method, url: Url) -> Call {
        Call {
            request: reqwest::Request::new(method, url),
            client: self.clone(),
            limit: self.0.max_body,
            is_probe: false,
        }
    }

    /// Sends a request with the credentials, for a caller that streams the answer and bounds it.
    /// Any status is `Ok`.
    pub async fn execute(
        &self,
        mut request: reqwest::Request,
    ) -> Result<reqwest::Response, Failure> {
        let Shared { base, credentials, signer, transport, connection, .. } = &*self.0;
        if request.url().origin() != base.origin() {
            let origin = request.url().origin().ascii_serialization();
            return Err(Failure::bad_query(format!("{origin} is not the configured host")));
        }
        let open = || transport.clone().open(HeaderMap::new());
        let connection = connection.get_or_try_init(open).await?;
        request.headers_mut().extend(credentials.headers().await?);
        if let Some(signer) = signer {
            signer.sign(&mut request).await?;
        }
        let response = connection.execute(request).await.map_err(|error| self.broken(&error))?;
        if matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            credentials.expire();
            signer.iter().for_each(Signer::expire);
        }
        Ok(response)
    }

    /// Reads a response of [`Self::execute`], up to `limit` bytes.
    pub async fn read(
        &self,
        mut response: reqwest::Response,
        limit: usize,
    ) -> Result<Reply, Failure> {
        let (mut body, mut cut_at) = (Vec::new(), None);
        while let Some(chunk) = response.chunk().await.map_err(|error| self.broken(&error))? {
            let room = limit - body.len();
            body.extend_from_slice(chunk.get(..room).unwrap_or(&chunk));
            if chunk.len() > room {
                cut_at = Some(limit);
                break;
            }
        }
        Ok(Reply {
            status: response.status(),
            headers: std::mem::take(response.headers_mut()),
            body: body.into(),
            cut_at,
            url: response.url().clone(),
            client: self.clone(),
        })
    }

    /// A connection that carries the current credentials, for a library that makes its own calls.
    pub async fn for_library(&self) -> Result<reqwest::Client, Failure> {
        self.0.credentials.expire();
        self.0.transport.clone().open(self.0.credentials.headers().await?).await
    }

    pub(super) fn masker(&self) -> &Masker {
        &self.0.masker
    }

    /// Why a 401 or 403 came, and what to check. `said` is the server's part.
    pub fn refusal(&self, said: &str) -> String {
        let signed = self.0.signer.as_ref().map(|_| "your AWS identity and `sigv4`".to_owned());
        match signed.or_else(|| self.0.credentials.describe()) {
            Some(origin) => format!("the credential was refused ({said}); check {origin}"),
            None => format!(
                "it wants a credential ({said}); set `token_env`, or `username` and `password_env`"
            ),
        }
    }

    fn broken(&self, error: &reqwest::Error) -> Failure {
        transport::failure(error, &self.0.base)
    }
}

/// One request. It is sent once and never retried.
#[must_use]
pub struct Call {
    client: Client,
    request: reqwest::Request,
    limit: usize,
    is_probe: bool,
}

impl Call {
    /// Adds one segment to the path, escaped.
    pub fn segment(mut self, segment: &str) -> Self {
        if let Ok(mut segments) = self.request.url_mut().path_segments_mut() {
            segments.pop_if_empty().push(segment);
        }
        self
    }

    pub fn query(mut self, pairs: &[(&str, impl AsRef<str>)]) -> Self {
        let url = self.request.url_mut();
        url.query_pairs_mut().extend_pairs(pairs);
        // AWS does not read `+` as a space, and signs what it reads.
        let query = url.query().filter(|query| !query.is_empty());
        url.set_query(query.map(|query| query.replace('+', "%20")).as_deref());
        self
    }

    pub fn form(self, pairs: &[(&str, impl AsRef<str>)]) -> Self {
        let body =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        self.body("application/x-www-form-urlencoded", body)
    }

    pub fn json(self, value: &impl Serialize) -> Self {
        self.body("application/json", serde_json::to_vec(value).unwrap_or_default())
    }

    pub fn body(mut self, content_type: &'static str, body: impl Into<Vec<u8>>) -> Self {
        *self.request.body_mut() = Some(body.into().into());
        self.header(CONTENT_TYPE.as_str(), content_type)
    }

    pub fn header(mut self, name: &'static str, value: &'static str) -> Self {
        if let (Ok(name), Ok(value)) = (name.parse::<http::HeaderName>(), value.parse()) {
            self.request.headers_mut().insert(name, value);
        }
        self
    }

    /// Lowers the limit on the size of the answer.
    pub fn limit(mut self, bytes: usize) -> Self {
        self.limit = self.limit.min(bytes);
        self
    }

    /// A health probe does not queue behind the requests in flight.
    pub fn probe(mut self) -> Self {
        self.is_probe = true;
        self
    }

    /// The answer, whatever its status.
    pub async fn reply(self) -> Result<Reply, Failure> {
        let Self { client, request, limit, is_probe } = self;
        let _slot = if is_probe { None } else { client.0.slots.acquire().await.ok() };
        client.read(client.execute(request).await?, limit).await
    }

    /// The answer, if its status is a success.
    pub async fn send(self) -> Result<Reply, Failure> {
        self.reply().await?.success()
    }

    /// The JSON of a successful answer, parsed off the async threads.
    pub async fn fetch<T: serde::de::DeserializeOwned + Send + 'static>(
        self,
    ) -> Result<T, Failure> {
        let reply = self.send().await?;
        tokio::task::spawn_blocking(move || reply.json()).await.map_err(Failure::unavailable)?
    }
}
