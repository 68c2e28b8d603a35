//! A real API server.

use chrono::Utc;
use sentinel::domain::{ChangeKind, Query};
use serde_json::{Value, json};

use super::{assert_holds, backend, data, examine, last_hour, scoped};
use crate::support::{
    User,
    cluster::{ADMIN_TOKEN, Cluster, GUEST_TOKEN},
};

fn stage(cluster: &Cluster) {
    let maps = "api/v1/namespaces/shop/configmaps";
    cluster.send("POST", maps, &json!({"metadata": {"name": "tuning"}, "data": {"pool": "50"}}));
    for (revision, key, limit) in [(1, "first-key", "512Mi"), (2, "second-key", "128Mi")] {
        let container = json!({
            "name": "app", "image": format!("ledger:{revision}"), "env": [{"name": "KEY", "value": key}],
            "resources": {"limits": {"memory": limit}},
        });
        cluster.replica_set("ledger", revision, container);
    }
    cluster.crash_looping_pod("ledger-579f59592d-wc2lz");
    let pod = json!({"kind": "Pod", "namespace": "shop", "name": "basket-579f59597d-x2x4z"});
    for (name, kind, reason) in [("a", "Warning", "FailedMount"), ("b", "Normal", "Pulled")] {
        let event = json!({
            "metadata": {"name": name}, "involvedObject": pod, "type": kind, "reason": reason,
            "message": "no such volume", "action": "Mount", "reportingComponent": "kubelet",
            "reportingInstance": "node-1", "eventTime": Utc::now().format("%FT%T%.6fZ").to_string(),
        });
        cluster.send("POST", "api/v1/namespaces/shop/events", &event);
    }
    let stuck = json!({"metadata": {"name": "search-0"}, "spec": {"nodeName": "node-1", "containers": [{"name": "app", "image": "x"}]}});
    cluster.send("POST", "api/v1/namespaces/shop/pods", &stuck);
    let waiting = json!({"name": "app", "image": "x", "imageID": "", "ready": false, "restartCount": 0, "state": {"waiting": {"reason": "ImagePullBackOff"}}});
    cluster.send(
        "PATCH",
        "api/v1/namespaces/shop/pods/search-0/status",
        &json!({"status": {"containerStatuses": [waiting]}}),
    );
    let lost = json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": Utc::now()});
    cluster.send(
        "POST",
        "api/v1/nodes",
        &json!({"metadata": {"name": "node-1"}, "status": {"conditions": [lost]}}),
    );
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "search", "uid": "2"});
    let template = json!({"spec": {"containers": [{"name": "app", "image": "search:9"}]}});
    let revision = json!({"metadata": {"name": "search-1", "ownerReferences": [owner]}, "revision": 1, "data": {"spec": {"template": template}}});
    cluster.send("POST", "apis/apps/v1/namespaces/shop/controllerrevisions", &revision);
    // Edits are dated to the second.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    cluster.send("PATCH", &format!("{maps}/tuning"), &json!({"data": {"pool": "5"}}));
}

#[tokio::test]
#[ignore = "needs kube-apiserver and etcd"]
async fn live_kubernetes_gives_rollouts_events_and_failing_pods() {
    let cluster = Cluster::launch();
    stage(&cluster);
    let keys = cluster.source("admin", json!({"token": ADMIN_TOKEN}));
    let reading = backend(&keys).read(&last_hour(Query::Changes)).await.unwrap();
    let changes = data!(Changes, reading);
    let expected = [
        (ChangeKind::Deploy, "ledger", "revision 1: image ledger:1"),
        (
            ChangeKind::Deploy,
            "ledger",
            "image ledger:1 to ledger:2; variables KEY changed; memory limit 512Mi to 128Mi",
        ),
        (ChangeKind::Config, "ledger", "ConfigMap tuning"),
        (
            ChangeKind::Failure,
            "ledger",
            "OOMKilled (exit code 137), now in CrashLoopBackOff; 4 restarts",
        ),
        (ChangeKind::Failure, "search", "is in ImagePullBackOff"),
        (ChangeKind::Failure, "node-1", "reports NotReady"),
        (
            ChangeKind::Deploy,
            "search",
            "StatefulSet search rolled out as revision 1: image search:9",
        ),
        (ChangeKind::Failure, "basket", "FailedMount"),
    ];
    for (kind, service, words) in expected {
        let change = changes.iter().find(|it| it.summary.contains(words)).expect(words);
        assert_eq!((change.kind, change.service.as_deref()), (kind, Some(service)));
    }
    assert_eq!((changes.len(), reading.gaps.len()), (expected.len(), 0), "{reading:#?}");
    assert!(!format!("{reading:?}").contains("second-key"));

    for (more, label, value, gaps) in [
        ("", "namespace", "staging", 0),
        ("labels = { env = 'staging' }", "env", "prod", 0),
        ("namespaces = ['default']", "namespace", "shop", 1),
    ] {
        let request = scoped(last_hour(Query::Changes), label, value);
        let reading = backend(&format!("{keys}{more}")).read(&request).await.unwrap();
        assert_eq!((reading.data.is_empty(), reading.gaps.len()), (true, gaps), "{more}");
    }
    logins(&cluster);

    // A rollback gives an old ReplicaSet a new number.
    let annotations = json!({"deployment.kubernetes.io/revision": "3", "deployment.kubernetes.io/revision-history": "1"});
    let first = "apis/apps/v1/namespaces/shop/replicasets/ledger-579f59591d";
    cluster.send("PATCH", first, &json!({"metadata": {"annotations": annotations}}));
    let changes = data!(Changes, backend(&keys).read(&last_hour(Query::Changes)).await.unwrap());
    assert_holds(format!("{changes:?}"), "rolled back as revision 3: image ledger:2 to ledger:1");
}

fn logins(cluster: &Cluster) {
    let user = User::default();
    let check = |login: Value, more: &str| {
        let config = format!("[[source]]\n{}{more}", cluster.source("other", login));
        examine(&user, &config, &[("CLUSTER_TOKEN", ADMIN_TOKEN)])
    };
    assert_eq!(check(json!({"token": "wrong"}), "")["state"], "refused");
    assert_holds(check(json!({"token": GUEST_TOKEN}), ""), "grant the `view` role");
    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": "%s"}});
    let script = format!("printf '{credential}' \"${{CLUSTER_TOKEN:-unset}}\"");
    let plug_in =
        json!({"exec": {"apiVersion": version, "command": "/bin/sh", "args": ["-c", script]}});
    assert_eq!(check(plug_in.clone(), "")["state"], "refused");
    assert_holds(
        &check(plug_in, "logs = false\npass_env = ['CLUSTER_TOKEN']")["found"],
        "8 changes",
    );
}

#[test]
fn the_context_must_be_named_and_must_exist() {
    let user = User::default();
    user.configure("[[source]]\nkind = 'kubernetes'");
    assert_holds(user.refusal(&["ask"]), "name the `context`");
    user.write(".kube/config", "contexts: [{name: staging, context: {cluster: a, user: b}}]");
    let check = examine(&user, "[[source]]\nkind = 'kubernetes'\ncontext = 'prod'", &[]);
    assert_holds(check, "no context `prod`; it has: staging");
}
