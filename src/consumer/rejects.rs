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
use crate::model::ids::{ConversationId, Seq};
use crate::model::problem::{Code, Problem, Result};
use crate::model::to_json;
use crate::store::{Batch, Rows, StoreError, sql};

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
    source: &'a str,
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
        let mut reject = Self {
            source: &item.source,
            conversation,
            seq: seq.flatten(),
            code: problem.code,
            message: problem.detail.clone(),
            encoding: item.encoding,
            payload: &item.payload,
            is_rounded: item.is_rounded,
        };
        let length = item.payload.len();
        if length > PAYLOAD_BYTES {
            reject.payload = &item.payload[..item.payload.floor_char_boundary(PAYLOAD_BYTES)];
            reject.message +=
                &format!(" Only the first {PAYLOAD_BYTES} of its {length} bytes are kept.");
            if item.encoding == Encoding::Json {
                reject.encoding = Encoding::Text;
            }
        }
        reject
    }
}

/// Runs `batch`, with the statements that keep `rejects` and tell of them.
pub(super) async fn keep(
    invocation: &Invocation,
    mut batch: Batch,
    queue: &str,
    rejects: &[NewReject<'_>],
) -> Result<Rows, StoreError> {
    let Some(NewReject { code, conversation, .. }) = rejects.first() else {
        return invocation.run(batch).await;
    };
    let (now, stream) = (invocation.now(), invocation.settings.streams.reading(queue));
    let stream = stream.map(|stream| &stream.name);
    batch.add_for_each(rejects, |rejects| sql!(rejects_keep, rejects, queue, stream, now));
    alerts::rejects::raise(&mut batch, now);
    let rows = invocation.run(batch).await?;
    let fields = json!({ "count": rejects.len(), "code": code, "conversationId": conversation });
    invocation.log(Level::Warn, "rejected", fields);
    Ok(rows)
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
