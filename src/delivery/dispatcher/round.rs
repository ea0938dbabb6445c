//! A round: the appends, outcomes, deadlines and claims that have gathered, in one transaction.
//! The more that arrives while one is in flight, the more the next one carries.

use std::rc::Rc;

use super::inbox::WaitingAppend;
use super::schedule::Chore;
use super::transaction::{AppendsDone, ClaimRequest, TurnWork, TurnsDone, commit};
use super::{Dispatcher, State};
use crate::config::Role;
use crate::conversation::Change;
use crate::invocation::Invocation;
use crate::model::problem::{Problem, Result};
use crate::model::time::{Span, Time};

/// Gathers stamps, so that one notice carries many.
const NOTICE_DELAY: Span = Span(200);
/// Under load, a round waits for company in steps this long, for as long as more keeps coming.
const LINGER_STEP: Span = Span(1);
const LINGER_STEPS: usize = 4;

impl Dispatcher {
    pub(super) async fn round(self: &Rc<Self>, invocation: &Invocation) -> Result<Option<Time>> {
        self.linger(invocation).await;
        let mut appends = self.state().inbox.take_appends();
        let dispatches =
            invocation.settings.role != Role::Producer && invocation.settings.check().is_ok();
        // After a failure the two parts go apart, so that a fault in one cannot stop the other.
        if !dispatches || self.state().schedule.has_failed(Chore::Round) {
            let done = commit(invocation, &appends, None).await.map(|(done, _)| done);
            self.state().answer(
                invocation,
                std::mem::take(&mut appends),
                done.map_err(Problem::from),
            );
        }
        if !dispatches {
            return Ok(None);
        }

        let started = invocation.now();
        let mut work = self.state().gather(invocation);
        match commit(invocation, &appends, Some(&mut work)).await.map_err(Problem::from) {
            Ok((appends_done, turns_done)) => {
                self.state().calls.renewed(
                    &work.renewals,
                    invocation.settings.streams.default.turns.lease,
                    started,
                );
                let next = self.follow_up(invocation, turns_done);
                self.state().answer(invocation, appends, Ok(appends_done));
                Ok(next)
            }
            Err(problem) => {
                let mut state = self.state();
                state.answer(invocation, appends, Err(problem.clone()));
                state.put_back(invocation, work, &problem);
                Err(problem)
            }
        }
    }

    /// A round trip costs far more than one more item in it. A lone message does not wait.
    async fn linger(&self, invocation: &Invocation) {
        let mut seen = 0;
        for _ in 0..LINGER_STEPS {
            let (arrivals, expected) = {
                let state = self.state();
                (state.inbox.arrivals(), state.recent_arrivals)
            };
            if arrivals == seen || expected < 2 {
                break;
            }
            seen = arrivals;
            invocation.host.sleep(LINGER_STEP).await;
        }
        let mut state = self.state();
        state.recent_arrivals = state.inbox.arrivals().max(state.recent_arrivals / 2);
    }

    /// Acts on a round that has committed, and returns when the next one is due.
    fn follow_up(self: &Rc<Self>, invocation: &Invocation, done: TurnsDone) -> Option<Time> {
        let TurnsDone { changes, claimed, due_work } = done;
        let (settings, now) = (&invocation.settings, invocation.now());
        changes.iter().for_each(|change| change.log(invocation));
        let started = claimed.iter().flatten().map(|turn| turn.tally);
        for tally in changes.iter().map(Change::tally).chain(started) {
            self.state().count(tally, now);
        }

        let next_claim = if settings.streams.default.handler.delivery.is_push() {
            let open = |claimed| self.state().calls.open(claimed, now);
            self.launch(invocation, claimed.into_iter().flatten().map(open).collect());
            let room = self.state().calls.room(settings);
            let has_work =
                due_work.first_attempts > 0 || (due_work.retries > 0 && room.retries > 0);
            (room.slots > 0 && has_work).then_some(now)
        } else {
            self.state().pulls.end_round(claimed, &due_work, now)
        };

        let state = &mut *self.state();
        if due_work.last_alert > std::mem::replace(&mut state.last_alert, due_work.last_alert) {
            state.schedule.due_by(Chore::Alerts, now);
        }
        let has_more = !due_work.overdue.is_empty() || !state.inbox.reports.is_empty();
        let deadline = due_work.next_deadline(settings);
        state.inbox.overdue = due_work.overdue;
        let next = [has_more.then_some(now), next_claim, deadline, state.calls.next_renewal()];
        next.into_iter().flatten().min()
    }
}

impl State {
    fn gather(&mut self, invocation: &Invocation) -> TurnWork {
        let settings = &invocation.settings;
        let overdue = std::mem::take(&mut self.inbox.overdue);
        let renewals =
            self.calls.renewals(&overdue, settings.streams.default.turns.lease, invocation.now());
        let room = self.calls.room(settings);
        let takes = match self.inbox.unsure.take() {
            _ if !settings.streams.default.handler.delivery.is_push() => {
                self.pulls.begin_round(invocation)
            }
            Some(claim) => vec![ClaimRequest::recover(claim)],
            None if room.slots > 0 => vec![ClaimRequest::new(
                invocation,
                settings.streams.default.turns.lease,
                room,
                None,
            )],
            None => Vec::new(),
        };
        TurnWork { reports: self.inbox.take_reports(), renewals, overdue, takes }
    }

    fn answer(
        &mut self,
        invocation: &Invocation,
        appends: Vec<WaitingAppend>,
        done: Result<AppendsDone>,
    ) {
        let (now, is_producer) = (invocation.now(), invocation.settings.role == Role::Producer);
        // Even after an error: the batch may have committed.
        if is_producer && !appends.is_empty() {
            self.schedule.due_by(Chore::Relay, now);
        }
        if self.inbox.has_appends() {
            self.schedule.due_by(Chore::Round, now);
        }
        let answers = appends.into_iter().map(|append| append.answer);
        match done {
            Err(problem) => answers.for_each(|answer| drop(answer.send(Err(problem.clone())))),
            Ok(AppendsDone { receipts, written }) => {
                for (answer, receipts) in answers.zip(receipts) {
                    answer.send(receipts.map(|receipts| written.finalize(receipts))).ok();
                }
                self.count(written.tally, now);
                if !is_producer && !written.heads.is_empty() {
                    self.stamps.extend(written.heads);
                    self.schedule.due_by(Chore::Notices, now + NOTICE_DELAY);
                }
            }
        }
    }

    fn put_back(&mut self, invocation: &Invocation, mut work: TurnWork, problem: &Problem) {
        self.inbox.put_back(work.reports);
        match invocation.settings.streams.default.handler.delivery.is_push() {
            true => self.inbox.unsure = work.takes.pop().map(|take| take.claim),
            false => self.pulls.fail_round(work.takes, problem),
        }
    }
}
