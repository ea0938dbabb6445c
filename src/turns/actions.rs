//! What operators do: retry, split, skip, replay and pause.

use crate::config::Role;
use crate::conversation::change::{Change, Unapplied};
use crate::conversation::queued::{runs, sizes};
use crate::conversation::state::{Turn, TurnStatus};
use crate::conversation::{Wanted, change, load, save};
use crate::invocation::Invocation;
use crate::model::ids::{ConversationId, Seq, SeqRange, TurnId};
use crate::model::limits;
use crate::model::problem::{Problem, Result};
use crate::model::time::Time;
use crate::store::{Batch, StoreError, retry_while_stale, sql};

/// Five statements a step, so that one call reaches some 80,000 turns.
const RETRY_STEP: i64 = 1_000;

/// Runs a retrying or failed turn now.
pub async fn retry(invocation: &Invocation, id: &TurnId) -> Result<()> {
    let rule = async |change: &mut Change, _: &mut Batch| change.retry(id.number, invocation.now());
    change(invocation, &id.conversation, Some(id.number), rule).await.map(drop)
}

/// Retries every turn with `status`. Returns how many, and whether it had to stop before the end.
pub async fn retry_all(invocation: &Invocation, status: TurnStatus) -> Result<(usize, bool)> {
    let (mut count, mut after) = (0, None::<(ConversationId, Seq, i64)>);
    while !invocation.is_spent() {
        let (conversation, from_seq, number) = match &after {
            Some((id, from_seq, number)) => (id.as_str(), *from_seq, *number),
            None => ("", Seq(0), 0),
        };
        let query = sql!(
            unsettled,
            status = status.name(),
            conversation,
            from_seq,
            number,
            limit = RETRY_STEP
        );
        let mut turns: Vec<(ConversationId, Seq, i64)> = invocation.all(query).await?;
        let mut wanted = Wanted::new();
        for (id, _, number) in &turns {
            wanted.entry(id.clone()).or_default().push(*number);
        }
        count += retry_each(invocation, &wanted, status).await?;
        if (turns.len() as i64) < RETRY_STEP {
            return Ok((count, false));
        }
        after = turns.pop();
    }
    Ok((count, true))
}

/// Turns that are due already are not written, so claims seldom spoil the batch.
async fn retry_each(
    invocation: &Invocation,
    wanted: &Wanted,
    status: TurnStatus,
) -> Result<usize, StoreError> {
    retry_while_stale(async |_| {
        let mut changes = load(invocation, wanted).await?;
        let (now, mut count) = (invocation.now(), 0);
        for change in &mut changes {
            for &number in wanted.get(&change.conversation.id).into_iter().flatten() {
                let has_status = change.turn(number).is_ok_and(|turn| turn.status == status);
                count += usize::from(has_status && change.retry(number, now).is_ok());
            }
        }
        let mut batch = Batch::default();
        save(&mut batch, &changes, now);
        invocation.run(batch).await.map(|_| count)
    })
    .await
}

/// Replaces a retrying or failed turn by one turn for each of its messages.
pub async fn split(invocation: &Invocation, id: &TurnId) -> Result<()> {
    let rule = async |change: &mut Change, _: &mut Batch| {
        let mut turn = change.stalled(id.number)?;
        let replay =
            turn.replay || change.current(id.number).is_none() && turn.status == TurnStatus::Failed;
        let sizes = sizes(invocation, &id.conversation, turn.range()).await?;
        turn.status = TurnStatus::Void;
        change.record(&turn, None, None);
        change.set_aside(turn);
        change.queue_turns(runs(&sizes, 1), replay, &invocation.nonce());
        Ok(())
    };
    change(invocation, &id.conversation, Some(id.number), rule).await.map(drop)
}

/// Gives a turn up, so that its conversation goes on.
pub async fn skip(invocation: &Invocation, id: &TurnId) -> Result<()> {
    let rule = async |change: &mut Change, _: &mut Batch| change.skip(id.number);
    change(invocation, &id.conversation, Some(id.number), rule).await.map(drop)
}

/// Delivers passed messages again. Returns how many turns that makes.
pub async fn replay(
    invocation: &Invocation,
    id: &ConversationId,
    range: SeqRange,
) -> Result<usize> {
    if range.count() < 1 {
        return Err(Problem::invalid("toSeq", "must not be below `fromSeq`"));
    }
    let rule = async |change: &mut Change, _: &mut Batch| {
        let cursor = change.conversation.cursor;
        if change.conversation.is_log || invocation.settings.role == Role::Producer {
            return Err(Problem::wrong_state(
                "This conversation has no turns here, so none can be replayed.",
            ));
        }
        if range.to_seq > cursor {
            let rule = format!("must be at or below the cursor, which is {cursor}");
            return Err(Problem::invalid("toSeq", &rule));
        }
        let (seqs, turns) = (limits::REPLAY_SEQS, limits::REPLAY_TURNS);
        let too_much = || {
            let rule = format!("is too far: a replay takes {seqs} seqs and {turns} turns at most");
            Problem::invalid("toSeq", &rule)
        };
        if range.count() > seqs {
            return Err(too_much());
        }
        let runs = runs(
            &sizes(invocation, id, range).await?,
            invocation.settings.streams.default.turns.max_messages,
        );
        let count = runs.len();
        if count > turns {
            return Err(too_much());
        }
        change.queue_turns(runs, true, &invocation.nonce());
        Ok(count)
    };
    Ok(change(invocation, id, None, rule).await?.0)
}

pub async fn set_paused(invocation: &Invocation, id: &ConversationId, paused: bool) -> Result<()> {
    let rule = async |change: &mut Change, _: &mut Batch| {
        change.effects.is_changed = change.conversation.paused != paused;
        change.conversation.paused = paused;
        Ok(())
    };
    change(invocation, id, None, rule).await.map(drop)
}

impl Change {
    fn retry(&mut self, number: i64, now: Time) -> Result<()> {
        let mut turn = self.stalled(number)?;
        let is_current = self.current(number).is_some();
        if turn.status == TurnStatus::Failed {
            turn.status = TurnStatus::Retrying;
            turn.attempt = 0;
            turn.replay |= !is_current;
            self.record(&turn, None, None);
        } else if !is_current || turn.due_at <= now {
            // It is in line already, and keeps its place.
            return Ok(());
        }
        turn.due_at = now;
        match is_current {
            true => self.hold(turn),
            false => self.set_aside(turn),
        }
        Ok(())
    }

    fn skip(&mut self, number: i64) -> Result<()> {
        let mut turn = self.stalled(number)?;
        let was = std::mem::replace(&mut turn.status, TurnStatus::Failed);
        if self.current(number).is_some() {
            self.record(&turn, None, None);
            self.release(turn);
        } else if was == TurnStatus::Failed {
            return Err(Problem::wrong_state(
                "This turn has been given up already, and holds nothing up.",
            ));
        } else if turn.replay {
            self.record(&turn, None, None);
            self.effects.marks.push((turn.range(), Some(Unapplied::Failed)));
            self.set_aside(turn);
        } else {
            return Err(Problem::wrong_state(
                "This turn waits behind another. Skip it once it is reached.",
            ));
        }
        Ok(())
    }

    /// The turn, if it is retrying or has failed.
    fn stalled(&self, number: i64) -> Result<Turn> {
        let turn = self.turn(number)?;
        Err(Problem::wrong_state(match turn.status {
            TurnStatus::Retrying | TurnStatus::Failed => return Ok(turn.clone()),
            TurnStatus::Running => "This turn is running. Wait until the attempt ends.",
            TurnStatus::Done => "This turn is done. To deliver its messages again, replay them.",
            TurnStatus::Void => "This turn has been split or erased.",
        }))
    }
}
