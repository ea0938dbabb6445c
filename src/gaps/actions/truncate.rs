//! Undoing a wild seq.

use serde::Deserialize;

use crate::alerts;
use crate::invocation::Invocation;
use crate::model::{Code, ConversationId, News, Problem, Result, Seq, limits};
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
    above: i64,
}

/// What is to be taken out of a conversation.
#[derive(Clone, Copy)]
pub struct Truncation {
    pub after: Seq,
    /// How many messages the operator saw above it. If there are more, nothing is done.
    pub most: Option<i64>,
    /// Otherwise the messages are deleted.
    pub keeps_rejects: bool,
}

/// Where an erase should cut a conversation off, so that its cursor does not follow a wild seq past
/// the real messages that are still to come.
pub async fn below_wild_seqs(invocation: &Invocation, id: &ConversationId) -> Result<Option<Seq>> {
    Ok(invocation
        .first(sql!(wild_from, id, widest = limits::WIDEST_TAME_HOLE, most_wild = STEP))
        .await?)
}

/// Turns the waiting messages above `after` into rejects, and brings the head and the gaps down.
/// It works from the top, and each step leaves a sound conversation.
pub async fn truncate(
    invocation: &Invocation,
    id: &ConversationId,
    truncation: Truncation,
    news: &mut News,
) -> Result<()> {
    while !invocation.is_spent() {
        if retry_while_stale(async |_| step(invocation, id, truncation, news).await).await?? {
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
    Truncation { after, most, keeps_rejects }: Truncation,
    news: &mut News,
) -> Result<Result<bool>, StoreError> {
    let query = sql!(truncate_read, id, after, most, step = STEP, bytes = STEP_BYTES);
    let standing = invocation.first::<Standing>(query).await?;
    let standing = standing.ok_or_else(|| Problem::not_found("conversation"));
    let cut = match standing.and_then(|standing| standing.cut(after, most)) {
        Ok(Some(cut)) => cut,
        nothing => return Ok(nothing.map(|_| true)),
    };

    let (now, nonce, code) = (invocation.now(), invocation.nonce(), Code::SeqTooFar.name());
    let message = format!(
        "The conversation was truncated after seq {after}. Retry this message with the right \
         `seq`, or delete it."
    );
    let mut batch = Batch::default();
    batch.add(sql!(truncate_guard, id, cut, after, most));
    if keeps_rejects {
        batch.add(sql!(truncate_rejects, id, cut, nonce, code, message, now));
        alerts::rejects::raise(&mut batch, now);
    }
    batch.add(sql!(truncate_conversation, id, cut));
    batch.add(sql!(truncate_texts, id, cut));
    let rejected = batch.add(sql!(truncate_messages, id, cut));
    batch.add(sql!(truncate_old_evidence, id, cut));
    batch.add(sql!(truncate_new_evidence, id, now));
    batch.add(sql!(truncate_whole_gap, id));
    batch.add(sql!(truncate_part_of_gap, id));
    batch.add(sql!(truncate_summary, id));
    let count = invocation.run(batch).await?.all::<bool>(&rejected)?.len() as i64;
    news.tally.rejects += if keeps_rejects { count } else { 0 };
    Ok(Ok(cut == after))
}

impl Standing {
    /// Where this step cuts, or `None` if nothing is above `after`.
    fn cut(&self, after: Seq, most: Option<i64>) -> Result<Option<Seq>> {
        let Self { cursor, in_a_turn_through, above, .. } = *self;
        if most.is_some_and(|most| above > most || after < in_a_turn_through) {
            return Err(Problem::has_changed("Messages have come or been applied")
                .with_head(self.head, None));
        }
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
