//! A runner makes up to five handler calls at a time, and streams back how each ended. The calls
//! are here and not in the dispatcher because an invocation may wait on only six connections.

use std::cell::Cell;
use std::rc::Rc;

use futures_channel::mpsc;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt, future};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::link;
use super::outcome::Outcome;
use crate::conversation::state::Lease;
use crate::conversation::{self, Change};
use crate::host::{Failure, Handled};
use crate::invocation::Invocation;
use crate::invocation::before;
use crate::model::ids::TurnId;
use crate::model::problem::{Code, Result};
use crate::model::tally::Tally;
use crate::model::time::Span;
use crate::model::{limits, to_json};
use crate::store::Batch;
use crate::turns::Finish;
use crate::webhook;

/// How long an outcome waits for those of the calls that started with it. Sent together, they cost
/// one write, and free the runner for a full load.
const GATHER_OUTCOMES: Span = Span(5);

#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    /// The dispatcher's number for this call.
    pub call: u64,
    pub id: TurnId,
    pub lease: Lease,
    pub timeout: Span,
    pub turn: Box<RawValue>,
}

/// One line of a runner's answer.
#[derive(Serialize, Deserialize)]
pub(super) enum Event {
    Ended(u64, Outcome),
    /// The runner is full of the calls of an earlier dispatcher.
    Refused(Job),
}

#[derive(Default)]
pub struct Runner {
    calls: Cell<usize>,
}

impl Runner {
    /// Starts the jobs in `request`. The stream ends when all of them have.
    pub fn start(
        self: &Rc<Self>,
        invocation: &Invocation,
        request: &str,
    ) -> mpsc::UnboundedReceiver<String> {
        let (answer, stream) = mpsc::unbounded();
        let mut jobs: Vec<Job> = serde_json::from_str(request).unwrap_or_default();
        let room = limits::CALLS_PER_RUNNER.saturating_sub(self.calls.get());
        for job in jobs.split_off(room.min(jobs.len())) {
            answer.unbounded_send(line(&Event::Refused(job))).ok();
        }
        self.calls.update(|calls| calls + jobs.len());
        let (runner, job_invocation) = (self.clone(), invocation.clone());
        invocation.spawn(async move { runner.run_all(&job_invocation, jobs, &answer).await });
        stream
    }

    async fn run_all(
        &self,
        invocation: &Invocation,
        jobs: Vec<Job>,
        answer: &mpsc::UnboundedSender<String>,
    ) {
        // The jobs come from one claim, so they have one ceiling, and one timer serves them all.
        let timeout = jobs.iter().map(|job| job.timeout).min().unwrap_or_default();
        let deadline = invocation.host.sleep(timeout).shared();
        let run_one = async |job: Job| {
            let (call, id, lease) = (job.call, job.id.clone(), job.lease);
            let outcome = run(invocation, job, deadline.clone()).await;
            self.calls.update(|calls| calls - 1);
            if answer.is_closed() {
                record_orphan(invocation, &id, lease, &outcome).await;
            }
            line(&Event::Ended(call, outcome))
        };
        let mut running: FuturesUnordered<_> = jobs.into_iter().map(run_one).collect();
        while let Some(mut lines) = running.next().await {
            if !running.is_empty() {
                let gather = running.by_ref().for_each(|line| {
                    lines += &line;
                    future::ready(())
                });
                invocation.within(GATHER_OUTCOMES, gather).await;
            }
            answer.unbounded_send(lines).ok();
        }
    }
}

fn line(event: &Event) -> String {
    to_json(event) + "\n"
}

async fn run(invocation: &Invocation, job: Job, deadline: impl Future<Output = ()>) -> Outcome {
    let Job { id, lease, turn, .. } = job;
    let timed_out = || Failure::new("The attempt timed out: no answer within TURN_TIMEOUT.");
    let Some(endpoint) = &invocation.settings.streams.default.handler.endpoint else {
        let Some(code) = invocation.host.own_code() else { return Outcome::Failed(timed_out()) };
        let handled = before(deadline, code.handle("default", Box::<str>::from(turn).into())).await;
        return match handled.unwrap_or_else(|| Err(timed_out())) {
            Ok(handled) => record_handled(invocation, &id, lease, handled).await,
            Err(failure) => Outcome::Failed(failure),
        };
    };
    let now = invocation.now();
    let post = webhook::post(
        endpoint,
        &id.to_string(),
        webhook::event("turn", format_args!(r#""data":{turn}"#), now),
        now,
    );
    // A call can take minutes, and need not hold the turn in memory for them.
    drop(turn);
    match before(deadline, invocation.host.post(post)).await {
        Some(Ok(answer)) => {
            let body =
                invocation.isolate.answers.read(&*invocation.host, answer.content).await.ok();
            Outcome::of(
                answer.status,
                answer.retry_after,
                body.as_ref().map(|it| &it.0[..]),
                invocation.now(),
            )
        }
        Some(Err(error)) => Outcome::Failed(Failure::new(format!("The call failed: {error}"))),
        None => Outcome::Failed(timed_out()),
    }
}

/// A handler's statements commit in a batch of their own, so that bad SQL fails only its own turn,
/// and behind the version guard, so that only the attempt that wins has any effect.
async fn record_handled(
    invocation: &Invocation,
    id: &TurnId,
    lease: Lease,
    handled: Handled,
) -> Outcome {
    if handled.statements.is_empty() {
        return Outcome::Completed { reply: handled.reply, note: None };
    }
    match complete(invocation, id, lease, &handled).await {
        Ok(tally) => Outcome::Recorded(tally),
        Err(problem) if problem.code == Code::TurnSettled => Outcome::Recorded(Tally::default()),
        // If the batch did commit, the turn is done and this failure is ignored.
        Err(problem) => {
            Outcome::Failed(Failure::new(format!("The handler's statements failed: {problem}")))
        }
    }
}

/// The dispatcher has gone. Recording a success here saves running the turn again.
async fn record_orphan(invocation: &Invocation, id: &TurnId, lease: Lease, outcome: &Outcome) {
    if let Outcome::Completed { reply, .. } = outcome {
        let handled = Handled { reply: reply.clone(), statements: Vec::new() };
        if let Ok(tally) = complete(invocation, id, lease, &handled).await {
            link::wake_soon(invocation, tally.into());
        }
    }
}

async fn complete(
    invocation: &Invocation,
    id: &TurnId,
    lease: Lease,
    handled: &Handled,
) -> Result<Tally> {
    let rule = async |change: &mut Change, batch: &mut Batch| {
        if change.complete(id.number, lease, handled.reply.clone(), None)? == Finish::First {
            batch.add_foreign(&handled.statements);
        }
        Ok(())
    };
    Ok(conversation::change(invocation, &id.conversation, Some(id.number), rule).await?.1)
}
