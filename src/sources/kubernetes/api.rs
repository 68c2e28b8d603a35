//! The API server, reached as the user's kubeconfig says.

use std::error::Error;

use http_body_util::BodyExt;
use serde::{Deserialize, de::DeserializeOwned};
use tokio::sync::Semaphore;

use super::login::{Login, Session};
use crate::{
    domain::{Failure, FailureKind},
    http::{Lazy, root_cause},
    sources::off_thread,
};

const REQUESTS_IN_FLIGHT: usize = 4;
const MAX_BODY_BYTES: usize = 64 << 20;
const PAGE: &str = "500";
const MAX_PAGES: usize = 20;
const WHOLE: &str = "application/json";
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

pub struct Api {
    login: Login,
    session: Lazy<Session>,
    slots: Semaphore,
}

/// A kind of object: its group's path, and its plural.
#[derive(Clone, Copy)]
pub struct Resource(pub &'static str, pub &'static str);

pub const PODS: Resource = Resource("api/v1", "pods");
pub const CONFIG_MAPS: Resource = Resource("api/v1", "configmaps");

#[derive(Deserialize)]
struct Page<T> {
    items: Option<Vec<T>>,
    metadata: Cursor,
}

#[derive(Deserialize)]
struct Cursor {
    r#continue: Option<String>,
}

impl Resource {
    /// With no namespace, across the cluster.
    pub fn path(self, namespace: Option<&str>) -> String {
        let Self(group, plural) = self;
        match namespace {
            Some(namespace) => format!("/{group}/namespaces/{}/{plural}", escaped(namespace)),
            None => format!("/{group}/{plural}"),
        }
    }
}

pub fn escaped(segment: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'-');
    percent_encoding::utf8_percent_encode(segment, RESERVED).to_string()
}

impl Api {
    pub fn new(login: Login) -> Self {
        Self { login, session: Lazy::default(), slots: Semaphore::new(REQUESTS_IN_FLIGHT) }
    }

    pub async fn context_namespace(&self) -> Result<Option<String>, Failure> {
        Ok(self.session().await?.namespace)
    }

    /// It does not queue behind the requests in flight.
    pub async fn probe(&self, namespace: Option<&str>) -> Result<(), Failure> {
        self.send(&PODS.path(namespace), &[("limit", "1")], METADATA_ONLY).await.map(drop)
    }

    pub async fn text(&self, path: &str, query: &[(&str, &str)]) -> Result<Vec<u8>, Failure> {
        let _slot = self.slots.acquire().await;
        self.send(path, query, "*/*").await
    }

    /// The objects of each namespace, and a gap if some were left.
    pub async fn list<T: DeserializeOwned + Send + 'static>(
        &self,
        resource: Resource,
        namespaces: &[Option<String>],
    ) -> Result<(Vec<T>, Option<String>), Failure> {
        // What a ConfigMap holds is none of our business.
        let accept = if resource.1 == CONFIG_MAPS.1 { METADATA_ONLY } else { WHOLE };
        let (mut objects, mut gap) = (Vec::new(), None);
        for path in namespaces.iter().map(|namespace| resource.path(namespace.as_deref())) {
            let mut cursor = String::new();
            for _ in 0..MAX_PAGES {
                let _slot = self.slots.acquire().await;
                let body =
                    self.send(&path, &[("limit", PAGE), ("continue", &cursor)], accept).await?;
                let parse = move || serde_json::from_slice::<Page<T>>(&body);
                let page = off_thread(parse).await?;
                let page =
                    page.map_err(|error| Failure::unavailable(format!("{path}: {error}")))?;
                objects.extend(page.items.into_iter().flatten());
                cursor = page.metadata.r#continue.unwrap_or_default();
                if cursor.is_empty() {
                    break;
                }
            }
            if !cursor.is_empty() {
                let (count, plural) = (objects.len(), resource.1);
                gap = Some(format!("only {count} {plural} were read; set `namespaces`"));
            }
        }
        Ok((objects, gap))
    }

    async fn send(
        &self,
        path: &str,
        query: &[(&str, &str)],
        accept: &str,
    ) -> Result<Vec<u8>, Failure> {
        let query =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        let request = http::Request::get(format!("{path}?{query}")).header("accept", accept);
        let request = request.body(Vec::new().into()).map_err(Failure::bad_query)?;
        let context = &self.login.context;
        let lost = |error: kube::Error| {
            // kube wraps a failed token refresh in `Error::Service`.
            let mut causes = std::iter::successors(Some(&error as &dyn Error), |&e| e.source());
            match causes.find_map(<dyn Error>::downcast_ref::<kube::client::AuthError>) {
                Some(refusal) => self.refused(&refusal.to_string()),
                None => Failure::unavailable(format!(
                    "cannot reach the API server of context `{context}`: {}",
                    root_cause(&error)
                )),
            }
        };
        let (head, mut stream) =
            self.session().await?.client.send(request).await.map_err(lost)?.into_parts();
        let mut body = Vec::new();
        while let Some(frame) = stream.frame().await {
            body.extend_from_slice(&frame.map_err(lost)?.into_data().unwrap_or_default());
            if body.len() > MAX_BODY_BYTES {
                return Err(Failure::bad_query("the answer passed the limit of 64 MiB"));
            }
        }
        if head.status.is_success() {
            return Ok(body);
        }
        let status: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let said = status["message"].as_str().map_or(head.status.to_string(), str::to_owned);
        Err(match head.status.as_u16() {
            401 => self.refused(&said),
            403 => Failure::new(
                FailureKind::Refused,
                format!("{said}; grant the `view` role, or set `namespaces` to those you may read"),
            ),
            400 | 404 | 410 | 422 => Failure::bad_query(said),
            _ => Failure::unavailable(said),
        })
    }

    fn refused(&self, said: &str) -> Failure {
        self.session.expire();
        self.login.refusal(said)
    }

    async fn session(&self) -> Result<Session, Failure> {
        let open = || self.login.clone().open();
        let session = self.session.get(open).await?;
        if !session.is_expired() {
            return Ok(session);
        }
        self.session.expire();
        self.session.get(open).await
    }
}
