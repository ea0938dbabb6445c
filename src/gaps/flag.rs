//! Flagging the missing seqs at the cursor as a gap, and skipping them.

use crate::alerts::{AlertKind, NewAlert};
use crate::config::Policy;
use crate::conversation::change::Change;
use crate::conversation::state::SkipReason;
use crate::model::{GapId, Seq, SeqRange, Time, limits};

impl Change {
    /// Flags the missing seqs after the cursor that have been known of since `seen_by` or earlier. Any
    /// that became known later keep their own deadline.
    pub fn flag_overdue_hole(&mut self, seen_by: Time) {
        let conversation = &self.conversation;
        let is_free = conversation.turn.is_none() && !conversation.paused && !self.is_changed();
        let is_new = conversation.cursor >= conversation.flagged_through;
        let Some(hole) = self.hole.as_ref().filter(|_| is_free && is_new) else { return };
        let overdue = hole.evidence.iter().take_while(|&&(_, seen_at)| seen_at <= seen_by);
        let Some(&(through, _)) = overdue.last() else { return };
        if conversation.seeks_start {
            return self.start_after(hole.through);
        }
        let gap = SeqRange::new(self.conversation.cursor + 1, through.min(hole.through));

        self.conversation.flagged_through = gap.to_seq;
        self.effects.flagged = Some(gap);
        self.effects.missing = Some(gap);
        self.effects.tally.gaps += 1;
        self.effects.is_changed = true;
        let sequel = match self.stream.gaps.on_gap {
            Policy::Block => "It is blocked until the gap is filled or skipped.",
            Policy::Skip if gap.count() > self.stream.gaps.skip_max => {
                "That is more than GAP_SKIP_MAX, so it is blocked until the gap is filled or skipped."
            }
            Policy::Skip => {
                self.give_up(gap.to_seq, gap.to_seq);
                "The gap was skipped, and it has gone on."
            }
        };
        let is_skipped = self.conversation.skip_through >= gap.to_seq;
        let advice = match gap.from_seq {
            Seq(limits::IMPLAUSIBLE_SEQ..) => {
                "If its seqs are timestamps or ids that jump, use `orderBy` in place of `seq`."
            }
            first if first == self.conversation.start => {
                "If its earlier events were applied before inorder read this queue, give the stream `startAfter`."
            }
            // At least the message that showed the hole waits above it.
            _ if !is_skipped && super::looks_wild(gap, self.conversation.start, 1) => {
                super::WILD_ADVICE
            }
            _ => "",
        };
        let alert = self.alert_at(
            gap.from_seq,
            AlertKind::Gap,
            format!("is missing {gap}. {sequel} {advice}").trim_end(),
        );
        let gap_id = Some(GapId::new(&self.conversation.id, gap.to_seq.0).to_string());
        self.effects.alerts.push(NewAlert { gap_id, ..alert });
        self.pass_given_up();
    }

    /// Under `START_SEQ=lowest`, what is missing below the first message came before the move to
    /// inorder, and is no gap.
    fn start_after(&mut self, seq: Seq) {
        self.effects.missing = Some(SeqRange::new(self.conversation.cursor + 1, seq));
        self.effects.start = Some(seq + 1);
        self.effects.is_changed = true;
        self.conversation.cursor = seq;
        self.hole = None;
    }

    /// Stops waiting for the seqs up to `through` of the gap that ends at `gap_end`. Those of them
    /// that have arrived are still delivered, each in its place.
    pub fn give_up(&mut self, gap_end: Seq, through: Seq) {
        if through > self.conversation.skip_through {
            self.conversation.skip_through = through;
            self.effects.gap_skip = Some((gap_end, through));
            self.effects.is_changed = true;
        }
    }

    pub fn pass_given_up(&mut self) {
        let Some(hole) = self.hole.take() else { return };
        let conversation = &mut self.conversation;
        let passed =
            SeqRange::new(conversation.cursor + 1, hole.through.min(conversation.skip_through));
        if passed.count() > 0 {
            conversation.cursor = passed.to_seq;
            self.effects.missing.get_or_insert(passed);
            self.effects.is_changed = true;
            self.note_skipped(passed, SkipReason::Gap);
        }
    }
}
