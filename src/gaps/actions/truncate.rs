//! Undoing a wild seq.

use serde::Deserialize;

use crate::alerts;
use crate::invocation::Invocation;
use crate::model::ids::{ConversationId, Seq};
use crate::model::news::News;
use crate::model::problem::{Code, Problem, Result};
use crate::store::{Batch, StoreError, bit, retry_while_stale, sql};

/// Messages, and bytes of them, that one transaction turns into rejects.
const STEP: i64 = 1_000;
const STEP_BYTES: i64 = 10_000_000;

#[derive(Deserialize)]
struct Standing {
    #[serde(deserialize_with = "bit")]
    is_numbered_by_producer: bool,
    head: Seq,
    cursor: Seq,
    in_a_turn_through: Seq,
    cut: Seq,
}

/// Turns the waiting messages above `after` into rejects, and brings the head and the gaps down.
/// It works from the top, and each step leaves a sound conversation.
pub async fn truncate(
    invocation: &Invocation,
    id: &ConversationId,
    after: Seq,
    news: &mut News,
) -> Result<()> {
    while !invocation.is_spent() {
        if retry_while_stale(async |_| step(invocation, id, after, news).await).await?? {
            return Ok(());
        }
    }
    let detail = "There are too many messages to truncate in one request. The highest have become \
                  rejects. Send it again for the rest.";
    Err(Problem::new(Code::Unavailable, detail))
}

/// Says whether it was the last.
async fn step(
    invocation: &Invocation,
    id: &ConversationId,
    after: Seq,
    news: &mut News,
) -> Result<Result<bool>, StoreError> {
    let query = sql!(truncate_read, id, after, step = STEP, bytes = STEP_BYTES);
    let standing = invocation.first::<Standing>(query).await?;
    let standing = standing.ok_or_else(|| Problem::not_found("conversation"));
    let cut = match standing.and_then(|standing| standing.cut(after)) {
        Ok(Some(cut)) => cut,
        nothing => return Ok(nothing.map(|_| true)),
    };

    let (now, nonce, code) = (invocation.now(), invocation.nonce(), Code::SeqTooFar.name());
    let message = format!(
        "The conversation was truncated after seq {after}. Retry this message with the right \
         `seq`, or delete it."
    );
    let mut batch = Batch::default();
    batch.add(sql!(truncate_guard, id, cut));
    batch.add(sql!(truncate_rejects, id, cut, nonce, code, message, now));
    batch.add(sql!(truncate_conversation, id, cut));
    batch.add(sql!(truncate_texts, id, cut));
    let rejected = batch.add(sql!(truncate_messages, id, cut));
    batch.add(sql!(truncate_old_evidence, id, cut));
    batch.add(sql!(truncate_new_evidence, id, now));
    batch.add(sql!(truncate_whole_gap, id));
    batch.add(sql!(truncate_part_of_gap, id));
    batch.add(sql!(truncate_summary, id));
    alerts::rejects::raise(&mut batch, now);
    news.tally.rejects += invocation.run(batch).await?.all::<bool>(&rejected)?.len() as i64;
    Ok(Ok(cut == after))
}

impl Standing {
    /// Where this step cuts, or `None` if nothing is above `after`.
    fn cut(&self, after: Seq) -> Result<Option<Seq>> {
        let Self { cursor, in_a_turn_through, .. } = *self;
        if !self.is_numbered_by_producer {
            return Err(Problem::wrong_state(
                "This conversation is stamped here, so it has no wild seq to undo.",
            ));
        }
        if after < cursor {
            let rule = format!(
                "must be at or above the cursor, which is {cursor}; to start the conversation \
                 again, delete it with `?forget=true`"
            );
            return Err(Problem::invalid("afterSeq", &rule));
        }
        if after < in_a_turn_through {
            return Err(Problem::wrong_state(format!(
                "A turn holds the messages through seq {in_a_turn_through}. Truncate after that."
            )));
        }
        Ok((after < self.head).then_some(self.cut))
    }
}
