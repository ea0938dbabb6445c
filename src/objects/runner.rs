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
use crate::dispatch::state::Lease;
use crate::dispatch::webhook::{self, Outcome};
use crate::dispatch::{self, Change, Finish};
use crate::host::{App, Failure, Handled, before};
use crate::model::ids::TurnId;
use crate::model::problem::{Code, Result};
use crate::model::settings::Delivery;
use crate::model::tally::Tally;
use crate::model::time::Span;
use crate::model::{limits, to_json};
use crate::store::Batch;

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
    pub fn start(self: &Rc<Self>, app: &App, request: &str) -> mpsc::UnboundedReceiver<String> {
        let (answer, stream) = mpsc::unbounded();
        let mut jobs: Vec<Job> = serde_json::from_str(request).unwrap_or_default();
        let room = limits::CALLS_PER_RUNNER.saturating_sub(self.calls.get());
        for job in jobs.split_off(room.min(jobs.len())) {
            answer.unbounded_send(line(&Event::Refused(job))).ok();
        }
        self.calls.update(|calls| calls + jobs.len());
        let (runner, job_app) = (self.clone(), app.clone());
        app.spawn(async move { runner.run_all(&job_app, jobs, &answer).await });
        stream
    }

    async fn run_all(&self, app: &App, jobs: Vec<Job>, answer: &mpsc::UnboundedSender<String>) {
        // The jobs come from one claim, so they have one ceiling, and one timer serves them all.
        let timeout = jobs.iter().map(|job| job.timeout).min().unwrap_or_default();
        let deadline = app.host.sleep(timeout).shared();
        let run_one = async |job: Job| {
            let (call, id, lease) = (job.call, job.id.clone(), job.lease);
            let outcome = run(app, job, deadline.clone()).await;
            self.calls.update(|calls| calls - 1);
            if answer.is_closed() {
                record_orphan(app, &id, lease, &outcome).await;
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
                app.within(GATHER_OUTCOMES, gather).await;
            }
            answer.unbounded_send(lines).ok();
        }
    }
}

fn line(event: &Event) -> String {
    to_json(event) + "\n"
}

async fn run(app: &App, job: Job, deadline: impl Future<Output = ()>) -> Outcome {
    let Job { id, lease, turn, .. } = job;
    let timed_out = || Failure::new("The attempt timed out: no answer within TURN_TIMEOUT.");
    if app.settings.delivery == Delivery::Rust {
        let handled = before(deadline, app.host.run_handler(Box::<str>::from(turn).into())).await;
        return match handled.unwrap_or_else(|| Err(timed_out())) {
            Ok(handled) => record_handled(app, &id, lease, handled).await,
            Err(failure) => Outcome::Failed(failure),
        };
    }
    let url = app.settings.handler_url.as_deref();
    let post = webhook::post(
        &app.settings,
        url,
        &id.to_string(),
        "turn",
        format_args!(r#""data":{turn}"#),
        app.now(),
    );
    // A call can take minutes, and need not hold the turn in memory for them.
    drop(turn);
    match before(deadline, app.host.post(post)).await {
        Some(Ok(answer)) => Outcome::of(&answer, app.now()),
        Some(Err(error)) => Outcome::Failed(Failure::new(format!("The call failed: {error}"))),
        None => Outcome::Failed(timed_out()),
    }
}

/// A handler's statements commit in a batch of their own, so that bad SQL fails only its own turn,
/// and behind the version guard, so that only the attempt that wins has any effect.
async fn record_handled(app: &App, id: &TurnId, lease: Lease, handled: Handled) -> Outcome {
    if handled.statements.is_empty() {
        return Outcome::Completed { reply: handled.reply, note: None };
    }
    match complete(app, id, lease, &handled).await {
        Ok(tally) => Outcome::Recorded(tally),
        Err(problem) if problem.code == Code::TurnSettled => Outcome::Recorded(Tally::default()),
        // If the batch did commit, the turn is done and this failure is ignored.
        Err(problem) => {
            Outcome::Failed(Failure::new(format!("The handler's statements failed: {problem}")))
        }
    }
}

/// The dispatcher has gone. Recording a success here saves running the turn again.
async fn record_orphan(app: &App, id: &TurnId, lease: Lease, outcome: &Outcome) {
    if let Outcome::Completed { reply, .. } = outcome {
        let handled = Handled { reply: reply.clone(), statements: Vec::new() };
        if let Ok(tally) = complete(app, id, lease, &handled).await {
            link::wake_soon(app, tally);
        }
    }
}

async fn complete(app: &App, id: &TurnId, lease: Lease, handled: &Handled) -> Result<Tally> {
    let rule = async |change: &mut Change, batch: &mut Batch| {
        if change.complete(id.number, lease, handled.reply.clone(), None)? == Finish::First {
            batch.add_foreign(&handled.statements);
        }
        Ok(())
    };
    Ok(dispatch::change(app, &id.conversation, Some(id.number), rule).await?.1)
}
