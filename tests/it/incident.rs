//! A live incident that needs no server: log files in which `cart` has just begun to fail.

use std::fmt::Write;

use chrono::{TimeDelta, Utc};
use serde_json::json;

use crate::support::User;

impl User {
    /// Writes the logs, with `extra` in each error line, and gives their `[[source]]` table.
    pub fn with_failing_cart(&self, extra: &str) -> String {
        let now = Utc::now();
        for service in ["cart", "web", "search"] {
            let mut text = String::new();
            for ago in (0..3000).rev().step_by(5) {
                let (level, message) = match service == "cart" && ago < 300 {
                    true => ("error", format!("cannot reach the session store {extra}")),
                    false => ("info", format!("served request {ago}")),
                };
                let time = now - TimeDelta::seconds(ago);
                writeln!(text, "{}", json!({"time": time, "level": level, "msg": message}))
                    .unwrap();
            }
            self.write(&format!("logs/{service}.log"), text);
        }
        format!(
            "[[source]]\nname = \"logs\"\nkind = \"files\"\npath = \"{}/logs\"\n",
            self.home().display()
        )
    }

    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.data_dir().join("sentinel.db")).unwrap()
    }

    /// Every byte in the data folder, as text.
    pub fn stored_bytes(&self) -> String {
        let files = glob::glob(&format!("{}/**/*", self.data_dir().display())).unwrap();
        let read = files.filter_map(|file| std::fs::read(file.unwrap()).ok());
        read.map(String::from_utf8_lossy_owned).collect()
    }
}
