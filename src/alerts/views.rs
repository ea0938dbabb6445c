//! Alerts as operators see them.

use serde::{Deserialize, Serialize};

use super::AlertKind;
use crate::invocation::Invocation;
use crate::model::ids::as_text;
use crate::model::{ConversationId, Result, Rfc3339, Seq, Time};
use crate::placement::gather::{self, Numbered, NumberedPaging};
use crate::store::page::{Filter, Order, Page, Paging, name_of, window};
use crate::store::{Query, sql};

/// Something that an operator should know.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Alert {
    #[serde(serialize_with = "as_text")]
    #[cfg_attr(test, schemars(with = "String"))]
    pub id: i64,
    pub kind: AlertKind,
    /// Null if it is about no single conversation.
    conversation_id: Option<ConversationId>,
    /// Null if it is about the whole installation.
    stream: Option<String>,
    /// The first seq that it is about.
    seq: Option<Seq>,
    /// The turn that it is about.
    turn_id: Option<String>,
    /// The gap that it is about.
    gap_id: Option<String>,
    /// The reject that it is about, or the first of them.
    reject_id: Option<String>,
    pub text: String,
    pub raised_at: Rfc3339,
    acknowledged_at: Option<Rfc3339>,
}

#[derive(Default)]
pub struct AlertFilter {
    pub filter: Filter,
    pub kind: Option<AlertKind>,
    pub acknowledged: Option<bool>,
}

pub async fn list(
    invocation: &Invocation,
    wanted: &AlertFilter,
    order: Order,
    paging: &Paging,
) -> Result<Page<Alert>> {
    let paging = NumberedPaging::new(invocation, paging, "alerts", order)?;
    let read =
        async |there: &Invocation| Ok(there.all(wanted.query(there, paging.window(there))).await?);
    let parts = gather::all(invocation, read).await?;
    Ok(paging.page(parts, |alert| alert))
}

/// Reads up to `limit` alerts whose id is above `id`, oldest first.
pub fn alerts_after(invocation: &Invocation, id: i64, limit: i64) -> Query {
    AlertFilter::default().query(invocation, window(Some(id), Order::Oldest, limit))
}

impl Alert {
    /// It is about the whole installation, and has the id 0.
    pub(super) fn unstored(kind: AlertKind, text: String, now: Time) -> Self {
        Self {
            id: 0,
            kind,
            conversation_id: None,
            stream: None,
            seq: None,
            turn_id: None,
            gap_id: None,
            reject_id: None,
            text,
            raised_at: Rfc3339(now),
            acknowledged_at: None,
        }
    }
}

impl Numbered for Alert {
    fn number(&self) -> i64 {
        self.id
    }

    fn made_at(&self) -> Time {
        self.raised_at.0
    }
}

impl AlertFilter {
    fn query(&self, invocation: &Invocation, page: String) -> Query {
        let kind = self.kind.map(name_of);
        let (stream, acknowledged) = (self.filter.stream_name(), self.acknowledged);
        let prefixes = invocation.settings.streams.prefixes();
        match (&self.filter.conversation, acknowledged) {
            (Some(id), _) => {
                sql!(alerts_of_conversation, id, kind, acknowledged, stream, prefixes, page)
            }
            (_, Some(false)) => {
                sql!(alerts_unacknowledged, kind, acknowledged, stream, prefixes, page)
            }
            _ => sql!(alerts_listed, kind, acknowledged, stream, prefixes, page),
        }
    }
}
