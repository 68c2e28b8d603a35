//! Credentials, redirects, proxies and limits, seen from the server's side.

use std::time::Duration;

use futures::future::join_all;
use hmac::{Hmac, KeyInit, Mac};
use sentinel::{
    config::Section,
    domain::{FailureKind, Query},
    http::{Client, Service},
    mask::Masker,
};
use serde_json::json;
use sha2::{Digest, Sha256};
use wiremock::{MockServer, Request, ResponseTemplate};

use super::{assert_holds, backend, backend_at, examine, json_reply, last_hour, serving};
use crate::support::User;

const ALERTS: &str = "/api/v2/alerts";
const SECRET: &str = "plum-orchard-velvet";

fn source(url: &str, keys: &str) -> String {
    format!("[[source]]\nkind = 'alertmanager'\nurl = '{url}'\n{keys}")
}

fn header(request: &Request, name: &str) -> String {
    request.headers.get(name).map_or("", |value| value.to_str().unwrap()).to_owned()
}

async fn last_request(server: &MockServer) -> Request {
    server.received_requests().await.unwrap().pop().unwrap()
}

#[tokio::test]
async fn each_kind_of_credential_reaches_the_server_under_its_prefix() {
    let server = serving("/behind/api/v2/alerts", json_reply(200, json!([]))).await;
    let user = User::default();
    user.write(".config/sentinel/token", format!("\u{feff}{SECRET}\r\n"));
    let bearer = format!("Bearer {SECRET}");
    let cases = [
        ("token_env = 'KEY'", "authorization", bearer.as_str()),
        ("token_file = 'token'", "authorization", &bearer),
        ("token_command = ['printenv', 'KEY']\npass_env = ['KEY']", "authorization", &bearer),
        (
            "username = 'me'\npassword_env = 'KEY'",
            "authorization",
            "Basic bWU6cGx1bS1vcmNoYXJkLXZlbHZldA==",
        ),
        ("headers = { X-Key = { env = 'KEY' } }", "x-key", SECRET),
        ("headers = { X-Team = 'shop' }", "x-team", "shop"),
        ("tenant = 'a|b'", "x-scope-orgid", "a|b"),
    ];
    for (keys, name, value) in cases {
        let config = source(&format!("{}/behind/", server.uri()), keys);
        let check = examine(&user, &config, &[("KEY", SECRET)]);
        assert_eq!(check["state"], "ok", "{keys}: {check}");
        assert_eq!(header(&last_request(&server).await, name), value, "{keys}");
    }
}

#[tokio::test]
async fn a_refusal_is_no_outage_and_an_echoed_credential_is_masked() {
    let server = serving(ALERTS, json_reply(401, json!({"message": format!("{SECRET}?")}))).await;
    let user = User::default();
    let with_login = server.uri().replace("//", &format!("//me:{SECRET}@"));
    for config in [source(&server.uri(), "token_env = 'KEY'"), source(&with_login, "")] {
        let check = examine(&user, &config, &[("KEY", SECRET)]);
        assert_eq!(check["state"], "refused");
        assert_holds(&check, "the credential was refused");
        assert!(!check.to_string().contains(SECRET), "{check}");
    }
    assert_holds(examine(&user, &source(&server.uri(), ""), &[]), "it wants a credential");
    assert_holds(
        examine(&user, &source(&server.uri(), "token_env = 'KEY'"), &[]),
        "KEY is not set",
    );
    let unlisted = source(&server.uri(), "token_command = ['printenv', 'KEY']");
    assert_holds(examine(&user, &unlisted, &[("KEY", SECRET)]), "`printenv` exited with 1");
}

#[tokio::test]
async fn a_rotated_token_is_read_again_after_a_refusal() {
    let accepts_new = |request: &Request| {
        json_reply(
            if header(request, "authorization") == "Bearer new" { 200 } else { 401 },
            json!([]),
        )
    };
    let (server, user) = (serving(ALERTS, accepts_new).await, User::default());
    let file = user.write("token", "old");
    let source = backend(&source(&server.uri(), &format!("token_file = {file:?}")));
    assert_eq!(source.probe().await.unwrap_err().kind, FailureKind::Refused);
    user.write("token", "new");
    let recovered = async {
        while source.probe().await.is_err() {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), recovered).await.unwrap();
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_origin() {
    let elsewhere = serving(ALERTS, json_reply(200, json!([]))).await;
    let redirect = |to: String| ResponseTemplate::new(307).insert_header("location", to);
    let server = serving(ALERTS, redirect(format!("{}{ALERTS}", elsewhere.uri()))).await;
    let keys = format!("headers = {{ Api-Key = '{SECRET}' }}");
    let failure = backend(&source(&server.uri(), &keys)).probe().await.unwrap_err();
    assert_holds(failure, &format!("redirects to {}", elsewhere.uri()));
    assert!(elsewhere.received_requests().await.unwrap().is_empty());

    let moved = wiremock::Mock::given(wiremock::matchers::path("/old/api/v2/alerts"));
    moved.respond_with(redirect(ALERTS.to_owned())).mount(&elsewhere).await;
    backend(&source(&format!("{}/old", elsewhere.uri()), &keys)).probe().await.unwrap();
    assert_eq!(header(&last_request(&elsewhere).await, "api-key"), SECRET);
}

#[tokio::test]
async fn errors_are_classed_by_what_they_mean() {
    let cases = [
        (ResponseTemplate::new(400), FailureKind::BadQuery),
        (ResponseTemplate::new(403), FailureKind::Refused),
        (ResponseTemplate::new(404), FailureKind::Unavailable),
        (ResponseTemplate::new(429), FailureKind::Unavailable),
        (ResponseTemplate::new(502), FailureKind::Unavailable),
        (ResponseTemplate::new(504), FailureKind::Timeout),
        (ResponseTemplate::new(200).set_body_string("<html>Sign in"), FailureKind::Unavailable),
    ];
    for (reply, kind) in cases {
        let server = serving(ALERTS, reply).await;
        let failure = backend_at("alertmanager", &server).read(&last_hour(Query::Alerts)).await;
        assert_eq!(failure.unwrap_err().kind, kind);
        assert_eq!(server.received_requests().await.unwrap().len(), 1);
    }
}

#[tokio::test]
async fn four_requests_fly_at_once_and_a_probe_passes_them() {
    let slow_unless_probe = |request: &Request| {
        let delay = Duration::from_secs(if request.url.query().is_some() { 0 } else { 600 });
        ResponseTemplate::new(200).set_delay(delay)
    };
    let server = serving("/", slow_unless_probe).await;
    let section = Section::from_pairs("test", [("url", server.uri().into())]);
    let (client, _) = Client::new(&section, Service::default(), &Masker::default()).unwrap();
    tokio::spawn(join_all((0..10).map(|_| client.get("").send())));
    while server.received_requests().await.unwrap().len() < 4 {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    client.get("").query(&[("probe", "")]).probe().send().await.unwrap();
    assert_eq!(server.received_requests().await.unwrap().len(), 5);
}

#[tokio::test]
async fn a_proxy_is_used_when_named_and_never_by_default_for_loopback() {
    let proxy = serving(ALERTS, json_reply(200, json!([]))).await;
    let server = serving(ALERTS, json_reply(200, json!([]))).await;
    let user = User::default();
    let by_default = examine(&user, &source(&server.uri(), ""), &[("HTTP_PROXY", &proxy.uri())]);
    assert_eq!(by_default["state"], "ok");
    assert!(proxy.received_requests().await.unwrap().is_empty());

    server.reset().await;
    let named = format!("proxy = '{}'", proxy.uri().replace("//", "//me:secret@"));
    assert_eq!(examine(&user, &source(&server.uri(), &named), &[])["state"], "ok");
    let request = last_request(&proxy).await;
    assert_eq!(header(&request, "host"), server.address().to_string());
    assert_eq!(header(&request, "proxy-authorization"), "Basic bWU6c2VjcmV0");
    assert!(server.received_requests().await.unwrap().is_empty());
}

/// The signature that AWS would compute, by its published algorithm.
fn aws_signature(request: &Request, signed_headers: &str) -> String {
    let hash = |bytes: &[u8]| hex::encode(Sha256::digest(bytes));
    let sign = |key: Vec<u8>, text: &str| {
        let mac = Hmac::<Sha256>::new_from_slice(&key).unwrap();
        mac.chain_update(text).finalize().into_bytes().to_vec()
    };
    let line = |name| format!("{name}:{}\n", header(request, name));
    let canonical = [
        request.method.as_str(),
        request.url.path(),
        request.url.query().unwrap_or_default(),
        &signed_headers.split(';').map(line).collect::<String>(),
        signed_headers,
        &hash(&request.body),
    ];
    let time = header(request, "x-amz-date");
    let scope = [&time[..8], "eu-west-1", "aps", "aws4_request"];
    let digest = hash(canonical.join("\n").as_bytes());
    let key = scope.into_iter().fold(format!("AWS4{SECRET}").into_bytes(), sign);
    hex::encode(sign(key, &format!("AWS4-HMAC-SHA256\n{time}\n{}\n{digest}", scope.join("/"))))
}

#[tokio::test]
async fn requests_are_signed_for_aws_from_variables_or_a_profile() {
    let verifies = |request: &Request| {
        let authorization = header(request, "authorization");
        let signed = authorization.split("SignedHeaders=").nth(1).unwrap().split(',').next();
        let valid = authorization.ends_with(&aws_signature(request, signed.unwrap()));
        json_reply(if valid { 200 } else { 403 }, json!([]))
    };
    let (server, user) = (serving(ALERTS, verifies).await, User::default());
    let config = source(&server.uri(), "sigv4 = { region = 'eu-west-1', service = 'aps' }");
    let no_metadata = ("AWS_EC2_METADATA_DISABLED", "true");
    let with =
        |secret| [no_metadata, ("AWS_ACCESS_KEY_ID", "AKID"), ("AWS_SECRET_ACCESS_KEY", secret)];
    assert_eq!(examine(&user, &config, &with(SECRET))["state"], "ok");
    assert_eq!(examine(&user, &config, &with("another"))["state"], "refused");
    assert_holds(examine(&user, &config, &[no_metadata]), "no AWS credential");
    let profile = format!("[oncall]\naws_access_key_id = AKID\naws_secret_access_key = {SECRET}\n");
    user.write(".aws/credentials", profile);
    assert_eq!(examine(&user, &config, &[no_metadata, ("AWS_PROFILE", "oncall")])["state"], "ok");
}

#[test]
fn a_mistake_in_the_settings_names_its_line_and_its_fix() {
    let user = User::default();
    let cases = [
        ("tokn_env = 'KEY'", "unknown field `tokn_env`"),
        ("token = 'plum-orchard-velvet'", "use `token_env`"),
        ("token_env = 'plum-orchard-velvet'", "the name of a variable"),
        ("token_command = 'pass show prod'", "takes a list"),
        ("username = 'me'", "goes with `password_env`"),
        ("ca_file = 'config.toml'", "no PEM certificate"),
        ("headers = { X-Team = \"a\\nb\" }", "cannot be a header"),
        ("proxy = 'proxy:3128'", "starts with http://"),
    ];
    for (keys, fix) in cases {
        user.configure(&source("http://127.0.0.1:1", keys));
        let message = user.refusal(&["ask"]);
        assert_holds(&message, "config.toml:4");
        assert_holds(&message, fix);
        assert!(!message.contains(SECRET));
    }
}

#[tokio::test]
async fn a_refused_aws_credential_is_read_again() {
    let user = User::default();
    let write_profile = |key: &str| {
        format!("[default]\naws_access_key_id = {key}\naws_secret_access_key = {SECRET}\n")
    };
    let (file, rotated) =
        (user.write(".aws/credentials", write_profile("OLD")), write_profile("NEW"));
    // The first key passes the probe, and is rotated during the read that follows.
    let request_count = std::sync::atomic::AtomicUsize::new(0);
    let respond = move |request: &Request| {
        let is_first = request_count.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 0;
        if is_first || header(request, "authorization").contains("Credential=NEW/") {
            return json_reply(200, json!([]));
        }
        std::fs::write(&file, &rotated).unwrap();
        // A credential is not read again within 3 s of the last time.
        json_reply(403, json!({})).set_delay(Duration::from_millis(3100))
    };
    let server = serving(ALERTS, respond).await;
    let config = source(&server.uri(), "sigv4 = { region = 'eu-west-1', service = 'aps' }");
    examine(&user, &config, &[("AWS_EC2_METADATA_DISABLED", "true")]);
    let requests = server.received_requests().await.unwrap();
    assert_holds(header(requests.last().unwrap(), "authorization"), "Credential=NEW/");
}

/// A SOCKS5 proxy that connects every client to `upstream`. Returns its URL.
async fn start_socks_proxy(upstream: std::net::SocketAddr) -> String {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::{TcpListener, TcpStream},
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("socks5://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let (mut client, _) = listener.accept().await.unwrap();
        for reply in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
            let mut message = [0; 64];
            assert!(client.read(&mut message).await.unwrap() > 0 && message[0] == 5);
            client.write_all(reply).await.unwrap();
        }
        let mut server = TcpStream::connect(upstream).await.unwrap();
        let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
    });
    url
}

#[tokio::test]
async fn a_socks_proxy_carries_requests() {
    let server = serving(ALERTS, json_reply(200, json!([]))).await;
    let proxy = start_socks_proxy(*server.address()).await;
    backend(&source("http://127.0.0.1:1", &format!("proxy = '{proxy}'"))).probe().await.unwrap();
}
