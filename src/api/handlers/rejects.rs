//! Rejects: what the queue's consumer could not accept.

use serde::Serialize;
use serde_json::value::RawValue;

use super::after_action;
use super::appending::first_of;
use super::bulk::{BulkOutcome, Numbering, through};
use crate::api::input::{Whole, Word, input};
use crate::api::request::{RejectId, Request};
use crate::consumer::rejects::{self, Selection};
use crate::consumer::views::{self, Reject};
use crate::delivery::link;
use crate::invocation::Invocation;
use crate::log::Receipt;
use crate::model::{ConversationId, News, Result};
use crate::store::page::{Filter, Order, Page, Paging};
use crate::store::sql;

const NUMBERING: Numbering = Numbering {
    time_through: |id| sql!(reject_time_through, id),
    id_through: |time| sql!(reject_id_through, time),
};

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
        /// With `false`, a seq that would open a new gap is refused, as `seq_too_far`.
        "allowGap" allow_gap: bool = true,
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
    /// Only where there were several envelopes: one for each, in the same order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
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
    views::list(request.invocation(), &filter, query.code.as_deref(), query.order.0, &page).await
}

pub async fn get_reject(request: &Request<'_>, id: RejectId) -> Result<Reject> {
    views::one(request.invocation(), id.0).await
}

pub async fn retry_reject(
    request: &Request<'_>,
    id: RejectId,
    body: RetryRejectRequest,
) -> Result<RetriedReject> {
    let (invocation, mut news) = (request.invocation(), News::default());
    let results =
        rejects::resubmit(invocation, id.0, body.envelope.as_deref(), body.allow_gap, &mut news)
            .await;
    wake_the_others(invocation);
    let results = after_action(invocation, news, results).await?;
    let first = first_of(&results)?;
    Ok(RetriedReject { first, results: if results.len() > 1 { results } else { Vec::new() } })
}

pub async fn delete_reject(request: &Request<'_>, id: RejectId) -> Result<Deleted> {
    let result = rejects::delete(request.invocation(), id.0).await;
    after_action(request.invocation(), News::default(), result).await?;
    Ok(Deleted { id: id.0.to_string() })
}

pub async fn retry_rejects(request: &Request<'_>, body: RejectsRequest) -> Result<BulkOutcome> {
    through(request, body.checked(request)?, &NUMBERING, async |there, last, news| {
        let step = rejects::retry_all(there, &body.selection(last), news).await;
        wake_the_others(there);
        step
    })
    .await
}

pub async fn discard_rejects(request: &Request<'_>, body: RejectsRequest) -> Result<BulkOutcome> {
    through(request, body.checked(request)?, &NUMBERING, async |there, last, _| {
        rejects::discard_all(there, &body.selection(last)).await
    })
    .await
}

/// A reject's conversation may live in another database than the one that holds the reject.
fn wake_the_others(holder: &Invocation) {
    for there in holder.databases().filter(|there| there.database != holder.database) {
        link::wake_soon(&there, News::default());
    }
}

impl RejectsRequest {
    /// Its `throughId`, if its stream exists.
    fn checked(&self, request: &Request<'_>) -> Result<Option<i64>> {
        request.narrowed_to(self.stream.clone(), None).map(|_| self.through_id.map(|Whole(id)| id))
    }

    fn selection(&self, through_id: Option<i64>) -> Selection {
        let (code, stream) = (self.code.clone(), self.stream.clone());
        Selection { code, stream, conversation: self.conversation.clone(), through_id }
    }
}
