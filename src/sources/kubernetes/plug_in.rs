//! Runs a kubeconfig's credential plug-in, by the `client.authentication.k8s.io` protocol.

use std::{process::Stdio, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use kube::config::ExecConfig;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::login::Login;
use crate::{
    domain::{Timestamp, clip},
    http::process::Program,
};

const TIMEOUT: Duration = Duration::from_secs(45);
/// A plug-in that is still running this long after printing a URL is waiting for a browser login.
const PROMPT_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;
const MAX_MESSAGE_CHARS: usize = 400;
/// Variables that select a cloud identity, and so are passed even if they hold secrets.
const IDENTITY_PREFIXES: [&str; 8] = [
    "AWS_",
    "AAD_",
    "ARM_",
    "AZURE_CLIENT_",
    "AZURE_PASSWORD",
    "CLOUDSDK_",
    "OS_",
    "DIGITALOCEAN_",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Credential {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    pub expiration_timestamp: Option<Timestamp>,
}

/// Returns the names of our variables that the plug-in gets: all, as from kubectl, but for the
/// secrets of other services.
fn select_variables(login: &Login) -> Vec<String> {
    let variables = std::env::vars_os().filter_map(|(name, value)| {
        let name = name.into_string().ok()?;
        let assignment = format!("{name}={}", value.to_string_lossy());
        let is_passed = login.pass_env.contains(&name)
            || ["PATH", "HOME"].contains(&name.as_str())
            || IDENTITY_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || name.to_uppercase().ends_with("_PROXY")
            || !is_secret_variable(&name, &assignment, login);
        is_passed.then_some(name)
    });
    variables.collect()
}

fn is_secret_variable(name: &str, assignment: &str, login: &Login) -> bool {
    let masked = login.masker.mask(assignment);
    // An account such as `GCLOUD_ACCOUNT=ann@example.com` selects an identity, and is no secret.
    masked != assignment && !masked.starts_with(&format!("{name}=«email:"))
}

pub async fn fetch_credential(
    exec: &ExecConfig,
    cluster: Value,
    login: &Login,
) -> Result<Credential> {
    let argv = exec.command.iter().chain(exec.args.iter().flatten()).cloned().collect();
    let program = Program { argv, pass_env: select_variables(login), folder: None };
    let mut request = json!({
        "apiVersion": exec.api_version, "kind": "ExecCredential", "spec": {"interactive": false},
    });
    if exec.provide_cluster_info {
        request["spec"]["cluster"] = cluster;
    }
    let own_variables = exec.env.iter().flatten();
    let mut child = (program.command()?)
        .envs(own_variables.filter_map(|entry| entry.get("name").zip(entry.get("value"))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot run `{}`", program.name()))?;
    let stdout = child.stdout.take().context("the plug-in has no standard output")?;
    let stderr = child.stderr.take().context("the plug-in has no standard error")?;

    let (mut output, mut messages) = (Vec::new(), String::new());
    let run = async {
        stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await?;
        child.wait().await
    };
    let wait_for_prompt = async {
        let mut lines = BufReader::new(stderr.take(MAX_OUTPUT_BYTES)).lines();
        loop {
            let timeout = if messages.contains("://") { PROMPT_TIMEOUT } else { TIMEOUT };
            match tokio::time::timeout(timeout, lines.next_line()).await {
                Ok(Ok(Some(line))) => messages += &format!("{} ", line.trim()),
                Ok(_) => return Ok(()),
                Err(elapsed) => return Err(std::io::Error::from(elapsed)),
            }
        }
    };
    let ended = tokio::time::timeout(TIMEOUT, async {
        tokio::pin!(run, wait_for_prompt);
        tokio::select! {
            prompt = &mut wait_for_prompt => { prompt?; run.await }
            // A daemon that the plug-in started may hold standard error open.
            status = &mut run => {
                let _ = tokio::time::timeout(Duration::from_millis(100), wait_for_prompt).await;
                status
            }
        }
    });
    let ended = ended.await;
    let (name, messages) = (program.name(), login.masker.mask(messages.trim()));
    let messages = clip(&messages, MAX_MESSAGE_CHARS);
    match ended {
        Ok(Ok(status)) if status.success() => {}
        Ok(Ok(status)) => bail!("`{name}` failed with {status}: {messages}"),
        _ => bail!("`{name}` did not finish: {messages}"),
    }
    // A parser's message could quote the token.
    let response = serde_json::from_slice::<Value>(&output).unwrap_or_default();
    (Credential::deserialize(&response["status"]).ok())
        .filter(|credential| credential.token.is_some() || credential.client_key_data.is_some())
        .ok_or_else(|| anyhow!("`{name}` printed no ExecCredential with a token or a certificate"))
}
