//! The dispatcher. Requests, handler outcomes and timers put work in its inbox and mark a
//! [`Chore`] as due. Each chore runs at most once at a time, and says when it is next due. The main
//! one is the round, which does all the waiting appends, settling and claiming in one transaction.

mod calls;
mod chores;
mod inbox;
mod launch;
mod pulls;
mod round;
mod schedule;
mod transaction;

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;
use std::rc::Rc;

use self::calls::Calls;
use self::inbox::Inbox;
use self::pulls::Pulls;
use self::schedule::{Chore, Schedule, Wakeup};
use super::link::{Pull, Pulled, Request};
use crate::config::Delivery;
use crate::config::Role;
use crate::invocation::Invocation;
use crate::log::Receipt;
use crate::model::envelope::Envelope;
use crate::model::ids::{ConversationId, Seq};
use crate::model::problem::{Code, Problem, Result};
use crate::model::tally::Tally;
use crate::model::time::{Span, Time};
use crate::model::to_json;
use crate::upkeep::{canary, totals};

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
    calls: Calls,
    pulls: Pulls,
    /// New heads that no notice has carried yet.
    stamps: BTreeMap<ConversationId, Seq>,
    counts: Tally,
    last_alert: i64,
    /// What the last round carried, or half of what the one before did.
    recent_arrivals: usize,
}

impl Dispatcher {
    pub async fn handle(self: &Rc<Self>, invocation: &Invocation, request: &str) -> String {
        self.start(invocation.now() + FIRST_SWEEP_DELAY);
        let done = |result: Result<()>| to_json(&result);
        match serde_json::from_str(request) {
            Ok(Request::Append(envelopes)) => to_json(&self.append(invocation, envelopes).await),
            Ok(Request::Claim(pull)) => to_json(&self.claim(invocation, pull).await),
            Ok(Request::Wake(news)) => done(self.wake(invocation, news.tally, news.canary).await),
            Ok(Request::Flush) => {
                self.drive(invocation);
                done(self.write_counts(invocation).await)
            }
            Ok(Request::Ping) => {
                self.drive(invocation);
                to_json(&Result::<_>::Ok(invocation.settings.streams.default.handler.delivery))
            }
            Err(_) => done(Err(Problem::unavailable("unreadable dispatcher request"))),
        }
    }

    pub fn alarm(self: &Rc<Self>, invocation: &Invocation) {
        self.start(invocation.now());
        self.state().schedule.alarm_rang();
        self.drive(invocation);
    }

    fn state(&self) -> RefMut<'_, State> {
        self.state.borrow_mut()
    }

    /// A new dispatcher knows nothing. A sweep finds all the work that there is.
    fn start(&self, first_sweep: Time) {
        let mut state = self.state();
        if !std::mem::replace(&mut state.is_started, true) {
            state.schedule.due_by(Chore::Sweep, first_sweep);
        }
    }

    async fn append(
        self: &Rc<Self>,
        invocation: &Invocation,
        envelopes: Vec<Envelope>,
    ) -> Result<Vec<Receipt>> {
        let answered = self.state().inbox.add_append(envelopes)?;
        self.run_now(invocation, Chore::Round);
        answered.await.map_err(|_| Problem::unavailable("the append was dropped"))?
    }

    async fn claim(self: &Rc<Self>, invocation: &Invocation, pull: Pull) -> Result<Pulled> {
        if invocation.settings.streams.default.handler.delivery != Delivery::Pull
            || invocation.settings.role == Role::Producer
        {
            let detail = "This Worker pushes its messages on, so there are no turns to claim. To \
                          pull them, call a Worker that has no handler and is not a producer.";
            return Err(Problem::new(Code::PushMode, detail));
        }
        invocation.settings.check()?;
        let deadline = invocation.now() + pull.wait;
        let answered = self.state().pulls.add(pull);
        self.run_now(invocation, Chore::Round);
        let turns = answered.await.map_err(|_| Problem::unavailable("the claim was dropped"))??;
        let Some(wait) = (deadline - invocation.now()).nonzero().filter(|_| turns.is_empty())
        else {
            return Ok(Pulled::Turns(turns));
        };

        let work_arrived = self.state().pulls.watch();
        Ok(match invocation.within(wait, work_arrived).await {
            Some(_) => Pulled::AskAgain,
            None => Pulled::Turns(turns),
        })
    }

    async fn wake(
        self: &Rc<Self>,
        invocation: &Invocation,
        tally: Tally,
        canary: Option<Time>,
    ) -> Result<()> {
        self.state().count(tally, invocation.now());
        let is_producer = invocation.settings.role == Role::Producer;
        self.run_now(invocation, if is_producer { Chore::Relay } else { Chore::Round });
        match canary {
            Some(sent_at) => canary::record_return(invocation, sent_at).await,
            None => Ok(()),
        }
    }

    async fn write_counts(&self, invocation: &Invocation) -> Result<()> {
        let counts = std::mem::take(&mut self.state().counts);
        if counts.is_empty() { Ok(()) } else { totals::add(invocation, counts).await }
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
    fn count(&mut self, tally: Tally, now: Time) {
        if !tally.is_empty() {
            self.counts += tally;
            self.schedule.due_by(Chore::Counts, now + COUNTS_DELAY);
        }
    }
}
