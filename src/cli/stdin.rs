//! A small document on standard input, within a deadline.

use std::{
    io::{IsTerminal, Read},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use tokio::{io::AsyncReadExt, time::timeout};

use crate::config::decoded;

const MAX_BYTES: u64 = 4 << 20;
const DEADLINE: Duration = Duration::from_secs(30);
/// Scripts often inherit a pipe that nobody writes to.
const GLANCE: Duration = Duration::from_millis(100);

pub async fn read() -> Result<String> {
    read_after(Vec::new()).await
}

/// Empty unless something has already been sent.
pub async fn read_if_there() -> Result<String> {
    if std::io::stdin().is_terminal() {
        return Ok(String::new());
    }
    match timeout(GLANCE, tokio::io::stdin().read_u8()).await {
        Ok(Ok(first)) => read_after(vec![first]).await,
        Ok(Err(_)) => Ok(String::new()),
        Err(_) => {
            eprintln!("· standard input is open but silent; --webhook waits for it");
            Ok(String::new())
        }
    }
}

async fn read_after(mut bytes: Vec<u8>) -> Result<String> {
    let mut input = tokio::io::stdin().take(MAX_BYTES);
    timeout(DEADLINE, input.read_to_end(&mut bytes))
        .await
        .ok()
        .context("standard input did not end within 30s")??;
    ensure!(input.limit() > 0, "standard input is larger than the limit of 4 MiB");
    let mut text = Vec::new();
    decoded(bytes.as_slice()).read_to_end(&mut text)?;
    Ok(String::from_utf8_lossy_owned(text))
}
