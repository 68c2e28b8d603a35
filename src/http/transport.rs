//! The connection under a client: TLS, proxies and redirects.

use std::{
    error::Error,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::{Certificate, ClientBuilder, Identity, Proxy, redirect::Policy};
use serde::Deserialize;
use url::{Host, Url};

use crate::{
    config::{Section, read_text},
    domain::{Failure, FailureKind},
    mask::Masker,
};

pub(super) const KEYS: &[&str] =
    &["ca_file", "cert_file", "key_file", "insecure_skip_verify", "proxy"];

const MAX_PEM_BYTES: u64 = 4 << 20;
const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;

#[derive(Deserialize, Default)]
#[serde(default)]
struct Settings {
    ca_file: Option<PathBuf>,
    cert_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
    insecure_skip_verify: bool,
    proxy: Option<String>,
}

#[derive(Clone, Default)]
enum Route {
    /// As `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY` say.
    #[default]
    Environment,
    Direct,
    Through(Box<Proxy>),
}

#[derive(Clone, Default)]
pub(super) struct Transport {
    roots: Vec<Certificate>,
    identity: Option<Identity>,
    unverified: bool,
    stops_at_redirects: bool,
    route: Route,
    /// No TLS is spoken, so the system's roots, which are slow to load, are not needed.
    plain: bool,
}

impl Transport {
    pub fn new(
        section: &Section,
        url: &Url,
        follows_redirects: bool,
        masker: &Masker,
    ) -> Result<Self> {
        let settings: Settings = section.parse()?;
        let pem = |key: &str, file: &Path| {
            read_text(&section.resolve(file), MAX_PEM_BYTES)
                .with_context(|| format!("{}: `{key}`", section.place(key)))
        };
        let mut roots = Vec::new();
        if let Some(file) = &settings.ca_file {
            roots =
                Certificate::from_pem_bundle(pem("ca_file", file)?.as_bytes()).unwrap_or_default();
            let place = section.place("ca_file");
            ensure!(!roots.is_empty(), "{place}: `ca_file` holds no PEM certificate");
        }
        let mut pair = String::new();
        for (key, file) in [("cert_file", &settings.cert_file), ("key_file", &settings.key_file)] {
            if let Some(file) = file {
                pair += &(pem(key, file)? + "\n");
            }
        }
        let identity = (!pair.is_empty()).then(|| Identity::from_pem(pair.as_bytes()));
        let identity = identity.transpose().map_err(|_| {
            anyhow!(
                "{}: `cert_file` and `key_file` must hold a PEM certificate and its unencrypted key",
                section.place("cert_file")
            )
        })?;
        let proxy = settings.proxy.as_deref();
        let route = match proxy {
            Some("none") => Route::Direct,
            // A port-forward is not reached through the company's proxy.
            None if is_loopback(url) => Route::Direct,
            None => Route::Environment,
            Some(proxy) => {
                let place = section.place("proxy");
                let socks = Url::parse(proxy).ok().filter(|url| url.scheme().starts_with("socks"));
                let url = socks.map_or_else(|| web_url(proxy), Ok);
                let url = url.with_context(|| format!("{place}: `proxy`"))?;
                masker.learn(url.password().unwrap_or_default());
                Route::Through(Proxy::all(url)?.into())
            }
        };
        let inherited = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"].map(std::env::var);
        let mut proxies = inherited.iter().flatten().map(String::as_str).chain(proxy);
        let plain = url.scheme() == "http" && !proxies.any(|proxy| proxy.starts_with("https:"));
        Ok(Self {
            roots,
            identity,
            unverified: settings.insecure_skip_verify,
            stops_at_redirects: !follows_redirects,
            route,
            plain,
        })
    }

    /// It may read the system's roots from disk.
    pub async fn open(self, headers: http::HeaderMap) -> Result<reqwest::Client, Failure> {
        let built =
            tokio::task::spawn_blocking(move || self.builder().default_headers(headers).build());
        built.await.map_err(Failure::unavailable)?.map_err(|error| {
            Failure::unavailable(format!("cannot set up TLS: {}", root_cause(&error)))
        })
    }

    fn builder(self) -> ClientBuilder {
        let redirects =
            if self.stops_at_redirects { Policy::none() } else { Policy::custom(within_origin) };
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("sentinel/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_DEADLINE)
            .retry(reqwest::retry::never())
            .redirect(redirects)
            .referer(false)
            .tls_danger_accept_invalid_certs(self.unverified);
        builder = if self.plain {
            builder.tls_certs_only([])
        } else {
            builder.tls_certs_merge(self.roots)
        };
        if let Some(identity) = self.identity {
            builder = builder.identity(identity);
        }
        match self.route {
            Route::Environment => builder,
            Route::Direct => builder.no_proxy(),
            Route::Through(proxy) => builder.proxy(*proxy),
        }
    }
}

/// A redirect to another origin is not followed: it would carry our headers and the query.
fn within_origin(attempt: reqwest::redirect::Attempt) -> reqwest::redirect::Action {
    let first = attempt.previous().first().map(Url::origin);
    if first == Some(attempt.url().origin()) && attempt.previous().len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

/// The error does not repeat the text, which may hold a password.
pub fn web_url(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.context("write a URL that starts with http:// or https://, such as http://127.0.0.1:9090")
}

/// `localhost:9090` as a URL. Without a port nothing tells the scheme, and with a login a guess
/// could expose it, so those stay as they are.
pub fn with_scheme(text: &str) -> String {
    let (text, address) = (text.trim(), text.trim().split('/').next().unwrap_or_default());
    match address.rsplit_once(':').map(|(_, port)| port.parse::<u16>()) {
        _ if address.contains('@') => text.to_owned(),
        Some(Ok(443 | 8443)) => format!("https://{text}"),
        Some(Ok(_)) => format!("http://{text}"),
        _ => text.to_owned(),
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// What went wrong below HTTP, and the fix where there is one.
pub(super) fn failure(error: &reqwest::Error, url: &Url) -> Failure {
    let (origin, cause) = (url.origin().ascii_serialization(), root_cause(error));
    let says = |words: &[&str]| words.iter().any(|word| cause.contains(word));
    if error.is_timeout() {
        return Failure::new(FailureKind::Timeout, format!("{origin} did not accept a connection"));
    }
    if says(&["CertificateRequired", "BadCertificate", "UnknownCA", "AccessDenied"]) {
        let reason = format!(
            "{origin} refused the client certificate ({cause}); check `cert_file` and `key_file`"
        );
        return Failure::new(FailureKind::Refused, reason);
    }
    let fix = if says(&["UnknownIssuer", "BadSignature"]) {
        "; set `ca_file` to the certificate of its CA"
    } else if says(&["not valid for name"]) {
        "; use that name in `url`"
    } else if says(&["CaUsedAsEndEntity"]) {
        "; have its certificate issued by a CA, or set `insecure_skip_verify`"
    } else if says(&["InvalidContentType"]) {
        "; it does not speak TLS, so try http://"
    } else if url.scheme() == "https" && error.is_request() && !error.is_connect() {
        // TLS 1.3 refuses a client after the handshake, and its alert is often lost.
        "; if it wants a client certificate, check `cert_file` and `key_file`"
    } else {
        ""
    };
    let what = if error.is_connect() { "cannot connect to" } else { "lost the connection to" };
    let cause = cause.split(" (os error").next().unwrap_or_default();
    Failure::unavailable(format!("{what} {origin}: {cause}{fix}"))
}
