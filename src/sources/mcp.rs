//! An MCP server, over stdio or HTTP. Only the tools that the user lists can be seen or called.

use std::{
    process::Stdio,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use rmcp::{
    RoleClient, ServiceError,
    model::{
        CallToolRequestParams, CallToolResult, ClientRequest, ContentBlock, PingRequest,
        ResourceContents,
    },
    service::{RunningService, serve_client},
    transport::{
        StreamableHttpClientTransport, TokioChildProcess,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Backend, ExternalTool, Kind, Reading};
use crate::{
    config::SourceConfig,
    domain::{Capability, Data, Failure, FailureKind, Labels, Query, Request, clip},
    http::{Client, Lazy, Service, process::Program, root_cause},
    mask::Masker,
};

pub(super) const KIND: Kind = ("mcp", connect);

const MAX_ERROR_CHARS: usize = 500;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    tools: Vec<String>,
    #[serde(default)]
    command: Vec<String>,
    #[serde(default)]
    pass_env: Vec<String>,
    /// Variables that are no secret, with their values.
    #[serde(default)]
    env: Labels,
}

#[derive(Clone)]
enum Endpoint {
    Stdio(Program, Labels),
    Http(Client),
}

type Session = Arc<RunningService<RoleClient, ()>>;

struct Mcp {
    endpoint: Endpoint,
    allowed: Vec<String>,
    session: Lazy<Session>,
    offered: Mutex<Vec<ExternalTool>>,
    masker: Masker,
}

fn connect(config: &SourceConfig, masker: &Masker) -> Result<Arc<dyn Backend>> {
    let section = &config.settings;
    let (client, rest) = match section.get("url") {
        Some(_) => Client::new(section, Service::default(), masker).map(|(c, r)| (Some(c), r))?,
        None => (None, section.clone()),
    };
    let Settings { tools, command, pass_env, env } = rest.parse()?;
    let place = section.place("command");
    ensure!(client.is_some() == command.is_empty(), "{place}: give either `command` or `url`");
    let place = section.place("sigv4");
    ensure!(section.get("sigv4").is_none(), "{place}: `sigv4` does not work with MCP");
    let place = section.place("tools");
    ensure!(!tools.is_empty(), "{place}: list the read-only tools that the model may call");
    let program = Program { argv: command, pass_env, folder: Some(section.resolve("")) };
    Ok(Arc::new(Mcp {
        endpoint: client.map_or(Endpoint::Stdio(program, env), Endpoint::Http),
        allowed: tools,
        session: Lazy::default(),
        offered: Mutex::default(),
        masker: masker.clone(),
    }))
}

impl Endpoint {
    async fn open(self) -> Result<Session, Failure> {
        let session = match &self {
            Self::Stdio(program, env) => {
                let mut command = program.command().map_err(Failure::unavailable)?;
                command.envs(env);
                // Its log would be drawn over the screen.
                let child = TokioChildProcess::builder(command).stderr(Stdio::null()).spawn();
                serve_client((), child.map_err(|error| self.failure(&error))?.0).await
            }
            Self::Http(client) => {
                let config = StreamableHttpClientTransportConfig::with_uri(client.url().as_str());
                let http = client.for_library().await?;
                serve_client((), StreamableHttpClientTransport::with_client(http, config)).await
            }
        };
        session.map(Arc::new).map_err(|error| self.failure(&error))
    }

    fn failure(&self, error: &(dyn std::error::Error + 'static)) -> Failure {
        let cause = root_cause(error);
        match self {
            Self::Stdio(program, _) => Failure::unavailable(format!(
                "`{}` did not serve MCP ({cause}); run it by hand to see why, and list the \
                 variables that it needs in `pass_env`",
                program.name()
            )),
            Self::Http(client) => {
                let said = error.to_string();
                let signs = ["Auth required", "Insufficient scope", "HTTP 401", "HTTP 403"];
                match signs.into_iter().find(|sign| said.contains(sign)) {
                    Some(sign) => Failure::new(FailureKind::Refused, client.refusal(sign)),
                    None => {
                        let origin = client.url().origin().ascii_serialization();
                        let cause = cause.rsplit("] error: ").next().unwrap_or_default();
                        Failure::unavailable(format!("{origin} did not serve MCP: {cause}"))
                    }
                }
            }
        }
    }
}

impl Mcp {
    async fn session(&self) -> Result<Session, Failure> {
        self.session.get(|| self.endpoint.clone().open()).await
    }

    fn failure(&self, error: ServiceError) -> Failure {
        match error {
            ServiceError::McpError(error) => self.rejection(&error.message),
            ServiceError::ResponseTooLarge { .. } => self.rejection("the answer is too large"),
            other => {
                self.session.expire();
                self.endpoint.failure(&other)
            }
        }
    }

    fn rejection(&self, message: &str) -> Failure {
        Failure::bad_query(clip(&self.masker.mask(message), MAX_ERROR_CHARS))
    }
}

#[async_trait]
impl Backend for Mcp {
    fn capabilities(&self) -> Vec<Capability> {
        vec![Capability::External]
    }

    async fn probe(&self) -> Result<String, Failure> {
        let session = self.session().await?;
        // The list of tools may come from a cache. Even an error to a ping is a sign of life.
        match session.send_request(ClientRequest::PingRequest(PingRequest::default())).await {
            Ok(_) | Err(ServiceError::McpError(_)) => {}
            Err(error) => return Err(self.failure(error)),
        }
        let all = session.list_all_tools().await.map_err(|error| self.failure(error))?;
        let listed = all.iter().filter(|tool| self.allowed.iter().any(|name| *name == tool.name));
        let offered = listed.map(|tool| ExternalTool {
            name: tool.name.to_string(),
            description: tool.description.as_deref().unwrap_or_default().to_owned(),
            schema: Value::Object((*tool.input_schema).clone()),
        });
        *self.offered.lock().unwrap_or_else(PoisonError::into_inner) = offered.collect();
        let names: Vec<_> = all.iter().map(|tool| tool.name.as_ref()).collect();
        let names = clip(&names.join(", "), MAX_ERROR_CHARS).into_owned();
        if self.external_tools().is_empty() {
            let reason = format!("it has none of the listed `tools`; it has: {names}");
            return Err(Failure::unavailable(reason));
        }
        Ok(format!("MCP server with {names}"))
    }

    async fn shortcomings(&self) -> Vec<String> {
        let offered = self.external_tools();
        let missing = self.allowed.iter().filter(|name| offered.iter().all(|it| it.name != **name));
        missing.map(|name| format!("it has no tool `{name}`; take it out of `tools`")).collect()
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        let (tool, arguments) = match &request.query {
            Query::External { tool, arguments } if self.allowed.contains(tool) => (tool, arguments),
            _ => return Err(Failure::bad_query("only the listed `tools` can be called")),
        };
        let arguments = serde_json::from_str(arguments)
            .map_err(|_| Failure::bad_query("the arguments must be a JSON object"))?;
        let call = CallToolRequestParams::new(tool.clone()).with_arguments(arguments);
        let result = self.session().await?.call_tool(call).await.map_err(|e| self.failure(e))?;
        let (text, gaps) = extract_text(&result);
        if result.is_error == Some(true) {
            return Err(self.rejection(&text));
        }
        let mut reading = Reading { gaps, ..Data::Text(text).into() };
        if !request.scope.is_empty() {
            reading.notes.push(format!("this tool is not held to the scope {}", request.scope));
        }
        Ok(reading)
    }

    fn external_tools(&self) -> Vec<ExternalTool> {
        self.offered.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// Returns the text of `result`, and a gap for each kind of content that has none.
fn extract_text(result: &CallToolResult) -> (String, Vec<String>) {
    let (mut texts, mut gaps) = (Vec::new(), Vec::new());
    for block in &result.content {
        match block {
            ContentBlock::Text(content) => texts.push(content.text.clone()),
            ContentBlock::Resource(embedded)
                if let ResourceContents::TextResourceContents { uri, text, .. } =
                    &embedded.resource =>
            {
                texts.push(format!("{uri}\n{text}"));
            }
            ContentBlock::ResourceLink(link) => {
                texts.push(format!("{}: {}", link.name, link.uri));
                gaps.push("a linked resource was not read".to_owned());
            }
            _ => gaps.push("content that is not text was left out".to_owned()),
        }
    }
    // Servers usually repeat their structured content as text, and some only summarise it.
    if let Some(structured) = &result.structured_content {
        let is_repeated = texts.iter().any(|text| {
            let parsed = serde_json::from_str::<Value>(text);
            parsed.is_ok_and(|parsed| parsed == *structured)
                || *structured == json!({"result": text})
        });
        texts.extend((!is_repeated).then(|| structured.to_string()));
    }
    gaps.sort();
    gaps.dedup();
    (texts.join("\n"), gaps)
}
