//! Gaps, and what operators do about a loss.

use super::bulk::{BulkOutcome, everywhere};
use super::{Count, after_action};
use crate::api::input::{Word, input};
use crate::api::request::Request;
use crate::gaps::actions;
use crate::gaps::views::{self, Gap, GapFilter, GapStatus};
use crate::model::{ConversationId, GapId, News, Result, Seq, Time};
use crate::store::page::{Filter, Order, Page, Paging};

input! {
    struct GapsQuery {
        /// Only gaps with this status.
        "status" status: Option<Word<GapStatus>>,
        /// Only gaps that have, or do not have, `undelivered` messages.
        "undelivered" undelivered: Option<bool>,
        /// Only gaps that have, or do not have, `lost` seqs.
        "lost" lost: Option<bool>,
        /// Only gaps that count, or do not count, towards `missingMessages` in the stats.
        "missing" missing: Option<bool>,
        /// Only gaps that are, or are not, dismissed.
        "dismissed" dismissed: Option<bool>,
        /// Which end to start from.
        "order" order: Word<Order> = Word(Order::Oldest),
    }

    /// How much of a gap to skip.
    struct SkipGapRequest {
        /// Skip only up to this seq. The default is the whole gap.
        "throughSeq" through: Option<Seq>,
    }

    /// Which gaps to replay the late messages of.
    struct ReplayGapsRequest {
        /// Only gaps that are, or are not, dismissed.
        "dismissed" dismissed: Option<bool>,
        /// Only those of this stream.
        "stream" stream: Option<String>,
        /// Only those of this conversation.
        "conversationId" conversation: Option<ConversationId>,
    }

    /// Which gaps to dismiss.
    struct DismissGapsRequest {
        /// Only those of this stream.
        "stream" stream: Option<String>,
        /// Only those of this conversation.
        "conversationId" conversation: Option<ConversationId>,
        /// Leaves out gaps whose `flaggedAt` is later, which you have not seen.
        "flaggedThrough" flagged_through: Option<Time>,
    }
}

pub async fn list_gaps(
    request: &Request<'_>,
    query: GapsQuery,
    filter: Filter,
    page: Paging,
) -> Result<Page<Gap>> {
    let GapsQuery { status, undelivered, lost, missing, dismissed, order: Word(order) } = query;
    let status = status.map(|Word(status)| status);
    let wanted = GapFilter { filter, status, undelivered, lost, missing, dismissed };
    views::list(request.invocation(), &wanted, order, &page).await
}

pub async fn get_gap(request: &Request<'_>, id: GapId) -> Result<Gap> {
    views::one(request.invocation(), &id).await
}

pub async fn skip_gap(request: &Request<'_>, id: GapId, body: SkipGapRequest) -> Result<Gap> {
    let result = actions::skip_gap(request.invocation(), &id, body.through).await;
    after_action(request.invocation(), News::about(&id.conversation), result).await?;
    views::one(request.invocation(), &id).await
}

pub async fn replay_gap(request: &Request<'_>, id: GapId) -> Result<Count> {
    let result = actions::replay_gap(request.invocation(), &id).await;
    Ok(Count {
        count: after_action(request.invocation(), News::about(&id.conversation), result).await?,
    })
}

pub async fn dismiss_gap(request: &Request<'_>, id: GapId) -> Result<Gap> {
    let result = actions::dismiss_gap(request.invocation(), &id).await;
    after_action(request.invocation(), News::default(), result).await?;
    views::one(request.invocation(), &id).await
}

pub async fn replay_gaps(request: &Request<'_>, body: ReplayGapsRequest) -> Result<BulkOutcome> {
    let filter = &request.narrowed_to(body.stream, body.conversation)?;
    everywhere(request, async |there, _| actions::replay_gaps(there, filter, body.dismissed).await)
        .await
}

pub async fn dismiss_gaps(request: &Request<'_>, body: DismissGapsRequest) -> Result<BulkOutcome> {
    let filter = &request.narrowed_to(body.stream, body.conversation)?;
    everywhere(request, async |there, _| {
        actions::dismiss_gaps(there, filter, body.flagged_through).await
    })
    .await
}
