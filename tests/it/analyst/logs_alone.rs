//! Nothing but log files, and watch mode on them.

use std::fmt::Write;

use chrono::{TimeDelta, Utc};
use sentinel::{
    config::Config,
    domain::{Command, Component, EventKind, Fault, Trend, Update},
    engine::{Engine, Setup},
};
use serde_json::{Value, json};

use super::{assert_says, outcome};
use crate::support::User;

type Lines = Vec<(&'static str, &'static str)>;
const SERVED: (&str, &str) = ("info", "request served");

/// Fifty minutes of logs. `lines` gives the levels and messages of a service's request.
fn write_logs(user: &User, lines: impl Fn(&str, i64) -> Lines) {
    let now = Utc::now();
    for service in ["web", "cart", "store"] {
        let mut text = String::new();
        for ago in (0..3000).rev().step_by(5) {
            for (level, message) in lines(service, ago) {
                let time = now - TimeDelta::seconds(ago);
                writeln!(text, "{}", json!({"time": time, "level": level, "msg": message, "trace_id": format!("{ago:032x}")})).unwrap();
            }
        }
        user.write(&format!("logs/{service}.log"), text);
    }
}

fn ask(lines: impl Fn(&str, i64) -> Lines) -> Value {
    let user = User::default();
    write_logs(&user, lines);
    user.ask(&["--logs", "logs"])
}

#[test]
fn a_new_error_outranks_a_louder_one_that_was_always_there() {
    let report = ask(|service, ago| match service {
        "web" => vec![SERVED, ("error", "favicon is missing"), ("error", "favicon is missing")],
        "cart" if ago < 300 => vec![("error", "null coupon in basket")],
        _ => vec![SERVED],
    });
    assert_eq!(outcome(&report), ("cause_found", "cart"));
    assert_says(&report, "was already logging `favicon is missing`");
}

#[test]
fn errors_that_were_always_there_are_no_fault() {
    let report =
        ask(|_, ago| if ago % 35 == 4 { vec![("error", "client hung up")] } else { vec![SERVED] });
    assert_eq!(outcome(&report).0, "no_fault");
}

#[test]
fn a_named_service_takes_the_blame_only_with_a_sign_of_its_own() {
    let accusing = |silent: bool| {
        ask(move |service, ago| match service {
            "cart" if ago < 600 => vec![SERVED, ("error", "connection to store refused")],
            "store" if ago < 600 && silent => Vec::new(),
            _ => vec![SERVED],
        })
    };
    assert_eq!(outcome(&accusing(true)), ("cause_found", "store"));
    assert_eq!(outcome(&accusing(false)).0, "inconclusive");
}

#[test]
fn one_fatal_line_is_the_cause_only_if_the_program_stopped() {
    let dying = |is_missed: bool| {
        ask(move |service, ago| match service {
            "store" if (595..600).contains(&ago) => vec![("fatal", "no space left on device")],
            "store" if ago < 600 || ago % 300 > 5 => Vec::new(),
            "cart" if ago < 600 && is_missed => vec![("error", "the connection attempt failed")],
            _ => vec![SERVED],
        })
    };
    assert_eq!(outcome(&dying(true)), ("cause_found", "store"));
    // This line names its own fault, so nothing need follow from it.
    assert_says(&dying(false), "`store` is running out of disk space");
    let survived = ask(|service, ago| match service {
        "store" if (595..600).contains(&ago) => vec![("fatal", "out of memory")],
        _ => vec![SERVED],
    });
    assert_eq!(outcome(&survived).0, "no_fault");
    assert_says(&survived, "Earlier, and recovered");
    assert_says(&survived, "logged `out of memory`");
}

#[test]
fn a_refused_login_is_no_crash_whatever_errors_it_meets() {
    let beside = |fatal: &'static str, error: &'static str| {
        ask(move |service, ago| match service {
            "store" if (595..600).contains(&ago) => vec![("fatal", fatal)],
            "store" if ago < 600 || ago % 300 > 5 => Vec::new(),
            "cart" if ago < 600 => vec![("error", error)],
            _ => vec![SERVED],
        })
    };
    let refused = "password authentication failed for user backup";
    assert_eq!(outcome(&beside(refused, "null coupon in basket")), ("cause_found", "cart"));
    assert_eq!(outcome(&beside(refused, "the connection attempt failed")).0, "inconclusive");
    assert_eq!(outcome(&beside("panic in ldap client", "fetch failed")), ("cause_found", "store"));
}

#[test]
fn a_service_that_dies_for_want_of_another_is_its_victim() {
    let dying = |store_fails: bool| {
        ask(move |service, ago| match service {
            "store" if ago < 660 && store_fails => vec![("error", "could not extend file")],
            "cart" if (595..600).contains(&ago) => {
                vec![("fatal", "cannot connect to store, exiting")]
            }
            "cart" if ago < 600 => Vec::new(),
            _ => vec![SERVED],
        })
    };
    assert_eq!(outcome(&dying(true)), ("cause_found", "store"));
    let report = dying(false);
    assert_eq!(outcome(&report).0, "inconclusive");
    assert_says(&report, "cannot connect to store");
}

#[test]
fn a_bad_gateway_is_the_fault_of_what_is_behind_it() {
    let relaying = |cart_warns: bool| {
        ask(move |service, ago| match service {
            "web" if ago < 600 => vec![("info", "GET /buy 504")],
            "web" => vec![("info", "GET /buy 200")],
            "cart" if ago < 600 && cart_warns => vec![SERVED, ("warn", "the pool is exhausted")],
            _ => vec![SERVED],
        })
    };
    assert_eq!(outcome(&relaying(true)), ("cause_found", "cart"));
    assert_eq!(outcome(&relaying(false)), ("inconclusive", "web"));
}

#[test]
fn a_crash_is_not_the_fault_of_a_service_that_it_merely_names() {
    let report = ask(|service, ago| match service {
        "store" if ago < 600 && ago % 30 < 5 => vec![SERVED, ("error", "column already exists")],
        "cart" if ago < 600 && ago % 30 < 5 => vec![("fatal", "store migration failed")],
        "cart" if ago < 600 => Vec::new(),
        _ => vec![SERVED],
    });
    assert_ne!(outcome(&report), ("cause_found", "store"));
    assert_says(&report, "store migration failed");
}

#[test]
fn routine_changes_in_what_is_logged_are_no_cause() {
    let missing = r#"open() "/www/.env" failed (2: No such file or directory)"#;
    for (before, at_once, after) in [
        (vec![SERVED, ("info", "loaded from cache")], None, vec![SERVED, ("info", "a hit")]),
        (vec![SERVED, ("debug", "acquired connection")], None, vec![SERVED]),
        (vec![SERVED], None, vec![SERVED, ("error", missing)]),
        (vec![SERVED], Some(("info", "the job finished")), vec![]),
    ] {
        let report = ask(|service, ago| match (service, ago) {
            ("cart", 595..600) => at_once.into_iter().collect(),
            ("cart", ..600) => after.clone(),
            ("cart", _) => before.clone(),
            _ => vec![SERVED],
        });
        assert_ne!(outcome(&report).0, "cause_found", "{after:?}");
    }
}

#[test]
fn a_crash_accounts_for_errors_however_many_services_pass_them_on() {
    let report = ask(|service, ago| match service {
        "store" if (595..600).contains(&ago) => vec![("fatal", "no space left on device")],
        "store" if ago < 600 || ago % 300 > 5 => Vec::new(),
        "cart" if ago < 600 => vec![("error", "dial tcp 10.0.0.5:5432: connection refused"); 8],
        "web" if ago < 600 => vec![("info", "GET /cart/items 500"); 8],
        _ => vec![SERVED],
    });
    assert_eq!(outcome(&report), ("cause_found", "store"));
}

#[test]
fn a_count_after_a_path_is_no_status() {
    let report = ask(|service, ago| match service {
        "store" if ago < 600 => vec![SERVED, ("info", "POST /_bulk 500 documents indexed")],
        _ => vec![SERVED],
    });
    assert_ne!(outcome(&report).0, "cause_found");
    assert!(!super::answer(&report).contains("status 5"));
}

#[test]
fn a_new_warning_that_harms_nothing_is_no_cause() {
    let report = ask(|service, ago| match service {
        "cart" if ago < 600 => vec![SERVED, ("warn", "this option is deprecated")],
        _ => vec![SERVED],
    });
    assert_eq!(outcome(&report), ("inconclusive", "cart"));
}

#[test]
fn a_flood_is_new_wherever_in_a_slice_it_begins() {
    for began in (600..640).step_by(5) {
        let report = ask(|service, ago| match service {
            "cart" if ago < began => vec![("error", "null coupon in basket"); 8],
            _ => vec![SERVED],
        });
        assert_eq!(outcome(&report), ("cause_found", "cart"));
        assert_says(&report, &format!("and {} times in all", 8 * (began / 5)));
    }
}

#[test]
fn failed_requests_are_errors_at_whatever_level_they_are_logged() {
    for format in [
        r#"{"time":"TIME","level":"info","msg":"handled request","status":CODE}"#,
        r#"{"time":"TIME","level":"info","msg":"","DownstreamStatus":CODE}"#,
        r#"TIME INFO:     10.0.0.4:5112 - "GET /items HTTP/1.1" CODE REASON"#,
        "TIME GET /api/cart CODE 12.5 ms - 148",
        r#"{"time":"TIME","level":"info","msg":"GET /items -> CODE (4ms)"}"#,
        "TIME [INF] HTTP GET /items responded CODE in 12.3 ms",
        r#"TIME INFO "GET http://shop/items HTTP/1.1" from 10.0.0.3:5123 - CODE 93B in 4ms"#,
        "TIME INFO GET /items status=CODE took=4ms",
        "time=TIME level=info msg=request method=GET path=/items code=CODE",
        "I, [TIME #12]  INFO -- : Completed CODE REASON in 9ms",
    ] {
        let (user, now) = (User::default(), Utc::now());
        write_logs(&user, |_, _| vec![SERVED]);
        let lines = (0..3000).rev().step_by(5).map(|ago| {
            let (code, reason) =
                if ago < 600 { ("500", "Internal Server Error") } else { ("200", "OK") };
            let time = (now - TimeDelta::seconds(ago)).format("%FT%TZ").to_string();
            format.replace("TIME", &time).replace("CODE", code).replace("REASON", reason) + "\n"
        });
        user.write("logs/cart.log", String::from_iter(lines));
        assert_eq!(outcome(&user.ask(&["--logs", "logs"])), ("cause_found", "cart"), "{format}");
    }
}

#[test]
fn logs_alone_cannot_clear_a_service_of_slowness() {
    let user = User::default();
    write_logs(&user, |_, _| vec![SERVED]);
    assert_eq!(outcome(&user.ask(&["--logs", "logs", "Why is cart slow?"])).0, "inconclusive");
    assert_says(&user.ask(&["--logs", "logs"]), "slowness may not show");
}

#[test]
fn a_glob_that_the_shell_expanded_is_read_whole() {
    let user = User::default();
    user.with_failing_cart("");
    let report = user.ask(&["--logs", "logs/web.log", "logs/cart.log", "logs/search.log", "why?"]);
    assert_eq!(outcome(&report), ("cause_found", "cart"));
    assert!(user.stdout(&["history"]).ends_with("  why?\n"));
}

#[test]
fn a_step_that_requests_no_longer_reach_is_the_cause_only_of_a_complaint() {
    let user = User::default();
    write_logs(&user, |service, ago| match service {
        "cart" if ago >= 300 => vec![SERVED, ("info", "discount applied to basket")],
        _ => vec![SERVED],
    });
    for (question, verdict) in [("Why is cart broken?", "cause_found"), ("Well?", "inconclusive")] {
        let report = user.ask(&["--logs", "logs", question]);
        assert_eq!(outcome(&report), (verdict, "cart"));
        assert_says(&report, "last logged `discount applied to basket`");
    }
}

#[test]
fn a_call_that_fails_is_the_fault_of_the_callee_unless_it_was_refused() {
    let calling = |line| {
        ask(move |service, ago| match service {
            "cart" if ago < 600 => vec![SERVED, line],
            _ => vec![SERVED],
        })
    };
    for line in [
        ("info", "POST https://pay.example/charges 503"),
        ("info", "outbound request POST /charges 500"),
        ("info", r#"HTTP Request: POST https://pay.example/charges "HTTP/1.1 503 Unavailable""#),
        ("info", "Received HTTP response headers after 12.5ms - 503"),
        ("info", "System.Net.Http.Pay[101] End processing HTTP request after 2ms - 503"),
        ("info", "System.Net.Http.Pay[101]\n      End processing HTTP request after 2ms - 503"),
        ("error", "503 Server Error: Service Unavailable for url: https://pay.example/charges"),
        ("error", r#"Post "https://pay.example/charges": context deadline exceeded"#),
    ] {
        let report = calling(line);
        match line.1.contains("pay.example") {
            true => assert_eq!(outcome(&report).1, "pay.example", "{line:?}"),
            false => assert_eq!(outcome(&report), ("inconclusive", "cart"), "{line:?}"),
        }
    }
    let refused = calling(("error", "call to https://pay.example/charges failed: 401 bad key"));
    assert_eq!(outcome(&refused), ("cause_found", "cart"));
}

#[test]
fn a_silent_backend_is_not_blamed_when_only_its_proxy_was_changed() {
    let after_changes_to = |services: &[&str]| {
        let (user, now) = (User::default(), Utc::now());
        write_logs(&user, |service, ago| match service {
            "web" if ago < 600 => vec![("error", "connection refused by upstream cart:8081")],
            "cart" if ago < 600 => Vec::new(),
            _ => vec![SERVED],
        });
        let at = now - TimeDelta::seconds(610);
        let change = |name| json!({"at": at, "kind": "config", "service": name, "summary": "port"});
        let changes = services.iter().map(|name| format!("{}\n", change(name)));
        user.write("changes.jsonl", String::from_iter(changes));
        let now = now.to_rfc3339();
        let framing = format!("title = 't'\nquestion = 'Why?'\nnow = '{now}'\nsince = '50m'");
        user.write("scenario.toml", framing);
        user.ask(&["--scenario", "."])
    };
    assert_eq!(outcome(&after_changes_to(&["web"])), ("cause_found", "web"));
    for changed in [&["store"][..], &["web", "cart"]] {
        assert_eq!(outcome(&after_changes_to(changed)), ("cause_found", "cart"));
    }
}

/// The first round of watching, after `cart` has failed for ten minutes and then `change`.
async fn watch(failing_until: i64, fault: Option<Fault>) -> Trend {
    let user = User::default();
    let failing = |until: i64| {
        move |service: &str, ago| match service {
            "cart" if (until..600).contains(&ago) => {
                vec![SERVED, ("error", "null coupon in basket")]
            }
            _ => vec![SERVED],
        }
    };
    write_logs(&user, failing(0));
    let file = user.configure(&format!(
        "[[source]]\nname = 'logs'\nkind = 'files'\npath = '{}/logs'\n",
        user.home().display()
    ));
    let mut engine =
        Engine::start(&Setup { config: Config::load(Some(&file)).unwrap(), ..Setup::default() })
            .unwrap();
    let found = engine.ask(String::new(), None, |_| {}).await.unwrap().findings;
    assert_eq!(found.suspects[0].name, "cart");
    write_logs(&user, failing(failing_until));
    let inject = Command::Inject { target: Component::Source("logs".into()), fault };
    for command in [inject, Command::Watch(true)] {
        engine.commands.send(command).await.unwrap();
    }
    loop {
        if let Update::Event(event) = engine.updates.recv().await.unwrap()
            && let EventKind::Watched { trend, .. } = event.kind
        {
            return trend;
        }
    }
}

#[tokio::test]
async fn watch_says_recovered_only_of_what_it_saw_recover() {
    assert_eq!(watch(0, None).await, Trend::Unchanged);
    assert_eq!(watch(300, None).await, Trend::Recovered);
    assert_eq!(watch(300, Some(Fault::Kill)).await, Trend::Unknown);
}
