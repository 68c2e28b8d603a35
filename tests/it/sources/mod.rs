//! Live sources, and the HTTP layer under them.

mod alerts;
mod changes;
mod http;
mod incident;
pub mod jaeger;
mod kubernetes;
mod kubernetes_client;
mod mcp;
mod otlp;
mod pod_logs;
mod process;
mod prometheus;
mod prometheus_live;
mod setup;
mod tls;

use std::{collections::BTreeMap, path::Path, sync::Arc};

use chrono::{SubsecRound, TimeDelta, Utc};
use sentinel::{
    config::Config,
    domain::{Query, Request, Scope, Window},
    mask::Masker,
    sources::{self, Backend},
};
use serde_json::Value;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::path};

use crate::support::User;

/// The back end of a `[[source]]` with these keys.
fn backend(keys: &str) -> Arc<dyn Backend> {
    let text = format!("[[source]]\n{}", keys.trim_start_matches("[[source]]"));
    let config = Config::parse(&text, Path::new("config.toml")).unwrap();
    sources::connect(&config.sources[0], &Masker::default()).unwrap().backend
}

fn backend_at(kind: &str, server: &MockServer) -> Arc<dyn Backend> {
    backend(&format!("kind = '{kind}'\nurl = '{}'", server.uri()))
}

fn last_hour(query: Query) -> Request {
    let end = Utc::now().trunc_subsecs(0) + TimeDelta::seconds(1);
    Request { query, window: Window::ending(end, TimeDelta::hours(1)), scope: Scope::default() }
}

fn scoped(request: Request, label: &str, value: &str) -> Request {
    Request { scope: Scope([(label.to_owned(), value.to_owned())].into()), ..request }
}

/// The data of a reading, which must be of this kind.
macro_rules! data {
    ($kind:ident, $reading:expr) => {
        match &$reading.data {
            sentinel::domain::Data::$kind(data) => data.clone(),
            other => panic!("unexpected data: {other:?}"),
        }
    };
}
use data;

fn json_reply(status: u16, body: Value) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(body)
}

async fn serving(at: &str, reply: impl wiremock::Respond + 'static) -> MockServer {
    let server = MockServer::builder().start().await;
    Mock::given(path(at)).respond_with(reply).mount(&server).await;
    server
}

fn parameters(request: &wiremock::Request) -> BTreeMap<String, String> {
    request.url.query_pairs().into_owned().collect()
}

/// What `doctor` says of the first thing configured, with these variables set.
fn examine(user: &User, config: &str, variables: &[(&str, &str)]) -> Value {
    // A loaded machine is no fault of the source.
    user.configure(&format!("{config}\n[limits]\nprobe = '60s'\nsource_call = '60s'\n"));
    let mut command = user.command(&["doctor", "--json"]);
    let output = command.envs(variables.iter().copied()).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    assert_eq!(output.status.success(), report["ok"] == true);
    report["checks"][0].clone()
}

#[track_caller]
fn assert_holds(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "`{part}` is not in: {text}");
}
