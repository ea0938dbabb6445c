//! The dispatcher: a Durable Object that drives the [`Scheduler`]. It decides nothing. It passes each request
//! and event on, and carries out the actions that come back.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeSet;
use std::rc::Rc;

use futures_channel::oneshot::Receiver;
use futures_util::{StreamExt, stream};

use super::link::{self, Pulled, Request};
use super::round;
use super::runner_link::{self, Reports};
use crate::alerts;
use crate::config::Stream;
use crate::consumer::releasing;
use crate::conversation::parking;
use crate::gaps::overdue;
use crate::gaps::repair::MissingSeqs;
use crate::invocation::Invocation;
use crate::model::{ConversationId, News, Problem, Result, Span, Time, to_json};
use crate::scheduler::{Action, Culprit, Event, Job, Orders, Pull, Scheduler, Task, Unsaved};
use crate::store::{StoreError, sql, totals};
use crate::turns::streams;
use crate::upkeep::{Service, canary};

/// Of an invocation's six connections, this leaves two for D1 and the queue.
const CONCURRENT_LAUNCHES: usize = 4;
const DISTANCE_TRIES: usize = 3;

#[derive(Default)]
pub struct Dispatcher(RefCell<Option<Scheduler>>);

/// The dispatcher, as one invocation works on it.
#[derive(Clone)]
struct Driver {
    dispatcher: Rc<Dispatcher>,
    invocation: Invocation,
}

impl Dispatcher {
    pub async fn handle(self: &Rc<Self>, invocation: &Invocation, request: &str) -> String {
        let driver = Driver { dispatcher: self.clone(), invocation: invocation.clone() };
        driver.tell(Event::Request);
        let now = invocation.now();
        let done = |result: Result<()>| to_json(&result);
        let answer = match serde_json::from_str(request) {
            Ok(Request::Append { layout, envelopes }) => {
                to_json(&driver.await_round(|it| it.append(envelopes, layout)).await)
            }
            Ok(Request::Claim(pull)) => to_json(&driver.claim(pull).await),
            Ok(Request::Settle(completion)) => {
                done(driver.await_round(|it| it.complete(completion)).await)
            }
            Ok(Request::Wake(news)) => done(driver.wake(news).await),
            Ok(Request::Watch(watch)) => {
                to_json(&driver.wait(watch.wait, |it| it.watch_for_reply(&watch, now)).await)
            }
            Ok(Request::Flush) => done(driver.write_counts().await),
            Ok(Request::Health) => done(driver.scheduler().health(now)),
            Ok(Request::Distance) => to_json(&distance(invocation).await),
            Ok(Request::Ping) => done(Ok(())),
            Err(_) => done(Err(Problem::unavailable("unreadable dispatcher request"))),
        };
        driver.drive();
        answer
    }

    pub fn alarm(self: &Rc<Self>, invocation: &Invocation) {
        let driver = Driver { dispatcher: self.clone(), invocation: invocation.clone() };
        driver.tell(Event::Alarm);
        driver.drive();
    }
}

impl Driver {
    /// Never held across an await.
    fn scheduler(&self) -> RefMut<'_, Scheduler> {
        let Invocation { settings, database, .. } = &self.invocation;
        let new = || Scheduler::new(settings.clone(), *database, self.invocation.now());
        RefMut::map(self.dispatcher.0.borrow_mut(), |it| it.get_or_insert_with(new))
    }

    fn tell(&self, event: Event) {
        self.scheduler().handle(event, self.invocation.now());
    }

    /// Starts each action that the scheduler asks for. Its end is an event, which may lead to more.
    fn drive(&self) {
        let invocation = &self.invocation;
        let Orders { alarm, actions } =
            self.scheduler().poll(invocation.now(), invocation.is_spent());
        alarm.inspect(|&at| invocation.host.set_alarm(at));
        for action in actions {
            let driver = self.clone();
            invocation.spawn(async move {
                if let Some(event) = driver.perform(action).await {
                    driver.tell(event);
                    driver.drive();
                }
            });
        }
    }

    async fn perform(&self, action: Action) -> Option<Event> {
        let (invocation, host) = (&self.invocation, &self.invocation.host);
        let or_failure =
            |task, event: Result<_>| event.unwrap_or_else(|it| Event::Done(task, Err(it)));
        Some(match action {
            Action::Log(event, problem) => {
                invocation.log_problem(event, &problem);
                return None;
            }
            Action::Alert(problem) => {
                alerts::unstored::tell(invocation, &problem).await;
                return None;
            }
            Action::SetTimer(at) => {
                host.sleep(at - invocation.now()).await;
                Event::Timer(at)
            }
            Action::Linger(span) => {
                host.sleep(span).await;
                Event::Lingered
            }
            Action::Commit(mut work) => {
                let result = round::commit(invocation, &mut work).await;
                Event::Committed(work, result)
            }
            Action::Park(culprit, refusal) => {
                Event::Parked(park(invocation, culprit, refusal).await)
            }
            Action::Launch { aborts, jobs } => {
                invocation.spend(aborts.len() + jobs.len());
                let abort = |(runner, attempts)| runner_link::abort(invocation, runner, attempts);
                stream::iter(aborts).for_each_concurrent(CONCURRENT_LAUNCHES, abort).await;
                let started = stream::iter(jobs).map(|(runner, jobs)| self.start(runner, jobs));
                let started = started.buffer_unordered(CONCURRENT_LAUNCHES);
                started
                    .for_each_concurrent(None, |(runner, calls, reports)| {
                        self.listen(runner, calls, reports)
                    })
                    .await;
                return None;
            }
            Action::ReadHoles { lane, stream, clock, is_first_look } => {
                let read = overdue::read(invocation, &stream, &clock, is_first_look).await;
                or_failure(Task::Gaps(lane), read.map(|missing| Event::HolesRead { lane, missing }))
            }
            Action::Release { lane, stream, opened_by } => {
                Event::Done(Task::Gaps(lane), self.release(&stream, opened_by).await)
            }
            Action::AskForHoles { lane, stream, holes, limit } => Event::SourceAsked {
                lane,
                answers: runner_link::ask(invocation, &stream, holes, limit).await,
            },
            Action::AskForGaps { lane, stream, gaps, limit } => {
                Event::Done(Task::Gaps(lane), self.ask_for_gaps(&stream, gaps, limit).await)
            }
            Action::Save { lane, stream, unsaved } => {
                let saved = save(invocation, &stream, &unsaved).await;
                or_failure(Task::Save(lane), saved.map(|()| Event::Saved { lane, saved: unsaved }))
            }
            Action::WriteCounts => {
                Event::Done(Task::Counts, self.write_counts().await.map(|()| None))
            }
            Action::Run(service) => Event::Done(service.into(), self.run(service).await),
        })
    }

    /// Waits for the round that does what `ask` has asked for.
    async fn await_round<T>(
        &self,
        ask: impl FnOnce(&mut Scheduler) -> Result<Receiver<Result<T>>>,
    ) -> Result<T> {
        let answered = ask(&mut self.scheduler())?;
        self.drive();
        answered.await.map_err(|_| Problem::unavailable("the request was dropped"))?
    }

    /// `None` if what `watch` looks out for has not happened within `limit`.
    async fn wait<T>(
        &self,
        limit: Span,
        watch: impl FnOnce(&mut Scheduler) -> Result<Receiver<T>>,
    ) -> Result<Option<T>> {
        let happened = watch(&mut self.scheduler())?;
        self.drive();
        Ok(self.invocation.within(limit, happened).await.and_then(Result::ok))
    }

    async fn claim(&self, pull: Pull) -> Result<Pulled> {
        let now = || self.invocation.now();
        let deadline = now() + pull.wait;
        if pull.max > 0 {
            let turns = self.await_round(|it| it.claim(pull.clone(), now())).await?;
            if !turns.is_empty() || now() >= deadline {
                return Ok(Pulled::Turns(turns));
            }
        }
        let work_arrived =
            self.wait(deadline - now(), |it| it.watch_for_work(&pull, now())).await?;
        Ok(work_arrived.map_or(Pulled::Turns(Vec::new()), |()| Pulled::AskAgain))
    }

    async fn wake(&self, news: News) -> Result<()> {
        let (invocation, host) = (&self.invocation, &self.invocation.host);
        let put_off_until = self.scheduler().hear_news(&news, invocation.now());
        self.drive();
        if let Some(until) = put_off_until {
            // An earlier dispatcher may have been told of a later time.
            let known = host.recall().await.ok().flatten().unwrap_or_default();
            host.remember(until.max(known)).await.map_err(Problem::unavailable)?;
        }
        match news.canary {
            Some(sent_at) => canary::record_return(invocation, sent_at).await,
            None => Ok(()),
        }
    }

    async fn start(&self, runner: usize, jobs: Vec<Job>) -> (usize, BTreeSet<u64>, Reports) {
        let (calls, bytes) =
            (jobs.iter().map(|job| job.call).collect(), jobs.iter().map(Job::bytes).sum());
        let reports = runner_link::run(&self.invocation, runner, jobs).await;
        self.tell(Event::Sent { bytes });
        self.drive();
        (runner, calls, reports)
    }

    async fn listen(&self, runner: usize, mut calls: BTreeSet<u64>, mut reports: Reports) {
        let congestion = || self.scheduler().congestion();
        while let Some(ready) = reports.next().await {
            // Leaving a runner unread makes it hold its outcomes, and stop reading answers.
            while let Some(eased) = congestion() {
                eased.await.ok();
            }
            for report in ready {
                calls.remove(&report.call());
                self.tell(Event::Reported { runner, report });
            }
            self.drive();
        }
        self.tell(Event::Unheard { calls });
        self.drive();
    }

    async fn release(&self, stream: &Stream, opened_by: Time) -> Result<Option<Time>> {
        self.wake(releasing::held(&self.invocation, stream, opened_by).await?).await?;
        Ok(Some(self.invocation.now()))
    }

    async fn ask_for_gaps(
        &self,
        stream: &Stream,
        gaps: Vec<MissingSeqs>,
        limit: Span,
    ) -> Result<Option<Time>> {
        let answers = runner_link::ask(&self.invocation, stream, gaps, limit).await;
        let mut news = News { streams: [stream.name.clone()].into(), ..News::default() };
        answers.iter().filter_map(|(_, tally)| *tally).for_each(|tally| news.tally += tally);
        self.wake(news).await?;
        overdue::note_asked(&self.invocation, stream, &answers).await?;
        Ok(Some(self.invocation.now()))
    }

    /// Runs a service, and tells each database's dispatcher what it has written there.
    async fn run(&self, service: Service) -> Result<Option<Time>> {
        let mut written = Vec::new();
        let next = service.run(&self.invocation, &mut written).await;
        for (there, news) in written {
            match there.database == self.invocation.database {
                true => self.wake(news).await?,
                false => link::wake_soon(&there, news),
            }
        }
        next
    }

    /// After an error the counts are dropped, since they may have been added.
    async fn write_counts(&self) -> Result<()> {
        let counts = self.scheduler().take_counts();
        if !counts.is_empty() {
            self.invocation.execute(totals::add(counts, self.invocation.now())).await?;
        }
        Ok(())
    }
}

async fn park(
    invocation: &Invocation,
    culprit: Culprit,
    refusal: String,
) -> Result<(ConversationId, Time)> {
    let id = match culprit {
        Culprit::Known(id) => Some(id),
        Culprit::FirstInLine(claim, room) => claim.first_in_line(invocation, room).await?,
    };
    let id = id.ok_or_else(|| StoreError::Refused(refusal.clone()))?;
    let until = parking::park(invocation, &id, refusal).await?;
    Ok((id, until))
}

async fn save(invocation: &Invocation, stream: &Stream, unsaved: &Unsaved) -> Result<()> {
    if let Some((record, alerts)) = &unsaved.outage {
        streams::save_outage(
            invocation,
            stream,
            record.held.clone(),
            record.suspects_json(),
            *alerts,
        )
        .await?;
    }
    if let Some(clock) = &unsaved.clock {
        overdue::save_clock(invocation, stream, clock).await?;
    }
    Ok(())
}

/// The quickest of a few round trips to the database.
async fn distance(invocation: &Invocation) -> Result<Span> {
    let mut quickest = Span::MAX;
    for _ in 0..DISTANCE_TRIES {
        let sent = invocation.now();
        invocation.execute(sql!(do_nothing)).await?;
        quickest = quickest.min(invocation.now() - sent);
    }
    Ok(quickest)
}
