//! Seeded property tests. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` turn them into a fuzzer.

use chrono::TimeDelta;
use proptest::{collection, prelude::*, sample::select, test_runner::RngSeed};
use sentinel::domain::{Level, LogLine};

use super::{Logs, at, search};

fn seeded() -> ProptestConfig {
    let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    match config.rng_seed {
        RngSeed::Random => ProptestConfig { rng_seed: RngSeed::Fixed(7), ..config },
        RngSeed::Fixed(_) => config,
    }
}

fn joined(pieces: &'static str, most: usize, with: &'static str) -> impl Strategy<Value = String> {
    let piece = prop_oneof![12 => select(pieces.split('¦').collect::<Vec<_>>()).prop_map(str::to_owned), 1 => ".{0,4}"];
    collection::vec(piece, 0..most).prop_map(move |pieces| pieces.join(with))
}

fn log_text() -> impl Strategy<Value = String> {
    joined(
        "\n¦\n¦\n¦ ¦ ¦\t¦2026-03-17T03:14:07Z¦2026-03-17 03:14:07¦Mar 17 03:14:07¦17/Mar/2026:03:14:07 +0000¦9999-12-31T23:59:60-1400¦03:14:07¦E0317 03:14:07¦\
         1773717247¦9999999999999999999¦ stdout P ¦ stdout F ¦<14>¦1 ¦[¦]¦{¦}¦\"¦\\¦:¦,¦=¦{\"log\":\"¦\",\"time\":\"¦\"}¦msg=¦level=¦ERROR¦ needle ¦ needle ¦\
         Traceback (¦a.BException: ¦host a[1]: ¦\"GET / HTTP/1.1\" 500¦é¦日本¦\x1b[31m¦/a/1¦web-1  | ¦[pod/a/b] ¦2026-03-17T03:14:07.000000000Z¦trace_id=¦a1234567890",
        40,
        "",
    )
}

fn filter() -> impl Strategy<Value = String> {
    let leaf = select(vec![
        "alpha",
        "bet*",
        "\"alpha beta\"",
        "n=1",
        "n>1",
        "n!=2",
        "level>=warn",
        "service=app",
        "gamma",
    ]);
    leaf.prop_map(str::to_owned).prop_recursive(3, 12, 2, |inner| {
        prop_oneof![
            (inner.clone(), select(vec!["AND", "OR", ""]), inner.clone())
                .prop_map(|(a, operator, b)| format!("({a} {operator} {b})")),
            inner.prop_map(|a| format!("(NOT {a})")),
        ]
    })
}

const SAMPLE: &str = "2026-03-17T03:10:00Z INFO alpha beta n=1\n2026-03-17T03:20:00Z WARN beta n=2\n2026-03-17T03:30:00Z ERROR alpha n=3\nbetter\n";

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_is_read_and_the_sieve_changes_nothing(text in log_text()) {
        let logs = Logs::of(text);
        prop_assert_eq!(logs.patterns().total_lines, logs.events().len() as u64);
        prop_assert_eq!(logs.count("needle"), logs.count("NOT NOT needle"));
    }

    #[test]
    fn a_written_line_is_read_back_the_same(
        seconds in proptest::option::of(0..3600_i64),
        level in select(Level::KNOWN.into_iter().chain([Level::Unknown]).collect::<Vec<_>>()),
        service in ".{1,8}",
        message in log_text(),
        fields in collection::btree_map("time|level|service|message|log|msg|app|ts|status|[a-z.]{1,6}", log_text(), 0..4),
    ) {
        let line = LogLine { at: seconds.map(|seconds| at("03:00:00") + TimeDelta::seconds(seconds)), level, service, message, fields };
        prop_assert_eq!(Logs::of(line.to_json_line()).events(), [line]);
    }

    #[test]
    fn any_query_is_run_or_refused_with_a_place(query in joined(
        "|¦|¦| stats¦| where¦| sort¦| timechart¦| top¦| rex¦| table¦| dedup¦| head¦| bin _time¦| rename¦count¦avg(n)¦p99(n)¦by¦as¦n¦-n¦_time¦level¦(¦)¦,¦=¦>¦!=¦\
         \"¦\"(?<n>.)\"¦AND¦OR¦NOT¦IN¦*¦0¦3¦99999999999999999999¦span=1s¦span=60y¦limit=0¦earliest=-60y¦alpha¦like¦eval",
        9,
        " ",
    )) {
        if let Err(failure) = Logs::of(SAMPLE).try_read(&search(&query)) {
            prop_assert!(failure.reason.starts_with("at column"), "{failure}");
        }
    }

    #[test]
    fn a_filter_and_its_negation_divide_the_lines(filter in filter()) {
        let logs = Logs::of(SAMPLE);
        prop_assert_eq!(logs.count(&filter) + logs.count(&format!("NOT {filter}")), 4);
    }
}
