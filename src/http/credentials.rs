//! What each request says about who is asking: a key, a password, a tenant, other headers.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue, header::AUTHORIZATION};
use secrecy::ExposeSecret;
use serde::Deserialize;
use url::Url;

use super::{
    Service,
    secret::{Origin, Secret},
};
use crate::{
    config::Section,
    domain::{Failure, FailureKind},
    mask::Masker,
};

pub(super) const KEYS: &[&str] = &[
    "api_key_env",
    "api_key_file",
    "api_key_command",
    "token_env",
    "token_file",
    "token_command",
    "username",
    "password_env",
    "password_file",
    "password_command",
    "headers",
    "tenant",
    "pass_env",
];

/// How a service wants its key: the header, and the text before the key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KeyStyle {
    pub header: &'static str,
    pub prefix: &'static str,
}

impl KeyStyle {
    pub const BEARER: Self = Self { header: "authorization", prefix: "Bearer " };
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Settings {
    username: Option<String>,
    headers: BTreeMap<String, Origin>,
    tenant: Option<String>,
    pass_env: Vec<String>,
}

enum Form {
    Prefixed(&'static str),
    Basic { username: String },
}

pub(super) struct Credentials {
    plain: HeaderMap,
    secret: Vec<(HeaderName, Form, Secret)>,
    masker: Masker,
}

impl Credentials {
    /// `login` is the user and password that the URL held.
    pub fn new(
        section: &Section,
        service: &Service,
        login: Option<(String, String)>,
        masker: &Masker,
    ) -> Result<Self> {
        let Settings { username, mut headers, tenant, pass_env } = section.parse()?;
        let secret = |origin| Secret::new(origin, section, &pass_env, masker);
        let mut this = Self { plain: HeaderMap::new(), secret: Vec::new(), masker: masker.clone() };
        let token = origin(section, "token")?.map(|origin| (origin, service.token));
        let api_key = origin(section, "api_key")?.map(|origin| (origin, service.api_key));
        let password = origin(section, "password")?;
        let keys: Vec<_> = token.into_iter().chain(api_key).collect();
        ensure!(
            keys.len() + usize::from(password.is_some() || login.is_some()) <= 1,
            "{}: give one of a token, an API key and a password",
            section.place("url")
        );
        let basic = match (username, password, login) {
            (Some(username), Some(password), _) => Some((username, password)),
            (None, None, login) => login.map(|(user, password)| (user, Origin::Literal(password))),
            _ => bail!(
                "{}: `username` goes with `password_env`, `password_file` or `password_command`",
                section.place("username")
            ),
        };
        if let Some((username, password)) = basic {
            this.secret.push((AUTHORIZATION, Form::Basic { username }, secret(password)));
        } else if let Some((origin, style)) = keys
            .into_iter()
            .next()
            .or_else(|| service.key_env.map(|name| (Origin::Env(name.to_owned()), service.api_key)))
        {
            this.secret.push((style.header.parse()?, Form::Prefixed(style.prefix), secret(origin)));
        }
        headers.extend(tenant.map(|id| (service.tenant_header.to_owned(), Origin::Literal(id))));
        for (name, origin) in headers {
            let unfit = || format!("{}: `{name}` cannot be a header", section.place("headers"));
            let header: HeaderName = name.parse().with_context(unfit)?;
            match origin {
                Origin::Literal(value) if !is_secret_header(&header) => {
                    this.plain.insert(header, value.parse().with_context(unfit)?);
                }
                origin => this.secret.push((header, Form::Prefixed(""), secret(origin))),
            }
        }
        Ok(this)
    }

    pub async fn headers(&self) -> Result<HeaderMap, Failure> {
        let mut headers = self.plain.clone();
        for (name, form, secret) in &self.secret {
            let value = secret.value().await?;
            let value = value.expose_secret();
            let text = match form {
                Form::Prefixed(prefix) => format!("{prefix}{value}"),
                Form::Basic { username } => {
                    format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{value}")))
                }
            };
            self.masker.learn(text.rsplit(' ').next().unwrap_or_default());
            let mut value = HeaderValue::from_str(&text).map_err(|_| {
                let origin = secret.describe();
                Failure::new(FailureKind::Refused, format!("{origin} holds a control character"))
            })?;
            value.set_sensitive(true);
            headers.insert(name.clone(), value);
        }
        Ok(headers)
    }

    pub fn expire(&self) {
        self.secret.iter().for_each(|(.., secret)| secret.expire());
    }

    /// Where the credential comes from, if there is one.
    pub fn describe(&self) -> Option<String> {
        self.secret.first().map(|(.., secret)| secret.describe())
    }
}

/// The one of `STEM_env`, `STEM_file` and `STEM_command` that is given.
fn origin(section: &Section, stem: &str) -> Result<Option<Origin>> {
    let mut found = None;
    for way in ["env", "file", "command"] {
        let key = format!("{stem}_{way}");
        let Some(value) = section.get(&key) else { continue };
        let place = section.place(&key);
        ensure!(found.is_none(), "{place}: give only one of the `{stem}_` keys");
        found = Some(match (way, value.as_str()) {
            ("env", Some(name)) if is_variable_name(name) => Origin::Env(name.to_owned()),
            ("env", _) => bail!("{place}: `{key}` takes the name of a variable, not its value"),
            ("file", Some(file)) => Origin::File(file.into()),
            ("file", None) => bail!("{place}: `{key}` takes a path"),
            _ => Origin::Command(value.clone().try_into().ok().with_context(|| {
                format!("{place}: `{key}` takes a list, such as [\"pass\", \"show\", \"prod\"]")
            })?),
        });
    }
    Ok(found)
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn is_secret_header(name: &HeaderName) -> bool {
    ["auth", "key", "token", "secret", "cookie"].iter().any(|word| name.as_str().contains(word))
}

/// Takes `user:password@` out of a URL, so that no message can show it.
pub(super) fn take_login(url: &mut Url) -> Option<(String, String)> {
    let decoded =
        |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let login = (decoded(url.username()), decoded(url.password().unwrap_or_default()));
    url.set_username("").and(url.set_password(None)).ok()?;
    (login != Default::default()).then_some(login)
}
