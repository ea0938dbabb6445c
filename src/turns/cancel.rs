//! Cancelling: giving up what a conversation is doing, as when its user says "stop".

use crate::conversation::queued::{runs, sizes};
use crate::conversation::state::{Ending, TurnStatus};
use crate::conversation::{Change, TurnsToLoad, change, load};
use crate::invocation::Invocation;
use crate::model::{ConversationId, Problem, Result, SeqRange, TurnId, limits};
use crate::store::{Batch, sql};

/// Turns, and messages without a turn, that one call drops at most.
const MOST_DROPPED: i64 = limits::REPLAY_TURNS as i64;

pub struct Cancelled {
    /// The turn that held the conversation, unless there was none or it had committed.
    pub turn_id: Option<TurnId>,
    /// How many waiting messages were given up behind it.
    pub dropped: i64,
}

/// What the caller saw. If it no longer holds, nothing is done.
#[derive(Default)]
pub struct Seen {
    pub turn_id: Option<String>,
    /// The most messages that may be dropped.
    pub most_dropped: Option<i64>,
}

/// The messages stay in the log, and their turns can still be retried by id.
pub async fn cancel(
    invocation: &Invocation,
    id: &ConversationId,
    drop_backlog: bool,
    seen: &Seen,
) -> Result<Cancelled> {
    let rule = async |change: &mut Change, _: &mut Batch| {
        let current = change.conversation.turn.clone();
        // A failed turn sends nothing more, whether or not it had committed.
        let is_sending = current
            .as_ref()
            .is_some_and(|it| it.winner.is_some() && it.status != TurnStatus::Failed);
        if is_sending && drop_backlog {
            return Err(Problem::wrong_state(
                "The current turn has committed, so nothing behind it can be dropped yet. Cancel \
                 again once it has ended.",
            ));
        }
        let current = current.filter(|_| !is_sending);
        let turn_id = current.as_ref().map(|turn| turn.id(id));
        if seen.turn_id.is_some() && seen.turn_id != turn_id.as_ref().map(TurnId::to_string) {
            return Err(Problem::has_changed("That turn has ended"));
        }
        if let Some(turn) = current {
            change.dismiss(turn, Ending::Cancelled);
        }
        let dropped = if drop_backlog { drop_waiting(invocation, change).await? } else { 0 };
        if seen.most_dropped.is_some_and(|most| dropped > most) {
            return Err(Problem::has_changed("More messages have come"));
        }
        Ok(Cancelled { turn_id, dropped })
    };
    Ok(change(invocation, id, None, rule).await?.0)
}

/// Gives up the queued turns, and then the messages up to the first hole. A hole is never passed
/// without a gap.
async fn drop_waiting(invocation: &Invocation, change: &mut Change) -> Result<i64> {
    let id = &change.conversation.id.clone();
    let numbers = invocation.all(sql!(queued_turns, id, limit = MOST_DROPPED)).await?;
    for loaded in load(invocation, &TurnsToLoad::from([(id.clone(), numbers)])).await? {
        let unknown = loaded.others.into_iter().filter(|turn| change.turn(turn.number).is_err());
        change.others.append(&mut unknown.collect());
    }
    let mut dropped = drop_queued(change);

    let cursor = change.conversation.cursor;
    let mut waiting =
        sizes(invocation, id, SeqRange::new(cursor + 1, cursor + MOST_DROPPED)).await?;
    let unbroken = waiting.iter().zip(1..).take_while(|&(&(seq, _), place)| seq == cursor + place);
    waiting.truncate(unbroken.count());
    change.queue_turns(
        runs(&waiting, change.stream.turns.max_messages),
        false,
        &invocation.nonce(),
    );
    dropped += drop_queued(change);
    Ok(dropped)
}

fn drop_queued(change: &mut Change) -> i64 {
    let mut queued: Vec<_> =
        change.others.extract_if(.., |turn| turn.status == TurnStatus::Retrying).collect();
    queued.sort_by_key(|turn| (turn.from, turn.number));
    let dropped = queued.iter().map(|turn| turn.range().count()).sum();
    queued.into_iter().for_each(|turn| change.dismiss(turn, Ending::Cancelled));
    dropped
}
