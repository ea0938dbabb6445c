//! A round: the appends, outcomes, deadlines and claims that have gathered, in one transaction.
//! The more that arrives while one is in flight, the more the next one carries.
//!
//! If D1 refuses the batch, it is sent again in smaller and smaller parts, until the fault is found.

use std::collections::BTreeSet;

use super::commits::Fate;
use super::{Action, Committed, Culprit, Scheduler, Task, Work};
use crate::conversation::Change;
use crate::model::{ConversationId, Problem, Result, Span, Time};
use crate::store::StoreError;
use crate::upkeep::Service;

/// Under load, a round waits up to four times this long, so that more writes share one batch.
const LINGER_STEP: Span = Span(1);
const LINGER_STEPS: usize = 4;
/// After this long with no round, the load has passed.
const LULL: Span = Span(100);
/// How long overdue work is left alone after a round that could do nothing about any of it.
const IDLE_OVERDUE: Span = Span(250);

/// The round that is under way, or else the last one.
#[derive(Default)]
pub struct Round {
    /// How many arrivals it waits for: what the last one carried, or half of what that one expected.
    expected: usize,
    /// How many there were at each of its waits.
    lingered: Vec<usize>,
    started: Time,
    ended: Time,
    /// What is still to be sent. The last goes first.
    parts: Vec<Work>,
    /// Nothing is in flight, so the next part may go.
    may_continue: bool,
    has_split: bool,
    failure: Option<Problem>,
    /// It has claims that only look for what a failed batch may have taken.
    only_looks: bool,
    /// It began with overdue work, and has changed nothing so far.
    is_fruitless: bool,
}

impl Scheduler {
    pub(super) fn start_round(&mut self, now: Time) {
        let expected = if now - self.round.ended < LULL { self.round.expected } else { 0 };
        self.round = Round { expected, ..Round::default() };
        self.linger_or_gather(now);
    }

    /// A round trip costs far more than one more item in it. A lone message does not wait.
    pub(super) fn linger_or_gather(&mut self, now: Time) {
        let (arrivals, round) = (self.inbox.count() + self.calls.outcomes(), &mut self.round);
        // Stopping at the first pause would leave the work in two groups that take turns.
        let are_all_here = round.lingered.last() == Some(&arrivals) && arrivals >= round.expected;
        if round.expected >= 2 && !are_all_here && round.lingered.len() < LINGER_STEPS {
            round.lingered.push(arrivals);
            return self.actions.push(Action::Linger(LINGER_STEP));
        }

        let expected = arrivals.max(round.expected / 2);
        let is_fruitless = self.lanes.iter().any(|lane| !lane.due.overdue.is_empty());
        let mut work = self.gather(now);
        // After a failure the appends go apart, so that a fault in one part cannot stop the other.
        let appends = self.agenda.has_failed(Task::Round).then(|| work.split_off_appends());
        self.round = Round {
            expected,
            started: now,
            only_looks: work.claims.iter().any(|request| request.room.is_none()),
            parts: [work].into_iter().chain(appends.flatten()).collect(),
            may_continue: true,
            is_fruitless,
            ..Round::default()
        };
    }

    /// Sends the next part, or ends the round.
    pub(super) fn continue_round(&mut self, now: Time, is_spent: bool) {
        if !std::mem::take(&mut self.round.may_continue) {
            return;
        }
        while let Some(work) = self.round.parts.pop() {
            if !(is_spent && self.round.has_split) {
                self.health.busy_since = Some(now);
                return self.actions.push(Action::Commit(work));
            }
            // The next round takes these up again, in an invocation that has its allowance.
            self.put_back(work, &Problem::overloaded(), Fate::NotWritten);
            self.agenda.due_now(Task::Round);
        }
        let next = self.end_round(now);
        self.finish(Task::Round, next, now);
    }

    pub(super) fn hear_batch(
        &mut self,
        mut work: Work,
        result: Result<Committed, StoreError>,
        now: Time,
    ) {
        let sent = self.health.busy_since.take().unwrap_or(now);
        self.round.may_continue = true;
        let error = match result {
            Ok(committed) => {
                self.round.is_fruitless &= !committed.changes.iter().any(Change::is_changed);
                return self.act_on_commit(work, committed, sent, now);
            }
            Err(error) => error,
        };
        // Where nothing was written, smaller parts may get through.
        let first = match error {
            StoreError::Refused(_) | StoreError::Stale => work.split(),
            StoreError::Full => work.split_off_appends(),
            _ => None,
        };
        match first {
            Some(first) => {
                self.round.parts.extend([work, first]);
                self.round.has_split = true;
            }
            None => self.give_up(work, error, now),
        }
    }

    /// Deals with work that did not commit and cannot be made smaller. If SQL refuses one
    /// conversation or one append, the fault stays with that, and the round has not failed.
    fn give_up(&mut self, work: Work, error: StoreError, now: Time) {
        let (fate, refusal) = match &error {
            StoreError::Refused(cause) => (Fate::Refused, Some(cause.clone())),
            StoreError::Unknown(_) => (Fate::Unknown, None),
            _ => (Fate::NotWritten, None),
        };
        let is_full = matches!(error, StoreError::Full);
        if is_full {
            self.health.note_full(now);
        }
        let is_bad_append = work.has_only_appends() && (is_full || fate == Fate::Refused);
        let (culprit, problem) = (Culprit::of(&work), Problem::from(error));
        self.put_back(work, &problem, fate);

        match culprit.zip(refusal) {
            Some((culprit, refusal)) => {
                self.round.may_continue = false;
                self.actions.push(Action::Park(culprit, refusal));
            }
            None if is_bad_append => self.actions.push(Action::Log("append_refused", problem)),
            None => self.round.failure = Some(problem),
        }
    }

    pub(super) fn hear_parked(&mut self, result: Result<(ConversationId, Time)>) {
        self.round.may_continue = true;
        match result {
            Ok((id, until)) => self.calls.park(&id, until),
            Err(problem) => self.round.failure = Some(problem),
        }
    }

    /// Returns when the next round is due.
    fn end_round(&mut self, now: Time) -> Result<Option<Time>> {
        self.round.ended = now;
        // Even after an error: the batch may have committed.
        if self.is_producer() {
            self.agenda.due_now(Service::Relay);
        }
        if self.inbox.count() > 0 {
            self.agenda.due_now(Task::Round);
        }
        if let Some(problem) = self.round.failure.take() {
            self.health.round_failed(self.round.started);
            self.pulls.fail_round(&problem);
            return Err(problem);
        }
        if self.round.only_looks {
            // That was a read, and does not show that writes work again.
            self.agenda.retry_now(Task::Round);
        } else if self.health.round_committed(now) {
            self.lanes.iter_mut().for_each(|lane| lane.gaps.note_absence(&lane.stream, now));
        }
        self.schedule_gaps(now);

        let mut next = vec![self.calls.next_step(), self.pulls.end_round(&self.lanes, now)];
        for lane in self.lanes.iter() {
            let room =
                self.room_in(lane, &BTreeSet::new(), now).filter(|_| lane.may_start_turns(now));
            let can_push = room
                .is_some_and(|it| lane.due.first_attempts + lane.due.retries.min(it.retries) > 0);
            let overdue_at = if self.round.is_fruitless { now + IDLE_OVERDUE } else { now };
            next.extend([
                can_push.then(|| lane.opens_at(now)),
                (!lane.due.overdue.is_empty()).then_some(overdue_at),
                lane.due.next_deadline(),
            ]);
        }
        Ok(next.into_iter().flatten().min())
    }
}

impl Culprit {
    /// Of work that is one conversation, or one claim.
    fn of(work: &Work) -> Option<Self> {
        let first_in_line =
            |it: &super::ClaimRequest| Some(Self::FirstInLine(it.claim.clone(), it.room?));
        let known = work.steps.0.keys().next().cloned().map(Self::Known);
        known.or_else(|| work.claims.first().and_then(first_in_line))
    }
}

#[cfg(test)]
mod tests {
    use super::super::Event;
    use super::super::testing::{append, commit_in, scheduler};
    use super::*;

    #[test]
    fn a_lone_append_is_sent_at_once_and_those_that_come_meanwhile_share_the_next_batch() {
        let mut scheduler = scheduler(&[]);
        let _first = append(&mut scheduler, "a");
        let work = commit_in(&mut scheduler, Time(0)).unwrap();
        let _later = ["b", "c"].map(|id| append(&mut scheduler, id));
        assert!(commit_in(&mut scheduler, Time(1)).is_none());

        scheduler.handle(Event::Committed(work, Ok(Committed::default())), Time(2));
        assert_eq!(commit_in(&mut scheduler, Time(2)).unwrap().appends.len(), 2);
    }

    #[test]
    fn a_refused_batch_is_halved_until_only_the_append_at_fault_fails() {
        let mut scheduler = scheduler(&[]);
        let answers = ["a", "b", "bad", "d"].map(|id| append(&mut scheduler, id));
        while let Some(work) = commit_in(&mut scheduler, Time(0)) {
            let is_refused =
                work.appends.iter().any(|it| it.envelopes[0].conversation.as_str() == "bad");
            let receipts = work.appends.iter().map(|_| Ok(Vec::new())).collect();
            let result = match is_refused {
                true => Err(StoreError::Refused("no".into())),
                false => Ok(Committed { receipts, ..Committed::default() }),
            };
            scheduler.handle(Event::Committed(work, result), Time(0));
        }
        let are_stored = answers.map(|mut answer| answer.try_recv().unwrap().unwrap().is_ok());
        assert_eq!(are_stored, [true, true, false, true]);
        assert!(!scheduler.agenda.has_failed(Task::Round));
    }
}
