//! Erasing a conversation.

use crate::invocation::Invocation;
use crate::model::ids::ConversationId;
use crate::model::problem::Result;
use crate::store::{Batch, sql};

/// Erases a conversation's bodies, replies, errors and rejects, and moves its cursor to the head.
pub async fn erase(invocation: &Invocation, id: &ConversationId) -> Result<()> {
    let mut batch = Batch::default();
    for query in [
        sql!(erase_current_turn, id, now = invocation.now()),
        sql!(erase_turns, id),
        sql!(erase_messages, id),
        sql!(erase_gaps, id),
        sql!(erase_evidence, id),
        sql!(erase_rejects, id),
        sql!(erase_conversation, id),
    ] {
        batch.add(query);
    }
    Ok(invocation.run(batch).await.map(drop)?)
}
