//! Why a request to a model failed, and what is worth doing about it.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::Value;

use crate::{
    domain::{Failure, FailureKind},
    http::Reply,
};

/// A bad key or an empty account does not mend itself in seconds.
const LASTING: Duration = Duration::from_mins(5);
const OVERFLOW: [&str; 9] = [
    "maximum context length",
    "context_length_exceeded",
    "exceeds the context window",
    "prompt is too long",
    "input token count",
    "available context size",
    "exceed_context_size",
    "maximum prompt length",
    "maximum model length",
];
/// Words of a server's error, and the fix for them.
const FIXES: [(&str, &str); 3] = [
    ("--jinja", "start llama-server with --jinja"),
    ("enable-auto-tool-choice", "start vLLM with --enable-auto-tool-choice and --tool-call-parser"),
    ("does not support tools", "set `model` to one that can call tools"),
];

#[derive(Debug, Clone, PartialEq)]
pub enum Remedy {
    Retry,
    /// The prompt did not fit. The provider is well.
    Shrink,
    /// The request was refused, with these words. The provider is well.
    Reword(String),
    /// Leave it alone for at least this long.
    Wait(Duration),
    /// A rate limit, with its `Retry-After`.
    Throttle(Duration),
}

impl Remedy {
    pub fn cooldown(&self) -> Duration {
        match self {
            Self::Wait(wait) | Self::Throttle(wait) => *wait,
            Self::Retry | Self::Shrink | Self::Reword(_) => Duration::ZERO,
        }
    }
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{failure}")]
pub struct Trouble {
    pub failure: Failure,
    pub remedy: Remedy,
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        let remedy = match failure.kind {
            FailureKind::Unavailable => Remedy::Retry,
            FailureKind::Refused => Remedy::Wait(LASTING),
            FailureKind::BadQuery => Remedy::Reword(failure.reason.clone()),
            FailureKind::Timeout => Remedy::Wait(Duration::ZERO),
        };
        Self { failure, remedy }
    }
}

impl Trouble {
    pub fn broken(reason: impl ToString) -> Self {
        Failure::unavailable(reason).into()
    }

    pub fn empty() -> Self {
        Self::broken("its answer was empty")
    }

    /// One that a second try would only repeat, at a price.
    pub fn lasting(reason: impl ToString) -> Self {
        Self { failure: Failure::unavailable(reason), remedy: Remedy::Wait(Duration::ZERO) }
    }

    pub fn of_reply(reply: &Reply) -> Self {
        let mut trouble = Self::from(reply.failure());
        match reply.status.as_u16() {
            413 => trouble.remedy = Remedy::Shrink,
            429 => {
                let header = reply.headers.get("retry-after").and_then(|value| value.to_str().ok());
                trouble.remedy = Remedy::Throttle(header.and_then(retry_after).unwrap_or_default());
            }
            402 => return trouble.out_of_credit(),
            404 => {
                trouble.failure.reason += ", and `model`";
                trouble.remedy = Remedy::Wait(Duration::ZERO);
            }
            _ => {}
        }
        trouble.reread(&String::from_utf8_lossy(&reply.body))
    }

    /// An error object inside a stream that began well.
    pub fn of_event(error: &Value) -> Self {
        let message = error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned);
        let trouble = Self::broken(format!("it reported an error: {message}"));
        match error["code"].as_u64() {
            Some(402) => trouble.out_of_credit(),
            Some(429) => Self::lasting(trouble),
            _ => trouble.reread(&error.to_string()),
        }
    }

    /// Statuses differ from one server to the next; the words are a better guide.
    fn reread(mut self, body: &str) -> Self {
        let body = body.to_lowercase();
        if OVERFLOW.iter().any(|words| body.contains(words)) {
            self.remedy = Remedy::Shrink;
        } else if body.contains("insufficient_quota") {
            return self.out_of_credit();
        } else if let Some((_, fix)) = FIXES.iter().find(|(words, _)| body.contains(words)) {
            return Self::lasting(format!("{self}; {fix}"));
        } else if let Remedy::Reword(words) = &mut self.remedy {
            *words = body;
        }
        self
    }

    fn out_of_credit(self) -> Self {
        Failure::new(FailureKind::Refused, format!("the account has no credit left ({self})"))
            .into()
    }
}

/// The header holds seconds or a date.
fn retry_after(header: &str) -> Option<Duration> {
    match DateTime::parse_from_rfc2822(header) {
        Ok(date) => (date.to_utc() - Utc::now()).to_std().ok(),
        Err(_) => Duration::try_from_secs_f64(header.trim().parse().ok()?).ok(),
    }
}
