//! What operators do: retry, split, skip, replay and pause.

use crate::config::Role;
use crate::conversation::queued::{passed_runs, sizes};
use crate::conversation::state::{Ending, Turn, TurnStatus};
use crate::conversation::{Change, change, change_turn};
use crate::invocation::Invocation;
use crate::model::{ConversationId, Problem, Result, Seq, SeqRange, Time, TurnId, limits};
use crate::store::{Batch, sql};

/// Runs a retrying or failed turn now.
pub async fn retry(invocation: &Invocation, id: &TurnId) -> Result<()> {
    let rule = async |change: &mut Change| change.retry(id.number, invocation.now());
    change_turn(invocation, id, rule).await.map(drop)
}

/// Replaces a retrying or failed turn by one turn for each of its messages.
pub async fn split(invocation: &Invocation, id: &TurnId) -> Result<()> {
    let rule = async |change: &mut Change| {
        let turn = change.stalled(id.number)?;
        let sizes = sizes(invocation, &id.conversation, turn.range()).await?;
        change.split(turn, &sizes, &invocation.nonce());
        Ok(())
    };
    change_turn(invocation, id, rule).await.map(drop)
}

/// Gives a turn up and dismisses it, so that its conversation goes on.
pub async fn skip(invocation: &Invocation, id: &TurnId) -> Result<()> {
    change_turn(invocation, id, async |change: &mut Change| change.skip(id.number)).await.map(drop)
}

/// The turn that applied or gave up `seq`, once there is one.
pub async fn that_ended(
    invocation: &Invocation,
    id: &ConversationId,
    seq: Seq,
) -> Result<Option<TurnId>> {
    let found: Option<(i64, String)> = invocation.first(sql!(turn_that_ended, id, seq)).await?;
    Ok(found.map(|(number, salt)| TurnId::of(id, number, &salt)))
}

/// Delivers passed messages again. Returns how many turns that makes.
pub async fn replay(
    invocation: &Invocation,
    id: &ConversationId,
    range: SeqRange,
) -> Result<usize> {
    invocation.settings.streams.of(id).require_replays()?;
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
        let mut runs = passed_runs(invocation, change, range).await?.concat();
        runs.sort_unstable_by_key(|(range, _)| range.from_seq);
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
    let rule = async |change: &mut Change, batch: &mut Batch| {
        // If inorder had paused it, it is now the operator's decision.
        batch.add(sql!(stop_drop, id));
        change.effects.is_changed = change.conversation.paused != paused;
        change.conversation.paused = paused;
        Ok(())
    };
    change(invocation, id, None, rule).await.map(drop)
}

impl Change {
    pub(super) fn retry(&mut self, number: i64, now: Time) -> Result<()> {
        let mut turn = self.stalled(number)?;
        let is_current = self.current(number).is_some();
        if turn.status == TurnStatus::Failed {
            turn.status = TurnStatus::Retrying;
            turn.attempt = 0;
            turn.patient_until = None;
            self.undismiss(&mut turn);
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
        self.yield_to_lower();
        Ok(())
    }

    pub(super) fn skip(&mut self, number: i64) -> Result<()> {
        let turn = self.stalled(number)?;
        let is_queued = self.current(number).is_none() && turn.status == TurnStatus::Retrying;
        if turn.is_dismissed {
            return Err(Problem::wrong_state(
                "This turn has been given up already, and holds nothing up.",
            ));
        }
        if is_queued && !turn.replay {
            return Err(Problem::wrong_state(
                "This turn waits behind another. Skip it once it is reached.",
            ));
        }
        self.dismiss(turn, Ending::Skipped);
        Ok(())
    }

    /// Gives up a turn on purpose. Unless it is a replay or has been passed, it must be next in line.
    pub(super) fn dismiss(&mut self, mut turn: Turn, ending: Ending) {
        let is_passed = self.current(turn.number).is_none() && turn.status == TurnStatus::Failed;
        turn.status = TurnStatus::Failed;
        self.end_on_purpose(&mut turn, ending);
        self.record(&turn, None, None);
        match is_passed {
            true => self.set_aside(turn),
            false => self.release(turn),
        }
    }

    /// The turn, if it is retrying or has failed.
    fn stalled(&self, number: i64) -> Result<Turn> {
        let turn = self.turn(number)?;
        Err(Problem::wrong_state(match turn.status {
            TurnStatus::Retrying | TurnStatus::Failed => return Ok(turn.clone()),
            TurnStatus::Running => "This turn is running. Wait until the attempt ends.",
            TurnStatus::Done => "This turn is done. To deliver its messages again, replay them.",
            TurnStatus::Void => "This turn has been split, restarted or erased.",
        }))
    }
}
