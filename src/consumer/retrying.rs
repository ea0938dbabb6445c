//! Retrying rejects.
//!
//! A reject is deleted in the transaction that appends it. If it turns out to be for a conversation
//! in another database, it is appended first and deleted after, in a form that is safe to repeat.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::decode::{Encoding, Reader};
use super::rejects::{Selection, not_found};
use super::waiting;
use super::write::note_streams;
use crate::invocation::Invocation;
use crate::log::{self, Apply, Receipt, Sender, Status, Verdict, shapes, spanning};
use crate::model::envelope::{Content, Source, Unstamped, check_batch_length, cover_with_key};
use crate::model::{
    Body, Code, ConversationId, Envelope, News, Problem, Result, documents, limits, to_json,
};
use crate::placement;
use crate::store::{Batch, StoreError, bit, retry_while_stale, sql};

/// Rejects, and bytes of them, in one step of a bulk retry.
const STEP: usize = 1_000;
const STEP_BYTES: i64 = 500_000;

#[derive(Deserialize)]
struct Kept {
    id: i64,
    source: String,
    queue: Option<String>,
    stream: Option<String>,
    conversation: Option<ConversationId>,
    encoding: Encoding,
    payload: String,
    #[serde(deserialize_with = "bit")]
    is_rounded: bool,
}

/// Appends the reject's payload, or `corrected` in its place: one value, or an array that is taken
/// whole or not at all. The reject stays if this is refused too.
pub async fn resubmit(
    invocation: &Invocation,
    id: i64,
    corrected: Option<&RawValue>,
    allow_gap: bool,
    news: &mut News,
) -> Verdict {
    let mut envelopes = read(invocation, id).await?.envelopes(invocation, corrected)?;
    note_streams(invocation, envelopes.iter(), news);
    let homes = placement::homes_of(invocation, envelopes.iter().map(|it| &it.conversation)).await;
    let is_all_here =
        homes.values().all(|home| home.as_ref().is_ok_and(|&it| it == invocation.database));
    if !is_all_here {
        cover_with_key(&mut envelopes, &format!("reject {id}"))?;
    }
    let parts = spanning::split_by(invocation, &homes, &envelopes)?;
    for part in parts.iter().filter(|_| !allow_gap) {
        log::require_no_new_hole(&part.home, &part.envelopes).await?;
    }

    let remove_if_taken = |batch: &mut Batch, receipts: &[Receipt]| {
        if is_all_here && is_taken(receipts) {
            remove(batch, &[id]);
        }
    };
    let news = RefCell::new(news);
    let append_at = async |home: &Invocation, envelopes: &[Envelope]| {
        let appended = log::append(home, Sender::Operator, envelopes, &remove_if_taken).await;
        if matches!(appended, Err(StoreError::Stale)) {
            // Somebody else may have dealt with it.
            read(invocation, id).await?;
        }
        let written = appended?;
        news.borrow_mut().tally += written.tally;
        written.into_verdict()
    };
    let receipts = spanning::append(&parts, &append_at).await?;
    if !is_all_here {
        invocation.execute(sql!(rejects_delete, ids = to_json(&[id]))).await?;
    } else if !is_taken(&receipts) {
        let detail = "This event still sorts before one that its key has released. Lower the key's mark first.";
        return Err(Problem::new(Code::Stale, detail));
    }
    Ok(receipts)
}

fn is_taken(receipts: &[Receipt]) -> bool {
    receipts.iter().all(|receipt| receipt.status != Status::Stale)
}

/// Retries each reject as it stands, and leaves those that are refused again. Returns how many were
/// accepted, and whether another call would get further.
pub async fn retry_all(
    invocation: &Invocation,
    selection: &Selection,
    news: &mut News,
) -> Result<(usize, bool)> {
    let (selection, prefixes) = (&to_json(selection), &invocation.settings.streams.prefixes());
    let (mut count, mut after) = (0, 0);
    while !invocation.is_spent() {
        let step = retry_while_stale(async |_| {
            let (step, bytes) = (STEP, STEP_BYTES);
            let query = sql!(rejects_to_retry, selection, prefixes, after, step, bytes);
            retry_some(invocation, invocation.all(query).await?, news).await
        });
        let Some((accepted, last)) = step.await? else { return Ok((count, false)) };
        (count, after) = (count + accepted, last);
    }
    // The next call starts at the same rejects, so it gets further only if some have gone.
    Ok((count, count > 0))
}

/// Returns how many were accepted and the last id that was tried, or `None` if `page` is empty.
async fn retry_some(
    invocation: &Invocation,
    page: Vec<Kept>,
    news: &mut News,
) -> Result<Option<(usize, i64)>, StoreError> {
    let (mut requests, mut count, mut last) = (Vec::new(), 0, None);
    for kept in page {
        if count >= limits::BATCH_ENVELOPES {
            break;
        }
        last = Some(kept.id);
        if let Ok(envelopes) = kept.envelopes(invocation, None) {
            count += envelopes.len();
            requests.push((kept.id, envelopes));
        }
    }
    let envelopes = requests.iter().flat_map(|(_, envelopes)| envelopes);
    note_streams(invocation, envelopes.clone(), news);
    let homes = placement::homes_of(invocation, envelopes.map(|it| &it.conversation)).await;

    let (mut accepted, mut by_database) = (BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
    for (id, envelopes) in requests {
        for part in spanning::split_by(invocation, &homes, &envelopes).unwrap_or_default() {
            accepted.insert(id);
            by_database
                .entry(part.home.database)
                .or_default()
                .push((id, part.envelopes.into_owned()));
        }
    }
    let here = by_database.remove(&invocation.database).unwrap_or_default();
    for (home, requests) in by_database {
        let there = invocation.on(home);
        if let Err(error) = append_each(&there, &requests, &mut accepted, news, |_, _| ()).await {
            there.log_problem("consume_failed", &error.into());
            accepted.retain(|id| requests.iter().all(|(failed, _)| failed != id));
        }
    }
    append_each(invocation, &here, &mut accepted, news, remove).await?;
    Ok(last.map(|last| (accepted.len(), last)))
}

/// Takes each of `requests` that is refused out of `accepted`, and appends the others. `also` adds
/// to the transaction, and is given those that are still accepted.
async fn append_each(
    invocation: &Invocation,
    requests: &[(i64, Vec<Envelope>)],
    accepted: &mut BTreeSet<i64>,
    news: &mut News,
    also: impl Fn(&mut Batch, &[i64]),
) -> Result<(), StoreError> {
    let still_accepted = |verdicts: &[Verdict]| {
        let mut ids = accepted.clone();
        for ((id, _), verdict) in requests.iter().zip(verdicts) {
            if !verdict.as_ref().is_ok_and(|receipts| is_taken(receipts)) {
                ids.remove(id);
            }
        }
        ids
    };
    let also = |batch: &mut Batch, verdicts: &[Verdict]| {
        also(batch, &Vec::from_iter(still_accepted(verdicts)))
    };
    let envelopes: Vec<_> = requests.iter().map(|(_, envelopes)| &envelopes[..]).collect();
    let written =
        log::append_each(invocation, Sender::Operator, Apply::InTurns, &envelopes, &also).await?;
    *accepted = still_accepted(&written.verdicts);
    news.tally += written.tally;
    Ok(())
}

async fn read(invocation: &Invocation, id: i64) -> Result<Kept> {
    invocation.first(sql!(reject_read, id)).await?.ok_or_else(not_found)
}

fn remove(batch: &mut Batch, ids: &[i64]) {
    batch.add_for_each(ids, |ids| sql!(rejects_guard, ids));
    batch.add_for_each(ids, |ids| sql!(rejects_delete, ids));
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
        if let Some((conversation, key)) = self.taken() {
            let payload = RawValue::from_string(self.payload.clone()).unwrap_or_default();
            let body = Body::new("envelope", corrected.unwrap_or(&payload))?;
            let envelope = Envelope {
                conversation,
                content: Content::Unstamped(Unstamped::event(body, Some(key.into()))),
            };
            return Ok(vec![shapes::with_order(invocation, envelope, invocation.now())?]);
        }
        let (queue, is_rounded) =
            (self.queue.as_deref().unwrap_or(""), self.is_rounded && corrected.is_none());
        let readers = Reader::all_of(invocation, queue, self.stream.as_deref(), is_rounded);
        let read = readers.into_iter().map(|reader| self.read_by(reader, corrected));
        let envelopes = read.collect::<Result<Vec<_>>>()?.into_iter().flatten();
        envelopes
            .map(|envelope| shapes::with_order(invocation, envelope, invocation.now()))
            .collect()
    }

    /// Its conversation and its id, if it is an event that had been taken for one: see
    /// [`log::order::reject_source`].
    fn taken(&self) -> Option<(ConversationId, &str)> {
        let (_, key) = self.source.split_once('\n')?;
        let key = key.rsplit_once('@').map_or(key, |(key, _stream)| key);
        Some((self.conversation.clone()?, key))
    }

    fn has_payload(&self, json: &RawValue) -> bool {
        let own = serde_json::from_str(&self.payload).ok().and_then(|own| Body::new("", own).ok());
        own.zip(Body::new("", json).ok()).is_some_and(|(own, other)| own.equals(&other))
    }

    fn read_by(&self, reader: Reader, corrected: Option<&RawValue>) -> Result<Vec<Envelope>> {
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
            let source = waiting::message_id(&self.source);
            let id = if is_list { format!("{source}/{index}") } else { source.into() };
            // An operator may write an envelope of either form, even for a stream's own event.
            let as_written = || Envelope::parse(json, Source::Reject);
            // Sent unchanged, it is no correction, and must not be stamped for want of a seq.
            let is_same = |json: &&RawValue| self.has_payload(json);
            match (corrected.filter(|json| !is_same(json)), reader.stream) {
                (None, _) => reader.envelope(json, &id),
                (Some(_), None) => as_written(),
                _ => reader.envelope(json, &id).or_else(|problem| as_written().or(Err(problem))),
            }
            .map_err(|problem| problem.at_index(is_list.then_some(index)))
        };
        values.into_iter().enumerate().map(parse).collect()
    }
}
