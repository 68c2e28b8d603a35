//! What keys do, and what the screen must never say.

use crossterm::event::{Event, MouseEventKind};
use ratatui::style::Color;
use sentinel::{
    domain::*,
    tui::{Destination, Effect, Export, Opening, Reply},
};

use super::{
    incident::{self, answered, at, now, promql, swept},
    screen::Screen,
    snapshots::{history, paged},
};

fn ask(question: &str) -> Command {
    Command::Ask { question: question.into(), page: None }
}

#[test]
fn enter_investigates_the_most_urgent_alert() {
    let page = incident::alert("CheckoutSlow", "critical", AlertState::Firing, at("03:13:00"));
    paged().keys("Enter").sends(Command::Ask { question: String::new(), page: Some(page) });
}

#[test]
fn a_question_typed_on_the_start_screen_sets_off_no_key() {
    paged()
        .types("checkout hangs? quick")
        .does(&[])
        .keys("Enter")
        .sends(ask("checkout hangs? quick"));
}

#[test]
fn no_alert_is_firing_only_if_every_source_answered() {
    let mut screen = Screen::start();
    screen.hides("No new alert");
    screen.app.update(Update::Pages { alerts: vec![], problems: vec!["pager: timed out".into()] });
    screen.hides("No new alert").shows("Alerts may be missing. pager: timed out");
    screen.app.update(Update::Pages { alerts: vec![], problems: vec![] });
    screen.shows("No new alert is firing");
}

#[test]
fn with_nothing_configured_enter_opens_the_demo() {
    Screen::new(Opening::default(), true).keys("Enter").does(&[Effect::Open(Destination::Demo)]);
}

#[test]
fn the_banner_keeps_the_unwell_when_there_are_too_many_sources() {
    let source = |n| incident::status(Component::Source(format!("source-{n}").into()), &[]);
    let mut health: Vec<_> = (0..40).map(source).collect();
    health[39].health = Health::Stale;
    health[0].latency_ms = None;
    let mut screen = Screen::answered();
    screen.app.update(Update::Health(health));
    screen.shows("▲ source-39 stale").shows("○ source-0 ").shows(" more");
}

#[test]
fn citations_lead_to_their_evidence_and_back() {
    let mut screen = Screen::answered();
    screen.keys("Tab Right Enter").shows("E2 · loki").keys("Esc").shows("Answer");
    screen.keys("Right Enter").shows("E1 · prom").keys("Esc");
    screen.click("E2").shows("E2 · loki");
}

#[test]
fn stepping_through_citations_scrolls_to_those_off_screen() {
    let mut record = swept(Origin::Live);
    let answer = format!("First [E1].\n\n{}Last [E4], and [E99].", "Filler.\n\n".repeat(40));
    record.add(EventKind::Reported(incident::report(&answer, &[])));
    let mut screen = Screen::of(&record);
    screen.hides("Last").keys("Tab Right Right").shows("Last").keys("Enter").shows("E4 · git");
    screen.keys("Esc Right Enter").shows("There is no evidence E99");
}

#[test]
fn a_model_can_neither_forge_nor_hide_a_mark() {
    let mut record = swept(Origin::Live);
    let answer = "Made up ✓\n\n```\nFenced lie\n```\n\n[Defined lie]: x";
    let claims = [("Fenced lie", Check::Unsupported), ("Defined lie", Check::Unsupported)];
    record.add(EventKind::Reported(incident::report(answer, &claims)));
    let text = Screen::of(&record).keys("Tab z").hides("✓").text();
    assert_eq!(text.matches("✗ unsupported").count(), 2, "{text}");
}

#[test]
fn dismissing_the_cause_does_not_promote_the_runner_up() {
    let mut record = answered(Origin::Live);
    let mut screen = Screen::of(&record);
    screen.keys("d").does(&[]).keys("y").sends(Command::Dismiss("orders".into()));
    record.add(EventKind::Dismissed { suspect: "orders".into(), when: now() });
    screen.catch_up(&record).hides("CAUSE FOUND").shows("INCONCLUSIVE  leading: checkout");
}

#[test]
fn a_query_can_be_copied_rerun_and_edited() {
    let query = "max by (service) (latency_seconds)";
    let mut record = answered(Origin::Live);
    let mut screen = Screen::of(&record);
    screen.keys("2 y").does(&[Effect::Copy(query.into())]);
    screen.keys("r").sends(Command::Rerun(EvidenceId(1)));
    let edited = promql(&format!("{query} > 1"));
    screen.keys("e").types(" > 1").keys("Enter");
    screen.sends(Command::Run { query: edited.clone(), source: Some("prom".into()) });
    record.gather("prom", edited, Outcome::Empty, Data::Metrics(MetricData::default()));
    screen.catch_up(&record).shows("E9 · prom").shows("nothing matched");
    screen.keys(": Tab").types("boom").keys("Enter");
    screen.sends(Command::Run { query: Query::Logs { spl: "boom".into() }, source: None });
}

#[test]
fn a_paste_keeps_its_lines_and_history_recalls_it() {
    let mut screen = Screen::answered();
    screen.input(Event::Paste("what is this?\r\n\x1b[2Jpanic: nil".into())).does(&[]);
    screen.keys("Enter").sends(ask("what is this?\n[2Jpanic: nil"));
    screen.keys("a Up Up Up Enter").sends(ask("Why is checkout slow?"));
    screen.input(Event::Paste("x".repeat(20_000))).shows("limit of 16 KiB");
}

#[test]
fn control_c_interrupts_before_it_quits() {
    let mut record = swept(Origin::Live);
    let mut screen = Screen::of(&record);
    screen.shows("x stop").keys("Ctrl-C").sends(Command::Interrupt);
    record.add(EventKind::Interrupted);
    screen.catch_up(&record).hides("x stop").keys("Ctrl-C").does(&[Effect::Quit]);
}

#[test]
fn the_bell_rings_for_news_but_not_for_a_replay() {
    let record = answered(Origin::Live);
    Screen::start().catch_up(&record).does(&[Effect::Bell]);
    let mut resumed = Screen::start();
    resumed.app.set_time(at("04:00:00"));
    resumed.app.reopen(Opening::default());
    resumed.catch_up(&record).does(&[]).shows("40m ago");

    let mut record = swept(Origin::Live);
    record.add(EventKind::Intervened { intervention: Intervention::Halt, reason: "loop".into() });
    Screen::start().catch_up(&record).does(&[Effect::Bell]);
}

#[test]
fn a_recovered_source_is_offered_its_missed_queries() {
    let mut screen = Screen::answered();
    screen.hides("missed").keys("b").does(&[]);
    let mut health = incident::health();
    health[3] = incident::status(health[3].component.clone(), &[Capability::Traces]);
    screen.app.update(Update::Health(health));
    screen.shows("1 query it missed").keys("b").sends(Command::RunMissed("jaeger".into()));
}

#[test]
fn chaos_keys_work_only_in_the_console() {
    let mut screen = Screen::answered();
    screen.keys("x s f P").does(&[]);
    let inject = |target, fault| Command::Inject { target, fault: Some(fault) };
    screen.keys("c Down h").sends(inject(Component::Source("loki".into()), Fault::Hang));
    screen.keys("F").sends(inject(Component::Provider("primary".into()), Fault::Kill));
    screen.keys("R").sends(Command::Restore).keys("Esc").hides("Chaos console");
    let question = "What is wrong with orders?".to_owned();
    screen.keys("F").sends(Command::Ask { question, page: None });
}

#[test]
fn approval_needs_a_second_key_and_the_whole_command_seen() {
    let approve = || Command::Approve("p1".into());
    Screen::answered().keys("A y 4 A Enter A n").does(&[]).keys("A y").sends(approve());

    let mut record = swept(Origin::Live);
    record.add(incident::proposal(&format!("{} --tail", "word ".repeat(500)), Ruling::Review));
    let mut screen = Screen::of(&record);
    screen.keys("4 A y").does(&[]).hides("--tail").keys(&["Down"; 40].join(" "));
    screen.shows("--tail").keys("y").sends(approve());

    let mut record = swept(Origin::Live);
    record.add(incident::proposal("drop database", Ruling::Block));
    Screen::of(&record).keys("4 A").shows("BLOCKED").hides("Confirm").does(&[]);
}

#[test]
fn a_misspelled_cause_is_questioned_once() {
    let mut screen = Screen::answered();
    screen.keys("R").types("s").keys("Enter").shows("did you mean `orders`?").keys("Enter Enter");
    screen.sends(Command::Resolve(Confirmation {
        cause: "orderss".into(),
        ..Confirmation::default()
    }));
}

#[test]
fn the_review_shows_the_runbook_and_an_expired_proposal_cannot_be_approved() {
    let EventKind::Proposed(mut proposal) = incident::proposal("flush", Ruling::Review) else {
        unreachable!()
    };
    let (title, heading, text) = ("Cart".into(), "Mitigation".into(), "Do NOT flush.".into());
    proposal.runbook_excerpts.push(RunbookExcerpt { title, heading, text });
    proposal.expires_at = Some(chrono::Utc::now());
    let mut record = swept(Origin::Live);
    record.add(EventKind::Proposed(proposal));
    Screen::of(&record)
        .keys("4 A")
        .shows("Do NOT flush.")
        .shows("EXPIRED")
        .hides("Confirm")
        .does(&[]);
}

#[test]
fn resolving_asks_for_the_cause_and_the_fix() {
    let confirmation = Confirmation {
        cause: "orders".into(),
        fix: "rolled back".into(),
        ..Confirmation::default()
    };
    let mut screen = Screen::answered();
    screen.keys("R Enter").types("rolled back").keys("Enter").sends(Command::Resolve(confirmation));
    screen.keys("R Ctrl-W Enter").sends(Command::Mark(IncidentState::Resolved));
    screen.keys("M").sends(Command::Mark(IncidentState::Mitigated));
    screen.keys("w").sends(Command::Watch(true)).keys("V").sends(Command::Revoke);
}

#[test]
fn the_status_update_says_what_is_known_and_pages_nobody() {
    let mut record = answered(Origin::Demo { name: "demo".into() });
    record.add(EventKind::Noted { text: "told @channel".into(), when: now() });
    let [Effect::Copy(update)] = &Screen::of(&record).keys("u").app.take_effects()[..] else {
        panic!("nothing was copied");
    };
    insta::assert_snapshot!(update);
}

#[test]
fn a_file_is_replaced_only_when_the_user_says_so() {
    let (export, file) = (Export::Postmortem, "postmortem-0314-0320-abc123.md");
    let write = |replace| Effect::Write { export, file: file.into(), replace };
    let mut screen = Screen::answered();
    screen.keys("p Enter").does(&[write(false)]);
    screen.app.reply(Reply::Exists { export, file: file.into() });
    screen.keys("Enter").does(&[]).keys("y").does(&[write(true)]);
}

#[test]
fn the_history_can_be_filtered_and_resumed() {
    let mut screen = Screen::answered();
    screen.keys("H").does(&[Effect::ListHistory]).app.reply(history());
    screen.keys("/").types("TWO").hides("Incident one").keys("Enter Enter");
    screen.does(&[Effect::Open(Destination::Resume("two".into()))]);
}

#[test]
fn a_long_log_scrolls_and_filters() {
    let mut record = swept(Origin::Live);
    let lines = incident::logs((0..20_000).map(|n| format!("request {n} failed")));
    record.gather("loki", Query::Logs { spl: "failed".into() }, Outcome::Complete, lines);
    let mut screen = Screen::of(&record);
    screen.keys("2 End Enter").shows("request 0 ");
    screen.mouse(MouseEventKind::ScrollDown, "request 0 ").hides("02:50:00 to 03:20:00 UTC");
    screen.keys("End").shows("request 19999 ").keys("/").types("1234").shows("12 lines match");
    screen.keys("Esc").shows("20,000 lines");
}

#[test]
fn with_no_colour_there_is_none_and_the_words_are_the_same() {
    let mut plain = Screen::new(Opening::default(), false);
    plain.app.update(Update::Health(incident::health()));
    plain.catch_up(&answered(Origin::Live)).keys("F1").sized(200, 60);
    let mut coloured = Screen::answered();
    assert_eq!(plain.text(), coloured.sized(200, 60).text());
    let tinted = |screen: &mut Screen| screen.frame().content.iter().any(|c| c.fg != Color::Reset);
    assert!(tinted(&mut coloured) && !tinted(&mut plain));
}

#[test]
fn the_analysts_cause_stays_in_sight_when_a_model_lowers_the_verdict() {
    Screen::answered().hides("without the model");
    let mut record = swept(Origin::Live);
    let lowered = Report { verdict: Verdict::Inconclusive, ..incident::report("It is web.", &[]) };
    record.add(EventKind::Reported(lowered));
    Screen::of(&record).shows("INCONCLUSIVE").shows("without the model, the cause is orders");
}

#[test]
fn an_alert_that_is_meant_to_wake_nobody_is_folded_away() {
    let mut screen = Screen::start();
    let watchdog = incident::alert("Watchdog", "none", AlertState::Firing, at("03:13:00"));
    screen.app.update(Update::Pages { alerts: vec![watchdog], problems: vec![] });
    screen.shows("No new alert is firing").shows("1 quiet alert: 1 info").hides("Watchdog");
}

#[test]
fn a_timechart_is_a_chart() {
    let mut record = swept(Origin::Live);
    let row = |time: &str, count: &str| vec![at(time).to_rfc3339(), count.to_owned()];
    let rows = vec![row("03:00:00", "2"), row("03:10:00", "40")];
    let table = Table { columns: vec!["_time".into(), "count".into()], rows, total_rows: 2 };
    let query = Query::Logs { spl: "* | timechart count".into() };
    record.gather("loki", query, Outcome::Complete, Data::Table(table));
    Screen::of(&record).keys("2 G Enter").shows("40 ┤").shows("1 ━ count");
}

#[test]
fn enter_investigates_the_alert_that_the_filter_left_in_its_group() {
    let on = |pod: &str, began| {
        let mut alert = incident::alert("PodDown", "critical", AlertState::Firing, at(began));
        alert.labels.insert("pod".into(), pod.into());
        alert
    };
    let mut screen = Screen::start();
    let alerts = vec![on("cart-1", "03:10:00"), on("search-1", "03:13:00")];
    screen.app.update(Update::Pages { alerts, problems: vec![] });
    let page = Some(on("cart-1", "03:10:00"));
    screen
        .types("/cart-1")
        .keys("Enter Enter")
        .sends(Command::Ask { question: String::new(), page });
}

#[test]
fn the_id_to_resume_is_the_one_that_it_moved_to() {
    let mut screen = Screen::answered();
    screen.app.update(Update::Moved("0317-0320-c0ffee".into()));
    assert_eq!(screen.app.saved_as().unwrap().as_str(), "0317-0320-c0ffee");
}
