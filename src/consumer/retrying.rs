//! Retrying rejects.
//!
//! A reject is deleted in the transaction that appends it. If it turns out to be for a conversation
//! in another database, it is appended first and deleted after, in a form that is safe to repeat.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::decode::{Encoding, Reader};
use super::rejects::{Selection, not_found};
use super::write::note_streams;
use crate::invocation::Invocation;
use crate::log::{self, Appended, Facts, Plan};
use crate::model::envelope::{Envelope, Source, check_batch_length, cover_with_key};
use crate::model::news::News;
use crate::model::problem::{Problem, Result};
use crate::model::{documents, limits, to_json};
use crate::placement::{self, Homes};
use crate::store::{Batch, StoreError, bit, retry_while_stale, sql};

/// Rejects, and bytes of them, in one step of a bulk retry.
const STEP: usize = 1_000;
const STEP_BYTES: i64 = 500_000;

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

/// Those of a reject's envelopes that are for one database, and their places among all of them.
#[derive(Default)]
struct Share {
    envelopes: Vec<Envelope>,
    places: Vec<usize>,
}

/// Appends the reject's payload, or `corrected` in its place: one value, or an array that is taken
/// whole or not at all. The reject stays if this is refused too.
pub async fn resubmit(
    invocation: &Invocation,
    id: i64,
    corrected: Option<&RawValue>,
) -> Result<Appended> {
    let mut envelopes = read(invocation, id).await?.envelopes(invocation, corrected)?;
    let homes = placement::homes_of(invocation, envelopes.iter().map(|it| &it.conversation)).await;
    if !homes.values().all(|home| home.as_ref().is_ok_and(|&home| home == invocation.database)) {
        cover_with_key(&mut envelopes, &format!("reject {id}"))?;
        let appended = append_shares(invocation, share_out(envelopes, &homes)?).await?;
        invocation.execute(sql!(rejects_delete, ids = to_json(&[id]))).await?;
        return Ok(appended);
    }

    let appended = log::append(invocation, &envelopes, &|batch, _| remove(batch, &[id])).await;
    if matches!(appended, Err(StoreError::Stale)) {
        // Somebody else may have dealt with it.
        read(invocation, id).await?;
    }
    Ok(appended?)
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
        for (home, share) in share_out(envelopes, &homes).unwrap_or_default() {
            accepted.insert(id);
            by_database.entry(home).or_default().push((id, share.envelopes));
        }
    }
    let here = by_database.remove(&invocation.database).unwrap_or_default();
    for (home, requests) in by_database {
        let there = invocation.on(home);
        let append = async |_| append_each(&there, &requests, &mut accepted, news, |_, _| ()).await;
        if let Err(error) = retry_while_stale(append).await {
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
    let facts = Facts::read(invocation, requests.iter().flat_map(|(_, it)| it)).await?;
    let mut plan = Plan::new(&facts, &invocation.settings, invocation.now());
    for (id, envelopes) in requests {
        if plan.admit(envelopes).is_err() {
            accepted.remove(id);
        }
    }
    let mut batch = Batch::default();
    let pending = plan.write(&mut batch);
    also(&mut batch, &Vec::from_iter(accepted.iter().copied()));
    news.tally += pending.read(&invocation.run(batch).await?)?.tally;
    Ok(())
}

/// All are checked before any is written. It fails unless every one has been appended.
async fn append_shares(
    invocation: &Invocation,
    shares: BTreeMap<usize, Share>,
) -> Result<Appended> {
    for (&home, share) in &shares {
        let facts = Facts::read(&invocation.on(home), &share.envelopes).await?;
        let mut plan = Plan::new(&facts, &invocation.settings, invocation.now());
        plan.admit(&share.envelopes).map_err(|problem| share.blame(problem))?;
    }
    let (mut receipts, mut all) = (BTreeMap::new(), None::<log::Written>);
    for (&home, share) in &shares {
        let appended = log::append(&invocation.on(home), &share.envelopes, &|_, _| ()).await?;
        let own = appended.receipts.map_err(|problem| share.blame(problem))?;
        receipts.extend(share.places.iter().zip(own));
        match &mut all {
            Some(all) => all.tally += appended.written.tally,
            None => all = Some(appended.written),
        }
    }
    Ok(Appended {
        receipts: Ok(receipts.into_values().collect()),
        written: all.ok_or_else(not_found)?,
    })
}

fn share_out(envelopes: Vec<Envelope>, homes: &Homes) -> Result<BTreeMap<usize, Share>> {
    let mut shares = BTreeMap::<_, Share>::new();
    for (place, envelope) in envelopes.into_iter().enumerate() {
        let home = homes.get(&envelope.conversation).cloned().unwrap_or(Ok(0))?;
        let share = shares.entry(home).or_default();
        share.envelopes.push(envelope);
        share.places.push(place);
    }
    Ok(shares)
}

async fn read(invocation: &Invocation, id: i64) -> Result<Kept> {
    invocation.first(sql!(reject_read, id)).await?.ok_or_else(not_found)
}

fn remove(batch: &mut Batch, ids: &[i64]) {
    batch.add_for_each(ids, |ids| sql!(rejects_guard, ids));
    batch.add_for_each(ids, |ids| sql!(rejects_delete, ids));
}

impl Share {
    /// Gives `problem` the place that its envelope had among all of them.
    fn blame(&self, problem: Problem) -> Problem {
        let place = problem.index.and_then(|index| self.places.get(index)).copied();
        problem.at_index(place)
    }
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
