//! Remembering, recalling and forgetting.

use sentinel::{
    domain::{EventKind, FaultType, Investigation, Verdict},
    memory::{Cue, Memory, infer_fault_type},
    store::Store,
};
use serde_json::{Value, json};

use crate::support::{
    User,
    model::{Model, Reply},
};

fn on_call() -> User {
    let user = User::default();
    user.configure(&user.with_failing_cart(""));
    user
}

fn recalled(report: &Value) -> Vec<&str> {
    report["similar_past_incidents"]
        .as_array()
        .unwrap()
        .iter()
        .map(|incident| incident["fix"].as_str().unwrap())
        .collect()
}

#[test]
fn only_a_confirmed_incident_of_the_same_scope_is_recalled() {
    let user = on_call();
    let unaided = user.ask(&["--scope", "env=prod"]);
    assert_eq!(recalled(&user.ask(&["--scope", "env=prod"])), [""; 0]);
    user.stdout(&["resolve", "--cause", "cart", "--fix", "Raised the pool size"]);
    let aided = user.ask(&["--scope", "env=prod"]);
    assert_eq!(recalled(&aided), ["Raised the pool size"]);
    assert_eq!(
        (&aided["verdict"], &aided["suspects"][0]["name"]),
        (&unaided["verdict"], &json!("cart"))
    );
    assert_eq!(recalled(&user.ask(&["--scope", "env=staging"])), [""; 0]);
}

#[test]
fn demos_stay_out_of_memory() {
    let user = on_call();
    user.stdout(&["demo"]);
    user.stdout(&["resolve", "--cause", "anything"]);
    user.stdout(&["export", "--output", "demo.md"]);
    assert!(user.refusal(&["memory", "import", "demo.md"]).contains("demos stay out"));
    assert!(user.stdout(&["memory"]).starts_with("No past incident"));
}

#[test]
fn postmortems_are_imported_and_a_model_sees_them_as_history() {
    let user = on_call();
    user.write("old/2025-03-04-outage.md", "\u{feff}# Checkout outage\r\n\r\n## Root Cause\r\n\r\n### Detail\r\n\r\nThe *quota* of cart ran out; password=hunter2\r\n\r\n## Resolution\r\n\r\n- Raised it\r\n");
    user.write("old/mail.MD", "# Mail backlog\n\n| Field | Value |\n|---|---|\n| Date | 2024-05-06 |\n| Cause | Full spool |\n\n**Fix:** Emptied it\n");
    let listed = user.stdout(&["memory", "import", "old"]);
    assert!(
        listed.contains(
            "2025-03-04 Checkout outage; cause then: The quota of cart ran out; password=«"
        ) && listed.contains("fix then: Raised it"),
        "{listed}"
    );
    assert!(
        listed.contains("2024-05-06 Mail backlog; cause then: Full spool; fix then: Emptied it"),
        "{listed}"
    );
    user.stdout(&["memory", "import", "old"]);
    assert_eq!(user.stdout(&["memory"]).lines().count(), 2);

    let model = Model::script([
        Reply::call("recall_incidents", json!({"query": "spools \" OR NEAR( *"})),
        Reply::say("Look at cart."),
    ]);
    assert_eq!(recalled(&user.ask(&model.flags())), ["Raised it"]);
    let result = model.requests()[1].tool_results().concat();
    assert!(
        result.contains("HISTORY")
            && result.contains("Mail backlog")
            && !result.contains("Checkout"),
        "{result}"
    );
}

#[test]
fn forgetting_and_retention_erase_every_byte() {
    for by_retention in [false, true] {
        let user = on_call();
        let id = user.ask(&["zanzibar"])["id"].as_str().unwrap().to_owned();
        user.stdout(&["resolve", "--cause", "cart", "--fix", "xylophon"]);
        assert!(user.stored_bytes().contains("xylophon"));
        if by_retention {
            user.configure("[memory]\nretention = \"30d\"");
            assert!(user.stdout(&["memory"]).contains("xylophon"));
            user.database()
                .execute_batch(
                    "UPDATE memories SET stored = 1; UPDATE investigations SET updated = 1",
                )
                .unwrap();
            user.stdout(&["memory"]);
        } else {
            user.stdout(&["memory", "forget", &id]);
        }
        let left = user.stored_bytes();
        assert!(!left.contains("xylophon") && !left.contains("zanzibar"));
    }
}

#[test]
fn postmortems_are_read_as_editors_and_templates_lay_them_out() {
    let user = User::default();
    let layouts = [
        "# The cause and the fix\n\n# Root cause\n\nFull spool\n\n# Resolution\n\nEmptied it",
        "# Mail\n\n**Root Causes:** Full spool\n\n**Resolution:** Emptied it",
        "# Mail\n\n**Root cause**\n\nFull spool\n\n**Fix**\n\nEmptied it",
        "# Mail\n\nRoot cause:\n- Full spool\n\nFix:\n- Emptied it",
    ];
    for (number, text) in layouts.iter().enumerate() {
        user.write(&format!("old/{number}.md"), text);
    }
    user.write("old/._0.md", b"\x00\x05\x16\x07");
    std::os::unix::fs::symlink(".", user.home().join("old/latest")).unwrap();
    user.stdout(&["memory", "import", "old"]);
    let found = user.stdout(&["memory", "search", "spool"]);
    assert_eq!(
        found.matches("cause then: Full spool; fix then: Emptied it\n").count(),
        4,
        "{found}"
    );

    assert_eq!(user.stdout(&["memory", "search", "zebra"]), "No past incident matches.\n");
    user.write("old/1.md", format!("{}\n\nA zebra did it.", layouts[1]));
    user.stdout(&["memory", "import", "old"]);
    assert!(user.stdout(&["memory", "search", "zebra"]).contains("Mail"));

    user.write("report.docx", b"PK\x03\x04\x14\x00\x06\x00word/document.xml");
    assert!(user.refusal(&["memory", "import", "report.docx"]).contains("is not text"));
}

#[test]
fn a_cause_that_was_left_blank_is_not_filled_from_the_next_line() {
    let user = User::default();
    user.write(
        "old/table.md",
        "# Mail\n\n| a | b |\n|---|---|\n| Root cause | |\n| Owner | the mail team |\n",
    );
    user.write("old/lines.md", "# Mail\n\nRoot cause:\n\nFix: emptied the spool\n");
    user.stdout(&["memory", "import", "old"]);
    let found = user.stdout(&["memory", "search", "mail"]);
    assert!(found.contains("fix then: emptied") && !found.contains("cause then"), "{found}");
}

#[test]
fn the_fix_outlives_a_corrected_cause_and_no_advice_is_imported_as_one() {
    let user = on_call();
    user.ask(&[]);
    let imported = || {
        user.stdout(&["export", "--output", "ours.md", "--force"]);
        user.stdout(&["memory", "import", "ours.md"])
    };
    assert!(!imported().contains("fix then"), "{}", imported());
    user.stdout(&["resolve", "--cause", "cart", "--fix", "Rolled back"]);
    user.stdout(&["resolve", "--cause", "search"]);
    assert!(imported().contains("fix then: Rolled back"), "{}", imported());
    assert_eq!(user.stdout(&["memory"]).matches("fix then: Rolled back").count(), 2);
}

#[test]
fn a_misspelled_cause_is_refused_unless_forced() {
    let user = on_call();
    user.ask(&[]);
    for cause in ["cartt", "Crat", "cartt lost its session store"] {
        assert!(user.refusal(&["resolve", "--cause", cause]).contains("did you mean `cart`?"));
    }
    assert!(user.stdout(&["memory"]).starts_with("No past incident"));
    user.stdout(&["resolve", "--cause", "a card reader broke cart"]);
    user.stdout(&["resolve", "--cause", "dns"]);
    user.stdout(&["resolve", "--cause", "card", "--force"]);
}

#[test]
fn a_fault_type_is_remembered_shown_and_exported() {
    let user = on_call();
    user.ask(&[]);
    user.refusal(&["resolve", "--cause", "cart", "--fault-type", "disk full"]);
    let message =
        user.refusal(&["resolve", "--cause", "cart", "--fault-type", "resource.disk_ful"]);
    assert!(message.contains("did you mean `resource.disk_full`?"), "{message}");
    user.stdout(&["resolve", "--cause", "cart", "--fault-type", "resource.disk_full"]);
    user.stdout(&["resolve", "--cause", "cart", "--fix", "Expanded the volume"]);
    assert!(user.stdout(&["memory"]).contains("fault type: resource.disk_full"));
    user.stdout(&["export", "--output", "ours.md"]);
    assert_eq!(user.ask(&[])["similar_past_incidents"][0]["fault_type"], "resource.disk_full");
    let imported = User::default().stdout(&[
        "memory",
        "import",
        user.home().join("ours.md").to_str().unwrap(),
    ]);
    assert!(imported.contains("fault type: resource.disk_full"), "{imported}");
}

#[test]
fn recall_prefers_the_same_fault_type() {
    let user = on_call();
    let fault_types = [FaultType::CPU, FaultType::HANG, FaultType::MEMORY_GROWTH, FaultType::CRASH];
    for fault_type in &fault_types {
        user.ask(&[]);
        user.stdout(&["resolve", "--cause", "cart", "--fault-type", fault_type.as_str()]);
    }
    let (id, store) =
        (user.ask(&[])["id"].as_str().unwrap().into(), Store::open(&user.data_dir()).unwrap());
    let mut investigation = store.load(&id).unwrap();
    for fault_type in fault_types {
        investigation.findings.suspects[0].fault_type = fault_type.clone();
        let recalled = Memory(store.clone()).similar(&Cue::of(&investigation)).unwrap();
        assert_eq!((recalled.len(), &recalled[0].fault_type), (3, &fault_type));
    }
}

#[test]
fn only_the_reported_cause_passes_on_its_fault_type() {
    let user = on_call();
    let id = user.ask(&[])["id"].as_str().unwrap().into();
    let mut events = Store::open(&user.data_dir()).unwrap().load(&id).unwrap().events;
    for event in &mut events {
        if let EventKind::Reported(report) = &mut event.kind {
            (report.verdict, report.suspects[0].fault_type) =
                (Verdict::CauseFound, FaultType::HANG);
        }
    }
    let investigation = Investigation::replay(events);
    assert_eq!(infer_fault_type("Cart deadlocked", &investigation), FaultType::HANG);
    assert_eq!(infer_fault_type("search", &investigation), FaultType::UNKNOWN);
}
