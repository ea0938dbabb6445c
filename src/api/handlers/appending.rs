//! The routes of producers: appends, locks, and answering for what was lost.

use std::rc::Rc;

use serde::Serialize;
use serde_json::value::RawValue;

use crate::api::input::{LeaseMs, input};
use crate::api::request::{Content, Request};
use crate::api::response::Stored;
use crate::config::Stream;
use crate::delivery::link;
use crate::log::lock::{self, Lock};
use crate::log::shapes;
use crate::log::{Receipt, Status, views as messages};
use crate::model::envelope::{self, Source};
use crate::model::{
    Code, ConversationId, Envelope, Problem, Result, Span, documents, limits, to_raw,
};
use crate::outbox::source;
use crate::placement;
use crate::store::page::Paging;

input! {
    /// How long to hold a lock.
    struct LockRequest {
        /// How long it lasts without a heartbeat. `TURN_TIMEOUT` is the ceiling.
        "leaseMs" lease: LeaseMs = LeaseMs(Span::seconds(15)),
    }

    /// Extends a lock.
    struct LockHeartbeatRequest {
        /// The lock's token.
        "token" token: String,
        /// The new lease, from now.
        "leaseMs" lease: Option<LeaseMs>,
    }

    /// Gives a lock up.
    struct LockReleaseRequest {
        /// The lock's token.
        "token" token: String,
    }
}

/// A batch, in any of its forms.
pub enum Envelopes {}

/// One or several events, in their sender's own shape.
pub enum Events {}

/// A consumer's signed request for missing messages.
pub enum MissingEvent {}

/// What became of a batch.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct BatchReceipt {
    /// One for each envelope, in the same order.
    results: Vec<Receipt>,
}

/// What became of one event, or of several.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(untagged)]
pub enum Receipts {
    One(Receipt),
    Several(BatchReceipt),
}

/// The missing messages that a source has found: all of them, or some.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SourceAnswer {
    /// Envelopes with their `seq`. For a stream that has `keyPath`, they may be events in its own shape.
    messages: Vec<Box<RawValue>>,
    /// Only a producer Worker says this. An erase then fails for as long as that Worker has the text.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, schemars(default))]
    producer: bool,
}

/// The lock is released.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
pub struct Released {}

pub async fn append(request: &Request<'_>, content: Content<Envelope>) -> Result<Stored<Receipt>> {
    let json = documents::at_most_one(&content.text)?
        .ok_or_else(|| documents::unreadable("The request is empty. Send an envelope as JSON."))?;
    store_one(request, Envelope::parse(json, Source::Http)?).await
}

pub async fn append_batch(
    request: &Request<'_>,
    content: Content<Envelopes>,
) -> Result<BatchReceipt> {
    let envelopes = envelope::parse_batch(&content.text)?;
    drop(content);
    Ok(BatchReceipt { results: store(request, envelopes).await? })
}

pub async fn append_events(
    request: &Request<'_>,
    id: Rc<Stream>,
    content: Content<Events>,
) -> Result<Stored<Receipts>> {
    let events = shapes::events(&id, &content.text)?;
    let read = |event| shapes::envelope(request.invocation(), &id, event);
    if let [event] = events[..]
        && !content.text.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']).starts_with('[')
    {
        let Stored { is_new, value } = store_one(request, read(event)?).await?;
        return Ok(Stored { is_new, value: Receipts::One(value) });
    }
    let read_at = |(index, event)| read(event).map_err(|it: Problem| it.at_index(Some(index)));
    let envelopes = events.into_iter().enumerate().map(read_at).collect::<Result<_>>()?;
    let results = store(request, envelopes).await?;
    Ok(Stored { is_new: false, value: Receipts::Several(BatchReceipt { results }) })
}

pub async fn find_missing(
    request: &Request<'_>,
    content: Content<MissingEvent>,
) -> Result<SourceAnswer> {
    let header = |name: &str| request.incoming.header(name);
    Ok(SourceAnswer {
        messages: source::answer(request.invocation(), &header, &content.text).await?,
        producer: true,
    })
}

async fn store_one(request: &Request<'_>, envelope: Envelope) -> Result<Stored<Receipt>> {
    let receipts =
        store(request, vec![envelope]).await.map_err(|problem| problem.at_index(None))?;
    let receipt = first_of(&receipts)?;
    Ok(Stored { is_new: receipt.status != Status::Duplicate, value: receipt })
}

pub(super) fn first_of(receipts: &[Receipt]) -> Result<Receipt> {
    receipts.first().cloned().ok_or_else(|| Problem::unavailable("an append gave no receipt"))
}

async fn store(request: &Request<'_>, mut envelopes: Vec<Envelope>) -> Result<Vec<Receipt>> {
    if let Some(key) = request.incoming.header("idempotency-key") {
        // The header's own specification puts the key in quotes.
        let unquoted = key.strip_prefix('"').and_then(|key| key.strip_suffix('"'));
        envelope::cover_with_key(&mut envelopes, unquoted.unwrap_or(&key))?;
    }
    match link::append(request.invocation(), &envelopes).await {
        Err(problem) if problem.code == Code::ConversationChanged => {
            Err(with_missed(request, &envelopes, problem).await)
        }
        result => result,
    }
}

/// Tells the loser of an optimistic append what it missed. If that cannot be read, the conflict
/// still stands.
async fn with_missed(request: &Request<'_>, envelopes: &[Envelope], problem: Problem) -> Problem {
    let Some(loser) = problem.index.and_then(|index| envelopes.get(index)) else { return problem };
    let expected = loser.unstamped().and_then(|message| message.expected_seq).unwrap_or_default();
    let count = if request.access.read { limits::MISSED_MESSAGES } else { 0 };
    let read = async {
        let home = placement::home_of(request.entry, &loser.conversation).await?;
        messages::after(&home, &loser.conversation, expected, &Paging::first(count)).await
    };
    let (head, missed) = match read.await {
        Ok((head, page)) => (head, page.items),
        Err(unknown) if unknown.code == Code::NotFound => Default::default(),
        Err(_) => return problem,
    };
    problem.with_head(head, request.access.read.then(|| to_raw(&missed)))
}

pub async fn lock(request: &Request<'_>, id: ConversationId, body: LockRequest) -> Result<Lock> {
    lock::take(request.invocation(), &id, body.lease.0).await
}

pub async fn heartbeat_lock(
    request: &Request<'_>,
    id: ConversationId,
    body: LockHeartbeatRequest,
) -> Result<Lock> {
    lock::renew(request.invocation(), &id, &body.token, body.lease.map(|it| it.0)).await
}

pub async fn release_lock(
    request: &Request<'_>,
    id: ConversationId,
    body: LockReleaseRequest,
) -> Result<Released> {
    lock::release(request.invocation(), &id, &body.token).await.map(|()| Released {})
}
