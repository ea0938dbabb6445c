//! The scheduler decides what runs next, and when. It does no I/O and reads no clock.
//!
//! Its driver, the dispatcher, tells it of each [`Event`], asks it for [`Action`]s with
//! [`Scheduler::poll`], and reports how each action ended as another event.
//!
//! Its main task is the round, which does all the waiting appends, settling and claiming in one
//! transaction. A new scheduler knows nothing, and its first sweep finds all the work in D1.

mod agenda;
mod calls;
mod commits;
mod gap_watch;
mod gaps;
mod gather;
mod health;
mod inbox;
mod lane;
mod launches;
mod outage;
mod protocol;
mod pulls;
mod replies;
mod round;
#[cfg(test)]
mod testing;
mod work;

use std::rc::Rc;

use futures_channel::oneshot::Receiver;

use self::agenda::Agenda;
pub use self::agenda::Task;
use self::calls::Calls;
use self::health::Health;
pub use self::inbox::Completion;
use self::inbox::Inbox;
use self::lane::Lanes;
use self::launches::Launches;
pub use self::protocol::{Action, Culprit, Event, Job, Orders, Recorded, Report, Unsaved};
use self::pulls::Pulls;
pub use self::pulls::{ENOUGH_BYTES, Pull, bytes_of};
use self::replies::Replies;
pub use self::replies::Watch;
use self::round::Round;
pub use self::work::{ClaimRequest, Committed, Step, Steps, Work};
use crate::config::{Role, Settings};
use crate::log::Receipt;
use crate::model::{Code, Envelope, News, Result, Span, Tally, Time, Urgency};
use crate::turns::Attempt;
use crate::upkeep::Service;

/// Short of the ten idle seconds after which an object is evicted, and its counts with it.
const COUNTS_DELAY: Span = Span::seconds(8);
/// A dispatcher that a request has started serves that request first.
const FIRST_SWEEP_DELAY: Span = Span(250);

pub struct Scheduler {
    settings: Rc<Settings>,
    database: usize,
    agenda: Agenda,
    /// Decided, and not yet handed to the driver.
    actions: Vec<Action>,
    round: Round,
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
    /// The latest time at which it has promised to look for work.
    last_look: Time,
    has_swept: bool,
}

impl Scheduler {
    /// For the database with this place in `INORDER_DATABASES`.
    pub fn new(settings: Rc<Settings>, database: usize, now: Time) -> Self {
        let mut agenda = Agenda::default();
        agenda.due_by(Task::Sweep, now + FIRST_SWEEP_DELAY);
        Self {
            lanes: Lanes::new(&settings, database),
            settings,
            database,
            agenda,
            actions: Vec::new(),
            round: Round::default(),
            inbox: Inbox::default(),
            calls: Calls::default(),
            launches: Launches::default(),
            pulls: Pulls::default(),
            replies: Replies::default(),
            health: Health::default(),
            refunds: Vec::new(),
            counts: Tally::default(),
            last_alert: 0,
            last_look: Time::default(),
            has_swept: false,
        }
    }

    pub fn handle(&mut self, event: Event, now: Time) {
        match event {
            Event::Request => self.launches.note_request(now),
            Event::Alarm => self.hear_alarm(now),
            Event::Timer(at) => self.agenda.timer_rang(at),
            Event::Lingered => self.linger_or_gather(now),
            Event::Committed(work, result) => self.hear_batch(work, result, now),
            Event::Parked(result) => self.hear_parked(result),
            Event::Sent { bytes } => self.hear_sent(bytes, now),
            Event::Reported { runner, report } => self.hear_report(runner, report, now),
            Event::Unheard { calls } => self.give_up_calls(calls, now),
            Event::HolesRead { lane, missing } => self.judge_holes(lane, missing, now),
            Event::SourceAsked { lane, answers } => self.hear_source(lane, answers, now),
            Event::Saved { lane, saved } => self.hear_saved(lane, saved, now),
            Event::Done(task, next) => self.finish(task, next, now),
        }
    }

    /// What is to be done now, with the timer or the alarm for what comes next. An invocation that has
    /// used its allowance starts no task, and leaves that to the alarm's.
    pub fn poll(&mut self, now: Time, is_spent: bool) -> Orders {
        self.continue_round(now, is_spent);
        while !is_spent && let Some(task) = self.agenda.start_next(now) {
            self.start(task, now);
            self.continue_round(now, is_spent);
        }
        let (timer, alarm) = self.agenda.wakeups(now, self.settings.sweep_interval, is_spent);
        self.actions.extend(timer.map(Action::SetTimer));
        Orders { alarm, actions: std::mem::take(&mut self.actions) }
    }

    /// The next round stores `envelopes`. `layout` is how many databases their sender knows of.
    pub fn append(
        &mut self,
        envelopes: Vec<Envelope>,
        layout: usize,
    ) -> Result<Receiver<Result<Vec<Receipt>>>> {
        let answered = self.inbox.add(envelopes, layout, &self.settings.bounds)?;
        self.agenda.due_now(Task::Round);
        Ok(answered)
    }

    /// The next round completes a pull worker's turn.
    pub fn complete(&mut self, completion: Completion) -> Result<Receiver<Result<()>>> {
        // A stream with a bad setting has no rounds.
        self.settings.streams.of(&completion.turn.conversation).check()?;
        let answered = self.inbox.add_completion(completion, &self.settings.bounds)?;
        self.agenda.due_now(Task::Round);
        Ok(answered)
    }

    /// Resolves to the number of a change that may have ended the watched seq.
    pub fn watch_for_reply(&mut self, watch: &Watch, now: Time) -> Result<Receiver<u64>> {
        self.replies.watch(watch, now)
    }

    /// Returns the time until which messages are put off, if that is later than any known before.
    pub fn hear_news(&mut self, news: &News, now: Time) -> Option<Time> {
        self.count(news.tally, now);
        match news.urgency {
            Urgency::Now if self.is_producer() => self.agenda.due_now(Service::Relay),
            Urgency::Now => self.agenda.due_now(Task::Round),
            Urgency::Within(span) => {
                self.last_look = self.last_look.max(now + span);
                self.agenda.due_by(Task::Look, now + span);
            }
            Urgency::Never => {}
        }
        if news.has_rebuild {
            self.agenda.due_now(Service::Rebuild);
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

    /// Fails, saying which, if the database is full or rounds are not committing.
    pub fn health(&self, now: Time) -> Result<()> {
        self.health.check(now)
    }

    /// The counts that are not written yet. The caller writes them.
    pub fn take_counts(&mut self) -> Tally {
        std::mem::take(&mut self.counts)
    }

    fn start(&mut self, task: Task, now: Time) {
        match task {
            Task::Round => self.start_round(now),
            Task::Gaps(lane) => self.look_for_holes(lane, now),
            Task::Save(lane) => self.save(lane, now),
            Task::Service(service) => self.actions.push(Action::Run(service)),
            Task::Counts => self.actions.push(Action::WriteCounts),
            Task::Look => {
                self.agenda.due_now(Task::Round);
                self.finish(task, Ok(Some(self.last_look).filter(|&last| last > now)), now);
            }
            Task::Launch => {
                self.launch_deferred(now);
                self.finish(task, Ok(None), now);
            }
            Task::Sweep => {
                let next = self.sweep(now);
                self.finish(task, Ok(Some(next)), now);
            }
        }
    }

    /// `next` is when the task is due again.
    fn finish(&mut self, task: Task, next: Result<Option<Time>>, now: Time) {
        match (task, &next) {
            (_, Err(problem)) => {
                self.actions.push(Action::Log(task.failure_event(), problem.clone()));
                if problem.code == Code::OverQuota && self.health.is_quota_alert_due(now) {
                    self.actions.push(Action::Alert(problem.clone()));
                }
            }
            (Task::Service(Service::Conditions), _) => self.agenda.alerts_are_due(),
            (Task::Gaps(lane), _) => self.lanes[lane].gaps.note_look(now),
            _ => {}
        }
        self.agenda.finish(task, next.ok(), now);
    }

    /// Makes every task due, in case whatever should have done so was lost. Returns when to sweep again.
    fn sweep(&mut self, now: Time) -> Time {
        self.has_swept = true;
        Service::swept(&self.settings).for_each(|service| self.agenda.due_now(service));
        if !self.is_producer() {
            self.agenda.due_now(Task::Round);
            let with_source =
                self.lanes.iter().enumerate().filter(|it| it.1.stream.gaps.source.is_some());
            with_source.for_each(|(lane, _)| self.agenda.due_now(Task::Gaps(lane)));
        }
        // A sweep is also what notices these ages being reached.
        let streams = self.settings.streams.iter();
        let ages =
            streams.flat_map(|it| [it.backlog_alert, it.retention, it.forget_after]).flatten();
        now + ages
            .map(|age| age.max(Span::seconds(1)))
            .fold(self.settings.sweep_interval, Span::min)
    }

    fn hear_alarm(&mut self, now: Time) {
        self.agenda.alarm_rang();
        if !self.has_swept {
            self.agenda.due_now(Task::Sweep);
        }
        self.launches.start_new_chain();
        self.launch_deferred(now);
    }

    fn count(&mut self, tally: Tally, now: Time) {
        if !tally.is_empty() {
            self.counts += tally;
            self.agenda.due_by(Task::Counts, now + COUNTS_DELAY);
        }
    }

    fn is_producer(&self) -> bool {
        self.settings.role == Role::Producer
    }
}
