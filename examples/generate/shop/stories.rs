//! The six scenarios. Each has a red herring.

use sentinel::domain::{
    ChangeKind::{Config, Deploy, Failure, Scale},
    Level,
};

use super::{
    scrape::POOL_SIZE,
    story::{Effect, QUIET, Story, ramp},
};

pub fn all() -> [&'static Story; 6] {
    [&POOL_EXHAUSTION, &BAD_DEPLOY, &MEMORY_LEAK, &DISK_FULL, &EXPIRED_CERTIFICATE, &FALSE_PAGE]
}

const LEAK_WARNING: &str =
    "Connection leak detection triggered for org.postgresql.jdbc.PgConnection, stack trace follows
java.lang.Exception: Apparent connection leak detected
\tat com.zaxxer.hikari.HikariDataSource.getConnection(HikariDataSource.java:128)
\tat shop.payments.RetryingLedger.record(RetryingLedger.java:87)
\tat shop.payments.ChargeController.charge(ChargeController.java:52)";

/// The herring: `search` is deployed just before the page, and rebuilds its index.
static POOL_EXHAUSTION: Story = Story {
    name: "pool-exhaustion",
    title: "Checkout latency spike (synthetic)",
    question: "Checkout latency is spiking. What is the cause?",
    now: "2025-03-14T03:20:00Z",
    cause: Some("payment-processor"),
    changes: &[
        (-38.0, Config, "frontend", "frontend: spring sale banner turned on"),
        (
            -21.2,
            Deploy,
            "payment-processor",
            "payment-processor v2.14.0: retry ledger writes on conflict",
        ),
        (-11.3, Deploy, "search", "search v1.8.3: update the synonym list"),
    ],
    lines: &[(-11.0, "search", Level::Info, "Rebuilding the index of 48210 products")],
    call: |service, minute, roll| match service {
        "orders-db" if minute > -9.0 && roll < 0.04 => Effect::Unanswered(
            5000.0,
            "query_wait_timeout: no free connection in the pool after 5s",
        ),
        "orders-db" => Effect::Slow(ramp(minute, -9.5, -8.5) * (150.0 + 1300.0 * roll)),
        _ => Effect::None,
    },
    tick: |run, minute| {
        let gauges = &mut run.gauges;
        let others = gauges.connections["checkout"] + gauges.connections["inventory"];
        let own = gauges.connections["payment-processor"];
        let leaked = (ramp(minute, -21.0, -9.0) * POOL_SIZE).round();
        gauges.connections.insert("payment-processor", (own + leaked).min(POOL_SIZE - others));
        if minute > -9.0 {
            gauges.waiting_clients = f64::from(run.dice.u32(9..24));
            let waiting = gauges.waiting_clients;
            let line =
                format!("connection pool exhausted: 100 of 100 in use, {waiting} clients waiting");
            run.log_about(minute, "orders-db", Level::Warn, &line);
        }
        if (-20.0..-8.0).contains(&minute) {
            run.log_about(minute, "payment-processor", Level::Warn, LEAK_WARNING);
        }
        if (-11.0..-6.0).contains(&minute) {
            run.gauges.extra_cores.insert("search", 0.7);
        }
    },
    ..QUIET
};

/// The herrings: a flag of `catalog` changes a minute later, and `redis` was slow earlier.
static BAD_DEPLOY: Story = Story {
    name: "bad-deploy",
    title: "Storefront errors (synthetic)",
    question: "The storefront is returning 5xx errors. What is the cause?",
    now: "2025-04-08T14:35:00Z",
    cause: Some("cart"),
    changes: &[
        (-31.0, Deploy, "inventory", "inventory v3.2.1: update dependencies"),
        (-12.2, Deploy, "cart", "cart v5.7.0: apply coupons per item"),
        (-11.1, Config, "catalog", "catalog: flag related-products raised to 50%"),
    ],
    lines: &[
        (-27.0, "redis", Level::Info, "Starting automatic rewriting of AOF on 100% growth"),
        (-25.0, "redis", Level::Info, "Background AOF rewrite finished successfully"),
    ],
    call: |service, minute, roll| match service {
        "cart" if minute > -12.2 && roll < 0.3 => Effect::Throws(
            "TypeError: Cannot read properties of undefined (reading 'discount')
    at applyCoupon (/app/src/pricing.js:41:29)
    at getCart (/app/src/routes/cart.js:18:20)",
        ),
        "redis" if (-27.0..-25.0).contains(&minute) => Effect::Slow(25.0 * roll),
        _ => Effect::None,
    },
    ..QUIET
};

const OOM_KILLED: &str = "container catalog was OOMKilled (exit code 137) and restarted";
const KILLS: [f64; 2] = [-15.2, -3.2];

/// How far `catalog` has come from its usual memory to its limit.
fn heap_pressure(minute: f64) -> f64 {
    let started = KILLS.into_iter().rfind(|kill| *kill <= minute).unwrap_or(-27.2);
    ramp(minute, started, started + 12.0)
}

/// The herring: `inventory` is deployed just before the first kill.
static MEMORY_LEAK: Story = Story {
    name: "memory-leak",
    title: "Product pages fail in bursts (synthetic)",
    question: "Product pages keep failing for a minute or two, then recover. Why?",
    now: "2025-05-21T22:10:00Z",
    cause: Some("catalog"),
    changes: &[
        (
            -27.2,
            Config,
            "catalog",
            "catalog: THUMBNAIL_CACHE_TTL changed from 300 to 0 (never expire)",
        ),
        (-17.0, Deploy, "inventory", "inventory v3.3.0: add a warehouse field"),
        (KILLS[0], Failure, "catalog", OOM_KILLED),
        (KILLS[1], Failure, "catalog", OOM_KILLED),
    ],
    call: |service, minute, roll| match service {
        "catalog" if KILLS.iter().any(|kill| (*kill..kill + 1.5).contains(&minute)) => {
            Effect::Unanswered(1.0, "connect() failed (111: Connection refused)")
        }
        "catalog" => Effect::Slow(ramp(heap_pressure(minute), 0.7, 1.0) * 700.0 * roll),
        _ => Effect::None,
    },
    tick: |run, minute| {
        let pressure = heap_pressure(minute);
        run.gauges.memory_pressure.insert("catalog", pressure);
        if pressure > 0.75 {
            let line = format!("full collection took {:.0} ms and freed nothing", pressure * 900.0);
            run.log_about(minute, "catalog", Level::Warn, &line);
        }
    },
    ..QUIET
};

/// The herring: `checkout`, which reports the errors, was scaled shortly before them.
static DISK_FULL: Story = Story {
    name: "disk-full",
    title: "Orders are failing (synthetic)",
    question: "Customers cannot place orders. What is the cause?",
    now: "2025-06-02T05:45:00Z",
    cause: Some("kafka"),
    changes: &[
        (
            -30.0,
            Config,
            "kafka",
            "kafka: retention.bytes of topic clickstream set to -1 for a backfill",
        ),
        (-9.4, Scale, "checkout", "checkout: autoscaler maximum raised from 4 to 6"),
        (-8.2, Deploy, "shipping", "shipping v1.22.0: add a carrier"),
    ],
    call: |service, minute, roll| match service {
        "kafka" if minute > -7.0 && roll < 0.85 => Effect::Unanswered(
            40.0,
            "KAFKA_STORAGE_ERROR: disk error when trying to access log file",
        ),
        _ => Effect::None,
    },
    tick: |run, minute| {
        run.gauges.kafka_disk_pressure = ramp(minute, -30.0, -7.0);
        for partition in (0..3).filter(|_| minute > -7.0) {
            let line = format!(
                "Error while appending records to orders-{partition} in dir /var/lib/kafka/data
java.io.IOException: No space left on device
\tat org.apache.kafka.common.record.FileRecords.append(FileRecords.java:188)"
            );
            run.log_about(minute, "kafka", Level::Error, &line);
        }
    },
    ..QUIET
};

/// The herring: `frontend` is deployed three minutes before the errors.
static EXPIRED_CERTIFICATE: Story = Story {
    name: "expired-certificate",
    title: "Every checkout fails (synthetic)",
    question: "Every checkout has failed since midnight. What is the cause?",
    now: "2025-07-01T00:11:00Z",
    cause: Some("shipping"),
    changes: &[(-14.1, Deploy, "frontend", "frontend v9.4.2: new footer links")],
    call: |service, minute, _| match service {
        "shipping" if minute > -11.0 => Effect::Unanswered(
            3.0,
            "tls: failed to verify certificate: x509: certificate has expired or is not yet valid",
        ),
        _ => Effect::None,
    },
    tick: |run, minute| {
        run.gauges.shipping_certificate_ends = -11.0;
        for _ in (0..4).filter(|_| minute > -11.0) {
            let port = run.dice.u32(32768..61000);
            let line = format!(
                "http: TLS handshake error from 10.42.1.17:{port}: remote error: tls: bad certificate"
            );
            run.log_about(minute, "shipping", Level::Error, &line);
        }
    },
    ..QUIET
};

/// Nothing is wrong: a threshold was set below the usual latency. The herring is a deploy.
static FALSE_PAGE: Story = Story {
    name: "false-page",
    title: "A checkout latency page (synthetic)",
    question: "We were paged for checkout latency. Is anything wrong?",
    now: "2025-08-19T02:05:00Z",
    changes: &[
        (-16.0, Deploy, "search", "search v1.9.0: rank by stock"),
        (
            -8.0,
            Config,
            "prometheus",
            "alert rule CheckoutLatencyHigh: threshold changed from 1 to 0.1",
        ),
    ],
    latency_objective: 0.1,
    ..QUIET
};
