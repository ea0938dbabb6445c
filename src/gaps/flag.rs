//! Holes at the cursor: waiting, flagging and skipping.

use crate::alerts::AlertKind;
use crate::config::{Policy, Settings};
use crate::conversation::change::Change;
use crate::conversation::state::SkipReason;
use crate::model::ids::{Seq, SeqRange};
use crate::model::time::Time;

impl Change {
    pub fn tend_hole(&mut self, settings: &Settings, now: Time) {
        let conversation = &self.conversation;
        if conversation.cursor >= conversation.flagged_through {
            self.flag_if_overdue(settings, now);
        }
        self.pass_given_up();
    }

    /// Flags the missing seqs after the cursor whose deadline has passed. Any that became known
    /// later keep their own deadline.
    fn flag_if_overdue(&mut self, settings: &Settings, now: Time) {
        let Some(hole) = &self.hole else { return };
        let evidence = hole.evidence.iter();
        let overdue = evidence
            .take_while(|&&(_, seen_at)| seen_at + settings.streams.default.gaps.timeout <= now);
        let Some(&(through, _)) = overdue.last() else { return };
        let gap = SeqRange::new(self.conversation.cursor + 1, through.min(hole.through));

        self.conversation.flagged_through = gap.to_seq;
        self.effects.flagged = Some(gap);
        self.effects.missing = Some(gap);
        self.effects.tally.gaps += 1;
        self.effects.is_changed = true;
        let sequel = match settings.streams.default.gaps.on_gap {
            Policy::Block => "It is blocked until the gap is filled or skipped.",
            Policy::Skip if gap.count() > settings.streams.default.gaps.skip_max => {
                "That is more than GAP_SKIP_MAX, so it is blocked until the gap is filled or skipped."
            }
            Policy::Skip => {
                self.give_up(gap.to_seq, gap.to_seq);
                "The gap was skipped, and it has gone on."
            }
        };
        self.alert(AlertKind::Gap, &format!("is missing {gap}. {sequel}"));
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
