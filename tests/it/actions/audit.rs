use super::*;

fn logged() -> User {
    let user = User::default();
    for service in ["a", "b", "c", "d"] {
        consult(&user, &restart(service));
    }
    assert!(user.stdout(&["audit", "verify"]).contains("intact: 4 entries"));
    user
}

#[track_caller]
fn assert_caught(user: &User, complaint: &str) {
    let output = user.run(&["audit", "verify"]);
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.code() == Some(1) && text.contains(complaint), "{text}");
    let output = user.run(&["audit", "verify", "--json"]);
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let first = report["faults"][0].as_str().unwrap();
    assert!(output.status.code() == Some(1) && text.contains(first), "{report}");
}

#[test]
fn tampering_is_found_and_later_entries_do_not_hide_it() {
    for (sql, complaint, later) in [
        (
            "UPDATE audit SET body = replace(body, 'block', 'allow') WHERE seq = 2",
            "entry 2 was edited",
            "entry 2",
        ),
        ("DELETE FROM audit WHERE seq = 2", "missing between 1 and 3", "missing"),
        (
            "UPDATE audit SET seq = -seq WHERE seq IN (2, 3); UPDATE audit SET seq = 5 + seq WHERE seq < 0",
            "entry 2 was edited or moved",
            "moved",
        ),
        ("DELETE FROM audit WHERE seq > 2", "cut off", "missing between 2 and 5"),
        ("DELETE FROM audit", "cut off", "missing between 0 and 5"),
    ] {
        let user = logged();
        user.database().execute_batch(sql).unwrap();
        assert_caught(&user, complaint);
        user.stdout(&["revoke"]);
        assert_caught(&user, later);
    }
}

#[test]
fn a_forged_or_missing_head_is_found() {
    for forge in [true, false] {
        let user = logged();
        let head = user.data_dir().join("audit.head");
        user.database().execute("DELETE FROM audit WHERE seq = 4", []).unwrap();
        let mac: String = user
            .database()
            .query_row("SELECT mac FROM audit WHERE seq = 3", [], |row| row.get(0))
            .unwrap();
        match forge {
            true => {
                std::fs::write(&head, json!([{"seq": 3, "mac": mac}, mac]).to_string()).unwrap()
            }
            false => std::fs::remove_file(&head).unwrap(),
        }
        assert_caught(&user, "missing or forged");
        user.stdout(&["revoke"]);
        assert_caught(&user, "the head was lost");
    }
}

#[test]
fn a_crash_before_the_head_is_written_is_no_tampering() {
    let user = logged();
    let head = user.data_dir().join("audit.head");
    let earlier = std::fs::read(&head).unwrap();
    user.stdout(&["revoke"]);
    std::fs::write(&head, earlier).unwrap();
    user.stdout(&["revoke", "--lift"]);
    assert!(user.stdout(&["audit", "verify"]).contains("intact: 6 entries"));
}

#[test]
fn the_log_and_its_listings_stay_short() {
    let user = logged();
    consult(&user, &json!({"agent": "a".repeat(1 << 20), "action": "b".repeat(1 << 20)}));
    let listed = user.stdout(&["audit", "--limit", "2"]);
    let numbers: Vec<_> = listed.lines().map(|line| line[..4].trim()).collect();
    assert!(numbers == ["4", "5"] && listed.len() < 20_000, "{numbers:?}");

    let forge = "INSERT INTO audit SELECT value, '', '' FROM json_each(?)";
    user.database().execute(forge, [json!(Vec::from_iter(6..36)).to_string()]).unwrap();
    assert_caught(&user, "and 10 more");
}
