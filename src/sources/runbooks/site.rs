//! The page that an alert's `runbook_url` names, if it is on a site that the user configured.
//! An alert is data: it must not be able to send us, or a credential, anywhere else.

use std::sync::Arc;

use async_trait::async_trait;
use http::{Method, StatusCode, header};
use url::Url;

use super::{MAX_PAGE_BYTES, Wanted, html, library::Library, off_thread, page::Page};
use crate::{
    domain::{Capability, Data, Failure, Request},
    http::{Client, Reply, Service},
    sources::{Backend, Kind, NoSettings, Reading},
};

pub(super) const KIND: Kind = ("runbook-site", |config, masker| {
    let service = Service { follows_redirects: false, ..Service::default() };
    let (client, rest) = Client::new(&config.settings, service, masker)?;
    rest.parse::<NoSettings>()?;
    Ok(Arc::new(Site { client }))
});

const MAX_REDIRECTS: usize = 5;

struct Site {
    client: Client,
}

/// Whether `url` has the configured origin, and a path below the configured one.
pub(super) fn is_under(url: &Url, base: &Url) -> bool {
    let below = url.path().strip_prefix(base.path().trim_end_matches('/'));
    let hides_a_slash =
        |path: &str| ["%2f", "%5c"].iter().any(|it| path.to_lowercase().contains(it));
    url.origin() == base.origin()
        && url.username().is_empty()
        && below
            .is_some_and(|path| (path.is_empty() || path.starts_with('/')) && !hides_a_slash(path))
}

impl Site {
    /// Follows redirects that stay on the site, such as the one that adds a last slash.
    async fn fetch(&self, mut url: Url) -> Result<Reply, Failure> {
        let mut redirects = 0..MAX_REDIRECTS;
        loop {
            let call = self.client.call_url(Method::GET, url.clone());
            let reply = call.limit(MAX_PAGE_BYTES).reply().await?;
            let target =
                reply.headers.get(header::LOCATION).filter(|_| reply.status.is_redirection());
            match target.and_then(|target| url.join(target.to_str().ok()?).ok()) {
                Some(next) if is_under(&next, self.client.url()) && redirects.next().is_some() => {
                    url = next;
                }
                _ => return Ok(reply),
            }
        }
    }
}

fn nothing(note: String) -> Reading {
    Reading { notes: vec![note], ..Data::Runbooks(Vec::new()).into() }
}

#[async_trait]
impl Backend for Site {
    fn capabilities(&self) -> Vec<Capability> {
        vec![Capability::Runbooks]
    }

    /// Many sites have no page at their root, so any answer but a server's error will do.
    async fn probe(&self) -> Result<String, Failure> {
        let reply = self.client.call(Method::HEAD, "").probe().reply().await?;
        match reply.status.as_u16() {
            401 | 407 | 500 | 502.. => Err(reply.failure()),
            _ => Ok("a site for the links of alerts".to_owned()),
        }
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        let wanted = Wanted::try_from(&request.query)?;
        let link = wanted.url.as_deref().and_then(|url| Url::parse(url).ok());
        let Some(mut url) = link.filter(|url| is_under(url, self.client.url())) else {
            let site = self.client.url();
            return Ok(nothing(format!("this source reads only an alert's link under {site}")));
        };
        url.set_fragment(None);
        let reply = self.fetch(url.clone()).await?;
        if matches!(reply.status, StatusCode::NOT_FOUND | StatusCode::GONE) {
            return Ok(nothing(format!(
                "the alert's link is broken: {url} answered {}",
                reply.status
            )));
        }
        let reply = reply.success()?;
        off_thread(move || {
            let mut text =
                String::from_utf8_lossy(&reply.body).trim_start_matches('\u{feff}').to_owned();
            let kind = reply.headers.get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
            let mut gaps = Vec::from_iter(reply.gap());
            if kind.is_some_and(|kind| kind.contains("html")) {
                let markdown = html::to_markdown(&text);
                gaps.extend(markdown.describe_omissions(url.as_str()));
                text = markdown.text;
            }
            let name = url.path().rsplit('/').find(|part| !part.is_empty()).unwrap_or("runbook");
            let mut reading = Library::new(Page::parse(&text, name, url.as_str())).only(&wanted);
            reading.gaps.extend(gaps);
            Ok(reading)
        })
        .await?
    }
}
