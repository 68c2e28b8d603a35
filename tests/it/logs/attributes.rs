//! The typed attributes of a pattern: status, route, duration, subject and readability.

use chrono::{TimeDelta, Utc};
use sentinel::domain::{Level, LogPattern, LogPatterns, Window};

use super::{Logs, mined, sweep};
use crate::support::User;

fn mine_messages(messages: &[&str]) -> Vec<LogPattern> {
    let lines = messages.iter().map(|message| format!("2026-03-17T03:14:07Z {message}\n"));
    Logs::of(String::from_iter(lines)).patterns().patterns
}

#[test]
fn request_lines_have_a_status_a_route_and_a_duration() {
    #[rustfmt::skip]
    let cases = [
        ("INFO [api] GET /api/customers/42696/orders 200 5ms", 200, "/api/customers/<*>/orders", 0.005),
        ("GET /v2/cart?id=1 502 12.5 ms - 148", 502, "/v2/cart", 0.0125),
        (r#"{"level":"info","msg":"handled","status":404,"path":"/a/7","duration_ms":30}"#, 404, "/a/<*>", 0.03),
        ("level=info msg=done method=GET url=https://shop/pay status=201 latency=1m2s", 201, "/pay", 62.0),
    ];
    for (message, status, route, seconds) in cases {
        let pattern = &mine_messages(&[message])[0];
        assert_eq!((pattern.status, pattern.route.as_deref()), (Some(status), Some(route)));
        assert_eq!(pattern.durations, [seconds], "{message}");
    }
}

#[test]
fn durations_are_averaged_by_bucket_and_delays_are_ignored() {
    let text = "2026-03-17T03:14:07Z INFO query took 10ms\n2026-03-17T03:14:07Z INFO query took 30ms\n2026-03-17T03:14:09Z INFO query took 9.5s\n";
    assert_eq!(Logs::of(text).patterns().patterns[0].durations, [0.02, 0.0, 9.5]);
    assert!(mine_messages(&["WARN retrying in 30s"])[0].durations.is_empty());
}

#[test]
fn slugs_collapse_into_one_route() {
    let lines = ('a'..='z').map(|letter| format!("INFO [web] GET /products/shirt-{letter} 200"));
    let lines = Vec::from_iter(lines.chain(["INFO [web] GET /checkout 200".to_owned()]));
    let patterns = mine_messages(&Vec::from_iter(lines.iter().map(String::as_str)));
    let routes =
        Vec::from_iter(patterns.iter().map(|pattern| (pattern.route.as_deref(), pattern.count)));
    assert_eq!(routes, [(Some("/products/<*>"), 26), (Some("/checkout"), 1)]);
}

#[test]
fn supervisor_messages_have_a_subject() {
    #[rustfmt::skip]
    let cases = [
        ("web-1 systemd[1]: cart-2.service: Failed with result 'exit-code'.", Some("cart-2")),
        ("web-1 systemd[1]: Stopping redis-server.service - Advanced key-value store...", Some("redis-server")),
        ("web-1 systemd[1]: Stopped billing container.", Some("billing")),
        ("web-1 systemd[1]: run-7.mount: Deactivated successfully.", None),
        ("INFO Started scheduler.", None),
        ("container die 0123456789abcdef (exitCode=137, image=shop/pay, name=pay_1)", Some("pay_1")),
        ("lb haproxy[7]: Server orders/app1 is DOWN, reason: Layer4 timeout", Some("orders")),
        (r#"[error] 7#7: *1 connect() failed (111: Connection refused) while connecting to upstream, upstream: "http://10.0.0.7:81/a""#, Some("10.0.0.7:81")),
        ("web-1 kernel: Out of memory: Killed process 4121 (java) total-vm:91kB", Some("java")),
    ];
    for (message, expected) in cases {
        assert_eq!(mine_messages(&[message])[0].subject.as_deref(), expected, "{message}");
    }
}

#[test]
fn subjects_lifecycle_events_and_errors_never_share_a_template() {
    let events = ["init", "attach", "exec", "cleanup", "remove", "died"];
    let lines = ["db1", "db2"].map(|name| {
        events.map(|event| format!("container {event} 0123456789ab (image=db, name={name}, a=b)"))
    });
    assert_eq!(
        mine_messages(&Vec::from_iter(lines.as_flattened().iter().map(String::as_str))).len(),
        12
    );
    let errors = [
        "ERROR call to backend failed code=ECONNREFUSED",
        "ERROR call to backend failed code=ETIMEDOUT",
        "ERROR query failed\npsycopg2.errors.DeadlockDetected: aborted",
        "ERROR query failed\npsycopg2.OperationalError: aborted",
    ];
    assert!(mine_messages(&errors).iter().all(|pattern| pattern.count == 1));
}

#[test]
fn constant_values_stay_in_the_template() {
    let lines = [1, 2, 3].map(|n| format!("ERROR dial 10.0.0.{n}:5432 from pool 20 for order {n}"));
    let patterns = mine_messages(&lines.each_ref().map(String::as_str));
    assert_eq!(patterns[0].template, "dial <*>:5432 from pool 20 for order <*>");
    let patterns = mine_messages(&["ERROR login failed password=hunter22222"; 3]);
    assert!(!format!("{patterns:?}").contains("hunter"));
}

#[test]
fn the_example_keeps_a_long_stack_trace() {
    let frames = "  File \"/srv/app.py\", line 1, in run\n    run()\n".repeat(150);
    let message = format!(
        "failed\nTraceback (most recent call last):\n{frames}urllib3.exceptions.ReadTimeoutError: read timed out"
    );
    let patterns = mine_messages(&[&format!("ERROR {message}")]);
    assert_eq!(patterns[0].example.message, message);
    assert_eq!(
        patterns[0].template,
        "failed | urllib3.exceptions.ReadTimeoutError: read timed out"
    );
}

#[test]
fn postgres_details_join_the_message_before_them() {
    let patterns = mine_messages(&[
        "[7] api@shop ERROR:  deadlock detected",
        "[7] api@shop DETAIL:  Process 7 waits for ShareLock",
        "[7] api@shop STATEMENT:  UPDATE orders SET note = 'FATAL'",
    ]);
    assert_eq!((patterns.len(), patterns[0].level), (1, Level::Error));
    assert!(
        patterns[0].example.message.ends_with("\nSTATEMENT:  UPDATE orders SET note = 'FATAL'")
    );
}

#[test]
fn a_stored_status_suffix_becomes_the_typed_status() {
    let mut json =
        serde_json::to_value(Logs::of("2026-03-17T03:14:07Z INFO a").patterns()).unwrap();
    json["patterns"][0]["template"] = "GET /cart <*> (status 503)".into();
    let pattern = &serde_json::from_value::<LogPatterns>(json).unwrap().patterns[0];
    assert_eq!((&*pattern.template, pattern.status), ("GET /cart <*>", Some(503)));
}

#[test]
fn unparsed_lines_are_a_gap_that_names_the_file_and_shows_a_masked_line() {
    let reading =
        Logs::of("2026-03-17T03:14:07Z ~7~ password=hunter22222\n".repeat(3)).read(&sweep());
    let gaps = reading.gaps.concat();
    assert!(
        gaps.contains("3 of 3 lines in app.log, such as `2026-03-17T03:14:07Z ~7~ password="),
        "{gaps}"
    );
    assert!(!gaps.contains("hunter"), "{gaps}");
    assert!(!mined(reading).readability[0].is_understood());
}

#[test]
fn lines_stamped_in_the_future_are_read_and_reported() {
    let (now, mut request) = (Utc::now(), sweep());
    request.window = Window { start: now - TimeDelta::hours(1), end: now };
    let time = (now + TimeDelta::minutes(2)).to_rfc3339();
    let reading = Logs::of(format!("{time} ERROR pool exhausted\n")).read(&request);
    assert!(reading.gaps.concat().contains("in the future"), "{reading:?}");
    let patterns = mined(reading);
    assert_eq!((patterns.total_lines, patterns.readability[0].future_count), (1, 1));
}

#[test]
fn the_files_of_one_program_share_a_service() {
    let user = User::default();
    for name in ["nginx/access.log", "nginx/error.log.1", "nginx-error.log", "shop/api.log"] {
        user.write(&format!("logs/{name}"), "2026-03-17T03:14:07Z INFO ready\n");
    }
    let path = user.home().join("logs");
    let count_by_service = |settings: &[(&str, &str)]| {
        let settings = [&[("path", path.to_str().unwrap())], settings].concat();
        Logs::configured("files", &settings).table("* | stats count by service")[1..].join(" ")
    };
    assert_eq!(count_by_service(&[]), "api,1 nginx,3");
    assert_eq!(count_by_service(&[("service", "edge")]), "edge,4");
}
