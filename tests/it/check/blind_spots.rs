use sentinel::{agent::blind_spots::find, domain::*};

use super::shop::{Shop, at, window};

fn fails(failure: Failure) -> impl FnOnce(&mut Observation) {
    move |seen| seen.outcome = Outcome::Failed(failure)
}

fn status(source: &str, health: Health) -> Status {
    Status {
        component: Component::Source(source.into()),
        capabilities: vec![Capability::Logs],
        health,
        reason: Some("connection refused".into()),
        latency_ms: None,
        next_probe: None,
        injected: None,
    }
}

#[test]
fn many_failures_of_one_source_are_one_blind_spot() {
    let shop = Shop::empty();
    shop.no_lines("a", fails(Failure::unavailable("connection refused")));
    shop.no_lines("b", fails(Failure::unavailable("its breaker is open")));
    let spots = find(&shop.investigation(), &[status("loki", Health::Down)]);
    let reason = "could not be read: connection refused".to_owned();
    assert_eq!(spots, [BlindSpot { source: "loki".into(), reason, window: Some(window()) }]);
}

#[test]
fn a_bad_query_is_none_and_neither_is_one_that_was_answered_later() {
    let shop = Shop::empty();
    shop.no_lines("a |", fails(Failure::bad_query("a command is missing")));
    shop.no_lines("b", fails(Failure::unavailable("connection refused")));
    shop.no_lines("c", |_| {});
    assert_eq!(find(&shop.investigation(), &[]).len(), 1);
    shop.no_lines("b", |_| {});
    assert_eq!(find(&shop.investigation(), &[status("loki", Health::Ok)]), []);
}

#[test]
fn a_stale_source_hides_the_time_since_its_newest_data() {
    let shop = Shop::empty();
    shop.no_lines("a", |seen| seen.stale_since = Some(at("03:20:00")));
    shop.no_lines("b", |seen| seen.stale_since = Some(at("03:20:00")));
    let [spot] = &find(&shop.investigation(), &[])[..] else { panic!("not one blind spot") };
    assert_eq!(spot.reason, "is stale: nothing after 03:20:00 UTC, 10m behind");
    assert_eq!(spot.window, Some(Window { start: at("03:20:00"), ..window() }));
}

#[test]
fn a_source_that_is_down_counts_though_it_was_never_asked() {
    let spots = find(&Shop::empty().investigation(), &[status("splunk", Health::Refused)]);
    assert_eq!(spots[0].source.as_str(), "splunk");
}

#[test]
fn a_source_that_has_yet_to_answer_counts() {
    let shop = Shop::empty();
    let query = shop.0.begin(Activity::Query { source: "loki".into(), query: "error".into() });
    assert_eq!(
        find(&shop.investigation(), &[])[0].reason,
        "had not answered in time for this report"
    );
    query.end(ActivityResult::default());
    assert_eq!(find(&shop.investigation(), &[]), []);
}
