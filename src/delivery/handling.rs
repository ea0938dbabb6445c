//! One attempt at a turn, in a runner: the call to its handler, and the handler's own statements.

use serde_json::value::RawValue;

use super::link;
use super::outcome::Outcome;
use crate::config::{Endpoint, Target};
use crate::conversation::state::Lease;
use crate::conversation::{self, Change};
use crate::host::{Cause, Failure, Handled};
use crate::invocation::{Invocation, before};
use crate::memory::{Room, Unread};
use crate::model::ids::TurnId;
use crate::model::limits;
use crate::model::news::News;
use crate::model::tally::Tally;
use crate::model::time::Span;
use crate::store::{Batch, StoreError};
use crate::turns::Finish;
use crate::webhook;

const FIRST_BACKOFF: Span = Span(100);
const MAX_BACKOFF: Span = Span::seconds(5);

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
        turn: Box<RawValue>,
        deadline: impl Future<Output = ()> + Clone,
    ) -> (Outcome, Option<Room>) {
        let stream = invocation.settings.streams.of(&self.id.conversation);
        let code = match (&stream.handler.endpoint, invocation.host.own_code()) {
            (Some(endpoint), _) => return self.post(invocation, endpoint, turn, deadline).await,
            (None, Some(code)) if stream.handler.delivery.is_push() => code,
            _ => {
                return (
                    Outcome::Failed(Failure::new("This stream no longer has a handler.")),
                    None,
                );
            }
        };
        let handling = code.handle(&stream.name, Box::<str>::from(turn).into());
        let outcome = match before(deadline.clone(), handling).await {
            None => timed_out(),
            Some(Err(failure)) => Outcome::Failed(failure),
            Some(Ok(Handled { reply, statements })) if statements.is_empty() => {
                Outcome::Completed { reply, note: None }
            }
            Some(Ok(handled)) => self.record(invocation, &handled, deadline).await,
        };
        (outcome, None)
    }

    /// For when the dispatcher has gone. Recording a success here saves running the turn again.
    pub async fn record_orphan(&self, invocation: &Invocation, outcome: &Outcome) {
        let tally = match outcome {
            Outcome::Completed { reply, .. } => {
                let handled = Handled { reply: reply.clone(), statements: Vec::new() };
                self.complete(invocation, &handled).await.unwrap_or_default()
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

    /// The handler has succeeded, so this waits out a database that is down. If the deadline comes
    /// first, the lease is left to lapse.
    async fn record(
        &self,
        invocation: &Invocation,
        handled: &Handled,
        deadline: impl Future<Output = ()> + Clone,
    ) -> Outcome {
        let mut backoff = FIRST_BACKOFF;
        loop {
            let error = match self.complete(invocation, handled).await {
                Ok(tally) => return Outcome::Recorded(tally),
                Err(StoreError::Refused(cause)) => {
                    let error = format!("The handler's statements failed: {cause}");
                    return Outcome::Failed(Failure::of(Cause::Statements, error));
                }
                Err(error) => error,
            };
            invocation.log_problem("record_failed", &error.into());
            if before(deadline.clone(), invocation.host.sleep(backoff)).await.is_none() {
                return Outcome::Recorded(Tally::default());
            }
            backoff = (backoff * 2).min(MAX_BACKOFF);
        }
    }

    /// A handler's statements commit in a batch of their own, so that bad SQL fails only its own
    /// turn, and behind the version guard, so that only the attempt that wins has any effect.
    async fn complete(
        &self,
        invocation: &Invocation,
        handled: &Handled,
    ) -> Result<Tally, StoreError> {
        let Self { id, lease } = self;
        let rule = async |change: &mut Change, batch: &mut Batch| {
            change.require_turn(id)?;
            if change.complete(id.number, *lease, handled.reply.clone(), None)? == Finish::First {
                batch.add_foreign(&handled.statements);
            }
            Ok(())
        };
        let done =
            conversation::try_change(invocation, &id.conversation, Some(id.number), rule).await?;
        // If the rule refuses, the attempt has lost its turn and there is nothing to record.
        Ok(done.map(|((), tally)| tally).unwrap_or_default())
    }
}

fn timed_out() -> Outcome {
    Outcome::Failed(Failure::of(
        Cause::TimedOut,
        "The attempt timed out: no answer within TURN_TIMEOUT.",
    ))
}
