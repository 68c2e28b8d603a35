//! Loki's label filters and limits.

use chrono::TimeDelta;
use sentinel::domain::{Level, LogLine, Request, Scope};

use super::{Logs, at, fakes, mined, search, sweep};

/// Errors of `cart`, with `lines_per_tick` on each timestamp.
fn create_lines(count: i64, lines_per_tick: i64, padding: usize) -> Vec<LogLine> {
    let create_line = |index: i64| LogLine {
        at: Some(at("03:10:00") + TimeDelta::milliseconds(index / lines_per_tick)),
        service: "cart".to_owned(),
        level: Level::Error,
        message: format!("order {index} failed {}", "x".repeat(padding)),
        fields: [("namespace".to_owned(), "prod".to_owned())].into(),
    };
    (0..count).map(create_line).collect()
}

#[test]
fn lines_that_lack_a_label_stay_in_scope_and_keep_their_level() {
    let mut lines = create_lines(5, 1, 0);
    lines[0].fields.insert("without_detected_level".to_owned(), "true".to_owned());
    let fake = fakes::loki::start(&lines);
    let loki = Logs::configured("loki", &[("url", &fake.url())]);
    let scope = Scope([("cluster".to_owned(), "eu-1".to_owned())].into());
    assert_eq!(mined(loki.read(&Request { scope, ..sweep() })).total_lines, 5);
    assert_eq!(loki.count("level=error"), 5);
}

#[test]
fn a_page_over_a_limit_is_read_in_smaller_requests() {
    for (lines, max_entries) in
        [(create_lines(1000, 7, 0), 300), (create_lines(1000, 7, 5000), 5000)]
    {
        let fake = fakes::loki::start_with_limit(&lines, max_entries);
        let loki = Logs::configured("loki", &[("url", &fake.url())]);
        let reading =
            loki.read(&search(r#"* | rex field=message "order (?<id>\d+)" | stats count dc(id)"#));
        let sentinel::domain::Data::Table(table) = reading.data else { panic!("no table") };
        assert_eq!((table.rows[0].join(","), reading.gaps), ("1000,1000".to_owned(), Vec::new()));
    }
}

#[test]
fn more_lines_on_one_timestamp_than_a_request_holds_are_a_gap() {
    let fake = fakes::loki::start_with_limit(&create_lines(40, 20, 0), 10);
    let reading = Logs::configured("loki", &[("url", &fake.url())]).read(&sweep());
    assert!(reading.gaps.concat().contains("share one timestamp"), "{:?}", reading.gaps);
}
