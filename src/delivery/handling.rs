//! One attempt at a turn, in a runner: the call to its handler.

use std::rc::Rc;

use serde_json::value::RawValue;

use super::link;
use super::outcome::{Outcome, keep_reply};
use super::recording::{self, Done, Recorder};
use super::runner::Job;
use crate::config::{Endpoint, Stream, Target};
use crate::conversation::state::Lease;
use crate::host::{Cause, Event, Failure, OwnCode};
use crate::invocation::{Invocation, before};
use crate::log::Applied;
use crate::memory::{Room, Unread};
use crate::model::body::Body;
use crate::model::ids::{Seq, TurnId};
use crate::model::limits;
use crate::model::news::News;
use crate::webhook;
use serde::Deserialize;

/// One lease of one turn.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Attempt {
    pub id: TurnId,
    pub lease: Lease,
}

/// What `apply` needs of a turn.
#[derive(Deserialize)]
struct Events {
    messages: Vec<StoredEvent>,
}

#[derive(Deserialize)]
struct StoredEvent {
    seq: Seq,
    body: Body,
    #[serde(default)]
    stale: bool,
}

impl Attempt {
    /// The outcome comes with the room in memory that its reply takes.
    pub async fn run(
        &self,
        invocation: &Invocation,
        recorder: &Rc<Recorder>,
        Job { turn, as_claimed, is_replay, .. }: Job,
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
        let handled = match stream.code.applies {
            true => Some(self.apply(invocation, stream, &turn, is_replay)),
            false => before(deadline.clone(), self.handle(invocation, code, turn, is_replay)).await,
        };
        drop(running);
        let outcome = match handled {
            None => timed_out(),
            Some(Err(failure)) => Outcome::Failed(failure),
            Some(Ok(Done { reply, note, applied })) if applied.is_empty() => {
                Outcome::Completed { reply, note }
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

    async fn handle(
        &self,
        invocation: &Invocation,
        code: &dyn OwnCode,
        turn: Box<RawValue>,
        is_replay: bool,
    ) -> Result<Done, Failure> {
        let id = &self.id.conversation;
        let handled = code
            .handle(&invocation.settings.streams.of(id).name, Box::<str>::from(turn).into())
            .await?;
        let (reply, note) = keep_reply(handled.reply.as_deref());
        let applied = Applied::of(invocation, id, handled, is_replay).map_err(bad_statements)?;
        Ok(Done { reply, note, applied })
    }

    /// Applies the events that no write could.
    fn apply(
        &self,
        invocation: &Invocation,
        stream: &Stream,
        turn: &RawValue,
        is_replay: bool,
    ) -> Result<Done, Failure> {
        let Events { messages } = serde_json::from_str(turn.get())
            .map_err(|_| Failure::new("The turn is unreadable."))?;
        let (id, database, mut done) =
            (&self.id.conversation, invocation.binding(), Done::default());
        for StoredEvent { seq, ref body, stale: is_stale } in messages {
            let event = Event { key: stream.key_of(id), seq, body, database, is_stale, is_replay };
            done.applied
                .extend(Applied::event(invocation, stream, id, &event).map_err(bad_statements)?);
        }
        Ok(done)
    }

    /// For when the dispatcher has gone. Recording a success here saves running the turn again.
    pub async fn record_orphan(&self, invocation: &Invocation, outcome: &Outcome) {
        let tally = match outcome {
            Outcome::Completed { reply, note } => {
                let done = Done { reply: reply.clone(), note: note.clone(), ..Done::default() };
                recording::commit_alone(invocation, self, &done).await.unwrap_or_default()
            }
            Outcome::Recorded(recorded) => recorded.tally,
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

fn bad_statements(error: String) -> Failure {
    Failure::of(Cause::Statements, error)
}

fn timed_out() -> Outcome {
    Outcome::Failed(Failure::of(
        Cause::TimedOut,
        "The attempt timed out: no answer within TURN_TIMEOUT.",
    ))
}
