//! Rejects: what the queue's consumer could not accept.

use serde::Serialize;
use serde_json::value::RawValue;

use super::appending::first_of;
use super::{BulkOutcome, after_action};
use crate::api::input::{Whole, Word, input};
use crate::api::request::{RejectId, Request};
use crate::consumer::rejects::{self, Selection};
use crate::consumer::views::{self, Reject};
use crate::delivery::link;
use crate::log::Receipt;
use crate::model::ids::ConversationId;
use crate::model::news::News;
use crate::model::problem::Result;
use crate::reports::counts;
use crate::store::page::{Filter, Order, Page, Paging};

input! {
    struct RejectsQuery {
        /// Only rejects with this code.
        "code" code: Option<String>,
        /// Which end to start from.
        "order" order: Word<Order> = Word(Order::Oldest),
    }

    /// A correction for a reject.
    struct RetryRejectRequest {
        /// What to append in place of its payload: an envelope, or several.
        #[cfg_attr(test, schemars(with = "Option<crate::api::openapi::Correction>"))]
        "envelope" envelope: Option<Box<RawValue>>,
    }

    /// Which rejects to act on.
    struct RejectsRequest {
        /// Only those with this code.
        "code" code: Option<String>,
        /// Only those of this stream.
        "stream" stream: Option<String>,
        /// Only those of this conversation.
        "conversationId" conversation: Option<ConversationId>,
        /// Leaves out the rejects that came after this one, which you have not seen.
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        "throughId" through_id: Option<Whole<0>>,
    }
}

/// The receipt of a reject's first envelope, and those of them all.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RetriedReject {
    #[serde(flatten)]
    first: Receipt,
    /// One for each envelope, in the same order.
    results: Vec<Receipt>,
}

/// What was deleted.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Deleted {
    id: String,
}

pub async fn list_rejects(
    request: &Request<'_>,
    query: RejectsQuery,
    filter: Filter,
    page: Paging,
) -> Result<Page<Reject>> {
    views::list(request.invocation, &filter, query.code.as_deref(), query.order.0, &page).await
}

pub async fn get_reject(request: &Request<'_>, id: RejectId) -> Result<Reject> {
    views::one(request.invocation, id.0).await
}

pub async fn retry_reject(
    request: &Request<'_>,
    id: RejectId,
    body: RetryRejectRequest,
) -> Result<RetriedReject> {
    let appended = rejects::resubmit(request.invocation, id.0, body.envelope.as_deref()).await?;
    let results = link::announce(request.invocation, appended)?;
    counts::discard_kept(request.invocation).await;
    Ok(RetriedReject { first: first_of(&results)?, results })
}

pub async fn delete_reject(request: &Request<'_>, id: RejectId) -> Result<Deleted> {
    after_action(request, News::default(), rejects::delete(request.invocation, id.0).await).await?;
    Ok(Deleted { id: id.0.to_string() })
}

pub async fn retry_rejects(request: &Request<'_>, body: RejectsRequest) -> Result<BulkOutcome> {
    let mut news = News::default();
    let result =
        rejects::retry_all(request.invocation, &selection(request, body)?, &mut news).await;
    Ok(after_action(request, news, result).await?.into())
}

pub async fn discard_rejects(request: &Request<'_>, body: RejectsRequest) -> Result<BulkOutcome> {
    let result = rejects::discard_all(request.invocation, &selection(request, body)?).await;
    Ok(after_action(request, News::default(), result).await?.into())
}

fn selection(request: &Request<'_>, body: RejectsRequest) -> Result<Selection> {
    let RejectsRequest { code, stream, conversation, through_id } = body;
    request.stream(stream.clone())?;
    Ok(Selection { code, conversation, stream, through_id: through_id.map(|Whole(id)| id) })
}
