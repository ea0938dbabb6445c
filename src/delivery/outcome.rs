//! What a handler's answer means.

use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use crate::host::{Cause, Failure};
use crate::model::body::Body;
use crate::model::fields::{Field, Fields};

use crate::model::tally::Tally;
use crate::model::time::{Span, Time};
use crate::model::{documents, excerpt, limits};

/// How a pushed attempt ended.
#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// `note` says why a reply was not kept.
    Completed {
        reply: Option<Body>,
        note: Option<String>,
    },
    Deferred,
    Failed(Failure),
    /// The runner has recorded the result itself.
    Recorded(Tally),
}

impl Outcome {
    pub fn of(status: u16, retry_after: Option<String>, body: Option<&[u8]>, now: Time) -> Self {
        if !(200..300).contains(&status) {
            return Self::Failed(failure(status, retry_after, body, now));
        }
        let Some(bytes) = body else {
            let note = format!(
                "The answer was over {} bytes, so no reply was kept.",
                limits::REQUEST_BYTES
            );
            return Self::Completed { reply: None, note: Some(note) };
        };
        let text = documents::decode(bytes).unwrap_or_default();
        let fields =
            documents::at_most_one(&text).ok().flatten().and_then(Fields::of).unwrap_or_default();
        if matches!(fields.optional("deferred", Field::boolean), Ok(Some(true))) {
            return Self::Deferred;
        }
        // The handler has done its work, so a bad reply does not make it run again.
        match fields.optional("reply", Field::body) {
            Ok(reply) => Self::Completed { reply, note: None },
            Err(problem) => {
                Self::Completed { reply: None, note: Some(format!("No reply was kept. {problem}")) }
            }
        }
    }
}

fn failure(status: u16, wait: Option<String>, body: Option<&[u8]>, now: Time) -> Failure {
    let text = String::from_utf8_lossy(body.unwrap_or_default());
    let error = match (status, text.trim()) {
        (status @ 300..400, _) => format!("HTTP {status}: redirects are not followed"),
        (status, "") => format!("HTTP {status}"),
        (status, text) => format!("HTTP {status}: {}", excerpt(text, 500)),
    };
    let retry_after = wait.as_deref().and_then(|header| retry_after(header.trim(), now));
    Failure { retry_after, ..Failure::of(Cause::Status(status), error) }
}

/// Seconds, or an HTTP date.
fn retry_after(header: &str, now: Time) -> Option<Span> {
    if let Some(seconds) = header.parse::<f64>().ok().filter(|seconds| *seconds >= 0.0) {
        return Some(Span((seconds * 1e3) as i64));
    }
    let since_epoch = httpdate::parse_http_date(header).ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(Time(since_epoch.as_millis().try_into().ok()?) - now)
}
