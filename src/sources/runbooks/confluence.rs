//! Confluence, Cloud or Data Center. Its search finds candidates, and the library judges them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use async_trait::async_trait;
use http::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::{
    Wanted,
    html::{self, Markdown, PageReference},
    index::words,
    library::Library,
    off_thread,
    page::Page,
    site::is_under,
};
use crate::{
    domain::{Capability, Data, Failure, Request},
    http::{Client, Service},
    sources::{Backend, Kind, Reading},
};

pub(super) const KIND: Kind = ("confluence", |config, masker| {
    let (client, rest) = Client::new(&config.settings, Service::default(), masker)?;
    Ok(Arc::new(Confluence { client, settings: rest.parse()? }))
});

const SEARCH: &str = "rest/api/content/search";
const WITH_BODY: (&str, &str) = ("expand", "body.storage,space");
const CANDIDATES: usize = 25;
const MAX_RESULT_PAGES: usize = 5;
const MAX_WORDS: usize = 12;
/// The limit on included pages that are fetched for one runbook.
const MAX_INCLUDES: usize = 8;

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// Space keys; with none, every space is searched.
    spaces: Vec<String>,
    /// With any, only pages that have one of them.
    labels: Vec<String>,
}

struct Confluence {
    client: Client,
    settings: Settings,
}

#[derive(Deserialize)]
struct Results {
    results: Vec<Content>,
    #[serde(rename = "_links", default)]
    links: Links,
}

#[derive(Deserialize)]
struct Content {
    id: String,
    title: String,
    #[serde(default)]
    body: Value,
    #[serde(default)]
    space: Value,
    #[serde(rename = "_links", default)]
    links: Links,
}

/// `next` and `webui` are relative to `base`.
#[derive(Deserialize, Default)]
struct Links {
    /// The site as a browser reaches it. With a scoped token, `url` is Atlassian's API gateway.
    base: Option<String>,
    next: Option<String>,
    webui: Option<String>,
}

impl Content {
    fn get_storage(&self) -> &str {
        self.body["storage"]["value"].as_str().unwrap_or_default()
    }
}

/// A page, converted.
struct Document {
    content: Content,
    location: String,
    markdown: Markdown,
}

impl Document {
    fn new(content: Content, site: &str) -> Self {
        let Links { base, webui, .. } = &content.links;
        let by_id = || format!("/pages/viewpage.action?pageId={}", content.id);
        let path = webui.clone().unwrap_or_else(by_id);
        let location = format!("{}{path}", base.as_deref().unwrap_or(site));
        Self { location, markdown: html::to_markdown(content.get_storage()), content }
    }

    fn parse_pages(&self) -> Vec<Page> {
        let title = &self.content.title;
        Page::parse(&format!("# {title}\n\n{}", self.markdown.text), title, &self.location)
    }

    fn is_in(&self, reading: &Reading) -> bool {
        let Data::Runbooks(runbooks) = &reading.data else { return false };
        runbooks.iter().any(|runbook| runbook.location.split('#').next() == Some(&self.location))
    }
}

/// Runs the library on `documents`, and returns them with its result.
async fn select_runbooks(
    documents: Vec<Document>,
    query: Wanted,
    is_linked: bool,
) -> Result<(Vec<Document>, Reading), Failure> {
    off_thread(move || {
        let library = Library::new(documents.iter().flat_map(Document::parse_pages).collect());
        let reading = if is_linked { library.only(&query) } else { library.find(&query) };
        (documents, reading)
    })
    .await
}

fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

impl Confluence {
    fn site(&self) -> String {
        self.client.url().as_str().trim_end_matches('/').to_owned()
    }

    fn runbook_pages(&self) -> String {
        let mut cql = "type = page".to_owned();
        for (field, values) in [("space", &self.settings.spaces), ("label", &self.settings.labels)]
        {
            if !values.is_empty() {
                let quoted: Vec<_> = values.iter().map(|value| quote(value)).collect();
                cql += &format!(" AND {field} in ({})", quoted.join(", "));
            }
        }
        cql
    }

    async fn fetch_first_result(&self) -> Result<Results, Failure> {
        let query = [("cql", self.runbook_pages()), ("limit", "1".to_owned())];
        self.client.get(SEARCH).query(&query).probe().fetch().await
    }

    async fn any_page(&self) -> Result<Option<Content>, Failure> {
        Ok(self.fetch_first_result().await?.results.into_iter().next())
    }

    /// Whether `url` is on this site. Only the configured address is ever requested.
    async fn is_own_link(&self, url: &Url) -> Result<bool, Failure> {
        if is_under(url, self.client.url()) {
            return Ok(true);
        }
        let base = self.fetch_first_result().await?.links.base;
        Ok(base.and_then(|base| Url::parse(&base).ok()).is_some_and(|base| is_under(url, &base)))
    }

    async fn find_by_title(&self, space: &str, title: &str) -> Result<Option<Content>, Failure> {
        let cql = format!("type = page AND space = {} AND title = {}", quote(space), quote(title));
        Ok(self.search(&cql).await?.into_iter().next())
    }

    /// Replaces the `include` macros of `document`. One that cannot be fetched stays an omission.
    async fn resolve_includes(&self, document: &mut Document) {
        let own_space = document.content.space["key"].as_str().unwrap_or_default();
        let references = document.markdown.missing_includes.iter().take(MAX_INCLUDES);
        let fetches = references.map(|page: &PageReference| async move {
            let space = page.space.as_deref().unwrap_or(own_space);
            let content = self.find_by_title(space, &page.title).await.ok()??;
            Some((page.clone(), html::to_markdown(content.get_storage())))
        });
        let (mut pages, mut omissions) = (BTreeMap::new(), BTreeSet::new());
        for (page, markdown) in futures::future::join_all(fetches).await.into_iter().flatten() {
            pages.insert(page, markdown.text);
            omissions.extend(markdown.omissions);
        }
        if !pages.is_empty() {
            let storage = document.content.get_storage();
            document.markdown = html::to_markdown_with_includes(storage, &pages);
            document.markdown.omissions.extend(omissions);
        }
    }

    /// The best few by Confluence's own ranking. A server may cut a page short, and offer the next.
    async fn search(&self, cql: &str) -> Result<Vec<Content>, Failure> {
        let limit = CANDIDATES.to_string();
        let mut call = self.client.get(SEARCH).query(&[("cql", cql), ("limit", &limit), WITH_BODY]);
        let mut found = Vec::new();
        for _ in 0..MAX_RESULT_PAGES {
            let Results { results, links } = call.fetch().await?;
            found.extend(results.into_iter().map(|mut content| {
                content.links.base.clone_from(&links.base);
                content
            }));
            let next = links.next.and_then(|next| Url::parse(&(self.site() + &next)).ok());
            match next.filter(|_| found.len() < CANDIDATES) {
                Some(next) => call = self.client.call_url(Method::GET, next),
                None => break,
            }
        }
        Ok(found)
    }

    /// The page behind `/pages/ID/…`, `?pageId=ID` or `/display/SPACE/Title`.
    async fn linked(&self, url: &Url) -> Result<Option<Content>, Failure> {
        let after =
            |name: &'static str| url.path().split('/').skip_while(move |it| *it != name).skip(1);
        let in_query = url.query_pairs().find(|(name, _)| name == "pageId").map(|it| it.1);
        let id =
            in_query.as_deref().or(after("pages").next()).and_then(|id| id.parse::<u64>().ok());
        if let Some(id) = id {
            let call = self.client.get(&format!("rest/api/content/{id}")).query(&[WITH_BODY]);
            let reply = call.reply().await?;
            if reply.status == StatusCode::NOT_FOUND {
                return Ok(None);
            }
            return off_thread(|| reply.success()?.json().map(Some)).await?;
        }
        let decoded = |part: &str| {
            percent_decode_str(&part.replace('+', " ")).decode_utf8_lossy().into_owned()
        };
        let [space, title] = &after("display").map(decoded).collect::<Vec<_>>()[..] else {
            return Ok(None);
        };
        self.find_by_title(space, title).await
    }

    /// Only letters, digits and spaces are searched for: all else has a meaning to the search engine.
    async fn candidates(&self, wanted: &Wanted) -> Result<Vec<Content>, Failure> {
        let alert = wanted.alert.as_deref().unwrap_or_default();
        let name = alert.replace(|c: char| !c.is_alphanumeric(), " ").trim().to_lowercase();
        let mut seen = BTreeSet::new();
        let all = words(alert).chain(words(&wanted.text)).filter(|word| seen.insert(word.clone()));
        let any: Vec<_> =
            all.take(MAX_WORDS).map(|word| format!("text ~ {}", quote(&word))).collect();
        let by_name = (!name.is_empty()).then(|| format!("text ~ {}", quote(&name)));
        let by_words = (!any.is_empty()).then(|| format!("({})", any.join(" OR ")));
        let searches = by_name.into_iter().chain(by_words).map(|condition| async move {
            self.search(&format!("{} AND {condition}", self.runbook_pages())).await
        });
        let mut ids = BTreeSet::new();
        let found = futures::future::try_join_all(searches).await?.into_iter().flatten();
        Ok(found.filter(|content| ids.insert(content.id.clone())).collect())
    }
}

#[async_trait]
impl Backend for Confluence {
    fn capabilities(&self) -> Vec<Capability> {
        vec![Capability::Runbooks]
    }

    async fn probe(&self) -> Result<String, Failure> {
        let page = self.any_page().await?;
        Ok(page.map_or("no pages".to_owned(), |page| format!("pages such as \"{}\"", page.title)))
    }

    async fn shortcomings(&self) -> Vec<String> {
        let problem = "no page is visible; check `spaces`, `labels` and the credential";
        Vec::from_iter(matches!(self.any_page().await, Ok(None)).then(|| problem.to_owned()))
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        let (wanted, site) = (Wanted::try_from(&request.query)?, self.site());
        let link = wanted.url.as_deref().and_then(|url| Url::parse(url).ok());
        let (mut linked, mut notes) = (None, Vec::new());
        if let Some(url) = link
            && self.is_own_link(&url).await?
        {
            linked = self.linked(&url).await?;
            notes.extend(linked.is_none().then(|| format!("found no page at {url}")));
        }
        let is_linked = linked.is_some();
        let contents = match linked {
            Some(content) => vec![content],
            None => self.candidates(&wanted).await?,
        };
        let convert = move || contents.into_iter().map(|page| Document::new(page, &site)).collect();
        let documents = off_thread(convert).await?;
        // Includes cost a request each, so they are fetched only for the pages that are selected.
        let (mut documents, selection) =
            select_runbooks(documents, wanted.clone(), is_linked).await?;
        for document in documents.iter_mut().filter(|page| is_linked || page.is_in(&selection)) {
            self.resolve_includes(document).await;
        }
        let (documents, mut reading) = select_runbooks(documents, wanted, is_linked).await?;
        for document in &documents {
            if is_linked || document.is_in(&reading) {
                reading.gaps.extend(document.markdown.describe_omissions(&document.location));
            }
        }
        Ok(Reading { notes, ..reading })
    }
}
