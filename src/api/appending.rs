//! The routes of producers: appends and locks.

use serde_json::json;

use super::request::Request;
use super::response::{Response, ok};
use crate::delivery::link;
use crate::log::views as messages;
use crate::log::{self, Receipt, Status};
use crate::model::envelope::{self, Envelope, Source};
use crate::model::fields::{Field, Fields};
use crate::model::problem::{Code, Problem, Result};
use crate::model::time::Span;
use crate::model::{documents, limits, to_raw};
use crate::store::page::Paging;

const DEFAULT_LOCK: Span = Span::seconds(15);

pub async fn one(request: &Request<'_>) -> Result<Response> {
    let text = request.text().await?;
    let json = documents::at_most_one(&text)?
        .ok_or_else(|| documents::unreadable("The request is empty. Send an envelope as JSON."))?;
    let envelope = Envelope::parse(json, Source::Http)?;
    let receipts =
        append(request, vec![envelope]).await.map_err(|problem| problem.at_index(None))?;
    let is_new = receipts.iter().any(|receipt| receipt.status != Status::Duplicate);
    Ok(Response::json(if is_new { 201 } else { 200 }, &receipts.first()))
}

pub async fn batch(request: &Request<'_>) -> Result<Response> {
    #[derive(serde::Serialize)]
    struct Results {
        results: Vec<Receipt>,
    }

    let envelopes = envelope::parse_batch(&request.text().await?)?;
    ok(&Results { results: append(request, envelopes).await? })
}

async fn append(request: &Request<'_>, mut envelopes: Vec<Envelope>) -> Result<Vec<Receipt>> {
    if let Some(key) = request.incoming.header("idempotency-key") {
        // The header's own specification puts the key in quotes.
        let unquoted = key.strip_prefix('"').and_then(|key| key.strip_suffix('"'));
        envelope::cover_with_key(&mut envelopes, unquoted.unwrap_or(&key))?;
    }
    match link::append(request.invocation, &envelopes).await {
        Err(problem) if problem.code == Code::ConversationChanged => {
            Err(with_missed(request, &envelopes, problem).await)
        }
        result => result,
    }
}

/// Tells the loser of an optimistic append what it missed. If that cannot be read, the conflict
/// still stands.
async fn with_missed(request: &Request<'_>, envelopes: &[Envelope], problem: Problem) -> Problem {
    let Some(loser) = problem.index.and_then(|index| envelopes.get(index)) else { return problem };
    let expected = loser.unstamped().and_then(|message| message.expected_seq).unwrap_or_default();
    let count = if request.access.read { limits::MISSED_MESSAGES } else { 0 };
    let (head, missed) = match messages::after(
        request.invocation,
        &loser.conversation,
        expected,
        &Paging::first(count),
    )
    .await
    {
        Ok((head, page)) => (head, page.items),
        Err(unknown) if unknown.code == Code::NotFound => Default::default(),
        Err(_) => return problem,
    };
    problem.with_head(head, request.access.read.then(|| to_raw(&missed)))
}

pub async fn lock(request: &Request<'_>) -> Result<Response> {
    let id = request.conversation()?;
    let lease = request.fields(&["leaseMs"], |fields| lease(&fields)).await?;
    ok(&log::lock::take(request.invocation, &id, lease.unwrap_or(DEFAULT_LOCK)).await?)
}

pub async fn renew_lock(request: &Request<'_>) -> Result<Response> {
    let id = request.conversation()?;
    let read = |fields: Fields| Ok((token(&fields)?, lease(&fields)?));
    let (token, lease) = request.fields(&["token", "leaseMs"], read).await?;
    ok(&log::lock::renew(request.invocation, &id, &token, lease).await?)
}

pub async fn release_lock(request: &Request<'_>) -> Result<Response> {
    let id = request.conversation()?;
    let token = request.fields(&["token"], |fields| token(&fields)).await?;
    log::lock::release(request.invocation, &id, &token).await?;
    ok(&json!({}))
}

pub(super) fn token(fields: &Fields) -> Result<String> {
    fields.required("token", Field::string)
}

pub(super) fn lease(fields: &Fields) -> Result<Option<Span>> {
    let millis = fields.optional("leaseMs", |field| field.integer(1..=limits::MAX_SEQ))?;
    Ok(millis.map(|millis| Span(millis).min(Span::MAX)))
}
