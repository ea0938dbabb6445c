//! The routes of workers: claiming turns, and ending attempts.

use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::appending::{lease, token};
use super::request::Request;
use super::response::{Response, ok};
use crate::conversation::state::{Lease, TurnStatus};
use crate::conversation::{self, Change};
use crate::delivery::link::{self, Pull};
use crate::host::Failure;
use crate::model::body::Body;
use crate::model::fields::{Field, Fields};
use crate::model::ids::{TurnId, check_name};
use crate::model::limits;
use crate::model::problem::Result;
use crate::model::time::{Rfc3339, Span, Time};
use crate::store::Batch;

const DEFAULT_LEASE: Span = Span::minutes(5);

pub async fn claim(request: &Request<'_>) -> Result<Response> {
    #[derive(Serialize)]
    struct Turns {
        turns: Vec<Box<RawValue>>,
    }

    let read = |fields: Fields| {
        let max = fields.optional("max", |max| max.integer(1..=limits::MAX_SEQ))?;
        let worker = fields.optional("worker", Field::name)?;
        if let Some(worker) = &worker {
            check_name("worker", worker, limits::WORKER_NAME_BYTES)?;
        }
        Ok(Pull {
            max: max.unwrap_or(1).min(limits::PAGE_MAX) as usize,
            lease: lease(&fields)?.unwrap_or(DEFAULT_LEASE),
            wait: millis(&fields, "waitMs")?.unwrap_or_default().min(limits::CLAIM_WAIT),
            worker,
            stream: None,
        })
    };
    let pull = request.fields(&["max", "leaseMs", "waitMs", "worker"], read).await?;
    ok(&Turns {
        turns: link::claim(request.invocation, pull, &|| request.incoming.has_hung_up()).await?,
    })
}

pub async fn heartbeat(request: &Request<'_>) -> Result<Response> {
    let read = |fields: Fields| Ok((token(&fields)?, lease(&fields)?));
    let (token, length) = request.fields(&["token", "leaseMs"], read).await?;
    let extend = |change: &mut Change, number, lease, now| {
        change.require_live(number, lease, now)?;
        change.extend(number, lease, length, now)
    };
    let expires_at = attempt(request, &token, &extend).await?;
    ok(&json!({ "leaseExpiresAt": Rfc3339(expires_at) }))
}

pub async fn commit(request: &Request<'_>) -> Result<Response> {
    let (token, reply) = token_and_reply(request).await?;
    let commit =
        |change: &mut Change, number, lease, now| change.commit(number, lease, reply.clone(), now);
    settle(request, &token, &commit).await
}

pub async fn complete(request: &Request<'_>) -> Result<Response> {
    let (token, reply) = token_and_reply(request).await?;
    let complete = |change: &mut Change, number, lease, _| {
        change.complete(number, lease, reply.clone(), None).map(drop)
    };
    settle(request, &token, &complete).await
}

pub async fn fail(request: &Request<'_>) -> Result<Response> {
    let read = |fields: Fields| {
        let error = fields.optional("error", Field::prose)?;
        let failure = Failure {
            error: error.unwrap_or_else(|| "The worker gave no reason.".into()),
            retry_after: millis(&fields, "retryAfterMs")?,
            permanent: fields.optional("permanent", Field::boolean)?.unwrap_or(false),
            ..Failure::default()
        };
        Ok((token(&fields)?, failure))
    };
    let (token, failure) =
        request.fields(&["token", "error", "retryAfterMs", "permanent"], read).await?;
    let invocation = request.invocation;
    let fail = |change: &mut Change, number, lease, now| {
        change.require_live(number, lease, now)?;
        change.fail(number, lease, &failure, now, invocation.host.random())
    };
    settle(request, &token, &fail).await
}

/// Something that an attempt does, given its turn's number, its lease and the time.
type Rule<'a, T> = &'a dyn Fn(&mut Change, i64, Lease, Time) -> Result<T>;

/// Applies `rule` and answers with the turn's new status.
async fn settle(request: &Request<'_>, token: &str, rule: Rule<'_, ()>) -> Result<Response> {
    let with_status = |change: &mut Change, number, lease, now| {
        rule(change, number, lease, now)?;
        Ok::<TurnStatus, _>(change.turn(number)?.status)
    };
    ok(&json!({ "id": request.id, "status": attempt(request, token, &with_status).await? }))
}

async fn attempt<T>(request: &Request<'_>, token: &str, rule: Rule<'_, T>) -> Result<T> {
    let invocation = request.invocation;
    let TurnId { conversation, number, .. } = request.scoped_id("turn")?;
    let apply = async |change: &mut Change, _: &mut Batch| {
        let lease = change.lease_of(number, token)?;
        let lease_end = change.lease_end();
        let output = rule(change, number, lease, invocation.now())?;
        // A lease that only grew is no news: the dispatcher looks when the old one would end.
        let is_news = lease_end.is_none() || change.lease_end() < lease_end;
        Ok((output, is_news))
    };
    let ((output, is_news), tally) =
        conversation::change(invocation, &conversation, Some(number), apply).await?;
    if is_news {
        link::wake_soon(
            invocation,
            crate::model::news::News { tally, changed: Some(conversation), ..Default::default() },
        );
    }
    Ok(output)
}

async fn token_and_reply(request: &Request<'_>) -> Result<(String, Option<Body>)> {
    let read = |fields: Fields| Ok((token(&fields)?, fields.optional("reply", Field::body)?));
    request.fields(&["token", "reply"], read).await
}

fn millis(fields: &Fields, name: &'static str) -> Result<Option<Span>> {
    fields.optional(name, |field| field.integer(0..=limits::MAX_SEQ).map(Span))
}
