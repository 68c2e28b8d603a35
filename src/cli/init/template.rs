//! The text of a new configuration file.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use toml::Value;

use crate::{
    config::Section,
    http::{web_url, with_scheme},
    llm,
    mask::Masker,
    sources,
};

const HEAD: &str = "\
# sentinel's configuration. `sentinel doctor` checks it.
# Secrets stay out of this file: name a variable, a file or a command that gives each.
";

const HTTP_KEYS: &str = r#"# token_env = "TOKEN"            # or token_file, or token_command = ["pass", "show", "prod"]
# username = "oncall"            # with password_env, password_file or password_command
# tenant = "team-a"
# ca_file = "ca.pem"             # and cert_file and key_file for mutual TLS
"#;

const NO_SOURCE: &str = r#"
# [[source]]
# name = "prod"
# kind = "prometheus"
# url = "http://127.0.0.1:9090"
"#;

const NO_PROVIDER: &str = r#"
# With no provider, the built-in analyst answers, and no telemetry goes to any model.
# [[provider]]
# name = "primary"
# url = "http://127.0.0.1:8080/v1"
# model = "nemotron"
# api_key_env = "PRIMARY_KEY"
"#;

const TAIL: &str = r#"
# [limits]
# window = "1h"                  # how far back an investigation first looks

# [mask]
# patterns = ['ACME-\d{8}']      # secrets of your own, beside the built-in kinds
"#;

pub struct Source {
    kind: String,
    /// The key that says where it is, and its value.
    place: Option<(&'static str, String)>,
}

impl Source {
    pub fn new(kind: &str, place: &str) -> Result<Self> {
        sources::kind(kind)?;
        let place = match kind {
            "mcp" => bail!("an MCP server needs a list of tools; add it to the file by hand"),
            "pagerduty" if place.is_empty() => None,
            _ if place.is_empty() => bail!("say where it is, as in {kind}=WHERE"),
            "kubernetes" => Some(("context", place.to_owned())),
            "files" | "runbooks" | "git" if place.starts_with('~') => {
                Some(("path", place.to_owned()))
            }
            // In the file, a relative path would start from the file's own folder.
            "files" | "runbooks" | "git" => {
                Some(("path", std::path::absolute(place)?.to_string_lossy().into_owned()))
            }
            _ => Some(("url", checked_url(place)?)),
        };
        Ok(Self { kind: kind.to_owned(), place })
    }

    fn render(&self, name: &str) -> String {
        let mut text =
            format!("\n[[source]]\n{}{}", entry("name", name), entry("kind", &self.kind));
        text.extend(self.place.iter().map(|(key, value)| entry(key, value)));
        text += match self.kind.as_str() {
            "pagerduty" => "token_env = \"PAGERDUTY_TOKEN\"\n# service_ids = [\"PABC123\"]\n",
            "kubernetes" => {
                "# namespaces = [\"shop\"]\n# pass_env = [\"AWS_PROFILE\"]    # for the kubeconfig's credential plug-in\n"
            }
            "git" => "# services = { cart = \"services/cart\" }\n",
            "files" => "# timezone = \"UTC\"               # of times that name none\n",
            "opensearch" | "elasticsearch" => "index = \"logs-*\"\n",
            _ => "",
        };
        if matches!(self.place, Some(("url", _))) {
            text += HTTP_KEYS;
        }
        text
    }
}

pub struct Provider(Vec<(&'static str, String)>);

impl Provider {
    /// `endpoint` is a URL or a preset's name.
    pub fn new(endpoint: &str, model: &str, key_env: Option<String>) -> Result<Self> {
        let place = match llm::endpoint_setting(endpoint) {
            ("url", url) => ("url", checked_url(&url)?),
            preset => preset,
        };
        let mut keys = vec![("name", "primary".to_owned()), place, ("model", model.to_owned())];
        keys.extend(key_env.map(|name| ("api_key_env", name)));
        let pairs = keys.iter().map(|(key, value)| (*key, value.as_str().into()));
        llm::Provider::new(&Section::from_pairs("the provider", pairs), &Masker::default())?;
        Ok(Self(keys))
    }
}

fn checked_url(text: &str) -> Result<String> {
    let text = with_scheme(text);
    let url = web_url(&text)?;
    ensure!(
        url.password().is_none(),
        "leave the password out of the URL, and set `username` and `password_env` in the file"
    );
    Ok(text)
}

fn entry(key: &str, value: &str) -> String {
    format!("{key} = {}\n", Value::from(value))
}

pub fn render(
    sources: &[Source],
    provider: Option<&Provider>,
    scope: &[(String, String)],
) -> String {
    let mut text = HEAD.to_owned();
    let mut uses = BTreeMap::<&str, usize>::new();
    for source in sources {
        // Named as its flag is, so that the flag replaces it.
        let name = if source.kind == "files" { "logs" } else { &source.kind };
        text += &match uses.entry(name).and_modify(|count| *count += 1).or_insert(1) {
            1 => source.render(name),
            count => source.render(&format!("{name}-{count}")),
        };
    }
    if sources.is_empty() {
        text += NO_SOURCE;
        text += HTTP_KEYS;
    }
    match provider {
        Some(Provider(keys)) => {
            text += "\n# Providers are tried in order, and the built-in analyst comes last.\n[[provider]]\n";
            text.extend(keys.iter().map(|(key, value)| entry(key, value)));
        }
        None => text += NO_PROVIDER,
    }
    if !scope.is_empty() {
        let labels: toml::Table =
            scope.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect();
        text += &format!("\n# Every query is held to this.\n[scope]\n{labels}");
    }
    text + TAIL
}
