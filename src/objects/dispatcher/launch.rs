//! Hands turns to runners, and takes their outcomes as they come.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures_util::{StreamExt, stream};

use super::Dispatcher;
use super::schedule::Chore;
use crate::dispatch::webhook::Outcome;
use crate::host::{App, Chunks};
use crate::model::problem::Problem;
use crate::model::to_json;
use crate::objects::runner::{Event, Job};

/// Of an invocation's six connections, this leaves two for D1 and the queue.
const CONCURRENT_LAUNCHES: usize = 4;

impl Dispatcher {
    pub(super) fn launch(self: &Rc<Self>, app: &App, jobs: Vec<Job>) {
        let placed = self.state().calls.place(jobs, app.now());
        if placed.is_empty() {
            return;
        }
        app.spend(placed.len());
        self.spawn(app, async move |dispatcher, app| {
            let start = async |(runner, jobs): (usize, Vec<Job>)| {
                let calls = jobs.iter().map(|job| job.call).collect();
                let started = app.host.call_runner(runner, to_json(&jobs)).await;
                (
                    runner,
                    calls,
                    started.unwrap_or_else(|error| stream::iter([Err(error)]).boxed_local()),
                )
            };
            let listen = |(runner, calls, events)| dispatcher.listen(app, runner, calls, events);
            let started = stream::iter(placed).map(start).buffer_unordered(CONCURRENT_LAUNCHES);
            started.for_each_concurrent(None, listen).await;
        });
    }

    async fn listen(
        self: &Rc<Self>,
        app: &App,
        runner: usize,
        mut open: BTreeSet<u64>,
        mut events: Chunks,
    ) {
        let mut unread = Vec::new();
        while let Some(chunk) = events.next().await {
            match chunk {
                Ok(bytes) => unread.extend(bytes),
                Err(error) => {
                    app.log_problem("runner_lost", &Problem::unavailable(error));
                    break;
                }
            }
            let whole = unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
            let lines: Vec<_> = unread.drain(..whole).collect();
            for event in
                serde_json::Deserializer::from_slice(&lines).into_iter().map_while(Result::ok)
            {
                open.remove(&self.hear(app, runner, event));
            }
            self.drive(app);
        }
        for call in open {
            let mut state = self.state();
            state.calls.abandon(call);
            state.schedule.by(Chore::Round, app.now());
        }
        self.drive(app);
    }

    /// Returns the call that the runner is done with.
    fn hear(self: &Rc<Self>, app: &App, runner: usize, event: Event) -> u64 {
        let now = app.now();
        match event {
            Event::Refused(job) => {
                let call = job.call;
                self.state().calls.shun(runner, now);
                self.launch(app, vec![job]);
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
                state.schedule.by(Chore::Round, now);
                call
            }
        }
    }
}
