//! The gaps chore: decides which of a stream's holes are really overdue, has its source asked for
//! them, and leaves the rest for the next round to flag. It runs beside the rounds, so a slow source
//! holds up no turn.

use std::rc::Rc;

use futures_util::TryStreamExt;

use super::errand::{Errands, Step};
use super::gap_watch::{ASK_TIMEOUT, Asks, GapWatch, LATE};
use super::lane::Lane;
use super::launch::call_runner;
use super::schedule::Chore;
use super::{Dispatcher, State};
use crate::config::Stream;
use crate::consumer::releasing;
use crate::delivery::runner::{ASKING_TIME, Asked, Command};
use crate::gaps::clock::GapClock;
use crate::gaps::overdue::{self, Missing, OpenGap, OverdueHole};
use crate::gaps::repair::Wanted;
use crate::invocation::Invocation;
use crate::model::ids::{ConversationId, SeqRange};
use crate::model::limits;
use crate::model::news::News;
use crate::model::problem::Result;
use crate::model::time::{Span, Time};
use crate::model::to_json;

const QUEUE_TIMEOUT: Span = Span(500);

impl Dispatcher {
    pub(super) async fn tend_gaps(
        self: &Rc<Self>,
        invocation: &Invocation,
        place: usize,
    ) -> Result<Option<Time>> {
        let is_running = |lane: &&Lane| lane.gate(invocation.now()).lets_time_pass();
        let Some(stream) =
            self.state().lanes.get(place).filter(is_running).map(|lane| lane.stream.clone())
        else {
            return Ok(None);
        };
        let is_first_look = self.with_watch(place, |watch| !watch.has_recalled);
        let Missing { clock, mut holes, open_gaps, window_since } =
            overdue::read(invocation, &stream, is_first_look).await?;
        if is_first_look {
            self.recall(invocation, place, &stream, clock).await;
        }
        // This read may be the first thing to get through after an outage.
        if self.state().health.has_been_failing(invocation.now()) {
            self.with_watch(place, |watch| watch.note_absence(&stream, invocation.now()));
        }
        self.with_watch(place, |watch| watch.keep_overdue(&mut holes, &stream, invocation.now()));
        if let Some(since) = window_since
            && self.release(invocation, place, &stream, since).await?
        {
            return Ok(Some(invocation.now()));
        }
        // A stream's own queue cannot be asked, and says how far behind it is with each batch.
        if !holes.is_empty() && stream.gaps.patience > Span::ZERO && stream.queues.is_empty() {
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
        let Asks { holes: asks, answer_by, later } =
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

    /// Releases some held events, if the oldest window, which opened at `since`, has ended.
    async fn release(
        self: &Rc<Self>,
        invocation: &Invocation,
        place: usize,
        stream: &Stream,
        since: Time,
    ) -> Result<bool> {
        let opened_by =
            self.with_watch(place, |watch| watch.windows_ended(since, stream, invocation.now()));
        if since > opened_by {
            return Ok(false);
        }
        let news = releasing::held(invocation, stream, opened_by).await?;
        self.with_watch(place, |watch| watch.looked_at = invocation.now());
        self.wake(invocation, news).await.map(|()| true)
    }

    /// A new dispatcher takes over the delays that the last one knew of.
    async fn recall(
        &self,
        invocation: &Invocation,
        place: usize,
        stream: &Stream,
        saved: GapClock,
    ) {
        let put_off_until = invocation.host.recall().await.ok().flatten();
        self.with_watch(place, |watch| {
            watch.clock.merge(saved.clone(), &watch.queues_heard);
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
                    Some(false) => watch.to_flag.push((hole.id.clone(), hole.seqs.from_seq)),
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
            if let Some((queue, oldest)) = &news.queue
                && let Some(place) = lane.stream.queues.iter().position(|own| own == queue)
            {
                watch.queues_heard.insert(place);
                watch.clock.note_own_queue(place, *oldest, now, policy);
            }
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
            lane.gaps.to_flag.drain(..).for_each(|(id, from_seq)| {
                errands.add(&id, Step::Flag { from_seq, seen_by }, None)
            });
        }
    }

    /// After a round: makes the chore due at each stream's first deadline.
    pub(super) fn schedule_gaps(&mut self, now: Time) {
        for (place, lane) in self.lanes.iter().enumerate() {
            let (watch, policy) = (&lane.gaps, &lane.stream.gaps);
            let is_running = lane.gate(now).lets_time_pass() && watch.to_flag.is_empty();
            let Some(since) = lane.due.waiting_since().filter(|_| is_running) else {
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
            let was_delayed = watch.saved_clock.deadline(since, policy).1.is_some();
            if (delay.is_some() || was_delayed) && watch.unsaved_clock().is_some() {
                self.schedule.due_by(Chore::SaveLanes, now);
            }
        }
    }
}
