//! Deciding which of a stream's holes are really overdue. Its source is asked for them, and the next round
//! flags the rest. This runs beside the rounds, so a slow source holds up no turn.

use super::gap_watch::{LATE, ask_timeout};
use super::{Action, Scheduler, Step, Steps, Task};
use crate::config::Stream;
use crate::gaps::overdue::Missing;
use crate::gaps::repair::MissingSeqs;
use crate::model::{News, Tally, Time};

impl Scheduler {
    pub(super) fn look_for_holes(&mut self, place: usize, now: Time) {
        let lane = &self.lanes[place];
        if !lane.gate(now).lets_work_proceed() {
            return self.agenda.finish(Task::Gaps(place), Some(None), now);
        }
        let (stream, is_first_look) = (lane.stream.clone(), !lane.gaps.has_recalled);
        self.actions.push(Action::ReadHoles {
            lane: place,
            stream,
            clock: lane.gaps.clock.clone(),
            is_first_look,
        });
    }

    pub(super) fn judge_holes(&mut self, lane: usize, missing: Missing, now: Time) {
        let Missing {
            read_at,
            clock,
            put_off_until,
            oldest_queued,
            mut holes,
            mut open_gaps,
            window_since,
        } = missing;
        let stream = self.lanes[lane].stream.clone();
        let watch = &mut self.lanes[lane].gaps;
        watch.recall(clock, put_off_until, &stream);
        // This read may be the first thing to get through after an outage.
        if self.health.has_been_failing(read_at) {
            watch.note_absence(&stream, read_at);
        }
        watch.keep_overdue(&mut holes, &stream, read_at);
        if let Some(opened_by) =
            window_since.and_then(|since| watch.windows_ended(since, &stream, read_at))
        {
            return self.actions.push(Action::Release { lane, stream, opened_by });
        }
        if let Some(oldest) = oldest_queued.filter(|_| !holes.is_empty()) {
            watch.clock.note_backlog(oldest, now, &stream.gaps);
            holes.retain(|hole| watch.deadline(hole, &stream) <= now);
        }

        let asks = watch.choose_asks(holes, &stream, now);
        let has_flags = !watch.to_flag.is_empty();
        if has_flags {
            self.agenda.due_now(Task::Round);
        }
        if !asks.holes.is_empty() {
            let (holes, limit) = (asks.holes, asks.answer_by - now);
            return self.actions.push(Action::AskForHoles { lane, stream, holes, limit });
        }
        // Holes come before open gaps, since they are about to be given up.
        let next = asks.later.or((has_flags && stream.gaps.source.is_some()).then_some(now + LATE));
        let later = open_gaps.extract_if(.., |gap| gap.ask_at > now).map(|gap| gap.ask_at).min();
        if next.is_some() || open_gaps.is_empty() {
            return self.end_look(lane, next.or(later), now);
        }
        let (gaps, limit) =
            (open_gaps.into_iter().map(|gap| gap.missing).collect(), ask_timeout(&stream));
        self.actions.push(Action::AskForGaps { lane, stream, gaps, limit });
    }

    pub(super) fn hear_source(
        &mut self,
        lane: usize,
        answers: Vec<(MissingSeqs, Option<Tally>)>,
        now: Time,
    ) {
        answers.iter().filter_map(|(_, tally)| *tally).for_each(|tally| self.count(tally, now));
        self.lanes[lane].may_have_work = true;
        self.lanes[lane].gaps.hear_answers(answers, now);
        self.end_look(lane, Some(now + LATE), now);
    }

    /// The round after this sees what is still missing, and says when to look again.
    fn end_look(&mut self, lane: usize, next: Option<Time>, now: Time) {
        self.agenda.due_now(Task::Round);
        self.finish(Task::Gaps(lane), Ok(next), now);
    }

    /// Notes what the consumer has seen of the queue. Returns the time until which it has put messages
    /// off, if that is later than any known before.
    pub(super) fn note_delays(&mut self, news: &News, now: Time) -> Option<Time> {
        // A stream with a queue of its own shares its delays with no other.
        let has_own_queue = |stream: &Stream| !stream.queues.is_empty();
        let is_named = |stream: &Stream| news.streams.contains(&stream.name);
        let own_queues = self
            .lanes
            .iter()
            .filter(|it| is_named(&it.stream) && has_own_queue(&it.stream))
            .count();
        let is_shared_queue = news.streams.is_empty() || own_queues < news.streams.len();

        let mut is_later = false;
        for lane in self.lanes.iter_mut() {
            if is_named(&lane.stream) || is_shared_queue && !has_own_queue(&lane.stream) {
                is_later |= lane.gaps.hear_news(news, &lane.stream, now);
            }
        }
        let latest = self.lanes.iter().map(|lane| lane.gaps.put_off_until).max();
        latest.filter(|_| is_later)
    }

    /// The clock has the last word, since it may have heard of a delay since the holes were judged.
    pub(super) fn add_flags(&mut self, steps: &mut Steps, now: Time) {
        for lane in self.lanes.iter_mut() {
            let seen_by = lane.gaps.clock.overdue_if_seen_by(now, &lane.stream.gaps);
            lane.gaps.is_flagging = !lane.gaps.to_flag.is_empty();
            for (id, from_seq) in lane.gaps.to_flag.drain(..) {
                steps.add(&id, Step::Flag { from_seq, seen_by }, None);
            }
        }
    }

    /// After a round: has each stream looked at by its first deadline.
    pub(super) fn schedule_gaps(&mut self, now: Time) {
        for (place, lane) in self.lanes.iter().enumerate() {
            let (watch, policy) = (&lane.gaps, &lane.stream.gaps);
            let is_running = lane.gate(now).lets_work_proceed() && watch.to_flag.is_empty();
            let Some(since) = lane.due.waiting_since().filter(|_| is_running) else { continue };

            let (deadline, delay) = watch.clock.deadline(since, policy);
            // A clock can be saved only once the saved one has been read, which a look does.
            let must_recall = delay.is_some() && !watch.has_recalled;
            self.agenda.due_by(
                Task::Gaps(place),
                if must_recall { now } else { deadline.max(watch.rests_until()) },
            );

            let was_delayed = watch.saved_clock.deadline(since, policy).1.is_some();
            if (delay.is_some() || was_delayed) && watch.unsaved_clock().is_some() {
                self.agenda.due_now(Task::Save(place));
            }
        }
    }
}
