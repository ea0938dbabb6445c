//! Hands turns to runners, and takes their outcomes as they come.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures_util::{StreamExt, stream};

use super::Dispatcher;
use super::schedule::Chore;
use crate::delivery::outcome::Outcome;
use crate::delivery::runner::{Event, Job};
use crate::host::Chunks;
use crate::invocation::Invocation;
use crate::model::problem::Problem;
use crate::model::to_json;

/// Of an invocation's six connections, this leaves two for D1 and the queue.
const CONCURRENT_LAUNCHES: usize = 4;

impl Dispatcher {
    pub(super) fn launch(self: &Rc<Self>, invocation: &Invocation, jobs: Vec<Job>) {
        let placed = self.state().calls.place(jobs, invocation.now());
        if placed.is_empty() {
            return;
        }
        invocation.spend(placed.len());
        self.spawn(invocation, async move |dispatcher, invocation| {
            let start = async |(runner, jobs): (usize, Vec<Job>)| {
                let calls = jobs.iter().map(|job| job.call).collect();
                let started =
                    invocation.host.call_runner(format!("runner-{runner}"), to_json(&jobs)).await;
                (
                    runner,
                    calls,
                    started.unwrap_or_else(|error| stream::iter([Err(error)]).boxed_local()),
                )
            };
            let listen =
                |(runner, calls, events)| dispatcher.listen(invocation, runner, calls, events);
            let started = stream::iter(placed).map(start).buffer_unordered(CONCURRENT_LAUNCHES);
            started.for_each_concurrent(None, listen).await;
        });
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
            match chunk {
                Ok(bytes) => unread.extend(bytes),
                Err(error) => {
                    invocation.log_problem("runner_lost", &Problem::unavailable(error));
                    break;
                }
            }
            let whole = unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
            let lines: Vec<_> = unread.drain(..whole).collect();
            for event in
                serde_json::Deserializer::from_slice(&lines).into_iter().map_while(Result::ok)
            {
                open.remove(&self.hear(invocation, runner, event));
            }
            self.drive(invocation);
        }
        for call in open {
            let mut state = self.state();
            state.calls.abandon(call);
            state.schedule.due_by(Chore::Round, invocation.now());
        }
        self.drive(invocation);
    }

    /// Returns the call that the runner is done with.
    fn hear(self: &Rc<Self>, invocation: &Invocation, runner: usize, event: Event) -> u64 {
        let now = invocation.now();
        match event {
            Event::Refused(job) => {
                let call = job.call;
                self.state().calls.shun(runner, now);
                self.launch(invocation, vec![job]);
                call
            }
            Event::Ended(call, outcome) => {
                let mut state = self.state();
                if let Outcome::Recorded(tally) = outcome {
                    state.count(tally, now);
                    state.calls.abandon(call);
                } else if let Some(report) = state.calls.close(call, outcome) {
                    state.inbox.reports.push_back(report);
                }
                state.schedule.due_by(Chore::Round, now);
                call
            }
        }
    }
}
