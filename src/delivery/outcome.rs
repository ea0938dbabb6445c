//! How a pushed attempt ended, and what a handler's answer means.

use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::host::{Cause, Failure};
use crate::memory::Unread;
use crate::model::body::Body;
use crate::model::fields::{Field, Fields};
use crate::model::tally::Tally;
use crate::model::time::{Span, Time};
use crate::model::{documents, excerpt, limits};

#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// `note` says why a reply was not kept.
    Completed {
        reply: Option<Body>,
        note: Option<String>,
    },
    Deferred,
    Failed(Failure),
    /// The runner has recorded the result itself, or there is none to record.
    Recorded(Recorded),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Recorded {
    pub tally: Tally,
    /// The write has left the dispatcher nothing to do in this conversation.
    pub is_settled: bool,
}

/// The reply to keep, or a note of why not. The handler has done its work, so a bad reply does not make
/// it run again.
pub fn keep_reply(reply: Option<&RawValue>) -> (Option<Body>, Option<String>) {
    match reply.map(|json| Body::new("reply", json)).transpose() {
        Ok(reply) => (reply, None),
        Err(problem) => (None, Some(no_reply(problem))),
    }
}

fn no_reply(why: impl std::fmt::Display) -> String {
    format!("No reply was kept. {why}")
}

/// Cloudflare's own answer to a call that has waited about two minutes.
const ORIGIN_TIMED_OUT: u16 = 524;

impl Outcome {
    pub fn of(
        status: u16,
        retry_after: Option<&str>,
        body: Result<&[u8], &Unread>,
        now: Time,
    ) -> Self {
        match (status, body) {
            (200..300, Ok(bytes)) => Self::of_success(bytes),
            (200..300, Err(Unread::TooLong)) => {
                let note = format!(
                    "The answer was over {} bytes, so no reply was kept.",
                    limits::REQUEST_BYTES
                );
                Self::Completed { reply: None, note: Some(note) }
            }
            (200..300, Err(_)) => Self::without_reply("The answer broke off before its end."),
            // The handler may still be at work, and a retry would run beside it.
            (ORIGIN_TIMED_OUT, _) => Self::Deferred,
            _ => Self::Failed(failure(status, retry_after, body.unwrap_or_default(), now)),
        }
    }

    /// Roughly what it takes in memory.
    pub fn size(&self) -> usize {
        match self {
            Self::Completed { reply: Some(reply), .. } => reply.as_str().len(),
            Self::Failed(failure) => failure.error.len(),
            _ => 0,
        }
    }

    fn of_success(bytes: &[u8]) -> Self {
        let text = documents::decode(bytes);
        let json = text.as_deref().map_err(Clone::clone).and_then(documents::at_most_one);
        // An answer such as `OK` was never meant to have a reply.
        if json.is_err() && bytes.trim_ascii_start().starts_with(b"{") {
            return Self::without_reply("The answer is not valid JSON.");
        }
        let fields = json.ok().flatten().and_then(Fields::of).unwrap_or_default();
        if matches!(fields.optional("deferred", Field::boolean), Ok(Some(true))) {
            return Self::Deferred;
        }
        match fields.get("reply").map(|field| keep_reply(field.map(|it| it.json))) {
            Ok((reply, note)) => Self::Completed { reply, note },
            Err(problem) => Self::without_reply(problem),
        }
    }

    fn without_reply(why: impl std::fmt::Display) -> Self {
        Self::Completed { reply: None, note: Some(no_reply(why)) }
    }
}

fn failure(status: u16, wait: Option<&str>, body: &[u8], now: Time) -> Failure {
    let fields = serde_json::from_slice::<Fields>(body).unwrap_or_default();
    let permanent = matches!(fields.optional("permanent", Field::boolean), Ok(Some(true)));
    let stated = fields.optional("error", Field::string).ok().flatten().filter(|_| permanent);
    let error =
        match (status, stated.unwrap_or_else(|| String::from_utf8_lossy(body).into()).trim()) {
            (300..400, _) => format!("HTTP {status}: redirects are not followed"),
            (_, "") => format!("HTTP {status}"),
            (_, text) => format!("HTTP {status}: {}", excerpt(text, 500)),
        };
    let retry_after = wait.and_then(|header| retry_after(header.trim(), now));
    Failure { retry_after, permanent, ..Failure::of(Cause::Status(status), error) }
}

/// Seconds, or an HTTP date.
fn retry_after(header: &str, now: Time) -> Option<Span> {
    if let Some(seconds) = header.parse::<f64>().ok().filter(|seconds| *seconds >= 0.0) {
        return Some(Span((seconds * 1e3) as i64));
    }
    let since_epoch = httpdate::parse_http_date(header).ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(Time(since_epoch.as_millis().try_into().ok()?) - now)
}
