//! Real OpenSearch.

use std::{os::unix::fs::PermissionsExt, process::Command};

use sentinel::domain::{FailureKind, Level};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Logs, conformance, search};
use crate::{
    recorded::capture::assert_logs_are_captured_masked_and_within_the_scope,
    support::servers::{Server, curl, free_port, stack_dir},
};

/// One node, with no security and no index.
pub fn launch() -> Server {
    let (folder, port) = (TempDir::new().unwrap(), free_port());
    let root = stack_dir().join("env-os");
    let home = root.join("libexec/opensearch");
    std::fs::create_dir_all(home.join("plugins")).unwrap();
    // Its own copy of the settings, because it writes there, and logs its JVM inside its home.
    let config = folder.path().join("config");
    std::fs::create_dir(&config).unwrap();
    std::fs::write(config.join("opensearch.yml"), "").unwrap();
    let stock = std::fs::read_to_string(home.join("config/jvm.options")).unwrap();
    let options = stock.lines().filter(|line| !line.contains("logs/") && !line.contains("-Xm"));
    let options: Vec<_> = options.chain(["-Xms512m", "-Xmx512m"]).collect();
    std::fs::write(config.join("jvm.options"), options.join("\n")).unwrap();
    std::fs::copy(home.join("config/log4j2.properties"), config.join("log4j2.properties")).unwrap();
    for shared in [folder.path(), &config] {
        std::fs::set_permissions(shared, PermissionsExt::from_mode(0o777)).unwrap();
    }
    // It refuses to run as root.
    let is_root = Command::new("id").arg("-u").output().unwrap().stdout == b"0\n";
    let mut command = Command::new(if is_root { "setpriv" } else { "env" });
    if is_root {
        command.args(["--reuid=nobody", "--regid=nogroup", "--clear-groups"]);
    }
    command.arg(home.join("bin/opensearch")).env("OPENSEARCH_JAVA_HOME", root.join("lib/jvm"));
    command.env("OPENSEARCH_PATH_CONF", config).env("OPENSEARCH_TMPDIR", folder.path());
    let settings = [
        "discovery.type=single-node".to_owned(),
        "network.host=127.0.0.1".to_owned(),
        format!("http.port={port}"),
        format!("transport.port={}", free_port()),
        format!("path.data={}/data", folder.path().display()),
        format!("path.logs={}/logs", folder.path().display()),
        "cluster.routing.allocation.disk.threshold_enabled=false".to_owned(),
    ];
    command.args(settings.map(|setting| format!("-E{setting}")));
    let url = format!("http://127.0.0.1:{port}");
    Server::launch(
        url.clone(),
        folder,
        command,
        &[&format!("{url}/_cluster/health?wait_for_status=yellow")],
    )
}

/// Adds the documents, which can be searched once it returns.
pub fn index(server: &Server, name: &str, documents: impl IntoIterator<Item = Value>) {
    let file = server.folder.path().join("bulk.ndjson");
    std::fs::write(
        &file,
        documents
            .into_iter()
            .map(|document| format!("{{\"index\":{{}}}}\n{document}\n"))
            .collect::<String>(),
    )
    .unwrap();
    let url = format!("{}/{name}/_bulk?refresh=true&filter_path=errors", server.url);
    let answer = curl(&[
        "-H",
        "content-type: application/x-ndjson",
        "--data-binary",
        &format!("@{}", file.display()),
        &url,
    ]);
    assert_eq!(answer.as_deref(), Some(r#"{"errors":false}"#));
}

#[test]
#[ignore = "starts OpenSearch"]
fn live_opensearch_conforms() {
    let server = launch();
    let source =
        |index: &str| Logs::configured("opensearch", &[("url", &server.url), ("index", index)]);
    for lines in conformance::SIZES.map(conformance::lines) {
        let name = format!("logs-{}", lines.len());
        let documents = lines.iter().map(|line| {
            let mut document = json!({"@timestamp": line.at, "service": {"name": line.service}, "level": line.level.to_string(), "message": line.message});
            for (name, value) in &line.fields {
                document[name] = value.parse::<u64>().map_or(json!(value), Value::from);
            }
            document
        });
        index(&server, &name, documents);
        conformance::check(
            &source(&name),
            &lines,
            conformance::Traits { mines_on_server: true, can_lag: true },
        );
    }
    let settings = format!("url = '{}'\nindex = 'logs-{}'", server.url, conformance::SIZES[1]);
    assert_logs_are_captured_masked_and_within_the_scope("opensearch", &settings);
    assert!(source("logs-*").probe().unwrap().contains("service in `service.name`"));
    let absent = source("nothing-*").try_read(&search("*")).unwrap_err();
    assert!(
        absent.kind == FailureKind::Unavailable && absent.reason.contains("no index matches"),
        "{absent}"
    );

    let shipped = json!({"@timestamp": "2026-03-17T03:14:07Z", "log": "ERROR pool size=20\n", "kubernetes": {"container_name": "pay"}});
    index(&server, "shipped", [shipped]);
    let pattern = &source("shipped").patterns().patterns[0];
    assert_eq!(
        (&*pattern.service, pattern.level, &*pattern.template),
        ("pay", Level::Error, "pool size=<*>")
    );
    assert_eq!(source("shipped").count("level=error size>10 service=pay"), 1);

    // Too many to fetch, and alike in all but a number.
    let requests = (0..21_000).map(|at| {
        let message = format!("served GET /cart {} in 4ms", if at % 100 == 0 { 502 } else { 200 });
        json!({"@timestamp": "2026-03-17T03:14:07Z", "level": "info", "message": message})
    });
    index(&server, "requests", requests);
    let mined = source("requests").patterns().patterns;
    let failed = mined.iter().filter(|it| it.get_effective_level() == Level::Error);
    assert_eq!(failed.map(|it| it.count).sum::<u64>(), 210, "{mined:?}");

    let long = json!({"@timestamp": "2026-03-17T03:14:07Z", "message": "lost", "order": 9_007_199_254_740_993_u64, "url": format!("/api/{}", "x".repeat(300))});
    index(&server, "long", [long]);
    for spl in ["order=9007199254740993", "* | where order=9007199254740993", "url=/api/*"] {
        assert_eq!(source("long").count(spl), 1, "{spl}");
    }

    index(
        &server,
        "odd",
        [json!({"when": "2026-03-17T03:14:07Z", "unit": "pay", "text": "odd names"})],
    );
    assert!(source("odd").probe().unwrap_err().reason.contains("set `time_field`"));
    let fields = [("time_field", "when"), ("service_field", "unit"), ("message_field", "text")];
    let odd = Logs::configured(
        "opensearch",
        &[&[("url", &*server.url), ("index", "odd")][..], &fields].concat(),
    );
    assert_eq!(odd.table("odd | table service message"), ["service,message", "pay,odd names"]);
}
