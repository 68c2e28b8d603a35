//! Each service logs in the format of its own stack.

use sentinel::domain::{Level, Timestamp};
use serde_json::json;

use super::{
    run::{Run, TICK, WINDOW_MINUTES},
    services::{LogFormat, named},
};

pub struct Line {
    pub at: Timestamp,
    pub service: &'static str,
    pub text: String,
}

/// What is always in the logs: once in how many ticks, from whom, and with `#` for a number.
const CHATTER: [(u32, &str, Level, &str); 9] = [
    (2, "orders-db", Level::Info, "checkpoint complete: wrote # buffers"),
    (
        5,
        "orders-db",
        Level::Error,
        "duplicate key value violates unique constraint \"idempotency_keys_pkey\"",
    ),
    (2, "redis", Level::Info, "# changes in 60 seconds. Saving..."),
    (2, "kafka", Level::Info, "Rolled new log segment at offset #000 for clickstream-0"),
    (3, "inventory", Level::Warn, "supplier feed is slow, using the copy from # seconds ago"),
    (
        3,
        "catalog",
        Level::Warn,
        "DeprecationWarning: field legacy_sku of product # will be removed",
    ),
    (4, "payment-processor", Level::Warn, "Card declined for order #: insufficient funds"),
    (4, "cart", Level::Info, "expired # abandoned carts"),
    (3, "shipping", Level::Info, "refreshed # carrier rates"),
];

impl Run {
    pub fn log_chatter(&mut self, minute: f64) {
        for (rarity, service, level, text) in CHATTER {
            if self.dice.u32(..rarity) == 0 {
                let text = text.replace('#', &self.dice.u32(100..999).to_string());
                self.log_about(minute, service, level, &text);
            }
        }
    }

    /// At some time in the tick that ends at `minute`.
    pub fn log_about(&mut self, minute: f64, service: &str, level: Level, text: &str) {
        let at = minute - TICK * self.dice.f64();
        self.log(at, service, level, text);
    }

    pub fn log(&mut self, minute: f64, service: &str, level: Level, text: &str) {
        self.log_in_trace(minute, service, level, text, None);
    }

    pub fn log_request(
        &mut self,
        minute: f64,
        service: &str,
        operation: &str,
        failed: bool,
        seconds: f64,
        trace: u128,
    ) {
        let status = if failed { 500 } else { 200 };
        let request = operation.replace("{id}", &self.dice.u32(1000..9999).to_string());
        if named(service).logs == LogFormat::Nginx {
            let at = self.time(minute).format("%d/%b/%Y:%H:%M:%S %z");
            let (client, bytes) = (self.dice.u8(1..255), self.dice.u32(900..9000));
            let text = format!(
                r#"203.0.113.{client} - - [{at}] "{request} HTTP/1.1" {status} {bytes} "-" "Mozilla/5.0""#
            );
            return self.append(minute, service, text);
        }
        let text = format!("{request} answered {status} in {:.0} ms", seconds * 1000.0);
        self.log_in_trace(minute, service, Level::Info, &text, Some(trace));
    }

    pub fn log_in_trace(
        &mut self,
        minute: f64,
        service: &str,
        level: Level,
        text: &str,
        trace: Option<u128>,
    ) {
        let at = self.time(minute);
        let (iso, spaced) = (at.format("%FT%T%.3fZ"), at.format("%F %T,%3f"));
        let upper = format!("{level:?}").to_uppercase();
        let lower = upper.to_lowercase();
        let trace = trace.map(|trace| format!("{trace:032x}"));
        let tag = trace.as_ref().map(|id| format!(" trace_id={id}")).unwrap_or_default();
        let line = match named(service).logs {
            LogFormat::Json => {
                let mut line = json!({"time": iso.to_string(), "level": lower, "msg": text});
                if let Some(trace) = trace {
                    line["trace_id"] = trace.into();
                }
                line.sort_all_objects();
                line.to_string()
            }
            LogFormat::Logfmt => format!("ts={iso} level={lower} msg={text:?}{tag}"),
            LogFormat::Nginx => format!("{} [{lower}] 29#29: {text}", at.format("%Y/%m/%d %T")),
            LogFormat::Spring => {
                format!("{iso} {upper:>5} 1 --- [http-nio-8080] shop.Application : {text}{tag}")
            }
            LogFormat::Python => {
                format!("{spaced} {} {service}.app {text}{tag}", upper.replace("WARN", "WARNING"))
            }
            LogFormat::Postgres => {
                let severity = upper.replace("INFO", "LOG").replace("WARN", "WARNING");
                format!("{} [71] {severity}:  {text}", at.format("%F %T%.3f UTC"))
            }
            LogFormat::Redis => format!("1:M {} * {text}", at.format("%d %b %Y %T%.3f")),
            LogFormat::Kafka => format!("[{spaced}] {upper} {text}"),
        };
        self.append(minute, service, line);
    }

    fn append(&mut self, minute: f64, service: &str, text: String) {
        if (-f64::from(WINDOW_MINUTES)..=0.0).contains(&minute) {
            self.lines.push(Line {
                at: self.time(minute),
                service: named(service).name,
                text: text + "\n",
            });
        }
    }
}
