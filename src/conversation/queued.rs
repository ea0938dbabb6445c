//! Queued turns: those that a split or a replay makes ahead of time.

use std::collections::BTreeSet;

use super::Change;
use super::state::{Lease, Turn, TurnStatus};
use crate::invocation::Invocation;
use crate::model::{ConversationId, Result, Seq, SeqRange, Span, Time, TurnId, limits};
use crate::store::sql;

impl Change {
    /// Makes turns that wait for the conversation, and get it before any new one, lowest seq first.
    pub fn queue_turns(&mut self, runs: Vec<(SeqRange, i64)>, replay: bool, nonce: &str) {
        for (range, bytes) in runs {
            self.conversation.turns_made += 1;
            let turn = Turn {
                number: self.conversation.turns_made,
                status: TurnStatus::Retrying,
                from: range.from_seq,
                to: range.to_seq,
                bytes,
                replay,
                salt: TurnId::salt(nonce),
                attempt: 0,
                leases: Lease(0),
                holder: Lease(0),
                winner: None,
                worker: None,
                started_at: None,
                due_at: Time(0),
                lease: Span::ZERO,
                ceiling: Time(0),
                patient_until: None,
                is_dismissed: false,
            };
            self.record(&turn, None, None);
            self.others.push(turn);
        }
        self.yield_to_lower();
    }

    /// A turn that waits for its next attempt lets a queued turn of lower seqs go first.
    pub fn yield_to_lower(&mut self) {
        let can_wait = |turn: &Turn| turn.status == TurnStatus::Retrying && turn.winner.is_none();
        if let Some(holder) = self.conversation.turn.clone().filter(can_wait)
            && self.next_queued().is_some_and(|queued| queued.from < holder.from)
        {
            self.record(&holder, None, None);
            self.set_aside(holder);
        }
    }

    /// Replaces `turn` by one turn for each of its messages, whose sizes are given.
    pub fn split(&mut self, mut turn: Turn, sizes: &[(Seq, i64)], nonce: &str) {
        let is_passed = self.current(turn.number).is_none() && turn.status == TurnStatus::Failed;
        let replay = turn.replay || is_passed;
        self.undismiss(&mut turn);
        turn.status = TurnStatus::Void;
        self.record(&turn, None, None);
        self.set_aside(turn);
        self.queue_turns(runs(sizes, 1), replay, nonce);
    }
}

pub async fn sizes(
    invocation: &Invocation,
    id: &ConversationId,
    range: SeqRange,
) -> Result<Vec<(Seq, i64)>> {
    let query = sql!(sizes, id, from_seq = range.from_seq, to_seq = range.to_seq);
    let mut sizes = invocation.all::<Vec<(Seq, i64)>>(query).await?.concat();
    sizes.sort_unstable();
    Ok(sizes)
}

/// The turns that would deliver a range that the cursor has passed: those of the messages that have been
/// applied, and those of the others.
pub async fn passed_runs(
    invocation: &Invocation,
    change: &Change,
    range: SeqRange,
) -> Result<[Vec<(SeqRange, i64)>; 2]> {
    let id = &change.conversation.id;
    let query = sql!(unapplied_seqs, id, from_seq = range.from_seq, to_seq = range.to_seq);
    let unapplied: BTreeSet<Seq> = invocation.first(query).await?.unwrap_or_default();
    let (others, applied): (Vec<_>, Vec<_>) = sizes(invocation, id, range)
        .await?
        .into_iter()
        .partition(|(seq, _)| unapplied.contains(seq));
    Ok([applied, others].map(|sizes| runs(&sizes, change.stream.turns.max_messages)))
}

/// Cuts messages into runs of consecutive seqs that each fit a turn, with their sizes. The bounds are those
/// of the SQL part `fits_turn`, by which a claim forms a new turn, but for `TURN_WINDOW`.
pub fn runs(sizes: &[(Seq, i64)], max_messages: i64) -> Vec<(SeqRange, i64)> {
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
