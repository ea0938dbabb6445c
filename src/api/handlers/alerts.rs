//! Alerts: listing and acknowledging them.

use super::bulk::{Numbering, through};
use super::{Count, after_action};
use crate::alerts::views::{self, Alert, AlertFilter};
use crate::alerts::{AlertKind, posting};
use crate::api::input::{Whole, Word, input};
use crate::api::request::{AlertId, Request};
use crate::model::{ConversationId, News, Result};
use crate::store::page::{Filter, Order, Page, Paging};
use crate::store::sql;

const NUMBERING: Numbering = Numbering {
    time_through: |id| sql!(alert_time_through, id),
    id_through: |time| sql!(alert_id_through, time),
};

input! {
    struct AlertsQuery {
        /// Only alerts that are, or are not, acknowledged.
        "acknowledged" acknowledged: Option<bool>,
        /// Only alerts of this kind.
        "kind" kind: Option<Word<AlertKind>>,
        /// Which end to start from.
        "order" order: Word<Order> = Word(Order::Newest),
    }

    /// Which alerts to acknowledge.
    struct AcknowledgeRequest {
        /// Only those of this kind.
        "kind" kind: Option<Word<AlertKind>>,
        /// Only those of this stream.
        "stream" stream: Option<String>,
        /// Only those of this conversation.
        "conversationId" conversation: Option<ConversationId>,
        /// Leaves out the alerts that came after this one, which you have not seen.
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        "throughId" through_id: Option<Whole<0>>,
    }
}

pub async fn list_alerts(
    request: &Request<'_>,
    query: AlertsQuery,
    filter: Filter,
    page: Paging,
) -> Result<Page<Alert>> {
    let AlertsQuery { acknowledged, kind, order: Word(order) } = query;
    let wanted = AlertFilter { filter, kind: kind.map(|Word(kind)| kind), acknowledged };
    views::list(request.invocation(), &wanted, order, &page).await
}

pub async fn acknowledge_alert(request: &Request<'_>, id: AlertId) -> Result<Alert> {
    let result = posting::acknowledge(request.invocation(), id.0).await;
    after_action(request.invocation(), News::default(), result).await
}

pub async fn acknowledge_alerts(request: &Request<'_>, body: AcknowledgeRequest) -> Result<Count> {
    let AcknowledgeRequest { kind, stream, conversation, through_id } = body;
    let filter = &request.narrowed_to(stream, conversation)?;
    let (kind, through_id) = (kind.map(|Word(kind)| kind), through_id.map(|Whole(id)| id));
    let outcome = through(request, through_id, &NUMBERING, async |there, last, _| {
        Ok((posting::acknowledge_through(there, last, filter, kind).await?, false))
    });
    Ok(Count { count: outcome.await?.count })
}
