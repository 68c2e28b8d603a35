//! A real Kubernetes API server. No controller or kubelet runs, so tests write what those would.

use std::{path::PathBuf, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::servers::{Server, curl, free_port, stack_dir};

pub const ADMIN_TOKEN: &str = "token-of-the-admin";
/// A user who may read nothing.
pub const GUEST_TOKEN: &str = "token-of-the-guest";

pub struct Cluster {
    pub api: Server,
    _etcd: Server,
}

impl Cluster {
    pub fn launch() -> Self {
        let programs = stack_dir().join("env-k8s/bin");
        let [client, peer] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let mut etcd = Command::new(programs.join("etcd"));
        etcd.args(["--data-dir=data", "--listen-client-urls", &client]);
        etcd.args(["--advertise-client-urls", &client, "--listen-peer-urls", &peer]);
        etcd.args([
            "--initial-advertise-peer-urls",
            &peer,
            &format!("--initial-cluster=default={peer}"),
        ]);
        let ready = format!("{client}/health");
        let etcd = Server::launch(client.clone(), TempDir::new().unwrap(), etcd, &[&ready]);

        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let url = format!("https://127.0.0.1:{port}");
        super::openssl(folder.path(), "genrsa -out accounts.key 2048");
        let tokens = format!("{ADMIN_TOKEN},admin,1,system:masters\n{GUEST_TOKEN},guest,2\n");
        std::fs::write(folder.path().join("tokens.csv"), tokens).unwrap();
        let flags = format!(
            "--etcd-servers={client} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
             --secure-port={port} --endpoint-reconciler-type=none --cert-dir=certs \
             --token-auth-file=tokens.csv --authorization-mode=RBAC \
             --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key \
             --service-account-issuer={url} --service-cluster-ip-range=10.0.0.0/24 \
             --disable-admission-plugins=ServiceAccount"
        );
        let mut api = Command::new(programs.join("kube-apiserver"));
        api.args(flags.split(' '));
        let ready = ["-k", "--oauth2-bearer", ADMIN_TOKEN, &format!("{url}/readyz")];
        let cluster = Self { api: Server::launch(url.clone(), folder, api, &ready), _etcd: etcd };
        cluster.send("POST", "api/v1/namespaces", &json!({"metadata": {"name": "shop"}}));
        cluster
    }

    /// A kubeconfig whose context `test` logs in as `user` says.
    pub fn kubeconfig(&self, name: &str, user: Value) -> PathBuf {
        let authority = self.api.folder.path().join("certs/apiserver.crt");
        let config = json!({
            "apiVersion": "v1", "kind": "Config",
            "clusters": [{"name": "test", "cluster": {"server": self.api.url, "certificate-authority": authority}}],
            "users": [{"name": "test", "user": user}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        let file = self.api.folder.path().join(name);
        std::fs::write(&file, config.to_string()).unwrap();
        file
    }

    /// The keys of its `[[source]]`, for this user.
    pub fn source(&self, name: &str, user: Value) -> String {
        format!(
            "kind = 'kubernetes'\ncontext = 'test'\nkubeconfig = {:?}\n",
            self.kubeconfig(name, user)
        )
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: &Value) {
        let form = if method == "PATCH" { "merge-patch+json" } else { "json" };
        let (header, url) =
            (format!("Content-Type: application/{form}"), format!("{}/{path}", self.api.url));
        let args = ["-k", "--oauth2-bearer", ADMIN_TOKEN, "-X", method, "-H", &header];
        let sent = curl(&[&args[..], &["-d", &body.to_string(), &url]].concat());
        assert!(sent.is_some(), "{method} {path} was refused: {body}");
    }

    /// A revision of a Deployment, in the namespace `shop`.
    pub fn replica_set(&self, deployment: &str, revision: u32, container: Value) {
        let labels = json!({"app": deployment, "revision": revision.to_string()});
        let owner =
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment, "uid": "1"});
        let set = json!({
            "metadata": {
                "name": format!("{deployment}-579f5959{revision}d"),
                "annotations": {"deployment.kubernetes.io/revision": revision.to_string()},
                "ownerReferences": [owner],
            },
            "spec": {
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
            },
        });
        self.send("POST", "apis/apps/v1/namespaces/shop/replicasets", &set);
    }

    /// A pod whose container was killed for its memory a minute ago, and keeps crashing.
    pub fn crash_looping_pod(&self, name: &str) {
        let container = json!({"name": "app", "image": "app:2", "envFrom": [{"configMapRef": {"name": "tuning"}}]});
        let pod = json!({"metadata": {"name": name}, "spec": {"containers": [container]}});
        self.send("POST", "api/v1/namespaces/shop/pods", &pod);
        let ago = |minutes| chrono::Utc::now() - chrono::TimeDelta::minutes(minutes);
        let status = json!({"status": {
            "phase": "Running",
            "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": ago(1)}],
            "containerStatuses": [{
                "name": "app", "image": "app:2", "imageID": "", "ready": false, "restartCount": 4,
                "state": {"waiting": {"reason": "CrashLoopBackOff"}},
                "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled", "startedAt": ago(2), "finishedAt": ago(1)}},
            }],
        }});
        self.send("PATCH", &format!("api/v1/namespaces/shop/pods/{name}/status"), &status);
    }
}
