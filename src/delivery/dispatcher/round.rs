//! A round: the appends, outcomes, deadlines and claims that have gathered, in one transaction.
//! The more that arrives while one is in flight, the more the next one carries.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::follow_up::Fate;
use super::schedule::Chore;
use super::{Dispatcher, State};
use crate::config::Role;
use crate::conversation::Change;
use crate::invocation::Invocation;
use crate::model::problem::{Problem, Result};
use crate::model::time::{Span, Time};
use crate::store::StoreError;

/// Under load, a round waits up to four times this long, so that more writes share one batch.
const LINGER_STEP: Span = Span(1);
const LINGER_STEPS: usize = 4;
/// After this long with no round, the load has passed.
const LULL: Span = Span(100);
/// How long overdue work is left alone after a round that could do nothing about any of it.
const IDLE_OVERDUE: Span = Span(250);

impl Dispatcher {
    pub(super) async fn round(self: &Rc<Self>, invocation: &Invocation) -> Result<Option<Time>> {
        self.linger(invocation).await;
        let started = invocation.now();
        let knew_of_overdue = self.state().lanes.iter().any(|lane| !lane.due.overdue.is_empty());
        let mut work = self.state().gather(invocation);
        let only_looks = work.claims.iter().any(|request| request.room.is_none());
        // After a failure the appends go apart, so that a fault in one part cannot stop the other.
        let appends =
            self.state().schedule.has_failed(Chore::Round).then(|| work.split_off_appends());
        let mut parts: Vec<_> = [Some(work), appends.flatten()].into_iter().flatten().collect();

        let (mut failure, mut has_changed, mut has_split) = (None, false, false);
        while let Some(mut work) = parts.pop() {
            let sent = invocation.now();
            if invocation.is_spent() && has_split {
                // The next round takes these up again, in an invocation that has its allowance.
                self.state().put_back(work, &Problem::overloaded(), Fate::NotWritten);
                self.state().schedule.due_by(Chore::Round, sent);
                continue;
            }
            self.state().health.busy_since = Some(sent);
            let result = work.commit(invocation).await;
            self.state().health.busy_since = None;
            let error = match result {
                Ok(committed) => {
                    has_changed |= committed.changes.iter().any(Change::is_changed);
                    self.follow_up(invocation, work, committed, sent);
                    continue;
                }
                Err(error) => error,
            };
            // Where nothing was written, smaller parts may get through.
            let first = match error {
                StoreError::Refused(_) | StoreError::Stale => work.split(),
                StoreError::Full => work.split_off_appends(),
                _ => None,
            };
            has_split |= first.is_some();
            match first {
                Some(first) => parts.extend([work, first]),
                None => failure = self.give_up(invocation, work, error).await.err().or(failure),
            }
        }
        let mut state = self.state();
        match (&failure, only_looks) {
            (Some(_), _) => state.health.round_failed(started),
            // Looking for what a failed claim took is a read, and does not show that writes work again.
            (None, true) => state.schedule.try_in_earnest(Chore::Round, invocation.now()),
            (None, false) => state.note_committed(invocation.now()),
        }
        state.end_round(invocation, failure, knew_of_overdue && !has_changed)
    }

    /// A round trip costs far more than one more item in it. A lone message does not wait.
    async fn linger(&self, invocation: &Invocation) {
        let is_busy = invocation.now() - self.state().last_round_ended < LULL;
        let expected = if is_busy { self.state().recent_arrivals } else { 0 };
        let mut seen = 0;
        for _ in 0..LINGER_STEPS {
            let arrivals = self.state().arrivals();
            // Stopping at the first pause would leave the work in two groups that take turns.
            if expected < 2 || arrivals == seen && arrivals >= expected {
                break;
            }
            seen = arrivals;
            invocation.host.sleep(LINGER_STEP).await;
        }
        let mut state = self.state();
        state.recent_arrivals = state.arrivals().max(expected / 2);
    }
}

impl State {
    fn arrivals(&self) -> usize {
        self.inbox.count() + self.calls.outcomes()
    }

    fn note_committed(&mut self, now: Time) {
        if self.health.round_committed(now) {
            self.lanes.iter_mut().for_each(|lane| lane.gaps.note_absence(&lane.stream, now));
        }
    }

    /// Returns when the next round is due.
    fn end_round(
        &mut self,
        invocation: &Invocation,
        failure: Option<Problem>,
        was_fruitless: bool,
    ) -> Result<Option<Time>> {
        let now = invocation.now();
        self.last_round_ended = now;
        // Even after an error: the batch may have committed.
        if invocation.settings.role == Role::Producer {
            self.schedule.due_by(Chore::Relay, now);
        }
        if self.inbox.count() > 0 {
            self.schedule.due_by(Chore::Round, now);
        }
        if let Some(problem) = failure {
            self.pulls.fail_round(&problem);
            return Err(problem);
        }

        self.schedule_gaps(now);

        let mut next = vec![self.calls.next_errand(), self.pulls.end_round(&self.lanes, now)];
        for lane in self.lanes.iter() {
            let room =
                self.room_in(lane, &BTreeSet::new(), invocation).filter(|_| !lane.due.is_closed());
            let can_push = room
                .is_some_and(|it| lane.due.first_attempts + lane.due.retries.min(it.retries) > 0);
            let overdue_at = if was_fruitless { now + IDLE_OVERDUE } else { now };
            next.extend([
                can_push.then(|| lane.opens_at(now)),
                (!lane.due.overdue.is_empty()).then_some(overdue_at),
                lane.due.next_deadline(),
            ]);
        }
        Ok(next.into_iter().flatten().min())
    }
}
