//! An alert's `runbook_url`, followed only on a configured site.

use sentinel::domain::SectionRole;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::path};

use super::{configured, find, wanted};

pub const PAGE: &str = "<!doctype html><html><head><title>Site</title><meta charset=utf-8>\
    <script>if (a<b && c) { x = \"<h1>\" }</script></head><body><nav><ul><li>Home</ul></nav>\
    <h1 id=top>Queue stuck</h1><p>It backs up &amp; stalls.<h2>Mitigation</h2>\
    <ol><li>Run <code>qctl kick</code><li>Wait&nbsp;5 &lt; 10 min</ol><pre><code># drain\nqctl drain</code></pre>";

#[tokio::test]
async fn a_link_on_the_site_is_read_and_no_other_is_requested() {
    let (site, elsewhere) = (MockServer::start().await, MockServer::start().await);
    let moved = |to: &str| ResponseTemplate::new(301).insert_header("location", to);
    for (at, reply) in [
        ("/ops/queue", moved("/ops/queue/")),
        ("/ops/queue/", ResponseTemplate::new(200).set_body_raw(PAGE, "text/html")),
        ("/ops/disk.md", ResponseTemplate::new(200).set_body_string("# Disk\nUse `<path>`.")),
        ("/ops/up", moved("/admin")),
        (
            "/ops/odd",
            ResponseTemplate::new(200).set_body_raw("<p>Drain.<![if IE]><p>Kick.", "text/html"),
        ),
        ("/ops/away", moved(&elsewhere.uri())),
    ] {
        Mock::given(path(at)).respond_with(reply).mount(&site).await;
    }
    let base = site.uri();
    let backend = configured(&format!("[[source]]\nkind = 'runbook-site'\nurl = '{base}/ops'"));
    let link = |url: &str| wanted("", None, Some(url));
    backend.probe().await.unwrap();

    let page = find(&backend, link(&format!("{base}/ops/queue#mitigation"))).await.remove(0);
    assert_eq!((&*page.title, page.exact), ("Queue stuck", true));
    assert_eq!(page.sections[0].body, "It backs up & stalls.");
    assert_eq!(page.sections[1].role, SectionRole::Mitigation);
    assert_eq!(
        page.sections[1].body,
        "1. Run `qctl kick`\n2. Wait 5 < 10 min\n```\n# drain\nqctl drain\n```"
    );
    let markdown = find(&backend, link(&format!("{base}/ops/disk.md"))).await;
    assert_eq!(markdown[0].sections[0].body, "Use `<path>`.");
    let broken = backend.read(&link(&format!("{base}/ops/gone"))).await.unwrap();
    assert!(broken.notes[0].contains("link is broken"), "{broken:?}");
    assert!(backend.read(&link(&format!("{base}/ops/away"))).await.is_err());
    assert!(backend.read(&link(&format!("{base}/ops/up"))).await.is_err());
    assert!(site.received_requests().await.unwrap().iter().all(|it| it.url.path() != "/admin"));
    let odd = find(&backend, link(&format!("{base}/ops/odd"))).await.remove(0);
    assert_eq!(odd.sections[0].body, "Drain.\n\n(the rest of this page could not be read)");

    let asked = site.received_requests().await.unwrap().len();
    for path in ["/admin", "/ops/../admin", "/opsx", "/ops/..%2Fadmin"] {
        assert!(find(&backend, link(&format!("{base}{path}"))).await.is_empty());
    }
    assert!(find(&backend, link(&format!("{}/ops/queue", elsewhere.uri()))).await.is_empty());
    assert_eq!(site.received_requests().await.unwrap().len(), asked);
    assert!(elsewhere.received_requests().await.unwrap().is_empty());
}
