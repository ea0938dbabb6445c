//! What operators do: retry, split, skip, replay, pause and erase.

use super::change::{Change, Unapplied};
use super::state::{Lease, Turn, TurnStatus};
use super::storage::{Wanted, change, load, save};
use crate::host::App;
use crate::model::ids::{ConversationId, GapId, Seq, SeqRange, TurnId};
use crate::model::limits;
use crate::model::problem::{Code, Problem, Result};
use crate::model::settings::Delivery;
use crate::model::time::{Span, Time};
use crate::store::{Batch, GUARDED_TRIES, StoreError, sql};

/// Five statements a step, so that one call reaches some 80,000 turns.
const RETRY_STEP: i64 = 1_000;

/// Runs a retrying or failed turn now.
pub async fn retry(app: &App, id: &TurnId) -> Result<()> {
    let rule = async |change: &mut Change, _: &mut Batch| change.retry(id.number, app.now());
    change(app, &id.conversation, Some(id.number), rule).await.map(drop)
}

/// Retries every turn with `status`. Returns how many, and whether it had to stop before the end.
pub async fn retry_all(app: &App, status: TurnStatus) -> Result<(usize, bool)> {
    let (mut count, mut after) = (0, None::<(ConversationId, Seq, i64)>);
    while !app.is_spent() {
        let (conversation, from_seq, number) = match &after {
            Some((id, from_seq, number)) => (id.as_str(), *from_seq, *number),
            None => ("", Seq(0), 0),
        };
        let query = sql!("unsettled")
            .bind("status", status.name())
            .bind("conversation", conversation)
            .bind("from_seq", from_seq)
            .bind("number", number)
            .bind("limit", RETRY_STEP);
        let mut turns: Vec<(ConversationId, Seq, i64)> = app.all(query).await?;
        let mut wanted = Wanted::new();
        for (id, _, number) in &turns {
            wanted.entry(id.clone()).or_default().push(*number);
        }
        count += retry_each(app, &wanted, status).await?;
        if (turns.len() as i64) < RETRY_STEP {
            return Ok((count, false));
        }
        after = turns.pop();
    }
    Ok((count, true))
}

/// Turns that are due already are not written, so claims seldom spoil the batch.
async fn retry_each(app: &App, wanted: &Wanted, status: TurnStatus) -> Result<usize, StoreError> {
    for _ in 0..GUARDED_TRIES {
        let mut changes = load(app, wanted).await?;
        let (now, mut count) = (app.now(), 0);
        for change in &mut changes {
            for &number in wanted.get(&change.conversation.id).into_iter().flatten() {
                let has_status = change.turn(number).is_ok_and(|turn| turn.status == status);
                count += usize::from(has_status && change.retry(number, now).is_ok());
            }
        }
        let mut batch = Batch::default();
        save(&mut batch, &changes, now);
        match app.run(batch).await {
            Err(StoreError::Stale) => {}
            result => return result.map(|_| count),
        }
    }
    Err(StoreError::Stale)
}

/// Replaces a retrying or failed turn by one turn for each of its messages.
pub async fn split(app: &App, id: &TurnId) -> Result<()> {
    let rule = async |change: &mut Change, _: &mut Batch| {
        let mut turn = change.stalled(id.number)?;
        let replay =
            turn.replay || change.current(id.number).is_none() && turn.status == TurnStatus::Failed;
        let sizes = sizes(app, &id.conversation, turn.range()).await?;
        turn.status = TurnStatus::Void;
        change.record(&turn, None, None);
        change.set_aside(turn);
        change.queue_turns(runs(&sizes, 1), replay, &app.nonce());
        Ok(())
    };
    change(app, &id.conversation, Some(id.number), rule).await.map(drop)
}

/// Gives a turn up, so that its conversation goes on.
pub async fn skip(app: &App, id: &TurnId) -> Result<()> {
    let rule = async |change: &mut Change, _: &mut Batch| change.skip(id.number);
    change(app, &id.conversation, Some(id.number), rule).await.map(drop)
}

/// Delivers passed messages again. Returns how many turns that makes.
pub async fn replay(app: &App, id: &ConversationId, range: SeqRange) -> Result<usize> {
    if range.count() < 1 {
        return Err(Problem::invalid("toSeq", "must not be below `fromSeq`"));
    }
    let rule = async |change: &mut Change, _: &mut Batch| {
        let cursor = change.conversation.cursor;
        if change.conversation.is_log || app.settings.delivery == Delivery::Queue {
            return Err(wrong_state(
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
        let runs = runs(&sizes(app, id, range).await?, app.settings.turn_max_messages);
        let count = runs.len();
        if count > turns {
            return Err(too_much());
        }
        change.queue_turns(runs, true, &app.nonce());
        Ok(count)
    };
    Ok(change(app, id, None, rule).await?.0)
}

pub async fn set_paused(app: &App, id: &ConversationId, paused: bool) -> Result<()> {
    let rule = async |change: &mut Change, _: &mut Batch| {
        change.effects.is_changed = change.conversation.paused != paused;
        change.conversation.paused = paused;
        Ok(())
    };
    change(app, id, None, rule).await.map(drop)
}

/// Stops waiting for what an open gap still misses, up to `through` or to its end.
pub async fn skip_gap(app: &App, id: &GapId, through: Option<Seq>) -> Result<()> {
    let gap_end = Seq(id.number);
    let query = sql!("gap_to_skip").bind("id", &id.conversation).bind("to_seq", gap_end);
    let (gap_start, status): (Seq, String) =
        app.first(query).await?.ok_or_else(|| Problem::not_found("gap"))?;
    let through = through.unwrap_or(gap_end);
    if !(gap_start..=gap_end).contains(&through) {
        let rule = format!("must lie in the gap, from {gap_start} to {gap_end}");
        return Err(Problem::invalid("throughSeq", &rule));
    }
    if status != "open" {
        return Err(wrong_state(format!("This gap is already {status}, and holds nothing up.")));
    }
    let rule = async |change: &mut Change, _: &mut Batch| {
        change.give_up(gap_end, through);
        change.pass_given_up();
        Ok(())
    };
    change(app, &id.conversation, None, rule).await.map(drop)
}

/// Erases a conversation's bodies, replies, errors and rejects, and moves its cursor to the head.
pub async fn erase(app: &App, id: &ConversationId) -> Result<()> {
    let mut batch = Batch::default();
    for query in [
        sql!("erase_current_turn").bind("now", app.now()),
        sql!("erase_turns"),
        sql!("erase_messages"),
        sql!("erase_gaps"),
        sql!("erase_evidence"),
        sql!("erase_rejects"),
        sql!("erase_conversation"),
    ] {
        batch.add(query.bind("id", id));
    }
    Ok(app.run(batch).await.map(drop)?)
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
            return Err(wrong_state("This turn has been given up already, and holds nothing up."));
        } else if turn.replay {
            self.record(&turn, None, None);
            self.effects.marks.push((turn.range(), Some(Unapplied::Failed)));
            self.set_aside(turn);
        } else {
            return Err(wrong_state("This turn waits behind another. Skip it once it is reached."));
        }
        Ok(())
    }

    /// The turn, if it is retrying or has failed.
    fn stalled(&self, number: i64) -> Result<Turn> {
        let turn = self.turn(number)?;
        Err(wrong_state(match turn.status {
            TurnStatus::Retrying | TurnStatus::Failed => return Ok(turn.clone()),
            TurnStatus::Running => "This turn is running. Wait until the attempt ends.",
            TurnStatus::Done => "This turn is done. To deliver its messages again, replay them.",
            TurnStatus::Void => "This turn has been split or erased.",
        }))
    }

    /// Makes turns that wait for the conversation, and get it before any new one, lowest seq first.
    fn queue_turns(&mut self, runs: Vec<(SeqRange, i64)>, replay: bool, salt: &str) {
        for (range, bytes) in runs {
            self.conversation.turns_made += 1;
            let turn = Turn {
                number: self.conversation.turns_made,
                status: TurnStatus::Retrying,
                from: range.from_seq,
                to: range.to_seq,
                bytes,
                replay,
                salt: salt.into(),
                attempt: 0,
                leases: Lease(0),
                holder: Lease(0),
                winner: None,
                worker: None,
                started_at: None,
                due_at: Time(0),
                lease: Span::ZERO,
                ceiling: Time(0),
            };
            self.record(&turn, None, None);
        }
    }
}

async fn sizes(app: &App, id: &ConversationId, range: SeqRange) -> Result<Vec<(Seq, i64)>> {
    let query = sql!("sizes").bind("id", id).bind("from_seq", range.from_seq);
    let mut sizes = app.all::<Vec<(Seq, i64)>>(query.bind("to_seq", range.to_seq)).await?.concat();
    sizes.sort_unstable();
    Ok(sizes)
}

/// Cuts messages into runs of consecutive seqs that each fit a turn, with their sizes.
fn runs(sizes: &[(Seq, i64)], max_messages: i64) -> Vec<(SeqRange, i64)> {
    let mut runs: Vec<(SeqRange, i64)> = Vec::new();
    for &(seq, body_bytes) in sizes {
        let size = body_bytes + limits::MESSAGE_OVERHEAD;
        match runs.last_mut() {
            Some((run, bytes))
                if run.to_seq + 1 == seq
                    && run.count() < max_messages
                    && *bytes + size <= limits::TURN_BYTES =>
            {
                run.to_seq = seq;
                *bytes += size;
            }
            _ => runs.push((SeqRange::new(seq, seq), size)),
        }
    }
    runs
}

fn wrong_state(detail: impl Into<String>) -> Problem {
    Problem::new(Code::WrongState, detail)
}
