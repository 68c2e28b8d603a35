//! Postmortems in the shapes of common templates, and files that are no postmortem.

use std::path::Path;

use sentinel::{
    domain::{PastIncident, Scope},
    memory::import::{NotAPostmortem, read},
};

use crate::support::User;

const DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/engine/postmortems");

fn read_file(file: &Path) -> PastIncident {
    read(file, &Scope::default(), str::to_owned).unwrap().incident
}

#[test]
fn each_template_gives_its_date_title_cause_and_fix() {
    let expected = [
        [
            "google-sre",
            "2026-03-09 Ticket search outage (incident #212)",
            "A reindex job opened one file for each segment and closed none, so the indexers ran out of file descriptors.",
            "Stopped the job and restarted the indexers one at a time, but never all at once.",
        ],
        [
            "pagerduty",
            "2026-04-21 Delayed notifications",
            "A consumer release lowered the batch size from 500 to 5; The lag alert had been muted",
            "We restored the batch size: deployctl rollback consumer",
        ],
        [
            "atlassian",
            "2026-05-06 Incident postmortem: login failures",
            "The certificate was outside automatic renewal.",
            "We issued a new certificate and reloaded the gateway. Warning: do not restart the gateway, which drops every session.",
        ],
        [
            "gitlab",
            "2026-06-11 2026-06-11: Replica lag on the main database",
            "A migration rewrote a 300 GB table in one transaction.",
            "We cancelled the migration, and the replicas caught up.",
        ],
        [
            "what-went-wrong",
            "2026-07-02 Uploads returned 500s",
            "Log rotation was disabled, and the disk of upload-3 filled up.",
            "Compressed the logs and ran systemctl start logrotate.timer on each <host>.",
        ],
    ];
    let user = User::default();
    for [name, heading, cause, fix] in expected {
        let text = std::fs::read_to_string(format!("{DIRECTORY}/{name}.md")).unwrap();
        for line_ending in ["\n", "\r\n", "\r"] {
            let incident = read_file(&user.write("incident.md", text.replace('\n', line_ending)));
            let actual_heading = format!("{} {}", incident.when.date_naive(), incident.title);
            assert_eq!([&*actual_heading, &incident.cause, &incident.fix], [heading, cause, fix]);
        }
    }
}

#[test]
fn a_label_holds_its_whole_block() {
    let user = User::default();
    for body in [
        "**Cause:** Retention.\n\n**Fix:** Roll back, but never\ndelete the segments",
        "Cause: Retention.\nFix: Roll back, but never\ndelete the segments\nOwner: storage",
        "- **Cause**: Retention.\n- **Fix**: Roll back, but never\n  delete the segments\n- Thanks, all.",
        "**Cause**\nRetention.\n\n**Fix**\nRoll back, but never\ndelete the segments",
        "> **Cause:** Retention.\n> **Fix:** Roll back, but **never**\n> delete the segments",
        "| Cause | Fix |\n|---|---|\n| Retention. | Roll back, but never<br>delete the segments |",
        "## Cause\n\nRetention.\n\nFix: Roll back, but\n**never**\ndelete the segments\n\nLong-term fix: more disk",
    ] {
        let incident = read_file(&user.write("kafka.md", format!("# Kafka\n\n{body}\n")));
        let expected = ["Retention.", "Roll back, but never delete the segments"];
        assert_eq!([incident.cause, incident.fix], expected, "{body}");
    }
}

#[test]
fn readmes_and_blank_templates_are_skipped() {
    let user = User::default();
    let output = user.run(&["memory", "import", DIRECTORY]);
    let warnings = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && warnings.matches("skipped").count() == 4, "{warnings}");
    assert_eq!(user.stdout(&["memory"]).lines().count(), 5);
    let message = user.refusal(&["memory", "import", &format!("{DIRECTORY}/README.md")]);
    assert!(message.contains("nothing was imported"), "{message}");

    user.write("2026-05-02-kafka/README.md", "# Kafka\n\n## Root cause\n\nRetention.");
    assert!(user.stdout(&["memory", "import", "2026-05-02-kafka"]).contains("2026-05-02 Kafka"));
}

#[test]
fn a_long_fix_is_never_cut_inside_a_sentence() {
    let user = User::default();
    let first = format!("Roll back {}but never delete the segments.", "the retention, ".repeat(30));
    user.write("kafka.md", format!("# Kafka\n\nFix: {first} Then tell the storage team."));
    let listed = user.stdout(&["memory", "import", "kafka.md"]);
    assert!(listed.ends_with(&format!("{first} […]\n")), "{listed}");
    let id = listed.split(' ').next().unwrap();
    assert!(user.stdout(&["memory", "show", id]).contains("Then tell the storage team"));
}

#[test]
fn a_truncated_list_says_so() {
    let user = User::default();
    for index in 0..76 {
        user.write(&format!("old/2026-01-01-{index}.md"), "Cause: a full spool");
    }
    user.stdout(&["memory", "import", "old"]);
    let listed = user.stdout(&["memory"]);
    let (note, command) = listed.lines().last().unwrap().split_once(": sentinel ").unwrap();
    assert!(note.contains("50 of 76"), "{note}");
    assert_eq!(user.stdout(&command.split(' ').collect::<Vec<_>>()).lines().count(), 76);
    assert!(user.stdout(&["memory", "search", "spool"]).contains("more match"));
}

#[test]
fn runbooks_and_unfilled_copies_are_not_incidents() {
    let user = User::default();
    for text in [
        "# Disk full\n\n## Diagnosis\n\nRun df.\n\n## Resolution\n\nExpand the volume.",
        "# Disk full\n\n## Mitigation\n\nExpand the volume.",
        "# Flags\n\n| Flag | Does |\n|---|---|\n| `--cause` | Names it |\n| Fix view | Opens it |",
        "# Design\n\n## How a cause is ranked\n\nBy its score.",
        "# Outage\n\nDate: YYYY-MM-DD\n\n## Root cause\n\nThe underlying reason.",
        "# Outage: [Incident title]\n\n## Root cause\n\nThe underlying reason.",
        "# Outage\n\n## Cause\n\nConcise explanation of the cause.\n\n## Fix\n\nSteps taken to fix it.",
    ] {
        let file = user.write("document.md", text);
        let error = read(&file, &Scope::default(), str::to_owned).err();
        assert!(error.is_some_and(|error| error.is::<NotAPostmortem>()), "{text}");
    }
}
