//! Confluence, against a strict fake of its documented search: it checks the credential and the
//! CQL, sends bodies only when asked, and cuts every page of results to two.

use std::{collections::HashMap, sync::Arc};

use regex::Regex;
use sentinel::{
    domain::{FailureKind, SectionRole},
    sources::Backend,
};
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::method};

use super::{configured, find, wanted};
use crate::support::User;

const STEPS: &str = r#"<p>The queue stalls.</p><h2>Mitigation</h2><ul><li><p>Kick it &mdash; once</p></li></ul>
<ac:structured-macro ac:name="code"><ac:parameter ac:name="language">bash</ac:parameter>
<ac:plain-text-body><![CDATA[qctl kick < ids && echo "ok"]]></ac:plain-text-body></ac:structured-macro>"#;

const MACROS: &str = r#"<ac:structured-macro ac:name="warning"><ac:parameter ac:name="title">Never fail over twice</ac:parameter>
<ac:rich-text-body><p>Ask in M&uuml;nchen. <del>Run purge.</del></p></ac:rich-text-body></ac:structured-macro>
<p>See <ac:link><ri:page ri:content-title="Replica guide"/></ac:link> and <a href="https://grafana.example.com/d/1?a=1&amp;b=2">the dashboard</a>.</p>
<h2>Rollback</h2><ac:structured-macro ac:name="include"><ac:parameter ac:name=""><ac:link><ri:page ri:content-title="Shared steps"/></ac:link></ac:parameter></ac:structured-macro>"#;

const UNREADABLE_MACROS: &str = r#"<p>Follow the diagram.</p><ac:structured-macro ac:name="drawio"/>
<ac:structured-macro ac:name="include"><ac:parameter ac:name=""><ac:link><ri:page ri:content-title="Restricted"/></ac:link></ac:parameter></ac:structured-macro>"#;

/// The site as a browser reaches it. The fake stands for the API gateway.
const SITE: &str = "https://wiki.example.com/wiki";

/// Space, title and body; a page's id is its place.
const PAGES: [(&str, &str, &str); 8] = [
    ("OPS", "Meeting notes", "<p>The lunch queue is long.</p>"),
    ("OPS", "Roadmap", "<p>Replace the queue.</p>"),
    ("OPS", "Holidays", "<p>Nobody is stuck at work.</p>"),
    ("OPS", "Queue stuck", STEPS),
    ("HR", "Hiring queue stuck", "<p>Ask a recruiter.</p>"),
    ("OPS", "Replica lag", MACROS),
    ("OPS", "Shared steps", "<p>Run <code>undo</code>.</p>"),
    ("OPS", "Network map", UNREADABLE_MACROS),
];

fn content(id: usize, query: &HashMap<String, String>) -> Value {
    let (space, title, body) = PAGES[id];
    let links = json!({"webui": format!("/spaces/{space}/pages/{id}")});
    let mut page = json!({"id": id.to_string(), "type": "page", "title": title, "_links": links});
    let is_expanded =
        |part| query.get("expand").is_some_and(|list| list.split(',').any(|name| name == part));
    if is_expanded("space") {
        page["space"] = json!({"key": space});
    }
    if is_expanded("body.storage") {
        page["body"] = json!({"storage": {"value": body, "representation": "storage"}});
    }
    page
}

fn search(query: &HashMap<String, String>) -> Option<Value> {
    let term = r#"text ~ "[\w ]+""#;
    let grammar = format!(
        r#"^type = page AND space (?:in \("(\w+)"\)|= "(\w+)")(?: AND (?:title = "([^"\\]+)"|{term}|\({term}(?: OR {term})*\)))?$"#
    );
    let cql = query.get("cql")?;
    let parts = Regex::new(&grammar).unwrap().captures(cql)?;
    let terms: Vec<_> =
        cql.split("text ~ \"").skip(1).filter_map(|it| it.split('"').next()).collect();
    let matches = (0..PAGES.len()).filter(|id| {
        let (space, title, body) = PAGES[*id];
        let text = format!("{title} {body}").to_lowercase();
        parts.get(1).or(parts.get(2)).is_some_and(|it| it.as_str() == space)
            && parts.get(3).is_none_or(|it| it.as_str() == title)
            && (terms.is_empty() || terms.iter().any(|term| text.contains(term)))
    });
    let start: usize = query.get("cursor").map_or(0, |it| it.parse().unwrap());
    let rest: Vec<_> = matches.skip(start).map(|id| content(id, query)).collect();
    let mut body =
        json!({"results": rest[..rest.len().min(2)], "_links": {"base": SITE, "context": "/wiki"}});
    if rest.len() > 2 {
        let mut next = url::form_urlencoded::Serializer::new(String::new());
        next.extend_pairs(query.iter().filter(|it| it.0 != "cursor"));
        next.append_pair("cursor", &(start + 2).to_string());
        body["_links"]["next"] = format!("/rest/api/content/search?{}", next.finish()).into();
    }
    Some(body)
}

fn respond(request: &Request) -> ResponseTemplate {
    let query = request.url.query_pairs().into_owned().collect();
    let (status, body) = match request.url.path().strip_prefix("/wiki/rest/api/content/") {
        _ if request.headers.get("authorization").is_none_or(|it| it != "Bearer letmein") => {
            (401, None)
        }
        Some("search") => (400, search(&query)),
        id => (
            404,
            id.and_then(|it| it.parse().ok()).filter(|it| *it < PAGES.len()).map(|id| {
                let mut page = content(id, &query);
                page["_links"]["base"] = SITE.into();
                page
            }),
        ),
    };
    match body {
        Some(body) => ResponseTemplate::new(200).set_body_json(body),
        None => ResponseTemplate::new(status)
            .set_body_json(json!({"statusCode": status, "message": "No"})),
    }
}

async fn connect(user: &User, token: &str) -> (MockServer, Arc<dyn Backend>) {
    let server = MockServer::start().await;
    Mock::given(method("GET")).respond_with(respond).mount(&server).await;
    let (url, file) = (server.uri(), user.write("token", token));
    let toml = format!(
        "[[source]]\nkind = 'confluence'\nurl = '{url}/wiki'\ntoken_file = {file:?}\nspaces = ['OPS']"
    );
    (server, configured(&toml))
}

#[tokio::test]
async fn a_search_follows_pages_and_keeps_only_what_is_relevant() {
    let user = User::default();
    let (_server, backend) = connect(&user, "letmein").await;
    assert!(backend.probe().await.unwrap().contains("Meeting notes"));
    let found =
        find(&backend, wanted(r#"the "queue" is stuck\"#, Some("Queue\"Stuck*"), None)).await;
    let [page] = found.as_slice() else { panic!("{found:?}") };
    assert_eq!(page.location, format!("{SITE}/spaces/OPS/pages/3"));
    assert_eq!(page.sections[1].role, SectionRole::Mitigation);
    assert_eq!(page.sections[1].body, "- Kick it — once\n```\nqctl kick < ids && echo \"ok\"\n```");
    assert!(
        find(&backend, wanted("certificate expired on the queue broker", None, None))
            .await
            .is_empty()
    );
}

#[tokio::test]
async fn each_form_of_link_gives_its_page() {
    let user = User::default();
    let (server, backend) = connect(&user, "letmein").await;
    let link = |path| wanted("", None, Some(&format!("{}/wiki/{path}", server.uri())));
    for path in [
        "spaces/OPS/pages/3/Queue+stuck",
        "pages/viewpage.action?pageId=3",
        "display/OPS/Queue+stuck",
    ] {
        let found = find(&backend, link(path)).await;
        assert_eq!((&*found[0].title, found[0].exact), ("Queue stuck", true), "{path}");
    }
    let gone = backend.read(&link("spaces/OPS/pages/99")).await.unwrap();
    assert!(gone.data.is_empty() && gone.notes[0].contains("found no page"));
}

#[tokio::test]
async fn a_wrong_token_is_a_refusal_and_no_outage() {
    let user = User::default();
    let (_server, backend) = connect(&user, "wrong").await;
    assert_eq!(backend.probe().await.unwrap_err().kind, FailureKind::Refused);
}

#[tokio::test]
async fn macros_keep_their_titles_links_and_included_pages() {
    let user = User::default();
    let (_server, backend) = connect(&user, "letmein").await;
    let link = format!("{SITE}/spaces/OPS/pages/5");
    for request in [wanted("replica lag", None, None), wanted("", None, Some(&link))] {
        assert_eq!(backend.read(&request).await.unwrap().gaps, [""; 0]);
        let sections = find(&backend, request).await.remove(0).sections;
        assert_eq!(
            sections[0].body,
            "**Warning:** Never fail over twice Ask in München. ~~Run purge.~~\n\n\
             See Replica guide and the dashboard (https://grafana.example.com/d/1?a=1&b=2)."
        );
        assert_eq!((sections[1].role, &*sections[1].body), (SectionRole::Rollback, "Run `undo`."));
    }
}

#[tokio::test]
async fn content_that_cannot_be_read_is_a_gap() {
    let user = User::default();
    let (_server, backend) = connect(&user, "letmein").await;
    let gaps = backend.read(&wanted("network map", None, None)).await.unwrap().gaps.concat();
    assert!(gaps.contains("`drawio`") && gaps.contains("Restricted"), "{gaps}");
}
