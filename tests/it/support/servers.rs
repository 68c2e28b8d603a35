//! Real servers, each on a free port with its own folder, stopped when dropped.

use std::{
    fs::File,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::LazyLock,
};

use tempfile::TempDir;
use tokio::net::TcpSocket;

use super::eventually;

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Refuses every connection. It stays bound, so that no other test's server can take it.
pub fn dead_port() -> u16 {
    static HELD: LazyLock<TcpSocket> = LazyLock::new(|| {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        socket
    });
    HELD.local_addr().unwrap().port()
}

/// The folder with `env-jaeger`, `env-k8s`, `env-os` and `venv`, which `.ci/run` installs.
pub fn stack_dir() -> PathBuf {
    std::env::var_os("SENTINEL_STACK")
        .expect("SENTINEL_STACK names the test servers' folder")
        .into()
}

/// The body of a successful request by curl, which works inside and outside a runtime.
pub fn curl(args: &[&str]) -> Option<String> {
    let output = Command::new("curl")
        .args(["-sf", "--noproxy", "*", "-m", "60"])
        .args(args)
        .output()
        .unwrap();
    output.status.success().then(|| String::from_utf8_lossy_owned(output.stdout))
}

pub struct Server {
    pub url: String,
    pub folder: TempDir,
    command: Command,
    /// curl's arguments for a request that succeeds once it is ready.
    ready: Vec<String>,
    child: Option<Child>,
}

impl Server {
    pub fn launch(url: String, folder: TempDir, mut command: Command, ready: &[&str]) -> Self {
        let log = File::create(folder.path().join("server.log")).unwrap();
        command
            .current_dir(folder.path())
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        let ready = ready.iter().map(ToString::to_string).collect();
        let mut server = Self { url, folder, command, ready, child: None };
        server.start();
        server
    }

    pub fn start(&mut self) {
        let child = self.child.insert(
            self.command.spawn().unwrap_or_else(|error| panic!("{:?}: {error}", self.command)),
        );
        let ready: Vec<_> = self.ready.iter().map(String::as_str).collect();
        eventually(&self.url, || {
            let log = || std::fs::read_to_string(self.folder.path().join("server.log")).unwrap();
            assert!(child.try_wait().unwrap().is_none(), "the server exited:\n{}", log());
            curl(&ready)
        });
    }

    pub fn stop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    /// Prometheus with this `prometheus.yml`, `rules.yml` and backfilled OpenMetrics text.
    pub fn prometheus(config: &str, rules: &str, history: Option<&Path>) -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("prometheus.yml"), config).unwrap();
        std::fs::write(folder.path().join("rules.yml"), rules).unwrap();
        if let Some(history) = history {
            let mut backfill = Command::new("promtool");
            backfill.args([
                "tsdb",
                "create-blocks-from",
                "openmetrics",
                "--max-block-duration=500h",
            ]);
            let output = backfill.arg(history).arg(folder.path().join("tsdb")).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        let flags = [
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=tsdb",
            "--storage.tsdb.retention.time=20y",
        ];
        Self::of_prometheus_family("prometheus", folder, &flags)
    }

    pub fn alertmanager() -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::write(
            folder.path().join("am.yml"),
            "{route: {receiver: none}, receivers: [{name: none}]}",
        )
        .unwrap();
        let flags = ["--config.file=am.yml", "--storage.path=data", "--cluster.listen-address="];
        Self::of_prometheus_family("prometheus-alertmanager", folder, &flags)
    }

    pub fn victoria_metrics() -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = Command::new("victoria-metrics");
        command.args(["-storageDataPath=data", &format!("-httpListenAddr={address}")]);
        let url = format!("http://{address}");
        Self::launch(url.clone(), TempDir::new().unwrap(), command, &[&format!("{url}/health")])
    }

    /// Jaeger, and the URL at which it takes Zipkin spans. It keeps them in memory.
    pub fn jaeger() -> (Self, String) {
        let address = || format!("127.0.0.1:{}", free_port());
        let (query, zipkin, collector) = (address(), address(), address());
        let mut command = Command::new(stack_dir().join("env-jaeger/bin/jaeger-all-in-one"));
        command.env("JAEGER_DISABLED", "true").env("SPAN_STORAGE_TYPE", "memory");
        let listeners = [
            ("query.http-server.", query.clone()),
            ("collector.zipkin.", zipkin.clone()),
            ("collector.grpc-server.", collector.clone()),
            ("reporter.grpc.", collector),
            ("query.grpc-server.", address()),
            ("admin.http.", address()),
            ("collector.http-server.", address()),
            ("http-server.", address()),
            ("processor.jaeger-binary.server-", address()),
            ("processor.jaeger-compact.server-", address()),
            ("processor.zipkin-compact.server-", address()),
        ];
        command.args(listeners.map(|(name, address)| format!("--{name}host-port={address}")));
        let (url, ready) = (format!("http://{query}"), format!("http://{query}/api/services"));
        let server = Self::launch(url, TempDir::new().unwrap(), command, &[&ready]);
        (server, format!("http://{zipkin}/api/v2/spans"))
    }

    /// Its `[[source]]` table, named after its kind.
    pub fn source(&self, kind: &str) -> String {
        format!("[[source]]\nkind = '{kind}'\nurl = '{}'\n", self.url)
    }

    fn of_prometheus_family(program: &str, folder: TempDir, flags: &[&str]) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = Command::new(program);
        command.args(flags).arg(format!("--web.listen-address={address}"));
        Self::launch(
            format!("http://{address}"),
            folder,
            command,
            &[&format!("http://{address}/-/ready")],
        )
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}
