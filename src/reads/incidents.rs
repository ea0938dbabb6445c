//! The records of what went wrong: gaps, rejects and alerts.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::page::{Order, Page, Paging};
use crate::consumer::rejects::Encoding;
use crate::host::App;
use crate::model::body::compact;
use crate::model::ids::{ConversationId, GapId, Seq};
use crate::model::problem::{Problem, Result};
use crate::model::time::Rfc3339;
use crate::model::{limits, to_raw};
use crate::store::alerts::AlertKind;
use crate::store::{Query, sql};

/// A payload nested deeper is shown as text, so that it cannot break a client's JSON parser.
const PAYLOAD_DEPTH: usize = 100;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Gap {
    #[serde(skip_serializing)]
    position: i64,
    #[serde(skip_deserializing)]
    id: String,
    conversation_id: ConversationId,
    from_seq: Seq,
    to_seq: Seq,
    status: String,
    flagged_at: Rfc3339,
    late: i64,
    missing: i64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reject {
    #[serde(serialize_with = "as_text")]
    id: i64,
    conversation_id: Option<ConversationId>,
    code: String,
    message: String,
    received_at: Rfc3339,
    payload_encoding: Encoding,
    payload: Box<RawValue>,
}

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

pub async fn gaps(
    app: &App,
    conversation: Option<&ConversationId>,
    status: Option<&str>,
    order: Order,
    paging: &Paging,
) -> Result<Page> {
    let query = match (conversation, status) {
        (None, None) => sql!("gaps_all", "window", "gaps"),
        (None, Some(status)) => sql!("gaps_by_status", "window", "gaps").bind("status", status),
        (Some(id), status) => {
            sql!("gaps_of_conversation", "window", "gaps").bind("id", id).bind("status", status)
        }
    };
    let gaps = read_gaps(app, query, order, paging).await?;
    Ok(paging.page("gaps", gaps.into_iter().map(|gap| (gap.position, gap))))
}

pub async fn gap(app: &App, id: &GapId) -> Result<Gap> {
    let query =
        sql!("gap_one", "window", "gaps").bind("id", &id.conversation).bind("to_seq", id.number);
    let mut gaps = read_gaps(app, query, Order::Oldest, &Paging::first(1)).await?;
    gaps.pop().ok_or_else(|| Problem::not_found("gap"))
}

async fn read_gaps(app: &App, query: Query, order: Order, paging: &Paging) -> Result<Vec<Gap>> {
    let mut gaps: Vec<Gap> = app.all(paging.bind_window(query, "gaps", order)?).await?;
    for gap in &mut gaps {
        gap.id = GapId::new(&gap.conversation_id, gap.to_seq.0).to_string();
    }
    Ok(gaps)
}

pub async fn rejects(app: &App, order: Order, paging: &Paging) -> Result<Page> {
    let query = sql!("rejects_all", "window", "rejects").bind("bytes", limits::ANSWER_BYTES);
    let rejects: Vec<Reject> = app.all(paging.bind_window(query, "rejects", order)?).await?;
    Ok(paging.page("rejects", rejects.into_iter().map(|reject| (reject.id, reject.shown()))))
}

impl Reject {
    /// The payload is stored as text. One that is JSON is shown as the value itself.
    fn shown(mut self) -> Self {
        if self.payload_encoding == Encoding::Json {
            let text: String = serde_json::from_str(self.payload.get()).unwrap_or_default();
            let value = serde_json::from_str::<&RawValue>(&text).ok();
            match value.filter(|value| compact(value).1 <= PAYLOAD_DEPTH) {
                Some(value) => self.payload = to_raw(value),
                None => self.payload_encoding = Encoding::Text,
            }
        }
        self
    }
}

pub async fn alerts(
    app: &App,
    kind: Option<&str>,
    acknowledged: Option<bool>,
    order: Order,
    paging: &Paging,
) -> Result<Page> {
    let query = match acknowledged {
        Some(false) => sql!("alerts_open", "window", "alerts"),
        _ => {
            sql!("alerts_any", "window", "alerts").bind("only_acknowledged", acknowledged.is_some())
        }
    };
    let query = paging.bind_window(query.bind("kind", kind), "alerts", order)?;
    let alerts: Vec<Alert> = app.all(query).await?;
    Ok(paging.page("alerts", alerts.into_iter().map(|alert| (alert.id, alert))))
}

/// Reads up to `limit` alerts whose id is above `id`, oldest first.
pub fn alerts_after(id: i64, limit: i64) -> Query {
    sql!("alerts_any", "window", "alerts")
        .bind("only_acknowledged", false)
        .bind("kind", None::<&str>)
        .bind("above", id)
        .bind("below", 0_i64)
        .bind("direction", 1_i64)
        .bind("limit", limit)
}

fn as_text<S: Serializer>(id: &i64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}
