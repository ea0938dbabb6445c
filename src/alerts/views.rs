//! Alerts as operators see them.

use serde::{Deserialize, Serialize};

use super::AlertKind;
use crate::invocation::Invocation;
use crate::model::ids::{ConversationId, as_text};
use crate::model::problem::Result;
use crate::model::time::Rfc3339;
use crate::store::page::{Order, Page, Paging, window};
use crate::store::{Query, sql};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Alert {
    #[serde(serialize_with = "as_text")]
    pub id: i64,
    pub kind: AlertKind,
    conversation_id: Option<ConversationId>,
    pub text: String,
    raised_at: Rfc3339,
    acknowledged_at: Option<Rfc3339>,
}

pub async fn alerts(
    invocation: &Invocation,
    kind: Option<&str>,
    acknowledged: Option<bool>,
    order: Order,
    paging: &Paging,
) -> Result<Page> {
    let page = paging.window("alerts", order)?;
    let query = match acknowledged {
        Some(false) => sql!(alerts_open, kind, page),
        _ => {
            sql!(alerts_any, only_acknowledged = acknowledged.is_some(), kind, page)
        }
    };

    let alerts: Vec<Alert> = invocation.all(query).await?;
    Ok(paging.page("alerts", alerts.into_iter().map(|alert| (alert.id, alert))))
}

/// Reads up to `limit` alerts whose id is above `id`, oldest first.
pub fn alerts_after(id: i64, limit: i64) -> Query {
    sql!(
        alerts_any,
        only_acknowledged = false,
        kind = None::<&str>,
        page = window(Some(id), Order::Oldest, limit)
    )
}
