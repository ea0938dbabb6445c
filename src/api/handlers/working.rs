//! The routes of workers: claiming turns, and ending attempts.

use serde::Serialize;
use serde_json::value::RawValue;

use super::turns::TurnOutcome;
use crate::api::input::{LeaseMs, Name, Prose, Whole, input};
use crate::api::request::Request;
use crate::conversation::state::TurnStatus;
use crate::delivery::link;
use crate::host::Failure;
use crate::model::ids::check_name;
use crate::model::{Body, News, Result, Rfc3339, Span, TurnId, excerpt, limits};
use crate::scheduler::Pull;
use crate::turns::Outcome;
use crate::turns::working::Work;

input! {
    /// How many turns a worker wants, and how long it will wait.
    struct ClaimRequest {
        /// The most turns to take.
        "max" max: Whole<1> = Whole::<1>(1),
        /// How long each turn is held without a heartbeat. `TURN_TIMEOUT` is the ceiling.
        "leaseMs" lease: LeaseMs = LeaseMs(Span::minutes(5)),
        /// How long to wait when no turn is ready, up to 25 s.
        "waitMs" wait: Span = Span::ZERO,
        /// A name for operators to see, up to 256 bytes.
        #[cfg_attr(test, schemars(length(min = 1, max = limits::WORKER_NAME_BYTES)))]
        "worker" worker: Option<Name>,
        /// Take only from this stream. The default is every stream that has no handler.
        "stream" stream: Option<String>,
    }

    /// Extends an attempt's lease.
    struct HeartbeatRequest {
        /// The attempt's token, from the turn.
        "token" token: String,
        /// The new lease, from now.
        "leaseMs" lease: Option<LeaseMs>,
    }

    /// Commits a turn.
    struct ReplyRequest {
        /// The attempt's token, from the turn.
        "token" token: String,
        /// Any JSON up to 120,000 bytes, stored with the turn and shown in later turns' `history`.
        "reply" reply: Option<Body>,
    }

    /// Completes a turn.
    struct CompleteRequest {
        /// The attempt's token, from the turn.
        "token" token: String,
        /// Any JSON up to 120,000 bytes, stored with the turn and shown in later turns' `history`.
        /// With a longer one, in a request of up to 1.5 MB, the turn is still done, and `lastError` says why it
        /// has no reply.
        "reply" reply: Option<Box<RawValue>>,
        /// Shown to operators as `lastError`, such as why there is no reply.
        "note" note: Option<Prose>,
    }

    /// Ends an attempt as failed.
    struct FailRequest {
        /// The attempt's token, from the turn.
        "token" token: String,
        /// Shown to operators as `lastError`.
        "error" error: Option<Prose>,
        /// Replaces the wait that `RETRY_DELAYS` gives.
        "retryAfterMs" retry_after: Option<Span>,
        /// True gives up the remaining attempts.
        "permanent" permanent: bool = false,
    }
}

/// The turns that a claim took.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Claim {
    /// Each of another conversation. Empty when none was ready in time.
    #[cfg_attr(test, schemars(with = "Vec<crate::turns::claim::TurnView>"))]
    turns: Vec<Box<RawValue>>,
}

/// An extended lease.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Lease {
    lease_expires_at: Rfc3339,
}

pub async fn claim_turns(request: &Request<'_>, body: ClaimRequest) -> Result<Claim> {
    let worker = body.worker.map(|Name(name)| name);
    if let Some(worker) = &worker {
        check_name("worker", worker, limits::WORKER_NAME_BYTES)?;
    }
    let pull = Pull {
        max: body.max.0.min(limits::PAGE_MAX) as usize,
        lease: body.lease.0,
        wait: body.wait.min(limits::CLAIM_WAIT),
        worker,
        stream: request.narrowed_to(body.stream, None)?.stream_name().map(Into::into),
        bytes_in_hand: 0,
    };
    let turns = link::claim(request.invocation(), pull, &|| request.incoming.has_hung_up()).await?;
    Ok(Claim { turns })
}

pub async fn heartbeat_turn(
    request: &Request<'_>,
    id: TurnId,
    body: HeartbeatRequest,
) -> Result<Lease> {
    let extended = work(request, &id, &body.token).heartbeat(body.lease.map(|it| it.0)).await?;
    Ok(Lease { lease_expires_at: Rfc3339(told(request, extended)) })
}

pub async fn commit_turn(
    request: &Request<'_>,
    id: TurnId,
    body: ReplyRequest,
) -> Result<TurnOutcome> {
    let committed = work(request, &id, &body.token).commit(body.reply).await?;
    Ok(TurnOutcome::new(&id, told(request, committed)))
}

pub async fn complete_turn(
    request: &Request<'_>,
    id: TurnId,
    body: CompleteRequest,
) -> Result<TurnOutcome> {
    let mut outcome = Outcome::completed(body.reply.as_deref());
    if let Outcome::Completed { note: note @ None, .. } = &mut outcome {
        *note = body.note.map(|Prose(note)| excerpt(&note, limits::ERROR_CHARS));
    }
    link::complete(&work(request, &id, &body.token), outcome).await?;
    Ok(TurnOutcome::new(&id, TurnStatus::Done))
}

pub async fn fail_turn(
    request: &Request<'_>,
    id: TurnId,
    body: FailRequest,
) -> Result<TurnOutcome> {
    let failure = Failure {
        error: body.error.map_or_else(|| "The worker gave no reason.".into(), |Prose(text)| text),
        retry_after: body.retry_after,
        permanent: body.permanent,
        ..Failure::default()
    };
    let failed = work(request, &id, &body.token).settle(&Outcome::Failed(failure)).await?;
    Ok(TurnOutcome::new(&id, told(request, failed)))
}

fn work<'a>(request: &'a Request, turn: &'a TurnId, token: &'a str) -> Work<'a> {
    Work { invocation: request.invocation(), turn, token }
}

/// Passes on to the dispatcher what it must know of a worker's call.
fn told<T>(request: &Request<'_>, (output, news): (T, Option<News>)) -> T {
    if let Some(news) = news {
        link::wake_soon(request.invocation(), news);
    }
    output
}
