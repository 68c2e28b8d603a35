//! The services of the shop, and who calls whom.

#[derive(Clone, Copy, PartialEq)]
pub enum LogFormat {
    Nginx,
    Json,
    Logfmt,
    Spring,
    Python,
    Postgres,
    Redis,
    Kafka,
}

pub struct Service {
    pub name: &'static str,
    pub logs: LogFormat,
    pub replicas: u32,
    pub memory_limit_mib: f64,
    /// The share of its memory limit that it usually holds.
    pub memory_share: f64,
}

impl Service {
    /// A store runs as a StatefulSet, serves no HTTP and emits no spans.
    pub fn is_store(&self) -> bool {
        matches!(self.logs, LogFormat::Postgres | LogFormat::Redis | LogFormat::Kafka)
    }
}

const fn service(
    name: &'static str,
    logs: LogFormat,
    replicas: u32,
    memory: (f64, f64),
) -> Service {
    Service { name, logs, replicas, memory_limit_mib: memory.0, memory_share: memory.1 }
}

pub static SERVICES: [Service; 11] = [
    service("frontend", LogFormat::Nginx, 2, (256.0, 0.3)),
    service("catalog", LogFormat::Python, 1, (512.0, 0.42)),
    service("search", LogFormat::Spring, 1, (2048.0, 0.6)),
    service("cart", LogFormat::Json, 1, (512.0, 0.35)),
    service("checkout", LogFormat::Json, 2, (512.0, 0.25)),
    service("inventory", LogFormat::Logfmt, 1, (256.0, 0.3)),
    service("payment-processor", LogFormat::Spring, 1, (1024.0, 0.55)),
    service("shipping", LogFormat::Logfmt, 1, (256.0, 0.2)),
    service("orders-db", LogFormat::Postgres, 1, (4096.0, 0.5)),
    service("redis", LogFormat::Redis, 1, (1024.0, 0.3)),
    service("kafka", LogFormat::Kafka, 1, (4096.0, 0.62)),
];

pub fn named(name: &str) -> &'static Service {
    SERVICES.iter().find(|service| service.name == name).expect("a service of the shop")
}

pub struct Operation {
    pub service: &'static str,
    pub name: &'static str,
    /// Its own work, without its calls.
    pub millis: f64,
    /// Made one after another, until one fails.
    pub calls: &'static [Operation],
}

const fn op(
    service: &'static str,
    name: &'static str,
    millis: f64,
    calls: &'static [Operation],
) -> Operation {
    Operation { service, name, millis, calls }
}

const GET_CART: Operation = op("cart", "GET /cart", 6.0, &[op("redis", "HGETALL", 0.8, &[])]);
const GET_PRODUCT: Operation =
    op("catalog", "GET /products/{id}", 18.0, &[op("redis", "GET", 0.6, &[])]);
const PLACE_ORDER: Operation = op(
    "checkout",
    "POST /orders",
    14.0,
    &[
        GET_CART,
        op("inventory", "POST /reservations", 9.0, &[op("orders-db", "UPDATE stock", 5.0, &[])]),
        op("shipping", "POST /quotes", 22.0, &[]),
        op(
            "payment-processor",
            "POST /charges",
            55.0,
            &[op("orders-db", "INSERT payments", 6.0, &[])],
        ),
        op("orders-db", "INSERT orders", 7.0, &[]),
        op("kafka", "publish orders", 4.0, &[]),
    ],
);

/// What visitors do, each with its share of ten requests.
pub static PAGES: [(u32, Operation); 4] = [
    (3, op("frontend", "GET /product", 4.0, &[GET_PRODUCT])),
    (2, op("frontend", "GET /search", 4.0, &[op("search", "GET /query", 38.0, &[])])),
    (2, op("frontend", "GET /basket", 4.0, &[GET_CART, GET_PRODUCT])),
    (3, op("frontend", "POST /checkout", 5.0, &[PLACE_ORDER])),
];
