//! The statements that put numbered messages in the reorder buffer, and keep up what is known of its holes.

use std::collections::BTreeMap;

use serde::Serialize;

use super::facts::{ConversationFacts, Stamping};
use super::plan::{Ledger, Plan};
use super::write::{AppliedAtOnce, Position};
use crate::alerts::{self, AlertKind, NewAlert};
use crate::model::{ConversationId, Seq, Span};
use crate::store::{Batch, Slot, sql};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct BufferedConversation<'a> {
    #[serde(flatten)]
    applied: Option<AppliedAtOnce>,
    /// Where it was only guessed.
    #[serde(skip_serializing_if = "Option::is_none")]
    idle_at: Option<Seq>,
    /// Whether it has, or had, a hole. Without one, there is no evidence and no gap to keep up.
    #[serde(skip)]
    touches_a_hole: bool,
    #[serde(skip)]
    cursor: Seq,
    id: &'a ConversationId,
    start: Seq,
    sets_start: bool,
    seeks_start: bool,
    begin_permit: usize,
    head_as_read: Seq,
    head: Seq,
    /// The highest seq up to `head` that this write does not bring.
    hole_through: Seq,
    timely: Vec<Seq>,
    late: Vec<Seq>,
}

impl Plan<'_> {
    /// Returns where each stream's new phases are read, with its gap time-out.
    pub(super) fn write_buffered(&self, batch: &mut Batch) -> Vec<(Slot, Span)> {
        let mut by_id: BTreeMap<_, _> = self
            .changed(Stamping::Producer)
            .map(|ledger| (&ledger.state.id, BufferedConversation::new(self, ledger)))
            .collect();
        for message in &self.messages {
            if let Some(BufferedConversation { timely, late, .. }) = by_id.get_mut(message.id) {
                if message.is_late { late } else { timely }.push(message.seq);
            }
        }
        let conversations: Vec<_> = by_id.into_values().map(BufferedConversation::sorted).collect();

        let now = self.now;
        batch.add_for_each(&conversations, |conversations| sql!(buffer_guard, conversations));
        let (messages, text_count) = self.rows_of(batch, Stamping::Producer, |_, message| {
            Position::Buffered { seq: message.seq, late: message.is_late }
        });
        batch.add_for_each(messages, |messages| sql!(buffer_messages, now, messages, text_count));
        let with_holes = || conversations.iter().filter(|it| it.touches_a_hole);
        batch.add_for_each(with_holes(), |conversations| sql!(buffer_evidence, conversations, now));
        let is_lowered = |it: &&BufferedConversation| {
            it.sets_start && it.start == Seq(0) && it.head_as_read > Seq(0)
        };
        let lowered = || with_holes().filter(is_lowered).map(|it| it.id);
        let lacking_zero = || {
            let lacks_zero = |it: &&BufferedConversation| it.timely.first() != Some(&Seq(0));
            with_holes().filter(is_lowered).filter(lacks_zero).map(|it| it.id)
        };
        batch.add_for_each(lacking_zero(), |ids| sql!(buffer_drop_filled_gaps, ids));
        batch.add_for_each(lacking_zero(), |ids| sql!(buffer_unflag, ids));
        batch.add_for_each(lowered(), |ids| sql!(buffer_gaps_from_zero, ids));
        batch.add_for_each(lowered(), |ids| sql!(buffer_evidence_from_zero, ids, now));
        batch.add_for_each(with_holes(), |conversations| sql!(buffer_gaps, conversations));
        let passed = with_holes().filter(|it| it.applied.is_some()).map(|it| (it.id, it.cursor));
        batch.add_for_each(passed, |cursors| sql!(save_evidence, cursors));

        let mut phases = Vec::new();
        for (stream, conversations) in self.by_stream(&conversations, |it| it.id) {
            let slot = batch.add_for_each(conversations, |conversations| {
                sql!(
                    buffer_conversations,
                    conversations,
                    now,
                    stream = &stream.name,
                    quiet = stream.turns.if_quiet()
                )
            });
            phases.push((slot, stream.gaps.timeout));
        }
        let late: Vec<_> = conversations.iter().filter_map(BufferedConversation::alert).collect();
        alerts::raise(batch, &late, now);
        phases
    }
}

impl<'a> BufferedConversation<'a> {
    fn new(plan: &Plan, ledger: &'a Ledger) -> Self {
        let ConversationFacts { head, cursor, .. } = ledger.state;
        let is_known_whole =
            ledger.applied > 0 && ledger.head_as_read <= cursor && cursor + ledger.applied == head;
        Self {
            applied: plan.applied_at_once(ledger),
            idle_at: plan.facts.is_guess.then_some(cursor),
            touches_a_hole: !plan.facts.is_guess && !is_known_whole,
            cursor: cursor + ledger.applied,
            id: &ledger.state.id,
            start: ledger.state.start,
            sets_start: ledger.sets_start,
            seeks_start: ledger.state.seeks_start,
            begin_permit: ledger.begin_permit,
            head_as_read: ledger.head_as_read,
            head: ledger.state.head,
            hole_through: ledger.state.head,
            timely: Vec::new(),
            late: Vec::new(),
        }
    }

    fn sorted(mut self) -> Self {
        self.timely.sort_unstable();
        self.late.sort_unstable();
        let from_the_top = self.timely.iter().rev().zip(0..);
        let unbroken = from_the_top.take_while(|&(&seq, depth)| seq == self.head - depth).count();
        self.hole_through = self.head - unbroken as i64;
        self
    }

    fn alert(&self) -> Option<NewAlert> {
        let news = match self.late[..] {
            [] => return None,
            [seq] => {
                format!("received seq {seq} after it had been skipped. Replay it to deliver it.")
            }
            [first, .., last] => format!(
                "received {} messages between seqs {first} and {last} after they had been skipped. \
                 Replay them to deliver them.",
                self.late.len()
            ),
        };
        Some(NewAlert {
            seq: self.late.first().copied(),
            ..NewAlert::about(self.id, AlertKind::Late, &news)
        })
    }
}
