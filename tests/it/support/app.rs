//! A small shop for Prometheus to scrape: `storefront` calls `basket`, which calls `ledger`, and
//! `search` stands apart. While its switch file exists, `ledger` is broken and its callers suffer.

use std::{
    fmt::Write as _,
    io::{BufRead, BufReader, Write as _},
    net::{SocketAddr, TcpListener, TcpStream},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use chrono::Utc;
use tempfile::TempDir;

use super::servers::Server;

pub const CULPRIT: &str = "ledger";
/// It fires on `storefront`, which only shows the symptom.
pub const ALERT: &str = "StorefrontErrors";

/// Each service's name, usual latency, and share of the requests that `ledger` fails.
const SERVICES: [(&str, f64, f64); 4] = [
    ("storefront", 0.08, 0.25),
    ("basket", 0.04, 0.5),
    (CULPRIT, 0.01, 1.0),
    ("search", 0.03, 0.0),
];
const HISTORY_SECONDS: i64 = 3600;
const RULES: &str = r#"
groups:
- name: shop
  rules:
  - alert: StorefrontErrors
    expr: sum by (service) (rate(http_requests_total{service="storefront",code="500"}[30s])) > 1
    labels: {severity: page}
    annotations: {summary: The storefront is failing requests}
"#;

pub struct App {
    address: SocketAddr,
    folder: TempDir,
    stopped: Arc<AtomicBool>,
}

#[derive(Default, Clone, Copy)]
struct Counters {
    ok: f64,
    failed: f64,
    seconds: f64,
    pool_in_use: f64,
}

struct Shop {
    at: f64,
    counters: [Counters; 4],
    noise: fastrand::Rng,
}

impl Shop {
    fn advance(&mut self, to: f64, broken: bool) {
        for ((name, latency, exposure), counters) in SERVICES.iter().zip(&mut self.counters) {
            let mut jitter = || 0.9 + 0.2 * self.noise.f64();
            let (requests, harm) = (40.0 * (to - self.at) * jitter(), exposure * f64::from(broken));
            let failed = requests * (0.002 * jitter() + 0.7 * harm);
            counters.ok += requests - failed;
            counters.failed += failed;
            counters.seconds += requests * (latency * jitter() + 0.9 * harm);
            counters.pool_in_use =
                if broken && *name == CULPRIT { 50.0 } else { (8.0 * jitter()).round() };
        }
        self.at = to;
    }

    /// Each sample's name, its labels and its value.
    fn samples(&self) -> Vec<(&'static str, String, f64)> {
        let of_service = |((name, ..), it): (&(&str, f64, f64), &Counters)| {
            let own = format!("service=\"{name}\"");
            [
                ("http_requests_total", format!("{own},code=\"200\""), it.ok),
                ("http_requests_total", format!("{own},code=\"500\""), it.failed),
                ("http_request_duration_seconds_sum", own.clone(), it.seconds),
                ("http_request_duration_seconds_count", own.clone(), it.ok + it.failed),
                ("db_pool_connections_in_use", own, it.pool_in_use),
            ]
        };
        SERVICES.iter().zip(&self.counters).flat_map(of_service).collect()
    }
}

impl App {
    /// With an hour of healthy history.
    pub fn healthy() -> Self {
        Self::broken_for(0)
    }

    /// With an hour of history, of which the last `seconds` are broken, as it still is.
    pub fn broken_for(seconds: i64) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, folder) = (listener.local_addr().unwrap(), TempDir::new().unwrap());
        let app = Self { address, folder, stopped: Arc::default() };
        app.set_broken(seconds > 0);

        let now = Utc::now().timestamp();
        let (at, noise) = ((now - HISTORY_SECONDS - 5) as f64, fastrand::Rng::with_seed(7));
        let mut shop = Shop { at, counters: Default::default(), noise };
        let target = format!("job=\"shop\",instance=\"{address}\"");
        let mut history = String::new();
        for at in (now - HISTORY_SECONDS..now).step_by(5) {
            shop.advance(at as f64, at >= now - seconds);
            writeln!(history, "up{{{target}}} 1 {at}").unwrap();
            for (name, labels, value) in shop.samples() {
                writeln!(history, "{name}{{{target},{labels}}} {value} {at}").unwrap();
            }
        }
        std::fs::write(app.history(), history + "# EOF\n").unwrap();

        let (switch, stopped) = (app.switch(), Arc::clone(&app.stopped));
        std::thread::spawn(move || {
            let running = |_: &TcpStream| !stopped.load(Ordering::Relaxed);
            for stream in listener.incoming().flatten().take_while(running) {
                shop.advance(Utc::now().timestamp_millis() as f64 / 1000.0, switch.exists());
                serve(stream, &shop);
            }
        });
        app
    }

    /// The app is broken while this file exists, so `rm` mends it.
    pub fn switch(&self) -> PathBuf {
        self.folder.path().join("broken")
    }

    pub fn set_broken(&self, broken: bool) {
        if broken {
            std::fs::write(self.switch(), "").unwrap();
        } else {
            let _ = std::fs::remove_file(self.switch());
        }
    }

    /// Its history, as OpenMetrics text.
    pub fn history(&self) -> PathBuf {
        self.folder.path().join("history.om")
    }

    /// A Prometheus that holds the history, scrapes every second and sends its alerts on.
    pub fn prometheus(&self, alertmanager: &Server) -> Server {
        let (app, alerts) = (self.address, alertmanager.url.trim_start_matches("http://"));
        let config = format!(
            "global: {{scrape_interval: 1s, evaluation_interval: 1s}}\n\
             rule_files: [rules.yml]\n\
             alerting: {{alertmanagers: [{{static_configs: [{{targets: ['{alerts}']}}]}}]}}\n\
             scrape_configs: [{{job_name: shop, static_configs: [{{targets: ['{app}']}}]}}]\n"
        );
        Server::prometheus(&config, RULES, Some(&self.history()))
    }
}

fn serve(mut stream: TcpStream, shop: &Shop) {
    BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
    let mut body = "# HELP http_requests_total Requests served.\n\
                    # TYPE http_requests_total counter\n\
                    # TYPE http_request_duration_seconds summary\n\
                    # TYPE db_pool_connections_in_use gauge\n"
        .to_owned();
    for (name, labels, value) in shop.samples() {
        writeln!(body, "{name}{{{labels}}} {value}").unwrap();
    }
    let head = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nConnection: close";
    let _ = write!(stream, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
}

impl Drop for App {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
        let _ = TcpStream::connect(self.address);
    }
}
