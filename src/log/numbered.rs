//! The rules for a message that its sender has numbered: where its conversation starts, what is a
//! duplicate, what is late, and what is too far ahead.

use super::Sender;
use super::facts::Stamping;
use super::plan::{Identity, Ledger, NewMessage, Plan, Status};
use super::stops::Stop;
use crate::config::{OnKeyReuse, Role, StartSeq};
use crate::model::envelope::Stamped;
use crate::model::{Code, ConversationId, Problem, Result, Seq, limits};

impl<'a> Plan<'a> {
    pub(super) fn admit_numbered(
        &mut self,
        id: &'a ConversationId,
        ledger: &mut Ledger,
        message: &'a Stamped,
    ) -> Result<(Seq, Status)> {
        let Stamped { seq, ref body, start, parent_seq: parent } = *message;
        self.accept_foreign_seq(ledger, "seq", seq, start)?;
        if seq < ledger.state.start
            && let Some(status) = self.judge_before_start(ledger, message)?
        {
            return Ok((seq, status));
        }

        let identity = Identity::Seq(id, seq);
        if let Some((_, is_equal)) = self.compare(ledger, &identity, body) {
            if !is_equal {
                self.stop_for_conflict(ledger, seq);
            }
            return is_equal.then_some((seq, Status::Duplicate)).ok_or_else(|| {
                let detail = format!(
                    "Seq {seq} is already stored with another body, which stands. Give this \
                     message a seq of its own."
                );
                Problem::new(Code::SeqConflict, detail).on_field("seq")
            });
        }
        let state = &mut ledger.state;
        // Passed and absent: skipped in a gap, unless it has been erased or has expired.
        let is_late = seq <= state.cursor;
        let is_gone =
            is_late && (seq <= state.erased_through || !self.known.contains_key(&identity));
        // Once the real seqs come near an erased wild one, it is taken for real too.
        let is_erased_wild =
            seq - state.head > limits::WIDEST_TAME_HOLE && state.erased_wild.contains(&seq);
        if is_gone || is_erased_wild {
            ledger.unverified.get_or_insert(seq);
            return Ok((seq, Status::Duplicate));
        }

        state.head = state.head.max(seq);
        state.start_is_open = false;
        ledger.is_changed = true;
        self.add(NewMessage { id, seq, body, key: None, parent, is_late, is_stale: false });
        Ok((seq, if is_late { Status::Late } else { Status::Stored }))
    }

    /// `None` if the conversation now starts low enough to take the message.
    fn judge_before_start(
        &mut self,
        ledger: &mut Ledger,
        message: &Stamped,
    ) -> Result<Option<Status>> {
        let (state, seq) = (&mut ledger.state, message.seq);
        let (stream, start) = (self.settings.streams.of(&state.id), state.start);
        let counts_from_zero = stream.start_seq == StartSeq::Zero;
        let was_found = matches!(self.facts.starts.get(&state.id), Some(Ok(Some(_))));
        if stream.code.finds_start && (start > Seq(1) || counts_from_zero || was_found) {
            // The user's tables had it before inorder came.
            return Ok(Some(Status::Duplicate));
        }
        let remedy = match stream.shape.is_some() && start == Seq(1) {
            true if state.is_untouched => {
                (state.start, state.cursor, ledger.sets_start) = (seq, seq - 1, true);
                if !counts_from_zero {
                    self.stop(&state.id, Stop::Zero);
                }
                return Ok(None);
            }
            true => {
                self.stop(&state.id, Stop::LateZero);
                "If its sender counts from 0, set `startSeq: 0` on the stream."
            }
            false => "To start elsewhere, send `startSeq` on every envelope of a new conversation.",
        };
        let detail = format!("`seq` is {seq}, and this conversation starts at {start}. {remedy}");
        Err(Problem::new(Code::SeqBeforeStart, detail).on_field("seq"))
    }

    /// A caller who loses a race for the newest seq is told so, and has not started counting again.
    fn stop_for_conflict(&mut self, Ledger { state, .. }: &Ledger, seq: Seq) {
        let stream = self.settings.streams.of(&state.id);
        let is_unheard = self.sender == Sender::Queue;
        let may_have_restarted = is_unheard || stream.shape.is_some() && seq < state.head;
        if may_have_restarted && stream.on_key_reuse == OnKeyReuse::Conflict {
            self.stop(&state.id, Stop::Conflict);
        }
    }

    fn stop(&mut self, id: &ConversationId, stop: Stop) {
        if self.sender != Sender::Operator || stop == Stop::Zero {
            let known = self.stops.entry(id.clone()).or_insert(stop);
            *known = stop.max(*known);
        }
    }

    pub(super) fn raise_head(
        &self,
        ledger: &mut Ledger,
        seq: Seq,
        start: Option<Seq>,
    ) -> Result<(Seq, Status)> {
        let mut raised = ledger.clone();
        self.accept_foreign_seq(&mut raised, "headSeq", seq, start)?;
        if seq > raised.state.head {
            raised.state.head = seq;
            raised.is_changed = true;
            *ledger = raised;
        }
        Ok((seq, Status::Stored))
    }

    fn accept_foreign_seq(
        &self,
        ledger: &mut Ledger,
        field: &str,
        seq: Seq,
        start: Option<Seq>,
    ) -> Result<()> {
        if self.settings.role == Role::Producer {
            let detail = "This Worker is a producer, and stamps every message itself. Remove \
                          `seq`, or send the envelope to the queue.";
            return Err(Problem::new(Code::StampingMismatch, detail).on_field(field));
        }
        let stream = self.settings.streams.of(&ledger.state.id);
        if stream.ordering.is_by_value() {
            let detail = "This stream has `orderBy`, and numbers its events itself. Remove `seq`.";
            return Err(Problem::new(Code::StampingMismatch, detail).on_field(field));
        }
        let is_new = ledger.state.stamping.is_none();
        let found =
            self.facts.starts.get(&ledger.state.id).filter(|_| is_new).cloned().transpose()?;
        let start = start.or(found.flatten().map(|last| last + 1));
        ledger.require(Stamping::Producer)?;
        let state = &mut ledger.state;
        let unstated = stream.start_seq;
        state.seeks_start |= is_new && start.is_none() && unstated == StartSeq::Lowest;
        // It began to wait before its stream had `startSeq: 0`.
        let began_too_high = start.is_none()
            && stream.shape.is_some()
            && !stream.code.finds_start
            && state.is_untouched
            && state.start == Seq(1);
        let start = match start.filter(|_| state.start_is_open) {
            None if (is_new || began_too_high) && unstated == StartSeq::Zero => Some(Seq(0)),
            None if state.seeks_start && seq == Seq(0) => Some(seq),
            stated => stated,
        };
        if let Some(start) = start {
            state.seeks_start = false;
            state.start = start;
            state.cursor = start - 1;
            state.head = if is_new { state.cursor } else { state.head.max(state.cursor) };
            ledger.sets_start = true;
        }
        let (head, max) = (state.head, limits::SEQ_JUMP);
        let may_start_here = is_new && state.seeks_start && seq.0 < limits::IMPLAUSIBLE_SEQ;
        if seq - head > max && !may_start_here {
            let other_start =
                if stream.shape.is_some() { "use `startAfter`" } else { "send `startSeq`" };
            let detail = format!(
                "`{field}` is {seq}, more than {max} above this conversation's head of {head}. \
                 Number messages one by one, and {other_start} if they do not start at 1. For a \
                 timestamp, or a number that jumps, use `orderBy` in place of `seq`."
            );
            return Err(Problem::new(Code::SeqTooFar, detail).on_field(field));
        }
        Ok(())
    }
}
