//! AWS Signature Version 4, with credentials from the usual AWS chain.

use std::time::Duration;

use anyhow::Context as _;
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use http::HeaderMap;
use reqsign_aws_v4::{Credential, DefaultCredentialProvider, PercentEncodingMode, RequestSigner};
use reqsign_core::{
    CommandExecute, CommandOutput, Context, Error, HttpSend, OsEnv, Result, crypto::CryptoProvider,
};
use reqsign_file_read_tokio::TokioFileRead;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{
    Lazy,
    process::{Exit, Program},
    transport::Transport,
};
use crate::{
    domain::{Failure, FailureKind},
    mask::Masker,
};

const CHAIN_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    region: String,
    service: Option<String>,
}

pub(super) struct Signer {
    service: String,
    region: String,
    /// reqsign caches a credential that has no expiry for ever, so a refusal replaces the signer.
    inner: Lazy<reqsign_core::Signer<Credential>>,
    masker: Masker,
}

fn describe_missing_credential(error: impl std::fmt::Display) -> Failure {
    let fix = "set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
    Failure::new(FailureKind::Refused, format!("no AWS credential ({error}); {fix}"))
}

impl Signer {
    pub fn new(settings: Settings, usual: Option<&str>, masker: &Masker) -> anyhow::Result<Self> {
        let service = settings.service.as_deref().or(usual);
        let service = service.context("`sigv4` needs `service`, its name in AWS")?.to_owned();
        Ok(Self {
            service,
            region: settings.region,
            inner: Lazy::default(),
            masker: masker.clone(),
        })
    }

    /// Makes the next request read the credential chain again.
    pub fn expire(&self) {
        self.inner.expire();
    }

    pub async fn sign(&self, request: &mut reqwest::Request) -> anyhow::Result<(), Failure> {
        let load_signer = || {
            let context = Context::new()
                .with_env(OsEnv)
                .with_file_read(TokioFileRead)
                .with_crypto(Host)
                .with_http_send(Host)
                .with_command_execute(Host);
            let signing = RequestSigner::new(&self.service, &self.region)
                .with_percent_encoding_mode(PercentEncodingMode::Double);
            let signer =
                reqsign_core::Signer::new(context, DefaultCredentialProvider::new(), signing);
            async move {
                signer.credential_for(None).await.map_err(describe_missing_credential)?;
                Ok(signer)
            }
        };
        let signer = self.inner.get(load_signer).await?;
        self.try_sign(&signer, request).await.map_err(describe_missing_credential)
    }

    async fn try_sign(
        &self,
        signer: &reqsign_core::Signer<Credential>,
        request: &mut reqwest::Request,
    ) -> anyhow::Result<()> {
        let credential = signer.credential_for(None).await?;
        self.masker.learn(&credential.secret_access_key);
        self.masker.learn(credential.session_token.as_deref().unwrap_or_default());
        let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
        let (mut head, ()) = http::Request::builder()
            .method(request.method())
            .uri(request.url().as_str())
            .header("x-amz-content-sha256", hex::encode(Sha256::digest(body)))
            .body(())?
            .into_parts();
        signer.sign(&mut head, None).await?;
        request.headers_mut().extend(head.headers);
        Ok(())
    }
}

/// What the signer asks of the program around it.
#[derive(Debug)]
struct Host;

fn unexpected(error: impl ToString) -> Error {
    Error::unexpected(error.to_string())
}

impl HttpSend for Host {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let mut request = reqwest::Request::try_from(request).map_err(unexpected)?;
        *request.timeout_mut() = Some(CHAIN_DEADLINE);
        let client = Transport::default().open(HeaderMap::new()).await.map_err(unexpected)?;
        let response = client.execute(request).await.map_err(unexpected)?;
        let mut head = http::Response::new(());
        (*head.status_mut(), *head.headers_mut()) = (response.status(), response.headers().clone());
        let body = response.bytes().await.map_err(unexpected)?;
        Ok(head.map(|()| body))
    }
}

impl CommandExecute for Host {
    async fn command_execute(&self, program: &str, args: &[&str]) -> Result<CommandOutput> {
        let argv = [&[program], args].concat().into_iter().map(str::to_owned).collect();
        let program = Program {
            argv,
            pass_env: ["HOME", "AWS_PROFILE"].map(String::from).into(),
            folder: None,
        };
        let finished = program.run(CHAIN_DEADLINE, 64 << 10).await.map_err(unexpected)?;
        Ok(CommandOutput {
            status: if let Exit::Code(code) = finished.exit { code } else { -1 },
            stdout: finished.stdout.text().into(),
            stderr: finished.stderr.text().into(),
        })
    }
}

impl CryptoProvider for Host {
    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        Ok(Sha256::digest(input).into())
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        let mac = Hmac::<Sha256>::new_from_slice(key).map_err(unexpected)?;
        Ok(mac.chain_update(input).finalize().into_bytes().into())
    }

    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        Ok(sha1::Sha1::digest(input).into())
    }

    fn hmac_sha1(&self, _: &[u8], _: &[u8]) -> Result<[u8; 20]> {
        Err(unexpected("Signature Version 4 has no use for HMAC-SHA1"))
    }
}
