//! Sentences about the incident in `shop`, by what the check must say of them.

use sentinel::{
    agent::check::{cause, claims},
    domain::Check,
};

use super::shop;

/// Each line of `answers` is one answer, in which `⏎` breaks the line. Its last claim is judged.
#[track_caller]
fn assert_all(wanted: Check, answers: &str) {
    let investigation = shop::investigation();
    let answers = answers.lines().map(|line| line.trim().replace('⏎', "\n"));
    let wrong = answers.filter(|answer| !answer.is_empty()).filter_map(|answer| {
        let last = claims(&answer, &investigation).pop().map(|claim| (claim.check, claim.reason));
        (last.as_ref().map(|last| last.0) != Some(wanted)).then(|| format!("{answer:?}: {last:?}"))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "not {wanted:?}:\n{}", wrong.join("\n"));
}

#[test]
fn true_figures_are_verified() {
    assert_all(
        Check::Verified,
        "checkout p99 latency rose from 120 ms to 2.4 s at 03:10 UTC [E1].
        `checkout` latency went 0.12s → 2.4s. [E1]
        **checkout** latency is 20x its baseline [E1, E2].
        Latency on checkout peaked at 3.9 s at 03:20 [E1].
        At 04:10 CET, checkout's response time jumped to about 2,400 ms [E1].
        checkout has been slow since 3:10 am, averaging 2.4 seconds [E1].
        orders-db latency tripled [E1].
        orders-db latency is up 200% (10 ms to 30 ms) [E1].
        checkout rose to 2.4 s while cart stayed at 80 ms [E1].
        Latency rose on checkout and orders-db [E1].
        checkout's error rate climbed from 0.2% to 5% [E2].
        checkout's error ratio is now 0.05 [E2].
        checkout latency is above 2 s [E1].
        checkout latency has been elevated for 20 minutes [E1].
        search memory grew from 200 MiB to 1 GiB [E3].
        `search-579f59597d-wc2lz` memory reached 1,000 MiB [E3].
        checkout now returns HTTP 503 at 7 req/s [E4].
        checkout traffic fell 40%, from 100 to 60 requests per second [E4].
        `http_error_ratio` for checkout rose by 4.8 percentage points [E2].
        checkout latency rose to 2.4 s two minutes after the orders-db deploy at 03:08 [E1][E7].
        checkout is slow. Its p99 is 2.4 s (E1).
        | Service | p99 before | p99 now (ms) | Source |⏎|-|-|-|-|⏎| checkout | 120 ms | 2400 | E1 |
        Findings for checkout [E1]:⏎- p99 went from 120 ms to 2.4 s
        ### orders-db⏎- Latency: 30 ms [E1]",
    );
}

#[test]
fn false_figures_are_unsupported() {
    assert_all(
        Check::Unsupported,
        "checkout p99 latency rose from 120 ms to 5.1 s [E1].
        checkout p99 latency rose from 120 ms to 2.4 ms [E1].
        checkout p50 latency rose to 2.4 s [E1].
        checkout CPU rose to 2.4 [E1].
        cart latency rose to 2.4 s [E1].
        cart rose to 2.4 s while checkout stayed at 80 ms [E1].
        Latency rose on checkout and cart [E1].
        checkout latency rose at 02:50 [E1].
        checkout latency rose at 03:25 [E1].
        checkout latency rose at 03:10 CET [E1].
        checkout latency rose on 2026-03-05 03:10 UTC [E1].
        checkout latency fell [E1].
        checkout latency fell from 2.4 s to 120 ms [E1].
        checkout latency has recovered [E1].
        checkout latency is 120 ms [E1].
        checkout latency stayed near 120 ms [E1].
        checkout latency rose from 120 ms to 2.4 s at 03:20 [E1].
        checkout latency rose to 2.4 s at 03:02 [E1].
        checkout latency rose at 03:10, until 03:17 [E1].
        checkout latency peaked at 2.4 s [E1].
        checkout latency averaged 3.9 s [E1].
        checkout latency doubled [E1].
        checkout latency is above 5 s [E1].
        checkout latency stayed below 1 s [E1].
        checkout latency has been elevated for 45 minutes [E1].
        checkout's error rate is 50% [E2].
        checkout's error rate is 0.05% [E2].
        search memory grew to 730 MiB [E3].
        search memory is 480 MiB [E3].
        checkout returns HTTP 503 at 60 req/s [E4].
        billing-api latency rose to 2.4 s [E1].
        The billing service's latency rose to 2.4 s [E1].
        `pg_locks_count` for checkout rose to 2.4 s [E1].
        | Service | p99 |⏎|-|-|⏎| cart | 2.4 s [E1] |
        ### cart⏎- Latency: 30 ms [E1]
        Roll back cart, because its error rate is 99% [E2].
        checkout is probably slow, at 77 s [E1].",
    );
}

#[test]
fn true_logs_alerts_and_changes_are_verified() {
    assert_all(
        Check::Verified,
        "checkout logged \"timeout calling orders-db after 5000 ms\" 420 times [E5].
        checkout logged 420 timeouts to orders-db, starting at 03:10:07 [E5].
        `timeout calling orders-db after <*> ms` appears 21 times a minute in checkout [E5].
        orders-db reports “remaining connection slots…” [E5].
        The logs show [E5]:⏎```⏎timeout calling orders-db after 5000 ms⏎```
        There are 500 errors in 2,300 lines [E5].
        420 of 500 errors (84%) come from checkout [E5].
        checkout errors rose at 03:10 [E5].
        checkout's calls time out after 5 s [E5].
        Two alerts are firing [E6].
        HighLatency has been firing for checkout since 03:13 [E6].
        The DiskFilling alert has resolved [E6].
        orders-db v2.14.0 was deployed at 03:08 UTC [E7].
        The deploy reduced `max_connections` from 200 to 20 [E7].
        orders-db has 80 errors [E14].
        A past incident was caused by cart using its 64 connections [E12].
        The runbook's threshold is 9 s [E13].",
    );
}

#[test]
fn false_logs_alerts_and_changes_are_unsupported() {
    assert_all(
        Check::Unsupported,
        "checkout logged \"disk quota exceeded\" [E5].
        checkout logged \"timeout calling orders-db after 9000 ms\" [E5].
        cart logged \"timeout calling orders-db\" [E5].
        orders-db logged 420 timeouts [E5].
        checkout logged \"timeout calling orders-db\" 80 times [E5].
        cart logged 77 errors [E5].
        cart logged 1800 errors [E5].
        There are 2,300 errors [E5].
        checkout timeouts began at 03:29 [E5].
        The logs show [E5]:⏎⏎> FATAL out of memory
        Three alerts are firing [E6].
        DiskFilling is firing [E6].
        HighLatency is firing for orders-db [E6].
        HighLatency has been firing since 03:12 [E6].
        cart was deployed at 03:08 [E7].
        orders-db v2.15.0 was deployed [E7].
        The deploy raised `max_connections` from 20 to 200 [E7].
        checkout was OOM killed at 03:10 [E1].
        orders-db has 420 errors [E14].
        cart has used its 64 connections [E12].
        cart logged `level=error` [E8].",
    );
}

#[test]
fn a_fact_needs_a_citation_that_shows_something() {
    assert_all(
        Check::Unsupported,
        "checkout latency rose to 2.4 s.
        checkout latency rose to 2.4 s [E99].
        checkout latency rose to 2.4 s [E2].
        checkout latency rose to 2.4 s [E11].
        checkout latency rose to 2.4 s [E1].⏎⏎cart latency is 80 ms.
        checkout logged \"disk quota exceeded\".
        No errors in the logs.
        Restart cart [E99].
        Cause: cart [E7]
        You noted that 9 cart pods were restarted.",
    );
}

#[test]
fn an_absence_needs_whole_evidence_that_looked_for_it() {
    assert_all(
        Check::Verified,
        "There are no errors in cart's logs [E8].
        cart logged no errors [E5].
        cart has no errors [E2].
        No alerts are firing for search [E6].
        There were no deploys of checkout [E7].
        cart latency did not rise [E1].
        cart latency stayed flat [E1].
        cart latency never exceeded 100 ms [E1].
        Traces could not be read [E11].
        The logs are stale [E9].",
    );
    assert_all(
        Check::Unsupported,
        "No errors in the logs [E8].
        No errors in the logs [E9].
        No errors in the logs [E10].
        No errors in the logs [E5].
        No errors in the logs [E1].
        No errors in the traces [E11].
        checkout has no errors [E2].
        checkout logged no timeouts or deadlocks [E5].
        No alerts are firing [E6].
        There were no recent deploys [E7].
        checkout latency did not change [E1].
        checkout latency is normal [E1].
        checkout latency never exceeded 3 s [E1].
        Metrics were unavailable.",
    );
}

#[test]
fn advice_and_opinion_are_never_verified() {
    assert_all(
        Check::Unchecked,
        "Raise `max_connections` to 500 [E7].
        You should restart orders-db within 5 minutes.
        ## Next steps⏎1. A pool of 300 would do.
        The likely cause is orders-db.
        orders-db is probably at fault, at 30 ms [E1].
        cart is on fire [E1].
        There are three possible suspects.
        orders-db is exhausted, leading to increased latency [E1].
        cart is not the cause [E1].
        billing latency rose to 2.4 s [E1].
        Cause: orders-db [E7]
        If latency is above 9 s, run `pgctl reload` [E13].
        You noted that 6 cart pods were restarted at 03:20.
        I could not query the traces.",
    );
}

#[test]
fn a_mark_follows_the_claim_that_earned_it() {
    let answer = "**Größe:** cart is at 80 ms [E1]. checkout is at 9 s. [E1] Restart it.";
    let found = claims(answer, &shop::investigation());
    let checks: Vec<_> = found.iter().map(|claim| claim.check).collect();
    assert_eq!(checks, [Check::Verified, Check::Unsupported, Check::Unchecked]);
    assert_eq!(&answer[found[1].span.clone()], "checkout is at 9 s. [E1]");
    assert_eq!(found[1].reason.as_deref(), Some("E1 does not show 9 s for checkout"));
}

#[test]
fn a_cause_is_backed_only_by_verified_claims() {
    let investigation = shop::investigation();
    let named = |answer: &str| {
        cause(answer, &claims(answer, &investigation), &investigation)
            .map(|it| (it.name, it.backed))
    };
    let orders = |backed| Some(("orders-db".to_owned(), backed));
    assert_eq!(named("orders-db has 80 errors [E14].\n**Cause:** `Orders-DB` [E7]"), orders(true));
    assert_eq!(named("orders-db has 81 errors [E14].\n\nCause: orders-db [E7]"), orders(false));
    assert_eq!(named("orders-db has 80 errors [E14].\n\nCause: orders-db"), orders(false));
    assert_eq!(named("Cause: orders-db [E7]"), orders(false));
    assert_eq!(named("Cause: unknown"), None);
}

proptest::proptest! {
    #[test]
    fn any_text_gives_spans_within_it(
        pieces in proptest::collection::vec(
            "\\PC{0,3}|[0-9]{1,12}|[ \n|`\"'*#>:.,%-]{1,3}| (checkout|rose|from|to|no|ms|two|and|03:10|\\[E[0-9]\\]) ",
            0..40,
        )
    ) {
        static SHOP: std::sync::LazyLock<sentinel::domain::Investigation> = std::sync::LazyLock::new(shop::investigation);
        let answer = pieces.concat();
        for claim in claims(&answer, &SHOP) {
            proptest::prop_assert!(answer.get(claim.span).is_some());
        }
    }
}
