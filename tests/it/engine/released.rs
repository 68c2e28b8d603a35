//! What release 0.1.0 stored opens whole. See `tests/stored`.

use std::{fs, io::Read, path::Path};

use sentinel::{
    actions::{Gate, Policy},
    config::Config,
    domain::{Command, Decider, Investigation, Progress},
    engine::{Engine, Setup},
    export::handoff,
    mask::Masker,
    memory::{Cue, Memory},
    store::Store,
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::support::User;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/0.1.0");
/// Of recorded telemetry: followed up with a model, resolved, learnt from and handed off.
const SLOW_SHOP: &str = "0102-1554-abc141";
/// Of live logs: watched, with one proposal run, one waiting and one rejected.
const FAILING_CART: &str = "0102-1554-8da6bc";

fn unzip(name: &str) -> Vec<u8> {
    let (file, mut bytes) = (fs::File::open(format!("{FOLDER}/{name}")).unwrap(), Vec::new());
    flate2::read::GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    bytes
}

fn upgraded() -> (User, Store) {
    let user = User::default();
    let pattern = format!("{}/**/*", glob::Pattern::escape(FOLDER));
    for file in glob::glob(&pattern).unwrap().map(Result::unwrap).filter(|it| it.is_file()) {
        user.write(file.strip_prefix(FOLDER).unwrap().to_str().unwrap(), fs::read(&file).unwrap());
    }
    user.write("data/sentinel.db", unzip("data/sentinel.db.gz"));
    let store = Store::open(&user.data_dir()).unwrap();
    (user, store)
}

/// A later release may add fields, and may drop or change none.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(name, then)| now.get(name).is_some_and(|now| holds(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        _ => now == then,
    }
}

#[track_caller]
fn assert_whole(read: &[impl Serialize], stored: Vec<String>) {
    assert!(!read.is_empty() && read.len() == stored.len());
    for (now, then) in read.iter().zip(stored) {
        let now: Value = serde_json::from_str(&serde_json::to_string(now).unwrap()).unwrap();
        assert!(holds(&now, &serde_json::from_str(&then).unwrap()), "{then}\nbecame\n{now}");
    }
}

#[test]
fn every_stored_field_is_read() {
    let (user, store) = upgraded();
    let original = rusqlite::Connection::open(user.write("then.db", unzip("data/sentinel.db.gz")));
    let original = original.unwrap();
    let rows = |select: &str| {
        let mut select = original.prepare(select).unwrap();
        select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    for id in [SLOW_SHOP, FAILING_CART] {
        let events = format!("SELECT body FROM events WHERE investigation = '{id}' ORDER BY seq");
        assert_whole(&store.load(&id.into()).unwrap().events, rows(&events));
    }
    let summaries = rows("SELECT summary FROM investigations ORDER BY updated DESC");
    assert_whole(&store.history(9).unwrap(), summaries);
    assert_whole(&store.memories(9).unwrap(), rows("SELECT body FROM memories ORDER BY key DESC"));

    let file =
        |name: &str| vec![fs::read_to_string(format!("{FOLDER}/data/learn/{name}")).unwrap()];
    let profile = store.profile(store.active_version().unwrap()).unwrap();
    assert_whole(&[profile], file("profiles/1.json"));
    assert_whole(&store.cases().unwrap(), file(&format!("cases/{SLOW_SHOP}/case.json")));
    let correction = store.correction(&SLOW_SHOP.into()).unwrap();
    assert_whole(&[correction], file(&format!("corrections/{SLOW_SHOP}")));
}

#[test]
fn every_command_still_reads_it() {
    let (user, store) = upgraded();
    let case = format!("data/learn/cases/{SLOW_SHOP}");
    let expected: [(&[&str], &str); 10] = [
        (&["resume", SLOW_SHOP], "Latency is 77 s"),
        (&["export", SLOW_SHOP, "-o", "-"], "Note: paged the payments team"),
        (&["export", FAILING_CART, "-o", "-"], "ran and succeeded"),
        (&["resume", FAILING_CART], "echo restarted web"),
        (&["audit"], "alice: approved p-4e91948c63: echo restarted cart"),
        (&["audit", "verify"], "intact: 10 entries"),
        (&["memory", "search", "spools"], "Mail backlog"),
        (&["learn", "diff"], "in nightly-report, ignore cpu_usage_cores"),
        (&["ask", "--scenario", &case], "Blind spots: none"),
        (&["revoke", "deploy-bot", "--lift"], "Lifted"),
    ];
    for (args, text) in expected {
        let printed = user.stdout(args);
        assert!(printed.contains(text), "{args:?}: {printed}");
    }
    assert!(user.stdout(&["audit", "verify"]).contains("intact: 11 entries"));

    // With no suspect's name to search for, only the stored signature can match.
    let mut again = Investigation { id: None, ..store.load(&SLOW_SHOP.into()).unwrap() };
    again.findings.suspects[0].name = "unheard-of".to_owned();
    assert_eq!(
        Memory(store.clone()).similar(&Cue::of(&again)).unwrap()[0].fix,
        "Raised the pool size"
    );
    let masker = Setup::default().masker(Some(&store)).unwrap();
    assert_eq!(masker.mask("password=hunter2"), "password=«secret:418a1a09»");
}

#[tokio::test]
async fn its_seals_hold_and_its_investigations_carry_on() {
    let (user, store) = upgraded();
    let actions = fs::read_to_string(format!("{FOLDER}/actions.toml")).unwrap();
    let config = Config::parse(&actions, Path::new("/tmp/shop/config.toml")).unwrap();
    let gate = Gate::open(Policy::new(&config).unwrap().into(), &store, &Masker::default());
    let (gate, before) = (gate.unwrap(), store.load(&FAILING_CART.into()).unwrap());
    let [ran, waiting, _] = &before.proposals[..] else { panic!("{:?}", before.proposals) };
    // It has no expiry of its own, so it expires an hour after its event.
    let approve = || gate.approve(&waiting.proposal, Decider::Human("bob".into()), None);
    assert!(approve().await.unwrap_err().to_string().contains("it expired"));
    let redate = "UPDATE events SET body = json_set(body, '$.at', ?) WHERE body -> '$.kind.proposed' NOTNULL";
    user.database().execute(redate, [chrono::Utc::now().to_rfc3339()]).unwrap();
    approve().await.unwrap();
    let reset = "DROP TRIGGER proposals_only_move_on; UPDATE proposals SET state = 'approved'";
    user.database().execute_batch(reset).unwrap();
    let reason = "it has already been run".to_owned();
    assert_eq!(gate.execute(&ran.proposal.id).await, Progress::Stopped { reason });

    let setup = Setup { data_dir: Some(user.data_dir()), ..Setup::default() };
    let mut engine = Engine::resume(&setup, &FAILING_CART.into()).unwrap();
    let ask = Command::Ask { question: "And now?".into(), page: None };
    engine.complete(ask, |_| {}).await.unwrap();
    let after = store.load(&FAILING_CART.into()).unwrap();
    assert_eq!(after.turns.len(), before.turns.len() + 1);
}

#[test]
fn its_hand_off_file_opens() {
    let file = format!("{FOLDER}/incident.sentinel");
    let mut events = handoff::read(file.as_ref(), &Masker::default()).unwrap().events;
    let text = String::from_utf8(unzip("incident.sentinel")).unwrap();
    let mut sent: Vec<_> = text.lines().skip(1).map(str::to_owned).collect();
    // The receiver checks each report's claims anew.
    sent.retain(|line| !line.contains(r#""kind":{"reported""#));
    events.retain(|event| json!(event)["kind"].get("reported").is_none());
    assert_whole(&events, sent);
    assert!(User::default().stdout(&["resume", &file]).contains("Latency is 77 s"));
}
