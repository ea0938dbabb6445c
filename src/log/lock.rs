//! The lock policy: a lease on the right to append. It holds up appends, not turns.

use serde::{Deserialize, Serialize};

use super::facts::LiveLock;
use crate::invocation::Invocation;
use crate::model::{Code, ConversationId, Problem, Result, Rfc3339, Seq, Span, Time};
use crate::placement::{self, Record};
use crate::store::{Batch, StoreError, sql};

/// The sole right to append to a conversation.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Lock {
    /// Goes on each append as `lockToken`.
    token: String,
    expires_at: Rfc3339,
    /// The conversation's head; 0 for a new one.
    head_seq: Seq,
}

pub async fn take(invocation: &Invocation, id: &ConversationId, lease: Span) -> Result<Lock> {
    let invocation = &placement::home_of(invocation, id).await?;
    let (now, token, layout) =
        (invocation.now(), invocation.nonce(), invocation.settings.databases.len());
    let begin_permit = placement::begin_permit(id, invocation.database, layout);
    let mut batch = Batch::of(sql!(lock_guard, id, begin_permit));
    batch.add(sql!(
        lock_take,
        id,
        token = token.as_str(),
        lease,
        now,
        ceiling = now + invocation.settings.streams.of(id).turns.timeout
    ));
    let lock = batch.add(sql!(lock_read, id));
    let rows = invocation.run(batch).await;
    if let Err(StoreError::Stale) = rows {
        let record: Option<Record> = invocation.first(Record::query()).await?;
        record.iter().try_for_each(|record| record.admit(begin_permit, layout))?;
    }
    match rows?.first::<Lock>(&lock)? {
        Some(lock) if lock.token == token => Ok(lock),
        Some(other) => Err(locked(other.expires_at.0 - now)),
        None => Err(Problem::new(
            Code::StampingMismatch,
            "This conversation is numbered by its producer, so it cannot be locked here.",
        )),
    }
}

/// Without `lease`, renews for as long as the last time.
pub async fn renew(
    invocation: &Invocation,
    id: &ConversationId,
    token: &str,
    lease: Option<Span>,
) -> Result<Lock> {
    let invocation = placement::home_of(invocation, id).await?;
    let query = sql!(lock_renew, id, token, lease, now = invocation.now());
    invocation.first(query).await?.ok_or_else(lost)
}

pub async fn release(invocation: &Invocation, id: &ConversationId, token: &str) -> Result<()> {
    let invocation = placement::home_of(invocation, id).await?;
    let query = sql!(lock_release, id, token, now = invocation.now());
    invocation.first::<bool>(query).await?.map(drop).ok_or_else(lost)
}

/// Whether an append that carries `token` may pass `lock`.
pub(super) fn check(lock: Option<&LiveLock>, token: Option<&str>, now: Time) -> Result<()> {
    match (lock, token) {
        (None, None) => Ok(()),
        (Some(lock), Some(token)) if lock.token == token => Ok(()),
        (Some(lock), None) => Err(locked(lock.expires_at - now)),
        (_, Some(_)) => Err(lost()),
    }
}

fn locked(remaining: Span) -> Problem {
    let detail = "Another window is still replying in this conversation. Try again in a moment.";
    Problem::new(Code::ConversationLocked, detail).retry_after(remaining.max(Span(1)))
}

fn lost() -> Problem {
    let detail = "This window no longer holds the conversation, so nothing was saved. Catch up on \
                  any new messages and try again.";
    Problem::new(Code::LockLost, detail)
}
