//! One attempt at a turn, in a runner: the call to its handler.

use std::rc::Rc;

use serde_json::value::RawValue;

use super::link;
use super::outcome::Outcome;
use super::recording::{self, Recorder};
use crate::config::{Endpoint, Target};
use crate::conversation::state::Lease;
use crate::host::{Cause, Failure, Handled};
use crate::invocation::{Invocation, before};
use crate::memory::{Room, Unread};
use crate::model::ids::TurnId;
use crate::model::limits;
use crate::model::news::News;
use crate::webhook;

/// One lease of one turn.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Attempt {
    pub id: TurnId,
    pub lease: Lease,
}

impl Attempt {
    /// The outcome comes with the room in memory that its reply takes.
    pub async fn run(
        &self,
        invocation: &Invocation,
        recorder: &Rc<Recorder>,
        turn: Box<RawValue>,
        as_claimed: Option<Box<RawValue>>,
        deadline: impl Future<Output = ()> + Clone,
    ) -> (Outcome, Option<Room>) {
        let stream = invocation.settings.streams.of(&self.id.conversation);
        let code = match (&stream.handler.endpoint, invocation.host.own_code()) {
            (Some(endpoint), _) => return self.post(invocation, endpoint, turn, deadline).await,
            (None, Some(code)) if stream.handler.delivery.is_push() => code,
            // In a rollout, the dispatcher can have older settings than its runner.
            _ => {
                let error = "This stream no longer has a handler.";
                return (Outcome::Failed(Failure::of(Cause::Unreachable, error)), None);
            }
        };
        let (running, start) = (recorder.note_running(), invocation.now());
        let handling = code.handle(&stream.name, Box::<str>::from(turn).into());
        let handled = before(deadline.clone(), handling).await;
        drop(running);
        let outcome = match handled {
            None => timed_out(),
            Some(Err(failure)) => Outcome::Failed(failure),
            Some(Ok(Handled { reply, statements })) if statements.is_empty() => {
                Outcome::Completed { reply, note: None }
            }
            Some(Ok(handled)) => {
                // Renewing a lease changes the conversation.
                let is_renewed = invocation.now() - start >= stream.turns.lease / 3;
                let as_claimed = as_claimed.filter(|_| !is_renewed);
                let as_claimed = as_claimed.and_then(|json| serde_json::from_str(json.get()).ok());
                recorder.record(invocation, self, as_claimed, &handled, deadline).await
            }
        };
        (outcome, None)
    }

    /// For when the dispatcher has gone. Recording a success here saves running the turn again.
    pub async fn record_orphan(&self, invocation: &Invocation, outcome: &Outcome) {
        let tally = match outcome {
            Outcome::Completed { reply, .. } => {
                let handled = Handled { reply: reply.clone(), statements: Vec::new() };
                recording::commit_alone(invocation, self, &handled).await.unwrap_or_default()
            }
            Outcome::Recorded(tally) => *tally,
            _ => return,
        };
        link::wake_soon(invocation, News { tally, ..News::about(&self.id.conversation) });
    }

    async fn post(
        &self,
        invocation: &Invocation,
        endpoint: &Endpoint,
        turn: Box<RawValue>,
        deadline: impl Future<Output = ()> + Clone,
    ) -> (Outcome, Option<Room>) {
        let (host, now) = (&*invocation.host, invocation.now());
        let body = webhook::event("turn", format_args!(r#""data":{turn}"#), now);
        // A call can take minutes, and need not hold the turn in memory for them.
        drop(turn);
        let post = webhook::post(endpoint, &self.id.to_string(), body, now);
        let answer = match before(deadline.clone(), host.post(post)).await {
            Some(Ok(answer)) => answer,
            Some(Err(error)) => {
                // Over a binding, this is the handler's own exception.
                let is_network = matches!(endpoint.target, Target::Url(_));
                let cause = if is_network { Cause::Unreachable } else { Cause::Handler };
                return (
                    Outcome::Failed(Failure::of(cause, format!("The call failed: {error}"))),
                    None,
                );
            }
            None => return (timed_out(), None),
        };
        let read = before(
            deadline,
            invocation.isolate.answers.read(host, answer.content, limits::REQUEST_BYTES),
        )
        .await;
        let read = read.unwrap_or(Err(Unread::Broken));
        let body = read.as_ref().map(|(bytes, _)| &bytes[..]);
        let outcome = Outcome::of(answer.status, answer.retry_after.as_deref(), body, host.now());
        (outcome, read.ok().map(|(_, room)| room))
    }
}

fn timed_out() -> Outcome {
    Outcome::Failed(Failure::of(
        Cause::TimedOut,
        "The attempt timed out: no answer within TURN_TIMEOUT.",
    ))
}
