//! One suite for every log back end: each must answer as files do, or say that it has not.

use chrono::TimeDelta;
use sentinel::domain::{Data, FailureKind, Level, LogLine, Request, Scope};

use super::{Logs, at, fakes, mined, search, sweep};

/// Fits in a page, takes several, and is more than is ever fetched.
pub const SIZES: [usize; 3] = [600, 7_000, 26_000];

/// A little more than the window, with one line in each twenty at the same time as the last.
pub fn lines(size: usize) -> Vec<LogLine> {
    let line = |n: usize| {
        let millis = (n - usize::from(n % 20 == 19)) * 3_700_000 / size;
        let (service, level, message, status) = match n {
            _ if n == size / 3 => ("db", Level::Fatal, "ledger checksum mismatch".to_owned(), None),
            _ if n % 50 == 7 && n > size / 2 => (
                "pay",
                Level::Error,
                format!("charge {n} failed: java.io.IOException: timed out"),
                Some(504),
            ),
            _ if n % 50 == 8 => (
                "pay",
                Level::Warn,
                format!("slow query took {}ms password=swordfish", n % 900),
                None,
            ),
            _ if n.is_multiple_of(3) => {
                ("web", Level::Info, format!("served order {n} from cache"), Some(200))
            }
            _ if n % 3 == 1 => ("web", Level::Info, format!("served order {n}"), Some(200)),
            _ => ("cart", Level::Info, format!("user:u{n} added an item"), Some(201)),
        };
        let namespace = if n % 10 == 4 { "staging" } else { "prod" };
        let fields = [("namespace", namespace.to_owned())]
            .into_iter()
            .chain(status.map(|status| ("status", status.to_string())));
        LogLine {
            at: Some(at("02:59:10") + TimeDelta::milliseconds(millis as i64)),
            service: service.to_owned(),
            level,
            message,
            fields: fields.map(|(name, value)| (name.to_owned(), value)).collect(),
        }
    };
    (0..size).map(line).collect()
}

/// What must agree: a table, or the lines by service and level.
fn essence(data: &Data) -> String {
    if let Data::Table(table) = data {
        return format!("{table:?}");
    }
    let mut counts = std::collections::BTreeMap::new();
    for pattern in mined(data.clone().into()).patterns {
        *counts.entry((pattern.service, pattern.level.max(Level::Info))).or_insert(0) +=
            pattern.count;
    }
    format!("{counts:?}")
}

#[derive(Clone, Copy)]
pub struct Traits {
    /// It tells the patterns apart however many lines there are.
    pub mines_on_server: bool,
    /// A pipeline stands between the programs and it, so it reports its newest line.
    pub can_lag: bool,
}

const COUNTING_SERVER: Traits = Traits { mines_on_server: false, can_lag: true };

pub fn check(source: &Logs, lines: &[LogLine], traits: Traits) {
    let files = Logs::of(lines.iter().map(|line| line.to_json_line() + "\n").collect::<String>());
    let is_huge = lines.len() > 20_000;
    let agree = |request: Request| {
        let (found, expected) = (source.read(&request), files.read(&request));
        assert_eq!(
            essence(&found.data),
            essence(&expected.data),
            "{} of {}",
            request.query,
            lines.len()
        );
        assert_eq!(found.newest, expected.newest.filter(|_| traits.can_lag));
        (found, expected)
    };
    let few = [
        "checksum",
        "IOException service=pay",
        "\"timed out\" OR checksum",
        "check* NOT charge",
        "level>=error",
        "status>=500 | stats count",
        "status=504 OR slow | stats count by level",
        "absent",
        r#""a\"b\\c | delete""#,
        r#"slow | rex "took (?<ms>\d+)" | stats max(ms) avg(ms)"#,
        "level=warn | dedup namespace | table namespace message",
    ];
    let all = [
        "* | stats count",
        "* | stats count by service level",
        "NOT checksum | top status",
        "service=web OR service=cart | timechart span=7m count by service",
        "* | head 3 | table _time",
    ];
    let queries =
        if lines.len() == SIZES[1] { all[2..3].to_vec() } else { [&few[..], &all[..]].concat() };
    for spl in queries {
        assert_eq!(agree(search(spl)).0.gaps, [""; 0], "{spl} of {}", lines.len());
    }

    let scope = Scope([("namespace".to_owned(), "prod".to_owned())].into());
    let (found, expected) = agree(Request { scope, ..sweep() });
    assert_eq!(found.gaps.is_empty(), !is_huge || traits.mines_on_server, "{:?}", found.gaps);
    let is_whole = found.gaps.is_empty();
    let [found, expected] = [found, expected].map(|reading| {
        let told = mined(reading)
            .patterns
            .into_iter()
            .filter(|pattern| is_whole || pattern.level >= Level::Warn);
        told.map(|pattern| {
            (
                pattern.service,
                pattern.count,
                pattern.first,
                pattern.last,
                pattern.buckets.iter().sum::<u32>(),
            )
        })
        .collect::<Vec<_>>()
    });
    assert_eq!(found, expected);

    let needs_every_line = search(r#"* | rex "order (?<order>\d+)" | stats max(order)"#);
    if is_huge {
        let refusal = source.try_read(&needs_every_line).unwrap_err();
        assert!(
            refusal.kind == FailureKind::BadQuery && refusal.reason.contains("`rex"),
            "{refusal}"
        );
    } else {
        agree(needs_every_line);
        assert_eq!(source.events().len(), files.events().len());
        let secrets =
            source.table(r#"slow | rex "password=(?<x>\S+)" | stats values(x) values(password)"#);
        assert!(!secrets.concat().contains("swordfish"), "{secrets:?}");
        for guess in ["password=sw* | stats count", r#"slow NOT "password=sw*" | stats count"#] {
            agree(search(guess));
        }
        assert!(source.read(&search("service=carts")).notes.concat().contains("try `cart`"));
    }
}

#[test]
fn loki_conforms() {
    for lines in SIZES.map(lines) {
        let fake = fakes::loki::start(&lines);
        check(&Logs::configured("loki", &[("url", &fake.url())]), &lines, COUNTING_SERVER);
    }
}

#[test]
fn splunk_conforms() {
    for lines in SIZES.map(lines) {
        let fake = fakes::splunk::start(&lines);
        check(
            &Logs::configured("splunk", &[("url", &fake.url()), ("index", "main")]),
            &lines,
            COUNTING_SERVER,
        );
    }
}
