//! Folders of Markdown runbooks.

use std::{path::Path, sync::Arc};

use sentinel::{domain::SectionRole, sources::Backend};
use serde_json::Value;

use super::{configured, find, wanted};
use crate::support::User;

fn folder(path: &Path) -> Arc<dyn Backend> {
    configured(&format!("[[source]]\nkind = 'runbooks'\npath = {path:?}"))
}

fn bundled() -> Arc<dyn Backend> {
    folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("runbooks"))
}

async fn best(backend: &Arc<dyn Backend>, text: &str) -> Option<String> {
    find(backend, wanted(text, None, None)).await.into_iter().next().map(|it| it.title)
}

/// Trouble that neither the bundled runbooks nor those of Kubernetes and Prometheus cover.
const UNCOVERED: [&str; 10] = [
    "Users report a degraded service",
    "We were just paged. What is the root cause?",
    "Kafka consumer group lag is growing on topic orders",
    "The nightly billing export did not produce a file",
    "DNS lookups for the payment gateway return NXDOMAIN",
    "Elasticsearch cluster status is red with unassigned shards",
    "Redis is evicting keys",
    "Email bounce rate is high",
    "MySQL replica is 300 seconds behind its primary",
    "Login success rate dropped for Android clients",
];

#[tokio::test]
async fn words_find_the_runbook_or_none() {
    let backend = bundled();
    for (text, title) in [
        (
            "clients are waiting, the connection pool is exhausted",
            "Database connection pool exhausted",
        ),
        ("x509: certificate has expired or is not yet valid", "TLS certificate expired"),
        ("No space left on device", "Disk or volume filling up"),
        ("container OOMKilled", "Memory leak and OOM kills"),
        ("5xx errors since the deploy", "High error rate"),
    ] {
        assert_eq!(best(&backend, text).await.as_deref(), Some(title), "{text}");
    }
    for text in UNCOVERED {
        assert_eq!(best(&backend, text).await, None, "{text}");
    }
}

#[tokio::test]
async fn a_link_comes_before_a_name_and_a_name_before_words() {
    let user = User::default();
    user.write("db/failover.md", "# Database failover\nPromote the replica.");
    user.write("cache/failover/README.md", "# Cache failover\nSwitch.");
    user.write("queue-stuck.md", "Restart the consumer.");
    user.write("front.md", "---\ntitle: \"Edge\"\nalerts:\n  - EdgeDown\n---\nDrain it.");
    user.write("all.md", "# Alerts\n## Alert: \"DiskFull\"\nClean.\n## DiskSlow\nWait.\n### Fix\nSwap.\n## DiskGone\nPanic.");
    let backend = folder(user.home());
    for (alert, url, title) in [
        (
            Some("QueueStuck"),
            Some("https://wiki.example/ops/db/failover/?x=1#steps"),
            "Database failover",
        ),
        (None, Some("https://git.example/blob/main/cache/failover/README.md"), "Cache failover"),
        (Some("QueueStuck"), Some("https://wiki.example/moved"), "queue-stuck"),
        (Some("EdgeDown"), None, "Edge"),
        (None, Some("https://git.example/all.md#alert-diskfull"), "DiskFull"),
        (Some("DiskSlow"), None, "DiskSlow"),
    ] {
        let found = find(&backend, wanted("database failover", alert, url)).await;
        assert_eq!((&*found[0].title, found[0].exact), (title, true));
    }
    let slow = find(&backend, wanted("", Some("DiskSlow"), None)).await.remove(0);
    assert_eq!(Vec::from_iter(slow.sections.iter().map(|it| &*it.body)), ["Wait.", "Swap."]);
}

#[tokio::test]
async fn headings_that_only_look_like_alerts_do_not_split_a_runbook() {
    let user = User::default();
    user.write(
        "a.md",
        "# KubePodCrashLooping\n## Diagnosis\n### StatefulSet\nLook.\n### DaemonSet\nSee.\n\
         ## Mitigation\nRoll back.",
    );
    let found = find(&folder(user.home()), wanted("", Some("KubePodCrashLooping"), None)).await;
    let bodies = found[0].sections.iter().map(|it| &*it.body);
    assert_eq!(Vec::from_iter(bodies), ["Look.", "See.", "Roll back."]);
}

#[tokio::test]
async fn sections_have_roles_and_a_windows_file_reads_alike() {
    let text = "# Queue stuck\nIt backs up.\n## Triage\n```sh\n# not a heading\n```\n## How to fix\n\
                ### Check the lock\nRemove it.\n### Roll back\nUndo.\n## Owners\nUs.\n";
    let user = User::default();
    user.write("a.md", text);
    let backend = folder(user.home());
    let clean = find(&backend, wanted("queue stuck", None, None)).await;
    use SectionRole::{Diagnosis, Meaning, Mitigation, Other, Rollback};
    let roles = clean[0].sections.iter().map(|it| it.role);
    assert_eq!(Vec::from_iter(roles), [Meaning, Diagnosis, Mitigation, Rollback, Other]);
    assert_eq!(clean[0].sections[1].body, "```sh\n# not a heading\n```");

    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    user.write("a.md", Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes)));
    assert_eq!(find(&backend, wanted("queue stuck", None, None)).await, clean);
}

#[tokio::test]
async fn an_edit_is_seen_and_what_cannot_be_read_is_said() {
    let user = User::default();
    let backend = folder(&user.home().join("books"));
    assert!(backend.probe().await.unwrap_err().reason.contains("cannot read"));
    user.write("books/huge.md", "a".repeat(3 << 20));
    let reading = backend.read(&wanted("queue stuck", None, None)).await.unwrap();
    assert!(
        reading.data.is_empty() && reading.gaps[0].contains("huge.md is larger"),
        "{reading:?}"
    );
    user.write("books/new.md", "# Queue stuck\nKick it.");
    assert_eq!(best(&backend, "queue stuck").await.as_deref(), Some("Queue stuck"));
}

/// The folder holds `runbooks/`, and `queries.jsonl` with `alert`, `description` and `runbook`.
#[tokio::test]
#[ignore = "needs SENTINEL_RUNBOOK_CORPUS"]
async fn manual_descriptions_find_their_runbooks() {
    let root = std::path::PathBuf::from(std::env::var_os("SENTINEL_RUNBOOK_CORPUS").unwrap());
    let backend = folder(&root.join("runbooks"));
    let queries = std::fs::read_to_string(root.join("queries.jsonl")).unwrap();
    let (mut by_words, mut by_name, mut none, total) = (0, 0, 0, queries.lines().count());
    for line in queries.lines() {
        let query: Value = serde_json::from_str(line).unwrap();
        let [alert, text, file] =
            ["alert", "description", "runbook"].map(|it| query[it].as_str().unwrap());
        let first =
            async |alert| find(&backend, wanted(text, alert, None)).await.into_iter().next();
        by_name +=
            usize::from(first(Some(alert)).await.is_some_and(|it| it.location.ends_with(file)));
        match first(None).await {
            Some(found) if found.location.ends_with(file) => by_words += 1,
            other => {
                none += usize::from(other.is_none());
                println!("{alert}: {:?}", other.map(|it| it.title));
            }
        }
    }
    let mut stray = 0;
    for text in UNCOVERED {
        stray +=
            best(&backend, text).await.inspect(|title| println!("{text}: {title}")).iter().count();
    }
    println!("of {total}: {by_words} by description ({none} with no runbook), {by_name} by name");
    println!("of {} uncovered: {stray} given a runbook", UNCOVERED.len());
    assert!(by_words * 100 >= total * 80 && by_name == total);
}

#[tokio::test]
async fn every_topic_of_a_file_with_many_alerts_is_found() {
    let user = User::default();
    let alerts = ["OrdersWriterRestarts", "OrdersQueueBacklog", "OrdersStoreFull"]
        .map(|alert| format!("### {alert}\n\nLook at the node.\n\n"))
        .concat();
    let codes: String =
        (1000..1020).map(|code| format!("#### E{code}\n\nRun `fix {code}`.\n\n")).collect();
    let topics = "## Errors catalog\n\n### err-shard-sealed\n\nA migration sealed it.\n\n#### Example\n\n\
        Run `unseal`.\n\n## Restoring a backup\n\n### Steps\n\nRun `restore`.\n";
    let text = format!(
        "# Orders\n\nEscalate to the storage team.\n\n## Alerts\n\n{alerts}{codes}{topics}"
    );
    let backend = folder(&user.write("orders.md", text));
    for (query, title, expected) in [
        ("err-shard-sealed", "err-shard-sealed", "`unseal`"),
        ("restore a backup", "Restoring a backup", "`restore`"),
        ("escalate storage team", "Orders", "Escalate"),
        ("write failed with E1019", "OrdersStoreFull", "`fix 1019`"),
    ] {
        let found = find(&backend, wanted(query, None, None)).await;
        assert_eq!(found.first().map(|runbook| runbook.title.as_str()), Some(title), "{query}");
        assert!(
            found[0].sections.iter().any(|section| section.body.contains(expected)),
            "{found:?}"
        );
    }
    let long_runbook = backend.read(&wanted("", Some("OrdersStoreFull"), None)).await.unwrap();
    assert!(long_runbook.gaps.concat().contains("only part of"), "{:?}", long_runbook.gaps);
}
