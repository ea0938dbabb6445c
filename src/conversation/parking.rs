//! Keeping the dispatcher away from a conversation for a while: because SQL refuses to write it and
//! the others must go on, or because an operator's action cannot get in between its turns.

use serde_json::json;

use crate::alerts::{AlertKind, NewAlert};
use crate::config::Level;
use crate::invocation::Invocation;
use crate::model::{ConversationId, Span, Time};
use crate::store::{Batch, StoreError, sql};

const SHORTEST: Span = Span::seconds(2);
const LONGEST: Span = Span::minutes(1);
/// With more than this, the fault is the database's, and rounds fail so that `/healthz` says so.
const MOST: usize = 100;

const TRIES_BEFORE_HOLDING: usize = 2;
const HOLD: Span = Span::seconds(2);

/// Returns when the conversation is tried again, or the refusal if it cannot be parked.
pub async fn park(
    invocation: &Invocation,
    id: &ConversationId,
    refusal: String,
) -> Result<Time, StoreError> {
    let news = "is parked, because the database refuses to write it. Other conversations go on, \
                and this one is tried again by itself. The Worker's log has the database's message.";
    let (text, now) = (NewAlert::about(id, AlertKind::Parked, news).text, invocation.now());
    let mut batch = Batch::default();
    batch.add(sql!(alert_parked, id, text, now, most = MOST));
    let until = batch.add(sql!(park, id, now, shortest = SHORTEST, longest = LONGEST, most = MOST));
    let until = invocation.run(batch).await?.first(&until)?;
    invocation.log(Level::Error, "parked", json!({ "conversationId": id, "cause": refusal }));
    until.ok_or(StoreError::Refused(refusal))
}

/// One that has not been parked again soon after its time was up has healed.
pub fn forget_healed(batch: &mut Batch, now: Time) {
    batch.add(sql!(unpark_healed, before = now - LONGEST));
}

/// A conversation that takes turns without rest changes faster than it can be read and written. So
/// an action that has lost `tries` races keeps new turns from starting.
pub async fn hold_still_if_losing(
    invocation: &Invocation,
    ids: impl IntoIterator<Item = &ConversationId>,
    tries: usize,
) -> Result<(), StoreError> {
    let (mut batch, now) = (Batch::default(), invocation.now());
    if tries >= TRIES_BEFORE_HOLDING {
        hold_still(&mut batch, ids, now);
    }
    invocation.run(batch).await.map(drop)
}

/// Ends that hold, in the action's own transaction.
pub fn let_go_if_held<'a>(
    batch: &mut Batch,
    ids: impl IntoIterator<Item = &'a ConversationId>,
    tries: usize,
) {
    if tries >= TRIES_BEFORE_HOLDING {
        let_go(batch, ids);
    }
}

/// Keeps new turns from starting for a moment.
pub fn hold_still<'a>(
    batch: &mut Batch,
    ids: impl IntoIterator<Item = &'a ConversationId>,
    now: Time,
) {
    batch.add_for_each(ids, |ids| sql!(hold_still, ids, now, until = now + HOLD));
}

pub fn let_go<'a>(batch: &mut Batch, ids: impl IntoIterator<Item = &'a ConversationId>) {
    batch.add_for_each(ids, |ids| sql!(let_go, ids));
}
