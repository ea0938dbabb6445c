//! The pushed turns in flight: their slots, their runners, their leases, and their outcomes until
//! those are recorded.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use futures_channel::oneshot;

use super::{Job, Step, Steps};
use crate::config::Stream;
use crate::conversation::state::Conversation;
use crate::host::{Cause, Failure};
use crate::model::limits::{self, Bounds};
use crate::model::{ConversationId, Span, Time};
use crate::turns::claim::Claimed;
use crate::turns::{Attempt, Outcome};

/// A call ends this long before its ceiling, so that it is recorded as a time-out, which waits
/// its turn on the retry ladder, and not as a lapse, which does not.
const TIMEOUT_MARGIN: Span = Span(250);
/// A shorter `TURN_TIMEOUT` may never leave time for a call. Its turns must fail, and so say why.
const SANE_TIMEOUT: Span = Span::seconds(1);
/// How long past its ceiling a silent call keeps its slot.
const GRACE: Span = Span::seconds(5);
/// How long a runner that was found full is left alone.
const EXCLUSION: Span = Span::seconds(5);

#[derive(Default)]
pub struct Calls {
    made: u64,
    /// From a turn's claim until its outcome is recorded. Each takes a slot, unless it is parked.
    open: BTreeMap<u64, Call>,
    excluded_until: BTreeMap<usize, Time>,
    outcome_bytes: usize,
    /// Those who have stopped listening to their runners until outcomes have been recorded.
    paused_listeners: Vec<oneshot::Sender<()>>,
    /// Until then, a call that seems silent may have an outcome that waits in its runner.
    congested_until: Time,
}

struct Call {
    attempt: Attempt,
    stream: Rc<Stream>,
    runner: Option<usize>,
    is_retry: bool,
    /// Its last attempt may have taken a runner down, so it shares none.
    is_alone: bool,
    renew_at: Time,
    /// Its turn may have been withdrawn, which a renewal finds out.
    needs_check: bool,
    /// As its claim or its last renewal found.
    has_lease: bool,
    ceiling: Time,
    /// Lets the outcome be settled without a read.
    as_claimed: Option<Conversation>,
    outcome: Option<Rc<Outcome>>,
    parked_until: Option<Time>,
}

impl Calls {
    /// How many slots of `stream` are taken, and how many of them by retries, once `freed` are closed.
    pub fn load(&self, stream: &Rc<Stream>, freed: &BTreeSet<u64>) -> (usize, usize) {
        let has_slot = |(number, call): &(&u64, &Call)| {
            let has_ended_while_parked = call.parked_until.is_some() && call.outcome.is_some();
            Rc::ptr_eq(&call.stream, stream) && !has_ended_while_parked && !freed.contains(number)
        };
        self.open.iter().filter(has_slot).fold((0, 0), |(all, retries), (_, call)| {
            (all + 1, retries + usize::from(call.is_retry))
        })
    }

    pub fn attempt(&self, call: u64) -> Option<&Attempt> {
        self.open.get(&call).map(|call| &call.attempt)
    }

    pub fn open(&mut self, claimed: Claimed, stream: &Rc<Stream>, database: usize) -> Job {
        let Claimed { conversation, conversation_json, turn, json, is_replay, .. } = claimed;
        let attempt = Attempt { id: turn.id(&conversation.id), lease: turn.holder };
        self.made += 1;
        let call = Call {
            attempt: attempt.clone(),
            stream: stream.clone(),
            runner: None,
            is_retry: turn.attempt > 1,
            is_alone: stream.handler.delivery.is_in_process() && turn.has_uncounted_attempt(),
            renew_at: turn.due_at - turn.lease * 2 / 3,
            needs_check: false,
            has_lease: true,
            ceiling: turn.ceiling,
            as_claimed: Some(conversation),
            outcome: None,
            parked_until: None,
        };
        self.open.insert(self.made, call);
        let as_claimed = stream.handler.endpoint.is_none().then_some(conversation_json);
        Job {
            call: self.made,
            attempt,
            timeout: Span::ZERO,
            turn: json,
            as_claimed,
            database,
            is_replay,
        }
    }

    /// Ends a call that could not start before its ceiling, and says whether it has. That is no fault
    /// of the handler's, so the attempt does not count.
    pub fn end_if_too_late(&mut self, call: u64, now: Time) -> bool {
        let is_late =
            |call: &Call| call.ceiling <= now && call.stream.turns.timeout >= SANE_TIMEOUT;
        let is_too_late = self.open.get(&call).is_some_and(is_late);
        if is_too_late {
            let error = "TURN_TIMEOUT ran out before inorder could call the handler.";
            self.end(call, Outcome::Uncounted(Failure::of(Cause::TimedOut, error)));
        }
        is_too_late
    }

    /// Shares out jobs, lowest-numbered runner first, so that the idle ones sleep.
    pub fn place(
        &mut self,
        jobs: Vec<Job>,
        per_runner: usize,
        now: Time,
    ) -> BTreeMap<usize, Vec<Job>> {
        self.excluded_until.retain(|_, until| *until > now);
        let per_runner = per_runner.max(1);
        let weight = |call: &Call| if call.is_alone { per_runner } else { 1 };
        let mut loads: BTreeMap<_, _> =
            self.excluded_until.keys().map(|&it| (it, per_runner)).collect();
        for (runner, call) in self.open.values().filter_map(|call| Some((call.runner?, call))) {
            *loads.entry(runner).or_default() += weight(call);
        }
        let mut placed = BTreeMap::<_, Vec<_>>::new();
        for job in jobs {
            let Some(call) = self.open.get_mut(&job.call) else { continue };
            let has_room =
                |runner: &usize| loads.get(runner).unwrap_or(&0) + weight(call) <= per_runner;
            if let Some(runner) = (0..).find(has_room) {
                *loads.entry(runner).or_default() += weight(call);
                call.runner = Some(runner);
                let left = call.ceiling - now;
                let timeout = Span(left.0 - TIMEOUT_MARGIN.min(left / 10).0);
                placed.entry(runner).or_default().push(Job { timeout, ..job });
            }
        }
        placed
    }

    pub fn exclude(&mut self, runner: usize, now: Time) {
        self.excluded_until.insert(runner, now + EXCLUSION);
    }

    /// The call keeps its slot until the outcome is recorded, so that outcomes cannot pile up.
    pub fn end(&mut self, call: u64, outcome: Outcome) {
        if let Some(call) = self.open.get_mut(&call).filter(|call| call.outcome.is_none()) {
            self.outcome_bytes += call.parked_until.map_or(outcome.size(), |_| 0);
            (call.outcome, call.runner) = (Some(Rc::new(outcome)), None);
        }
    }

    /// Has the failures of `attempts` recorded as part of an outage, where they are not recorded yet.
    pub fn uncount(&mut self, attempts: &[Attempt]) {
        for call in self.open.values_mut().filter(|call| attempts.contains(&call.attempt)) {
            if let Some(Outcome::Failed(failure)) = call.outcome.as_deref() {
                call.outcome = Some(Rc::new(Outcome::Uncounted(failure.clone())));
            }
        }
    }

    /// Frees the slot of a call whose outcome is recorded, or will never be heard.
    pub fn close(&mut self, call: u64) {
        self.outcome_bytes -= self.open.remove(&call).map_or(0, |call| call.waiting_bytes());
    }

    /// `Some` if no more outcomes should be read for now. It resolves when it is time to ask again.
    pub fn congestion(&mut self, bounds: &Bounds) -> Option<oneshot::Receiver<()>> {
        (self.outcome_bytes > bounds.waiting_outcome_bytes).then(|| {
            let (listener, eased) = oneshot::channel();
            self.paused_listeners.push(listener);
            eased
        })
    }

    /// Has those who stopped listening ask again.
    pub fn ease(&mut self) {
        self.paused_listeners.clear();
    }

    pub fn outcomes(&self) -> usize {
        self.open
            .values()
            .filter(|call| call.outcome.is_some() && call.parked_until.is_none())
            .count()
    }

    /// Has the next round look at the conversation's calls, whose turns may have been withdrawn.
    pub fn check_soon(&mut self, id: &ConversationId) {
        self.of(id).for_each(|call| call.needs_check = true);
    }

    pub fn park(&mut self, id: &ConversationId, until: Time) {
        let freed: usize = self.of(id).map(|call| call.waiting_bytes()).sum();
        self.outcome_bytes -= freed;
        self.of(id).for_each(|call| call.parked_until = Some(until));
    }

    /// Adds the outcomes that one round has room for, and the renewals that are due. A conversation
    /// that is overdue gets its outcome or its renewal whatever the room, so that no lease lapses
    /// while its attempt is running or has ended.
    pub fn add_steps(
        &mut self,
        steps: &mut Steps,
        overdue: &mut BTreeSet<ConversationId>,
        bounds: &Bounds,
        now: Time,
    ) {
        if !self.paused_listeners.is_empty() {
            self.congested_until = now + GRACE;
        }
        let is_congested = now < self.congested_until;
        self.open.retain(|_, it| it.outcome.is_some() || is_congested || now < it.ceiling + GRACE);
        // When one renewal is due, those that soon will be share its round trip.
        let any_is_due =
            self.open.values().any(|call| call.outcome.is_none() && call.renew_at <= now);
        let (mut outcomes, mut bytes) = (0, 0);
        for (&number, call) in &mut self.open {
            let id = &call.attempt.id.conversation;
            let is_overdue = overdue.contains(id);
            let sharing = if any_is_due { call.stream.turns.lease / 6 } else { Span::ZERO };
            if call.parked_until.is_some_and(|until| until > now) {
                overdue.remove(id);
            } else if let Some(outcome) = &call.outcome {
                if outcomes < bounds.outcomes_per_round && bytes < limits::REQUEST_BYTES {
                    (outcomes, bytes) = (outcomes + 1, bytes + outcome.size());
                    let (attempt, outcome) = (call.attempt.clone(), outcome.clone());
                    steps.add(
                        id,
                        Step::Settle { call: number, attempt, outcome },
                        call.as_claimed.take(),
                    );
                } else {
                    overdue.remove(id);
                }
            } else if is_overdue || call.needs_check || call.renew_at <= now + sharing {
                (call.as_claimed, call.needs_check) = (None, false);
                steps.add(id, Step::Renew { call: number, attempt: call.attempt.clone() }, None);
                // The round may take until after the ceiling, and the outcome come in time meanwhile.
                let may_yet_succeed =
                    if now < call.ceiling { call.has_lease } else { is_congested };
                if may_yet_succeed {
                    overdue.remove(id);
                }
            }
        }
    }

    /// Returns the runner that has the call.
    pub fn renewed(&mut self, call: u64, at: Time, has_lease: bool) -> Option<usize> {
        let call = self.open.get_mut(&call)?;
        call.has_lease = has_lease;
        call.renew_at = at + (call.stream.turns.lease / 3).max(Span(1));
        if call.outcome.is_none() {
            call.parked_until = None;
        }
        call.runner
    }

    /// When an outcome or a renewal next needs a round.
    pub fn next_step(&self) -> Option<Time> {
        let due = |call: &Call| {
            let at = if call.outcome.is_some() || call.needs_check {
                Time::default()
            } else {
                call.renew_at
            };
            at.max(call.parked_until.unwrap_or_default())
        };
        self.open.values().map(due).min()
    }

    fn of(&mut self, id: &ConversationId) -> impl Iterator<Item = &mut Call> {
        self.open.values_mut().filter(move |call| call.attempt.id.conversation == *id)
    }
}

impl Call {
    /// A parked outcome may wait for long, and must not stop the others from being heard.
    fn waiting_bytes(&self) -> usize {
        self.outcome.as_ref().filter(|_| self.parked_until.is_none()).map_or(0, |it| it.size())
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{attempt, id, scheduler};
    use super::*;

    /// A call in each of these conversations. Those in capitals must run alone.
    fn open(conversations: &[&str]) -> (Calls, Vec<Job>) {
        let (stream, mut calls) =
            (scheduler(&[]).settings.streams.default.clone(), Calls::default());
        let open = |(call, name): (u64, &&str)| {
            let open = Call {
                attempt: attempt(name, 1),
                stream: stream.clone(),
                runner: None,
                is_retry: false,
                is_alone: name.contains(char::is_uppercase),
                renew_at: Time(10_000),
                needs_check: false,
                has_lease: true,
                ceiling: Time(60_000),
                as_claimed: None,
                outcome: None,
                parked_until: None,
            };
            calls.open.insert(call, open);
            let (attempt, turn) = (attempt(name, 1), Box::default());
            Job {
                call,
                attempt,
                timeout: Span::ZERO,
                turn,
                as_claimed: None,
                database: 0,
                is_replay: false,
            }
        };
        let jobs = (0..).zip(conversations).map(open).collect();
        (calls, jobs)
    }

    #[test]
    fn runners_fill_from_the_lowest_and_a_suspect_shares_none() {
        let (mut calls, jobs) = open(&["a", "B", "c", "d"]);
        calls.exclude(0, Time(0));
        let placed = calls.place(jobs, 2, Time(0)).into_iter();
        let placed =
            placed.map(|(runner, jobs)| (runner, Vec::from_iter(jobs.iter().map(|it| it.call))));
        assert_eq!(Vec::from_iter(placed), [(1, vec![0, 2]), (2, vec![1]), (3, vec![3])]);
    }

    #[test]
    fn a_lease_does_not_lapse_while_its_call_runs_or_its_outcome_waits() {
        let (mut calls, _) = open(&["a", "b", "running"]);
        (0..2).for_each(|call| calls.end(call, Outcome::Deferred));
        let (mut steps, mut overdue) = (Steps::default(), ["b", "running", "lost"].map(id).into());
        let bounds = Bounds { outcomes_per_round: 1, ..Bounds::default() };
        calls.add_steps(&mut steps, &mut overdue, &bounds, Time(0));
        assert_eq!((steps.settled_calls(), overdue), ([0].into(), [id("lost")].into()));
    }
}
