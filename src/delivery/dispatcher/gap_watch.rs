//! What the dispatcher remembers of one stream's holes: its gap clock, and how its source has done.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::Stream;
use crate::gaps::clock::GapClock;
use crate::gaps::overdue::{ASKS_PER_STEP, OverdueHole};
use crate::model::ids::{ConversationId, Seq};
use crate::model::time::{Span, Time};

/// A deadline that is found later than this shows that inorder or D1 was away. An ordinary wake from
/// eviction is well within it.
pub const LATE: Span = Span::seconds(1);
/// The bounds of the time that a source has to answer.
pub const ASK_TIMEOUT: (Span, Span) = (Span(250), Span::seconds(10));
/// The bounds of the wait before a source that has failed is asked again.
const ASK_PAUSE: (Span, Span) = (Span(100), Span::seconds(5));

#[derive(Default)]
pub struct GapWatch {
    pub clock: GapClock,
    pub saved_clock: GapClock,
    pub has_recalled: bool,
    /// The places of the stream's own queues that this dispatcher has heard from.
    pub queues_heard: BTreeSet<usize>,
    /// The latest time until which the consumer has put messages off.
    pub put_off_until: Time,
    /// When holes were last dealt with. A deadline that passed before then was waiting its turn.
    pub looked_at: Time,
    /// The oldest holes wait for their source, so until then their deadline is no reason to look.
    pub rest_until: Time,
    /// For the next round, each with its first missing seq.
    pub to_flag: Vec<(ConversationId, Seq)>,
    pub is_flagging: bool,
    /// When the source last failed for each of the holes in hand, and for all that it was asked.
    pub failed_at: BTreeMap<ConversationId, Time>,
    pub all_failed_at: Option<Time>,
}

pub struct Asks {
    pub holes: Vec<OverdueHole>,
    pub answer_by: Time,
    /// When others are to be asked for, whose source failed a moment ago.
    pub later: Option<Time>,
}

impl GapWatch {
    pub fn note_absence(&mut self, stream: &Stream, now: Time) {
        self.clock.note_absence(now, &stream.gaps);
    }

    pub fn flagged(&mut self, now: Time) {
        if std::mem::take(&mut self.is_flagging) {
            self.looked_at = now;
        }
    }

    /// The clock, if D1 does not have it yet.
    pub fn unsaved_clock(&self) -> Option<&GapClock> {
        Some(&self.clock).filter(|clock| self.has_recalled && **clock != self.saved_clock)
    }

    pub fn saved(&mut self, clock: GapClock) {
        self.saved_clock = clock;
    }

    /// Keeps the holes whose deadline has passed, unless that is found so late that it means nothing.
    pub fn keep_overdue(&mut self, holes: &mut Vec<OverdueHole>, stream: &Stream, now: Time) {
        let due_since = |hole: &OverdueHole| {
            self.deadline(hole, stream)
                .max(hole.reached_at)
                .max(self.looked_at)
                .max(self.rest_until)
        };
        if holes.iter().any(|hole| now - due_since(hole) > LATE) {
            self.note_absence(stream, now);
        }
        holes.retain(|hole| self.deadline(hole, stream) <= now);
    }

    /// The reorder windows that opened by the time that this returns have ended. The oldest opened at `since`.
    pub fn windows_ended(&mut self, since: Time, stream: &Stream, now: Time) -> Time {
        if now - self.clock.deadline(since, &stream.gaps).0.max(self.looked_at) > LATE {
            self.note_absence(stream, now);
        }
        self.clock.overdue_if_seen_by(now, &stream.gaps)
    }

    pub fn deadline(&self, hole: &OverdueHole, stream: &Stream) -> Time {
        self.clock.deadline(hole.seen_at, &stream.gaps).0
    }

    /// Sorts holes into those to flag, those to ask for now, and those to ask for later.
    pub fn choose_asks(&mut self, holes: Vec<OverdueHole>, stream: &Stream, now: Time) -> Asks {
        let timeout = stream.gaps.timeout;
        let pause = (timeout / 4).clamp(ASK_PAUSE.0, ASK_PAUSE.1);
        let is_source_down =
            self.all_failed_at.is_some_and(|at| now - at <= Span(pause.0 + LATE.0));
        self.failed_at.retain(|id, _| holes.iter().any(|hole| hole.id == *id));
        let (mut asks, mut answer_by, mut later) =
            (Vec::new(), now + timeout.clamp(ASK_TIMEOUT.0, ASK_TIMEOUT.1), None::<Time>);
        for hole in holes {
            let (failed_at, last_chance) =
                (self.failed_at.get(&hole.id), self.deadline(&hole, stream) + timeout);
            let is_failing = is_source_down || failed_at.is_some();
            let ask_at = failed_at
                .copied()
                .max(self.all_failed_at.filter(|_| is_source_down))
                .map_or(now, |at| at + pause);
            // What lies below the first message under START_SEQ=lowest is not wanted back.
            if stream.gaps.source.is_none() || hole.seeks_start || is_failing && now >= last_chance
            {
                self.to_flag.push((hole.id, hole.seqs.from_seq));
            } else if ask_at > now {
                later = later.into_iter().chain([ask_at.min(last_chance)]).min();
            } else {
                if is_failing {
                    answer_by = answer_by.min(last_chance);
                }
                asks.push(hole);
            }
        }
        asks.sort_by_key(|hole| self.failed_at.get(&hole.id).copied());
        asks.truncate(ASKS_PER_STEP);
        Asks { holes: asks, answer_by, later }
    }
}
