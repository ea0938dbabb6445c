//! What the consumer cannot accept is kept, with its payload and the reason, until an operator
//! retries or discards it.

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

pub use super::decode::Encoding;
use super::decode::{Item, Reader};
use super::write::note_streams;
use crate::alerts;
use crate::config::Level;
use crate::invocation::Invocation;
use crate::log::{self, Appended, Facts, Plan};
use crate::model::envelope::{Envelope, Source, check_batch_length};
use crate::model::ids::{ConversationId, Seq};
use crate::model::news::News;
use crate::model::problem::{Code, Problem, Result};
use crate::model::{documents, limits, to_json};
use crate::store::{Batch, Rows, StoreError, bit, retry_while_stale, sql};

/// Any text or bytes that a queue can carry fit, even as base64. Only a structured value can be
/// longer as JSON, and D1 takes no row over 2 MB.
const PAYLOAD_BYTES: usize = 200_000;
/// Rejects in one step of a bulk retry.
const STEP: usize = 1_000;
const STEP_BYTES: i64 = 500_000;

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

#[derive(Deserialize)]
struct Kept {
    id: i64,
    source: String,
    queue: Option<String>,
    encoding: Encoding,
    payload: String,
    #[serde(deserialize_with = "bit")]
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

/// As [`resubmit`], for one envelope that has been read.
pub async fn retry(
    invocation: &Invocation,
    id: i64,
    corrected: Option<Envelope>,
) -> Result<Appended> {
    let Some(envelope) = corrected else { return resubmit(invocation, id, None).await };
    read(invocation, id).await?;
    Ok(log::append(invocation, &[envelope], &|batch, _| remove(batch, &[id])).await?)
}

/// Appends the reject's payload, or `corrected` in its place: one value, or an array that is taken
/// whole or not at all. The reject goes in the same transaction, and stays if this is refused too.
pub async fn resubmit(
    invocation: &Invocation,
    id: i64,
    corrected: Option<&RawValue>,
) -> Result<Appended> {
    let kept = read(invocation, id).await?;
    let envelopes = kept.envelopes(invocation, corrected)?;
    let appended = log::append(invocation, &envelopes, &|batch, _| remove(batch, &[id])).await;
    if matches!(appended, Err(StoreError::Stale)) {
        // Somebody else may have dealt with it.
        read(invocation, id).await?;
    }
    Ok(appended?)
}

pub async fn delete(invocation: &Invocation, id: i64) -> Result<()> {
    let deleted = invocation.first::<bool>(sql!(rejects_delete, ids = to_json(&[id]))).await?;
    deleted.map(drop).ok_or_else(not_found)
}

/// Retries each reject as it stands, and leaves those that are refused again. Returns how many were
/// accepted, and whether another call would get further.
pub async fn retry_all(
    invocation: &Invocation,
    selection: &Selection,
    news: &mut News,
) -> Result<(usize, bool)> {
    let (mut count, mut after) = (0, 0);
    while !invocation.is_spent() {
        let step =
            retry_while_stale(async |_| retry_some(invocation, selection, after, news).await);
        let Some((accepted, last)) = step.await? else { return Ok((count, false)) };
        (count, after) = (count + accepted, last);
    }
    // The next call starts at the same rejects, so it gets further only if some have gone.
    Ok((count, count > 0))
}

/// Returns how many were deleted, and whether it had to stop before the end.
pub async fn discard_all(invocation: &Invocation, selection: &Selection) -> Result<(usize, bool)> {
    let (selection, prefixes) = (&to_json(selection), &invocation.settings.streams.prefixes());
    let step = |after, step| sql!(rejects_discard, selection, prefixes, after, step);
    alerts::bulk::in_steps(invocation, step).await
}

/// Returns how many were accepted and the last id that was tried, or `None` if none is left.
async fn retry_some(
    invocation: &Invocation,
    selection: &Selection,
    after: i64,
    news: &mut News,
) -> Result<Option<(usize, i64)>, StoreError> {
    let (selection, prefixes) = (to_json(selection), invocation.settings.streams.prefixes());
    let query = sql!(rejects_to_retry, selection, prefixes, after, step = STEP, bytes = STEP_BYTES);
    let (mut requests, mut count, mut last) = (Vec::new(), 0, None);
    for kept in invocation.all::<Kept>(query).await? {
        if count >= limits::BATCH_ENVELOPES {
            break;
        }
        last = Some(kept.id);
        if let Ok(envelopes) = kept.envelopes(invocation, None) {
            count += envelopes.len();
            requests.push((kept.id, envelopes));
        }
    }

    let envelopes = || requests.iter().flat_map(|(_, envelopes)| envelopes);
    let facts = Facts::read(invocation, envelopes()).await?;
    let mut plan = Plan::new(&facts, &invocation.settings, invocation.now());
    let admitted = requests.iter().filter(|(_, envelopes)| plan.admit(envelopes).is_ok());
    let accepted: Vec<_> = admitted.map(|(id, _)| *id).collect();
    if !accepted.is_empty() {
        note_streams(invocation, envelopes(), news);
        let mut batch = Batch::default();
        let pending = plan.write(&mut batch);
        remove(&mut batch, &accepted);
        news.tally += pending.read(&invocation.run(batch).await?)?.tally;
    }
    Ok(last.map(|last| (accepted.len(), last)))
}

async fn read(invocation: &Invocation, id: i64) -> Result<Kept> {
    invocation.first(sql!(reject_read, id)).await?.ok_or_else(not_found)
}

fn remove(batch: &mut Batch, ids: &[i64]) {
    batch.add(sql!(rejects_guard, ids = to_json(ids)));
    batch.add(sql!(rejects_delete, ids = to_json(ids)));
}

impl Kept {
    /// Reads it as its queue is read now, which may not be how it was read then.
    fn envelopes(
        &self,
        invocation: &Invocation,
        corrected: Option<&RawValue>,
    ) -> Result<Vec<Envelope>> {
        if corrected.is_none() && self.encoding != Encoding::Json {
            let detail = "This payload is not JSON. Retry with a corrected `envelope`.";
            return Err(documents::unreadable(detail));
        }
        let is_rounded = self.is_rounded && corrected.is_none();
        let reader = Reader::of_queue(invocation, self.queue.as_deref().unwrap_or(""), is_rounded);
        let values = reader.values(corrected.map_or(&self.payload, RawValue::get))?;
        if values.is_empty() {
            return Err(Problem::invalid(
                "envelope",
                "is an empty list; to drop a reject, delete it",
            ));
        }
        if corrected.is_some() {
            check_batch_length(values.len())?;
        }

        let is_list = values.len() > 1;
        let parse = |(index, json): (usize, &RawValue)| {
            let id = if is_list { format!("{}/{index}", self.source) } else { self.source.clone() };
            // An operator may write an envelope of either form, even for a stream's own event.
            let as_written = || Envelope::parse(json, Source::Reject);
            match (corrected, reader.stream) {
                (None, _) => reader.envelope(json, &id),
                (Some(_), None) => as_written(),
                _ => reader.envelope(json, &id).or_else(|problem| as_written().or(Err(problem))),
            }
            .map_err(|problem| problem.at_index(is_list.then_some(index)))
        };
        values.into_iter().enumerate().map(parse).collect()
    }
}

fn not_found() -> Problem {
    Problem::not_found("reject")
}
