//! The real binary, driven as a user drives it.

use base64::{Engine, prelude::BASE64_STANDARD};
use sentinel::{engine::Setup, tui};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::terminal::Terminal;
use crate::support::{
    User, eventually,
    model::{Model, Reply},
};

/// A user with one log file and nothing else.
fn with_logs() -> (User, String) {
    let user = User::default();
    let line = format!("{} ERROR no connection\n", chrono::Utc::now().to_rfc3339());
    let file = user.write("orders.log", line).to_string_lossy().into_owned();
    (user, file)
}

#[test]
fn an_incident_survives_a_dead_source_and_a_dead_model() {
    let (user, logs) = with_logs();
    let model = Model::with(|seen| match seen.number {
        _ if seen.is_probe() => Reply::say("OK"),
        _ if !seen.text().contains("once more") => Reply::StallAfter("Thinking aloud ".into()),
        _ if seen.tool_results().is_empty() => Reply::call("search_logs", json!({"query": "*"})),
        _ => Reply::say("Restart the pool."),
    });
    let args = [&["--logs", &logs][..], &model.flags()].concat();
    let mut terminal = Terminal::open(&user, &args, &[]);
    terminal.sees("No source gives alerts").press("what broke?\r").sees("Thinking aloud");

    terminal.press("c").sees("Chaos console").press("x").sees("✗ logs down").sees("CHAOS");
    terminal.press("P").sees("by built-in analyst").sees("Not seen logs");
    terminal.press("R").loses("CHAOS").sees("● logs").sees("● model primary");
    eventually("the bell", || {
        (terminal.emulator.lock().unwrap().callbacks().bells > 0).then_some(())
    });

    terminal.press("c").loses("Chaos console").press("aonce more\r").sees("by primary");
    terminal.press("nrolled back\r").sees("Noted.").press("u");
    eventually("the clipboard", || {
        let copied =
            BASE64_STANDARD.decode(&terminal.emulator.lock().unwrap().callbacks().clipboard);
        String::from_utf8(copied.unwrap()).unwrap().contains("rolled back").then_some(())
    });

    let file = user.write("mine.md", "keep me");
    terminal.press("p\x01\x0bmine.md\r").sees("Replace it?");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "keep me");
    terminal.press("y").sees("Wrote ").press("q").is_restored().sees("sentinel resume");
    assert_eq!(terminal.exit_code(), 0);
    let written = std::fs::read_to_string(&file).unwrap();
    for words in ["Note: rolled back", "Answered by the built-in analyst", "Restart the pool."] {
        assert!(written.contains(words), "{words}: {written}");
    }
    assert_eq!(user.stdout(&["export", "--output", "-"]), written);
}

#[test]
fn after_a_dropped_connection_resume_carries_on() {
    let (user, logs) = with_logs();
    let mut terminal = Terminal::open(&user, &["--logs", &logs], &[]);
    terminal.sees("● logs").press("why?\r").sees("by built-in analyst");
    terminal.press("npaged the DBA\r").sees("Noted.").signal("HUP").exit_code();

    let mut terminal = Terminal::open(&user, &["resume", "--logs", &logs], &[("TZ", "EAT-3")]);
    terminal
        .sees("by built-in analyst")
        .press("\tG")
        .sees("paged the DBA")
        .press("t")
        .sees("UTC+03:00");
    assert_eq!(terminal.emulator.lock().unwrap().callbacks().bells, 0);
    terminal.press("N").sees("No source gives alerts").press("\x12").sees("why?");
    terminal.press("\r").sees("by built-in analyst").press("o\r").sees("Wrote ");
}

#[test]
fn the_terminal_is_restored_on_suspension_and_termination() {
    let user = User::default();
    let mut terminal = Terminal::open(&user, &[], &[("NO_COLOR", "1")]);
    terminal.sees("sentinel init").press("\x1a").is_restored();
    eventually("the stop", || terminal.is_stopped().then_some(()));
    terminal.signal("CONT").sees("sentinel init").press("\r").sees("DEMO: synthetic data");
    let drawn = terminal.emulator.lock().unwrap().screen().contents_formatted();
    assert!(!drawn.contains("38;5;"));
    terminal.signal("TERM").is_restored().exit_code();
}

#[test]
fn a_configuration_error_is_left_on_a_restored_terminal() {
    let (user, logs) = with_logs();
    let mut terminal = Terminal::open(&user, &["--logs", &logs, "--chaos", "nope=kill"], &[]);
    assert_eq!(terminal.sees("no source or provider is named `nope`").is_restored().exit_code(), 2);
}

/// No input makes the binary panic, so this test runs itself again, as the UI with a bomb beside it.
#[test]
fn the_terminal_is_restored_on_a_panic() {
    if std::env::var_os("PANIC_IN_THE_UI").is_some() {
        return tokio::runtime::Runtime::new().unwrap().block_on(async {
            let mut fuse = signal(SignalKind::user_defined1()).unwrap();
            tokio::select! {
                _ = fuse.recv() => panic!("the bomb went off"),
                _ = tui::run(Setup::default(), tui::Start::Pages) => {}
            }
        });
    }
    let (user, this) = (User::default(), std::env::current_exe().unwrap());
    let args = ["--nocapture", "the_terminal_is_restored_on_a_panic"];
    let mut terminal = Terminal::run(&user, &this, &args, &[("PANIC_IN_THE_UI", "1")]);
    terminal.sees("Welcome").signal("USR1").is_restored();
    assert_ne!(terminal.sees("the bomb went off").exit_code(), 0);
}

#[test]
fn a_wrong_answer_is_corrected_and_learnt_from() {
    let user = User::default();
    user.configure(&user.with_failing_cart(""));
    let mut terminal = Terminal::open(&user, &[], &[]);
    terminal
        .sees("No source gives alerts")
        .press("why?\r")
        .sees("CAUSE FOUND  cart")
        .sees("by built-in");
    terminal.press("Wnonesuch\r").sees("no service named `nonesuch`");
    terminal
        .press("Wno fault\r")
        .sees("counts as failed")
        .press("L")
        .sees("1 of the last 1 failed");
    terminal.press("\r").sees("regression case").sees("Failed: ");
}

#[test]
fn local_time_reaches_the_sentences() {
    let user = User::default();
    let mut terminal = Terminal::open(&user, &["demo"], &[("TZ", "EAT-3")]);
    terminal.sees("02:58:48 UTC:").press("t").sees("05:58:48 UTC+03:00").loses("02:58:48");
}
