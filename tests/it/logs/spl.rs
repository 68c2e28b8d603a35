//! The query language, on files.

use sentinel::{
    domain::{FailureKind, Masked},
    mask::Masker,
};

use super::{Logs, search};

fn shop() -> Logs {
    Logs::of(
        r#"time=2026-03-17T03:10:00Z level=info service=cart msg="request done" status=200 took=10 user=ann
time=2026-03-17T03:20:00Z level=info service=cart msg="request done" status=200 took=30 user=bob
time=2026-03-17T03:40:00Z level=error service=cart msg="Timed out after 250ms" status=504 took=250 user=ann
time=2026-03-17T03:50:00Z level=warn service=pay msg="timeouts are rising" wait=1.5s
2026-03-17T03:55:00Z ERROR db_pool exhausted, size=20 (java.io.IOException)
"#,
    )
}

#[test]
fn filters() {
    let logs = shop();
    for (spl, count) in [
        ("", 5),
        ("search *", 5),
        ("TIMED", 1),
        ("timeout", 0),
        ("time*s", 1),
        ("*exception", 1),
        ("IOException", 1),
        ("pool", 0),
        ("\"timed out\"", 1),
        ("\"out timed\"", 0),
        ("service=CART", 3),
        ("service=p*", 1),
        ("status!=200", 1),
        ("NOT status=200", 3),
        ("status>=500", 1),
        ("status IN (200, 504)", 3),
        ("size=20", 1),
        ("wait>900ms", 1),
        ("severity=warning", 1),
        ("level>=warn", 3),
        ("user=ann status=200 OR status=504", 2),
        ("request AND NOT (user=bob OR user=eve)", 1),
        ("index=main earliest=-15m", 2),
        ("* | where user=\"bob\" OR user=\"ann\" AND took>100", 2),
        ("* | where took > status", 0),
        ("* | where like(message, \"Timed%\") or isnotnull(wait)", 2),
        ("* | regex message!=\"^request\"", 3),
        ("* | dedup user", 2),
        ("request | head 1", 1),
        ("_time>\"2026-03-17 04:30:00+01:00\"", 3),
        ("_time>\"2026-03-18\"", 0),
    ] {
        assert_eq!(logs.count(spl), count, "{spl}");
    }
}

#[test]
fn commands() {
    let logs = shop();
    for (spl, table) in [
        ("absent | stats count", "count 0"),
        ("* | stats count by service | sort -count | head 2", "service,count cart,3 app,1"),
        (
            "* | stats avg(took) max(took) median(took) dc(user) as users",
            "avg(took),max(took),median(took),users 96.667,250,30,2",
        ),
        ("* | stats sum(took) by user | where sum(took) > 100", "user,sum(took) ann,260"),
        (
            "* | stats p95(took) by user | sort -p95(took) | rename user as who",
            "who,p95(took) ann,250 bob,30",
        ),
        (
            "* | stats count(eval(status>=500)) as bad, latest(user), earliest(took)",
            "bad,latest(user),earliest(took) 1,ann,10",
        ),
        (r#"* | rex "after (?<ms>\d+)ms" | where ms>=250 | table user ms"#, "user,ms ann,250"),
        (
            "* | stats count(eval(status>=500)) count(eval(status<500))",
            "count(eval(status>=500)),count(eval(status<500)) 1,2",
        ),
        ("* | top 1 user", "user,count,percent ann,2,66.667"),
        ("* | rare limit=1 user", "user,count,percent bob,1,33.333"),
        ("* | sort took | table took | head 3", "took 10 30 250"),
        ("* | sort -_time | dedup user | table user took", "user,took ann,250 bob,30"),
        (
            "* | bin _time span=30m | stats count by _time",
            "_time,count 2026-03-17T03:00:00Z,2 2026-03-17T03:30:00Z,3",
        ),
        (
            "* | timechart span=30m limit=1 count by service",
            "_time,cart,OTHER 2026-03-17T03:00:00Z,2,0 2026-03-17T03:30:00Z,1,2 2026-03-17T04:00:00Z,0,0",
        ),
    ] {
        assert_eq!(logs.table(spl).join(" "), table, "{spl}");
    }
}

#[test]
fn an_error_gives_the_place_and_the_fix() {
    let logs = shop();
    for (spl, message) in [
        ("error | eval x=1", "column 9 (`eval`): this command is not supported; use search, where"),
        ("\"open", "column 1: this quote is never closed"),
        ("(a OR b", "(the end): a `(` is never closed"),
        ("a | stats stdev(x)", "column 11 (`stdev`): this function is not supported"),
        ("a | rex \"x\"", "named group"),
        ("a | rex \"(?<x>\"", "bad regular expression: unclosed group"),
        ("{app=\"cart\"} |= \"error\"", "not LogQL"),
        ("a [search b]", "subsearches"),
        ("a | stats count as n, avg(x) as n", "the same name"),
        ("a NOT sourcetype=access", "cannot be negated"),
        ("a | where _time > \"03:30\"", "write a time like"),
        ("level=loud", "the levels are"),
        ("a | timechart span=0s count", "a span like"),
        (&"(".repeat(100), "limit of 64 levels"),
        (&"a ".repeat(9000), "limit of 16 KiB"),
    ] {
        let failure = logs.try_read(&search(spl)).unwrap_err();
        assert_eq!(failure.kind, FailureKind::BadQuery);
        assert!(failure.reason.contains(message), "{failure}");
    }
}

#[test]
fn an_empty_result_suggests_what_is_near() {
    let logs = shop();
    for (spl, hint) in [
        ("timeout", "near `timeout` are `timeouts`"),
        ("service=carts", "try `cart`"),
        ("status_code=504", "try `status`"),
        ("* | stats count by usr", "try `user`"),
        ("app", "write service=app"),
        ("done or exhausted", "the operator is `OR`"),
        ("wait>1", "`wait` has values like `1.5s`"),
    ] {
        let notes = logs.read(&search(spl)).notes.join("; ");
        assert!(notes.contains(hint), "{spl}: {notes}");
    }
}

#[test]
fn no_command_lifts_a_secret_out_of_its_context() {
    let (padding, body) = ("x ".repeat(985), "b".repeat(53));
    let logs = Logs::of(format!(
        r#"2026-03-17T03:10:00Z INFO login password=swordfish ok
2026-03-17T03:10:01Z INFO sent cookie: sid=swordfish
2026-03-17T03:10:02Z INFO mail to swordfish.x@mail7.example.org sent
2026-03-17T03:10:03Z INFO {padding} postgres://app:swordfish-and-a-long-tail-after-it@db/orders
{{"time":"2026-03-17T03:10:04Z","msg":"signed in","pass":"swordfish"}}
{{"time":"2026-03-17T03:10:05Z","msg":"spec","env":[{{"name":"DB_PASSWORD","value":"swordfish"}}]}}
{{"time":"2026-03-17T03:10:06Z","msg":"sent\nBearer swordfish-0123456789"}}
{{"time":"2026-03-17T03:10:07Z","msg":"sent \u003cpassword\u003eswordfish\u003c/password\u003e"}}
Mar 17 03:10:08 web-1 app[1]: swordfish0A{body}
"#
    ));
    for spl in [
        "*",
        "* | head 9",
        r#"* | rex "(?<x>sw\w+)" | stats count by x"#,
        r#"* | rex "(?<x>sw\w+)""#,
        r#"* | rex field=pass "(?<x>.+)" | table x"#,
        "* | top sid",
        "* | stats count by env.value",
        "* | stats values(password) as a, max(pass) as b, latest(sid) as c",
        "* | timechart count by password",
        "* | rename pass as x | table x _raw message",
        "swordfis",
        "sid=other",
    ] {
        let reading = logs.read(&search(spl));
        let shown =
            format!("{:?} {:?}", Masked::new(reading.data, &Masker::default()), reading.notes);
        assert!(!shown.contains("swordfish"), "{spl}: {shown}");
    }
    let placeholder = Masker::default().mask("password=swordfish").replace("password=", "");
    for test in ["\"@\"", "password=\"@\"", "| where password=\"@\"", "| regex \"@\""] {
        assert_eq!(logs.count(&format!("login {}", test.replace('@', &placeholder))), 1, "{test}");
    }
}

#[test]
fn a_right_and_a_wrong_guess_at_part_of_a_secret_count_the_same() {
    for line in [
        "login password=@ user=ann",
        r#"{"msg":"login","password":"@"}"#,
        r#"{"msg":"login\nwith password=@"}"#,
    ] {
        let of = |secret| Logs::of(line.replace('@', secret));
        let (right, wrong) = (of("secretfish"), of("blowhorn"));
        for spl in [
            "secretf*",
            "*secret*",
            "login NOT *fish",
            "password=s*",
            "password=*e*",
            "password!=s*",
            "password>m",
            "secretfish",
            "login NOT secretfish",
            "password=secretfish",
            "password!=secretfish",
            r#""password=secretfish""#,
            r#"* | where password="secretfish""#,
            r#"* | where password!="secretfish""#,
            r#""password=s*""#,
            r#"* | where like(password, "s%")"#,
            r#"* | regex "password.{1,3}(sec|[^ -~])""#,
            r#"* | rex "(?<x>fish|[^ -~])" | search x=*"#,
            r#"* | rex "(?<x>login)" | where password > x"#,
            r#"* | stats count(eval(match(_raw, "fish"))) as n | search n>0"#,
        ] {
            let count = |logs: &Logs| match spl.contains("stats") {
                true => logs.table(spl).len() as u64,
                false => logs.count(spl),
            };
            assert_eq!(count(&right), count(&wrong), "{spl} in {line}");
        }
        assert_eq!(right.count("log* password=*"), 1);
    }
}

#[test]
fn once_masking_hides_a_match_every_search_like_it_is_partial() {
    const LINE: &str = "mail user=ana@example.com bounced status=550";
    let is_partial = |logs: &Logs, spl| !logs.read(&search(spl)).gaps.is_empty();
    for (hidden, alike) in [
        ("*example.com", "*example.org"),
        ("user!=ana*", "user=bob*"),
        ("* | regex \"ana@\"", "* | regex message=\"bob@\""),
        ("* | stats count(eval(like(user, \"%.com\")))", "user>x"),
    ] {
        let logs = Logs::of(LINE);
        assert!(!is_partial(&logs, alike), "{alike}");
        assert!(is_partial(&logs, hidden) && is_partial(&logs, alike), "{hidden}");
        assert!(!is_partial(&logs, "mail status>500"), "{hidden}");
    }
    let logs = Logs::of(LINE);
    for (spl, count) in [
        ("ana@example.com", 1),
        ("user=ana@example.com", 1),
        ("* | regex \"mail .* bounced\"", 1),
        ("* | regex \"email\"", 0),
    ] {
        assert_eq!((logs.count(spl), is_partial(&logs, spl)), (count, false), "{spl}");
    }
}

#[test]
fn durations_and_long_ids_are_ordered_as_what_they_are() {
    let logs = Logs::of(
        "took=9ms id=9007199254740992\ntook=120ms id=9007199254740993\ntook=1m2.5s id=1\ntook=- id=2\n",
    );
    assert_eq!(logs.table("* | stats min(took) max(took)")[1], "9ms,1m2.5s");
    assert_eq!(logs.table("* | sort took | table took").join(" "), "took 9ms 120ms 1m2.5s -");
    assert_eq!(logs.count("took>1s"), 1);
    assert_eq!(logs.count("* | where id=9007199254740993"), 1);
}

#[test]
fn a_short_secret_does_not_spoil_the_rest_of_its_line() {
    let logs = Logs::of(r#"{"msg":"took 150ms","session_id":5}"#);
    assert_eq!(logs.table(r#"* | rex "took (?<ms>\d+)" | table ms"#), ["ms", "150"]);
}

#[test]
fn a_number_is_the_extreme_before_a_word_that_names_a_level() {
    let lines =
        ["5", "error", "900"].map(|value| format!("2026-03-17T03:14:07Z INFO took={value}\n"));
    assert_eq!(Logs::of(lines.concat()).table("* | stats min(took) max(took)")[1], "5,900");
}

#[test]
fn an_empty_search_says_that_masked_values_were_not_searched() {
    let logs = Logs::of("mail to ana@example.com bounced");
    assert_eq!(logs.count("example.com"), 0);
    assert!(logs.read(&search("example.com")).notes.concat().contains("masked values"));
}
