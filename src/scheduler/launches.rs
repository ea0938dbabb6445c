//! Handing turns to runners, and taking their reports as they come.

use std::collections::{BTreeMap, BTreeSet};

use futures_channel::oneshot::Receiver;

use super::{Action, Job, Recorded, Report, Scheduler, Task};
use crate::config::Delivery;
use crate::model::limits::Bounds;
use crate::model::{Span, Time};
use crate::turns::{Attempt, Outcome};

/// Cloudflare cuts a chain of calls off at about twice this depth.
const DEEPEST_LAUNCH: usize = 8;
/// A handler's call to the dispatcher can come this long after the handler has ended.
const LATEST_CALLBACK: Span = Span(200);
/// How long turns wait for the alarm before they go without it.
const ALARM_WAIT: Span = Span::seconds(1);

/// A Durable Object's calls count as made by its newest request. If that came from a handler, each
/// turn makes the chain longer, until Cloudflare cuts it. Only the alarm starts a new one.
#[derive(Default)]
pub struct Launches {
    /// How deep the newest request may be.
    depth: usize,
    /// How deep a request from each running handler would be.
    callback_depths: BTreeMap<u64, usize>,
    /// The same for the handlers that have just ended, and until when it holds.
    recent_callback_depth: (usize, Time),
    /// Turns that wait for the alarm.
    deferred: Vec<Job>,
    /// Of the turns that no runner has yet.
    unsent_bytes: usize,
}

impl Launches {
    pub fn is_backed_up(&self, bounds: &Bounds) -> bool {
        self.unsent_bytes + self.deferred.iter().map(Job::bytes).sum::<usize>()
            > bounds.unsent_turn_bytes
    }

    /// There is no telling which requests come from handlers, so any of them may.
    pub fn note_request(&mut self, now: Time) {
        self.depth =
            self.callback_depths.values().copied().fold(self.recent_depth(now), usize::max);
    }

    pub fn start_new_chain(&mut self) {
        self.depth = 0;
    }

    fn note_started(&mut self, call: u64, delivery: Delivery) {
        let levels = match delivery {
            // The runner, and the dispatcher again.
            Delivery::Rust | Delivery::JavaScript => 2,
            // Between them, the handler's Worker and this one.
            Delivery::Binding => 4,
            // A request from the internet starts a chain of its own.
            Delivery::Webhook | Delivery::Pull => return,
        };
        self.callback_depths.insert(call, self.depth + levels);
    }

    fn note_ended(&mut self, call: u64, now: Time) {
        if let Some(depth) =
            self.callback_depths.remove(&call).filter(|&it| it >= self.recent_depth(now))
        {
            self.recent_callback_depth = (depth, now + LATEST_CALLBACK);
        }
    }

    fn recent_depth(&self, now: Time) -> usize {
        if now < self.recent_callback_depth.1 { self.recent_callback_depth.0 } else { 0 }
    }
}

impl Scheduler {
    /// `Some` if no more reports should be read for now. It resolves when it is time to ask again.
    pub fn congestion(&mut self) -> Option<Receiver<()>> {
        self.calls.congestion(&self.settings.bounds)
    }

    pub(super) fn launch(
        &mut self,
        aborts: BTreeMap<usize, Vec<Attempt>>,
        mut jobs: Vec<Job>,
        now: Time,
    ) {
        if self.launches.depth >= DEEPEST_LAUNCH && !jobs.is_empty() {
            self.launches.deferred.append(&mut jobs);
            self.agenda.due_by(Task::Launch, now + ALARM_WAIT);
            self.agenda.ring_by(now, now);
        }
        self.launch_at_any_depth(aborts, jobs, now);
    }

    pub(super) fn launch_deferred(&mut self, now: Time) {
        let jobs = std::mem::take(&mut self.launches.deferred);
        self.launch_at_any_depth(BTreeMap::new(), jobs, now);
    }

    fn launch_at_any_depth(
        &mut self,
        aborts: BTreeMap<usize, Vec<Attempt>>,
        mut jobs: Vec<Job>,
        now: Time,
    ) {
        if jobs.extract_if(.., |job| self.calls.end_if_too_late(job.call, now)).count() > 0 {
            self.agenda.due_now(Task::Round);
        }
        let jobs = self.calls.place(jobs, self.settings.calls_per_runner, now);
        for job in jobs.values().flatten() {
            let stream = self.settings.streams.of(&job.attempt.id.conversation);
            self.launches.note_started(job.call, stream.handler.delivery);
            self.launches.unsent_bytes += job.bytes();
        }
        if !(aborts.is_empty() && jobs.is_empty()) {
            self.actions.push(Action::Launch { aborts, jobs });
        }
    }

    pub(super) fn hear_sent(&mut self, bytes: usize, now: Time) {
        if self.launches.is_backed_up(&self.settings.bounds) {
            self.agenda.due_by(Task::Round, now);
        }
        self.launches.unsent_bytes -= bytes;
    }

    /// They may still be running, so their leases are left to lapse.
    pub(super) fn give_up_calls(&mut self, calls: BTreeSet<u64>, now: Time) {
        for call in calls {
            self.calls.close(call);
            self.launches.note_ended(call, now);
            self.agenda.due_now(Task::Round);
        }
    }

    pub(super) fn hear_report(&mut self, runner: usize, report: Report, now: Time) {
        let call = report.call();
        if let Report::Refused(job) = report {
            self.calls.exclude(runner, now);
            return self.launch(BTreeMap::new(), vec![job], now);
        }
        self.launches.note_ended(call, now);
        let attempt = self.calls.attempt(call).cloned();
        let Some((place, attempt)) =
            attempt.and_then(|it| Some((self.lanes.place_of(&it.id.conversation)?, it)))
        else {
            return self.agenda.due_now(Task::Round);
        };
        let is_idle = matches!(report, Report::Recorded(_, Recorded { is_idle: true, .. }));
        if !is_idle || self.lanes[place].claimable(now) > 0 || self.lanes[place].is_held(now) {
            self.agenda.due_now(Task::Round);
        }
        if let Report::Ended(_, outcome) = report {
            let outcome = self.weigh(place, &attempt, outcome, now);
            self.calls.end(call, outcome);
        } else if let Report::Recorded(_, Recorded { tally, .. }) = report {
            self.lanes[place].may_have_work = true;
            // An aborted call has applied nothing, and says nothing of the handler.
            if tally.applied > 0 {
                self.lanes[place].outage.hear_success();
            }
            self.count(tally, now);
            self.calls.close(call);
            self.replies.changed(&attempt.id.conversation, None, now);
        }
        if let Some(at) = self.lanes[place].outage.save_by(now) {
            self.agenda.due_by(Task::Save(place), at);
        }
    }

    /// Notes what an outcome says of the handler. A failure that is part of an outage is not counted.
    fn weigh(&mut self, place: usize, attempt: &Attempt, outcome: Outcome, now: Time) -> Outcome {
        let lane = &mut self.lanes[place];
        match &outcome {
            Outcome::Completed { .. } | Outcome::Deferred => lane.outage.hear_success(),
            Outcome::Failed(failure) if lane.stream.handler.outage_patience.is_some() => {
                let suspects = lane.outage.hear_failure(attempt, failure, now);
                self.calls.uncount(&suspects);
                self.refunds.extend(suspects);
                if lane.is_held(now) && failure.may_be_outage() {
                    return Outcome::Uncounted(failure.clone());
                }
            }
            Outcome::Failed(_) | Outcome::Uncounted(_) => {}
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handler_that_calls_back_deepens_the_chain_until_shortly_after_it_ends() {
        let mut launches = Launches::default();
        let depths = [1, 2, 3].map(|call| {
            launches.note_started(call, Delivery::Binding);
            launches.note_ended(call, Time(0));
            launches.note_request(Time(199));
            launches.depth
        });
        assert_eq!(depths, [4, 8, 12]);
        launches.note_request(Time(200));
        assert_eq!(launches.depth, 0);
    }
}
