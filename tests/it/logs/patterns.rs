//! Template mining, request paths and digests.

use chrono::{TimeDelta, Utc};
use sentinel::{
    analysis::{digest::digest, patterns::Miner, trim},
    domain::{Data, Level, LogEvent, Observation, Outcome, Request},
    mask::Masker,
};

use super::{Logs, at, search, sweep};
use crate::support::User;

fn observe(logs: &Logs, request: Request) -> Observation {
    let reading = logs.read(&request);
    Observation {
        source: serde_json::from_value("logs".into()).unwrap(),
        request,
        outcome: Outcome::Complete,
        data: reading.data,
        notes: reading.notes,
        stale_since: None,
        taken_at: Utc::now(),
    }
}

/// A different word of letters for each number.
fn word(number: usize) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'k')).collect()
}

fn timed(number: usize, text: &str) -> String {
    format!(
        "{} {text}\n",
        (at("03:30:00") + TimeDelta::milliseconds(number as i64 * 10)).to_rfc3339()
    )
}

#[test]
fn lines_that_differ_only_in_values_share_an_id() {
    let groups: [&[&str]; 9] = [
        &["sent 12 bytes to 10.0.0.1:80 in 3 ms", "sent 9000 bytes to 10.2.0.7:443 in 1.5 s"],
        &["deleting blocks b_1 b_2 b_3", "deleting blocks b_9"],
        &[
            "login of user ann from 10.0.0.1",
            "login of user bob from 10.0.0.2",
            "login of user eve from 10.0.0.1",
            "login of user joe from 10.0.0.3",
        ],
        &["opened file /etc/hosts for reading", "opened file /var/lib/db7/x for reading"],
        &["lease ends Mon Mar 16 03:00:00 2026", "lease ends Tue Apr 7 04:00:00 2026"],
        &["check done user=ann cached=true", "check done user=bob cached=false"],
        &["payment for order 7 succeeded"],
        &["payment for order 7 failed"],
        &[""],
    ];
    let user = User::default();
    user.write("messages", groups.concat().join("\n") + "\n");
    let expected: String =
        (1..).zip(groups).map(|(id, lines)| format!("{id}\n").repeat(lines.len())).collect();
    assert_eq!(user.stdout(&["patterns", "--assign", "messages"]), expected);
}

#[test]
fn the_command_lists_masked_templates() {
    let user = User::default();
    user.write("cart.log", "Mar 17 03:14:07 ERROR no route to 10.0.0.1 token=swordfish\nMar 17 03:14:08 ERROR no route to 10.0.0.2 token=swordfish\n");
    let listing = user.stdout(&["patterns", "cart.log"]);
    assert!(listing.contains("2  ERROR  cart  no route to <*> token=<*>\n"), "{listing}");
    assert!(user.refusal(&["patterns", "absent.log"]).contains("cannot read absent.log"));
    user.write("cart.zst", [0x28, 0xb5, 0x2f, 0xfd, 0]);
    assert!(user.refusal(&["patterns", "cart.zst"]).contains("not with gzip"));
}

#[test]
fn standard_input_is_never_copied_to_disk() {
    let user = User::default();
    let file = user.write("cart.log", "ERROR no route\n");
    for (args, shown) in
        [(&["patterns", "-"][..], "input  no route"), (&["patterns", "--assign", "-"], "1")]
    {
        let mut command = user.command(args);
        command.env("TMPDIR", "/nowhere").stdin(std::fs::File::open(&file).unwrap());
        let output = command.output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains(shown), "{output:?}");
    }
}

#[test]
fn services_past_the_room_are_counted_together() {
    let masker = Masker::default();
    let mut miner = Miner::new(sweep().window, &masker);
    for service in 0..13_000 {
        miner.add(&LogEvent { service: service.to_string(), ..LogEvent::default() });
    }
    assert!(miner.gap().is_some());
    let mined = miner.finish();
    assert_eq!((mined.total_lines, mined.total_patterns), (13_000, 12_001));
    assert_eq!((&*mined.patterns[0].service, mined.patterns[0].count), ("(others)", 1000));
}

#[test]
fn buckets_cover_the_data_and_paths_follow_requests() {
    let request = |n: usize| {
        let last = if n < 900 { "INFO charged card" } else { "ERROR card declined" };
        timed(n * 20, &format!("INFO order {n} received trace_id=a{n:015}"))
            + &timed(n * 20 + 1, &format!("{last} trace_id=a{n:015}"))
    };
    let mined = Logs::of((1..1200).map(request).collect::<String>()).patterns();
    assert!(
        mined.span.start >= at("03:29:55") && mined.span.end <= at("03:34:05"),
        "{}",
        mined.span
    );
    let declined = &mined.patterns[0];
    assert_eq!(
        (declined.level, declined.count, declined.first),
        (Level::Error, 300, Some(at("03:33:00.010")))
    );
    assert!((60..=120).contains(&declined.buckets.len()));
    assert_eq!(declined.buckets[..declined.buckets.len() * 7 / 10].iter().sum::<u32>(), 0);
    let paths: Vec<_> = mined
        .paths
        .iter()
        .map(|path| (path.steps.clone(), path.buckets.iter().sum::<u32>()))
        .collect();
    assert_eq!(paths, [(vec![1, 2], 899), (vec![1, 0], 300)]);
}

#[test]
fn the_one_fatal_line_is_quoted_however_many_others_there_are() {
    let line = |n: usize| match n {
        19_000 => timed(n, "FATAL ledger checksum mismatch on page 7"),
        _ if n.is_multiple_of(4) => {
            timed(n, &format!("ERROR {} {} broke", word(n % 300), word(n % 7)))
        }
        _ => timed(n, &format!("INFO {} {} {} {}", word(n), word(n + 1), word(n + 2), word(n + 3))),
    };
    let logs = Logs::of((0..20_000).map(line).collect::<String>());
    for request in [sweep(), search("*")] {
        let mut observation = observe(&logs, request);
        let text = digest(&observation);
        assert!(text.starts_with("20000 lines") && text.len() < 1500, "{text}");
        assert!(
            text.contains("03:33:10 UTC FATAL app: \"ledger checksum mismatch on page 7\""),
            "{text}"
        );
        trim::to_fit(&mut observation);
        assert!(
            trim::fits(&observation.data)
                && format!("{:?}", observation.data).contains("ledger checksum")
        );
    }
}

#[test]
fn a_long_timechart_keeps_its_peak() {
    let logs = Logs::of((0..50).map(|n| timed(n, "ERROR burst")).collect::<String>());
    let observation = observe(&logs, search("* | timechart span=10s count"));
    std::assert_matches!(&observation.data, Data::Table(table) if table.total_rows == 361);
    assert!(digest(&observation).contains("highest count: 2026-03-17T03:30:00Z | 50"));
}
