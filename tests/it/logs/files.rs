//! Finding files, zones, scope and what a scan admits to.

use std::{fs::File, io::Write, process::Command};

use chrono::TimeDelta;
use flate2::{Compression, write::GzEncoder};
use futures::FutureExt;
use sentinel::{
    domain::{FailureKind, Scope},
    mask::Masker,
    sources::{
        Backend,
        logs::{LogFiles, LogInput, Zone},
    },
};

use super::{Logs, at, mined, search, sweep};
use crate::support::User;

const LINE: &str = "2026-03-17T03:14:07Z INFO ready\n";

fn gzip(text: &str) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(text.as_bytes()).unwrap();
    packer.finish().unwrap()
}

fn files(user: &User, path: &str, zone: &str) -> Logs {
    Logs::configured(
        "files",
        &[("path", user.home().join(path).to_str().unwrap()), ("timezone", zone)],
    )
}

#[test]
fn a_path_is_a_file_with_its_rotations_a_folder_or_a_glob() {
    let user = User::default();
    for name in ["cart.log", "cart.log.1", "pay.log", "deep/pay-2026-03-17.LOG"] {
        user.write(&format!("logs/{name}"), LINE);
    }
    user.write("logs/cart.log-20260317.gz", gzip(LINE));
    std::os::unix::fs::symlink(user.home().join("logs"), user.home().join("logs/again")).unwrap();
    let counts =
        |path| files(&user, path, "UTC").table("ready | stats count by service")[1..].join(" ");
    assert_eq!(counts("logs/cart.log"), "cart,3");
    assert_eq!(counts("logs/*.log"), "cart,3 pay,1");
    assert_eq!(counts("logs"), "cart,3 pay,2");
    std::fs::remove_file(user.home().join("logs/again")).unwrap();
    assert_eq!(counts("logs/**/pay*"), "pay,2");
}

#[test]
fn a_rotation_may_have_its_date_in_the_middle_or_be_packed_in_another_way() {
    let user = User::default();
    for name in
        ["cart.log", "cart.2026-03-17.0.log", "cart-2026-03-17T03-14-07.000.log", "cart-2.log"]
    {
        user.write(name, LINE);
    }
    user.write("cart.log.gz", gzip(LINE));
    user.write("cart.log.1.zst", [0x28, 0xb5, 0x2f, 0xfd, 0]);
    let reading = files(&user, "cart.log", "UTC").read(&sweep());
    assert!(reading.gaps.concat().contains("cart.log.1.zst"), "{reading:?}");
    assert_eq!(mined(reading).total_lines, 3);
}

#[tokio::test]
async fn a_scan_stops_when_its_caller_gives_up() {
    let user = User::default();
    let pipe = user.home().join("endless");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let inputs = vec![LogInput::pipe(Some(pipe.clone()))];
    let logs = LogFiles::new(inputs, Zone::UTC, &Masker::default());
    let request = sweep();
    let mut read = logs.read(&request);
    assert!((&mut read).now_or_never().is_none());
    let mut writer = File::options().write(true).open(pipe).unwrap();
    drop(read);
    let refusal = writer.write_all(LINE.repeat(100_000).as_bytes()).unwrap_err();
    assert_eq!(refusal.kind(), std::io::ErrorKind::BrokenPipe);
}

#[test]
fn what_cannot_be_read_is_a_gap_or_a_failure() {
    let user = User::default();
    let missing = files(&user, "logs/*.log", "UTC").probe().unwrap_err();
    assert_eq!(missing.kind, FailureKind::Unavailable);
    assert!(missing.reason.contains("no file matches"), "{missing}");

    let packed = gzip(&(0..5000).map(|n| format!("{} {n}\n", LINE.trim())).collect::<String>());
    user.write("logs/half.log.gz", &packed[..packed.len() / 2]);
    user.write("logs/other.log.zst", [0x28, 0xb5, 0x2f, 0xfd, 0]);
    let reading = files(&user, "logs", "UTC").read(&sweep());
    let gaps = reading.gaps.concat();
    assert!(gaps.contains("half.log.gz") && gaps.contains("not with gzip"), "{gaps}");
    assert!(mined(reading).total_lines > 1000);
}

#[test]
fn a_time_with_no_zone_is_read_in_the_sources_and_an_offset_is_suspected() {
    let user = User::default();
    let file = user.write("app.log", "2026-03-17 04:14:07 INFO ready\n");
    File::options().write(true).open(file).unwrap().set_modified(at("03:14:09").into()).unwrap();

    let right = files(&user, "app.log", "Europe/Berlin").read(&sweep());
    assert_eq!((right.newest, right.gaps.len()), (Some(at("03:14:07")), 0));
    assert!(right.notes.concat().contains("read in Europe/Berlin"));

    let wrong = files(&user, "app.log", "UTC").read(&sweep());
    assert!(
        wrong.gaps.concat().contains("look 1h ahead: set the source's `timezone`"),
        "{wrong:?}"
    );
}

#[test]
fn a_bad_setting_is_refused_with_its_place() {
    let user = User::default();
    user.configure(
        "[[source]]\nname = \"logs\"\nkind = \"files\"\npath = \"a.log\"\ntimezone = \"Berlin\"\n",
    );
    let message = user.refusal(&["ask", "--no-llm"]);
    assert!(message.contains("config.toml:5") && message.contains("Europe/Berlin"), "{message}");
}

#[test]
fn the_scope_applies_to_fields_and_to_kubelets_file_names() {
    let user = User::default();
    user.write("pods/prod_cart-579f59597d-wc2lz_1a2b/server/0.log", LINE);
    user.write("pods/staging_cart-579f59597d-x7k2p_3c4d/server/0.log", LINE);
    let json = |namespace| {
        format!(
            r#"{{"time":"2026-03-17T03:14:07Z","msg":"ready","kubernetes":{{"namespace_name":"{namespace}"}}}}"#
        )
    };
    user.write("pods/shipped.log", format!("{}\n{}\n{LINE}", json("prod"), json("staging")));
    let mut request = sweep();
    request.scope = Scope([("namespace".to_owned(), "prod".to_owned())].into());
    let patterns = mined(files(&user, "pods", "UTC").read(&request));
    assert_eq!(patterns.total_lines, 3);
    assert!(
        patterns.patterns.iter().any(|pattern| (&*pattern.service, pattern.count) == ("cart", 1))
    );
}

#[test]
fn the_scope_drops_no_log_in_silence_and_no_pod_for_what_it_speaks_of() {
    let user = User::default();
    let line = "time=2026-03-17T03:14:07Z msg=slow namespace=orders.items\n";
    user.write("pods/prod_db-0_1a2b/server/0.log", line);
    let read = |namespace: &str| {
        let mut request = sweep();
        request.scope = Scope([("namespace".to_owned(), namespace.to_owned())].into());
        files(&user, "pods", "UTC").read(&request)
    };
    assert_eq!(mined(read("prod")).total_lines, 1);
    assert!(read("live").notes.concat().contains("outside the scope namespace=live"));
}

#[test]
fn blocks_and_the_sieve_lose_and_split_nothing() {
    let event = |n: i64| {
        let time = (at("02:50:00") + TimeDelta::milliseconds(n * 200)).format("%F %T%.3f");
        match n % 100 {
            0 => format!(
                "{time} ERROR order {n} failed\njava.io.IOException: needle\n{}",
                "\tat a.B.c(B.java:1)\n".repeat(30)
            ),
            1 => format!("{time} INFO order {n} has a needle\nan untimed needle\n"),
            _ => format!("{time} INFO order {n} placed\n"),
        }
    };
    let logs = Logs::of((0..24_000).map(event).collect::<String>());
    let table = ["level,count", "info,180", "error,181", "unknown,180"];
    assert_eq!(logs.table("needle | stats count by level"), table);
    assert_eq!(logs.table("* | regex \"needle\" | stats count by level"), table);
    assert_eq!(logs.patterns().total_lines, 18_001 + 180);
    assert_eq!(logs.read(&search("absent")).newest, Some(at("04:00:00")));
}

#[test]
fn a_log_that_only_begins_with_an_array_is_read() {
    let logs = Logs::of(format!("[{{\"plugin\": \"a\"}}]\n{LINE}"));
    assert_eq!(logs.patterns().total_lines, 2);
}
