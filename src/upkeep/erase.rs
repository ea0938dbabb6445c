//! Erasing a conversation, and forgetting it.
//!
//! One transaction makes everything unreadable. The rows are then deleted in steps, so that a long
//! conversation does not hold up the database. None of it needs room for a new row.

use futures_util::future::join_all;

use crate::invocation::Invocation;
use crate::model::ids::ConversationId;
use crate::model::problem::{Code, Problem, Result};
use crate::model::time::{Span, Time};
use crate::model::to_json;
use crate::store::{Batch, Query, Slot, StoreError, sql};

/// Rows of one table that a step deletes.
const STEP: i64 = 2_000;
/// Steps that an erase takes before it answers. Upkeep takes the rest.
const STEPS_AT_ONCE: usize = 20;
/// The latest turns, whose tokens are still told that they are settled, and for how long at least.
const TURNS_KEPT: i64 = 20;
const KEPT_FOR: Span = Span::minutes(60);

/// Erases a conversation's bodies, replies, errors and rejects, and moves its cursor to the head.
pub async fn erase(invocation: &Invocation, id: &ConversationId) -> Result<()> {
    begin(invocation, id, None).await?;
    let now = invocation.now();
    let first_step = async |has_room: bool| {
        let mut batch = Batch::default();
        batch.add(sql!(erase_recent_replies, id, count = TURNS_KEPT));
        batch.add(sql!(erase_recent_turns, id, now, count = TURNS_KEPT));
        if has_room {
            batch.add(sql!(erase_current_turn, id, now));
        }
        make_unreadable(&mut batch, &to_json(&[id]));
        clear(invocation, batch, id, now).await
    };
    let mut has_more = match first_step(true).await {
        Err(StoreError::Full) => first_step(false).await,
        result => result,
    }?;
    for _ in 1..STEPS_AT_ONCE {
        // It is erased, whatever becomes of these.
        has_more = has_more && clear(invocation, Batch::default(), id, now).await.unwrap_or(false);
    }
    Ok(())
}

/// Erases a conversation, and then all else that is known of it. Its next message starts a new one.
pub async fn forget(invocation: &Invocation, id: &ConversationId) -> Result<()> {
    begin(invocation, id, Some(sql!(forget_alerts, ids = to_json(&[id])))).await?;
    while !invocation.is_spent() {
        let mut batch = Batch::default();
        let left = forget_some(&mut batch, &to_json(&[id]));
        if invocation.run(batch).await?.first::<bool>(&left)?.is_none() {
            return Ok(());
        }
    }
    let detail = "This conversation is erased, and is too long to forget in one request. Send the \
                  request again.";
    Err(Problem::new(Code::Unavailable, detail))
}

/// Adds one step of forgetting `ids`. Those that it does not finish are left erased, and the slot
/// then has a row.
pub(super) fn forget_some(batch: &mut Batch, ids: &str) -> Slot {
    batch.add(sql!(forget_texts, ids, step = STEP));
    batch.add(sql!(forget_messages, ids, step = STEP));
    batch.add(sql!(forget_replies, ids, step = STEP));
    batch.add(sql!(forget_turns, ids, step = STEP));
    batch.add(sql!(forget_gaps, ids, step = STEP));
    batch.add(sql!(forget_alerts, ids));
    batch.add(sql!(forget_conversations, ids));
    make_unreadable(batch, ids);
    batch.add(sql!(forget_left, ids))
}

/// Takes one step of an erase that has rows left.
pub(super) async fn go_on(invocation: &Invocation, id: &ConversationId) -> Result<()> {
    Ok(clear(invocation, Batch::default(), id, invocation.now()).await.map(drop)?)
}

/// Fails if nothing is known of `id`. A reject is kept where its conversation would have begun, and
/// adding a database changes that. So this deletes those in the other databases, and runs `also` there.
async fn begin(invocation: &Invocation, id: &ConversationId, also: Option<Query>) -> Result<()> {
    let visit = async |there: Invocation| {
        let mut batch = Batch::default();
        let known = batch.add(sql!(is_known, id));
        if there.database != invocation.database {
            batch.add(sql!(erase_rejects, ids = to_json(&[id])));
            also.clone().map(|query| batch.add(query));
        }
        Ok(there.run(batch).await?.first::<bool>(&known)?.is_some())
    };
    let answers: Vec<Result<bool>> = join_all(invocation.databases().map(visit)).await;
    let failure = answers.iter().find_map(|answer| answer.as_ref().err());
    if !answers.iter().any(|answer| matches!(answer, Ok(true))) {
        return Err(failure.cloned().unwrap_or_else(|| Problem::not_found("conversation")));
    }
    // A database that is down holds up only its own conversations.
    failure.inspect(|problem| invocation.log_problem("erase_incomplete", problem));
    Ok(())
}

fn make_unreadable(batch: &mut Batch, ids: &str) {
    batch.add(sql!(erase_rejects, ids));
    batch.add(sql!(erase_unsettled_replies, ids));
    batch.add(sql!(erase_unsettled_turns, ids));
    batch.add(sql!(erase_endings, ids));
    batch.add(sql!(erase_parking, ids));
    batch.add(sql!(erase_evidence, ids));
    batch.add(sql!(erase_gaps, ids));
    batch.add(sql!(erase_conversations, ids));
}

/// Runs `batch` and one step of deleting, and says whether there is more to delete.
async fn clear(
    invocation: &Invocation,
    mut batch: Batch,
    id: &ConversationId,
    now: Time,
) -> Result<bool, StoreError> {
    let (recent, step) = (now - KEPT_FOR, STEP);
    batch.add(sql!(clear_texts, id, step));
    batch.add(sql!(clear_bodies, id, step));
    batch.add(sql!(clear_messages, id, step));
    batch.add(sql!(clear_replies, id, step, recent));
    batch.add(sql!(clear_turns, id, step, recent));
    let has_more = batch.add(sql!(clear_advance, id, recent));
    Ok(invocation.run(batch).await?.first(&has_more)?.unwrap_or(false))
}
