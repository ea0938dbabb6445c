//! What the scheduler remembers of one stream's holes: its gap clock, and how its source has done.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::Stream;
use crate::gaps::clock::GapClock;
use crate::gaps::overdue::{ASKS_PER_STEP, OverdueHole};
use crate::gaps::repair::MissingSeqs;
use crate::model::{ConversationId, News, Seq, Span, Tally, Time};

/// A deadline that is found later than this shows that inorder or D1 was away. An ordinary wake from
/// eviction is well within it.
pub const LATE: Span = Span::seconds(1);
/// The bounds of the time that a source has to answer.
const ASK_TIMEOUT: (Span, Span) = (Span(250), Span::seconds(10));
/// The bounds of the wait before a source that has failed is asked again.
const ASK_PAUSE: (Span, Span) = (Span(100), Span::seconds(5));

/// The longest pause between two releases of held events. A release writes each key's row and mark once,
/// however many of its events it takes, so fewer releases cost less.
const RELEASE_PAUSE: Span = Span(500);

#[derive(Default)]
pub struct GapWatch {
    pub clock: GapClock,
    pub saved_clock: GapClock,
    pub has_recalled: bool,
    /// The places of the stream's own queues that this dispatcher has heard from.
    queues_heard: BTreeSet<usize>,
    /// The latest time until which the consumer has put messages off.
    pub put_off_until: Time,
    /// When holes were last dealt with. A deadline that passed before then was waiting its turn.
    looked_at: Time,
    /// Until then, the oldest holes wait for their source.
    rest_until: Time,
    /// The last release took the windows that had opened by this time, or as many of them as it could.
    released_through: Time,
    /// Later windows wait until then, and go together. What the last release left over does not wait.
    next_release: Time,
    /// For the next round, each with its first missing seq.
    pub to_flag: Vec<(ConversationId, Seq)>,
    pub is_flagging: bool,
    /// When the source last failed for each of the holes in hand, and for all that it was asked.
    failed_at: BTreeMap<ConversationId, Time>,
    all_failed_at: Option<Time>,
}

pub struct Asks {
    pub holes: Vec<MissingSeqs>,
    pub answer_by: Time,
    /// When others are to be asked for, whose source failed a moment ago.
    pub later: Option<Time>,
}

/// How long the stream's source has to answer.
pub fn ask_timeout(stream: &Stream) -> Span {
    stream.gaps.timeout.clamp(ASK_TIMEOUT.0, ASK_TIMEOUT.1)
}

impl GapWatch {
    /// A new dispatcher takes over the delays that the last one knew of.
    pub fn recall(&mut self, saved: GapClock, put_off_until: Option<Time>, stream: &Stream) {
        if !std::mem::replace(&mut self.has_recalled, true) {
            self.clock.merge(saved.clone(), &self.queues_heard);
            put_off_until.inspect(|&until| self.clock.note_put_off(until, &stream.gaps));
            self.saved_clock = saved;
        }
    }

    /// Returns whether messages are now put off for longer than before.
    pub fn hear_news(&mut self, news: &News, stream: &Stream, now: Time) -> bool {
        if let Some((queue, oldest)) = &news.queue
            && let Some(place) = stream.queues.iter().position(|own| own == queue)
        {
            self.queues_heard.insert(place);
            self.clock.note_own_queue(place, *oldest, now, &stream.gaps);
        }
        news.oldest_queued.inspect(|&oldest| self.clock.note_backlog(oldest, now, &stream.gaps));
        let Some(until) = news.put_off_until.filter(|&until| until > self.put_off_until) else {
            return false;
        };
        self.clock.note_put_off(until, &stream.gaps);
        self.put_off_until = until;
        true
    }

    /// What the source does not have is flagged, and what it failed for is asked for again.
    pub fn hear_answers(&mut self, answers: Vec<(MissingSeqs, Option<Tally>)>, now: Time) {
        self.all_failed_at = answers.iter().all(|(_, tally)| tally.is_none()).then_some(now);
        for (MissingSeqs { conversation_id: id, seqs }, tally) in answers {
            match tally.map(|it| it.repaired) {
                None => drop(self.failed_at.insert(id, now)),
                Some(0) => self.to_flag.push((id, seqs.from_seq)),
                Some(_) => drop(self.failed_at.remove(&id)),
            }
        }
    }

    pub fn note_look(&mut self, now: Time) {
        self.looked_at = now;
    }

    /// Until this time, a deadline that has passed is no reason to look.
    pub fn rests_until(&self) -> Time {
        self.rest_until.max(self.next_release)
    }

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

    /// The reorder windows that opened by the time that this returns have ended. `None` if not even the
    /// oldest has, which opened at `since`, or if it must wait for `next_release`.
    pub fn windows_ended(&mut self, since: Time, stream: &Stream, now: Time) -> Option<Time> {
        let deadline = self.clock.deadline(since, &stream.gaps).0;
        if now - deadline.max(self.looked_at).max(self.next_release) > LATE {
            self.note_absence(stream, now);
        }
        let opened_by = self.clock.overdue_if_seen_by(now, &stream.gaps);
        let is_left_over = since <= self.released_through;
        if since > opened_by || now < self.next_release && !is_left_over {
            return None;
        }
        self.released_through = opened_by;
        self.next_release = now + (stream.gaps.timeout / 10).min(RELEASE_PAUSE);
        Some(opened_by)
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
            (Vec::new(), now + ask_timeout(stream), None::<Time>);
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
                asks.push(MissingSeqs { conversation_id: hole.id, seqs: hole.seqs });
            }
        }
        asks.sort_by_key(|hole| self.failed_at.get(&hole.conversation_id).copied());
        asks.truncate(ASKS_PER_STEP);
        self.rest_until = later.unwrap_or(now);
        Asks { holes: asks, answer_by, later }
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{id, scheduler};
    use super::*;
    use crate::model::SeqRange;

    const SOURCE: [(&str, &str); 3] = [
        ("GAP_TIMEOUT", "8s"),
        ("GAP_SOURCE_URL", "https://example.com"),
        ("SIGNING_SECRET", "whsec_AAAA"),
    ];

    /// It is overdue from 8 s on.
    fn hole() -> Vec<OverdueHole> {
        let seqs = SeqRange::new(Seq(2), Seq(2));
        vec![OverdueHole {
            id: id("a"),
            seqs,
            seen_at: Time(0),
            reached_at: Time(0),
            seeks_start: false,
        }]
    }

    #[test]
    fn a_deadline_that_is_found_late_starts_again() {
        let stream = scheduler(&SOURCE).settings.streams.default.clone();
        let overdue = [7_999, 8_000, 9_000, 9_001].map(|now| {
            let mut holes = hole();
            GapWatch::default().keep_overdue(&mut holes, &stream, Time(now));
            holes.len()
        });
        assert_eq!(overdue, [0, 1, 1, 0]);
    }

    #[test]
    fn a_source_that_fails_is_asked_again_for_one_more_time_out_and_then_the_hole_is_flagged() {
        let (stream, mut watch) =
            (scheduler(&SOURCE).settings.streams.default.clone(), GapWatch::default());
        let seen = [8_000, 9_000, 10_000, 16_000].map(|now| {
            let asked = watch.choose_asks(hole(), &stream, Time(now)).holes;
            let count = asked.len();
            if count > 0 {
                watch.hear_answers(asked.into_iter().map(|it| (it, None)).collect(), Time(now));
            }
            (count, watch.to_flag.len())
        });
        assert_eq!(seen, [(1, 0), (0, 0), (1, 0), (0, 1)]);
    }
}
