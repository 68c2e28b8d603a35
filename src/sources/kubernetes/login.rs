//! Builds a client from a kubeconfig context, with the proxy and identity that kubectl would use.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{TimeDelta, Utc};
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use kube::config::{Cluster, Kubeconfig};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::plug_in;
use crate::{
    domain::{Failure, FailureKind, Timestamp},
    http::is_loopback,
    mask::Masker,
    sources::off_thread,
};

/// A credential is renewed this long before it expires.
const EXPIRY_MARGIN: TimeDelta = TimeDelta::seconds(10);

#[derive(Clone)]
pub struct Login {
    pub context: String,
    pub kubeconfig: Option<PathBuf>,
    /// Variables that the credential plug-in gets even though they hold secrets.
    pub pass_env: Vec<String>,
    pub masker: Masker,
}

#[derive(Clone)]
pub struct Session {
    pub client: kube::Client,
    /// The context's own, if it names one.
    pub namespace: Option<String>,
    expires_at: Option<Timestamp>,
}

impl Session {
    pub fn is_expired(&self) -> bool {
        self.expires_at.is_some_and(|expiry| expiry - Utc::now() < EXPIRY_MARGIN)
    }
}

struct LoadedContext {
    config: kube::Config,
    namespace: Option<String>,
    /// The `spec.cluster` of an `ExecCredential`.
    cluster_info: Value,
}

impl Login {
    pub async fn open(self) -> Result<Session, Failure> {
        let login = self.clone();
        let loaded = off_thread(move || login.load_context()).await?;
        let LoadedContext { mut config, namespace, cluster_info } =
            loaded.map_err(|error| Failure::unavailable(format!("{error:#}")))?;
        let (auth, mut expires_at) = (&mut config.auth_info, None);
        // kube would run the plug-in three times, with no timeout, and discard its prompts.
        if let Some(exec) = auth.exec.take() {
            let credential = plug_in::fetch_credential(&exec, cluster_info, &self).await;
            let credential = credential.map_err(|error| self.refusal(&format!("{error:#}")))?;
            auth.token = credential.token.map(Into::into);
            if let Some((certificate, key)) =
                credential.client_certificate_data.zip(credential.client_key_data)
            {
                auth.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
                auth.client_key_data = Some(BASE64_STANDARD.encode(key).into());
            }
            expires_at = credential.expiration_timestamp;
        }
        auth.token.iter().for_each(|token| self.masker.learn(token.expose_secret()));
        // It reads the system's root certificates from disk.
        match off_thread(|| kube::Client::try_from(config)).await? {
            Ok(client) => Ok(Session { client, namespace, expires_at }),
            Err(kube::Error::Auth(error)) => Err(self.refusal(&error.to_string())),
            Err(error) => Err(Failure::unavailable(error)),
        }
    }

    /// kube's own loader is not used, because it rejects a `NO_PROXY` that kubectl accepts.
    fn load_context(&self) -> Result<LoadedContext> {
        let read = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        // A parser's message quotes the file, which holds keys.
        let file = read.map_err(|error| {
            let error = error.to_string();
            anyhow!("{}; check `kubeconfig`", error.lines().next().unwrap_or_default())
        })?;
        let named = file.contexts.iter().find(|named| named.name == self.context);
        let context = named.and_then(|named| named.context.clone()).with_context(|| {
            let known: Vec<_> = file.contexts.iter().map(|named| named.name.as_str()).collect();
            format!(
                "the kubeconfig has no context `{}`; it has: {}",
                self.context,
                known.join(", ")
            )
        })?;
        let cluster = file.clusters.into_iter().find(|named| named.name == context.cluster);
        let cluster = (cluster.and_then(|named| named.cluster))
            .with_context(|| format!("the kubeconfig has no cluster `{}`", context.cluster))?;
        let user =
            file.auth_infos.into_iter().find(|user| context.user.as_ref() == Some(&user.name));
        let server = cluster.server.as_deref().unwrap_or_default();
        let authority = read_certificate_authority(&cluster)?;

        let mut config =
            kube::Config::new(server.parse().context("invalid `server` in the kubeconfig")?);
        if let Some(bundle) = &authority {
            let blocks = pem::parse_many(bundle).context("invalid certificate authority")?;
            let certificates = blocks.into_iter().filter(|block| block.tag() == "CERTIFICATE");
            config.root_cert = Some(certificates.map(pem::Pem::into_contents).collect());
        }
        config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
        config.tls_server_name.clone_from(&cluster.tls_server_name);
        config.proxy_url = select_proxy(&cluster, &config.cluster_url)?;
        config.auth_info = user.and_then(|user| user.auth_info).unwrap_or_default();
        config.default_retry = false;
        let mut extensions = cluster.extensions.iter().flatten();
        let exec_extension =
            extensions.find(|named| named.name == "client.authentication.k8s.io/exec");
        let cluster_info = json!({
            "server": server,
            "tls-server-name": cluster.tls_server_name,
            "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
            "certificate-authority-data": authority.map(|bundle| BASE64_STANDARD.encode(bundle)),
            "proxy-url": cluster.proxy_url,
            "config": exec_extension.map(|named| &named.extension),
        });
        Ok(LoadedContext { config, namespace: context.namespace, cluster_info })
    }

    pub fn refusal(&self, said: &str) -> Failure {
        let reason = format!(
            "the credential of context `{}` was refused ({said}); log in again with kubectl, and \
             list any secret variables that its plug-in needs in `pass_env`",
            self.context
        );
        Failure::new(FailureKind::Refused, reason)
    }
}

fn read_certificate_authority(cluster: &Cluster) -> Result<Option<Vec<u8>>> {
    match (&cluster.certificate_authority_data, &cluster.certificate_authority) {
        (Some(data), _) if !data.is_empty() => {
            let data: String = data.split_whitespace().collect();
            BASE64_STANDARD.decode(data).context("invalid `certificate-authority-data`").map(Some)
        }
        (_, Some(path)) => {
            std::fs::read(path).with_context(|| format!("cannot read {path}")).map(Some)
        }
        _ => Ok(None),
    }
}

/// `proxy-url` always applies. The environment's proxy spares loopback and the hosts of `NO_PROXY`.
fn select_proxy(cluster: &Cluster, server: &Uri) -> Result<Option<Uri>> {
    let read_variable = |name: &str| {
        let mut values = [name, &name.to_lowercase()].map(std::env::var).into_iter().flatten();
        values.find(|value| !value.is_empty())
    };
    let inherited = || {
        let name = if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
        let proxy = read_variable(name)?;
        let exempt_hosts = read_variable("NO_PROXY").unwrap_or_default();
        Matcher::builder().all(proxy.as_str()).no(exempt_hosts).build_lossy().intercept(server)?;
        let is_local = server.to_string().parse().is_ok_and(|url| is_loopback(&url));
        (!is_local).then(|| if proxy.contains("://") { proxy } else { format!("http://{proxy}") })
    };
    let proxy = cluster.proxy_url.clone().filter(|url| !url.is_empty()).or_else(inherited);
    proxy.map(|proxy| proxy.parse().context("invalid proxy URL")).transpose()
}
