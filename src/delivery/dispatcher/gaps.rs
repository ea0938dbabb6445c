//! The gaps chore: decides which of a stream's holes are really overdue, has its source asked for
//! them, and leaves the rest for the next round to flag. It runs beside the rounds, so a slow source
//! holds up no turn.

use std::collections::BTreeMap;
use std::rc::Rc;

use futures_util::TryStreamExt;

use super::errand::{Errands, Step};
use super::launch::call_runner;
use super::schedule::Chore;
use super::{Dispatcher, State};
use crate::config::Stream;
use crate::delivery::runner::{ASKING_TIME, Asked, Command};
use crate::gaps::clock::GapClock;
use crate::gaps::overdue::{self, ASKS_PER_STEP, Missing, OpenGap, OverdueHole};
use crate::gaps::repair::Wanted;
use crate::invocation::Invocation;
use crate::model::ids::{ConversationId, SeqRange};
use crate::model::limits;
use crate::model::news::News;
use crate::model::problem::Result;
use crate::model::time::{Span, Time};
use crate::model::to_json;

/// A deadline that is found later than this shows that inorder or D1 was away. An ordinary wake from
/// eviction is well within it.
const LATE: Span = Span::seconds(1);
const QUEUE_TIMEOUT: Span = Span(500);
/// The bounds of the time that a source has to answer.
const ASK_TIMEOUT: (Span, Span) = (Span(250), Span::seconds(10));
/// The bounds of the wait before a source that has failed is asked again.
const ASK_PAUSE: (Span, Span) = (Span(100), Span::seconds(5));

#[derive(Default)]
pub struct GapWatch {
    clock: GapClock,
    saved_clock: GapClock,
    has_recalled: bool,
    /// The latest time until which the consumer has put messages off.
    put_off_until: Time,
    /// When holes were last dealt with. A deadline that passed before then was waiting its turn.
    looked_at: Time,
    /// The oldest holes wait for their source, so until then their deadline is no reason to look.
    rest_until: Time,
    /// For the next round.
    to_flag: Vec<ConversationId>,
    is_flagging: bool,
    /// When the source last failed for each of the holes in hand, and for all that it was asked.
    failed_at: BTreeMap<ConversationId, Time>,
    all_failed_at: Option<Time>,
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
    fn keep_overdue(&mut self, holes: &mut Vec<OverdueHole>, stream: &Stream, now: Time) {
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

    fn deadline(&self, hole: &OverdueHole, stream: &Stream) -> Time {
        self.clock.deadline(hole.seen_at, &stream.gaps).0
    }

    /// Sorts holes into those to flag, those to ask for now, and those to ask for later. Returns
    /// the second kind, the time by which the source must answer, and when the third kind is due.
    fn choose_asks(
        &mut self,
        holes: Vec<OverdueHole>,
        stream: &Stream,
        now: Time,
    ) -> (Vec<OverdueHole>, Time, Option<Time>) {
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
                self.to_flag.push(hole.id);
            } else if ask_at > now {
                later = later.into_iter().chain([ask_at.min(last_chance)]).min();
            } else {
                answer_by = answer_by.min(if is_failing { last_chance } else { answer_by });
                asks.push(hole);
            }
        }
        asks.sort_by_key(|hole| self.failed_at.get(&hole.id).copied());
        asks.truncate(ASKS_PER_STEP);
        (asks, answer_by, later)
    }
}

impl Dispatcher {
    pub(super) async fn tend_gaps(
        self: &Rc<Self>,
        invocation: &Invocation,
        place: usize,
    ) -> Result<Option<Time>> {
        let Some(stream) = self.state().lanes.get(place).map(|lane| lane.stream.clone()) else {
            return Ok(None);
        };
        let Missing { clock, mut holes, open_gaps } = overdue::read(invocation, &stream).await?;
        self.recall(invocation, place, &stream, clock).await;
        self.with_watch(place, |watch| watch.keep_overdue(&mut holes, &stream, invocation.now()));
        if !holes.is_empty() && stream.gaps.patience > Span::ZERO {
            let oldest = invocation.within(QUEUE_TIMEOUT, invocation.host.oldest_in_queue()).await;
            if let Some(Ok(Some(oldest))) = oldest {
                let now = invocation.now();
                self.with_watch(place, |watch| {
                    watch.clock.note_backlog(oldest, now, &stream.gaps);
                    holes.retain(|hole| watch.deadline(hole, &stream) <= now);
                });
            }
        }

        let now = invocation.now();
        let (asks, answer_by, later) =
            self.with_watch(place, |watch| watch.choose_asks(holes, &stream, now));
        let has_flags = self.with_watch(place, |watch| !watch.to_flag.is_empty());
        if has_flags {
            self.run_now(invocation, Chore::Round);
        }
        let next = match asks.is_empty() {
            false => {
                self.ask_for_holes(invocation, place, &stream, asks, answer_by - now).await;
                Some(invocation.now() + LATE)
            }
            // Holes come first, since they are about to be given up.
            true if later.is_some() => later,
            true if has_flags && stream.gaps.source.is_some() => Some(now + LATE),
            true => self.ask_for_open_gaps(invocation, &stream, open_gaps).await?,
        };
        let now = invocation.now();
        self.with_watch(place, |watch| {
            (watch.looked_at, watch.rest_until) = (now, later.unwrap_or(now))
        });
        // The round after this sees what is still missing, and says when to look again.
        self.state().schedule.due_by(Chore::Round, now);
        Ok(next)
    }

    /// A new dispatcher takes over the delays that the last one knew of.
    async fn recall(
        &self,
        invocation: &Invocation,
        place: usize,
        stream: &Stream,
        saved: GapClock,
    ) {
        if self.with_watch(place, |watch| watch.has_recalled) {
            return;
        }
        let put_off_until = invocation.host.recall().await.ok().flatten();
        self.with_watch(place, |watch| {
            watch.clock.merge(saved.clone());
            put_off_until.inspect(|&until| watch.clock.note_put_off(until, &stream.gaps));
            (watch.saved_clock, watch.has_recalled) = (saved, true);
        });
    }

    async fn ask_for_holes(
        &self,
        invocation: &Invocation,
        place: usize,
        stream: &Stream,
        holes: Vec<OverdueHole>,
        limit: Span,
    ) {
        let wanted = holes.iter().map(|hole| (&hole.id, hole.seqs));
        let answers = self.ask(invocation, stream, wanted, limit).await;
        let now = invocation.now();
        self.with_watch(place, |watch| {
            watch.all_failed_at = answers.iter().all(|(_, found)| found.is_none()).then_some(now);
            for (hole, found) in
                answers.iter().filter_map(|&(place, found)| Some((holes.get(place)?, found)))
            {
                match found {
                    None => drop(watch.failed_at.insert(hole.id.clone(), now)),
                    Some(false) => watch.to_flag.push(hole.id.clone()),
                    Some(true) => drop(watch.failed_at.remove(&hole.id)),
                }
            }
        });
    }

    /// Returns when the next open gap is to be asked for.
    async fn ask_for_open_gaps(
        &self,
        invocation: &Invocation,
        stream: &Stream,
        mut gaps: Vec<OpenGap>,
    ) -> Result<Option<Time>> {
        let now = invocation.now();
        let later = gaps.extract_if(.., |gap| gap.ask_at > now).map(|gap| gap.ask_at).min();
        if gaps.is_empty() {
            return Ok(later);
        }
        let limit = stream.gaps.timeout.clamp(ASK_TIMEOUT.0, ASK_TIMEOUT.1);
        let answers =
            self.ask(invocation, stream, gaps.iter().map(|gap| (&gap.id, gap.seqs)), limit).await;
        let asked = answers.iter().filter_map(|&(place, found)| {
            gaps.get(place).map(|gap| (&gap.id, gap.seqs.to_seq, found == Some(true)))
        });
        overdue::note_asked(invocation, stream, &Vec::from_iter(asked)).await?;
        Ok(Some(invocation.now()))
    }

    /// Has a runner ask the source. For each range that it got to, this gives its place in `wanted`
    /// and whether anything was found, or `None` if the source failed.
    async fn ask(
        &self,
        invocation: &Invocation,
        stream: &Stream,
        wanted: impl Iterator<Item = (&ConversationId, SeqRange)>,
        limit: Span,
    ) -> Vec<(usize, Option<bool>)> {
        let wanted: Vec<_> =
            wanted.map(|(id, seqs)| Wanted { conversation_id: id.clone(), seqs }).collect();
        let (count, request) =
            (wanted.len(), to_json(&Command::Ask { wanted, limit, database: invocation.database }));
        invocation.spend(1);
        let answer = call_runner(invocation, format!("source-{}", stream.name), request).await;
        let longest = Span(ASKING_TIME.0 + limit.0 + limits::BATCH_TIMEOUT.0);
        let answer = invocation.within(longest, answer.try_concat()).await.and_then(Result::ok);
        let asked: Option<Vec<Asked>> =
            answer.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let asked = asked.unwrap_or_else(|| (0..count).map(|place| (place, None)).collect());

        let mut state = self.state();
        asked
            .iter()
            .filter_map(|&(_, tally)| tally)
            .for_each(|it| state.count(it, invocation.now()));
        if let Some(lane) = state.lanes.named(&stream.name) {
            lane.may_have_work = true;
        }
        asked.into_iter().map(|(place, tally)| (place, tally.map(|it| it.repaired > 0))).collect()
    }

    fn with_watch<T>(&self, place: usize, act: impl FnOnce(&mut GapWatch) -> T) -> T {
        match self.state().lanes.get_mut(place) {
            Some(lane) => act(&mut lane.gaps),
            None => act(&mut GapWatch::default()),
        }
    }
}

impl State {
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
        for lane in self
            .lanes
            .iter_mut()
            .filter(|it| is_named(&it.stream) || is_shared_queue && !has_own_queue(&it.stream))
        {
            let (watch, policy) = (&mut lane.gaps, &lane.stream.gaps);
            news.oldest_queued.inspect(|&oldest| watch.clock.note_backlog(oldest, now, policy));
            if let Some(until) = news.put_off_until.filter(|&until| until > watch.put_off_until) {
                watch.clock.note_put_off(until, policy);
                (watch.put_off_until, is_later) = (until, true);
            }
        }
        let latest = self.lanes.iter().map(|lane| lane.gaps.put_off_until).max();
        latest.filter(|_| is_later)
    }

    /// The clock has the last word, since it may have heard of a delay since the chore looked.
    pub(super) fn add_flags(&mut self, errands: &mut Errands, now: Time) {
        for lane in self.lanes.iter_mut() {
            let seen_by = lane.gaps.clock.overdue_if_seen_by(now, &lane.stream.gaps);
            lane.gaps.is_flagging = !lane.gaps.to_flag.is_empty();
            lane.gaps.to_flag.drain(..).for_each(|id| errands.add(&id, Step::Flag(seen_by), None));
        }
    }

    /// After a round: makes the chore due at each stream's first deadline.
    pub(super) fn schedule_gaps(&mut self, now: Time) {
        for (place, lane) in self.lanes.iter().enumerate() {
            let (watch, policy) = (&lane.gaps, &lane.stream.gaps);
            let Some(since) = lane.due.missing_since.filter(|_| watch.to_flag.is_empty()) else {
                continue;
            };
            let (deadline, delay) = watch.clock.deadline(since, policy);
            // A clock can be saved only once the saved one has been read, which the chore does.
            let look_at = if delay.is_some() && !watch.has_recalled {
                now
            } else {
                deadline.max(watch.rest_until)
            };
            self.schedule.due_by(Chore::Gaps(place), look_at);
            if delay.is_some() && watch.unsaved_clock().is_some() {
                self.schedule.due_by(Chore::SaveLanes, now);
            }
        }
    }
}
