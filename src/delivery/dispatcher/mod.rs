//! The dispatcher: one Durable Object that decides when each turn runs.
//!
//! Three things drive it: a request ([`Dispatcher::handle`]), its alarm ([`Dispatcher::alarm`]), and
//! the end of a task that it has started, such as a handler's outcome or a timer. Each of them only
//! notes what has happened, marks a [`Chore`] as due, and calls `drive`. That starts the chores that
//! are due, never the same one twice at once, and sets a timer or the alarm for the next.
//!
//! The main chore is the round, which does all the waiting appends, settling and claiming in one
//! transaction. A new dispatcher knows nothing, and its first sweep finds all the work in D1.

mod calls;
mod chores;
mod errand;
mod follow_up;
mod gap_watch;
mod gaps;
mod gather;
mod health;
mod inbox;
mod lane;
mod launch;
mod outage;
mod pulls;
mod replies;
mod round;
mod schedule;
mod transaction;

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use self::calls::Calls;
use self::health::Health;
use self::inbox::Inbox;
use self::lane::Lanes;
use self::launch::Launches;
use self::pulls::Pulls;
use self::replies::Replies;
use self::schedule::{Chore, Schedule, Wakeup};
use super::handling::Attempt;
use super::requests::{Completion, Pull, Pulled, Request, Watch};
use crate::config::Role;
use crate::invocation::Invocation;
use crate::log::Receipt;
use crate::model::envelope::Envelope;
use crate::model::news::{News, Urgency};
use crate::model::problem::{Problem, Result};
use crate::model::tally::Tally;
use crate::model::time::{Span, Time};
use crate::model::to_json;
use crate::upkeep::canary;

/// Short of the ten idle seconds after which an object is evicted, and its counts with it.
const COUNTS_DELAY: Span = Span::seconds(8);
/// A dispatcher that a request has started serves that request first.
const FIRST_SWEEP_DELAY: Span = Span(250);

#[derive(Default)]
pub struct Dispatcher {
    state: RefCell<State>,
}

/// Never borrowed across an await.
#[derive(Default)]
struct State {
    is_started: bool,
    schedule: Schedule,
    inbox: Inbox,
    lanes: Lanes,
    calls: Calls,
    launches: Launches,
    pulls: Pulls,
    replies: Replies,
    health: Health,
    /// Attempts that were counted before they were known to be part of an outage.
    refunds: Vec<Attempt>,
    counts: Tally,
    last_alert: i64,
    /// What the last round carried, or half of what the one before did.
    recent_arrivals: usize,
    last_round_ended: Time,
    /// The latest time at which it has promised to look for work.
    last_look: Time,
}

impl Dispatcher {
    pub async fn handle(self: &Rc<Self>, invocation: &Invocation, request: &str) -> String {
        let now = invocation.now();
        self.start(invocation, now + FIRST_SWEEP_DELAY);
        self.state().note_request(now);
        let parsed = serde_json::from_str(request);
        let done = |result: Result<()>| to_json(&result);
        if !matches!(
            parsed,
            Ok(Request::Append { .. }
                | Request::Claim(_)
                | Request::Complete(_)
                | Request::Wake(_))
        ) {
            self.drive(invocation);
        }
        match parsed {
            Ok(Request::Append { layout, envelopes }) => {
                to_json(&self.append(invocation, envelopes, layout).await)
            }
            Ok(Request::Claim(pull)) => to_json(&self.claim(invocation, pull).await),
            Ok(Request::Complete(completion)) => done(self.complete(invocation, completion).await),
            Ok(Request::Wake(news)) => done(self.wake(invocation, news).await),
            Ok(Request::Watch(watch)) => to_json(&self.watch(invocation, watch).await),
            Ok(Request::Flush) => done(self.write_counts(invocation).await),
            Ok(Request::Health) => done(self.health(invocation)),
            Ok(Request::Distance) => to_json(&health::distance(invocation).await),
            Ok(Request::Ping) => done(Ok(())),
            Err(_) => done(Err(Problem::unavailable("unreadable dispatcher request"))),
        }
    }

    pub fn alarm(self: &Rc<Self>, invocation: &Invocation) {
        self.start(invocation, invocation.now());
        self.state().schedule.alarm_rang();
        self.launch_from_the_top(invocation);
        self.drive(invocation);
    }

    fn state(&self) -> RefMut<'_, State> {
        self.state.borrow_mut()
    }

    fn start(&self, invocation: &Invocation, first_sweep: Time) {
        let mut state = self.state();
        if !std::mem::replace(&mut state.is_started, true) {
            state.lanes = Lanes::new(invocation);
            state.schedule.due_by(Chore::Sweep, first_sweep);
        }
    }

    async fn append(
        self: &Rc<Self>,
        invocation: &Invocation,
        envelopes: Vec<Envelope>,
        layout: usize,
    ) -> Result<Vec<Receipt>> {
        let answered = self.state().inbox.add(envelopes, layout, &invocation.settings.bounds)?;
        self.run_now(invocation, Chore::Round);
        answered.await.map_err(|_| Problem::unavailable("the append was dropped"))?
    }

    async fn claim(self: &Rc<Self>, invocation: &Invocation, pull: Pull) -> Result<Pulled> {
        let streams = pulls::streams_for(&pull, &invocation.settings)?;
        let deadline = invocation.now() + pull.wait;
        // With several databases the worker has others to ask, and should not wait for this one.
        if invocation.settings.databases.len() > 1 && self.state().health.is_stuck(invocation.now())
        {
            return Err(Problem::unavailable("rounds are not committing"));
        }
        let only_watches = pull.max == 0;
        if !only_watches {
            let answered = self.state().pulls.add(pull, streams.clone())?;
            self.run_now(invocation, Chore::Round);
            let turns =
                answered.await.map_err(|_| Problem::unavailable("the claim was dropped"))??;
            if !turns.is_empty() || invocation.now() >= deadline {
                return Ok(Pulled::Turns(turns));
            }
        }

        let now = invocation.now();
        let work_arrived = self.state().pulls.watch(streams, now)?;
        self.state().expect_watchers(now);
        self.drive(invocation);
        Ok(match invocation.within(deadline - now, work_arrived).await {
            Some(Ok(())) => Pulled::AskAgain,
            _ => Pulled::Turns(Vec::new()),
        })
    }

    async fn complete(
        self: &Rc<Self>,
        invocation: &Invocation,
        completion: Completion,
    ) -> Result<()> {
        // A stream with a bad setting has no rounds.
        invocation.settings.streams.of(&completion.turn.conversation).check()?;
        let answered =
            self.state().inbox.add_completion(completion, &invocation.settings.bounds)?;
        self.run_now(invocation, Chore::Round);
        answered.await.map_err(|_| Problem::unavailable("the completion was dropped"))?
    }

    async fn watch(&self, invocation: &Invocation, watch: Watch) -> Result<Option<u64>> {
        let changed = self.state().replies.watch(&watch, invocation.now())?;
        Ok(invocation.within(watch.wait, changed).await.and_then(Result::ok))
    }

    async fn wake(self: &Rc<Self>, invocation: &Invocation, news: News) -> Result<()> {
        let put_off_until = self.state().hear_news(&news, invocation.now());
        let is_producer = invocation.settings.role == Role::Producer;
        match news.urgency {
            Urgency::Now if is_producer => self.run_now(invocation, Chore::Relay),
            Urgency::Now => self.run_now(invocation, Chore::Round),
            _ => self.drive(invocation),
        }
        if let Some(until) = put_off_until {
            // An earlier dispatcher may have been told of a later time.
            let known = invocation.host.recall().await.ok().flatten().unwrap_or_default();
            invocation.host.remember(until.max(known)).await.map_err(Problem::unavailable)?;
        }
        match news.canary {
            Some(sent_at) => canary::record_return(invocation, sent_at).await,
            None => Ok(()),
        }
    }

    fn run_now(self: &Rc<Self>, invocation: &Invocation, chore: Chore) {
        self.state().schedule.due_by(chore, Time::default());
        self.drive(invocation);
    }

    /// Starts the chores that are due, and arranges to be back for the next. An invocation that
    /// has used its allowance starts none, and leaves them to the alarm's.
    fn drive(self: &Rc<Self>, invocation: &Invocation) {
        let now = invocation.now();
        let schedule = &mut self.state().schedule;
        while let Some(chore) = (!invocation.is_spent()).then(|| schedule.start_next(now)).flatten()
        {
            self.spawn(invocation, async move |dispatcher, invocation| {
                let next = dispatcher.run(invocation, chore).await;
                if let Err(problem) = &next {
                    invocation.log_problem(chore.failure_event(), problem);
                }
                dispatcher.state().schedule.finish(chore, next.ok(), invocation.now());
            });
        }

        let Wakeup { timer, alarm } =
            schedule.wakeup(now, invocation.settings.sweep_interval, invocation.is_spent());
        if let Some(at) = alarm {
            invocation.host.set_alarm(at);
        }
        if let Some(at) = timer {
            self.spawn(invocation, async move |dispatcher, invocation| {
                invocation.host.sleep(at - now).await;
                dispatcher.state().schedule.timer_rang(at);
            });
        }
    }

    /// Runs `task` in the background, and then whatever it has made due.
    fn spawn(
        self: &Rc<Self>,
        invocation: &Invocation,
        task: impl AsyncFnOnce(&Rc<Self>, &Invocation) + 'static,
    ) {
        let (dispatcher, task_invocation) = (self.clone(), invocation.clone());
        invocation.spawn(async move {
            task(&dispatcher, &task_invocation).await;
            dispatcher.drive(&task_invocation);
        });
    }
}

impl State {
    /// Returns the time until which messages are put off, if that is later than any known before.
    fn hear_news(&mut self, news: &News, now: Time) -> Option<Time> {
        self.count(news.tally, now);
        if let Urgency::Within(span) = news.urgency {
            self.last_look = self.last_look.max(now + span);
            self.schedule.due_by(Chore::Look, now + span);
        }
        if news.has_rebuild {
            self.schedule.due_by(Chore::Rebuild, now);
        }
        if news.is_full {
            self.health.note_full(now);
        }
        for lane in self.lanes.iter_mut().filter(|lane| news.streams.contains(&lane.stream.name)) {
            lane.may_have_work = true;
        }
        if let Some(id) = &news.changed {
            self.lanes.expect_work_in(id);
            self.calls.check_soon(id);
            self.replies.changed(id, None, now);
        }
        self.note_delays(news, now)
    }

    fn look_everywhere(&mut self, now: Time) {
        self.lanes.iter_mut().for_each(|lane| lane.may_have_work = true);
        self.schedule.due_by(Chore::Round, now);
    }

    /// Turns that are claimable already need a round to wake a long poll, once `TURN_RATE` allows.
    fn expect_watchers(&mut self, now: Time) {
        let is_pulled = |lane: &&lane::Lane| !lane.stream.handler.delivery.is_push();
        let waiting = self.lanes.iter().filter(is_pulled).filter(|lane| lane.due.claimable() > 0);
        if let Some(at) = waiting.map(|lane| lane.opens_at(now)).min() {
            self.schedule.due_by(Chore::Round, at);
        }
    }

    fn count(&mut self, tally: Tally, now: Time) {
        if !tally.is_empty() {
            self.counts += tally;
            self.schedule.due_by(Chore::Counts, now + COUNTS_DELAY);
        }
    }
}
