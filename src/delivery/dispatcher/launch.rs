//! Hands turns to runners, and takes their outcomes as they come.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use futures_util::{StreamExt, future, stream};

use super::schedule::Chore;
use super::{Dispatcher, State};
use crate::config::Delivery;
use crate::delivery::outcome::{Outcome, Recorded};
use crate::delivery::runner::{Command, Event, Job};
use crate::host::{Chunks, object_name};
use crate::invocation::Invocation;
use crate::model::limits::{self, Bounds};
use crate::model::problem::Problem;
use crate::model::time::{Span, Time};
use crate::model::to_json;

/// Of an invocation's six connections, this leaves two for D1 and the queue.
const CONCURRENT_LAUNCHES: usize = 4;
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
        self.unsent_bytes + bytes_of(&self.deferred) > bounds.unsent_turn_bytes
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

impl Dispatcher {
    /// Aborts the `withdrawn` calls, each given with its runner, and then starts `jobs`.
    pub(super) fn launch(
        self: &Rc<Self>,
        invocation: &Invocation,
        withdrawn: Vec<(usize, u64)>,
        mut jobs: Vec<Job>,
    ) {
        let now = invocation.now();
        let mut state = self.state();
        if state.launches.depth >= DEEPEST_LAUNCH && !jobs.is_empty() {
            state.launches.deferred.append(&mut jobs);
            state.schedule.due_by(Chore::Launch, now + ALARM_WAIT);
            if state.schedule.ring_now(now) {
                invocation.host.set_alarm(now);
            }
        }
        drop(state);
        self.send(invocation, withdrawn, jobs);
    }

    /// For the alarm, whose calls start a new chain.
    pub(super) fn launch_from_the_top(self: &Rc<Self>, invocation: &Invocation) {
        self.state().launches.depth = 0;
        self.launch_deferred(invocation);
    }

    pub(super) fn launch_deferred(self: &Rc<Self>, invocation: &Invocation) {
        let jobs = std::mem::take(&mut self.state().launches.deferred);
        self.send(invocation, Vec::new(), jobs);
    }

    fn send(
        self: &Rc<Self>,
        invocation: &Invocation,
        withdrawn: Vec<(usize, u64)>,
        jobs: Vec<Job>,
    ) {
        if withdrawn.is_empty() && jobs.is_empty() {
            return;
        }
        let aborts = self.state().aborts(withdrawn);
        let placed = self.state().place(invocation, jobs);
        invocation.spend(aborts.len() + placed.len());
        self.spawn(invocation, async move |dispatcher, invocation| {
            let abort = async |(runner, command): (usize, Command)| {
                drop(call_runner(invocation, format!("runner-{runner}"), to_json(&command)).await);
            };
            stream::iter(aborts).for_each_concurrent(CONCURRENT_LAUNCHES, abort).await;

            let start = async |(runner, jobs): (usize, Vec<Job>)| {
                let (calls, bytes) = (jobs.iter().map(|job| job.call).collect(), bytes_of(&jobs));
                let request = to_json(&Command::Run(jobs));
                let events = call_runner(invocation, format!("runner-{runner}"), request).await;
                dispatcher.note_sent(invocation, bytes);
                (runner, calls, events)
            };
            let listen =
                |(runner, calls, events)| dispatcher.listen(invocation, runner, calls, events);
            let started = stream::iter(placed).map(start).buffer_unordered(CONCURRENT_LAUNCHES);
            started.for_each_concurrent(None, listen).await;
        });
    }

    fn note_sent(self: &Rc<Self>, invocation: &Invocation, bytes: usize) {
        let was_backed_up = self.state().launches.is_backed_up(&invocation.settings.bounds);
        self.state().launches.unsent_bytes -= bytes;
        if was_backed_up {
            self.run_now(invocation, Chore::Round);
        }
    }

    async fn listen(
        self: &Rc<Self>,
        invocation: &Invocation,
        runner: usize,
        mut open: BTreeSet<u64>,
        mut events: Chunks,
    ) {
        let mut unread = Vec::new();
        while let Some(chunk) = events.next().await {
            // Leaving a runner unread makes it hold its outcomes, and stop reading answers.
            while let Some(eased) = self.congestion(invocation) {
                eased.await.ok();
            }
            match chunk {
                Ok(bytes) => unread.extend(bytes),
                Err(error) => {
                    invocation.log_problem("runner_lost", &Problem::unavailable(error));
                    break;
                }
            }
            let whole = unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
            let rest = unread.split_off(whole);
            let lines = std::mem::replace(&mut unread, rest);
            for event in
                serde_json::Deserializer::from_slice(&lines).into_iter().map_while(Result::ok)
            {
                open.remove(&self.hear(invocation, runner, event));
            }
            self.drive(invocation);
        }
        for call in open {
            let (mut state, now) = (self.state(), invocation.now());
            state.calls.close(call);
            state.launches.note_ended(call, now);
            state.schedule.due_by(Chore::Round, now);
        }
        self.drive(invocation);
    }

    fn congestion(
        &self,
        invocation: &Invocation,
    ) -> Option<futures_channel::oneshot::Receiver<()>> {
        self.state().calls.congestion(&invocation.settings.bounds)
    }

    /// Returns the call that the runner is done with.
    fn hear(self: &Rc<Self>, invocation: &Invocation, runner: usize, event: Event) -> u64 {
        match event {
            Event::Refused(job) => {
                let call = job.call;
                self.state().calls.shun(runner, invocation.now());
                self.launch(invocation, Vec::new(), vec![job]);
                call
            }
            Event::Ended(call, outcome) => {
                self.state().hear_outcome(call, outcome, invocation.now());
                call
            }
        }
    }
}

impl State {
    /// There is no telling which requests come from handlers, so any of them may.
    pub(super) fn note_request(&mut self, now: Time) {
        let launches = &mut self.launches;
        launches.depth =
            launches.callback_depths.values().copied().fold(launches.recent_depth(now), usize::max);
    }

    /// The command for each runner that has one of the `withdrawn` calls.
    fn aborts(&self, withdrawn: Vec<(usize, u64)>) -> Vec<(usize, Command)> {
        let mut by_runner = BTreeMap::<_, Vec<_>>::new();
        for (runner, call) in withdrawn {
            let attempt = self.calls.get(call).map(|it| it.attempt.clone());
            by_runner.entry(runner).or_default().extend(attempt);
        }
        by_runner.into_iter().map(|(runner, attempts)| (runner, Command::Abort(attempts))).collect()
    }

    /// Gives each job a runner.
    fn place(&mut self, invocation: &Invocation, mut jobs: Vec<Job>) -> BTreeMap<usize, Vec<Job>> {
        let now = invocation.now();
        if jobs.extract_if(.., |job| self.calls.end_if_too_late(job.call, now)).count() > 0 {
            self.schedule.due_by(Chore::Round, now);
        }
        let placed = self.calls.place(jobs, invocation.settings.calls_per_runner, now);
        for job in placed.values().flatten() {
            self.launches.unsent_bytes += job.turn.get().len();
            let levels = match self.calls.get(job.call).map(|call| call.stream.handler.delivery) {
                // The runner, and the dispatcher again.
                Some(Delivery::Rust | Delivery::JavaScript) => 2,
                // Between them, the handler's Worker and this one.
                Some(Delivery::Binding) => 4,
                // A request from the internet starts a chain of its own.
                _ => continue,
            };
            self.launches.callback_depths.insert(job.call, self.launches.depth + levels);
        }
        placed
    }

    fn hear_outcome(&mut self, number: u64, outcome: Outcome, now: Time) {
        self.launches.note_ended(number, now);
        let Some(call) = self.calls.get(number) else {
            return self.schedule.due_by(Chore::Round, now);
        };
        let attempt = call.attempt.clone();
        let Some(lane) = self.lanes.named(&call.stream.name) else { return };
        let is_settled = matches!(outcome, Outcome::Recorded(Recorded { is_settled: true, .. }));
        if !is_settled || lane.due.claimable() > 0 || lane.is_held(now) {
            self.schedule.due_by(Chore::Round, now);
        }

        let mut is_spared = false;
        match &outcome {
            Outcome::Recorded(Recorded { tally, .. }) => {
                lane.may_have_work = true;
                // An aborted call has applied nothing, and says nothing of the handler.
                if tally.applied > 0 {
                    lane.outage.hear_success();
                }
            }
            Outcome::Failed(_) if lane.stream.handler.outage_patience.is_none() => {}
            Outcome::Failed(failure) => {
                let suspects = lane.outage.hear_failure(&attempt, failure, now);
                is_spared = lane.is_held(now) && failure.may_be_outage();
                self.calls.spare(&suspects);
                self.refunds.extend(suspects);
            }
            Outcome::Completed { .. } | Outcome::Deferred => lane.outage.hear_success(),
        }
        if let Some(at) = lane.outage.save_by(now) {
            self.schedule.due_by(Chore::SaveLanes, at);
        }
        if let Outcome::Recorded(Recorded { tally, .. }) = outcome {
            self.count(tally, now);
            self.calls.close(number);
            self.replies.changed(&attempt.id.conversation, None, now);
        } else {
            self.calls.end(number, outcome, is_spared);
        }
    }
}

/// A call that fails, or is not answered in time, is a stream of one error.
pub async fn call_runner(invocation: &Invocation, name: String, request: String) -> Chunks {
    let name = object_name(&name, invocation.database);
    let call = invocation.within(limits::BATCH_TIMEOUT, invocation.host.call_runner(name, request));
    let answer = call.await.unwrap_or_else(|| Err("the runner did not answer".into()));
    answer.unwrap_or_else(|error| stream::once(future::ready(Err(error))).boxed_local())
}

fn bytes_of(jobs: &[Job]) -> usize {
    jobs.iter().map(|job| job.turn.get().len()).sum()
}
