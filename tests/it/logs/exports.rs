//! Export containers and the formats of the packs.

use std::fs::File;

use chrono::{SubsecRound, TimeDelta, Utc};
use sentinel::{
    domain::{Level, Window},
    packs::get_packs,
};
use serde::Deserialize;

use super::{Logs, at, mined, sweep};
use crate::support::User;

#[derive(Deserialize)]
struct Sample {
    name: String,
    text: String,
    level: Level,
    message: Option<String>,
    service: Option<String>,
    status: Option<u16>,
    seconds: Option<f32>,
}

fn load_samples() -> Vec<Sample> {
    #[derive(Deserialize)]
    struct Samples {
        sample: Vec<Sample>,
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/logs/samples.toml");
    toml::from_str::<Samples>(&std::fs::read_to_string(path).unwrap()).unwrap().sample
}

#[test]
fn each_sample_is_one_event_with_its_time_level_and_attributes() {
    let describe_mismatch = |sample: Sample| {
        let patterns = Logs::of(sample.text + "\n").patterns();
        let is_expected = patterns.total_lines == 1
            && patterns.patterns.iter().all(|pattern| {
                pattern.first.map(|time| time.trunc_subsecs(0)) == Some(at("03:14:07"))
                    && pattern.get_effective_level() == sample.level
                    && sample.message.iter().all(|text| pattern.example.message.contains(text))
                    && sample.service.iter().all(|name| pattern.service.eq_ignore_ascii_case(name))
                    && sample.status.is_none_or(|status| pattern.status == Some(status))
                    && sample.seconds.is_none_or(|seconds| pattern.durations == [seconds])
            });
        (!is_expected).then(|| format!("{}: {:?}", sample.name, patterns.patterns))
    };
    let mismatches = Vec::from_iter(load_samples().into_iter().filter_map(describe_mismatch));
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
fn line_endings_and_encodings_do_not_change_a_container() {
    let list_events = |bytes: Vec<u8>| {
        let events = Logs::of(bytes).events().into_iter();
        Vec::from_iter(events.map(|event| (event.at, event.level, event.service)))
    };
    for Sample { name, text, .. } in
        load_samples().into_iter().filter(|sample| sample.text.contains('\n'))
    {
        let windows_text = format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n"));
        let utf16 = windows_text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let expected = list_events(text.into());
        assert_eq!(list_events(windows_text.into()), expected, "{name}");
        assert_eq!(list_events(utf16), expected, "{name}");
    }
}

#[test]
fn embedded_formats_match_their_samples_and_need_a_keyword() {
    let formats = Vec::from_iter(get_packs().iter().flat_map(|pack| &pack.log_format));
    assert!(!formats.is_empty());
    for format in formats {
        format.validate().unwrap();
        let shortest = format.keywords.iter().map(String::len).min();
        assert!(shortest >= Some(4), "{} would be compiled for every log", format.name);
    }
}

#[test]
fn a_truncated_array_keeps_its_whole_records() {
    let record = "{\n\"time\": \"2026-03-17T03:14:07Z\",\n\"level\": \"warn\", \"msg\": \"a ] \\\" }\"\n},\n";
    let logs = Logs::of(format!("[\n{}{{\"time\": \"2026", record.repeat(3000)));
    assert_eq!(logs.count("level=warn"), 3000);
}

#[test]
fn the_inner_line_overrides_its_wrapper() {
    let inner = r#"{"time":"2026-03-17T03:14:07Z","level":"error","service":"cart","msg":"lost"}"#;
    let wrapper = serde_json::json!({"timestamp": "2026-03-17T03:50:00Z", "severity": "INFO", "app": "shipper", "textPayload": inner});
    let event = &Logs::of(wrapper.to_string()).events()[0];
    assert_eq!(
        (event.at, event.level, &*event.service),
        (Some(at("03:14:07")), Level::Error, "cart")
    );
}

#[test]
fn a_stack_trace_is_joined_across_the_records_of_an_export() {
    let lines =
        ["ERROR failed", "java.io.IOException: closed", "\tat a.B.c(B.java:1)", "INFO next"];
    let rows = lines.map(|line| format!("1773717247000,\"{line}\"\n"));
    let events = Logs::of(format!("timestamp,message\n{}", rows.concat())).events();
    let mut messages = Vec::from_iter(events.iter().map(|event| &*event.message));
    messages.sort_unstable();
    assert_eq!(messages, ["failed\njava.io.IOException: closed\n\tat a.B.c(B.java:1)", "next"]);
}

#[test]
fn a_file_with_a_fast_clock_is_shifted_back_whole() {
    let (now, mut request) = (Utc::now(), sweep());
    request.window = Window { start: now - TimeDelta::hours(1), end: now };
    let lines = (0..=30).map(|minute| {
        format!("{} INFO tick\n", (now + TimeDelta::minutes(minute - 20)).to_rfc3339())
    });
    let reading = Logs::of(String::from_iter(lines)).read(&request);
    assert!(reading.gaps.concat().contains("shifted back"), "{reading:?}");
    let pattern = &mined(reading).patterns[0];
    assert_eq!((pattern.count, pattern.buckets.iter().max()), (31, Some(&1)));
}

#[test]
fn a_probe_lists_only_the_first_files() {
    let user = User::default();
    for index in 0..30 {
        user.write(&format!("logs/{index}.log"), "ready\n");
    }
    for path in ["logs", "logs/*.log"] {
        let logs = Logs::configured("files", &[("path", user.home().join(path).to_str().unwrap())]);
        assert_eq!(logs.probe().unwrap(), "over 10 log files");
    }
}

#[test]
fn a_later_copy_is_not_taken_for_a_wrong_time_zone() {
    let user = User::default();
    let path = user.write("cart.log", "2026-03-17 03:50:00 INFO ready\n");
    File::options().write(true).open(&path).unwrap().set_modified(at("04:20:00").into()).unwrap();
    let logs = Logs::configured("files", &[("path", path.to_str().unwrap()), ("timezone", "UTC")]);
    assert_eq!(logs.read(&sweep()).gaps, Vec::<String>::new());
}

#[test]
fn doctor_names_a_file_that_is_not_understood() {
    let user = User::default();
    user.write("logs/billing.log", "~7~ unusual layout\n");
    let output = user.command(&["doctor", "--logs", "logs"]).output().unwrap();
    let text =
        String::from_utf8_lossy(&output.stdout).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(text.contains("1 of 1 lines in billing.log, such as `~7~ unusual layout`"), "{text}");
}

#[test]
fn the_documented_user_format_is_applied_and_validated() {
    let section =
        include_str!("../../../docs/logs.md").split("### Your own formats").nth(1).unwrap();
    let pack = section.split("```").nth(1).unwrap().trim_start_matches("toml");
    let user = User::default();
    let pack_path = user.configure("").with_file_name("packs").join("billing.toml");
    std::fs::create_dir_all(pack_path.parent().unwrap()).unwrap();
    std::fs::write(&pack_path, pack).unwrap();
    user.write("billing.log", "20260317 031407 ~7~ no route\n");
    let listing = user.stdout(&["patterns", "billing.log"]);
    assert!(listing.contains("1  ERROR  billing  no route\n"), "{listing}");

    std::fs::write(&pack_path, pack.replace("(?<time>", "x(?<time>")).unwrap();
    assert!(user.refusal(&["packs"]).contains("`pattern` does not match sample"));
}

#[test]
fn a_csv_may_have_a_preamble_and_padded_cells() {
    for preamble in ["", "sep=,\n", "# Source: shop\n", "Incident report,,,\n,,,\n"] {
        let text = format!(
            "{preamble}Time, Level, Service, Message\n2026-03-17 03:14:07, WARN , cart,slow\n"
        );
        let events = Logs::of(text).events();
        let events =
            Vec::from_iter(events.iter().map(|event| (event.at, event.level, &*event.service)));
        assert_eq!(events, [(Some(at("03:14:07")), Level::Warn, "cart")], "{preamble}");
    }
}
