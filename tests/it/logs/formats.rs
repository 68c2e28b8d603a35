//! Log lines as programs write them.

use sentinel::domain::Level::{self, Debug, Error, Fatal, Info, Unknown, Warn};

use super::{Logs, at, search};

#[test]
fn each_format_gives_its_time_level_service_and_message() {
    #[rustfmt::skip]
    let cases: &[(&str, Level, &str, &str)] = &[
        (r#"{"time":"2026-03-17T03:14:07Z","level":"warn","service":"cart","msg":"slow"}"#, Warn, "cart", "slow"),
        (r#"{"@timestamp":"2026-03-17T05:14:07+02:00","log":{"level":"ERROR"},"service":{"name":"cart"},"message":"no"}"#, Error, "cart", "no"),
        (r#"{"time":1773717247000,"level":50,"msg":"pino"}"#, Error, "app", "pino"),
        (r#"{"timestamp": 1773717247.0, "severity": "INFO", "message": "python"}"#, Info, "app", "python"),
        (r#"{"__REALTIME_TIMESTAMP":"1773717247000000","PRIORITY":"3","SYSLOG_IDENTIFIER":"sshd","MESSAGE":"journal"}"#, Error, "sshd", "journal"),
        (r#"ts=2026-03-17T03:14:07Z level=debug msg="a \"quoted\" word" n=1"#, Debug, "app", r#"a "quoted" word"#),
        (r#"{"log":"11:14:07.000 WARN wrapped\n","stream":"stdout","time":"2026-03-17T03:14:07Z"}"#, Warn, "app", "wrapped"),
        (r#"{"log":"{\"level\":\"error\",\"msg\":\"inner\"}\n","stream":"stderr","time":"2026-03-17T03:14:07Z"}"#, Error, "app", "inner"),
        (r#"2026-03-17T03:14:07.000000000Z stderr F {"level":"fatal","msg":"cri"}"#, Fatal, "app", "cri"),
        ("Mar 17 03:14:07 web-1 sshd[412]: Accepted publickey", Unknown, "sshd", "Accepted publickey"),
        ("2026-03-17T03:14:07+00:00 web-1 kernel: Out of memory", Unknown, "kernel", "Out of memory"),
        ("<11>Mar 17 03:14:07 web-1 cron: job lost", Error, "cron", "job lost"),
        ("<164>1 2026-03-17T03:14:07Z web-1 billing 7 - - late", Warn, "billing", "late"),
        (r#"10.0.0.1 - bob [17/Mar/2026:04:14:07 +0100] "GET /cart?id=1 HTTP/1.1" 503 19 "-" "curl/8""#, Error, "app", "GET /cart?id=1 503"),
        ("2026/03/17 03:14:07 [error] 7#7: upstream gone", Error, "app", "7#7: upstream gone"),
        ("[Tue Mar 17 03:14:07.000000 2026] [core:error] denied", Error, "app", "[core:error] denied"),
        ("2026-03-17 03:14:07,000 - billing - WARNING - late", Warn, "app", "late"),
        ("2026-03-17 03:14:07,000 - ERROR - no logger", Error, "app", "no logger"),
        ("2026-03-17 03:14:07.000 | ERROR    | app:run:12 - loguru", Error, "app", "app:run:12 - loguru"),
        ("2026-03-17 03:14:07.000  INFO 1 --- [main] started", Info, "app", "1 --- [main] started"),
        ("2026-03-17 03:14:07.000 UTC [88] FATAL:  too many clients", Fatal, "app", "[88] FATAL:  too many clients"),
        ("E0317 03:14:07.000000       1 sync.go:12] lost lease", Error, "app", "sync.go:12] lost lease"),
        ("1:M 17 Mar 2026 03:14:07.000 * Ready", Info, "app", "1:M * Ready"),
        ("1:S 17 Mar 2026 03:14:07.000 # Sync failed", Warn, "app", "1:S # Sync failed"),
        ("2026-03-17T03:14:07Z E! [outputs.file] full", Error, "app", "[outputs.file] full"),
        ("2026-03-17T03:14:07Z stdout F Completed 500 Internal Server Error in 12ms", Error, "app", "Completed 500 Internal Server Error in 12ms"),
        ("2026-03-17T03:14:07Z stdout F Completed 500 Jobs in 12ms", Unknown, "app", "Completed 500 Jobs in 12ms"),
        (r#"[GIN] 2026/03/17 - 03:14:07 | 502 |     60.7µs |  10.0.0.1 | POST     "/pay?id=1""#, Error, "app", "POST /pay?id=1 502"),
        (r#"Mar 17 03:14:07 lb haproxy[7]: 10.0.0.1:3317 [17/Mar/2026:03:14:07.000] web shop/<NOSRV> 0/-1/-1/-1/0 503 217 - - SC-- 1/1/0/0/0 0/0 "GET /cart HTTP/1.1""#, Error, "haproxy", "GET /cart 503"),
        (r#"<134>Mar 17 03:14:07 lb haproxy[7]: 10.0.0.1:43966 [17/Mar/2026:03:14:07.000] web dead/b 0/0/-1/-1/0 503 217 - - SC-- 1/1/0/0/0 0/0 {shop} "GET /pay HTTP/1.1""#, Error, "haproxy", "GET /pay 503"),
        ("1:M 17 Mar 2026 03:14:07.000 # FATAL: no file", Fatal, "app", "1:M # FATAL: no file"),
        ("Mar 17, 2026 3:14:07\u{202f}AM SEVERE: java 20", Error, "app", "java 20"),
        ("2026-03-17\u{a0}03:14:07\u{a0}WARN pasted", Warn, "app", "pasted"),
        ("ERROR 2026-03-17 03:14:07 level first", Error, "app", "level first"),
        ("2026-03-17T03:14:07.000Z\terror\tzap's console", Error, "app", "zap's console"),
        ("\x1b[2m2026-03-17T03:14:07Z\x1b[0m \x1b[31mERROR\x1b[0m coloured", Error, "app", "coloured"),
        ("Mar 17, 2026 3:14:07 AM SEVERE: java", Error, "app", "java"),
        ("17.03.2026 03:14:07 day first", Unknown, "app", "day first"),
        ("03/17/2026 03:14:07 no error here", Unknown, "app", "no error here"),
        ("26/03/17 03:14:07 INFO year first", Info, "app", "year first"),
        ("[1773717247] epoch", Unknown, "app", "epoch"),
        ("2026-03-16 23:14:07 EDT named zone", Unknown, "app", "named zone"),
        ("2026-03-17  3:14:07 0 [Warning] mariadb", Warn, "app", "0 [Warning] mariadb"),
        ("2026-03-17T03:14:07Z AUDIT LOG: ERROR no payment", Error, "app", "AUDIT LOG: ERROR no payment"),
        ("2026-03-17 03:14:07 UTC [88] LOG:  statement: SELECT 'ERROR'", Info, "app", "[88] LOG:  statement: SELECT 'ERROR'"),
        ("2026-03-17 03:14:07 UTC:10.0.0.1(5):a@b:[88]:ERROR:  rds", Error, "app", "10.0.0.1(5):a@b:[88]:ERROR:  rds"),
        ("[2026-03-17T03:14:07,000][ERROR][o.e.Node] lost", Error, "app", "[ERROR][o.e.Node] lost"),
        ("[2026-03-17 03:14:07,000: ERROR/Worker-1] celery", Error, "app", "ERROR/Worker-1] celery"),
        ("2026-03-17 03:14:07 - a - b - c - ERROR - dashes", Error, "app", "a - b - c - ERROR - dashes"),
        ("[17-Mar-2026 03:14:07 UTC] PHP Fatal error: no", Fatal, "app", "PHP Fatal error: no"),
        ("2026-03-17T03:14:07.000000000Z\tINFO\ttabbed", Info, "app", "tabbed"),
        ("2026-03-17T03:14:07.000000000Z  INFO padded", Info, "app", "padded"),
        (r#"{"t":{"$date":"2026-03-17T03:14:07.000+00:00"},"s":"E","msg":"mongo"}"#, Error, "app", "mongo"),
        (r#"{"time":"2026-03-17T03:14:07Z","level":40,"levelname":"ERROR","msg":"python"},"#, Error, "app", "python"),
        (r#"{"time":"2026-03-17T03:14:07Z","level":"warn","ratio":NaN}"#, Warn, "app", r#"{"time":"2026-03-17T03:14:07Z","level":"warn","ratio":NaN}"#),
        ("Mar 17 03:14:07 web-1 kubelet[9]: E0317 04:14:07.000000 9 pod.go:1] lost", Error, "kubelet", "pod.go:1] lost"),
        ("Mar 17 03:14:07 web-1 certs[9]: expires 2027-01-01 00:00:00", Unknown, "certs", "expires 2027-01-01 00:00:00"),
        (r#"Mar 17 03:14:07 web-1 nginx: 10.0.0.1 - - [17/Mar/2026:03:14:07 +0000] "GET / HTTP/1.1" 502 1"#, Error, "nginx", "GET / 502"),
        ("\x1b[36mcart-api-1  |\x1b[0m {\"time\":\"2026-03-17T03:14:07Z\",\"level\":\"error\",\"msg\":\"compose\"}", Error, "cart-api", "compose"),
        ("[pod/pay-579f59597d-wc2lz/app] 2026-03-17T03:14:07.000000000Z W0317 04:14:07.000000 1 a.go:1] kubectl", Warn, "pay", "a.go:1] kubectl"),
    ];
    for (text, level, service, message) in cases {
        let events = Logs::of(*text).events();
        let found: Vec<_> = events
            .iter()
            .map(|line| (line.at, line.level, &*line.service, &*line.message))
            .collect();
        assert_eq!(found, [(Some(at("03:14:07")), *level, *service, *message)], "{text}");
    }
}

#[test]
fn a_line_of_one_word_is_no_container_prefix() {
    assert_eq!(Logs::of("ready\n").events()[0].message, "ready");
}

#[test]
fn a_stack_trace_is_one_event() {
    let traces = [
        "ERROR failed\njava.lang.IllegalStateException: no\n\tat a.B.c(B.java:1)\nCaused by: java.io.IOException: closed\n\t... 3 more",
        "ERROR failed\nTraceback (most recent call last):\n  File \"a.py\", line 1\n    run()\nValueError: closed",
        "panic: closed\n\ngoroutine 1 [running]:\nmain.(*T).run(0x1)\n\t/app/main.go:9 +0x1d\ncreated by main.main",
    ];
    for trace in traces {
        let plain = format!("2026-03-17 03:14:07 {trace}\n2026-03-17 03:14:08 INFO next\n");
        let collected = [
            "2026-03-17T03:14:07Z stderr F",
            "Mar 17 03:14:07 web-1 cart[7]:",
            "[pod/cart-0/app] 2026-03-17T03:14:07.000000000Z",
            "cart-1  |",
        ];
        let collected = collected.map(|header| {
            format!("{trace}\nINFO next").lines().map(|line| format!("{header} {line}\n")).collect()
        });
        for text in collected.into_iter().chain([plain]) {
            let logs = Logs::of(text.clone());
            assert_eq!(logs.events().len(), 2, "{text}");
            assert_eq!(logs.count("closed level>=error"), 1, "{text}");
        }
    }
}

#[test]
fn a_collectors_lines_are_not_joined_across_programs_or_for_their_padding() {
    let mixed = "cart-1  | ERROR failed\npay-1   | java.io.IOException: closed\n";
    assert_eq!(Logs::of(mixed).table("closed | table service"), ["service", "pay"]);
    assert_eq!(Logs::of("Mar 17 03:14:07 web-1 sudo:     root : ls\n".repeat(2)).count("root"), 2);
}

#[test]
fn an_exception_does_not_hide_in_the_info_line_before_it() {
    let logs = Logs::of(
        "2026-03-17 03:14:07 INFO ok\njava.lang.OutOfMemoryError: heap\n\tat a.B.c(B.java:1)\n",
    );
    assert_eq!(logs.table("* | stats count by level"), ["level,count", "info,1", "error,1"]);
}

#[test]
fn a_line_that_the_runtime_split_is_whole_again() {
    let logs = Logs::of(
        "2026-03-17T03:14:07Z stdout P {\"level\":\"warn\",\n2026-03-17T03:14:07Z stdout F \"msg\":\"joined\"}\n",
    );
    assert_eq!(logs.table("joined | table level message"), ["level,message", "warn,joined"]);
}

#[test]
fn a_line_with_no_time_is_kept_and_said_to_be() {
    let mixed = Logs::of("banner\n2026-03-17T03:14:07Z INFO up\nstray words\n");
    for word in ["banner", "stray"] {
        assert_eq!(
            mixed.table(&format!("{word} | table _time")),
            ["_time", "2026-03-17T03:14:07Z"]
        );
        assert!(mixed.read(&search(word)).notes.concat().contains("took that of a line nearby"));
    }
    let untimed = Logs::of("the lease ended at 2019-01-01 00:00:00\nagain\n");
    assert_eq!(untimed.patterns().total_lines, 2);
    assert!(
        untimed.read(&search("*")).notes.concat().contains("2 lines in app.log have no timestamp")
    );
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let clean = "2026-03-17T03:14:07Z ERROR café closed\n\tat a.B.c\n{\"time\":\"2026-03-17T03:14:08Z\",\"msg\":\"two\"}\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{clean}").encode_utf16().flat_map(order).collect()
    };
    let saved: [Vec<u8>; 7] = [
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        format!("\u{feff}{clean}").into(),
        format!("\0\0\0{}", clean.trim_end()).into(),
        format!("\n\n{clean}\n\n").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for bytes in saved {
        assert_eq!(Logs::of(bytes.clone()).events(), Logs::of(clean).events(), "{bytes:?}");
    }
    assert_eq!(
        Logs::of(&b"2026-03-17T03:14:07Z ERROR bad \xff\xfe bytes\n"[..]).count("bad bytes"),
        1
    );
}

#[test]
fn a_line_over_the_limit_is_cut_and_marked() {
    let long = format!(
        "2026-03-17T03:14:07Z INFO {}\n2026-03-17T03:14:08Z INFO after\n",
        "word ".repeat(700_000)
    );
    let logs = Logs::of(long);
    let events = logs.events();
    assert!(events[0].message.len() < 1 << 20 && events[0].message.ends_with("[cut]"));
    assert_eq!(events[1].message, "after");
    assert!(logs.read(&search("after")).gaps.concat().contains("limit of 1 MiB"));
}
