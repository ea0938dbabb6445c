//! One attempt at a turn, in a runner: the call to its handler.

use std::rc::Rc;

use serde::Deserialize;
use serde_json::json;

use super::answers;
use super::recording::{CallEnd, Done, Recorder};
use crate::config::{Delivery, Endpoint, Stream, Target};
use crate::host::{Cause, Event, Failure, OwnCode};
use crate::invocation::{Invocation, before};
use crate::log::Applied;
use crate::memory::{Room, Unread};
use crate::model::{Body, Seq, limits};
use crate::scheduler::Job;
use crate::turns::Outcome;
use crate::webhook;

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

/// The end comes with the room in memory that its reply takes.
pub async fn run(
    invocation: &Invocation,
    recorder: &Rc<Recorder>,
    mut job: Job,
    deadline: impl Future<Output = ()> + Clone,
) -> (CallEnd, Option<Room>) {
    let stream = invocation.settings.streams.of(&job.attempt.id.conversation);
    // The npm package opens the span around `handle` itself, so that the handler's own spans nest in it.
    let has_own_span = stream.handler.delivery == Delivery::JavaScript && !stream.code.applies;
    let _span = (!has_own_span)
        .then(|| invocation.host.span("inorder turn", &json!({ "inorder.stream": stream.name })));
    let code = match (&stream.handler.endpoint, invocation.host.own_code()) {
        (Some(endpoint), _) => {
            let (outcome, room) = post(invocation, endpoint, job, deadline).await;
            return (CallEnd::ToRecord(outcome), room);
        }
        (None, Some(code)) if stream.handler.delivery.is_push() => code,
        // In a rollout, the dispatcher can have older settings than its runner.
        _ => {
            let failure = Failure::of(Cause::Unreachable, "This stream no longer has a handler.");
            return (CallEnd::ToRecord(Outcome::Failed(failure)), None);
        }
    };

    let (running, start) = (recorder.note_running(), invocation.now());
    let done = match stream.code.applies {
        true => Some(apply(invocation, stream, &job)),
        false => before(deadline.clone(), handle(invocation, code, stream, &mut job)).await,
    };
    drop(running);
    let end = match done {
        None => CallEnd::ToRecord(timed_out()),
        Some(Err(failure)) => CallEnd::ToRecord(Outcome::Failed(failure)),
        Some(Ok(Done { outcome, applied })) if applied.is_empty() => CallEnd::ToRecord(outcome),
        Some(Ok(done)) => {
            // Renewing a lease changes the conversation.
            let is_renewed = invocation.now() - start >= stream.turns.lease / 3;
            let as_claimed = job.as_claimed.filter(|_| !is_renewed);
            let as_claimed = as_claimed.and_then(|json| serde_json::from_str(json.get()).ok());
            recorder.record(invocation, &job.attempt, as_claimed, &done, deadline).await
        }
    };
    (end, None)
}

async fn handle(
    invocation: &Invocation,
    code: &dyn OwnCode,
    stream: &Stream,
    job: &mut Job,
) -> Result<Done, Failure> {
    let turn = Box::<str>::from(std::mem::take(&mut job.turn));
    let handled = code.handle(&stream.name, turn.into()).await?;
    let outcome = Outcome::completed(handled.reply.as_deref());
    let applied = Applied::of(invocation, &job.attempt.id.conversation, handled, job.is_replay);
    Ok(Done { outcome, applied: applied.map_err(bad_statements)? })
}

/// Applies the events that no write could.
fn apply(invocation: &Invocation, stream: &Stream, job: &Job) -> Result<Done, Failure> {
    let Events { messages } = serde_json::from_str(job.turn.get())
        .map_err(|_| Failure::new("The turn is unreadable."))?;
    let (id, database, is_replay) =
        (&job.attempt.id.conversation, invocation.binding(), job.is_replay);
    let mut applied = Applied::default();
    for StoredEvent { seq, ref body, stale: is_stale } in messages {
        let event = Event { key: stream.key_of(id), seq, body, database, is_stale, is_replay };
        applied.extend(Applied::event(invocation, stream, id, &event).map_err(bad_statements)?);
    }
    Ok(Done { outcome: Outcome::completed(None), applied })
}

async fn post(
    invocation: &Invocation,
    endpoint: &Endpoint,
    Job { attempt, turn, .. }: Job,
    deadline: impl Future<Output = ()> + Clone,
) -> (Outcome, Option<Room>) {
    let (host, now) = (&*invocation.host, invocation.now());
    let body = webhook::event("turn", format_args!(r#""data":{turn}"#), now);
    // A call can take minutes, and need not hold the turn in memory for them.
    drop(turn);
    let post = webhook::post(endpoint, &attempt.id.to_string(), body, now);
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

    let read = invocation.isolate.answers.read(host, answer.content, limits::REQUEST_BYTES);
    let read = before(deadline, read).await.unwrap_or(Err(Unread::Broken));
    let body = read.as_ref().map(|(bytes, _)| &bytes[..]);
    let outcome = answers::outcome(answer.status, answer.retry_after.as_deref(), body, host.now());
    (outcome, read.ok().map(|(_, room)| room))
}

fn bad_statements(error: String) -> Failure {
    Failure::of(Cause::Statements, error)
}

fn timed_out() -> Outcome {
    let error = "The attempt timed out: no answer within TURN_TIMEOUT.";
    Outcome::Failed(Failure::of(Cause::TimedOut, error))
}
