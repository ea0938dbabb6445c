//! Signed posts by Standard Webhooks, and what a handler's answer means.

use std::time::UNIX_EPOCH;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::host::{Answer, Failure, Post};
use crate::model::body::Body;
use crate::model::fields::{Field, Fields};
use crate::model::settings::Settings;
use crate::model::tally::Tally;
use crate::model::time::{Rfc3339, Span, Time};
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

/// A post of `{"type": kind, "timestamp": now, ...fields}`, where `fields` is JSON text.
pub fn post(
    settings: &Settings,
    url: Option<&str>,
    id: &str,
    kind: &str,
    fields: std::fmt::Arguments,
    now: Time,
) -> Post {
    let body = format!(r#"{{"type":"{kind}","timestamp":"{}",{fields}}}"#, Rfc3339(now));
    let seconds = (now.0 / 1_000).to_string();
    let signer =
        settings.signing_key.as_ref().and_then(|key| Hmac::<Sha256>::new_from_slice(key).ok());
    let signature = signer.map(|mut signer| {
        for part in [id, ".", &seconds, ".", &body] {
            signer.update(part.as_bytes());
        }
        ("webhook-signature", format!("v1,{}", STANDARD.encode(signer.finalize().into_bytes())))
    });
    let mut headers = vec![
        ("content-type", "application/json".into()),
        ("webhook-id", id.into()),
        ("webhook-timestamp", seconds),
    ];
    headers.extend(signature);
    Post { url: url.map(String::from), headers, body }
}

impl Outcome {
    pub fn of(answer: &Answer, now: Time) -> Self {
        if !(200..300).contains(&answer.status) {
            return Self::Failed(failure(answer, now));
        }
        let Some(bytes) = &answer.body else {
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

fn failure(answer: &Answer, now: Time) -> Failure {
    let text = String::from_utf8_lossy(answer.body.as_deref().unwrap_or_default());
    let error = match (answer.status, text.trim()) {
        (status @ 300..400, _) => format!("HTTP {status}: redirects are not followed"),
        (status, "") => format!("HTTP {status}"),
        (status, text) => format!("HTTP {status}: {}", excerpt(text, 500)),
    };
    let retry_after =
        answer.retry_after.as_deref().and_then(|header| retry_after(header.trim(), now));
    Failure { retry_after, ..Failure::new(error) }
}

/// Seconds, or an HTTP date.
fn retry_after(header: &str, now: Time) -> Option<Span> {
    if let Some(seconds) = header.parse::<f64>().ok().filter(|seconds| *seconds >= 0.0) {
        return Some(Span((seconds * 1e3) as i64));
    }
    let since_epoch = httpdate::parse_http_date(header).ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(Time(since_epoch.as_millis().try_into().ok()?) - now)
}
