//! What the consumer cannot accept is kept, with its payload and the reason, until an operator
//! retries or discards it.

use serde::Serialize;
use serde_json::json;

pub use super::decode::Encoding;
use super::decode::Item;
pub use super::retrying::{resubmit, retry_all};
use crate::alerts;
use crate::config::Level;
use crate::invocation::Invocation;
use crate::model::{Code, ConversationId, Problem, Result, Seq, limits, to_json};
use crate::store::{Batch, sql};

/// Any text or bytes that a queue can carry fit, even as base64. Only a structured value can be
/// longer as JSON, and D1 takes no row over 2 MB.
const PAYLOAD_BYTES: usize = 200_000;

/// Which rejects a bulk action is for. What is left out matches any.
#[derive(Default, Serialize)]
pub struct Selection {
    pub code: Option<String>,
    pub conversation: Option<ConversationId>,
    pub stream: Option<String>,
    pub through_id: Option<i64>,
}

#[derive(Serialize)]
pub(super) struct NewReject<'a> {
    source: String,
    stream: Option<&'a str>,
    conversation: Option<&'a ConversationId>,
    seq: Option<Seq>,
    code: Code,
    message: String,
    encoding: Encoding,
    payload: &'a str,
    is_rounded: bool,
}

impl<'a> NewReject<'a> {
    pub fn new(item: &'a Item, problem: &Problem) -> Self {
        let (conversation, seq) = item.identity.as_ref().map(|(id, seq)| (id, *seq)).unzip();
        let stream = item.stream.as_ref().map(|stream| stream.name.as_str());
        let mut reject = Self {
            // Streams that share a queue each keep their own.
            source: stream
                .map_or_else(|| item.source.clone(), |name| format!("{}@{name}", item.source)),
            stream,
            conversation,
            seq: seq.flatten(),
            code: problem.code,
            message: problem.detail.clone(),
            encoding: item.encoding,
            payload: &item.payload,
            is_rounded: item.is_rounded,
        };
        let length = item.payload.len();
        // A message that will be read again is kept whole.
        let most = if problem.code == Code::Misconfigured {
            limits::REQUEST_BYTES / 2
        } else {
            PAYLOAD_BYTES
        };
        if length > most {
            reject.payload = &item.payload[..item.payload.floor_char_boundary(most)];
            reject.message += &format!(" Only the first {most} of its {length} bytes are kept.");
            if item.encoding == Encoding::Json {
                reject.encoding = Encoding::Text;
            }
        }
        reject
    }

    /// Makes it one that retries itself.
    pub fn waiting(self) -> Self {
        Self { source: super::waiting::source(&self.source), ..self }
    }
}

/// Adds the statements that keep `rejects` and tell of them.
pub(super) fn keep(
    batch: &mut Batch,
    invocation: &Invocation,
    queue: Option<&str>,
    rejects: &[NewReject<'_>],
) {
    if !rejects.is_empty() {
        let now = invocation.now();
        batch.add_for_each(rejects, |rejects| sql!(rejects_keep, rejects, queue, now));
        alerts::rejects::raise(batch, now);
    }
}

pub(super) fn log(invocation: &Invocation, rejects: &[NewReject<'_>]) {
    if let Some(NewReject { code, conversation, .. }) = rejects.first() {
        let fields =
            json!({ "count": rejects.len(), "code": code, "conversationId": conversation });
        invocation.log(Level::Warn, "rejected", fields);
    }
}

pub async fn delete(invocation: &Invocation, id: i64) -> Result<()> {
    let deleted = invocation.first::<bool>(sql!(rejects_delete, ids = to_json(&[id]))).await?;
    deleted.map(drop).ok_or_else(not_found)
}

/// Returns how many were deleted, and whether it had to stop before the end.
pub async fn discard_all(invocation: &Invocation, selection: &Selection) -> Result<(usize, bool)> {
    let (selection, prefixes) = (&to_json(selection), &invocation.settings.streams.prefixes());
    let step = |after, step| sql!(rejects_discard, selection, prefixes, after, step);
    alerts::bulk::in_steps(invocation, step).await
}

pub(super) fn not_found() -> Problem {
    Problem::not_found("reject")
}
