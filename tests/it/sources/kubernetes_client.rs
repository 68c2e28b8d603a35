//! Credential plug-ins, proxies and Argo Rollouts, against a fake API server.

use chrono::{TimeDelta, Utc};
use sentinel::domain::{FailureKind, Query};
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, matchers::any};

use super::{assert_holds, backend, data, examine, json_reply, last_hour};
use crate::support::User;

/// Serves `lists`, an object with the items of each plural, to the token `valid`.
async fn start_api_server(lists: Value) -> MockServer {
    let server = MockServer::builder().start().await;
    let respond = move |request: &Request| {
        if request.headers.get("authorization").is_none_or(|value| value != "Bearer valid") {
            return json_reply(401, json!({"kind": "Status", "message": "Unauthorized"}));
        }
        let plural = request.url.path().rsplit('/').next().unwrap();
        json_reply(200, json!({"items": lists[plural], "metadata": {}}))
    };
    Mock::given(any()).respond_with(respond).mount(&server).await;
    server
}

fn write_source(user: &User, server_url: &str, login: Value) -> String {
    let config = json!({
        "clusters": [{"name": "fake", "cluster": {"server": server_url}}],
        "users": [{"name": "fake", "user": login}],
        "contexts": [{"name": "fake", "context": {"cluster": "fake", "user": "fake"}}],
    });
    let file = user.write("kubeconfig", config.to_string());
    format!(
        "[[source]]\nkind = 'kubernetes'\ncontext = 'fake'\nlogs = false\nkubeconfig = {file:?}\n"
    )
}

/// A plug-in that runs `script`, and then prints a credential with this `status`.
fn create_plug_in(script: &str, status: Value) -> Value {
    let version = "client.authentication.k8s.io/v1";
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
    let script = format!("{script}; echo '{credential}'");
    json!({"exec": {"apiVersion": version, "command": "/bin/sh", "args": ["-c", script]}})
}

#[tokio::test]
async fn a_plug_in_slower_than_a_probe_runs_once_and_the_cluster_is_read() {
    let (server, user) = (start_api_server(json!({})).await, User::default());
    let runs = user.write("runs", "");
    let plug_in =
        create_plug_in(&format!("echo run >> {runs:?}; sleep 3"), json!({"token": "valid"}));
    user.configure(&format!("{}timeout = '60s'", write_source(&user, &server.uri(), plug_in)));
    let report = user.ask(&["--no-llm"]);
    assert_eq!(std::fs::read_to_string(runs).unwrap(), "run\n");
    let requests = server.received_requests().await.unwrap();
    assert!(requests.iter().any(|request| request.url.path().ends_with("/events")), "{report}");
}

#[tokio::test]
async fn a_plug_in_gets_the_environment_but_for_other_services_secrets() {
    let (server, user) = (start_api_server(json!({})).await, User::default());
    let dump = user.write("environment", "");
    let plug_in = create_plug_in(&format!("env > {dump:?}"), json!({"token": "valid"}));
    // The API server is on loopback, so the proxy must not be used.
    let passed = [
        ("AWS_PROFILE", "oncall"),
        ("AWS_SESSION_TOKEN", "session"),
        ("TELEPORT_CLUSTER", "eu-1"),
        ("HTTPS_PROXY", "http://127.0.0.1:1"),
        ("HTTP_PROXY", "http://127.0.0.1:1"),
        ("NO_PROXY", "example.com,"),
    ];
    let withheld = [("SHOP_API_KEY", "swordfish"), ("SHOP_DB", "postgres://app:swordfish@db/shop")];
    let config = write_source(&user, &server.uri(), plug_in);
    let check = examine(&user, &config, &[&passed[..], &withheld].concat());
    assert_eq!(check["state"], "ok", "{check}");
    let environment = std::fs::read_to_string(dump).unwrap();
    passed.iter().for_each(|(name, value)| assert_holds(&environment, &format!("{name}={value}")));
    assert!(!environment.contains("swordfish"));
}

#[tokio::test]
async fn an_expired_login_and_a_login_prompt_are_refusals_that_quote_the_plug_in() {
    let (server, user) = (start_api_server(json!({})).await, User::default());
    let issued = user.home().join("issued");
    let expires =
        format!("if [ -e {issued:?} ]; then echo login expired >&2; exit 1; fi; touch {issued:?}");
    let prompts = "echo open https://login.example.com and enter ABCD >&2; exec sleep 600";
    for (script, expected) in [(expires.as_str(), "login expired"), (prompts, "enter ABCD")] {
        let status = json!({"token": "valid", "expirationTimestamp": Utc::now()});
        let source = backend(&write_source(&user, &server.uri(), create_plug_in(script, status)));
        let wait_for_failure = async {
            loop {
                match source.probe().await {
                    Ok(_) => tokio::time::sleep(std::time::Duration::from_millis(200)).await,
                    Err(failure) => return failure,
                }
            }
        };
        let timeout = std::time::Duration::from_secs(40);
        let failure = tokio::time::timeout(timeout, wait_for_failure).await.unwrap();
        assert_eq!(failure.kind, FailureKind::Refused, "{failure}");
        assert_holds(failure, expected);
    }
}

#[tokio::test]
async fn argo_rollouts_are_ordered_and_dated_by_their_own_controller() {
    let minutes_ago = |minutes| Utc::now() - TimeDelta::minutes(minutes);
    let create_replica_set = |version: u32, age: i64, revision: u32| {
        let mut annotations = json!({"rollout.argoproj.io/revision": revision.to_string()});
        if revision != version {
            annotations["rollout.argoproj.io/revision-history"] = version.to_string().into();
        }
        json!({
            "metadata": {
                "name": format!("cart-{version}"), "namespace": "shop", "annotations": annotations,
                "creationTimestamp": minutes_ago(age), "ownerReferences": [{"kind": "Rollout", "name": "cart"}],
            },
            "spec": {"template": {"spec": {"containers": [{"name": "app", "image": format!("cart:v{version}")}]}}},
        })
    };
    let progressing = json!({"type": "Progressing", "lastUpdateTime": minutes_ago(5)});
    let server = start_api_server(json!({
        "replicasets": [create_replica_set(2, 600, 2), create_replica_set(1, 900, 4), create_replica_set(3, 20, 3)],
        "rollouts": [{"metadata": {"name": "cart", "namespace": "shop"}, "status": {"conditions": [progressing]}}],
    }))
    .await;
    let user = User::default();
    let source = backend(&write_source(&user, &server.uri(), json!({"token": "valid"})));
    let changes = data!(Changes, source.read(&last_hour(Query::Changes)).await.unwrap());
    assert_eq!(
        changes.iter().map(|change| change.summary.as_str()).collect::<Vec<_>>(),
        [
            "Rollout cart rolled out as revision 3: image cart:v2 to cart:v3",
            "Rollout cart rolled back as revision 4: image cart:v3 to cart:v1",
        ]
    );
}
