//! What a webhook's answer means.

use std::time::UNIX_EPOCH;

use crate::host::{Cause, Failure};
use crate::memory::Unread;
use crate::model::{Field, Fields, Span, Time, documents, excerpt, limits};
use crate::turns::Outcome;

/// Cloudflare's own answer to a call that has waited about two minutes.
const ORIGIN_TIMED_OUT: u16 = 524;

pub fn outcome(
    status: u16,
    retry_after: Option<&str>,
    body: Result<&[u8], &Unread>,
    now: Time,
) -> Outcome {
    match (status, body) {
        (200..300, Ok(bytes)) => success(bytes),
        (200..300, Err(Unread::TooLong)) => {
            Outcome::without_reply(format!("The answer was over {} bytes.", limits::REQUEST_BYTES))
        }
        (200..300, Err(_)) => Outcome::without_reply("The answer broke off before its end."),
        // The handler may still be at work, and a retry would run beside it.
        (ORIGIN_TIMED_OUT, _) => Outcome::Deferred,
        _ => Outcome::Failed(failure(status, retry_after, body.unwrap_or_default(), now)),
    }
}

fn success(bytes: &[u8]) -> Outcome {
    let text = documents::decode(bytes);
    let json = text.as_deref().map_err(Clone::clone).and_then(documents::at_most_one);
    // An answer such as `OK` was never meant to have a reply.
    if json.is_err() && bytes.trim_ascii_start().starts_with(b"{") {
        return Outcome::without_reply("The answer is not valid JSON.");
    }
    let fields = json.ok().flatten().and_then(Fields::of).unwrap_or_default();
    if matches!(fields.optional("deferred", Field::boolean), Ok(Some(true))) {
        return Outcome::Deferred;
    }
    fields
        .get("reply")
        .map_or_else(Outcome::without_reply, |field| Outcome::completed(field.map(|it| it.json)))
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
